"""Multi-select facets: a facet's selected values are ORed, and its counts are filtered by the other facets only."""

from collections.abc import Sequence
from itertools import pairwise

from ...query import Json
from .layout import Facet

_DEFAULT_FACET_SIZE = 6


class FacetSelection:
    def __init__(self, facets: Sequence[Facet], selected: dict[str, list[str]], sizes: dict[str, int]) -> None:
        self._sizes = {facet: sizes.get(facet.field, _DEFAULT_FACET_SIZE) for facet in facets}
        self._selected = {facet: selected.get(facet.field, []) for facet in facets}

    def build_filter(self, excluded_facet: Facet | None = None) -> Json:
        clauses = [
            _build_facet_filter(facet, keys)
            for facet, keys in self._selected.items()
            if keys and facet != excluded_facet
        ]
        return {"bool": {"filter": clauses}}

    def build_aggregations(self) -> Json:
        """Each selected value gets its own count, since it may not be among the top values."""
        return {
            facet.field: {
                "filter": self.build_filter(excluded_facet=facet),
                "aggs": {"values": _build_aggregation(facet, self._sizes[facet])}
                | {
                    f"selected {index}": {"filter": _build_facet_filter(facet, [key])} for index, key in enumerate(keys)
                },
            }
            for facet, keys in self._selected.items()
        }

    def format_facets(self, aggregations: Json) -> list[Json]:
        facets = []
        for facet, keys in self._selected.items():
            aggregation = aggregations[facet.field]
            counts = {
                bucket.get("key_as_string", bucket["key"]): bucket["doc_count"]
                for bucket in aggregation["values"]["buckets"]
            }
            counts |= {key: aggregation[f"selected {index}"]["doc_count"] for index, key in enumerate(keys)}
            if values := [{"key": key, "count": count} for key, count in counts.items() if count or key in keys]:
                has_more = bool(aggregation["values"].get("sum_other_doc_count"))
                paging = {"size": self._sizes[facet], "has_more": has_more}
                facets.append({"field": facet.field, "label": facet.label, "values": values} | paging)
        return facets


def _get_ranges(facet: Facet) -> dict[str, tuple[float | None, float | None]]:
    edges, labels = (None, *facet.edges, None), [f"{edge:.12g}" for edge in facet.edges]
    keys = [f"under {labels[0]}", *(f"{low} to {high}" for low, high in pairwise(labels)), f"{labels[-1]} and up"]
    return dict(zip(keys, pairwise(edges), strict=True))


def _build_aggregation(facet: Facet, size: int) -> Json:
    if not facet.edges:
        return {"terms": {"field": facet.field, "size": size}}
    ranges = [{"key": key, "from": low, "to": high} for key, (low, high) in _get_ranges(facet).items()]
    return {"range": {"field": facet.field, "ranges": ranges}}


def _build_facet_filter(facet: Facet, keys: list[str]) -> Json:
    if not facet.edges:
        return {"terms": {facet.field: keys}}
    ranges = [bounds for key, bounds in _get_ranges(facet).items() if key in keys]
    return {"bool": {"should": [{"range": {facet.field: {"gte": low, "lt": high}}} for low, high in ranges]}}
