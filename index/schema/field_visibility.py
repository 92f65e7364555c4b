"""Decides which field paths a scoped key sees, and removes the others from a source."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Literal

import msgspec

from ...common import format_suggestion
from ...query.key_scope import FieldPatterns
from .schema import Schema
from .source_filter import matches_wildcards

# The last three redact the children. "partial" keeps a scalar too, and "object" only a null.
# "nonempty" drops the value if none of its children is visible.
_Action = Literal["keep", "drop", "partial", "object", "nonempty"]

_MAX_CACHED_PATHS = 4_096
_EMPTY_CONTAINERS = (b"{}", b"[]")
# Raw values are copied unparsed, so numbers keep their spelling.
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


def matches_field_patterns(patterns: Iterable[str], path: str) -> bool:
    """Whether a pattern matches `path`, or an object that contains it."""
    return any(matches_wildcards(pattern, path) or matches_wildcards(f"{pattern}.*", path) for pattern in patterns)


def is_path_visible(patterns: FieldPatterns, path: str) -> bool:
    return matches_field_patterns(patterns.visible, path) and not matches_field_patterns(patterns.hidden, path)


def describe_unmatched_patterns(key: str, patterns: Iterable[str], schemas: Iterable[Schema]) -> Iterator[str]:
    """Yield a message for each of `patterns`, the value of `key`, that matches no field or object in `schemas`."""
    paths = {
        path for schema in schemas for path in (*schema.all_fields, *schema.dynamic_by_object, *schema.disabled_objects)
    }
    for pattern in patterns:
        if not any(matches_field_patterns([pattern], path) for path in paths):
            yield f"[{key}] has [{pattern}], which matches no mapped field{format_suggestion(pattern, paths)}"


class SourceRedactor:
    """`object_paths` are the mapped objects that are visible, or that contain a visible field."""

    def __init__(self, patterns: FieldPatterns, object_paths: Collection[str]) -> None:
        self._patterns, self._object_paths = patterns, object_paths
        self._get_action = lru_cache(_MAX_CACHED_PATHS)(self._select_action)

    def redact_source(self, source: bytes | msgspec.Raw, prefix: str) -> bytes:
        """`prefix` is the path of the object `source` with a final dot, or "" for a root document."""
        members: dict[str, msgspec.Raw] = {}
        for key, value in _decode_object(source).items():
            if (action := self._get_action(path := prefix + key)) == "keep":
                members[key] = value
            elif action != "drop" and (redacted := self._redact_value(value, path, action)) is not None:
                members[key] = redacted
        return msgspec.json.encode(members)

    def _redact_value(self, value: msgspec.Raw, path: str, action: _Action) -> msgspec.Raw | None:
        first_byte = memoryview(value)[:1]
        if first_byte == b"{":
            redacted = self.redact_source(value, f"{path}.")
        elif first_byte == b"[":
            items = (self._redact_value(item, path, action) for item in _decode_array(value))
            redacted = msgspec.json.encode([item for item in items if item is not None])
        else:
            return value if action == "partial" or (action == "object" and first_byte == b"n") else None
        return None if action == "nonempty" and redacted in _EMPTY_CONTAINERS else msgspec.Raw(redacted)

    def _select_action(self, path: str) -> _Action:
        patterns = self._patterns
        if matches_field_patterns(patterns.hidden, path):
            return "drop"
        if matches_field_patterns(patterns.visible, path):
            return "partial" if _may_match_child(patterns.hidden, path) else "keep"
        if path in self._object_paths:
            return "object"  # one that is not enabled may hold any value
        return "nonempty" if _may_match_child(patterns.visible, path) else "drop"


def _may_match_child(patterns: Iterable[str], path: str) -> bool:
    prefix = f"{path}."
    return any(
        pattern.startswith(prefix) or ("*" in pattern and prefix.startswith(pattern.partition("*")[0]))
        for pattern in patterns
    )
