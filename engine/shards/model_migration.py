"""Records the model's identity in an index that was written in storage format 1, which has only the model's name."""

from ...index.embedding_model import load_named_encoder, verify_recorded_model
from ...index.schema import Embedding, Schema
from ...index.writer.embedding import add_identity, replace_embedding
from ...search.model_identity import verify_stored_vectors
from ...search.shards import ShardExecutor
from .index import Index
from .writes import update_schema


def record_model_identity(index: Index) -> None:
    """Does nothing if it is recorded. Raises ModelError if the model does not reproduce the stored vectors."""
    if _needs_identity(index.get_schema().embedding) and (result := index.read_shards(_verify_model)) is not None:
        _store_identity(index, *result)


def adopt_stored_vectors(index: Index, requested: object) -> None:
    """Records the model unverified, if the `embedding` of a reindex gives its fingerprint and the index has none."""
    embedding = index.get_schema().embedding
    if embedding and _needs_identity(embedding) and isinstance(requested, dict) and requested.get("fingerprint"):
        recorded = add_identity(embedding, load_named_encoder(embedding))
        if (recorded.fingerprint, recorded.dimensions) == (requested["fingerprint"], embedding.dimensions):
            _store_identity(index, embedding, recorded)


def check_model_identity(index: Index) -> None:
    """Raises ModelError unless the model's current files are those that the index was built with."""
    record_model_identity(index)
    embedding = index.read_schema().embedding
    if embedding is not None and embedding.model is not None:
        verify_recorded_model(embedding)


def _store_identity(index: Index, unrecorded: Embedding, recorded: Embedding) -> None:
    def add_to_schema(schema: Schema) -> Schema:
        # A concurrent reindex may have replaced the model that was verified.
        return replace_embedding(schema, recorded) if schema.embedding == unrecorded else schema

    update_schema(index, add_to_schema)


def _needs_identity(embedding: Embedding | None) -> bool:
    return embedding is not None and embedding.model is not None and embedding.fingerprint is None


def _verify_model(shards: ShardExecutor) -> tuple[Embedding, Embedding] | None:
    embedding = shards.schema.embedding
    if embedding is None or not _needs_identity(embedding):
        return None
    return embedding, add_identity(embedding, verify_stored_vectors(shards))
