"""Routes that search, and responses in Elasticsearch's shape."""

import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import msgspec
import orjson
from msgspec import to_builtins
from starlette.responses import Response

from ...common import AlphafuseError, InvalidRequest, NotFound, check_deadline, limits, request_budget
from ...query import AnalyzedToken, Explanation, HitList, Json, SearchResponse, SuggestEntry, check_count
from ...query.analysis import AnalyzeOptions
from ...query.hit_json import format_explanation, format_hit_list
from ...query.parsing import parse_request
from ...query.request import SearchRequest
from .endpoint import Request, build_json_response, check_single_index, load_object, require_name, resolve_index_name
from .failures import build_index_error_body
from .top_hits import add_index_name

_BODY_PARAMETERS = ("from", "size", "search_type", "ranking_profile", "track_total_hits", "client_id")
_FLAGS = ("log", "explain", "track_scores", "breakdown", "allow_partial_search_results")
_MSEARCH_HEADER_KEYS = ("search_type", "allow_partial_search_results")
_LOG_KEYS = ("query_id", "ranking_profile", "experiment")
IGNORED_PARAMETERS = ("preference", "request_cache")  # they cannot affect the results
TOTAL_PARAMETER = "rest_total_hits_as_int"
_FIELD_LIST_PARAMETERS = ("stored_fields", "docvalue_fields")
PARAMETERS = (
    *_BODY_PARAMETERS,
    *_FLAGS,
    *IGNORED_PARAMETERS,
    *_FIELD_LIST_PARAMETERS,
    TOTAL_PARAMETER,
    "scroll",
    "sort",
    "_source",
    "_source_includes",
    "_source_excludes",
)


def search_documents(request: Request) -> Json:
    body = request.parse_json()
    return _execute_search(
        request, request.index, body | _parse_url_parameters(request) if request.parameters else body
    )


def _parse_url_parameters(request: Request) -> Json:
    """The URL's parameters as keys of the body, which they override."""
    parameters = request.parameters
    keys: Json = {name: parameters[name] for name in _BODY_PARAMETERS if name in parameters}
    keys |= {name: request.parse_flag(name) for name in _FLAGS if name in parameters}
    keys |= {name: parameters[name].split(",") for name in _FIELD_LIST_PARAMETERS if name in parameters}
    if "sort" in parameters:
        entries = (entry.partition(":") for entry in parameters["sort"].split(","))
        keys["sort"] = [{field: order} if order else field for field, _, order in entries]
    source = {key: value.split(",") for key in ("includes", "excludes") if (value := parameters.get(f"_source_{key}"))}
    if parameters.get("_source") in ("", "true", "false"):
        keys["_source"] = request.parse_flag("_source") and (source or True)
    elif "_source" in parameters:
        keys["_source"] = {"includes": parameters["_source"].split(",")} | source
    elif source:
        keys["_source"] = source
    return keys


