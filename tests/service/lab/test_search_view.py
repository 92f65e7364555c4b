"""The search view: hits, rules, facets and layout."""

import pytest
from playwright.sync_api import expect
from support.servers import send_request

from .pages import (
    IMAGE,
    PRODUCTS,
    SCRIPT,
    fill_and_wait,
    get_hit_ids,
    has_horizontal_overflow,
    locate_hit,
    open_link,
    search_ids,
    select_and_wait,
    wait_for_results,
)


def test_slider_and_normalization_match_search_results(page, http):
    assert (
        get_hit_ids(page, "lexical")
        == search_ids(http, alpha=0)
        != search_ids(http, alpha=1)
        == get_hit_ids(page, "dense")
    )
    for alpha in ("0", "0.3", "1"):
        fill_and_wait(page, "#alpha", alpha)
        assert get_hit_ids(page, "final") == search_ids(http, alpha=float(alpha))
    page.click("#alpha-reset")
    expect(page.locator("#alpha-value")).to_have_text("0.50")
    page.select_option("#normalization", "rrf")
    wait_for_results(page)
    assert get_hit_ids(page, "final") == search_ids(http, method="rrf")
    expect(locate_hit(page, "desk").locator(".score b")).to_have_text("1.000")


def test_stale_response_is_dropped_and_last_slider_value_wins(page, http):
    delayed_routes = []
    page.route("**/_lab/search", lambda route: delayed_routes.append(route), times=1)
    with page.expect_request("**/_lab/search"):
        page.fill("#text", "hose")
    fill_and_wait(page, "#text", "quiet fan")
    delayed_routes.pop().continue_()
    page.route("**/_lab/search", lambda route: delayed_routes.append(route), times=1)
    for alpha in ("0.9", "0.7", "0"):
        page.fill("#alpha", alpha)
    delayed_routes.pop().continue_()
    wait_for_results(page)
    assert get_hit_ids(page, "final") == search_ids(http, alpha=0)


def test_hovering_shows_a_product_in_every_column(page):
    locate_hit(page, "desk").hover()
    expect(page.locator(".highlighted h3")).to_have_text(["Quiet desk fan"] * 3)
    locate_hit(page, "circulator").hover()
    expect(page.locator(".ranks .lexical")).to_have_text("Lexical –")


def test_rules_raise_and_lower_the_bars(page):
    def get_bar_spans(id):
        segments = locate_hit(page, id).locator(".bar i")
        return segments.evaluate_all("all => all.map(i => [i.style.left, i.style.width].map(parseFloat))")

    fill_and_wait(
        page,
        "#rules",
        '// by brand\n[{"script_score": {"script": """\n  doc["brand"].value == "Gale" ? 10 : 0.25\n"""}}]',
    )
    assert get_hit_ids(page, "final")[0] == "floor" and get_hit_ids(page, "lexical")[0] == "desk"
    (_, lexical), (_, dense), raised = get_bar_spans("floor")
    assert (lexical + dense, *raised) == pytest.approx((10, 10, 90), abs=0.01)
    (_, lexical), (_, dense), lowered = get_bar_spans("desk")
    assert lowered == pytest.approx([0.25 * (lexical + dense), 0.75 * (lexical + dense)], abs=0.01)
    expect(locate_hit(page, "desk").locator(".parts .penalty")).to_have_text("rules −0.750")


def test_rules_error_is_highlighted_and_hits_are_kept(page):
    before = get_hit_ids(page, "final")
    fill_and_wait(page, "#rules", '[{"script_score": {"script": """\n  double a = 2;\n  return a * oops;\n"""}}]')
    expect(page.locator("#rules-error")).to_contain_text("Line 3, column 14")
    expect(page.locator(".error-line mark")).to_have_text("oops")
    assert get_hit_ids(page, "final") == before
    fill_and_wait(page, "#rules", "")
    page.click("#rules-insert")
    wait_for_results(page)
    expect(page.locator("#rules-error")).to_be_hidden()


def test_unknown_field_in_the_second_script_is_marked(page):
    scripts = [f"""{{"script_score": {{"script": "doc['{field}'].value"}}}}""" for field in ("price", "prise")]
    fill_and_wait(page, "#rules", f"[{scripts[0]},\n{scripts[1]}]")
    expect(page.locator("#rules-error")).to_contain_text("Line 2")
    expect(page.locator(".error-line")).to_contain_text("prise")
    expect(page.locator(".error-line mark")).to_be_visible()


def test_each_tab_keeps_its_rules_and_lists_the_other_drafts(page):
    released_rules, first_rules, second_rules = (f'[{{"weight": {weight}}}]' for weight in (2, 3, 4))
    page.evaluate("text => localStorage.setItem('alphafuse.rules.shop', text)", released_rules)
    second_page = page.context.new_page()
    second_page.goto(page.url)
    expect(second_page.locator("#rules")).to_have_value(released_rules)
    fill_and_wait(page, "#rules", first_rules)
    fill_and_wait(second_page, "#rules", second_rules)
    page.reload()
    expect(page.locator("#rules")).to_have_value(first_rules)
    expect(second_page.locator("#rules")).to_have_value(second_rules)
    second_page.close()
    for rules in (second_rules, released_rules, first_rules):
        select_and_wait(page, "#drafts", rules)
        expect(page.locator("#rules")).to_have_value(rules)


