"""The relevance floor: the evidence that a retrieved document needs to be a match. docs/ranking.md defines it."""

import re
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...analysis.english_words import load_english_words
from ...fusion.normalization import normalize_score
from ...index.columns import DocIds, Mask
from ...index.snapshot import Snapshot
from ...query import Explanation
from ...retrievers import Matches, Scores, dense
from .candidate_arrays import scatter_values
from .coverage import Coverage
from .dense_retrieval import DenseResult

_RANDOM_TEXT_PENALTY = 1.7  # a random string needs up to 1 + this times `min_relevance`
_MIN_RANDOM_AFFINITY, _MAX_RANDOM_AFFINITY = 0.45, 0.75  # real queries are mostly below, and random strings above
_TRUSTED_COVERAGE = 0.35  # a best coverage that lifts the penalty
_STRONG_QUERY_FACTOR = 3.0
_MAX_RELATIVE_EVIDENCE = 0.499  # a document with all of the words has at least 0.5, less a rounding error
_FULL_COVERAGE = 0.999

# These ratios are shares of the way from the baseline to the best cosine.
_PARAPHRASE_RATIO_PER_WORD = 0.68  # each word that a paraphrase replaces moves its vector further from the query's
_MIN_PARAPHRASE_RATIO, _MAX_PARAPHRASE_RATIO = 0.3, 0.6
_MIN_PARTIAL_RATIO, _MAX_PARTIAL_RATIO = 0.3, 0.75
_FEW_FULL_MATCHES, _MANY_FULL_MATCHES = 10, 40  # between these counts the partial ratio rises linearly

# The analyzer splits such a word into short parts, some of which any large index has.
_LETTERS_AND_DIGITS = re.compile(r"(?=[a-z]*+\d)(?=\d*+[a-z])[a-z\d]+", re.IGNORECASE | re.ASCII)


class Thresholds(NamedTuple):
    """All fields are floats, so that the kernels compile once. A margin is a cosine less `baseline`."""

    absolute: float
    relative: float
    baseline: float = nan  # NaN if there are no dense hits
    noise_range: float = nan  # twice the margin that the nearest document of a random string seldom exceeds
    best_margin: float = nan
    partial_margin: float = nan  # what a document needs if it lacks a word that others have; NaN for no condition
    word_count: float = nan

    @classmethod
    def from_retrievers(
        cls, min_relevance: float, text: str, top_coverages: Scores, dense_result: DenseResult, *, is_corrected: bool
    ) -> Thresholds:
        """`top_coverages` are those of the top lexical hits."""
        words, best_coverage = text.lower().split(), max(top_coverages.tolist(), default=0.0)
        is_code = all(map(_LETTERS_AND_DIGITS.fullmatch, words))
        # A code or a brand looks random too, but then a document has most of it.
        # Parts of a code and corrections of short words are found by chance, so they need more coverage.
        trusted_coverage = 1.0 if is_code or is_corrected else _TRUSTED_COVERAGE
        penalty = _RANDOM_TEXT_PENALTY * _scale_to_unit(best_coverage, trusted_coverage, trusted_coverage / 2)
        if dense_result.noise is None or not len(dense_result.hits.docs):
            # Words alone cannot tell a weak match from a query with many words that the index lacks.
            factor = 1 + penalty if is_code else best_coverage
            return cls(min_relevance * factor, _compute_relative_threshold(min_relevance, best_coverage))
        baseline, ceiling, affinity = dense_result.noise
        penalty *= _scale_to_unit(affinity, _MIN_RANDOM_AFFINITY, _MAX_RANDOM_AFFINITY)
        if penalty and load_english_words().issuperset(words):
            penalty = 0.0
        noise_range, best_margin = 2 * (ceiling - baseline), dense_result.hits.scores.item(0) - baseline
        best_evidence = (best_coverage + _scale_to_unit(best_margin, 0.0, noise_range)) / 2
        partial_ratio = nan
        if best_coverage >= _FULL_COVERAGE:
            full_count = int(np.count_nonzero(top_coverages >= _FULL_COVERAGE))
            abundance = _scale_to_unit(full_count, _FEW_FULL_MATCHES, _MANY_FULL_MATCHES)
            partial_ratio = _MIN_PARTIAL_RATIO + (_MAX_PARTIAL_RATIO - _MIN_PARTIAL_RATIO) * abundance
        return cls(
            min_relevance * (1 + penalty),
            _compute_relative_threshold(min_relevance, best_evidence),
            baseline,
            noise_range,
            best_margin,
            partial_ratio * best_margin,
            float(len(words)),
        )


