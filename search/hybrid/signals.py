"""The ranking signals of the default lexical score.

lexical = normalize(bm25 · e ^ Σ weight · signal) · (1 − accessory weight · accessory)
"""

from math import exp
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...index.columns import DocIds, Mask
from ...index.snapshot import Snapshot
from ...query import Explanation
from ...retrievers import Filter, Matches, Scores
from ...retrievers.mentions import MentionClassifier
from ...retrievers.title_match import TITLE_FEATURES, TitleMatcher, match_full_value

_ROUNDING_MARGIN = 1e-9  # a sum of shares can round to slightly above 1


class ExactCode(NamedTuple):
    """Matches the documents whose code is the whole query."""

    codes: dict[str, str]  # for each text field, the query without separators
    keyword_filters: tuple[Filter, ...]

    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        is_match = np.zeros(len(docs), np.bool_)
        for field, code in self.codes.items():
            is_match |= match_full_value(snapshot, field, code, docs)
        for keyword_filter in self.keyword_filters:
            is_match |= keyword_filter.get_mask(snapshot)[docs]
        return is_match


class Signals(NamedTuple):
    """Plain data, like a query plan. A part is None if it does not apply. All `docs` are ascending."""

    title_weights: Scores  # of `TITLE_FEATURES`, for this query
    title_matcher: TitleMatcher | None
    exact_code_weight: float
    exact_code: ExactCode | None
    classifier: MentionClassifier | None
    is_single_word: bool

    @property
    def max_factor(self) -> float:
        """An upper bound, above 1, on the factor of a document without `exact_code`."""
        return exp(sum(self.title_weights.tolist()) + _ROUNDING_MARGIN)

    def find_exact_codes(self, snapshot: Snapshot, matches: Matches) -> Mask | None:
        """Return which of `matches` have a BM25 score and the query as their code, or None if none does."""
        if self.exact_code is None:
            return None
        has_code = self.exact_code.match_docs(snapshot, matches.docs) & ~np.isnan(matches.scores)
        return has_code if has_code.any() else None

    def boost_scores(self, snapshot: Snapshot, matches: Matches, has_exact_code: Mask | None) -> Scores:
        """Return the BM25 scores of `matches` times their factors. `has_exact_code` is from `find_exact_codes`."""
        scores = matches.scores
        if self.title_matcher is not None:
            features = self.title_matcher.compute_features(snapshot, matches.docs)
            scores = _apply_features(scores, features, self.title_weights)
        return scores if has_exact_code is None else scores * np.exp(self.exact_code_weight * has_exact_code)

    def explain_boost(self, snapshot: Snapshot, doc: int, bm25: Explanation) -> Explanation:
        docs, signals = np.array([doc], np.int32), []
        if self.title_matcher is not None:
            [features] = self.title_matcher.compute_features(snapshot, docs).tolist()
            signals += zip(TITLE_FEATURES, self.title_weights.tolist(), features, strict=True)
        if self.exact_code is not None:
            signals.append(
                ("exact_code", self.exact_code_weight, float(self.exact_code.match_docs(snapshot, docs).item()))
            )
        terms = tuple(
            Explanation(weight * value, name, "product", (Explanation(weight, "weight"), Explanation(value, "signal")))
            for name, weight, value in signals
        )
        exponent = Explanation(sum(term.value for term in terms), "weighted signals", "sum", terms)
        factor = Explanation(float(np.exp(exponent.value)), "e to the power of", "formula", (exponent,))
        return Explanation(bm25.value * factor.value, "bm25 with signals", "product", (bm25, factor))


@njit(cache=True)
def _apply_features(scores: Scores, features: NDArray[np.float64], weights: Scores) -> Scores:
    """Unlike a matrix product, this rounds a row the same whatever its index."""
    boosted_scores = np.empty(len(scores))
    for index in range(len(scores)):
        exponent = 0.0
        for feature in range(len(weights)):
            exponent += weights[feature] * features[index, feature]
        boosted_scores[index] = scores[index] * exp(exponent)
    return boosted_scores
