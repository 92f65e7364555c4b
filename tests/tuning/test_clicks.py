from collections import Counter

import numpy as np
import pytest
from support.judged_shop import create_shop_index, generate_queries, judge_by_settings

from alphafuse import Engine, InvalidRequest
from alphafuse.examples import click_models
from alphafuse.examples.click_models import CLICK_MODELS
from alphafuse.examples.simulated_log import replace_grades, simulate_log
from alphafuse.tuning.clicks import table
from alphafuse.tuning.clicks.judgments import ClickJudgments
from alphafuse.tuning.intervals import compare_paired
from alphafuse.tuning.results import JudgedQuery, parse_judged_queries

PRODUCTS = tuple("abcdefgh")
ORDERS = [PRODUCTS, PRODUCTS[::-1], PRODUCTS[3:] + PRODUCTS[:3]]
parametrize_click_models = pytest.mark.parametrize("model", CLICK_MODELS)


def simulate_judgments(model, orders, get_grade, seed=0, search_count=4_000):
    queries = [JudgedQuery(text=f"query {index}") for index in range(40)]
    rankings = [[order] * len(queries) for order in orders]
    log = simulate_log(replace_grades(queries, rankings, get_grade), rankings, search_count, CLICK_MODELS[model], seed)
    return ClickJudgments(log, [], 10)


def compare_orders(judgments, before, after):
    def score_order(order):
        queries = judgments.queries
        return np.array([judgments.score_grades(q, np.array([q.grades[hit] for hit in order])) for q in queries])

    gain, query_count = compare_paired(score_order(before), score_order(after)), len(judgments.queries)
    return gain, judgments.review_gain(gain, judgments.queries, [before] * query_count, [after] * query_count)[0]


@parametrize_click_models
def test_propensities_are_recovered(model, monkeypatch):
    monkeypatch.setattr(click_models, "CASCADE_PERSISTENCE", 1 - 1e-9)
    summary = simulate_judgments(model, ORDERS, np.random.default_rng(0).random, search_count=40_000).summary
    positions = np.arange(1, 9)
    expected = np.ones(8) if model == "cascade" else 1 / positions
    assert summary.propensities[:5] == pytest.approx(expected[:5], rel=0.12)
    assert summary.continuation == pytest.approx(0 if model == "cascade" else 1, abs=0.05)
    assert (summary.searches, summary.queries, summary.limitation) == (40_000, 40, "")


@parametrize_click_models
def test_clicks_by_position_alone_support_no_conclusion(model):
    for seed in range(4):
        assert "cannot separate" in simulate_judgments(model, ORDERS[:1], lambda: 0.3, seed).summary.limitation
        assert "Position alone" in simulate_judgments(model, ORDERS, lambda: 0.3, seed).summary.limitation


@parametrize_click_models
def test_a_ranking_does_not_win_for_making_or_avoiding_the_log(model):
    """One order makes most of the log, and the products' attractiveness is unrelated to any order."""
    comparisons = [
        compare_orders(
            simulate_judgments(model, ORDERS[:1] * 3 + ORDERS[1:], np.random.default_rng(seed).random, seed),
            *ORDERS[:2],
        )
        for seed in range(12)
    ]
    assert abs(np.mean([reviewed.difference for _, reviewed in comparisons])) < 0.015
    assert Counter(reviewed.outcome for _, reviewed in comparisons)["inconclusive"] >= 11
    assert all(reviewed.low < gain.low and reviewed.high > gain.high for gain, reviewed in comparisons)


def test_unshown_products_are_unknown():
    grades = iter([1, 1, 0, 0, 0, 0, 0, 0] * 1_000)
    judgments = simulate_judgments("position-based", [PRODUCTS], grades.__next__)
    query = judgments.queries[0]
    logged_grades = np.array([query.grades[hit] for hit in PRODUCTS])
    with_unknown = np.insert(logged_grades, [0, 0, 3], np.nan)
    assert judgments.score_grades(query, with_unknown) == pytest.approx(judgments.score_grades(query, logged_grades))
    # The shown products that a ranking lacks count as if they followed in random order.
    rotations = [np.concatenate([logged_grades[:2], np.roll(logged_grades[2:], shift)]) for shift in range(6)]
    expected = judgments.score_grades(query, np.array(rotations)).mean()
    assert judgments.score_grades(query, np.append(logged_grades[:2], -1)) == pytest.approx(expected)


def test_a_ranking_does_not_win_by_burying_the_shown_products():
    queries = [JudgedQuery(text=f"query {index}", grades={"b": 1, "c": 1}) for index in range(30)]
    orders = PRODUCTS, ("b", "a", "d", "c", "f", "e", "h", "g"), ("c", "b", "e", "a", "d", "g", "f", "h")
    log = simulate_log(queries, [[order] * 30 for order in orders], 9_000, CLICK_MODELS["position-based"], 0)
    judgments, ideal = ClickJudgments(log, [], 10), ("b", "c", "a", *PRODUCTS[3:])
    gain, reviewed = compare_orders(judgments, PRODUCTS, ideal)
    assert reviewed.outcome == "better"
    buried = (*(f"unshown {index}" for index in range(10)), *ideal)
    reviewed, reason = judgments.review_gain(gain, judgments.queries, [PRODUCTS] * 30, [buried] * 30)
    assert reviewed.outcome == "inconclusive" and "never shown" in reason


