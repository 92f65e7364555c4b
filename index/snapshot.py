"""An immutable view of an index at one sequence number. A search uses one snapshot throughout, without locks."""

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile

import numpy as np
from numpy.typing import NDArray

from ..common import NotFound
from .change_history import ChangeHistory
from .columns import (
    Column,
    DocIds,
    Mask,
    Ordinals,
    apply_patches,
    compute_offsets,
    expand_ranges,
    gather_values,
    hash_ids,
    is_sparse,
    join_columns,
    make_readonly,
    mask_to_docs,
    take_rows,
    to_dense,
)
from .documents.batch import DocumentBatch
from .schema import Schema
from .segments import Segment

ORDINAL_BLOCK_SIZE = 1024
# A search reads a sparse field through a dense copy. Only the newest copies are cached, within these two bounds.
_MAX_EXPANDED_ROWS = 2_000_000
_MIN_EXPANDED_COLUMNS = 16
# A snapshot reads a few rows of an outdated column this many times, and then copies the column to update it.
_MAX_PARTIAL_READS = 16
_DOCS_PER_PARTIALLY_READ_ROW = 64


@dataclass(frozen=True)
class SnapshotDelta:
    """The changes that one commit applies to a snapshot."""

    removed: Ordinals  # deleted, or replaced by `added`
    added: Segment | None = None
    patched: tuple[Ordinals, DocumentBatch] | None = None  # new values; text and vector are unchanged
    unchanged_paths: frozenset[str] | None = None  # source paths that no patch changes; None if unknown


@dataclass(frozen=True, eq=False)
class NestedObjects:
    """The objects at a nested path, as the documents of `snapshot`. Parent d has `offsets[d]:offsets[d + 1]`."""

    snapshot: Snapshot
    offsets: NDArray[np.int64]
    parents: DocIds  # by object, so ascending

    @classmethod
    def from_offsets(cls, snapshot: Snapshot, offsets: NDArray[np.int64]) -> NestedObjects:
        parents = mask_to_docs(None, len(offsets) - 1).repeat(np.diff(offsets))
        return cls(snapshot, make_readonly(offsets), make_readonly(parents))

    def get_children(self, parent_docs: DocIds) -> DocIds:
        return expand_ranges(self.offsets, parent_docs)

    def compute_child_offsets(self, parent_docs: DocIds) -> NDArray[np.int64]:
        """Return each parent's offset into `get_children(parent_docs)`, and then its length."""
        return compute_offsets(gather_values(self.offsets[1:], parent_docs) - gather_values(self.offsets, parent_docs))

    def get_parents(self, child_docs: DocIds) -> DocIds:
        return gather_values(self.parents, child_docs)


