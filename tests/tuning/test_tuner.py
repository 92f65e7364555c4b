import asyncio

import numpy as np
import pytest
from support.grpc_server import start_test_server
from support.judged_shop import DEFINITION, create_shop_index, generate_queries, judge_by_settings

from alphafuse import AsyncClient, Client, InvalidRequest
from alphafuse.tuning import fitting
from alphafuse.tuning.report import render_html_report

POPULARITY = {"field_value_factor": {"field": "sales", "modifier": "log1p"}}
BOUNDED_RULES = {"functions": [{"weight": 1}, {**POPULARITY, "weight": 0.1}], "score_mode": "sum"}
SCORE_DEPENDENT_RULES = [{"script_score": {"script": "Math.abs(_score - 0.6) + doc['sales'].value / 100.0"}}]


@pytest.fixture
def shop(engine):
    create_shop_index(engine)
    return engine


def evaluate_metric(engine, queries, metric="ndcg", k=10, **options):
    return engine.evaluate("shop", queries, k=k, **options).metrics[f"{metric}@{k}"]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"rules": BOUNDED_RULES, "exponent": 3, "metric": "map", "k": 25},
        {"rules": {"functions": [POPULARITY], "boost_mode": "replace"}, "metric": "mrr"},
        {"rules": {**BOUNDED_RULES, "min_score": 0.7}, "metric": "precision"},
        {"rules": SCORE_DEPENDENT_RULES},
        {"min_similarity": 0.8, "min_lexical": 0.9, "depth": 4, "metric": "recall"},
        {"method": "rrf", "alpha": 0.333},
    ],
)
def test_every_point_equals_live_searches(shop, keys):
    queries = generate_queries(3)
    tuning = shop.tune("shop", queries, **keys)
    assert [point.alpha for point in tuning.curve] == [step / 100 for step in range(101)]
    expected = [evaluate_metric(shop, queries, **keys | {"alpha": point.alpha}) for point in tuning.curve]
    assert [point.value for point in tuning.curve] == pytest.approx(expected, abs=1e-6)
    assert expected[round(tuning.best_alpha * 100)] == pytest.approx(max(expected), abs=1e-6)
    assert tuning.baselines["present"] == pytest.approx(evaluate_metric(shop, queries, **keys), abs=1e-6)
    for curve in tuning.curves:
        name = curve.normalization
        curve_options = keys | ({"method": name} if name == "rrf" else {"method": "blend", "normalization": name})
        expected = [
            evaluate_metric(shop, queries, **curve_options | {"alpha": step / 100}) for step in range(0, 101, 25)
        ]
        assert curve.values[::25] == pytest.approx(expected, abs=1e-6)


def test_sweep_applies_ranking_profile(shop):
    queries = generate_queries(3)
    queries[1]["text"] = "acme kaba"
    top_id, *_ = (hit.id for hit in shop.search("shop", queries[0]["text"], vector=queries[0]["vector"]).hits)
    queries[0]["grades"] |= {top_id: 3, "d149": 2}
    curation = {"query": queries[0]["text"], "pinned": ["d149"], "hidden": [top_id]}
    profile = {
        "hybrid": {"k1": 0.4},
        "alpha_by_kind": {"brand": 0.123},
        "rules": BOUNDED_RULES,
        "curations": [curation],
    }
    shop.save_profile("shop", "shelf", profile, default=True)
    tuning = shop.tune("shop", queries)
    expected = [evaluate_metric(shop, queries, alpha=point.alpha) for point in tuning.curve[::10]]
    assert [point.value for point in tuning.curve[::10]] == pytest.approx(expected, abs=1e-6)
    assert tuning.baselines["present"] == pytest.approx(evaluate_metric(shop, queries), abs=1e-6)
    assert tuning.baselines["no_rules"] == pytest.approx(evaluate_metric(shop, queries, rules=[]), abs=1e-6)
    assert tuning.profile["curations"] == [curation]
    assert tuning.profile["hybrid"]["k1"] == 0.4


