"""The effect of writes on postings, vectors and disk space, including during searches and a reindex."""

import datetime
import enum
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np
import pytest
from support.histories import DEFINITION, WORDS

from alphafuse.common.errors import Conflict, InvalidRequest, ModelError, NotFound
from alphafuse.engine.engine import Engine
from alphafuse.index.documents.batch import DocumentBatch, check_documents
from alphafuse.index.schema.schema import Schema
from alphafuse.index.writer import index_writer, maintenance, reindex
from alphafuse.models.encoder import Encoder, load_encoder
from alphafuse.query.writes import Operation

OTHER_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PRODUCTS = [
    {"_id": "1", "title": "red sofa", "price": 300},
    {"_id": "2", "title": "leather couch", "price": 500},
    {"_id": "3", "title": "watering can", "price": 9},
]


@pytest.fixture
def shop(engine):
    engine.create_index("shop", {"mappings": {"properties": {"title": {"type": "text"}}}})
    assert engine.upsert("shop", PRODUCTS).embedded == 3
    return engine


def get_top_ids(engine, text, alpha):
    return [hit.id for hit in engine.search("shop", text, alpha=alpha, size=1, typos=False).hits]


def assert_embedded_by(engine, model):
    for document in engine.export("shop", vectors=True):
        expected = load_encoder(model).encode_documents([document["title"]])[0][0]
        assert expected @ document["_vector"] > 0.999, document["title"]


def run_after_first_call(monkeypatch, module, name, action):
    original = getattr(module, name)

    def call_then_run_action(*arguments):
        monkeypatch.setattr(module, name, original)
        result = original(*arguments)
        action()
        return result

    monkeypatch.setattr(module, name, call_then_run_action)


def test_new_text_replaces_old_in_both_retrievers(shop, tmp_path):
    shop.update("shop", [{"_id": "1", "title": "garden hose"}])
    shop.close()
    with Engine(tmp_path / "data") as engine:
        assert get_top_ids(engine, "red sofa", 0) == [] and get_top_ids(engine, "red sofa", 1) == ["2"]
        assert get_top_ids(engine, "garden hose", 0) == get_top_ids(engine, "garden hose", 1) == ["1"]


def test_a_failing_encoder_leaves_the_old_version(shop, monkeypatch):
    def fail(encoder, texts):
        raise ModelError("out of memory")

    monkeypatch.setattr(Encoder, "encode_documents", fail)
    with pytest.raises(ModelError):
        shop.update("shop", [{"_id": "2", "price": 1}, {"_id": "1", "title": "garden hose"}])
    assert list(shop.export("shop")) == PRODUCTS
    assert (
        get_top_ids(shop, "red sofa", 0) == get_top_ids(shop, "red sofa", 1) == ["1"]
        and get_top_ids(shop, "hose", 0) == []
    )


def test_only_changed_text_is_embedded_and_truncation_is_counted(shop):
    documents = [PRODUCTS[0], PRODUCTS[1] | {"price": 1}, PRODUCTS[2] | {"title": "watering can " * 500}]
    result = shop.upsert("shop", documents)
    assert (result.unchanged, result.updated, result.embedded, result.truncated) == (1, 2, 1, 1)


def test_a_price_update_touches_no_postings_or_vectors(shop):
    shop.check("shop")
    (before,) = shop.get_index("shop").shards[0].get_snapshot().segments
    assert shop.update("shop", [{"_id": "1", "price": 2}, {"_id": "1", "price": 1}]).embedded == 0
    shop.check("shop")
    (after,) = shop.get_index("shop").shards[0].get_snapshot().segments
    assert after.core is before.core and after.content_file == before.content_file
    assert [hit.id for hit in shop.search("shop", {"query": {"term": {"price": 1}}}).hits] == ["1"]


@pytest.mark.parametrize("vector", [[0, 0, 0, 0], [1, float("nan"), 0, 0], [1, 2, 3], "1234", [1, 2, 3, None]])
def test_invalid_vector_is_rejected(engine, vector):
    engine.create_index("shop", DEFINITION)
    with pytest.raises(InvalidRequest, match=r"\[_vector\] of \[b\]"):
        engine.upsert("shop", [{"_id": "a"}, {"_id": "b", "_vector": vector}])
    assert engine.describe_index("shop").documents == 0


