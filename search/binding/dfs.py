"""Statistics and look-ups over all shards, batched into few round trips."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ...index.snapshot import Snapshot
from ...retrievers import ShardQuery, StatisticsProvider
from ..shards import ShardExecutor


class GlobalStatistics(StatisticsProvider):
    """Reading a result that is not yet fetched costs one round trip, which also runs all enqueued queries."""

    def __init__(self, shards: ShardExecutor) -> None:
        self._shards = shards
        self._results: dict[ShardQuery, list[Any]] = {}
        self._enqueued: set[ShardQuery] = set()

    def enqueue_queries(self, queries: Iterable[ShardQuery]) -> None:
        for query in queries:  # one at a time, because the generator may itself read results
            if query not in self._results:
                self._enqueued.add(query)

    def fetch_enqueued(self) -> None:
        if queries := list(self._enqueued):
            self._enqueued.clear()
            by_shard = self._shards.run_on_shards(_run_shard_queries, self._shards.snapshot, queries)
            self._results.update(zip(queries, map(list, zip(*by_shard, strict=True)), strict=True))

    def query_shards[T](self, function: Callable[..., T], *arguments: Hashable) -> list[T]:
        if (query := (function, *arguments)) not in self._results:
            self._enqueued.add(query)
            self.fetch_enqueued()
        return self._results[query]


def _run_shard_queries(snapshot: Snapshot, queries: list[ShardQuery]) -> list[Any]:
    return [function(snapshot, *arguments) for function, *arguments in queries]
