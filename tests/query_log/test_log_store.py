import io
import stat
import threading
import time
import uuid

import pytest
from support.logged_shop import DEFINITION, build_event, create_shop, read_log_bytes

from alphafuse import AlreadyExists, Conflict, Engine, InvalidRequest, NotFound
from alphafuse.common import limits
from alphafuse.engine.scoping.scoped_engine import ScopedEngine
from alphafuse.ingest import load_catalogue
from alphafuse.query.key_scope import KeyScope
from alphafuse.query_log import manager
from alphafuse.query_log.settings import QueryLogSettings


def test_the_log_is_off_by_default(engine, tmp_path):
    create_shop(engine)
    assert engine.search("shop", "fan", client_id="a").query_id is None
    with pytest.raises(Conflict, match="--query-log"):
        engine.record_events("shop", [build_event("1", "p0")])
    with pytest.raises(Conflict, match="has no query log"):
        list(engine.read_query_log("shop"))
    assert not (tmp_path / "data" / "query-log").exists()


def test_a_search_is_kept_with_absolute_positions_and_events(shop, tmp_path):
    response = shop.search("shop", " Fan ", from_=1, size=2, client_id="a")
    first_id, second_id = (hit.id for hit in response.hits)
    events = [build_event(response.query_id, second_id, action) for action in ("click", "purchase")]
    assert shop.record_events("shop", events) == 2
    shop.close()
    with Engine(tmp_path / "data", read_only=True) as reader:
        [search] = reader.read_query_log("shop")
    assert uuid.UUID(search.query_id).version == 7
    assert (search.query_id, search.client_id, search.text, search.total) == (response.query_id, "a", " Fan ", 4)
    assert abs(search.timestamp - time.time()) < 600
    assert [(hit.id, hit.position, hit.actions) for hit in search.hits] == [
        (first_id, 2, set()),
        (second_id, 3, {"click", "purchase"}),
    ]
    for path in (tmp_path / "data" / "query-log").rglob("*"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_plain_queries_and_batches_are_logged_but_counts_are_not(shop):
    match = {"bool": {"must": {"match": {"title": "lamp"}}, "filter": {"range": {"price": {"gt": 0}}}}}
    category = {"query": {"term": {"category": "Fans"}}, "sort": "price", "search_after": [10]}
    shop.search_batch("shop", [{"query": match}, {"size": -1}, category, "\x00'\"风扇"])
    assert shop.search("shop", "fan", size=0).query_id is shop.search("shop", "fan", log=False).query_id is None
    lamp, fans, unusual = shop.read_query_log("shop")
    assert (lamp.text, lamp.is_filtered, lamp.is_sorted, lamp.hit_ids) == ("lamp", True, False, ["p4"])
    assert (fans.text, fans.category, fans.is_sorted, fans.hits[0].position) == ("", {"category": "Fans"}, True, None)
    assert unusual.text == "\x00'\"风扇"


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"action_name": None}, InvalidRequest, r"events\[1\].*action_name"),
        ({"event_attributes": {}}, InvalidRequest, "missing required field `object`"),
        ({"event_attributes": {"object": {"object_id": [1]}}}, InvalidRequest, "object_id"),
        ({"timestamp": "yesterday"}, InvalidRequest, "timestamp"),
        ({"client_id": "\ud800"}, InvalidRequest, "not a valid UBI event"),
        ({"extra": "x" * limits.MAX_EVENT_BYTES}, InvalidRequest, "too many bytes"),
        ({"query_id": "nonsense"}, NotFound, r"events\[1\].*unknown \[query_id\] \[nonsense\]"),
        ({"query_id": str(uuid.uuid7())}, NotFound, "unknown"),
    ],
)
def test_one_bad_event_rejects_the_batch(shop, changes, error, message):
    event = build_event(shop.search("shop", "fan").query_id, "p0")
    with pytest.raises(error, match=message):
        shop.record_events("shop", [event, event | changes])
    assert [search.events for search in shop.read_query_log("shop")] == [[]]


def test_oversized_batches_and_ids_of_other_indexes_are_rejected(shop):
    event = build_event(shop.search("shop", "fan").query_id, "p0")
    with pytest.raises(InvalidRequest, match="too many events"):
        shop.record_events("shop", [event] * (limits.MAX_EVENTS + 1))
    with pytest.raises(InvalidRequest, match="must be a list"):
        shop.record_events("shop", event)
    shop.create_index("other", {"embedding": False})
    with pytest.raises(NotFound, match="unknown"):
        shop.record_events("other", [event])


def test_an_event_may_arrive_before_another_engine_writes_its_search(shop, tmp_path):
    with Engine(tmp_path / "data", read_only=True, query_log=True) as worker:
        for _ in range(20):
            shop.record_events("shop", [build_event(worker.search("shop", "fan").query_id, "p0")])
        assert [len(search.events) for search in shop.read_query_log("shop")] == [1] * 20


def test_dropping_an_index_drops_its_log_and_a_reindex_keeps_it(shop, tmp_path):
    with Engine(tmp_path / "data", read_only=True, query_log=True) as worker:
        worker.search("shop", "first")
        shop.reindex("shop", {"settings": {"number_of_shards": 2}})
        assert [search.text for search in shop.read_query_log("shop")] == ["first"]
        worker.search("shop", "second")
        shop.drop_index("shop")
        assert not (tmp_path / "data" / "query-log" / "shop").exists()
        create_shop(shop)
        worker.search("shop", "third")
        assert [search.text for search in shop.read_query_log("shop")] == ["third"]


