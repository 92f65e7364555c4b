import io

import pytest
import pytrec_eval
from support.judged_shop import create_shop_index, generate_queries

from alphafuse import InvalidRequest, NotFound
from alphafuse.tuning.files import write_run


@pytest.fixture
def shop(engine):
    create_shop_index(engine)
    return engine


@pytest.mark.parametrize("k", [1, 10, 50])
@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_metrics_equal_trec_eval_on_the_written_run(shop, k, alpha):
    queries = generate_queries(20)
    queries[0]["grades"] |= {"gone": 3, "d1": -1}
    queries[1]["grades"] = {"d1": 0}
    evaluation = shop.evaluate("shop", queries, k=k, hits=k, alpha=alpha)
    write_run(evaluation, run := io.StringIO())
    names = {"ndcg": f"ndcg_cut_{k}", "mrr": "recip_rank", "map": f"map_cut_{k}", "recall": f"recall_{k}"}
    names["precision"] = f"P_{k}"
    evaluator = pytrec_eval.RelevanceEvaluator(
        {judged_query["id"]: judged_query["grades"] for judged_query in queries}, set(names.values())
    )
    expected = evaluator.evaluate(pytrec_eval.parse_run(run.getvalue().splitlines()))
    for metric_name, trec_name in names.items():
        values = [expected[query.id][trec_name] for query in evaluation.per_query]
        assert [query.metrics[f"{metric_name}@{k}"] for query in evaluation.per_query] == pytest.approx(
            values, abs=1e-9
        )
        assert evaluation.metrics[f"{metric_name}@{k}"] == pytest.approx(sum(values) / 20, abs=1e-9)


def test_gaps_in_the_judgments_are_reported(shop):
    vector = [1, 0, 0, 0, 0, 0]
    top_id = shop.search("shop", "kaba", vector=vector).hits[0].id
    queries = [
        {"text": "kaba", "vector": vector, "grades": {top_id: 1, "gone": 1}},
        {"text": "lodo", "vector": vector, "grades": {top_id: 0}},
        {"text": "mifi", "vector": vector},
    ]
    evaluation = shop.evaluate("shop", queries)
    assert (evaluation.queries, evaluation.unknown_ids) == (2, ("gone",))
    assert evaluation.per_query[0].metrics["recall@10"] == 0.5
    assert evaluation.per_query[0].metrics["judged@10"] == 0.1
    for warning, expected_text in zip(
        evaluation.warnings, ["[gone]", "no judgments: 1", "[lodo]", "Thin"], strict=True
    ):
        assert expected_text in warning


def test_a_query_with_no_hits_scores_zero(shop):
    queries = [{"text": "xxxxxxxx", "grades": {"d1": 1}}]
    assert set(shop.evaluate("shop", queries, alpha=0).metrics.values()) == {0}


@pytest.mark.parametrize("method", ["evaluate", "tune"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"queries": []}, "no judgments"),
        ({"queries": [{"text": "a", "grades": {"7": 1}}]}, r"such as \[7\], is in the index, whose ids look like \[d"),
        ({"queries": [{"text": "a", "grade": {}}]}, r"queries\[0\].*grade"),
        ({"queries": [{"text": "a", "grades": {"d1": float("nan")}}]}, "the grade of d1"),
        ({"queries": [{"text": "a", "grades": {"d1": 1}}]}, "no model"),
        ({"k": 0}, r"\[k\] must be between 1 and 1000"),
        ({"alpha": 2}, "alpha"),
        ({"alpah": 1}, "did you mean"),
        ({"rules": [{"weight": {"tune": [1]}}]}, r"\[0\].weight: write a number to tune"),
        ({"rules": [{"weight": {"tune": [2, 1]}}]}, "from low to high"),
        ({"rules": [{"weight": {"tune": [-1, 1], "start": 1}}]}, "weight"),
        ({"ranking_profile": "none"}, "no such ranking profile"),
    ],
)
def test_invalid_input_error_names_the_cause(engine, method, options, message):
    create_shop_index(engine, 4)
    with pytest.raises((InvalidRequest, NotFound), match=message):
        getattr(engine, method)("shop", **{"queries": generate_queries(2, document_count=40), **options})
