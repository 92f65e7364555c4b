"""Scoped keys: the file that defines them, and the calls that they may make."""

import json
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from ...common import InvalidRequest, limits
from ...query.key_scope import FieldPatterns, KeyScope
from ...query.parsing import parse_filters

# RPC names, and the metric labels of HTTP routes. Any other call is refused, so a new one is safe by default.
SCOPED_METHODS = frozenset(
    {
        *("Search", "BatchSearch", "Explain", "Analyze", "OpenScroll", "Scroll", "ClearScrolls"),
        *("GetDocument", "ListIds", "Export", "DescribeIndex", "ListIndexes", "ListAliases"),
        *("RecordEvents", "SuggestQueries"),
        *("search", "multi_search", "count", "explain", "analyze", "read_scroll_page", "clear_scrolls"),
        *("get_document", "multi_get", "describe_index", "get_mapping", "get_settings", "list_indexes"),
        *("get_aliases", "list_aliases", "about", "refresh", "record_events", "suggest_queries"),
        *("lab_file", "lab_index", "lab_search", "lab_read_sheet", "lab_write_sheet"),
    }
)

_Names = Annotated[tuple[Annotated[str, Meta(min_length=1)], ...], Meta(min_length=1)]


class ScopedKeys(Struct, frozen=True):
    scope: KeyScope
    keys: tuple[str, ...]  # several during a rotation

    def __repr__(self) -> str:
        return f"ScopedKeys({self.scope!r}, ...)"


class _Entry(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARACTERS)]
    keys: _Names
    indexes: _Names
    filter: dict[str, Any] | list[Any] | UnsetType = UNSET
    fields: _Names = ("*",)
    hidden_fields: tuple[str, ...] = ()
    optional_hidden_fields: tuple[str, ...] = ()


def read_scoped_keys(path: Path) -> tuple[ScopedKeys, ...]:
    """No error message has a key."""
    try:
        entries = json.loads(path.read_bytes(), object_pairs_hook=_build_unique_object)
        if not isinstance(entries, list) or not entries:
            raise InvalidRequest('expected a list of scopes, such as [{"name": ..., "keys": [...], "indexes": [...]}]')
        return tuple([_parse_entry(entry_number, entry) for entry_number, entry in enumerate(entries, 1)])
    except OSError as error:
        raise InvalidRequest(f"--scoped-keys [{path}] cannot be read: {error.strerror}") from None
    except InvalidRequest as error:
        raise InvalidRequest(f"--scoped-keys [{path}]: {error}") from None
    except ValueError as error:
        raise InvalidRequest(f"--scoped-keys [{path}] is not valid JSON: {error}") from None


def _build_unique_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated `filter` or `hidden_fields` would replace the first, and so widen the scope."""
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise InvalidRequest(f"an object has [{name:.100}] twice")
        members[name] = value
    return members


def _parse_entry(entry_number: int, value: Any) -> ScopedKeys:
    try:
        entry = msgspec.convert(value, _Entry)
        if entry.filter is not UNSET and not entry.filter:  # likely a template's mistake, and it would allow all
            raise InvalidRequest("[filter] is empty; omit it to allow every document")
        hidden = (*entry.hidden_fields, *entry.optional_hidden_fields)
        for name in (*entry.indexes, *entry.fields, *hidden):
            if "," in name or name != name.strip():
                raise InvalidRequest(f"[{name:.100}] has a comma or an outer space; list each name as its own string")
        scope = KeyScope(
            name=entry.name,
            indexes=entry.indexes,
            filter=() if entry.filter is UNSET else parse_filters(entry.filter),
            fields=FieldPatterns(visible=entry.fields, hidden=hidden, optional_hidden=entry.optional_hidden_fields),
        )
    except (msgspec.ValidationError, InvalidRequest) as error:
        raise InvalidRequest(f"scope {entry_number}: {error}") from None
    return ScopedKeys(scope, entry.keys)
