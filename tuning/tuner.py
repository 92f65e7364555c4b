"""Runs a tuning experiment: metric curves over all queries, and the gain on held-out queries."""

from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..common import InvalidRequest
from ..query import Json
from ..query.parsing import parse_profile
from ..search.binding.context import BindContext
from ..search.rewrite.query_classifier import classify_query
from .changes import MAX_REPORTED_CHANGES, find_largest_changes
from .clicks.judgments import ClickJudgments
from .evaluation import rank_queries
from .experiment import Experiment
from .fitting import FittedSettings, Fitter, QueryGroups, QueryIndices, TrainTestSplit, Trial
from .intervals import MIN_QUERIES, compare_paired, compute_margin_of_error
from .metrics import Float64Array, get_metric
from .results import Comparison, CurvePoint, GroupAlpha, NormalizationCurve, SettingChange, Tuning
from .space import SearchSpace, replace_coordinate
from .summary import format_gain
from .sweep import ALPHAS, CURRENT_ALPHA_INDEX

_HALF_ALPHA_INDEX = 50
_MAX_REVIEWED_QUERIES = 4_000


class HeldOutMetrics(NamedTuple):
    """The metric for each held-out query, under settings that were fitted without it."""

    query_indices: QueryIndices
    shared_alpha: Float64Array
    by_kind: Float64Array
    by_label: Float64Array
    no_rules: Float64Array


