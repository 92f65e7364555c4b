"""Resolves an index's embedding model, and embeds document texts with it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import asdict, replace

from ...common import InvalidRequest, ModelError
from ...models.encoder import Encoder
from ...models.loading import expand_model_name
from ..embedding_model import check_similarity, load_named_encoder, load_recorded_encoder
from ..schema import Embedding, Schema

ModelPolicy = Callable[[str], None]  # raises to reject a model's name
EmbedFunction = Callable[[Schema, Sequence[str]], tuple[dict[str, bytes], int]]  # `embed_texts`, local or distributed


def resolve_embedding_model(schema: Schema, policy: ModelPolicy) -> Schema:
    """Loads the model, and writes its identity into the definition, so that no later change can go undetected."""
    embedding = schema.embedding
    if embedding is None or embedding.model is None:
        return schema
    policy(embedding.model)
    return replace_embedding(schema, _resolve_embedding(embedding, refresh=False))


def resolve_reindexed_embedding(new: Embedding | None, old: Embedding | None, policy: ModelPolicy) -> Embedding | None:
    """The embedding after a reindex. Its fingerprint differs from `old`'s if the documents must be embedded again."""
    if new is None or new.model is None:
        return new and replace(new, revision=None, fingerprint=None)
    if old is None or old.model is None:
        policy(new.model)
        return _resolve_embedding(new, refresh=False)
    if new == old:
        try:
            encoder = load_named_encoder(old)
        except ModelError:
            return old  # a change of shards or mappings needs no model
        if encoder.fingerprint == old.fingerprint:
            return old
        return _resolve_embedding(replace(old, dimensions=None, fingerprint=None), refresh=False)
    if (requested_model := new.model) != old.model:
        policy(requested_model)
    # Values copied from the current definition describe the old model, and are no requirement on the new one.
    if new.has_same_model(old):
        dimensions = None if new.dimensions == old.dimensions else new.dimensions
        revision = None if new.model != old.model and new.revision == old.revision else new.revision
        new = replace(new, dimensions=dimensions, revision=revision, fingerprint=None)
    # Naming the current model again asks for its latest revision.
    names = {expand_model_name("SentenceTransformer", name) for name in (requested_model, old.model)}
    return _resolve_embedding(new, refresh=len(names) == 1)


def add_identity(embedding: Embedding, encoder: Encoder) -> Embedding:
    return replace(embedding, dimensions=encoder.dimensions, revision=encoder.revision, fingerprint=encoder.fingerprint)


def replace_embedding(schema: Schema, embedding: Embedding | None) -> Schema:
    if embedding is None:
        return schema.replace_keys(embedding=False)
    return schema.replace_keys(embedding={key: value for key, value in asdict(embedding).items() if value is not None})


def embed_texts(schema: Schema, texts: Sequence[str]) -> tuple[dict[str, bytes], int]:
    """Return each text's vector, and the number of texts truncated to the model's maximum length."""
    assert schema.embedding is not None and schema.embedding.model is not None
    matrix, truncated_count = load_recorded_encoder(schema.embedding).encode_documents(texts)
    return {text: row.tobytes() for text, row in zip(texts, matrix, strict=True)}, truncated_count


def _resolve_embedding(embedding: Embedding, *, refresh: bool) -> Embedding:
    assert embedding.model is not None
    encoder = load_named_encoder(embedding, refresh=refresh)
    check_similarity(embedding, encoder)
    for key in ("dimensions", "fingerprint"):
        if (expected := getattr(embedding, key)) not in (None, actual := getattr(encoder, key)):
            raise InvalidRequest(f"[embedding.{key}] is {expected}, but the model gives {actual}")
    directory = Path(embedding.model).expanduser()
    model = str(directory.resolve()) if directory.is_dir() else embedding.model
    return add_identity(replace(embedding, model=model), encoder)
