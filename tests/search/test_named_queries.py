"""`_name` and `matched_queries`, and the returned fields of inner hits."""

import pytest

from alphafuse import Engine, InvalidRequest
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.query.parsing import parse_query, parse_request
from alphafuse.service.rpc.messages import decode_message, encode_message

PROPERTIES = {
    "title": {"type": "text"},
    "color": {"type": "keyword"},
    "variants": {"type": "nested", "properties": {"size": {"type": "keyword"}, "price": {"type": "long"}}},
}
DOCUMENTS = [
    {"_id": "1", "title": "shirt", "color": "red", "variants": [{"size": "S", "price": 5}, {"size": "L", "price": 9}]},
    {"_id": "2", "title": "linen shirt", "color": "blue", "variants": [{"size": "S", "price": 7}]},
    {"_id": "3", "title": "hat", "color": "red"},
]
RED = {"terms": {"color": ["red"], "_name": "red"}}
LINEN = {"match": {"title": {"query": "linen", "_name": "linen"}}}


def create_index(engine, name, shard_count):
    definition = {"settings": {"number_of_shards": shard_count}, "mappings": {"properties": PROPERTIES}}
    engine.create_index(name, definition | {"embedding": {"dimensions": 2}})
    engine.upsert(name, [document | {"_vector": [1, 1]} for document in DOCUMENTS])


@pytest.fixture(scope="module", params=[1, 3])
def engine(request, tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("named")) as engine:
        create_index(engine, "shop", request.param)
        yield engine


def get_names_by_id(response):
    return {hit.id: set(hit.matched_queries) for hit in response.hits}


def test_each_hit_lists_the_named_clauses_that_it_matches(engine):
    body = {"query": {"bool": {"should": [RED, LINEN], "_name": "any"}}}
    expected = {"1": {"red", "any"}, "2": {"linen", "any"}, "3": {"red", "any"}}
    assert get_names_by_id(engine.search("shop", body)) == expected
    typed_request = decode_message(encode_message(pb.SearchRequest, parse_request(body)))
    assert get_names_by_id(engine.search("shop", typed_request)) == expected


def test_a_repeated_filter_list_keeps_its_names(engine):
    for _ in range(2):
        response = engine.search("shop", {"query": {"bool": {"filter": [RED]}}})
        assert get_names_by_id(response) == {"1": {"red"}, "3": {"red"}}


def test_names_are_reported_in_and_around_a_hybrid_query(engine):
    hybrid = {"hybrid": {"text": "hat", "vector": [1, 1], "min_relevance": 0, "filter": RED, "_name": "hybrid"}}
    query = {"function_score": {"query": hybrid, "functions": [{"filter": LINEN, "weight": 2}]}}
    response = engine.search("shop", {"query": query})
    assert get_names_by_id(response) == {"1": {"red", "hybrid"}, "3": {"red", "hybrid"}}


def test_a_name_in_an_aggregation_is_not_reported(engine):
    response = engine.search("shop", {"aggs": {"red": {"filter": RED}}, "post_filter": LINEN})
    assert get_names_by_id(response) == {"2": {"linen"}}


@pytest.mark.parametrize("search_type", ["query_then_fetch", "dfs_query_then_fetch"])
def test_inner_hits_have_the_names_and_fields_of_their_objects(engine, search_type):
    inner_hits = {"fields": ["variants.size"], "docvalue_fields": ["variants.price"]}
    clause = {"term": {"variants.size": {"value": "L", "_name": "large"}}}
    query = {"nested": {"path": "variants", "query": clause, "inner_hits": inner_hits, "_name": "variant"}}
    [hit] = engine.search("shop", {"query": query, "search_type": search_type}).hits
    [variant] = hit.inner_hits["variants"].hits
    assert (hit.matched_queries, variant.matched_queries) == (("variant",), ("large",))
    assert variant.fields == {"variants.size": ["L"], "variants.price": [9]}


def test_a_terms_size_may_exceed_the_bucket_limit(engine):
    response = engine.search("shop", {"aggs": {"colors": {"terms": {"field": "color", "size": 2**31 - 1}}}})
    assert [bucket["key"] for bucket in response.aggregations["colors"]["buckets"]] == ["red", "blue"]


def test_a_delete_by_query_accepts_names(engine):
    create_index(engine, "deletions", 1)
    assert engine.delete_by_query("deletions", {"query": RED}).deleted == 2


def test_a_field_may_be_called_name():
    assert parse_query({"term": {"_name": "a"}}).field == parse_query({"terms": {"_name": ["a"]}}).field == "_name"


def test_a_name_outside_a_search_is_refused():
    with pytest.raises(InvalidRequest, match=r"\[_name\] is supported only in a search body"):
        parse_query(RED)