class Snapshot:
    """Doc ids are consecutive across the segments, and valid only within this snapshot."""

    def __init__(
        self,
        schema: Schema,
        sequence: int,
        segments: Sequence[Segment] = (),
        previous: Snapshot | None = None,
        patched_docs: Sequence[int] = (),
    ) -> None:
        """In the segments that it shares with `previous`, only `patched_docs` may have other values."""
        self.schema = schema
        self.field_types = schema.field_types
        self.sequence = sequence
        self.segments = tuple(segment for segment in segments if segment.num_docs)
        *self.doc_bases, self.max_doc = accumulate(map(len, self.segments), initial=0)
        self.num_docs = sum(segment.num_docs for segment in self.segments)
        self.cache_key = object()  # identifies this snapshot in a cache
        self._columns: dict[str, Column] = {}
        self._outdated_columns: dict[str, tuple[Column, int]] = {}  # each with the change count that it reflects
        self._partial_read_count = 0
        self._column_keys: dict[str, Hashable] = {}
        self.history, self.change_count = ChangeHistory(self.max_doc), 0
        self._child_snapshots = {
            path: Snapshot(
                schema.get_scope(path),
                sequence,
                [segment.nested[path] for segment in self.segments if path in segment.nested],
                previous and previous._child_snapshots.get(path),
                self._list_child_docs(path, patched_docs),
            )
            for path in schema.child_paths
        }
        self._nested_objects: dict[str, NestedObjects] = {}
        if previous is not None:
            self._continue_history(previous, patched_docs)
            self._inherit_caches(previous)

    def apply_changes(self, changes: SnapshotDelta, schema: Schema, sequence: int) -> Snapshot:
        segments, patched_docs, doc_base = [], [], 0
        for segment in self.segments:
            if len(changes.removed):
                segment = segment.delete_docs(segment.find_live_docs(changes.removed)[1])
            if changes.patched is not None:
                rows, docs = segment.find_live_docs(changes.patched[0])
                segment = segment.patch_docs(docs, changes.patched[1], rows.astype(np.int32), changes.unchanged_paths)
                patched_docs += (doc_base + docs).tolist()
            segments.append(segment)
            doc_base += len(segment) if segment.num_docs else 0
        return Snapshot(schema, sequence, [*segments, changes.added] if changes.added else segments, self, patched_docs)

    @cached_property
    def live(self) -> Mask | None:
        """None when every document is live."""
        if self.num_docs == self.max_doc:
            return None
        masks = [np.ones(len(segment), np.bool_) if segment.live is None else segment.live for segment in self.segments]
        return make_readonly(np.concatenate(masks))

    @cached_property
    def ordinals(self) -> Ordinals:
        parts = [segment.core.id_map.ordinals for segment in self.segments]
        return parts[0] if len(parts) == 1 else make_readonly(np.concatenate([np.empty(0, np.int64), *parts]))

    @cached_property
    def block_min_ordinals(self) -> Ordinals:
        """The minimum ordinal of each block of documents. These break most ties, and fit in the CPU cache."""
        return np.minimum.reduceat(self.ordinals, np.arange(0, self.max_doc, ORDINAL_BLOCK_SIZE))

    @cached_property
    def id_hashes(self) -> NDArray[np.uint64]:
        return np.concatenate([np.empty(0, np.uint64), *(segment.core.id_map.hashes for segment in self.segments)])

    @cached_property
    def vector_sum_and_count(self) -> tuple[NDArray[np.float64] | float, int]:
        """The sum and the number of the live vectors."""
        totals = [segment.sum_live_vectors() for segment in self.segments]
        return sum((total for total, _ in totals), 0.0), sum(count for _, count in totals)

    def get_column(self, name: str) -> Column:
        """Return a mapped field's values, including those of deleted documents."""
        if (column := self._columns.get(name)) is None:
            column = self._columns[name] = self._join_column(name)
            self._outdated_columns.pop(name, None)
            if is_sparse(len(column.values), self.max_doc):
                self._evict_expanded_columns()
        return column

    def locate_values(self, name: str, docs: DocIds) -> tuple[Column, DocIds]:
        """Return a column and its rows for `docs`. Unlike `get_column`, it is cheap for a few docs after a write."""
        if name in self._outdated_columns and 0 < len(docs) * _DOCS_PER_PARTIALLY_READ_ROW <= self.max_doc:
            self._partial_read_count += 1
            if self._partial_read_count <= _MAX_PARTIAL_READS:
                unique_docs, rows = np.unique(docs, return_inverse=True)
                return self._read_rows(name, unique_docs), rows.astype(np.int32)
        return self.get_column(name), docs

    def get_column_key(self, name: str) -> Hashable:
        """A cache key for a field's values in all segments, which does not require joining them."""
        if (key := self._column_keys.get(name)) is None:
            key = self._column_keys[name] = tuple(
                segment.columns[name].cache_key if name in segment.columns else len(segment)
                for segment in self.segments
            )
        return key

    def _join_column(self, name: str) -> Column:
        if (outdated := self._outdated_columns.get(name)) is not None:
            docs = self.history.get_changed_docs(outdated[1], self.change_count)
            return outdated[0].replace_docs(docs, self._read_rows(name, docs))
        field = self.schema.fields[name]
        parts = [apply_patches(segment.get_stored_column(field)) for segment in self.segments]
        return to_dense(join_columns(parts)) if parts else Column.create_empty(0, field.dtype)

    def _read_rows(self, name: str, docs: DocIds) -> Column:
        """`docs` are ascending, and not empty."""
        field, segment_docs = self.schema.fields[name], np.split(docs, docs.searchsorted(self.doc_bases[1:]))
        return Column.concatenate(
            [
                take_rows(segment.get_stored_column(field), part - doc_base)
                for doc_base, segment, part in zip(self.doc_bases, self.segments, segment_docs, strict=True)
                if len(part)
            ]
        )

    def _evict_expanded_columns(self) -> None:
        names = [name for name, column in self._columns.copy().items() if is_sparse(len(column.values), self.max_doc)]
        for name in names[: -max(_MIN_EXPANDED_COLUMNS, _MAX_EXPANDED_ROWS // self.max_doc)]:
            self._columns.pop(name, None)

    def get_nested_snapshot(self, path: str) -> Snapshot:
        """`path` is this snapshot's, or a nested path at any depth inside it."""
        snapshot = self
        for level in self.schema.nested_paths.list_levels(self.schema.path, path):
            snapshot = snapshot._child_snapshots[level]
        return snapshot

    def get_nested_objects(self, path: str) -> NestedObjects:
        """Join the objects at `path`, at any depth, to this snapshot's documents."""
        if (objects := self._nested_objects.get(path)) is None:
            if path in self._child_snapshots:
                counts = [segment.count_nested_objects(path) for segment in self.segments]
                offsets = compute_offsets(np.concatenate([np.empty(0, np.int64), *counts]))
            else:
                outer = self.get_nested_objects(self.schema.nested_paths[path].parent_path)
                offsets = outer.snapshot.get_nested_objects(path).offsets[outer.offsets]
            objects = self._nested_objects[path] = NestedObjects.from_offsets(self.get_nested_snapshot(path), offsets)
        return objects

    def locate_doc(self, doc: int) -> tuple[Segment, int]:
        """Return the segment of `doc`, and its segment-local doc id."""
        index = bisect_right(self.doc_bases, doc) - 1
        return self.segments[index], doc - self.doc_bases[index]

    def get_id(self, doc: int) -> str:
        segment, local_doc = self.locate_doc(doc)
        return segment.core.id_map.ids.get_bytes(local_doc).decode()

    def get_source(self, doc: int) -> bytes:
        segment, local_doc = self.locate_doc(doc)
        return segment.get_source(local_doc)

    def get_vector(self, doc: int) -> NDArray[np.float32] | None:
        segment, local_doc = self.locate_doc(doc)
        vectors = segment.core.vectors
        return vectors.matrix[local_doc] if vectors is not None and vectors.has_vector[local_doc] else None

    def find_docs_by_ids(self, ids: Sequence[str]) -> dict[str, int]:
        """Map each of `ids` that has a live document to its doc id."""
        encoded = [doc_id.encode(errors="replace") for doc_id in ids]
        hashes = hash_ids(encoded)
        order = hashes.argsort()
        hashes, docs_by_id = hashes[order], {}
        for doc_base, segment in zip(self.doc_bases, self.segments, strict=True):
            id_map = segment.core.id_map
            for hash_position, doc in id_map.find_by_hashes(hashes):
                index = order.item(hash_position)
                if (segment.live is None or segment.live[doc]) and id_map.ids.get_bytes(doc) == encoded[index]:
                    docs_by_id[ids[index]] = doc_base + doc
        return docs_by_id

    def get_doc_by_id(self, doc_id: str) -> int:
        if (doc := self.find_docs_by_ids([doc_id]).get(doc_id)) is None:
            raise NotFound(f"no such document [{doc_id}]")
        return doc

    def get_live_docs(self) -> DocIds:
        return mask_to_docs(self.live, self.max_doc)

    def _list_child_docs(self, path: str, docs: Sequence[int]) -> list[int]:
        """Return the doc ids, in the child snapshot, of the objects of `docs`. It does not join the segments."""
        doc_array, child_docs, child_base = np.array(docs, np.int32), [], 0
        for doc_base, segment in zip(self.doc_bases, self.segments, strict=True):
            if len(docs) and segment.has_nested_objects(path):
                local_docs = doc_array[(doc_array >= doc_base) & (doc_array < doc_base + len(segment))] - doc_base
                child_docs += (expand_ranges(segment.core.nested[path].offsets, local_docs) + child_base).tolist()
                child_base += len(segment.nested[path])
        return child_docs

    def _continue_history(self, previous: Snapshot, patched_docs: Sequence[int]) -> None:
        """All doc ids from the first segment that differs count as changed."""
        pairs = zip(self.segments, previous.segments, strict=False)
        shared_count = sum(len(new) for new, _ in takewhile(lambda pair: pair[0].core is pair[1].core, pairs))
        changes = [doc for doc in patched_docs if doc < shared_count], range(shared_count, self.max_doc)
        if self.schema is previous.schema and (
            (change_count := previous.history.try_append(previous.change_count, changes)) is not None
        ):
            self.history, self.change_count = previous.history, change_count

    def _inherit_caches(self, previous: Snapshot) -> None:
        """Reuse the concatenated arrays that the write did not change, and keep the others for an update."""
        if [segment.core for segment in self.segments] != [segment.core for segment in previous.segments]:
            return
        for path, objects in previous._nested_objects.copy().items():
            # A child segment leaves its snapshot once all its objects are deleted, which shifts the doc ids.
            if (nested := self.get_nested_snapshot(path)).max_doc == objects.snapshot.max_doc:
                self._nested_objects[path] = NestedObjects(nested, objects.offsets, objects.parents)
        pairs = list(zip(self.segments, previous.segments, strict=True))
        if is_same_history := self.history is previous.history:
            self._outdated_columns = previous._outdated_columns.copy()
        is_patched = is_same_history and self.change_count > previous.change_count
        for name, column in previous._columns.copy().items():
            is_unchanged = all(new.columns.get(name) is old.columns.get(name) for new, old in pairs)
            if is_unchanged and self.field_types.get(name) == previous.field_types[name]:
                self._columns[name] = column
                self._outdated_columns.pop(name, None)
            elif is_patched and not is_sparse(len(column.values), self.max_doc):
                self._outdated_columns[name] = column, previous.change_count
        inherited_properties = [
            "ordinals",
            "block_min_ordinals",
            "id_hashes",
            *(["live"] if self.num_docs == previous.num_docs else []),
        ]
        self.__dict__.update(
            {name: previous.__dict__[name] for name in inherited_properties if name in previous.__dict__}
        )
