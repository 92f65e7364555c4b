"""Matches rows that share an id to their stored documents, so that `a`, `a~2`... stay with their products."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from itertools import count
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from ..common import InvalidRequest
from .changes import is_empty
from .conversion import format_cell
from .ids import is_distinguishing_column, is_volatile_column
from .table import Row, quote_cell

_SUFFIXED_ID = re.compile(r"(.+)~(?:[0-9]+|[0-9a-f]{12})", re.DOTALL)


def find_base_id(doc_id: str, source: Row, id_field: str | None) -> str | None:
    """The id without its generated suffix, or None if it has none. A real SKU may end in `~2` too."""
    match = _SUFFIXED_ID.fullmatch(doc_id) if "~" in doc_id else None
    return match[1] if match and source.get(id_field or "") != doc_id else None


def match_rows(
    base_id: str, rows: Mapping[int, Row], stored: Mapping[str, Row], columns: Set[str], title_column: str | None
) -> dict[int, str]:
    """Returns an id for each row, by ordinal. `columns` are those of the rows' files."""
    stored_columns = {column for source in stored.values() for column in source}
    common_columns = sorted(columns & stored_columns)
    descriptive_columns = sorted(column for column in stored_columns if not is_volatile_column(column))
    common_descriptive_columns = [column for column in descriptive_columns if column in columns]
    ids: dict[int, str] = {}
    stored_groups = _group_by_values(stored, common_descriptive_columns)
    for key, row_group in _group_by_values(rows, common_descriptive_columns).items():
        candidates = stored_groups.get(key, {})
        if len(_group_by_values(candidates, descriptive_columns)) > 1:
            absent = [column for column in descriptive_columns if column not in columns]
            raise InvalidRequest(
                f"{len(candidates)} products share the id {quote_cell(base_id)} and differ only in {absent}, which the "
                "rows lack; add those columns, or name a unique column with --id"
            )
        ids |= _match_duplicates(row_group, candidates, common_columns)

    # A product whose description has changed is still recognized, if no other has its name and variant.
    name_columns = [column for column in common_columns if column == title_column or is_distinguishing_column(column)]
    stored_groups, used_ids = _group_by_values(stored, name_columns), set(ids.values())
    for key, row_group in _group_by_values(rows, name_columns).items():
        candidates = stored_groups.get(key, {})
        if title_column in name_columns and len(row_group) == len(candidates) == 1 and used_ids.isdisjoint(candidates):
            ids.setdefault(min(row_group), min(candidates))

    # A counter would hand out the id of a deleted product again, so the suffix is a hash of the row.
    used_ids.update(stored)
    attempts: defaultdict[bytes, count[int]] = defaultdict(count)
    for ordinal in sorted(rows.keys() - ids.keys()):
        content = orjson.dumps(rows[ordinal], option=orjson.OPT_SORT_KEYS)
        new_ids = (f"{base_id}~{xxh3_64_hexdigest(content, seed)[:12]}" for seed in attempts[content])
        ids[ordinal] = next(doc_id for doc_id in new_ids if doc_id not in used_ids)
        used_ids.add(ids[ordinal])
    return ids


def _match_duplicates(rows: Mapping[int, Row], stored: Mapping[str, Row], columns: list[str]) -> dict[int, str]:
    """For products that differ at most in price, stock and the like. Equal rows are paired first."""
    ids: dict[int, str] = {}
    stored_groups = _group_by_values(stored, columns)
    for key, row_group in _group_by_values(rows, columns).items():
        ids.update(zip(row_group, stored_groups.get(key, ()), strict=False))
    ordinals, unused_ids = rows.keys() - ids.keys(), stored.keys() - set(ids.values())
    if len(ordinals) == len(unused_ids):
        sorted_ordinals = sorted(ordinals, key=lambda ordinal: (_build_sort_key(rows[ordinal], columns), ordinal))
        sorted_ids = sorted(unused_ids, key=lambda doc_id: (_build_sort_key(stored[doc_id], columns), doc_id))
        ids.update(zip(sorted_ordinals, sorted_ids, strict=True))
    return ids


def _group_by_values[Key](documents: Mapping[Key, Row], columns: list[str]) -> dict[tuple[str, ...], dict[Key, Row]]:
    groups: dict[tuple[str, ...], dict[Key, Row]] = {}
    for key, document in documents.items():
        groups.setdefault(tuple(_format_value(document.get(column)) for column in columns), {})[key] = document
    return groups


def _build_sort_key(document: Row, columns: Iterable[str]) -> list[tuple[float, str]]:
    values = map(document.get, columns)
    return [(value, "") if isinstance(value, int | float) else (0, _format_value(value)) for value in values]


def _format_value(value: Any) -> str:
    if isinstance(value, dict | list):
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    return "" if is_empty(value) else format_cell(value)
