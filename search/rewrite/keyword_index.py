"""Looks up the values of keyword fields by derived keys, such as their words or their normalized form."""

from collections.abc import Callable, Iterable
from weakref import WeakKeyDictionary

from ...index.columns import Column, list_layers
from ...index.snapshot import Snapshot
from ...retrievers import RequestFilter, StringTermsFilter, has_accepted_match

KeyExtractor = Callable[[str], Iterable[str]]

_index_cache: WeakKeyDictionary[Column, dict[KeyExtractor, dict[str, list[str]]]] = WeakKeyDictionary()


def has_keyword(
    snapshot: Snapshot,
    request_filter: RequestFilter,
    field_names: tuple[str, ...],
    extract_keys: KeyExtractor,
    keys: tuple[str, ...],
) -> bool:
    """Whether an accepted document has a value in `field_names` from which `extract_keys` derives one of `keys`."""
    for name in field_names:
        columns = (segment.columns[name] for segment in snapshot.segments if name in segment.columns)
        indexes = [_get_keyword_index(layer, extract_keys) for column in columns for layer in list_layers(column)]
        values = {value for index in indexes for key in keys for value in index.get(key, ())}
        if values and has_accepted_match(snapshot, request_filter, StringTermsFilter(name, tuple(sorted(values)))):
            return True
    return False


def _get_keyword_index(column: Column, extract_keys: KeyExtractor) -> dict[str, list[str]]:
    if extract_keys not in (indexes := _index_cache.setdefault(column, {})):
        values_by_key: dict[str, list[str]] = {}
        for value in column.vocabulary or ():
            for key in extract_keys(value):
                values_by_key.setdefault(key, []).append(value)
        indexes[extract_keys] = values_by_key
    return indexes[extract_keys]
