"""Queries per second with many concurrent clients, each a process on the server's machine."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from multiprocessing.pool import Pool

from alphafuse import Client

from .generated_stub import connect_stub
from .hybrid import load_qdrant
from .lexical import NO_OPENSEARCH, BodyBuilder
from .peers.opensearch import OpenSearch
from .request_bodies import build_hybrid_rules_body, build_match_rules_body
from .results import ResultRow, make_rate_row
from .suite import Suite, fetch_page, start_server

_CLIENT_COUNT, _HYBRID_CLIENT_COUNT = 16, 8
_ROUNDS, _ROUND_SECONDS = 3, 3.0
_CORE_COUNT = os.process_cpu_count() or 1

Search = Callable[[str], object]
RunRound = Callable[[list[str], float], int]  # from the queries and the start time, to the response count


def benchmark_throughput(suite: Suite) -> Iterator[ResultRow]:
    """16 clients asking for BM25 with rules at a million products, against OpenSearch."""
    workload = f"Throughput, {_CLIENT_COUNT} clients, BM25 with rules, {suite.large.label}"
    if suite.opensearch is None:
        yield ResultRow(workload, note=NO_OPENSEARCH)
        return
    OpenSearch.from_catalogue(suite.opensearch, suite.large)
    with (
        _create_client_pool(_CLIENT_COUNT) as pool,
        start_server(suite.large.get_keyword_index(), _CORE_COUNT) as server,
    ):
        connectors = (
            partial(_connect_alphafuse, server.grpc, build_match_rules_body),
            partial(_connect_opensearch, suite.opensearch, str(suite.large.count)),
        )
        ours, theirs = _measure_throughput(
            suite, [partial(_run_clients, pool, _CLIENT_COUNT, connect) for connect in connectors]
        )
    yield make_rate_row(workload, "a second", ours, "OpenSearch", theirs, 3, f"--workers {_CORE_COUNT}")


def benchmark_hybrid_throughput(suite: Suite) -> Iterator[ResultRow]:
    """8 clients asking for hybrid queries with rules, against ONNX Runtime and Qdrant Edge with a thread per core."""
    from .peers.encoders import create_onnx_encoder

    with _create_client_pool(_HYBRID_CLIENT_COUNT) as pool:
        peer, encode = load_qdrant(suite, suite.medium), create_onnx_encoder(suite.tuning_queries, [1])
        with ThreadPoolExecutor(_CORE_COUNT) as threads:
            for workers in sorted({1, _CORE_COUNT}):
                with start_server(suite.get_default_index(), workers) as server:
                    connectors = {
                        "gRPC": partial(_connect_alphafuse, server.grpc, build_hybrid_rules_body),
                        "generated stub": partial(connect_stub, server.grpc, build_hybrid_rules_body),
                    }
                    runs = [partial(_run_clients, pool, _HYBRID_CLIENT_COUNT, item) for item in connectors.values()]
                    run_peer = partial(_run_threads, threads, lambda text: peer.search(text, encode(text)))
                    *rates, theirs = _measure_throughput(suite, [*runs, run_peer])
                for name, ours in zip(connectors, rates, strict=True):
                    workload = f"Throughput, {_HYBRID_CLIENT_COUNT} clients, hybrid, {name}, --workers {workers}"
                    note = f"the peer on {_CORE_COUNT} threads"
                    yield make_rate_row(workload, "a second", ours, f"ONNX + {peer.name}", theirs, 2, note)


def benchmark_scaling(suite: Suite) -> Iterator[ResultRow]:
    """Our throughput with 1, 2, 4 and more workers, up to the number of cores."""
    client_count = max(_CLIENT_COUNT, 2 * _CORE_COUNT)
    cases = {
        f"BM25 with rules, {suite.large.label}": (suite.large.get_keyword_index(), build_match_rules_body),
        f"hybrid with rules, text in, {suite.medium.label}": (suite.get_default_index(), build_hybrid_rules_body),
    }
    with _create_client_pool(client_count) as pool:
        for name, (data_directory, body) in cases.items():
            for workers in (2**power for power in range(_CORE_COUNT.bit_length())):
                with start_server(data_directory, workers) as server:
                    connect = partial(_connect_alphafuse, server.grpc, body)
                    [queries_per_second] = _measure_throughput(
                        suite, [partial(_run_clients, pool, client_count, connect)]
                    )
                yield ResultRow(
                    f"Throughput, {name}, --workers {workers}",
                    queries_per_second,
                    "a second",
                    note=f"{client_count} clients",
                )


def _create_client_pool(count: int) -> Pool:
    """Call it before gRPC has started its threads."""
    return multiprocessing.get_context("fork").Pool(count)


def _measure_throughput(suite: Suite, engines: list[RunRound]) -> list[float]:
    """The engines alternate, after one warm-up round."""
    response_counts = [0] * len(engines)
    mixed_queries = [text for texts in zip(*suite.query_sets.values(), strict=False) for text in texts]
    for round_index in range(1 + _ROUNDS):
        queries = mixed_queries[round_index:] if round_index else suite.warm_up_queries
        for engine_index, run_round in enumerate(engines):
            response_count = run_round(queries, time.time() + 0.5)
            response_counts[engine_index] += response_count if round_index else 0
    return [count / (_ROUNDS * _ROUND_SECONDS) for count in response_counts]


def _run_clients(pool: Pool, client_count: int, connect: Callable[[], Search], queries: list[str], start: float) -> int:
    arguments = [(connect, queries[client::client_count], start) for client in range(client_count)]
    return sum(pool.starmap(_count_responses, arguments, chunksize=1))


def _run_threads(threads: ThreadPoolExecutor, search: Search, queries: list[str], start: float) -> int:
    parts = [queries[thread::_CORE_COUNT] for thread in range(_CORE_COUNT)]
    return sum(threads.map(lambda part: _count_responses(lambda: search, part, start), parts))


def _connect_alphafuse(address: str, build_body: BodyBuilder) -> Search:
    client = Client(address)
    return lambda text: fetch_page(client, build_body(text))


def _connect_opensearch(url: str, name: str) -> Search:
    peer = OpenSearch(url, name)
    return lambda text: peer.search(build_match_rules_body(text))


def _count_responses(connect: Callable[[], Search], queries: list[str], start: float) -> int:
    """Return the number of responses that one client receives within a round."""
    search, texts, response_count = connect(), cycle(queries), -1  # the last response arrives after the round ends
    search(queries[-1])
    time.sleep(max(0, start - time.time()))
    while time.time() < start + _ROUND_SECONDS:
        search(next(texts))
        response_count += 1
    return max(response_count, 0)
