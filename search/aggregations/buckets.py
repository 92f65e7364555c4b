"""Counting, grouping and formatting of bucket keys."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common import check_deadline
from ...common.dates import format_date
from ...index.columns import Column, DocIds, Mask
from ...index.schema import Field
from ...query import Json
from ..collecting.values import Keys

_MAX_SCANNED_KEYS = 32  # up to this many buckets, a scan for each is faster than one sort


def sum_counts(partials: Sequence[tuple[Any, ...]]) -> Counter[Any]:
    totals: Counter[Any] = Counter()
    for keys, counts, *_ in partials:
        totals.update(dict(zip(keys, counts, strict=True)))
    return totals


def find_run_starts(keys: Keys) -> Mask:
    starts = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def count_unique(keys: Keys) -> tuple[Keys, NDArray[np.intp]]:
    """As `np.unique`, at a third of its overhead. Sorting costs nothing for the keys that do not occur."""
    keys = np.sort(keys)
    is_boundary = np.ones(len(keys) + 1, np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=is_boundary[1:-1])
    boundaries = is_boundary.nonzero()[0]
    return keys[boundaries[:-1]], boundaries[1:] - boundaries[:-1]


def deduplicate_doc_keys(column: Column, keys: Keys, value_docs: DocIds) -> tuple[Keys, DocIds]:
    """A document counts once in a bucket, however many of its values fall there. Its strings are distinct already."""
    if column.is_single_valued or column.vocabulary is not None:
        return keys, value_docs
    is_new = find_run_starts(keys) | find_run_starts(value_docs)
    return keys[is_new], value_docs[is_new]


def group_docs_by_key(keys: Keys, value_docs: DocIds, requested_keys: Sequence[Any] | Keys) -> Iterator[DocIds]:
    if len(requested_keys) <= _MAX_SCANNED_KEYS:
        yield from (value_docs.take((keys == keys.dtype.type(key)).nonzero()[0]) for key in requested_keys)
        return
    order = keys.argsort()
    keys, value_docs = keys[order], value_docs[order]
    for key in requested_keys:
        key = keys.dtype.type(key)  # or NumPy would convert all the keys
        yield value_docs[keys.searchsorted(key) : keys.searchsorted(key, "right")]


def format_bucket(field: Field, key: Any, count: int) -> Json:
    text = format_key(field, key)
    return {"key": key, "doc_count": count} if text is None else {"key": key, "key_as_string": text, "doc_count": count}


def format_key(field: Field, number: Any) -> str | None:
    if field.type == "boolean":
        return "true" if number else "false"
    if field.type != "date":
        return None
    check_deadline()  # One facet may format 65,536 dates.
    return format_date(int(number), field.format)
