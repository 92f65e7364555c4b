"""Scoped keys: their file, the calls that they may make, and the state that they share with other keys."""

import gc
import io
import json
import logging
import time
import weakref
from base64 import b64encode
from contextlib import ExitStack
from functools import partial
from struct import pack
from types import SimpleNamespace

import grpc
import pytest
from support import grpc_server
from support.logged_shop import build_event
from support.servers import send_request, start_server

from alphafuse import Client, Engine, InvalidRequest, NotFound, PermissionDenied
from alphafuse.common import limits
from alphafuse.engine.scoping.diagnostics import iter_scope_warnings
from alphafuse.engine.scoping.scoped_engine import ScopedEngine, restrict_engine
from alphafuse.index.catch_up import CatchUpTimeoutError
from alphafuse.index.reader import IndexReader
from alphafuse.index.schema import IGNORE_CASE_META
from alphafuse.index.schema.field_visibility import SourceRedactor
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.query.key_scope import FieldPatterns, KeyScope
from alphafuse.query.parsing import parse_filters
from alphafuse.query_log.settings import QueryLogSettings
from alphafuse.service.admission.scoped_keys import SCOPED_METHODS, read_scoped_keys
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.http.routes import ENDPOINTS
from alphafuse.service.lab.routes import LAB_ENDPOINTS
from alphafuse.service.server.lifecycle import run_server
from alphafuse.service.server.worker_engine import ForwardingClient, WorkerEngine

TYPES = {"title": "text", "notes": "text", "tenant": "keyword", "cost": "double", "released": "date"}
DEFINITION = {
    "mappings": {"properties": {name: {"type": field_type} for name, field_type in TYPES.items()}},
    "embedding": {"dimensions": 2},
}
DOCUMENTS = [
    {"_id": "a1", "tenant": "a", "title": "desk lamp", "cost": 3.0, "_vector": [1.0, 0.0]},
    {"_id": "a2", "tenant": "a", "title": "desk fan", "cost": 9.0, "_vector": [0.0, 1.0]},
    {"_id": "b1", "tenant": "b", "title": "desk lamp zorblax", "cost": 5.0, "_vector": [1.0, 0.0]},
]
SCOPES = [
    {"name": name, "keys": [f"key-{name}"], "indexes": ["shop*"], "filter": {"term": {"tenant": name}}}
    | {"hidden_fields": ["cost"]}
    for name in "ab"
]
RPCS = pb.DESCRIPTOR.services_by_name["Alphafuse"].methods


def write_keys_file(directory, scopes):
    (path := directory / "keys.json").write_text(json.dumps(scopes))
    return path


def create_shop(engine, name="shop", **keys):
    engine.create_index(name, DEFINITION | keys)
    engine.upsert(name, DOCUMENTS)


def build_scope(query=None, indexes=("shop",), **patterns):
    return KeyScope(name="a", indexes=indexes, filter=parse_filters(query), fields=FieldPatterns(**patterns))


def search_ids(engine, body=None):
    return [hit.id for hit in engine.search("shop", body or {}).hits]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scoped")
    scoped_keys = read_scoped_keys(write_keys_file(directory, SCOPES))
    settings = ServerSettings(
        port=0, http_port=0, admin_keys=("key-admin",), scoped_keys=scoped_keys, query_log=QueryLogSettings()
    )
    with run_server(directory / "data", settings) as addresses, ExitStack() as stack:
        names = ("admin", "a", "b")
        clients = {name: stack.enter_context(Client(addresses.grpc, api_key=f"key-{name}")) for name in names}
        create_shop(clients["admin"], synonyms="lamp, zorblax")
        create_shop(clients["admin"], "shoq")

        def send_scoped_request(*request):
            return send_request(addresses.http, *request, headers={"authorization": "Bearer key-a"})

        yield SimpleNamespace(grpc=addresses.grpc, send_request=send_scoped_request, **clients)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_field": ["cost"]}, "scope 2: .*unknown field `hidden_field`"),
        ({"keys": "s3cret"}, r"Expected `array`, got `str` - at `\$.keys`"),
        ({"keys": ["s3cret 2"]}, "without spaces"),
        ({"keys": ["s3cret", "key-a"]}, r"a key of the scope \[a\] is listed twice"),
        ({"name": "a"}, r"two scopes have the \[name\] \[a\]"),
        ({"indexes": []}, "length >= 1"),
        ({"fields": []}, "length >= 1"),
        ({"hidden_fields": ["cost, margin"]}, "has a comma"),
        ({"filter": {}}, r"\[filter\] is empty"),
        ({"filter": None}, "got `null`"),
        ({"filter": {"trem": {"tenant": "b"}}}, r"did you mean \[term\]"),
        ({"filter": {"bool": {"must": {"match": {"tenant": "b"}}}}}, r"cannot have a \[match\] query"),
    ],
)
def test_an_invalid_file_is_rejected_without_showing_a_key(tmp_path, changes, message):
    path = write_keys_file(tmp_path, [SCOPES[0], SCOPES[1] | {"keys": ["s3cret"]} | changes])
    with pytest.raises(InvalidRequest, match=message) as raised:
        ServerSettings(scoped_keys=read_scoped_keys(path))
    assert "s3cret" not in str(raised.value) and "key-a" not in str(raised.value)


