"""Batch tokenization for a chain with a filter that reads all tokens of a value: shingles, or unique terms."""

from collections.abc import Sequence
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...analysis.custom import CustomAnalyzer
from ...analysis.custom.analyzer import DERIVED_MARK, ContextChain, move_words_first
from ...analysis.custom.grams import ShingleFilter
from ...analysis.custom.stream import TokenStream
from ...common import limits
from ..columns import Column, Mask, compute_offsets, encode_vocabulary
from .chunk_tokenizer import POSITION_INCREMENT_GAP, TokenizedDocuments
from .custom_tokenizer import CustomTokenizer
from .span_cache import check_token_counts


class _Tokens(NamedTuple):
    """The token streams of all values."""

    offsets: NDArray[np.int64]  # of each value, into the other arrays
    entry_ids: NDArray[Any]  # indices into a list of vocabulary entries
    increments: NDArray[Any]
    starts_clause: Mask


class ContextTokenizer:
    """The stages before that filter run on chunks. Those after it run once on each distinct term of a batch."""

    def __init__(self, analyzer: CustomAnalyzer, context_chain: ContextChain) -> None:
        self._analyzer, self._chain = analyzer, context_chain
        self._word_tokenizer = CustomTokenizer(context_chain.word_analyzer, keeps_order=True)

    @property
    def nbytes(self) -> int:
        return self._word_tokenizer.nbytes

    def tokenize_documents(self, documents: Sequence[Sequence[str]]) -> TokenizedDocuments:
        value_offsets = compute_offsets(np.fromiter(map(len, documents), np.int64, len(documents)))
        (words, positions, starts_clause), position_counts = self._word_tokenizer.tokenize_values(
            list(chain.from_iterable(documents))
        )
        increments, firsts = np.diff(positions, prepend=np.int32(0)), words.offsets[:-1][words.has_value]
        increments[firsts] = positions[firsts] + 1
        trailing_gaps = position_counts - np.diff(compute_offsets(increments)[words.offsets])
        tokens, token_counts = (
            _Tokens(words.offsets, words.values, increments, starts_clause),
            np.diff(words.offsets[value_offsets]),
        )
        terms, entries = self._convert_words(words.vocabulary or [])
        if isinstance(stage := self._chain.context_filter, ShingleFilter):
            check_token_counts(token_counts * len(stage.sizes))
            tokens = self._build_shingles(stage, tokens, trailing_gaps, terms, entries)
        else:
            check_token_counts(token_counts)
            tokens = self._select_tokens(tokens, terms, entries)
        codes, vocabulary = encode_vocabulary(entries)
        column = Column(tokens.offsets[value_offsets], codes.take(tokens.entry_ids), vocabulary)
        return (
            column.compact_vocabulary(),
            _assign_positions(tokens, trailing_gaps, value_offsets),
            tokens.starts_clause,
        )

    def _convert_words(self, words: list[str]) -> tuple[list[str], list[str]]:
        """For each entry of the word analyzer, return its term there, and its entry for the full chain."""
        terms = self._chain.word_analyzer.stem_words(words)
        final_terms = self._chain.filter_terms(terms)
        if self._chain.has_one_term_per_word:
            self._analyzer.store_main_terms(words, final_terms)
        triples = zip(words, self._analyzer.stem_words(words), final_terms, strict=True)
        return terms, [word if stem == term else DERIVED_MARK + term for word, stem, term in triples]

    def _select_tokens(self, tokens: _Tokens, terms: list[str], entries: list[str]) -> _Tokens:
        """Run a filter that only drops tokens. Each carries its index as its start offset."""
        texts, indices = map(terms.__getitem__, tokens.entry_ids.tolist()), range(len(tokens.increments))
        inputs = zip(texts, tokens.increments.tolist(), indices, indices, repeat(1), repeat(0), strict=False)
        stream, kept_indices = TokenStream(0, limits.MAX_DOCUMENT_TOKENS), []
        for token_count in np.diff(tokens.offsets).tolist():
            stream.tokens = list(islice(inputs, token_count))
            self._chain.context_filter.filter_stream(stream)
            kept_indices += map(itemgetter(2), stream.tokens)
        kept = np.array(kept_indices, np.intp)
        entry_ids, increments = tokens.entry_ids[kept], tokens.increments[kept]
        if not increments.all():
            entry_ids = entry_ids.tolist()
            move_words_first(list(map(entries.__getitem__, entry_ids)), increments.cumsum().tolist(), entry_ids)
        # A clause break before a dropped token precedes the next position.
        starts_clause = increments > 0
        starts_clause[starts_clause] = np.diff(tokens.starts_clause.cumsum()[kept[starts_clause]], prepend=0) > 0
        return _Tokens(kept.searchsorted(tokens.offsets), np.asarray(entry_ids, np.int32), increments, starts_clause)

    def _build_shingles(
        self, stage: ShingleFilter, tokens: _Tokens, trailing_gaps: NDArray[Any], terms: list[str], entries: list[str]
    ) -> _Tokens:
        """Each distinct shingle is built once, and appended to `entries`."""
        offsets, term_ids, starts_clause = _insert_fillers(
            tokens, trailing_gaps, stage.max_shingle_size - 1, len(terms)
        )
        # Row t has the index into `entries` of the token of each size that starts at t, or -1.
        table, is_word = np.full((len(term_ids), len(stage.sizes)), -1, np.int32), term_ids < len(terms)
        if stage.output_unigrams:
            table[:, 0] = np.where(is_word, term_ids, -1)
        continues_value = np.ones(len(term_ids) + 1, np.bool_)
        continues_value[offsets] = False
        starts, ids, has_word, texts = np.arange(len(term_ids)), term_ids, is_word, [*terms, stage.filler_token]
        suffixes = [stage.token_separator + text for text in texts]
        for size in range(2, stage.max_shingle_size + 1):
            is_extended = continues_value[starts + size - 1]
            starts = starts[is_extended]
            has_word = has_word[is_extended] | is_word[starts + size - 1]
            keys, ids = np.unique(ids[is_extended] << 32 | term_ids[starts + size - 1], return_inverse=True)
            pairs = zip((keys >> 32).tolist(), (keys & 0xFFFFFFFF).tolist(), strict=True)
            texts = [texts[prefix] + suffixes[suffix] for prefix, suffix in pairs]
            if size in stage.sizes:
                table[starts, stage.sizes.index(size)] = np.where(has_word, len(entries) + ids, -1)
                entries += [DERIVED_MARK + term for term in self._chain.filter_terms(texts)]
        cells = np.flatnonzero(table >= 0)
        rows = cells // len(stage.sizes)
        is_first = np.diff(rows, prepend=-1) > 0
        starts_clause[offsets[:-1][np.diff(offsets) > 0]] = True
        return _Tokens(rows.searchsorted(offsets), table.take(cells), is_first, starts_clause[rows] & is_first)


