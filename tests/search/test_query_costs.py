"""Repeated filters are cached, and worst-case requests use bounded memory and can be cancelled."""

import random
import tracemalloc
from itertools import count
from string import ascii_lowercase

import pytest

from alphafuse.common import limits
from alphafuse.common.deadline import call_is_active
from alphafuse.common.errors import DeadlineExceeded, InvalidRequest
from alphafuse.engine.engine import Engine
from alphafuse.retrievers import filters
from alphafuse.search.ranking import PlanScorer

DOCUMENT_COUNT = 5_000
CLAUSE_COUNT = limits.MAX_CLAUSES - 2
TYPES = {"text": "text", "long": "text", "code": "keyword", "price": "long", "day": "date"}
DEFINITION = {"mappings": {"properties": {name: {"type": kind} for name, kind in TYPES.items()}}, "embedding": False}
RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices(ascii_lowercase, k=8)) for _ in range(20 * DOCUMENT_COUNT)]
RANGES = [{"range": {"price": {"gte": -number}}} for number in range(CLAUSE_COUNT)]

WORST_CASE_QUERIES = {  # each with its number of matches
    "should": ({"bool": {"should": RANGES}}, DOCUMENT_COUNT),
    "must": ({"bool": {"must": RANGES}}, DOCUMENT_COUNT),
    "dis_max": ({"dis_max": {"queries": RANGES, "tie_breaker": 0.5}}, DOCUMENT_COUNT),
    "functions": (
        {"function_score": {"functions": [{"exp": {"price": {"origin": 0, "scale": 1e9}}}] * CLAUSE_COUNT}},
        DOCUMENT_COUNT,
    ),
    "words": ({"match": {"text": "a " * CLAUSE_COUNT}}, DOCUMENT_COUNT),
    "stars": ({"wildcard": {"code": "*a" * 499 + "*b"}}, 0),
    "question marks": ({"wildcard": {"code": "*?" * 499 + "*b"}}, 0),
    "phrase": ({"match_phrase": {"long": "a " * CLAUSE_COUNT}}, 2),
    "sloppy phrase": ({"match_phrase": {"long": {"query": "a " * CLAUSE_COUNT + "b", "slop": 2**31 - 1}}}, 2),
    "fuzzy": ({"match": {"text": {"query": " ".join(word[1:] for word in WORDS[:20]), "fuzziness": 1}}}, 1),
    "days": ({"terms": {"day": [f"{1000 + number}-01-01" for number in range(1_100)]}}, DOCUMENT_COUNT),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    documents = [
        {"_id": number, "text": " ".join(["a", *WORDS[20 * number : 20 * number + 20]]), "price": number}
        | {"day": "2026-01-01T12:00:00Z", "code": "a" * 1_200 + str(number % 50)}
        | ({"long": "a " * 4_200 + "b"} if number < 2 else {"long": "c " * 12_000} if number == 2 else {})
        for number in range(DOCUMENT_COUNT)
    ]
    with Engine(tmp_path_factory.mktemp("data")) as engine:
        engine.create_index("shop", DEFINITION)
        with engine.get_index("shop").shards[0].maintenance.lock:  # background work would count as memory
            engine.upsert("shop", documents)
            # So would JIT compilation.
            small = [{"match_phrase": {"long": "a a"}}, {"match": {"text": {"query": WORDS[0], "fuzziness": 1}}}]
            engine.search("shop", {"query": {"bool": {"should": {"dis_max": {"queries": small}}}}})
            yield engine


@pytest.mark.parametrize("name", WORST_CASE_QUERIES)
def test_memory_does_not_grow_with_clauses_times_documents(shop, name):
    query, total = WORST_CASE_QUERIES[name]
    tracemalloc.start()
    try:
        assert shop.search("shop", {"query": query}).total == total
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20  # every clause's matches together would be 230 MiB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["should", "must", "dis_max", "functions", "stars", "sloppy phrase", "fuzzy"])
def test_the_deadline_is_checked_while_scoring(shop, monkeypatch, name):
    """The caller disconnects right after binding, or during binding for the fuzzy query."""
    checks, scoring, matches = count(), [], PlanScorer.score_matches
    monkeypatch.setattr(PlanScorer, "score_matches", lambda *arguments: scoring.append(True) or matches(*arguments))
    shop.upsert("shop", [{"_id": name, "code": name}])  # so that nothing is cached
    token = call_is_active.set(lambda: next(checks) < 20 if name == "fuzzy" else not scoring)
    try:
        with pytest.raises(DeadlineExceeded):
            shop.search("shop", {"query": WORST_CASE_QUERIES[name][0]})
    finally:
        call_is_active.reset(token)
        shop.delete("shop", [name])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"bool": {"should": [{"match": {"text": "a " * CLAUSE_COUNT}}] * 17}}, "too many terms in one request"),
        ({"multi_match": {"query": "a " * 1_025, "fields": ["long"], "fuzziness": 1, "lenient": True}}, "fuzzy words"),
        ({"multi_match": {"query": "a", "fields": ["t*"] * 5_000}}, "too many field patterns"),
        ({"match_phrase": {"long": "c " * 1_000}}, r"repeats its words too often.*document \[2\]"),
    ],
)
def test_limits_apply_to_the_entire_request(shop, query, message):
    with pytest.raises(InvalidRequest, match=message):
        shop.search("shop", {"query": query})


@pytest.mark.parametrize("prices", [[1, 2], list(range(2, -2_000, -1))], ids=["short", "long"])
def test_filter_is_cached_until_its_field_changes(engine, monkeypatch, prices):
    calls, passing = [], filters.TermsFilter.match_values
    monkeypatch.setattr(filters.TermsFilter, "match_values", lambda *arguments: calls.append(1) or passing(*arguments))
    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", [{"_id": number, "text": "fan", "price": number, "code": "a"} for number in (1, 2, 3)])
    price_filter = {"terms": {"price": prices}}

    def get_totals():
        rules = {"function_score": {"functions": [{"filter": price_filter, "weight": 2}], "min_score": 2}}
        queries = [{"bool": {"filter": price_filter}}, {"hybrid": {"text": "fan", "filter": price_filter}}, rules]
        return {engine.search("shop", {"query": query}).total for query in queries}

    with engine.get_index("shop").shards[0].maintenance.lock:  # a merge would make new columns
        assert (get_totals(), get_totals(), len(calls)) == ({2}, {2}, 1)
        engine.update("shop", [{"_id": 1, "code": "b"}])
        assert (get_totals(), len(calls)) == ({2}, 1)
        engine.update("shop", [{"_id": 1, "price": 9}])
        assert (get_totals(), len(calls)) == ({1}, 3)  # the column, and its patches
