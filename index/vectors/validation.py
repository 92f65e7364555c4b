"""Validates and normalizes a caller-supplied vector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common import InvalidRequest
from ..schema import DEFAULT_MODEL, DEFAULT_MODEL_DIMENSIONS, Schema


def parse_document_vector(value: Any, schema: Schema, doc_id: str) -> bytes | None:
    """Return a document's `_vector` as stored, or None if `value` is None."""
    if value is not None and schema.vector_field is not None:
        raise InvalidRequest(f"[{doc_id}] cannot have a [_vector]; put it in the field [{schema.vector_field.name}]")
    return None if value is None else parse_unit_vector(value, schema, f"the [_vector] of [{doc_id}]").tobytes()


def parse_unit_vector(value: Any, schema: Schema, location: str) -> NDArray[np.float32]:
    """`value` is a sequence of numbers, or float32 bytes."""
    if schema.embedding is None:
        raise InvalidRequest(f"{location} cannot be used: this index was created with [embedding] false")
    try:
        vector = np.frombuffer(value, np.float32) if isinstance(value, bytes) else np.asarray(value)
    except ValueError:
        vector = None
    if vector is None or vector.ndim != 1 or vector.dtype.kind not in "fiu":
        raise InvalidRequest(f"{location} must be a flat list of numbers")
    # Before an index is created, its model is not loaded, and only the default model's dimensions are known.
    dimensions = schema.embedding.dimensions or (
        DEFAULT_MODEL_DIMENSIONS if schema.embedding.model == DEFAULT_MODEL else len(vector)
    )
    if len(vector) != dimensions:
        raise InvalidRequest(f"{location} has {len(vector)} dimensions, but the index has {dimensions}")
    vector = vector.astype(np.float64)
    norm = np.sqrt(np.vdot(vector, vector))
    if not np.isfinite(norm):
        raise InvalidRequest(f"{location} contains NaN or infinity")
    if not norm:
        raise InvalidRequest(f"{location} is all zeros, so it has no direction")
    return (vector / norm).astype(np.float32)