def test_sweep_applies_reranking(shop):
    queries, keys = generate_queries(2), {"rerank": {"window": 5}}
    tuning = shop.tune("shop", queries, **keys)
    expected = [evaluate_metric(shop, queries, alpha=point.alpha, **keys) for point in tuning.curve[::20]]
    assert [point.value for point in tuning.curve[::20]] == pytest.approx(expected, abs=1e-6)
    assert tuning.curve != shop.tune("shop", queries).curve


def test_a_real_gain_is_found_and_can_be_saved(shop):
    queries = judge_by_settings(shop, generate_queries(40), alpha=0.85)
    tuning = shop.tune("shop", queries)
    assert tuning.best_alpha == pytest.approx(0.85, abs=0.02)
    assert 0.5 < tuning.plateau_low <= tuning.best_alpha <= tuning.plateau_high
    assert tuning.gain.outcome == "better"
    assert 0 < tuning.gain.low < tuning.gain.difference < tuning.gain.high
    assert tuning.wins[0].after - tuning.wins[0].before > tuning.gain.difference
    shop.save_profile("shop", "tuned", tuning.profile)
    assert evaluate_metric(shop, queries, ranking_profile="tuned") == pytest.approx(1)


def test_random_grades_rarely_show_a_gain(shop):
    def mix_query_kinds(queries):
        return queries[::2] + [query | {"text": f"acme {query['text']}"} for query in queries[1::2]]

    tunings = [shop.tune("shop", mix_query_kinds(generate_queries(16, seed))) for seed in range(100)]
    assert sum(tuning.gain.outcome == "better" for tuning in tunings) <= 10
    # On the training queries, the same alphas show a gain.
    assert np.mean([tuning.curves[0].best_value - tuning.baselines["present"] for tuning in tunings]) > 0.01
    assert abs(np.mean([tuning.gain.difference for tuning in tunings])) < 0.005


@pytest.mark.parametrize("count", [1, 2, 9])
def test_few_queries_give_a_curve_and_an_inconclusive_gain(shop, count):
    tuning = shop.tune("shop", judge_by_settings(shop, generate_queries(count), alpha=1), joint=True)
    assert max(point.value for point in tuning.curve) == pytest.approx(1)
    assert tuning.gain.outcome == "inconclusive"
    assert "Too few queries" in tuning.verdict
    assert "<polyline" in render_html_report(tuning, "shop")


@pytest.mark.parametrize("one_split", [False, True])
def test_joint_tuning_recovers_boosts_and_tunable_parameters(shop, monkeypatch, one_split):
    if one_split:
        monkeypatch.setattr(fitting, "_MIN_QUERIES_FOR_SINGLE_SPLIT", 30)
    true_rules = {"functions": [{"weight": 1}, {**POPULARITY, "weight": 0.3}], "score_mode": "sum"}
    tunable_rules = {"functions": [{"weight": 1}, {**POPULARITY, "weight": {"tune": [0, 1]}}], "score_mode": "sum"}
    queries = judge_by_settings(shop, generate_queries(30), alpha=0.3, fields=["title^0.1", "notes"], rules=true_rules)
    tuning = shop.tune("shop", queries, joint=True, rules=tunable_rules)
    assert tuning.gain.outcome == tuning.rules_effect.outcome == "better"
    assert tuning.gain.queries == (15 if one_split else 30)
    assert tuning.baselines["present"] == pytest.approx(evaluate_metric(shop, queries, rules=tunable_rules), abs=1e-6)
    assert {"rules functions[1].weight"} < {change.name for change in tuning.changes}
    title, notes = (float(field.partition("^")[2]) for field in tuning.profile["hybrid"]["fields"])
    assert title < notes
    shop.save_profile("shop", "tuned", tuning.profile)
    assert evaluate_metric(shop, queries, ranking_profile="tuned") > 0.9
    points = tuning.tuned_curve[::25]
    expected = [evaluate_metric(shop, queries, ranking_profile="tuned", alpha=point.alpha) for point in points]
    assert [point.value for point in points] == pytest.approx(expected, abs=1e-6)
    assert tuning.tuned_plateau_low <= tuning.profile["hybrid"]["alpha"] <= tuning.tuned_plateau_high


