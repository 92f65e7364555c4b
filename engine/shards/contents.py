"""Reads an index's statistics, documents and ids from its shards."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import orjson

from ...index.data_directory import measure_disk_usage
from ...index.documents.source import decode_source, filter_source_json
from ...index.reader import IndexReader
from ...index.schema import Schema
from ...index.snapshot import Snapshot
from ...index.writer.index_writer import IndexWriter
from ...query import IndexInfo, Json, ShardInfo
from ...search.shards import ShardExecutor, select_oldest_schema
from .index import Index
from .routing import shard_of


class ShardStats(NamedTuple):
    documents: int
    vectors: int
    segments: int
    sequence: int
    disk_bytes: int


def describe_index(index: Index) -> IndexInfo:
    schemas, shard_stats = zip(
        *(index.get_shard_runner(shard_id)(_describe_shard) for shard_id in range(index.shard_count)), strict=True
    )
    shards = [ShardInfo(stats.documents, index.get_node_labels(shard_id)) for shard_id, stats in enumerate(shard_stats)]
    totals = ShardStats(*map(sum, zip(*shard_stats, strict=True)))
    return build_index_info(index.name, select_oldest_schema(schemas), totals, shards)


def build_index_info(name: str, schema: Schema, totals: ShardStats, shards: Iterable[ShardInfo]) -> IndexInfo:
    definition = orjson.loads(orjson.dumps(schema.definition))
    definition.pop("revision", None)
    return IndexInfo(
        name=name,
        synonyms=definition.pop("synonyms", ""),
        profiles=definition.pop("profiles", {}),
        default_profile=definition.pop("default_profile", None),
        definition=definition,
        shards=tuple(shards),
        **totals._asdict(),
    )


def read_source(index: Index, doc_id: str) -> bytes:
    return index.get_shard_runner(shard_of(doc_id, index.shard_count))(partial(_get_source, doc_id))


def read_document(index: Index, doc_id: str) -> Json:
    return index.get_shard_runner(shard_of(doc_id, index.shard_count))(partial(_get_document, doc_id))


def iterate_ids(shards: ShardExecutor) -> Iterator[str]:
    if shards.local_snapshot is not None:
        return _iterate_shard_ids(shards.local_snapshot)
    return chain.from_iterable(shards.run_on_shards(list, shards.defer_on_shards(_iterate_shard_ids, shards.snapshot)))


def _describe_shard(shard: IndexWriter | IndexReader) -> tuple[Schema, ShardStats]:
    snapshot = shard.get_snapshot()
    counts = snapshot.num_docs, snapshot.vector_sum_and_count[1], len(snapshot.segments), snapshot.sequence
    return snapshot.schema, ShardStats(*counts, measure_disk_usage(shard.directory))


def _get_source(doc_id: str, shard: IndexWriter | IndexReader) -> bytes:
    snapshot = shard.get_snapshot()
    return filter_source_json(snapshot.schema, snapshot.get_source(snapshot.get_doc_by_id(doc_id)))


def _get_document(doc_id: str, shard: IndexWriter | IndexReader) -> Json:
    snapshot = shard.get_snapshot()
    return decode_source(snapshot.schema, snapshot.get_source(snapshot.get_doc_by_id(doc_id)))


def _iterate_shard_ids(snapshot: Snapshot) -> Iterator[str]:
    return map(snapshot.get_id, snapshot.get_live_docs().tolist())
