"""nDCG@10 of the default ranking on four judged sets. With --tune: of each retriever, other blends and tuning."""

import json
import sys
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from judged_datasets import create_dataset_parser, prepare_dataset

from alphafuse import Engine
from alphafuse.tuning.metrics import METRICS, IdealRanking
from alphafuse.tuning.results import JudgedQuery

SETS = ("scifact", "msrd", "homedepot", "capretrieval-zh")
CUTOFF, JUDGED_ONLY_DEPTH = 10, 100
# msrd has only test judgments, so its first queries served for training. The other sets have their own split, or none.
TRAINING_QUERY_COUNTS = {"msrd": 3000}
HEADER = "| Set | Queries | BM25 | Dense | RRF | Min-max | Default | Default → tuned, held out | Gain (95% interval) |"
# Only msrd has a popularity signal. The weight starts at 0, so that every baseline is free of the rule.
VOTES = {"field_value_factor": {"field": "votes", "modifier": "log1p", "missing": 0}, "weight": {"tune": [0, 0.5]}}
RULES = {"msrd": {"functions": [{"weight": 1}, VOTES], "score_mode": "sum"}}


def compute_judged_ndcg(query: JudgedQuery, hit_ids: tuple[str, ...]) -> float:
    """nDCG@10 of the hits that remain when the unjudged ones are removed."""
    grades = np.array([max(query.grades[hit_id], 0) for hit_id in hit_ids if hit_id in query.grades][:CUTOFF], float)
    return float(METRICS["ndcg"](grades, IdealRanking.from_grades(query.grades.values(), CUTOFF)))


def print_default_table(engine: Engine, judged: dict[str, list[JudgedQuery]], settings: dict[str, Any]) -> None:
    print("| Set | Queries | nDCG@10 | Judged-only nDCG@10 | No hits |\n|---|--:|--:|--:|--:|")
    for name, queries in judged.items():
        evaluation = engine.evaluate(name, queries, k=CUTOFF, hits=JUDGED_ONLY_DEPTH, **settings)
        hit_ids = [result.ids for result in evaluation.per_query]
        judged_ndcg = fmean(map(compute_judged_ndcg, queries, hit_ids, strict=True))
        cells = f"{evaluation.metrics['ndcg@10']:.4f} | {judged_ndcg:.4f} | {hit_ids.count(()) / len(queries):.2%}"
        print(f"| `{name}` | {len(queries):,} | {cells} |", flush=True)


def print_tuning_table(engine: Engine, judged: dict[str, list[JudgedQuery]], rules: dict[str, Any]) -> None:
    print(HEADER)
    print("|---|" + "--:|" * 8)
    for name, queries in judged.items():
        tuning = engine.tune(name, queries, joint=True, rules=rules.get(name))
        gain = tuning.gain
        values = [tuning.baselines[baseline] for baseline in ("bm25", "dense", "rrf", "min_max", "present")]
        cells = [f"`{name}`", f"{tuning.queries:,}", *(f"{value:.4f}" for value in values)]
        cells.append(f"{gain.before:.4f} → {gain.after:.4f}")
        cells.append(f"{gain.difference:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})")
        print(f"| {' | '.join(cells)} |", flush=True)
        print(name, tuning.verdict, tuning.profile, sep="\n  ", file=sys.stderr)


def load_report_queries(data_directory: Path, index_directory: Path, name: str) -> list[JudgedQuery]:
    """Return the test queries, without those that the default weights were chosen on."""
    with (data_directory / name / "queries.jsonl").open(encoding="utf-8") as lines:
        excluded_ids = {json.loads(line)["_id"] for line in islice(lines, TRAINING_QUERY_COUNTS.get(name, 0))}
    return [query for query in prepare_dataset(data_directory, index_directory, name) if query.id not in excluded_ids]


def main() -> None:
    parser = create_dataset_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument(
        "--hybrid", type=json.loads, default={}, metavar="JSON", help="settings other than the defaults"
    )
    parser.add_argument("--tune", action="store_true", help="compare baselines and `tune --joint`, which is slow")
    parser.add_argument("--no-rules", action="store_true", help="tune msrd without its popularity rule")
    arguments = parser.parse_args()
    judged = {name: load_report_queries(arguments.data, arguments.indexes, name) for name in arguments.sets}
    with Engine(arguments.indexes, read_only=True) as engine:
        if arguments.tune:
            print_tuning_table(engine, judged, {} if arguments.no_rules else RULES)
        else:
            print_default_table(engine, judged, arguments.hybrid)


if __name__ == "__main__":
    main()
