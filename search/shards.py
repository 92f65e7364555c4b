"""Executes the phases of a search on the shards of an index: one or many, local or remote."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, cast

from ..index.schema import Schema
from ..index.snapshot import Snapshot

_MAX_CACHED_RESULTS = 32  # enough for one search; without a limit a tuning run would cache millions
_call_keys = count()


class PerShard[T]:
    """An opaque handle to a value in each shard. Pass it, as a whole argument, to a method of `ShardExecutor`.

    It exists only for the type checker: at run time a handle is a `DeferredCall`, or the value itself.
    """

    _value: T


def broadcast_value[T](value: T) -> PerShard[T]:
    """Return a handle to `value`, which is the same in all shards."""
    return cast("PerShard[T]", value)


class ShardExecutor:
    """An index with one shard, in this process: a per-shard value is simply the value."""

    shard_count = 1
    is_remote = False
    missing_shards: tuple[int, ...] = ()  # the shards that could not be reached, and are omitted
    local_snapshot: Snapshot | None = None  # only for a single local shard
    shard_id = broadcast_value(0)

    def __init__(self, snapshot: Snapshot) -> None:
        self.local_snapshot, self.snapshot, self.schema = snapshot, broadcast_value(snapshot), snapshot.schema

    @property
    def has_vectors(self) -> bool:
        return self.local_snapshot is not None and self.local_snapshot.vector_sum_and_count[1] > 0

    def defer_on_shards[T](self, function: Callable[..., T], *arguments: object) -> PerShard[T]:
        """Return a handle to the result of `function` in each shard. It may run later, and more than once."""
        return cast("PerShard[T]", function(*arguments))

    def gather_results(self, *values: Any) -> list[tuple[Any, ...]]:
        """Return each shard's `values` in one round trip. They must be serializable."""
        return [values]

    def run_on_shards[T](self, function: Callable[..., T], *arguments: object) -> list[T]:
        return [result for (result,) in self.gather_results(self.defer_on_shards(function, *arguments))]

    def retain_snapshots(self, seconds: float) -> None:
        """Keep this executor usable for `seconds`, also after `Index.read_shards` returns. Local ones always are."""

    def release_snapshots(self) -> None:
        """End the retention early."""


class DeferredCall(NamedTuple):
    """A per-shard value, represented by the call that computes it."""

    key: int
    function: Callable[..., Any] | None
    arguments: tuple[Any, ...] = ()


_SNAPSHOT, _SHARD_ID = DeferredCall(-1, None), DeferredCall(-2, None)


class MultiShardExecutor(ShardExecutor):
    """Several shards, or remote ones. Calls are deferred until a result is needed, to minimize round trips."""

    snapshot, shard_id = cast("PerShard[Snapshot]", _SNAPSHOT), cast("PerShard[int]", _SHARD_ID)

    def __init__(self, schema: Schema, shard_count: int, has_vectors: bool) -> None:
        self.schema, self.shard_count, self._has_vectors = schema, shard_count, has_vectors

    @property
    def has_vectors(self) -> bool:
        return self._has_vectors

    def defer_on_shards[T](self, function: Callable[..., T], *arguments: object) -> PerShard[T]:
        return cast("PerShard[T]", DeferredCall(next(_call_keys), function, arguments))

    def gather_results(self, *values: Any) -> list[tuple[Any, ...]]:
        raise NotImplementedError


class ShardSearchContext:
    """The state of one search in one shard: its snapshot, and the results of the calls executed so far."""

    def __init__(self, snapshot: Snapshot, shard_id: int) -> None:
        self.snapshot, self._shard_id = snapshot, shard_id
        self._results = OrderedDict[int, Any]()

    def resolve_values(self, values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple([self._execute_call(value) if type(value) is DeferredCall else value for value in values])

    def _execute_call(self, call: DeferredCall) -> Any:
        if call.function is None:
            return self.snapshot if call == _SNAPSHOT else self._shard_id
        if (value := self._results.get(call.key)) is None:
            value = call.function(*self.resolve_values(call.arguments))
        self._results[call.key] = value
        # Least recently used first, so that the pages of a scroll do not evict its matches.
        with suppress(KeyError):
            self._results.move_to_end(call.key)
        for key in list(self._results)[:-_MAX_CACHED_RESULTS]:
            self._results.pop(key, None)
        return value


class LocalShardExecutor(MultiShardExecutor):
    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        has_vectors = any(snapshot.vector_sum_and_count[1] for snapshot in snapshots)
        super().__init__(select_oldest_schema([snapshot.schema for snapshot in snapshots]), len(snapshots), has_vectors)
        self._contexts = [ShardSearchContext(snapshot, shard_id) for shard_id, snapshot in enumerate(snapshots)]

    def gather_results(self, *values: Any) -> list[tuple[Any, ...]]:
        return [context.resolve_values(values) for context in self._contexts]


def select_oldest_schema(schemas: Sequence[Schema]) -> Schema:
    """Schema changes reach the shards one at a time, so only the oldest revision's fields exist in all of them."""
    return min(schemas, key=lambda schema: schema.revision)
