"""`alphafuse migrate`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...common import InvalidRequest
from .indexing import Model, Shards, read_existing_definition
from .options import DEFAULT_DATA_DIRECTORY, DataOption, JsonOption, make_file_option, open_engine
from .terminal import create_progress_bar, format_count, print_json, print_line

if TYPE_CHECKING:
    from ...query import Json
    from ..migration.checking import RequestReport
    from ..migration.copying import CopyResult
    from ..migration.replay import ReplayResult
    from ..migration.request_files import SavedRequest
    from ..migration.source import SourceIndex

_OUTCOME_LABELS = {
    "same": "the same",
    "scaled": "the same but for BM25's factor of 2.2, which OpenSearch 3 dropped",
    "different": "different",
    "refused": "refused",
    "skipped": "skipped",
}


def migrate_index(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="URL|FILE",
            help="An index, such as http://localhost:9200/products; files of definitions and searches.",
        ),
    ],
    name: Annotated[str | None, typer.Option(help="The index's name here. Default: its name at the source.")] = None,
    schema: Annotated[Path | None, make_file_option("An index definition, instead of the source's.")] = None,
    model: Model = None,
    shards: Shards = None,
    no_copy: Annotated[bool, typer.Option("--no-copy", help="Only replay the searches, on an earlier copy.")] = False,
    allow_partial_source: Annotated[
        bool, typer.Option("--allow-partial-source", help="Copy an index whose _source omits fields.")
    ] = False,
    ca_file: Annotated[Path | None, make_file_option("The CA certificate of an https source.")] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Move from Elasticsearch or OpenSearch.

    With only files, list the unsupported keys of their definitions and searches. With a URL, copy that index, then
    replay the files' searches on both sides and report the differences. Credentials come from ALPHAFUSE_SOURCE_USER and
    ALPHAFUSE_SOURCE_PASSWORD, or ALPHAFUSE_SOURCE_API_KEY.
    """
    from ..migration.request_files import read_requests
    from ..migration.source import SourceIndex

    urls = [text for text in arguments if "://" in text or ("@" in text and not Path(text).exists())]
    if len(urls) > 1:
        raise InvalidRequest("give one URL: a run migrates one index")
    requests = [saved for text in arguments if text not in urls for saved in read_requests(_require_file(text))]
    if not urls:
        if schema or model or shards or no_copy or allow_partial_source or ca_file:
            raise InvalidRequest("without a URL, files are only checked, which takes only --name, --data and --json")
        return _check_files(requests, name, data, as_json)
    searches = [saved for saved in requests if saved.kind == "search"]
    if (requests or no_copy) and not searches:
        raise InvalidRequest("there is no search to replay; give a file of searches, and a definition with --schema")
    if no_copy and (schema or model or shards):
        raise InvalidRequest("--schema, --model and --shards cannot be used with --no-copy")
    source, copy_result = SourceIndex(urls[0], ca_file), None
    if not no_copy:
        definition = _prepare_definition(source, schema, model, shards, as_json)
        copy_result = _copy_index(source, name or source.name, definition, allow_partial_source, data)
        if not as_json:
            _print_copy_result(copy_result)
    results = _replay_searches(source, name or source.name, searches, data)
    counts = Counter(result.outcome for result in results)
    if as_json:
        print_json({"copy": copy_result, "searches": results, "outcomes": counts})
    elif results:
        _print_replay_results(results)
    if counts["different"] or counts["refused"] or (results and counts["skipped"] == len(results)):
        raise typer.Exit(1)
    return None


def _require_file(text: str) -> Path:
    if not (path := Path(text)).exists() or path.is_dir():
        raise InvalidRequest(f"[{text}] is neither a file nor a URL that starts with http:// or https://")
    return path


def _check_files(requests: list[SavedRequest], name: str | None, data_directory: Path, as_json: bool) -> None:
    from ..migration.checking import check_requests

    def find_definition(index: str | None) -> Json | None:
        definition = read_existing_definition(data_directory, index) if (index := name or index) else None
        if name and definition is None:
            raise InvalidRequest(f"--name: there is no index [{name}] in [{data_directory}]")
        return definition

    skipped_origins = [saved.origin for saved in requests if saved.kind == "other"]
    _report_unsupported_keys(check_requests(requests, find_definition), skipped_origins, as_json)


