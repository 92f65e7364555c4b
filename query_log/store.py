"""All writes to the log of one index: an SQLite database, which several processes share."""

import sqlite3
import threading
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ..common import encode_json
from ..common.permissions import PRIVATE_FILE_MODE, create_private_directories
from ..index.store.connections import ManagedConnection
from ..index.store.document_store import wrap_storage_errors
from .query_ids import get_lower_bound
from .records import LoggedEvent, LoggedSearch
from .settings import SECONDS_PER_DAY, QueryLogSettings

LOG_FILE = "log.sqlite"
BUSY_TIMEOUT_SECONDS = 10.0
MAX_WRITE_DELAY_SECONDS = 60.0  # a search that is not in the log after this long has been lost or deleted
SEARCH_COLUMNS = LoggedSearch.__struct_fields__[:-1]
IS_SUGGESTIBLE = "total > 0 AND client_id IS NOT NULL AND NOT is_prefix AND NOT is_corrected"
IS_IN_SCOPE = "(:scope IS NULL OR scope = :scope)"

_ORPHAN_SCAN_SECONDS = 3_600
_CHECKPOINT_ATTEMPTS, _CHECKPOINT_RETRY_SECONDS = 5, 0.05
_DELETE_BATCH_SIZE = 5_000  # bounds how long one transaction blocks the other processes
_SCHEMA = f"""
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = 0;
    CREATE TABLE IF NOT EXISTS searches ({", ".join(SEARCH_COLUMNS)}, PRIMARY KEY (query_id)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS suggestible ON searches (normalized_text, client_id, scope) WHERE {IS_SUGGESTIBLE};
    CREATE TABLE IF NOT EXISTS events (query_id, action_name, object_id, client_id, body);
    CREATE INDEX IF NOT EXISTS events_by_query ON events (query_id, action_name, object_id);
    CREATE TABLE IF NOT EXISTS final_reports (experiment PRIMARY KEY, report);
"""
# One statement for the whole batch: `executemany` would reacquire the GIL for every row.
_INSERT_SEARCHES = f"""
    INSERT OR IGNORE INTO searches
    SELECT {", ".join(f"value ->> {index}" for index in range(len(SEARCH_COLUMNS)))} FROM json_each(?)
"""
_SELECT_MISSING_IDS = f"""
    SELECT value FROM json_each(:ids) WHERE NOT EXISTS (SELECT 1 FROM searches WHERE query_id = value AND {IS_IN_SCOPE})
"""
# An event may be stored before its search.
_SELECT_QUERY_ID = """
    SELECT query_id FROM searches WHERE query_id < :bound UNION SELECT query_id FROM events WHERE query_id < :bound
    ORDER BY query_id LIMIT 1 OFFSET :offset
"""


