"""Five million products in one process: the memory to load and to serve them, and their latency against a million."""

import os
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from alphafuse import Client

from .embedded_peers import encode_queries
from .exactness import measure_hybrid_agreement
from .request_bodies import INDEX, Array, add_rules, build_hybrid_query
from .results import ResultRow, make_cost_row
from .suite import Suite, fetch_page, start_server
from .timing import time_jobs

_MAX_LATENCY_RATIO = 3
_WARM_UP_QUERIES = 200
_AGREEMENT_QUERIES = 100
_SAMPLING_SECONDS = 0.2


def benchmark_capacity(suite: Suite) -> Iterator[ResultRow]:
    """Hybrid with rules over gRPC at five million products, against one million. Needs 32 GB of disk."""
    large_directory, label = suite.large.get_hybrid_index(), suite.huge.label
    note = "anonymous RSS, with the generator's source products"
    yield ResultRow(f"Peak memory while loading {label}", _build_huge_index(suite), "MB", note=note)
    with start_server(large_directory) as large, start_server(suite.huge.get_hybrid_index()) as huge:
        warm_up = encode_queries(suite.warm_up_queries[:_WARM_UP_QUERIES])
        for set_name, queries in suite.query_sets.items():
            pairs = encode_queries(queries)
            for kind, has_vector in (("text in", False), ("ready vector", True)):
                jobs = {server: partial(_search, server.client, has_vector=has_vector) for server in (huge, large)}
                times = time_jobs(jobs, pairs, warm_up, seconds=4, warm_up_seconds=0.5)
                workload = f"Hybrid with rules, {kind}, gRPC, {label}, {set_name}"
                yield make_cost_row(workload, times[huge], suite.large.label, times[large], _MAX_LATENCY_RATIO)
        note = f"anonymous RSS; {huge.client.describe_index(INDEX).segments} segments"
        yield ResultRow(f"Memory of a server, {label}", read_memory_megabytes(huge.process_id), "MB", note=note)
        yield ResultRow(f"Mapped files of a server, {label}", read_memory_megabytes(huge.process_id, "RssFile"), "MB")
        pairs = encode_queries(suite.queries[:_AGREEMENT_QUERIES])
        percentage = 100 * measure_hybrid_agreement(huge.client, pairs, has_vector=False)
        yield ResultRow(f"True top 10 found, {label}, with rules, unfiltered", percentage, "%", min_target=99)


def read_memory_megabytes(process_id: int, field: str = "RssAnon") -> float:
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def _build_huge_index(suite: Suite) -> float | None:
    """Return the peak memory of the build, which is saved for later runs."""
    path, is_built = suite.huge.directory / "peak-megabytes", threading.Event()

    def sample_memory() -> float:
        peak = 0.0
        while not is_built.wait(_SAMPLING_SECONDS):
            peak = max(peak, read_memory_megabytes(os.getpid()))
        return peak

    if not (suite.huge.directory / "hybrid").exists():
        with ThreadPoolExecutor(1) as pool:
            peak = pool.submit(sample_memory)
            try:
                suite.huge.get_hybrid_index()
            finally:
                is_built.set()
        path.write_text(str(peak.result()))
    return float(path.read_text()) if path.exists() else None


def _search(client: Client, pair: tuple[str, Array], *, has_vector: bool) -> None:
    fetch_page(client, {"query": add_rules(build_hybrid_query(pair[0], vector=pair[1] if has_vector else None))})
