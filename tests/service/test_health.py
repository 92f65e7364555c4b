"""Readiness, liveness, and the isolation of a failing index."""

import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from support import grpc_server
from support.servers import KEYWORDS_ONLY, send_request, wait_until

from alphafuse import Client, Engine, ModelError, Unavailable
from alphafuse.engine.shards.local import LocalIndex
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import run_server

SERVING, NOT_SERVING = health_pb2.HealthCheckResponse.SERVING, health_pb2.HealthCheckResponse.NOT_SERVING


@pytest.fixture
def data(tmp_path):
    with Engine(tmp_path / "data") as engine:
        for name in ("bad", "good"):
            engine.create_index(name, KEYWORDS_ONLY)
            engine.upsert(name, [{"_id": "1", "title": "quiet fan"}])
    return tmp_path / "data"


@contextmanager
def start_server(data, **settings):
    with run_server(data, ServerSettings(port=0, http_port=0, **settings)) as addresses:
        yield addresses


def check_grpc_health(address, service="", metadata=None):
    with grpc.insecure_channel(address) as channel:
        request = health_pb2.HealthCheckRequest(service=service)
        reply, rpc = health_pb2_grpc.HealthStub(channel).Check.with_call(request, metadata=metadata)
        return reply.status, dict(rpc.trailing_metadata()).get("alphafuse-failing-indexes")


def assert_only_bad_index_fails(server):
    reply = send_request(server.http, "GET", "/health")
    assert (reply.status, reply.json["status"], list(reply.json["failing_indexes"])) == (503, "red", ["bad"])
    assert check_grpc_health(server.grpc) == (NOT_SERVING, "bad")
    assert check_grpc_health(server.grpc, "liveness")[0] == SERVING
    paths = ["/health/live", "/_cluster/health", "/_cluster/health?wait_for_status=yellow", "/metrics"]
    assert [send_request(server.http, "GET", path).status for path in paths] == [200, 200, 408, 200]
    rows = send_request(server.http, "GET", "/_cat/indices").json
    assert [(row["index"], row["health"]) for row in rows] == [("bad", "red"), ("good", "green")]
    with Client(server.grpc) as client:
        assert client.search("good", "fan").total == 1
        assert "good" in [index.name for index in client.list_indexes()]


def wait_until_ready(server):
    wait_until(lambda: send_request(server.http, "GET", "/health").status == 200)
    assert check_grpc_health(server.grpc) == (SERVING, None)


def corrupt_store(directory):
    (directory / "store.sqlite").write_bytes(b"not a database" * 100)


def corrupt_checkpoint(directory):
    with closing(sqlite3.connect(directory / "store.sqlite")) as connection, connection:
        connection.execute("UPDATE meta SET value = ? WHERE key = 'checkpoint'", (b"[1]",))


def corrupt_shard_list(directory):
    (directory / "shards.json").write_text("[1]")


@pytest.mark.parametrize("corrupt", [corrupt_store, corrupt_checkpoint, corrupt_shard_list])
def test_a_corrupt_index_fails_readiness_until_it_is_dropped(data, corrupt):
    corrupt(data / "indexes" / "bad")
    with start_server(data) as server:
        assert_only_bad_index_fails(server)
        assert send_request(server.http, "DELETE", "/bad").status == 200
        wait_until_ready(server)


def test_a_corrupt_shard_list_does_not_delete_the_documents(data):
    shard_list = data / "indexes" / "bad" / "shards.json"
    shard_list.write_text('["shard-0-missing"]')
    Engine(data).close()
    shard_list.unlink()
    with Engine(data) as engine:
        assert engine.search("bad", "fan").total == 1


def test_readiness_recovers_when_the_store_is_repaired(data):
    store = data / "indexes" / "bad" / "store.sqlite"
    content = store.read_bytes()
    corrupt_store(store.parent)
    with start_server(data) as server:
        assert_only_bad_index_fails(server)
        store.write_bytes(content)
        wait_until_ready(server)
        assert send_request(server.http, "GET", "/bad/_count").json["count"] == 1


