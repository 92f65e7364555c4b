"""Search streams: the server's guarantees, and that clients behave as they do with unary calls."""

# ruff: noqa: F401, F811 - fixtures are imported by name

import asyncio
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue

import grpc
import pytest
from support.grpc_server import DEFINITION, DOCUMENTS, address, channel, client, start_test_server, stub
from support.servers import wait_until

import alphafuse
from alphafuse import AsyncClient, Client, Engine
from alphafuse.common.deadline import check_deadline
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.proto.alphafuse_pb2_grpc import AlphafuseStub
from alphafuse.service.client import search_streams as client_side
from alphafuse.service.rpc import search_streams as server_side
from alphafuse.service.rpc.server import _MethodHandler

Code = grpc.StatusCode
TIMEOUT_SECONDS = 20
MATCH_ALL_REQUEST = pb.SearchRequest(index="shop")


@pytest.fixture
def shop(engine):
    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", DOCUMENTS)
    return engine


@pytest.fixture
def call_counts(monkeypatch):
    """Counts the unary calls and streams received by servers started after this fixture."""
    counts = Counter()

    def count_calls(name, method):
        return lambda *arguments: counts.update([name]) or method(*arguments)

    monkeypatch.setattr(_MethodHandler, "handle_call", count_calls("unary", _MethodHandler.handle_call))
    monkeypatch.setattr(
        _MethodHandler, "handle_search_stream", count_calls("streams", _MethodHandler.handle_search_stream)
    )
    return counts


class BlockingAsyncClient:
    """Runs an `AsyncClient` on a dedicated event loop, so that one test covers both clients."""

    def __init__(self, *arguments, **options):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

        async def connect():
            return AsyncClient(*arguments, **options)

        self._client = self._run_coroutine(connect())

    def _run_coroutine(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(TIMEOUT_SECONDS)

    def search(self, *arguments):
        return self._run_coroutine(self._client.search(*arguments))

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self._run_coroutine(self._client.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()


@pytest.fixture(params=[Client, BlockingAsyncClient])
def connect(request):
    return request.param


def open_idle_stream(stub):
    requests = SimpleQueue()
    requests.put(MATCH_ALL_REQUEST)
    results = stub.StreamSearch(iter(requests.get, None), timeout=TIMEOUT_SECONDS)
    results.add_done_callback(lambda _: requests.put(None))
    assert next(results).response.total == 3
    return results


def test_results_come_in_order_and_a_failure_does_not_end_the_stream(stub):
    requests = [pb.SearchRequest(index=index, size=size) for index, size in [("shop", 1), ("shoq", 1), ("shop", 2)]]
    first, failed, last = stub.StreamSearch(iter(requests))
    assert failed.error.reason == "NOT_FOUND"
    assert [first.response.hits, last.response.hits] == [
        stub.Search(requests[request_index]).hits for request_index in (0, 2)
    ]


def test_a_stream_needs_a_key(shop, connect):
    with start_test_server(shop, read_keys=("r",)) as address:
        with grpc.insecure_channel(address) as channel:
            assert AlphafuseStub(channel).StreamSearch(iter([])).code() == Code.UNAUTHENTICATED
        with connect(address, api_key="wrong") as client, pytest.raises(alphafuse.Unauthenticated, match="not valid"):
            client.search("shop", {})


def test_client_reuses_stream_after_errors_and_renews_it_periodically(shop, call_counts, connect, monkeypatch):
    monkeypatch.setattr(client_side, "MAX_SEARCHES_PER_STREAM", 4)
    with start_test_server(shop, read_keys=("r",)) as address, connect(address, api_key="r") as client:
        for _ in range(6):
            assert client.search("shop", {}).total == 3
            with pytest.raises(alphafuse.NotFound):
                client.search("shoq", {})
    assert call_counts == {"streams": 3}


def test_threads_that_share_a_client_get_their_own_results(shop, call_counts, connect, monkeypatch):
    monkeypatch.setattr(client_side, "MAX_STREAMS", 3)
    sizes = [size % 4 for size in range(200)]
    with start_test_server(shop) as address, connect(address) as client, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda size: len(client.search("shop", {"size": size}).hits), sizes)) == sizes
    assert call_counts["streams"] <= 3


def test_idle_streams_use_no_queue_slot_and_excess_streams_are_rejected(shop, call_counts, connect, monkeypatch):
    monkeypatch.setattr(server_side, "MAX_OPEN_STREAMS", 2)
    monkeypatch.setattr(client_side, "BACKOFF_SECONDS", TIMEOUT_SECONDS)
    with start_test_server(shop, threads=1, queue_length=0) as address, grpc.insecure_channel(address) as channel:
        stub = AlphafuseStub(channel)
        open_streams = [open_idle_stream(stub), open_idle_stream(stub)]
        assert stub.StreamSearch(iter([])).code() == Code.RESOURCE_EXHAUSTED
        with connect(address) as client:
            assert [client.search("shop", {}).total for _ in range(5)] == [3] * 5
        assert call_counts == {"streams": 4, "unary": 5}
        open_streams[0].cancel()
        wait_until(lambda: stub.StreamSearch(iter([])).code() == Code.OK)


