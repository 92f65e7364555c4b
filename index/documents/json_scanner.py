"""Columnar scan of many JSON objects. Repeated values, which are common in catalogues, are parsed only once."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...common import StorageError, decode_exact_json, limits
from ...query import check_count
from ..columns import TERMINATOR, ByteBuffer, DocIds, Spans, StringInterner, is_sparse, join_into_buffer

_QUOTE, _BACKSLASH, _COMMA, _COLON = b'"\\,:'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"
MAX_KEYS = 10 * limits.MAX_FIELDS


class CellCodes(NamedTuple):
    """Each document's index into the distinct values of one key."""

    indexes: DocIds
    docs: DocIds | None = None  # ascending and parallel to `indexes`, if those omit the documents without the key


def scan_json_columns(
    sources: Sequence[bytes], explicit_null: Any = None
) -> Iterator[tuple[str, list[Any], CellCodes]]:
    """Yield each key, its distinct values and each object's index into them, all in order of first appearance.

    An object without the key has the value None, or is omitted if the key is sparse. A null is `explicit_null`.
    """
    if not sources:
        return
    text, interner = join_into_buffer(sources), StringInterner()
    spans, object_indices, complete_count = _scan_members(text)
    if complete_count != len(sources):
        raise StorageError("a stored document is corrupt; run check, or restore a backup")
    string_ids = interner.intern_spans(text, spans)
    parsed_values = [*decode_exact_json(b"[%b]" % interner.join_strings(0, b",")), None]
    if explicit_null is not None:
        parsed_values[parsed_values.index(None)] = explicit_null if None in parsed_values[:-1] else None
    key_codes, key_ids = _factorize_ids(string_ids[::2].copy(), np.full(len(parsed_values), -1, np.int32))
    check_count("fields", len(key_ids), MAX_KEYS)

    scratch = np.full(len(parsed_values), -1, np.int32)
    offsets, grouped_docs, grouped_values = _group_by_key(
        key_codes, len(key_ids), object_indices, string_ids[1::2].copy()
    )
    for key_id, start, end in zip(key_ids.tolist(), offsets[:-1].tolist(), offsets[1:].tolist(), strict=True):
        docs, row = grouped_docs[start:end], grouped_values[start:end]
        if not is_sparse(len(docs), len(sources)):
            dense_row = np.full(len(sources), len(parsed_values) - 1, np.int32)
            dense_row[docs] = row
            docs, row = None, dense_row
        indexes, value_ids = _factorize_ids(row, scratch)
        yield parsed_values[key_id], list(map(parsed_values.__getitem__, value_ids.tolist())), CellCodes(indexes, docs)


@njit(nogil=True, cache=True)
def _group_by_key(
    keys: DocIds, key_count: int, object_indices: DocIds, values: DocIds
) -> tuple[NDArray[np.int64], DocIds, DocIds]:
    """A stable counting sort of the members: returns each key's offset, and the reordered object indices and values."""
    offsets = np.zeros(key_count + 1, np.int64)
    for key in keys:
        offsets[key + 1] += 1
    for key in range(key_count):
        offsets[key + 1] += offsets[key]
    ends, grouped_docs, grouped_values = offsets.copy(), np.empty_like(object_indices), np.empty_like(values)
    for index, key in enumerate(keys):
        grouped_docs[ends[key]], grouped_values[ends[key]] = object_indices[index], values[index]
        ends[key] += 1
    return offsets, grouped_docs, grouped_values


@njit(nogil=True, cache=True)
def _scan_members(text: ByteBuffer) -> tuple[Spans, DocIds, int]:
    """Return each top-level member's key and value spans, its object's index, and the number of complete objects."""
    max_members = 0
    for byte in text:
        max_members += byte == _COLON
    spans, object_indices = np.empty((2 * max_members, 2), np.int64), np.empty(max_members, np.int32)
    offset = member_count = complete_count = object_index = depth = start = colon_offset = 0
    while offset < len(text):
        byte = text[offset]
        if byte == _QUOTE:
            offset += 1
            while offset < len(text) and text[offset] != _QUOTE:
                offset += 2 if text[offset] == _BACKSLASH else 1
        elif byte == TERMINATOR:
            complete_count += start == offset - 1 and text[start] == _CLOSE_OBJECT
            object_index, depth, start = object_index + 1, 0, offset
        elif depth == 1 and byte == _COLON:
            colon_offset = offset
        elif depth == 1 and byte in (_COMMA, _CLOSE_OBJECT):
            if colon_offset > start:
                spans[2 * member_count, 0], spans[2 * member_count, 1] = start + 1, colon_offset
                spans[2 * member_count + 1, 0], spans[2 * member_count + 1, 1] = colon_offset + 1, offset
                object_indices[member_count] = object_index
                member_count += 1
            start = offset
        elif byte in (_OPEN_OBJECT, _OPEN_ARRAY):
            start = start if depth else offset
            depth += 1
        elif byte in (_CLOSE_OBJECT, _CLOSE_ARRAY):
            depth -= 1
        offset += 1
    return spans[: 2 * member_count], object_indices[:member_count], complete_count


@njit(nogil=True, cache=True)
def _factorize_ids(ids: NDArray[np.int32], scratch: NDArray[np.int32]) -> tuple[DocIds, NDArray[np.int32]]:
    """Return each id's code, and the distinct ids by first appearance. `scratch` is all -1 on entry and exit."""
    codes, distinct_ids, distinct_count = np.empty_like(ids), np.empty_like(ids), 0
    for index, string_id in enumerate(ids):
        if scratch[string_id] < 0:
            scratch[string_id], distinct_ids[distinct_count] = distinct_count, string_id
            distinct_count += 1
        codes[index] = scratch[string_id]
    for string_id in distinct_ids[:distinct_count]:
        scratch[string_id] = -1
    return codes, distinct_ids[:distinct_count]