def test_rules_that_lower_the_metric_are_reported(shop):
    queries = judge_by_settings(shop, generate_queries(20))
    effect = shop.tune("shop", queries, rules=[POPULARITY]).rules_effect
    assert (effect.outcome, effect.before) == ("worse", pytest.approx(1))
    assert effect.after == pytest.approx(evaluate_metric(shop, queries, rules=[POPULARITY]), abs=1e-6)


def test_alpha_by_kind_is_used_only_when_it_improves_the_metric(shop):
    branded = [query | {"text": f"acme {query['text']}", "label": "a"} for query in generate_queries(20, seed=1)]
    others = judge_by_settings(shop, [query | {"label": "b"} for query in generate_queries(20)], alpha=0.9)
    queries = judge_by_settings(shop, branded, alpha=0.1) + others
    tuning = shop.tune("shop", queries)
    assert tuning.kinds_gain.outcome == tuning.labels_gain.outcome == "better"
    assert [(group.name, group.queries) for group in tuning.kinds] == [("brand", 20), ("keywords", 20)]
    assert [group.best_alpha for group in tuning.labels] == pytest.approx([0.1, 0.9], abs=0.1)
    shop.save_profile("shop", "tuned", tuning.profile)
    assert evaluate_metric(shop, queries, ranking_profile="tuned") > 0.98
    assert "alpha_by_kind" not in shop.tune("shop", judge_by_settings(shop, branded, alpha=0.9) + others).profile


def test_an_index_with_no_vectors_has_a_flat_curve(engine):
    engine.create_index("shop", {"mappings": DEFINITION["mappings"], "embedding": False})
    engine.upsert("shop", [{"_id": "a", "title": "fan"}, {"_id": "b", "title": "big fan"}])
    queries = [{"text": "fan", "grades": {"b": 1}}, {"text": "", "grades": {"a": 1}}]
    tuning = engine.tune("shop", queries)
    assert [point.value for point in tuning.curve] == pytest.approx([evaluate_metric(engine, queries)] * 101)
    assert "no vectors" in tuning.warnings[-1]


def test_report_escapes_html(shop):
    queries = [query | {"text": f"<script>{query['text']}", "label": "<img>"} for query in generate_queries(12)]
    report = render_html_report(shop.tune("shop", judge_by_settings(shop, queries, alpha=1)), "<u>")
    assert "&lt;script&gt;" in report
    assert "&lt;img&gt;" in report
    assert not any(markup in report for markup in ("<script", "<img", "<u>", "src=", "href="))


def test_clients_match_the_engine(shop):
    queries = [query | {"label": "mine"} for query in generate_queries(12)]
    tunable_rules = [{**POPULARITY, "weight": {"tune": [0.5, 1]}}]
    keys = {"k": 5, "alpha": 0, "rules": tunable_rules, "ranking_profile": ""}

    async def evaluate(address):
        async with AsyncClient(address) as client:
            return await client.evaluate("shop", queries, hits=3, **keys)

    with start_test_server(shop) as address, Client(address) as client:
        assert client.tune("shop", queries, metric="map", **keys) == shop.tune("shop", queries, metric="map", **keys)
        assert client.tune("shop", queries[:1]) == shop.tune("shop", queries[:1])
        assert asyncio.run(evaluate(address)) == shop.evaluate("shop", queries, hits=3, **keys)
        with pytest.raises(InvalidRequest, match="unknown metric"):
            client.tune("shop", queries, metric="f1")
        with pytest.raises(InvalidRequest, match="no judgments"):
            client.evaluate("shop", [])
