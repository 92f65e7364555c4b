"""The relevance floor, on the example catalogue with a real model."""

import json
import random
import re
from pathlib import Path
from string import ascii_lowercase, digits

import numpy as np
import pytest
from support.brute_force import BruteForceRanker
from support.pickling_shards import PicklingShards
from test_conformance import assert_explanation_consistent

from alphafuse import Engine
from alphafuse.common.errors import InvalidRequest
from alphafuse.models.encoder import load_encoder
from alphafuse.query.parsing import parse_request
from alphafuse.retrievers import dense
from alphafuse.retrievers.noise import PROBE_TEXTS
from alphafuse.search import phases
from alphafuse.tuning import space
from alphafuse.tuning.results import JudgedQuery

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
CATALOGUE = Path(__file__).parents[2] / "examples" / "catalogue.jsonl"
PRODUCTS = [
    product for line in CATALOGUE.read_text("utf-8").splitlines() if (product := json.loads(line))["title"].isascii()
]
TEXT = {"type": "text", "analyzer": "product"}
PROPERTIES = {"title": TEXT, "description": TEXT, "category": {"type": "keyword"}, "price": {"type": "double"}}
QUERIES = [
    "quiet fan for a bedroom",
    "gaming laptop",
    "coffee grinder",
    "my back hurts after sitting at work all day",
    "stay warm at night when camping in winter",
    "light tent zeppelin",
    "lamp",
    "couch",
    "qwrtplkjh",
    "zx7k2qv",
    "tf410",
    "qwrtplkjh jkvbnw xzqpw desk",
]


def create_index(engine, name, shard_count=1):
    definition = {
        "mappings": {"properties": PROPERTIES},
        "embedding": {"model": MODEL, "fields": ["title"]},
        "defaults": {"fields": ["title^3", "description"]},
        "settings": {"number_of_shards": shard_count},
    }
    engine.create_index(name, definition)


@pytest.fixture(scope="module")
def documents():
    """Every 20th document has no title, and so no vector."""
    return [
        {"_id": str(doc)} | {field: product[field] for field in PROPERTIES if field != "title" or doc % 20}
        for doc, product in enumerate(PRODUCTS)
    ]


@pytest.fixture(scope="module")
def shops(tmp_path_factory, documents):
    """The index `history` has three shards, whose deleted documents were the nearest to the probes."""
    with Engine(tmp_path_factory.mktemp("data")) as engine:
        create_index(engine, "shop")
        engine.upsert("shop", documents)
        create_index(engine, "history", 3)
        noise = [{"_id": f"noise{index}", "title": text} for index, text in enumerate(PROBE_TEXTS * 2)]
        engine.upsert("history", [*documents, *noise])
        engine.search("history", "lamp")
        engine.delete("history", [document["_id"] for document in noise])
        yield engine


def search_ids(engine, text, name="shop", **options):
    body = {"query": {"hybrid": {"text": text, **options}}, "size": 1000, "_source": False}
    return [int(hit.id) for hit in engine.search(name, body).hits]


def get_titles(ids):
    return [PRODUCTS[doc]["title"].lower() for doc in ids]


@pytest.fixture(scope="module")
def reference(shops, documents):
    exported = {row["_id"]: row for row in shops.export("shop", vectors=True)}
    vectors = [exported[document["_id"]].get("_vector") for document in documents]
    vectors = np.array([np.zeros(load_encoder(MODEL).dimensions) if vector is None else vector for vector in vectors])
    texts = {field: [[document.get(field, "")] for document in documents] for field in ("title", "description")}
    return BruteForceRanker(texts, {"title": 3, "description": 1}, vectors)


