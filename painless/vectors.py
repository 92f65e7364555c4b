"""The functions that compare a query vector with each document's vector field."""

from typing import cast

import numpy as np

from ..common import InvalidRequest
from ..index.schema import VECTOR_TYPES
from ..index.schema.vector_field import VectorField
from ..index.snapshot import Snapshot
from ..retrievers.knn import Metric, compute_metric
from .containers import List
from .doc_values import DOC, DocValues
from .groups import DocGroup
from .limits import EvaluationError
from .values import Value, raise_if_any


def compare_vectors(metric: Metric, group: DocGroup, query: Value, field: Value) -> Value:
    """`field` is `doc['name']`, as in OpenSearch, or the name, as in Elasticsearch."""
    doc_values = DOC.get_item(group, field) if isinstance(field, str) else field
    snapshot = cast(Snapshot, group.batch.fields)
    if not isinstance(doc_values, DocValues) or doc_values.field_type not in VECTOR_TYPES:
        raise EvaluationError("the second argument must be a knn_vector or dense_vector field")
    if not isinstance(query, List):
        raise EvaluationError("the first argument must be a list of numbers")
    items = [query.get_item_unchecked(group, index) for index in range(query.get_size(group))]
    try:
        vector = cast(VectorField, snapshot.schema.fields[doc_values.name]).parse_vector(items)
    except InvalidRequest as error:
        raise EvaluationError(str(error)) from None
    docs, rows = np.unique(group.docs, return_inverse=True)
    values = compute_metric(snapshot, doc_values.name, metric, vector, docs)[rows]
    name = doc_values.name
    raise_if_any(np.isnan(values), f"field [{name}] has no value; check doc['{name}'].size() == 0 first")
    return values
