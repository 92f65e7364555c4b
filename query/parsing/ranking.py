"""Parsers for stored settings, rules files and ranking profiles, and the short form of a search."""

from base64 import b64decode
from typing import Any, get_args

from ...common import InvalidRequest
from ..profiles import Curation, QueryKind, RankingProfile
from ..queries import FunctionScore, HybridSettings, Query
from ..response import Json
from ..trained_models import QueryAdapter, Ranker
from .bodies import REQUEST_PARSER
from .clauses import FUNCTION_SCORE_PARSER, HYBRID_PARSER, SETTINGS_PARSER, parse_query_clause
from .objects import NodeParser, ObjectParser, make_list_parser, require_object, run_parser
from .values import build_expected_error, build_unknown_error, parse_number, parse_string

# A search body given as rules may have these keys next to its query. They do not affect ranking.
_NON_RANKING_KEYS = ("from", "size", "_source", "explain")
_KEYWORD_ALIASES = {"from_": "from", "source": "_source", "facets": "aggs"}


def parse_settings(body: Any) -> HybridSettings:
    return run_parser(SETTINGS_PARSER, body)


def parse_rules(body: Any) -> FunctionScore:
    """`body` is a list of functions, a function_score's options, a function_score query, or a search body with one."""
    return run_parser(_parse_function_score, body)


def parse_filters(body: Any) -> tuple[Query, ...]:
    """`body` is a query, a list of them, or None."""
    return () if body is None else run_parser(make_list_parser(parse_query_clause), body)


def parse_profile(body: Any) -> RankingProfile:
    return run_parser(_PROFILE_PARSER, body)


def build_search_body[T](body: T | str, options: Json) -> T | Json:
    """Return the body for `search(name, body, **options)`. A string is expanded; any other `body` is unchanged."""
    if isinstance(body, str):
        return expand_short_form(body, **options)
    if options:
        raise InvalidRequest(f"[{next(iter(options))}] can only be given with a text; put it in the body")
    return body


def expand_short_form(text: str, /, **options: Any) -> Json:
    """Return the body of a hybrid search for `text`. Each option is a `hybrid` key, a top-level key, or `rules`."""
    hybrid: Json = {"text": text}
    body: Json = {"query": {"hybrid": hybrid}}
    for key, value in options.items():
        key = _KEYWORD_ALIASES.get(key, key)
        if key in HYBRID_PARSER.parsers:
            hybrid[key] = value
        elif key in REQUEST_PARSER.parsers and key != "query":
            body[key] = value
        elif key != "rules":
            raise build_unknown_error(
                "search option", key, {*HYBRID_PARSER.parsers, *REQUEST_PARSER.parsers, "rules"} - {"query"}
            )
        elif value is not None:
            body["query"] = {"function_score": {**_unwrap_function_score(value), "query": body["query"]}}
    return body


def _unwrap_function_score(rules: Any) -> Json:
    if isinstance(rules, (list, tuple)):
        return {"functions": rules}
    keys = require_object(rules).keys()
    if keys - _NON_RANKING_KEYS == {"query"}:
        rules = require_object(rules["query"])
        if rules.keys() != {"function_score"}:
            raise build_unknown_error(
                "query for rules", next(iter(rules.keys() - {"function_score"}), ""), ["function_score"]
            )
    return require_object(rules["function_score"]) if rules.keys() == {"function_score"} else rules


def _parse_function_score(body: Any) -> FunctionScore:
    return FUNCTION_SCORE_PARSER(_unwrap_function_score(body))


def _parse_base64(value: Any) -> bytes:
    try:
        return b64decode(value, validate=True)
    except TypeError, ValueError:
        raise build_expected_error("a string in base64", value) from None


def _parse_category(body: Any) -> dict[str, str]:
    return {parse_string(field): parse_string(value) for field, value in require_object(body).items()}


_ALPHA_BY_KIND_PARSER = ObjectParser(dict.fromkeys(get_args(QueryKind), parse_number))
_PROFILE_PARSER = NodeParser(
    RankingProfile,
    excluded=["settings"],
    attribute_by_key={"hybrid": "settings"},
    hybrid=SETTINGS_PARSER,
    alpha_by_kind=lambda body: _ALPHA_BY_KIND_PARSER.parse_keys(body, {}),
    rules=_parse_function_score,
    curations=make_list_parser(NodeParser(Curation, category=_parse_category)),
    ranker=NodeParser(Ranker, split_features=_parse_base64, thresholds=_parse_base64, leaf_values=_parse_base64),
    query_adapter=NodeParser(QueryAdapter, down=_parse_base64, up=_parse_base64),
)
