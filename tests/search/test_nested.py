"""Nested objects, inner hits and the aggregations that read them, against responses recorded from OpenSearch."""

import io
import json
import random
from pathlib import Path

import grpc
import pytest
from support.differential import search_alphafuse
from support.grpc_server import start_test_server
from support.nested_generator import build_definition, generate_product
from support.opensearch import create_multi_segment_index
from support.partial_reads import force_partial_reads
from support.pickling_shards import PicklingShards

from alphafuse import Client, Engine, InvalidRequest
from alphafuse.common import limits
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.proto.alphafuse_pb2_grpc import AlphafuseStub
from alphafuse.query.parsing import parse_request
from alphafuse.search.model_provider import ModelProvider
from alphafuse.search.phases import search
from alphafuse.service.migration.comparison import find_difference
from alphafuse.service.rpc.messages import encode_message

# Written by `differential_nested.py --record`.
DOCUMENTS, *RECORDS = map(json.loads, (Path(__file__).parent / "nested_responses.jsonl").read_text().splitlines())
INDEX = "differential"
MATCH_ALL = {"match_all": {}}
TEE = {
    "_id": "tee",
    "title": "pocket tee",
    "brand": "Acme",
    "variants": [
        {"color": "red", "size": "S", "price": 20, "label": "cherry red"},
        {"color": "blue", "size": "XL", "price": 35, "label": "navy <blue>", "supply": {"stock": [{}, {"units": 2}]}},
    ],
}


def build_nested_query(query=MATCH_ALL, path="variants", **options):
    return {"nested": {"path": path, "query": query, **options}}


def assert_matches_recording(engine, step=1):
    for body, expected in RECORDS[::step]:
        actual = search_alphafuse(engine, body)[0]
        assert isinstance(actual, str) if isinstance(expected, str) else not find_difference(actual, expected), body


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("nested")) as engine:
        engine.create_index("shop", build_definition() | {"embedding": False})
        engine.upsert("shop", [TEE, {"_id": "cap", "title": "cap", "brand": "Acme"}])
        yield engine


def test_responses_survive_updates_restarts_merges_and_backups(tmp_path):
    with Engine(tmp_path / "data") as engine:
        with create_multi_segment_index(
            engine, INDEX, build_definition(), DOCUMENTS, random.Random(0), generate_product
        ):
            assert_matches_recording(engine)
            with Engine(tmp_path / "data", read_only=True) as reader:  # replays the log
                assert_matches_recording(reader, 4)
        engine.backup(INDEX, backup := io.BytesIO())
    with Engine(tmp_path / "data") as engine:  # opens the merged segment's files
        assert (engine.describe_index(INDEX).segments, engine.check(INDEX).damaged) == (1, ())
        assert_matches_recording(engine, 2)
    with Engine(tmp_path / "restored") as engine:
        engine.restore(INDEX, io.BytesIO(backup.getvalue()))
        assert_matches_recording(engine, 4)


def test_partial_reads_give_the_same_responses(engine, monkeypatch):
    force_partial_reads(monkeypatch)
    with create_multi_segment_index(engine, INDEX, build_definition(), DOCUMENTS, random.Random(1), generate_product):
        assert_matches_recording(engine)


def test_shards_give_the_same_responses(engine):
    engine.create_index(INDEX, build_definition() | {"embedding": False, "settings": {"number_of_shards": 3}})
    engine.upsert(INDEX, DOCUMENTS)
    assert_matches_recording(engine)
    snapshots = [shard.snapshot for shard in engine.get_index(INDEX).shards]
    for body in [body for body, expected in RECORDS[::3] if not isinstance(expected, str)]:
        remote, local = (
            search(PicklingShards(snapshots), parse_request(body), ModelProvider(None)),
            engine.search(INDEX, body),
        )
        assert (remote.hits, remote.aggregations) == (local.hits, local.aggregations)
    shards = PicklingShards(snapshots)
    query = build_nested_query({"match": {"variants.label": "red laptop"}}, inner_hits={})
    search(shards, parse_request({"query": query}), ModelProvider(None))
    assert shards.round_trip_count == 2  # the statistics, then the hits
    query["nested"]["score_mode"] = "max"
    hits = engine.search(INDEX, {"query": query, "search_type": "query_then_fetch"}).hits
    assert hits and all(hit.score == hit.inner_hits["variants"].max_score for hit in hits)