def test_the_file_may_have_a_byte_order_mark_but_no_repeated_member(tmp_path):
    expected = read_scoped_keys(path := write_keys_file(tmp_path, SCOPES))
    path.write_text(json.dumps(SCOPES), encoding="utf-8-sig")
    assert read_scoped_keys(path) == expected and "key-a" not in repr(expected)
    path.write_text(json.dumps(SCOPES).replace('"filter"', '"hidden_fields": ["notes"], "filter"'))
    with pytest.raises(InvalidRequest, match=r"has \[hidden_fields\] twice"):
        read_scoped_keys(path)


def test_every_call_outside_the_allow_list_is_refused(server):
    endpoints = [endpoint for endpoint in ENDPOINTS + LAB_ENDPOINTS if endpoint.access != "open"]
    assert {rpc.name for rpc in RPCS} | {endpoint.metric_label for endpoint in endpoints} >= SCOPED_METHODS
    with grpc.insecure_channel(server.grpc) as channel:
        for name in {rpc.name for rpc in RPCS} - SCOPED_METHODS - {"StreamSearch"}:
            call = channel.stream_stream(f"/alphafuse.v1.Alphafuse/{name}")
            with pytest.raises(grpc.RpcError) as raised:
                list(call(iter([b""]), metadata=[("authorization", "key-a")]))
            assert raised.value.code() == grpc.StatusCode.PERMISSION_DENIED, name
    for endpoint in endpoints:
        if endpoint.access == "write" or endpoint.metric_label not in SCOPED_METHODS:
            path = endpoint.path.format(index="shop", id="a1", name="main", client_id="c")
            assert server.send_request(endpoint.methods.split()[0], path).status == 403, path
    assert server.send_request("GET", "/metrics").status == 403
    assert server.send_request("DELETE", "/_search/scroll/_all").status == 403


def test_a_scoped_engine_refuses_writes_backups_and_the_log(engine):
    create_shop(engine)
    scoped = ScopedEngine(engine, build_scope())
    for method, *arguments in [
        (scoped.upsert, "shop", DOCUMENTS),
        (scoped.save_profile, "shop", "main", {}),
        (scoped.backup, "shop", io.BytesIO()),
        (scoped.get_analytics, "shop"),
        (scoped.forget_client, "shop", "c"),
        (scoped.clear_all_scrolls,),
    ]:
        with pytest.raises(PermissionDenied):
            method(*arguments)


def test_other_indexes_and_aliases_are_neither_listed_nor_suggested(server):
    pairs = [("shoq", "other"), ("shop", "tenant-b"), ("shop", "shop-live")]
    server.admin.update_aliases([{"add": {"index": index, "alias": alias}} for index, alias in pairs])
    assert server.a.list_aliases() == {"shop-live": "shop"}
    [info] = server.a.list_indexes()
    assert (info.name, info.aliases, info.documents, info.vectors) == ("shop", ("shop-live",), 2, 2)
    assert (info.synonyms, info.sequence, info.disk_bytes) == ("", 0, 0)
    assert server.a.search("shop-live", {}).total == 2
    for name in ("shoq", "other", "tenant-b", "absent"):
        with pytest.raises(PermissionDenied, match=rf"^the index \[{name}\] is outside the scope"):
            server.a.search(name, {})
    with pytest.raises(NotFound, match=r"^no such index \[shopq\]$"):
        server.a.get("shopq", "a1")


