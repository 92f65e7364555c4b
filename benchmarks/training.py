"""Trains on a sample of a judged set, or on clicks simulated from it, and scores live searches on all other queries."""

import shutil
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

from click_tuning import LOGGING_ALPHAS
from judged_datasets import create_dataset_parser, prepare_dataset

from alphafuse import Engine
from alphafuse.examples.click_models import CLICK_MODELS
from alphafuse.examples.simulated_log import simulate_log
from alphafuse.tuning.results import Comparison, JudgedQuery

HEADER = "| Trained on | Kept | Adapter, held out | Ranker, held out | nDCG@10 | Seconds | Added p50, ms |"
TIMED_QUERY_COUNT = 300


def measure_added_latency(engine: Engine, name: str, queries: list[JudgedQuery]) -> float:
    """Return the difference of the median latencies in milliseconds, from interleaved searches."""
    latencies: dict[str, list[float]] = {"": [], "trained": []}
    for query in queries[:TIMED_QUERY_COUNT]:
        engine.search(name, query.text)  # so that both profiles find the query's vector cached
        for profile, profile_latencies in latencies.items():
            profile_latencies.append(engine.search(name, query.text, ranking_profile=profile).took_ms)
    return median(latencies["trained"]) - median(latencies[""])


def format_difference(gain: Comparison | None) -> str:
    return "" if gain is None else f"{gain.difference:+.4f}"


def build_training_inputs(engine: Engine, name: str, queries: list[JudgedQuery], source: str, count: int) -> Any:
    if source == "judgments":
        return {"queries": queries}
    evaluations = (engine.evaluate(name, queries, hits=10, alpha=alpha) for alpha in LOGGING_ALPHAS["several"])
    rankings = [[result.ids for result in evaluation.per_query] for evaluation in evaluations]
    return {"clicks": simulate_log(queries, rankings, count, CLICK_MODELS[source], seed=0)}


def main() -> None:
    parser, sources = create_dataset_parser(__doc__), ["nothing", "judgments", *CLICK_MODELS]
    parser.add_argument("--set", default="msrd")
    parser.add_argument("--sources", nargs="+", choices=sources, default=sources)
    parser.add_argument("--train-queries", type=int, default=1_000)
    parser.add_argument("--test-queries", type=int, help="by default, all the others")
    parser.add_argument("--searches", type=int, default=100_000, help="in a simulated log")
    arguments = parser.parse_args()
    name, queries = arguments.set, prepare_dataset(arguments.data, arguments.indexes, arguments.set)
    Random(0).shuffle(queries)
    train, test = queries[: arguments.train_queries], queries[arguments.train_queries :][: arguments.test_queries]
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(arguments.indexes / "indexes" / name, Path(directory, "indexes", name))
        with Engine(directory) as engine:
            print(f"{len(train):,} training and {len(test):,} test queries", HEADER, "|---|---|" + "--:|" * 5, sep="\n")
            for source in arguments.sources:
                if source == "nothing":
                    print(f"| nothing | | | | {engine.evaluate(name, test).metrics['ndcg@10']:.4f} | | |", flush=True)
                    continue
                inputs = build_training_inputs(engine, name, train, source, arguments.searches)
                start_time = time.perf_counter()
                training = engine.train(name, **inputs)
                seconds = time.perf_counter() - start_time
                engine.save_profile(name, "trained", training.profile)
                ndcg = engine.evaluate(name, test, ranking_profile="trained").metrics["ndcg@10"]
                gains = map(format_difference, (training.adapter_gain, training.ranker_gain))
                figures = f"{ndcg:.4f}", f"{seconds:.0f}", f"{measure_added_latency(engine, name, test):.2f}"
                print(f"| {' | '.join([source, ', '.join(training.kept), *gains, *figures])} |", flush=True)


if __name__ == "__main__":
    main()
