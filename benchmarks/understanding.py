"""The effect of typo correction and cross-encoder reranking on nDCG@10 and latency."""

import os
import random
import time
from typing import Any

import numpy as np
from judged_datasets import create_dataset_parser, prepare_dataset

from alphafuse import Engine
from alphafuse.tuning.results import JudgedQuery

TYPO_SETS = ("homedepot", "msrd", "scifact", "capretrieval-zh")
RERANK_SETS = ("homedepot", "msrd")
HEADING = "| Set | Queries | Changed | Off | On | Gain (95% interval) | Off, p50 / p99 ms | On, p50 / p99 ms |"


def main() -> None:
    parser = create_dataset_parser(__doc__)
    parser.add_argument("--typo-sets", nargs="*", default=TYPO_SETS)
    parser.add_argument("--rerank-sets", nargs="*", default=RERANK_SETS)
    parser.add_argument("--max-queries", type=int, default=3000, help="how many of each set's queries are corrected")
    parser.add_argument("--sample", type=int, default=150, help="how many of each set's queries are reranked")
    parser.add_argument("--timed", type=int, default=300, help="how many are timed, with the text encoded")
    arguments = parser.parse_args()
    os.environ["ALPHAFUSE_QUERY_CACHE_MB"] = "0"
    names = dict.fromkeys([*arguments.typo_sets, *arguments.rerank_sets])
    judged = {name: prepare_dataset(arguments.data, arguments.indexes, name) for name in names}
    with Engine(arguments.indexes, read_only=True) as engine:
        print("Typo correction", "", HEADING, "|---|" + "--:|" * 7, sep="\n")
        for name in arguments.typo_sets:
            queries = sample_queries(judged[name], arguments.max_queries)
            compare_settings(engine, name, queries, {"typos": False}, {"typos": True}, arguments.timed)
        print("", "Cross-encoder pass", "", HEADING, "|---|" + "--:|" * 7, sep="\n")
        for name in arguments.rerank_sets:
            compare_settings(
                engine, name, sample_queries(judged[name], arguments.sample), {}, {"rerank": {}}, arguments.timed
            )


def compare_settings(
    engine: Engine,
    name: str,
    queries: list[JudgedQuery],
    baseline_settings: dict[str, Any],
    feature_settings: dict[str, Any],
    timed_query_count: int,
) -> None:
    """Prints one row. A query has changed if its top 10 has."""
    before, after = (
        engine.evaluate(name, queries, hits=10, **settings) for settings in (baseline_settings, feature_settings)
    )
    pairs = list(zip(before.per_query, after.per_query, strict=True))
    gains = np.array([new.metrics["ndcg@10"] - old.metrics["ndcg@10"] for old, new in pairs])
    margin = 1.96 * gains.std(ddof=1) / len(gains) ** 0.5
    cells = [
        f"`{name}`",
        f"{len(pairs):,}",
        f"{sum(old.ids != new.ids for old, new in pairs):,}",
        *(f"{evaluation.metrics['ndcg@10']:.4f}" for evaluation in (before, after)),
        f"{gains.mean():+.4f} ({gains.mean() - margin:+.4f} to {gains.mean() + margin:+.4f})",
        *(
            measure_latency(engine, name, sample_queries(queries, timed_query_count), settings)
            for settings in (baseline_settings, feature_settings)
        ),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def measure_latency(engine: Engine, name: str, queries: list[JudgedQuery], settings: dict[str, Any]) -> str:
    milliseconds = []
    for query in queries:
        start = time.perf_counter()
        engine.search(name, query.text, **settings)
        milliseconds.append(1000 * (time.perf_counter() - start))
    return "{:.2f} / {:.2f}".format(*np.percentile(milliseconds, [50, 99])) if queries else ""


def sample_queries(queries: list[JudgedQuery], size: int) -> list[JudgedQuery]:
    return random.Random(0).sample(queries, min(size, len(queries)))


if __name__ == "__main__":
    main()
