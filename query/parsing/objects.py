"""Parsers for objects and lists. They track the JSON path for errors, and count clauses."""

import pickle
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, get_args, get_origin

from cachetools import FIFOCache
from msgspec.structs import fields

from ...common import InvalidRequest, limits
from ...common.geo import parse_point
from ..node import Node, Scalar, SharedNodes, check_count
from ..queries import Point
from ..request import NamedQuery
from .values import (
    build_expected_error,
    build_unknown_error,
    make_choice_parser,
    parse_boolean,
    parse_integer,
    parse_number,
    parse_scalar,
    parse_string,
)

type Parser[T] = Callable[[Any], T]

_MAX_CACHED_LISTS = 256  # by one parser
_MAX_CACHED_LIST_BYTES = 16_384
_MAX_CACHED_LIST_DEPTH = 4


class _PathError(InvalidRequest):
    """A message and its JSON path. Each enclosing parser prepends its component as the error propagates."""


def prepend_error_path(component: str | int, error: InvalidRequest) -> InvalidRequest:
    message, path = error.args if isinstance(error, _PathError) else (str(error), "")
    return _PathError(message, (f"[{component}]" if isinstance(component, int) else f".{component:.100}") + path)


def parse_at_path[T](component: str, parser: Parser[T], value: Any) -> T:
    try:
        return parser(value)
    except InvalidRequest as error:
        raise prepend_error_path(component, error) from None


class _RequestCounters(threading.local):
    clauses = 0
    depth = 0
    named_queries: list[NamedQuery] | None = None  # None outside a search body


_counters = _RequestCounters()


def run_parser[T](parser: Parser[T], body: Any) -> T:
    """Run `parser` on a whole request."""
    _counters.clauses, _counters.depth, _counters.named_queries = 0, 0, None
    try:
        return parser(body)
    except _PathError as error:
        message, path = error.args
        raise InvalidRequest(f"{path.removeprefix('.')}: {message}") from None


def enforce_clause_limits[T](parser: Parser[T]) -> Parser[T]:
    """Count each call against the clause and nesting limits. Every recursive parser must be wrapped in this."""

    def parse_clause(body: Any) -> T:
        counters = _counters.__dict__
        counters["clauses"] += 1
        counters["depth"] += 1
        if counters["clauses"] > limits.MAX_CLAUSES:
            raise InvalidRequest(f"too many clauses in one request; the limit is {limits.MAX_CLAUSES:,}")
        if counters["depth"] > limits.MAX_NESTING_DEPTH:
            raise InvalidRequest(f"nested too deeply; the limit is {limits.MAX_NESTING_DEPTH} levels")
        node = parser(body)
        counters["depth"] -= 1
        return node

    return parse_clause


def collect_named_queries[T](parser: Parser[T], body: Any) -> tuple[T, list[NamedQuery]]:
    """Return the result of `parser`, and the clauses in `body` that have a `_name`."""
    outer_queries, named_queries = _counters.named_queries, []
    _counters.named_queries = named_queries
    try:
        return parser(body), named_queries
    finally:
        _counters.named_queries = outer_queries


def record_named_query(named_query: NamedQuery) -> None:
    if _counters.named_queries is None:
        raise InvalidRequest("[_name] is supported only in a search body; remove the key")
    _counters.named_queries.append(named_query)


def cache_list_parser(
    parser: Parser[tuple[Any, ...]], serialize: Callable[[Any], bytes] = pickle.dumps
) -> Parser[tuple[Any, ...]]:
    """For lists that applications repeat, such as rules. Unlike JSON, a pickle tells NaN from null; none is loaded."""
    cache, lock = FIFOCache[tuple[int, bytes], tuple[SharedNodes, int]](_MAX_CACHED_LISTS), threading.Lock()

    def parse_list(body: Any) -> tuple[Any, ...]:
        depth, first_clause = _counters.depth, _counters.clauses
        if depth > _MAX_CACHED_LIST_DEPTH or not (data := _try_serialize(serialize, body)):
            return parser(body)
        with lock:
            entry = cache.get((depth, data))
        if entry is not None and first_clause + entry[1] <= limits.MAX_CLAUSES:
            _counters.clauses += entry[1]
            return entry[0]
        name_count = len(_counters.named_queries or ())
        nodes = SharedNodes(parser(body))
        if len(_counters.named_queries or ()) == name_count:  # a cache hit would not record the names
            with lock:
                cache[depth, data] = nodes, _counters.clauses - first_clause
        return nodes

    return parse_list


def _try_serialize(serialize: Callable[[Any], bytes], body: Any) -> bytes | None:
    try:
        data = serialize(body)
    except Exception:  # the parser names the invalid value
        return None
    return data if len(data) <= _MAX_CACHED_LIST_BYTES else None


def require_object(body: Any) -> dict[Any, Any]:
    if not isinstance(body, dict):
        raise build_expected_error("an object", body)
    return body


def get_single_entry(body: Any, description: str) -> tuple[str, Any]:
    if not isinstance(body, dict) or len(body) != 1:
        raise build_expected_error(f"an object with exactly one {description}", body)
    [(key, value)] = body.items()
    return parse_string(key), value


