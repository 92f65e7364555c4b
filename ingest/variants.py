"""A product's variants as nested objects, so that a filter can require one variant to meet all its conditions."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from . import column_names
from .cells import CellKind
from .column_names import ColumnKeywords, normalize_name, sanitize_field_name, split_name
from .column_profile import ColumnProfile
from .table import ReadContext, Row, Table

VARIANTS = "variants"  # the column that a table's variant rows are collected in

_LIST_NAME = ColumnKeywords(
    "variants variations varianten variationen variantes varianti warianty варианты skus skulist 规格 变体"
)
_SKU = ColumnKeywords("sku skuid artikelnummer ugs")
_STOCK = ColumnKeywords(
    "stock instock isinstock qty quantity available *bestand lager vorratig stan stanmagazynowy inventario *库存"
)
_WEIGHT = ColumnKeywords("weight gewicht poids peso waga")
# Shopify's `Option1 Name` and WooCommerce's `Attribute 1 name`, with their value columns.
_OPTION_COLUMN = re.compile(r"(?:option|attribute?|atributo|attributo|atrybut)(\d+)(\D*)|(\D*)attribut(\d+)")
_OPTION_NAME = re.compile(r"name|nome?|nazwa")
_OPTION_VALUE = re.compile(r"val[ueo]|wert|wartos")


class VariantBuilder:
    """Builds the variant objects of one table. An option is stored under its own name, such as `Color`."""

    def __init__(self, table: Table, columns: Collection[str], context: ReadContext) -> None:
        self._table, self._context = table, context
        self.option_columns = _find_option_columns(columns)
        self.is_enabled = context.nests_variants and not any(normalize_name(name) == VARIANTS for name in columns)

    def build_variant(self, row: Row, options: Row) -> Row:
        variant = {name: value for name, value in row.items() if is_variant_column(name) and value != "parent"}
        for option, value in options.items():
            path = f"{VARIANTS}.{sanitize_field_name(str(option))}"
            name = self._context.canonical_names.setdefault(normalize_name(path), path).removeprefix(f"{VARIANTS}.")
            # An option such as `Weight` must not fill a numeric column of that name.
            is_taken = name in self._table.layout.columns and not column_names.VARIANT.matches_last_word(name)
            variant[f"{name} option".strip() if is_taken or not name else name] = value
        return variant

    def read_options(self, row: Row, name_row: Row) -> Row:
        """Return the option values of `row`, by the names in `name_row`."""
        return {
            name_row[name_column]: row[value_column]
            for name_column, value_column in self.option_columns
            if name_column in name_row and value_column in row
        }

    def add_variants(self, product: Row, variants: list[Row]) -> None:
        self._table.layout.derived_columns.add(VARIANTS)
        if variants := list(filter(None, variants)):
            product[VARIANTS] = variants


@lru_cache(maxsize=4096)
def is_variant_column(name: str) -> bool:
    """Whether the column can describe one variant: its codes, prices, stock, weight, colour or size."""
    if "metafields" in name:  # Shopify's, which describe the product
        return False
    return (
        split_name(name)[:1] == ("variant",)
        or column_names.is_money(name)
        or any(
            kind.matches_last_word(name) for kind in (_SKU, _STOCK, _WEIGHT, column_names.BARCODE, column_names.VARIANT)
        )
    ) and not column_names.is_reference_name(name)


def is_variant_list(column: ColumnProfile) -> bool:
    """Whether the objects of `column` are variants, by the column's name or by their keys."""
    if list not in column.types or column.compute_kind_ratio(CellKind.OBJECT) < 1:
        return False
    names = column.path.split(".")
    if any(map(column_names.is_reference_name, names)):
        return False
    has_option = any(map(column_names.VARIANT.matches_last_word, column.children))
    has_offer = any(name in _SKU or name in _STOCK or column_names.is_money(name) for name in column.children)
    return any(map(_LIST_NAME.matches_last_word, names)) or (has_option and has_offer)


def merge_stored_variants(stored: Row, row: Row, columns: Collection[str]) -> None:
    """Complete the variants of `row` from `stored`, since a file with only some `columns` changes only those."""
    stored_variants = stored.get(VARIANTS)
    if type(stored_variants) is not list or not all(type(variant) is dict for variant in stored_variants):
        return
    if VARIANTS not in row:
        # The file has no variant rows. A value that all variants shared with the product follows the product's.
        shared = [
            name
            for name in columns
            if name in stored and all(variant.get(name) == stored[name] for variant in stored_variants)
        ]
        changes = {name: row[name] for name in shared if name in row and type(row[name]) is not list}
        row[VARIANTS] = [
            {name: changes.get(name, value) for name, value in variant.items() if name in row or name not in shared}
            for variant in stored_variants
        ]
        return
    for index, variant in enumerate(row[VARIANTS]):
        has_options = not all(map(_is_cell_column, variant))
        previous = _find_stored_variant(
            stored_variants, variant, index if len(stored_variants) == len(row[VARIANTS]) else None
        )
        kept = {
            name: value
            for name, value in previous.items()
            if name not in columns and (not has_options or _is_cell_column(name))
        }
        row[VARIANTS][index] = kept | variant


def _is_cell_column(name: str) -> bool:
    """False for an option."""
    return is_variant_column(name) and not column_names.VARIANT.matches_last_word(name)


def _find_stored_variant(stored_variants: list[Row], variant: Row, index: int | None) -> Row:
    """By SKU, or else by options, or else by `index`."""
    skus = {name: value for name, value in variant.items() if _SKU.matches_last_word(name)}
    options = {name: value for name, value in variant.items() if not _is_cell_column(name)}
    for key in filter(None, (skus, options)):
        if match := next((item for item in stored_variants if key.items() <= item.items()), None):
            return match
    return {} if index is None or skus or options else stored_variants[index]


def _find_option_columns(columns: Collection[str]) -> list[tuple[str, str]]:
    """Return the name column and the value column of each option."""
    names: dict[Any, str] = {}
    values: dict[Any, str] = {}
    for column in columns:
        if match := _OPTION_COLUMN.fullmatch(normalize_name(column)):
            number, label = match[1] or match[4], match[2] or match[3] or ""
            if _OPTION_NAME.match(label):
                names[number] = column
            elif _OPTION_VALUE.match(label):
                values[number] = column
    return [(column, values[number]) for number, column in names.items() if number in values]
