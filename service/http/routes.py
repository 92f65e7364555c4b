"""The Elasticsearch routes. The first match is used, so searches come first."""

from functools import partial
from typing import Any

from ...common import limits
from . import documents, indexes, node, search, tuning
from .aliases import ALIAS_ENDPOINTS
from .endpoint import Endpoint
from .query_log import QUERY_LOG_ENDPOINTS
from .scrolls import SCROLL_ENDPOINTS

_REFRESH_PARAMETERS = ("refresh",)  # accepted, though a write is visible at once in any case
_INDEX_PARAMETERS = ("refresh", "op_type")
_UPDATE_PARAMETERS = ("refresh", "retry_on_conflict")  # writes are serialized, so they never conflict
_MULTI_SEARCH_PARAMETERS = ("search_type", search.TOTAL_PARAMETER)
# The last three cannot change the result.
_DELETE_BY_QUERY_PARAMETERS = (
    "refresh",
    "conflicts",
    "max_docs",
    "wait_for_completion",
    "scroll_size",
    "slices",
    "requests_per_second",
)
_BATCH_BODY: dict[str, Any] = {"takes_body": True, "max_body_bytes": limits.BATCH_BYTES}
_JUDGMENTS_BODY: dict[str, Any] = {"takes_body": True, "max_body_bytes": limits.MAX_MESSAGE_BYTES}
_ID_LIST_BODY: dict[str, Any] = {"takes_body": True, "max_body_bytes": limits.MULTI_GET_BYTES}

ENDPOINTS = [
    Endpoint(
        "GET POST",
        "/{index}/_search",
        "read",
        search.search_documents,
        search.PARAMETERS,
        takes_body=True,
        label="search",
    ),
    Endpoint(
        "GET POST",
        "/{index}/_msearch",
        "read",
        search.run_multi_search,
        _MULTI_SEARCH_PARAMETERS,
        **_BATCH_BODY,
        label="multi_search",
    ),
    Endpoint(
        "GET POST",
        "/_msearch",
        "read",
        search.run_multi_search,
        _MULTI_SEARCH_PARAMETERS,
        **_BATCH_BODY,
        label="multi_search",
    ),
    Endpoint(
        "GET POST", "/{index}/_count", "read", search.count_documents, ["preference"], takes_body=True, label="count"
    ),
    Endpoint("GET POST", "/{index}/_explain/{id}", "read", search.explain_score, takes_body=True, label="explain"),
    Endpoint("GET POST", "/{index}/_analyze", "read", search.analyze_text, takes_body=True, label="analyze"),
    Endpoint("POST", "/{index}/_eval", "read", tuning.evaluate_ranking, **_JUDGMENTS_BODY),
    Endpoint("POST", "/{index}/_tune", "read", tuning.tune_ranking, **_JUDGMENTS_BODY),
    Endpoint("POST", "/{index}/_train", "read", tuning.train_ranking, **_JUDGMENTS_BODY),
    Endpoint("GET POST", "/_analyze", "read", search.analyze_text, takes_body=True, label="analyze"),
    Endpoint(
        "POST PUT", "/{index}/_bulk", "write", documents.write_bulk, _REFRESH_PARAMETERS, takes_body=True, label="bulk"
    ),
    Endpoint("POST PUT", "/_bulk", "write", documents.write_bulk, _REFRESH_PARAMETERS, takes_body=True, label="bulk"),
    Endpoint("GET", "/{index}/_doc/{id}", "read", documents.get_document),
    Endpoint("POST PUT", "/{index}/_doc/{id}", "write", documents.index_document, _INDEX_PARAMETERS, takes_body=True),
    Endpoint("POST", "/{index}/_doc", "write", documents.index_document, _INDEX_PARAMETERS, takes_body=True),
    Endpoint(
        "DELETE",
        "/{index}/_doc/{id}",
        "write",
        partial(documents.write_document, action="delete"),
        _REFRESH_PARAMETERS,
        label="delete_document",
    ),
    Endpoint(
        "POST PUT",
        "/{index}/_create/{id}",
        "write",
        partial(documents.write_document, action="create"),
        _REFRESH_PARAMETERS,
        takes_body=True,
        label="create_document",
    ),
    Endpoint(
        "POST",
        "/{index}/_update/{id}",
        "write",
        partial(documents.write_document, action="update"),
        _UPDATE_PARAMETERS,
        takes_body=True,
        label="update_document",
    ),
    Endpoint(
        "POST",
        "/{index}/_delete_by_query",
        "write",
        documents.delete_by_query,
        _DELETE_BY_QUERY_PARAMETERS,
        takes_body=True,
        max_body_bytes=limits.SEARCH_BYTES,
    ),
    *SCROLL_ENDPOINTS,
    *ALIAS_ENDPOINTS,
    Endpoint("GET POST", "/{index}/_mget", "read", documents.get_documents, **_ID_LIST_BODY, label="multi_get"),
    Endpoint("GET POST", "/_mget", "read", documents.get_documents, **_ID_LIST_BODY, label="multi_get"),
    Endpoint("GET", "/", "read", node.get_node_info, label="about"),
    Endpoint("GET", "/_cluster/health", "open", node.get_cluster_health, ["wait_for_status"]),
    Endpoint("GET", "/health", "open", node.get_readiness),
    Endpoint("GET", "/health/live", "open", node.get_liveness),
    Endpoint("GET", "/metrics", "open", node.get_metrics),
    Endpoint("GET", "/_cat/indices", "read", indexes.list_indexes, ["format", "v"]),
    Endpoint("GET POST", "/_refresh", "read", indexes.refresh_index, label="refresh"),
    Endpoint("GET POST", "/{index}/_refresh", "read", indexes.refresh_index, label="refresh"),
    Endpoint("GET POST", "/{index}/_flush", "read", indexes.refresh_index, label="refresh"),
    Endpoint("POST", "/{index}/_forcemerge", "read", indexes.refresh_index, ["max_num_segments"], label="refresh"),
    Endpoint("PUT", "/{index}", "write", indexes.create_index, takes_body=True),
    Endpoint("GET", "/{index}", "read", indexes.describe_index),
    Endpoint("DELETE", "/{index}", "write", indexes.drop_index, ["ignore_unavailable"]),
    Endpoint("GET", "/{index}/_mapping", "read", indexes.get_mapping),
    Endpoint("POST PUT", "/{index}/_mapping", "write", indexes.put_mapping, takes_body=True),
    Endpoint("GET", "/{index}/_settings", "read", indexes.get_settings),
    Endpoint("PUT", "/{index}/_settings", "write", indexes.put_settings, takes_body=True),
    Endpoint("PUT", "/{index}/_defaults", "write", indexes.set_defaults, takes_body=True),
    Endpoint("GET", "/{index}/_synonyms", "read", indexes.get_synonyms),
    Endpoint("PUT", "/{index}/_synonyms", "write", indexes.set_synonyms, takes_body=True),
    Endpoint("GET", "/{index}/_profiles", "read", indexes.list_profiles),
    Endpoint("GET", "/{index}/_profiles/{name}", "read", indexes.get_profile),
    Endpoint("PUT", "/{index}/_profiles/{name}", "write", indexes.save_profile, ["default"], takes_body=True),
    Endpoint("DELETE", "/{index}/_profiles/{name}", "write", indexes.delete_profile),
    *QUERY_LOG_ENDPOINTS,
]
