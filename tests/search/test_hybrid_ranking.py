"""The engine against the brute-force ranking, on a seeded catalogue with a history of writes."""

import random

import numpy as np
import pytest
from support.brute_force import BruteForceRanker, apply_function_score, select_top_docs
from test_conformance import assert_explanation_consistent

from alphafuse.engine.engine import Engine
from alphafuse.retrievers import dense
from alphafuse.search.hybrid import candidates

WORDS = [
    f"{first}{second}" for first in ("ka", "lo", "mi", "nu", "po") for second in ("br", "ck", "dz", "ft", "gh", "x")
]
DOCUMENT_COUNT, DIMENSIONS = 3000, 16
DEFINITION = {
    "mappings": {
        "properties": {
            "title": {"type": "text", "analyzer": "product"},
            "text": {"type": "text", "analyzer": "product"},
            "category": {"type": "keyword"},
            "price": {"type": "double"},
            "sales": {"type": "long"},
        }
    },
    "embedding": {"dimensions": DIMENSIONS},
    "defaults": {"fields": ["title^3", "text"], "typos": False},
}
FUNCTIONS = [
    {"filter": {"term": {"category": "c1"}}, "weight": 1.5},
    {"field_value_factor": {"field": "sales", "modifier": "log1p", "missing": 0}, "weight": 0.25},
    {"gauss": {"price": {"origin": 30, "scale": 40}}, "filter": {"range": {"price": {"lt": 90}}}},
]
SCORE_MODES = ["multiply", "sum", "avg", "first", "max", "min"]
BOOST_MODES = ["multiply", "replace", "sum", "avg", "max", "min"]


def generate_phrase(rng, min_words, max_words):
    return " ".join(
        rng.choices(WORDS, [1 / (rank + 1) for rank in range(len(WORDS))], k=rng.randint(min_words, max_words))
    )


class ShopFixture:
    def __init__(self, engine):
        rng, numpy_rng = random.Random(1), np.random.default_rng(1)
        self.engine = engine
        self.vectors = (numpy_rng.normal(size=(DOCUMENT_COUNT, DIMENSIONS)) + 0.5) * (
            numpy_rng.random((DOCUMENT_COUNT, 1)) > 0.05
        )
        self.prices, self.sales = (
            numpy_rng.uniform(1, 120, DOCUMENT_COUNT).round(2),
            numpy_rng.zipf(1.5, DOCUMENT_COUNT) % 10**6,
        )
        self.categories = numpy_rng.integers(0, 4, DOCUMENT_COUNT)
        documents = [
            {
                "_id": str(doc),
                "title": generate_phrase(rng, 1, 5),
                "text": generate_phrase(rng, 0, 60),
                "category": f"c{self.categories[doc]}",
                "price": self.prices[doc],
                "sales": self.sales[doc],
                "_vector": self.vectors[doc] if self.vectors[doc].any() else None,
            }
            for doc in range(DOCUMENT_COUNT)
        ]
        engine.upsert("shop", [document | {"price": 1.0} for document in documents[:2000]])
        engine.upsert("shop", [document | {"title": "kabr", "_vector": [1] * 16} for document in documents[1800:2100]])
        engine.upsert("shop", [*documents, documents[0] | {"_id": "gone"}])
        engine.delete("shop", ["gone"])
        texts = {field: [[document[field]] for document in documents] for field in ("title", "text")}
        self.reference = BruteForceRanker(texts, {"title": 3, "text": 1}, self.vectors)

    def generate_query(self, seed, **settings):
        """Return a hybrid query, and every document's expected fused score."""
        rng = random.Random(seed)
        text, vector = generate_phrase(rng, 1, 3), np.random.default_rng(seed).normal(size=DIMENSIONS) + 0.5
        max_price = rng.choice([None, 60, 3, 1.1])
        hybrid = {"text": text, "vector": vector.tolist(), **settings}
        if max_price is not None:
            hybrid["filter"] = {"range": {"price": {"lte": max_price}}}
        allowed = None if max_price is None else self.prices <= max_price
        fused = self.reference.compute_fused_scores(
            self.reference.compute_bm25(text), self.reference.compute_cosines(vector), allowed, text=text, **settings
        )
        return {"hybrid": hybrid}, fused

    def evaluate_functions(self):
        return [
            (1.0, 1.5, self.categories == 1),
            (np.log10(1 + self.sales), 0.25, True),
            (0.5 ** (((self.prices - 30) / 40) ** 2), 1.0, self.prices < 90),
        ]

    def assert_ranking(self, query, expected):
        response = self.engine.search("shop", {"query": query, "size": 15})
        top_docs = select_top_docs(expected, ~np.isnan(expected), 15)
        scores = [hit.score for hit in response.hits]
        assert response.total == np.count_nonzero(~np.isnan(expected))
        assert scores == pytest.approx(expected[top_docs], rel=1e-4, abs=1e-5)
        assert scores == pytest.approx(expected[[int(hit.id) for hit in response.hits]], rel=1e-4, abs=1e-5)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("data")) as engine:
        engine.create_index("shop", DEFINITION)
        with engine.get_index("shop").shards[0].maintenance.lock:
            yield ShopFixture(engine)


