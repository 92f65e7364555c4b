"""Finds the logged queries that begin with a prefix and that enough clients typed."""

import sys
import threading
import time

from cachetools import TTLCache

from .reader import LogReader
from .store import IS_IN_SCOPE, IS_SUGGESTIBLE

_MIN_CLIENTS = 5  # a rarer query may identify who typed it
_MIN_CACHED_CPU_SECONDS = 0.005
_CACHE_SECONDS = 300
_CACHE_SIZE = 4_096
_SELECT_POPULAR = f"""
    SELECT normalized_text FROM (
        SELECT DISTINCT normalized_text, client_id FROM searches
        WHERE {IS_SUGGESTIBLE} AND {IS_IN_SCOPE}
            AND normalized_text >= :prefix AND normalized_text < :prefix || char({sys.maxunicode})
    )
    GROUP BY normalized_text HAVING normalized_text != '' AND count(*) >= {_MIN_CLIENTS}
    ORDER BY count(*) DESC, normalized_text LIMIT :limit
"""
_SELECT_CLIENTS = f"""
    SELECT DISTINCT client_id FROM searches
    WHERE {IS_SUGGESTIBLE} AND {IS_IN_SCOPE} AND normalized_text = :text LIMIT {_MIN_CLIENTS}
"""


class PopularQueryFinder:
    """Thread-safe. A short prefix scans much of a large log, so slow results are cached."""

    def __init__(self) -> None:
        self._cache: TTLCache[tuple[str, str, int, str | None], list[str]] = TTLCache(_CACHE_SIZE, _CACHE_SECONDS)
        self._lock = threading.Lock()

    def find_queries(self, name: str, reader: LogReader, prefix: str, limit: int, scope: str | None) -> list[str]:
        """Return up to `limit`, by their number of clients. `reader` has the log of the index `name`."""
        with self._lock:
            texts = self._cache.get(key := (name, prefix, limit, scope))
        if texts is not None:  # Clients may have been forgotten since.
            clients = (list(reader.iterate_rows(_SELECT_CLIENTS, text=text, scope=scope)) for text in texts)
            return [text for text, rows in zip(texts, clients, strict=True) if len(rows) == _MIN_CLIENTS]
        start_time = time.thread_time()
        texts = [text for (text,) in reader.iterate_rows(_SELECT_POPULAR, prefix=prefix, limit=limit, scope=scope)]
        if time.thread_time() - start_time >= _MIN_CACHED_CPU_SECONDS:
            with self._lock:
                self._cache[key] = texts
        return texts
