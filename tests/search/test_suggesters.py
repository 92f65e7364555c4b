"""Suggesters, prefix queries and `fields`: OpenSearch's answers, `hybrid`, typed messages and limits."""

import json

import grpc
import pytest
from support import grpc_server
from support.pickling_shards import PicklingShards
from support.recorded import CONFORMANCE_DIRECTORY
from support.suggestion_generator import search_alphafuse

from alphafuse import Client, InvalidRequest
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.proto.alphafuse_pb2_grpc import AlphafuseStub
from alphafuse.query.parsing import parse_request
from alphafuse.search.phases import search
from alphafuse.search.suggesting import term_statistics
from alphafuse.service.migration.comparison import find_difference

FIELDS = {"title": {"type": "text", "fields": {"raw": {"type": "keyword"}}}, "tenant": {"type": "keyword"}}
DOCUMENTS = [
    {"_id": "a1", "tenant": "a", "title": "zorblax lamp", "names": {"input": "Zorblax", "weight": 9}},
    {"_id": "a2", "tenant": "a", "title": "wirless <b>", "names": "Wirless"},
    {"_id": "b1", "tenant": "b", "title": "wireless lamp", "names": ["Wireless lamp", "Zoom lamp"]},
]
SUGGEST = {
    "words": {"text": "zorblex wirless", "term": {"field": "title"}},
    "values": {"text": "zorblex lamp", "term": {"field": "title.raw"}},
    "phrases": {"text": "zorblex lamp", "phrase": {"field": "title"}},
    "names": {"prefix": "zo", "completion": {"field": "names"}},
    "fuzzy": {"prefix": "zorv", "completion": {"field": "names", "fuzzy": True}},
}


@pytest.fixture(params=[1, 3])
def shop(engine, request):
    mappings = {"properties": FIELDS | {"names": {"type": "completion"}}}
    engine.create_index(
        "shop", {"mappings": mappings, "embedding": False, "settings": {"number_of_shards": request.param}}
    )
    engine.upsert("shop", DOCUMENTS)
    return engine


def get_option_texts(response):
    return {
        name: [option.text for entry in entries for option in entry.options]
        for name, entries in response.suggest.items()
    }


@pytest.mark.parametrize("shard_count", [1, 3])
def test_answers_are_those_recorded_from_opensearch(engine, shard_count):
    (definition, documents), *cases = map(json.loads, (CONFORMANCE_DIRECTORY / "suggestions.jsonl").open())
    definition["settings"]["number_of_shards"] = shard_count
    engine.create_index("shop", definition | {"embedding": False})
    engine.upsert("shop", documents)
    for body, expected in cases:
        assert find_difference(search_alphafuse(engine, "shop", body), expected) is None, body


def test_remote_shards_need_few_round_trips(shop):
    def count_round_trips(body):
        shards = PicklingShards([shard.get_snapshot() for shard in shop.get_index("shop").shards])
        response, expected = search(shards, parse_request(body), shop.models), shop.search("shop", body)
        assert (response.hits, response.suggest) == (expected.hits, expected.suggest)
        return shards.round_trip_count

    assert count_round_trips({"query": {"multi_match": {"query": "wireless la", "type": "phrase_prefix"}}}) == 3
    assert count_round_trips({"query": {"simple_query_string": {"query": 'lamp -zorblex~1 "wireless lamp"'}}}) == 3
    assert count_round_trips({"suggest": {"s": SUGGEST["phrases"]}}) <= 6


def test_under_hybrid_a_phrase_prefix_is_explained_without_its_expansions(shop):
    shop.upsert("shop", [{"_id": "a3", "tenant": "a", "title": "wireless laser"}])
    lexical = {"match_phrase_prefix": {"title": "wireless la"}}
    hybrid = {"hybrid": {"lexical": lexical, "filter": {"term": {"tenant": "b"}}}}
    [hit] = shop.search("shop", {"query": hybrid, "explain": True, "highlight": {"fields": {"title": {}}}}).hits
    assert hit.highlight == {"title": ["<em>wireless</em> <em>lamp</em>"]}
    assert "wireless la" in repr(hit.explanation) and "laser" not in repr(hit.explanation)


def test_a_simple_query_string_is_limited_in_depth(shop):
    for text, message in [("(" * 40 + "a" + ")" * 40, "levels of parentheses"), ("a+b|" * 60, "AND and OR")]:
        with pytest.raises(InvalidRequest, match=message):
            shop.search("shop", {"query": {"simple_query_string": {"query": text}}})


def test_under_hybrid_suggestions_come_only_from_documents_that_pass_the_filters(shop):
    tenant = {"term": {"tenant": "b"}}
    unfiltered = {
        "words": ["zorblax"],
        "values": ["zorblax lamp"],
        "phrases": ["zorblax lamp"],
        "names": ["Zorblax", "Zoom lamp"],
        "fuzzy": ["Zorblax"],
    }
    assert get_option_texts(shop.search("shop", "lamp", suggest=SUGGEST)) == unfiltered
    # As in Elasticsearch, suggesters ignore any other query.
    assert get_option_texts(shop.search("shop", {"query": tenant, "suggest": SUGGEST})) == unfiltered
    expected = {"words": ["wireless"], "values": [], "phrases": [], "names": ["Zoom lamp"], "fuzzy": []}
    for query in (
        {"hybrid": {"text": "lamp", "filter": tenant}},
        {"bool": {"must": {"hybrid": "x"}, "filter": tenant}},
    ):
        assert get_option_texts(shop.search("shop", {"query": query, "suggest": SUGGEST})) == expected


