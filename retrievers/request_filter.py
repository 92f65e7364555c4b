"""The documents that a request may see. Words and values in its response come only from these."""

from collections.abc import Iterator

from ..index.columns import Mask
from ..index.segments import Segment
from ..index.snapshot import Snapshot
from .matches import intersect_masks
from .plan import Filter


class RequestFilter:
    """The live documents that pass `filter`, or all of them if it is None.

    It hashes by identity, so it is a cheap argument of a `ShardQuery`, however many values the filter lists.
    """

    def __init__(self, filter: Filter | None) -> None:
        self.filter = filter
        self._masks: dict[Snapshot, Mask] = {}

    def __reduce__(self) -> tuple[type[RequestFilter], tuple[Filter | None]]:
        """A remote shard computes its own mask."""
        return RequestFilter, (self.filter,)

    def get_mask(self, snapshot: Snapshot) -> Mask | None:
        """Return None if every document is accepted."""
        if self.filter is None:
            return snapshot.live
        if (mask := self._masks.get(snapshot)) is None:
            mask = self._masks[snapshot] = intersect_masks(snapshot.live, self.filter.get_mask(snapshot))
        return mask

    def iter_segments(self, snapshot: Snapshot) -> Iterator[tuple[Segment, Mask | None]]:
        """Yield each segment with its slice of the mask."""
        mask = None if self.filter is None else self.get_mask(snapshot)
        for start, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
            yield segment, segment.live if mask is None else mask[start : start + len(segment)]


NO_FILTER = RequestFilter(None)


def has_accepted_match(snapshot: Snapshot, request_filter: RequestFilter, condition: Filter) -> bool:
    """Whether a document that `request_filter` accepts matches `condition`."""
    return bool(intersect_masks(request_filter.get_mask(snapshot), condition.get_mask(snapshot)).any())
