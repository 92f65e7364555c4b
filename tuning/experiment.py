"""The state shared by evaluation and tuning: an index snapshot, the judged queries, and the baseline ranking."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..common import InvalidRequest
from ..index.snapshot import Snapshot
from ..query import Json, check_range
from ..query.parsing import parse_settings
from ..search.model_provider import ModelProvider
from ..search.shards import ShardExecutor
from .clicks.judgments import ClickJudgments
from .metrics import METRICS, Float64Array, IdealRanking, Metric
from .results import MAX_K, JudgedQuery, RankedIds, get_scoring_depth
from .tunable_parameters import TunableRules

_MIN_JUDGED_RATIO = 0.5


class Experiment:
    def __init__(
        self,
        shards: ShardExecutor,
        models: ModelProvider,
        judgments: Sequence[JudgedQuery] | ClickJudgments,
        k: int,
        rules: Any,
        ranking_profile: str | None,
        settings: Json,
    ) -> None:
        self.shards, self.models, self.k, self.ranking_profile = shards, models, k, ranking_profile
        self.settings = parse_settings(settings)
        self.rules = None if rules is None else TunableRules(rules)
        self.clicks = judgments if isinstance(judgments, ClickJudgments) else None
        self.depth = get_scoring_depth(k, has_clicks=self.clicks is not None)
        # The other metrics are not linear in the grades, so their estimates from clicks would be biased.
        self.metrics = METRICS if self.clicks is None else {"ndcg": METRICS["ndcg"]}
        all_queries = judgments.queries if isinstance(judgments, ClickJudgments) else judgments
        self.queries = [query for query in all_queries if query.grades]
        self._unjudged_count = len(all_queries) - len(self.queries)
        if not self.queries:
            raise InvalidRequest("there are no judgments: give at least one query with a graded document, or [clicks]")
        self.unknown_ids = find_unknown_ids(shards, self.queries)

    def get_grades(self, query: JudgedQuery, ids: Sequence[str]) -> Float64Array:
        """NaN marks an unjudged id."""
        return np.array([query.grades.get(doc_id, np.nan) for doc_id in ids], np.float64).clip(0)

    def get_query_weight(self, query: JudgedQuery) -> float:
        return 1.0 if self.clicks is None else self.clicks.get_query_weight(query)

    def create_scorer(self, query: JudgedQuery, metric: Metric) -> Callable[[Float64Array], Float64Array]:
        """The scorer's last axis has the grades of the top `depth`: NaN if unjudged, and negative for no hit."""
        if self.clicks is not None:
            return partial(self.clicks.score_grades, query)
        ideal = IdealRanking.from_grades(query.grades.values(), self.k)
        return lambda grades: metric(np.fmax(grades, 0), ideal)

    def score_ranking(self, query: JudgedQuery, ids: RankedIds, metric: Metric = METRICS["ndcg"]) -> float:
        grades = np.full(self.depth, -1.0)
        grades[: len(ids)] = self.get_grades(query, ids[: self.depth])
        return float(self.create_scorer(query, metric)(grades))

    def score_rankings(self, queries: Sequence[JudgedQuery], rankings: Sequence[RankedIds]) -> Float64Array:
        return np.array(list(map(self.score_ranking, queries, rankings, strict=True)))

    def compute_judged_ratio(self, query: JudgedQuery, ids: RankedIds) -> float:
        return sum(doc_id in query.grades for doc_id in ids[: self.k]) / max(len(ids[: self.k]), 1)

    def build_warnings(self, judged_ratio: float) -> tuple[str, ...]:
        if self.clicks is not None:
            return tuple(self._iter_click_warnings(self.clicks, judged_ratio))
        warnings = []
        if self.unknown_ids:
            warnings.append(
                f"Judged ids that are not in the index: {len(self.unknown_ids):,}, such as "
                f"{format_examples(self.unknown_ids)}. The relevant ones count as missed."
            )
        if self._unjudged_count:
            warnings.append(f"Queries left out because they have no judgments: {self._unjudged_count:,}.")
        if without_relevant := [query.id or query.text for query in self.queries if max(query.grades.values()) <= 0]:
            warnings.append(
                f"Queries with no relevant document, which always score 0: {len(without_relevant):,}, "
                f"such as {format_examples(without_relevant)}."
            )
        if judged_ratio < _MIN_JUDGED_RATIO:
            warnings.append(
                f"Thin judging: only {judged_ratio:.0%} of the top {self.k} is judged. Unjudged hits count as "
                "irrelevant, which favours the ranking that the judgments were collected from."
            )
        return tuple(warnings)

    def _iter_click_warnings(self, clicks: ClickJudgments, judged_ratio: float) -> Iterator[str]:
        if self.unknown_ids:
            yield (
                f"Logged products that are not in the index: {len(self.unknown_ids):,}, such as "
                f"{format_examples(self.unknown_ids)}."
            )
        if len(self.queries) < clicks.summary.queries:
            yield f"Only the {len(self.queries):,} most searched texts are used."
        if judged_ratio < _MIN_JUDGED_RATIO:
            yield (
                f"Only {judged_ratio:.0%} of the top {self.k} was ever shown for its query. The rest is unknown and "
                "is not scored: test this ranking in an online experiment."
            )


def find_unknown_ids(shards: ShardExecutor, queries: Iterable[JudgedQuery]) -> tuple[str, ...]:
    """Return the judged ids that are not in the index. Raises InvalidRequest if that is all of them."""
    judged_ids = list(dict.fromkeys(doc_id for query in queries for doc_id in query.grades))
    indexed_ids = set[str]().union(*shards.run_on_shards(Snapshot.find_docs_by_ids, shards.snapshot, judged_ids))
    if not indexed_ids:
        sample_id = next(filter(None, shards.run_on_shards(_get_first_id, shards.snapshot)), None)
        example = "" if sample_id is None else f", whose ids look like [{sample_id}]"
        raise InvalidRequest(f"none of the judged ids, such as {format_examples(judged_ids)}, is in the index{example}")
    return tuple(doc_id for doc_id in judged_ids if doc_id not in indexed_ids)


def check_hit_count(name: str, count: int, minimum: int) -> None:
    if not isinstance(count, int):
        raise InvalidRequest(f"[{name}] must be an integer, not {count!r}")
    check_range(name, count, minimum, MAX_K)


def _get_first_id(snapshot: Snapshot) -> str | None:
    return snapshot.get_id(snapshot.get_live_docs().item(0)) if snapshot.num_docs else None


def format_examples(names: Iterable[str]) -> str:
    return ", ".join(f"[{name:.60}]" for name in list(names)[:3])
