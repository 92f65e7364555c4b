"""Readers for JSON Lines, Elasticsearch's bulk format, and JSON arrays, at top level or inside an object."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, TextIO

import ijson
import msgspec

from ..common import InvalidRequest, decode_exact_json, limits
from .column_names import ID, find_title_name, is_money
from .table import NumberedRows, ReadContext, Row, Table, TextFile, quote_cell

_BULK_ACTIONS = {"index", "create", "update", "delete"}
_ERROR_PATHS = ("error", "Error")
_CHUNK_CHARACTERS = 2**16
_MAX_NESTING_DEPTH = 500
_LONG_INTEGER = re.compile(r"[:,\[\s-][0-9]{19}")
_STREAM_OPTIONS = {"multiple_values": True, "allow_comments": True}
_encode_record = msgspec.json.Encoder(decimal_format="number").encode


def open_json_table(file: TextFile, context: ReadContext, *, has_jsonl_suffix: bool) -> Table:
    """`has_jsonl_suffix` is only a hint: the file's content decides the format."""
    with file.open_text() as text:
        lines = filter(None, (line.strip() for line in iter(lambda: text.readline(limits.MAX_MESSAGE_BYTES), "")))
        first, second = [*islice(lines, 2), "", ""][:2]
    is_pretty_printed = first == "{" or (first.endswith(("[", ",")) and not second.startswith("{"))
    is_complete_object = first.endswith("}") and not second.startswith((",", "]"))
    if first.startswith("[") or (
        first and (is_pretty_printed if has_jsonl_suffix else not (is_complete_object and second))
    ):
        path = "item" if first.startswith("[") else _find_products_path(file, context)
        return Table(str(file.path), "record", lambda: _iter_array_records(file, path), is_typed=True, is_verbatim=True)
    return Table(str(file.path), "line", lambda: _read_json_lines(file), is_typed=True, is_verbatim=True)


def _read_json_lines(file: TextFile) -> NumberedRows:
    objects = _iter_line_objects(file)
    head = list(islice(objects, 1))
    objects = chain(head, objects)
    if head and _get_bulk_action(head[0][1]):
        return _read_bulk_actions(file, objects)
    return ((line_number, _unwrap_hit(hit)) for line_number, hit in objects)


def _iter_line_objects(file: TextFile) -> NumberedRows:
    with file.open_text() as text:
        for line_number, line in enumerate(text, 1):
            if not line.isspace() and not line.startswith(("//", "```")):
                yield line_number, _parse_object(line, f"{file.path}, line {line_number}")


def _parse_object(text: str, location: str) -> Row:
    """Numbers keep their spelling, since 1.10 may be an id. NaN, which Python's json module writes, becomes null."""
    try:
        row = _decode_json(text)
    except (ValueError, RecursionError) as error:
        position = getattr(error, "pos", 0)
        raise InvalidRequest(
            f"{location}: not valid JSON at character {position + 1}, "
            f"near {quote_cell(text[max(position - 20, 0) :].strip())}: {getattr(error, 'msg', error)}"
        ) from None
    if type(row) is not dict:
        raise InvalidRequest(f"{location}: expected a JSON object, but found {quote_cell(row)}")
    return row


def _decode_json(text: str) -> Any:
    """The slower json module has hooks for NaN and long integers, and reports the position of an error."""
    if not _LONG_INTEGER.search(text):
        with suppress(ValueError):
            return decode_exact_json(text.encode())
    return json.loads(text, parse_int=_parse_integer, parse_float=decode_exact_json, parse_constant=lambda _: None)


def _parse_integer(digits: str) -> int | str:
    """An integer over 64 bits stays a string, because a float would round it."""
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits


def _get_bulk_action(row: Row) -> str | None:
    action = next(iter(row), None)
    return action if len(row) == 1 and action in _BULK_ACTIONS and isinstance(row[action], dict) else None


def _read_bulk_actions(file: TextFile, objects: NumberedRows) -> NumberedRows:
    for line_number, row in objects:
        action = _get_bulk_action(row)
        if action not in ("index", "create"):
            raise InvalidRequest(
                f"{file.path}, line {line_number}: expected an index or create action, but found {quote_cell(row)}; "
                "send updates and deletes to a server's _bulk route"
            )
        document_line = next(objects, None)
        if document_line is None or _get_bulk_action(document_line[1]):
            raise InvalidRequest(f"{file.path}, line {line_number}: no document follows this action")
        yield document_line[0], _unwrap_hit({**row[action], "_source": document_line[1]})