def test_an_alias_in_the_scope_grants_only_its_current_index(engine):
    for name in ("old", "new"):
        create_shop(engine, name)
    scoped = ScopedEngine(engine, build_scope())
    engine.update_aliases([{"add": {"index": "old", "alias": "shop"}}])
    assert scoped.describe_index("shop").name == scoped.describe_index("old").name == "old"
    engine.update_aliases([{"remove": {"index": "old", "alias": "shop"}}, {"add": {"index": "new", "alias": "shop"}}])
    assert [info.name for info in scoped.list_indexes()] == ["new"]


def test_a_scroll_belongs_to_its_scope(server):
    for owner in (server.b, server.admin):
        scroll_id = owner.open_scroll("shop", {"size": 1}).scroll_id
        with pytest.raises(NotFound, match="no such scroll"):
            server.a.scroll(scroll_id)
        assert server.send_request("GET", f"/_search/scroll/{scroll_id}").status == 404
        assert (server.a.clear_scrolls([scroll_id]), owner.clear_scrolls([scroll_id])) == (0, 1)


def test_logged_queries_and_events_stay_within_their_scope(server):
    for client_number in range(5):
        query_id = server.b.search("shop", "desk of mr smith", alpha=0, client_id=f"c{client_number}").query_id
    suggestions = {name: getattr(server, name).suggest_queries("shop", "desk of m") for name in ("a", "b", "admin")}
    assert {name for name, found in suggestions.items() if any(item.source == "log" for item in found)} == {
        "b",
        "admin",
    }
    events = [build_event(query_id, "b1")]
    with pytest.raises(NotFound, match="unknown"):
        server.a.record_events("shop", events)
    assert server.b.record_events("shop", events) == server.admin.record_events("shop", events) == 1
    records = server.admin.export_query_log("shop", "queries")
    assert [item["query_attributes"]["scope"] for item in records if item["query_id"] == query_id] == ["b"]


def test_documents_enter_and_leave_a_scope_by_updates(engine):
    create_shop(engine)
    scoped = ScopedEngine(engine, build_scope({"term": {"tenant": "a"}}))
    rules = [{"filter": {"match": {"title": "lamp"}}, "weight": 4}]
    for expected, changes in [({"a1": 4, "a2": 1}, {}), ({"b1": 4, "a2": 1}, {"a1": "b", "b1": "a"})]:
        engine.update("shop", [{"_id": doc_id, "tenant": tenant} for doc_id, tenant in changes.items()])
        for _ in range(3):  # the repeats read cached function values
            hits = scoped.search("shop", {"query": {"function_score": {"functions": rules}}}).hits
            assert {hit.id: hit.score for hit in hits} == expected
        vectors = {document["_id"]: document["_vector"] for document in scoped.export("shop", vectors=True)}
        assert vectors == {doc_id: [1, 0] if score == 4 else [0, 1] for doc_id, score in expected.items()}


def test_cached_function_values_are_not_shared_with_a_scope(engine):
    create_shop(engine)
    script = "doc.containsKey('cost') ? doc['cost'].value : 1"
    body = {"query": {"script_score": {"query": {"match_all": {}}, "script": script}}}
    for reader, expected in [(engine, 9), (ScopedEngine(engine, build_scope(hidden=("cost",))), 1), (engine, 9)]:
        assert [reader.search("shop", body).max_score for _ in range(3)] == [expected] * 3


def test_the_label_of_a_missing_bucket_is_not_the_spelling_of_another_scope(engine):
    create_shop(engine)
    engine.put_mapping("shop", {"properties": {"brand": {"type": "keyword", "meta": IGNORE_CASE_META}}})
    engine.update("shop", [{"_id": "b1", "brand": "ZorBlax"}])
    body = {"aggs": {"brands": {"terms": {"field": "brand", "missing": "zorblax"}}}}
    response = ScopedEngine(engine, build_scope({"term": {"tenant": "a"}})).search("shop", body)
    assert response.aggregations["brands"]["buckets"] == [{"key": "zorblax", "doc_count": 2}]


