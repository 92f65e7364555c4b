"""Encodes the texts of a sequence of searches in batches, on other cores, while the earlier searches run.

The searches themselves still run one by one, in order, so their results, errors and budget are those of single ones.
"""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar

from ..common import check_deadline
from .onnx_backend import Float32Array

_EncodeBatch = Callable[[list[str]], list[Float32Array]]

_BATCH_SIZE = 8
_MAX_THREADS = 4  # more would outrun the searches, which hold the GIL
_LOOKAHEAD_BATCHES = 2 * _MAX_THREADS
_MAX_KEPT_BATCHES = 128
_MAX_TEXT_CHARACTERS = 500  # a batch cannot be interrupted
_DEADLINE_POLL_SECONDS = 0.02

_current_prefetcher: ContextVar[_Prefetcher | None] = ContextVar("current_prefetcher", default=None)


@contextmanager
def prefetch_texts(texts: Iterable[str]) -> Generator[None]:
    """Announce the texts that the searches in the block will probably encode, in order."""
    unique_texts = list(dict.fromkeys(text for text in texts if len(text) <= _MAX_TEXT_CHARACTERS))
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREADS), "alphafuse-prefetch")
    token = _current_prefetcher.set(_Prefetcher(unique_texts, pool) if len(unique_texts) > 1 else None)
    try:
        yield
    finally:
        _current_prefetcher.reset(token)
        pool.shutdown(wait=False, cancel_futures=True)


def wait_for_prefetched_vector(encode_batch: _EncodeBatch, text: str) -> Float32Array | None:
    """Return None if `text` was not announced or its batch failed, so that each search gets its own error."""
    prefetcher = _current_prefetcher.get()
    return None if prefetcher is None else prefetcher.wait_for_vector(encode_batch, text)


class _Prefetcher:
    """Starts when a search first needs a vector, so it never loads a model that no search uses."""

    def __init__(self, texts: list[str], pool: ThreadPoolExecutor) -> None:
        self._texts, self._pool = texts, pool
        self._index_by_text = {text: index for index, text in enumerate(texts)}
        self._batches: dict[int, Future[list[Float32Array]]] = {}  # by the index of the first text
        self._next_start = 0
        self._encode_batch: _EncodeBatch | None = None  # that of the first model that asks

    def wait_for_vector(self, encode_batch: _EncodeBatch, text: str) -> Float32Array | None:
        self._encode_batch = self._encode_batch or encode_batch
        if (index := self._index_by_text.get(text)) is None or encode_batch != self._encode_batch:
            return None
        start = index - index % _BATCH_SIZE
        end = min(start + _LOOKAHEAD_BATCHES * _BATCH_SIZE, len(self._texts))
        for first in range(max(start, self._next_start), end, _BATCH_SIZE):
            self._next_start = first + _BATCH_SIZE
            # In a thread that inherited this context, `encode_batch` would wait for itself.
            self._batches[first] = self._pool.submit(Context().run, encode_batch, self._texts[first : self._next_start])
            if len(self._batches) > _MAX_KEPT_BATCHES:
                del self._batches[next(iter(self._batches))]
        if (batch := self._batches.get(start)) is None:
            return None
        while not batch.done():
            check_deadline()
            wait([batch], _DEADLINE_POLL_SECONDS)
        return None if batch.exception() else batch.result()[index - start]