@pytest.mark.parametrize("vector", [[0] * 384, [float("nan")] * 384, [1, 2, 3], "1234"])
def test_invalid_vector_is_detected_before_the_index_exists(engine, vector):
    with pytest.raises(InvalidRequest, match=r"\[_vector\] of \[b\]"):
        check_documents(Schema({}), [{"_id": "a", "_vector": None}, {"_id": "b", "_vector": vector}])
    dimensions = engine.create_index("shop").definition["embedding"]["dimensions"]
    check_documents(Schema({}), [{"_id": "a", "_vector": [1] * dimensions}])


def test_analyze_uses_the_analyzer_that_indexes_the_field(engine):
    aliases = {"stemmed": {"type": "english"}, "english": {"type": "keyword"}}
    mappings = {"properties": {"title": {"type": "text", "analyzer": "stemmed"}}}
    engine.create_index(
        "shop", {"settings": {"analysis": {"analyzer": aliases}}, "mappings": mappings, "embedding": False}
    )
    assert [token.token for token in engine.analyze("shop", "red sofas", field="title")] == ["red", "sofa"]
    assert [token.token for token in engine.analyze("shop", "red sofas", analyzer="english")] == ["red sofas"]


def test_a_page_is_full_of_live_documents_in_an_index_that_uses_faiss(engine):
    rng = random.Random(0)
    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", [{"_id": n, "price": n, "_vector": [rng.gauss() for _ in range(4)]} for n in range(10_500)])

    def search_nearest(size, **options):
        return [hit.id for hit in engine.search("shop", "", vector=[1, 0, 0, 0], alpha=1, size=size, **options).hits]

    initial_ids = search_nearest(200, depth=200)
    engine.delete("shop", initial_ids[:100])
    assert search_nearest(100) == initial_ids[100:]
    assert sorted(search_nearest(100, filter={"range": {"price": {"lt": 5}}})) == sorted(
        set("01234") - set(initial_ids[:100])
    )
    for iteration in range(100):
        engine.upsert("shop", [{"_id": "again", "_vector": [1, iteration / 10_000, 0, 0]}])
    assert search_nearest(100) == ["again", *initial_ids[100:199]]


def test_deleting_frees_the_disk_space(engine):
    rng = random.Random(0)
    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", [{"_id": n, "body": " ".join(rng.choices(WORDS, k=200))} for n in range(2_000)])
    engine.check("shop")
    initial_bytes = engine.describe_index("shop").disk_bytes
    engine.delete("shop", [str(n) for n in range(2_000) if n % 10])
    engine.get_index("shop").shards[0].maintenance.run_cycle(idle=True)
    assert engine.describe_index("shop").disk_bytes < initial_bytes / 6


def test_waiting_for_the_encoder_does_not_trigger_an_idle_merge(engine, monkeypatch):
    def embed_slowly(*arguments):
        monkeypatch.setattr(shard.maintenance, "run_cycle", lambda idle: idle_flags.put(idle))
        flags_during_embedding.extend(idle_flags.get(timeout=30) for _ in range(3))
        return index_writer.embed_texts(*arguments)

    idle_flags, flags_during_embedding = SimpleQueue(), []
    engine.create_index("shop", {"mappings": {"properties": {"title": {"type": "text"}}}})
    shard = engine.get_index("shop").single_writer
    monkeypatch.setattr(maintenance, "_IDLE_SECONDS", 0.01)
    monkeypatch.setattr(shard, "embed", embed_slowly)
    engine.upsert("shop", PRODUCTS)
    assert not flags_during_embedding[-1]
    assert any(idle_flags.get(timeout=30) for _ in range(1_000))


