"""Copies an index from Elasticsearch or OpenSearch."""

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile

from msgspec import Struct

from ...common import AlreadyExists, Conflict, InvalidRequest
from ...engine.engine import Engine
from ...index.data_directory import validate_index_name
from ...query import Json
from ..client import Client
from .source import SourceIndex

ProgressCallback = Callable[[int, int], None]  # the documents copied, and their total


class CopyResult(Struct, frozen=True):
    index: str
    documents: int
    vectors: int
    aliases: list[str]
    skipped_aliases: list[str]  # their names are in use


def copy_index(
    source: SourceIndex,
    target: Engine | Client,
    name: str,
    definition: Json,
    data_directory: Path,
    report_progress: ProgressCallback = lambda _copied, _total: None,
) -> CopyResult:
    """Builds the index in a staging directory and restores it from a backup, so that `name` appears only when whole."""
    validate_index_name(name)
    used_names = {info.name for info in target.list_indexes()} | target.list_aliases().keys()
    if name in used_names:
        raise AlreadyExists(f"[{name}] exists; drop it, copy with another --name, or pass --no-copy to only replay")
    staging_directory = data_directory / f"migration-{name}"
    staging = Engine(staging_directory)  # its lock excludes a concurrent copy
    try:
        with staging, TemporaryFile(dir=staging_directory) as backup:
            if staging.index_manager.list_index_names():  # left by a process that was killed
                staging.drop_index(name)
            staging.create_index(name, definition | {"aliases": {}})
            _copy_documents(source, staging, name, report_progress)
            staging.backup(name, backup)
            staging.drop_index(name)
            backup.seek(0)
            info = target.restore(name, backup)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
    requested_aliases = [alias for alias in definition.get("aliases", ()) if alias != name]
    if aliases := [alias for alias in requested_aliases if alias not in used_names]:
        target.update_aliases([{"add": {"index": name, "aliases": aliases}}])
    skipped_aliases = [alias for alias in requested_aliases if alias in used_names]
    return CopyResult(name, info.documents, info.vectors, aliases, skipped_aliases)


def check_source_is_complete(source: SourceIndex) -> None:
    """A scroll returns only `_source`, so the copy would lack the indexed values that it omits."""
    mapping = source.definition["mappings"].get("_source", {})
    if mapping.get("enabled") is False or mapping.get("excludes") or mapping.get("includes") not in (None, [], ["*"]):
        raise InvalidRequest(
            f"[mappings._source] of [{source.name}] omits fields, which cannot be copied; let the application index "
            "into alphafuse, or pass --allow-partial-source to copy the other fields"
        )


def _copy_documents(source: SourceIndex, staging: Engine, name: str, report_progress: ProgressCallback) -> None:
    copied_count = total = 0
    with closing(source.scroll_documents()) as pages:
        for total, hits in pages:
            if hits:
                staging.upsert(name, [hit.get("_source", {}) | {"_id": hit["_id"]} for hit in hits])
            report_progress(copied_count := copied_count + len(hits), total)
    if (stored_count := staging.describe_index(name).documents) != total or copied_count != total:
        raise Conflict(
            f"[{source.name}] has {total:,} documents, but its scroll returned {copied_count:,} with "
            f"{stored_count:,} distinct ids; no index was created"
        )
