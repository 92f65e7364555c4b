"""Query plans and their kernels: BM25, phrases, fuzzy terms, filters and dense search."""

from .bm25 import Bm25Clause, Bm25FieldParams, Bm25Plan, compute_idf
from .compound import BooleanPlan, DisMaxPlan
from .filters import MATCH_ALL, MATCH_NONE, IdsFilter, StringTermsFilter, find_prefix_range, shorten_cache_key
from .fuzzy import find_fuzzy_terms, get_fuzzy_index
from .matches import MAX_SCORE, NO_MATCHES, Indices, Matches, Scores, docs_to_mask, round_scores, round_scores_in_place
from .phrases import PhrasePlan
from .plan import ConstantScorePlan, Filter, QueryPlan
from .request_filter import NO_FILTER, RequestFilter, has_accepted_match
from .statistics import (
    ShardQuery,
    StatisticsProvider,
    StoredDocument,
    build_doc_freq_query,
    count_field_values,
    count_filter_matches,
    count_live_docs,
    fetch_stored_documents,
    iter_bm25_statistics,
)

__all__ = [
    "MATCH_ALL",
    "MATCH_NONE",
    "MAX_SCORE",
    "NO_FILTER",
    "NO_MATCHES",
    "Bm25Clause",
    "Bm25FieldParams",
    "Bm25Plan",
    "BooleanPlan",
    "ConstantScorePlan",
    "DisMaxPlan",
    "Filter",
    "IdsFilter",
    "Indices",
    "Matches",
    "PhrasePlan",
    "QueryPlan",
    "RequestFilter",
    "Scores",
    "ShardQuery",
    "StatisticsProvider",
    "StoredDocument",
    "StringTermsFilter",
    "build_doc_freq_query",
    "compute_idf",
    "count_field_values",
    "count_filter_matches",
    "count_live_docs",
    "docs_to_mask",
    "fetch_stored_documents",
    "find_fuzzy_terms",
    "find_prefix_range",
    "get_fuzzy_index",
    "has_accepted_match",
    "iter_bm25_statistics",
    "round_scores",
    "round_scores_in_place",
    "shorten_cache_key",
]
