"""Multi-valued columns (doc values), stored as an offsets array and a values array."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, compress, repeat
from math import prod
from operator import ne
from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import DTypeLike, NDArray
from xxhash import xxh3_64_intdigest

from ...common.gil import acquire_gil, release_gil
from ...query.queries import MultiValueMode

DocIds = NDArray[np.int32]
Mask = NDArray[np.bool_]

_BLOCK_SIZE = 32_768
_RANGE_STEP = 8


@dataclass(frozen=True, eq=False)
class Column:
    """Document d's values are `values[offsets[d]:offsets[d + 1]]`. Immutable.

    Integers, booleans and dates (epoch milliseconds) are int64, other numbers float64, and points rows of
    (latitude, longitude). Strings are int32 codes into the sorted `vocabulary`, so code order is string order.
    The columns of a schema's fields hold each document's values in ascending order, as Elasticsearch's do.
    """

    offsets: NDArray[np.int64]
    values: NDArray[Any]
    vocabulary: list[str] | None = None

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[Any]], dtype: DTypeLike) -> Column:
        """`dtype` is `str` for a dictionary-encoded string column."""
        offsets = compute_offsets(np.fromiter(map(len, rows), np.int64, len(rows)))
        flat_values = list(chain.from_iterable(rows))
        if dtype is not str:
            return cls(offsets, np.fromiter(flat_values, dtype, len(flat_values)))
        return cls(offsets, *dictionary_encode(flat_values))

    @classmethod
    def create_empty(cls, doc_count: int, dtype: DTypeLike) -> Column:
        """Return a column of `doc_count` documents without values."""
        template = cls.from_rows([], dtype)
        return cls(np.zeros(doc_count + 1, np.int64), template.values, template.vocabulary)

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes]) -> Column:
        offsets = compute_offsets(np.fromiter(map(len, rows), np.int64, len(rows)))
        return cls(offsets, np.frombuffer(b"".join(rows), np.uint8))

    @classmethod
    def concatenate(cls, parts: Sequence[Column]) -> Column:
        if len(parts) == 1:
            return parts[0]
        offsets, start = np.zeros(sum(map(len, parts)) + 1, np.int64), 0
        for part in parts:
            np.add(part.offsets[1:], offsets[start], out=offsets[start + 1 : start + 1 + len(part)])
            start += len(part)
        if parts[0].vocabulary is None:
            return cls(offsets, np.concatenate([part.values for part in parts]))
        vocabulary, code_maps = _merge_vocabularies([part.vocabulary or [] for part in parts])
        values = [
            part.values if part.vocabulary is vocabulary else code_map.take(part.values)
            for part, code_map in zip(parts, code_maps, strict=True)
        ]
        return cls(offsets, np.concatenate(values), vocabulary)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, doc: int) -> NDArray[Any]:
        return self.values[self.offsets[doc] : self.offsets[doc + 1]]

    def get_bytes(self, doc: int) -> bytes:
        offsets, values = self._buffers
        return values[offsets[doc] : offsets[doc + 1]].tobytes()

    @cached_property
    def _buffers(self) -> tuple[memoryview, memoryview]:
        return self.offsets.data, self.values.data

    @cached_property
    def cache_key(self) -> object:
        """Identifies this column in a cache without keeping its arrays alive."""
        return object()

    @cached_property
    def value_counts(self) -> NDArray[np.int32]:
        """The number of values of each document."""
        return np.subtract(self.offsets[1:], self.offsets[:-1], dtype=np.int32)

    @cached_property
    def has_value(self) -> Mask:
        """Whether each document has a value."""
        return self.value_counts > 0

    @cached_property
    def is_dense(self) -> bool:
        """Whether every document has exactly one value, so that `values[d]` is document d's."""
        return len(self.values) == len(self) and bool(self.has_value.all())

    @cached_property
    def is_single_valued(self) -> bool:
        return bool(self.value_counts.max(initial=0) <= 1)

    def get_first_values(self, docs: DocIds) -> tuple[NDArray[Any], Mask]:
        """Return each document's first value, and a mask of those that have one. Missing values are arbitrary."""
        has_value = np.ones(len(docs), np.bool_) if self.is_dense else gather_values(self.has_value, docs)
        return gather_values(self._first_values, docs), has_value

    @cached_property
    def _first_values(self) -> NDArray[Any]:
        """Indexed by document, so that reading one costs a single cache miss."""
        if not len(self.values):
            return np.zeros((len(self), *self.values.shape[1:]), self.values.dtype)
        return self.values if self.is_dense else self.values.take(self.offsets[:-1], axis=0, mode="clip")

    def get_doubles(self, docs: DocIds, missing: float) -> NDArray[np.float64]:
        """Return each document's first value as a double, or `missing`, in a new array."""
        return _gather_doubles(self._first_doubles, make_readonly(docs), float(missing))

    @cached_property
    def _first_doubles(self) -> NDArray[np.float64]:
        """NaN marks a missing value, which avoids a second cache miss in `has_value`."""
        if self.is_dense:
            return make_readonly(self.values.astype(np.float64, copy=False))
        return make_readonly(
            _extract_first_doubles(
                make_readonly(self.offsets), make_readonly(self.values.astype(np.float64, copy=False))
            )
        )

    def reduce_values(self, values: NDArray[Any], mode: MultiValueMode) -> NDArray[Any]:
        """Reduce `values`, which is parallel to `self.values`, to one number per document; 0 if it has none."""
        has_value = self.has_value
        reduce = {"min": np.minimum, "max": np.maximum}.get(mode, np.add).reduceat
        reduced = np.zeros(len(self), values.dtype)
        reduced[has_value] = reduce(values, self.offsets[:-1][has_value])
        return reduced / np.maximum(self.value_counts, 1) if mode == "avg" else reduced

    def hash_first_values(self, docs: DocIds) -> NDArray[np.uint64]:
        """Return a segment-independent hash of each document's first value; 0 if it has none."""
        values, has_value = self.get_first_values(docs)
        if self.vocabulary:
            codes, inverse = np.unique(values, return_inverse=True)
            texts = (self.vocabulary[code].encode() for code in codes.tolist())
            return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64)[inverse] * has_value
        return values.astype(np.float64).view(np.uint64) * has_value

    def take_docs(self, docs: DocIds) -> Column:
        """Return a column of only `docs`, in that order."""
        offsets = compute_offsets(self.value_counts.take(docs))
        values = np.empty((offsets[-1], *self.values.shape[1:]), self.values.dtype)
        row_bytes = self.values.itemsize * prod(self.values.shape[1:])
        _copy_runs(
            _view_as_bytes(self.values), make_readonly(self.offsets), docs, row_bytes, values.reshape(-1).view(np.uint8)
        )
        return Column(offsets, values, self.vocabulary)

    def replace_docs(self, docs: DocIds, replacement: Column) -> Column:
        """Return a column in which `docs` have the values of `replacement`, or `self` if nothing changes."""
        current = self.take_docs(docs)
        if np.array_equal(current.offsets, replacement.offsets):
            values = self.encode_values(replacement)
            if np.array_equal(current.values, values):
                return self
            if self.vocabulary is None or values.min() >= 0:
                return self._overwrite_values(docs, current, values)
        return self.splice_docs(docs, replacement)

    def encode_values(self, other: Column) -> NDArray[Any]:
        """The values of `other`, with strings as codes in this column's vocabulary, or -1 where it lacks them."""
        if other.vocabulary is None:
            return other.values
        return np.array([find_sorted_index(self.vocabulary or [], text) for text in other.vocabulary], np.int32)[
            other.values
        ]

    def splice_docs(self, docs: DocIds, replacement: Column) -> Column:
        """The general case of `replace_docs`. It copies the values between two of `docs` as one run."""
        order = docs.argsort()
        edges = np.column_stack([self.offsets[docs[order]], self.offsets[docs[order] + 1]]).ravel()
        # Even runs are kept, and odd ones are replaced.
        runs = Column(np.concatenate([[0], edges, self.offsets[-1:]]), self.values, self.vocabulary)
        selected_runs = np.arange(len(runs), dtype=np.int32)
        selected_runs[1::2] = len(runs) + order
        result = Column.concatenate([runs, replacement]).take_docs(selected_runs)
        sizes = self.value_counts.copy()
        sizes[docs] = replacement.value_counts
        return Column(compute_offsets(sizes), result.values, result.vocabulary)

    def _overwrite_values(self, docs: DocIds, current: Column, values: NDArray[Any]) -> Column:
        shifts = np.repeat(self.offsets[docs] - current.offsets[:-1], current.value_counts)
        updated = self.values.copy()
        updated[shifts + np.arange(len(values))] = values
        return self.replace_values(updated)

    def replace_values(self, values: NDArray[Any]) -> Column:
        """Reuse the offsets and the cached properties derived from them, which the next search would recompute."""
        column = Column(self.offsets, values, self.vocabulary)
        column.__dict__.update(
            {name: getattr(self, name) for name in ("value_counts", "has_value", "is_dense", "is_single_valued")}
        )
        return column

    def compact_vocabulary(self) -> Column:
        """Drop the vocabulary entries that no document references."""
        if self.vocabulary is None:
            return self
        is_used = np.zeros(len(self.vocabulary), np.bool_)
        is_used[self.values] = True
        if is_used.all():
            return self
        code_map = (np.cumsum(is_used) - 1).astype(np.int32)
        return Column(self.offsets, code_map[self.values], list(compress(self.vocabulary, is_used.tolist())))