def test_garbage_collected_client_closes_its_stream(shop, monkeypatch):
    monkeypatch.setattr(server_side, "MAX_OPEN_STREAMS", 1)
    monkeypatch.setattr(server_side, "IDLE_SECONDS", 3600)
    with start_test_server(shop) as address, grpc.insecure_channel(address) as channel:
        assert Client(address).search("shop", {}).total == 3
        wait_until(lambda: AlphafuseStub(channel).StreamSearch(iter([])).code() == Code.OK)


def test_idle_stream_is_cancelled_and_client_reconnects(shop, connect, monkeypatch):
    monkeypatch.setattr(server_side, "IDLE_SECONDS", 0.1)
    with start_test_server(shop) as address, connect(address) as client, grpc.insecure_channel(address) as channel:
        assert client.search("shop", {}).total == 3
        assert open_idle_stream(AlphafuseStub(channel)).code() == Code.CANCELLED
        assert client.search("shop", {}).total == 3


def test_timeout_cancels_the_search_and_late_result_is_discarded(address, connect, monkeypatch):
    monkeypatch.setattr(client_side, "BACKOFF_SECONDS", 0)
    stopped, search = threading.Event(), Engine.search

    def block_until_deadline(*_):
        with pytest.raises(alphafuse.DeadlineExceeded):
            for _ in range(TIMEOUT_SECONDS * 100):
                check_deadline()
                stopped.wait(0.01)
        stopped.set()
        return alphafuse.SearchResponse(-1, [])

    with connect(address, timeout=0.5) as client:
        client.search("shop", {})
        monkeypatch.setattr(Engine, "search", block_until_deadline)
        with pytest.raises(alphafuse.DeadlineExceeded):
            client.search("shop", {})
        assert stopped.wait(TIMEOUT_SECONDS)
        monkeypatch.setattr(Engine, "search", search)
        assert client.search("shop", {}).total == 3


def test_shutdown_closes_idle_streams_and_finishes_running_searches(shop, connect, monkeypatch):
    started, search = threading.Event(), Engine.search

    def search_after_shutdown_starts(*arguments):
        started.set()
        assert idle.code() in (Code.CANCELLED, Code.UNAVAILABLE)
        return search(*arguments)

    with ThreadPoolExecutor(1) as pool, ExitStack() as clients:
        with start_test_server(shop, grace=TIMEOUT_SECONDS) as address:
            idle = open_idle_stream(AlphafuseStub(clients.enter_context(grpc.insecure_channel(address))))
            monkeypatch.setattr(Engine, "search", search_after_shutdown_starts)
            running = pool.submit(clients.enter_context(connect(address)).search, "shop", {})
            assert started.wait(TIMEOUT_SECONDS)
        assert running.result().total == 3


def test_client_reconnects_after_server_restart(shop, connect):
    with ExitStack() as clients:
        with start_test_server(shop) as address:
            client = clients.enter_context(connect(address))
            assert client.search("shop", {}).total == 3
        with start_test_server(shop, port=int(address.split(":")[1])):
            assert client.search("shop", {}).total == 3
        with pytest.raises(alphafuse.Unavailable, match=address):
            client.search("shop", {})


def test_a_process_with_an_open_stream_forks_and_exits(address):
    program = f"""if True:
        import os, alphafuse
        client = alphafuse.Client("{address}", timeout={TIMEOUT_SECONDS})
        client.search("shop", {{}})
        if os.fork() == 0:
            os._exit(client.search("shop", {{}}).total)
        print(os.waitstatus_to_exitcode(os.wait()[1]), client.search("shop", {{}}).total)
    """
    finished = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=2 * TIMEOUT_SECONDS
    )
    assert (finished.stdout, finished.returncode) == ("3 3\n", 0)
    assert "skipping fork() handlers" not in finished.stderr


def test_ctrl_c_at_any_moment_of_a_search_leaves_the_client_working(address):
    program = f"""if True:
        import contextlib, sys, alphafuse
        from alphafuse.service.client import search_streams
        search_streams.BACKOFF_SECONDS, search_streams.MAX_SEARCHES_PER_STREAM, search_streams.MAX_STREAMS = 0, 2, 1000
        client = alphafuse.Client("{address}", timeout={TIMEOUT_SECONDS})

        def interrupt(frame, event, _):
            global remaining
            if event == "call" and (remaining := remaining - 1) < 0:
                raise KeyboardInterrupt

        for call_count in range(150):
            for _ in range(2):  # A stream's first search opens it, and its second closes it.
                remaining = call_count
                with contextlib.suppress(KeyboardInterrupt, RuntimeError):  # what an interrupted Thread.start may raise
                    sys.setprofile(interrupt)
                    client.search("shop", {{"size": 0}})
                    sys.setprofile(None)
            assert len(client.search("shop", {{}}).hits) == 3
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=2 * TIMEOUT_SECONDS)
