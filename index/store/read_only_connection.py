"""Connects to a WAL database in a directory where SQLite cannot create its -wal and -shm files."""

import os
import sqlite3
from pathlib import Path
from typing import Any

FileState = tuple[int, int]


def is_read_only(path: Path) -> bool:
    return path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def get_file_state(path: Path) -> FileState:
    """Changes when a writer connects, since that creates the -wal and -shm files, and when it checkpoints."""
    return path.parent.stat().st_mtime_ns, path.stat().st_mtime_ns


def connect_read_only(path: Path, **options: Any) -> tuple[sqlite3.Connection, FileState | None]:
    """Return a connection that sees every commit so far.

    With a file state, the connection takes no locks and is valid only while `get_file_state` returns that state.
    """
    state, uri = get_file_state(path), f"{path.absolute().as_uri()}?mode=ro"
    if not Path(f"{path}-wal").exists():
        return sqlite3.connect(f"{uri}&immutable=1", uri=True, **options), state
    if Path(f"{path}-shm").exists():
        return sqlite3.connect(uri, uri=True, **options), None
    # `immutable` would ignore the commits in the -wal file. Exclusive mode keeps the WAL index in memory instead.
    connection = sqlite3.connect(f"{uri}&vfs=unix-none", uri=True, **options)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection, state
