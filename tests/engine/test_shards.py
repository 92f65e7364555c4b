"""An in-process index with several shards returns the same results as one with a single shard."""

import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.opensearch import generate_catalogue
from support.pickling_shards import PicklingShards
from support.recorded import CASES, DEFINITION, DOCUMENTS, assert_matches_recording

import alphafuse
from alphafuse import Engine, InvalidRequest, NotFound, Operation, shard_of
from alphafuse.engine.shards import reindex, replication
from alphafuse.index.schema.definition import flatten_settings
from alphafuse.query.parsing import parse_request
from alphafuse.search.phases import search

SHARD_COUNTS = (1, 3, 8)
RULES = [{"weight": 1}, {"field_value_factor": {"field": "reviews", "modifier": "log1p", "missing": 0}, "weight": 0.05}]


def set_shard_count(definition, count):
    return definition | {"settings": flatten_settings(definition.get("settings", {})) | {"number_of_shards": count}}


def get_comparable_fields(response):
    hits = [(hit.id, pytest.approx(hit.score, rel=1e-6), hit.highlight, hit.source_json) for hit in response.hits]
    return response.total, response.aggregations, response.corrected_text, hits


def make_pickling_shards(engine, name):
    return PicklingShards([shard.get_snapshot() for shard in engine.get_index(name).shards])


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    definition, products = generate_catalogue(random.Random(1), 900)
    vectors = np.random.default_rng(1).normal(size=(len(products), 8))
    products = [product | {"_vector": vector.tolist()} for product, vector in zip(products, vectors, strict=True)]
    with Engine(tmp_path_factory.mktemp("data")) as engine:
        for count in SHARD_COUNTS:
            engine.create_index(f"recorded{count}", set_shard_count(DEFINITION, count))
            engine.upsert(f"recorded{count}", DOCUMENTS)
            engine.create_index(f"shop{count}", set_shard_count(definition | {"embedding": {"dimensions": 8}}, count))
            for start in range(0, len(products), 400):
                engine.upsert(f"shop{count}", products[start : start + 400])
            engine.delete(f"shop{count}", [product["_id"] for product in products[::17]])
        yield engine


@pytest.mark.parametrize("count", SHARD_COUNTS)
def test_the_conformance_cases_agree(shops, count):
    assert len(shops.describe_index(f"recorded{count}").shards) == count
    for case in CASES:
        if "error" in case:
            with pytest.raises(InvalidRequest):
                shops.search(f"recorded{count}", case["body"])
        else:
            assert_matches_recording(shops.search(f"recorded{count}", case["body"]), case)


def generate_hybrid_bodies(count):
    rng = random.Random(2)
    for _ in range(count):
        hybrid = {
            "text": rng.choice(["gaming laptop", "red mouse", "wireles laptpo", "lap", "mouse"]),
            "vector": [rng.gauss(0, 1) for _ in range(8)],
            "alpha": rng.choice([0, 0.3, 0.5, 1]),
            "depth": rng.choice([5, 100]),
            "prefix": rng.random() < 0.3,
            "normalization": rng.choice(["mean_max", "min_max", "z_score", "tmm"]),
            **rng.choice([{}, {}, {"method": "rrf"}, {"like": "5"}, {"filter": {"range": {"reviews": {"gte": 3}}}}]),
        }
        yield {
            "query": {"function_score": {"query": {"hybrid": hybrid}, "functions": RULES, "score_mode": "sum"}},
            "from": rng.choice([0, 7, 60]),
            "highlight": {"fields": {"title": {}}},
            "aggs": {"tags": {"terms": {"field": "tags"}, "aggs": {"most": {"max": {"field": "reviews"}}}}},
        }


def test_hybrid_queries_with_rules_agree(shops):
    corrected_count = 0
    for body in generate_hybrid_bodies(120):
        single_shard_response = shops.search("shop1", body)
        corrected_count += single_shard_response.corrected_text is not None
        for count in SHARD_COUNTS[1:]:
            assert get_comparable_fields(shops.search(f"shop{count}", body)) == get_comparable_fields(
                single_shard_response
            ), body
        assert get_comparable_fields(
            search(make_pickling_shards(shops, "shop3"), parse_request(body), shops.models)
        ) == get_comparable_fields(single_shard_response), body
    assert corrected_count


def test_tuning_and_evaluation_agree(shops):
    rng = random.Random(3)
    queries = [
        {
            "text": rng.choice(["gaming laptop", "red mouse", "wireless"]),
            "vector": [rng.gauss(0, 1) for _ in range(8)],
            "grades": {str(number): rng.randint(0, 3) for number in rng.sample(range(900), 300)},
        }
        for _ in range(12)
    ]
    for options in ({}, {"rules": {"functions": RULES, "score_mode": "sum", "min_score": 0.5}}):
        assert shops.tune("shop8", queries, **options) == shops.tune("shop1", queries, **options)
    assert shops.evaluate("shop3", queries).metrics == shops.evaluate("shop1", queries).metrics


