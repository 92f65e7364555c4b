"""Request ids and OpenTelemetry traces, against real servers and an OTLP receiver on loopback."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from secrets import token_hex
from typing import NamedTuple

import grpc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc
from opentelemetry.sdk.trace import TracerProvider
from support import grpc_server
from support.servers import send_request, wait_until

import alphafuse
from alphafuse import AsyncClient, Client, Engine, identify_requests
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.proto.alphafuse_pb2_grpc import AlphafuseStub
from alphafuse.search.stopwatch import MAX_TRACED_SEARCHES
from alphafuse.service.admission.controller import AdmissionController
from alphafuse.service.admission.logs import _JsonFormatter
from alphafuse.service.admission.request_context import RequestContext
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.admission.tracing import open_tracer
from alphafuse.service.rpc.server import GrpcServer
from alphafuse.service.server.lifecycle import run_server
from alphafuse.service.server.worker_engine import ForwardingClient, WorkerEngine

API_KEY = "confidential-key"
AUTHORIZATION = {"authorization": f"Bearer {API_KEY}"}
HYBRID_BODY = {"query": {"hybrid": {"text": "confidential fan", "vector": [1.0, 0.0]}}}
SEARCH_SPAN = "alphafuse.v1.Alphafuse/Search"
PARENT_ID = "00f067aa0ba902b7"
TRACEPARENT = f"00-4bf92f3577b34da6a3ce929d0e0e4736-{PARENT_ID}-01"


class Receiver(otlp_grpc.TraceServiceServicer):
    """Collects the spans that arrive over OTLP/gRPC or OTLP/HTTP."""

    def __init__(self):
        self.exports = []

    def Export(self, request, _context=None):
        self.exports.append(request)
        return otlp.ExportTraceServiceResponse()

    def list_spans(self, traceparent):
        resources = [resource for export in self.exports for resource in export.resource_spans]
        spans = [span for resource in resources for scope in resource.scope_spans for span in scope.spans]
        return [span for span in spans if span.trace_id.hex() == traceparent[3:35]]

    def wait_for_spans(self, traceparent, request_count=1):
        """A request's span is exported after those of its stages."""
        wait_until(lambda: len(select_request_spans(self.list_spans(traceparent))) >= request_count)
        return self.list_spans(traceparent)


@contextmanager
def start_receiver(protocol):
    receiver = Receiver()
    if protocol == "grpc":
        server = grpc.server(ThreadPoolExecutor(1))
        otlp_grpc.add_TraceServiceServicer_to_server(receiver, server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield receiver, f"http://127.0.0.1:{port}"
        finally:
            server.stop(0)
        return

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/traces"
            receiver.Export(
                otlp.ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
            )
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield receiver, f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class TracedServer(NamedTuple):
    grpc: str
    http: str
    receiver: Receiver
    data_directory: object


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("tracing")
    with Engine(data_directory) as engine:
        engine.create_index("shop", grpc_server.DEFINITION)
        engine.upsert("shop", grpc_server.DOCUMENTS)
    settings = ServerSettings(port=0, http_port=0, admin_keys=(API_KEY,), slow_query_ms=0)
    with start_receiver("http/protobuf") as (receiver, endpoint), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        patch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
        with run_server(data_directory, settings) as addresses:
            yield TracedServer(addresses.grpc, addresses.http, receiver, data_directory)


@pytest.fixture
def client(server):
    with Client(server.grpc, api_key=API_KEY) as client:
        yield client


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.grpc) as channel:
        yield AlphafuseStub(channel)


@pytest.fixture
def traceparent():
    return f"00-{token_hex(16)}-{PARENT_ID}-01"


