"""Chooses the id column by name and uniqueness, and finds the columns that hold the ids of other rows."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from . import column_names
from .column_names import TITLE, ColumnKeywords, split_name
from .conversion import format_cell
from .table import Row

_SECONDARY_ID = ColumnKeywords("gtin ean upc isbn barcode slug")
_ID_SUFFIX = ColumnKeywords("id uid uuid guid sku")
_UNSPACED_ID = re.compile(r"(?:[^a-z]+|[a-z]{3,})(?:id|编号|编码)")
_CODE_SUFFIX = ColumnKeywords("code key ref reference referencia number num no nr referenz nummer")
_PRODUCT_ENTITY = ColumnKeywords("product item article part stock catalog catalogue style intern* default listing")
_OTHER_ENTITY = ColumnKeywords(
    "supplier seller merchant store shop user customer owner host location warehouse country city order image"
)
_NEVER_ID = ColumnKeywords("row line index s sr sl serial group family tax shipping")
_UNNAMED = re.compile(r"Unnamed: \d+|column \d+")  # a data frame's row numbers
_ID_SEPARATOR = re.compile(r"""[\s,;|"'\[\]]+""")


def find_id_candidates(columns: Sequence[str]) -> list[str]:
    """The columns whose names can be those of an id. `columns` are in file order."""
    named = column_names.ID.find_exact_matches(columns)
    # Beside a product's own id, `Variant SKU` identifies something else.
    others = [name for name in columns if name not in named and not (named and name in column_names.VARIANT)]
    first_column = next((name for name in columns if not _UNNAMED.fullmatch(name)), None)
    # Without a plain title, `Restaurant Name` shows what the rows are.
    title_name = column_names.find_title_name(columns) or next((name for name in columns if name in TITLE), "")
    return named + [name for name in others if _is_entity_id(name, split_name(title_name)[:-1], name == first_column)]


def _is_entity_id(column: str, row_entity: tuple[str, ...], is_first_column: bool) -> bool:
    """True for names such as `book_id` and `Internal Reference`, but not for those such as `brand_id`."""
    *entity, suffix = split_name(column) or ("",)
    if entity and suffix.startswith("intern"):  # référence interne
        entity, suffix = [suffix], entity[-1]
    is_id, is_code = suffix in _ID_SUFFIX, suffix in _CODE_SUFFIX
    if entity and tuple(entity) == row_entity:
        return is_id or is_code
    other_kinds = (column_names.CATEGORY, column_names.BRAND, column_names.RELATION, column_names.CROSS_SELL, _NEVER_ID)
    if any(column in keywords for keywords in other_kinds):
        return False
    if is_first_column:
        return (is_id or is_code) if entity else _UNSPACED_ID.fullmatch(suffix) is not None
    return bool(entity) and column not in _OTHER_ENTITY and (is_id or (is_code and " ".join(entity) in _PRODUCT_ENTITY))


def select_id_column(distinct_ratios: Mapping[str, float]) -> str | None:
    """`distinct_ratios` has, for each candidate in order of preference, its distinct values per row."""
    named = column_names.ID.find_exact_matches(distinct_ratios)
    # Slugs are derived from titles, and barcodes are assigned outside the shop.
    primary = [column for column in named if column not in _SECONDARY_ID]
    entity = [column for column in distinct_ratios if column not in named]
    tiers = ((primary, 1), (entity, 1), (primary, 0.9), (named, 1), (named, 0.9), (entity, 0.9), (named, 0.5))
    return next((column for columns, ratio in tiers for column in columns if distinct_ratios[column] >= ratio), None)


def find_reference_columns(
    sample_rows: Sequence[Row], id_columns: Collection[str], id_hashes: NDArray[np.int64]
) -> Iterator[str]:
    """The columns in which most words are ids of other rows. `id_hashes` is sorted, and covers all `id_columns`."""
    for column in set(chain.from_iterable(sample_rows)).difference(id_columns) if len(id_hashes) else ():
        if column in column_names.CATEGORY or column in column_names.BRAND or column in TITLE:
            continue
        words = [(word, row) for row in sample_rows if row.get(column) for word in _split_ids(row[column])]
        # Small numbers are sizes and counts as often as ids.
        hashes = [
            hash(word)
            for word, row in words
            if (len(word) > 4 or not word.isdigit()) and all(word != str(row.get(name)) for name in id_columns)
        ]
        found_count = np.count_nonzero(id_hashes.take(id_hashes.searchsorted(hashes), mode="clip") == hashes)
        if 2 * found_count > len(words):
            yield column


def _split_ids(value: object) -> list[str]:
    return list(filter(None, _ID_SEPARATOR.split(format_cell(value)[:200])))
