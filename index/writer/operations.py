"""Applies the operations of a write to the stored documents in memory, to compute each document's new state."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from copy import copy
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ...common import AlphafuseError, AlreadyExists, Conflict, InvalidRequest, NotFound, decode_exact_json
from ...query import Operation, Outcome
from ...query.writes import ConditionalDelete
from ..documents.batch import DocumentBatch, serialize_source, validate_id
from ..documents.dynamic_mapping import merge_dicts_recursively
from ..documents.source import KeyPaths, parse_key_paths, remove_paths
from ..schema import Schema
from ..snapshot import Snapshot
from ..store.document_store import DocumentRecord, DocumentStore
from ..vectors.validation import parse_document_vector

_FULL_REPLACE_ACTIONS = ("index", "create")
_MIN_PREPARSE_COUNT = 500


class PendingDocument(Struct, gc=False):
    """A document's state after the operations so far. The defaults describe a new document."""

    id: str
    min_ordinal: int  # set with several shards, so that ties are broken by write order
    source: bytes | None  # None: there is no such document
    version: int = 1
    stored: DocumentRecord | None = None
    stored_vector: bytes | None = None  # read only where it is needed
    vector: bytes | Literal["unspecified"] | None = "unspecified"
    is_full_replace: bool = True  # false after a partial update


class WriteBatch:
    """The operations of one write. Each document is serialized on arrival, while it is still in the CPU cache."""

    def __init__(self, operations: Iterable[Operation]) -> None:
        self.documents: list[PendingDocument] = []  # each operation's result if it creates a new document
        self.actions: list[str] = []
        self.vectors: dict[int, Any] = {}  # by operation, as given
        self.removed_paths: dict[int, KeyPaths] = {}  # the `_remove` of partial updates, by operation
        self.source_errors: dict[int, str] = {}  # error messages by operation index
        self.id_errors: dict[int, str] = {}
        self.source_digests: dict[int, int] = {}  # of conditional deletes, by operation
        self._parsed: tuple[Schema, DocumentBatch] | None = None
        for operation_index, operation in enumerate(operations):
            doc_id, document, source = operation.id, operation.document, None
            try:
                doc_id = validate_id(doc_id)
            except InvalidRequest as error:
                self.id_errors[operation_index] = str(error)
            try:
                if (
                    operation.action not in _FULL_REPLACE_ACTIONS
                    and isinstance(document, dict)
                    and "_remove" in document
                ):
                    document = dict(document)
                    self.removed_paths[operation_index] = parse_key_paths(doc_id, document.pop("_remove"))
                source = serialize_source(doc_id, document)
                if "_vector" in document:
                    self.vectors[operation_index] = copy(document["_vector"])  # the caller may reuse the array
            except InvalidRequest as error:
                self.source_errors[operation_index] = str(error)
            self.documents.append(PendingDocument(doc_id, 0, source))
            self.actions.append(operation.action)
            if type(operation) is ConditionalDelete:
                self.source_digests[operation_index] = operation.source_digest

    def select_operations(self, indices: Sequence[int]) -> WriteBatch:
        subset = WriteBatch(())
        subset.documents, subset.actions = (
            [self.documents[index] for index in indices],
            [self.actions[index] for index in indices],
        )
        subset.vectors, subset.source_errors = (
            _select_by_index(self.vectors, indices),
            _select_by_index(self.source_errors, indices),
        )
        subset.id_errors = _select_by_index(self.id_errors, indices)
        subset.removed_paths = _select_by_index(self.removed_paths, indices)
        subset.source_digests = _select_by_index(self.source_digests, indices)
        return subset

    def preparse_documents(self, snapshot: Snapshot) -> None:
        """Parse and analyze a bulk load of new documents outside the lock, so that several loads run in parallel."""
        if (
            len(self.documents) < _MIN_PREPARSE_COUNT
            or self.source_errors
            or self.id_errors
            or set(self.actions) - {*_FULL_REPLACE_ACTIONS}
        ):
            return
        if not snapshot.find_docs_by_ids([document.id for document in self.documents[::_MIN_PREPARSE_COUNT]]):
            with suppress(InvalidRequest):  # The write raises it again later.
                self.get_document_batch(snapshot.schema, self.documents).build_postings()

    def get_document_batch(self, schema: Schema, documents: Sequence[PendingDocument]) -> DocumentBatch:
        """Parse the `documents` that are not deleted. The last result is cached, since a write may be retried."""
        ids, sources = (
            [document.id for document in documents if document.source],
            [document.source for document in documents if document.source],
        )
        if self._parsed is None or (self._parsed[0], self._parsed[1].ids, self._parsed[1].sources) != (
            schema,
            ids,
            sources,
        ):
            self._parsed = schema, DocumentBatch.parse_documents(schema, ids, sources)
        return self._parsed[1]