def test_all_facet_values_are_reachable_and_active_filters_are_shown(page):
    select_and_wait(page, "#index", "words")
    fill_and_wait(page, "#text", "item")
    brands, more_button = page.locator("#facets input[name=brand]"), page.locator("#facets [value=More]")
    expect(brands).to_have_count(6)
    more_button.press("Enter")
    expect(brands).to_have_count(12)
    expect(more_button).to_be_hidden()
    expect(page.locator("#facets [value=Fewer]")).to_be_focused()
    brand = brands.last.input_value()
    brands.last.check()
    fill_and_wait(page, "#text", "quiet fan")
    expect(page.locator("#active-filters .chip")).to_have_text([f"brand: {brand}"])
    assert get_hit_ids(page, "final") == []
    page.click("#active-filters .chip")
    expect(page.locator("#active-filters")).to_be_empty()
    assert get_hit_ids(page, "final")[0] == "desk"


@pytest.mark.parametrize("width", [390, 1024, 1440])
def test_rules_and_hits_are_visible_together_on_touch_screens(open_context, width):
    with open_context(viewport={"width": width, "height": 800}, has_touch=True) as context:
        page = context.new_page()
        open_link(page, "index=shop&q=quiet+fan")
        wait_for_results(page)
        fill_and_wait(page, "#rules", '[{"weight": 2}]')
        for card in (page.locator("#final .hit").first, page.locator("#final .hit").last):
            card.locator("h3").scroll_into_view_if_needed()
            expect(page.locator("#rules")).to_be_in_viewport(ratio=0.99)
        box = page.locator("#final .grades button").first.bounding_box()
        assert min(box["width"], box["height"]) >= 44 and not has_horizontal_overflow(page)
        if width == 390:
            page.locator("#column-tabs :checked").press("ArrowLeft")
            page.press("#text", "ArrowDown")
            expect(page.locator("#dense .hit").first).to_be_focused()


def test_facets_are_multi_select(page):
    for brand in ("Gale", "Terrace"):
        page.check(f"#facets [value={brand}]")
        wait_for_results(page)
    assert set(get_hit_ids(page, "final")) == {
        id for id, (_, brand, _) in PRODUCTS.items() if brand in ("Gale", "Terrace")
    }
    expect(page.locator("#facets label:has([value=Breeze]) small")).to_have_text("3")
    expect(page.locator("#facets [value=Terrace]")).to_be_focused()
    band = page.locator("#facets label:has([name=price])").last
    count = int(band.locator("small").inner_text())
    band.click()
    wait_for_results(page)
    assert len(get_hit_ids(page, "final")) == count < 5


def test_highlights_corrections_and_chinese(page):
    expect(locate_hit(page, "desk").locator("mark")).to_have_text(["Quiet", "fan"])
    fill_and_wait(page, "#text", "wireless headphnes")
    expect(page.locator("#correction b")).to_have_text("wireless headphones")
    fill_and_wait(page, "#text", "风扇")
    expect(page.locator("#lexical mark")).to_have_text(["风扇"])


def test_product_text_is_escaped(page):
    fill_and_wait(page, "#text", "script fan")
    card = page.locator("#lexical .hit").first
    expect(card.locator("h3")).to_have_text(SCRIPT)
    expect(card.locator(".details")).to_contain_text(IMAGE)
    expect(page.locator("#facets")).to_contain_text(IMAGE)
    assert page.evaluate("window.hacked") is None and page.locator("main script, main img").count() == 0


def test_an_index_without_a_model_and_the_dark_theme(page):
    page.select_option("#index", "words")
    expect(page.locator("#dense .empty")).to_contain_text("no model")
    expect(page.locator("#alpha")).to_be_disabled()
    assert get_hit_ids(page, "final") == get_hit_ids(page, "lexical") != []
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")


def test_lab_requires_authentication_and_same_origin(url, http):
    for method, path in [("GET", "/_lab"), ("GET", "/shop/_lab"), ("POST", "/shop/_lab/search")]:
        assert send_request(url, method, path).status == 401
    reader = {"authorization": "Bearer reader"}
    assert send_request(url, "POST", "/shop/_lab/search", {"text": "fan"}, headers=reader).json["final"]["total"]
    cross_origin_headers = reader | {"origin": "http://elsewhere.example"}
    assert send_request(url, "POST", "/shop/_lab/search", {"text": "fan"}, headers=cross_origin_headers).status == 403
    policy = http("GET", "/_lab").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert http("GET", "/_lab/..%2Fpage.py").status == 404
    for body in ({}, {"text": 1}, {"text": "fan", "alpha": 2}, {"text": "fan", "layout": {"title": "nope"}}):
        assert http("POST", "/shop/_lab/search", body).status == 400
