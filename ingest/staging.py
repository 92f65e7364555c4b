"""A temporary SQLite database for the documents of a reload, so that they are never all in memory."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from ..common import StorageError, decode_exact_json, encode_json
from .table import Row

MAX_LOOKUP_IDS = 500
_TABLES = """
CREATE TABLE stored (id TEXT PRIMARY KEY, base_id TEXT, title TEXT, has_vector INTEGER, source BLOB);
CREATE INDEX stored_by_base_id ON stored (base_id) WHERE base_id IS NOT NULL;
CREATE TABLE shared_rows (base_id TEXT, ordinal INTEGER, table_index INTEGER, source BLOB);
CREATE TABLE new_titles (id TEXT PRIMARY KEY, title TEXT);
CREATE TABLE writes (ordinal INTEGER PRIMARY KEY, document BLOB, erased_paths BLOB);
"""


class StoredDocument(NamedTuple):
    id: str
    base_id: str | None  # "a" for the generated id "a~2"; None for an id with no generated suffix
    title: str | None
    has_vector: bool
    source: bytes


class SharedRow(NamedTuple):
    """A row whose id is, or was, that of several products."""

    base_id: str
    ordinal: int
    table_index: int
    source: bytes


class StagedWrite(NamedTuple):
    ordinal: int
    document: Row
    erased_paths: list[list[str]]


class StagingDatabase:
    def __init__(self) -> None:
        # With an empty name, SQLite spills to a private file that is unlinked at once.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(_TABLES)

    def add_stored(self, documents: Iterable[StoredDocument]) -> None:
        self._insert_rows("stored VALUES (?, ?, ?, ?, ?)", documents)

    def get_stored(self, ids: Sequence[str]) -> dict[str, StoredDocument]:
        rows = self._database.execute(f"SELECT * FROM stored WHERE id IN ({','.join('?' * len(ids))})", ids)
        return {row[0]: StoredDocument(*row) for row in rows}

    def get_stored_ids(self) -> set[str]:
        return {doc_id for (doc_id,) in self._database.execute("SELECT id FROM stored")}

    def get_base_ids(self) -> dict[str, str]:
        """By id, for the stored documents whose id has a generated suffix."""
        return dict(self._database.execute("SELECT id, base_id FROM stored WHERE base_id IS NOT NULL"))

    def get_stored_group(self, base_id: str) -> dict[str, Row]:
        rows = self._database.execute(
            "SELECT id, source FROM stored WHERE base_id = :id OR (id = :id AND base_id IS NULL) ORDER BY id",
            {"id": base_id},
        )
        return {doc_id: orjson.loads(source) for doc_id, source in rows}

    def add_shared_rows(self, rows: Iterable[SharedRow]) -> None:
        self._insert_rows("shared_rows VALUES (?, ?, ?, ?)", rows)

    def read_row_groups(self) -> Iterator[list[SharedRow]]:
        rows = map(SharedRow._make, self._database.execute("SELECT * FROM shared_rows ORDER BY base_id, ordinal"))
        return (list(group) for _, group in groupby(rows, itemgetter(0)))

    def add_new_titles(self, titles: Iterable[tuple[str, str]]) -> None:
        """Pairs of id and title, for the rows that are new or whose title changes."""
        self._insert_rows("new_titles VALUES (?, ?)", titles)

    def find_title_transfers(self) -> Iterator[tuple[bool, str, bool]]:
        """For each new title that exactly one stored document has: (is_new_id, owner_id, is_owner_retitled)."""
        return self._database.execute(
            """SELECT new_titles.id NOT IN (SELECT id FROM stored),
                      owners.id, owners.id IN (SELECT id FROM new_titles)
               FROM new_titles JOIN (
                   SELECT id, title FROM stored WHERE title IN (SELECT title FROM new_titles)
                   GROUP BY title HAVING count(*) = 1
               ) AS owners USING (title)"""
        )

    def add_writes(self, writes: Iterable[StagedWrite]) -> None:
        rows = ((write.ordinal, encode_json(write.document), orjson.dumps(write.erased_paths)) for write in writes)
        self._insert_rows("writes VALUES (?, ?, ?)", rows)

    def count_writes(self) -> int:
        return self._database.execute("SELECT count(*) FROM writes").fetchone()[0]

    def read_writes(self) -> Iterator[StagedWrite]:
        for ordinal, document, erased_paths in self._database.execute("SELECT * FROM writes ORDER BY ordinal"):
            yield StagedWrite(ordinal, decode_exact_json(document), orjson.loads(erased_paths))

    def _insert_rows(self, target: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._database.executemany(f"INSERT INTO {target}", rows)
        except sqlite3.OperationalError as error:
            raise StorageError(
                f"cannot stage the reload in a temporary file ({error}); set TMPDIR to a directory with more space"
            ) from None
