"""A case-insensitive view of a keyword column. The stored values keep their spelling, for scripts and facet labels."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from .column import Column, compute_offsets, dictionary_encode, sort_unique


class FoldedColumn:
    def __init__(self, source: Column) -> None:
        # A reference to `source` itself would keep its cache entry alive.
        self._source = Column(source.offsets, source.values)
        self.folded_codes, self.vocabulary = dictionary_encode(list(map(str.casefold, source.vocabulary or ())))

    @cached_property
    def column(self) -> Column:
        """Each document's distinct folded values, in ascending order."""
        source = self._source
        codes = self.folded_codes.take(source.values)
        if source.is_single_valued or (np.diff(self.folded_codes) > 0).all():
            return Column(source.offsets, codes, self.vocabulary)
        pairs = sort_unique(np.repeat(np.arange(len(source)) << 32, source.value_counts) | codes)
        offsets = compute_offsets(np.bincount(pairs >> 32, minlength=len(source)))
        return Column(offsets, (pairs & 0xFFFFFFFF).astype(np.int32), self.vocabulary)


_folded_columns: WeakKeyDictionary[Column, FoldedColumn] = WeakKeyDictionary()


def fold_column(column: Column) -> FoldedColumn:
    if (folded := _folded_columns.get(column)) is None:
        folded = _folded_columns[column] = FoldedColumn(column)
    return folded
