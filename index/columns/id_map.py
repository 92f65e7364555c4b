"""Maps between a segment's doc ids, external ids and ordinals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from .column import Column, DocIds, make_readonly

Hashes = NDArray[np.uint64]
Ordinals = NDArray[np.int64]
NO_ORDINALS: Ordinals = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class IdMap:
    ids: Column  # UTF-8
    hashes: Hashes  # of the ids; binary-searched, since a dict would cost 100 bytes per id
    ordinals: Ordinals  # index-wide, assigned when an id is first indexed; they break score ties

    @classmethod
    def from_ids(cls, ids: Sequence[str], ordinals: Ordinals) -> IdMap:
        encoded = [doc_id.encode() for doc_id in ids]
        return cls(Column.from_bytes(encoded), hash_ids(encoded), make_readonly(ordinals))

    @classmethod
    def concatenate(cls, parts: Sequence[IdMap]) -> IdMap:
        hashes = np.concatenate([part.hashes for part in parts])
        ordinals = np.concatenate([part.ordinals for part in parts])
        return cls(Column.concatenate([part.ids for part in parts]), hashes, make_readonly(ordinals))

    def take_docs(self, docs: DocIds) -> IdMap:
        return IdMap(self.ids.take_docs(docs), self.hashes[docs], self.ordinals[docs])

    def find_by_hashes(self, hashes: Hashes) -> Iterator[tuple[int, int]]:
        """Yield (index into `hashes`, doc id) for each document with a matching hash. Fastest for sorted `hashes`."""
        sorted_hashes, docs = self.hash_index
        starts = sorted_hashes.searchsorted(hashes)
        matched_indices = (sorted_hashes.take(starts, mode="clip") == hashes).nonzero()[0]
        if not len(matched_indices):
            return
        ends = sorted_hashes.searchsorted(hashes[matched_indices], "right")
        for index, start, end in zip(
            matched_indices.tolist(), starts[matched_indices].tolist(), ends.tolist(), strict=True
        ):
            for position in range(start, end):
                yield index, docs.item(position)

    def find_by_ordinals(self, ordinals: Ordinals) -> tuple[NDArray[np.intp], DocIds]:
        """Return the indices of the `ordinals` that this segment contains, and their doc ids."""
        positions = self.ordinals.searchsorted(ordinals, sorter=self.ordinal_order)
        docs = self.ordinal_order.take(positions, mode="clip").astype(np.int32)
        matched_indices = (self.ordinals[docs] == ordinals).nonzero()[0]
        return matched_indices, docs[matched_indices]

    @cached_property
    def hash_index(self) -> tuple[Hashes, DocIds]:
        order = np.argsort(self.hashes)
        return self.hashes[order], order.astype(np.int32)

    @cached_property
    def ordinal_order(self) -> NDArray[np.intp]:
        return np.argsort(self.ordinals)


def hash_ids(ids: Sequence[bytes]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, ids), np.uint64, len(ids))
