"""Fits settings on training queries, for evaluation on test queries."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ..models.query_prefetch import prefetch_texts
from ..search.binding.context import BindContext
from .experiment import Experiment
from .intervals import MIN_QUERIES, compute_margin_of_error, compute_standard_error
from .metrics import Float64Array, Metric
from .space import ParameterValues, SearchSpace, replace_coordinate
from .sweep import ALPHAS, CURRENT_ALPHA_INDEX, QuerySweep

QueryIndices = NDArray[np.intp]  # ascending
QueryGroups = NDArray[np.object_]  # each query's kind or label

_FOLD_COUNT = 5
_MIN_QUERIES_FOR_SINGLE_SPLIT = 1_000
_MAX_TRAIN_QUERIES = 1_500
_MAX_PASSES = 4
_SMOOTHING_SIGMA = 10  # in steps of alpha


class TrainTestSplit(NamedTuple):
    train: QueryIndices
    test: QueryIndices


class Trial(NamedTuple):
    point: ParameterValues
    with_rules: bool = True


class FittedSettings(NamedTuple):
    """Alphas are indices into `ALPHAS`."""

    point: ParameterValues
    alpha_index: int
    alpha_index_by_group: dict[str, int]


class Fitter:
    def __init__(self, experiment: Experiment, context: BindContext, space: SearchSpace, metric: Metric) -> None:
        self._space, self._has_clicks = space, experiment.clicks is not None
        # Shuffled with a fixed seed, so that any prefix of the queries is a random sample.
        queries = random.Random(0).sample(experiment.queries, len(experiment.queries))
        self.sweeps = [QuerySweep(experiment, context, query, metric) for query in queries]
        self._metric_tables: dict[Trial, NDArray[np.float32]] = {}
        # Ties between alphas go to the one nearest the current alpha.
        self._alpha_preference = np.abs(ALPHAS - space.settings.alpha).argsort(kind="stable")

    def split_queries(self) -> tuple[list[TrainTestSplit], QueryIndices]:
        """Return the train/test splits, and the queries to fit the final settings on."""
        query_indices = np.arange(len(self.sweeps))
        if len(self._space.parameters) > 1 and len(query_indices) >= _MIN_QUERIES_FOR_SINGLE_SPLIT:
            split = TrainTestSplit(*np.split(query_indices, [min(len(query_indices) // 2, _MAX_TRAIN_QUERIES)]))
            return [split], split.train
        folds = range(min(_FOLD_COUNT, len(query_indices)))
        return [
            TrainTestSplit(query_indices[query_indices % _FOLD_COUNT != fold], query_indices[fold::_FOLD_COUNT])
            for fold in folds
        ], query_indices

    def run_trials(self, trials: Sequence[Trial], query_count: int) -> None:
        """Sweep the first `query_count` queries. Trials that run together share each query's retrieval."""
        completed_counts = {trial: len(self._metric_tables.get(trial, ())) for trial in trials}
        for start in set(completed_counts.values()):
            if start < query_count:
                batch = [trial for trial in completed_counts if completed_counts[trial] == start]
                profiles = [self._space.build_profile(point, with_rules=with_rules) for point, with_rules in batch]
                values = np.empty((len(batch), query_count - start, CURRENT_ALPHA_INDEX + 1), np.float32)
                sweeps = self.sweeps[start:query_count]
                with prefetch_texts(sweep.query.text for sweep in sweeps if sweep.query.vector is None):
                    for query_index, sweep in enumerate(sweeps):
                        values[:, query_index] = sweep.evaluate_profiles(profiles)
                for trial, table in zip(batch, values, strict=True):
                    self._metric_tables[trial] = np.concatenate([self._metric_tables[trial], table]) if start else table

    def compute_metric_table(
        self, point: ParameterValues, query_indices: QueryIndices, *, with_rules: bool = True
    ) -> Float64Array:
        """Return the metric for each query (rows) at each alpha (columns)."""
        self.run_trials([Trial(point, with_rules)], int(query_indices.max(initial=0)) + 1)
        return self._metric_tables[Trial(point, with_rules)][query_indices].astype(np.float64)

    def find_best_alpha_index(self, table: Float64Array) -> int:
        """With clicks, the peak of the smoothed curve is preferred unless it is clearly lower, as noise is jagged."""
        totals = table.sum(0)[:CURRENT_ALPHA_INDEX]
        best_index = self._find_peak_index(totals)
        if not self._has_clicks or not len(table):
            return best_index
        # The curve jumps at alpha 0 and 1, where one retriever does not run.
        totals[1:-1] = gaussian_filter1d(totals[1:-1], _SMOOTHING_SIGMA, mode="nearest")
        smoothed_index = self._find_peak_index(totals)
        shortfalls = table[:, best_index] - table[:, smoothed_index]
        return smoothed_index if shortfalls.mean() <= compute_margin_of_error(shortfalls) else best_index

    def fit_parameters(self, query_indices: QueryIndices) -> ParameterValues:
        """Coordinate ascent, with alpha refitted at every point. Later passes try only adjacent values."""
        point = self._space.start
        for pass_index in range(_MAX_PASSES if len(query_indices) >= MIN_QUERIES else 0):
            previous_point = point
            for parameter_index, parameter in enumerate(self._space.parameters):
                values, value_index = parameter.values, parameter.values.index(point[parameter_index])
                if pass_index and parameter_index:
                    values = values[max(value_index - 1, 0) : value_index + 2]
                candidates = [replace_coordinate(point, parameter_index, value) for value in values]
                point = self._select_best_point(point, candidates, parameter.min_standard_errors, query_indices)
            if point == previous_point:
                break
        return point

    def fit_alphas(
        self, point: ParameterValues, query_indices: QueryIndices, groups: QueryGroups | None = None
    ) -> FittedSettings:
        """Fit the alphas for `point`. A group with too few queries uses the shared alpha."""
        if groups is None:
            return FittedSettings(
                point, self.find_best_alpha_index(self.compute_metric_table(point, query_indices)), {}
            )
        row_groups = groups[query_indices]
        names = [name for name, count in sorted(Counter(row_groups).items()) if name and count >= MIN_QUERIES // 2]
        candidates = []
        # Also try the starting normalization: the fitted one may only be a better compromise between the groups.
        for candidate in (replace_coordinate(point, 0, self._space.start[0]), point):
            table = self.compute_metric_table(candidate, query_indices)
            alphas = {name: self.find_best_alpha_index(table[row_groups == name]) for name in names}
            candidates.append(FittedSettings(candidate, self.find_best_alpha_index(table), alphas))
        return max(candidates, key=lambda fitted: self.evaluate_settings(fitted, query_indices, groups).sum())

    def evaluate_settings(
        self, fitted: FittedSettings, query_indices: QueryIndices, groups: QueryGroups
    ) -> Float64Array:
        alpha_indices = [fitted.alpha_index_by_group.get(group, fitted.alpha_index) for group in groups[query_indices]]
        return self.compute_metric_table(fitted.point, query_indices)[np.arange(len(query_indices)), alpha_indices]

    def _find_peak_index(self, totals: Float64Array) -> int:
        return self._alpha_preference.item(totals.round(9)[self._alpha_preference].argmax())

    def _select_best_point(
        self,
        point: ParameterValues,
        candidates: list[ParameterValues],
        min_standard_errors: float,
        query_indices: QueryIndices,
    ) -> ParameterValues:
        self.run_trials([Trial(candidate) for candidate in candidates], query_indices.item(-1) + 1)
        tables = {candidate: self.compute_metric_table(candidate, query_indices) for candidate in candidates}
        values = {candidate: table[:, self.find_best_alpha_index(table)] for candidate, table in tables.items()}
        gains = {candidate: candidate_values - values[point] for candidate, candidate_values in values.items()}
        significant = [
            candidate
            for candidate, gain in gains.items()
            if gain.mean() > min_standard_errors * compute_standard_error(gain)
        ]
        return max(significant, key=lambda candidate: gains[candidate].mean(), default=point)
