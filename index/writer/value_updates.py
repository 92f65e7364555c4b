"""Updates that change only plain values, such as prices. Only the changed keys are parsed."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from cachetools import cached

from ...common.json_codec import split_members
from ..documents.batch import DocumentBatch
from ..schema import NUMBER_TYPES, Schema
from .operations import PendingDocument

_VALUE_TYPES = frozenset({*NUMBER_TYPES, "boolean", "date", "geo_point", "keyword"})


class ValueUpdates(NamedTuple):
    batch: DocumentBatch  # has whole sources, but columns only for the changed keys
    unchanged_paths: frozenset[str]


def parse_value_updates(schema: Schema, documents: Sequence[PendingDocument]) -> ValueUpdates | None:
    """Return None if any document is new or deleted, or if its postings, vector or nested objects could change."""
    (all_paths, value_keys), changed_keys = _classify_paths(schema), set[str]()
    sources, objects = [], []
    for document in documents:
        if document.stored is None or document.source is None or document.vector != "unspecified":
            return None
        old, new = split_members(document.stored.source), split_members(document.source)
        changed_keys.update(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
        if not changed_keys <= value_keys:
            return None
        sources.append(document.source)
        objects.append(new)
    changes = [msgspec.json.encode({key: new[key] for key in changed_keys & new.keys()}) for new in objects]
    batch = DocumentBatch.parse_documents(schema, [document.id for document in documents], changes)
    batch.sources = sources
    return ValueUpdates(batch, all_paths - changed_keys)


@cached(WeakKeyDictionary[Schema, Any](), key=lambda schema: schema)
def _classify_paths(schema: Schema) -> tuple[frozenset[str], frozenset[str]]:
    """Return all mapped paths, and the top-level keys that affect only their own columns."""
    fields = schema.fields.values()
    paths = frozenset([*schema.child_paths, *(field.path for field in fields)])
    other_paths = (
        field.path for field in fields if field.type not in _VALUE_TYPES or field.copy_to or "." in field.path
    )
    return paths, paths.difference(other_paths, schema.child_paths, schema.embedded_paths, schema.copy_sources)
