"""Judgments estimated from clicks, and the comparison of rankings on them."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from ...common import InvalidRequest
from ...query.profiles import normalize_query_text
from ..intervals import compare_paired, widen_interval
from ..metrics import Float64Array, compute_discounts
from ..results import ClickSummary, Comparison, JudgedQuery, RankedIds
from .position_bias import estimate_position_bias, has_product_effect
from .searches import ClickedSearch
from .table import ClickTable, sum_by_position

MAX_CLICK_QUERIES = 10_000

# Clips the inverse propensity. The rest of such a pair's grade is the mean relevance at its positions.
_MIN_EXPOSURE = 0.25
_PRIOR_EXPOSURE = 5.0  # shrinks a position's mean relevance toward the overall mean
_HALF_WEIGHT_SEARCHES = 5
_MAX_LOG_STANDARD_ERROR = 0.25
_TAIL_SHARE = 0.3  # of the impressions: the lowest positions
_MAX_REPORTED_POSITIONS = 20


class ClickJudgments:
    """A grade is the pair's clicks divided by its propensities, scaled so that the mean ideal DCG@k is 1.

    Grades are not normalized by query. A query's ideal DCG depends on its own noise, so dividing by it would restore
    the position bias.
    """

    def __init__(self, searches: Iterable[ClickedSearch], known_queries: Sequence[JudgedQuery], k: int) -> None:
        """`known_queries` supply the labels and vectors of texts."""
        if any(query.grades for query in known_queries):
            raise InvalidRequest("give either graded [queries] or [clicks]; with clicks, queries have no [grades]")
        self._table = table = ClickTable.from_searches(searches)
        self._bias, self._k = estimate_position_bias(table), k
        query_indices = np.argsort(-table.search_counts, kind="stable")[:MAX_CLICK_QUERIES].tolist()
        bounds = table.pair_queries.searchsorted(np.arange(len(table.texts) + 1)).tolist()
        self._pairs_by_text = {table.texts[index]: slice(*bounds[index : index + 2]) for index in query_indices}
        # A rarely searched query has noisy grades.
        self._weights = (table.search_counts / (table.search_counts + _HALF_WEIGHT_SEARCHES))[table.pair_queries]
        relevances = self._estimate_relevances(self._bias.propensities) * self._weights
        ideal_rankings = (-np.sort(-relevances[pairs])[:k] for pairs in self._pairs_by_text.values())
        mean_ideal_dcg = np.mean([grades @ compute_discounts(k)[: len(grades)] for grades in ideal_rankings]) or 1.0
        self._weights, self._grades = self._weights / mean_ideal_dcg, relevances / mean_ideal_dcg
        by_text = {normalize_query_text(query.text): query for query in known_queries}
        self.queries = [
            replace(
                by_text.get(normalize_query_text(text)) or JudgedQuery(text=text),
                id=normalize_query_text(text),
                text=text,
                grades=dict(zip(table.pair_products[pairs], self._grades[pairs].tolist(), strict=True)),
            )
            for text, pairs in self._pairs_by_text.items()
        ]
        self.summary = ClickSummary(
            searches=int(table.search_counts.sum()),
            clicks=int(table.clicks.sum()),
            queries=len(table.texts),
            propensities=tuple(self._bias.propensities[::2][:_MAX_REPORTED_POSITIONS].tolist()),
            continuation=self._bias.propensities.item(1),
            limitation=self._find_limitation(),
        )

    def get_query_weight(self, query: JudgedQuery) -> float:
        return self._weights.item(self._pairs_by_text[query.text].start)

    def score_grades(self, query: JudgedQuery, grades: Float64Array) -> Float64Array:
        return _compute_condensed_dcg(grades, self._grades[self._pairs_by_text[query.text]], self._k)

    def review_gain(
        self, gain: Comparison, queries: Sequence[JudgedQuery], before: Sequence[RankedIds], after: Sequence[RankedIds]
    ) -> tuple[Comparison, str]:
        """Allow for the error of the propensities and for unshown products. Also return why `gain` is inconclusive."""
        if self.summary.limitation:
            return replace(gain, outcome="inconclusive"), self.summary.limitation
        rankings = before, after
        sampled_grades = np.array(list(map(self._estimate_relevances, self._bias.samples))) * self._weights
        sampled_before, sampled_after = (self._score_samples(sampled_grades, queries, ranking) for ranking in rankings)
        gain = widen_interval(gain, float((sampled_after - sampled_before).std(ddof=1)))
        tail_relevance = self._estimate_tail_relevance()
        imputed_gain = compare_paired(*(self._score_imputed(tail_relevance, queries, ranking) for ranking in rankings))
        if {gain.outcome, imputed_gain.outcome} == {"better", "worse"}:
            return replace(gain, outcome="inconclusive"), (
                "The difference reverses if the products that were never shown are like those at the bottom of the "
                "logged pages. Run an online experiment with both rankings, so that shoppers see those products."
            )
        return gain, ""

    def _estimate_relevances(self, propensities: Float64Array) -> Float64Array:
        """The doubly robust estimate. Unless the exposure is clipped, it equals clicks / exposure."""
        impressions = self._table.impressions
        priors = impressions @ self._estimate_position_relevances(propensities).repeat(2) / impressions.sum(1)
        exposures = impressions @ propensities
        return (self._table.clicks.sum(1) + priors * np.maximum(_MIN_EXPOSURE - exposures, 0)) / exposures.clip(
            _MIN_EXPOSURE
        )

    def _estimate_position_relevances(self, propensities: Float64Array) -> Float64Array:
        clicks = sum_by_position(self._table.clicks.sum(0))
        exposures = sum_by_position(self._table.impressions.sum(0) * propensities)
        return (clicks + _PRIOR_EXPOSURE * clicks.sum() / exposures.sum()) / (exposures + _PRIOR_EXPOSURE)

    def _estimate_tail_relevance(self) -> float:
        impressions = sum_by_position(self._table.impressions.sum(0))
        is_tail = impressions.cumsum() > (1 - _TAIL_SHARE) * impressions.sum()
        relevances = self._estimate_position_relevances(self._bias.propensities)
        return float(np.average(relevances, weights=impressions * is_tail))

    def _score_samples(
        self, sampled_grades: Float64Array, queries: Sequence[JudgedQuery], rankings: Sequence[RankedIds]
    ) -> Float64Array:
        """Return the mean metric under each row of `sampled_grades`."""
        totals = np.zeros(len(sampled_grades))
        for query, ids in zip(queries, rankings, strict=True):
            grades = sampled_grades[:, self._pairs_by_text[query.text]]
            indices = {product: index for index, product in enumerate(query.grades)}
            totals += _compute_condensed_dcg(
                grades[:, [indices[hit] for hit in ids if hit in indices]], grades, self._k
            )
        return totals / len(queries)

    def _score_imputed(
        self, unshown_relevance: float, queries: Sequence[JudgedQuery], rankings: Sequence[RankedIds]
    ) -> Float64Array:
        discounts, values = compute_discounts(self._k), []
        for query, ids in zip(queries, rankings, strict=True):
            unshown_grade = unshown_relevance * self.get_query_weight(query)
            values.append(discounts[: len(ids)] @ [query.grades.get(hit, unshown_grade) for hit in ids[: self._k]])
        return np.array(values)

    def _find_limitation(self) -> str:
        click_count = self._table.clicks.sum()
        if not click_count:
            return "The log has no clicks. Send click events with the query_id of their search and the product's id."
        if click_count == self._table.impressions.sum():
            return "Every hit in the log was clicked. Log the hits that were shown and not clicked, too."
        if self._bias.log_standard_error > _MAX_LOG_STANDARD_ERROR:
            return (
                "The log cannot separate position from relevance, because too few clicked products were shown at "
                "different positions for the same query. Run an interleaved experiment between two profiles, such as "
                "alpha 0.3 and 0.7, or log more searches from different rankings."
            )
        if not has_product_effect(self._table):
            return (
                "Position alone explains these clicks, so they say nothing about relevance. Log more searches, and "
                "check that each click names the product that was clicked."
            )
        return ""


def _compute_condensed_dcg(ranked_grades: Float64Array, logged_grades: Float64Array, k: int) -> Float64Array:
    """Return the DCG of the order that a ranking gives to the products that were shown, along the last axis.

    In `ranked_grades`, NaN or a negative value marks a rank with no such product. The shown products that the ranking
    lacks follow in random order, so every ranking is scored on the same products.
    """
    is_logged, logged_count = ranked_grades >= 0, logged_grades.shape[-1]
    grades, ranked_count = np.where(is_logged, ranked_grades, 0), is_logged.sum(-1)
    discounts = np.concatenate([[0], compute_discounts(k), np.zeros(logged_count)])
    mean_missing_grade = (logged_grades.sum(-1) - grades.sum(-1)) / np.maximum(logged_count - ranked_count, 1)
    missing_discount = discounts.cumsum()[logged_count] - discounts.cumsum()[ranked_count]
    return (grades * discounts[is_logged.cumsum(-1)]).sum(-1) + mean_missing_grade * missing_discount
