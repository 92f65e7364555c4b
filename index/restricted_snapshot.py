"""The snapshot that a scoped key reads: other documents count as deleted, and hidden fields are not mapped.

Statistics, vocabularies and retrievers already ignore deleted documents, so no search feature knows about scopes.
"""

from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary, proxy

import numpy as np
from numpy.typing import NDArray

from .change_history import ChangeHistory
from .columns import Column, DocIds, Mask, Ordinals, make_readonly
from .schema import Schema
from .schema.field_visibility import SourceRedactor
from .schema.restricted_schema import RestrictedSchema
from .segments.segment import Segment, SegmentCore
from .snapshot import NestedObjects, Snapshot
from .vectors.segment_vectors import SegmentVectors


class _SegmentState(NamedTuple):
    """What one scope has computed for one segment. It outlives the writes that leave `live` unchanged."""

    live: Mask
    statistics_cache: dict[Any, Any]
    vectors: SegmentVectors | None


# Each is keyed by scope name.
_segment_states = WeakKeyDictionary[SegmentCore, dict[str, _SegmentState]]()
_histories = WeakKeyDictionary[ChangeHistory, dict[str, tuple[object, ChangeHistory]]]()


@dataclass(frozen=True, eq=False)
class _RestrictedSegment(Segment):
    redactor: SourceRedactor | None = None
    source_prefix: str = ""

    def get_source(self, doc: int) -> bytes:
        source = super().get_source(doc)
        return source if self.redactor is None else self.redactor.redact_source(source, self.source_prefix)


class RestrictedSnapshot(Snapshot):
    """It has the doc ids of `base` and shares its columns, so a segment may have no live document.

    `base` is referenced weakly, so that it can key a cache of these. The caller keeps it alive.
    """

    def __init__(
        self,
        base: Snapshot,
        restricted: RestrictedSchema,
        accept_docs: Mask | None,
        scope_name: str,
        restriction: object,
    ) -> None:
        """`restriction` compares equal between snapshots whose `accept_docs` come from the same filter."""
        schema = restricted.schema.get_scope(base.schema.path)
        super().__init__(schema, base.sequence)
        self._base = cast(Snapshot, proxy(base))
        self.restriction, self.doc_bases, self.max_doc = restriction, base.doc_bases, base.max_doc
        if accept_docs is None or base.live is None:
            self.live = base.live if accept_docs is None else accept_docs
        else:
            self.live = make_readonly(accept_docs & base.live)
        self.segments = tuple(
            _restrict_segment(
                segment,
                None if accept_docs is None or self.live is None else self.live[start : start + len(segment)],
                schema,
                restricted.redactor,
                scope_name,
            )
            for start, segment in zip(base.doc_bases, base.segments, strict=True)
        )
        self.num_docs = sum(segment.num_docs for segment in self.segments)
        self.history, self.change_count = _get_history(base.history, scope_name, restriction), base.change_count
        for path in schema.child_paths:
            objects = base.get_nested_objects(path)
            accept_objects = None if accept_docs is None else make_readonly(accept_docs[objects.parents])
            child = RestrictedSnapshot(objects.snapshot, restricted, accept_objects, scope_name, restriction)
            self._child_snapshots[path] = child
            self._nested_objects[path] = NestedObjects(child, objects.offsets, objects.parents)

    @cached_property
    def ordinals(self) -> Ordinals:
        return self._base.ordinals

    @cached_property
    def block_min_ordinals(self) -> Ordinals:
        return self._base.block_min_ordinals

    @cached_property
    def id_hashes(self) -> NDArray[np.uint64]:
        return self._base.id_hashes

    def get_column(self, name: str) -> Column:
        return self._base.get_column(self.schema.fields[name].name)  # a hidden field is a KeyError, as if unmapped

    def locate_values(self, name: str, docs: DocIds) -> tuple[Column, DocIds]:
        return self._base.locate_values(self.schema.fields[name].name, docs)

    def get_column_key(self, name: str) -> Hashable:
        return self._base.get_column_key(name)


def _restrict_segment(
    segment: Segment, live: Mask | None, schema: Schema, redactor: SourceRedactor | None, scope_name: str
) -> Segment:
    """`live` None keeps the segment's own."""
    core = segment.core
    live, statistics_cache, vectors = (
        (segment.live, segment.statistics_cache, core.vectors) if live is None else _get_state(core, live, scope_name)
    )
    columns = segment.columns
    if redactor is not None:
        columns = {name: column for name, column in columns.items() if name in schema.fields}
    return _RestrictedSegment(
        SegmentCore(core.id_map, core.postings, None if schema.embedding is None else vectors),
        columns,
        segment.sources,
        segment.patched_sources,
        live,
        statistics_cache=statistics_cache,
        redactor=redactor,
        source_prefix=schema.prefix,
    )


def _get_state(core: SegmentCore, live: Mask, scope_name: str) -> _SegmentState:
    states = _segment_states.setdefault(core, {})
    previous = states.get(scope_name)
    if previous is not None and np.array_equal(previous.live, live):
        return previous
    if previous is not None and not (live & ~previous.live).any():
        vectors = previous.vectors  # with their sum and their cached neighbours, as after any deletion
    else:
        vectors = None if core.vectors is None else core.vectors.select_docs(live)
    # A copy, since a slice would keep the mask of the whole snapshot alive.
    state = states[scope_name] = _SegmentState(make_readonly(live.copy()), {}, vectors)
    return state


def _get_history(base_history: ChangeHistory, scope_name: str, restriction: object) -> ChangeHistory:
    """A copy shares the list of changes, but not the cached function values, which may come from hidden fields."""
    histories = _histories.setdefault(base_history, {})
    if (entry := histories.get(scope_name)) is None or entry[0] != restriction:
        entry = histories[scope_name] = restriction, copy(base_history)
    return entry[1]
