"""Reads index definitions and search bodies from JSON, JSON Lines and Kibana console files."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, unquote

from ...common import InvalidRequest
from ...query import Json
from ...query.parsing import load_json

_TOKEN = re.compile(
    r'''""".*?"""(?!")|"(?:[^"\\]++|\\.)*+"|(?P<comment>(?:\#|//)[^\n]*+|/\*.*?\*/)'''
    r"|\b(?P<method>(?i:GET|POST|PUT|DELETE|HEAD))[ \t]++(?P<url>[^\s{]++)|[^\s\0]",
    re.DOTALL,
)
_DEFINITION_KEYS = {"mappings", "settings", "aliases", "embedding"}
_MAPPINGS_KEYS = {"properties", "dynamic_templates"}
_MULTI_SEARCH_HEADER_KEYS = {"index", "search_type", "preference", "request_cache", "routing", "ignore_unavailable"}
_TEMPLATE_KEYS = {"index_patterns", "template"}


class SavedRequest(NamedTuple):
    origin: str  # FILE:LINE
    kind: Literal["definition", "search", "other"]
    body: Json
    index_name: str | None = None
    parameters: tuple[str, ...] = ()  # the names in its URL


class _Entry(NamedTuple):
    line_number: int
    url: str | None  # of the request line before it
    value: Any  # None for a request line without a body


def read_requests(path: Path) -> list[SavedRequest]:
    data = path.read_bytes()
    try:
        entries = list(_split_entries(data.decode(json.detect_encoding(data))))
        requests = list(_classify_entries(str(path), entries))
    except UnicodeError:
        raise InvalidRequest(f"{path}: the text is not valid UTF-8; save the file as UTF-8") from None
    except InvalidRequest as error:
        raise InvalidRequest(f"{path}: {error}") from None
    if all(request.kind == "other" for request in requests):
        raise InvalidRequest(f"{path}: found no index definition or search body")
    return requests


def _split_entries(text: str) -> Iterator[_Entry]:
    """Yield each top-level JSON value. A request line applies to all values up to the next one."""
    text = _TOKEN.sub(lambda token: re.sub(".", " ", token[0]) if token["comment"] else token[0], text)
    depth, start, line_number, url, bodiless_entry = 0, 0, 1, None, None
    for token in _TOKEN.finditer(text):
        if depth == 0:
            line_number, start = line_number + text.count("\n", start, token.start()), token.start()
            if token["url"]:
                yield from [bodiless_entry] if bodiless_entry else ()
                url, bodiless_entry = token["url"], _Entry(line_number, token["url"], None)
            elif token[0] not in ("{", "[", ","):
                raise InvalidRequest(f"line {line_number}: expected JSON or a request line, not [{token[0]:.40}]")
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]") and (depth := depth - 1) == 0:
            yield _Entry(line_number, url, _load_value(text[start : token.end()], line_number))
            bodiless_entry = None
    if depth:
        _load_value(text[start:], line_number)  # raises the syntax error
    yield from [bodiless_entry] if bodiless_entry else ()


def _load_value(text: str, line_number: int) -> Any:
    try:
        return load_json(text, relaxed=True)
    except InvalidRequest:
        return load_json("\n" * (line_number - 1) + text, relaxed=True)  # raises with the file's line number


def _classify_entries(file_name: str, entries: list[_Entry]) -> Iterator[SavedRequest]:
    header: Json | None = None  # of an _msearch pair
    for line_number, url, value in entries:
        path, _, query = (url or "").partition("?")
        segments = [unquote(segment) for segment in path.split("/") if segment]
        route = next((segment for segment in segments if segment.startswith("_")), "")
        index = segments[0] if segments and segments[0] != route else None
        parameters = tuple(name for name, _ in parse_qsl(query, keep_blank_values=True))
        for item_index, body in enumerate(value if isinstance(value, list) else [value]):
            origin = f"{file_name}:{line_number}" + (f"[{item_index}]" if isinstance(value, list) else "")
            if body is None and route in ("_search", "_count"):
                body = {}
            if route not in ("", "_search", "_msearch", "_count", "_mapping", "_template", "_index_template") or (
                body is None or segments[-2:] == ["_search", "scroll"]
            ):
                yield SavedRequest(origin, "other", {})
            elif not isinstance(body, dict):
                raise InvalidRequest(f"line {line_number}: expected a JSON object")
            elif header is None and (route == "_msearch" or (not url and _is_multi_search_header(body, entries))):
                header = body
            elif header is not None or route in ("_search", "_count"):
                yield SavedRequest(origin, "search", body, _get_index(header or {}) or index, parameters)
                header = None
            else:
                yield from _classify_body(origin, body, index)
    if header == {} and not entries[-1].url:
        yield SavedRequest(f"{file_name}:{entries[-1].line_number}", "search", {})


def _is_multi_search_header(body: Json, entries: list[_Entry]) -> bool:
    return len(entries) > 1 and body.keys() <= _MULTI_SEARCH_HEADER_KEYS


def _get_index(parameters: Json) -> str | None:
    index = parameters.get("index")
    return ",".join(map(str, index)) if isinstance(index, list) else None if index is None else str(index)


def _classify_body(origin: str, body: Json, index: str | None) -> Iterator[SavedRequest]:
    if isinstance(body.get("body"), dict):  # the parameters of a client library's call
        yield from _classify_body(origin, body["body"], _get_index(body) or index)
    elif body.keys() >= {"error", "status"} or body.keys() >= {"took", "hits"}:
        raise InvalidRequest(f"line {origin.rpartition(':')[2]} holds a response; save the request instead")
    elif body.keys() & _TEMPLATE_KEYS:
        template = body["template"] if isinstance(body.get("template"), dict) else body
        yield SavedRequest(origin, "definition", {key: template[key] for key in template if key in _DEFINITION_KEYS})
    elif body.keys() & _DEFINITION_KEYS:
        yield SavedRequest(origin, "definition", body, index)
    elif body.keys() & _MAPPINGS_KEYS:
        yield SavedRequest(origin, "definition", {"mappings": body}, index)
    elif body and all(map(_is_index_description, body.items())):
        yield from (SavedRequest(origin, "definition", definition, name) for name, definition in body.items())
    else:
        yield SavedRequest(origin, "search", body, index)


def _is_index_description(entry: tuple[str, Any]) -> bool:
    """Whether `entry` is one index of a response to `GET index`, `GET index/_mapping` or `GET index/_settings`."""
    name, value = entry
    return name not in ("aggs", "aggregations") and isinstance(value, dict) and bool(value.keys() & _DEFINITION_KEYS)
