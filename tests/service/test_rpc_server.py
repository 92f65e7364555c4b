"""The server, as a client in another language sees it: through the generated stub."""

# ruff: noqa: F401, F811 - fixtures are imported by name

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import grpc
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from grpc_status import rpc_status
from support.grpc_server import address, channel, client, start_test_server, stub
from support.recorded import CASES, DEFINITION, DOCUMENTS, assert_matches_recording

import alphafuse
from alphafuse import Client, Engine
from alphafuse.common.deadline import check_deadline
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.proto.alphafuse_pb2_grpc import AlphafuseStub
from alphafuse.query.parsing import parse_request
from alphafuse.service.rpc.messages import decode_message, encode_message

Code = grpc.StatusCode
TIMEOUT_SECONDS = 20


def get_rpc_error(rpc, request):
    with pytest.raises(grpc.RpcError) as exc_info:
        rpc(request)
    info = ErrorInfo()
    rpc_status.from_call(exc_info.value).details[0].Unpack(info)
    return exc_info.value.code(), info.reason, exc_info.value.details()


def test_response_lists_price_constraints(engine):
    engine.create_index("shop", {"embedding": False})
    engine.upsert("shop", [{"_id": str(cost), "title": "fan", "cost": cost} for cost in (10, 40)])
    query = pb.Query(hybrid=pb.Hybrid(text="fan under 30", price_field="cost"))
    with start_test_server(engine) as address, Client(address) as client, grpc.insecure_channel(address) as channel:
        reply = AlphafuseStub(channel).Search(pb.SearchRequest(index="shop", query=query))
        response = client.search("shop", "fan under 30", price_field="cost")
    assert (reply.total, list(reply.constraints)) == (1, [pb.Constraint(text="under 30", field="cost", lt=30)])
    assert response.constraints == engine.search("shop", "fan under 30", price_field="cost").constraints != ()


def test_every_conformance_case_agrees_through_typed_messages(engine):
    def search_typed(body):
        request = encode_message(pb.SearchRequest, parse_request(body))
        request.index, request.json_facets = "cases", True
        return decode_message(AlphafuseStub(channel).Search(request))

    with start_test_server(engine) as address, Client(address) as client, grpc.insecure_channel(address) as channel:
        client.create_index("cases", DEFINITION)
        client.upsert("cases", DOCUMENTS)
        for case in CASES:
            if "error" in case:
                with pytest.raises(alphafuse.InvalidRequest):
                    client.search("cases", parse_request(case["body"]))
            else:
                assert_matches_recording(client.search("cases", parse_request(case["body"])), case)
                assert_matches_recording(search_typed(case["body"]), case)


def test_an_index_is_defined_filled_and_searched_without_json(stub):
    properties = {
        "name": {"type": "FIELD_TYPE_TEXT", "similarity": "flat", "fields": {"raw": {"type": "FIELD_TYPE_KEYWORD"}}},
        "place": {"type": "FIELD_TYPE_GEO_POINT"},
    }
    definition = {
        "settings": {"similarity": {"flat": {"b": 0}}},
        "mappings": {"properties": properties, "dynamic": "DYNAMIC_TRUE"},
        "embedding": {"disabled": True},
    }
    info = stub.CreateIndex(pb.CreateIndexRequest(index="typed", definition=definition))
    assert info.field_types == {"name": "text", "name.raw": "keyword", "place": "geo_point"}
    source = {"name": {"string_value": "fan"}, "code": {"int_value": 9007199254740993}, "none": {}}
    point_field = {"place": {"point_value": {"lat": 1, "lon": 2}}}
    write = pb.WriteRequest(index="typed", documents=[{"id": "1", "source": source | point_field}])
    assert stub.Upsert(write).created == 1
    assert stub.Upsert(write).unchanged == 1
    geo_query = {"geo_distance": {"field": "place", "origin": {"lat": 1, "lon": 2}, "distance": "1km"}}
    [hit] = stub.Search(pb.SearchRequest(index="typed", query=geo_query, typed_source=True)).hits
    assert {key: hit.source[key] for key in source} == {key: pb.Value(**value) for key, value in source.items()}
    assert not hit.source_json


