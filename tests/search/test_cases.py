"""Model-labelled shopper queries, each on a small catalogue that is loaded and searched with no options."""

import json
from pathlib import Path

import pytest

from alphafuse import Engine, load_catalogue

CASES = [
    json.loads(line)
    for path in sorted((Path(__file__).parent / "cases").glob("*.jsonl"))
    for line in path.read_text("utf-8").splitlines()
]


@pytest.fixture(scope="module")
def shared_engine(tmp_path_factory):
    """One engine for all cases, so that each model is loaded once."""
    with Engine(tmp_path_factory.mktemp("cases")) as engine:
        yield engine


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}: {case['query']}")
def test_default_search_returns_the_expected_hits(shared_engine, tmp_path, case):
    path, index_name = tmp_path / "catalogue.jsonl", f"case-{CASES.index(case)}"
    path.write_text("\n".join(map(json.dumps, case["documents"])))
    load_catalogue(shared_engine, index_name, path)
    response = shared_engine.search(index_name, case["query"], alpha=case["alpha"])
    hit_ids = [hit.id for hit in response.hits]
    if "expected_first" in case:
        assert hit_ids[:1] == [case["expected_first"]]
    if "expected_total" in case:
        assert response.total == case["expected_total"]
    assert set(hit_ids).isdisjoint(case.get("expected_absent", ()))
    assert set(hit_ids).issuperset(case.get("expected_present", ()))
