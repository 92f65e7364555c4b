from support.logged_shop import build_event, read_log_bytes

from alphafuse import Engine
from alphafuse.query.analytics import ForgetResult, PositionStatistics, QueryStatistics


def test_analytics_counts_queries_and_positions(shop):
    for client_id, text in (("a", "Fan"), ("a", " fan"), ("b", "FAN")):
        response = shop.search("shop", text, client_id=client_id, size=2)
    second_id = response.hits[1].id
    actions = ("click", "click", "add_to_cart")
    shop.record_events("shop", [build_event(response.query_id, second_id, action) for action in actions])
    page = shop.search("shop", "fan", client_id="b", from_=2, size=1)
    shop.record_events("shop", [build_event(page.query_id, doc_id) for doc_id in (page.hits[0].id, "not shown")])
    shop.search("shop", "lamp", client_id="c")
    shop.search("shop", "zzzqqq")
    shop.search("shop", "ket", prefix=True)

    analytics = shop.get_analytics("shop")
    assert (analytics.searches, analytics.clients, analytics.no_hit_searches) == (7, 3, 1)
    assert (analytics.clicked_searches, analytics.cart_searches, analytics.purchase_searches) == (2, 1, 0)
    assert analytics.top_queries[0] == QueryStatistics("fan", 4, 2, 0, 2, 1, 0)
    assert [row.query for row in analytics.top_queries] == ["fan", "lamp", "zzzqqq"]
    assert [row.query for row in analytics.no_hit_queries] == ["zzzqqq"]
    assert [row.query for row in analytics.no_click_queries] == ["lamp"]
    assert analytics.positions == (
        PositionStatistics(1, 5, 0, 0),
        PositionStatistics(2, 3, 1, 1 / 3),
        PositionStatistics(3, 1, 1, 1),
    )
    assert len(shop.get_analytics("shop", size=1).top_queries) == 1
    assert shop.get_analytics("shop", days=1e-9).searches < 7 == shop.get_analytics("shop", days=1).searches


def test_the_export_has_the_keys_that_ubi_requires(shop):
    response = shop.search("shop", "Fan", client_id="a", from_=1, size=2)
    hit_ids = [hit.id for hit in response.hits]
    shop.record_events("shop", [build_event(response.query_id, hit_ids[1], session_id="s", custom={"key": 1})])
    query, event = shop.export_query_log("shop")
    assert query.pop("timestamp").endswith("Z") and event.pop("timestamp").endswith("Z")
    assert query.pop("query_attributes").items() >= {"first_position": 2, "total": 4}.items()
    common = {"query_id": response.query_id, "client_id": "a"}
    assert query == common | {"user_query": "Fan", "query_response_hit_ids": hit_ids}
    attributes = {"object": {"object_id": hit_ids[1]}, "position": {"ordinal": 3}}
    assert event == common | {
        "action_name": "click",
        "event_attributes": attributes,
        "session_id": "s",
        "custom": {"key": 1},
    }
    assert ["action_name" in record for record in shop.export_query_log("shop", "events")] == [True]
    assert ["user_query" in record for record in shop.export_query_log("shop", "queries")] == [True]


def test_a_forgotten_client_leaves_no_trace_on_disk(shop, tmp_path):
    other_id = shop.search("shop", "lamp", client_id="other").query_id
    with Engine(tmp_path / "data", read_only=True, query_log=True) as worker:
        for index in range(100):
            shop.search("shop", f"fan {index}", client_id="other", typos=False)
            query_id = worker.search("shop", f"fan private {index}", client_id="secret-client").query_id
            worker.record_events("shop", [build_event(query_id, "p0")])
        shop.record_events(
            "shop", [build_event(other_id, "p4", client_id="secret-client"), build_event(other_id, "p4")]
        )
        worker.search("shop", "private and still buffered", client_id="secret-client")
        assert shop.forget_client("shop", "secret-client") == ForgetResult(101, 101)
        content = read_log_bytes(tmp_path / "data")
    assert b"lamp" in content and b"secret-client" not in content and b"private" not in content
    assert sum(len(search.events) for search in shop.read_query_log("shop")) == 1
