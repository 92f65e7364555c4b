import random

import pytest
from rapidfuzz.distance import OSA, Levenshtein

from alphafuse.retrievers.fuzzy import FuzzyTermIndex, find_fuzzy_terms


@pytest.mark.parametrize("mapping", [{"type": "keyword"}, {"type": "text", "analyzer": "keyword"}])
def test_fuzzy_lookup_matches_linear_scan(engine, mapping):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcde!` é风😀", k=rng.randint(0, 6))) for _ in range(2200)]
    engine.create_index("shop", {"mappings": {"properties": {"name": mapping}}, "embedding": False})
    engine.upsert("shop", [{"_id": str(index), "name": word} for index, word in enumerate(words[200:])])
    snapshot = engine.get_index("shop").shards[0].get_snapshot()
    for word in words[:200]:
        max_edits, prefix_length = rng.randint(1, 2), rng.randint(0, 1)
        expected = {
            term
            for term in words[200:]
            if term.startswith(word[:prefix_length]) and OSA.distance(word, term) <= max_edits
        }
        matches = find_fuzzy_terms(snapshot, "name", word, max_edits, prefix_length, True, len(words))
        assert {term for _, term in matches} == expected


@pytest.mark.parametrize("alphabet", ["abcz", "aAá1!风"])  # several of these are equal modulo 32
@pytest.mark.parametrize("metric", [OSA, Levenshtein])
def test_fuzzy_term_index_matches_linear_scan(alphabet, metric):
    rng = random.Random(1)
    terms = sorted({"".join(rng.choices(alphabet, k=rng.randint(0, 9))) for _ in range(2000)} | {"a" * 30, "a" * 31})
    index = FuzzyTermIndex.from_vocabulary(terms)
    for word in [*terms[::40], "a" * 30]:
        for max_edits in (0, 1, 2):
            distances = [(term, metric.distance(word, term), term_id) for term_id, term in enumerate(terms)]
            expected = [match for match in distances if match[1] <= max_edits]
            assert sorted(index.find_terms(word, max_edits, transpositions=metric is OSA)) == expected
    assert FuzzyTermIndex.from_vocabulary([]).find_terms("word", 2) == []