@pytest.fixture
def read_log(caplog):
    caplog.set_level("DEBUG", "alphafuse")
    caplog.handler.setFormatter(_JsonFormatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def select_request_spans(spans):
    return [span for span in spans if span.kind == span.SPAN_KIND_SERVER]


def get_attributes(owner):
    return {attribute.key: attribute.value.string_value for attribute in owner.attributes}


def build_span_tree(spans, parent):
    children = [span for span in spans if span.parent_span_id == parent.span_id]
    for child in children:
        assert parent.start_time_unix_nano <= child.start_time_unix_nano <= child.end_time_unix_nano
        assert child.end_time_unix_nano <= parent.end_time_unix_nano
    return {child.name: build_span_tree(spans, child) for child in children}


def test_an_http_search_has_a_span_for_each_stage_and_its_ids_are_echoed_and_logged(server, traceparent, read_log):
    headers = AUTHORIZATION | {"X-Opaque-Id": "checkout 7", "traceparent": traceparent, "tracestate": "shop=1"}
    response = send_request(server.http, "POST", "/shop/_search", HYBRID_BODY | {"profile": True}, headers=headers)
    assert (response.headers["x-opaque-id"], response.headers["traceparent"]) == ("checkout 7", traceparent)
    spans = server.receiver.wait_for_spans(traceparent)
    [request_span] = select_request_spans(spans)
    assert (request_span.name, request_span.parent_span_id.hex()) == ("POST /{index}/_search", PARENT_ID)
    assert request_span.trace_state == "shop=1"
    expected_attributes = {"alphafuse.request_id": "checkout 7", "alphafuse.index": "shop", "alphafuse.status": "OK"}
    assert expected_attributes.items() <= get_attributes(request_span).items()
    retrievers = {"encode": {}, "dense": {}, "lexical": {}}
    stages = {"bind": {}, "legs": retrievers, "normalize": {}, "score": {}, "collect": {}, "fetch": {}}
    assert build_span_tree(spans, request_span) == {"search": stages}
    assert get_attributes(server.receiver.exports[0].resource_spans[0].resource)["service.name"] == "alphafuse"
    assert [(entry["event"], entry["request_id"], entry["trace_id"]) for entry in read_log()] == [
        (event, "checkout 7", traceparent[3:35]) for event in ("slow query", "call")
    ]


def test_a_request_without_headers_gets_an_id_and_a_trace(server, read_log):
    responses = [send_request(server.http, "GET", path, headers=AUTHORIZATION) for path in ("/shop/_doc/fan", "/shoq")]
    request_ids = [response.headers["x-opaque-id"] for response in responses]
    assert [entry["request_id"] for entry in read_log()] == request_ids and len(set(request_ids)) == 2
    assert responses[1].json["error"]["request_id"] == request_ids[1]
    [span] = server.receiver.wait_for_spans(responses[1].headers["traceparent"])
    assert (get_attributes(span)["alphafuse.status"], span.status.code) == ("NotFound", span.status.STATUS_CODE_UNSET)
    assert "traceparent" not in send_request(server.http, "GET", "/health").headers


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "/shop/_doc/invalid", {"price": "cheap"}),
        ("POST", "/shop/_update/absent", {"doc": {"price": 1}}),
        ("GET", "/_search/scroll/absent", None),
        ("DELETE", "/shop/_alias/absent", None),
        ("GET", "/_absent", None),
    ],
)
def test_the_body_of_an_error_has_the_request_id(server, method, path, body):
    response = send_request(server.http, method, path, body, headers=AUTHORIZATION)
    assert response.json["error"]["request_id"] == response.headers["x-opaque-id"]


def test_spans_hold_no_query_text_document_id_or_key(server, client, traceparent):
    headers = AUTHORIZATION | {"traceparent": traceparent}
    send_request(server.http, "GET", "/shop/_search?q=confidential", headers=headers)
    send_request(server.http, "GET", "/shop/_doc/confidential", headers=headers)
    send_request(server.http, "POST", "/shop/_search", {"query": {"confidential": {}}}, headers=headers)
    with identify_requests(traceparent=traceparent):
        client.search("shop", HYBRID_BODY)
        with pytest.raises(alphafuse.InvalidRequest, match="confidential"):
            client.search("shop", {"query": {"term": {"price": "confidential"}}})
    server.receiver.wait_for_spans(traceparent, request_count=5)
    assert not any(b"confidential" in export.SerializeToString() for export in server.receiver.exports)


def test_a_deadline_marks_the_span_as_failed(server, client, traceparent):
    with identify_requests(traceparent=traceparent), pytest.raises(alphafuse.DeadlineExceeded):
        client.search("shop", HYBRID_BODY | {"timeout": "1nanos"})
    [span] = select_request_spans(server.receiver.wait_for_spans(traceparent))
    assert (get_attributes(span)["error.type"], span.status.code) == ("DeadlineExceeded", span.status.STATUS_CODE_ERROR)