def test_typed_messages_have_inner_hits_and_the_new_facets(shop):
    query = build_nested_query({"match": {"variants.label": "blue"}}, inner_hits={"highlight": {"fields": {"*": {}}}})
    aggregations = {
        "spread": {"extended_stats": {"field": "variants.price"}},
        "colors": {"cardinality": {"field": "variants.color"}},
        "max_price_hit": {"top_hits": {"size": 1, "sort": {"variants.price": "desc"}, "_source": "variants.size"}},
    }
    body = {"query": query, "aggs": {"variants": {"nested": {"path": "variants"}, "aggs": aggregations}}}
    message = encode_message(pb.SearchRequest, parse_request(body))
    message.index, message.typed_source = "shop", True
    with start_test_server(shop) as address, Client(address) as client, grpc.insecure_channel(address) as channel:
        reply, response = AlphafuseStub(channel).Search(message), client.search("shop", body)
    expected = shop.search("shop", body)
    assert (response.hits, response.aggregations) == (expected.hits, expected.aggregations)
    [variant] = reply.hits[0].inner_hits["variants"].hits
    assert (variant.id, list(variant.nested)) == ("tee", [pb.NestedPosition(field="variants", offset=1)])
    assert variant.source["size"].string_value == "XL"
    assert variant.highlight["variants.label"].fragments == ["navy &lt;<em>blue</em>&gt;"]
    facets = reply.facets["variants"].buckets[0].facets
    assert (facets["colors"].value, facets["spread"].std_deviation, facets["spread"].upper_bound) == (2, 7.5, 42.5)
    [max_price_hit] = facets["max_price_hit"].top_hits.hits
    assert (list(max_price_hit.source), max_price_hit.sort[0].double_value, max_price_hit.nested[0].offset) == (
        ["size"],
        35,
        1,
    )


def test_inner_hits_of_an_inner_query_have_each_level(shop):
    inner = build_nested_query(
        {"exists": {"field": "variants.supply.stock.units"}}, "variants.supply.stock", inner_hits={}
    )
    [hit] = shop.search("shop", {"query": build_nested_query(inner)}).hits
    [stock] = hit.inner_hits["variants.supply.stock"].hits
    assert [(level.field, level.offset) for level in stock.nested] == [("variants", 1), ("supply.stock", 1)]
    assert stock.source == {"units": 2}


def test_a_nested_query_can_be_the_lexical_retriever(shop):
    lexical = build_nested_query({"match": {"variants.label": "navy"}}, inner_hits={})
    [hit] = shop.search("shop", {"query": {"hybrid": {"lexical": lexical}}, "explain": True}).hits
    assert [variant.source["size"] for variant in hit.inner_hits["variants"].hits] == ["XL"]


def test_explanation_has_the_score(shop):
    query = build_nested_query({"match": {"variants.label": "red blue"}}, score_mode="sum")
    [hit] = shop.search("shop", {"query": query, "explain": True}).hits
    assert hit.explanation.value == hit.score == pytest.approx(2 * hit.explanation.details[0].value)


def test_a_price_phrase_filters_nested_prices(engine):
    variants = {"type": "nested", "properties": {"price": {"type": "double"}}}
    engine.create_index("shop", {"mappings": {"properties": {"variants": variants}}, "embedding": False})
    engine.upsert("shop", [TEE])
    assert [engine.search("shop", {"query": {"hybrid": f"tee under {limit}"}}).total for limit in (15, 25)] == [0, 1]


def test_included_fields_are_indexed_in_both_scopes(engine):
    stock = {"type": "nested", "include_in_root": True}
    variants = {"type": "nested", "properties": {"supply": {"properties": {"stock": stock}}}}
    engine.create_index("shop", {"mappings": {"properties": {"variants": variants}}, "embedding": False})
    engine.upsert("shop", [TEE])
    units, price = {"term": {"variants.supply.stock.units": 2}}, {"term": {"variants.price": 20}}
    queries = units, build_nested_query(units, "variants.supply.stock"), build_nested_query(units), price
    assert [engine.search("shop", {"query": query}).total for query in queries] == [1, 1, 0, 0]


def test_stock_and_price_changes_embed_nothing(engine):
    variants = {"type": "nested", "include_in_parent": True}
    engine.create_index("shop", {"mappings": {"properties": {"variants": variants}}})
    first, second = TEE["variants"]
    assert engine.upsert("shop", [TEE]).embedded == 1
    for changed, count in (
        ([first | {"price": 5}, second], 1),
        ([first, second, {"price": 5}], 1),
        ([first, second], 0),
    ):
        assert engine.update("shop", [{"_id": "tee", "variants": changed}]).embedded == 0
        hybrid = {"text": "navy tee", "filter": build_nested_query({"term": {"variants.price": 5}})}
        assert engine.search("shop", {"query": {"hybrid": hybrid}}).total == count


