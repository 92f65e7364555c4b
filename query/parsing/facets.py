"""Parsers for aggregations."""

from functools import partial
from typing import Any

from ...common import InvalidRequest
from .. import request as tree
from .clauses import INNER_HITS_PARSER, parse_query_clause
from .objects import (
    NodeParser,
    enforce_clause_limits,
    get_single_entry,
    make_list_parser,
    parse_at_path,
    require_object,
)
from .values import (
    build_unknown_error,
    ignore_option,
    make_choice_parser,
    make_constant_parser,
    parse_scalar,
    parse_string,
)

_PRESET_ATTRIBUTES = ["name", "facets"]
_parse_order_by = make_choice_parser(("_count", "_key"))
_parse_direction = make_choice_parser(("asc", "desc"))


def _parse_bucket_order(body: Any) -> tuple[str, str]:
    key, direction = get_single_entry(body, "of [_count] and [_key]")
    return _parse_order_by("_key" if key == "_term" else key), _parse_direction(direction)


def _parse_histogram_order(body: Any) -> None:
    if _parse_bucket_order(body) != ("_key", "asc"):
        raise InvalidRequest("a histogram's buckets are always in ascending order of [_key]")


def _parse_term_selection(body: Any) -> tree.TermSelection:
    if isinstance(body, dict):
        raise InvalidRequest("[partition] is not supported; give a list of values or a regular expression")
    if isinstance(body, list | tuple):
        return tree.TermSelection(values=make_list_parser(parse_scalar)(body))
    return tree.TermSelection(pattern=parse_string(body))


_TERMS_PARSER = NodeParser(
    tree.TermsFacet,
    excluded=[*_PRESET_ATTRIBUTES, "order_by"],
    order=make_list_parser(_parse_bucket_order),
    include=_parse_term_selection,
    exclude=_parse_term_selection,
    shard_size=ignore_option,
    execution_hint=ignore_option,
    collect_mode=ignore_option,
    shard_min_doc_count=make_constant_parser("0"),
    show_term_doc_count_error=make_constant_parser("false"),
)


def _parse_terms_facet(body: Any, **preset_values: Any) -> tree.TermsFacet:
    values = _TERMS_PARSER.parse_keys(body, preset_values)
    if orders := values.pop("order", ()):
        if orders[0][0] != "_key" and orders[1:] not in ((), (("_key", "asc"),)):
            raise InvalidRequest("[order] takes one criterion; ties are always in ascending order of [_key]")
        values["order_by"], values["order"] = orders[0]
    return _TERMS_PARSER.build_node(values)


_RANGE_BUCKET_PARSER = NodeParser(
    tree.Band, excluded=["from_"], attribute_by_key={"from": "from_"}, **{"from": parse_scalar}
)
_STATS_PARSER = NodeParser(tree.StatsFacet, excluded=[*_PRESET_ATTRIBUTES, "only"])
_FACET_PARSERS: dict[str, Any] = {
    "terms": _parse_terms_facet,
    "range": NodeParser(tree.RangeFacet, excluded=_PRESET_ATTRIBUTES, ranges=make_list_parser(_RANGE_BUCKET_PARSER)),
    "histogram": NodeParser(
        tree.HistogramFacet,
        excluded=_PRESET_ATTRIBUTES,
        keyed=make_constant_parser("false"),
        order=_parse_histogram_order,
    ),
    "filter": lambda body, **preset_values: tree.FilterFacet(filter=parse_query_clause(body), **preset_values),
    "nested": NodeParser(tree.NestedFacet, excluded=_PRESET_ATTRIBUTES),
    "reverse_nested": NodeParser(tree.ReverseNestedFacet, excluded=_PRESET_ATTRIBUTES),
    "top_hits": lambda body, **preset_values: tree.TopHitsFacet(hits=INNER_HITS_PARSER(body), **preset_values),
    "cardinality": NodeParser(
        tree.CardinalityFacet,
        excluded=_PRESET_ATTRIBUTES,
        precision_threshold=ignore_option,
        execution_hint=ignore_option,
    ),
    "extended_stats": NodeParser(tree.ExtendedStatsFacet, excluded=_PRESET_ATTRIBUTES),
    "stats": _STATS_PARSER,
    **{metric: partial(_STATS_PARSER, only=metric) for metric in ("min", "max", "avg", "sum", "value_count")},
}


@enforce_clause_limits
def _parse_facet(name_and_body: tuple[str, Any]) -> tree.AnyFacet:
    name, body = name_and_body
    remaining_keys = dict(require_object(body))
    sub_facets_key = "aggs" if "aggs" in remaining_keys else "aggregations"
    sub_facets = parse_at_path(sub_facets_key, parse_facets, remaining_keys.pop(sub_facets_key, {}))
    for key in remaining_keys:
        if key not in _FACET_PARSERS:
            raise build_unknown_error("aggregation", key, _FACET_PARSERS)
    facet_type, options = get_single_entry(remaining_keys, "aggregation in it")
    return parse_at_path(facet_type, partial(_FACET_PARSERS[facet_type], name=name, facets=sub_facets), options)


def parse_facets(body: Any) -> tuple[tree.AnyFacet, ...]:
    return tuple(
        parse_at_path(name := parse_string(key), _parse_facet, (name, facet))
        for key, facet in require_object(body).items()
    )
