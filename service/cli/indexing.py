"""`alphafuse index` and `alphafuse reindex`."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...common import InvalidRequest
from .options import (
    DEFAULT_DATA_DIRECTORY,
    DataOption,
    IndexNameArgument,
    JsonOption,
    drop_none_values,
    make_file_option,
    open_engine,
    read_object,
)
from .terminal import create_progress_bar, format_count, get_console, print_line, print_result

if TYPE_CHECKING:
    from ...ingest.loading import CatalogueLoader
    from ...query import Json

_OUTCOMES = ("created", "updated", "unchanged", "deleted", "embedded")

Model = Annotated[
    str | None,
    typer.Option(metavar="NAME|none", help="A sentence-transformers model or directory; none for no vectors."),
]
Shards = Annotated[int | None, typer.Option(metavar="N", min=1, help="The number of shards. Default 1.")]
Replicas = Annotated[int | None, typer.Option(metavar="N", min=0, help="On a cluster, replicas of a shard. Default 1.")]


def index_files(
    name: IndexNameArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="CSV, JSON, JSON Lines, XML, Parquet or xlsx.")],
    schema: Annotated[Path | None, make_file_option("An index definition, instead of the inferred one.")] = None,
    id_field: Annotated[str | None, typer.Option("--id", metavar="FIELD", help="The column of ids.")] = None,
    model: Model = None,
    shards: Shards = None,
    replicas: Replicas = None,
    vectors: Annotated[Path | None, make_file_option("A .npy file with a vector for each row.")] = None,
    prune: Annotated[bool, typer.Option("--prune", help="Delete the documents that the files no longer hold.")] = False,
    max_prune_ratio: Annotated[
        float, typer.Option(metavar="R", help="The maximum fraction of the index that --prune may delete.")
    ] = 0.2,
    max_erase_ratio: Annotated[
        float,
        typer.Option(metavar="R", help="The maximum fraction of the index in which empty cells may erase a column."),
    ] = 0.5,
    replace: Annotated[bool, typer.Option("--replace", help="Erase the columns that the files lack.")] = False,
    stale_vectors: Annotated[
        str | None, typer.Option(metavar="keep|drop", help="For your own vectors, when their text changes.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and write nothing.")] = False,
    decimal: Annotated[str | None, typer.Option(metavar="point|comma", help="The decimal mark, if unclear.")] = None,
    dates: Annotated[str | None, typer.Option(metavar="day-first|month-first", help="How to read 03/04/2025.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text encoding, such as gbk or cp1252.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    hidden_rows: Annotated[
        str | None, typer.Option(metavar="skip|keep", help="Drafts, archived and invisible products. Default skip.")
    ] = None,
    variations: Annotated[
        str | None, typer.Option(metavar="join|separate", help="WooCommerce and Magento variations. Default join.")
    ] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Create an index from catalogue files, or update an existing one."""
    from ...ingest.loading import CatalogueLoader

    start_time, console = time.perf_counter(), get_console(stderr=True)
    existing_definition = read_existing_definition(data, name)
    with console.status("Checking the files"):
        loader = CatalogueLoader(
            name,
            files,
            existing_definition,
            schema=read_object(schema) if schema else None,
            id_field=id_field,
            model=model,
            settings=drop_none_values(number_of_shards=shards, number_of_replicas=replicas),
            vectors=vectors,
            prune=prune,
            max_prune_ratio=max_prune_ratio,
            max_erase_ratio=max_erase_ratio,
            replace=replace,
            stale_vectors=stale_vectors,
            decimal=decimal,
            dates=dates,
            encoding=encoding,
            sheet=sheet,
            hidden_rows=hidden_rows,
            variations=variations,
        )
        with nullcontext() if existing_definition is None else open_engine(data) as reader:
            loader.build_plan(reader)
    if not dry_run:
        loader.check_plan(None)
    if not as_json:
        _print_import_summary(loader, existing_definition)
    if dry_run:
        plan = loader.dry_run(None)
        for reason in [] if as_json else plan["refusals"]:
            print_line(f"Would be refused: {reason}", "red")
        outcomes = ", ".join(f"{plan[key]:,} {key}" for key in _OUTCOMES if key in plan)
        print_result(as_json, plan, f"Plan for {name}: {outcomes}. Nothing was written.")
        return
    with open_engine(data, create=True) as engine, create_progress_bar("Indexing") as progress:
        task = progress.add_task("", total=loader.catalogue.document_count)
        result = loader.write_documents(engine, lambda documents: progress.advance(task, documents))
    result["seconds"] = round(time.perf_counter() - start_time, 3)
    print_result(as_json, result, _format_result(result))


