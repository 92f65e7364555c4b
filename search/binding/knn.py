"""Binds the `knn` query and OpenSearch's `knn_score` script."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from ...common import InvalidRequest, limits
from ...fusion.function_score.knn_score import KnnScoreFunction
from ...index.schema.vector_field import KnnSpace, VectorField
from ...query import queries
from ...query.parsing.objects import ObjectParser, parse_at_path, run_parser
from ...query.parsing.values import make_choice_parser, parse_string, parse_vector
from ...retrievers import MAX_SCORE, BooleanPlan, Filter, QueryPlan, RequestFilter
from ...retrievers.knn import KnnPlan, find_nearest_docs
from .context import BindContext

_DEFAULT_NUM_CANDIDATES = 100
_KNN_SCORE_PARSER = ObjectParser(
    {"field": parse_string, "query_value": parse_vector, "space_type": make_choice_parser(get_args(KnnSpace))}
)


def build_knn_plan(context: BindContext, query: queries.Knn, filters: Sequence[Filter], boost: float) -> QueryPlan:
    """The `k` neighbours are those of the whole index, not of each shard."""
    field = _resolve_vector_field(context, query.field, query.vector, "[knn]")
    context.charge_budget("knn queries", 1, limits.MAX_KNN_QUERIES)
    request_filter = RequestFilter(BooleanPlan(filters=tuple(filters)) if filters else None)
    depth = max(query.k, query.num_candidates or _DEFAULT_NUM_CANDIDATES)
    by_shard = context.statistics.query_shards(
        find_nearest_docs, request_filter, field.name, field.space, query.vector, query.k, depth
    )
    nearest = sorted(neighbour for neighbours in by_shard for neighbour in neighbours)[: query.k]
    return KnnPlan(
        tuple([doc_id for _, _, doc_id in nearest]),
        tuple([min(-negated_score * boost, MAX_SCORE) for negated_score, _, _ in nearest]),
        f"among the {query.k} nearest in [{field.name}], in the space {field.space}",
    )


def bind_knn_script(context: BindContext, script: queries.Script) -> KnnScoreFunction:
    def parse_params(params: Any) -> dict[str, Any]:
        values = _KNN_SCORE_PARSER.parse_keys(params, {})
        if missing := [key for key in _KNN_SCORE_PARSER.parsers if key not in values]:
            raise InvalidRequest(f"[{missing[0]}] is required")
        return values

    if script.source != "knn_score":
        raise InvalidRequest(f"the only script with [lang] knn is [knn_score], not [{script.source:.100}]")
    values = run_parser(lambda params: parse_at_path("knn_score.params", parse_params, params), script.params)
    field = _resolve_vector_field(context, values["field"], values["query_value"], "[knn_score]")
    if values["space_type"] == "cosinesimil" and not np.frombuffer(values["query_value"], "<f4").any():
        raise InvalidRequest("[knn_score]: [query_value] is all zeros, so it has no cosine")
    return KnnScoreFunction(field.name, values["space_type"], values["query_value"])


def _resolve_vector_field(context: BindContext, name: str, vector: bytes, parameter: str) -> VectorField:
    """Also validates `vector` against the field."""
    if not isinstance(field := context.schema.get_field(name, parameter), VectorField):
        raise InvalidRequest(f"{parameter} needs a knn_vector or dense_vector field, but [{name}] is {field.type}")
    try:
        field.parse_vector(np.frombuffer(vector, "<f4"))
    except InvalidRequest as error:
        raise InvalidRequest(f"{parameter}: {error}") from None
    return field
