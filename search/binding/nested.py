"""Binding inside a nested path, with the fields and the statistics of its objects."""

from collections.abc import Callable, Hashable, Iterable
from copy import copy

from ...common import InvalidRequest, format_suggestion
from ...index.snapshot import Snapshot
from ...retrievers import ShardQuery, StatisticsProvider
from .context import BindContext


class _NestedStatistics(StatisticsProvider):
    """Runs each query on the snapshot of the objects at `path`."""

    def __init__(self, root: StatisticsProvider, path: str) -> None:
        self.root, self._path = root, path

    def enqueue_queries(self, queries: Iterable[ShardQuery]) -> None:
        self.root.enqueue_queries(to_nested_query(self._path, query) for query in queries)

    def fetch_enqueued(self) -> None:
        self.root.fetch_enqueued()

    def query_shards[T](self, function: Callable[..., T], *arguments: Hashable) -> list[T]:
        return self.root.query_shards(_query_nested_snapshot, self._path, function, *arguments)


def to_nested_query(path: str, query: ShardQuery) -> ShardQuery:
    """A query that is already directed at a deeper path is unchanged."""
    return query if query[0] is _query_nested_snapshot else (_query_nested_snapshot, path, *query)


def _query_nested_snapshot[T](snapshot: Snapshot, path: str, function: Callable[..., T], *arguments: Hashable) -> T:
    return function(snapshot.get_nested_snapshot(path), *arguments)


def switch_scope(context: BindContext, path: str) -> BindContext:
    """Return a context for the nested `path`, or for the root documents if it is "". It shares the clause budget."""
    scoped, statistics = copy(context), context.statistics
    root_statistics = statistics.root if isinstance(statistics, _NestedStatistics) else statistics
    scoped.schema = context.shards.schema.get_scope(path)
    scoped.statistics = _NestedStatistics(root_statistics, path) if path else root_statistics
    return scoped


def enter_nested_path(context: BindContext, path: str, parameter: str) -> BindContext:
    """Raises InvalidRequest unless `path` is a nested path inside the scope of `context`."""
    schema = context.schema
    if path not in schema.nested_paths:
        is_object = bool(path) and path in schema.dynamic_by_object
        hint = '; map it with "type": "nested"' if is_object else format_suggestion(path, schema.nested_paths)
        raise InvalidRequest(f"{parameter}: [{path}] is not a nested path{hint}")
    if not schema.nested_paths.list_levels(schema.path, path):
        raise InvalidRequest(f"{parameter}: [{path}] is not inside the enclosing nested path [{schema.path}]")
    return switch_scope(context, path)


def is_unmapped_path(context: BindContext, path: str) -> bool:
    return path not in context.schema.dynamic_by_object
