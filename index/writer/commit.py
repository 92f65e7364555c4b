"""One commit: applies changed documents to the store and builds the next snapshot."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..columns import Ordinals
from ..documents.batch import DocumentBatch
from ..replay import get_record_ordinals, stack_vectors
from ..segments import Segment
from ..snapshot import Snapshot, SnapshotDelta
from ..store.document_store import DocumentRecord, DocumentStore
from .operations import PendingDocument, is_vector_tied_to_text


class Commit:
    """The constructor has no side effects. Call `write_changes` with the vectors of `texts_to_embed`."""

    def __init__(
        self,
        snapshot: Snapshot,
        store: DocumentStore,
        documents: Sequence[PendingDocument],
        batch: DocumentBatch,
        unchanged_paths: frozenset[str] | None = None,
    ) -> None:
        """With `unchanged_paths`, every document is known to be a patch."""
        self._snapshot, self._store, self._batch = snapshot, store, batch
        self._deleted_ordinals = get_record_ordinals(
            [document.stored for document in documents if document.source is None and document.stored]
        )
        self._documents = [document for document in documents if document.source is not None]
        self._stored_records = {row: document.stored for row, document in enumerate(self._documents) if document.stored}
        self._ordinals, self._next_ordinal = self._assign_ordinals(store.get_meta("next_ordinal"))
        self._changed_vectors: dict[int, bytes | None] = {}  # by row, for the vectors that change
        self.texts_to_embed: dict[int, str] = {}  # by row
        self._unchanged_paths = unchanged_paths
        self._patched_rows = self._compare_with_stored() if unchanged_paths is None else set(self._stored_records)

    def write_changes(self, vectors_by_text: Mapping[str, bytes]) -> Snapshot:
        """Build the next snapshot before writing the store, so that only servable changes are persisted."""
        self._changed_vectors |= {row: vectors_by_text[text] for row, text in self.texts_to_embed.items()}
        ordinals, batch, patched_rows = self._ordinals, self._batch, sorted(self._patched_rows)
        replaced_rows = np.delete(np.arange(len(ordinals)), patched_rows)
        stale_ordinals = ordinals[list(self._stored_records.keys() - self._patched_rows)]
        changes = SnapshotDelta(
            removed=np.concatenate([self._deleted_ordinals, stale_ordinals]),
            added=self._build_segment(replaced_rows, stale_ordinals) if len(replaced_rows) else None,
            patched=(ordinals[patched_rows], self._select_batch_rows(patched_rows)) if patched_rows else None,
            unchanged_paths=self._unchanged_paths,
        )
        snapshot = self._snapshot.apply_changes(changes, batch.schema, self._snapshot.sequence + 1)

        store, versions = self._store, [document.version for document in self._documents]
        with store.write_transaction():
            store.put_records(map(DocumentRecord, ordinals.tolist(), batch.ids, versions, batch.sources, strict=True))
            store.delete_records(self._deleted_ordinals)
            store.put_vectors((ordinals.item(row), vector) for row, vector in self._changed_vectors.items() if vector)
            removed_vector_ordinals = ordinals[[row for row, vector in self._changed_vectors.items() if vector is None]]
            store.delete_vectors(np.concatenate([self._deleted_ordinals, removed_vector_ordinals]))
            store.append_log(
                snapshot.sequence,
                np.concatenate([self._deleted_ordinals, ordinals[replaced_rows]]),
                ordinals[patched_rows],
            )
            if len(self._stored_records) < len(self._documents):
                store.set_meta(next_ordinal=self._next_ordinal)
            if snapshot.schema is not self._snapshot.schema:
                store.set_meta(definition=snapshot.schema.definition)
        return snapshot

    def _assign_ordinals(self, next_ordinal: int) -> tuple[Ordinals, int]:
        """Return each row's ordinal, and the next free ordinal."""
        ordinals = []
        for document in self._documents:
            if document.stored:
                ordinals.append(document.stored.ordinal)
            else:
                ordinals.append(
                    ordinal := next_ordinal if next_ordinal > document.min_ordinal else document.min_ordinal
                )
                next_ordinal = ordinal + 1
        return np.array(ordinals, np.int64), next_ordinal

    def _compare_with_stored(self) -> set[int]:
        """Resolve each document's vector, and return the rows whose postings and vector are unchanged."""
        schema, stored = self._batch.schema, self._stored_records
        old_batch = DocumentBatch.parse_unvalidated(
            schema, [record.id for record in stored.values()], [record.source for record in stored.values()]
        )
        if (field := schema.vector_field) is not None:
            old_vectors = dict(zip(stored, old_batch.get_field_vectors(field), strict=True))
            vectors = enumerate(self._batch.get_field_vectors(field))
            self._changed_vectors = {row: vector for row, vector in vectors if vector != old_vectors.get(row)}
        elif schema.embedding is not None:
            old_texts = dict(zip(stored, old_batch.get_embedding_texts(), strict=True))
            for row, embedding_text in enumerate(self._batch.get_embedding_texts()):
                self._resolve_vector(row, embedding_text, embedding_text == old_texts.get(row))
        if not stored:
            return set()
        self._unchanged_paths = self._batch.find_unchanged_paths(list(stored), old_batch)
        rows = stored.keys() - self._changed_vectors.keys() - self.texts_to_embed.keys()
        if self._unchanged_paths.issuperset([*schema.child_paths, *(field.path for field in schema.text_fields)]):
            return rows
        texts = self._batch.get_indexed_texts()
        return rows & {row for row, old in zip(stored, old_batch.get_indexed_texts(), strict=True) if old == texts[row]}

    def _resolve_vector(self, row: int, embedding_text: str, is_text_unchanged: bool) -> None:
        document, schema = self._documents[row], self._batch.schema
        if isinstance(document.vector, bytes):
            if document.vector != document.stored_vector:
                self._changed_vectors[row] = document.vector
        elif document.vector is None or (
            not is_text_unchanged and is_vector_tied_to_text(schema, document.is_full_replace)
        ):
            if embedding_text and schema.embedding is not None and schema.embedding.model is not None:
                self.texts_to_embed[row] = embedding_text
            elif document.stored:
                self._changed_vectors[row] = None

    def _build_segment(self, rows: NDArray[np.intp], stale_ordinals: Ordinals) -> Segment:
        stored_vectors, ordinals, matrix = self._store.get_vectors(stale_ordinals), self._ordinals[rows], None
        if stored_vectors or self._changed_vectors:
            matrix = stack_vectors(
                list(
                    map(
                        self._changed_vectors.get,
                        rows.tolist(),
                        map(stored_vectors.get, ordinals.tolist()),
                        strict=True,
                    )
                )
            )
        return Segment.from_batch(self._select_batch_rows(rows), ordinals, matrix)

    def _select_batch_rows(self, rows: Collection[int]) -> DocumentBatch:
        batch = self._batch
        if len(rows) == len(batch.ids):
            return batch
        return DocumentBatch.parse_documents(
            batch.schema, [batch.ids[row] for row in rows], [batch.sources[row] for row in rows]
        )