class Tuner:
    def __init__(self, experiment: Experiment, metric: str, joint: bool) -> None:
        if experiment.clicks is not None and metric not in experiment.metrics:
            raise InvalidRequest(f"[metric] must be ndcg with [clicks], not [{metric:.60}]")
        context = BindContext(experiment.shards, strict=True)
        self._experiment, self._metric = experiment, f"{metric}@{experiment.k}"
        self._space = SearchSpace(experiment, context, joint)
        self._fitter = Fitter(experiment, context, self._space, get_metric(metric))
        self._queries = [sweep.query for sweep in self._fitter.sweeps]
        self._all_indices = np.arange(len(self._queries))
        self._kinds = np.array([classify_query(context, query.text) for query in self._queries], object)
        self._labels = np.array([query.label for query in self._queries], object)
        self._tunes_rules = self._space.has_rules and len(self._space.parameters) > 1

    def run_tuning(self) -> Tuning:
        result, clicks = self._tune_settings(), self._experiment.clicks
        return result if clicks is None else self._review_click_result(replace(result, clicks=clicks.summary), clicks)

    def _review_click_result(self, result: Tuning, clicks: ClickJudgments) -> Tuning:
        """A log with a limitation supports no conclusion and no change."""
        if limitation := clicks.summary.limitation:
            comparisons = {
                name: replace(comparison, outcome="inconclusive")
                for name in result.__struct_fields__
                if isinstance(comparison := getattr(result, name), Comparison)
            }
            profile = self._space.build_profile_json(self._space.start)
            result = replace(result, profile=profile, changes=(), plateau_low=0.0, plateau_high=1.0, **comparisons)
            result = replace(result, tuned_curve=result.curve, tuned_plateau_low=0.0, tuned_plateau_high=1.0)
            return replace(result, verdict=f"{limitation} Keep the present settings.")
        queries = self._queries[:_MAX_REVIEWED_QUERIES]
        profiles = self._space.build_profile(self._space.start), parse_profile(result.profile)
        rankings = [rank_queries(self._experiment, queries, profile) for profile in profiles]
        gain, reason = clicks.review_gain(result.gain, queries, *rankings)
        return replace(result, gain=gain, verdict=reason or _format_verdict(gain, self._metric))

    def _tune_settings(self) -> Tuning:
        fitter, start = self._fitter, self._space.start
        variants = {name: replace_coordinate(start, 0, name) for name in (*self._space.parameters[0].values, "rrf")}
        without_rules = [Trial(start, with_rules=False)] if self._space.has_rules else []
        fitter.run_trials([*map(Trial, variants.values()), *without_rules], len(self._all_indices))
        tables = {name: fitter.compute_metric_table(point, self._all_indices) for name, point in variants.items()}
        table = tables[start[0]]
        no_rules = fitter.compute_metric_table(start, self._all_indices, with_rules=not self._space.has_rules)
        rules_effect = compare_paired(no_rules[:, CURRENT_ALPHA_INDEX], table[:, CURRENT_ALPHA_INDEX])
        splits, train = fitter.split_queries()
        held_out = HeldOutMetrics(*map(np.concatenate, zip(*map(self._evaluate_split, splits), strict=True)))
        compare_held_out = partial(compare_paired, across_folds=len(splits) > 1)
        kinds_gain = compare_held_out(held_out.shared_alpha, held_out.by_kind)
        uses_kinds = kinds_gain.outcome == "better"
        before, after = (
            table[held_out.query_indices, CURRENT_ALPHA_INDEX],
            held_out.by_kind if uses_kinds else held_out.shared_alpha,
        )
        gain = compare_held_out(before, after)
        fitted = fitter.fit_alphas(fitter.fit_parameters(train), train, self._kinds if uses_kinds else None)
        profile, changes = self._build_tuned_profile(fitted)
        tuned_table = fitter.compute_metric_table(fitted.point, self._all_indices)[:, :CURRENT_ALPHA_INDEX]
        tuned_plateau_low, tuned_plateau_high = _find_plateau(tuned_table, fitter.find_best_alpha_index(tuned_table))
        best_index = fitter.find_best_alpha_index(table)
        plateau_low, plateau_high = _find_plateau(table[:, :CURRENT_ALPHA_INDEX], best_index)
        if self._tunes_rules:
            rules_effect = compare_held_out(held_out.no_rules, held_out.shared_alpha)
        has_labels, held_out_queries = any(self._labels), [self._queries[index] for index in held_out.query_indices]
        return Tuning(
            metric=self._metric,
            queries=len(self._all_indices),
            verdict=_format_verdict(gain, self._metric),
            gain=gain,
            changes=changes,
            profile=profile,
            normalization=start[0],
            best_alpha=ALPHAS.item(best_index),
            plateau_low=plateau_low,
            plateau_high=plateau_high,
            curve=_build_curve_with_intervals(table[:, :CURRENT_ALPHA_INDEX]),
            tuned_curve=_build_curve_with_intervals(tuned_table),
            tuned_plateau_low=tuned_plateau_low,
            tuned_plateau_high=tuned_plateau_high,
            curves=tuple(self._build_curve(name, variant_table) for name, variant_table in tables.items()),
            kinds=self._fit_group_alphas(table, self._kinds),
            labels=self._fit_group_alphas(table, self._labels),
            kinds_gain=kinds_gain,
            labels_gain=compare_held_out(held_out.shared_alpha, held_out.by_label) if has_labels else None,
            rules_effect=rules_effect if self._space.has_rules else None,
            wins=find_largest_changes(held_out_queries, before, after, +1, MAX_REPORTED_CHANGES),
            losses=find_largest_changes(held_out_queries, before, after, -1, MAX_REPORTED_CHANGES),
            warnings=self._build_warnings(),
            baselines=self._compute_baselines(tables, no_rules),
        )

    def _compute_baselines(self, tables: dict[str, Float64Array], no_rules: Float64Array) -> dict[str, float]:
        table = tables[self._space.start[0]]
        columns = {
            "bm25": table[:, 0],
            "dense": table[:, CURRENT_ALPHA_INDEX - 1],
            "rrf": tables["rrf"][:, _HALF_ALPHA_INDEX],
            "min_max": tables["min_max"][:, _HALF_ALPHA_INDEX],
            "present": table[:, CURRENT_ALPHA_INDEX],
        }
        if self._space.has_rules:
            columns["no_rules"] = no_rules[:, CURRENT_ALPHA_INDEX]
        return {name: float(values.mean()) for name, values in columns.items()}

    def _evaluate_split(self, split: TrainTestSplit) -> HeldOutMetrics:
        fitter, (train, test) = self._fitter, split
        point = fitter.fit_parameters(train)
        shared_settings = fitter.fit_alphas(point, train)
        by_kind, by_label = (
            fitter.evaluate_settings(fitter.fit_alphas(point, train, groups), test, groups)
            for groups in (self._kinds, self._labels)
        )
        shared_alpha = fitter.compute_metric_table(point, test)[:, shared_settings.alpha_index]
        no_rules = fitter.compute_metric_table(point, test, with_rules=not self._tunes_rules)[
            :, shared_settings.alpha_index
        ]
        return HeldOutMetrics(test, shared_alpha, by_kind, by_label, no_rules)

    def _build_tuned_profile(self, fitted: FittedSettings) -> tuple[Json, tuple[SettingChange, ...]]:
        point, profile = fitted.point, self._space.build_profile_json(fitted.point)
        alpha = profile["hybrid"]["alpha"] = ALPHAS.item(fitted.alpha_index)
        current_alpha, current_by_kind = self._space.settings.alpha, profile.pop("alpha_by_kind", {})
        by_kind = {kind: ALPHAS.item(alpha_index) for kind, alpha_index in fitted.alpha_index_by_group.items()}
        setting_values = [("alpha", current_alpha, alpha)]
        setting_values += [
            (f"alpha for {kind}", current_by_kind.get(kind, current_alpha), by_kind.get(kind, alpha))
            for kind in current_by_kind | by_kind
        ]
        setting_values += [
            (parameter.name, parameter.start, value)
            for parameter, value in zip(self._space.parameters, point, strict=True)
        ]
        changes = tuple(
            SettingChange(name, _format_value(old), _format_value(new))
            for name, old, new in setting_values
            if old != new
        )
        return profile | ({"alpha_by_kind": by_kind} if by_kind else {}), changes

    def _build_curve(self, normalization: str, table: Float64Array) -> NormalizationCurve:
        best_index, means = self._fitter.find_best_alpha_index(table), table[:, :CURRENT_ALPHA_INDEX].mean(0).tolist()
        return NormalizationCurve(normalization, ALPHAS.item(best_index), means[best_index], tuple(means))

    def _fit_group_alphas(self, table: Float64Array, groups: QueryGroups) -> tuple[GroupAlpha, ...]:
        shared_index, results = self._fitter.find_best_alpha_index(table), []
        for name in sorted(set(groups.tolist()) - {""}):
            group_table = table[groups == name]
            best_index, means = self._fitter.find_best_alpha_index(group_table), group_table.mean(0).tolist()
            results.append(
                GroupAlpha(name, len(group_table), ALPHAS.item(best_index), means[best_index], means[shared_index])
            )
        return tuple(results)

    def _build_warnings(self) -> tuple[str, ...]:
        warnings = self._experiment.build_warnings(
            float(np.mean([sweep.judged_ratio or 0 for sweep in self._fitter.sweeps]))
        )
        if not self._experiment.shards.has_vectors:
            return (*warnings, "This index has no vectors, so every search runs at alpha 0 and the curve is flat.")
        return warnings


