from contextlib import suppress
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.request_samples import PAGE, PROFILE, VALID_BODIES

from alphafuse.common import limits
from alphafuse.common.errors import InvalidRequest
from alphafuse.query import queries as q
from alphafuse.query import request as r
from alphafuse.query.hit_options import HighlightField
from alphafuse.query.parsing import (
    expand_short_form,
    load_json,
    parse_profile,
    parse_query,
    parse_request,
    parse_rules,
    parse_settings,
    to_json,
)

MATCH_ALL_QUERY = {"match_all": {}}


@pytest.mark.parametrize(
    ("body", "tree"),
    [
        ({"match": {"a": 15.6}}, q.Match(field="a", query="15.6")),
        ({"match": {"a": {"query": True, "operator": "AND"}}}, q.Match(field="a", query="true", operator="and")),
        ({"term": {"a": {"value": 2**53 + 1, "boost": "2"}}}, q.Term(field="a", value=2**53 + 1, boost=2)),
        ({"ids": {"values": 7}}, q.Ids(values=("7",))),
        ({"wildcard": {"a": {"wildcard": "x*"}}}, q.Wildcard(field="a", value="x*")),
        ({"range": {"a": {"from": 1, "to": 2, "include_upper": False}}}, q.Range(field="a", gte=1, lt=2)),
        ({"range": {"a": {"from": None, "to": 2, "include_lower": True}}}, q.Range(field="a", lte=2)),
        ({"geo_distance": {"distance": 5, "a": [2, 1]}}, q.GeoDistance(field="a", origin=(1, 2), distance="5")),
        ({"bool": {"must": MATCH_ALL_QUERY, "adjust_pure_negative": True}}, q.Bool(must=(q.MatchAll(),))),
        ({"function_score": {"weight": 2}}, q.FunctionScore(functions=(q.Rule(weight=2),))),
        (
            {"function_score": {"script_score": {"script": "1"}}},
            q.FunctionScore(functions=(q.Rule(function=q.Script(source="1")),)),
        ),
        ({"more_like_this": {"like": [{"_id": 1}, "x"]}}, q.MoreLikeThis(like_ids=("1",), like_texts=("x",))),
        ({"hybrid": "fan"}, q.Hybrid(text="fan")),
        ({"hybrid": {"text": "fan", "alpha": np.float32(0), "depth": None}}, q.Hybrid(text="fan", alpha=0)),
        ({"hybrid": {"vector": [1, 0.5]}}, q.Hybrid(vector=np.array([1, 0.5], "<f4").tobytes())),
        ({"hybrid": {"vector": np.arange(4.0)[::2]}}, q.Hybrid(vector=np.array([0, 2], "<f4").tobytes())),
    ],
)
def test_query_syntax_variants(body, tree):
    assert parse_query(body) == tree


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        ({"from": "5", "size": 2.0, "track_total_hits": True}, {"from_": 5, "size": 2}),
        ({"sort": "a"}, {"sort": (r.Sort(field="a"),)}),
        ({"sort": {"a": "DESC", "b": {}}}, {"sort": (r.Sort(field="a", order="desc"), r.Sort(field="b"))}),
        (
            {"sort": [{"_geo_distance": {"a": [{"lat": 1, "lon": 2}], "unit": "km"}}]},
            {"sort": (r.Sort(field="a", origin=(1, 2), unit="km"),)},
        ),
        ({"_source": False}, {"source": r.SourceFilter(enabled=False)}),
        ({"_source": "a"}, {"source": r.SourceFilter(includes=("a",))}),
        ({"_source": {"exclude": ["a"]}}, {"source": r.SourceFilter(excludes=("a",))}),
        (
            {"aggregations": {"x": {"terms": {"field": "a", "order": [{"_count": "asc"}, {"_key": "asc"}]}}}},
            {"facets": (r.TermsFacet(name="x", field="a", order="asc"),)},
        ),
        ({"aggs": {"x": {"avg": {"field": "a"}}}}, {"facets": (r.StatsFacet(name="x", field="a", only="avg"),)}),
        (
            {"highlight": {"fields": [{"a": {}}], "pre_tags": ["<b>"], "encoder": "html"}},
            {"highlight": r.Highlight(fields=(HighlightField(field="a"),), pre_tag="<b>")},
        ),
    ],
)
def test_request_body_syntax_variants(body, parts):
    assert parse_request(body) == r.SearchRequest(**parts)


