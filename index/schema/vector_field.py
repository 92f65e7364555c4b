"""OpenSearch's `knn_vector` and Elasticsearch's `dense_vector`: a field of `_source` that is the index's vector."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from ...analysis.custom.settings import convert_options
from ...common import InvalidRequest, limits
from ...query import Json
from .definition import Embedding, StrictStruct
from .field_mapping import FieldLocation
from .fields import Field
from .nested import NestedPaths

Space = Literal["cosinesimil", "innerproduct", "l2", "dot_product"]
KnnSpace = Literal["cosinesimil", "innerproduct", "l2"]

_Dimensions = Annotated[int, Meta(ge=1, le=limits.MAX_DIMENSIONS)]
_SPACE_BY_SIMILARITY: dict[str, Space] = {
    "cosine": "cosinesimil",
    "max_inner_product": "innerproduct",
    "l2_norm": "l2",
    "dot_product": "dot_product",
}
_UNIT_NORM_TOLERANCE = 1e-3


class VectorField(Field, frozen=True):
    """The segments hold each vector's direction, and the field's column holds its norm."""

    dimensions: int = 0
    space: Space = "l2"

    def parse_vector(self, value: Any) -> NDArray[np.float64]:
        """Validate a flat sequence of numbers, and round it to float32, as Elasticsearch stores it."""
        try:
            vector = np.asarray(value)
        except ValueError:
            vector = None
        if vector is None or vector.ndim != 1 or vector.dtype.kind not in "fiu":
            raise InvalidRequest("the vector must be a flat list of numbers")
        if len(vector) != self.dimensions:
            raise InvalidRequest(f"the vector has {len(vector)} dimensions, but [{self.name}] has {self.dimensions}")
        with np.errstate(over="ignore"):
            vector = vector.astype(np.float32).astype(np.float64)
        if not np.isfinite(norm := np.linalg.norm(vector)):
            raise InvalidRequest("the vector has a number that is too large for float32")
        if self.space == "cosinesimil" and not norm:
            raise InvalidRequest("the vector is all zeros, so it has no cosine")
        if self.space == "dot_product" and abs(norm - 1) > _UNIT_NORM_TOLERANCE:
            raise InvalidRequest(f"[dot_product] needs vectors of length 1, not {norm:g}; use [max_inner_product]")
        return vector


class _KnnMethod(StrictStruct, frozen=True):
    space_type: KnnSpace | None = None
    # Accepted and ignored, like `mode`, `compression_level` and `index_options`: they configure an approximate index.
    name: str = "hnsw"
    engine: str = "faiss"
    parameters: Json = {}


class _KnnVector(StrictStruct, frozen=True, tag_field="type", tag="knn_vector"):
    dimension: _Dimensions
    space_type: KnnSpace | None = None
    method: _KnnMethod = _KnnMethod()
    data_type: Literal["float"] = "float"
    mode: str = "in_memory"
    compression_level: str = "1x"
    index: bool = True
    doc_values: bool = True
    meta: dict[str, str] = {}


class _DenseVector(StrictStruct, frozen=True, tag_field="type", tag="dense_vector"):
    dims: _Dimensions
    similarity: Literal["cosine", "max_inner_product", "l2_norm", "dot_product"] = "cosine"
    element_type: Literal["float"] = "float"
    index_options: Json = {}
    index: bool = True
    meta: dict[str, str] = {}


def parse_vector_field(location: FieldLocation, path: str, body: Json) -> VectorField:
    if path != (name := location.name):
        raise location.build_error("type", "a vector cannot be a sub-field")
    if body["type"] == "dense_vector":
        dense = convert_options(body, _DenseVector, location.key_path)
        space = _SPACE_BY_SIMILARITY[dense.similarity]
        return VectorField(name, "dense_vector", name, dimensions=dense.dims, space=space)
    knn = convert_options(body, _KnnVector, location.key_path)
    if knn.space_type and knn.method.space_type not in (None, knn.space_type):
        raise location.build_error("space_type", "it differs from [method.space_type]")
    space = knn.space_type or knn.method.space_type or "l2"
    return VectorField(name, "knn_vector", name, dimensions=knn.dimension, space=space)


def find_vector_field(fields: Iterable[Field], nested_paths: NestedPaths) -> VectorField | None:
    vector_fields = [field for field in fields if isinstance(field, VectorField)]
    if nested := [field.name for field in vector_fields if nested_paths.find_scope(field.name)]:
        raise InvalidRequest(f"the vector field [{nested[0]}] cannot be in a nested path")
    if len(vector_fields) > 1:
        names = "] and [".join(field.name for field in vector_fields)
        raise InvalidRequest(f"an index can have only one vector field, not [{names}]")
    return next(iter(vector_fields), None)


def resolve_field_embedding(field: VectorField, configured: Embedding | bool) -> Embedding:
    """Documents bring their vectors, so a model in `configured` only encodes the text of hybrid queries."""
    embedding = configured if isinstance(configured, Embedding) else Embedding()
    if embedding.dimensions not in (None, field.dimensions):
        raise InvalidRequest(
            f"the vector field [{field.name}] has {field.dimensions} dimensions, but [embedding] has "
            f"{embedding.dimensions}; create or reindex the index with that field, and [embedding] set to false"
        )
    if embedding.fields:
        raise InvalidRequest(f"[embedding.fields] cannot be used, since the vectors are in the field [{field.name}]")
    return replace(embedding, dimensions=field.dimensions)
