"""Index administration commands: list, describe, drop, backup, restore, export and check."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from ...common import InvalidRequest, encode_json
from ...common.files import open_atomically
from ...common.permissions import open_private
from .options import DEFAULT_DATA_DIRECTORY, DataOption, IndexNameArgument, JsonOption, make_file_argument, open_engine
from .terminal import create_table, format_count, get_console, print_json, print_line, print_result

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")]


def list_indexes(data: DataOption = DEFAULT_DATA_DIRECTORY, as_json: JsonOption = False) -> None:
    """List the indexes in the data directory."""
    from rich.filesize import decimal

    with open_engine(data) as engine:
        indexes = engine.list_indexes()
    if as_json or not indexes:
        return print_result(as_json, indexes, f"There are no indexes in {data}.")
    table = create_table("index", numeric_headers=("documents", "vectors", "segments", "on disk"))
    for info in indexes:
        table.add_row(
            info.name, f"{info.documents:,}", f"{info.vectors:,}", f"{info.segments}", decimal(info.disk_bytes)
        )
    return get_console().print(table)


def describe_index(
    name: IndexNameArgument, data: DataOption = DEFAULT_DATA_DIRECTORY, as_json: JsonOption = False
) -> None:
    """Show an index's fields, model and size."""
    with open_engine(data) as engine:
        info = engine.describe_index(name)
    if as_json:
        return print_json(info)
    from ...index.schema import Schema
    from .views import print_schema

    print_line(f"{name}: {format_count(info.documents, 'document')}, {format_count(info.vectors, 'vector')}", "bold")
    for shard_id, shard in enumerate(info.shards):
        if len(info.shards) > 1 or shard.nodes:
            location = f", on {' and '.join(shard.nodes)}" if shard.nodes else ""
            print_line(f"Shard {shard_id}: {format_count(shard.documents, 'document')}{location}")
    print_line()
    print_schema(Schema(info.definition))
    return print_line(f"Ranking profiles: {', '.join(info.profiles) or 'none'}")


def drop_index(name: IndexNameArgument, data: DataOption = DEFAULT_DATA_DIRECTORY, as_json: JsonOption = False) -> None:
    """Delete an index and its documents."""
    with open_engine(data, writable=True) as engine:
        engine.drop_index(name)
    print_result(as_json, {"dropped": name}, f"Dropped {name}.")


def back_up_index(
    name: IndexNameArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="The file to write.")],
    overwrite: Overwrite = False,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Write a snapshot of an index to a file, even while it is being served."""
    with _open_atomic_output(file, overwrite) as target, open_engine(data) as engine:
        engine.backup(name, target)
    print_result(
        as_json, {"index": name, "file": str(file), "bytes": file.stat().st_size}, f"Backed up {name} to {file}."
    )


def restore_index(
    name: IndexNameArgument,
    file: Annotated[Path, make_file_argument("A file from `alphafuse backup`.")],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Create an index from a backup. NAME must not exist."""
    with file.open("rb") as source, open_engine(data, create=True) as engine:
        info = engine.restore(name, source)
    print_result(as_json, info, f"Restored {name}, with {format_count(info.documents, 'document')}.")


def export_documents(
    name: IndexNameArgument,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", dir_okay=False, help="Default: stdout.")] = None,
    vectors: Annotated[bool, typer.Option("--vectors", help="Include each document's _vector.")] = False,
    unfiltered: Annotated[
        bool, typer.Option("--unfiltered", help="Include the values that the mappings' _source omits.")
    ] = False,
    overwrite: Overwrite = False,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Write an index's documents as JSON Lines, which `alphafuse index` reads."""
    with open_engine(data) as engine:
        document_count = write_json_lines(engine.export(name, vectors=vectors, unfiltered=unfiltered), file, overwrite)
    if file:
        result = {"index": name, "file": str(file), "documents": document_count}
        print_result(as_json, result, f"Exported {format_count(document_count, 'document')} to {file}.")


def check_index(
    name: IndexNameArgument, data: DataOption = DEFAULT_DATA_DIRECTORY, as_json: JsonOption = False
) -> None:
    """Verify an index's segments, and rebuild those that are corrupt."""
    with open_engine(data, writable=True) as engine:
        check_report = engine.check(name)
    summary = (
        f"Rebuilt from the store: {'; '.join(check_report.damaged)}"
        if check_report.damaged
        else "No segment is corrupt."
    )
    size = f"{format_count(check_report.documents, 'document')} in {format_count(check_report.segments, 'segment')}"
    print_result(as_json, check_report, f"{name} has {size}. {summary}")


def write_json_lines(records: Iterable[object], file: Path | None, overwrite: bool) -> int:
    """Write to stdout if there is no `file`. Return the number of records."""
    record_count = 0
    with _open_atomic_output(file, overwrite) if file else nullcontext(sys.stdout.buffer) as target:
        for record in records:
            target.write(encode_json(record) + b"\n")
            record_count += 1
        target.flush()
    return record_count


def _open_atomic_output(path: Path, overwrite: bool) -> AbstractContextManager[BinaryIO]:
    """Write to a temporary file, which is renamed to `path` after it is complete and synced."""
    if path.exists() and not (overwrite and path.is_file()):
        raise InvalidRequest(f"[{path}] exists; choose another name, or pass --overwrite to replace a file")
    if not path.parent.is_dir():
        raise InvalidRequest(f"there is no directory [{path.parent}]")
    return open_atomically(path, open_private)