def build_nested_query(levels):
    query = MATCH_ALL_QUERY
    for _ in range(levels - 1):
        query = {"bool": {"must": query}}
    return query


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            {"query": {"bool": {"must": [MATCH_ALL_QUERY, {"match": {"a": {"query": "x", "operater": "and"}}}]}}},
            "query.bool.must[1].match.a: unknown or unsupported key [operater]; did you mean [operator]?",
        ),
        ({"query": {"match": {"a": {"query": "x", "slop": 1}}}}, "[slop]"),
        ({"query": {"match": {"a": "x", "b": "y"}}}, "exactly one field"),
        ({"query": {"match": {"a": "\ud800"}}}, "lone surrogate"),
        ({"query": {"term": {"a": None}}}, "query.term.a: expected a string, number or boolean, not null"),
        ({"query": {"term": {"a": 10**5000}}}, "at most 1023 bits"),
        ({"query": {"terms": {"a": [1], "_name": {}}}}, "query.terms._name: expected a string"),
        ({"query": {"range": {"a": {"from": 1, "gt": 2}}}}, "cannot be used with"),
        ({"query": {"hybrid": {"text": "x", "alpha": 1.5}}}, "query.hybrid: [alpha] must be between 0 and 1"),
        ({"query": {"hybrid": {"text": "x", "alpha": float("nan")}}}, "alpha: expected a finite number"),
        ({"query": {"hybrid": {"vector": [1, float("nan")]}}}, "vector: expected a vector"),
        ({"query": {"hybrid": {"vector": np.ones((1, 2))}}}, "vector: expected a vector"),
        ({"query": {"function_score": {"weight": 1, "functions": []}}}, "[functions] and [weight] cannot be used"),
        ({"query": build_nested_query(limits.MAX_NESTING_DEPTH + 1)}, "nested too deeply"),
        ({"query": {"bool": {"should": [MATCH_ALL_QUERY] * limits.MAX_CLAUSES}}}, "too many clauses"),
        ({"aggs": {}, "aggregations": {}}, "[aggs] and [aggregations]"),
        ({"aggs": {"x": {"percentiles": {"field": "a"}}}}, "aggs.x: unknown or unsupported aggregation [percentiles]"),
        ({"collapse": {"field": "a", "inner_hits": {}}}, "[collapse.inner_hits] needs"),
        ({"highlight": {"fields": {"a": {}}, "encoder": "default"}}, "[html], the only supported value"),
        ({"highlight": {"fields": {"a": {"fragment_size": -1}}}}, "[fragment_size]"),
        ({"size": 1.5}, "size: expected a whole number"),
        ([], "expected an object"),
    ],
)
def test_invalid_body_error_names_the_cause(body, message):
    with pytest.raises(InvalidRequest) as exc_info:
        parse_request(body)
    assert message in str(exc_info.value)
    assert type(exc_info.value) is InvalidRequest


def test_limits_are_inclusive_and_reset_per_request():
    for _ in range(2):
        assert parse_query(build_nested_query(limits.MAX_NESTING_DEPTH))
        assert (
            len(parse_query({"bool": {"should": [MATCH_ALL_QUERY] * (limits.MAX_CLAUSES - 1)}}).should)
            == limits.MAX_CLAUSES - 1
        )


def test_every_valid_query_round_trips_through_json():
    for body in VALID_BODIES:
        query = parse_request(body).query
        assert parse_query(to_json(query)) == query
    profile = parse_profile(PROFILE)
    assert parse_profile(to_json(profile)) == profile
    assert parse_settings(to_json(profile.settings)) == q.HybridSettings(
        alpha=0, fields=("name",), rerank=q.Rerank(window=0)
    )


def test_rules_file_formats():
    rules = {"functions": [{"weight": 2}]}
    forms = [rules["functions"], rules, {"function_score": rules}, {"query": {"function_score": rules}, "size": 5}]
    for form in forms:
        assert parse_rules(form) == q.FunctionScore(functions=(q.Rule(weight=2),))
        assert parse_request(expand_short_form("fan", rules=form, alpha=0, from_=3)) == r.SearchRequest(
            query=q.FunctionScore(query=q.Hybrid(text="fan", alpha=0), functions=(q.Rule(weight=2),)), from_=3
        )
    with pytest.raises(InvalidRequest, match="function_score"):
        parse_rules({"query": MATCH_ALL_QUERY})
    with pytest.raises(InvalidRequest, match=r"did you mean \[alpha\]"):
        expand_short_form("fan", alfpha=1)


def test_comments_are_dropped_outside_strings():
    assert load_json(b'\xef\xbb\xbf{"a": "http://x /* y */", // one\n /* two */ "b": "\\"//"}') == {
        "a": "http://x /* y */",
        "b": '"//',
    }


def test_relaxed_json_accepts_console_syntax():
    pasted = 'GET /shop/_search\n{"a": """x("y") // z\n\\d""", "b": "one\n\ttwo"}'
    assert load_json(pasted, relaxed=True) == {"a": 'x("y") // z\n\\d', "b": "one\n\ttwo"}
    with pytest.raises(InvalidRequest):
        load_json('{"b": "one\ntwo"}')
    with pytest.raises(InvalidRequest, match="line 3, column 11"):
        load_json('{/* x\n*/ "a": """1\n2""", "b" 3}', relaxed=True)


def iter_json_entries(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_json_entries(value[key])


WORDS = st.sampled_from(sorted({key for _, key in iter_json_entries([*VALID_BODIES, PROFILE]) if isinstance(key, str)}))
TEXT = WORDS | st.text(st.characters(), max_size=4) | st.just("\udfff")
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.sampled_from([PAGE, PROFILE]) | st.sampled_from(VALID_BODIES), st.randoms(), ANY_JSON, st.none() | TEXT)
def test_any_json_parses_or_raises_invalid_request(valid_body, random, value, new_key):
    body = deepcopy(valid_body)
    parent, key = random.choice(list(iter_json_entries(body)))
    parent[new_key if new_key is not None and isinstance(parent, dict) else key] = value
    for parse in (parse_request, parse_profile, parse_rules):
        for mutant in (body, value):
            try:
                parse(mutant)
            except InvalidRequest as error:
                assert str(error).encode()


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*'{}[]":,/*\\\n1a\ud800', '"""', "GET "])).map("".join), st.booleans())
def test_any_text_loads_or_raises_invalid_request(text, relaxed):
    with suppress(InvalidRequest):
        assert isinstance(load_json(text, relaxed=relaxed), dict | list | str | int)


def test_a_list_as_the_filter_of_a_function_needs_all_its_queries():
    filters = [{"term": {"in_stock": True}}, {"exists": {"field": "price"}}]
    listed, wrapped = (
        {"functions": [{"filter": value, "weight": 2}]} for value in (filters, {"bool": {"filter": filters}})
    )
    assert parse_query({"function_score": listed}) == parse_query({"function_score": wrapped})