def compute_offsets(sizes: NDArray[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def expand_ranges(offsets: NDArray[np.int64], docs: DocIds) -> DocIds:
    """Return the concatenation of `range(offsets[doc], offsets[doc + 1])` for each of `docs`."""
    return _expand_ranges(make_readonly(offsets), make_readonly(docs.astype(np.int32, copy=False)))


def dictionary_encode(strings: Sequence[str]) -> tuple[NDArray[np.int32], list[str]]:
    """Return each string's code and the sorted vocabulary. Fastest if `strings` is nearly sorted."""
    codes = dict.fromkeys(strings, 0)
    vocabulary = sorted(codes)
    codes.update(zip(vocabulary, range(len(vocabulary)), strict=True))
    return np.fromiter(map(codes.__getitem__, strings), np.int32, len(strings)), vocabulary


def encode_vocabulary(strings: Sequence[str]) -> tuple[NDArray[np.int32], list[str]]:
    """As `dictionary_encode`, without hashing: faster if `strings` is nearly sorted and has few duplicates."""
    order = sorted(range(len(strings)), key=strings.__getitem__)
    ordered = list(map(strings.__getitem__, order))
    is_new = bytes(map(ne, ordered, [None, *ordered], strict=False))
    codes = np.empty(len(order), np.int32)
    codes[np.fromiter(order, np.intp, len(order))] = np.frombuffer(is_new, np.uint8).cumsum(dtype=np.int32) - 1
    return codes, list(compress(ordered, is_new))


def sort_unique(values: NDArray[Any]) -> NDArray[Any]:
    """`np.unique` uses a hash table, which is several times slower."""
    sorted_values = np.sort(values)
    return np.concatenate([sorted_values[:1], sorted_values[1:][sorted_values[1:] != sorted_values[:-1]]])


def gather_values(values: NDArray[Any], docs: DocIds) -> NDArray[Any]:
    """Return `values[docs]` in half the time: without bounds checks, more cache misses overlap."""
    return (
        values.take(docs, axis=0) if values.ndim > 1 else _gather_unchecked(make_readonly(values), make_readonly(docs))
    )


def split_into_blocks(count: int) -> list[slice]:
    """Return slices small enough that NumPy's temporaries for one stay in the CPU cache."""
    return [slice(start, start + _BLOCK_SIZE) for start in range(0, count, _BLOCK_SIZE)]


def mask_to_docs(mask: Mask | None, max_doc: int) -> DocIds:
    """A `mask` of None selects all `max_doc` documents."""
    if mask is None or (count := np.count_nonzero(mask)) == max_doc:
        return np.arange(max_doc, dtype=np.int32)
    bitmap, docs = np.zeros(max_doc // 64 + 1, np.uint64), np.empty(count + 1, np.int32)
    bitmap.view(np.uint8)[: -(-max_doc // 8)] = np.packbits(mask, bitorder="little")
    return docs[: drain_bitmap(bitmap, docs)]


def find_sorted_index(vocabulary: list[str], text: str) -> int:
    """Return the index of `text` in the sorted `vocabulary`, or -1."""
    position = bisect_left(vocabulary, text)
    return position if position < len(vocabulary) and vocabulary[position] == text else -1


def make_readonly(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view. Numba compiles separately for writable arrays, so all must match the mapped ones."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.setflags(write=False)
    return view


def _view_as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    return make_readonly(np.ascontiguousarray(values).reshape(-1).view(np.uint8))


def _merge_vocabularies(vocabularies: list[list[str]]) -> tuple[list[str], list[NDArray[np.int32]]]:
    """Return the sorted union and each vocabulary's codes in it. Only the smaller ones are searched per string."""
    largest = max(vocabularies, key=len)
    smaller = [() if vocabulary is largest else vocabulary for vocabulary in vocabularies]
    other_codes, others = dictionary_encode(list(chain.from_iterable(smaller)))
    insertion_points = list(map(bisect_left, repeat(largest), others))
    is_new = [
        insertion_point == len(largest) or largest[insertion_point] != text
        for insertion_point, text in zip(insertion_points, others, strict=True)
    ]
    union = sorted([*largest, *compress(others, is_new)]) if any(is_new) else largest
    is_added = np.array(is_new, np.bool_)
    codes = (np.array(insertion_points, np.int64) + is_added.cumsum() - is_added).astype(np.int32)
    largest_codes = np.delete(np.arange(len(union), dtype=np.int32), codes[is_added])
    starts = accumulate(map(len, smaller), initial=0)
    return union, [
        largest_codes if vocabulary is largest else codes[other_codes[start : start + len(vocabulary)]]
        for vocabulary, start in zip(vocabularies, starts, strict=False)
    ]


@njit(nogil=True, cache=True)
def _copy_runs(
    source: NDArray[np.uint8], offsets: NDArray[np.int64], docs: DocIds, row_bytes: int, target: NDArray[np.uint8]
) -> None:
    target_offset = 0
    for doc in docs:
        run = source[offsets[doc] * row_bytes : offsets[doc + 1] * row_bytes]
        target_run = target[target_offset : target_offset + len(run)]
        for byte in range(len(run)):
            target_run[byte] = run[byte]
        target_offset += len(run)


@njit(nogil=True, cache=True)
def _expand_ranges(offsets: NDArray[np.int64], docs: DocIds) -> DocIds:
    total = 0
    for doc in docs:
        total += offsets[doc + 1] - offsets[doc]
    result, position = np.empty(total + _RANGE_STEP, np.int32), 0
    for doc in docs:
        start, count = offsets[doc], offsets[doc + 1] - offsets[doc]
        for step in range(_RANGE_STEP):  # fixed trip count, which the next range overwrites: no misprediction
            result[np.uint64(position + step)] = start + step
        for step in range(_RANGE_STEP, count):
            result[np.uint64(position + step)] = start + step
        position += count
    return result[:total]


@njit(nogil=True, cache=True)
def _extract_first_doubles(offsets: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    doubles = np.full(len(offsets) - 1, np.nan)
    for doc in range(len(doubles) if len(values) else 0):
        first = values[np.uint64(min(offsets[doc], len(values) - 1))]  # unconditional read avoids a branch
        doubles[doc] = first if offsets[doc] < offsets[doc + 1] else np.nan
    return doubles


@njit(nogil=True, cache=True)
def _gather_doubles(doubles: NDArray[np.float64], docs: DocIds, missing: float) -> NDArray[np.float64]:
    result = np.empty(len(docs))
    for index in range(len(docs)):
        value = doubles[np.uint32(docs[index])]
        result[index] = missing if np.isnan(value) else value
    return result


@njit(cache=True)
def _gather_unchecked(values: NDArray[Any], docs: DocIds) -> NDArray[Any]:
    """Compiled once per dtype."""
    result, thread_state = np.empty(len(docs), values.dtype), release_gil(5 * len(docs))
    for index in range(len(docs)):
        result[index] = values[np.uint32(docs[index])]
    acquire_gil(thread_state)
    return result


@njit(nogil=True, cache=True)
def drain_bitmap(bitmap: NDArray[np.uint64], docs: DocIds) -> int:
    """Write the set bits' indices to `docs`, clear them and return their count. `docs` needs one spare element."""
    count = 0
    for word_index in range(len(bitmap)):
        bits, bitmap[word_index] = bitmap[word_index], 0
        while True:
            for _ in range(4):  # fixed trip count: a data-dependent loop exit would be mispredicted
                docs[np.uint64(count)] = word_index * 64 + np.int64(trailing_zeros(bits))  # pyright: ignore[reportCallIssue]
                count += bits != 0
                bits &= bits - np.uint64(1)
            if not bits:
                break
    return count
