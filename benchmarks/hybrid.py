"""Hybrid queries with rules, against the embedded engines.

Agreement is the fraction of an engine's top 10 under exhaustive dense search that its default search returns.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from alphafuse import Client, Engine

from .catalogues import Catalogue, get_or_build_directory
from .embedded_peers import PageSearch, Peer, create_page_search, encode_queries
from .exactness import measure_agreement, measure_hybrid_agreement, search_ids
from .generated_stub import connect_stub
from .request_bodies import DEPTH, Array, Json, add_rules, build_hybrid_query, build_hybrid_rules_body
from .results import ResultRow, make_latency_rows
from .suite import Suite, fetch_page, start_server
from .timing import Job, time_jobs

_AGREEMENT_QUERIES = 200
_WARM_UP_QUERIES = 200
_FAST_SCAN_FACTORY = "PCA224,PQ112x4fs"


def benchmark_text_in(suite: Suite) -> Iterator[ResultRow]:
    """A text query over gRPC, against ONNX Runtime and Qdrant Edge in process."""
    from .peers.encoders import create_onnx_encoder

    peer, encode = load_qdrant(suite, suite.medium), create_onnx_encoder(suite.tuning_queries)
    name = f"ONNX + {peer.name}"
    with start_server(suite.get_default_index()) as server:
        jobs = {
            "ours": lambda text: fetch_page(server.client, build_hybrid_rules_body(text)),
            "stub": connect_stub(server.grpc, build_hybrid_rules_body),
            name: lambda text: peer.search(text, encode(text)),
        }
        for set_name, queries in suite.query_sets.items():
            times = time_jobs(jobs, queries, suite.warm_up_queries[:_WARM_UP_QUERIES])
            agreements = _measure_agreements(server.client, peer, queries, has_vector=False)
            for job_name, client_name in (("ours", "gRPC"), ("stub", "generated stub")):
                workload = f"Hybrid with rules, text in, {client_name}, {suite.medium.label}, {set_name}"
                pair = {"ours": times[job_name], name: times[name]}
                yield from make_latency_rows(workload, pair, name, {50: 2, 99: 1.5}, agreements, f"ef {peer.ef_search}")


def benchmark_faiss_bm25s_baseline(suite: Suite) -> Iterator[ResultRow]:
    """A text query over gRPC, against SentenceTransformer.encode, IndexFlatIP and bm25s in process."""
    from .peers.encoders import create_torch_encoder
    from .peers.faiss_bm25s import FaissBm25sBaseline

    search = create_page_search(suite.medium, FaissBm25sBaseline(suite.medium).search_hybrid)
    encode, name = create_torch_encoder(suite.tuning_queries), "encode + IndexFlatIP + bm25s"
    with start_server(suite.get_default_index()) as server:
        jobs = {
            "ours": lambda text: fetch_page(server.client, build_hybrid_rules_body(text)),
            name: lambda text: search(text, encode(text)),
        }
        times = time_jobs(jobs, suite.queries[:500], suite.warm_up_queries[:_WARM_UP_QUERIES])
    yield from make_latency_rows(f"Hybrid with rules, text in, gRPC, {suite.medium.label}", times, name, {50: 5})


def benchmark_ready_vector(suite: Suite) -> Iterator[ResultRow]:
    """A query with a precomputed vector, in process, against Qdrant Edge."""
    yield from _compare_with_qdrant(suite, suite.medium, suite.get_default_index())


def benchmark_ready_vector_large(suite: Suite) -> Iterator[ResultRow]:
    """The same at a million products."""
    yield from _compare_with_qdrant(suite, suite.large, suite.large.get_hybrid_index())


def benchmark_other_engines(suite: Suite) -> Iterator[ResultRow]:
    """A query with a precomputed vector, in process, against LanceDB and Milvus Lite."""
    from .peers.lance import Lance
    from .peers.milvus import Milvus

    peers = [Peer(engine_class, suite.medium, suite.tuning_queries) for engine_class in (Lance, Milvus)]
    with Engine(suite.get_default_index()) as engine:
        times = _time_with_vectors(suite, engine, peers, suite.queries)
    for peer in peers:
        workload = f"Hybrid with rules, ready vector, in process, {suite.medium.label}"
        yield from make_latency_rows(workload, times, peer.name, {50: 2}, note=f"ef {peer.ef_search}")


def benchmark_dense_only(suite: Suite) -> Iterator[ResultRow]:
    """A whole search at alpha 1 and a million products, against a bare IndexPQFastScan of 112 codes."""
    import faiss

    def build_index(directory: Path) -> None:
        index = faiss.index_factory(suite.large.vectors.shape[1], _FAST_SCAN_FACTORY, faiss.METRIC_INNER_PRODUCT)
        index.train(suite.large.vectors[:20_000])
        index.add(suite.large.vectors)
        faiss.write_index(index, str(directory / "index"))

    def build_body(vector: Array, **options: Any) -> Json:
        return {"query": {"hybrid": {"vector": vector, "alpha": 1, **options}}}

    index = faiss.read_index(str(get_or_build_directory(suite.large.directory / "fast-scan", build_index) / "index"))
    codes, project = faiss.downcast_index(index.index), index.chain.at(0).apply
    with Engine(suite.large.get_hybrid_index()) as engine:
        jobs = {
            "ours": lambda pair: fetch_page(engine, build_body(pair[0])),
            "IndexPQFastScan": lambda pair: codes.search(pair[1], DEPTH),
        }
        pairs = [(vector, project(vector[None])) for _, vector in encode_queries(suite.queries)]
        times = time_jobs(jobs, pairs[_WARM_UP_QUERIES:], pairs[:_WARM_UP_QUERIES], seconds=6)
        agreement = measure_agreement(
            lambda pair: search_ids(engine, build_body(pair[0])),
            lambda pair: search_ids(engine, build_body(pair[0], exact=True)),
            pairs[-_AGREEMENT_QUERIES:],
        )
    workload = f"Dense alone, in process, {suite.large.label}"
    yield from make_latency_rows(workload, times, "IndexPQFastScan", {50: 2}, f"{agreement:.3f}")


def load_qdrant(suite: Suite, catalogue: Catalogue) -> Peer:
    from .peers.qdrant import Qdrant

    return Peer(Qdrant, catalogue, suite.tuning_queries)


def _compare_with_qdrant(suite: Suite, catalogue: Catalogue, data_directory: Path) -> Iterator[ResultRow]:
    peer = load_qdrant(suite, catalogue)
    with Engine(data_directory) as engine:
        for set_name, queries in suite.query_sets.items():
            times = _time_with_vectors(suite, engine, [peer], queries)
            agreements = _measure_agreements(engine, peer, queries, has_vector=True)
            workload = f"Hybrid with rules, ready vector, in process, {catalogue.label}, {set_name}"
            yield from make_latency_rows(workload, times, peer.name, {50: 2}, agreements, f"ef {peer.ef_search}")


def _time_with_vectors(suite: Suite, engine: Engine, peers: list[Peer], queries: list[str]) -> dict[str, list[float]]:
    jobs: dict[str, Job] = {
        "ours": lambda pair: fetch_page(engine, {"query": add_rules(build_hybrid_query(pair[0], vector=pair[1]))})
    }
    jobs |= {peer.name: lambda pair, peer=peer: peer.search(*pair) for peer in peers}
    warm_up = encode_queries(suite.warm_up_queries[:_WARM_UP_QUERIES])
    return time_jobs(jobs, encode_queries(queries), warm_up, seconds=10)


def _measure_agreements(engine: Engine | Client, peer: Peer, queries: list[str], *, has_vector: bool) -> str:
    def search_peer(search: PageSearch, pair: tuple[str, Array]) -> list[str]:
        return [document["_id"] for document in search(*pair)]

    pairs = encode_queries(queries[:_AGREEMENT_QUERIES])
    ours = measure_hybrid_agreement(engine, pairs, has_vector=has_vector)
    theirs = measure_agreement(partial(search_peer, peer.search), partial(search_peer, peer.search_exactly), pairs)
    return f"{ours:.3f} / {theirs:.3f}"
