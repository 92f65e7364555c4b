"""Verifies the model of an index with no recorded fingerprint, by embedding a sample of its documents again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import ModelError
from ..index.documents.batch import DocumentBatch
from ..index.embedding_model import format_definition, format_reindex_advice, load_named_encoder
from ..index.snapshot import Snapshot
from ..models.encoder import Encoder
from .shards import ShardExecutor

_MAX_INSPECTED_VECTORS = 1024  # per shard
_MAX_EMBEDDED_TEXTS = 32
_MIN_COSINE = 0.99  # two exports of one model agree to about 0.998
_MAX_MISMATCH_RATIO = 0.1
_MAX_ROUNDING_SIGMAS = 4.5


class _SampledVector(NamedTuple):
    text: str
    vector: NDArray[np.float32]


class _ShardSample(NamedTuple):
    computed: list[_SampledVector]  # known to be computed by the encoder
    ambiguous: list[_SampledVector]  # by the encoder or by the caller
    has_caller_vectors: bool
    dimensions: set[int]


def verify_stored_vectors(shards: ShardExecutor) -> Encoder:
    """For an index with no fingerprint, return its model if that reproduces a sample of the stored vectors."""
    embedding = shards.schema.embedding
    assert embedding is not None
    encoder = load_named_encoder(embedding)
    sample_size = -(-_MAX_EMBEDDED_TEXTS // shards.shard_count)
    samples = shards.run_on_shards(_sample_vectors, shards.snapshot, sample_size)
    advice = f"restore the model that built the index, or {format_reindex_advice(embedding)}"
    if mismatched := {embedding.dimensions}.union(*(sample.dimensions for sample in samples)) - {encoder.dimensions}:
        raise ModelError(
            f"the model [{embedding.model}] gives {encoder.dimensions} dimensions, but the index's vectors have "
            f"{mismatched.pop()}; {advice}"
        )
    selected = [item for sample in samples for item in sample.computed]
    max_mismatch_count = _MAX_MISMATCH_RATIO * len(selected)
    if not selected and encoder.revision is None and not any(sample.has_caller_vectors for sample in samples):
        # In a small index, no vector may show its origin. A directory can be overwritten, so one of them must match.
        selected = [item for sample in samples for item in sample.ambiguous]
        max_mismatch_count = len(selected) - 1
        definition = format_definition(embedding, fingerprint=encoder.fingerprint)
        advice += f"; if you supplied all of its vectors, keep them by reindexing with the definition {definition}"
    if selected:
        texts, vectors = zip(*selected, strict=True)
        mismatch_count = int((np.vecdot(encoder.encode_documents(texts)[0], np.array(vectors)) < _MIN_COSINE).sum())
        if mismatch_count > max_mismatch_count:
            raise ModelError(
                f"the model [{embedding.model}] does not reproduce {mismatch_count} of {len(selected)} sampled "
                f"vectors of the index, so its weights or its prompts have changed; {advice}"
            )
    return encoder


def _sample_vectors(snapshot: Snapshot, sample_size: int) -> _ShardSample:
    """Sample evenly by document id, with at most `sample_size` vectors in each list."""
    inspected = _select_evenly(snapshot.get_live_docs().tolist(), _MAX_INSPECTED_VECTORS)
    vectors = {doc: vector for doc in inspected if (vector := snapshot.get_vector(doc)) is not None and vector.any()}
    computed = {doc for doc, vector in vectors.items() if _is_normalized_in_float32(vector)}
    ambiguous = vectors.keys() - computed

    def read_sample(candidates: set[int]) -> list[_SampledVector]:
        docs = _select_evenly(sorted(candidates), sample_size)
        batch = DocumentBatch.parse_documents(
            snapshot.schema, list(map(snapshot.get_id, docs)), list(map(snapshot.get_source, docs))
        )
        pairs = zip(batch.get_embedding_texts(), docs, strict=True)
        return [_SampledVector(text, np.array(vectors[doc])) for text, doc in pairs if text]

    # The encoder would have rescaled a vector whose float32 length is not 1, and its vectors are dense.
    has_caller_vectors = any(np.sqrt(np.square(vectors[doc]).sum()) != 1 or not vectors[doc].all() for doc in ambiguous)
    return _ShardSample(
        read_sample(computed), read_sample(ambiguous), has_caller_vectors, set(map(len, vectors.values()))
    )


def _select_evenly(docs: list[int], max_count: int) -> list[int]:
    return docs[:: max(1, -(-len(docs) // max_count))]


def _is_normalized_in_float32(vector: NDArray[np.float32]) -> bool:
    """True only for a vector that our encoder computed. Storage format 1 does not record a vector's origin.

    A caller's vector is normalized in float64 and then rounded, so the error of its squared length is a sum of small
    independent terms. The encoder divides by a float32 length, whose rounding error is common to all components.
    """
    components = vector.astype(np.float64)
    error = abs(components @ components - 1)
    standard_deviation = np.linalg.norm(components * np.spacing(vector)) / np.sqrt(3)
    return bool(error > _MAX_ROUNDING_SIGMAS * standard_deviation)
