import math

import pytest
from support.recorded import CASES, DEFINITION, DOCUMENTS, assert_matches_recording

from alphafuse.common.errors import InvalidRequest
from alphafuse.engine.engine import Engine
from alphafuse.index.columns import column

SUCCESS_CASES = [case for case in CASES if "error" not in case]


@pytest.fixture(scope="module", params=["one write", "a history of writes"])
def shop(request, tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("data")) as engine:
        engine.create_index("shop", DEFINITION)
        if request.param == "a history of writes":
            with (
                engine.get_index("shop").shards[0].maintenance.lock
            ):  # blocks merges, so that segments, deletions and patches remain
                engine.upsert("shop", [doc | {"price": 1, "tags": ["old"]} for doc in DOCUMENTS[:100]])
                engine.upsert("shop", [doc | {"name": "laptop laptop"} for doc in DOCUMENTS[100:200]])
                engine.upsert("shop", [*DOCUMENTS[150:], DOCUMENTS[0] | {"_id": "gone"}])
                engine.delete("shop", ["gone"])
                engine.upsert("shop", DOCUMENTS)
                yield engine
        else:
            engine.upsert("shop", DOCUMENTS)
            yield engine


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_agrees_with_opensearch(shop, case):
    if "error" in case:
        with pytest.raises(InvalidRequest):
            shop.search("shop", case["body"])
    else:
        assert_matches_recording(shop.search("shop", case["body"]), case)


def test_blockwise_rule_evaluation_matches_opensearch(shop, monkeypatch):
    monkeypatch.setattr(column, "_BLOCK_SIZE", 7)
    for case in SUCCESS_CASES:
        assert_matches_recording(shop.search("shop", case["body"]), case)


def assert_explanation_consistent(explanation):
    operators = {"sum": sum, "product": math.prod, "max": max, "min": min}
    if explanation.operator in operators:
        expected = operators[explanation.operator](detail.value for detail in explanation.details)
        assert explanation.value == pytest.approx(expected, rel=1e-6), explanation
    for detail in explanation.details:
        assert_explanation_consistent(detail)


def test_explanations_equal_scores_and_are_consistent(shop):
    for case in SUCCESS_CASES:
        for hit in shop.search("shop", case["body"] | {"explain": True, "size": 3}).hits:
            assert hit.explanation.value == hit.score, case["name"]
            assert_explanation_consistent(hit.explanation)