class RelevanceFloor(NamedTuple):
    """The floor of one query in one shard. It reads plain cosines, without feedback."""

    snapshot: Snapshot
    coverage: Coverage | None  # None for the request's own `lexical` query, all of whose matches pass
    lexical_matches: Matches
    thresholds: Thresholds

    def select_matches(self, docs: DocIds, shard_id: int, dense_result: DenseResult, depth: int) -> DocIds:
        """Return those of the ascending `docs` that pass. Only those whose coverage does not decide need a cosine."""
        snapshot, hits, coverages = self.snapshot, dense_result.hits, self._compute_coverages(docs)
        max_cosine = hits.scores.item(depth - 1) if len(hits.docs) >= depth else nan
        is_match, undecided = _classify_docs(
            docs,
            coverages,
            hits.select_shard(shard_id, hits.docs),
            hits.select_shard(shard_id, hits.scores),
            max_cosine,
            snapshot.vector_sum_and_count[1] < snapshot.num_docs,
            self.thresholds,
        )
        if len(undecided):
            assert dense_result.query is not None
            undecided_docs = docs[undecided]
            # The cap keeps `max_cosine` a valid bound for a neighbour that the vector index missed.
            cosines = np.minimum(dense.compute_cosines(snapshot, dense_result.query.vector, undecided_docs), max_cosine)
            is_match[undecided], _ = _classify_docs(
                undecided_docs, coverages[undecided], undecided_docs, cosines, nan, False, self.thresholds
            )
        return docs[is_match]

    def explain(self, doc: int, cosine: float) -> Explanation:
        """The value is 0, since the floor adds nothing to a score. `cosine` is NaN without a vector."""
        thresholds = self.thresholds
        if (coverage := self._compute_coverages(np.array([doc], np.int32)).item()) == inf:
            return Explanation(0.0, "passes the relevance floor, since the [lexical] query matches")
        parts = [Explanation(coverage, "coverage, the IDF-weighted share of the query's words")]
        if not isnan(margin := cosine - thresholds.baseline):
            low, high = thresholds.baseline, thresholds.baseline + max(thresholds.noise_range, thresholds.best_margin)
            formula = f"similarity, the cosine scaled from {low:.7g} (unrelated) to {high:.7g}, clipped"
            similarity = _compute_similarity(margin, thresholds)
            parts.append(Explanation(similarity, formula, "formula", (Explanation(cosine, "cosine"),)))
        mean = sum(part.value for part in parts) / len(parts)
        evidence = Explanation(mean, "evidence, the mean of", "formula", tuple(parts))
        if mean >= max(thresholds.absolute, thresholds.relative) or isnan(margin):
            required = (
                Explanation(thresholds.absolute, "required evidence"),
                Explanation(thresholds.relative, "required evidence, given the best hits"),
            )
            return Explanation(0.0, "passes the relevance floor", "formula", (evidence, *required))
        min_cosine = Explanation(
            thresholds.baseline + _compute_paraphrase_margin(coverage, thresholds), "required cosine"
        )
        return Explanation(0.0, "passes the relevance floor as a paraphrase", "formula", (evidence, min_cosine))

    def _compute_coverages(self, docs: DocIds) -> Scores:
        if self.coverage is None:
            return np.where(np.isnan(self.lexical_matches.get_scores(docs)), 0.0, inf)
        return self.coverage.compute_values(docs)


def _compute_relative_threshold(min_relevance: float, best_evidence: float) -> float:
    """Cubic, so that it exceeds `min_relevance` only when the index answers the query well."""
    return min(_STRONG_QUERY_FACTOR * min_relevance * best_evidence**3, _MAX_RELATIVE_EVIDENCE)


def _scale_to_unit(value: float, zero: float, one: float) -> float:
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


@njit(cache=True)
def _compute_similarity(margin: float, thresholds: Thresholds) -> float:
    return normalize_score(margin, 0.0, max(thresholds.noise_range, thresholds.best_margin))


@njit(cache=True)
def _compute_paraphrase_margin(coverage: float, thresholds: Thresholds) -> float:
    """A paraphrase is close enough to the best cosine, and far enough above noise for `absolute` evidence."""
    ratio = _PARAPHRASE_RATIO_PER_WORD ** ((1 - coverage) * thresholds.word_count)
    ratio = min(max(ratio, _MIN_PARAPHRASE_RATIO), _MAX_PARAPHRASE_RATIO)
    return max(ratio * thresholds.best_margin, (2 * thresholds.absolute - coverage) * thresholds.noise_range)


@njit(cache=True)
def _passes_floor(coverage: float, cosine: float, thresholds: Thresholds) -> bool:
    """Monotonic in `cosine`, which is NaN for a document without a vector."""
    min_evidence, margin = max(thresholds.absolute, thresholds.relative), cosine - thresholds.baseline
    if isnan(margin):
        return coverage >= min_evidence
    if coverage < _FULL_COVERAGE and margin < thresholds.partial_margin:
        return False
    if (coverage + _compute_similarity(margin, thresholds)) / 2 >= min_evidence:
        return True
    return margin >= _compute_paraphrase_margin(coverage, thresholds)


@njit(cache=True)
def _classify_docs(
    docs: DocIds,
    coverages: Scores,
    hit_docs: DocIds,
    hit_cosines: Scores,
    max_cosine: float,
    may_lack_vector: bool,
    thresholds: Thresholds,
) -> tuple[Mask, NDArray[np.intp]]:
    """Return which `docs` pass, and the indices of those that depend on an unknown cosine of at most `max_cosine`.

    If `max_cosine` is NaN, a document that is not a hit has no vector.
    """
    cosines = np.full(len(docs), nan)
    scatter_values(hit_docs, hit_cosines, docs, cosines)
    is_match, is_undecided = np.empty(len(docs), np.bool_), np.zeros(len(docs), np.bool_)
    last_coverage, always_passes, may_pass = nan, False, False
    for index, coverage in enumerate(coverages):
        if not isnan(cosines[index]) or isnan(max_cosine):
            is_match[index] = _passes_floor(coverage, cosines[index], thresholds)
            continue
        if coverage != last_coverage:
            last_coverage, passes_without_vector = coverage, _passes_floor(coverage, nan, thresholds)
            always_passes = _passes_floor(coverage, -1.0, thresholds) and passes_without_vector
            may_pass = _passes_floor(coverage, max_cosine, thresholds) or (may_lack_vector and passes_without_vector)
        is_match[index], is_undecided[index] = always_passes, may_pass and not always_passes
    return is_match, np.flatnonzero(is_undecided)
