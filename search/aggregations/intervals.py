"""The `histogram` and `range` aggregations."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...common import InvalidRequest, check_budget, check_deadline, limits
from ...index.columns import DocIds, Mask
from ...painless.arithmetic import to_text
from ...query import Json, check_range, request
from ..binding.context import BindContext
from ..collecting.values import NUMERIC_TYPES, Keys
from .base import Aggregator, DocSet, FacetResult, PartialSize, bind_field_values
from .buckets import (
    count_unique,
    deduplicate_doc_keys,
    find_run_starts,
    format_bucket,
    format_key,
    group_docs_by_key,
    sum_counts,
)


class HistogramAggregator(Aggregator):
    def __init__(self, context: BindContext, facet: request.HistogramFacet) -> None:
        self._facet, self._values = (
            facet,
            bind_field_values(context, facet.name, facet.field, NUMERIC_TYPES, facet.missing),
        )

    def collect_partial(self, doc_set: DocSet) -> tuple[list[float], list[int]]:
        partials = (count_unique(self._compute_bucket_indices(block)[0]) for block in doc_set.split_into_blocks())
        totals = sum_counts([(bucket_indices.tolist(), counts.tolist()) for bucket_indices, counts in partials])
        return list(totals), list(totals.values())

    def measure_partial(self, partial: tuple[list[float], list[int]]) -> PartialSize:
        return PartialSize(len(partial[0]), len(partial[0]) if self._facet.min_doc_count <= 1 else 0)

    def reduce_partials(self, partials: Sequence[tuple[list[float], list[int]]]) -> FacetResult:
        facet, totals = self._facet, sum_counts(partials)
        bucket_indices = sorted(index for index, count in totals.items() if count >= facet.min_doc_count)
        if bucket_indices and not (
            math.isfinite(span := bucket_indices[-1] - bucket_indices[0])
            and (facet.min_doc_count or span < limits.MAX_BUCKETS)
        ):
            raise InvalidRequest(
                f"[aggs.{facet.name}] would have over {limits.MAX_BUCKETS:,} buckets; widen its [interval]"
            )
        if bucket_indices and not facet.min_doc_count:
            bucket_indices = sorted(
                {bucket_indices[0] + index for index in range(int(bucket_indices[-1] - bucket_indices[0]) + 1)}
            )
        check_budget("buckets", len(bucket_indices))
        buckets = [
            format_bucket(self._values.field, index * facet.interval + facet.offset, totals[index])
            for index in bucket_indices
        ]
        return FacetResult({"buckets": buckets}, buckets, bucket_indices)

    def get_bucket_docs(self, doc_set: DocSet, keys: Sequence[Any]) -> Iterator[DocIds]:
        return group_docs_by_key(*self._compute_bucket_indices(doc_set), keys)

    @np.errstate(over="ignore")
    def _compute_bucket_indices(self, doc_set: DocSet) -> tuple[Keys, DocIds]:
        column = self._values.get_column(doc_set.snapshot)
        numbers, value_docs = self._values.gather_keys(column, doc_set.docs)
        return deduplicate_doc_keys(column, np.floor((numbers - self._facet.offset) / self._facet.interval), value_docs)


class RangeAggregator(Aggregator):
    def __init__(self, context: BindContext, facet: request.RangeFacet) -> None:
        check_deadline()
        check_range(f"the number of aggs.{facet.name}.ranges", len(facet.ranges), 1, limits.MAX_CLAUSES)
        self._is_keyed, self._values = facet.keyed, bind_field_values(context, facet.name, facet.field, NUMERIC_TYPES)
        self._is_low_precision = self._values.field.type in ("float", "half_float")
        # A range query rounds its bounds to the field's precision and OpenSearch's range facet does not, so a bucket
        # from 4.1 counts fewer documents than its filter matches. A hybrid request rounds the bounds here too.
        self._round_bound = (
            self._values.field.round_to_precision if self._is_low_precision and context.strict else float
        )
        ranges = [
            (self._parse_bound(bounds.from_, -math.inf), self._parse_bound(bounds.to, math.inf), bounds.key)
            for bounds in facet.ranges
        ]
        self._ranges = sorted(ranges, key=lambda bounds: bounds[:2])

    def collect_partial(self, doc_set: DocSet) -> list[int]:
        counts = [0] * len(self._ranges)
        for block in doc_set.split_into_blocks():
            for range_index, (_, in_range) in enumerate(self._match_ranges(block)):
                counts[range_index] += int(np.count_nonzero(in_range))
        return counts

    def measure_partial(self, partial: list[int]) -> PartialSize:
        return PartialSize(len(partial), len(partial))

    def reduce_partials(self, partials: Sequence[list[int]]) -> FacetResult:
        totals = map(sum, zip(*partials, strict=True))
        buckets = [
            self._format_range_bucket(*bounds, total) for bounds, total in zip(self._ranges, totals, strict=True)
        ]
        keys = [bucket.pop("key") for bucket in buckets] if self._is_keyed else None
        return FacetResult({"buckets": buckets if keys is None else dict(zip(keys, buckets, strict=True))}, buckets)

    def get_bucket_docs(self, doc_set: DocSet, keys: Sequence[Any]) -> Iterator[DocIds]:
        return (value_docs[in_range] for value_docs, in_range in self._match_ranges(doc_set))

    def _parse_bound(self, value: Any, default: float) -> float:
        if value is None:
            return default
        number = float(self._values.parse_value(value))
        return float(value) if self._is_low_precision else number

    def _match_ranges(self, doc_set: DocSet) -> Iterator[tuple[DocIds, Mask]]:
        """For each range, yield the document of every value, and a mask of each document's first value in the range."""
        column = self._values.get_column(doc_set.snapshot)
        if column.is_single_valued:
            numbers, value_docs = column.get_doubles(doc_set.docs, math.nan), doc_set.docs  # NaN is in no range
        else:
            numbers, value_docs = self._values.gather_keys(column, doc_set.docs)
        for low, high, _ in self._ranges:
            check_deadline()
            in_range = (numbers >= self._round_bound(low)) & (numbers < self._round_bound(high))
            yield (
                value_docs,
                in_range
                if column.is_single_valued
                else in_range & (find_run_starts(in_range) | find_run_starts(value_docs)),
            )

    def _format_range_bucket(self, low: float, high: float, key: str | None, count: int) -> Json:
        bucket: Json = {"key": key}
        labels = []
        for name, bound in (("from", low), ("to", high)):
            if math.isinf(bound):
                labels.append("*")
                continue
            bucket[name] = bound
            if (text := format_key(self._values.field, bound)) is not None:
                bucket[f"{name}_as_string"] = text
            labels.append(text or to_text(np.float64(bound)))
        return bucket | {"key": "-".join(labels) if key is None else key, "doc_count": count}
