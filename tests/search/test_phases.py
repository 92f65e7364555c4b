"""On several shards, rewrite and statistics batch their round trips, and binding runs once with none."""

import pytest
from support.pickling_shards import PicklingShards
from support.recorded import CASES, DEFINITION, DOCUMENTS

from alphafuse.common.errors import InvalidRequest
from alphafuse.engine.engine import Engine
from alphafuse.index.schema.definition import flatten_settings
from alphafuse.query.parsing import parse_request
from alphafuse.search import phases
from alphafuse.search.hybrid import hybrid_search

TITLES = ["wireless headphones", "wireless gaming mouse", "running shoes", "steel dishwasher", "usb charging cable"]
PROPERTIES = {"title": {"type": "text", "analyzer": "product"}, "brand": {"type": "keyword"}, "notes": {"type": "text"}}


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    documents = [
        {"_id": str(index), "title": TITLES[index % 5], "brand": f"acme{index % 2}", "_vector": [1, index]}
        for index in range(60)
    ]
    with Engine(tmp_path_factory.mktemp("data")) as engine:
        for shard_count in (1, 3):
            name, settings = f"shop{shard_count}", {"number_of_shards": shard_count}
            definition = {"mappings": {"properties": PROPERTIES}, "embedding": {"dimensions": 2}, "settings": settings}
            engine.create_index(name, definition)
            engine.upsert(name, documents)
            engine.set_synonyms(name, "headphones, earphones, ear buds\ngaming mouse, controller")
            engine.save_profile(name, "kinds", {"alpha_by_kind": {"brand": 0.2}})
        engine.create_index(
            "recorded", DEFINITION | {"settings": flatten_settings(DEFINITION.get("settings", {})) | settings}
        )
        engine.upsert("recorded", DOCUMENTS)
        yield engine


def trace_search(engine, monkeypatch, name, body):
    """Return the response, the round trip count, and the name and round trip count of each call to a binder."""
    shards, bind_calls = PicklingShards([shard.get_snapshot() for shard in engine.get_index(name).shards]), []

    def trace_calls(patch, module, function_name):
        function = getattr(module, function_name)

        def traced(*arguments):
            previous_count = shards.round_trip_count
            result = function(*arguments)
            bind_calls.append((function_name, shards.round_trip_count - previous_count))
            return result

        patch.setattr(module, function_name, traced)

    with monkeypatch.context() as patch:
        for function_name in ("bind_query", "bind_rewritten_query", "TopDocsCollector", "FacetTree"):
            trace_calls(patch, phases, function_name)
        trace_calls(patch, hybrid_search, "bind_wrappers")
        patch.setattr(phases, "run_in_parallel", lambda first, second: (first(), second()))  # for exact counts
        response = phases.search(shards, parse_request(body), engine.models)
    return response, shards.round_trip_count, bind_calls


@pytest.mark.parametrize(
    ("hybrid", "profile", "corrected_text", "max_round_trips"),
    [
        ({"text": "wirless haedphnes"}, "", "wireless headphones", 5),
        ({"text": "wirless haedphnes", "filter": {"term": {"brand": "acme0"}}}, "", "wireless headphones", 5),
        ({"text": "wirless haedphnes", "fields": ["title", "brand"]}, "kinds", "wireless headphones", 5),
        ({"text": "wirless gamng mouse"}, "", "wireless gaming mouse", 5),
        ({"text": "steel dish washer"}, "", "steel dishwasher", 5),
        ({"text": "wirless gamng mou", "prefix": True}, "", "wireless gaming mou", 6),
        ({"text": "runn", "prefix": True}, "", None, 5),
        ({"text": "wirel", "prefix": True}, "", None, 5),
        ({"text": "earph", "prefix": True}, "", None, 5),
        ({"text": "wireless without mouse"}, "", None, 5),
        ({"text": "ear buds"}, "", None, 4),
        ({"text": "usb controller"}, "kinds", None, 4),
        ({"like": "7"}, "", None, 5),
    ],
)
def test_hybrid_query_binds_once(shops, monkeypatch, hybrid, profile, corrected_text, max_round_trips):
    body = {"query": {"hybrid": hybrid | {"vector": [1, 1]}}, "ranking_profile": profile}
    response, round_trip_count, bind_calls = trace_search(shops, monkeypatch, "shop3", body)
    assert bind_calls == [("bind_wrappers", 0), ("bind_rewritten_query", 0), ("TopDocsCollector", 0)]
    assert round_trip_count <= max_round_trips
    assert response.corrected_text == corrected_text
    expected = [(hit.id, pytest.approx(hit.score, rel=1e-6)) for hit in shops.search("shop1", body).hits]
    assert [(hit.id, hit.score) for hit in response.hits] == expected != []


def test_binding_reads_only_prefetched_statistics(shops, monkeypatch):
    match = {"match": {"title": "red wireless mouse"}}
    filters = {"post_filter": match, "aggs": {"outer": {"filter": {"match": {"title": "steel kettle"}}}}}
    bodies = [case["body"] for case in CASES if "error" not in case and "search_type" not in case["body"]]
    for body in [*bodies, filters]:
        _, _, bind_calls = trace_search(shops, monkeypatch, "recorded", body)
        assert bind_calls[0] == ("bind_query", 0) and not any(count for _, count in bind_calls), body


def test_request_limits_apply_on_several_shards(shops, monkeypatch):
    query = {"multi_match": {"query": "ab " * 1_000, "fields": ["title", "notes"], "fuzziness": 1}}
    with pytest.raises(InvalidRequest, match="too many fuzzy words"):
        trace_search(shops, monkeypatch, "shop3", {"query": query})
