"""Tokenizes chunks from the cached tokens of their spans, so "Red," and "(red)" pass the token filters only once."""

import re
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...analysis.custom import CustomAnalyzer
from ...analysis.custom.analyzer import move_words_first
from ...common import InvalidRequest, limits
from ..columns import Mask, compute_offsets
from .chunk_tokenizer import CLAUSE_BREAK, NO_WORD, TextInterner, expand_chunks

_BLOCK_SIZE = 2_048  # spans whose intermediate tokens stay in the CPU cache
_OVERLAPPING_BREAKS = re.compile(f"(?=({CLAUSE_BREAK.pattern}))")


class SpanCache:
    """A span is the text of a tokenizer's token. Its tokens are stored as `ChunkTokenizer` stores a chunk's."""

    def __init__(self, analyzer: CustomAnalyzer, words: TextInterner, keeps_order: bool) -> None:
        """New vocabulary entries are added to `words`."""
        self._analyzer, self._pipeline = analyzer, analyzer.create_batch_pipeline()
        self._words, self._spans = words, TextInterner()
        self._keeps_order = keeps_order
        self._token_pairs, self._span_offsets, self._is_local = array("i"), array("q", [0]), bytearray()

    @property
    def nbytes(self) -> int:
        pair_bytes = len(self._token_pairs) * self._token_pairs.itemsize
        return self._spans.nbytes + pair_bytes + self._pipeline.nbytes

    def tokenize_chunks(self, chunks: list[str]) -> tuple[NDArray[np.int32], NDArray[np.int64], Mask]:
        """Return the token pairs of all chunks, each chunk's offset into those, and whether it is local."""
        text = f" {' '.join(chunks)} "
        boundaries = compute_offsets(_count_items(chunks) + 1)  # the spaces around the chunks in `text`
        starts, ends = _to_columns(self._find_spans(text, chunks, boundaries))
        chunk_starts = starts.searchsorted(boundaries)
        spans_per_chunk = np.diff(chunk_starts)
        normalized = self._analyzer.normalize_case(text)
        texts = [normalized[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        span_ids = self._spans.intern_texts(texts)
        self._cache_spans(self._spans.texts[len(self._is_local) :], len(chunks))

        span_offsets, pairs = np.frombuffer(self._span_offsets, np.int64), np.frombuffer(self._token_pairs, np.int32)
        end_markers = span_offsets[span_ids + 1] - 1
        token_offsets = compute_offsets((end_markers - span_offsets[span_ids]) // 2)
        check_token_counts(np.diff(token_offsets[chunk_starts]))
        offsets, word_ids, positions, _ = expand_chunks(
            np.ones(len(chunks), np.int64), spans_per_chunk, span_ids, span_offsets, pairs
        )
        position_counts = np.diff(compute_offsets(pairs[end_markers] >> 1)[chunk_starts])

        # A break belongs to the first token after it, or else to the end of the chunk.
        has_tokens = np.diff(token_offsets) > 0
        inner_offsets = compute_offsets(has_tokens)[chunk_starts]
        gap_starts = np.insert(ends[has_tokens], inner_offsets[:-1], boundaries[:-1])
        gap_ends = np.insert(starts[has_tokens], inner_offsets[1:], boundaries[1:] + 1)
        rows, row_offsets = _join_pairs(word_ids, positions, offsets, position_counts)
        first_rows = token_offsets[:-1] + np.arange(len(chunks)).repeat(spans_per_chunk)
        gap_rows = np.insert(first_rows[has_tokens], inner_offsets[1:], row_offsets[1:] // 2 - 1)
        rows[gap_rows, 1] |= _find_breaks(text, gap_starts, gap_ends)

        is_span_local = np.frombuffer(self._is_local, np.bool_)[span_ids]
        return rows, row_offsets, np.diff(compute_offsets(~is_span_local)[chunk_starts]) == 0

    def _find_spans(self, text: str, chunks: list[str], boundaries: NDArray[np.int64]) -> Iterable[tuple[int, int]]:
        if (tokenizer := self._analyzer.chain.tokenizer).splits_at_spaces:
            return tokenizer.find_spans(text)
        return (
            (offset + start, offset + end)
            for chunk, offset in zip(chunks, (boundaries[:-1] + 1).tolist(), strict=True)
            for start, end in tokenizer.find_spans(chunk)
        )

    def _cache_spans(self, texts: list[str], chunk_count: int) -> None:
        start = token_count = 0
        while start < len(texts):
            layouts, entries = self._analyzer.analyze_tokens(self._pipeline, texts[start : start + _BLOCK_SIZE])
            if not self._keeps_order:
                for layout, span_entries in zip(layouts, entries, strict=True):
                    if len(span_entries) > 1:
                        move_words_first(span_entries, layout.positions)
            word_ids = self._words.intern_texts(list(chain.from_iterable(entries)))
            offsets = compute_offsets(_count_items(entries))
            positions = np.fromiter(chain.from_iterable([layout.positions for layout in layouts]), np.int32)
            position_counts = np.array([layout.position_count for layout in layouts])
            rows, row_offsets = _join_pairs(word_ids, positions, offsets, position_counts)
            self._span_offsets.frombytes((len(self._token_pairs) + row_offsets[1:]).tobytes())
            self._token_pairs.frombytes(rows.tobytes())
            self._is_local += bytes([layout.is_local for layout in layouts])
            start, token_count = start + len(layouts), token_count + len(word_ids)
            check_token_counts(np.array([token_count // chunk_count]))  # some chunk has at least the average


def check_token_counts(counts: NDArray[np.int64]) -> None:
    if counts.max(initial=0) > limits.MAX_DOCUMENT_TOKENS:
        raise InvalidRequest(f"the analyzer expands the text to more than {limits.MAX_DOCUMENT_TOKENS:,} tokens")


def _count_items(sequences: Sequence[Sequence[Any]]) -> NDArray[np.int64]:
    return np.fromiter(map(len, sequences), np.int64, len(sequences))


def _to_columns(spans: Iterable[tuple[int, int]]) -> NDArray[np.int64]:
    return np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2).T


def _join_pairs(
    word_ids: NDArray[np.int32],
    positions: NDArray[np.int32],
    offsets: NDArray[np.int64],
    position_counts: NDArray[np.int64],
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Return a row for each token and each end of a text, and the offset of each text into the flattened rows."""
    columns = np.insert(word_ids, offsets[1:], NO_WORD), np.insert(positions, offsets[1:], position_counts) << 1
    return np.column_stack(columns), 2 * (offsets + np.arange(len(offsets)))


def _find_breaks(text: str, gap_starts: NDArray[np.int64], gap_ends: NDArray[np.int64]) -> Mask:
    """Whether each gap of `text` contains a clause break."""
    spans = [*(match.span(1) for match in _OVERLAPPING_BREAKS.finditer(text)), (len(text), len(text) + 1)]
    break_starts, break_ends = _to_columns(spans)
    return break_ends[break_starts.searchsorted(gap_starts)] <= gap_ends
