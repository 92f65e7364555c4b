"""The parts of an engine, as a scope sees them. Each has only the members that are safe, and refuses all others."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, cast

from ...common import NotFound, PermissionDenied
from ...index.schema import Schema
from ...index.schema.source_filter import matches_wildcards
from ...index.snapshot import Snapshot
from ...query import SearchResponse
from ...query.key_scope import KeyScope
from ...query_log.manager import QueryLogManager
from ...search.scoped_shards import Restriction, ScopedShardExecutor, bind_scope, restrict_snapshot
from ...search.shards import ShardExecutor
from ..scrolls import Scroll, ScrollManager, build_missing_scroll_error
from ..shards.index import AliasTable, Index, IndexManager, ShardCall


def refuse_call() -> NoReturn:
    raise PermissionDenied("a scoped API key may not make this call")


class _Facade:
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        refuse_call()


class _ScopedShard(_Facade):
    def __init__(self, snapshot: Snapshot, restriction: Restriction) -> None:
        self._snapshot, self._restriction = snapshot, restriction

    def get_snapshot(self) -> Snapshot:
        return restrict_snapshot(self._snapshot, self._restriction)


def _run_on_scoped_shard[T](restriction: Restriction, call: ShardCall[T], shard: Any) -> T:
    return call(cast(Any, _ScopedShard(shard.get_snapshot(), restriction)))


class _ScopedIndex(_Facade):
    def __init__(self, index: Index, scope: KeyScope) -> None:
        self._index, self._scope = index, scope
        self.name, self.shard_count, self.health = index.name, index.shard_count, index.health

    def read_shards[T](self, function: Callable[[ShardExecutor], T], *, partial: bool = False) -> T:
        scope = self._scope
        return self._index.read_shards(lambda shards: function(ScopedShardExecutor(shards, scope)), partial=partial)

    def read_schema(self, *, partial: bool = False) -> Schema:
        return self.read_shards(lambda shards: shards.schema, partial=partial)

    def get_shard_runner[T](self, shard_id: int) -> Callable[[ShardCall[T]], T]:
        restriction = bind_scope(self._index.read_schema(partial=True), self._scope)
        return lambda call: self._index.get_shard_runner(shard_id)(partial(_run_on_scoped_shard, restriction, call))


class ScopedIndexManager(_Facade):
    """A name outside the scope is refused whether or not it exists. An alias in the scope grants its current index."""

    def __init__(self, manager: IndexManager, scope: KeyScope) -> None:
        self._manager, self._scope = manager, scope

    def list_index_names(self) -> list[str]:
        return list(filter(self._is_allowed, self._manager.list_index_names()))

    def get_alias_table(self) -> AliasTable:
        return {alias: name for alias, name in self._manager.get_alias_table().items() if self._is_listed(alias)}

    def get_index(self, name: str) -> Index:
        return self.run_with_index(name, lambda index: index)

    def run_with_index[T](self, name: str, function: Callable[[Index], T]) -> T:
        if not self._is_allowed(name):
            raise PermissionDenied(f"the index [{name:.100}] is outside the scope of this API key")
        try:
            return self._manager.run_with_index(
                name, lambda index: function(cast(Index, _ScopedIndex(index, self._scope)))
            )
        except NotFound as error:
            if str(error).startswith("no such index"):  # its suggestion may be another scope's index
                raise NotFound(f"no such index [{name}]") from None
            raise

    def _is_listed(self, name: str) -> bool:
        return any(matches_wildcards(pattern, name) for pattern in self._scope.indexes)

    def _is_allowed(self, name: str) -> bool:
        if self._is_listed(name):
            return True
        aliases = {alias for alias, target in self.get_alias_table().items() if target == name}
        return bool(aliases and aliases.difference(self._manager.get_known_names()))  # an index shadows an alias


class ScopedScrolls(_Facade):
    """The scrolls of other keys do not exist."""

    def __init__(self, scrolls: ScrollManager, scope: KeyScope) -> None:
        self._scrolls, self._scope = scrolls, scope
        self.open_scroll = scrolls.open_scroll  # it reads the scoped index that it is given

    def get_scroll(self, scroll_id: str) -> Scroll:
        if not self._owns_scroll(scroll_id):
            raise build_missing_scroll_error()
        return self._scrolls.get_scroll(scroll_id)

    def read_page(self, scroll_id: str, keep_alive: str | None) -> SearchResponse:
        self.get_scroll(scroll_id)
        return self._scrolls.read_page(scroll_id, keep_alive)

    def clear_scrolls(self, scroll_ids: Iterable[str]) -> int:
        return self._scrolls.clear_scrolls(list(filter(self._owns_scroll, scroll_ids)))

    def _owns_scroll(self, scroll_id: str) -> bool:
        with suppress(NotFound):
            shards = self._scrolls.get_scroll(scroll_id).cursor.shards
            return isinstance(shards, ScopedShardExecutor) and shards.scope.name == self._scope.name
        return False


class ScopedQueryLogs(_Facade):
    """It has no `open_reader`, so popular queries are all that a scope reads of a log."""

    def __init__(self, logs: QueryLogManager, scope: KeyScope) -> None:
        self.is_enabled = logs.is_enabled
        self.record_search = partial(logs.record_search, scope=scope.name)
        self.record_events = partial(logs.record_events, scope=scope.name)
        self.find_popular_queries = partial(logs.find_popular_queries, scope=scope.name)
