"""Online copy of an index into new shards or into a single store."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from ...common import check_deadline
from ...index.columns import NO_ORDINALS
from ...index.replay import get_record_ordinals, parse_records
from ...index.schema import Schema
from ...index.store.document_store import DocumentRecord, DocumentStore
from ...index.transfer import create_store
from ...index.writer.index_writer import IndexWriter
from ...query import Json
from .index import Index, IndexManager, unwrap_results
from .replication import (
    ChangeBatch,
    ChangesRequest,
    Follower,
    apply_changes,
    read_store_changes,
    serve_changes,
    store_changes,
)
from .routing import shard_of


@contextmanager
def start_copy(index_manager: IndexManager, index: Index, old_schema: Schema, schema: Schema) -> Generator[IndexCopier]:
    """Stage new shards to replace those of `index`. They are deleted unless the block publishes them."""
    with index_manager.stage_index(index.name, schema) as target:
        yield IndexCopier(index_manager, _create_followers(index), target, schema, old_schema, index)


def split_into_shards(index_manager: IndexManager, name: str, directory: Path, schema: Schema) -> None:
    """Create the index `name` from the store in `directory`."""
    with index_manager.stage_index(name, schema) as target:
        follower = _create_follower(partial(read_store_changes, directory))
        IndexCopier(index_manager, [follower], target, schema).replay_changes()
        index_manager.publish_index(target, None)


@contextmanager
def open_combined_store(index_manager: IndexManager, index: Index) -> Generator[Path]:
    """Yield a directory whose store has all documents, each shard's as of one commit."""
    if index.single_directory is not None:
        yield index.single_directory
        return
    with index_manager.create_temp_directory() as directory:
        create_store(directory, Schema({}))
        with closing(DocumentStore(directory)) as store:
            newest_definition: Json = {}
            for changes in _iterate_changes(_create_followers(index)):
                newest_definition = max(
                    changes.definition, newest_definition, key=lambda definition: definition.get("revision", 0)
                )
                with store.write_transaction():
                    store_changes(store, replace(changes, definition=newest_definition))
        yield directory


@dataclass
class IndexCopier:
    """Routes the changes that `followers` fetch to the shards of `target`."""

    index_manager: IndexManager
    followers: Sequence[Follower]
    target: Index
    schema: Schema  # includes the dynamic fields of the documents read so far
    old_schema: Schema | None = None  # this and `source` are set for a reindex
    source: Index | None = None
    is_throttled: bool = True  # not while the source's writes are blocked

    def replay_changes(self) -> int:
        """Return the number of documents read."""
        document_count = 0
        for changes in _iterate_changes(self.followers):
            # Here and not in each shard, or the shards could infer different types for a new field.
            self.schema = parse_records(self.schema, changes.records).schema
            self._route_changes(changes)
            document_count += len(changes.records)
            if self.is_throttled:
                self.target.run_on_all_writers(IndexWriter.wait_for_memory)
        return document_count

    def publish_result(self, finish_catch_up: Callable[[], Schema]) -> None:
        """With writes blocked, call `finish_catch_up` and switch to the new shards under the schema it returns."""
        assert self.source is not None
        self.is_throttled = False
        with self.index_manager.block_writes(self.source):
            self.schema = finish_catch_up()
            self._route_changes(ChangeBatch(0, {}, 0, [], {}))
            self.index_manager.publish_index(self.target, self.source)

    def _route_changes(self, changes: ChangeBatch) -> None:
        records_by_shard: list[list[DocumentRecord]] = [[] for _ in range(self.target.shard_count)]
        for record in changes.records:
            records_by_shard[shard_of(record.id, self.target.shard_count)].append(record)
        calls = {}
        for shard_id, records in enumerate(records_by_shard):
            vectors = {
                record.ordinal: changes.vectors[record.ordinal]
                for record in records
                if record.ordinal in changes.vectors
            }
            shard_changes = replace(
                changes, definition=self.schema.definition, records=records, vectors=vectors, remaining=NO_ORDINALS
            )
            calls[shard_id] = partial(apply_changes, shard_changes, source_schema=self.old_schema if records else None)
        unwrap_results(self.target.run_on_writers(calls))


def _create_followers(index: Index) -> list[Follower]:
    runners = [index.get_shard_runner(shard_id) for shard_id in range(index.shard_count)]
    return [_create_follower(lambda request, run=run: run(partial(serve_changes, request))) for run in runners]


def _create_follower(read_changes: Callable[[ChangesRequest], ChangeBatch]) -> Follower:
    copied_ordinals = [NO_ORDINALS]

    def read_and_track(request: ChangesRequest) -> ChangeBatch:
        copied_ordinals.append(get_record_ordinals((changes := read_changes(request)).records))
        return changes

    return Follower(read_and_track, lambda: np.concatenate(copied_ordinals[:-1]))


def _iterate_changes(followers: Sequence[Follower]) -> Iterator[ChangeBatch]:
    while followers:
        for follower in followers:
            check_deadline()
            yield follower.fetch_changes()
        followers = [follower for follower in followers if not follower.is_caught_up]
