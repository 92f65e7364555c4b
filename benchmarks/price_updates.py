"""Search latency while another process sends single price updates at a fixed rate."""

import multiprocessing
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, count
from multiprocessing.pool import Pool

from alphafuse import Client

from .catalogues import copy_data_directory
from .lexical import NO_OPENSEARCH
from .peers.opensearch import OpenSearch
from .request_bodies import INDEX, Json, build_match_rules_body
from .results import ResultRow, make_latency_rows
from .suite import Suite, fetch_page, start_server
from .timing import Job, Times, measure_milliseconds

UPDATES_PER_SECOND = 200
_WRITER_COUNT = 4
_BLOCK_SIZE = 325  # queries; a block must span OpenSearch's refresh interval
_LEAD_SECONDS = 0.5  # of updates before a block's first search

WriterFactory = Callable[[], Callable[[list[Json]], object]]

_stop_event = multiprocessing.get_context("fork").Event()


def benchmark_price_updates(suite: Suite) -> Iterator[ResultRow]:
    """BM25 with rules at a million products during 200 price updates a second, against OpenSearch."""
    workload = f"BM25 with rules during price updates, gRPC, {suite.large.label}, homedepot"
    if suite.opensearch is None:
        yield ResultRow(workload, note=NO_OPENSEARCH)
        return
    ids = [document["_id"] for document in suite.large.iter_documents()]
    with (
        create_writer_pool() as pool,
        OpenSearch.from_catalogue(suite.opensearch, suite.large).open_refreshing_clone("updates") as peer,
        copy_data_directory(suite.large.get_keyword_index()) as data_directory,
        start_server(data_directory) as server,
    ):
        engines = {
            "ours": (
                lambda text: fetch_page(server.client, build_match_rules_body(text)),
                partial(connect_writer, server.grpc),
            ),
            "OpenSearch": (
                lambda text: peer.search(build_match_rules_body(text)),
                partial(_connect_opensearch_writer, suite.opensearch, "updates"),
            ),
        }
        time_during_updates(pool, engines, suite.warm_up_queries * 2, ids)
        times, rates = time_during_updates(pool, engines, suite.query_sets["homedepot"], ids)
    note = f"{rates['ours']:.0f} and {rates['OpenSearch']:.0f} updates a second"
    yield from make_latency_rows(workload, times, "OpenSearch", {50: 4}, note=note)


def create_writer_pool() -> Pool:
    """Call it before gRPC has started its threads."""
    return multiprocessing.get_context("fork").Pool(1)


def generate_price_updates(ids: Sequence[str], update_count: int) -> list[Json]:
    return [{"_id": doc_id, "price": random.randrange(100, 10**6) / 100} for doc_id in random.sample(ids, update_count)]


def connect_writer(address: str) -> Callable[[list[Json]], object]:
    return partial(Client(address).update, INDEX)


def time_during_updates(
    pool: Pool, engines: Mapping[str, tuple[Job, WriterFactory]], queries: list[str], ids: Sequence[str]
) -> tuple[dict[str, Times], dict[str, float]]:
    """Return each engine's search latencies and its update rate. Only the engine being timed gets updates."""
    times: dict[str, Times] = defaultdict(list)
    rates: dict[str, list[float]] = defaultdict(list)
    for block in batched(queries, _BLOCK_SIZE, strict=False):
        for name, (search, connect) in engines.items():
            _stop_event.clear()
            rate = pool.apply_async(_send_updates, (connect, generate_price_updates(ids, min(len(ids), 10_000))))
            time.sleep(_LEAD_SECONDS)
            times[name] += [measure_milliseconds(search, text) for text in block]
            _stop_event.set()
            rates[name].append(rate.get())
    return times, {name: sum(values) / len(values) for name, values in rates.items()}


def _connect_opensearch_writer(url: str, name: str) -> Callable[[list[Json]], object]:
    return partial(OpenSearch(url, name).write_documents, action="update")


def _send_updates(connect: WriterFactory, updates: list[Json]) -> float:
    """Return the rate that was achieved."""
    writers = [connect() for _ in range(_WRITER_COUNT)]
    start_time, update_indices = time.perf_counter(), count()

    def run_writer(write: Callable[[list[Json]], object]) -> int:
        sent_count = 0
        while True:
            index = next(update_indices)
            if _stop_event.wait(max(0, start_time + index / UPDATES_PER_SECOND - time.perf_counter())):
                return sent_count
            write([updates[index % len(updates)]])
            sent_count += 1

    with ThreadPoolExecutor(_WRITER_COUNT) as threads:
        return sum(threads.map(run_writer, writers)) / (time.perf_counter() - start_time)