def test_matches_equal_the_reference_for_any_history_and_shard_count(shops, documents, reference):
    encoder = load_encoder(MODEL)
    probes = np.array([encoder.encode_query(text) for text in PROBE_TEXTS], np.float16).astype(np.float64)
    prices, dropped_count, kept_count = np.array([document["price"] for document in documents]), 0, 0
    for seed, text in enumerate(QUERIES * 8):
        rng = random.Random(seed)
        options = {
            "alpha": rng.choice([0, 0.3, 1]),
            "depth": rng.choice([1, 10]),
            "min_lexical": 0,
            "min_relevance": rng.choice([0, 0.05, 0.35, 0.8]),
            "method": "rrf",
            "filter": {"range": {"price": {"lte": 60}}},
        }
        settings = {key: value for key, value in options.items() if rng.random() < 0.4}
        allowed = prices <= (60 if "filter" in settings else np.inf)
        vector = encoder.encode_query(text)
        bm25, cosines = reference.compute_bm25(text), reference.compute_cosines(vector)
        is_retrieved = ~np.isnan(reference.compute_fused_scores(bm25, cosines, allowed, **settings))
        expected = is_retrieved & reference.apply_floor(text, vector, probes, allowed, **settings)
        for name in ("shop", "history"):
            actual = search_ids(shops, text, name, typos=False, **settings)
            assert sorted(actual) == np.flatnonzero(expected).tolist(), (name, text, settings)
        kept_count += np.count_nonzero(expected)
        dropped_count += np.count_nonzero(is_retrieved & ~expected)
    assert min(kept_count, dropped_count) > 500


def test_scores_with_feedback_equal_the_reference_for_any_shard_count(shops, reference):
    changed_count = 0
    for seed, text in enumerate(QUERIES[:8] * 5):
        rng = random.Random(seed)
        options = {
            "alpha": rng.choice([0, 0.8, 1]),
            "depth": rng.choice([3, 30]),
            "feedback": rng.choice([0, 0.1, 1]),
            "min_lexical": 0,
            "normalization": rng.choice(["min_max", "z_score", "tmm"]),
            "method": "rrf",
        }
        settings = {"text": text} | {key: value for key, value in options.items() if rng.random() < 0.3}
        scores = reference.compute_bm25(text), reference.compute_cosines(load_encoder(MODEL).encode_query(text))
        expected = reference.compute_fused_scores(*scores, **{"feedback": 0.3} | settings)
        changed_count += not np.allclose(expected, reference.compute_fused_scores(*scores, **settings), equal_nan=True)
        for name in ("shop", "history"):
            body = {"query": {"hybrid": settings | {"min_relevance": 0, "typos": False}}, "size": 1000}
            actual = {int(hit.id): hit.score for hit in shops.search(name, body).hits}
            assert sorted(actual) == np.flatnonzero(~np.isnan(expected)).tolist(), (name, settings)
            assert list(actual.values()) == pytest.approx(expected[list(actual)], abs=1e-4), (name, settings)
    assert changed_count > 10


def test_feedback_changes_no_match_and_no_vector_of_the_request(shops):
    def search_scores(**options):
        return {hit.id: hit.score for hit in shops.search("shop", "coffee grinder", size=1000, **options).hits}

    assert search_scores().keys() == search_scores(feedback=0).keys()
    assert search_scores() != search_scores(feedback=0)
    for options in ({"vector": load_encoder(MODEL).encode_query("coffee grinder")}, {"like": "1"}, {"alpha": 1}):
        assert search_scores(**options) == search_scores(**options, feedback=0)
    with pytest.raises(InvalidRequest, match=r"\[feedback\] must be between 0 and 1"):
        search_scores(feedback=1.5)


@pytest.mark.parametrize("name", ["shop", "history"])
def test_a_sweep_equals_live_searches_with_the_floor_and_feedback(shops, name):
    queries = [
        JudgedQuery(text=text, grades={str(doc): 10 - rank for rank, doc in enumerate(search_ids(shops, text)[:10])})
        for text in QUERIES[:5]
    ]
    curve = shops.tune(name, queries, feedback=0.8).curve[::25]
    expected = [shops.evaluate(name, queries, alpha=point.alpha, feedback=0.8).metrics["ndcg@10"] for point in curve]
    assert [point.value for point in curve] == pytest.approx(expected, abs=1e-6)
    assert expected[2] < shops.evaluate(name, queries).metrics["ndcg@10"] == pytest.approx(1)