def _unwrap_hit(hit: Any) -> Any:
    """Return an Elasticsearch hit's `_source` with its `_id`. Any other object is returned unchanged."""
    if not isinstance(hit.get("_source"), dict):
        return hit
    return {"_id": hit["_id"], **hit["_source"]} if "_id" in hit else hit["_source"]


@contextmanager
def _open_json_stream(file: TextFile) -> Iterator[Any]:
    with file.open_text() as text:
        try:
            yield ijson.from_iter(_iter_chunks(file, text))
        except ijson.JSONError as error:
            message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise InvalidRequest(
                f"{file.path}, line {_find_error_line(file)}: not valid JSON: {message.partition('\n')[0]}"
            ) from None


def _iter_chunks(file: TextFile, text: TextIO) -> Iterator[bytes]:
    in_string, open_escape = False, ""
    while chunk := text.read(_CHUNK_CHARACTERS):
        # Once escapes are removed, the parts between quotes alternate between syntax and strings.
        unescaped = (open_escape + chunk).replace("\\\\", "").replace('\\"', "")
        parts = unescaped.split('"')
        syntax = "".join(parts[in_string::2])
        in_string, open_escape = in_string == (len(parts) % 2 == 1), "\\" if unescaped.endswith("\\") else ""
        # The parser's memory grows with the square of the depth.
        if sum(map(syntax.count, "[{")) - sum(map(syntax.count, "]}")) > _MAX_NESTING_DEPTH:
            raise InvalidRequest(f"{file.path} nests more than {_MAX_NESTING_DEPTH} levels deep")
        yield chunk.encode()


def _find_error_line(file: TextFile) -> int:
    """The streaming parser does not count lines, so it is run again, fed one line at a time."""
    line_number, events = 0, ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, **_STREAM_OPTIONS)
    with file.open_text() as text, suppress(ijson.JSONError):
        for line in text:
            line_number += 1
            parser.send(line.encode())
            events.clear()
    return line_number


def _find_products_path(file: TextFile, context: ReadContext) -> str:
    """The path of the longest array of objects, or "" if the top-level objects are the products themselves."""
    object_counts: Counter[str] = Counter()
    scalar_keys: set[str] = set()
    error_message = ""
    with _open_json_stream(file) as stream:
        for path, event, value in ijson.parse(stream, **_STREAM_OPTIONS):
            if path.startswith(_ERROR_PATHS) and event == "string":
                error_message = value if path.endswith(("message", "detail")) else error_message or value
            if event == "start_map" and (not path or path.partition(".item")[1:] == (".item", "")):
                object_counts[path] += 1
            elif event in ("string", "number") and "." not in path:
                scalar_keys.add(path)
            if object_counts[""] > 1:
                return ""
    object_counts = Counter(
        {path: count for path, count in object_counts.items() if path and not path.startswith(_ERROR_PATHS)}
    )
    if not object_counts and error_message and find_title_name(scalar_keys) is None:
        raise InvalidRequest(f"{file.path} is an error response, not a catalogue: {quote_cell(error_message)}")
    if not object_counts:
        if find_title_name(scalar_keys) is None and not ID.find_exact_matches(scalar_keys):
            raise InvalidRequest(f"{file.path} has no array of objects; write the products as [{{...}}, {{...}}]")
        return ""
    path = object_counts.most_common(1)[0][0]
    wrapper = path.removesuffix(".item")
    if (
        wrapper not in ("products", "items", "data")
        and find_title_name(scalar_keys)
        and (ID.find_exact_matches(scalar_keys) or any(map(is_money, scalar_keys)))
    ):
        return ""
    context.add_note(f"{file.path}: read the array [{wrapper}]")
    return path


def _iter_array_records(file: TextFile, path: str) -> NumberedRows:
    with _open_json_stream(file) as stream:
        # ijson returns fractions as Decimals, which keep their digits when they are encoded again.
        for record_number, record in enumerate(ijson.items(stream, path, **_STREAM_OPTIONS), 1):
            row = _parse_object(_encode_record(record).decode(), f"{file.path}, record {record_number}")
            yield record_number, _unwrap_hit(row)
