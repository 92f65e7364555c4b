"""Requests and responses recorded from a real OpenSearch."""

import json
from pathlib import Path

import pytest

CONFORMANCE_DIRECTORY = Path(__file__).parents[1] / "conformance"
DEFINITION = json.loads((CONFORMANCE_DIRECTORY / "index.json").read_text()) | {"embedding": False}
DOCUMENTS = [
    {"_id": row["_id"], **row["_source"]} for row in map(json.loads, (CONFORMANCE_DIRECTORY / "docs.jsonl").open())
]
CASES = [json.loads(line) for line in (CONFORMANCE_DIRECTORY / "cases.jsonl").open()]


def assert_matches_recording(response, case):
    """Documents whose scores are equal within the tolerance may be in any order."""
    expected = dict(case["hits"])
    assert response.total == case["total"]
    assert [hit.score for hit in response.hits] == pytest.approx(list(expected.values()), rel=1e-5, abs=1e-7)
    last_score = case["hits"][-1][1] if case["hits"] else None
    for hit in response.hits:
        assert hit.score == pytest.approx(expected.get(hit.id, last_score), rel=1e-5, abs=1e-7)
    if len(expected) == case["total"]:
        assert {hit.id for hit in response.hits} == expected.keys()
