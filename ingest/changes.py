"""What a row changes in its stored document."""

from collections.abc import Iterator
from typing import Any

from .catalogue import ColumnTree
from .cells import NULL_MARKERS
from .table import Row


def find_omitted_paths(stored: Row, row: Row, columns: ColumnTree | None) -> Iterator[tuple[list[str], bool]]:
    """Each stored path that the row omits, and whether it is erased. A column that the file lacks is kept.

    With `columns` None, as inside an unmapped object, the row replaces the whole object.
    """
    for key, value in stored.items():
        if key not in row:
            yield [key], columns is None or key in columns
        elif type(value) is dict and type(row[key]) is dict:
            for path, is_erased in find_omitted_paths(value, row[key], (columns or {}).get(key) or None):
                yield [key, *path], is_erased


def is_empty(value: Any) -> bool:
    return value in (None, "", [], {}, *NULL_MARKERS)
