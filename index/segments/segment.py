"""A segment: an immutable run of documents with their postings, vectors, columns and sources."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common import limits
from ..columns import (
    BaseColumn,
    Column,
    DocIds,
    IdMap,
    Mask,
    Ordinals,
    SparseColumn,
    StoredColumn,
    compact_column,
    compute_offsets,
    convert_values,
    expand_ranges,
    has_values,
    join_columns,
    make_readonly,
    mask_to_docs,
    patch_column,
    to_dense,
)
from ..documents.batch import DocumentBatch
from ..postings.inverted_index import ForwardIndex, Postings
from ..schema import Field, Schema
from ..vectors.segment_vectors import SegmentVectors

_POSITION_BITS = limits.MAX_NESTED_OBJECTS.bit_length()


class NestedCore(NamedTuple):
    """The objects at a nested path. Those of parent d are the documents `offsets[d]:offsets[d + 1]` of `core`."""

    offsets: NDArray[np.int64]
    core: SegmentCore


@dataclass(frozen=True, eq=False)
class SegmentCore:
    """The part of a segment that deletions and patches share. Only a change of text or vector invalidates it."""

    id_map: IdMap
    postings: Postings
    vectors: SegmentVectors | None
    nested: dict[str, NestedCore] = field(default_factory=dict)  # by child path; none without objects

    def build_lookup_tables(self) -> None:
        """Compute the cached properties eagerly, so that no search or write pays for them."""
        _ = self.id_map.hash_index, self.id_map.ordinal_order
        self._build_term_tables()

    def _build_term_tables(self) -> None:
        for _, core in self.nested.values():
            core._build_term_tables()
        _ = [
            (field_postings.term_ids, field_postings.forward_index.words.value_counts)
            for field_postings in self.postings.fields.values()
        ]


@dataclass(frozen=True, eq=False)
class Segment:
    """Deleting or patching documents returns a new Segment that shares everything else with this one.

    The objects at each nested path are the documents of a child segment, which is stored in its root's files.
    """

    core: SegmentCore
    columns: dict[str, StoredColumn]  # patches included
    sources: Column
    patched_sources: dict[int, bytes] = field(default_factory=dict)  # sources that are newer than `sources`
    live: Mask | None = None  # None: every document
    content_file: str | None = None
    values_file: str | None = None  # `sources`, and `columns` without the patches
    statistics_cache: dict[Any, Any] = field(default_factory=dict)  # valid for this core and live mask
    nested: dict[str, Segment] = field(default_factory=dict)  # with the cores of `core.nested`

    @classmethod
    def from_batch(cls, batch: DocumentBatch, ordinals: Ordinals, vectors: NDArray[np.float32] | None) -> Segment:
        id_map = IdMap.from_ids(batch.ids, ordinals)
        return cls._from_scope(batch, id_map, id_map, None if vectors is None else SegmentVectors.from_matrix(vectors))

    @classmethod
    def _from_scope(
        cls, batch: DocumentBatch, id_map: IdMap, root_id_map: IdMap, vectors: SegmentVectors | None
    ) -> Segment:
        """`root_id_map` has the id and ordinal of each row's root document."""
        children, nested_cores = {}, {}
        for path, (offsets, objects) in batch.nested.items():
            roots = root_id_map.take_docs(mask_to_docs(None, len(batch.ids)).repeat(np.diff(offsets)))
            children[path] = cls._from_scope(objects, _number_nested_objects(roots), roots, None)
            nested_cores[path] = NestedCore(make_readonly(offsets), children[path].core)
        core = SegmentCore(id_map, batch.build_postings(), vectors, nested_cores)
        return cls(core, dict(batch.columns), Column.from_bytes(batch.sources), nested=children)

    @classmethod
    def merge_segments(cls, schema: Schema, segments: Sequence[Segment]) -> Segment:
        """Return one segment with the live documents of `segments`, in order."""
        forward_indexes = {
            text_field: ForwardIndex.concatenate(
                [segment._drop_deleted(segment._get_forward_index(text_field.name)) for segment in segments]
            )
            for text_field in schema.text_fields
        }
        columns: dict[str, StoredColumn] = {
            name: compact_column(
                join_columns([segment._get_live_column(schema_field) for segment in segments])
            ).compact_vocabulary()
            for name, schema_field in schema.fields.items()
            if any(name in segment.columns for segment in segments)
        }
        id_map = IdMap.concatenate([segment._drop_deleted(segment.core.id_map) for segment in segments])
        sources = Column.concatenate([segment._drop_deleted(segment._build_patched_sources()) for segment in segments])
        vectors = SegmentVectors.merge_segments([(segment.core.vectors, segment.live_docs) for segment in segments])
        children, nested_cores = {}, {}
        for path in schema.child_paths:
            if parts := [segment.nested[path] for segment in segments if segment.has_nested_objects(path)]:
                counts = [segment.count_nested_objects(path)[segment.live_docs] for segment in segments]
                children[path] = cls.merge_segments(schema.get_scope(path), parts)
                offsets = make_readonly(compute_offsets(np.concatenate(counts)))
                nested_cores[path] = NestedCore(offsets, children[path].core)
        postings = Postings.from_forward_indexes(schema, forward_indexes)
        core = SegmentCore(id_map, postings, vectors, nested_cores)
        return cls(core, columns, sources, nested=children)

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def num_docs(self) -> int:
        """The number of live documents."""
        return len(self) if self.live is None else int(np.count_nonzero(self.live))

    @property
    def live_docs(self) -> DocIds:
        return mask_to_docs(self.live, len(self))

    def has_nested_objects(self, path: str) -> bool:
        """Whether a live document has an object at the child `path`."""
        return path in self.nested and self.nested[path].num_docs > 0

    def count_nested_objects(self, path: str) -> NDArray[np.int64]:
        """Return each document's number of objects at the child `path`; all 0 unless `has_nested_objects`."""
        return np.diff(self.core.nested[path].offsets) if self.has_nested_objects(path) else np.zeros(len(self), int)

    def get_source(self, doc: int) -> bytes:
        return self.patched_sources.get(doc) or self.sources.get_bytes(doc)

    def get_column(self, schema_field: Field) -> Column:
        return to_dense(self.get_stored_column(schema_field))

    def get_stored_column(self, schema_field: Field) -> StoredColumn:
        """Also for a field that was added, or widened to double, after this segment was built."""
        column, dtype = self.columns.get(schema_field.name), schema_field.dtype
        if column is None:
            return SparseColumn.create_empty(len(self), dtype)
        return convert_values(column, dtype) if schema_field.type == "double" else column

    def sum_live_vectors(self) -> tuple[NDArray[np.float64] | float, int]:
        """Return the sum and the count of the live vectors."""
        if self.core.vectors is None:
            return 0.0, 0
        if "vectors" not in self.statistics_cache:
            self.statistics_cache["vectors"] = self.core.vectors.sum_live_vectors(self.live)
        return self.statistics_cache["vectors"]

    def find_live_docs(self, ordinals: Ordinals) -> tuple[NDArray[np.intp], DocIds]:
        """Return the indices of the `ordinals` that are live in this segment, and their doc ids."""
        matched_indices, docs = self.core.id_map.find_by_ordinals(ordinals)
        return (
            (matched_indices, docs) if self.live is None else (matched_indices[self.live[docs]], docs[self.live[docs]])
        )

    def delete_docs(self, docs: DocIds) -> Segment:
        if not len(docs):
            return self
        live = np.ones(len(self), np.bool_) if self.live is None else self.live.copy()
        live[docs] = False
        statistics = {}
        if (vectors := self.core.vectors) is not None:
            # Updated incrementally, since recomputing it is linear in all deletions so far.
            vector_sum, count = self.sum_live_vectors()
            deleted_sum = vectors.matrix[docs].sum(axis=0, dtype=np.float64)
            statistics["vectors"] = vector_sum - deleted_sum, count - int(vectors.has_vector[docs].sum())
        children = {
            path: child.delete_docs(expand_ranges(self.core.nested[path].offsets, docs))
            for path, child in self.nested.items()
        }
        return replace(self, live=make_readonly(live), statistics_cache=statistics, nested=children)

    def patch_docs(
        self, docs: DocIds, batch: DocumentBatch, rows: DocIds, unchanged_paths: Container[str] | None = None
    ) -> Segment:
        """Return a segment in which `docs` have the values of `rows` of `batch`.

        Postings, vectors and the numbers of nested objects must be unchanged. Without `unchanged_paths`, each
        column is compared, so that an unchanged one keeps its caches.
        """
        if not len(docs):
            return self
        columns = dict(self.columns)
        for name, schema_field in batch.schema.fields.items():
            if schema_field.path not in (unchanged_paths or ()) and (name in columns or name in batch.columns):
                values = batch.columns.get(name) or Column.create_empty(len(batch.ids), schema_field.dtype)
                column, values = self.get_stored_column(schema_field), to_dense(values.take_docs(rows))
                is_unchanged = unchanged_paths is None and has_values(column, docs, values)
                columns[name] = column if is_unchanged else patch_column(column, docs, values)
        sources = {doc: batch.sources[row] for doc, row in zip(docs.tolist(), rows.tolist(), strict=True)}
        children = dict(self.nested)
        for path, (offsets, objects) in batch.nested.items():
            if path in children and path not in (unchanged_paths or ()):
                child_docs = expand_ranges(self.core.nested[path].offsets, docs)
                children[path] = children[path].patch_docs(child_docs, objects, expand_ranges(offsets, rows))
        return replace(self, columns=columns, patched_sources=self.patched_sources | sources, nested=children)

    def apply_patches(self) -> Segment:
        """Return a segment with `patched_sources` merged into the `sources` column."""
        if not self.patched_sources:
            return self
        columns = {name: compact_column(column).compact_vocabulary() for name, column in self.columns.items()}
        children = {path: child.apply_patches() for path, child in self.nested.items()}
        sources = self._build_patched_sources()
        return replace(self, columns=columns, sources=sources, patched_sources={}, values_file=None, nested=children)

    def _get_live_column(self, schema_field: Field) -> BaseColumn:
        column = compact_column(self.get_stored_column(schema_field))
        return column if self.live is None else column.take_docs(self.live_docs)

    def _drop_deleted[Part: (Column, IdMap, ForwardIndex)](self, part: Part) -> Part:
        return part if self.live is None else part.take_docs(self.live_docs)

    def _build_patched_sources(self) -> Column:
        docs = np.fromiter(self.patched_sources, np.int32, len(self.patched_sources))
        return (
            self.sources.splice_docs(docs, Column.from_bytes(list(self.patched_sources.values())))
            if len(docs)
            else self.sources
        )

    def _get_forward_index(self, field_name: str) -> ForwardIndex:
        postings = self.core.postings.fields.get(field_name)
        return ForwardIndex.create_empty(len(self)) if postings is None else postings.forward_index


def _number_nested_objects(roots: IdMap) -> IdMap:
    """Give each object an ordinal that orders it by its root's ordinal, then by its position in that document."""
    indices = np.arange(len(roots.ordinals))
    first_indices = np.maximum.accumulate(np.where(np.diff(roots.ordinals, prepend=-1) != 0, indices, 0))
    return IdMap(roots.ids, roots.hashes, make_readonly(roots.ordinals << _POSITION_BITS | indices - first_indices))
