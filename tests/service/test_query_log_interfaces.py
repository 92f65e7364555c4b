"""The query log through gRPC, HTTP and the command line, on one server with two workers and two shards."""

import asyncio
import json

import grpc
import pytest
from support.logged_shop import build_event, create_shop
from support.servers import send_request, start_server

from alphafuse import AsyncClient, Client, Engine, InvalidRequest, NotFound, PermissionDenied
from alphafuse.common import limits
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.proto.alphafuse_pb2_grpc import AlphafuseStub
from alphafuse.service.cli import main

ADMIN, READER = {"authorization": "Bearer admin"}, {"authorization": "Bearer reader"}
CHANNEL_OPTIONS = [("grpc.use_local_subchannel_pool", 1)]  # a new connection, which may reach another worker


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("logged") / "data"
    with Engine(directory) as engine:
        create_shop(engine, number_of_shards=2)
        engine.save_profile("shop", "plain", {})
        engine.save_profile("shop", "costly", {"rules": [{"field_value_factor": {"field": "price"}}]})
    return directory


@pytest.fixture(scope="module")
def server(data_directory):
    flags = "--query-log", "--workers", "2", "--api-key", "admin", "--read-key", "reader"
    with start_server(data_directory, *flags) as server:
        yield server


@pytest.fixture
def admin(server):
    with Client(server.grpc, api_key="admin") as client:
        yield client


def test_typed_events_and_experiments_reach_every_worker(server, admin):
    def call(method, request):
        with grpc.insecure_channel(server.grpc, CHANNEL_OPTIONS) as channel:
            return getattr(AlphafuseStub(channel), method)(request, metadata=list(READER.items()))

    assert admin.start_experiment("shop", "typed", profiles=["plain", "costly"]).winner is None
    for index in range(20):
        response = call(
            "Search", pb.SearchRequest(index="shop", query={"hybrid": {"text": "fan"}}, client_id=f"c{index}")
        )
        assert response.experiment == "typed"
        hit = next(hit for hit in response.hits if hit.ranking_profile == "costly")
        request = pb.RecordEventsRequest(index="shop", events=[build_event(response.query_id, hit.id)])
        assert call("RecordEvents", request).recorded == 1
    report = admin.stop_experiment("shop", "typed")
    assert (report.winner, report.searches, report.method) == ("costly", 20, "interleave")
    assert report == admin.get_experiment("shop", "typed") and report in admin.list_experiments("shop")
    request = pb.SuggestQueriesRequest(index="shop", text="f", size=1, filter={"match_all": {}})
    assert list(call("SuggestQueries", request).suggestions) == [
        pb.QuerySuggestion(text="fan", source=pb.SUGGESTION_SOURCE_LOG, total=4)
    ]


def test_the_clients_return_what_the_engine_does(server, admin, data_directory):
    async def search_and_click():
        async with AsyncClient(server.grpc, api_key="admin") as client:
            response = await client.search("shop", "lamp", client_id="async")
            assert await client.record_events("shop", [build_event(response.query_id, "p4")]) == 1
            return [record async for record in client.export_query_log("shop")]

    records = asyncio.run(search_and_click())
    with Engine(data_directory, read_only=True) as engine:
        assert records == list(engine.export_query_log("shop"))
        assert admin.get_analytics("shop") == engine.get_analytics("shop")
        assert admin.suggest_queries("shop", "de") == engine.suggest_queries("shop", "de")
    assert admin.forget_client("shop", "async").events == 1
    with pytest.raises(NotFound, match="unknown"):
        admin.record_events("shop", [build_event("nonsense", "p0")])
    for events in ([{"action_name": "click"}], [object()], [{}] * (limits.MAX_EVENTS + 1)):
        with pytest.raises(InvalidRequest):
            admin.record_events("shop", events)


def test_a_read_key_cannot_read_the_log(server):
    with Client(server.grpc, api_key="reader") as client:
        for call in (
            lambda: list(client.export_query_log("shop")),
            lambda: client.get_analytics("shop"),
            lambda: client.forget_client("shop", "a"),
            lambda: client.list_experiments("shop"),
            lambda: client.get_experiment("shop", "a"),
            lambda: client.start_experiment("shop", "a", ["plain", "costly"]),
            lambda: client.stop_experiment("shop", "a"),
        ):
            with pytest.raises(PermissionDenied):
                call()
    for path in ("_query_log", "_analytics", "_experiments", "_experiments/a"):
        assert send_request(server.http, "GET", f"/shop/{path}", headers=READER).status == 403


def test_the_http_routes(server):
    def send(method, path, body=None, headers=ADMIN):
        return send_request(server.http, method, f"/shop/{path}", body, headers=headers)

    assert send("PUT", "_experiments/web", {"profiles": ["plain", "costly"], "method": "split"}).json["winner"] is None
    reply = send("POST", "_search?client_id=a%2Fb", {"query": {"hybrid": {"text": "kettle"}}}, READER).json
    assert reply["experiment"] == "web" and reply["ranking_profile"] in ("plain", "costly")
    event = build_event(reply["query_id"], "p5")
    for body in (event, {"events": [event]}, json.dumps([event])):
        assert send("POST", "_events", body, READER).json == {"recorded": 1}
    assert [send("POST", "_events", body).status for body in ("", "1", {}, build_event("x", "p5"))] == [
        400,
        400,
        400,
        404,
    ]
    assert send("GET", "_experiments/web").json["searches"] == 1
    assert send("POST", "_experiments/web/_stop").json in send("GET", "_experiments").json["experiments"]
    assert "kettle" in [row["query"] for row in send("GET", "_analytics?days=1&size=50").json["top_queries"]]
    assert json.loads(send("GET", "_query_log?kind=queries").text.splitlines()[-1])["client_id"] == "a/b"
    assert send("GET", "_query_suggestions?text=ket", headers=READER).json["suggestions"][0]["text"] == "kettle"
    for path in ("_query_log?kind=other", "_analytics?days=soon", "_query_suggestions?size=-1"):
        assert send("GET", path).status == 400
    assert send("DELETE", "_query_log/clients/a%2Fb").json == {"searches": 1, "events": 3}


def test_the_commands(server, data_directory, tmp_path, capfd):
    def run(*arguments):
        assert main([*map(str, arguments), "--data", str(data_directory)]) == 0
        return capfd.readouterr().out

    run("experiment", "start", "shop", "cli", "plain", "costly")
    query_id = json.loads(run("search", "shop", "[red]fan\x1b[2J", "--client-id", "cli", "--json"))["query_id"]
    (tmp_path / "events.json").write_text(json.dumps([build_event(query_id, "p0")]))
    assert "Recorded 1 event" in run("log", "record", "shop", tmp_path / "events.json")
    assert "Undecided" in run("experiment", "show", "shop", "cli") and "running" in run("experiment", "list", "shop")
    assert json.loads(run("experiment", "stop", "shop", "cli", "--json"))["searches"] == 1
    output = run("analytics", "shop")
    assert "[red]fan [2j" in output and "\x1b" not in output and "click rate" in output
    assert "desk lamp" in run("suggest", "shop", "desk l")
    run("log", "export", "shop", tmp_path / "ubi.jsonl")
    assert query_id in (tmp_path / "ubi.jsonl").read_text()
    assert json.loads(run("log", "forget", "shop", "cli", "--json")) == {"searches": 1, "events": 1}
