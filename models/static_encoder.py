"""Encodes a query with a table of token vectors that is distilled from a model, and runs no layer of the model.

The table is a function of the model alone, so an index does not store it: every process derives the same one.
"""

import io
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .onnx_backend import Float32Array, TruncatingTokenizer, normalize_rows

# Maps sequences of token ids, all of one length, to unit vectors.
Teacher = Callable[[Sequence[Sequence[int]]], Float32Array]

# The words before and after a token. Its effect on a phrase predicts that on a query better than its own vector does.
_CONTEXTS = (("table", ""), ("", "river"))
_SAMPLE_SIZE = 1024
_SAMPLE_QUERY_TOKENS = 3
_MIN_CONTEXT_SHARE = 0.2
_OFFSET_WEIGHT = 0.5  # real queries share less than random words do
_BATCH_SIZE = 16
_CHUNK_SIZE = 1024  # tokens that are queued at a time, so that the process can exit promptly


class StaticEncoder:
    """A query's vector is the direction of the sum of its tokens' rows, plus a constant offset. Thread-safe."""

    def __init__(self, tokenizer: TruncatingTokenizer, source: Path | bytes) -> None:
        self._tokenizer = tokenizer
        with np.load(io.BytesIO(source) if isinstance(source, bytes) else source) as arrays:
            self._rows, self._offset = arrays["rows"], arrays["offset"]

    def encode_query(self, text: str) -> Float32Array:
        direction = _sum_rows(self._rows, self._tokenizer.encode_text(text).ids)
        return normalize_rows(direction + self._offset)


def distill_table(tokenizer: TruncatingTokenizer, prompt: str, teacher: Teacher) -> bytes:
    """Return the file that `StaticEncoder` loads. It runs `teacher` on all cores, twice for each token."""
    word_ids = tokenizer.list_word_ids()
    sample = [word_ids[index * len(word_ids) // _SAMPLE_SIZE] for index in range(_SAMPLE_SIZE)]
    with ThreadPoolExecutor(os.process_cpu_count(), "alphafuse-model") as pool:

        def encode_in_context(context: tuple[str, str], insertions: Sequence[Sequence[int]]) -> Float32Array:
            head, tail = tokenizer.split_token_ids(prompt + context[0], context[1])
            sequences = [[*head, *token_ids, *tail] for token_ids in insertions]
            return np.concatenate(list(pool.map(teacher, batched(sequences, _BATCH_SIZE, strict=False))))

        centroids = [encode_in_context(context, [[token] for token in sample]).mean(axis=0) for context in _CONTEXTS]
        rows = np.empty((tokenizer.get_vocabulary_size(), len(centroids[0])), np.float16)
        for start in range(0, len(rows), _CHUNK_SIZE):
            tokens = [[token] for token in range(start, min(start + _CHUNK_SIZE, len(rows)))]
            rows[start : start + len(tokens)] = sum(
                _remove_context(encode_in_context(context, tokens), centroid)
                for context, centroid in zip(_CONTEXTS, centroids, strict=True)
            )
        rows[tokenizer.encode_text("").ids] = 0  # the special tokens

        # A model's vectors share a component, which must not grow with the number of tokens.
        stride = _SAMPLE_SIZE // _SAMPLE_QUERY_TOKENS
        queries = [sample[start::stride][:_SAMPLE_QUERY_TOKENS] for start in range(stride)]
        expected = encode_in_context(("", ""), queries)
    directions = np.array([_sum_rows(rows, query) for query in queries])
    radius = np.linalg.norm(expected - expected.mean(axis=0), axis=1).mean()
    file = io.BytesIO()
    np.savez(file, rows=rows, offset=_OFFSET_WEIGHT * (expected.mean(axis=0) / radius - directions.mean(axis=0)))
    return file.getvalue()


def _remove_context(vectors: Float32Array, centroid: Float32Array) -> Float32Array:
    """Scale each vector so that the context's `centroid` has weight 1 in it, and subtract that.

    What remains is longer for a token that displaces more of its context, which is how the model weights it.
    """
    shares = (vectors * centroid).sum(axis=1, keepdims=True) / np.square(centroid).sum()
    return vectors / np.maximum(shares, _MIN_CONTEXT_SHARE) - centroid


def _sum_rows(rows: NDArray[np.float16], token_ids: list[int]) -> Float32Array:
    return normalize_rows(rows.take(token_ids, axis=0).sum(axis=0, dtype=np.float32))
