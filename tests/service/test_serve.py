import json
import os
import signal
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
import trustme
from support.servers import KEYWORDS_ONLY, send_request, start_server, wait_until

from alphafuse.common.errors import AlphafuseError, PermissionDenied, Unauthenticated, Unavailable
from alphafuse.engine.engine import Engine
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.cli import main
from alphafuse.service.client import Client
from alphafuse.service.server.lifecycle import run_server
from alphafuse.service.server.registry import find_server


@pytest.fixture
def data_directory(tmp_path):
    with Engine(tmp_path / "data") as engine:
        engine.create_index("shop", KEYWORDS_ONLY)
        engine.upsert("shop", [{"_id": "1", "title": "quiet fan"}])
    return tmp_path / "data"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_port_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_ports_open_only_after_the_warm_up(data_directory, monkeypatch):
    ports, port_states = (find_free_port(), find_free_port()), []
    monkeypatch.setattr(Engine, "warm_up", lambda _engine: port_states.extend(map(is_port_open, ports)))
    with run_server(data_directory, ServerSettings(port=ports[0], http_port=ports[1])):
        port_states.extend(map(is_port_open, ports))
    assert [*port_states, *map(is_port_open, ports)] == [False, False, True, True, False, False]


@pytest.mark.parametrize(("setting", "flag"), [("port", "--port"), ("http_port", "--http-port")])
def test_port_in_use_is_an_error_even_with_reuse_port(data_directory, setting, flag):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as listener:
        settings = ServerSettings(**{"port": 0, "http_port": 0, "workers": 2, setting: listener.getsockname()[1]})
        with (
            pytest.raises(Unavailable, match=f"in use; choose another port with {flag}"),
            run_server(data_directory, settings),
        ):
            pass


def test_running_write_completes_during_shutdown(data_directory, monkeypatch):
    started, responses, bulk = threading.Event(), [], Engine.bulk
    port = find_free_port()

    def bulk_after_port_closes(*arguments):
        started.set()
        wait_until(lambda: not is_port_open(port))
        return bulk(*arguments)

    monkeypatch.setattr(Engine, "bulk", bulk_after_port_closes)
    with run_server(data_directory, ServerSettings(port=0, http_port=port)) as addresses:
        writer = threading.Thread(
            target=lambda: responses.append(send_request(addresses.http, "PUT", "/shop/_doc/2", {}))
        )
        writer.start()
        assert started.wait(30)
    writer.join()
    assert responses[0].status == 201


def test_tls_keys_logs_and_sigterm(data_directory, tmp_path, capsys):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    files = {name: tmp_path / f"{name}.pem" for name in ("authority", "certificate", "key")}
    authority.cert_pem.write_to_path(files["authority"])
    certificate.cert_chain_pems[0].write_to_path(files["certificate"])
    certificate.private_key_pem.write_to_path(files["key"])
    ssl_context = ssl.create_default_context(cafile=files["authority"])
    flags = ["--tls-certificate", files["certificate"], "--tls-key", files["key"], "--read-key", "reader-secret"]
    environment = {"ALPHAFUSE_API_KEY": "old-secret admin-secret", "ALPHAFUSE_SLOW_QUERY_MS": "0"}
    with start_server(data_directory, *flags, environment=environment) as server:

        def get_status(method, path, key=None):
            headers = {"authorization": f"Bearer {key}"} if key else {}
            return send_request(server.http, method, path, headers=headers, context=ssl_context).status

        assert [get_status("GET", path) for path in ("/shop/_search", "/metrics", "/health")] == [401, 401, 200]
        assert [get_status("GET", path, "reader-secret") for path in ("/shop/_search", "/metrics")] == [200, 200]
        assert [get_status("DELETE", "/shop/_doc/2", key) for key in ("reader-secret", "admin-secret")] == [403, 404]
        for key, error in ((None, Unauthenticated), ("reader-secret", PermissionDenied)):
            with Client(server.grpc, api_key=key, ca_certificate=files["authority"]) as client, pytest.raises(error):
                client.drop_index("shop")
        with Client(server.grpc, api_key="admin-secret") as without_tls, pytest.raises(Unavailable):
            without_tls.list_indexes()
        assert main(["synonyms", "shop", "--clear", "--data", str(data_directory)]) == 0, capsys.readouterr().err
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(30) == 0
    log = server.log_file.read_text()
    events = [json.loads(line)["event"] for line in log.splitlines() if line.startswith("{")]
    assert events == ["serving", "slow query", "stopping", "stopped"] and "secret" not in log


def test_commands_use_the_server_and_work_after_it_is_killed(data_directory, tmp_path, capsys):
    catalogue = tmp_path / "more.jsonl"
    catalogue.write_text('{"_id": "2", "title": "loud fan"}\n')
    with start_server(data_directory) as server:
        assert main(["index", "shop", str(catalogue), "--data", str(data_directory)]) == 0
        assert send_request(server.http, "GET", "/shop/_count").json["count"] == 2
        with (
            pytest.raises(AlphafuseError, match="writ"),
            run_server(data_directory, ServerSettings(port=0, http_port=0)),
        ):
            pass
        assert find_server(data_directory).pid == server.process.pid
    assert (data_directory / "server.json").exists() and find_server(data_directory) is None
    capsys.readouterr()
    assert main(["check", "shop", "--data", str(data_directory), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["documents"] == 2


def list_worker_pids(process):
    listing = subprocess.check_output(["ps", "-ww", "-o", "pid=,args=", "--ppid", str(process.pid)], text=True)
    return [int(line.split()[0]) for line in listing.splitlines() if "spawn_main" in line]


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="only Linux spreads connections over the processes on a port")
def test_every_worker_sees_every_write_and_none_outlives_the_writer(data_directory):
    with start_server(data_directory, "--workers", "2") as server:
        # Connections are assigned at random, so both workers almost certainly handle reads and writes.
        clients = [Client(server.grpc) for _ in range(20)]
        for number, writer in enumerate(clients):
            writer.upsert("shop", [{"_id": "1", "title": "quiet fan", "price": number}])
            assert {reader.search("shop", "fan").hits[0].source["price"] for reader in clients} == {number}
        for client in clients:
            client.close()
        searches = 'alphafuse_request_seconds_count{method="Search",protocol="grpc",status="OK"} 400'
        wait_until(lambda: searches in send_request(server.http, "GET", "/metrics").text)
        [worker] = list_worker_pids(server.process)
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: list_worker_pids(server.process) not in ([], [worker]))
    assert "died" in server.log_file.read_text()
    wait_until(lambda: not is_port_open(int(server.grpc.rpartition(":")[2])))