def test_concurrent_readers_never_see_a_partial_write(engine, tmp_path):
    def write(version):
        fields = {"price": version, "title": f"turn{version // 2}", "_vector": [1, version // 2, 0, 0]}
        engine.upsert("shop", [{"_id": number, **fields} for number in range(20)])

    def read(source):
        while not done.wait(0.005):
            min_version = acknowledged
            prices = {"prices": {"stats": {"field": "price"}}}
            hybrid = {"text": f"turn{min_version // 2}", "vector": [1, 0, 0, 0], "typos": False}
            response = source.search(
                "shop", {"query": {"hybrid": hybrid}, "size": 50, "breakdown": True, "aggs": prices}
            )
            (version,) = {hit.source["price"] for hit in response.hits}
            assert (
                version >= min_version
                and response.total == 20
                and response.aggregations["prices"]["sum"] == 20 * version
            )
            for hit in response.hits:
                assert hit.breakdown.cosine == pytest.approx((1 + (version // 2) ** 2) ** -0.5)
                assert (hit.breakdown.bm25 > 0) == (version // 2 == min_version // 2)

    engine.create_index("shop", DEFINITION)
    write(acknowledged := 0)
    done = threading.Event()
    with Engine(tmp_path / "data", read_only=True) as reader, ThreadPoolExecutor(8) as threads:
        readers = [threads.submit(read, source) for source in [engine, reader] * 4]
        try:
            for version in range(1, 40):
                write(version)
                acknowledged = version
                if version % 4 == 0:
                    engine.check("shop") if version % 8 else engine.reindex("shop", {})
        finally:
            done.set()
        for future in readers:
            future.result()


def test_model_change_keeps_serving_and_loses_no_write(shop, monkeypatch):
    def write_during_reindex():
        shop.update("shop", [{"_id": "1", "title": "garden hose"}, {"_id": "2", "price": 1}])
        shop.delete("shop", ["3"])
        shop.set_synonyms("shop", "couch, settee")
        assert get_top_ids(shop, "garden hose", 1) == ["1"]
        with pytest.raises(Conflict, match="reindexed"):
            shop.put_mapping("shop", {"properties": {"colour": {"type": "keyword"}}})
        monkeypatch.setattr(
            reindex,
            "embed_texts",
            lambda *arguments: embedded_texts.extend(arguments[1]) or index_writer.embed_texts(*arguments),
        )

    embedded_texts = []
    run_after_first_call(monkeypatch, reindex, "replay_log", write_during_reindex)
    info = shop.reindex("shop", {"embedding": {"model": OTHER_MODEL}})
    assert (info.documents, info.synonyms, embedded_texts) == (2, "couch, settee", ["garden hose"])
    assert get_top_ids(shop, "浇花的水管", 1) == ["1"] and shop.get("shop", "2")["price"] == 1
    assert_embedded_by(shop, OTHER_MODEL)


def test_write_concurrent_with_model_change_is_embedded_again(shop, monkeypatch):
    change = {"embedding": {"model": OTHER_MODEL}}
    run_after_first_call(
        monkeypatch, shop.get_index("shop").single_writer, "embed", lambda: shop.reindex("shop", change)
    )
    shop.upsert("shop", [{"_id": "4", "title": "garden hose"}])
    assert_embedded_by(shop, OTHER_MODEL)


def test_a_reindex_that_fails_changes_nothing(shop):
    before = shop.describe_index("shop").definition
    with pytest.raises(InvalidRequest, match=r"document \[1\].*title"):
        shop.reindex("shop", {"mappings": {"properties": {"title": {"type": "long"}}}})
    assert shop.describe_index("shop").definition == before and get_top_ids(shop, "red sofa", 0.5) == ["1"]


def test_searches_survive_a_reindex_that_removes_a_searched_field(engine):
    label, fields = {"type": "keyword", "fields": {"text": {"type": "text"}}}, ["brand.text^2", "size.text"]
    mappings = {"properties": {"brand": label, "size": label}}
    engine.create_index("labels", {"mappings": mappings, "embedding": False, "defaults": {"fields": fields}})
    engine.upsert("labels", [{"_id": "1", "brand": "Nord", "size": "4"}])
    engine.save_profile("labels", "sizes", {"hybrid": {"fields": ["size.text"]}})
    info = engine.reindex("labels", {"mappings": {"properties": {"brand": {"type": "text"}, "size": {"type": "long"}}}})
    assert info.definition["defaults"] == {"fields": ["brand^2"]}
    assert engine.search("labels", "nord").total == engine.search("labels", "nord", ranking_profile="sizes").total == 1


def test_dropping_an_index_ends_its_reindex(shop, monkeypatch):
    run_after_first_call(
        monkeypatch, reindex, "replay_log", lambda: (shop.drop_index("shop"), shop.create_index("shop"))
    )
    with pytest.raises(NotFound):
        shop.reindex("shop", {})
    assert shop.upsert("shop", PRODUCTS[:1]).created == shop.check("shop").documents == 1


@pytest.mark.parametrize(
    "mappings",
    [
        {"properties": {"title": {"fields": {"raw": {"type": "keyword"}}}}},
        {"properties": {"colour": {"type": "keyword"}}},
        {"dynamic": True},
    ],
)
def test_new_mappings_apply_to_stored_documents(engine, mappings):
    declared = {"dynamic": False, "properties": {"title": {"type": "text"}}}
    engine.create_index("shop", {"mappings": declared, "embedding": False})
    engine.upsert("shop", [{"_id": "1", "title": "red", "colour": "red"}])
    engine.put_mapping("shop", mappings)
    either = [{"term": {"title.raw": "red"}}, {"term": {"colour": "red"}}]
    assert engine.search("shop", {"query": {"bool": {"should": either}}}).total == 1
    with pytest.raises(InvalidRequest, match="use reindex"):
        engine.put_mapping("shop", {"properties": {"title": {"type": "keyword"}}})


def test_bulk_skips_only_items_with_conflicting_field_types(engine):
    engine.create_index("shop", {"embedding": False})
    engine.upsert("shop", [{"_id": "old"}])
    documents = [("new", {"code": "A1"}), ("old", {"code": 5}), ("bad", {"code": {"a": 1}}), (7, {}), ("none", None)]
    results = engine.bulk("shop", [Operation("index", *arguments) for arguments in documents])
    outcomes = [result.outcome if isinstance(result.outcome, str) else type(result.outcome) for result in results]
    assert outcomes == ["created", "updated", InvalidRequest, "created", InvalidRequest]


def make_documents(first_id, count=1000, **fields):
    return [{"_id": str(number), "title": f"fan {number}", **fields} for number in range(first_id, first_id + count)]


@pytest.mark.parametrize("other", [{"_id": "7", "title": "heater"}, {"_id": "other", "size": "large"}])
def test_bulk_load_handles_a_write_committed_during_parsing(engine, monkeypatch, other):
    engine.create_index("shop", {"embedding": False})
    run_after_first_call(monkeypatch, DocumentBatch, "build_postings", lambda: engine.upsert("shop", [other]))
    result = engine.upsert("shop", make_documents(0, size=3))
    assert (result.created, result.updated) == ((999, 1) if other["_id"] == "7" else (1000, 0))
    assert engine.get_index("shop").shards[0].snapshot.field_types["size"] == ("text" if "size" in other else "long")
    assert engine.search("shop", {"query": {"match": {"size": 3}}}).total == 1000
    assert get_top_ids(engine, "7", 0) == ["7"] and get_top_ids(engine, "heater", 0) == []


def test_bulk_load_error_names_the_invalid_document(engine):
    engine.create_index("shop", {"mappings": {"properties": {"price": {"type": "long"}}}, "embedding": False})
    documents = [*make_documents(0, price=1), {"_id": "bad", "price": "dear"}]
    with pytest.raises(InvalidRequest, match=r"document \[bad\].*dear"):
        engine.upsert("shop", documents)
    results = engine.bulk("shop", [Operation("index", document["_id"], document) for document in documents])
    assert [result.outcome for result in results[:-1]] == ["created"] * 1000 and "dear" in str(results[-1].outcome)


def test_values_are_indexed_as_their_json(engine):
    engine.create_index("shop", {"embedding": False})
    engine.upsert("shop", [{"_id": "1", "day": datetime.date(2024, 3, 1), "sizes": (1, 2), "price": float("nan")}])
    assert engine.get_index("shop").shards[0].snapshot.field_types == {"day": "date", "sizes": "long"}


def test_merges_are_deferred_during_bulk_load_but_not_small_writes(engine, monkeypatch):
    monkeypatch.setattr(maintenance.MaintenanceWorker, "_run_loop", lambda self: None)
    engine.create_index("shop", {"embedding": False})
    for first in range(0, 8000, 1000):
        engine.upsert("shop", make_documents(first))
    engine.get_index("shop").shards[0].maintenance.run_cycle(idle=False)
    assert engine.describe_index("shop").segments == 8
    engine.update("shop", [{"_id": "1", "price": 5}])
    engine.get_index("shop").shards[0].maintenance.run_cycle(idle=False)
    assert engine.describe_index("shop").segments == 1


@pytest.mark.parametrize("value", ["fan", 7])
def test_enum_id_is_converted_to_its_value(engine, value):
    member = enum.Enum("Sku", {"first": value}, type=type(value))["first"]
    engine.create_index("shop", {"embedding": False})
    assert [engine.upsert("shop", [{"_id": member, "title": title}]).created for title in "ab"] == [1, 0]
    assert list(engine.export("shop")) == [{"_id": str(value), "title": "b"}]
    assert engine.delete("shop", [member]).deleted == 1


@pytest.mark.parametrize("container", [list, np.array])
def test_caller_may_reuse_one_document_and_vector_buffer(engine, container):
    expected = [{"_id": "1", "title": "a", "_vector": [1, 0]}, {"_id": "2", "title": "b", "_vector": [0, 1]}]

    def yield_reused_document():
        document = {"_vector": container([0, 0])}
        for source in expected:
            document["_id"], document["title"], document["_vector"][:] = source.values()
            yield document

    engine.create_index("shop", {"embedding": {"dimensions": 2}})
    engine.upsert("shop", yield_reused_document())
    assert list(engine.export("shop", vectors=True)) == expected