@pytest.mark.parametrize(
    "method",
    [{}, {"normalization": "min_max"}, {"normalization": "z_score"}, {"normalization": "tmm"}, {"method": "rrf"}],
    ids=str,
)
def test_every_normalization_and_setting(shop, method):
    for seed in range(60):
        rng = random.Random(seed)
        options = {
            "alpha": rng.choice([0, 0.1, 0.7, 1]),
            "depth": rng.choice([1, 7, 400]),
            "min_lexical": rng.choice([0, 0.9]),
            "min_similarity": 0.6,
            "exponent": 4,
            "signals": rng.random() < 0.5,
            "signal_weights": {"trigrams": 2, "exact_title": 0, "accessory": rng.choice([0, 0.2, 1])},
        }
        settings = {key: value for key, value in options.items() if rng.random() < 0.4}
        shop.assert_ranking(*shop.generate_query(seed, **method, **settings))


@pytest.mark.parametrize("boost_mode", BOOST_MODES)
@pytest.mark.parametrize("score_mode", SCORE_MODES)
def test_rules_apply_to_every_match(shop, score_mode, boost_mode):
    for seed in range(8):
        hybrid, fused = shop.generate_query(seed)
        rules = {"query": hybrid, "functions": FUNCTIONS, "score_mode": score_mode, "boost_mode": boost_mode}
        shop.assert_ranking(
            {"function_score": rules}, apply_function_score(fused, shop.evaluate_functions(), score_mode, boost_mode)
        )


def test_a_script_may_prefer_low_scores(shop):
    for seed in range(8):
        hybrid, fused = shop.generate_query(seed)
        script = {"source": "(1.5 - _score) * Math.log(2 + doc['price'].value)"}
        shop.assert_ranking(
            {"script_score": {"query": hybrid, "script": script}}, (1.5 - fused) * np.log(2 + shop.prices)
        )


def test_nested_outer_clauses(shop):
    for seed in range(8):
        hybrid, _ = shop.generate_query(seed)
        hybrid["hybrid"].pop("filter", None)
        text, vector = hybrid["hybrid"]["text"], np.array(hybrid["hybrid"]["vector"])
        allowed = (shop.prices > 20) & (shop.categories != 2)
        fused = shop.reference.compute_fused_scores(
            shop.reference.compute_bm25(text), shop.reference.compute_cosines(vector), allowed, text=text
        )
        inner = apply_function_score(2 * fused, shop.evaluate_functions(), "sum")
        expected = np.where(inner >= 0.8, inner, np.nan) + 2 * 0.25 * (shop.sales >= 3)
        query = {
            "bool": {
                "must": {
                    "function_score": {"query": hybrid, "functions": FUNCTIONS, "score_mode": "sum", "min_score": 0.8}
                },
                "filter": {"range": {"price": {"gt": 20}}},
                "must_not": {"term": {"category": "c2"}},
                "should": {"range": {"sales": {"gte": 3, "boost": 0.25}}},
                "boost": 2,
            }
        }
        shop.assert_ranking(query, expected)