def test_zero_alpha_is_not_treated_as_unset(stub):
    def search(**alpha):
        return stub.Search(pb.SearchRequest(index="shop", query={"hybrid": {"text": "fan", "vector": [0, 1], **alpha}}))

    assert [hit.id for hit in search(alpha=0).hits] == ["fan", "heater"]
    assert search(alpha=1).hits[0].id == "cooler"
    assert search().alpha == 0.5
    stub.SetDefaults(pb.SetDefaultsRequest(index="shop", defaults={"alpha": 0}))
    assert search().total == 2


def test_a_typed_profile_is_stored_and_applied(stub):
    rule = {"filter": {"term": {"field": "brand", "value": {"string_value": "b"}}}, "weight": 10}
    profile = {"settings": {"alpha": 0, "signals": False}, "rules": {"functions": [rule]}}
    stub.SaveProfile(pb.SaveProfileRequest(index="shop", name="b", profile=profile, make_default=True))
    assert stub.Search(pb.SearchRequest(index="shop", query={"hybrid": {"text": "fan"}})).hits[0].id == "heater"


def test_a_page_has_typed_facets_sort_values_and_highlights(stub):
    request = pb.SearchRequest(
        index="shop",
        query={"match": {"field": "name", "query": "fan"}},
        sort=[{"field": "price", "order": "ORDER_DESC"}],
        facets=[
            {"terms": {"name": "brands", "field": "brand", "facets": [{"stats": {"name": "p", "field": "price"}}]}}
        ],
        highlight={"fields": [{"field": "name"}]},
    )
    response = stub.Search(request)
    buckets = response.facets["brands"].buckets
    assert [(b.key.string_value, b.doc_count, b.facets["p"].max) for b in buckets] == [("a", 1, 30), ("b", 1, 45)]
    request.search_after.extend(response.hits[0].sort)
    [hit] = stub.Search(request).hits
    assert hit.highlight["name"].fragments == ["quiet <em>fan</em>"]


def test_each_error_has_its_status_code(stub, channel):
    script = {"script_score": {"query": {"match_all": {}}, "script": {"source": "1 +* 2"}}}
    raw_search = channel.unary_unary("/alphafuse.v1.Alphafuse/Search")
    invalid = (Code.INVALID_ARGUMENT, "INVALID_REQUEST")
    for rpc, request, status, expected_text in [
        (stub.Search, pb.SearchRequest(index="shoq"), (Code.NOT_FOUND, "NOT_FOUND"), "shoq"),
        (stub.CreateIndex, pb.CreateIndexRequest(index="shop"), (Code.ALREADY_EXISTS, "ALREADY_EXISTS"), "shop"),
        (stub.Search, pb.SearchRequest(index="shop", query=script), (invalid[0], "SCRIPT_ERROR"), "line 1"),
        (stub.Search, pb.SearchRequest(index="shop", body_json="{\n,"), invalid, "line 2"),
        (stub.Search, pb.SearchRequest(index="shop", body_json="{}", size=3), invalid, "[body_json]"),
        (stub.Search, pb.SearchRequest(index="shop", query={"hybrid": {"vector": [1, 2, 3]}}), invalid, "3"),
        (stub.GetDocument, pb.GetDocumentRequest(index="长" * 9000, id="1"), None, "长"),
        (stub.Reindex, pb.ReindexRequest(index="shop"), invalid, "[definition]"),
        (raw_search, b"\xff", invalid, "not a valid SearchRequest"),
        (lambda request: list(stub.Export(request)), pb.ExportRequest(index="no"), (Code.NOT_FOUND, "NOT_FOUND"), "no"),
    ]:
        code, reason, message = get_rpc_error(rpc, request)
        assert status in (None, (code, reason))
        assert expected_text in message


def test_unexpected_error_details_are_not_sent_to_the_caller(stub, monkeypatch):
    monkeypatch.setattr(Engine, "search", lambda *_: {}["a secret"])
    code, reason, message = get_rpc_error(stub.Search, pb.SearchRequest(index="shop"))
    assert (code, reason) == (Code.INTERNAL, "INTERNAL")
    assert "secret" not in message


def test_health_and_reflection_are_served(channel):
    for service in ("", "alphafuse.v1.Alphafuse"):
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
        assert reply.status == reply.SERVING
    reflection = ProtoReflectionDescriptorDatabase(channel)
    assert "alphafuse.v1.Alphafuse" in reflection.get_services()
    assert reflection.FindFileContainingSymbol("alphafuse.v1.Hybrid").package == "alphafuse.v1"


