"""The features of a trained ranker. Training and serving both compute them with this code."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...fusion.function_score.stages import FunctionScorePlan
from ...index.columns import DocIds
from ...index.postings.inverted_index import LENGTH_TABLE
from ...index.snapshot import Snapshot
from ...query.trained_models import BASE_FEATURES, RELATIVE_PREFIX, SCORE_FEATURES, TEXT_FIELD_MEASURES, VALUE_MEASURE
from ...retrievers import Bm25FieldParams, Bm25Plan, BooleanPlan, DisMaxPlan, QueryPlan, Scores
from ...retrievers.title_match import TITLE_FEATURES
from .coverage import compute_coverages
from .signals import Signals

FeatureRow = NDArray[np.float64]
FeatureMatrix = NDArray[np.float32]

_COLUMN_BY_NAME = {name: column for column, name in enumerate(BASE_FEATURES)}
_TITLE_COLUMNS = np.array([_COLUMN_BY_NAME[name] for name in TITLE_FEATURES])
EXACT_CODE_COLUMN = _COLUMN_BY_NAME["exact_code"]


class FeatureLayout(NamedTuple):
    """The columns are `BASE_FEATURES`, the measures of each text field, the values, and then all of these relative."""

    text_fields: tuple[str, ...]
    value_fields: tuple[str, ...]

    def list_names(self) -> list[str]:
        names = [
            *BASE_FEATURES,
            *(f"{measure}:{field}" for field in self.text_fields for measure in TEXT_FIELD_MEASURES),
            *(f"{VALUE_MEASURE}:{field}" for field in self.value_fields),
        ]
        return names + [RELATIVE_PREFIX + name for name in names]


@lru_cache(64)
def find_feature_columns(layout: FeatureLayout, names: tuple[str, ...]) -> NDArray[np.intp]:
    column_by_name = {name: column for column, name in enumerate(layout.list_names())}
    return np.array([column_by_name[name] for name in names])


def build_feature_matrix(rows: Sequence[FeatureRow], text: str) -> FeatureMatrix:
    """Add the features that depend on the whole window to the shards' `rows`, which are in fused order."""
    matrix = np.array(rows)
    matrix[:, _COLUMN_BY_NAME["rank"]] = np.arange(1, len(rows) + 1)
    matrix[:, _COLUMN_BY_NAME["query_words"]] = len(text.split())
    with np.errstate(all="ignore"):  # 0 / 0 is NaN, a missing value
        return np.hstack((matrix, matrix / np.fmax.reduce(np.abs(matrix))), dtype=np.float32)


class RankerFeatureExtractor(NamedTuple):
    """Computes the features that depend on one document. `plan` is the default lexical query's."""

    layout: FeatureLayout
    plan: QueryPlan
    signals: Signals | None

    def extract_features(self, snapshot: Snapshot, docs: DocIds, breakdowns: Scores) -> list[FeatureRow]:
        if not len(docs):
            return []
        base = np.zeros((len(docs), len(BASE_FEATURES)))
        base[:, : len(SCORE_FEATURES)] = breakdowns
        base[:, _COLUMN_BY_NAME["coverage"]] = compute_coverages(self.plan, snapshot, docs)
        if self.signals is not None and self.signals.title_matcher is not None:
            base[:, _TITLE_COLUMNS] = self.signals.title_matcher.compute_features(snapshot, docs)
        if self.signals is not None and self.signals.exact_code is not None:
            base[:, EXACT_CODE_COLUMN] = self.signals.exact_code.match_docs(snapshot, docs)
        values = [snapshot.get_column(field).get_doubles(docs, np.nan) for field in self.layout.value_fields]
        return list(np.column_stack([base, self._measure_text_fields(snapshot, docs), *values]))

    def _measure_text_fields(self, snapshot: Snapshot, docs: DocIds) -> NDArray[np.float64]:
        """Return each field's own BM25 score, without its boost, and its share of the query's IDF."""
        field_names, total_weight = self.layout.text_fields, 0.0
        measures = np.zeros((len(docs), len(field_names), len(TEXT_FIELD_MEASURES)))
        for plan in _iter_bm25_plans(self.plan):
            weights = np.array([clause.boost * clause.idf for clause in plan.clauses])
            total_weight += weights.sum()
            norm_table = _build_norm_table(plan.fields, field_names)
            for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
                postings = segment.core.postings
                spans = [
                    (clause_index, *span)
                    for clause_index, clause in enumerate(plan.clauses)
                    for span in postings.find_posting_ranges(field_names, clause.terms)
                ]
                if spans:
                    arrays = postings.docs, postings.impacts, np.array(spans), weights, norm_table
                    _add_field_measures(*arrays, docs - np.int32(doc_base), len(segment), measures)
        measures[:, :, 1] /= total_weight or 1.0
        return measures.reshape(len(docs), len(field_names) * len(TEXT_FIELD_MEASURES))


def _iter_bm25_plans(plan: QueryPlan) -> Iterator[Bm25Plan]:
    match plan:
        case Bm25Plan():
            yield plan
        case FunctionScorePlan():
            yield from _iter_bm25_plans(plan.plan)
        case BooleanPlan() | DisMaxPlan():
            for child in plan.plans if isinstance(plan, DisMaxPlan) else plan.must + plan.should:
                yield from _iter_bm25_plans(child)


@lru_cache(256)
def _build_norm_table(fields: tuple[Bm25FieldParams, ...], field_names: tuple[str, ...]) -> NDArray[np.float64]:
    """One occurrence's contribution to x, by field and length. It is 0 for a field that `fields` does not score."""
    table = np.zeros((len(field_names), len(LENGTH_TABLE)))
    for field in fields:
        if field.name in field_names and field.boost:
            table[field_names.index(field.name)] = field.compute_frequency_weights(LENGTH_TABLE) / field.boost
    return table


@njit(nogil=True, cache=True)
def _add_field_measures(
    postings: DocIds,
    impacts: NDArray[np.uint32],
    spans: NDArray[np.int64],
    weights: Scores,
    norm_table: NDArray[np.float64],
    docs: DocIds,
    max_doc: int,
    measures: NDArray[np.float64],
) -> None:
    """`spans` has rows (clause, field, start, end). `docs` are ascending, and relative to the segment."""
    first, last = np.searchsorted(docs, 0), np.searchsorted(docs, max_doc)
    last_clauses = np.full(measures.shape[:2], -1, np.int64)
    for row in range(len(spans)):
        clause, field, cursor, end = spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3]
        for index in range(first, last if norm_table[field, 0] else first):
            cursor += np.searchsorted(postings[cursor:end], docs[index])
            if cursor < end and postings[cursor] == docs[index] and last_clauses[index, field] != clause:
                last_clauses[index, field] = clause
                x = (impacts[cursor] >> 8) * norm_table[field, impacts[cursor] & 255]
                measures[index, field, 0] += weights[clause] * x / (1 + x)
                measures[index, field, 1] += weights[clause]
