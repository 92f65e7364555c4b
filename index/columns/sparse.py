"""Column layouts whose cost depends on the values present or changed, not on the number of documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .column import Column, DocIds, Mask, compute_offsets, mask_to_docs

_MAX_DOCUMENTS_PER_DENSE_ROW = 8


@dataclass(frozen=True, eq=False)
class SparseColumn:
    """Document `docs[i]` has the values `rows[i]`, and the others have none."""

    size: int
    docs: DocIds  # ascending
    rows: Column

    @classmethod
    def create_empty(cls, size: int, dtype: DTypeLike) -> SparseColumn:
        return cls(size, np.empty(0, np.int32), Column.from_rows([], dtype))

    def __len__(self) -> int:
        return self.size

    @cached_property
    def cache_key(self) -> object:
        return object()

    @property
    def values(self) -> NDArray[Any]:
        return self.rows.values

    @property
    def vocabulary(self) -> list[str] | None:
        return self.rows.vocabulary

    @property
    def value_counts(self) -> NDArray[np.int32]:
        """One element for each of the `size` documents, so it is not cached."""
        sizes = np.zeros(self.size, np.int32)
        sizes[self.docs] = self.rows.value_counts
        return sizes

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Not cached, like `value_counts`."""
        return compute_offsets(self.value_counts)

    def find_rows(self, docs: DocIds) -> tuple[DocIds, Mask]:
        """Each document's index in `rows`, and whether it has a row."""
        indexes = self.docs.searchsorted(docs).astype(np.int32)
        found = self.docs.take(indexes, mode="clip") == docs if len(self.docs) else np.zeros(len(docs), np.bool_)
        return indexes, found

    def take_docs(self, docs: DocIds) -> SparseColumn:
        indexes, found = self.find_rows(docs)
        return SparseColumn(len(docs), mask_to_docs(found, len(docs)), self.rows.take_docs(indexes[found]))

    def compact_vocabulary(self) -> SparseColumn:
        return SparseColumn(self.size, self.docs, self.rows.compact_vocabulary())

    def replace_rows(self, docs: DocIds, replacement: Column) -> SparseColumn:
        """Return a column in which each of `docs` has a row, even if its replacement is empty."""
        all_docs = np.concatenate([self.docs, docs], dtype=np.int32)
        indexes, found = self.find_rows(docs)
        kept = np.delete(np.arange(len(all_docs), dtype=np.int32), indexes[found])
        order = kept[all_docs[kept].argsort(kind="stable")]
        return SparseColumn(
            self.size,
            all_docs[order],
            Column.concatenate([self.rows, replacement]).take_docs(order).compact_vocabulary(),
        )


type BaseColumn = Column | SparseColumn


@dataclass(frozen=True, eq=False)
class PatchedColumn:
    """A column and its updates. They are separate so that an update does not copy the column."""

    base: BaseColumn
    patches: SparseColumn  # a row here, even an empty one, overrides the base

    @cached_property
    def cache_key(self) -> object:
        return object()


type StoredColumn = BaseColumn | PatchedColumn


def is_sparse(row_count: int, size: int) -> bool:
    return row_count * _MAX_DOCUMENTS_PER_DENSE_ROW < size


def to_dense(column: StoredColumn) -> Column:
    if isinstance(column, PatchedColumn):
        return to_dense(column.base).replace_docs(column.patches.docs, column.patches.rows)
    return column if isinstance(column, Column) else Column(column.offsets, column.values, column.vocabulary)


def to_sparse(column: BaseColumn) -> SparseColumn:
    if isinstance(column, SparseColumn):
        return column
    docs = mask_to_docs(column.has_value, len(column))
    offsets = np.append(column.offsets[docs], len(column.values))
    return SparseColumn(len(column), docs, Column(offsets, column.values, column.vocabulary))


def apply_patches(column: StoredColumn) -> BaseColumn:
    if not isinstance(column, PatchedColumn):
        return column
    base, patches = column.base, column.patches
    return to_dense(column) if isinstance(base, Column) else base.replace_rows(patches.docs, patches.rows)


def take_rows(column: StoredColumn, docs: DocIds) -> Column:
    """Return the current values of `docs`, without applying the other patches."""
    rows = to_dense(get_base(column).take_docs(docs)).compact_vocabulary()
    if not isinstance(column, PatchedColumn):
        return rows
    patch_rows, is_patched = column.patches.find_rows(docs)
    patches = column.patches.rows.take_docs(patch_rows[is_patched]).compact_vocabulary()
    return rows.replace_docs(mask_to_docs(is_patched, len(docs)), patches)