def build_terms_body(field="brand", **options):
    return {"aggs": {"a": {"terms": {"field": field, **options}}}}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"query": build_nested_query(path="variant")}, r"not a nested path; did you mean \[variants\]"),
        ({"query": build_nested_query(path="variants.supply", ignore_unmapped=True)}, "map it with"),
        ({"query": build_nested_query(build_nested_query(path="reviews"))}, "not inside the enclosing nested path"),
        ({"query": build_nested_query(inner_hits={"script_fields": {}})}, r"\[script_fields\]"),
        ({"query": {"bool": {"should": [build_nested_query(inner_hits={})] * 2}}}, r"the name \[variants\]"),
        ({"query": build_nested_query(inner_hits={"size": 10_001})}, "at most 10,000"),
        ({"query": {"hybrid": {"text": "tee", "filter": {"term": {"variants.size": "S"}}}}}, r"use \[nested\]"),
        ({"sort": "variants.price"}, r"is in the nested path \[variants\]"),
        ({"sort": {"price": {"nested": {"path": "variants"}}}}, "outside the nested path"),
        ({"sort": {"variants.price": {"nested": {"path": "variants", "max_children": 1}}}}, r"\[max_children\]"),
        ({"aggs": {"a": {"reverse_nested": {}}}}, r"inside a \[nested\] aggregation"),
        ({"aggs": {"a": {"top_hits": {}, "aggs": {"b": {"top_hits": {}}}}}}, "has no buckets"),
        (build_terms_body(include={"partition": 0, "num_partitions": 2}), r"\[partition\] is not supported"),
        (build_terms_body("rank", include="1.*"), "must be a list of values"),
        (build_terms_body(include="a&b"), r"the operator \[&\] is not supported"),
        (build_terms_body(exclude="(a"), "is not closed"),
        (build_terms_body(include="[z-a]"), "bad regular expression"),
        (build_terms_body(include="a{999}{999}{999}"), "repetitions expand"),
    ],
)
def test_unsupported_request_is_refused_by_name(shop, body, message):
    with pytest.raises(InvalidRequest, match=message):
        shop.search("shop", body)


def test_a_backtracking_pattern_times_out(shop, monkeypatch):
    monkeypatch.setattr(limits, "TERM_MATCH_SECONDS", 0.01)
    with pytest.raises(InvalidRequest, match="to match one term"):
        shop.search("shop", build_terms_body("absent", missing="a" * 60 + "!b", include="(a|aa)+b"))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"variants": ["red"]}, r"\[variants\] is nested, so it takes objects"),
        ({"variants.color": "red"}, "crosses the nested path"),
        ({"variants": [{"price": "cheap"}]}, r"^document \[bad\]: bad value for the double field \[variants.price\]"),
        ({"reviews": [{}] * 5000, "variants": {"supply": {"stock": [{"units": 1}] * 5000}}}, "nested objects: 10,001"),
    ],
)
def test_invalid_document_is_refused(shop, document, message):
    with pytest.raises(InvalidRequest, match=message):
        shop.upsert("shop", [TEE | {"_id": "good"}, {"_id": "bad", **document}])
    assert shop.describe_index("shop").documents == 2


def test_an_object_becomes_nested_only_by_reindexing(engine):
    engine.create_index("shop", {"embedding": False})
    engine.upsert("shop", [TEE])
    mappings = {"properties": {"variants": {"type": "nested"}}}
    with pytest.raises(InvalidRequest, match="use reindex"):
        engine.put_mapping("shop", mappings)
    engine.reindex("shop", {"mappings": mappings, "embedding": False})
    assert engine.search("shop", {"query": build_nested_query(score_mode="sum")}).max_score == 2


@pytest.mark.parametrize(
    "body",
    [
        {"query": build_nested_query(inner_hits={})},
        {"collapse": {"field": "brand", "inner_hits": {"name": "all"}}},
        {"size": 1, "aggs": {"a": {"top_hits": {}}}},
    ],
    ids=["nested", "collapse", "top_hits"],
)
def test_secondary_hits_are_charged_to_the_budget(shop, monkeypatch, body):
    monkeypatch.setattr(limits, "HITS", 3)
    shop.search("shop", body)
    monkeypatch.setattr(limits, "HITS", 2)
    with pytest.raises(InvalidRequest, match="exceeds 2 hits"):
        shop.search("shop", body)
