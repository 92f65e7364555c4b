"""The state that binding needs: schema, statistics, current time and clause budget."""

import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Concatenate

from ...common import InvalidRequest, check_deadline, limits
from ...index.schema import Field
from ...index.snapshot import Snapshot
from ...query import check_range
from ...query.request import NamedQuery
from ...retrievers import NO_FILTER, ShardQuery, StatisticsProvider
from ..shards import PerShard, ShardExecutor, broadcast_value
from .dfs import GlobalStatistics

# Elasticsearch has values for these, so treating them as unmapped would silently change the matches.
_UNSUPPORTED_METADATA_FIELDS = frozenset({"_index", "_routing", "_ignored", "_seq_no", "_version"})


class TooMuchWork(InvalidRequest):
    """A per-request clause limit was exceeded. `lenient` does not suppress this error."""


class BindContext:
    """In Elasticsearch an unknown field matches nothing. A hybrid request is `strict`, and gets an error."""

    def __init__(self, shards: ShardExecutor, *, strict: bool, uses_global_statistics: bool = True) -> None:
        self.shards, self.schema = shards, shards.schema
        snapshot = shards.local_snapshot
        self.statistics = GlobalStatistics(shards) if snapshot is None else StatisticsProvider(snapshot)
        self.uses_global_statistics = uses_global_statistics or shards.shard_count == 1
        self.now = time.time_ns() // 1_000_000
        self.strict = strict
        self.request_filter = NO_FILTER  # for facets; set once a hybrid query is bound
        self.named_queries: tuple[NamedQuery, ...] = ()  # for every list of hits in the response
        self.budget_usage: dict[str, tuple[int, int]] = {}  # by resource: the count and its limit

    def bind_for_scoring[**P, T](
        self,
        global_lookups: Iterable[ShardQuery],
        bind_function: Callable[Concatenate[BindContext, P], T],
        *arguments: P.args,
        **_: P.kwargs,
    ) -> PerShard[T]:
        """Call `bind_function` here with global statistics, or in each shard with its own, by `search_type`.

        In the latter case, the shards receive the results of `global_lookups` over the whole index.
        """
        if self.uses_global_statistics:
            return broadcast_value(bind_function(self, *arguments, **_))
        self.statistics.enqueue_queries(lookups := list(global_lookups))
        prefetched = {query: self.statistics.query_shards(*query) for query in lookups}
        return self.shards.defer_on_shards(
            _bind_with_local_statistics,
            self.shards.snapshot,
            self.strict,
            self.now,
            self.named_queries,
            prefetched,
            bind_function,
            *arguments,
        )

    def copy_with_new_budget(self) -> BindContext:
        context = copy(self)
        context.budget_usage = {}
        return context

    def charge_budget(self, resource: str, count: int, limit: int) -> None:
        """Clauses, fields and terms multiply, so their individual limits do not bound the cost of a request."""
        check_deadline()
        total = self.budget_usage.get(resource, (0, limit))[0] + count
        self.budget_usage[resource] = total, limit
        if total > limit:
            raise TooMuchWork(f"too many {resource} in one request, over all its fields; the limit is {limit:,}")

    def charge_terms(self, count: int) -> None:
        self.charge_budget("terms", count, limits.MAX_TERMS)

    def generate_seed(self) -> int:
        return secrets.randbits(64)

    def resolve_field(self, name: str, parameter: str) -> Field | None:
        if name in _UNSUPPORTED_METADATA_FIELDS and name not in self.schema.fields:
            raise InvalidRequest(f"{parameter}: the metadata field [{name}] is not supported")
        return self.schema.get_field(name, parameter) if self.strict else self.schema.fields.get(name)

    def resolve_field_boosts(self, specs: Sequence[str], parameter: str) -> dict[Field, float]:
        """`specs` has names and patterns such as "name^4" and "name.*". A field named twice gets both boosts."""
        boosts: dict[Field, float] = {}
        for spec in specs:
            pattern, boost = split_boost(spec)
            if "*" not in pattern:
                self.resolve_field(pattern, parameter)
            else:
                self.charge_budget("field patterns", 1, limits.MAX_CLAUSES)
            for field in self.schema.match_fields(pattern):
                if field.name == pattern or field.name not in self.schema.unindexed_fields:
                    boosts[field] = boosts.get(field, 1.0) * boost
        return boosts


def _bind_with_local_statistics[T](
    snapshot: Snapshot,
    strict: bool,
    now: int,
    named_queries: tuple[NamedQuery, ...],
    prefetched: dict[ShardQuery, list[Any]],
    bind_function: Callable[..., T],
    *arguments: Any,
) -> T:
    context = BindContext(ShardExecutor(snapshot), strict=strict)
    context.statistics, context.now = StatisticsProvider(snapshot, prefetched), now
    context.named_queries = named_queries
    return bind_function(context, *arguments)


def split_boost(spec: str) -> tuple[str, float]:
    name, has_boost, boost_text = spec.partition("^")
    try:
        boost = float(boost_text) if has_boost else 1.0
    except ValueError:
        raise InvalidRequest(f"the boost in [{spec}] is not a number") from None
    check_range(f"the boost in {spec}", boost, 0, 1e30)
    return name, boost