def test_the_table_is_the_same_when_it_is_summed_in_batches(monkeypatch):
    queries = [JudgedQuery(text=text, grades={"a": 1}) for text in ("Fan", "fan ", "kettle")]
    log = simulate_log(queries, [[order] * 3 for order in ORDERS], 300, CLICK_MODELS["position-based"], 0)
    expected = table.ClickTable.from_searches(log)
    monkeypatch.setattr(table, "_FLUSH_SIZE", 200)
    actual = table.ClickTable.from_searches(log)
    assert actual.texts == ["Fan", "kettle"] and actual.impressions.sum() == 300 * len(PRODUCTS)
    assert (actual.clicks != expected.clicks).nnz == (actual.impressions != expected.impressions).nnz == 0


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("clicks")) as engine:
        create_shop_index(engine)
        yield engine


@pytest.fixture(scope="module")
def simulate_shop_log(shop):
    """The judgments favour alpha 0.8. Returns them, and the arguments of an experiment on their clicks."""
    queries = list({query["text"]: query for query in generate_queries(40)}.values())
    judged = parse_judged_queries(judge_by_settings(shop, queries, alpha=0.8))

    def simulate(model, alphas):
        evaluations = [shop.evaluate("shop", judged, hits=10, alpha=alpha) for alpha in alphas]
        rankings = [[result.ids for result in evaluation.per_query] for evaluation in evaluations]
        log = simulate_log(judged, rankings, 30_000, CLICK_MODELS[model], 0)
        return judged, {"queries": [query | {"grades": {}} for query in queries], "clicks": log}

    return simulate


@parametrize_click_models
def test_tune_finds_the_best_alpha_from_clicks(shop, simulate_shop_log, model):
    judged, arguments = simulate_shop_log(model, (0.1, 0.5, 1.0))
    tuning = shop.tune("shop", **arguments)
    assert tuning.gain.outcome == "better"
    assert shop.evaluate("shop", judged, alpha=tuning.best_alpha).metrics["ndcg@10"] > 0.99
    evaluation = shop.evaluate("shop", alpha=0.8, **arguments)
    assert evaluation.metrics["ndcg@10"] == pytest.approx(tuning.curve[80].value, abs=1e-6)
    assert evaluation.gain.before == pytest.approx(tuning.curve[50].value, abs=1e-6)
    assert evaluation.gain.outcome == "better" and set(evaluation.metrics) == {"ndcg@10", "judged@10"}


def test_a_log_of_one_ranking_changes_nothing(shop, simulate_shop_log):
    _, arguments = simulate_shop_log("position-based", (0.8,))
    tuning, training = shop.tune("shop", **arguments), shop.train("shop", **arguments)
    for result in (tuning, training):
        assert result.gain.outcome == "inconclusive" and "interleaved experiment" in result.verdict
        assert not result.profile.get("hybrid") and "ranker" not in result.profile
    assert tuning.changes == training.kept == ()


@pytest.mark.parametrize(
    ("hits", "clicked", "message"),
    [(["d1", "d2"], [], "no clicks"), (["d1", "d2"], ["d1", "d2"], "Every hit"), (["d1"], ["d1"], "Every hit")],
)
def test_a_degenerate_log_names_its_limitation(shop, hits, clicked, message):
    tuning = shop.tune(
        "shop", [{"text": "kaba", "vector": [1] * 6}], clicks=[{"text": "Kaba", "hits": hits, "clicked": clicked}]
    )
    assert tuning.gain.outcome == "inconclusive" and message in tuning.verdict


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clicks": []}, "no search with a text"),
        ({"clicks": {"text": "a"}}, "a list of searches"),
        ({"clicks": "missing.csv"}, "no such file"),
        ({"clicks": [{"text": "a", "hits": ["d1"], "clicked": ["d2"]}]}, r"clicks\[0\].*\[d2\]"),
        ({"clicks": [{"text": "a", "hits": ["d1", "d2"], "positions": [2, 1]}]}, "ascending"),
        ({"clicks": [{"text": "a", "hits": ["d1"], "count": 0}]}, r"\[count\]"),
        ({"clicks": [{"text": "a", "hits": ["other"]}]}, "none of the judged ids"),
        ({"clicks": [{"text": "a", "hits": ["d1"]}], "metric": "mrr"}, "must be ndcg"),
        ({"clicks": [{"text": "a", "hits": ["d1"]}], "queries": [{"text": "a", "grades": {"d1": 1}}]}, "either"),
    ],
)
def test_invalid_clicks_are_rejected(shop, arguments, message):
    with pytest.raises(InvalidRequest, match=message):
        shop.tune("shop", **arguments)
