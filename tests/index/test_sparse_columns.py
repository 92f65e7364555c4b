"""Sparse fields and keyword updates: their cost, and their results against plain Python."""

import random
import tracemalloc
from collections import Counter

import pytest

from alphafuse.engine.engine import Engine


def measure_peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("is_nested", [False, True])
def test_storage_grows_with_the_values_present(engine, is_nested):
    def load(name, field_count, document_count):
        rng = random.Random(0)
        engine.create_index(name, {"embedding": False})
        for start in (0, document_count):
            fields = ({f"a{n}": n if n % 2 else "red" for n in rng.sample(range(field_count), 2)} for _ in range(9**9))
            rows = zip(range(start, start + document_count), fields, strict=False)
            engine.upsert(name, [{"_id": number, **({"specs": row} if is_nested else row)} for number, row in rows])
        engine.check(name)

    load("warm", 40, 50)
    peak_bytes = measure_peak_bytes(lambda: load("wide", 400, 5_000))
    dense_offset_bytes = 600 * 10_000 * 8
    assert peak_bytes < dense_offset_bytes / 2
    assert engine.describe_index("wide").disk_bytes < dense_offset_bytes / 6


def test_a_keyword_update_and_the_next_filter_do_not_copy_the_column(engine):
    def search_sale():
        assert engine.search("shop", {"query": {"bool": {"filter": {"term": {"tags": "sale"}}}}}).total == 1

    def update_and_filter(value):
        engine.update("shop", [{"_id": 5, "tags": [value, "sale"]}])
        search_sale()

    count = 60_000
    engine.create_index("shop", {"mappings": {"properties": {"tags": {"type": "keyword"}}}})
    engine.upsert("shop", [{"_id": number, "tags": [str(number), "a", "b"]} for number in range(count)])
    with engine.get_index("shop").shards[0].maintenance.lock:
        engine.upsert("shop", [{"_id": "new", "tags": "c"}])
        update_and_filter("first")
        update_and_filter("second")
        extra_bytes = measure_peak_bytes(lambda: update_and_filter("third")) - measure_peak_bytes(search_sale)
        assert extra_bytes < 4 * count  # a mask has 1 byte a document, and the column 20


def test_a_price_update_and_the_next_rule_do_not_copy_the_column(engine):
    def update_and_search(price):
        engine.update("shop", [{"_id": 5, "price": price}])
        assert search_first_hit().score == price

    def search_first_hit():
        rule = {"query": {"match": {"title": "fan"}}, "field_value_factor": {"field": "price"}, "boost_mode": "replace"}
        return engine.search("shop", {"query": {"function_score": rule}}).hits[0]

    count = 60_000
    engine.create_index("shop", {"embedding": False})
    engine.upsert("shop", [{"_id": number, "price": 1.5, "title": "fan" * (number < 9)} for number in range(count)])
    with engine.get_index("shop").shards[0].maintenance.lock:
        update_and_search(2)
        update_and_search(3)
        assert measure_peak_bytes(lambda: update_and_search(4)) < 4 * count  # the column has 8 bytes a document


def test_sparse_and_patched_fields_agree_with_plain_python(engine, tmp_path, monkeypatch):
    def generate_fields(density):
        values = {
            "tag": rng.sample("abcdefgh", rng.randrange(3)),
            "rare_tag": rng.sample("abcdefgh", rng.randrange(3)),
            "rare_number": rng.choice([None, 1, 2, 3]),
            "rare_text": rng.choice([None, "", "quiet fan", "fan quiet", "a very quiet fan"]),
        }
        return {name: value for name, value in values.items() if name == "tag" or rng.random() < density}

    def assert_matches(source, query, predicate):
        hits = source.search("shop", {"query": query, "size": 1000}).hits
        assert {hit.id for hit in hits} == {doc_id for doc_id, fields in documents.items() if predicate(fields.get)}

    def assert_current(source):
        for name in ("tag", "rare_tag"):
            assert_matches(source, {"term": {name: "a"}}, lambda get, name=name: "a" in get(name, []))
            assert_matches(source, {"exists": {"field": name}}, lambda get, name=name: get(name))
            buckets = source.search("shop", {"aggs": {"all": {"terms": {"field": name}}}}).aggregations["all"][
                "buckets"
            ]
            expected = Counter(value for fields in documents.values() for value in fields.get(name, []))
            assert {bucket["key"]: bucket["doc_count"] for bucket in buckets} == expected
        assert_matches(source, {"range": {"rare_number": {"gt": 1}}}, lambda get: (get("rare_number") or 0) > 1)
        phrase = {"match_phrase": {"rare_text": "quiet fan"}}
        assert_matches(source, phrase, lambda get: "quiet fan" in (get("rare_text") or ""))

    monkeypatch.setattr("alphafuse.retrievers.filters._MIN_CACHED_SEGMENT_SIZE", 50)
    rng, documents = random.Random(0), {}
    types = {"tag": "keyword", "rare_tag": "keyword", "rare_number": "long", "rare_text": "text"}
    properties = {name: {"type": kind} for name, kind in types.items()}
    engine.create_index("shop", {"embedding": False, "mappings": {"properties": properties}})
    with Engine(tmp_path / "data", read_only=True) as reader:
        for step in range(40):
            if step % 10 == 0:
                added = {f"{step}-{number}": generate_fields(0.08) for number in range(100)}
                engine.upsert("shop", [{"_id": doc_id, **fields} for doc_id, fields in added.items()])
                documents |= added
            deleted, *updated = rng.sample(list(documents), 5)
            changes = {doc_id: generate_fields(0.4) for doc_id in updated}
            engine.update("shop", [{"_id": doc_id, **fields} for doc_id, fields in changes.items()])
            documents |= {doc_id: documents[doc_id] | fields for doc_id, fields in changes.items()}
            engine.delete("shop", [deleted])
            del documents[deleted]
            if step % 7 == 0:
                engine.check("shop")
            assert_current(engine)
            assert_current(reader)
