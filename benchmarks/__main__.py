"""Benchmarks alphafuse against its peers. Indexes and results are cached in the work directory."""

import argparse
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from . import (
    capacity,
    exactness,
    features,
    hybrid,
    lexical,
    loading,
    price_updates,
    query_encoder,
    query_log,
    scoped_keys,
    shards,
    storefront,
    throughput,
    variants,
)
from .peers.opensearch import OpenSearch
from .results import ResultRow, format_table
from .suite import REAL_PRODUCT_COUNT, Suite

BENCHMARKS = {
    "text_in": hybrid.benchmark_text_in,
    "hybrid_throughput": throughput.benchmark_hybrid_throughput,
    "ready_vector": hybrid.benchmark_ready_vector,
    "ready_vector_large": hybrid.benchmark_ready_vector_large,
    "dense_only": hybrid.benchmark_dense_only,
    "usual_assembly": hybrid.benchmark_faiss_bm25s_baseline,
    "other_engines": hybrid.benchmark_other_engines,
    "bm25_homedepot": lexical.benchmark_bm25_homedepot,
    "price_updates": price_updates.benchmark_price_updates,
    "bm25_rules": lexical.benchmark_bm25_rules,
    "bm25_large": lexical.benchmark_bm25_large,
    "bm25_ids": lexical.benchmark_bm25_ids,
    "query_encoder": query_encoder.benchmark_query_encoder,
    "search_batch": query_encoder.benchmark_search_batch,
    "static_encoder": query_encoder.benchmark_static_encoder,
    "throughput": throughput.benchmark_throughput,
    "scaling": throughput.benchmark_scaling,
    "indexing": loading.benchmark_indexing,
    "custom_analysis": loading.benchmark_custom_analysis,
    "embedding": loading.benchmark_embedding,
    "serving": loading.benchmark_serving,
    "query_log": query_log.benchmark_query_log,
    "scoped_keys": scoped_keys.benchmark_scoped_keys,
    "script": storefront.benchmark_script,
    "storefront": storefront.benchmark_storefront,
    "variants": variants.benchmark_variants,
    "writes": storefront.benchmark_writes,
    "shards": shards.benchmark_shards,
    "cluster": shards.benchmark_cluster,
    "exactness": exactness.benchmark_exactness,
    "exactness_large": exactness.benchmark_exactness_large,
    "capacity": capacity.benchmark_capacity,
    "features": features.benchmark_features,
}


def main() -> int:
    os.environ["LANCEDB_LOG"] = "error"  # otherwise it logs two warnings for each hybrid query
    os.environ["ALPHAFUSE_QUERY_CACHE_MB"] = "0"  # several jobs run the same queries, and each must encode them
    parser = _create_parser()
    options = parser.parse_args()
    if not (options.data / "shopper-queries").is_dir():
        parser.error(f"--data [{options.data}] lacks the data sets of docs/performance.md; set DATA=DIRECTORY")
    suite = Suite(options.data, options.work, options.products, options.half, options.opensearch, options.slow_builds)
    if options.prepare:
        _prepare_indexes(suite)
        return 0
    suite.results_directory.mkdir(parents=True, exist_ok=True)
    failed = [name for name in options.only if name != "plot" and not _run_in_subprocess(_run_benchmark, suite, name)]
    _write_summary(suite)
    if failed:
        print(f"Failed: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _create_parser() -> argparse.ArgumentParser:
    benchmark_lines = [f"  {name:20}{benchmark.__doc__}" for name, benchmark in BENCHMARKS.items()]
    epilog = "\n".join(
        ["benchmarks:", *benchmark_lines, f"  {'plot':20}Write the table and plot from the saved results."]
    )
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        required=True,
        metavar="DIR",
        help="the data sets that docs/performance.md lists",
    )
    add("--work", type=Path, required=True, metavar="DIR", help="its `amazon` is the catalogue's data directory")
    add("--only", nargs="+", choices=[*BENCHMARKS, "plot"], default=list(BENCHMARKS), metavar="NAME")
    add("--opensearch", metavar="URL", help="a server to compare with; it keeps indexes named alphafuse-benchmark-*")
    add("--half", choices=("tune", "report"), default="report", help="the half of the queries that is timed")
    add(
        "--products", type=int, default=REAL_PRODUCT_COUNT, metavar="N", help="a sample; the other sizes shrink with it"
    )
    add("--prepare", action="store_true", help="build everything, and time nothing")
    add("--slow-builds", action="store_true", help="also embed scifact with both encoders")
    return parser


def _run_in_subprocess(function: Callable[..., None], *arguments: object) -> bool:
    """Return whether `function` succeeded. A subprocess isolates it from earlier benchmarks' threads and memory."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    return process.exitcode == 0


def _run_benchmark(suite: Suite, name: str) -> None:
    print(f"## {name}\n", flush=True)
    start_time, result_path = time.perf_counter(), suite.results_directory / f"{name}.json"
    result_path.unlink(missing_ok=True)
    rows = list(BENCHMARKS[name](suite))
    result_path.write_bytes(msgspec.json.format(msgspec.json.encode(rows)))
    print(f"{format_table(rows)}\n\nTook {time.perf_counter() - start_time:.0f} s.\n", flush=True)


def _write_summary(suite: Suite) -> None:
    from .plot import plot_speedups

    result_paths = [path for name in BENCHMARKS if (path := suite.results_directory / f"{name}.json").exists()]
    rows = [row for path in result_paths for row in msgspec.json.decode(path.read_bytes(), type=list[ResultRow])]
    (suite.results_directory / "all.md").write_text(f"{format_table(rows)}\n")
    plot_speedups(rows, suite.results_directory / "speed.png")
    verdicts = [row.meets_target for row in rows if row.meets_target is not None]
    print(f"{sum(verdicts)} of {len(verdicts)} rows meet their targets. Results: {suite.results_directory}")


def _prepare_indexes(suite: Suite) -> None:
    """Builds the fastest and most used indexes first. Benchmarks can run concurrently, and block on those they need."""
    from .peers.faiss_bm25s import FaissBm25sBaseline

    suite.get_default_index()
    suite.medium.get_keyword_index()
    lexical.load_lexical_peers(suite.medium)
    FaissBm25sBaseline(suite.medium)
    suite.large.get_keyword_index()
    for catalogue in (suite.large, suite.medium, suite.small):
        catalogue.get_hybrid_index()
        features.get_reader_files(catalogue)
    if suite.opensearch:
        for catalogue in (suite.medium, suite.large):
            OpenSearch.from_catalogue(suite.opensearch, catalogue)
    for catalogue in (suite.medium, suite.large):
        hybrid.load_qdrant(suite, catalogue)
    loading.get_embedding_quality(suite)


if __name__ == "__main__":
    sys.exit(main())
