"""Writes and schema updates across several shards."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from operator import attrgetter

from msgspec.structs import asdict

from ...common import AlphafuseError, InvalidRequest, Unavailable
from ...index.documents.batch import DocumentBatch
from ...index.schema import Schema
from ...index.vectors.validation import parse_document_vector
from ...index.writer.index_writer import IndexWriter
from ...index.writer.operations import WriteBatch, check_existence
from ...query import ItemResult, Operation, WriteResult
from .index import Index, IndexManager, unwrap_result
from .routing import shard_of

_CREATE_ACTIONS = frozenset(("index", "create", "update_or_create"))
_MAX_UNTHROTTLED_OPERATIONS = 10  # a write of more operations gets backpressure


def write_operations(
    index_manager: IndexManager, name: str, operations: Iterable[Operation], *, atomic: bool
) -> tuple[WriteResult, list[ItemResult]]:
    """Each shard commits its operations atomically. Unless `atomic`, each operation has its own result or error."""
    job = _WriteJob(WriteBatch(operations), atomic)
    try:
        return index_manager.run_with_index(name, job.write_to_index)
    except AlphafuseError as error:
        if not job.has_committed:
            raise
        if atomic:
            raise type(error)(
                f"{error} (other shards committed their parts of the batch, which is safe to send again)"
            ) from None
        return job.result, job.get_item_results(error)


def update_schema(index: Index, transform: Callable[[Schema], Schema]) -> None:
    """Shard 0 serializes schema updates, and the other shards then apply them."""
    if index.single_writer is not None:
        index.single_writer.update_schema(transform)
        return
    while True:
        latest = index.run_on_all_writers(attrgetter("snapshot.schema"))[
            0
        ]  # fails before any change if a shard is down
        schema = transform(latest)
        if schema is not latest:
            schema = schema.replace_keys(revision=latest.revision + 1)
        if unwrap_result(index.run_on_writers({0: partial(_apply_schema, schema)})[0]):
            index.run_on_all_writers(partial(_apply_schema, schema))
            index.cache_schema(schema)
            return


class _WriteJob:
    """Tracks completed operations, so that a retry after a reindex sends only the pending ones."""

    def __init__(self, write_batch: WriteBatch, atomic: bool) -> None:
        self._write_batch, self._atomic = write_batch, atomic
        self._is_throttled = len(write_batch.documents) > _MAX_UNTHROTTLED_OPERATIONS
        self._outcomes: dict[int, ItemResult | None] = {}  # by operation index
        self.result, self.has_committed = WriteResult(0), False

    def write_to_index(self, index: Index) -> tuple[WriteResult, list[ItemResult]]:
        if index.single_writer is not None and not self._outcomes:
            if self._is_throttled:
                index.single_writer.wait_for_memory()
            return index.single_writer.write_operations(self._write_batch, atomic=self._atomic)
        self._propagate_dynamic_fields(index)
        indices_by_shard: dict[int, list[int]] = {}
        for operation_index in self._get_pending_indices():
            indices_by_shard.setdefault(
                shard_of(self._write_batch.documents[operation_index].id, index.shard_count), []
            ).append(operation_index)
        clock_start = _reserve_clock_values(index, len(self._write_batch.documents))
        calls = {
            shard_id: partial(
                _write_to_shard,
                self._write_batch.select_operations(indices),
                indices,
                clock_start,
                shard_id,
                index.shard_count,
                self._atomic,
                self._is_throttled,
            )
            for shard_id, indices in indices_by_shard.items()
        }
        errors: list[AlphafuseError] = []
        for shard_id, outcome in index.run_on_writers(calls).items():
            if isinstance(outcome, AlphafuseError):
                errors.append(outcome)
            else:
                self._record_shard_result(index, shard_id, indices_by_shard[shard_id], *outcome)
        self.result.sequence = sum(index.sequences)
        if errors:
            raise min(errors, key=lambda error: isinstance(error, Unavailable))  # non-retryable errors first
        return self.result, [] if self._atomic else self.get_item_results(None)

    def get_item_results(self, error: AlphafuseError | None) -> list[ItemResult]:
        """`error` is the outcome of the operations that no shard committed."""
        pairs = enumerate(self._write_batch.documents)
        return [self._outcomes.get(index) or ItemResult(document.id, error or "unchanged") for index, document in pairs]

    def _get_pending_indices(self) -> list[int]:
        return [index for index in range(len(self._write_batch.documents)) if index not in self._outcomes]

    def _propagate_dynamic_fields(self, index: Index) -> None:
        """Validate the documents and add new fields to all shards, so that shards cannot infer different types."""
        schema, earlier_outcomes = index.get_schema(), dict(self._outcomes)
        if self._extend_schema(schema) is not schema:
            # An operation that its shard would reject must not add fields, or decide their types for the others.
            self._outcomes = earlier_outcomes
            self._outcomes |= self._find_conflicts(index)
            update_schema(index, self._extend_schema)

    def _find_conflicts(self, index: Index) -> dict[int, ItemResult]:
        """Return the errors, by operation index, of updates of missing documents and of creates of existing ones."""
        write_batch, conflicts = self._write_batch, {}
        if {"create", "update"}.isdisjoint(write_batch.actions):
            return conflicts
        ids = [write_batch.documents[operation_index].id for operation_index in self._get_pending_indices()]
        existing = set[str]().union(*index.run_on_all_writers(partial(_find_existing_ids, ids)))
        for operation_index, doc_id in zip(self._get_pending_indices(), ids, strict=True):
            try:
                check_existence(write_batch.actions[operation_index], doc_id, exists=doc_id in existing)
            except AlphafuseError as error:
                if self._atomic:
                    raise
                conflicts[operation_index] = ItemResult(doc_id, error)
            else:
                (existing.discard if write_batch.actions[operation_index] == "delete" else existing.add)(doc_id)
        return conflicts

    def _extend_schema(self, schema: Schema) -> Schema:
        indices = self._get_pending_indices()
        try:
            return _infer_schema(schema, self._write_batch, indices)
        except InvalidRequest:
            if self._atomic:
                raise
        for index in indices:
            try:
                schema = _infer_schema(schema, self._write_batch, [index])
            except InvalidRequest as error:
                self._outcomes[index] = ItemResult(self._write_batch.documents[index].id, error)
        return schema

    def _record_shard_result(
        self,
        index: Index,
        shard_id: int,
        indices: list[int],
        result: WriteResult,
        items: list[ItemResult],
        next_clock: int,
    ) -> None:
        self.has_committed = True
        self._outcomes |= dict.fromkeys(indices) if self._atomic else dict(zip(indices, items, strict=True))
        self.result = WriteResult(**{key: value + getattr(result, key) for key, value in asdict(self.result).items()})
        with index.counter_lock:
            index.logical_clock = max(index.logical_clock or 0, next_clock)
            index.sequences[shard_id] = max(index.sequences[shard_id], result.sequence)


def _infer_schema(schema: Schema, write_batch: WriteBatch, indices: Sequence[int]) -> Schema:
    for index in indices:
        if message := write_batch.id_errors.get(index) or (
            write_batch.actions[index] != "delete" and write_batch.source_errors.get(index)
        ):
            raise InvalidRequest(message)
    documents = [write_batch.documents[index] for index in indices if write_batch.actions[index] != "delete"]
    extended = DocumentBatch.parse_documents(
        schema, [document.id for document in documents], [document.source or b"" for document in documents]
    ).schema
    if extended is not schema:  # otherwise the shard's own check is early enough
        for operation_index in indices:
            if write_batch.actions[operation_index] != "delete":
                parse_document_vector(
                    write_batch.vectors.get(operation_index), schema, write_batch.documents[operation_index].id
                )
    return extended


def _find_existing_ids(ids: list[str], writer: IndexWriter) -> list[str]:
    return list(writer.snapshot.find_docs_by_ids(ids))


def _reserve_clock_values(index: Index, count: int) -> int:
    """Reserve `count` values of the logical clock and return the first. ordinal = value * shard_count + shard_id."""
    with index.counter_lock:
        if index.logical_clock is None:
            index.logical_clock = 0
            for shard_id, outcome in index.run_on_writers(
                dict.fromkeys(range(index.shard_count), IndexWriter.get_counters)
            ).items():
                if not isinstance(outcome, AlphafuseError):
                    index.sequences[shard_id], next_ordinal = outcome
                    index.logical_clock = max(
                        index.logical_clock, _compute_clock_value(next_ordinal, index.shard_count)
                    )
        index.logical_clock += count
        return index.logical_clock - count


def _compute_clock_value(next_ordinal: int, shard_count: int) -> int:
    return -(-next_ordinal // shard_count)


def _write_to_shard(
    write_batch: WriteBatch,
    indices: list[int],
    clock_start: int,
    shard_id: int,
    shard_count: int,
    atomic: bool,
    is_throttled: bool,
    writer: IndexWriter,
) -> tuple[WriteResult, list[ItemResult], int]:
    """Ordinals are unique, since ordinal % shard_count == shard_id. Also returns the next clock value."""
    if is_throttled:
        writer.wait_for_memory()
    with nullcontext() if _CREATE_ACTIONS.isdisjoint(write_batch.actions) else writer.ordinal_lock:
        clock_start = max(clock_start, _compute_clock_value(writer.get_counters()[1], shard_count) - indices[0])
        for document, index in zip(write_batch.documents, indices, strict=True):
            document.min_ordinal = (clock_start + index) * shard_count + shard_id
        return *writer.write_operations(write_batch, atomic=atomic), clock_start + indices[-1] + 1


def _apply_schema(schema: Schema, writer: IndexWriter) -> bool:
    """Return False if a concurrent schema update won."""
    if writer.snapshot.schema.revision < schema.revision:
        writer.update_schema(lambda current: schema if current.revision < schema.revision else current)
    return writer.snapshot.schema.definition == schema.definition
