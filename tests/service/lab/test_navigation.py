"""Links, and recovery from a server that is empty, down or behind a failing proxy."""

from playwright.sync_api import expect
from support.servers import KEYWORDS_ONLY, send_request

from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import run_server

from .pages import (
    get_hit_ids,
    open_link,
    select_and_wait,
)


def test_links_are_followed_in_an_open_tab(page):
    open_link(page, "index=words&q=garden+hose&profile=missing")
    expect(page.locator("#final h3")).to_have_text(["Garden hose"])
    expect(page.locator("#index")).to_have_value("words")
    expect(page.locator("#link-warning")).to_contain_text("no ranking profile “missing”")
    open_link(page, "index=shpo&q=fan")
    expect(page.locator("#error-message")).to_contain_text("[shpo]")
    expect(page.locator(".hit")).to_have_count(0)
    page.reload()
    expect(page.locator("#error-message")).to_contain_text("[shpo]")
    select_and_wait(page, "#index", "shop")
    expect(page.locator("#error")).to_be_hidden()
    assert set(get_hit_ids(page, "lexical")) >= {"desk", "floor"}


def test_page_recovers_from_proxy_errors_and_an_unreachable_server(page):
    for status in (502, 200):
        response = {"status": status, "content_type": "text/html", "body": "<h1>Proxy</h1>"}
        page.route("**/*", lambda route, _, response=response: route.fulfill(**response))
        page.fill("#text", f"fan {status}")
        expect(page.locator("#error-message")).to_contain_text(f"sent an unexpected response (HTTP {status})")
    page.route("**/*", lambda route: route.abort("connectionrefused"))
    page.select_option("#index", "words")
    expect(page.locator("#error-message")).to_have_text("The server cannot be reached.")
    page.fill("#text", "garden hose")
    page.unroute_all()
    expect(page.locator("#final h3")).to_have_text(["Garden hose"])
    expect(page.locator("#error")).to_be_hidden()

    page.route("**/*", lambda route: route.abort("connectionrefused"))
    page.select_option("#index", "shop")
    expect(page.locator("#error")).to_be_visible()
    page.unroute_all()
    expect(page.locator("#dense h3").first).to_have_text("Garden hose")  # by the retry timer alone


def test_server_with_no_index_and_no_query_log(open_context, tmp_path):
    with (
        run_server(tmp_path, ServerSettings(port=0, http_port=0)) as addresses,
        open_context(base_url=addresses.http) as context,
    ):
        page = context.new_page()
        open_link(page, "")
        expect(page.locator("#error-message")).to_contain_text("No index exists")
        for selector in ("#tune", "#train", "#upload", "#download", "#clear", "#rules", "#rules-insert", "#alpha"):
            expect(page.locator(selector)).to_be_disabled()
        send_request(addresses.http, "PUT", "/new", KEYWORDS_ONLY)
        page.click("#retry")
        expect(page.locator("#upload")).to_be_enabled()
        for view in ("analytics", "experiments"):
            page.click(f"#views [value={view}]")
            expect(page.locator(f"#{view}-status")).to_contain_text("alphafuse serve --query-log")
        expect(page.locator("#start-experiment")).to_be_hidden()