@pytest.mark.parametrize(
    "clause",
    [
        {"hybrid": {"text": "desk fa", "prefix": True, "fields": ["title", "notes"], "alpha": 0}},
        {"bool": {"must": {"match_all": {}}, "should": {"prefix": {"notes": "fa"}}}},
        {"bool": {"must": {"match_all": {}}, "should": {"wildcard": {"brand": "f*"}}}},
    ],
)
def test_a_pattern_highlights_only_the_terms_of_the_scope(engine, clause):
    create_shop(engine, mappings={"properties": {"tenant": {"type": "keyword"}, "brand": {"type": "keyword"}}})
    values = [("a1", "a", "fast"), ("b1", "b", "fair")]
    documents = [{"_id": doc_id, "tenant": tenant, "notes": word, "brand": word} for doc_id, tenant, word in values]
    engine.upsert("shop", [document | {"title": "desk", "summary": "fast fair"} for document in documents])
    body = {"query": clause, "highlight": {"fields": {"summary": {}}, "require_field_match": False}}
    hits = ScopedEngine(engine, build_scope({"term": {"tenant": "a"}})).search("shop", body).hits
    assert [hit.highlight for hit in hits if hit.id == "a1"] == [{"summary": ["<em>fast</em> fair"]}]


def test_the_limit_on_facet_values_does_not_count_other_scopes(engine, monkeypatch):
    create_shop(engine)
    monkeypatch.setattr(limits, "FACET_VALUES", 0)
    monkeypatch.setattr(limits, "FACET_VALUES_PER_DOCUMENT", 1)
    body = {"aggs": {name: {"terms": {"field": "cost"}} for name in "xyz"}}
    with pytest.raises(InvalidRequest, match="over 2 distinct values"):
        ScopedEngine(engine, build_scope({"term": {"tenant": "a"}})).search("shop", body)


def test_a_filter_with_now_follows_the_clock(engine, monkeypatch):
    create_shop(engine)
    engine.update("shop", [{"_id": "a1", "released": "2001-01-01"}, {"_id": "a2", "released": "2101-01-01"}])
    scoped = ScopedEngine(engine, build_scope({"range": {"released": {"lte": "now"}}}))
    assert search_ids(scoped) == ["a1"]
    monkeypatch.setattr(time, "time", lambda: 5e9)
    assert search_ids(scoped) == ["a1", "a2"]


def test_a_scope_without_documents_is_an_empty_index(engine):
    create_shop(engine)
    scoped = ScopedEngine(engine, build_scope({"term": {"tenant": "c"}}))
    assert scoped.search("shop", "lamp", vector=[1, 0]).total == 0 and not list(scoped.export("shop"))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"bool": {"must_not": {"term": {"tenat": "b"}}}}, "did you mean [tenant]"),
        ({"term": {"title": "desk"}}, "is a text field"),
    ],
)
def test_a_filter_that_does_not_fit_the_mappings_allows_nothing(engine, caplog, query, cause):
    create_shop(engine)
    scoped = ScopedEngine(engine, build_scope(query))
    with caplog.at_level(logging.ERROR):
        for method, argument in [(scoped.search, {}), (scoped.get, "a1")]:
            with pytest.raises(PermissionDenied, match="does not fit"):
                method("shop", argument)
    assert cause in caplog.text


@pytest.mark.parametrize("name", ["cots", "Cost", "cots*", "cost.value"])
def test_a_hidden_field_that_an_index_lacks_allows_nothing(engine, caplog, name):
    create_shop(engine)
    scope = build_scope(hidden=("notes", name))
    scoped = ScopedEngine(engine, scope)
    for call in (partial(search_ids, scoped), partial(scoped.get, "shop", "a1"), lambda: list(scoped.export("shop"))):
        with pytest.raises(PermissionDenied, match="does not fit") as raised:
            call()
        assert name not in str(raised.value)
    assert f"[hidden_fields] has [{name}], which matches no mapped field" in caplog.text
    assert next(iter_scope_warnings(engine.index_manager, scope)).startswith("in [shop], every call is refused")


def test_an_optional_hidden_field_may_be_absent_and_is_hidden_once_it_is_added(engine, tmp_path):
    create_shop(engine)
    [entry] = read_scoped_keys(write_keys_file(tmp_path, [SCOPES[0] | {"optional_hidden_fields": ["margin"]}]))
    scoped = ScopedEngine(engine, entry.scope)
    assert scoped.get("shop", "a1") == {"tenant": "a", "title": "desk lamp"}
    engine.update("shop", [{"_id": "a1", "margin": 5}])
    assert scoped.get("shop", "a1") == {"tenant": "a", "title": "desk lamp"}
    assert search_ids(scoped, {"query": {"exists": {"field": "margin"}}}) == []