def _insert_fillers(
    tokens: _Tokens, trailing_gaps: NDArray[Any], max_fillers: int, filler_id: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], Mask]:
    """Return the offsets, ids and clause starts of `tokens` with up to `max_fillers` in each gap."""
    token_offsets = compute_offsets(tokens.increments.clip(1, max_fillers + 1))
    trailing_offsets = compute_offsets(trailing_gaps.clip(0, max_fillers))
    offsets = token_offsets[tokens.offsets] + trailing_offsets
    indices = token_offsets[1:] - 1 + trailing_offsets[:-1].repeat(np.diff(tokens.offsets))
    ids, starts_clause = np.full(offsets[-1], filler_id, np.int64), np.zeros(offsets[-1], np.bool_)
    ids[indices], starts_clause[indices] = tokens.entry_ids, tokens.starts_clause
    return offsets, ids, starts_clause


def _assign_positions(
    tokens: _Tokens, trailing_gaps: NDArray[Any], value_offsets: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Return each token's position in its document, whose first value has the index in `value_offsets`."""
    totals, gap_totals = compute_offsets(tokens.increments), compute_offsets(trailing_gaps + POSITION_INCREMENT_GAP)
    document_starts = (totals[tokens.offsets] + gap_totals)[value_offsets[:-1]]
    shifts = gap_totals[:-1] - document_starts.repeat(np.diff(value_offsets)) - 1
    return (totals[1:] + shifts.repeat(np.diff(tokens.offsets))).astype(np.int32)
