"""The overhead of sharding: search fan-out, and global term statistics."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from alphafuse import Engine

from .catalogues import copy_data_directory, get_or_build_directory
from .request_bodies import INDEX, build_hybrid_rules_body, build_match_rules_body
from .results import ResultRow, make_cost_row
from .suite import Suite, fetch_page
from .timing import time_jobs

_QUERIES = {"BM25 with rules": build_match_rules_body, "Hybrid with rules, text in": build_hybrid_rules_body}
_SEARCH_TYPES = ("dfs_query_then_fetch", "query_then_fetch")


def benchmark_shards(suite: Suite) -> Iterator[ResultRow]:
    """3 and 8 shards in one process, against one shard."""
    with Engine(suite.get_default_index(), read_only=True) as single_shard_engine:
        for shard_count in (3, 8):
            with Engine(_get_resharded_index(suite, shard_count), read_only=True) as engine:
                yield from _measure_overhead(
                    suite, engine, single_shard_engine, f"{shard_count} shards in one process, {suite.medium.label}"
                )


def benchmark_cluster(suite: Suite) -> Iterator[ResultRow]:
    """3 shards on a Ray cluster of three nodes on this machine, against one shard in process."""
    from tests.support.ray_nodes import is_offline, start_three_nodes

    setup_label = f"3 shards on Ray, {suite.medium.label}"
    if not is_offline():
        yield ResultRow(setup_label, note="skipped: run it through tests/cluster/offline")
        return
    with (
        start_three_nodes() as nodes,
        _create_backup(_get_resharded_index(suite, 3)) as backup,
        TemporaryDirectory(dir=suite.work_directory) as data_directory,
        Engine(data_directory, ray=nodes.address) as engine,
        Engine(suite.get_default_index(), read_only=True) as single_shard_engine,
    ):
        start_time = time.perf_counter()
        engine.restore(INDEX, backup)
        yield ResultRow(f"Restoring {setup_label}", time.perf_counter() - start_time, "s")
        while (info := engine.describe_index(INDEX)).segments > len(info.shards):
            time.sleep(1)  # for the merges
        time.sleep(10)  # and the checkpoints after them
        round_trip_times = time_jobs(
            {"trip": lambda _: engine.read_index(INDEX, lambda shards: shards.gather_results())},
            range(1000),
            range(100),
        )
        yield ResultRow(
            f"An empty round trip, {setup_label}, p50",
            sorted(round_trip_times["trip"])[len(round_trip_times["trip"]) // 2],
            "ms",
        )
        yield from _measure_overhead(suite, engine, single_shard_engine, setup_label)
        actors = [
            process
            for label in "abc"
            for process in nodes.list_processes(label)
            if "ShardActor" in process.cmdline()[0]
        ]
        memory = max(process.memory_info().rss - process.memory_info().shared for process in actors)
        yield ResultRow(f"A shard's memory besides mapped files, {setup_label}", memory / 1e6, "MB")
        yield ResultRow(
            "Disk for each product and copy", engine.describe_index(INDEX).disk_bytes / info.documents, "bytes"
        )


def _measure_overhead(
    suite: Suite, engine: Engine, single_shard_engine: Engine, setup_label: str
) -> Iterator[ResultRow]:
    for workload, body in _QUERIES.items():

        def run_search(target: Engine, search_type: str, text: str, body=body) -> object:
            return fetch_page(target, body(text) | {"search_type": search_type})

        jobs = {search_type: partial(run_search, engine, search_type) for search_type in _SEARCH_TYPES}
        times = time_jobs(
            jobs | {"alone": partial(run_search, single_shard_engine, _SEARCH_TYPES[0])},
            suite.queries,
            suite.warm_up_queries,
            seconds=6,
        )
        global_times, local_times = (times[search_type] for search_type in _SEARCH_TYPES)
        yield make_cost_row(f"{workload}, {setup_label}", global_times, "one shard in process", times["alone"], None)
        yield make_cost_row(f"{workload}, {setup_label}", global_times, "query_then_fetch", local_times, None)


def _get_resharded_index(suite: Suite, shard_count: int) -> Path:
    def build_index(directory: Path) -> None:
        with copy_data_directory(suite.get_default_index()) as data_directory:
            with Engine(data_directory) as engine:
                engine.reindex(INDEX, {"settings": {"number_of_shards": shard_count, "number_of_replicas": 0}})
            shutil.move(data_directory / "indexes", directory)

    return get_or_build_directory(suite.medium.directory / f"{shard_count}-shards", build_index)


@contextmanager
def _create_backup(data_directory: Path) -> Iterator[object]:
    with TemporaryFile() as file, Engine(data_directory, read_only=True) as engine:
        engine.backup(INDEX, file)
        file.seek(0)
        yield file