def test_a_restored_index_does_not_inherit_the_log_of_an_interrupted_drop(shop):
    shop.search("shop", "fan", client_id="a")
    shop.backup("shop", backup := io.BytesIO())
    shop.index_manager.drop_index("shop")
    shop.restore("shop", io.BytesIO(backup.getvalue()))
    assert list(shop.read_query_log("shop")) == []


def test_a_reload_logs_no_searches(shop, tmp_path):
    (path := tmp_path / "prices.csv").write_text("_id,price\np0,99\n")
    assert load_catalogue(shop, "shop", path)["updated"] == 1
    assert list(shop.read_query_log("shop")) == []


def test_an_alias_shares_the_log_of_its_index(shop):
    shop.update_aliases([{"add": {"index": "shop", "alias": "live"}}])
    shop.record_events("shop", [build_event(shop.search("live", "fan", client_id="a").query_id, "p0")])
    with pytest.raises(AlreadyExists):
        create_shop(shop)
    assert shop.get_analytics("live").clicked_searches == shop.forget_client("live", "a").events == 1


def point_alias(engine, index):
    engine.update_aliases([{"remove": {"index": "*", "alias": "live"}}, {"add": {"index": index, "alias": "live"}}])


@pytest.fixture
def aliased_shop(shop):
    shop.create_index("next", DEFINITION)
    point_alias(shop, "shop")
    return shop


@pytest.mark.parametrize("is_scoped", [False, True])
def test_an_event_through_an_alias_joins_its_search_after_a_swap(aliased_shop, is_scoped):
    engine = aliased_shop
    sender = ScopedEngine(engine, KeyScope(name="a", indexes=("live",))) if is_scoped else engine
    old_event = build_event(sender.search("live", "fan").query_id, "p0")
    point_alias(engine, "next")
    new_event = build_event(sender.search("live", "lamp").query_id, "p4")
    with pytest.raises(NotFound, match=r"events\[2\]"):
        sender.record_events("live", [old_event, new_event, build_event("unknown", "p0")])
    with pytest.raises(NotFound, match="unknown"):
        engine.record_events("next", [old_event])
    with pytest.raises(NotFound, match="unknown"):
        ScopedEngine(engine, KeyScope(name="b", indexes=("live",))).record_events("live", [old_event])
    assert sender.record_events("live", [new_event, old_event]) == 2
    for index, event in [("shop", old_event), ("next", new_event)]:
        assert [record["query_id"] for record in engine.export_query_log(index, "events")] == [event["query_id"]]


@pytest.mark.parametrize("method", ["search", "search_batch"])
def test_a_search_during_a_swap_is_logged_to_the_index_that_served_it(aliased_shop, monkeypatch, method):
    engine, search_shards = aliased_shop, aliased_shop._search_shards
    monkeypatch.setattr(engine, "_search_shards", lambda *call: point_alias(engine, "next") or search_shards(*call))
    getattr(engine, method)("live", "fan" if method == "search" else ["fan"])
    assert [search.total for search in engine.read_query_log("shop")] == [4]
    assert list(engine.read_query_log("next")) == []


def test_an_engine_without_a_log_waits_for_the_first_searches_of_another(tmp_path, monkeypatch):
    is_reader_waiting, wait_for_buffers = threading.Event(), manager.wait_for_buffers
    with Engine(tmp_path, query_log=True) as writer, Engine(tmp_path, read_only=True) as reader:
        create_shop(writer)
        flush = (buffer := writer.query_logs._buffer).flush
        with buffer._flush_lock:
            monkeypatch.setattr(buffer, "flush", lambda: is_reader_waiting.wait(10) and flush())
        monkeypatch.setattr(
            manager, "wait_for_buffers", lambda *paths: is_reader_waiting.set() or wait_for_buffers(*paths)
        )
        writer.search("shop", "fan")
        assert [search.text for search in reader.read_query_log("shop")] == ["fan"]


def test_searches_expire(shop, tmp_path, monkeypatch):
    long_ago_ns = time.time_ns() - 91 * 86_400 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr("alphafuse.query_log.query_ids.time", type("Clock", (), {"time_ns": lambda: long_ago_ns}))
        expired_id = shop.search("shop", "expired").query_id
    shop.search("shop", "recent")
    assert [search.text for search in shop.read_query_log("shop")] == ["recent"]
    with pytest.raises(NotFound, match="expired"):
        shop.record_events("shop", [build_event(expired_id, "p0")])


def test_the_size_limit_deletes_the_oldest_searches(tmp_path):
    with Engine(tmp_path / "data", query_log=QueryLogSettings(max_megabytes=0.2)) as engine:
        create_shop(engine)
        for index in range(300):
            query_id = engine.search("shop", {"client_id": str(index)}).query_id
            engine.record_events("shop", [build_event(query_id, "p0", message="x" * 1000)])
        indexes = [int(search.client_id) for search in engine.read_query_log("shop")]
    assert 30 < len(indexes) < 200
    assert indexes == list(range(300 - len(indexes), 300))
    assert len(read_log_bytes(tmp_path / "data")) <= 0.2 * 2**20


def test_a_failing_log_fails_no_search(tmp_path, caplog):
    with Engine(tmp_path / "data", query_log=True) as engine:
        create_shop(engine)
        (tmp_path / "data" / "query-log" / "shop").mkdir()
        (tmp_path / "data" / "query-log" / "shop" / "log.sqlite").write_bytes(b"corrupt" * 1000)
        assert [engine.search("shop", "fan").total for _ in range(3)] == [4, 4, 4]
    assert caplog.text.count("the query log is failing") == 1