class ApplyResult(NamedTuple):
    changed_documents: list[PendingDocument]
    schema: Schema  # the schema for parsing `changed_documents`
    outcomes: list[Outcome | AlphafuseError]  # by operation
    versions: list[int]


def apply_operations(
    snapshot: Snapshot,
    store: DocumentStore,
    write_batch: WriteBatch,
    *,
    atomic: bool,
    validate_individually: bool = False,
) -> ApplyResult:
    """Unless `atomic`, a failed operation is skipped.

    Validating fields in one batch afterwards is much faster, so they are validated here only with
    `validate_individually`, or if a later operation may overwrite the document.
    """
    ids = [str(document.id) for document in write_batch.documents]
    duplicate_ids = (
        set() if len(set(ids)) == len(ids) else {doc_id for doc_id, count in Counter(ids).items() if count > 1}
    )
    documents_by_id = _load_stored_documents(
        snapshot, store, ids, duplicate_ids | {ids[operation_index] for operation_index in write_batch.vectors}
    )
    for doc_id in duplicate_ids & documents_by_id.keys():
        documents_by_id[doc_id].vector = documents_by_id[doc_id].stored_vector

    # A full write of a new id is already final in `write_batch`, so only the other operations are applied.
    known_ids, special_indices = (
        duplicate_ids | documents_by_id.keys(),
        {*write_batch.vectors, *write_batch.source_errors, *write_batch.id_errors},
    )
    slow_path_indices = [
        operation_index
        for operation_index, action in enumerate(write_batch.actions)
        if validate_individually
        or action not in _FULL_REPLACE_ACTIONS
        or operation_index in special_indices
        or ids[operation_index] in known_ids
    ]
    changed: list[PendingDocument | None] = list(write_batch.documents)
    outcomes: list[Outcome | AlphafuseError] = ["created"] * len(ids)
    versions, schema = [1] * len(ids), snapshot.schema
    first_indices: dict[str, int] = {}  # the first operation that changed each document
    for operation_index in slow_path_indices:
        doc_id, changed[operation_index] = ids[operation_index], None
        try:
            before = documents_by_id.get(doc_id) or PendingDocument(
                doc_id, write_batch.documents[operation_index].min_ordinal, None, 0
            )
            after, outcome = _apply_operation(before, write_batch, operation_index, schema)
            if outcome == "unchanged" and not atomic and write_batch.actions[operation_index] == "index":
                after = replace(before, version=before.version + 1)  # `bulk` reports versions as Elasticsearch does
            if after is not before:
                if after.source is not None and (validate_individually or doc_id in duplicate_ids):
                    schema = DocumentBatch.parse_documents(schema, [doc_id], [after.source]).schema
                documents_by_id[doc_id] = after
                changed[first_indices.setdefault(doc_id, operation_index)] = (
                    after if after.stored or after.source else None
                )
            outcomes[operation_index], versions[operation_index] = outcome, after.version
        except AlphafuseError as error:
            if atomic:
                raise
            outcomes[operation_index], versions[operation_index] = error, 0
    return ApplyResult(
        list(filter(None, changed)), schema if validate_individually else snapshot.schema, outcomes, versions
    )