def test_a_list_of_fields_hides_those_that_are_added_later(engine):
    create_shop(engine)
    scoped = ScopedEngine(engine, build_scope({"term": {"tenant": "a"}}, visible=("title", "size.width")))
    engine.update("shop", [{"_id": "a1", "margin": 5, "size": {"width": 2, "depth": 3}}])
    assert scoped.get("shop", "a1") == {"title": "desk lamp", "size": {"width": 2}}
    assert search_ids(scoped, {"query": {"exists": {"field": "margin"}}}) == []
    properties = scoped.describe_index("shop").definition["mappings"]["properties"]
    assert properties == {"title": {"type": "text"}, "size": {"properties": {"width": {"type": "long"}}}}


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ({"hidden": ("a.cost",)}, b'{"a":[{"n":1.50},{},[{}]],"b":{"n":2,"c":[{"m":3}]},"c":null}'),
        ({"visible": ("*.n",)}, b'{"a":[{"n":1.50}],"b":{"n":2}}'),
        ({"visible": ("b", "c"), "hidden": ("*.m", "b.n")}, b'{"b":{"c":[{}]},"c":null}'),
    ],
)
def test_a_source_is_redacted_at_any_depth(patterns, expected):
    source = b'{"a": [{"n": 1.50, "cost": 1}, {"c\\u006fst": 2}, [{"cost": 3}]], "a.cost": 4, '
    source += b'"b": {"n":2,"c":[{"m":3}]}, "c": null}'
    assert SourceRedactor(FieldPatterns(**patterns), ()).redact_source(source, "") == expected


def test_an_unparsed_object_shows_only_its_listed_keys(engine):
    engine.create_index("shop", {"mappings": {"properties": {"raw": {"enabled": False}}}, "embedding": False})
    engine.upsert("shop", [{"_id": "1", "raw": ["cost 3", {"url": "a", "cost": 3}]}, {"_id": "2", "raw": "cost 4"}])
    scoped = ScopedEngine(engine, build_scope(visible=("raw.url",)))
    assert list(scoped.export("shop")) == [{"_id": "1", "raw": [{"url": "a"}]}, {"_id": "2"}]


def test_source_excludes_apply_to_an_object_that_a_scope_does_not_map(engine):
    mappings = {"properties": {"raw": {"enabled": False}}, "_source": {"excludes": ["raw"]}}
    engine.create_index("shop", {"mappings": mappings, "embedding": False})
    engine.upsert("shop", [{"_id": "1", "raw": {"url": "a"}}])
    assert ScopedEngine(engine, build_scope(visible=("*.url",))).get("shop", "1") == engine.get("shop", "1") == {}


def test_a_pattern_that_matches_only_hidden_fields_is_neither_shown_nor_searched(engine):
    mappings = DEFINITION["mappings"] | {"_source": {"excludes": ["note*"]}}
    create_shop(engine, mappings=mappings, defaults={"fields": ["note*^2"]})
    scoped = ScopedEngine(engine, build_scope(hidden=("notes",)))
    assert "note" not in json.dumps(scoped.describe_index("shop").definition)
    assert search_ids(scoped, {"query": {"hybrid": {"text": "fan", "alpha": 0}}}) == ["a2"]


@pytest.mark.parametrize("accessor", ["doc['cost']", "doc.cost", "doc ?. cost", 'doc.get("cost")'])
def test_a_rule_is_skipped_however_its_script_reads_a_hidden_field(engine, accessor):
    rules = [{"script_score": {"script": f"{accessor}.value"}}]
    rules.append({"script_score": {"script": {"source": "params.cost", "params": {"cost": 2}}}})
    create_shop(engine, profiles={"main": {"rules": rules}}, default_profile="main")
    [hit] = ScopedEngine(engine, build_scope(hidden=("cost",))).search("shop", "fan", alpha=0, breakdown=True).hits
    assert hit.score == pytest.approx(2 * hit.breakdown.fused)


