"""The function value cache never changes a response."""

import random
from itertools import count, repeat

import pytest
from support.query_generator import QueryGenerator
from support.recorded import DEFINITION, DOCUMENTS

from alphafuse.common.errors import InvalidRequest
from alphafuse.fusion.function_score import function_cache, functions, stages
from alphafuse.index.snapshot import Snapshot
from alphafuse.painless import compile_script
from alphafuse.query.parsing import parse_request
from alphafuse.search.phases import search
from alphafuse.search.shards import ShardExecutor

MATCH_ALL_QUERY = {"match_all": {}}
RATING_FUNCTION = {"field_value_factor": {"field": "rating"}}


@pytest.fixture
def shop(engine):
    engine.create_index("shop", {"mappings": {"properties": {"rating": {"type": "double"}}}, "embedding": False})
    engine.upsert("shop", [{"_id": str(number), "rating": number + 1} for number in range(4)])
    return engine


def build_script_function(source, **params):
    return {"script_score": {"script": {"source": source, "params": params}}}


def get_scores(engine, rule, query=MATCH_ALL_QUERY):
    body = {"query": {"function_score": {"query": query, "functions": [rule], "boost_mode": "replace"}}}
    return [hit.score for hit in sorted(engine.search("shop", body).hits, key=lambda hit: hit.id)]


def test_cached_function_values_match_uncached(engine, monkeypatch):
    def run_search(body):
        try:
            return [(hit.id, hit.score) for hit in engine.search("shop", body).hits]
        except InvalidRequest as error:
            return str(error)

    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", DOCUMENTS)
    generator, bodies = QueryGenerator(random.Random(0), DOCUMENTS), []
    for _ in range(60):
        generator.generate_request()
        stage = generator.generate_function_score(0)["function_score"]
        bodies += [
            {"query": {"function_score": stage | {"query": generator.generate_query(0)}}, "size": 300}
            for _ in range(12)
        ]
    monkeypatch.setattr("alphafuse.search.binding.context.time.time_ns", lambda: 1_790_000_000 * 10**9)
    results = list(map(run_search, bodies))
    assert any(len(cache.tables) == function_cache._MAX_TABLES for cache in function_cache._caches.values())
    for module in (functions, stages):
        monkeypatch.setattr(module, "get_or_compute_values", lambda snapshot, rule, docs, compute, **_: compute(docs))
    assert results == list(map(run_search, bodies))


@pytest.mark.parametrize("rule", [RATING_FUNCTION, build_script_function("_score * doc['rating'].value")])
def test_write_invalidates_cached_values(shop, rule):
    assert [get_scores(shop, rule) for _ in range(3)] == [[1, 2, 3, 4]] * 3
    shop.update("shop", [{"_id": "0", "rating": 9}])
    assert get_scores(shop, rule) == [9, 2, 3, 4]


def test_cached_values_follow_random_writes(engine, monkeypatch):
    def generate_fields():
        return {"price": rng.choice([None, 1, 2.5, 7, [3, 9]]), "tag": rng.choice([None, "a", "b", str(rng.random())])}

    def search_snapshot(snapshot):
        return [(hit.id, hit.score) for hit in search(ShardExecutor(snapshot), request, engine.models).hits]

    rng, snapshots, next_id = random.Random(0), [], count(600)
    monkeypatch.setattr("alphafuse.index.change_history._MIN_CHANGE_LIMIT", 100)
    rules = [
        {"field_value_factor": {"field": "price", "missing": 0.5}},
        {"gauss": {"price": {"origin": 2, "scale": 3}}},
        {"filter": {"range": {"price": {"gt": 2}}}, "weight": 4},
    ]
    script = build_script_function("doc['tag'].size() == 0 ? 1 : doc['tag'].value.length() + doc['price'].size()")
    query = {"function_score": {"query": {"function_score": script}, "functions": rules, "score_mode": "sum"}}
    request = parse_request({"query": query, "size": 1000, "_source": False})
    properties = {"price": {"type": "double"}, "tag": {"type": "keyword"}}
    engine.create_index("shop", {"mappings": {"properties": properties}, "embedding": False})
    engine.upsert("shop", [{"_id": number, **generate_fields()} for number in range(600)])
    for step in range(80):
        ids = rng.sample(list(engine.ids("shop")), 3)
        engine.update("shop", [{"_id": doc_id, **generate_fields()} for doc_id in ids[1:]])
        if step % 4 == 0:
            engine.delete("shop", ids[:1])
            engine.upsert("shop", [{"_id": next(next_id), **generate_fields()}])
        snapshots.append(engine.get_index("shop").shards[0].get_snapshot())
        for snapshot in (snapshots[-1], rng.choice(snapshots[-3:])):  # a search may still hold an older one
            uncached = Snapshot(snapshot.schema, 0, snapshot.segments)
            assert search_snapshot(snapshot) == search_snapshot(uncached)
    assert 1 < len({snapshot.history for snapshot in snapshots}) < 20


