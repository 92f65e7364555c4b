"""Rebuilds a shard's segments from its own store under a new schema, and selects the vectors to reuse."""

from collections.abc import Callable
from itertools import compress

import numpy as np

from ...common import InvalidRequest
from ..columns import NO_ORDINALS
from ..documents.batch import DocumentBatch
from ..replay import replay_log
from ..schema import Schema
from ..snapshot import Snapshot
from ..store.document_store import DocumentStore
from .embedding import EmbedFunction, embed_texts
from .index_writer import IndexWriter


class InPlaceRebuild:
    """Builds new segments beside the serving ones without copying the store. Pins the log until `close`."""

    def __init__(self, writer: IndexWriter, old_schema: Schema, new_schema: Schema) -> None:
        self._writer, self._store, self._old_schema = writer, DocumentStore(writer.directory), old_schema
        self._snapshot = Snapshot(new_schema, -1)
        self._has_new_vectors, writer.is_log_pinned = False, True

    @property
    def schema(self) -> Schema:
        """The new schema, with the dynamic fields of the documents read so far."""
        return self._snapshot.schema

    def replay_changes(self) -> int:
        """Return the number of documents read."""
        store, snapshot = self._store, self._snapshot
        with store.read_transaction():
            changed = np.union1d(
                *(store.read_log_since(snapshot.sequence) or (snapshot.ordinals, store.list_ordinals()))
            )
            self._snapshot = replay_log(store, snapshot, changed, NO_ORDINALS, self._resolve_vectors)
        return len(changed)

    def publish_result(self, finish_catch_up: Callable[[], Schema]) -> None:
        """With writes blocked, call `finish_catch_up` and switch to the new segments under the schema it returns."""
        self._writer.replace_segments(lambda store: self._commit_segments(store, finish_catch_up()))
        self._writer.maintenance.try_run_cycle(idle=True)

    def close(self) -> None:
        self._writer.is_log_pinned = False
        self._store.close()

    def _commit_segments(self, store: DocumentStore, schema: Schema) -> Snapshot:
        snapshot = Snapshot(schema, self._snapshot.sequence + 1, self._snapshot.segments)
        with store.write_transaction():
            if self._has_new_vectors:
                store.delete_vectors(store.list_ordinals())
                for segment in snapshot.segments:
                    if (vectors := segment.core.vectors) is not None:
                        docs, ordinals = segment.live_docs, segment.core.id_map.ordinals
                        store.put_vectors(
                            (int(ordinals[doc]), vectors.matrix[doc].tobytes())
                            for doc in docs[vectors.has_vector[docs]]
                        )
            # With no log and no checkpoint, readers and restarts cannot mistake the old segments for current ones.
            store.trim_log(snapshot.sequence)
            store.put_segment_records([])
            store.set_meta(definition=snapshot.schema.definition, sequence=snapshot.sequence, checkpoint=None)
        return snapshot

    def _resolve_vectors(self, batch: DocumentBatch, stored_vectors: list[bytes | None]) -> list[bytes | None]:
        vectors = resolve_reindexed_vectors(self._old_schema, self._snapshot, batch, stored_vectors, embed_texts)
        self._has_new_vectors |= vectors != stored_vectors
        return vectors


def resolve_reindexed_vectors(
    old_schema: Schema,
    new_snapshot: Snapshot,
    batch: DocumentBatch,
    stored_vectors: list[bytes | None],
    embed: EmbedFunction,
) -> list[bytes | None]:
    """Reuse a stored vector if both the model and the embedded text are unchanged."""
    old, new = old_schema.embedding, batch.schema.embedding
    if batch.schema.vector_field is not None:
        return batch.get_field_vectors(batch.schema.vector_field)
    if new is None:
        return [None] * len(stored_vectors)
    if new.model is None:
        if old is not None and old.dimensions != new.dimensions and any(stored_vectors):
            raise InvalidRequest(
                f"[embedding.dimensions] is {new.dimensions}, but the stored vectors have {old.dimensions}; "
                "set [embedding.model] to embed the documents again, or create a new index"
            )
        return stored_vectors
    texts = batch.get_embedding_texts()
    same_model = old is not None and old_schema.vector_field is None and old.has_same_model(new)
    old_texts = (
        DocumentBatch.parse_documents(old_schema, batch.ids, batch.sources).get_embedding_texts()
        if same_model
        else [None] * len(texts)
    )
    stale = [text != old_text for text, old_text in zip(texts, old_texts, strict=True)]
    vectors = _get_reusable_vectors(new_snapshot, batch)
    if missing := list({text for text in compress(texts, stale) if text} - vectors.keys()):
        vectors |= embed(batch.schema, missing)[0]
    return [
        vectors.get(text) if is_stale else stored_vector
        for text, is_stale, stored_vector in zip(texts, stale, stored_vectors, strict=True)
    ]


def _get_reusable_vectors(new_snapshot: Snapshot, batch: DocumentBatch) -> dict[str, bytes]:
    """Return the vectors of earlier rounds by text. Re-embedding on every update could prevent catching up."""
    docs = new_snapshot.find_docs_by_ids(batch.ids)
    texts = DocumentBatch.parse_documents(
        batch.schema, list(docs), list(map(new_snapshot.get_source, docs.values()))
    ).get_embedding_texts()
    vectors = zip(texts, map(new_snapshot.get_vector, docs.values()), strict=True)
    return {text: vector.tobytes() for text, vector in vectors if vector is not None}
