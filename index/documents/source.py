"""Decodes and edits the stored `_source` of a document."""

from collections.abc import Iterable, Sequence
from typing import Any

from ...common import InvalidRequest, decode_exact_json, decode_json
from ...query import Json
from ...query.parsing.text import dump_compact_json
from ..schema import Schema

KeyPaths = Sequence[Sequence[str]]


def decode_source(schema: Schema, source: bytes, *, unfiltered: bool = False) -> Json:
    """A number in a keyword or text field keeps its spelling, so that writing it back indexes the same term.

    Other numbers are plain floats, since some serializers reject a subclass such as `WrittenFloat`.
    Unless `unfiltered`, the result lacks what `mappings._source` excludes.
    """
    document = decode_json(source)
    keys = [
        key
        for key, value in document.items()
        if type(value) is not str and key.partition(".")[0] in schema.string_root_keys and _contains_float(value)
    ]
    if keys:
        exact_document = decode_exact_json(source)
        document.update({key: exact_document[key] for key in keys})
    return document if unfiltered else schema.filter_source(document)


def filter_source_json(schema: Schema, source: bytes) -> bytes:
    """Return what `mappings._source` lets a response show of a stored source."""
    return (
        source if schema.source_filter is None else dump_compact_json(schema.filter_source(decode_exact_json(source)))
    )


def _contains_float(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_contains_float, value.values() if isinstance(value, dict) else value))
    return type(value) is float


def parse_key_paths(doc_id: str, value: Any) -> KeyPaths:
    """Validates the `_remove` of a partial update."""
    if not isinstance(value, list) or not all(
        isinstance(path, list) and path and all(isinstance(key, str) for key in path) for path in value
    ):
        raise InvalidRequest(
            f'the [_remove] of [{doc_id}] must be a list of key paths, such as [["price"], ["size", "width"]]'
        )
    return [tuple(path) for path in value]


def remove_paths(document: Json, paths: KeyPaths) -> Json:
    """Removes, in place, those of `paths` that exist."""
    for *parent_keys, key in paths:
        if isinstance(parent := get_value(document, parent_keys), dict):
            parent.pop(key, None)
    return document


def get_value(document: Json, path: Iterable[str]) -> Any:
    value: Any = document
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