def test_a_miss_computes_the_values_of_other_documents(shop, monkeypatch):
    monkeypatch.setattr(function_cache, "_BLOCK_SIZE", 3)
    for doc_id in "00012":
        assert get_scores(shop, RATING_FUNCTION, {"ids": {"values": [doc_id]}}) == [int(doc_id) + 1]
    [table] = function_cache._caches[shop.get_index("shop").shards[0].get_snapshot().history].tables.values()
    assert table.values[:3].tolist() == [1, 2, 3]
    assert table.next_block_start == 3


def test_rule_fails_only_for_matching_documents(shop):
    shop.upsert("shop", [{"_id": "unrated"}])
    for _ in range(4):
        assert get_scores(shop, RATING_FUNCTION, {"exists": {"field": "rating"}}) == [1, 2, 3, 4]
        with pytest.raises(InvalidRequest, match=r"\[unrated\]"):
            get_scores(shop, RATING_FUNCTION)


def test_int_and_float_params_have_separate_cache_entries(shop):
    for top, expected in ((1, 0), (1.0, 0.5)):
        assert [get_scores(shop, build_script_function("params.top / 2", top=top))[0] for _ in range(3)] == [
            expected
        ] * 3


def test_scripts_that_read_the_clock_are_not_cached(shop, monkeypatch):
    monkeypatch.setattr("alphafuse.painless.time_ns", count(10**6, 10**6).__next__)
    clock = build_script_function("System.currentTimeMillis()")
    assert [get_scores(shop, clock)[0] for _ in range(4)] == [1, 2, 3, 4]
    clock_rule = {"filter": {"function_score": clock | {"boost_mode": "replace", "min_score": 8}}, "weight": 2}
    assert [get_scores(shop, clock_rule)[0] for _ in range(5)] == [1, 1, 1, 2, 2]


@pytest.mark.parametrize(
    "wrap_filter",
    [
        lambda inner: {"bool": {"must": inner}},
        lambda inner: {"bool": {"should": [inner, {"ids": {"values": []}}]}},
        lambda inner: {"bool": {"must_not": {"bool": {"must_not": inner}}}},
        lambda inner: {"bool": {"filter": [inner, {"exists": {"field": "rating"}}]}},
        lambda inner: {"constant_score": {"filter": inner}},
        lambda inner: {"dis_max": {"queries": [inner, {"ids": {"values": []}}]}},
        lambda inner: {"function_score": {"query": inner, "weight": 1}},
    ],
)
def test_a_script_nested_in_a_filter_prevents_caching(shop, monkeypatch, wrap_filter):
    clock = build_script_function("System.currentTimeMillis()")
    rule = {"filter": wrap_filter({"function_score": clock | {"boost_mode": "replace", "min_score": 8}}), "weight": 2}
    for milliseconds, expected in ((1, 1), (9, 2)):
        monkeypatch.setattr("alphafuse.painless.time_ns", repeat(milliseconds * 10**6).__next__)
        assert [get_scores(shop, rule)[0] for _ in range(3)] == [expected] * 3


def test_filter_values_do_not_affect_cacheability(shop):
    rule = {"filter": {"ids": {"values": ["0", "ScriptScoreFunction"]}}, "weight": 2}
    assert [get_scores(shop, rule) for _ in range(3)] == [[2, 1, 1, 1]] * 3
    assert function_cache._caches[shop.get_index("shop").shards[0].get_snapshot().history].tables


@pytest.mark.parametrize(
    ("source", "is_cacheable", "expected"),
    [
        ("doc['rating'].value", True, 4),
        ("double r = doc['rating'].value; return (r + 1) * _score * 2;", True, 30),
        ("double twice(double x) { return 2 * x; } twice(2) * _score", True, 12),
        ("_score + doc['rating'].value", False, 7),
        ("_score * _score", False, 9),
        ("6 / _score * 2", False, 4),
        ("(int) (_score / 2) * 2", False, 2),
        ("if (doc['rating'].value > 3) { return 5; } return _score * 2;", False, 5),
        ("double s = _score; return _score * s;", False, 9),
    ],
)
def test_only_a_score_multiplier_is_factored_out(shop, source, is_cacheable, expected):
    assert compile_script(source).is_cacheable == is_cacheable
    query = {"constant_score": {"filter": MATCH_ALL_QUERY, "boost": 3}}
    assert [get_scores(shop, build_script_function(source), query)[-1] for _ in range(3)] == [expected] * 3