def _report_unsupported_keys(reports: list[RequestReport], skipped_origins: list[str], as_json: bool) -> None:
    """Exits with 1 if there is one."""
    key_count = sum(len(report.unsupported) for report in reports)
    if as_json:
        print_json({"unsupported_keys": key_count, "requests": reports, "skipped": skipped_origins})
    else:
        for report in reports:
            if report.unsupported:
                print_line(f"{report.origin} ({report.kind})", "bold")
            for key in report.unsupported:
                print_line(f"  {key.path or '(the whole body)'}: {key.reason}", "red")
                print_line(f"    Instead: {key.alternative}")
        counts = Counter(report.kind for report in reports)
        checked = " and ".join(format_count(count, kind) for kind, count in sorted(counts.items()))
        print_line(f"Checked {checked}: {format_count(key_count, 'unsupported key')}.")
        if skipped_origins:
            print_line(f"Skipped {format_count(len(skipped_origins), 'other request')}, from {skipped_origins[0]}.")
    if key_count:
        raise typer.Exit(1)


def _prepare_definition(
    source: SourceIndex, schema: Path | None, model: str | None, shard_count: int | None, as_json: bool
) -> Json:
    from ...ingest.loading import apply_model_option, apply_settings
    from ..migration.checking import RequestReport, check_definition
    from ..migration.request_files import read_requests

    definition = source.definition
    if schema:
        definitions = [saved.body for saved in read_requests(schema) if saved.kind == "definition"]
        if len(definitions) != 1:
            raise InvalidRequest(f"--schema must hold one index definition, not {len(definitions)}")
        definition = {"aliases": definition["aliases"]} | definitions[0]
    if unsupported := check_definition(definition).unsupported:
        if not as_json:
            print_line("Nothing was copied. Save the definition, change these keys, and pass it with --schema.")
        _report_unsupported_keys([RequestReport(str(schema or source.name), "definition", unsupported)], [], as_json)
    if shard_count:
        definition = apply_settings(definition, {"number_of_shards": shard_count})
    return apply_model_option(definition | {"aliases": {}}, model) | {"aliases": definition["aliases"]}


def _copy_index(
    source: SourceIndex, name: str, definition: Json, allow_partial_source: bool, data_directory: Path
) -> CopyResult:
    from ..migration.copying import check_source_is_complete, copy_index

    if not allow_partial_source:
        check_source_is_complete(source)
    with open_engine(data_directory, create=True) as engine, create_progress_bar("Copying") as progress:
        task = progress.add_task("", total=None)

        def report_progress(copied_count: int, total: int) -> None:
            progress.update(task, completed=copied_count, total=total)

        return copy_index(source, engine, name, definition, data_directory, report_progress)


def _print_copy_result(result: CopyResult) -> None:
    aliases = f" Aliases: {', '.join(result.aliases)}." if result.aliases else ""
    size = f"{format_count(result.documents, 'document')}, {format_count(result.vectors, 'vector')}"
    print_line(f"Copied {result.index}: {size}.{aliases}")
    if result.skipped_aliases:
        print_line(f"Note: these aliases were not added, as they exist: {', '.join(result.skipped_aliases)}", "yellow")


def _replay_searches(
    source: SourceIndex, name: str, searches: list[SavedRequest], data_directory: Path
) -> list[ReplayResult]:
    from ..migration.replay import replay_search

    if not searches:
        return []
    with open_engine(data_directory) as engine:
        return [replay_search(source, engine, name, saved) for saved in searches]


def _print_replay_results(results: list[ReplayResult]) -> None:
    for result in results:
        if result.details:
            print_line(f"{result.origin}: {result.outcome}", "yellow" if result.outcome == "skipped" else "red")
        for detail in result.details:
            print_line(f"  {detail}")
    counts = Counter(result.outcome for result in results)
    summary = "; ".join(
        f"{counts[outcome]:,} {label}" for outcome, label in _OUTCOME_LABELS.items() if outcome in counts
    )
    print_line(f"Replayed {format_count(len(results), 'search')}: {summary}.")
    if counts["different"]:
        print_line("Each difference shows alphafuse's value as actual, and the source's as expected.")