def test_joint_tuning_recovers_the_feedback_weight(shops, monkeypatch):
    for name in ("_BOOSTS", "_K1_VALUES", "_B_VALUES"):  # fewer other settings to try, for speed
        monkeypatch.setattr(space, name, ())
    monkeypatch.setattr(space, "_SIGNAL_WEIGHTS", dict.fromkeys(space._SIGNAL_WEIGHTS, ()))
    queries = [
        JudgedQuery(text=text, grades={str(doc): 10 - rank for rank, doc in enumerate(ids[:10])})
        for text in [" ".join(product["title"].split()[:3]) for product in PRODUCTS[::6]]
        if (ids := search_ids(shops, text, feedback=0))
    ]
    assert shops.tune("shop", queries, joint=True, feedback=0.9).profile["hybrid"]["feedback"] == 0


def test_explain_shows_the_feedback_and_the_cap(shops):
    hybrid = {"text": "quiet fan", "depth": 3, "min_lexical": 0, "min_relevance": 0, "feedback": 0.6}
    descriptions = set()
    for hit in shops.search("shop", {"query": {"hybrid": hybrid}, "explain": True, "size": 50}).hits:
        assert_explanation_consistent(hit.explanation)
        dense_score = hit.explanation.details[1].details[1]
        if hit.breakdown.cosine is not None:
            low, high = map(float, re.search(r"so that (\S+) is 0 and (\S+) is 1", dense_score.description).groups())
            assert dense_score.value == pytest.approx(
                np.clip((dense_score.details[0].value - low) / (high - low), 0, 1), abs=1e-4
            )
            descriptions.add(dense_score.details[0].description)
    assert descriptions == {"cosine with feedback", "capped"}


@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"alpha": 1}, {"method": "rrf"}], ids=str)
def test_random_strings_and_products_outside_the_filter_get_no_hits(shops, options):
    rng = random.Random(0)
    texts = ["".join(rng.choices(ascii_lowercase + digits * (index % 2), k=rng.randint(6, 12))) for index in range(40)]
    assert sum(not search_ids(shops, text, **options) for text in texts) >= 38
    assert search_ids(shops, "kettle", **options)
    assert not search_ids(shops, "kettle", filter={"term": {"category": "audio"}}, **options)


def test_the_floor_removes_hits_and_changes_no_score(shops):
    scores, all_scores = (
        {hit.id: hit.score for hit in shops.search("shop", "coffee grinder", size=1000, **options).hits}
        for options in ({}, {"min_relevance": 0})
    )
    assert 0 < len(scores) < 30 < 100 <= len(all_scores)
    assert scores.items() <= all_scores.items()


def test_totals_facets_and_sorts_cover_only_matches(shops):
    ids = search_ids(shops, "gaming laptop")
    body = {"sort": ["price"], "size": 3, "aggs": {"prices": {"value_count": {"field": "price"}}}}
    response = shops.search("shop", body | {"query": {"hybrid": {"text": "gaming laptop"}}})
    assert response.total == response.aggregations["prices"]["value"] == len(ids) < 40
    assert [hit.sort[0] for hit in response.hits] == sorted(PRODUCTS[doc]["price"] for doc in ids)[:3]


def test_a_paraphrase_with_no_shared_word_matches(shops):
    assert not search_ids(shops, "sneakers", alpha=0, typos=False)
    assert "shoe" in get_titles(search_ids(shops, "sneakers", typos=False))[0]


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
@pytest.mark.parametrize(("text", "options"), [("ketle", {}), ("kett", {"prefix": True}), ("zorblax", {})])
def test_corrections_completions_and_synonyms_count_as_the_word(engine, text, options, alpha):
    create_index(engine, "shop")
    engine.upsert("shop", [{"_id": "0", "title": "Steel kettle"}, {"_id": "1", "title": "Wool socks"}])
    engine.set_synonyms("shop", "zorblax, steel kettle")
    assert search_ids(engine, text, alpha=alpha, min_relevance=0.4, **options) == [0]


def test_a_match_in_one_of_several_kinds_of_field_has_full_coverage(shops):
    expected = {doc for doc, product in enumerate(PRODUCTS) if product["category"] == "audio"}
    assert expected <= set(search_ids(shops, "audio", alpha=0, min_relevance=1, fields=["title", "category"]))


