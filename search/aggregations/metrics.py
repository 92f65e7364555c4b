"""The aggregations that reduce a field to numbers."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from ...index.columns import sort_unique
from ...painless.arithmetic import to_text
from ...query import request
from ..binding.context import BindContext
from ..collecting.values import NUMERIC_TYPES, ORDERED_TYPES
from .base import Aggregator, DocSet, FacetResult, PartialSize, bind_field_values
from .buckets import format_key


class StatsAggregator(Aggregator):
    def __init__(self, context: BindContext, facet: request.StatsFacet) -> None:
        types = ORDERED_TYPES if facet.only == "value_count" else NUMERIC_TYPES
        self._metric, self._values = (
            facet.only,
            bind_field_values(context, facet.name, facet.field, types, facet.missing),
        )

    def reduce_partials(self, partials: Sequence[Any]) -> FacetResult:
        counts, minimums, maximums, sums = zip(*chain(*partials), strict=True) if any(partials) else ((),) * 4
        count, total = sum(counts), float(sum(sums))
        if self._metric == "value_count":
            return FacetResult({"value": count})
        mean = total / count if count else None
        stats = {"min": min(minimums, default=None), "max": max(maximums, default=None), "avg": mean, "sum": total}
        if self._metric is not None:
            stats = {"value": stats[self._metric]}
        formatted_names = stats if count or self._metric == "sum" else ()
        texts = {f"{name}_as_string": format_key(self._values.field, stats[name]) for name in formatted_names}
        stats |= {name: text for name, text in texts.items() if text}
        return FacetResult(stats if self._metric else {"count": count} | stats)

    def collect_partial(self, doc_set: DocSet) -> list[tuple[int, float, float, np.longdouble]]:
        column = self._values.get_column(doc_set.snapshot)
        numbers = (self._values.gather_keys(column, block.docs)[0] for block in doc_set.split_into_blocks())
        # Extended precision makes the sum independent of the sharding.
        return [
            (
                len(block_values),
                float(block_values.min()),
                float(block_values.max()),
                block_values.sum(dtype=np.longdouble),
            )
            for block_values in numbers
            if len(block_values)
        ]


class ExtendedStatsAggregator(Aggregator):
    def __init__(self, context: BindContext, facet: request.ExtendedStatsFacet) -> None:
        self._sigma = facet.sigma
        self._stats = StatsAggregator(
            context, request.StatsFacet(name=facet.name, field=facet.field, missing=facet.missing)
        )
        self._values = bind_field_values(context, facet.name, facet.field, NUMERIC_TYPES, facet.missing)

    def collect_partial(self, doc_set: DocSet) -> tuple[Any, np.longdouble, np.longdouble]:
        """Return the partial of `stats`, the sum and the sum of squares."""
        column, total, squares = self._values.get_column(doc_set.snapshot), np.longdouble(0), np.longdouble(0)
        for block in doc_set.split_into_blocks():
            numbers = self._values.gather_keys(column, block.docs)[0].astype(np.longdouble)
            total, squares = total + numbers.sum(), squares + numbers.dot(numbers)
        return self._stats.collect_partial(doc_set), total, squares

    def reduce_partials(self, partials: Sequence[tuple[Any, np.longdouble, np.longdouble]]) -> FacetResult:
        stats_partials, totals, sums_of_squares = zip(*partials, strict=True)
        stats, squares = self._stats.reduce_partials(stats_partials).response, sum(sums_of_squares)
        count, mean = stats["count"], stats["avg"] or 0.0
        is_constant = stats["min"] == stats["max"]  # avoids rounding error
        deviation_sum = 0.0 if is_constant else max(float(squares - sum(totals) ** 2 / count), 0.0)
        variances = {"": deviation_sum / max(count, 1), "_population": deviation_sum / max(count, 1)}
        variances["_sampling"] = deviation_sum / (count - 1) if count > 1 else math.nan
        numbers, bounds = {"sum_of_squares": float(squares)}, {}
        for suffix, variance in variances.items():
            deviation = math.sqrt(variance)
            numbers |= {f"variance{suffix}": variance, f"std_deviation{suffix}": deviation}
            bounds |= {
                f"upper{suffix}": mean + self._sigma * deviation,
                f"lower{suffix}": mean - self._sigma * deviation,
            }
        return FacetResult(
            stats | _format_numbers(numbers, count) | {"std_deviation_bounds": _format_numbers(bounds, count)}
        )


class CardinalityAggregator(Aggregator):
    """Exact, unlike Elasticsearch's: shards exchange their distinct values."""

    def __init__(self, context: BindContext, facet: request.CardinalityFacet) -> None:
        self._values = bind_field_values(context, facet.name, facet.field, ORDERED_TYPES, facet.missing)
        self._is_single_shard = context.shards.shard_count == 1

    def collect_partial(self, doc_set: DocSet) -> int | list[Any]:
        """A single shard returns only the count."""
        column = self._values.get_column(doc_set.snapshot)
        keys = sort_unique(self._values.gather_keys(column, doc_set.docs)[0])
        return len(keys) if self._is_single_shard else self._values.decode_keys(column, keys)

    def measure_partial(self, partial: int | list[Any]) -> PartialSize:
        return PartialSize(1 if isinstance(partial, int) else len(partial))

    def reduce_partials(self, partials: Sequence[Any]) -> FacetResult:
        return FacetResult({"value": partials[0] if self._is_single_shard else len(set().union(*partials))})


def _format_numbers(numbers: dict[str, float], count: int) -> dict[str, float | str | None]:
    """As in Elasticsearch: null without values, and a string for a number that JSON lacks."""
    return {
        name: None if not count else number if math.isfinite(number) else to_text(np.float64(number))
        for name, number in numbers.items()
    }
