"""Counts impressions and clicks by (query, product) pair and by context."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...common import InvalidRequest, check_deadline
from ...query.profiles import normalize_query_text
from ..metrics import Float64Array
from .searches import ClickedSearch

MAX_POSITION = 100  # deeper positions count as this one
_FLUSH_SIZE = 2**22  # impressions


class ClickTable(NamedTuple):
    """A context is a position, and whether a hit above it was clicked: 2 · (position − 1) + that flag."""

    texts: list[str]  # by query, as first typed
    search_counts: Float64Array  # by query
    pair_queries: NDArray[np.intp]  # ascending
    pair_products: list[str]
    impressions: csr_array  # pairs × contexts
    clicks: csr_array

    @classmethod
    def from_searches(cls, searches: Iterable[ClickedSearch]) -> ClickTable:
        builder = _TableBuilder()
        for search in searches:
            check_deadline()
            builder.add_search(search)
        return builder.build_table()

    @property
    def position_count(self) -> int:
        return len(self.impressions.sum(0)) // 2


def sum_by_position(context_values: Float64Array) -> Float64Array:
    return context_values.reshape(-1, 2).sum(1)


class _TableBuilder:
    def __init__(self) -> None:
        self._query_by_text: dict[str, int] = {}
        self._texts: list[str] = []
        self._search_counts: list[int] = []
        self._pairs_by_query: list[dict[str, int]] = []
        self._pair_count = 0
        # Rows of (pair, context, count, is clicked), which are summed into `_totals` in batches to bound the memory.
        self._rows = array("q")
        self._totals = [csr_array((0, 2 * MAX_POSITION)) for _ in range(2)]

    def add_search(self, search: ClickedSearch) -> None:
        if not search.hits or not (key := normalize_query_text(search.text)):
            return
        if (query := self._query_by_text.setdefault(key, len(self._texts))) == len(self._texts):
            self._texts.append(search.text)
            self._search_counts.append(0)
            self._pairs_by_query.append({})
        self._search_counts[query] += search.count
        pairs, clicked, has_click_above = self._pairs_by_query[query], set(search.clicked), False
        for position, product in zip(search.positions or range(1, len(search.hits) + 1), search.hits, strict=True):
            pair = pairs.setdefault(product, self._pair_count)
            self._pair_count += pair == self._pair_count
            is_clicked = product in clicked
            self._rows.extend((pair, 2 * min(position, MAX_POSITION) - 2 + has_click_above, search.count, is_clicked))
            has_click_above |= is_clicked
        if len(self._rows) >= _FLUSH_SIZE:
            self._flush_rows()

    def build_table(self) -> ClickTable:
        if not self._pair_count:
            raise InvalidRequest("[clicks] has no search with a text and hits")
        self._flush_rows()
        order = [pair for pairs in self._pairs_by_query for pair in pairs.values()]
        context_count = int(self._totals[0].indices.max()) // 2 * 2 + 2
        return ClickTable(
            self._texts,
            np.array(self._search_counts, np.float64),
            np.repeat(np.arange(len(self._texts)), list(map(len, self._pairs_by_query))),
            [product for pairs in self._pairs_by_query for product in pairs],
            *(totals[order][:, :context_count] for totals in self._totals),
        )

    def _flush_rows(self) -> None:
        pairs, contexts, counts, is_clicked = np.array(self._rows).reshape(-1, 4).T
        shape, self._rows = (self._pair_count, 2 * MAX_POSITION), array("q")
        for index, values in enumerate((counts, counts * is_clicked)):
            self._totals[index].resize(shape)
            self._totals[index] += csr_array((values.astype(np.float64), (pairs, contexts)), shape)
