"""Joins the variation rows of a WooCommerce or Magento export to the row of their parent product."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from . import column_names
from .column_names import ColumnKeywords
from .conversion import format_cell
from .markup import split_delimited_list
from .table import ReadContext, Row, Table
from .variants import VARIANTS, VariantBuilder
from .visibility import VisibilityRules, is_visibility_column

VARIATION_SKUS = "variation_skus"

_ID = ColumnKeywords("id")
_SKU = ColumnKeywords("sku artikelnummer ugs")
_TYPE = ColumnKeywords("type producttype taxproducttype posttype typ tipo rodzaj")
_PARENT = ColumnKeywords("parent parentsku postparent parentid übergeordnetesprodukt superior nadrzędny")
_OPTION = re.compile(r"(?:^|,)\s*(\w+)=([^,]+)")
_CHILDREN = ColumnKeywords("configurablevariations")
_ATTRIBUTES = "additional_attributes"  # Magento's: color=Red,size=M


class VariationJoin:
    """WooCommerce's variations name their parent, and Magento's parents list their variations, in any row order.

    Two passes over the table collect the values that each parent gains. A table of another kind is not read.
    """

    def __init__(self, table: Table, columns: Collection[str], rules: VisibilityRules, context: ReadContext) -> None:
        self._id, self._sku, self._type, self._parent, self._children = (
            next(iter(keywords.find_exact_matches(columns)), "") for keywords in (_ID, _SKU, _TYPE, _PARENT, _CHILDREN)
        )
        self._context = context
        self._identity_columns = {self._id, self._sku, self._type, self._parent, column_names.find_title_name(columns)}
        # By a parent's SKU or "id:ID", then by column: the distinct values of its variations, in order.
        self._values: defaultdict[str, defaultdict[str, dict[Any, None]]] = defaultdict(lambda: defaultdict(dict))
        self._parent_columns: dict[str, frozenset[str]] = {}
        self._parents_by_sku: defaultdict[str, list[str]] = defaultdict(list)
        self._builder = VariantBuilder(table, columns, context)
        # By parent key, then by SKU or row number. A Magento variation has its options before its row is read.
        self._variants: defaultdict[str, dict[Any, Row]] = defaultdict(dict)
        is_export = bool((self._children and self._sku) or (self._parent and self._type))
        if is_export:
            self._find_parents(table)
        if self._parent_columns:
            self._collect_variations(table, rules)
        has_variants = bool(self._parent_columns) or (is_export and VARIANTS in context.canonical_names)
        self._adds_variants = self._builder.is_enabled and has_variants

    def is_variation(self, row: Row) -> bool:
        """Whether the table has the row's parent."""
        return bool(self._parent_columns and self._get_parent_keys(row))

    def is_dependent(self, row: Row) -> bool:
        """Whether the row cannot be a product. A Magento variation is one, unless the shop hides it."""
        return self._parent in row and (
            "variation" in str(row.get(self._type)).casefold() or bool(self._find_named_parent(row))
        )

    def add_variants(self, row: Row) -> None:
        """Call before `add_variation_values`. A product without variations is its own single variant."""
        builder = self._builder
        if not self._adds_variants:
            return
        attributes = _OPTION.findall(str(row.get(_ATTRIBUTES, "")))
        options = {name: value for name, value in attributes if column_names.VARIANT.matches_last_word(name)}
        options |= {name: split_delimited_list(str(cell)) for name, cell in builder.read_options(row, row).items()}
        keys = [key for key in self._iter_keys(row) if key in self._variants]
        if not keys:
            builder.add_variants(row, [builder.build_variant(row, options)])
            return
        # An attribute that a variation leaves empty means any of the parent's values.
        inherited = builder.build_variant({}, options)
        builder.add_variants(row, [inherited | variant for key in keys for variant in self._variants[key].values()])

    def add_variation_values(self, row: Row) -> None:
        for key in self._iter_keys(row) if self._values else ():
            for column, values in self._values.get(key, {}).items():
                row[column] = list(values) if len(values) > 1 or column == VARIATION_SKUS else next(iter(values))

    def _iter_keys(self, row: Row) -> Iterator[str]:
        if self._sku in row:
            yield format_cell(row[self._sku])
        if self._id in row:
            yield f"id:{format_cell(row[self._id])}"

    def _get_parent_keys(self, row: Row) -> list[str]:
        return self._find_named_parent(row) or self._parents_by_sku.get(format_cell(row.get(self._sku)), [])

    def _find_named_parent(self, row: Row) -> list[str]:
        reference = format_cell(row.get(self._parent))
        return [key for key in (reference, f"id:{reference}") if key in self._parent_columns][:1]

    def _find_parents(self, table: Table) -> None:
        for _, row in table.iter_rows():
            variations = row.get(self._children)
            if variations or "variable" in str(row.get(self._type)).casefold():
                self._parent_columns |= dict.fromkeys(self._iter_keys(row), frozenset(row))
            # sku=TEE-S,size=S|sku=TEE-M,size=M
            for variation in str(variations).split("|") if variations and self._sku in row else ():
                options: dict[str, str] = dict(_OPTION.findall(variation))
                parent_key = format_cell(row[self._sku])
                self._parents_by_sku[sku := options.pop("sku", "")].append(parent_key)
                if self._builder.is_enabled:
                    self._variants[parent_key][sku] = self._builder.build_variant({self._sku: sku}, options)
                for name, value in options.items():
                    if column := self._context.derive_column(name, table):
                        self._values[parent_key][column][value] = None

    def _collect_variations(self, table: Table, rules: VisibilityRules) -> None:
        sku_column = self._context.derive_column(VARIATION_SKUS, table)
        for row_number, row in table.iter_rows():
            is_enabled = all(map(is_visibility_column, rules.find_hiding_columns(row)))
            for key in self._get_parent_keys(row) if self._builder.is_enabled else ():
                variants, variant_key = (
                    self._variants[key],
                    format_cell(row.get(self._sku)) if self._children else row_number,
                )
                if is_enabled:
                    variant = self._builder.build_variant(row, self._builder.read_options(row, row))
                    variants[variant_key] = variant | variants.get(variant_key, {})
                else:
                    variants.pop(variant_key, None)
            for key in self._get_parent_keys(row) if is_enabled else ():
                values = self._values[key]
                if sku_column and self._sku in row:
                    values[sku_column][format_cell(row[self._sku])] = None
                for column, value in row.items():
                    # The variations' prices replace the parent's, which is a placeholder.
                    is_inherited = column not in self._parent_columns[key] or column_names.is_money(column)
                    is_value = isinstance(value, str | int | float) and value != "parent"  # as in `Tax class`
                    if is_inherited and is_value and column not in self._identity_columns:
                        values[column][value] = None
