"""The cost of a sweep of 101 alphas, relative to one evaluation pass and to ranx on the same runs."""

import time
from collections.abc import Callable

import numpy as np
from judged_datasets import create_dataset_parser, prepare_dataset
from ranx import Qrels, Run, optimize_fusion

from alphafuse import Engine
from alphafuse.query.parsing import parse_profile
from alphafuse.query.queries import Hybrid
from alphafuse.search.binding.context import BindContext
from alphafuse.search.hybrid.hybrid_search import HybridSearch
from alphafuse.search.hybrid.lexical_retrieval import EMPTY_LEXICAL_RESULT
from alphafuse.search.phases import run_retrievers
from alphafuse.search.shards import ShardExecutor, broadcast_value
from alphafuse.search.stopwatch import Stopwatch
from alphafuse.tuning.metrics import METRICS, IdealRanking
from alphafuse.tuning.results import JudgedQuery
from alphafuse.tuning.sweep import ALPHAS, Retrieval, resolve_qrels

K = 10
WARM_UP_QUERIES = 20
# As in ranx: min-max over the top 100 of each retriever, and no other matches.
RANX_PROFILE = parse_profile(
    {"hybrid": {"normalization": "min_max", "min_lexical": 1, "signals": False, "feedback": 0}}
)

Job = Callable[[], str]  # returns a summary of its result


def create_command_jobs(engine: Engine, name: str, queries: list[JudgedQuery]) -> dict[str, Job]:
    return {
        "eval": lambda: f"nDCG {engine.evaluate(name, queries).metrics['ndcg@10']:.4f}",
        "tune": lambda: f"alpha {engine.tune(name, queries).best_alpha:.2f}",
    }


def create_sweep_jobs(engine: Engine, name: str, queries: list[JudgedQuery]) -> dict[str, Job]:
    """Both jobs start from the two retrievers' results, and normalize, blend, rank and score at each alpha."""
    snapshot = engine.get_index(name).shards[0].get_snapshot()
    context = BindContext(ShardExecutor(snapshot), strict=True)
    searches = [
        HybridSearch(context, [], Hybrid(text=judged_query.text), RANX_PROFILE, engine.models)
        for judged_query in queries
    ]
    retriever_results = [run_retrievers(search, Stopwatch()) for search in searches]
    judged = [
        (resolve_qrels(snapshot, query.grades), IdealRanking.from_grades(query.grades.values(), K)) for query in queries
    ]

    def run_sweep() -> str:
        curve = np.zeros(len(ALPHAS))
        for search, (lexical, nearest), (grades, ideal) in zip(searches, retriever_results, judged, strict=True):
            top = Retrieval(lexical, nearest, broadcast_value(grades)).rank_at_all_alphas(search, ALPHAS, K)
            curve += METRICS["ndcg"](np.fmax(top, 0), ideal)
        return f"alpha {ALPHAS[curve.argmax()]:.2f}"

    top_doc_pairs = [
        (lexical.hits.top_docs, search.score_dense_hits(EMPTY_LEXICAL_RESULT, nearest).hits)
        for search, (lexical, nearest) in zip(searches, retriever_results, strict=True)
    ]

    def build_run(retriever_index: int) -> Run:
        tops = {query.id: pair[retriever_index] for query, pair in zip(queries, top_doc_pairs, strict=True)}
        hits = {
            id: dict(zip(map(snapshot.get_id, top.docs.tolist()), top.scores.tolist(), strict=True))
            for id, top in tops.items()
        }
        return Run(hits)

    qrels = Qrels({query.id: {id: int(grade) for id, grade in query.grades.items()} for query in queries})
    runs = [build_run(0), build_run(1)]

    def run_ranx() -> str:
        best = optimize_fusion(qrels, runs, "min-max", "wsum", f"ndcg@{K}", step=0.01, show_progress=False)
        return f"alpha {best['weights'][1]:.2f}"

    return {"sweep": run_sweep, "ranx": run_ranx}


def main() -> None:
    parser = create_dataset_parser(__doc__)
    parser.add_argument("--set", default="homedepot")
    arguments = parser.parse_args()
    name, queries = arguments.set, prepare_dataset(arguments.data, arguments.indexes, arguments.set)
    print(f"{name}, {len(queries):,} queries")
    seconds = {}
    with Engine(arguments.indexes, read_only=True) as engine:
        for jobs in (create_command_jobs, create_sweep_jobs):
            for job in jobs(engine, name, queries[:WARM_UP_QUERIES]).values():
                job()
            for label, job in jobs(engine, name, queries).items():
                start = np.array([time.perf_counter(), time.process_time()])
                summary = job()
                wall, cpu = seconds[label] = np.array([time.perf_counter(), time.process_time()]) - start
                print(f"{label:<6}{wall:8.2f} s, {cpu:8.2f} s of CPU   {summary}", flush=True)
    for slow, fast in (("tune", "eval"), ("ranx", "sweep")):
        wall, cpu = seconds[slow] / seconds[fast]
        print(f"{slow} takes {wall:.2f} times as long as {fast}, and {cpu:.2f} times the CPU")


if __name__ == "__main__":
    main()
