"""Shopify writes a product as a row, then a row with no title for each further variant and image."""

from collections.abc import Iterator
from itertools import chain, islice

from .table import NumberedRows, ReadContext, Row, Table
from .variants import VariantBuilder


def merge_shopify_variants(rows: NumberedRows, table: Table, context: ReadContext) -> NumberedRows:
    """Return one row per product. Rows of any other export are unchanged."""
    head = list(islice(rows, 1))
    names = {name.casefold(): name for _, row in head for name in row}
    handle, title = names.get("handle") or names.get("url handle"), names.get("title")
    rows = chain(head, rows)
    if not (handle and title):
        yield from rows
        return
    columns = table.layout.columns
    builder = VariantBuilder(table, columns, context)
    has_variants = builder.option_columns or any(name.casefold().startswith("variant") for name in columns)
    for row_number, product_rows in _group_rows(rows, handle, title):
        product = _merge_variants(product_rows)
        if builder.is_enabled and has_variants:
            builder.add_variants(product, [_build_variant(builder, row, product_rows[0]) for row in product_rows])
        yield row_number, product


def _build_variant(builder: VariantBuilder, row: Row, first_row: Row) -> Row:
    """Only the first row names the options. A row with only an image gives an empty object."""
    options = builder.read_options(row, first_row)
    return builder.build_variant(row, {name: value for name, value in options.items() if value != "Default Title"})


def _group_rows(rows: NumberedRows, handle: str, title: str) -> Iterator[tuple[int, list[Row]]]:
    first_row_number, first_row = next(rows)
    variants = [first_row]
    for row_number, row in rows:
        if handle in row and row[handle] == first_row.get(handle) and row.get(title) in (None, first_row.get(title)):
            variants.append(row)
        else:
            yield first_row_number, variants
            first_row_number, first_row, variants = row_number, row, [row]
    yield first_row_number, variants


def _merge_variants(variants: list[Row]) -> Row:
    """A column in which the variants differ becomes the list of their values."""
    product: Row = {}
    for name in dict.fromkeys(chain.from_iterable(variants)):
        values = [variant[name] for variant in variants if name in variant]
        # A product without options has the option "Title" with the value "Default Title".
        if not (name.casefold().startswith("option1") and values[0] in ("Title", "Default Title")):
            product[name] = values if len(set(values)) > 1 else values[0]
    return product
