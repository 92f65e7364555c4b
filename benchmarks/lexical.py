"""BM25 over titles with an English analyzer, against OpenSearch, bm25s and tantivy.

"Top 10" is the fraction of a peer's top 10 that our exact scores also rank there. Below 1, the analyzers differ.
"""

from collections.abc import Callable, Iterator
from functools import partial

from alphafuse import Client, Engine

from .catalogues import Catalogue
from .generated_stub import connect_stub
from .peers.opensearch import OpenSearch
from .request_bodies import (
    FACETS,
    INDEX,
    PAGE_SIZE,
    Json,
    add_rules,
    add_script,
    build_match_query,
    build_match_rules_body,
    get_unique_origin,
)
from .results import ResultRow, make_latency_rows
from .suite import Suite, fetch_page, start_server
from .timing import time_jobs

NO_OPENSEARCH = "skipped: it needs --opensearch"

BodyBuilder = Callable[[str], Json]


def benchmark_bm25_rules(suite: Suite) -> Iterator[ResultRow]:
    """BM25 with rules over gRPC, against OpenSearch."""
    cases = {
        "BM25 with rules": (build_match_rules_body, {50: 2, 99: 2}),
        "BM25 with uncached rules": (_build_uncached_rules_body, {}),
    }
    yield from _compare_with_opensearch(suite, suite.medium, cases)


def benchmark_bm25_large(suite: Suite) -> Iterator[ResultRow]:
    """BM25 with rules, with a script and with facets at a million products, against OpenSearch."""
    cases = {
        "BM25 with rules": (build_match_rules_body, {50: 4, 99: 4}),
        "BM25 with uncached rules": (_build_uncached_rules_body, {}),
        "BM25 with a script": (lambda text: {"query": add_script(build_match_query(text))}, {50: 3}),
        "BM25 with uncached params": (
            lambda text: {"query": add_script(build_match_query(text), get_unique_origin(text))},
            {},
        ),
        "BM25 with three facets": (lambda text: {"query": build_match_query(text), "aggs": FACETS}, {50: 3}),
    }
    yield from _compare_with_opensearch(suite, suite.large, cases)


def benchmark_bm25_homedepot(suite: Suite) -> Iterator[ResultRow]:
    """BM25 with rules at a million products for homedepot's queries, with our client and a generated stub."""
    if suite.opensearch is None:
        yield ResultRow(f"BM25 with rules, {suite.large.label}, homedepot", note=NO_OPENSEARCH)
        return
    peer = OpenSearch.from_catalogue(suite.opensearch, suite.large)
    with start_server(suite.large.get_keyword_index()) as server:
        jobs = {
            "gRPC": lambda text: fetch_page(server.client, build_match_rules_body(text)),
            "generated stub": connect_stub(server.grpc, build_match_rules_body),
            "OpenSearch": lambda text: peer.search(build_match_rules_body(text)),
        }
        times = time_jobs(jobs, suite.query_sets["homedepot"], suite.warm_up_queries * 5, warm_up_seconds=12)
    for name in ("gRPC", "generated stub"):
        workload = f"BM25 with rules, {name}, {suite.large.label}, homedepot"
        yield from make_latency_rows(workload, times | {"ours": times[name]}, "OpenSearch", {50: 4, 99: 4})


def benchmark_bm25_ids(suite: Suite) -> Iterator[ResultRow]:
    """The ids of BM25's top 10, in process, against bm25s and tantivy."""
    ids = [document["_id"] for document in suite.medium.iter_documents()]
    peers = {name: partial(_search_ids, search, ids) for name, search in load_lexical_peers(suite.medium).items()}

    def build_body(text: str) -> Json:
        return {"query": build_match_query(text), "_source": False}

    with Engine(suite.medium.get_keyword_index()) as engine:
        jobs = {"ours": lambda text: [hit.id for hit in engine.search(INDEX, build_body(text)).hits], **peers}
        times = time_jobs(jobs, suite.queries, suite.warm_up_queries)
        for name, targets in (("bm25s", {50: 2.0}), ("tantivy", {})):
            workload = f"BM25 top 10 as ids, in process, {suite.medium.label}"
            recall = _measure_recall(engine, build_body, peers[name], suite.queries)
            yield from make_latency_rows(workload, times, name, targets, recall, "only we count the matches")


def load_lexical_peers(catalogue: Catalogue) -> dict[str, Callable[[str], list[int]]]:
    from .peers.bm25s import Bm25s
    from .peers.tantivy import Tantivy

    bm25s = Bm25s(
        catalogue.directory / "bm25s-titles", lambda: [document["title"] for document in catalogue.iter_documents()]
    )
    return {"bm25s": lambda text: bm25s.search(text, PAGE_SIZE)[0].tolist(), "tantivy": Tantivy(catalogue).search}


def _build_uncached_rules_body(text: str) -> Json:
    return {"query": add_rules(build_match_query(text), origin=get_unique_origin(text))}


def _compare_with_opensearch(
    suite: Suite, catalogue: Catalogue, cases: dict[str, tuple[BodyBuilder, dict[int, float]]]
) -> Iterator[ResultRow]:
    if suite.opensearch is None:
        yield from (ResultRow(f"{name}, gRPC, {catalogue.label}", note=NO_OPENSEARCH) for name in cases)
        return
    peer = OpenSearch.from_catalogue(suite.opensearch, catalogue)
    with start_server(catalogue.get_keyword_index()) as server:
        for name, (body, targets) in cases.items():

            def search_opensearch(text: str, body: BodyBuilder = body) -> list[str]:
                return [hit["_id"] for hit in peer.search(body(text))]

            jobs = {
                "ours": lambda text, body=body: fetch_page(server.client, body(text)),
                "OpenSearch": search_opensearch,
            }
            # Java compiles its hot paths only after thousands of requests.
            times = time_jobs(jobs, suite.queries, suite.warm_up_queries * 3, seconds=12, warm_up_seconds=4)
            recall = _measure_recall(server.client, body, search_opensearch, suite.queries)
            yield from make_latency_rows(f"{name}, gRPC, {catalogue.label}", times, "OpenSearch", targets, recall)


def _search_ids(search: Callable[[str], list[int]], ids: list[str], text: str) -> list[str]:
    return [ids[row] for row in search(text)]


def _measure_recall(
    engine: Engine | Client, body: BodyBuilder, peer: Callable[[str], list[str]], queries: list[str]
) -> str:
    correct_count = expected_count = 0
    for text in queries[:100]:
        request = body(text)
        scores = [hit.score or 0 for hit in engine.search(INDEX, request).hits]
        peer_hits = engine.search(INDEX, request | {"post_filter": {"ids": {"values": peer(text)}}}).hits
        correct_count += sum((hit.score or 0) >= scores[-1] * (1 - 1e-5) for hit in peer_hits)
        expected_count += len(scores)
    return f"exact / {correct_count / expected_count:.3f}"
