"""Parsers for queries and score functions."""

from functools import partial
from typing import Any

from ...common import InvalidRequest
from .. import queries as tree
from ..request import NamedQuery
from .hit_options import GEO_OPTIONS, make_inner_hits_parser
from .knn import make_knn_parser
from .objects import (
    NodeParser,
    Parser,
    cache_list_parser,
    enforce_clause_limits,
    get_single_entry,
    make_list_parser,
    make_single_key_parser,
    parse_at_path,
    parse_geo_point,
    parse_json_value,
    parse_scalar_or_point,
    record_named_query,
    require_object,
)
from .values import (
    build_expected_error,
    build_unknown_error,
    make_constant_parser,
    parse_boolean,
    parse_number,
    parse_scalar,
    parse_string,
    parse_vector,
)

# Their options are under the name of a field.
_FIELD_KEYED_QUERIES = frozenset(
    {"match", "match_phrase", "match_phrase_prefix", "match_bool_prefix", "term", "range", "prefix", "wildcard"}
)


@enforce_clause_limits
def parse_query_clause(body: Any) -> tree.Query:
    query_type, options = get_single_entry(body, "query in it")
    if query_type not in _QUERY_PARSERS:
        raise build_unknown_error("query", query_type, _QUERY_PARSERS)
    name, options = _split_query_name(query_type, options)
    query = parse_at_path(query_type, _QUERY_PARSERS[query_type], options)
    if name is not None:
        record_named_query(NamedQuery(name=parse_at_path(f"{query_type}._name", parse_string, name), query=query))
    return query


def _split_query_name(query_type: str, options: Any) -> tuple[Any, Any]:
    """Return the value of `_name`, and `options` without that key. A field may also be called `_name`."""
    if not isinstance(options, dict):
        return None, options
    if query_type in _FIELD_KEYED_QUERIES or (query_type == "knn" and len(options) == 1):
        for field, field_options in options.items():
            if isinstance(field_options, dict) and "_name" in field_options:
                name, field_options = _split_query_name("", field_options)
                return name, options | {field: field_options}
    elif "_name" in options and not (query_type == "terms" and isinstance(options["_name"], list)):
        return options["_name"], {key: value for key, value in options.items() if key != "_name"}
    return None, options


_parse_queries = make_list_parser(parse_query_clause)
_parse_filters = cache_list_parser(_parse_queries)


def _make_field_query_parser(node_parser: NodeParser[Any], shorthand_key: str) -> Parser[Any]:
    """The parser accepts {FIELD: {options}} and the shorthand {FIELD: value}."""

    def parse_field_query(body: Any) -> Any:
        field, options = get_single_entry(body, "field")
        values = {"field": field}
        if isinstance(options, dict):
            return parse_at_path(field, partial(node_parser, **values), options)
        values[shorthand_key] = parse_at_path(field, node_parser.parsers[shorthand_key][1], options)
        return node_parser.build_node(values)

    return parse_field_query


_TERMS_PARSER = NodeParser(tree.Terms, excluded=["field", "values"])
_parse_scalars = make_list_parser(parse_scalar)


def _parse_terms(body: Any) -> tree.Terms:
    field, values, options = _TERMS_PARSER.split_field_and_options(body)
    if not isinstance(values, (list, tuple)):
        raise build_expected_error(f"a list of values for [{field}]", values)
    return _TERMS_PARSER(options, field=field, values=parse_at_path(field, _parse_scalars, values))


_LEGACY_RANGE_KEYS: dict[str, Any] = {
    "from": parse_scalar,
    "to": parse_scalar,
    "include_lower": parse_boolean,
    "include_upper": parse_boolean,
}
_RANGE_PARSER = NodeParser(
    tree.Range, excluded=["field"], relation=make_constant_parser("intersects"), **_LEGACY_RANGE_KEYS
)


def _parse_range(body: Any) -> tree.Range:
    field, options = get_single_entry(body, "field")
    values = parse_at_path(field, partial(_RANGE_PARSER.parse_keys, values={"field": field}), options)
    for key, include_key, bound in (("from", "include_lower", "gt"), ("to", "include_upper", "lt")):
        if key in values or include_key in values:
            if bound in values or f"{bound}e" in values:
                raise InvalidRequest(f"[{key}] and [{include_key}] cannot be used with [{bound}] or [{bound}e]")
            values[f"{bound}e" if values.pop(include_key, True) else bound] = values.pop(key, None)
    return tree.Range(**values)


