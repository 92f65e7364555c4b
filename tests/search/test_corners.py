"""Edge cases of the query language. corners.json has OpenSearch's responses for the cases that both support."""

import json

import pytest
from support.pickling_shards import PicklingShards
from support.recorded import CONFORMANCE_DIRECTORY, assert_matches_recording

from alphafuse.common.errors import DeadlineExceeded, InvalidRequest
from alphafuse.engine.engine import Engine
from alphafuse.query.parsing import parse_request
from alphafuse.search.phases import search

EDGE_CASES = json.loads((CONFORMANCE_DIRECTORY / "corners.json").read_text())
DEFINITION = EDGE_CASES["definition"] | {"embedding": False}


@pytest.fixture(scope="module")
def sharded_search(tmp_path_factory):
    """Searches two shards, in which deleted documents have the closest variants of the fuzzy words."""
    with Engine(tmp_path_factory.mktemp("data")) as engine:
        for shard_id in (0, 1):
            engine.create_index(f"half{shard_id}", DEFINITION)
            with engine.get_index(f"half{shard_id}").shards[0].maintenance.lock:
                deleted_document = {"_id": "gone", "title": "lama lamp", "tags": "lame"}
                engine.upsert(f"half{shard_id}", [deleted_document, *EDGE_CASES["documents"][shard_id::2]])
                engine.delete(f"half{shard_id}", ["gone"])
        snapshots = [engine.get_index(f"half{shard_id}").shards[0].get_snapshot() for shard_id in (0, 1)]
        yield lambda body: search(PicklingShards(snapshots), parse_request(body), engine.models)


@pytest.mark.parametrize("case", EDGE_CASES["cases"], ids=lambda case: case["name"])
def test_agrees_with_opensearch(sharded_search, case):
    if "error" in case:
        with pytest.raises(InvalidRequest):
            sharded_search(case["body"])
        return
    response = sharded_search(case["body"] | {"explain": True})
    assert_matches_recording(response, case)
    assert all(hit.explanation.value == hit.score for hit in response.hits)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"match_phrase": {"name": "rtx 4090 cards"}}, {"joined", "spaced"}),
        ({"match_phrase": {"name": "RTX-4090 card"}}, {"joined", "spaced"}),
        ({"match_phrase": {"name": "笔记本电脑"}}, {"laptop"}),
        ({"match_phrase": {"name": "记本 电"}}, {"laptop"}),
        (
            {"match": {"name": {"query": "rtx4090 cart", "fuzziness": 1, "operator": "and"}}},
            {"joined", "spaced", "apart"},
        ),
        ({"match_bool_prefix": {"name": {"query": "card rtx40", "operator": "and"}}}, {"joined", "spaced", "apart"}),
    ],
)
def test_compound_tokens_do_not_count_in_phrases_or_required_terms(engine, query, expected):
    mappings = {"properties": {"name": {"type": "text", "analyzer": "product"}}}
    names = {"joined": "RTX4090 card", "spaced": "rtx 4090 card", "apart": "4090 card rtx"}
    names |= {"laptop": "轻薄笔记本电脑", "notebook": "电脑和笔记本"}
    engine.create_index("shop", {"mappings": mappings, "embedding": False})
    engine.upsert("shop", [{"_id": doc_id, "name": name} for doc_id, name in names.items()])
    assert {hit.id for hit in engine.search("shop", {"query": query}).hits} == expected


@pytest.mark.parametrize("query", [{"hybrid": {"text": "lamp"}}, {"match": {"title": "lamp"}}])
def test_zero_boost_disables_inner_functions(sharded_search, query):
    zero_boosted = {"function_score": {"query": query, "weight": 2, "boost_mode": "sum", "boost": 0}}
    outer = {"function_score": {"query": zero_boosted, "weight": 3, "boost_mode": "sum"}}
    assert {hit.score for hit in sharded_search({"query": zero_boosted}).hits} == {0}
    assert {(hit.score, hit.explanation.value) for hit in sharded_search({"query": outer, "explain": True}).hits} == {
        (3, 3)
    }


def test_body_timeout_applies_to_one_search_only(sharded_search):
    with pytest.raises(DeadlineExceeded):
        sharded_search({"timeout": "0ms"})
    assert (
        sharded_search({"timeout": "1m"}).total == sharded_search({"timeout": -1}).total == sharded_search({}).total > 0
    )
