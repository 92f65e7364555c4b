"""Parsers for the search body's top-level keys."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from ...common import InvalidRequest, check_deadline
from .. import request as tree
from ..hit_options import SourceFilter
from ..queries import Bool, MatchNone, Query
from .clauses import INNER_HITS_PARSER, parse_query_clause
from .facets import parse_facets
from .hit_options import (
    HIGHLIGHT_PARSER,
    UNSUPPORTED_METADATA_OPTIONS,
    make_sort_parser,
    parse_field_requests,
    parse_source_filter,
)
from .objects import (
    NodeParser,
    ObjectParser,
    Parser,
    collect_named_queries,
    enforce_clause_limits,
    make_list_parser,
    parse_items,
    require_object,
    run_parser,
)
from .suggesters import parse_suggesters
from .values import (
    build_expected_error,
    ignore_option,
    parse_integer,
    parse_optional_scalar,
    parse_string,
)

_COLLAPSE_PARSER = ObjectParser(
    {
        "field": parse_string,
        "inner_hits": make_list_parser(enforce_clause_limits(INNER_HITS_PARSER)),
        "max_concurrent_group_searches": ignore_option,
    },
    {"field": "collapse", "inner_hits": "collapse_inner_hits"},
)


def _parse_collapse(body: Any) -> dict[str, Any]:
    values = _COLLAPSE_PARSER.parse_keys({"field": body} if isinstance(body, str) else body, {})
    if "collapse" not in values:
        raise InvalidRequest("[field] is required")
    return values


def _parse_top_level_knn(body: Any, default_k: int) -> tuple[Query, ...]:
    return make_list_parser(lambda knn: parse_query_clause({"knn": {"k": default_k} | require_object(knn)}))(body)


class _RequestParser(NodeParser[tree.SearchRequest]):
    def __call__(self, body: Any, **preset_values: Any) -> tree.SearchRequest:
        request, named_queries = collect_named_queries(partial(super().__call__, **preset_values), body)
        return replace(request, named_queries=tuple(named_queries)) if named_queries else request

    def build_node(self, values: dict[str, Any]) -> tree.SearchRequest:
        """The key `collapse` sets two attributes, and some defaults depend on which keys are present."""
        if "knn" in values:
            clauses = _parse_top_level_knn(values.pop("knn"), max(values.get("size", 10), 1))
            values["query"] = Bool(should=(*clauses, values["query"]) if "query" in values else clauses)
        if "suggest" in values and "query" not in values and "facets" not in values:
            values["query"] = MatchNone()
        if "stored_fields" in values and "source" not in values:
            values["source"] = SourceFilter(enabled="_source" in values["stored_fields"])
        return super().build_node(values | values["collapse"] if "collapse" in values else values)


def _parse_search_after(values: Any) -> tuple[Any, ...]:
    if not isinstance(values, (list, tuple)):
        raise build_expected_error("the list of the last hit's sort values", values)
    return parse_items(parse_optional_scalar, values)


def _ignore_query_names[T](parser: Parser[T]) -> Parser[T]:
    """As in Elasticsearch, a `_name` in an aggregation or a sort is not reported."""
    return lambda body: collect_named_queries(parser, body)[0]


def _parse_stats_groups(groups: Any) -> None:
    """They label Elasticsearch's index statistics, and do not affect the response."""
    make_list_parser(parse_string)(groups)


REQUEST_PARSER = _RequestParser(
    tree.SearchRequest,
    excluded=["from_", "facets", "collapse_inner_hits", "source", "named_queries"],
    attribute_by_key={"from": "from_", "aggs": "facets", "aggregations": "facets", "_source": "source"},
    query=parse_query_clause,
    post_filter=parse_query_clause,
    sort=_ignore_query_names(make_sort_parser(parse_query_clause)),
    search_after=_parse_search_after,
    collapse=_parse_collapse,
    aggs=_ignore_query_names(parse_facets),
    aggregations=_ignore_query_names(parse_facets),
    highlight=HIGHLIGHT_PARSER,
    _source=parse_source_filter,
    fields=parse_field_requests,
    docvalue_fields=parse_field_requests,
    suggest=parse_suggesters,
    knn=lambda body: body,  # parsed by `build_node`, since its default [k] is [size]
    track_total_hits=ignore_option,
    stats=_parse_stats_groups,
    **UNSUPPORTED_METADATA_OPTIONS,
    **{"from": parse_integer},
)


def parse_request(body: Any) -> tree.SearchRequest:
    check_deadline()  # A batch of large searches takes seconds to parse.
    return run_parser(REQUEST_PARSER, body)


def parse_query(body: Any) -> Query:
    return run_parser(parse_query_clause, body)