def run_multi_search(request: Request) -> Json:
    start_time = time.perf_counter()
    lines = request.body.rstrip().split(b"\n", 2 * limits.MAX_BATCH_SEARCHES + 1)
    check_count("searches in one request", len(lines) // 2, limits.MAX_BATCH_SEARCHES)
    if len(lines) % 2:
        raise InvalidRequest("the body must be pairs of lines: a header, then a search")
    with request_budget():
        pairs = enumerate(zip(lines[::2], lines[1::2], strict=True), 1)
        responses = [_run_batched_search(request, search_number, *pair) for search_number, pair in pairs]
    return {"took": round((time.perf_counter() - start_time) * 1000), "responses": responses}


def _run_batched_search(request: Request, search_number: int, header_line: bytes, body_line: bytes) -> Json:
    check_deadline()
    check_count(f"bytes in header {search_number}", len(header_line), limits.SEARCH_BYTES)
    header = load_object(
        header_line.strip() or b"{}", f"header {search_number}", ["index", *_MSEARCH_HEADER_KEYS, *IGNORED_PARAMETERS]
    )
    index = require_name(_unwrap_singleton(header.get("index", request.path_parameters.get("index"))), "index")
    keys = {key: header[key] for key in _MSEARCH_HEADER_KEYS if key in header}
    try:
        check_count(f"bytes in search {search_number}", len(body_line), limits.SEARCH_BYTES)
        body = load_object(body_line, f"search {search_number}") | _parse_url_parameters(request) | keys
        return _execute_search(request, index, body) | {"status": 200}
    except AlphafuseError as error:
        return build_index_error_body(request.engine, index, error)


def count_documents(request: Request) -> Json:
    body = request.parse_json(["query", "min_score", "ranking_profile"]) | {"size": 0}
    reply = _execute_search(request, request.index, body)
    return {"count": reply["hits"]["total"]["value"], "_shards": reply["_shards"]}


def explain_score(request: Request) -> Response:
    index, id = resolve_index_name(request.engine, request.index), request.path_parameters["id"]
    body = request.parse_json(["query", "ranking_profile"])
    try:
        with _log_failed_search(request, index, body):
            explanation = request.engine.explain(index, id, body)
    except NotFound:
        if request.engine.search(index, body | {"query": {"ids": {"values": [id]}}, "size": 0}).total:
            raise  # The document exists, so the error is about something else that the query names.
        return build_json_response({"_index": index, "_id": id, "matched": False}, 404)
    tree = format_explanation(explanation or Explanation(0.0, "the document does not match"))
    return build_json_response({"_index": index, "_id": id, "matched": explanation is not None, "explanation": tree})


def analyze_text(request: Request) -> Json:
    body = request.parse_json(["text", *AnalyzeOptions.__annotations__])
    text = _unwrap_singleton(body.pop("text", None))
    for key in body.keys() & {"analyzer", "field", "normalizer"}:
        require_name(body[key], key)
    tokens = request.engine.analyze(request.path_parameters.get("index"), require_name(text, "text"), **body)
    return {"tokens": list(map(_format_token, tokens))}


def _format_token(token: AnalyzedToken) -> Json:
    formatted = msgspec.to_builtins(token)
    length = formatted.pop("position_length")
    return formatted | {"positionLength": length} if length > 1 else formatted


def _unwrap_singleton(value: Any) -> Any:
    """Where Elasticsearch accepts several values, a list of one value is accepted."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _execute_search(request: Request, index: str, body: Json) -> Json:
    if "timeout" in request.parameters:  # so that it can also raise the default timeout
        body = {"timeout": request.parameters["timeout"]} | body
    check_single_index(index)
    search_request = parse_request(body)
    with _log_failed_search(request, index, body):
        if "scroll" in request.parameters:
            response = request.engine.open_scroll(index, search_request, keep_alive=request.parameters["scroll"])
        else:
            response = request.engine.search(index, search_request)
    if request.call:
        request.call.record_search(index, body, response)
    reply = format_search_response(resolve_index_name(request.engine, index), search_request, response)
    return apply_total_format(request, reply)


def apply_total_format(request: Request, reply: Json) -> Json:
    if request.parse_flag(TOTAL_PARAMETER):
        _unwrap_totals(reply)
    return reply


def _unwrap_totals(value: Any) -> None:
    """Also those of `inner_hits` and `top_hits`, but nothing inside a document."""
    if isinstance(value, dict):
        if isinstance(hits := value.get("hits"), dict) and isinstance(hits.get("hits"), list):
            hits["total"] = hits["total"]["value"]
        value = [item for key, item in value.items() if key != "_source"]
    for item in value if isinstance(value, list) else ():
        _unwrap_totals(item)


def _log_failed_search(request: Request, index: str, body: Json) -> AbstractContextManager[None]:
    return request.call.log_failed_search(index, body) if request.call else nullcontext()


def format_search_response(index: str, search_request: SearchRequest, response: SearchResponse) -> Json:
    reply: Json = {
        "took": round(response.took_ms),
        "timed_out": False,
        "_shards": _format_shard_summary(index, response),
        **format_hit_list(
            HitList(response.total, response.hits, response.max_score), index, orjson.Fragment, search_request.collapse
        ),
    }
    if response.aggregations:
        add_index_name(index, search_request.facets, response.aggregations)
        reply["aggregations"] = response.aggregations
    if response.suggest:
        reply["suggest"] = {
            name: [_format_suggest_entry(index, entry) for entry in entries]
            for name, entries in response.suggest.items()
        }
    if response.scroll_id is not None:
        reply["_scroll_id"] = response.scroll_id
    if response.alpha is not None or response.experiment:
        reply["hybrid"] = {"alpha": response.alpha, "corrected_text": response.corrected_text}
    if response.constraints:
        reply["hybrid"]["constraints"] = to_builtins(response.constraints)
    reply |= {key: value for key in _LOG_KEYS if (value := getattr(response, key)) is not None}
    if search_request.profile:
        reply["profile"] = {"stages_ms": response.profile}
    return reply


def _format_suggest_entry(index: str, entry: SuggestEntry) -> Json:
    options = []
    for option in entry.options:
        if (hit := option.hit) is None:
            values = {"highlighted": option.highlighted, "score": option.score, "freq": option.freq}
        else:
            source = hit.source_json and orjson.Fragment(hit.source_json)
            values = {"_index": index, "_id": hit.id, "_score": hit.score, "_source": source}
        options.append({"text": option.text} | {key: value for key, value in values.items() if value is not None})
    return {"text": entry.text, "offset": entry.offset, "length": entry.length, "options": options}


def _format_shard_summary(index: str, response: SearchResponse) -> Json:
    total, missing = response.shards, response.missing_shards
    counts = {"total": total, "successful": total - len(missing), "skipped": 0, "failed": len(missing)}
    reason = {"type": "no_shard_available_action_exception", "reason": "no copy of the shard can be reached"}
    return (
        counts | {"failures": [{"shard": shard_id, "index": index, "reason": reason} for shard_id in missing]}
        if missing
        else counts
    )
