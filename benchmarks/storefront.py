"""The cost of scripts, a full results page and writes, relative to plain alphafuse searches."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from alphafuse import Client, Engine

from .catalogues import copy_data_directory
from .price_updates import (
    UPDATES_PER_SECOND,
    connect_writer,
    create_writer_pool,
    generate_price_updates,
    time_during_updates,
)
from .request_bodies import (
    INDEX,
    Json,
    NumpyRules,
    add_rules,
    add_script,
    build_full_page_body,
    build_hybrid_query,
    build_hybrid_rules_body,
    build_price_filter,
)
from .results import ResultRow, make_cost_row
from .suite import Suite, fetch_page, start_server
from .timing import time_jobs


def benchmark_script(suite: Suite) -> Iterator[ResultRow]:
    """A script over 100,000 matches, against the same rule in built-in functions."""
    query, match_mask = build_price_filter(
        NumpyRules(suite.medium.documents).prices, 100_000 * suite.scale / suite.medium.count
    )
    query_builders = {"script": add_script, "functions": add_rules}
    with Engine(suite.get_default_index()) as engine:
        scores = [
            [hit.score or 0 for hit in engine.search(INDEX, {"query": build_query(query)}).hits]
            for build_query in query_builders.values()
        ]
        np.testing.assert_allclose(*scores, rtol=1e-5)
        # A unique origin per search bypasses the function value cache.
        jobs = {
            name: lambda origin, build_query=build_query: fetch_page(
                engine, {"query": build_query(query, origin=origin)}
            )
            for name, build_query in query_builders.items()
        }
        times = time_jobs(jobs, range(1000, 1200), range(900, 920), seconds=3, block_size=10)
    workload = f"A script over {match_mask.sum():,} matches, in process"
    yield make_cost_row(workload, times["script"], "built-in functions", times["functions"], 3)


def benchmark_storefront(suite: Suite) -> Iterator[ResultRow]:
    """Hybrid with rules, a filter, three facets, highlights and 24 hits, against the bare hybrid query."""
    with start_server(suite.get_default_index()) as server:
        jobs = {
            "full": lambda text: fetch_page(server.client, build_full_page_body(text)),
            "bare": lambda text: fetch_page(server.client, {"query": build_hybrid_query(text)}),
        }
        times = time_jobs(jobs, suite.queries, suite.warm_up_queries[:200])
    yield make_cost_row(
        f"A full page, gRPC, {suite.medium.label}", times["full"], "the bare hybrid query", times["bare"], 1.5
    )


def benchmark_writes(suite: Suite) -> Iterator[ResultRow]:
    """Price updates over gRPC: concurrent search latency, time until visible, and throughput."""
    ids, label = [document["_id"] for document in suite.medium.iter_documents()], suite.medium.label
    generate_updates = partial(generate_price_updates, ids)

    def search(text: str) -> None:
        fetch_page(client, build_hybrid_rules_body(text))

    with (
        create_writer_pool() as pool,
        copy_data_directory(suite.get_default_index()) as data_directory,
        start_server(data_directory) as server,
    ):
        client = server.client
        idle_times = time_jobs({"": search}, suite.queries, suite.warm_up_queries[:200], seconds=15)[""]
        times, rates = time_during_updates(
            pool, {"": (search, partial(connect_writer, server.grpc))}, suite.queries, ids
        )
        workload = f"Hybrid with rules during {rates['']:.0f} updates a second, {label}"
        yield make_cost_row(workload, times[""], "idle", idle_times, 3, percent=99)
        yield ResultRow("Single updates meanwhile", rates[""], "a second", min_target=0.98 * UPDATES_PER_SECOND)

        visibility_times = time_jobs(
            {"": lambda change: _update_and_search(client, change)}, generate_updates(500), generate_updates(20)
        )[""]
        for percent in (50, 99):
            workload = f"An update, then a search that finds it, {label}, p{percent}"
            yield ResultRow(workload, float(np.percentile(visibility_times, percent)), "ms", max_target=10)

        batches = [generate_updates(100) for _ in range(505)]
        times = time_jobs({"": lambda batch: client.update(INDEX, batch)}, batches[5:], batches[:5], seconds=10)[""]
        rate, note = 100 * len(times) / sum(times) * 1000, f"one client, {len(times)} batches"
        yield ResultRow(f"Price updates in batches of 100, {label}", rate, "a second", min_target=5000, note=note)


def _update_and_search(client: Client, update: Json) -> None:
    client.update(INDEX, [update])
    filters = [{"ids": {"values": [update["_id"]]}}, {"term": {"price": update["price"]}}]
    if client.search(INDEX, {"query": {"bool": {"filter": filters}}}).total != 1:
        raise AssertionError(f"the search did not see {update}")