def test_grpc_echoes_the_ids_in_trailers(stub):
    ids = {"x-opaque-id": "a", "traceparent": TRACEPARENT}
    metadata = tuple((AUTHORIZATION | ids).items())
    calls = [
        stub.Search.future(pb.SearchRequest(index="shop"), metadata=metadata),
        stub.Search.future(pb.SearchRequest(index="shoq"), metadata=metadata),
        stub.Search.future(pb.SearchRequest(index="shop"), metadata=tuple(ids.items())),
        stub.StreamSearch(iter([]), metadata=tuple(ids.items())),
        export := stub.Export(pb.ExportRequest(index="shop"), metadata=metadata),
    ]
    list(export)
    assert [call.code().name for call in calls] == ["OK", "NOT_FOUND", "UNAUTHENTICATED", "UNAUTHENTICATED", "OK"]
    assert all(ids.items() <= dict(call.trailing_metadata()).items() for call in calls)


def test_a_streamed_search_may_override_the_headers_of_its_stream(server, stub, traceparent):
    searches = [
        pb.SearchRequest(index="shop", body_json="{}", request_id="a\r\nb: é", traceparent=traceparent),
        pb.SearchRequest(index="shoq"),
    ]
    metadata = (*AUTHORIZATION.items(), ("x-opaque-id", "stream"), ("traceparent", TRACEPARENT), ("tracestate", "a=1"))
    results = list(stub.StreamSearch(iter(searches), metadata=metadata))
    assert [(result.WhichOneof("result"), result.request_id, result.traceparent) for result in results] == [
        ("response", "a%0D%0Ab: %C3%A9", traceparent),
        ("error", "stream", TRACEPARENT),
    ]
    [span] = select_request_spans(server.receiver.wait_for_spans(traceparent))
    assert (span.name, span.trace_state) == (SEARCH_SPAN, "")  # the stream's state belongs to another trace


def test_clients_send_the_ids_of_each_task_and_put_them_on_errors(server, client, traceparent):
    async def search_missing_index(async_client, request_id):
        with identify_requests(request_id, traceparent=traceparent), pytest.raises(alphafuse.NotFound) as failure:
            await (async_client.get("shoq", "1") if request_id == "unary" else async_client.search("shoq", {}))
        return failure.value.request_id

    async def run_tasks():
        async with AsyncClient(server.grpc, api_key=API_KEY) as async_client:
            return await asyncio.gather(*(search_missing_index(async_client, name) for name in ("a", "b", "unary")))

    assert asyncio.run(run_tasks()) == ["a", "b", "unary"]
    server.receiver.wait_for_spans(traceparent, request_count=3)
    for method in (client.search, client.get):
        with identify_requests("x\ny"), pytest.raises(alphafuse.NotFound) as identified:
            method("shoq", "fan")
        with pytest.raises(alphafuse.NotFound) as generated:
            method("shoq", "fan")
        assert identified.value.request_id == "x%0Ay" and len(generated.value.request_id) == 16
    with pytest.raises(alphafuse.InvalidRequest, match=r"\[request_id\] must be a string"), identify_requests(7):
        pass


def test_a_client_continues_the_active_span_of_its_program(server, client):
    with TracerProvider().get_tracer("shop").start_as_current_span("page") as page_span:
        client.search("shop", {})
        client.get("shop", "fan")
    context = page_span.get_span_context()
    spans = select_request_spans(server.receiver.wait_for_spans(f"00-{context.trace_id:032x}", request_count=2))
    assert {int.from_bytes(span.parent_span_id) for span in spans} == {context.span_id}


def test_an_unsampled_trace_is_not_exported_and_a_batch_is_capped(server, client, traceparent):
    unsampled_traceparent = f"00-{token_hex(16)}-{PARENT_ID}-00"
    with identify_requests(traceparent=unsampled_traceparent):
        client.search("shop", {})
    with identify_requests(traceparent=traceparent):
        client.search_batch("shop", [{}] * (MAX_TRACED_SEARCHES + 5))
    assert [span.name for span in server.receiver.wait_for_spans(traceparent)].count("search") == MAX_TRACED_SEARCHES
    assert not server.receiver.list_spans(unsampled_traceparent)


