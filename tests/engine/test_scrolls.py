"""Scrolls and deleting by query, which both read all matches of one snapshot."""

import pytest
from support import grpc_server
from support.servers import KEYWORDS_ONLY, wait_until

from alphafuse import Client, Engine, InvalidRequest, NotFound, Overloaded, PermissionDenied
from alphafuse.common import limits
from alphafuse.engine import delete_by_query
from alphafuse.query import DeleteByQueryResult
from alphafuse.service.server.worker_engine import ForwardingClient, WorkerEngine

DOCUMENTS = [
    {"_id": str(row), "title": "fan " + "blade " * (row % 5), "brand": "ab"[row % 2], "price": row % 7}
    | {"_vector": [1, row % 11]}
    for row in range(60)
]
BRAND_A = {"query": {"term": {"brand": "a"}}}


@pytest.fixture(params=[1, 3])
def shop(engine, request):
    keys = {"embedding": {"dimensions": 2}, "settings": {"number_of_shards": request.param}}
    engine.create_index("shop", KEYWORDS_ONLY | keys)
    engine.upsert("shop", DOCUMENTS)
    return engine


def read_remaining_hits(api, page):
    hits = []
    while page.hits:
        hits += page.hits
        page = api.scroll(page.scroll_id)
    return hits


def test_the_pages_are_those_of_the_snapshot_at_the_start(shop):
    bodies = [
        {"sort": "_doc"},
        {"query": {"match": {"title": "blade"}}, "post_filter": BRAND_A["query"]},
        {"sort": [{"price": "desc"}], "fields": ["brand"]},
        {"query": {"hybrid": {"text": "blade", "vector": [1, 2], "depth": 5}}},
    ]
    expected = [shop.search("shop", body | {"size": 100}) for body in bodies]
    first_pages = [
        shop.open_scroll("shop", body | {"size": size}) for body, size in zip(bodies, (1, 7, 60, 4), strict=True)
    ]
    shop.delete("shop", map(str, range(0, 60, 3)))
    shop.upsert("shop", [{**document, "_id": f"new{document['_id']}"} for document in DOCUMENTS])
    shop.update("shop", [{"_id": "1", "price": 100}])
    shop.reindex("shop", {"settings": {"number_of_shards": 2}})
    for page, response in zip(first_pages, expected, strict=True):
        assert page.total == response.total > 20
        assert read_remaining_hits(shop, page) == response.hits


def test_an_unseeded_random_order_holds_and_only_the_first_page_aggregates(shop):
    aggs = {"most": {"max": {"field": "price"}}}
    page = shop.open_scroll("shop", {"query": {"function_score": {"random_score": {}}}, "aggs": aggs})
    assert page.aggregations == {"most": {"value": 6}}
    assert sorted(int(hit.id) for hit in read_remaining_hits(shop, page)) == list(range(60))
    assert shop.scroll(page.scroll_id).aggregations == {}


def test_scrolls_are_limited_in_number_size_and_lifetime(shop, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SCROLLS", 2)
    monkeypatch.setattr(limits, "MAX_SCROLL_MATCHES", 100)
    first = shop.open_scroll("shop", {})
    with pytest.raises(Overloaded, match="over 100 matches"):
        shop.open_scroll("shop", {})
    second = shop.open_scroll("shop", BRAND_A)
    with pytest.raises(Overloaded, match="2 scrolls are open"):
        shop.open_scroll("shop", {"query": {"match_none": {}}})
    assert shop.clear_scrolls([first.scroll_id, "unknown"]) == 1
    shop.scroll(second.scroll_id, keep_alive="1ms")

    def is_expired():
        try:
            shop.scrolls.get_scroll(second.scroll_id)
        except NotFound:
            return True
        return False

    wait_until(is_expired)
    for keys, keep_alive in [({"from": 1}, "1m"), ({"size": 0}, "1m"), ({"collapse": "brand"}, "1m"), ({}, "25h")]:
        with pytest.raises(InvalidRequest, match="scroll"):
            shop.open_scroll("shop", keys, keep_alive=keep_alive)
    third = shop.open_scroll("shop", {})
    shop.drop_index("shop")
    with pytest.raises(NotFound, match="no such scroll"):
        shop.scroll(third.scroll_id)


def test_any_worker_continues_a_scroll(shop, tmp_path):
    with (
        grpc_server.start_test_server(shop) as address,
        ForwardingClient(address) as writer,
        Engine(tmp_path / "data", read_only=True) as reader,
        grpc_server.start_test_server(WorkerEngine(reader, writer)) as worker_address,
        Client(worker_address) as worker,
    ):
        assert len(read_remaining_hits(writer, worker.open_scroll("shop", BRAND_A))) == 30
        assert len(read_remaining_hits(worker, writer.open_scroll("shop", BRAND_A))) == 30
        assert worker.delete_by_query("shop", BRAND_A, max_docs=4) == DeleteByQueryResult(4, 4, 0)
        assert worker.clear_all_scrolls() == 2


def test_a_read_key_scrolls_but_does_not_delete(shop):
    with (
        grpc_server.start_test_server(shop, read_keys=("r" * 16,)) as address,
        Client(address, api_key="r" * 16) as reader,
    ):
        assert reader.clear_scrolls([reader.open_scroll("shop", {}).scroll_id]) == 1
        for call in (reader.clear_all_scrolls, lambda: reader.delete_by_query("shop", BRAND_A)):
            with pytest.raises(PermissionDenied):
                call()


def test_delete_by_query_spares_a_document_that_changed_after_the_search(shop, monkeypatch):
    list_matches = delete_by_query.list_matched_documents

    def list_then_update(*arguments):
        documents = list_matches(*arguments)
        shop.update("shop", [{"_id": "0", "brand": "b"}])
        return documents

    monkeypatch.setattr(delete_by_query, "list_matched_documents", list_then_update)
    monkeypatch.setattr(delete_by_query, "_BATCH_SIZE", 8)
    assert shop.delete_by_query("shop", BRAND_A) == DeleteByQueryResult(30, 29, 1)
    assert sorted(map(int, shop.ids("shop"))) == [0, *range(1, 60, 2)]


def test_delete_by_query_needs_a_query_and_nothing_that_it_would_ignore(shop):
    for body, message in [({}, r"\[query\] is required"), (BRAND_A | {"size": 1}, r"\[size\] cannot be used")]:
        with pytest.raises(InvalidRequest, match=message):
            shop.delete_by_query("shop", body)
    hybrid = {"query": {"hybrid": {"text": "blade", "alpha": 0, "filter": BRAND_A["query"]}}}
    assert shop.search("shop", hybrid).total == shop.delete_by_query("shop", hybrid).deleted == 24
    assert shop.delete_by_query("shop", {"query": {"match_all": {}}}).deleted == 36