@pytest.mark.parametrize(("start", "max_computed_ratio"), [(0, 0.4), (40, 0.9)])
@pytest.mark.parametrize("max_single_pass_count", [0, DOCUMENT_COUNT])
def test_pruning_computes_fewer_scores_with_same_results(
    shop, monkeypatch, start, max_computed_ratio, max_single_pass_count
):
    exact_counts, compute_exact_scores = [], candidates.Candidates.compute_exact_scores

    def count_exact_scores(self, *arguments):
        bound_count = np.unpackbits(self._bound_flags).sum()
        compute_exact_scores(self, *arguments)
        exact_counts.append(int(bound_count - np.unpackbits(self._bound_flags).sum()))

    monkeypatch.setattr(candidates.Candidates, "compute_exact_scores", count_exact_scores)
    monkeypatch.setattr(candidates, "_MAX_SINGLE_PASS_COUNT", max_single_pass_count)
    bodies = [
        {
            "query": {"function_score": {"query": shop.generate_query(seed, min_lexical=0)[0], "functions": FUNCTIONS}},
            "from": start,
        }
        for seed in range(20)
    ]
    pruned = [shop.engine.search("shop", body).hits for body in bodies]
    with_pruning = sum(exact_counts)
    exact_counts.clear()
    monkeypatch.setattr(candidates, "_MIN_PRUNING_COUNT", DOCUMENT_COUNT)
    assert [shop.engine.search("shop", body).hits for body in bodies] == pruned
    assert with_pruning < max_computed_ratio * sum(exact_counts)


@pytest.mark.parametrize("settings", [{}, {"alpha": 0}, {"alpha": 1}, {"method": "rrf"}, {"exponent": 3}], ids=str)
def test_explanations_and_breakdowns_equal_the_scores(shop, settings):
    for seed in range(4):
        hybrid, fused = shop.generate_query(seed, **settings)
        query = {"function_score": {"query": hybrid, "functions": FUNCTIONS, "score_mode": "sum", "boost": 2}}
        for hit in shop.engine.search("shop", {"query": query, "explain": True}).hits:
            assert hit.explanation.value == hit.score
            assert hit.breakdown.fused == pytest.approx(fused[int(hit.id)], rel=1e-4, abs=1e-5)
            assert shop.engine.explain("shop", hit.id, {"query": query}).value == hit.score
            assert_explanation_consistent(hit.explanation)


def test_lexical_hits_join_the_neighbours_that_the_vector_index_found(shop, monkeypatch):
    search_nearest, text, exact_values = dense.search_nearest, WORDS[-1], []
    best_lexical_doc = int(shop.reference.compute_bm25(text).argmax())
    vector = shop.vectors[best_lexical_doc]

    def miss_the_nearest(snapshot, queries, k, accept_docs, *, exact, effort):
        exact_values.append(exact)
        [matches] = search_nearest(snapshot, queries, k + 1, accept_docs)
        return [matches if exact else matches.take_indices(matches.scores < 0.9999)]

    monkeypatch.setattr(dense, "search_nearest", miss_the_nearest)
    scores = shop.reference.compute_bm25(text), shop.reference.compute_cosines(vector)
    for exact in (False, True):
        query = {"hybrid": {"text": text, "vector": vector.tolist(), "exact": exact}}
        shop.assert_ranking(query, shop.reference.compute_fused_scores(*scores, text=text))
    assert exact_values == [False, True]