def test_suggestions_follow_updates_and_deletes(shop):
    shop.update("shop", [{"_id": "b1", "names": [{"input": "Zoo", "weight": "20"}]}])
    assert get_option_texts(shop.search("shop", {"suggest": SUGGEST}))["names"] == ["Zoo", "Zorblax"]
    shop.delete("shop", ["a1"])
    response = shop.search("shop", {"suggest": SUGGEST})
    assert (response.total, [texts for texts in get_option_texts(response).values() if texts]) == (0, [["Zoo"]])


def test_a_highlighted_phrase_escapes_the_text(shop):
    phrase = {"field": "title", "analyzer": "whitespace", "highlight": {"pre_tag": "<i>", "post_tag": "</i>"}}
    [entry] = shop.search("shop", {"suggest": {"s": {"text": "<b> zorblex", "phrase": phrase}}}).suggest["s"]
    assert entry.options[0].highlighted == "&lt;b&gt; <i>zorblax</i>"


def test_typed_messages_carry_suggestions_and_fields(shop):
    request = pb.SearchRequest(
        index="shop",
        typed_source=True,
        fields=[{"field": "tenant"}],
        suggest=[
            {"term": {"name": "words", "text": "lamps", "field": "title"}},
            {"completion": {"name": "names", "text": "zor", "field": "names"}},
        ],
    )
    with (
        grpc_server.start_test_server(shop) as address,
        grpc.insecure_channel(address) as channel,
        Client(address) as client,
    ):
        reply = AlphafuseStub(channel).Search(request)
        assert client.search("shop", {"suggest": SUGGEST}).suggest == shop.search("shop", {"suggest": SUGGEST}).suggest
    assert reply.hits[0].fields["tenant"].values[0].string_value == "a"
    assert reply.suggest["words"].entries[0].options[0] == pb.SuggestOption(text="lamp", score=0.75, freq=2)
    assert reply.suggest["names"].entries[0].options[0].hit.source["title"].string_value == "zorblax lamp"


def test_the_vocabulary_size_of_many_shards_is_estimated_closely():
    hashes = term_statistics._hash_terms([f"term {number}" for number in range(150_000)])
    samples = [(100_000, hashes[start : start + 100_000].copy()) for start in (0, 50_000)]
    for _, shard_hashes in samples:
        shard_hashes.sort()
    samples = [(size, shard_hashes[: term_statistics._MAX_TERM_HASHES]) for size, shard_hashes in samples]
    assert term_statistics.merge_vocabulary_sizes(samples) == pytest.approx(150_000, rel=0.03)


def test_unsupported_and_oversized_suggestions_are_refused_by_name(shop):
    many_words = " ".join(f"word{number}" for number in range(1_025))
    for suggester, message in [
        ({"text": "a", "phrase": {"field": "title", "collate": {}}}, r"unsupported key \[collate\]"),
        ({"text": "a", "term": {"field": "title", "string_distance": "ngram"}}, "string_distance"),
        ({"regex": "a.*", "completion": {"field": "names"}}, r"unsupported key \[regex\]"),
        ({"text": "a", "completion": {"field": "title"}}, "needs a completion field"),
        ({"text": "a", "term": {"field": "names"}}, "needs a text or keyword field"),
        ({"term": {"field": "title"}}, r"\[text\] or \[prefix\] is required"),
        ({"text": many_words, "term": {"field": "title"}}, "too many fuzzy words"),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            shop.search("shop", {"suggest": {"s": suggester}})
    for names, message in [
        ({"input": "a", "contexts": {}}, "contexts"),
        ({"input": "a", "weight": -1}, "weight"),
        ("a\0", "reserved"),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            shop.upsert("shop", [{"_id": "bad", "names": names}])


def test_a_field_that_the_source_excludes_is_returned_only_as_a_stored_field(engine):
    properties = {"cost": {"type": "float", "store": True}, "spot": {"type": "geo_point"}, "tag": {"type": "keyword"}}
    mappings = {"_source": {"excludes": ["cost"]}, "properties": properties}
    engine.create_index("shop", {"mappings": mappings, "embedding": False})
    engine.upsert("shop", [{"_id": "1", "cost": 19.99, "spot": "1.5,2.5", "tag": "sale"}])
    [hit] = engine.search("shop", {"fields": ["cost", "spot"]}).hits
    assert hit.fields == {"spot": [{"coordinates": [2.5, 1.5], "type": "Point"}]}
    [hit] = engine.search("shop", {"stored_fields": ["*"], "docvalue_fields": ["_id"]}).hits
    assert (hit.fields, hit.source_json) == ({"_id": ["1"], "cost": [19.99]}, None)


def test_stacked_prefixes_stop_one_term_past_max_expansions(engine):
    filters = {"synonyms": {"type": "synonym", "synonyms": ["x => a, b, c"]}}
    analysis = {"filter": filters, "analyzer": {"default": {"tokenizer": "whitespace", "filter": ["synonyms"]}}}
    engine.create_index("stacked", {"settings": {"analysis": analysis}, "embedding": False})
    engine.upsert("stacked", [{"_id": word, "title": word} for word in ("a1", "a2", "a3", "b1", "b2", "c1")])
    query = {"match_phrase_prefix": {"title": {"query": "x", "max_expansions": 2}}}
    assert sorted(hit.id for hit in engine.search("stacked", {"query": query}).hits) == ["a1", "a2", "b1"]