def collect_idfs(explanation):
    idfs = [explanation.value] if explanation.description == "idf" else []
    return idfs + [value for detail in explanation.details for value in collect_idfs(detail)]


def test_each_search_type_explains_its_idf(engine):
    sizes, documents, first_ids = [(150, 3000), (200, 3500), (100, 2500)], [], []
    for shard_id, (with_term, size) in enumerate(sizes):
        ids = [str(doc_number) for doc_number in range(12_000) if shard_of(str(doc_number), 3) == shard_id][:size]
        documents += [
            {"_id": id, "title": "rare" if doc_index < with_term else "common"} for doc_index, id in enumerate(ids)
        ]
        first_ids.append(ids[0])
    engine.create_index("shop", set_shard_count({"embedding": False}, 3))
    engine.upsert("shop", documents)
    assert [shard.documents for shard in engine.describe_index("shop").shards] == [3000, 3500, 2500]
    for query in ({"match": {"title": "rare"}}, {"hybrid": {"text": "rare"}}):
        for keys, expected in (({"search_type": "query_then_fetch"}, [2.993, 2.860, 3.214]), ({}, [2.995] * 3)):
            explanations = [engine.explain("shop", id, {"query": query, **keys}) for id in first_ids]
            assert [round(idf, 3) for explanation in explanations for idf in collect_idfs(explanation)] == expected
            assert explanations[1].description.endswith(f": {keys.get('search_type', 'dfs_query_then_fetch')})")


def test_more_like_this_reads_other_shards_with_local_statistics(shops):
    like = {"more_like_this": {"like": [{"_id": "5"}], "min_term_freq": 1, "min_doc_freq": 1, "fields": ["title"]}}
    body = {"query": like, "search_type": "query_then_fetch", "size": 100}
    hits = search(make_pickling_shards(shops, "shop3"), parse_request(body), shops.models).hits
    assert {shard_of(hit.id, 3) for hit in hits} == {0, 1, 2}


@pytest.mark.parametrize(
    ("keys", "trips"),
    [
        ({"query": {"match": {"title": "gaming laptop"}}, "search_type": "query_then_fetch"}, 1),
        ({"query": {"multi_match": {"query": "red gaming laptop", "fields": ["title", "description"]}}}, 2),
        ({"query": {"match": {"title": {"query": "gamng laptpo mose", "fuzziness": "AUTO"}}}}, 3),
        ({"aggs": {"tags": {"terms": {"field": "tags"}, "aggs": {"in": {"terms": {"field": "tags"}}}}}}, 2),
        ({"query": {"hybrid": {"text": "gaming laptop", "vector": [1] * 8}}}, 4),
    ],
)
def test_round_trips_do_not_grow_with_words_or_buckets(shops, keys, trips):
    assert search(shards := make_pickling_shards(shops, "shop8"), parse_request(keys), shops.models).total
    assert shards.round_trip_count == trips


@pytest.fixture
def shop(engine):
    engine.create_index("shop", set_shard_count({"embedding": False}, 3))
    engine.upsert("shop", [{"_id": str(number), "title": "fan", "price": number} for number in range(60)])
    return engine


def get_ids(engine, name="shop"):
    """All scores are equal, so this is the insertion order."""
    return [hit.id for hit in engine.search(name, {"size": 10_000}).hits]


def test_a_new_field_gets_one_type_in_every_shard(shop):
    shop.update("shop", [{"_id": "1", "weight": 2, "price": 0.5}, {"_id": "2", "weight": 2.5}])
    types = [shard.get_snapshot().field_types for shard in shop.get_index("shop").shards]
    assert all(shard_types["weight"] == shard_types["price"] == "double" for shard_types in types)
    assert shop.search("shop", {"query": {"range": {"weight": {"gt": 1}}}}).total == 2


def test_invalid_document_rejects_the_entire_batch(shop):
    with pytest.raises(InvalidRequest, match=r"document \[bad\]"):
        shop.upsert(
            "shop", [*({"_id": f"new{doc_index}"} for doc_index in range(20)), {"_id": "bad", "price": "cheap"}]
        )
    assert len(get_ids(shop)) == 60


def test_batch_is_atomic_within_each_shard(shop):
    with pytest.raises(NotFound, match=r"\[absent\].*safe to send again"):
        shop.update("shop", [{"_id": id, "price": -1} for id in (*map(str, range(60)), "absent")])
    changed = {id for id in get_ids(shop) if shop.get("shop", id)["price"] == -1}
    assert changed == {id for id in get_ids(shop) if shard_of(id, 3) != shard_of("absent", 3)}