_GEO_DISTANCE_PARSER = NodeParser(tree.GeoDistance, excluded=["field", "origin"], **GEO_OPTIONS)


def _parse_geo_distance(body: Any) -> tree.GeoDistance:
    field, origin, options = _GEO_DISTANCE_PARSER.split_field_and_options(body)
    return _GEO_DISTANCE_PARSER(options, field=field, origin=parse_at_path(field, parse_geo_point, origin))


_LIKE_DOCUMENT_PARSER = make_single_key_parser("_id", parse_string)


def _parse_like_item(item: Any) -> str | dict[str, str]:
    return {"_id": _LIKE_DOCUMENT_PARSER(item)} if isinstance(item, dict) else parse_string(item)


_MORE_LIKE_THIS_PARSER = NodeParser(
    tree.MoreLikeThis, excluded=["like_ids", "like_texts"], like=make_list_parser(_parse_like_item)
)


def _parse_more_like_this(body: Any) -> tree.MoreLikeThis:
    values = _MORE_LIKE_THIS_PARSER.parse_keys(body, {})
    like = values.pop("like", ())
    ids = tuple(item["_id"] for item in like if isinstance(item, dict))
    return tree.MoreLikeThis(like_ids=ids, like_texts=tuple(item for item in like if isinstance(item, str)), **values)


_SCRIPT_PARSER = NodeParser(
    tree.Script,
    attribute_by_key={"inline": "source"},
    inline=parse_string,
    params=lambda params: parse_json_value(require_object(params)),
)


def _parse_script(body: Any) -> tree.Script:
    return _SCRIPT_PARSER({"source": body} if isinstance(body, str) else body)


_DECAY_PARSER = NodeParser(
    tree.Decay,
    excluded=["curve", "field", "multi_value_mode"],
    origin=parse_scalar_or_point,
    missing=parse_scalar_or_point,
)
_DECAY_OUTER_PARSER = NodeParser(tree.Decay, excluded=["curve", "field", *_DECAY_PARSER.parsers])


def _parse_decay(curve: str, body: Any) -> tree.Decay:
    field, parameters, options = _DECAY_OUTER_PARSER.split_field_and_options(body)
    values = _DECAY_OUTER_PARSER.parse_keys(options, {"curve": curve, "field": field})
    return parse_at_path(field, partial(_DECAY_PARSER, **values), parameters)


_FUNCTION_PARSERS: dict[str, Any] = {
    "field_value_factor": NodeParser(tree.FieldValueFactor),
    "gauss": partial(_parse_decay, "gauss"),
    "exp": partial(_parse_decay, "exp"),
    "linear": partial(_parse_decay, "linear"),
    "random_score": NodeParser(tree.RandomScore),
    "script_score": make_single_key_parser("script", _parse_script),
}


def _parse_rule_filter(body: Any) -> tree.Query:
    """A list, which Searchkick sends, needs all of its queries to match."""
    if not isinstance(body, (list, tuple)):
        return parse_query_clause(body)
    clauses = _parse_queries(body)
    return clauses[0] if len(clauses) == 1 else tree.Bool(filter=clauses)


_RULE_PARSER = NodeParser(
    tree.Rule,
    excluded=["function"],
    attribute_by_key=dict.fromkeys(_FUNCTION_PARSERS, "function"),
    filter=_parse_rule_filter,
    **_FUNCTION_PARSERS,
)


def _parse_shorthand_rule(key: str, body: Any) -> tuple[tree.Rule]:
    return (
        tree.Rule(weight=parse_number(body)) if key == "weight" else tree.Rule(function=_FUNCTION_PARSERS[key](body)),
    )


_SHORTHAND_PARSERS: dict[str, Any] = {
    key: partial(_parse_shorthand_rule, key) for key in [*_FUNCTION_PARSERS, "weight"]
}
FUNCTION_SCORE_PARSER = NodeParser(
    tree.FunctionScore,
    attribute_by_key=dict.fromkeys(_SHORTHAND_PARSERS, "functions"),
    query=parse_query_clause,
    functions=cache_list_parser(make_list_parser(enforce_clause_limits(_RULE_PARSER))),
    **_SHORTHAND_PARSERS,
)

