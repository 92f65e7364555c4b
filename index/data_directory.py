"""The data directory: `indexes/NAME/`, `aliases.json`, a temporary directory and the writer lock.

A shard is a directory with `store.sqlite` and `segments/`. An index directory is either its only shard, or
contains the shards listed in its `shards.json`.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Any
from uuid import uuid4

import msgspec
import orjson
from filelock import FileLock, Timeout

from ..common import AlreadyExists, Conflict, InvalidRequest, NotFound, StorageError, format_suggestion
from ..common.files import fsync_paths, write_file_atomically
from ..common.permissions import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    create_private_directories,
)
from .store.document_store import STORE_FILE, wrap_storage_errors

_INDEX_NAME = re.compile(r"[^\W_][\w.+-]{0,62}")
_SHARDS_FILE = "shards.json"
_ShardNames = Annotated[list[str], msgspec.Meta(min_length=1)]
NODES_DIRECTORY = "nodes"  # replaces `indexes` in a cluster's data directory


class DataDirectory:
    def __init__(self, path: Path, *, read_only: bool) -> None:
        self.path = path.absolute()
        self._indexes_directory = self.path / "indexes"
        self._temp_root = self.path / "scratch"
        self._aliases_path = self.path / "aliases.json"
        self._aliases: dict[str, str] | None = None  # cached only by the writer
        if (self.path / NODES_DIRECTORY).is_dir() and not self.list_index_names():
            raise Conflict(
                f"the data directory {self.path} belongs to a cluster: start `alphafuse serve --ray ADDRESS` on it"
            )
        self._lock = None if read_only else self._acquire_writer_lock()

    def close(self) -> None:
        if self._lock is not None:
            self._lock.release()

    def list_index_names(self) -> list[str]:
        return list_index_names(self.path)

    def read_aliases(self) -> dict[str, str]:
        if (aliases := self._aliases) is None:
            aliases = {}
            with wrap_storage_errors(), suppress(FileNotFoundError, NotADirectoryError):
                aliases = _read_json_file(self._aliases_path, dict[str, str])
            if self._lock is not None and self._aliases is None:
                self._aliases = aliases
        return aliases

    def write_aliases(self, aliases: dict[str, str]) -> None:
        with wrap_storage_errors():
            write_file_atomically(self._aliases_path, orjson.dumps(aliases))
        self._aliases = aliases

    def resolve_alias(self, name: str) -> str:
        """Return `name` itself unless it is an alias. An index takes precedence over an alias of its name."""
        index_name = self.read_aliases().get(name)
        return name if index_name is None or self.list_shard_directories(name) else index_name

    def require_shard_directories(self, name: str) -> list[Path]:
        shard_directories = self.list_shard_directories(name) if name in _list_index_directories(self.path) else []
        if not shard_directories:
            check_index_exists(name, self.list_index_names())
        return shard_directories or self.list_shard_directories(name)

    def list_shard_directories(self, name: str) -> list[Path]:
        """Return an empty list if the index does not exist."""
        directory = self._indexes_directory / name
        with wrap_storage_errors(), suppress(FileNotFoundError, NotADirectoryError):
            return [directory / shard_name for shard_name in _read_json_file(directory / _SHARDS_FILE, _ShardNames)]
        return [directory] if _file_exists(directory / STORE_FILE) else []

    def get_unused_index_directory(self, name: str) -> Path:
        validate_index_name(name)
        if self.list_shard_directories(name):
            raise AlreadyExists(f"the index [{name}] already exists")
        return self._indexes_directory / name

    def create_shard_directories(self, name: str, shard_count: int) -> list[Path]:
        """The new directories are not part of the index until `publish_shards` is called."""
        generation = uuid4().hex[:8]
        directories = [
            self._indexes_directory / name / f"shard-{shard_id}-{generation}" for shard_id in range(shard_count)
        ]
        with wrap_storage_errors():
            create_private_directories(self._indexes_directory / name, *directories)
        return directories

    def publish_shards(self, name: str, directories: Sequence[Path]) -> None:
        with wrap_storage_errors():
            fsync_paths(*directories, self._indexes_directory, self.path)
            write_file_atomically(
                self._indexes_directory / name / _SHARDS_FILE,
                orjson.dumps([directory.name for directory in directories]),
            )

    def delete_shards(self, directories: Sequence[Path]) -> None:
        for directory in directories:
            if directory.parent == self._indexes_directory:  # the index directory also contains the new shards
                for path in directory.glob(f"{STORE_FILE}*"):
                    path.unlink()
                directory = get_segments_directory(directory)
            shutil.rmtree(directory, ignore_errors=True)

    @contextmanager
    def create_temp_directory(self) -> Iterator[Path]:
        """It is on the same file system as the indexes, so that renames are atomic."""
        with wrap_storage_errors():
            directory, owner_pid = mkdtemp(dir=self._temp_root if self._lock else None), os.getpid()
            try:
                yield Path(directory)
            finally:
                if os.getpid() == owner_pid:  # TemporaryDirectory would also remove it when a forked child exits
                    shutil.rmtree(directory, ignore_errors=True)

    def publish_index(self, source_directory: Path, name: str) -> None:
        """Rename the complete `source_directory` to be the index `name`."""
        fsync_paths(source_directory / STORE_FILE, source_directory)
        directory = self.get_unused_index_directory(name)
        shutil.rmtree(directory, ignore_errors=True)  # shards of an interrupted create
        source_directory.rename(directory)
        fsync_paths(self._indexes_directory, self.path)

    def delete_index(self, name: str) -> None:
        with self.create_temp_directory() as temp_directory:
            check_index_exists(
                name, self.list_index_names()
            )  # not `require_shard_directories`, which fails on a corrupt index
            (self._indexes_directory / name).rename(temp_directory / "dropped")
            fsync_paths(self._indexes_directory)

    def _acquire_writer_lock(self) -> FileLock:
        with wrap_storage_errors():
            create_private_directories(self.path, self._indexes_directory)
            lock = FileLock(self.path / "writer.lock", mode=PRIVATE_FILE_MODE, blocking=False, thread_local=False)
            try:
                lock.acquire()
            except Timeout:
                raise Conflict(
                    f"another writer has locked the data directory {self.path}: use its server, or open it read-only"
                ) from None
            shutil.rmtree(self._temp_root, ignore_errors=True)
            self._temp_root.mkdir(PRIVATE_DIRECTORY_MODE)
            # Delete the shards of interrupted reindexes.
            for directory in filter(Path.is_dir, self._indexes_directory.iterdir()):
                with suppress(StorageError):
                    in_use = self.list_shard_directories(directory.name)
                    # If a listed shard is missing, the list is corrupt, and an unlisted one may hold the documents.
                    if in_use and all(map(Path.is_dir, in_use)):
                        self.delete_shards(
                            [path for path in (directory, *directory.glob("shard-*")) if path not in in_use]
                        )
            return lock


def list_index_names(data_directory: Path) -> list[str]:
    return sorted(
        name
        for name in _list_index_directories(data_directory)
        if _may_contain_index(data_directory / "indexes" / name)
    )


def _list_index_directories(data_directory: Path) -> list[str]:
    """Unlike `Path.glob`, this raises on errors such as EMFILE, which must not be reported as a missing index."""
    with wrap_storage_errors(), suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(data_directory / "indexes")  # noqa: PTH208
    return []


def _may_contain_index(directory: Path) -> bool:
    try:
        return _file_exists(directory / STORE_FILE) or _file_exists(directory / _SHARDS_FILE)
    except StorageError:
        return True  # opening the index reports the cause


def _file_exists(path: Path) -> bool:
    with wrap_storage_errors(), suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
        return True
    return False


def _read_json_file(path: Path, value_type: Any) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes(), type=value_type)
    except msgspec.DecodeError as error:
        raise StorageError(f"[{path.name}] is corrupt, so restore a backup: {error}") from None


def validate_index_name(name: str) -> None:
    if not isinstance(name, str) or not _INDEX_NAME.fullmatch(name):
        raise InvalidRequest(
            f"[{name}] is not a valid index name: use up to 63 letters, digits and . + - _, "
            "starting with a letter or digit"
        )


def check_index_exists(name: str, names: list[str]) -> None:
    if name not in names:
        raise NotFound(f"no such index [{name}]{format_suggestion(str(name), names)}")


def get_segments_directory(shard_directory: Path) -> Path:
    return shard_directory / "segments"


def measure_disk_usage(shard_directory: Path) -> int:
    total_bytes = 0
    for path in shard_directory.rglob("*"):
        with suppress(FileNotFoundError):  # a merge may have just removed it
            total_bytes += path.stat().st_size
    return total_bytes
