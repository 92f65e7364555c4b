"""The commands for the query log: `analytics`, `suggest` and `log`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ...query.analytics import Analytics, LogRecordKind, QueryStatistics
from .maintenance import Overwrite, write_json_lines
from .options import (
    DEFAULT_DATA_DIRECTORY,
    DataOption,
    IndexNameArgument,
    JsonOption,
    make_file_argument,
    open_engine,
    parse_json,
    read_json,
)
from .terminal import create_table, format_count, get_console, print_json, print_line, print_result, sanitize_text

log_app = typer.Typer(help="Export the query log, record events, and forget a client.")


def show_analytics(
    name: IndexNameArgument,
    days: Annotated[float | None, typer.Option(help="Only the last so many days.")] = None,
    size: Annotated[int, typer.Option(help="The number of rows in each table.")] = 20,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Show the top queries, those with no hits or no clicks, and the click rate by position."""
    with open_engine(data) as engine:
        analytics = engine.get_analytics(name, days=days, size=size)
    if as_json:
        print_json(analytics)
    else:
        _print_analytics(name, analytics, size)


def suggest_queries(
    name: IndexNameArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What has been typed so far.")],
    size: Annotated[int, typer.Option(help="The number of suggestions.")] = 5,
    filter: Annotated[str | None, typer.Option(metavar="JSON", help="A query that the hits must match.")] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Complete a query, from popular queries and the catalogue."""
    with open_engine(data) as engine:
        suggestions = engine.suggest_queries(name, text, size=size, filter=filter and parse_json(filter, "--filter"))
    if as_json or not suggestions:
        return print_result(as_json, suggestions, "There are no suggestions.")
    table = create_table("query", "source", numeric_headers=("hits",))
    for suggestion in suggestions:
        table.add_row(sanitize_text(suggestion.text), suggestion.source, f"{suggestion.total:,}")
    return get_console().print(table)


@log_app.command("export")
def export_query_log(
    name: IndexNameArgument,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", dir_okay=False, help="Default: stdout.")] = None,
    kind: Annotated[LogRecordKind, typer.Option(help="The records to write.")] = "all",
    overwrite: Overwrite = False,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Write the log as JSON Lines in the UBI schema: each query, and then its events."""
    with open_engine(data) as engine:
        record_count = write_json_lines(engine.export_query_log(name, kind), file, overwrite)
    if file:
        result = {"index": name, "file": str(file), "records": record_count}
        print_result(as_json, result, f"Exported {format_count(record_count, 'record')} to {file}.")


@log_app.command("record")
def record_events(
    name: IndexNameArgument,
    file: Annotated[Path, make_file_argument("A JSON list of UBI events.")],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Record events for logged searches, all or none."""
    events = read_json(file)
    with open_engine(data, query_log=True) as engine:
        event_count = engine.record_events(name, events)
    print_result(as_json, {"recorded": event_count}, f"Recorded {format_count(event_count, 'event')}.")


@log_app.command("forget")
def forget_client(
    name: IndexNameArgument,
    client_id: Annotated[str, typer.Argument(metavar="CLIENT_ID", help="The client to forget.")],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Delete one client's searches and events."""
    with open_engine(data) as engine:
        result = engine.forget_client(name, client_id)
    counts = f"{format_count(result.searches, 'search')} and {format_count(result.events, 'event')}"
    print_result(as_json, result, f"Deleted {counts}.")


def _print_analytics(name: str, analytics: Analytics, size: int) -> None:
    search_count = analytics.searches
    print_line(f"{name}: {format_count(search_count, 'search')} by {format_count(analytics.clients, 'client')}", "bold")
    if not search_count:
        return
    counts = {
        "no hits": analytics.no_hit_searches,
        "a click": analytics.clicked_searches,
        "a cart": analytics.cart_searches,
        "a purchase": analytics.purchase_searches,
    }
    print_line(", ".join(f"{count / search_count:.1%} with {label}" for label, count in counts.items()))
    _print_queries("top queries", analytics.top_queries)
    _print_queries("queries with no hits", analytics.no_hit_queries)
    _print_queries("queries with no clicks", analytics.no_click_queries)
    table = create_table(numeric_headers=("position", "impressions", "clicks", "click rate"))
    for row in analytics.positions[:size]:
        table.add_row(str(row.position), f"{row.impressions:,}", f"{row.clicks:,}", f"{row.click_rate:.1%}")
    print_line()
    get_console().print(table)


def _print_queries(title: str, rows: Sequence[QueryStatistics]) -> None:
    table = create_table(title, numeric_headers=("searches", "clients", "no hits", "clicked", "carts", "purchases"))
    for row in rows:
        counts = row.searches, row.clients, row.no_hit_searches, row.clicked_searches, row.cart_searches
        table.add_row(sanitize_text(row.query), *(f"{count:,}" for count in (*counts, row.purchase_searches)))
    print_line()
    get_console().print(table if rows else f"There are no {title}.")