def test_what_derives_from_a_hidden_field_is_withheld_and_reported(engine):
    rules = [{"field_value_factor": {"field": "cost"}}, {"filter": {"term": {"tenant": "cost"}}, "weight": 2}]
    embedding = {"dimensions": 2, "fields": ["title", "notes"]}
    create_shop(engine, embedding=embedding, profiles={"main": {"rules": rules}}, default_profile="main")
    scope = build_scope(hidden=("cost", "notes", "titel"), optional_hidden=("titel",))
    assert list(iter_scope_warnings(engine.index_manager, scope)) == [
        "in [shop], rule 1 of the profile [main] is skipped, since it reads [cost]",
        "in [shop], searches are lexical only, since the vectors come from the hidden field [notes]",
        "[optional_hidden_fields] has [titel], which matches no mapped field; did you mean [title]?",
    ]
    scoped = ScopedEngine(engine, scope)
    response = scoped.search("shop", "fan", breakdown=True)
    assert response.alpha == 0 and response.hits[0].score == pytest.approx(response.hits[0].breakdown.fused)
    assert not any("_vector" in document for document in scoped.export("shop", vectors=True))
    assert scoped.describe_index("shop").profiles == {"main": {}}


def test_a_trained_ranker_applies_unless_it_reads_a_hidden_field(engine):
    arrays = {"split_features": pack("<H", 0), "thresholds": pack("<f", 6), "leaf_values": pack("<2f", 0, 1)}
    ranker = {"features": ["value:cost"], "window": 10, "depth": 1}
    ranker |= {name: b64encode(data).decode() for name, data in arrays.items()}
    create_shop(engine, profiles={"main": {"ranker": ranker}}, default_profile="main")
    body = {"query": {"hybrid": {"text": "desk", "alpha": 0}}}
    for hidden_field, expected in [("notes", ["a2", "a1"]), ("cost", ["a1", "a2"])]:
        scope = build_scope({"term": {"tenant": "a"}}, hidden=(hidden_field,))
        assert search_ids(ScopedEngine(engine, scope), body) == expected


def test_a_restricted_snapshot_is_reused_and_is_freed_with_its_base(engine):
    create_shop(engine)
    scoped = ScopedEngine(engine, build_scope({"term": {"tenant": "a"}}))
    with engine.get_index("shop").shards[0].maintenance.lock:  # blocks merges
        reference = scoped.read_index("shop", lambda shards: weakref.ref(shards.local_snapshot))
        assert scoped.read_index("shop", lambda shards: shards.local_snapshot is reference())
        statistics = reference().segments[0].statistics_cache
        engine.update("shop", [{"_id": "a1", "cost": 4}])
        assert (
            scoped.read_index("shop", lambda shards: shards.local_snapshot.segments[0].statistics_cache) is statistics
        )
    gc.collect()
    assert reference() is None


def test_a_worker_forwards_calls_with_their_scope(engine, tmp_path, monkeypatch):
    create_shop(engine)
    scoped_keys = read_scoped_keys(write_keys_file(tmp_path, SCOPES))
    with (
        Engine(tmp_path / "data", read_only=True) as reader,
        grpc_server.start_test_server(engine, admin_keys=("owner",), scoped_keys=scoped_keys) as address,
        ForwardingClient(address, api_key="owner") as writer,
    ):
        worker = WorkerEngine(reader, writer, scoped_keys)
        scoped = restrict_engine(worker, scoped_keys[1].scope)
        assert search_ids(scoped) == list(scoped.ids("shop")) == ["b1"]

        def raise_timeout(_reader):
            raise CatchUpTimeoutError("the reader is behind")

        monkeypatch.setattr(IndexReader, "get_snapshot", raise_timeout)
        assert scoped.get("shop", "b1") == {"tenant": "b", "title": "desk lamp zorblax"}
        assert search_ids(scoped) == ["b1"] and len(search_ids(worker)) == 3


def test_serve_reads_the_file_and_never_logs_a_key(tmp_path):
    with Engine(tmp_path / "data") as engine:
        create_shop(engine)
    flags = "--scoped-keys", write_keys_file(tmp_path, SCOPES), "--workers", "2", "--log-level", "debug"
    with start_server(tmp_path / "data", *flags) as process:
        for _ in range(12):  # each connection goes to either process
            with Client(process.grpc, api_key="key-b") as client:
                assert search_ids(client) == ["b1"]
                assert list(client.export("shop")) == [{"_id": "b1", "tenant": "b", "title": "desk lamp zorblax"}]
    log = process.log_file.read_text()
    assert '"method": "Export"' in log and "key-" not in log
