"""The typed request tree, its Elasticsearch JSON form, and responses."""

from .node import Node, Scalar, check_count, check_range
from .response import (
    AnalyzedToken,
    Breakdown,
    CheckReport,
    Constraint,
    Explanation,
    Hit,
    HitList,
    IndexInfo,
    ItemResult,
    Json,
    NestedPosition,
    Outcome,
    SearchResponse,
    ShardInfo,
    WriteResult,
)
from .writes import Operation

__all__ = [
    "AnalyzedToken",
    "Breakdown",
    "CheckReport",
    "Constraint",
    "Explanation",
    "Hit",
    "HitList",
    "IndexInfo",
    "ItemResult",
    "Json",
    "NestedPosition",
    "Node",
    "Operation",
    "Outcome",
    "Scalar",
    "SearchResponse",
    "ShardInfo",
    "WriteResult",
    "check_count",
    "check_range",
]
