"""Runs the phases of a search on the restricted snapshots of a key's scope."""

import logging
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..common import InvalidRequest, PermissionDenied
from ..index.columns import make_readonly
from ..index.restricted_snapshot import RestrictedSnapshot
from ..index.schema import Schema
from ..index.schema.field_visibility import describe_unmatched_patterns
from ..index.schema.restricted_schema import restrict_schema
from ..index.snapshot import Snapshot
from ..query import queries
from ..query.key_scope import FieldPatterns, KeyScope
from ..retrievers import Filter
from .binding.binder import bind_filter
from .binding.context import BindContext
from .shards import MultiShardExecutor, PerShard, ShardExecutor

logger = logging.getLogger(__name__)


class Restriction(NamedTuple):
    """A scope that is bound to a schema, as plain data for the shards."""

    scope_name: str
    fields: FieldPatterns
    filter: Filter | None


class _Binding(NamedTuple):
    scope: KeyScope
    restriction: Restriction | None  # None if the scope does not fit the schema
    second: int | None  # the value of `now`, if the filter has a date


# Each is keyed by scope name.
_bindings = WeakKeyDictionary[Schema, dict[str, _Binding]]()
_restricted_snapshots = WeakKeyDictionary[Snapshot, dict[str, RestrictedSnapshot]]()


def bind_scope(schema: Schema, scope: KeyScope) -> Restriction:
    """If `scope` does not fit `schema`, raise PermissionDenied and log the cause, which may name a hidden field."""
    bindings, second = _bindings.get(schema) or _bindings.setdefault(schema, {}), int(time.time())
    binding = bindings.get(scope.name)
    if binding is None or binding.second not in (None, second) or binding.scope != scope:
        try:
            _check_hidden_fields(schema, scope.fields)
            restriction = Restriction(scope.name, scope.fields, _bind_scope_filter(schema, scope, second))
            types = [field.type for name in scope.list_compared_fields() if (field := schema.all_fields.get(name))]
            binding = _Binding(scope, restriction, second if "date" in types else None)
        except InvalidRequest as error:
            logger.error("the scope [%s] does not fit an index's mappings: %s", scope.name, error)
            binding = _Binding(scope, None, None)
        bindings[scope.name] = binding
    if binding.restriction is None:
        raise PermissionDenied("this API key's scope does not fit the index's mappings; the server's log has the cause")
    return binding.restriction


def _check_hidden_fields(schema: Schema, patterns: FieldPatterns) -> None:
    """A misspelt name would leave visible the field that it was meant to hide."""
    required = [pattern for pattern in patterns.hidden if pattern not in patterns.optional_hidden]
    if message := next(describe_unmatched_patterns("hidden_fields", required, [schema]), None):
        raise InvalidRequest(f"{message} (a field that an index may lack belongs in [optional_hidden_fields])")


def _bind_scope_filter(schema: Schema, scope: KeyScope, second: int) -> Filter | None:
    if not scope.filter:
        return None
    for name in scope.list_compared_fields():
        if (field := schema.all_fields.get(name)) is not None and field.type == "text":
            keyword = f"[{name}.keyword]" if f"{name}.keyword" in schema.all_fields else "a keyword field"
            raise InvalidRequest(f"[{name}] is a text field, in which [acme] also matches [acme two]; use {keyword}")
    # Strict, because a misspelt field inside `must_not` would exclude nothing.
    context = BindContext(MultiShardExecutor(schema, 1, has_vectors=False), strict=True)
    context.now = 1000 * second
    return bind_filter(context, queries.Bool(filter=scope.filter))


def restrict_snapshot(snapshot: Snapshot, restriction: Restriction) -> Snapshot:
    """The result is valid while the caller references `snapshot`."""
    cache = _restricted_snapshots.get(snapshot) or _restricted_snapshots.setdefault(snapshot, {})
    scope_name, fields, scope_filter = restriction
    if (restricted := cache.get(scope_name)) is None or restricted.restriction != restriction:
        accept_docs = None if scope_filter is None else make_readonly(scope_filter.compute_mask(snapshot))
        schema = restrict_schema(snapshot.schema, fields)
        restricted = cache[scope_name] = RestrictedSnapshot(snapshot, schema, accept_docs, scope_name, restriction)
    return restricted


class ScopedShardExecutor(ShardExecutor):
    """`shards`, with the restricted schema and snapshots in place of its own."""

    def __init__(self, shards: ShardExecutor, scope: KeyScope) -> None:  # pyright: ignore[reportMissingSuperCall]
        self._shards, self.scope = shards, scope
        self.shard_count, self.shard_id = shards.shard_count, shards.shard_id
        self.is_remote, self.missing_shards = shards.is_remote, shards.missing_shards
        try:
            restriction = bind_scope(shards.schema, scope)
        except PermissionDenied:
            shards.gather_results()  # remote shards report a newer schema, and the read is then retried
            raise
        self.schema = restrict_schema(shards.schema, scope.fields).schema
        self.snapshot = shards.defer_on_shards(restrict_snapshot, shards.snapshot, restriction)
        if shards.local_snapshot is not None:
            [(self.local_snapshot,)] = shards.gather_results(self.snapshot)

    @cached_property
    def has_vectors(self) -> bool:  # pyright: ignore[reportIncompatibleMethodOverride]
        """With a filter, remote shards take one more round trip for this."""
        if self.schema.embedding is None or not self._shards.has_vectors:
            return False
        return not self.scope.filter or any(self.run_on_shards(_has_live_vectors, self.snapshot))

    def defer_on_shards[T](self, function: Callable[..., T], *arguments: object) -> PerShard[T]:
        return self._shards.defer_on_shards(function, *arguments)

    def gather_results(self, *values: Any) -> list[tuple[Any, ...]]:
        return self._shards.gather_results(*values)

    def retain_snapshots(self, seconds: float) -> None:
        self._shards.retain_snapshots(seconds)

    def release_snapshots(self) -> None:
        self._shards.release_snapshots()


def _has_live_vectors(snapshot: Snapshot) -> bool:
    return snapshot.vector_sum_and_count[1] > 0