def _select_by_index(values: Mapping[int, Any], indices: Sequence[int]) -> dict[int, Any]:
    return {new: values[old] for new, old in enumerate(indices) if old in values} if values else {}


def _load_stored_documents(
    snapshot: Snapshot, store: DocumentStore, ids: list[str], ids_with_vectors: Set[str]
) -> dict[str, PendingDocument]:
    """Read from the store, not from segments, so that corruption in a mapped file is never written back."""
    docs = snapshot.find_docs_by_ids(ids)
    if not docs:
        return {}
    records = store.get_records(snapshot.ordinals[list(docs.values())])
    vectors = store.get_vectors(snapshot.ordinals[[docs[doc_id] for doc_id in docs.keys() & ids_with_vectors]])
    return {
        record.id: PendingDocument(record.id, 0, record.source, record.version, record, vectors.get(record.ordinal))
        for record in records
    }


def check_existence(action: str, doc_id: str, *, exists: bool) -> None:
    if action == "create" and exists:
        raise AlreadyExists(f"document [{doc_id}] already exists")
    if action == "update" and not exists:
        raise NotFound(f"document [{doc_id}] does not exist, so it cannot be updated")


def _apply_operation(
    document: PendingDocument, write_batch: WriteBatch, operation_index: int, schema: Schema
) -> tuple[PendingDocument, Outcome]:
    action, source = write_batch.actions[operation_index], write_batch.documents[operation_index].source
    if operation_index in write_batch.id_errors:
        raise InvalidRequest(write_batch.id_errors[operation_index])
    if action == "delete":
        if document.source is None:
            return document, "not_found"
        expected_digest = write_batch.source_digests.get(operation_index)
        if expected_digest is not None and expected_digest != xxh3_64_intdigest(document.source):
            raise Conflict(f"document [{document.id}] changed after the search that matched it")
        return replace(document, source=None, vector=None, version=document.version + 1), "deleted"
    check_existence(action, document.id, exists=document.source is not None)
    if source is None:
        raise InvalidRequest(write_batch.source_errors[operation_index])

    is_full_replace, vector = action in _FULL_REPLACE_ACTIONS, document.vector
    if not is_full_replace and document.source is not None:
        stored = remove_paths(decode_exact_json(document.source), write_batch.removed_paths.get(operation_index, ()))
        source = serialize_source(document.id, merge_dicts_recursively(stored, decode_exact_json(source)))
    is_vector_unchanged = operation_index not in write_batch.vectors
    if not is_vector_unchanged:
        vector = parse_document_vector(write_batch.vectors[operation_index], schema, document.id)
        is_vector_unchanged = vector == (
            document.stored_vector if document.vector == "unspecified" else document.vector
        )
    elif isinstance(vector, bytes) and _is_vector_stale(document, source, schema, is_full_replace):
        vector = None
    if source == document.source and is_vector_unchanged:
        return document, "unchanged"
    updated = PendingDocument(
        document.id,
        document.min_ordinal,
        source,
        document.version + 1,
        document.stored,
        document.stored_vector,
        vector,
        is_full_replace,
    )
    return updated, "created" if document.source is None else "updated"


def _is_vector_stale(document: PendingDocument, source: bytes, schema: Schema, is_full_replace: bool) -> bool:
    """For an id that occurs several times in one write. `Commit` checks the other documents in one batch."""
    old_text, new_text = DocumentBatch.parse_documents(
        schema, [document.id] * 2, [document.source or b"{}", source]
    ).get_embedding_texts()
    return old_text != new_text and is_vector_tied_to_text(schema, is_full_replace)


def is_vector_tied_to_text(schema: Schema, is_full_replace: bool) -> bool:
    """Whether new text invalidates the vector. A partial update keeps a vector that no model can recompute."""
    return is_full_replace or (schema.embedding is not None and schema.embedding.model is not None)
