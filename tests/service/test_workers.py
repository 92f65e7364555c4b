"""Worker processes: catching up with the writer, forwarding calls to it, and being replaced."""

import multiprocessing
import os
import signal
import threading
from contextlib import contextmanager

import pytest
from support import grpc_server
from support.servers import KEYWORDS_ONLY, wait_until

from alphafuse import AlphafuseError, Client, DeadlineExceeded, Engine, ModelError
from alphafuse.common.deadline import check_deadline, enforce_timeout
from alphafuse.index.reader import IndexReader
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server import workers
from alphafuse.service.server.lifecycle import run_server
from alphafuse.service.server.worker_engine import ForwardingClient, WorkerEngine


@pytest.fixture
def reader(engine, tmp_path):
    engine.create_index("shop", KEYWORDS_ONLY)
    engine.upsert("shop", [{"_id": "1", "title": "quiet fan"}])
    with Engine(tmp_path / "data", read_only=True) as reader:
        assert reader.search("shop", "fan").total == 1
        yield reader


@pytest.fixture
def worker(engine, reader):
    with grpc_server.start_test_server(engine) as address, ForwardingClient(address) as writer:
        yield WorkerEngine(reader, writer)


@contextmanager
def block_catch_ups(monkeypatch):
    """Yields a list with an item for each catch-up that has started."""
    started, released, catch_up = [], threading.Event(), IndexReader._load_latest_snapshot

    def catch_up_once_released(index_reader):
        started.append(index_reader)
        while not released.wait(0.01):
            check_deadline()
        return catch_up(index_reader)

    monkeypatch.setattr(IndexReader, "_load_latest_snapshot", catch_up_once_released)
    try:
        yield started
    finally:
        released.set()


def test_a_catch_up_outlives_the_deadline_of_the_search_that_started_it(engine, reader, monkeypatch):
    engine.upsert("shop", [{"_id": "2", "title": "loud fan"}])
    with block_catch_ups(monkeypatch) as started:
        for _ in range(3):
            with pytest.raises(DeadlineExceeded), enforce_timeout(0.05):
                reader.search("shop", "fan")
    assert reader.search("shop", "fan").total == 2 and len(started) == 1


def test_the_writer_answers_while_a_worker_catches_up(engine, worker, monkeypatch):
    engine.upsert("shop", [{"_id": "2", "title": "loud fan"}])
    with (
        block_catch_ups(monkeypatch),
        grpc_server.start_test_server(worker) as address,
        Client(address, timeout=30) as client,
    ):
        assert client.search("shop", "fan").total == client.search_batch("shop", ["fan"])[0].total == 2
        assert client.get("shop", "2") == {"title": "loud fan"}
        assert client.explain("shop", "2", "fan") is not None


def test_the_writer_answers_when_a_worker_cannot_load_a_model(reader, worker, monkeypatch):
    def fail_search(*_arguments):
        raise ModelError("out of memory")

    monkeypatch.setattr(reader, "search", fail_search)
    assert worker.search("shop", "fan").total == 1


def test_a_worker_catches_up_without_a_search(engine, worker, monkeypatch):
    engine.upsert("shop", [{"_id": "2", "title": "loud fan"}])
    stopping = threading.Event()
    follower = threading.Thread(target=worker.follow_writer, args=(stopping,))
    with block_catch_ups(monkeypatch) as started:
        follower.start()
        try:
            wait_until(lambda: started)
        finally:
            stopping.set()
    follower.join()


@pytest.mark.parametrize("method", ["check", "ids"])  # a unary reply and a streamed one
@pytest.mark.parametrize("cause", ["deadline", "shutdown"])
def test_a_forwarded_call_ends_with_its_caller(engine, worker, monkeypatch, method, cause):
    started, cancelled = threading.Event(), threading.Event()

    def run_until_cancelled(_name):
        started.set()
        try:
            wait_until(check_deadline, timeout=10)
        except DeadlineExceeded:
            cancelled.set()
            raise

    def call_worker(address):
        with Client(address, timeout=1 if cause == "deadline" else None) as client, pytest.raises(AlphafuseError):
            list(getattr(client, method)("shop"))

    monkeypatch.setattr(engine, method, run_until_cancelled)
    with grpc_server.start_test_server(worker) as address:
        caller = threading.Thread(target=call_worker, args=(address,))
        caller.start()
        assert started.wait(30)
        if cause == "deadline":
            assert cancelled.wait(10)
    caller.join()
    assert cancelled.wait(10)


def test_a_worker_that_cannot_start_does_not_stop_the_server(tmp_path, monkeypatch, caplog):
    def fail_start(_process):
        raise OSError("out of memory")

    monkeypatch.setattr(multiprocessing.get_context("spawn").Process, "start", fail_start)
    with (
        run_server(tmp_path, ServerSettings(port=0, http_port=0, workers=2)) as addresses,
        Client(addresses.grpc) as client,
    ):
        assert client.list_indexes() == []
    assert "a worker could not start" in caplog.messages


def test_a_worker_that_hangs_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_MAX_SILENT_POLLS", 20)
    with run_server(tmp_path, ServerSettings(port=0, http_port=0, workers=2)):
        [process] = multiprocessing.active_children()
        os.kill(process.pid, signal.SIGSTOP)
        wait_until(lambda: multiprocessing.active_children() not in ([], [process]))
    assert multiprocessing.active_children() == []
