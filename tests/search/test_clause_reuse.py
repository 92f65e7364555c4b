"""Repeated rules and filters are parsed and bound once, which never changes a response."""

import math

import pytest

from alphafuse.common import InvalidRequest, limits
from alphafuse.search.binding import binder


@pytest.fixture
def shop(engine):
    properties = {"tag": {"type": "keyword"}, "listed": {"type": "date"}, "title": {"type": "text"}}
    engine.create_index("shop", {"mappings": {"properties": properties}, "embedding": False})
    tags = {"a": "1", "b": "true", "c": "1.0"}
    engine.upsert(
        "shop", [{"_id": key, "tag": tag, "listed": "2020-01-01", "title": "fan"} for key, tag in tags.items()]
    )
    return engine


def search_ids(engine, *filters):
    return [hit.id for hit in engine.search("shop", {"query": {"bool": {"filter": list(filters)}}}).hits]


def get_scores(engine, *rules, **options):
    body = {"query": {"function_score": {"functions": list(rules), **options}}}
    return {hit.id: hit.score for hit in engine.search("shop", body).hits}


def test_repeated_rules_are_bound_once(shop, monkeypatch):
    calls, bind_rule = [], binder._bind_rule
    monkeypatch.setattr(binder, "_bind_rule", lambda *arguments: calls.append(1) or bind_rule(*arguments))
    rule = {"filter": {"term": {"tag": "1"}}, "weight": 7}
    assert [get_scores(shop, dict(rule))["a"] for _ in range(3)] == [7] * 3
    assert len(calls) == 1
    assert get_scores(shop, rule, max_boost=2)["a"] == 2


def test_equal_python_values_are_distinct_filters(shop):
    assert [search_ids(shop, {"term": {"tag": value}}) for value in (1, True, 1.0)] == [["a"], ["b"], ["c"]]
    get_scores(shop, {"weight": None, "random_score": {}})
    with pytest.raises(InvalidRequest, match="weight"):
        get_scores(shop, {"weight": math.nan, "random_score": {}})


def test_a_repeated_filter_follows_the_clock_and_the_mappings(shop, monkeypatch):
    for seconds, expected_count in ((1_500_000_000, 0), (1_600_000_000, 3)):
        monkeypatch.setattr("alphafuse.search.binding.context.time.time_ns", lambda seconds=seconds: seconds * 10**9)
        assert len(search_ids(shop, {"range": {"listed": {"lt": "now"}}})) == expected_count
    assert search_ids(shop, {"term": {"stock": 3}}) == []
    shop.update("shop", [{"_id": "b", "stock": 3}])
    assert search_ids(shop, {"term": {"stock": 3}}) == ["b"]


def test_an_unseeded_random_score_differs_in_each_request(shop):
    assert get_scores(shop, {"random_score": {}}) != get_scores(shop, {"random_score": {}})


def test_repeated_lists_count_towards_the_limits(shop, monkeypatch):
    clauses = {"bool": {"filter": [{"match_all": {}}] * 100}}
    with pytest.raises(InvalidRequest, match="too many clauses"):
        shop.search("shop", {"query": {"bool": {"must": [clauses] * (limits.MAX_CLAUSES // 100 + 1)}}})
    monkeypatch.setattr(limits, "MAX_TERMS", 20)
    all_fields = {"bool": {"filter": {"exists": {"field": "*"}}}}
    assert shop.search("shop", {"query": {"bool": {"must": [all_fields] * 6}}}).total == 3
    with pytest.raises(InvalidRequest, match="too many terms"):
        shop.search("shop", {"query": {"bool": {"must": [all_fields] * 7}}})