def test_a_model_that_does_not_load_fails_readiness_until_it_does(data, tmp_path, monkeypatch):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer
    from tokenizers.models import WordLevel

    model_directory = tmp_path / "model"
    tokenizer = Tokenizer(WordLevel({"unknown": 0, "fan": 1}, "unknown"))
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=4)]).save(str(model_directory))
    with Engine(data) as engine:
        engine.reindex("bad", {"embedding": {"model": str(model_directory), "fields": ["title"]}})
    model_directory.rename(tmp_path / "moved")
    # A process keeps a verified encoder whatever happens to its files, so the server must start as a new process would.
    monkeypatch.setattr("alphafuse.index.embedding_model._verified_encoders", {})
    with start_server(data) as server, Client(server.grpc) as client:
        with pytest.raises(ModelError):
            client.search("bad", "fan")
        assert_only_bad_index_fails(server)
        (tmp_path / "moved").rename(model_directory)
        wait_until_ready(server)
        assert client.search("bad", "fan").total == 1


def test_a_default_reranker_that_does_not_load_fails_readiness_until_it_is_unset(data, tmp_path):
    (model_directory := tmp_path / "empty-model").mkdir()
    with Engine(data) as engine:
        engine.save_profile("bad", "reranked", {"hybrid": {"rerank": {"model": str(model_directory)}}}, default=True)
    with start_server(data, model_directories=(tmp_path,)) as server, Client(server.grpc) as client:
        with pytest.raises(ModelError):
            client.search("bad", "fan")
        assert_only_bad_index_fails(server)
        client.delete_profile("bad", "reranked")
        wait_until_ready(server)


def test_an_unexpected_error_in_a_new_index_fails_readiness(data, monkeypatch):
    with start_server(data) as server:
        wait_until_ready(server)
        monkeypatch.setattr(LocalIndex, "warm_up", lambda index, models: 1 / 0)
        send_request(server.http, "PUT", "/new", KEYWORDS_ONLY)
        wait_until(lambda: send_request(server.http, "GET", "/health").status == 503)
        assert list(send_request(server.http, "GET", "/health").json["failing_indexes"]) == ["new"]


def test_index_names_in_health_need_a_key(data):
    corrupt_store(data / "indexes" / "bad")
    authorization = {"authorization": "Bearer secret"}
    with start_server(data, read_keys=("secret",)) as server:
        reply = send_request(server.http, "GET", "/health")
        assert reply.status == 503 and "bad" not in reply.text
        assert "bad" in send_request(server.http, "GET", "/health", headers=authorization).text
        assert check_grpc_health(server.grpc) == (NOT_SERVING, None)
        assert check_grpc_health(server.grpc, metadata=list(authorization.items())) == (NOT_SERVING, "bad")


def test_shutdown_ends_a_health_watch_without_waiting_for_the_grace_period(engine):
    with ThreadPoolExecutor() as threads, grpc_server.start_test_server(engine, grace=20) as address:
        channel = grpc.insecure_channel(address)
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == SERVING
        remaining_statuses = threads.submit(lambda: [reply.status for reply in watch])
    with channel:
        # At the end of the grace period, the stream would be cancelled with an error.
        assert remaining_statuses.result() == [NOT_SERVING] and watch.code() == grpc.StatusCode.OK


def test_keepalive_pings_do_not_disconnect_a_client(engine):
    """In plain HTTP/2 frames, since a gRPC channel reconnects unnoticed."""
    preface, settings_frame = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
    ping, ping_reply = (bytes([0, 0, 8, 6, flags, 0, 0, 0, 0]) + b"12345678" for flags in (0, 1))
    with grpc_server.start_test_server(engine) as address:
        host, port = address.split(":")
        with socket.create_connection((host, int(port)), timeout=30) as connection:
            connection.sendall(preface + settings_frame)
            for _ in range(6):  # by default, the fourth closes the connection
                time.sleep(0.2)
                connection.sendall(ping)
                received = b""
                while ping_reply not in received:
                    received += (chunk := connection.recv(4096))
                    assert chunk and b"too_many_pings" not in received


def test_a_second_server_cannot_take_the_port_during_the_first_one_s_warm_up(data, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings = ServerSettings(port=listener.getsockname()[1], http_port=0, workers=2)

    def start_second_server(_engine):
        monkeypatch.setattr(Engine, "warm_up", lambda _engine: pytest.fail("the second server got the port"))
        with run_server(tmp_path / "other", settings):
            pass

    monkeypatch.setattr(Engine, "warm_up", start_second_server)
    with pytest.raises(Unavailable, match="in use; choose another port with --port"), run_server(data, settings):
        pass
    assert not (tmp_path / "other").exists()