def test_bulk_reports_in_the_order_given(shop):
    operations = [
        Operation("create", "1", {}),
        Operation("index", "new", {"colour": "red"}),
        Operation("index", "bad", {"price": "cheap"}),
        Operation("delete", "2"),
        Operation("index", "", {}),
        Operation("update", "new", {"colour": "blue"}),
    ]
    outcomes = [item.outcome for item in shop.bulk("shop", operations)]
    kinds = [outcome if isinstance(outcome, str) else type(outcome) for outcome in outcomes]
    assert kinds == [alphafuse.AlreadyExists, "created", InvalidRequest, "deleted", InvalidRequest, "updated"]


def test_ties_follow_insertion_order_across_restarts_and_reindexes(tmp_path):
    expected = []
    for step, count in enumerate((None, 3, 8, 8, 1, 2)):
        with Engine(tmp_path) as engine:
            if count is None:
                engine.create_index("shop", {"embedding": False})
            else:
                info = engine.reindex("shop", {"settings": {"index": {"number_of_shards": count}}})
                assert len(info.shards) == count
            for size in (1, 30, 1):
                expected += (new_ids := [f"{step}-{len(expected) + offset}" for offset in range(size)])
                assert engine.upsert("shop", [{"_id": id, "title": "fan"} for id in new_ids]).created == size
            assert get_ids(engine) == expected == [document["_id"] for document in engine.export("shop")]
    assert len(list(tmp_path.rglob("store.sqlite"))) == 2


def test_resharding_keeps_settings_vectors_and_profiles(shops, engine):
    shops.backup("shop3", backup := io.BytesIO())
    backup.seek(0)
    assert len(engine.restore("shop", backup).shards) == 3
    engine.set_synonyms("shop", "tv, television")
    before = engine.describe_index("shop")
    after = engine.reindex("shop", {"settings": {"number_of_shards": 5}})
    assert after.definition == set_shard_count(before.definition, 5)
    assert (after.synonyms, after.vectors, len(after.shards)) == (before.synonyms, before.vectors, 5)
    for body in generate_hybrid_bodies(10):
        assert get_comparable_fields(engine.search("shop", body)) == get_comparable_fields(shops.search("shop1", body))


def test_writes_and_reads_continue_during_a_reindex(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(replication, "_BATCH_SIZE", 7)
    expected, stop = {str(number): number for number in range(60)}, threading.Event()

    def write():
        rng = random.Random(0)
        while not stop.is_set():
            id, price = str(rng.randrange(90)), rng.randrange(1000)
            if price < 200:
                assert shop.delete("shop", [id]).deleted == (expected.pop(id, None) is not None)
            else:
                assert shop.upsert("shop", [{"_id": id, "price": price}]).created == (id not in expected)
                expected[id] = price
            stop.wait(0.005)

    with Engine(tmp_path / "data", read_only=True) as reader, ThreadPoolExecutor() as threads:
        write_future = threads.submit(write)
        try:
            for count in (5, 1, 2):
                shop.reindex("shop", {"settings": {"number_of_shards": count}})
                assert reader.search("shop", {}).shards == count
        finally:
            stop.set()
        write_future.result()
        for target in (shop, reader):
            assert {hit.id: hit.source["price"] for hit in target.search("shop", {"size": 100}).hits} == expected


def test_a_failed_reindex_changes_nothing(shop, tmp_path, monkeypatch):
    with pytest.raises(InvalidRequest, match="title"):
        shop.reindex("shop", {"mappings": {"properties": {"title": {"type": "long"}}}})
    monkeypatch.setattr(reindex, "_merge_schemas", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        shop.reindex("shop", {"settings": {"number_of_shards": 2}})
    assert shop.upsert("shop", [{"_id": "later"}]).created == 1
    assert len(get_ids(shop)) == 61
    assert len(list(tmp_path.rglob("store.sqlite"))) == 3


def test_a_sub_field_reaches_the_stored_documents_of_every_shard(shop):
    shop.put_mapping("shop", {"properties": {"price": {"type": "long", "fields": {"text": {"type": "keyword"}}}}})
    assert shop.search("shop", {"query": {"prefix": {"price.text": "5"}}}).total == 11
    assert shop.check("shop").documents == 60 == len(set(shop.ids("shop")))


def test_too_many_shards_are_rejected(engine):
    with pytest.raises(InvalidRequest, match=r"number_of_shards.*128"):
        engine.create_index("shop", set_shard_count({"embedding": False}, 129))
