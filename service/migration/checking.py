"""Checks index definitions and search bodies with the parsers that serve them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from ...common import InvalidRequest
from ...engine.engine import Engine
from ...index.schema import Schema
from ...index.schema.definition import nest_effective_settings
from ...painless import compile_script
from ...query import Json, Node
from ...query.parsing import parse_request
from ...query.parsing.aliases import parse_index_aliases
from ...query.queries import Hybrid, Script
from ..http.search import PARAMETERS
from .alternatives import find_alternative
from .request_files import SavedRequest
from .unsupported_keys import RejectedKey, RejectedKeyFinder, Validator, format_path

_URL_PARAMETERS = {*PARAMETERS, "pretty", "timeout", "filter_path"}
_UNMAPPED_FIELD_ERROR = "unknown field ["


class UnsupportedKey(Struct, frozen=True):
    path: str
    reason: str
    alternative: str


class RequestReport(Struct, frozen=True):
    origin: str
    kind: str
    unsupported: list[UnsupportedKey]


class CheckedDefinition(NamedTuple):
    unsupported: list[UnsupportedKey]
    remainder: Json  # without the unsupported keys


def check_definition(definition: Json) -> CheckedDefinition:
    if isinstance(settings := definition.get("settings"), dict):
        with suppress(InvalidRequest):  # the finder reports it
            definition = definition | {"settings": nest_effective_settings(settings)}
    finder = RejectedKeyFinder(definition)
    rejected_keys = finder.find_rejected_keys(_validate_definition)
    return CheckedDefinition(
        [_describe_rejected_key(rejected, True) for rejected in rejected_keys], finder.build_remainder()
    )


def check_search(body: Json, search: Validator | None = None) -> list[UnsupportedKey]:
    """`search` runs a body on an empty index, which also checks it against the mappings and the analyzers."""
    finder = RejectedKeyFinder(body)
    rejected_keys = finder.find_rejected_keys(_validate_search)
    if search is not None:
        rejected_keys += finder.find_rejected_keys(search)
    # Documents may map such a field dynamically. If none does, Elasticsearch refuses the search too.
    return [
        _describe_rejected_key(rejected, False)
        for rejected in rejected_keys
        if _UNMAPPED_FIELD_ERROR not in rejected.reason
    ]


def check_requests(
    requests: Sequence[SavedRequest], find_definition: Callable[[str | None], Json | None]
) -> list[RequestReport]:
    """A search is checked against the definition of its index: one of `requests`, or else `find_definition`'s."""
    checked_definitions = {
        position: check_definition(saved.body) for position, saved in enumerate(requests) if saved.kind == "definition"
    }
    named_definitions = [
        (requests[position].index_name, checked.remainder) for position, checked in checked_definitions.items()
    ]
    index_numbers, reports = count(), []
    with TemporaryDirectory() as directory, Engine(directory) as engine:

        @cache
        def get_validator(index_name: str | None) -> Validator | None:
            definition = _select_definition(named_definitions, index_name) or find_definition(index_name)
            return _create_empty_index(engine, str(next(index_numbers)), definition) if definition else None

        for position, saved in enumerate(requests):
            if saved.kind == "definition":
                reports.append(RequestReport(saved.origin, saved.kind, checked_definitions[position].unsupported))
            elif saved.kind == "search":
                keys = [*_check_parameters(saved), *check_search(saved.body, get_validator(saved.index_name))]
                reports.append(RequestReport(saved.origin, saved.kind, keys))
    return reports


def _select_definition(named_definitions: list[tuple[str | None, Json]], index_name: str | None) -> Json | None:
    """A missing name matches any. If several definitions match, none is selected."""
    matches = [
        definition
        for name, definition in named_definitions
        if None in (name, index_name) or index_name in (name, *definition.get("aliases", ()))
    ]
    return matches[0] if len(matches) == 1 else None


def _create_empty_index(engine: Engine, name: str, definition: Json) -> Validator | None:
    """It has no model, so a search that has `hybrid`, and is therefore not Elasticsearch's, is only parsed."""
    try:
        lexical_definition = {key: definition.get(key, {}) for key in ("settings", "mappings")}
        engine.create_index(name, lexical_definition | {"embedding": False})
    except InvalidRequest:
        return None

    def search(body: Json) -> None:
        request = parse_request(body)
        if request.ranking_profile is None and not any(isinstance(node, Hybrid) for node in iter_nodes(request)):
            engine.search(name, request)

    return search


def _check_parameters(saved: SavedRequest) -> Iterator[UnsupportedKey]:
    for name in saved.parameters:
        if name not in _URL_PARAMETERS:
            rejected = RejectedKey((name,), None, f"unsupported URL parameter [{name}]")
            yield UnsupportedKey(f"?{name}", rejected.reason, find_alternative(rejected, is_definition=False))


def _describe_rejected_key(rejected: RejectedKey, is_definition: bool) -> UnsupportedKey:
    alternative = find_alternative(rejected, is_definition=is_definition)
    return UnsupportedKey(format_path(rejected.path), rejected.reason.partition("; ")[0], alternative)


def _validate_definition(definition: Json) -> None:
    parse_index_aliases("index", definition.get("aliases", {}))
    Schema(definition | {"aliases": {}})


def _validate_search(body: Json) -> None:
    for node in iter_nodes(parse_request(body)):
        if isinstance(node, Script) and node.lang == "painless":
            compile_script(node.source)


def iter_nodes(value: Any) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
        value = astuple(value)
    for item in value if isinstance(value, tuple) else ():
        yield from iter_nodes(item)
