"""The query vectors that one encoder computed most recently."""

import os
import sys
import threading

from cachetools import LRUCache

from ..common import InvalidRequest
from .onnx_backend import Float32Array

_SIZE_VARIABLE = "ALPHAFUSE_QUERY_CACHE_MB"
_DEFAULT_MEGABYTES = 32
_ENTRY_OVERHEAD_BYTES = 400  # the array's header, and a slot in each of the cache's three tables

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class QueryVectorCache:
    """Thread-safe, and bounded in bytes. Each encoder has its own, so no two models or prompts share an entry."""

    def __init__(self, max_bytes: int) -> None:
        self._entries = LRUCache[str, tuple[Float32Array, int]](max_bytes, getsizeof=lambda entry: entry[1])

    @classmethod
    def from_environment(cls) -> QueryVectorCache:
        megabytes = os.environ.get(_SIZE_VARIABLE) or str(_DEFAULT_MEGABYTES)
        if not megabytes.isdecimal():
            raise InvalidRequest(f"{_SIZE_VARIABLE} must be a whole number of megabytes, or 0, not [{megabytes}]")
        return cls(int(megabytes) * 2**20)

    def get_vector(self, text: str) -> Float32Array | None:
        """Return a copy, which the caller may modify."""
        with _lock:
            entry = self._entries.get(text)
        return None if entry is None else entry[0].copy()

    def put_vector(self, text: str, vector: Float32Array) -> None:
        byte_count = sys.getsizeof(text) + vector.nbytes + _ENTRY_OVERHEAD_BYTES
        if byte_count <= self._entries.maxsize:
            with _lock:
                self._entries[text] = vector.copy(), byte_count
