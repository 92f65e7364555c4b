"""Runs `tune` on seeded click logs that are simulated from `msrd`, and compares its results with the judgments."""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from itertools import product
from random import Random
from statistics import fmean
from typing import Any
from unittest.mock import patch

import numpy as np
from judged_datasets import create_dataset_parser, prepare_dataset
from msgspec.structs import replace

from alphafuse import Engine
from alphafuse.examples.click_models import CLICK_MODELS
from alphafuse.examples.simulated_log import replace_grades, simulate_log
from alphafuse.query.profiles import RankingProfile
from alphafuse.search.binding.context import BindContext
from alphafuse.search.rewrite.query_classifier import classify_query
from alphafuse.tuning import tuner
from alphafuse.tuning.clicks.judgments import ClickJudgments
from alphafuse.tuning.experiment import Experiment
from alphafuse.tuning.results import JudgedQuery, RankedIds
from alphafuse.tuning.sweep import QuerySweep

DATASET = "msrd"
LOGGING_ALPHAS = {"one": (0.5,), "several": (0.0, 0.25, 0.5, 0.75, 1.0)}
PRESENT_ALPHA = 0.9  # far from the best, and in no log
CLICK_CAUSES = ("position", "arbitrary", "relevance")
HEADER = (
    "| Clicks follow | Click model | Rankings | Logs | `better` | Within 0.005 of the best | Mean loss | Largest loss |"
)


class SweepCache:
    """Sweeps each query once, and then replays its rankings for every log."""

    def __init__(self, logged_ids: dict[str, list[str]]) -> None:
        self._logged_ids, self._evaluate_profiles = logged_ids, QuerySweep.evaluate_profiles
        # By text and normalization: indices into `logged_ids` for each alpha. -1 is any other product, or no hit.
        self._indices: dict[tuple[Any, ...], np.ndarray] = {}

    @contextmanager
    def patch_tuner(self) -> Generator[None]:
        def evaluate_profiles(sweep: QuerySweep, profiles: Sequence[RankingProfile]) -> list[np.ndarray]:
            grades = np.array(
                [sweep.query.grades.get(hit, np.nan) for hit in [*self._logged_ids[sweep.query.text], ""]]
            )
            indices = [self._get_indices(sweep._experiment, sweep.query, profile) for profile in profiles]
            return list(sweep._score_grades(grades[np.array(indices)]))

        with (
            patch.object(QuerySweep, "evaluate_profiles", evaluate_profiles),
            patch.object(tuner, "rank_queries", self._rank_queries),
        ):
            yield

    def _rank_queries(self, experiment: Experiment, queries: list[JudgedQuery], profile: RankingProfile) -> list[Any]:
        context, rankings = BindContext(experiment.shards, strict=True), []
        for query in queries:
            alpha = profile.alpha_by_kind.get(classify_query(context, query.text), profile.settings.alpha)
            ids = [*self._logged_ids[query.text], ""]
            rankings.append([ids[index] for index in self._get_indices(experiment, query, profile)[round(100 * alpha)]])
        return rankings

    def _get_indices(self, experiment: Experiment, query: JudgedQuery, profile: RankingProfile) -> np.ndarray:
        key = query.text, profile.settings.normalization, profile.settings.method
        if key not in self._indices:
            numbered = replace(query, grades={hit: index for index, hit in enumerate(self._logged_ids[query.text])})
            with patch.object(experiment, "create_scorer", lambda *_: lambda grades: np.nan_to_num(grades, nan=-1)):
                sweep = QuerySweep(experiment, BindContext(experiment.shards, strict=True), numbered, np.sum)
            self._indices[key] = self._evaluate_profiles(sweep, [profile])[0].astype(np.int16)
        return self._indices[key]


def compute_true_curve(engine: Engine, queries: list[JudgedQuery]) -> np.ndarray:
    values = np.array([point.value for point in engine.tune(DATASET, queries).curve])
    print(f"By the judgments, alpha {values.argmax() / 100} is best, with nDCG@10 {values.max():.4f}.")
    print(f"Tuning starts from alpha {PRESENT_ALPHA}, with {values[round(100 * PRESENT_ALPHA)]:.4f}.")
    return values


def fetch_pages(engine: Engine, queries: list[JudgedQuery], alpha: float) -> list[RankedIds]:
    return [result.ids for result in engine.evaluate(DATASET, queries, hits=10, alpha=alpha).per_query]


def grade_by_cause(cause: str, queries: list[JudgedQuery], rankings: list[Any], seed: int) -> list[JudgedQuery]:
    if cause == "relevance":
        return queries
    random = Random(seed)
    return replace_grades(queries, rankings, lambda: 0.3 if cause == "position" else float(random.random() < 0.3))


def format_losses(losses: list[float]) -> str:
    return f"{sum(loss <= 0.005 for loss in losses)} | {fmean(losses):.4f} | {max(losses):.4f}"


def main() -> None:
    parser = create_dataset_parser(__doc__)
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--searches", type=int, default=20_000, help="in each log")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--causes", nargs="+", choices=CLICK_CAUSES, default=CLICK_CAUSES)
    parser.add_argument("--rankings", nargs="+", choices=list(LOGGING_ALPHAS), default=list(LOGGING_ALPHAS))
    arguments = parser.parse_args()
    queries = Random(0).sample(prepare_dataset(arguments.data, arguments.indexes, DATASET), arguments.queries)
    with Engine(arguments.indexes, read_only=True) as engine:
        true_values = compute_true_curve(engine, queries) if "relevance" in arguments.causes else np.zeros(101)
        pages = {alpha: fetch_pages(engine, queries, alpha) for alpha in LOGGING_ALPHAS["several"]}
        logged_ids = {
            query.text: sorted(set().union(*hits)) for query, *hits in zip(queries, *pages.values(), strict=True)
        }
        print(HEADER, "|---|---|---|" + "--:|" * 5, sep="\n")
        with SweepCache(logged_ids).patch_tuner():
            for cause, model, logging in product(arguments.causes, CLICK_MODELS, arguments.rankings):
                rankings, outcomes, losses = [pages[alpha] for alpha in LOGGING_ALPHAS[logging]], Counter[str](), []
                for seed in range(arguments.seeds):
                    graded = grade_by_cause(cause, queries, rankings, seed)
                    log = simulate_log(graded, rankings, arguments.searches, CLICK_MODELS[model], seed)
                    if cause != "relevance" and ClickJudgments(log, [], 10).summary.limitation:
                        continue  # `tune` is inconclusive on such a log, whatever its curve
                    tuning = engine.tune(DATASET, clicks=log, alpha=PRESENT_ALPHA)
                    outcomes[tuning.gain.outcome] += 1
                    losses.append(true_values.max() - true_values[round(100 * tuning.best_alpha)])
                cells = f"{cause} | {model} | {logging} | {arguments.seeds} | {outcomes['better']}"
                print(f"| {cells} | {format_losses(losses) if cause == 'relevance' else '| |'} |", flush=True)


if __name__ == "__main__":
    main()
