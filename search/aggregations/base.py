"""The interface of an aggregator, and the documents that it counts."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...index.columns import DocIds, split_into_blocks
from ...index.schema import Field
from ...index.snapshot import Snapshot
from ...query import Json
from ..binding.context import BindContext
from ..collecting.top_docs import ShardMatches
from ..collecting.values import ID_FIELD, FieldValues
from ..fetching.inner_hits import FetchContext


class ShardResult(NamedTuple):
    fetch_context: FetchContext
    matches: ShardMatches


class DocSet(NamedTuple):
    """The documents, or the nested objects, that one shard counts."""

    snapshot: Snapshot
    docs: DocIds
    shard: ShardResult

    @property
    def root(self) -> Snapshot:
        return self.shard.matches.snapshot

    def split_into_blocks(self) -> list[DocSet]:
        return [self._replace(docs=self.docs[block]) for block in split_into_blocks(len(self.docs))]


class FacetResult(NamedTuple):
    response: Json
    buckets: Sequence[Json] = ()  # the buckets in `response`, to which sub-facets are added
    keys: Sequence[Any] = ()  # the bucket keys for `get_bucket_docs`


class PartialSize(NamedTuple):
    value_count: int = 1
    min_bucket_count: int = 1  # in the reduced result, regardless of the other shards


class Aggregator:
    """Computes one facet: a partial result in each shard, and their reduction in the coordinator."""

    def collect_partial(self, doc_set: DocSet) -> Any:
        """Return the serializable partial result for `doc_set`."""
        raise NotImplementedError

    def measure_partial(self, partial: Any) -> PartialSize:
        return PartialSize()

    def reduce_partials(self, partials: Sequence[Any]) -> FacetResult:
        raise NotImplementedError

    def get_bucket_docs(self, doc_set: DocSet, keys: Sequence[Any]) -> Iterator[DocIds]:
        """Yield the documents of `doc_set` in each of the buckets named by `keys`."""
        raise NotImplementedError

    def get_bucket_snapshot(self, doc_set: DocSet) -> Snapshot:
        """Return the snapshot that the doc ids of `get_bucket_docs` refer to."""
        return doc_set.snapshot


def bind_field_values(
    context: BindContext, facet_name: str, field_name: str, types: frozenset[str], missing: Any = None
) -> FieldValues:
    parameter = f"[aggs.{facet_name}]"
    unmapped = Field(field_name, "keyword" if "keyword" in types else "double", field_name)
    field = ID_FIELD if field_name == "_id" else context.resolve_field(field_name, parameter)
    values = FieldValues(context, field or unmapped, parameter, types)
    values.missing = None if missing is None else values.parse_value(missing)
    return values
