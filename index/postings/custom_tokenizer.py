"""Batch tokenization with custom analyzers, which does as little as their chains allow for each value."""

from functools import partial
from itertools import compress
from typing import Any, override

import numpy as np
from numpy.typing import NDArray

from ...analysis.analyzer import ChunkTokens
from ...analysis.custom import CustomAnalyzer
from ..columns import TERMINATOR, ByteBuffer, Mask, Spans, compute_offsets
from .chunk_tokenizer import ChunkedValues, ChunkTokenizer, TokenizedDocuments, split_into_chunks
from .span_cache import SpanCache, check_token_counts

_UNSPLIT_MARK = b"\xfe"  # not valid in UTF-8
_MAX_MERGE_ROUNDS = 2


class CustomTokenizer(ChunkTokenizer):
    """Splits a value into chunks after the character filters.

    A chunk whose tokens depend on its neighbours, such as the first word of a synonym, is merged with those. If that
    does not suffice, its whole value becomes one chunk.
    """

    def __init__(self, analyzer: CustomAnalyzer, *, keeps_order: bool = False) -> None:
        """With `keeps_order`, the tokens of one position stay in the order of the stream, for another filter."""
        super().__init__(analyzer)
        self._custom_analyzer, self._span_cache = analyzer, SpanCache(analyzer, self._words, keeps_order)
        self._keeps_order = keeps_order
        self._is_local = bytearray()  # by chunk id

    @property
    @override
    def nbytes(self) -> int:
        return super().nbytes + self._span_cache.nbytes

    def tokenize_values(self, values: list[str]) -> tuple[TokenizedDocuments, NDArray[np.int64]]:
        """Tokenize each value as a document, and also return its position count."""
        chunk_ids, chunks_per_value = self._split_values(values)
        end_markers = np.frombuffer(self._chunk_offsets, np.int64)[1:].take(chunk_ids) - 1
        position_offsets = compute_offsets(np.frombuffer(self._token_pairs, np.int32).take(end_markers) >> 1)
        tokens = self._expand_values(np.ones(len(values), np.int64), chunk_ids, chunks_per_value)
        return tokens, np.diff(position_offsets[compute_offsets(chunks_per_value)])

    @override
    def _split_values(self, values: list[str]) -> ChunkedValues:
        analyzer = self._custom_analyzer
        if not analyzer.indexes_chunks:
            return self._intern_unsplit_values(values), np.ones(len(values), np.int64)
        filtered = list(map(analyzer.filter_characters, values)) if analyzer.chain.char_filters else values
        separator = ord(" ") if analyzer.chain.tokenizer.splits_at_spaces else TERMINATOR
        text, spans, chunks_per_value = split_into_chunks(filtered, separator)
        chunk_ids = self._intern_chunks(text, spans, self._cache_chunks)
        for _ in range(_MAX_MERGE_ROUNDS):
            if (is_local := self._get_locality(chunk_ids)).all():
                break
            spans, chunk_ids = self._merge_with_neighbours(text, spans, chunk_ids, is_local)
            chunks_per_value = np.diff(np.flatnonzero(text[spans[:, 1]] == TERMINATOR), prepend=-1)
        starts = compute_offsets(chunks_per_value)[:-1]
        is_split = np.logical_and.reduceat(self._get_locality(chunk_ids), starts)
        if analyzer.depends_on_offsets and filtered is not values:
            is_split &= np.fromiter(map(str.__eq__, filtered, values, strict=True), np.bool_, len(values))
        if is_split.all():
            return chunk_ids, chunks_per_value
        # The first chunk of each other value becomes that whole value, and its other chunks are dropped.
        chunk_ids[starts[~is_split]] = self._intern_unsplit_values(list(compress(values, (~is_split).tolist())))
        is_kept = is_split.repeat(chunks_per_value)
        is_kept[starts] = True
        return chunk_ids[is_kept], np.where(is_split, chunks_per_value, 1)

    def _get_locality(self, chunk_ids: NDArray[np.int32]) -> Mask:
        return np.frombuffer(self._is_local, np.bool_).take(chunk_ids)

    def _merge_with_neighbours(
        self, text: ByteBuffer, spans: Spans, chunk_ids: NDArray[np.int32], is_local: Mask
    ) -> tuple[Spans, NDArray[np.int32]]:
        is_last = np.append(is_local[:-1] & is_local[1:], True) | (text[spans[:, 1]] == TERMINATOR)
        lasts = np.flatnonzero(is_last)
        firsts = np.append(0, lasts[:-1] + 1)
        spans, chunk_ids = np.column_stack([spans[firsts, 0], spans[lasts, 1]]), chunk_ids[firsts]
        is_merged = firsts < lasts
        chunk_ids[is_merged] = self._intern_chunks(text, spans[is_merged], partial(self._cache_texts, is_filtered=True))
        return spans, chunk_ids

    def _intern_unsplit_values(self, values: list[str]) -> NDArray[np.int32]:
        text, spans, _ = split_into_chunks(values, TERMINATOR, _UNSPLIT_MARK)
        return self._intern_chunks(text, spans, partial(self._cache_texts, is_filtered=False), _UNSPLIT_MARK)

    def _cache_texts(self, texts: list[str], *, is_filtered: bool) -> None:
        def analyze_text(text: str) -> ChunkTokens:
            tokens, is_local = self._custom_analyzer.analyze_for_index(
                text, is_filtered=is_filtered, keeps_order=self._keeps_order
            )
            self._is_local.append(is_local)
            return tokens

        self._store_tokens(texts, map(analyze_text, texts))

    @override
    def _cache_chunks(self, chunks: list[str]) -> None:
        pairs, offsets, is_local = self._span_cache.tokenize_chunks(chunks)
        self._chunk_offsets.frombytes((len(self._token_pairs) + offsets[1:]).tobytes())
        self._token_pairs.frombytes(pairs.tobytes())
        self._is_local += is_local.tobytes()

    @override
    def _check_token_counts(self, *arrays: NDArray[Any]) -> None:
        values_per_document, chunks_per_value, chunk_ids, chunk_offsets = arrays
        token_counts = (chunk_offsets[chunk_ids + 1] - chunk_offsets[chunk_ids]) // 2 - 1
        offsets = compute_offsets(token_counts)[compute_offsets(chunks_per_value)[compute_offsets(values_per_document)]]
        check_token_counts(np.diff(offsets))
