"""Finds what an administrator should know about a scope on the existing indexes, such as a misspelt field."""

from collections.abc import Iterator
from contextlib import suppress

from ...common import AlphafuseError, PermissionDenied
from ...index.schema import Schema
from ...index.schema.field_visibility import describe_unmatched_patterns
from ...index.schema.restricted_schema import restrict_schema
from ...query.key_scope import KeyScope
from ...search.scoped_shards import bind_scope
from ..shards.index import IndexManager
from .facades import ScopedIndexManager


def iter_scope_warnings(index_manager: IndexManager, scope: KeyScope) -> Iterator[str]:
    schemas: dict[str, Schema] = {}
    if not (names := ScopedIndexManager(index_manager, scope).list_index_names()):
        yield "[indexes] matches no index"
    for name in names:
        with suppress(AlphafuseError):  # readiness reports an index that cannot be opened
            schemas[name] = index_manager.get_index(name).get_schema()
    for name, schema in schemas.items():
        try:
            bind_scope(schema, scope)
        except PermissionDenied:
            yield f"in [{name}], every call is refused, since [filter] or [hidden_fields] does not fit the mappings"
        yield from (f"in [{name}], {warning}" for warning in restrict_schema(schema, scope.fields).warnings)
    if schemas:
        yield from describe_unmatched_patterns("fields", scope.fields.visible, schemas.values())
        yield from describe_unmatched_patterns("optional_hidden_fields", scope.fields.optional_hidden, schemas.values())
