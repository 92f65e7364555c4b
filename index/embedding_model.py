"""Loads an index's embedding model, and verifies it against the recorded fingerprint."""

import orjson

from ..common import ModelError
from ..models.encoder import Encoder, load_encoder
from .schema import Embedding

# A process keeps a verified model, whatever happens to its files afterwards.
_verified_encoders: dict[Embedding, Encoder] = {}


def load_recorded_encoder(embedding: Embedding) -> Encoder:
    """Return the model whose fingerprint the index has recorded, or raise ModelError."""
    if embedding not in _verified_encoders:
        _verified_encoders[embedding] = verify_recorded_model(embedding)
    return _verified_encoders[embedding]


def verify_recorded_model(embedding: Embedding) -> Encoder:
    """Load the model as a restart would, and compare its fingerprint with the recorded one."""
    if embedding.fingerprint is None:
        raise ModelError(
            f"the model [{embedding.model}] could not be verified against the index's stored vectors, and "
            f"`alphafuse check INDEX` gives the cause; {format_reindex_advice(embedding)}"
        )
    encoder = load_named_encoder(embedding)
    if encoder.fingerprint != embedding.fingerprint:
        raise ModelError(
            f"the model [{embedding.model}] has changed: its fingerprint is [{encoder.fingerprint}], but the index "
            f"was built with [{embedding.fingerprint}]; restore its files, or {format_reindex_advice(embedding)}"
        )
    check_similarity(embedding, encoder)
    return encoder


def load_named_encoder(embedding: Embedding, *, refresh: bool = False) -> Encoder:
    """Load the model that `embedding.model` and `embedding.revision` now resolve to."""
    assert embedding.model is not None
    return load_encoder(embedding.model, embedding.revision, refresh=refresh)


def check_similarity(embedding: Embedding, encoder: Encoder) -> None:
    if encoder.similarity != "cosine" and embedding.similarity is None:
        definition = format_definition(embedding, similarity="cosine")
        raise ModelError(
            f"the model [{embedding.model}] declares the similarity [{encoder.similarity}], but vectors are ranked by "
            f"cosine; use a model trained for cosine, or accept the different ranking: create or reindex with "
            f"the definition {definition}"
        )


def format_definition(embedding: Embedding, **keys: str) -> str:
    fields = {} if embedding.fields is None else {"fields": embedding.fields}
    return orjson.dumps({"embedding": {"model": embedding.model, **fields, **keys}}).decode()


def format_reindex_advice(embedding: Embedding) -> str:
    return f"run `alphafuse reindex INDEX --model {embedding.model}` to embed the documents again"