def test_a_request_with_its_own_vector_or_like_has_no_floor(shops):
    vector = load_encoder(MODEL).encode_query("qwrtplkjh").tolist()
    assert len(search_ids(shops, "qwrtplkjh", vector=vector)) == 100
    assert search_ids(shops, None, like="1") == search_ids(shops, None, like="1", min_relevance=0) != []


def test_all_matches_of_a_lexical_query_pass(shops):
    expected = [doc for doc, product in enumerate(PRODUCTS) if product["category"] == "audio"]
    assert sorted(search_ids(shops, "qwrtplkjh", lexical={"term": {"category": "audio"}})) == expected
    assert "shoe" in get_titles(search_ids(shops, "sneakers", lexical={"match_none": {}}))[0]


def test_profiles_and_pins(shops):
    shops.save_profile("shop", "off", {"hybrid": {"min_relevance": 0}})
    shops.save_profile("shop", "pins", {"curations": [{"query": "qwrtplkjh", "pinned": ["7"]}]})
    body = {"query": {"hybrid": {"text": "qwrtplkjh"}}}
    assert shops.search("shop", body | {"ranking_profile": "off"}).total == 100
    assert [hit.id for hit in shops.search("shop", body | {"ranking_profile": "pins"}).hits] == ["7"]
    with pytest.raises(InvalidRequest, match=r"\[min_relevance\] must be between 0 and 1"):
        shops.search("shop", "fan", min_relevance=2)


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_explain_shows_the_evidence(shops, alpha):
    body = {"query": {"hybrid": {"text": "gaming laptop", "alpha": alpha}}, "explain": True, "size": 50}
    for hit in shops.search("shop", body).hits:
        assert_explanation_consistent(hit.explanation)
        floor = hit.explanation.details[-1]
        evidence, *required = floor.details
        assert evidence.value == pytest.approx(np.mean([part.value for part in evidence.details]))
        actual = hit.breakdown.cosine if "paraphrase" in floor.description else evidence.value
        assert actual >= max(threshold.value for threshold in required)
    [rejected, *_] = set(search_ids(shops, "gaming laptop", alpha=alpha, min_relevance=0)).difference(
        search_ids(shops, "gaming laptop", alpha=alpha)
    )
    assert shops.explain("shop", str(rejected), body) is None


def test_the_floor_adds_no_round_trip(shops, monkeypatch):
    monkeypatch.setattr(phases, "run_in_parallel", lambda first, second: (first(), second()))  # for exact counts
    shards = PicklingShards([shard.get_snapshot() for shard in shops.get_index("history").shards])
    response = phases.search(shards, parse_request({"query": {"hybrid": {"text": "gaming laptop"}}}), shops.models)
    assert shards.round_trip_count == 4
    assert [int(hit.id) for hit in response.hits] == search_ids(shops, "gaming laptop")[:10]


def test_a_document_with_all_words_needs_no_cosine(shops, monkeypatch):
    cosine_counts, compute_cosines = [], dense.compute_cosines
    monkeypatch.setattr(
        dense,
        "compute_cosines",
        lambda *arguments: cosine_counts.append(len(arguments[2])) or compute_cosines(*arguments),
    )
    body = {"query": {"hybrid": {"text": "fan", "depth": 1, "min_lexical": 0}}, "sort": ["price"]}
    assert shops.search("shop", body).total > 10
    assert max(cosine_counts) <= 2, "only the top hit of each retriever"


def test_many_full_matches_exclude_the_partial_ones(engine):
    create_index(engine, "shop")
    partial_titles = ["Cat Litter Scooper", "Rope Ball Toy for Dogs and Cats", "Millet Seeds Bird Food"]
    flavours = ["Tuna", "Chicken", "Salmon", "Lamb", "Beef", "Duck", "Turkey", "Mackerel", "Sardine", "Liver"]
    titles = [f"{kind} Cat Food, {flavour}" for flavour in flavours for kind in ("Dry", "Wet", "Adult", "Senior")]
    engine.upsert("shop", [{"_id": str(doc), "title": title} for doc, title in enumerate(partial_titles + titles)])
    assert sorted(search_ids(engine, "cat food")) == list(range(3, 43))