def convert_values[Layout: StoredColumn](column: Layout, dtype: DTypeLike) -> Layout:
    """Return `column` itself if its values have `dtype`."""
    if get_base(column).values.dtype == dtype:
        return column
    if isinstance(column, PatchedColumn):
        return replace(column, base=convert_values(column.base, dtype), patches=convert_values(column.patches, dtype))
    if isinstance(column, SparseColumn):
        return replace(column, rows=convert_values(column.rows, dtype))
    return replace(column, values=column.values.astype(dtype))


def compact_column(column: StoredColumn) -> BaseColumn:
    """Apply any patches, and choose the layout by the fraction of documents that have a value."""
    column = apply_patches(column)
    if isinstance(column, Column):
        row_count = np.count_nonzero(column.offsets[1:] != column.offsets[:-1])
        return to_sparse(column) if is_sparse(int(row_count), len(column)) else column
    if not column.rows.has_value.all():
        nonempty = to_sparse(column.rows)
        column = SparseColumn(column.size, column.docs[nonempty.docs], nonempty.rows)
    return column if is_sparse(len(column.docs), column.size) else to_dense(column)


def _join_sparse(parts: Sequence[SparseColumn]) -> SparseColumn:
    *starts, size = accumulate(map(len, parts), initial=0)
    docs = np.concatenate([part.docs + start for part, start in zip(parts, starts, strict=True)])
    return SparseColumn(size, docs, Column.concatenate([part.rows for part in parts]))


def join_columns(parts: Sequence[BaseColumn]) -> BaseColumn:
    """Concatenate `parts`, in the sparse layout if few documents have a value."""
    if len(parts) == 1:
        return parts[0]
    max_row_count = sum(len(part if isinstance(part, Column) else part.docs) for part in parts)
    if is_sparse(max_row_count, sum(map(len, parts))):
        return _join_sparse(list(map(to_sparse, parts)))
    return Column.concatenate(list(map(to_dense, parts)))


def get_base(column: StoredColumn) -> BaseColumn:
    return column.base if isinstance(column, PatchedColumn) else column


def count_values(column: StoredColumn, live: Mask | None) -> int:
    """The number of values in the documents of `live`, or in all if it is None."""
    if isinstance(column, PatchedColumn):
        docs = column.patches.docs
        overridden = column.base.take_docs(docs if live is None else docs[live[docs]])
        return count_values(column.base, live) - len(overridden.values) + count_values(column.patches, live)
    if live is None:
        return len(column.values)
    if isinstance(column, SparseColumn):
        return count_values(column.rows, live[column.docs])
    return len(column.values) - int(column.value_counts[~live].sum())


def list_layers(column: StoredColumn) -> list[Column]:
    """Return the columns whose vocabularies together contain every string of `column`."""
    layers = (column.base, column.patches) if isinstance(column, PatchedColumn) else (column,)
    return [layer if isinstance(layer, Column) else layer.rows for layer in layers]


def locate_rows(column: BaseColumn, docs: DocIds) -> tuple[Column, DocIds]:
    """Return a dense column and its row indices for `docs`, all of which must have a value."""
    return (column, docs) if isinstance(column, Column) else (column.rows, column.find_rows(docs)[0])


def patch_column(column: StoredColumn, docs: DocIds, replacement: Column) -> PatchedColumn:
    """Return a column in which `docs` have the replacement's values."""
    if isinstance(column, PatchedColumn):
        return PatchedColumn(column.base, column.patches.replace_rows(docs, replacement))
    no_patches = SparseColumn(len(column), docs[:0], replacement.take_docs(docs[:0]))
    return PatchedColumn(column, no_patches.replace_rows(docs, replacement))


def has_values(column: StoredColumn, docs: DocIds, expected: Column) -> bool:
    if isinstance(column, PatchedColumn):
        is_patched = column.patches.find_rows(docs)[1]
        return all(
            has_values(layer, docs[selected], expected.take_docs(mask_to_docs(selected, len(docs))))
            for layer, selected in ((column.patches, is_patched), (column.base, ~is_patched))
        )
    actual = to_dense(column.take_docs(docs))
    same_shape = np.array_equal(actual.offsets, expected.offsets)
    return same_shape and np.array_equal(actual.values, actual.encode_values(expected))