def make_list_parser[T](parser: Parser[T]) -> Parser[tuple[T, ...]]:
    """The parser accepts a list, or a single item."""

    def parse_list(items: Any) -> tuple[T, ...]:
        return parse_items(parser, items) if isinstance(items, (list, tuple)) else (parser(items),)

    return parse_list


def parse_items[T](parser: Parser[T], items: Any, limit: int = limits.MAX_TERMS) -> tuple[T, ...]:
    if len(items) > limit:
        check_count("items in a list", len(items), limit)
    results = []
    try:
        for item in items:
            results.append(parser(item))
    except InvalidRequest as error:
        raise prepend_error_path(len(results), error) from None
    return tuple(results)


def parse_json_value(value: Any, depth: int = 0) -> Any:
    """Any JSON, such as a script's parameters."""
    check_count("levels of nesting", depth, limits.MAX_NESTING_DEPTH)
    if isinstance(value, dict):
        return {parse_string(key): parse_json_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(parse_items(lambda item: parse_json_value(item, depth + 1), value))
    parsed = None if value is None else parse_scalar(value)
    return float(parsed) if isinstance(value, int) and isinstance(parsed, str) else parsed  # over 64 bits


def parse_geo_point(value: Any) -> Point:
    return parse_point(parse_json_value(value))


def parse_scalar_or_point(value: Any) -> Scalar | Point:
    """A string is not converted, since only the field's type distinguishes "31.2,121.5" from a date."""
    return parse_geo_point(value) if isinstance(value, (dict, list, tuple)) else parse_scalar(value)


_PARSERS_BY_ANNOTATION: dict[Any, Parser[Any]] = {
    variant: parser
    for annotation, parser in [
        (str, parse_string),
        (float, parse_number),
        (int, parse_integer),
        (bool, parse_boolean),
        (Scalar, parse_scalar),
        (tuple[str, ...], make_list_parser(parse_string)),
        (tuple[Scalar, ...], make_list_parser(parse_scalar)),
    ]
    for variant in (annotation, annotation | None)
}


def _get_annotation_parser(annotation: Any) -> Parser[Any]:
    for option in (annotation, *get_args(annotation)):
        if get_origin(option) is Literal:
            return make_choice_parser(get_args(option))
    return _PARSERS_BY_ANNOTATION[annotation]


class ObjectParser:
    """Parses each key of an object with its parser. A null value or a result of None leaves the key unset."""

    def __init__(self, parsers: Mapping[str, Parser[Any]], attribute_by_key: Mapping[str, str] = {}) -> None:
        self.parsers = {key: (attribute_by_key.get(key, key), parser) for key, parser in parsers.items()}

    def parse_keys(self, body: Any, values: dict[str, Any]) -> dict[str, Any]:
        parsers = self.parsers
        for key, value in require_object(body).items():
            if key not in parsers:
                raise build_unknown_error("key", key, parsers)
            name, parser = parsers[key]
            if value is None:
                continue
            if name in values:
                conflicting_keys = [other for other in parsers if other in body and parsers[other][0] == name]
                raise InvalidRequest(f"[{'] and ['.join(conflicting_keys)}] cannot be used together; give one of them")
            try:
                value = parser(value)
            except InvalidRequest as error:
                raise prepend_error_path(key, error) from None
            if value is not None:
                values[name] = value
        return values


def make_single_key_parser[T](key: str, parser: Parser[T]) -> Parser[T]:
    """The parser accepts an object whose only key is `key`, and returns its parsed value."""
    object_parser = ObjectParser({key: parser})

    def parse_object(body: Any) -> T:
        if values := object_parser.parse_keys(body, {}):
            return values[key]
        raise InvalidRequest(f"[{key}] is required")

    return parse_object


class NodeParser[NodeT: Node](ObjectParser):
    """Parses an object into a node. Each attribute is a key, parsed by its annotation unless `parsers` overrides it.

    `excluded` names the attributes that are not keys. `attribute_by_key` maps a key to the attribute that it sets.
    """

    def __init__(
        self,
        node_type: type[NodeT],
        *,
        excluded: Iterable[str] = (),
        attribute_by_key: Mapping[str, str] = {},
        **parsers: Parser[Any],
    ) -> None:
        self.node_type = node_type
        self.required_attributes = [attribute.name for attribute in fields(node_type) if attribute.required]
        for attribute in fields(node_type):
            if attribute.name not in parsers and attribute.name not in excluded:
                parsers[attribute.name] = _get_annotation_parser(attribute.type)
        super().__init__(parsers, attribute_by_key)

    def __call__(self, body: Any, **preset_values: Any) -> NodeT:
        return self.build_node(self.parse_keys(body, preset_values))

    def build_node(self, values: dict[str, Any]) -> NodeT:
        for name in self.required_attributes:
            if name not in values:
                raise InvalidRequest(f"[{name}] is required")
        return self.node_type(**values)

    def split_field_and_options(self, body: Any) -> tuple[str, Any, dict[str, Any]]:
        """For an object with a field name among its option keys, return that name, its value and the other options."""
        options = dict(require_object(body))
        names = [parse_string(key)[:1000] for key in options if key not in self.parsers]
        if len(names) != 1 or names[0] not in options:
            raise InvalidRequest(f"expected one field beside the options {sorted(self.parsers)}, not {names[:5]}")
        return names[0], options.pop(names[0]), options
