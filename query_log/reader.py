"""All reads of the log of one index."""

import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ..common import check_deadline
from ..index.store.document_store import wrap_storage_errors
from .query_ids import get_lower_bound
from .records import LoggedSearch
from .store import BUSY_TIMEOUT_SECONDS, SEARCH_COLUMNS

_JSON_COLUMNS = ("hit_ids", "hit_profiles", "category")
_SELECT_SEARCHES = f"""
    SELECT json_array(
        {", ".join(f"json({column})" if column in _JSON_COLUMNS else column for column in SEARCH_COLUMNS)},
        json((
            SELECT json_group_array(json_array(query_id, action_name, object_id, client_id, json(body)) ORDER BY rowid)
            FROM events WHERE query_id = searches.query_id
        ))
    )
    FROM searches WHERE query_id >= :start ORDER BY query_id
"""
_FETCH_BATCH_SIZE = 1_000
_decode_search = msgspec.json.Decoder(LoggedSearch, strict=False).decode  # SQLite stores booleans as integers


class LogReader:
    """One snapshot of the log."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def iterate_rows(self, statement: str, **parameters: object) -> Iterator[Any]:
        cursor = self._connection.execute(statement, parameters)
        while rows := cursor.fetchmany(_FETCH_BATCH_SIZE):
            check_deadline()
            yield from rows

    def iterate_searches(self, since: float = 0.0) -> Iterator[LoggedSearch]:
        """Yield each search from the timestamp `since` on, oldest first, with its events."""
        for (row,) in self.iterate_rows(_SELECT_SEARCHES, start=get_lower_bound(since)):
            yield _decode_search(row)


@contextmanager
def open_reader(path: Path) -> Generator[LogReader]:
    with wrap_storage_errors():
        uri = f"{path.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, timeout=BUSY_TIMEOUT_SECONDS, uri=True, check_same_thread=False)
        with closing(connection):
            connection.execute("BEGIN")
            yield LogReader(connection)
