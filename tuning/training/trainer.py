"""Trains a query adapter and then a ranker, and keeps each only if it wins on held-out queries."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...common import check_deadline
from ...models.query_prefetch import prefetch_texts
from ...query.parsing import to_json
from ...query.profiles import RankingProfile
from ...query.queries import Rerank
from ...search.binding.context import BindContext
from ...search.stopwatch import Stopwatch
from ..changes import MAX_REPORTED_CHANGES, find_largest_changes
from ..evaluation import rank_queries
from ..experiment import Experiment
from ..intervals import MIN_DIFFERENCE, MIN_QUERIES, compare_paired
from ..metrics import Float64Array
from ..results import Comparison, RankedIds, Training
from ..space import SearchSpace
from ..summary import format_gain
from .adapter import Float32Array, ProductVectors, fit_adapter
from .examples import collect_ranker_example, create_search, select_feature_layout
from .folds import assign_folds, group_near_duplicates
from .lambdamart import fit_ranker

MAX_TRAINING_QUERIES = 20_000
_MAX_SCORED_QUERIES = 4_000  # of judgments; clicks are noisier, so all their queries are scored
_FOLD_COUNT, _LARGE_FOLD_COUNT = 5, 3  # the latter above `_MAX_SCORED_QUERIES`
_MIN_MARGIN_SHARE = 1 / 3
_MODEL_LABELS = {"query_adapter": "the query adapter", "ranker": "the ranker"}

Rankings = list[RankedIds]


class _Candidate(NamedTuple):
    fold_profiles: list[RankingProfile]  # each fitted without its fold
    rankings: Rankings  # of the scored queries, each by its fold's profile
    fit_profile: Callable[[], RankingProfile]  # on all queries


class _Outcome(NamedTuple):
    gain: Comparison
    reason: str  # why clicks make `gain` inconclusive, if they do


class Trainer:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment, context = experiment, BindContext(experiment.shards, strict=True)
        space = SearchSpace(experiment, context, joint=False)
        self._present = space.build_profile(space.start)
        self._layout = select_feature_layout(context, space.settings)
        self._has_cross_encoder = space.settings.rerank is not None
        self._uses_dense = experiment.shards.has_vectors and space.settings.alpha > 0
        self._queries = random.Random(0).sample(experiment.queries, min(len(experiment.queries), MAX_TRAINING_QUERIES))
        self._scored_queries = self._queries if experiment.clicks else self._queries[:_MAX_SCORED_QUERIES]
        self._fingerprint = _get_model_fingerprint(experiment)
        self._vectors = self._encode_queries() if self._uses_dense and self._fingerprint else None
        self._groups = group_near_duplicates(self._queries, self._vectors)
        self._group_count = int(self._groups.max()) + 1
        self._fold_count = _FOLD_COUNT if len(self._queries) <= _MAX_SCORED_QUERIES else _LARGE_FOLD_COUNT
        self._folds: list[int] = assign_folds(self._groups, self._fold_count).tolist()
        self._importances: dict[str, float] = {}

    def run_training(self) -> Training:
        limitation, present = self._find_limitation(), self._build_fixed_candidate(self._present)
        best, reported, gains = (present, present, {}) if limitation else self._train_models(present)
        gain, reason = self._compare_candidates(present, reported)
        is_better = gain.outcome == "better" and best is not present
        profile = best.fit_profile() if is_better else self._present
        kept = tuple(key for key in _MODEL_LABELS if is_better and getattr(profile, key) is not None)
        before, after = (self._score_candidate(candidate) for candidate in (present, reported))
        find_changes = partial(find_largest_changes, self._scored_queries, before, after, limit=MAX_REPORTED_CHANGES)
        metric = f"ndcg@{self._experiment.k}"
        return Training(
            metric=metric,
            queries=len(self._queries),
            groups=self._group_count,
            verdict=_format_verdict(gain, metric, kept, limitation or reason),
            gain=gain,
            kept=kept,
            profile=to_json(profile),
            adapter_gain=gains.get("query_adapter"),
            ranker_gain=gains.get("ranker"),
            wins=find_changes(+1),
            losses=find_changes(-1),
            warnings=self._build_warnings(present.rankings),
            importances=self._importances if "ranker" in kept else {},
            clicks=self._experiment.clicks and self._experiment.clicks.summary,
        )

    def _find_limitation(self) -> str:
        if (clicks := self._experiment.clicks) is not None and clicks.summary.limitation:
            return clicks.summary.limitation
        if self._group_count < MIN_QUERIES:
            return (
                f"Too few distinct queries to validate a model: there are {self._group_count}, and it takes hundreds."
            )
        return ""

    def _train_models(self, present: _Candidate) -> tuple[_Candidate, _Candidate, dict[str, Comparison]]:
        """Return the best candidate, the one to report (the last tried, if none beats `present`), and each gain."""
        untrained = replace(self._present, ranker=None, query_adapter=None)
        best = latest = present if untrained == self._present else self._build_fixed_candidate(untrained)
        gains: dict[str, Comparison] = {}
        for key, train_model in (("query_adapter", self._train_adapter), ("ranker", self._train_ranker)):
            if (candidate := train_model(best)) is not None:
                outcome = self._compare_candidates(best, candidate)
                best, latest, gains[key] = candidate if _is_win(outcome) else best, candidate, outcome.gain
        return best, latest if best is present else best, gains

    def _encode_queries(self) -> Float32Array | None:
        """Return None if any query brings its own vector. A query that needs no vector gets a row of zeros."""
        embedding = self._experiment.shards.schema.embedding
        if embedding is None or any(query.vector is not None for query in self._queries):
            return None
        vectors = np.zeros((len(self._queries), embedding.dimensions or 0), np.float32)
        profile = replace(self._present, query_adapter=None)
        with prefetch_texts(query.text for query in self._queries):
            for row, query in zip(vectors, self._queries, strict=True):
                check_deadline()
                search = create_search(self._experiment, query, profile)
                if search.supports_dense and (nearest := search.run_dense_retriever(Stopwatch())):
                    row[:] = nearest.query.vector
        return vectors

    def _train_adapter(self, base: _Candidate) -> _Candidate | None:
        if self._vectors is None:
            return None
        products = ProductVectors(self._experiment.shards, self._queries)
        examples = [
            products.build_example(query, vector, self._experiment.get_query_weight(query)) if vector.any() else None
            for query, vector in zip(self._queries, self._vectors, strict=True)
        ]

        def fit_profile(profile: RankingProfile, held_out_fold: int | None) -> RankingProfile:
            training_examples = self._exclude_fold(examples, held_out_fold)
            return replace(profile, query_adapter=fit_adapter(training_examples, products.matrix, self._fingerprint))

        return self._cross_validate(base, fit_profile)

    def _train_ranker(self, base: _Candidate) -> _Candidate | None:
        # A query's cosines come from the adapter that did not see it, as those of a live query do.
        examples = []
        for query, fold in zip(self._queries, self._folds, strict=True):
            check_deadline()
            profile = base.fold_profiles[fold]
            examples.append(collect_ranker_example(self._experiment, query, profile, self._layout, self._uses_dense))

        def fit_profile(profile: RankingProfile, held_out_fold: int | None) -> RankingProfile:
            training_examples = self._exclude_fold(examples, held_out_fold)
            fitted = fit_ranker(
                training_examples,
                self._layout.list_names(),
                self._fingerprint,
                requires_dense=self._uses_dense,
                # Grades from clicks are noisy, and say nothing about unshown products.
                is_monotone=self._experiment.clicks is not None,
            )
            if fitted is None:
                return profile
            self._importances = fitted.importances  # The last fit is the one on all queries.
            settings = replace(profile.settings, rerank=Rerank(window=0)) if self._has_cross_encoder else None
            return replace(profile, ranker=fitted.ranker, settings=settings or profile.settings)

        return self._cross_validate(base, fit_profile) if any(examples) else None

    def _exclude_fold[T](self, examples: Sequence[T | None], held_out_fold: int | None) -> list[T]:
        pairs = zip(examples, self._folds, strict=True)
        return [example for example, fold in pairs if example is not None and fold != held_out_fold]

    def _cross_validate(
        self, base: _Candidate, fit_profile: Callable[[RankingProfile, int | None], RankingProfile]
    ) -> _Candidate:
        profiles = [fit_profile(profile, fold) for fold, profile in enumerate(base.fold_profiles)]
        rankings: Rankings = [()] * len(self._scored_queries)
        for fold, profile in enumerate(profiles):
            indices = [index for index in range(len(rankings)) if self._folds[index] == fold]
            fold_rankings = rank_queries(self._experiment, [self._queries[index] for index in indices], profile)
            for index, ids in zip(indices, fold_rankings, strict=True):
                rankings[index] = ids
        return _Candidate(profiles, rankings, lambda: fit_profile(base.fit_profile(), None))

    def _build_fixed_candidate(self, profile: RankingProfile) -> _Candidate:
        rankings = rank_queries(self._experiment, self._scored_queries, profile)
        return _Candidate([profile] * self._fold_count, rankings, lambda: profile)

    def _score_candidate(self, candidate: _Candidate) -> Float64Array:
        return self._experiment.score_rankings(self._scored_queries, candidate.rankings)

    def _compare_candidates(self, before: _Candidate, after: _Candidate) -> _Outcome:
        groups, clicks = self._groups[: len(self._scored_queries)], self._experiment.clicks
        gain = compare_paired(*map(self._score_candidate, (before, after)), across_folds=True, groups=groups)
        if clicks is None:
            return _Outcome(gain, "")
        return _Outcome(*clicks.review_gain(gain, self._scored_queries, before.rankings, after.rankings))

    def _build_warnings(self, rankings: Rankings) -> tuple[str, ...]:
        experiment = self._experiment
        warnings = experiment.build_warnings(
            fmean(map(experiment.compute_judged_ratio, self._scored_queries, rankings, strict=True))
        )
        if len(self._queries) < len(experiment.queries):
            return (*warnings, f"Trained on a random sample of {MAX_TRAINING_QUERIES:,} queries.")
        return warnings


def _is_win(outcome: _Outcome) -> bool:
    """One model must gain about a standard error. Only the combined gain must be significant."""
    gain = outcome.gain
    return not outcome.reason and gain.difference > max(
        _MIN_MARGIN_SHARE * (gain.high - gain.difference), MIN_DIFFERENCE
    )


def _get_model_fingerprint(experiment: Experiment) -> str:
    embedding = experiment.shards.schema.embedding
    if embedding is None or embedding.model is None:
        return ""
    return embedding.fingerprint or experiment.models.get_encoder(experiment.shards).fingerprint


def _format_verdict(gain: Comparison, metric: str, kept: tuple[str, ...], limitation: str) -> str:
    if limitation:
        return f"{limitation} No model was kept."
    figures = format_gain(gain, metric)
    if gain.outcome == "better":
        models = " and ".join(_MODEL_LABELS[key] for key in kept) or "no trained model"
        return f"The profile with {models} is better: {figures}."
    return f"No trained model beats the present settings: {figures}. Keep them, or collect more queries."
