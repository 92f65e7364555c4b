"""The merge policy, and applying a background merge's result to the latest snapshot."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from .columns import NO_ORDINALS, Ordinals
from .documents.batch import DocumentBatch
from .schema import Schema
from .segments import Segment
from .snapshot import Snapshot

# A merge builds its output in memory, so it takes at most this many bytes of sources and vectors.
MAX_MERGE_BYTES = 3 << 30
_MAX_DELETED_RATIO = 0.2
_MIN_MERGE_SEGMENTS_BUSY = 6
_MIN_MERGE_SEGMENTS_LOADING = 64
_LARGE_SEGMENT_DOCS = 10_000
# A segment is merged once the newer segments together reach this ratio of its document count.
_BUSY_SIZE_RATIO, _BUSY_SIZE_RATIO_LARGE, _IDLE_SIZE_RATIO = 1, 8, 0.01


def find_merge_range(segments: Sequence[Segment], *, idle: bool, loading: bool = False) -> slice | None:
    """Return the slice of `segments` that should be merged, or None if no merge is due.

    Under continuous writes a document is rewritten a logarithmic number of times, and rarely during a bulk load.
    When `idle`, merging is aggressive, to minimize search latency.
    """
    min_segments = 2 if idle else _MIN_MERGE_SEGMENTS_LOADING if loading else _MIN_MERGE_SEGMENTS_BUSY
    doc_offsets = list(accumulate((segment.num_docs for segment in segments), initial=0))
    byte_offsets = list(accumulate(map(_estimate_live_bytes, segments), initial=0))
    for start, segment in enumerate(segments):
        end = max(start + 1, bisect_right(byte_offsets, byte_offsets[start] + MAX_MERGE_BYTES) - 1)
        if segment.num_docs < (1 - _MAX_DELETED_RATIO) * len(segment):
            return slice(start, end)
        size_ratio = (
            _IDLE_SIZE_RATIO
            if idle
            else _BUSY_SIZE_RATIO
            if segment.num_docs < _LARGE_SEGMENT_DOCS
            else _BUSY_SIZE_RATIO_LARGE
        )
        has_enough_segments = end - start >= min_segments or end < len(segments)
        if has_enough_segments and doc_offsets[end] - doc_offsets[start + 1] >= size_ratio * segment.num_docs:
            return slice(start, end)
    return None


def _estimate_live_bytes(segment: Segment) -> int:
    vector_bytes = 0 if segment.core.vectors is None else segment.core.vectors.matrix.nbytes
    return (segment.sources.values.nbytes + vector_bytes) * segment.num_docs // len(segment)


def apply_merge(snapshot: Snapshot, inputs: Sequence[Segment], output: Segment) -> Snapshot:
    """Replace `inputs` by `output`, reapplying the deletions and patches made to `inputs` during the merge."""
    current_by_core = {segment.core: segment for segment in snapshot.segments}
    for merge_input in inputs:
        current = current_by_core.get(merge_input.core)
        output = output.delete_docs(output.find_live_docs(_find_deleted_ordinals(merge_input, current))[1])
        if current is not None:
            output = _reapply_patches(snapshot.schema, output, merge_input, current)
    replacements = {segment.core: output for segment in inputs}
    segments = dict.fromkeys(replacements.get(segment.core, segment) for segment in snapshot.segments)
    return Snapshot(snapshot.schema, snapshot.sequence, list(segments), snapshot)


def _find_deleted_ordinals(merge_input: Segment, current: Segment | None) -> Ordinals:
    """`current` is None if all documents of the segment were deleted, which removes it from the snapshot."""
    if current is not None and current.live is merge_input.live:
        return NO_ORDINALS
    docs = merge_input.live_docs
    if current is not None and current.live is not None:
        docs = docs[~current.live[docs]]
    return merge_input.core.id_map.ordinals[docs]


def _reapply_patches(schema: Schema, output: Segment, merge_input: Segment, current: Segment) -> Segment:
    docs = [
        doc
        for doc, source in current.patched_sources.items()
        if merge_input.patched_sources.get(doc) is not source and (current.live is None or current.live[doc])
    ]
    if not docs:
        return output
    id_map = current.core.id_map
    ids = [id_map.ids.get_bytes(doc).decode() for doc in docs]
    batch = DocumentBatch.parse_documents(schema, ids, [current.patched_sources[doc] for doc in docs])
    rows, output_docs = output.find_live_docs(id_map.ordinals[docs])
    return output.patch_docs(output_docs, batch, rows.astype(np.int32))