@pytest.mark.parametrize("is_worker_traced", [True, False])
def test_a_forwarded_call_keeps_its_id_and_its_trace(server, traceparent, monkeypatch, is_worker_traced):
    monkeypatch.setenv("OTEL_SDK_DISABLED", str(not is_worker_traced))
    settings = ServerSettings(port=0)
    with (
        open_tracer() as tracer,
        Engine(server.data_directory, read_only=True) as reader,
        ForwardingClient(server.grpc, api_key=API_KEY) as writer,
    ):
        worker = GrpcServer(WorkerEngine(reader, writer), settings, AdmissionController(settings, tracer))
        with Client(f"127.0.0.1:{worker.port}") as client, identify_requests("ü", traceparent=traceparent):
            client.describe_index("shop")
        worker.stop()
    spans = sorted(
        server.receiver.wait_for_spans(traceparent, 1 + is_worker_traced), key=lambda span: span.start_time_unix_nano
    )
    assert [span.parent_span_id.hex() for span in spans] == [PARENT_ID, *(span.span_id.hex() for span in spans[:-1])]
    assert {get_attributes(span)["alphafuse.request_id"] for span in spans} == {"%C3%BC"}


@pytest.mark.parametrize(
    "traceparent",
    [
        "text",
        TRACEPARENT.upper(),
        TRACEPARENT + "-1",
        "ff" + TRACEPARENT[2:],
        f"00-{'0' * 32}-{PARENT_ID}-01",
        TRACEPARENT.replace(PARENT_ID, "0" * 16),
        f"01{TRACEPARENT[2:]}-{'a' * 600}",
    ],
)
def test_malformed_and_oversized_headers_do_not_fail_a_request(server, traceparent):
    headers = AUTHORIZATION | {"traceparent": traceparent, "x-opaque-id": "é\t".encode() + b"x" * 10_000}
    response = send_request(server.http, "GET", "/shop/_count", headers=headers)
    assert (response.status, response.headers["x-opaque-id"]) == (200, "%C3%A9%09".ljust(256, "x"))
    assert response.headers["traceparent"][3:35] not in traceparent.lower()


@given(st.text(st.characters(), max_size=300), st.text(max_size=3), st.text(max_size=20))
def test_any_text_gives_safe_headers_that_forwarding_keeps(request_id, traceparent_suffix, tracestate):
    headers = dict(RequestContext(request_id, TRACEPARENT + traceparent_suffix, tracestate).get_request_headers())
    for value in headers.values():
        assert value.isascii() and value.isprintable() and value == value.strip() and len(value) <= 256
    assert headers.items() <= dict(RequestContext.from_headers(headers).get_request_headers()).items()


def test_the_grpc_exporter_flushes_on_exit_and_reads_the_service_name(monkeypatch):
    with start_receiver("grpc") as (receiver, endpoint):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", endpoint)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        monkeypatch.setenv("OTEL_SERVICE_NAME", "shop-search")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
        with open_tracer() as tracer, tracer.trace_request(RequestContext("a", TRACEPARENT), "request", {}):
            pass
        assert [span.name for span in receiver.wait_for_spans(TRACEPARENT)] == ["request"]
    assert get_attributes(receiver.exports[0].resource_spans[0].resource)["service.name"] == "shop-search"


def test_the_console_exporter_writes_a_json_line_to_stderr(monkeypatch, capsys):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "console")
    with open_tracer() as tracer, tracer.trace_request(RequestContext("a"), "request", {}):
        pass
    output = capsys.readouterr()
    assert (output.out, [json.loads(line)["name"] for line in output.err.splitlines()]) == ("", ["request"])


@pytest.mark.parametrize("variable", ["OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_PROTOCOL"])
def test_an_unsupported_setting_is_refused(monkeypatch, variable):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv(variable, "zipkin")
    with pytest.raises(alphafuse.InvalidRequest, match=rf"{variable} is \[zipkin\]"):
        open_tracer()


def test_nothing_imports_opentelemetry_while_tracing_is_off():
    program = """
import os, sys
os.environ["OTEL_TRACES_EXPORTER"] = "none"
from alphafuse import Client, identify_requests
from alphafuse.service.admission import controller, tracing
with tracing.open_tracer() as tracer:
    assert tracer is None and "opentelemetry" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
