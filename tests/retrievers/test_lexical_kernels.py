"""The kernels work in windows, runs and blocks, so these indexes are large enough to have several of each."""

import random
from collections import Counter
from fnmatch import fnmatchcase

import numpy as np
import pytest

from alphafuse import Engine
from alphafuse.common.geo_distance import compute_haversine_distances
from alphafuse.index.columns.column import make_readonly
from alphafuse.index.snapshot import Snapshot
from alphafuse.retrievers.bm25 import Bm25Clause, Bm25FieldParams, Bm25Plan
from alphafuse.retrievers.filters import GeoDistanceFilter
from alphafuse.retrievers.matches import Matches

WORDS, WORD_WEIGHTS = ["fan", "red", "quiet", "desk", "rare"], [60, 25, 10, 4, 0.1]
PROPERTIES = {
    "title": {"type": "text"},
    "body": {"type": "text"},
    "tags": {"type": "keyword"},
    "price": {"type": "double"},
    "location": {"type": "geo_point"},
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("alphafuse.index.columns.column._BLOCK_SIZE", 1500)


@pytest.fixture(scope="module")
def documents():
    rng = random.Random(0)
    return [
        {
            "_id": str(number),
            **{field: " ".join(rng.choices(WORDS, WORD_WEIGHTS, k=rng.randrange(4))) for field in ("title", "body")},
            "tags": rng.sample(["a*b", "ab", "b\nab", "ba", "c"], rng.randrange(3)),
            "price": rng.choice([None, rng.randrange(100)]),
            "location": [rng.uniform(-180, 180), rng.uniform(-90, 90)],
        }
        for number in range(20_000)
    ]


@pytest.fixture(scope="module")
def shop(documents, tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("shop")) as engine:
        engine.create_index("shop", {"mappings": {"properties": PROPERTIES}, "embedding": False})
        engine.upsert("shop", documents)
        yield engine


@pytest.mark.parametrize("names", [["title"], ["title", "body"]])
@pytest.mark.parametrize(("words", "required"), [(["rare"], 0), (["fan", "desk"], 0), (["fan", "red", "quiet"], 2)])
def test_bm25_follows_its_formula(shop, documents, names, words, required):
    fields = tuple(Bm25FieldParams(name, boost, 1.2, 0.75, 1.5) for boost, name in enumerate(names, 1))
    plan = Bm25Plan(fields, tuple(Bm25Clause((word,), 1.0, idf) for idf, word in enumerate(words, 1)), required)
    snapshot = shop.get_index("shop").shards[0].get_snapshot()
    accept_docs = np.random.default_rng(0).random(snapshot.max_doc) < 0.8
    expected = {}
    for doc in np.flatnonzero(accept_docs).tolist():
        weighted_frequencies = Counter()
        for field in fields:
            field_words = documents[int(snapshot.get_id(doc))][field.name].split()
            for word in field_words:
                weighted_frequencies[word] += field.boost / (1.2 * (0.25 + 0.75 * len(field_words) / 1.5))
        if len(weighted_frequencies.keys() & words) >= max(required, 1):
            expected[doc] = sum(
                idf * 2.2 * weighted_frequencies[word] / (1 + weighted_frequencies[word])
                for idf, word in enumerate(words, 1)
            )
    docs, scores = plan.score_matches(snapshot, accept_docs)
    assert docs.tolist() == list(expected)
    np.testing.assert_allclose(scores, list(expected.values()))


@pytest.mark.parametrize("swaps", [0, 3, 5000])
def test_top_k_matches_a_full_sort(shop, swaps):
    rng, snapshot = np.random.default_rng(0), shop.get_index("shop").shards[0].get_snapshot()
    snapshot, ordinals = Snapshot(snapshot.schema, 0, snapshot.segments), np.arange(snapshot.max_doc)
    for early, late in rng.integers([swaps + 1, len(ordinals)], size=(swaps, 2)):
        ordinals[[early, late]] = ordinals[[late, early]]
    snapshot.ordinals = make_readonly(ordinals)
    for _ in range(100):
        docs = np.flatnonzero(rng.random(snapshot.max_doc) < rng.choice([0, 0.001, 0.3, 1])).astype(np.int32)
        scores = rng.integers(-1, rng.choice([0, 3, 10_000]), len(docs)).astype(float)
        count = int(rng.choice([0, 1, 10, 200]))
        expected = np.lexsort([ordinals[docs], -scores])[:count]
        assert Matches(docs, scores).select_top_k(count, snapshot).tolist() == expected.tolist()


@pytest.mark.parametrize("pattern", ["*ab", "*a*b*", "?a", "b*b", "*"])
def test_wildcards_on_several_values(shop, documents, pattern):
    total = shop.search("shop", {"query": {"wildcard": {"tags": pattern}}}).total
    assert total == sum(any(fnmatchcase(tag, pattern) for tag in document["tags"]) for document in documents)


def test_a_point_at_exactly_the_distance_is_within_it(shop):
    snapshot = shop.get_index("shop").shards[0].get_snapshot()
    points = snapshot.get_column("location").values
    for latitude, longitude in points[:20].tolist():
        origin = (latitude / 2, longitude)  # due north or south of one of them
        metres = compute_haversine_distances(np.array([[latitude, longitude]]), origin).item()
        assert (
            GeoDistanceFilter("location", origin, metres).get_mask(snapshot)
            == (compute_haversine_distances(points, origin) <= metres)
        ).all()


def test_rules_apply_to_every_block(shop, documents):
    functions = [
        {"field_value_factor": {"field": "price", "missing": 7}},
        {"filter": {"term": {"tags": "c"}}, "weight": 50},
    ]
    query = {"function_score": {"functions": functions, "score_mode": "sum", "min_score": 57}}
    factors = [
        (7 if document["price"] is None else document["price"]) + 50 * ("c" in document["tags"])
        for document in documents
    ]
    assert shop.search("shop", {"query": query}).total == sum(factor >= 57 for factor in factors)


@pytest.mark.parametrize("size", [10, 2000])
def test_sort_covers_every_block(shop, documents, size):
    hits = shop.search("shop", {"sort": [{"price": "desc"}], "size": size}).hits
    expected = sorted(documents, key=lambda document: 1 if document["price"] is None else -document["price"])
    assert [hit.id for hit in hits] == [document["_id"] for document in expected[:size]]


def test_facets_and_cursors_cover_every_block(shop, documents):
    facets = {"tags": {"terms": {"field": "tags"}}, "price": {"range": {"field": "price", "ranges": [{"to": 30}]}}}
    body = {"query": {"match": {"title": "fan"}}, "aggs": facets, "sort": ["price"], "search_after": [97], "size": 200}
    response, fans = shop.search("shop", body), [document for document in documents if "fan" in document["title"]]
    tags, [price_bucket] = (response.aggregations[name]["buckets"] for name in facets)
    assert {tag["key"]: tag["doc_count"] for tag in tags} == Counter(
        tag for document in fans for tag in document["tags"]
    )
    assert price_bucket["doc_count"] == sum(document["price"] in range(30) for document in fans)
    expected_ids = [document["_id"] for price in (98, 99, None) for document in fans if document["price"] == price]
    assert [hit.id for hit in response.hits] == expected_ids[:200]


def test_statistics_add_up_over_blocks(shop, documents):
    facets = {"stats": {"stats": {"field": "price"}}, "tens": {"histogram": {"field": "price", "interval": 10}}}
    stats, histogram = shop.search("shop", {"aggs": facets}).aggregations.values()
    prices = [document["price"] for document in documents if document["price"] is not None]
    assert stats == {"count": len(prices), "min": 0, "max": 99, "sum": sum(prices), "avg": sum(prices) / len(prices)}
    assert {bucket["key"]: bucket["doc_count"] for bucket in histogram["buckets"]} == Counter(
        price // 10 * 10 for price in prices
    )