class LogStore:
    """Thread-safe. The database is created by the first write. Failures raise StorageError."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / LOG_FILE
        self._lock = threading.Lock()
        self._inode: int | None = None
        self._connection = ManagedConnection(self.path, self._create_connection)

    def close(self) -> None:
        self._connection.close()

    def create_database(self) -> None:
        """Does nothing if it exists."""
        with self._connect():
            pass

    def add_searches(self, encoded_searches: Iterable[bytes]) -> None:
        with self._connect() as connection:
            connection.execute(_INSERT_SEARCHES, [(b"[%b]" % b",".join(encoded_searches)).decode()])

    def find_missing_ids(self, query_ids: Sequence[str], scope: str | None) -> list[str]:
        """With a `scope`, the searches of other keys count as missing."""
        with self._connect() as connection:
            parameters = {"ids": encode_json(query_ids).decode(), "scope": scope}
            return [query_id for (query_id,) in connection.execute(_SELECT_MISSING_IDS, parameters)]

    def add_events(self, events: Sequence[LoggedEvent]) -> None:
        rows = [
            (event.query_id, event.action_name, event.object_id, event.client_id, encode_json(event.body).decode())
            for event in events
        ]
        with self._begin_transaction() as connection:
            connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)

    def add_final_report(self, experiment: str, report: bytes) -> None:
        with self._connect() as connection:
            connection.execute("INSERT OR REPLACE INTO final_reports VALUES (?, ?)", [experiment, report])

    def delete_client(self, client_id: str) -> tuple[int, int]:
        """Return the numbers of searches and of events that were deleted."""
        with self._begin_transaction() as connection:
            event_count = connection.execute(
                "DELETE FROM events WHERE client_id = :id"
                " OR query_id IN (SELECT query_id FROM searches WHERE client_id = :id)",
                {"id": client_id},
            ).rowcount
            search_count = connection.execute("DELETE FROM searches WHERE client_id = ?", [client_id]).rowcount
        with self._connect() as connection:
            if search_count or event_count:
                connection.execute("VACUUM")  # `secure_delete` can miss stale copies of a row that has moved
            # The WAL still has the deleted text. A checkpoint fails at once while another connection runs one.
            for _ in range(_CHECKPOINT_ATTEMPTS):
                if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                    break
                time.sleep(_CHECKPOINT_RETRY_SECONDS)
        return search_count, event_count

    def enforce_retention(self, settings: QueryLogSettings) -> None:
        """Delete the expired searches, and the events whose search never reached the log."""
        now = time.time()
        if settings.retention_days is not None:
            expiry_bound = get_lower_bound(now - settings.retention_days * SECONDS_PER_DAY)
            while self._delete_oldest(_DELETE_BATCH_SIZE, expiry_bound):
                pass
        with self._connect() as connection:
            connection.execute(
                "DELETE FROM events WHERE query_id BETWEEN ? AND ? AND query_id NOT IN (SELECT query_id FROM searches)",
                [get_lower_bound(now - _ORPHAN_SCAN_SECONDS), get_lower_bound(now - MAX_WRITE_DELAY_SECONDS)],
            )

    def enforce_size_limit(self, settings: QueryLogSettings) -> None:
        """Delete the oldest searches, with their events, until the database is within `max_megabytes`."""
        if settings.max_megabytes is None:
            return
        batch_size = 10
        while self._get_size() > settings.max_megabytes * 2**20 and self._delete_oldest(batch_size, "~"):
            batch_size = min(2 * batch_size, _DELETE_BATCH_SIZE, int(100 * settings.max_megabytes))

    def _get_size(self) -> int:
        with self._connect() as connection:
            statement = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return connection.execute(statement).fetchone()[0]

    def _delete_oldest(self, search_count: int, upper_bound: str) -> int:
        """Delete the rows of the first `search_count` query ids below `upper_bound`, and return their number."""
        with self._begin_transaction() as connection:
            bound = connection.execute(_SELECT_QUERY_ID, {"bound": upper_bound, "offset": search_count}).fetchone() or [
                upper_bound
            ]
            return sum(
                connection.execute(f"DELETE FROM {table} WHERE query_id < ?", bound).rowcount
                for table in ("searches", "events")
            )

    @contextmanager
    def _begin_transaction(self) -> Generator[sqlite3.Connection]:
        with self._connect() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _connect(self) -> Generator[sqlite3.Connection]:
        with self._lock, wrap_storage_errors():
            if self._inode is not None and self._inode != self._get_inode():  # another process dropped the index
                self._connection.close()
                self._connection = ManagedConnection(self.path, self._create_connection)
            with self._connection as connection:
                yield connection

    def _get_inode(self) -> int | None:
        with suppress(FileNotFoundError):
            return self.path.stat().st_ino
        return None

    def _create_connection(self) -> sqlite3.Connection:
        directory = self.path.parent
        create_private_directories(directory.parent, directory)
        # SQLite does not wait for a process that is switching the same database to WAL mode.
        with FileLock(directory / "create.lock", BUSY_TIMEOUT_SECONDS, PRIVATE_FILE_MODE):
            connection = sqlite3.connect(
                self.path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self.path.chmod(PRIVATE_FILE_MODE)
                connection.executescript(_SCHEMA)
            except BaseException:
                connection.close()
                raise
        self._inode = self._get_inode()
        return connection
