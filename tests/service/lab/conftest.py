"""Headless Chromium, and a real server that needs a key and keeps a query log."""

import random
import shutil
from contextlib import contextmanager
from functools import partial

import pytest
from playwright.sync_api import expect, sync_playwright
from support.judged_shop import WORDS
from support.servers import KEYWORDS_ONLY, send_request

from alphafuse.engine.engine import Engine
from alphafuse.query_log.settings import QueryLogSettings
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import run_server

from .pages import PRODUCTS, open_link, wait_for_results

CHROMIUM = shutil.which("chromium")
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def url(tmp_path_factory):
    """The index `shop` has a model. `words` has none, and has 120 generated products besides."""
    data, generator = tmp_path_factory.mktemp("lab"), random.Random(0)
    properties = KEYWORDS_ONLY["mappings"]["properties"] | {"title": {"type": "text", "analyzer": "product"}}
    documents = [dict(zip(("title", "brand", "price"), row, strict=True), _id=id) for id, row in PRODUCTS.items()]
    generated_documents = [
        {
            "_id": f"p{index}",
            "title": " ".join(["item", *generator.sample(WORDS, 3)]),
            "brand": f"Brand {index % 12}",
            "price": generator.randrange(1, 100),
        }
        for index in range(120)
    ]
    # Plain BM25 and no relevance floor: every product is a hit, and alpha decides its rank.
    definition = {"mappings": {"properties": properties}, "defaults": {"min_relevance": 0, "signals": False}}
    with Engine(data) as engine:
        for name, has_model in (("shop", True), ("words", False)):
            engine.create_index(name, definition | {"embedding": has_model})
            engine.upsert(name, documents if has_model else documents + generated_documents)
    keys = {"admin_keys": ("admin",), "read_keys": ("reader",)}
    with run_server(data, ServerSettings(port=0, http_port=0, query_log=QueryLogSettings(), **keys)) as addresses:
        yield addresses.http


@pytest.fixture(scope="package")
def http(url):
    return partial(send_request, url, headers={"authorization": "Bearer admin"})


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("the lab page is tested in `chromium`, which is not on PATH")
    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS) as browser,
    ):
        yield browser


@pytest.fixture(scope="package")
def browser_errors():
    return []


@pytest.fixture(autouse=True)
def check_browser_errors(browser_errors):
    """No test may cause a script error or break the content security policy."""
    browser_errors.clear()
    yield
    assert not browser_errors


@pytest.fixture(scope="package")
def open_context(browser, url, browser_errors):
    @contextmanager
    def open_browser_context(key="admin", **options):
        defaults = {"base_url": url, "http_credentials": {"username": "", "password": key}, "reduced_motion": "reduce"}
        with browser.new_context(**defaults | options) as context:
            context.set_default_timeout(60_000)
            context.on("weberror", lambda error: browser_errors.append(error.error))
            context.on(
                "console", lambda message: "Failed to load" in message.text or browser_errors.append(message.text)
            )
            context.on("dialog", lambda dialog: dialog.accept())
            yield context

    return open_browser_context


@pytest.fixture(scope="package")
def shared_page(open_context):
    """A new page would start a renderer process for each test."""
    with open_context() as context:
        yield context.new_page()


@pytest.fixture
def page(shared_page):
    """Shows the hits for `quiet fan`."""
    shared_page.set_viewport_size({"width": 1280, "height": 720})
    open_link(shared_page, "index=shop&q=quiet+fan")
    wait_for_results(shared_page)
    yield shared_page
    shared_page.unroute_all()
    shared_page.evaluate("localStorage.clear(); sessionStorage.clear()")
    shared_page.goto("/_lab/icon.svg")  # the same origin, so that the process is reused
