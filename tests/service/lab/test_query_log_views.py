"""Analytics, experiments, and training from clicks."""

import pytest
from playwright.sync_api import expect
from support.logged_shop import build_event

from .pages import (
    IMAGE,
    has_horizontal_overflow,
    locate_hit,
    open_link,
)


def simulate_visit(http, index, text, client_id, is_clicked=lambda hit: False):
    response = http("POST", f"/{index}/_search", {"query": {"hybrid": {"text": text}}, "client_id": client_id}).json
    events = [build_event(response["query_id"], hit["_id"]) for hit in response["hits"]["hits"] if is_clicked(hit)]
    if events:
        assert http("POST", f"/{index}/_events", {"events": events}).status == 200


def get_table_rows(page, selector):
    rows = page.locator(f"{selector} tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def check_narrow_layout(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert not has_horizontal_overflow(page)


def test_analytics_counts_shoppers_but_not_the_lab(page, http):
    locate_hit(page, "desk").get_by_title("exact").click()
    for button in ("#tune", "#train"):
        page.click(button)
        expect(page.locator("#tuning-summary")).to_be_visible()
    page.click("#views [value=analytics]")
    expect(page.locator("#analytics-status")).to_contain_text("No search was logged")

    for client_id in "abc":
        simulate_visit(http, "shop", "Garden Hose", client_id, lambda hit: hit["_id"] == "hose")
    simulate_visit(http, "shop", IMAGE, "a")
    long_query = "z" * 300
    http("POST", "/shop/_search", {"query": {"match": {"title": long_query}}})
    page.click("#analytics-refresh")
    expect(page.locator("#analytics dd")).to_have_text(["5", "3", "20.0%", "60.0%", "0.0%", "0.0%"])
    assert get_table_rows(page, "#top-queries")[0] == ["garden hose", "3", "100.0%", "0.0%"]
    assert get_table_rows(page, "#no-hit-queries") == [[long_query, "1", "100.0%"]]
    assert get_table_rows(page, "#no-click-queries") == [[IMAGE, "1", "1"]]
    assert get_table_rows(page, "#positions")[:2] == [["1", "4", "3", "75.0%"], ["2", "4", "0", "0.0%"]]
    assert page.locator("main img").count() == 0
    check_narrow_layout(page)
    page.locator("#top-queries button").first.press("Enter")
    expect(page.locator("#final h3").first).to_have_text("Garden hose")
    page.go_back()
    expect(page.locator("#top-queries")).to_be_visible()


@pytest.fixture
def winning_profile(http):
    """It ranks cheap products first. Deleting it afterwards restores the index's default."""
    script = {"source": "params.one / 2 / doc['price'].value", "params": {"one": 1.0}}
    http("PUT", "/words/_profiles/cheap%2Ffirst", {"rules": [{"script_score": {"script": script}}]})
    yield "cheap/first"
    http("DELETE", "/words/_profiles/cheap%2Ffirst")


def test_experiment_from_start_to_rollout(page, http, winning_profile):
    def start_experiment(name, method):
        page.fill("#experiment-name", name)
        page.select_option("#second-profile", winning_profile)
        page.select_option("#method", method)
        page.press("#experiment-name", "Enter")
        expect(card.locator("h3")).to_have_text(f"{name}running")
        expect(card).to_be_focused()

    card, saved_profiles = page.locator(".experiment").first, http("GET", "/words/_profiles").json["profiles"]
    open_link(page, "index=words&view=experiments")
    start_experiment("trial", "split")
    expect(card.locator(".verdict")).to_have_text("No winner yet: no search has taken part.")
    card.get_by_role("button", name="Stop").click()
    expect(card.locator(".badge")).to_have_text("stopped")
    page.fill("#experiment-name", "trial")
    page.press("#experiment-name", "Enter")
    expect(page.locator("#experiments-status")).to_contain_text("already exists")

    start_experiment(IMAGE, "interleave")
    for client_index in range(20):
        simulate_visit(http, "words", "item", str(client_index), lambda hit: hit["_source"]["price"] < 10)
    page.click("#experiments-refresh")
    expect(card.locator(".verdict")).to_contain_text(f"{winning_profile} is the winner")
    report = http("GET", "/words/_experiments").json["experiments"][-1]
    expect(card.locator("dd")).to_have_text(["20", "20", f"{report['low']:+.3f} to {report['high']:+.3f}"])
    assert len(card.locator(".confidence-band").get_attribute("points").split()) == 2 * len(report["history"])
    check_narrow_layout(page)

    card.get_by_role("button", name="Roll out the winner").click()
    expect(card).to_contain_text("The winner is the default profile.")
    expect(card.locator(".badge")).to_have_text("stopped")
    response = http("GET", "/words/_profiles")
    assert response.json == {"profiles": saved_profiles | {"baseline": {}}, "default": winning_profile}
    assert '"one":1.0' in http("GET", "/words/_profiles/cheap%2Ffirst").text

    page.click("#views [value=search]")
    page.select_option("#source", "clicks")
    page.click("#train")
    expect(page.locator("#tuning-details")).to_contain_text("The query log has 20 searches")
    page.click("#tune")
    expect(page.locator("#curve")).to_be_visible()


def test_read_key_gets_a_message_where_it_lacks_permission(open_context):
    with open_context("reader") as context:
        page = context.new_page()
        open_link(page, "index=shop&q=quiet+fan")
        locate_hit(page, "desk").get_by_title("exact").click()
        page.click("#tune")
        for source, button in (("grades", "#save-profile"), ("clicks", "#tune"), ("clicks", "#train")):
            page.select_option("#source", source)
            page.click(button)
            expect(page.locator("#tuning-status.error")).to_contain_text("needs an admin key")
        for view in ("analytics", "experiments"):
            page.click(f"#views [value={view}]")
            expect(page.locator(f"#{view}-status")).to_contain_text("an admin key")
