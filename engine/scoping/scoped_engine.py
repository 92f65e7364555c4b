"""An `Engine` that reads only what a key's scope allows."""

from collections.abc import Iterator
from functools import singledispatch
from itertools import batched, chain
from typing import Any, cast

from ...common import limits
from ...index.documents.source import decode_source
from ...index.snapshot import Snapshot
from ...query import IndexInfo, Json, ShardInfo
from ...query.key_scope import KeyScope
from ...retrievers.statistics import fetch_stored_documents
from ...search.shards import ShardExecutor
from ..aliases import AliasManager
from ..engine import Engine
from ..shards import contents
from ..shards.index import Index
from .facades import ScopedIndexManager, ScopedQueryLogs, ScopedScrolls, refuse_call

_EXPORT_BATCH_SIZE = 1_000


class ScopedEngine(Engine):
    """It holds only facades of `engine`'s parts, so an inherited method either stays within `scope` or is refused."""

    def __init__(self, engine: Engine, scope: KeyScope) -> None:  # pyright: ignore[reportMissingSuperCall]
        self.index_manager = cast(Any, ScopedIndexManager(engine.index_manager, scope))
        self.query_logs = cast(Any, ScopedQueryLogs(engine.query_logs, scope))
        self.scrolls = cast(Any, ScopedScrolls(engine.scrolls, scope))
        self.aliases, self.models = AliasManager(self.index_manager), engine.models

    def _describe_contents(self, index: Index) -> IndexInfo:
        """The numbers of segments, writes and bytes would reveal the size of other scopes, so they are 0."""

        def describe_shards(shards: ShardExecutor) -> IndexInfo:
            doc_counts, vector_counts = zip(*shards.run_on_shards(_count_documents, shards.snapshot), strict=True)
            stats = contents.ShardStats(sum(doc_counts), sum(vector_counts), segments=0, sequence=0, disk_bytes=0)
            return contents.build_index_info(index.name, shards.schema, stats, map(ShardInfo, doc_counts))

        return index.read_shards(describe_shards)

    def _export_documents(self, index: Index, vectors: bool, unfiltered: bool) -> Iterator[Json]:
        """Reads one snapshot of each shard, since the store has the documents of all scopes."""
        if unfiltered:
            refuse_call()

        def retain_shards(shards: ShardExecutor) -> tuple[ShardExecutor, list[tuple[int, str]]]:
            entries = sorted(chain.from_iterable(shards.run_on_shards(_list_ordinals_and_ids, shards.snapshot)))
            shards.retain_snapshots(limits.MAX_SCROLL_SECONDS)
            return shards, entries

        shards, entries = index.read_shards(retain_shards)
        try:
            for ids in batched((doc_id for _, doc_id in entries), _EXPORT_BATCH_SIZE, strict=False):
                by_shard = shards.run_on_shards(fetch_stored_documents, shards.snapshot, ids)
                stored_by_id = {stored.id: stored for stored in chain.from_iterable(by_shard)}
                for doc_id, source, vector in map(stored_by_id.__getitem__, ids):
                    document = {"_id": doc_id, **decode_source(shards.schema, source)}
                    if vectors and vector is not None and shards.schema.vector_field is None:
                        document["_vector"] = vector.tolist()
                    yield document
        finally:
            shards.release_snapshots()

    def _check_writable(self) -> None:
        refuse_call()

    def _record_model_identity(self, name: str) -> None:
        refuse_call()


@singledispatch
def restrict_engine(engine: Engine, scope: KeyScope) -> Engine:
    """A proxy of an engine registers its own implementation."""
    return ScopedEngine(engine, scope)


def _count_documents(snapshot: Snapshot) -> tuple[int, int]:
    return snapshot.num_docs, snapshot.vector_sum_and_count[1]


def _list_ordinals_and_ids(snapshot: Snapshot) -> list[tuple[int, str]]:
    docs = snapshot.get_live_docs()
    return list(zip(snapshot.ordinals[docs].tolist(), map(snapshot.get_id, docs.tolist()), strict=True))
