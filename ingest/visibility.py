"""Finds the rows that a shop hides from its shoppers: drafts, archived products and those marked as not visible."""

from collections.abc import Sequence

from .cells import CellKind, parse_cell
from .column_names import ColumnKeywords, split_name
from .table import Row

_STATUS_NAMES = {"status", "productstatus", "poststatus", "publishstatus", "statut", "状态", "商品状态"}
_VISIBILITY_NAMES = {"visibility", "visibilityincatalog", "catalogvisibility", "sichtbarkeit", "sichtbarkeitimkatalog"}
_HIDING_LABELS = {
    *("draft", "auto-draft", "archived", "unpublished", "unlisted", "inactive", "disabled", "deleted", "trash"),
    *("private", "hidden", "not visible", "not visible individually"),
    *("entwurf", "archiviert", "inaktiv", "deaktiviert", "versteckt", "brouillon", "archivé", "草稿", "下架", "已下架"),
}
_SHOWING_FLAG = ColumnKeywords(
    "published ispublished publishedononlinestore visible isvisible productvisible active isactive enabled isenabled "
    "productonline veröffentlicht aktiv sichtbar publié actif publicado activo opublikowany 是否上架"
)
_HIDING_FLAG = ColumnKeywords("hidden ishidden archived isarchived deleted isdeleted isdraft isdisabled")
# WooCommerce writes -1 for a draft, and Magento 2 for a disabled product.
_FLAG_BY_NUMBER = {1: True, 0: False, -1: False, 2: False}


class VisibilityRules:
    def __init__(self, sample_rows: Sequence[Row]) -> None:
        """`sample_rows` show which columns are flags: `published` may also hold a year."""
        self._sample_rows = sample_rows
        self._seen_columns: set[str] = set()
        self._label_columns: list[str] = []
        self._hiding_flags: dict[str, bool] = {}  # by column: the value that hides a row

    def find_hiding_columns(self, row: Row) -> list[str]:
        if "_id" in row:
            return []  # An export of a search index holds what was searchable.
        if not self._seen_columns.issuperset(row):
            for column in sorted(row.keys() - self._seen_columns):
                self._add_column(column)
        return [column for column in self._label_columns if _is_hiding_label(column, row.get(column))] + [
            column for column, flag in self._hiding_flags.items() if _parse_flag(row.get(column)) is flag
        ]

    def _add_column(self, column: str) -> None:
        self._seen_columns.add(column)
        name = "".join(split_name(column))
        if name in _STATUS_NAMES or name in _VISIBILITY_NAMES:
            self._label_columns.append(column)
        elif name in _SHOWING_FLAG.words or name in _HIDING_FLAG.words:
            values = [row.get(column) for row in self._sample_rows]
            if all(_parse_flag(value) is not None or parse_cell(value).kind is CellKind.BLANK for value in values):
                self._hiding_flags[column] = name in _HIDING_FLAG.words


def is_visibility_column(column: str) -> bool:
    return "".join(split_name(column)) in _VISIBILITY_NAMES


def _is_hiding_label(column: str, value: object) -> bool:
    label = str(value).casefold()
    # Elsewhere than in WordPress, a pending item may well be listed.
    return label in _HIDING_LABELS or (label in ("pending", "future") and split_name(column) == ("post", "status"))


def _parse_flag(value: object) -> bool | None:
    # WooCommerce writes '-1, so that a spreadsheet does not take the cell for a formula.
    cell = parse_cell(value.removeprefix("'") if isinstance(value, str) else value)
    if cell.kind not in (CellKind.BOOLEAN, CellKind.NUMBER):
        return None
    return _FLAG_BY_NUMBER.get(next(iter(cell.interpretations.values())))