def test_documents_may_come_as_one_json_array(stub, engine):
    assert stub.Upsert(pb.WriteRequest(index="shop", documents_json=b'[{"_id": 7, "price": 1}]')).created == 1
    assert engine.get("shop", "7") == {"price": 1}
    for fields, expected_text in [
        ({"documents_json": b"7"}, "must be a JSON array"),
        ({"documents_json": b"[7]"}, "each a dict"),
        ({"documents_json": b"[\xff"}, "invalid JSON"),
        ({"documents_json": b"[]", "documents": [{"id": "8"}]}, "cannot be used together"),
    ]:
        assert expected_text in get_rpc_error(stub.Upsert, pb.WriteRequest(index="shop", **fields))[2]


def make_write_request(id, **fields):
    return pb.WriteRequest(documents=[{"id": id, "source_json": "{}", "vector": [1, 1]}], **fields)


def test_a_stream_is_written_only_when_it_commits(stub, engine):
    invalid_request = pb.WriteRequest(documents=[{"id": "3", "source_json": '{"price": "dear"}'}], commit=True)
    for remaining_requests, expected_text in [
        ([make_write_request("2")], "[commit]"),
        ([invalid_request], "price"),
        ([make_write_request("2", index="x", commit=True)], "one index"),
    ]:
        assert (
            expected_text
            in get_rpc_error(stub.StreamUpsert, iter([make_write_request("1", index="shop"), *remaining_requests]))[2]
        )
    assert "[commit]" in get_rpc_error(stub.StreamUpsert, iter([]))[2]
    assert engine.describe_index("shop").documents == 3
    assert (
        stub.StreamUpsert(iter([make_write_request("1", index="shop"), make_write_request("2", commit=True)])).created
        == 2
    )


def test_stalled_streams_block_no_write_and_write_nothing_when_cancelled(stub, engine):
    resume = threading.Event()

    def yield_then_stall():
        yield make_write_request("stalled", index="shop")
        resume.wait(TIMEOUT_SECONDS)

    calls = [stub.StreamUpsert.future(yield_then_stall()) for _ in range(6)]
    assert stub.Upsert(make_write_request("1", index="shop"), timeout=TIMEOUT_SECONDS).created == 1
    assert all(call.cancel() for call in calls)
    resume.set()
    assert stub.Upsert(make_write_request("2", index="shop"), timeout=TIMEOUT_SECONDS).created == 1
    assert "stalled" not in set(engine.ids("shop"))


def test_deadline_cancels_the_search(address, monkeypatch):
    stopped = threading.Event()

    def block_until_deadline(*_):
        try:
            for _ in range(TIMEOUT_SECONDS * 100):
                check_deadline()
                stopped.wait(0.01)
        except alphafuse.DeadlineExceeded:
            stopped.set()
            raise

    with Client(address) as client:
        client.list_indexes()
        monkeypatch.setattr(Engine, "search", block_until_deadline)
        client.timeout = 0.5
        with pytest.raises(alphafuse.DeadlineExceeded):
            client.search("shop", "fan")
    assert stopped.wait(TIMEOUT_SECONDS)


def test_overload_is_rejected_while_the_queue_is_full(engine, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(Engine, "list_indexes", lambda _: release.wait(TIMEOUT_SECONDS) and [])
    with (
        start_test_server(engine, threads=1, queue_length=1) as address,
        Client(address) as client,
        ThreadPoolExecutor(5) as pool,
    ):
        finished = as_completed([pool.submit(client.list_indexes) for _ in range(5)])
        assert all(isinstance(next(finished).exception(), alphafuse.Overloaded) for _ in range(3))
        release.set()
        assert [call.result() for call in finished] == [[], []]


def test_a_port_is_shared_only_by_workers(engine):
    with start_test_server(engine) as address, pytest.raises(alphafuse.Conflict, match="in use"):
        start_test_server(engine, port=int(address.split(":")[1])).__enter__()
    with (
        start_test_server(engine, workers=2) as first,
        start_test_server(engine, workers=2, port=int(first.split(":")[1])) as second,
    ):
        assert first == second
