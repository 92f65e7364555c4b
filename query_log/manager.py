"""The query logs of a data directory: `query-log/NAME/` for each index."""

import atexit
import os
import shutil
import socket
import time
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from zlib import crc32

import msgspec

from ..common import Conflict, NotFound, StorageError
from ..index.store.document_store import wrap_storage_errors
from ..query import Json, SearchResponse
from ..query.request import SearchRequest
from .buffer import SearchBuffer, wait_for_buffers
from .popular_queries import PopularQueryFinder
from .query_ids import create_process_tag, create_query_id, get_timestamp, has_valid_checksum
from .reader import LogReader, open_reader
from .records import LoggedSearch
from .settings import QueryLogSettings
from .store import LOG_FILE, MAX_WRITE_DELAY_SECONDS, LogStore
from .ubi import parse_events

_HOW_TO_ENABLE = "run `alphafuse serve --query-log`, or open the Engine with query_log=True"


class QueryLogManager:
    """With `settings` None, nothing is logged, but existing logs can be read and deleted.

    Callers check that the index exists.
    """

    def __init__(self, data_directory: Path, settings: QueryLogSettings | None) -> None:
        self.is_enabled = settings is not None
        self._settings = settings or QueryLogSettings(retention_days=None, max_megabytes=None)
        self._directory = data_directory.resolve() / "query-log"
        self._marker_directory = self._directory / "_buffers"  # no index name begins with an underscore
        self._checksum_seed = crc32(os.fsencode(f"{socket.gethostname()}:{self._directory}"))
        self._initialize_process()
        if self.is_enabled:
            atexit.register(self.close)

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._pid == os.getpid():
            if self._buffer is not None:
                self._buffer.close()
            while self._stores:
                self._stores.popitem()[1].close()

    def check_enabled(self) -> None:
        if not self.is_enabled:
            raise Conflict(f"the query log is off: {_HOW_TO_ENABLE}")

    def record_search(
        self, name: str, request: SearchRequest, response: SearchResponse, scope: str | None = None
    ) -> None:
        """Set `response.query_id`, and queue the search. It does no I/O, and never raises."""
        if not (request.log and request.size and (buffer := self._get_buffer())):
            return
        try:
            query_id = create_query_id(self._get_checksum_seed(name), next(self._id_counter))
            buffer.add_search(name, msgspec.json.encode(LoggedSearch.from_search(query_id, request, response, scope)))
            response.query_id = query_id
        except Exception as error:
            buffer.report_failure(repr(error))

    def record_events(self, name: str, events: Iterable[Json], scope: str | None = None, *, is_aliased: bool) -> int:
        """With a `scope`, the events must refer to its own searches.

        If `is_aliased`, the caller named an alias of the index `name`, which may have named another at the search.
        """
        self.check_enabled()
        parsed_events = parse_events(events)
        self.flush_buffers(wait=False)  # so that the size limit deletes an event only with its search
        query_ids = [event.query_id for event in parsed_events]
        unknown_ids = self._find_unknown_ids(name, query_ids, scope)
        name_by_id = self._locate_searches(unknown_ids, scope) if unknown_ids and is_aliased else {}
        for query_id in unknown_ids:
            if query_id not in name_by_id:
                raise NotFound(
                    f"[events[{query_ids.index(query_id)}]] has the unknown [query_id] [{query_id}]: no such search "
                    f"is in the query log of [{name}], or it has expired; no event was stored"
                )
        for log_name in {name, *name_by_id.values()}:
            store = self.get_store(log_name)
            store.add_events([event for event in parsed_events if name_by_id.get(event.query_id, name) == log_name])
            store.enforce_size_limit(self._settings)
        return len(parsed_events)

    def has_log(self, name: str, *, wait: bool = True) -> bool:
        """With `wait`, a log also counts if its first searches are still in another process's buffer."""
        path = self._directory / name / LOG_FILE
        if wait and not self.is_enabled and not path.exists():
            self.flush_buffers(wait=True)
        return self.is_enabled or path.exists()

    @contextmanager
    def open_reader(self, name: str, *, wait: bool = True) -> Generator[LogReader]:
        """The only way to read a log. With `wait`, it has every search that any process has answered so far."""
        if not self.has_log(name, wait=wait):
            raise Conflict(f"the index [{name}] has no query log: {_HOW_TO_ENABLE}")
        self.flush_buffers(wait=wait)
        store = self.get_store(name)
        if wait and self.is_enabled:
            with suppress(StorageError):  # the log of a full disk can still be read
                store.enforce_retention(self._settings)
        store.create_database()
        with open_reader(store.path) as reader:
            yield reader

    def find_popular_queries(self, name: str, prefix: str, limit: int, scope: str | None = None) -> list[str]:
        """With a `scope`, only its own searches count. A log that cannot be read has none."""
        if self.has_log(name, wait=False):
            with suppress(StorageError), self.open_reader(name, wait=False) as reader:
                return self.popular_queries.find_queries(name, reader, prefix, limit, scope)
        return []

    def forget_client(self, name: str, client_id: str) -> tuple[int, int]:
        self.flush_buffers(wait=True)
        return self.get_store(name).delete_client(client_id) if self.has_log(name, wait=False) else (0, 0)

    def delete_log(self, name: str, *, wait: bool) -> None:
        self.flush_buffers(wait=wait)
        if (store := self._stores.pop(name, None)) is not None:
            store.close()
        with wrap_storage_errors(), suppress(FileNotFoundError, NotADirectoryError):
            shutil.rmtree(self._directory / name)

    def get_store(self, name: str) -> LogStore:
        self._get_buffer()
        return self._stores.get(name) or self._stores.setdefault(name, LogStore(self._directory / name))

    def _find_unknown_ids(self, name: str, query_ids: list[str], scope: str | None) -> list[str]:
        """Return the ids whose searches are neither in the log of `name` nor buffered for it."""
        store = self.get_store(name)
        missing_ids = store.find_missing_ids(query_ids, scope)
        if missing_ids and scope is not None:
            self.flush_buffers(wait=True)  # a checksum does not tell whose search it is
            return store.find_missing_ids(missing_ids, scope)
        seed, oldest_pending = self._get_checksum_seed(name), time.time() - MAX_WRITE_DELAY_SECONDS
        return [
            query_id
            for query_id in missing_ids
            if not (has_valid_checksum(query_id, seed) and get_timestamp(query_id) > oldest_pending)
        ]

    def _locate_searches(self, query_ids: list[str], scope: str | None) -> dict[str, str]:
        """Return, by query id, the index whose log has the search. A log that cannot be read has none."""
        self.flush_buffers(wait=True)
        name_by_id: dict[str, str] = {}
        for name in self._list_log_names():
            with suppress(StorageError):
                missing_ids = self.get_store(name).find_missing_ids(query_ids, scope)
                name_by_id |= dict.fromkeys(set(query_ids).difference(missing_ids), name)
                if not (query_ids := missing_ids):
                    break
        return name_by_id

    def _list_log_names(self) -> list[str]:
        return [path.parent.name for path in self._directory.glob(f"*/{LOG_FILE}")]

    def _initialize_process(self) -> None:
        self._pid, self._id_counter = os.getpid(), count(create_process_tag())
        self.popular_queries = PopularQueryFinder()
        self._stores: dict[str, LogStore] = {}
        self._buffer = (
            SearchBuffer(self._marker_directory, self._write_searches, self._enforce_retention)
            if self.is_enabled
            else None
        )

    def _get_buffer(self) -> SearchBuffer | None:
        if self._pid != os.getpid():  # a forked process has neither the thread nor usable locks
            self._initialize_process()
        return self._buffer

    def _get_checksum_seed(self, name: str) -> int:
        return crc32(name.encode(), self._checksum_seed)

    def flush_buffers(self, *, wait: bool) -> None:
        if buffer := self._get_buffer():
            buffer.flush()
        if wait:
            wait_for_buffers(self._marker_directory, buffer and buffer.marker)

    def _write_searches(self, name: str, encoded_searches: list[bytes]) -> None:
        store = self.get_store(name)
        store.add_searches(encoded_searches)
        store.enforce_size_limit(self._settings)

    def _enforce_retention(self) -> None:
        """A corrupt log does not keep the others from expiring."""
        failure = None
        for name in self._list_log_names():
            try:
                self.get_store(name).enforce_retention(self._settings)
            except StorageError as error:
                failure = error
        if failure is not None:
            raise failure
