"""Prepares a table's rows as products: joins variations, marks hidden rows, and extracts the text of JSON cells."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from .cells import NULL_MARKERS
from .column_names import find_title_name
from .markup import parse_object_literal
from .table import Exclusion, NumberedRows, ReadContext, Row, Table, quote_cell
from .variations import VariationJoin
from .visibility import VisibilityRules

_SAMPLE_ROWS = 1_000
_EMPTY_TEXTS = NULL_MARKERS | {"", "[]", "{}"}


def prepare_table(table: Table, context: ReadContext) -> Table:
    """Excluded rows are still yielded, and listed in the layout: they have an id, and a row of --vectors."""
    sample_rows = [row for _, row in islice(table.iter_rows(), _SAMPLE_ROWS)]
    keys = (key for key in chain.from_iterable(sample_rows) if key not in table.layout.derived_columns)
    columns = table.layout.columns | dict.fromkeys(keys)
    table.layout.columns = columns
    rules = VisibilityRules(sample_rows)
    join = VariationJoin(table, () if context.get_option("variations") == "separate" else columns, rules, context)
    skips_hidden_rows = context.get_option("hidden_rows") != "keep"
    value_columns = {
        column: value_column
        for column in columns
        if _has_object_literals(sample_rows, column)
        and (value_column := context.derive_column(f"{column} values", table))
    }

    def iter_rows() -> NumberedRows:
        hidden_count, variation_count, orphan_count, example = 0, 0, 0, ""
        for row_number, row in table.iter_rows():
            hiding_columns = rules.find_hiding_columns(row) if skips_hidden_rows else []
            if join.is_variation(row) and (hiding_columns or join.is_dependent(row)):
                table.layout.exclusions[row_number] = Exclusion.VARIATION
                variation_count += 1
            elif hiding_columns:
                table.layout.exclusions[row_number] = Exclusion.HIDDEN
                hidden_count += 1
                column = hiding_columns[0]
                example = example or f"{table.row_label} {row_number}, whose [{column}] is {quote_cell(row[column])}"
            else:
                orphan_count += join.is_dependent(row)
            if row_number not in table.layout.exclusions:
                join.add_variants(row)
            join.add_variation_values(row)
            for column, value_column in value_columns.items():
                if cell := row.get(column):
                    row[value_column] = list(dict.fromkeys(_iter_texts(parse_object_literal(cell) or cell)))
            yield row_number, row
        for count, description in (
            (
                hidden_count,
                f"rows that the shop hides are left out ({hidden_count:,}), such as {example}; see --hidden-rows",
            ),
            (variation_count, f"variation rows are joined to their parents ({variation_count:,}); see --variations"),
            (orphan_count, f"variation rows are indexed as products ({orphan_count:,}): the file lacks their parents"),
        ):
            if count:
                context.add_note(f"{table.name}: {description}")

    return replace(table, iter_rows=iter_rows)


def _has_object_literals(rows: list[Row], column: str) -> bool:
    cells = [cell for row in rows if type(cell := row.get(column)) is str and cell not in _EMPTY_TEXTS]
    return not find_title_name([column]) and 2 * sum(map(bool, map(parse_object_literal, cells))) > len(cells)


def _iter_texts(value: Any) -> Iterator[str]:
    """The strings and numbers of a JSON value, without its keys."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending += reversed(item.values() if isinstance(item, dict) else item)
        elif type(item) in (str, int, float) and str(item) not in _EMPTY_TEXTS and "://" not in str(item):
            yield str(item)
