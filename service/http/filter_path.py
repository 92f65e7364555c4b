"""The `filter_path` parameter, which selects parts of a JSON response."""

from typing import Any

from starlette.responses import Response

from ...common import check_deadline, decode_exact_json, request_budget
from ...index.schema.source_filter import matches_wildcards
from ...query import check_count
from .endpoint import build_json_response

Paths = set[tuple[str, ...]]  # the components that remain to be matched
_OMITTED = object()
_MAX_CHARACTERS = 4_096


class ResponseFilter:
    """`filter_path` lists dotted paths. `*` is a wildcard within a key, `**` skips keys, and a leading `-` excludes."""

    def __init__(self, filter_path: str) -> None:
        check_count("characters in [filter_path]", len(filter_path), _MAX_CHARACTERS)
        specs = list(filter(None, map(str.strip, filter_path.split(","))))
        self._excludes = {_split_path(spec[1:]) for spec in specs if spec.startswith("-")}
        self._includes = {_split_path(spec) for spec in specs if not spec.startswith("-")}

    def filter_response(self, response: Response) -> Response:
        """An error is not filtered."""
        if response.status_code >= 400 or response.media_type != "application/json":
            return response
        value = decode_exact_json(bytes(response.body))
        with request_budget():
            for paths, is_include in ((self._excludes, False), (self._includes, True)):
                value = _filter_value(value, paths, is_include) if paths else value
        return build_json_response({} if value is _OMITTED else value, response.status_code)


def _split_path(spec: str) -> tuple[str, ...]:
    """A backslash escapes a dot that is part of a key."""
    return tuple([key.replace("\0", ".") for key in spec.replace("\\.", "\0").split(".")])


def _filter_value(value: Any, paths: Paths, is_include: bool) -> Any:
    """Arrays are transparent. A container that is left empty is omitted."""
    if () in paths or not paths or not isinstance(value, dict | list):
        return value if (() in paths) == is_include else _OMITTED
    check_deadline()
    if isinstance(value, list):
        items = (_filter_value(item, paths, is_include) for item in value)
        filtered = [item for item in items if item is not _OMITTED]
    else:
        entries = ((key, _filter_value(item, _advance_paths(paths, key), is_include)) for key, item in value.items())
        filtered = {key: item for key, item in entries if item is not _OMITTED}
    return filtered if filtered or not (value or is_include) else _OMITTED


def _advance_paths(paths: Paths, key: str) -> Paths:
    advanced: Paths = set()
    for path in paths:
        if path[0] == "**":
            advanced.add(path[1:] and path)
            path = path[1:]
        if path and matches_wildcards(path[0], key):
            advanced.add(path[1:])
    return advanced
