"""Tuning and training, and saving their results as ranking profiles."""

from itertools import combinations, islice

import pytest
from playwright.sync_api import expect
from support.judged_shop import WORDS

from .pages import (
    fill_and_wait,
    get_hit_ids,
    locate_hit,
    open_link,
    select_and_wait,
    upload_grades,
    wait_for_results,
)

TUNABLE_RULES = """// prefer low prices
{"score_mode": "sum", "functions": [
  {"script_score": {"script": {"source": "params.one / 2", "params": {"one": 1.0}}}},
  {"filter": {"range": {"price": {"lt": 30}}}, "weight": {"tune": [0, 10]}}
]}"""


@pytest.fixture(scope="module")
def price_grades(http):
    """For `words`: of each query's matches, those that cost under 30 are relevant."""
    queries = []
    for text in map(" ".join, islice(combinations(WORDS, 2), 0, None, 6)):
        body = {"query": {"match": {"title": text}}, "size": 50, "log": False}
        hits = http("POST", "/words/_search", body).json["hits"]["hits"]
        queries.append({"text": text, "grades": {hit["_id"]: int(hit["_source"]["price"] < 30) for hit in hits}})
    return queries


def load_grades(page, queries):
    open_link(page, f"index=words&q={queries[0]['text']}")
    expect(page.locator("#dense .empty")).to_contain_text("no model")
    rows = [f"{query['text']},{id},{grade}" for query in queries for id, grade in query["grades"].items()]
    upload_grades(page, "\n".join(["query,product,grade", *rows]))


def save_profile(page, name):
    page.fill("#profile-name", name)
    page.click("#save-profile")
    expect(page.locator("#tuning-status")).to_contain_text(f"profile “{name}”")
    wait_for_results(page)


def evaluate_profile(http, queries, name):
    return http("POST", "/words/_eval", {"queries": queries, "ranking_profile": name}).json["metrics"]["ndcg@10"]


def test_tuning_on_grades_and_saving_the_profile(page, http):
    locate_hit(page, "circulator").get_by_title("exact").click()
    page.click("#tune")
    expect(page.locator("#tuning-summary")).to_contain_text("Too few queries")
    assert len(page.get_attribute("#curve polyline", "points").split()) == 101
    assert len(page.get_attribute("#curve .confidence-band", "points").split()) == 202
    best = page.locator("#curve .point-label").text_content().removeprefix("tuned ")
    assert float(best) > 0.5  # Only the dense retriever finds the circulator.

    page.fill("#profile-name", "夏天/1")
    page.click("#save-profile")
    expect(page.locator("#profile")).to_have_value("夏天/1")
    expect(page.locator("#alpha-value")).to_have_text(best)
    expect(page.locator("#outdated")).to_be_hidden()
    assert http("GET", "/shop/_profiles").json["profiles"]["夏天/1"]["hybrid"]["alpha"] == float(best)
    locate_hit(page, "desk").get_by_title("exact").click()
    expect(page.locator("#outdated")).to_be_visible()


def test_saved_profile_shows_the_tuned_rules_and_matches_the_chart(page, http, price_grades):
    load_grades(page, price_grades)
    relevant_ids = {id for id, grade in price_grades[0]["grades"].items() if grade}
    for _ in range(2):  # The second pass replaces the profile, for which the editor then has a draft.
        fill_and_wait(page, "#rules", TUNABLE_RULES)
        assert not set(get_hit_ids(page, "final")[:4]) <= relevant_ids
        page.click("#tune")
        expect(page.locator("#tuning-summary.better")).to_be_visible()
        save_profile(page, "cheap")
        expect(page.locator("#rules")).to_have_value("")
        assert set(get_hit_ids(page, "final")[:4]) <= relevant_ids
    assert '"one":1.0' in http("GET", "/words/_profiles/cheap").text

    grid_lines = page.locator("#curve .grid").evaluate_all("lines => lines.map(line => line.y1.baseVal.value)")
    ticks = list(map(float, page.locator("#curve [text-anchor=end]").all_text_contents()))
    fraction = (float(page.get_attribute("#curve circle", "cy")) - grid_lines[0]) / (grid_lines[-1] - grid_lines[0])
    plotted_value = ticks[0] + fraction * (ticks[-1] - ticks[0])
    assert plotted_value == pytest.approx(evaluate_profile(http, price_grades, "cheap"), abs=1e-4)

    select_and_wait(page, "#profile", "")
    expect(page.locator("#rules")).to_have_value(TUNABLE_RULES)
    select_and_wait(page, "#profile", "cheap")
    expect(page.locator("#rules")).to_have_value("")


def test_training_shows_the_held_out_gain_and_saves_the_profile(page, http, price_grades):
    locate_hit(page, "desk").get_by_title("exact").click()
    page.click("#train")
    expect(page.locator("#tuning-summary")).to_contain_text("Too few distinct queries")
    expect(page.locator("#save")).to_be_hidden()

    load_grades(page, price_grades)
    fill_and_wait(page, "#rules", TUNABLE_RULES)
    page.click("#train")
    expect(page.locator("#tuning-summary.better")).to_contain_text("The profile with the ranker is better")
    before, after, gain = map(float, page.locator("#tuning .metrics dd").all_text_contents())
    assert before == pytest.approx(evaluate_profile(http, price_grades, ""), abs=0.001)
    assert 0.2 < gain == pytest.approx(after - before, abs=0.002)
    expect(page.locator("#profile-name")).to_have_value("trained")
    save_profile(page, "trained")
    assert evaluate_profile(http, price_grades, "trained") > before + 0.2
    assert '"one":1.0' in http("GET", "/words/_profiles/trained").text
