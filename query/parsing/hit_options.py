"""Parsers for sorting, highlighting, source filtering, returned fields and inner hits."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from ...common import InvalidRequest
from .. import hit_options as tree
from .. import queries
from .objects import (
    NodeParser,
    Parser,
    enforce_clause_limits,
    make_list_parser,
    parse_at_path,
    parse_geo_point,
    require_object,
)
from .values import build_expected_error, ignore_option, make_constant_parser, parse_integer, parse_string


def _make_per_field_parser[T](parser: Callable[[str, Any], T]) -> Parser[tuple[T, ...]]:
    """The parser accepts FIELD, {FIELD: options, ...}, or a list of these."""

    def parse_item(item: Any) -> list[T]:
        entries = [(item, {})] if isinstance(item, str) else list(require_object(item).items())
        return [parse_at_path(field := parse_string(key), partial(parser, field), options) for key, options in entries]

    return lambda body: tuple(chain.from_iterable(make_list_parser(parse_item)(body)))


GEO_OPTIONS: dict[str, Any] = {
    "distance_type": make_constant_parser("arc"),
    "validation_method": make_constant_parser("strict"),
    "ignore_unmapped": make_constant_parser("false"),
}
UNSUPPORTED_METADATA_OPTIONS: dict[str, Any] = dict.fromkeys(
    ("version", "seq_no_primary_term"), make_constant_parser("false")
)
_FIELD_REQUEST_PARSER = NodeParser(tree.FieldRequest)
parse_field_requests = make_list_parser(
    lambda item: _FIELD_REQUEST_PARSER({"field": item} if isinstance(item, str) else item)
)


def make_sort_parser(parse_query: Parser[queries.Query]) -> Parser[tuple[queries.Sort, ...]]:
    """Sorts and queries contain each other, so the parser of queries is a parameter."""
    parse_nested = enforce_clause_limits(lambda body: nested_parser(body))
    nested_parser = NodeParser(queries.NestedSort, filter=parse_query, nested=parse_nested)
    nested_options: dict[str, Any] = {"nested": parse_nested, "nested_path": parse_string, "nested_filter": parse_query}
    field_parser = NodeParser(queries.Sort, excluded=["field", "origin", "unit"], **nested_options)
    distance_parser = NodeParser(
        queries.Sort, excluded=["field", "origin", "missing", "unmapped_type"], **GEO_OPTIONS, **nested_options
    )

    def parse_sort(field: str, options: Any) -> queries.Sort:
        if field == "_script":
            raise InvalidRequest("sorting by a script is not supported; score with [script_score] instead")
        if field == "_geo_distance":
            field, origin, options = distance_parser.split_field_and_options(options)
            is_wrapped = isinstance(origin, list) and len(origin) == 1
            origin = parse_at_path(field, parse_geo_point, origin[0] if is_wrapped else origin)
            return _build_sort(distance_parser.parse_keys(options, {"field": field, "origin": origin}))
        options = {"order": options} if isinstance(options, str) else options
        return _build_sort(field_parser.parse_keys(options, {"field": field}))

    return _make_per_field_parser(parse_sort)


def _build_sort(values: dict[str, Any]) -> queries.Sort:
    """`nested_path` and `nested_filter` are the older form of `nested`."""
    path, nested_filter = values.pop("nested_path", None), values.pop("nested_filter", None)
    if path is not None or nested_filter is not None:
        if path is None or "nested" in values:
            raise InvalidRequest("give either [nested], or [nested_path] with an optional [nested_filter]")
        values["nested"] = queries.NestedSort(path=path, filter=nested_filter)
    return queries.Sort(**values)


def make_inner_hits_parser(parse_query: Parser[queries.Query]) -> NodeParser[queries.InnerHits]:
    return NodeParser(
        queries.InnerHits,
        excluded=["from_", "source"],
        attribute_by_key={"from": "from_", "_source": "source"},
        sort=make_sort_parser(parse_query),
        highlight=HIGHLIGHT_PARSER,
        _source=parse_source_filter,
        fields=parse_field_requests,
        docvalue_fields=parse_field_requests,
        ignore_unmapped=ignore_option,
        **UNSUPPORTED_METADATA_OPTIONS,
        **{"from": parse_integer},
    )


def _parse_tag(tags: Any) -> str:
    parsed_tags = make_list_parser(parse_string)(tags)
    if len(parsed_tags) != 1:
        raise build_expected_error("exactly one tag", tags)
    return parsed_tags[0]


_TAG_ATTRIBUTES = {"pre_tags": "pre_tag", "post_tags": "post_tag"}
_SHARED_HIGHLIGHT_OPTIONS: dict[str, Any] = {
    "pre_tags": _parse_tag,
    "post_tags": _parse_tag,
    "type": make_constant_parser("unified"),
    "order": make_constant_parser("none"),
}
_HIGHLIGHT_FIELD_PARSER = NodeParser(
    tree.HighlightField,
    excluded=["field", *_TAG_ATTRIBUTES.values()],
    attribute_by_key=_TAG_ATTRIBUTES,
    **_SHARED_HIGHLIGHT_OPTIONS,
)
HIGHLIGHT_PARSER = NodeParser(
    tree.Highlight,
    excluded=_TAG_ATTRIBUTES.values(),
    attribute_by_key=_TAG_ATTRIBUTES,
    fields=_make_per_field_parser(lambda field, options: _HIGHLIGHT_FIELD_PARSER(options, field=field)),
    encoder=make_constant_parser("html"),
    **_SHARED_HIGHLIGHT_OPTIONS,
)

_SOURCE_PARSER = NodeParser(
    tree.SourceFilter,
    excluded=["enabled"],
    attribute_by_key={"include": "includes", "exclude": "excludes"},
    include=make_list_parser(parse_string),
    exclude=make_list_parser(parse_string),
)


def parse_source_filter(body: Any) -> tree.SourceFilter:
    if isinstance(body, bool):
        return tree.SourceFilter(enabled=body)
    return _SOURCE_PARSER(body if isinstance(body, dict) else {"includes": body})