def read_existing_definition(data_directory: Path, name: str) -> Json | None:
    """Does not lock or create `data_directory`."""
    from ...ingest.loading import find_index_definition

    if not data_directory.is_dir():
        return None
    with open_engine(data_directory) as engine:
        return find_index_definition(engine, name)


def _print_import_summary(loader: CatalogueLoader, existing_definition: Json | None) -> None:
    from ...index.schema import Schema
    from .views import print_schema

    catalogue = loader.catalogue
    ids = f"ids from {catalogue.id_field}" if catalogue.id_field else "generated ids"
    print_line(f"{format_count(catalogue.document_count, 'document')}, with {ids}", "bold")
    if existing_definition is None or loader.schema.all_fields != Schema(existing_definition).all_fields:
        print_line()
        print_schema(loader.schema)
    for note in catalogue.notes:
        print_line(f"Note: {note}", "yellow")


def _format_result(result: Json) -> str:
    outcomes = ", ".join(f"{result[key]:,} {key}" for key in _OUTCOMES if result[key])
    summary = f"Indexed {result['index']} in {result['seconds']:.1f} s: {outcomes}."
    if result["truncated"]:
        summary += (
            f" The model truncated {format_count(result['truncated'], 'text')}; lexical search uses the full text."
        )
    return summary


def rebuild_index(
    name: IndexNameArgument,
    schema: Annotated[
        Path | None, make_file_option("The fields, and other parts of the definition, to replace.")
    ] = None,
    model: Model = None,
    shards: Shards = None,
    replicas: Replicas = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Rebuild an index with another schema, model or number of shards. The old one keeps serving meanwhile."""
    from ...ingest.loading import apply_model_option, apply_settings

    shard_settings = drop_none_values(number_of_shards=shards, number_of_replicas=replicas)
    if schema is None and model is None and not shard_settings:
        raise InvalidRequest("specify a change with --schema, --model, --shards or --replicas")
    changes = read_object(schema) if schema else {}
    if shard_settings:
        changes = apply_settings(changes, shard_settings)
    with open_engine(data, writable=True) as engine, get_console(stderr=True).status("Reindexing"):
        current_definition = engine.describe_index(name).definition
        if isinstance(changes.get("mappings"), dict):
            changes = _merge_existing_mappings(changes, current_definition)
        if model is not None:
            changes["embedding"] = apply_model_option(current_definition | changes, model)["embedding"]
        info = engine.reindex(name, changes)
    print_result(
        as_json,
        info,
        f"Reindexed {name}: {format_count(info.documents, 'document')}, {format_count(info.vectors, 'vector')}.",
    )


def _merge_existing_mappings(changes: Json, current_definition: Json) -> Json:
    """Keep the fields that the new mappings omit, unless the new mappings set `dynamic`."""
    old, new = current_definition.get("mappings", {}), changes["mappings"]
    new_properties = new.get("properties", {})
    if "dynamic" in new or not isinstance(new_properties, dict):
        return changes | {"mappings": {"_meta": old.get("_meta", {})} | new}
    inferred_integers = [
        path for path in current_definition.get("guessed_integers", ()) if path.partition(".")[0] not in new_properties
    ]
    mappings = old | new | {"properties": old.get("properties", {}) | new_properties}
    return {"guessed_integers": inferred_integers} | changes | {"mappings": mappings}
