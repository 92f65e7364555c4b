"""Reads clicks from sheets with a row for each hit shown, and from User Behavior Insights (UBI) files."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...common import InvalidRequest
from ...ingest.cells import CellKind, parse_cell
from ...ingest.sources import open_tables
from ...ingest.table import ReadContext, Row, Table, quote_cell
from ..files import PRODUCT_HEADINGS, QUERY_TEXT_HEADINGS, FilePath, match_columns
from .searches import POSITIVE_ACTIONS, QUERY_LOG, ClickedSearch, build_clicked_search, merge_identical_searches

_SHEET_COLUMNS = {
    "query_id": ("queryid", "searchid", "qid"),
    "query": (*QUERY_TEXT_HEADINGS, "userquery"),
    "product": ("objectid", *PRODUCT_HEADINGS),
    "position": ("position", "rank", "ordinal", "pos"),
    "clicked": ("clicked", "click", "isclicked"),
}
_UBI_HIT_KEYS = ("query_response_hit_ids", "query_response_object_ids")
_UBI_KEYS = frozenset({*_UBI_HIT_KEYS, "action_name", "_source"})
_UBI_SAMPLE_SIZE = 100
_MAX_POSITION = 1_000_000
_FLAG_KINDS = (CellKind.BLANK, CellKind.BOOLEAN, CellKind.NUMBER, CellKind.DIGITS)


@dataclass(slots=True)
class _PartialSearch:
    """The rows or records of one `query_id`, which may come in any order."""

    text: str = ""
    ids_by_position: dict[int, str] = field(default_factory=dict)
    clicked_ids: set[str] = field(default_factory=set)
    is_ignored: bool = False


def read_clicks(*sources: FilePath, encoding: str | None = None) -> tuple[list[ClickedSearch], list[str]]:
    """Return the searches in `sources`, and notes on what was left out. A directory stands for all its files."""
    context, searches, ubi_reader = ReadContext(encoding=encoding), list[_PartialSearch](), _UbiReader()
    for table in chain.from_iterable(open_tables(path, context) for path in _list_files(sources)):
        if any(_UBI_KEYS & row.keys() for _, row in islice(table.iter_rows(), _UBI_SAMPLE_SIZE)):
            ubi_reader.read_table(table)
        else:
            searches += _read_sheet(table, context)
    searches += ubi_reader.collect_searches(context)
    if not searches:
        raise InvalidRequest(
            f"{', '.join(map(str, sources))} has no searches with hits: give a sheet with the columns "
            f"{', '.join(_SHEET_COLUMNS)}, or UBI queries with [{_UBI_HIT_KEYS[0]}] along with their events"
        )
    return merge_identical_searches(map(_finish_search, searches)), context.notes


def _list_files(sources: tuple[FilePath, ...]) -> Iterator[Path]:
    for path in map(Path, sources):
        if not path.exists():
            raise InvalidRequest(f'cannot read {path}: no such file; "{QUERY_LOG}" names the index\'s query log')
        yield from sorted(file for file in path.glob("[!.]*") if file.is_file()) if path.is_dir() else [path]


def _finish_search(search: _PartialSearch) -> ClickedSearch:
    return build_clicked_search(search.text, search.ids_by_position, search.clicked_ids)


def _read_sheet(table: Table, context: ReadContext) -> list[_PartialSearch]:
    """A position that repeats within a `query_id` starts another search."""
    if (columns := _match_sheet_columns(table)) is None:
        return []
    searches, latest_by_id, rows_without_text = list[_PartialSearch](), dict[str, _PartialSearch](), 0
    for row_number, row in table.iter_rows():
        query_id, text, product, position, clicked = map(row.get, columns)
        if text is None:
            rows_without_text += 1
            continue
        if product is None and position is None:  # a search with no hits
            continue
        try:
            if query_id is None or product is None or position is None:
                raise InvalidRequest("a row needs a query_id, a product and a position")
            query_id, text, product = str(query_id), str(text), sys.intern(str(product))
            position, is_clicked = _parse_position(str(position)), clicked is not None and _parse_flag(str(clicked))
            search = latest_by_id.get(query_id)
            if search is not None and search.text != text:
                raise InvalidRequest(
                    f"the query_id {quote_cell(query_id)} already belongs to the query {quote_cell(search.text)}"
                )
        except InvalidRequest as error:
            raise InvalidRequest(f"{table.format_location(row_number)}: {error}") from None
        if search is None or position in search.ids_by_position:
            searches.append(search := _PartialSearch(text))
            latest_by_id[query_id] = search
        search.ids_by_position[position] = product
        if is_clicked:
            search.clicked_ids.add(product)
    if rows_without_text:
        context.add_note(f"Rows of {table.name} left out because they have no query: {rows_without_text:,}.")
    if repeat_count := len(searches) - len(latest_by_id):
        context.add_note(
            f"Repeated positions within a query_id of {table.name}, read as new searches: {repeat_count:,}."
        )
    _shift_zero_based_positions(searches)
    return searches


def _match_sheet_columns(table: Table) -> list[str] | None:
    """Return the headings in the order of `_SHEET_COLUMNS`, or None for an empty table."""
    headings: Row = {}
    for _, row in table.iter_rows():  # A row has only its filled cells.
        if not row.keys() <= headings.keys():
            headings |= row
            if len(columns := match_columns(headings, _SHEET_COLUMNS)) == len(_SHEET_COLUMNS):
                return list(columns.values())
    if not headings:
        return None
    raise InvalidRequest(
        f"{table.name} needs the columns {', '.join(_SHEET_COLUMNS)}, but fills only {list(headings)[:20]}"
    )


@lru_cache(1024)
def _parse_position(text: str) -> int:
    cell = parse_cell(text)
    value = min(cell.interpretations.values(), key=abs) if cell.kind in (CellKind.NUMBER, CellKind.DIGITS) else -1
    if not 0 <= float(value) <= _MAX_POSITION or float(value) % 1:
        raise InvalidRequest(f"the position {quote_cell(text)} is not a whole number from 0 to {_MAX_POSITION:,}")
    return int(float(value))


@lru_cache(1024)
def _parse_flag(text: str) -> bool:
    cell = parse_cell({"t": "true", "f": "false", "x": "true"}.get(text.lower(), text))
    values = {float(value) for value in cell.interpretations.values()} if cell.kind in _FLAG_KINDS else {-1.0}
    if any(value < 0 or value % 1 for value in values):
        raise InvalidRequest(f"[clicked] is {quote_cell(text)}; write 1 or true for a click, and 0 or false for none")
    return any(values)


def _shift_zero_based_positions(searches: list[_PartialSearch]) -> None:
    if any(0 in search.ids_by_position for search in searches):
        for search in searches:
            search.ids_by_position = {position + 1: hit for position, hit in search.ids_by_position.items()}


class _UbiReader:
    """Joins queries and events by `query_id`. A query that lists no hits takes them from its impression events."""

    def __init__(self) -> None:
        self._searches: dict[str, _PartialSearch] = {}
        self._impressions: dict[str, dict[int, str]] = {}

    def read_table(self, table: Table) -> None:
        for row_number, row in table.iter_rows():
            try:
                self._read_record(row.get("_source", row))
            except (AttributeError, TypeError, InvalidRequest) as error:
                location = table.format_location(row_number)
                raise InvalidRequest(f"{location} is not a valid UBI query or event: {error}") from None

    def collect_searches(self, context: ReadContext) -> list[_PartialSearch]:
        from_impressions = []
        for query_id, ids_by_position in self._impressions.items():
            if not (search := self._searches[query_id]).ids_by_position:
                search.ids_by_position = ids_by_position
                from_impressions.append(search)
        _shift_zero_based_positions(from_impressions)
        searches, skipped = [], Counter[str]()
        for search in self._searches.values():
            if search.is_ignored:
                skipped["Searches left out because they are sorted, unfinished or paged by cursor"] += 1
            elif search.text and search.ids_by_position:
                searches.append(search)
                unshown_ids = search.clicked_ids.difference(search.ids_by_position.values())
                skipped["Clicks left out because their search did not show the product"] += len(unshown_ids)
            else:
                skipped["Clicks left out because their query_id has no text or no hits"] += len(search.clicked_ids)
        for note, count in (+skipped).items():
            context.add_note(f"{note}: {count:,}.")
        return searches

    def _read_record(self, record: Row) -> None:
        if record.get("query_id") in (None, ""):  # such as a page view
            return None
        query_id = str(record["query_id"])
        search = self._searches.setdefault(query_id, _PartialSearch())
        if "action_name" not in record:
            search.text = str(record.get("user_query") or "")
            return _read_ubi_query(record, search)
        search.text = search.text or str(record.get("user_query") or "")
        action, attributes = str(record["action_name"]).lower(), record.get("event_attributes") or {}
        if (object_id := (attributes.get("object") or {}).get("object_id")) is None:
            if action in POSITIVE_ACTIONS and not attributes:
                raise InvalidRequest("[event_attributes.object.object_id] is missing")
        elif action in POSITIVE_ACTIONS:
            search.clicked_ids.add(str(object_id))
        elif action == "impression" and (ordinal := (attributes.get("position") or {}).get("ordinal")) is not None:
            self._impressions.setdefault(query_id, {})[_parse_position(str(ordinal))] = sys.intern(str(object_id))
        return None


def _read_ubi_query(record: Row, search: _PartialSearch) -> None:
    hit_ids: Any = next((record[key] for key in _UBI_HIT_KEYS if record.get(key)), [])
    if not isinstance(hit_ids, list):
        raise InvalidRequest(f"[{_UBI_HIT_KEYS[0]}] must be a list of ids")
    attributes = record.get("query_attributes") or {}  # The keys below are those of this project's export.
    search.is_ignored = any(attributes.get(key) is True for key in ("is_sorted", "is_prefix", "is_cursor_page"))
    first_position = _parse_position(str(attributes.get("first_position") or 1))
    search.ids_by_position = {position: sys.intern(str(hit)) for position, hit in enumerate(hit_ids, first_position)}