def _build_curve_with_intervals(table: Float64Array) -> tuple[CurvePoint, ...]:
    means, margins = table.mean(0), compute_margin_of_error(table)
    rows = np.column_stack([ALPHAS, means, np.maximum(means - margins, 0), np.minimum(means + margins, 1)])
    return tuple(CurvePoint(*row) for row in rows.tolist())


def _find_plateau(table: Float64Array, best_index: int) -> tuple[float, float]:
    """Return the lowest and the highest alpha that is not significantly worse than the best."""
    shortfalls = table[:, [best_index]] - table
    plateau_alphas = ALPHAS[(shortfalls.mean(0) <= compute_margin_of_error(shortfalls)) | (len(table) < MIN_QUERIES)]
    return plateau_alphas.item(0), plateau_alphas.item(-1)


def _format_value(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _format_verdict(gain: Comparison, metric: str) -> str:
    if gain.queries < MIN_QUERIES:
        return f"Too few queries to tell any settings apart: judge at least {MIN_QUERIES}, and better 50 or more."
    figures = format_gain(gain, metric)
    if gain.outcome == "better":
        return f"The tuned settings are better: {figures}."
    if gain.outcome == "worse":
        return f"Tuning does not carry over to new queries: {figures}. Keep the present settings."
    return f"The data cannot tell the tuned settings from the present ones: {figures}. Keep the present settings."