_RERANK_PARSER = NodeParser(tree.Rerank)


def _parse_rerank(body: Any) -> tree.Rerank:
    """`body` is an object of options, a model name or a boolean."""
    if isinstance(body, bool):
        return tree.Rerank() if body else tree.Rerank(window=0)
    return _RERANK_PARSER({"model": body} if isinstance(body, str) else body)


_SIGNAL_WEIGHTS_PARSER = NodeParser(tree.SignalWeights)
SETTINGS_PARSER = NodeParser(tree.HybridSettings, rerank=_parse_rerank, signal_weights=_SIGNAL_WEIGHTS_PARSER)
HYBRID_PARSER = NodeParser(
    tree.Hybrid,
    rerank=_parse_rerank,
    signal_weights=_SIGNAL_WEIGHTS_PARSER,
    vector=parse_vector,
    lexical=parse_query_clause,
    filter=_parse_filters,
)

INNER_HITS_PARSER = make_inner_hits_parser(parse_query_clause)

_NON_PHRASE_OPTIONS = (
    "operator minimum_should_match fuzziness prefix_length max_expansions fuzzy_transpositions lenient "
    "auto_generate_synonyms_phrase_query"
)
_REWRITE_PARSER = make_constant_parser("constant_score")

_QUERY_PARSERS: dict[str, Parser[tree.Query]] = {
    "hybrid": lambda body: HYBRID_PARSER({"text": body} if isinstance(body, str) else body),
    "match_all": NodeParser(tree.MatchAll),
    "match_none": NodeParser(tree.MatchNone),
    "match": _make_field_query_parser(NodeParser(tree.Match, excluded=["field", "slop"]), "query"),
    "match_phrase": _make_field_query_parser(
        NodeParser(tree.MatchPhrase, excluded=["field", *_NON_PHRASE_OPTIONS.split()]), "query"
    ),
    "match_phrase_prefix": _make_field_query_parser(
        NodeParser(tree.MatchPhrasePrefix, excluded=["field", *set(_NON_PHRASE_OPTIONS.split()) - {"max_expansions"}]),
        "query",
    ),
    "match_bool_prefix": _make_field_query_parser(
        NodeParser(tree.MatchBoolPrefix, excluded=["field", "slop", "auto_generate_synonyms_phrase_query"]), "query"
    ),
    "multi_match": NodeParser(tree.MultiMatch),
    "simple_query_string": NodeParser(tree.SimpleQueryString),
    "knn": make_knn_parser(_parse_queries),
    "more_like_this": _parse_more_like_this,
    "term": _make_field_query_parser(NodeParser(tree.Term, excluded=["field"]), "value"),
    "terms": _parse_terms,
    "ids": NodeParser(tree.Ids),
    "range": _parse_range,
    "exists": NodeParser(tree.Exists),
    "prefix": _make_field_query_parser(NodeParser(tree.Prefix, excluded=["field"], rewrite=_REWRITE_PARSER), "value"),
    "wildcard": _make_field_query_parser(
        NodeParser(
            tree.Wildcard,
            excluded=["field"],
            attribute_by_key={"wildcard": "value"},
            wildcard=parse_string,
            rewrite=_REWRITE_PARSER,
        ),
        "value",
    ),
    "geo_distance": _parse_geo_distance,
    "bool": NodeParser(
        tree.Bool,
        must=_parse_queries,
        should=_parse_queries,
        filter=_parse_filters,
        must_not=_parse_filters,
        adjust_pure_negative=make_constant_parser("true"),
    ),
    "dis_max": NodeParser(tree.DisMax, queries=_parse_queries),
    "boosting": NodeParser(tree.Boosting, positive=parse_query_clause, negative=parse_query_clause),
    "constant_score": NodeParser(tree.ConstantScore, filter=parse_query_clause),
    "nested": NodeParser(tree.Nested, query=parse_query_clause, inner_hits=INNER_HITS_PARSER),
    "function_score": FUNCTION_SCORE_PARSER,
    "script_score": NodeParser(tree.ScriptScore, query=parse_query_clause, script=_parse_script),
}
