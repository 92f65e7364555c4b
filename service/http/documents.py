"""Routes that read and write documents. Every write is a bulk of one or more operations."""

import io
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from msgspec.structs import asdict
from starlette.responses import Response

from ...common import (
    AlphafuseError,
    AlreadyExists,
    DeadlineExceeded,
    InvalidRequest,
    NotFound,
    charge_budget,
    check_deadline,
    limits,
    request_budget,
)
from ...engine.delete_by_query import DELETE_BY_QUERY_KEYS
from ...engine.engine import Engine
from ...engine.shards.contents import read_source
from ...index.documents.batch import check_documents, validate_id
from ...index.schema import Schema
from ...query import ItemResult, Json, Operation, check_count
from ...query.parsing.values import make_choice_parser
from .endpoint import (
    SINGLE_SHARD_SUMMARY,
    Request,
    build_json_response,
    check_single_index,
    load_object,
    require_name,
    require_object,
    resolve_index_name,
)
from .failures import build_error_body, build_error_response, build_index_error_body, describe_error

_ACTIONS = ("index", "create", "update", "delete")
_STATUS = {"created": 201, "not_found": 404}
_CONFLICT_TYPE = "version_conflict_engine_exception"


class _BulkItem(NamedTuple):
    """One action of a bulk. A document that cannot be read fails its own item and no other."""

    action: str
    index_name: str
    id: str
    operation: Operation | InvalidRequest


def get_document(request: Request) -> Response:
    document = _fetch_document(request.engine, request.index, request.path_parameters["id"])
    return build_json_response(document, 200 if document["found"] else 404)


def get_documents(request: Request) -> Json:
    body = request.parse_json(["ids", "docs"])
    entries = body.get("ids", body.get("docs"))
    if len(body) != 1 or not isinstance(entries, list):
        raise InvalidRequest("the body needs either a list [ids] or a list [docs]")
    check_count("documents in one request", len(entries), limits.MAX_RESULT_WINDOW)
    with request_budget():
        return {"docs": _fetch_entries(request, body, entries)}


def _fetch_entries(request: Request, body: Json, entries: list[Any]) -> list[Json]:
    documents = []
    for entry in entries:
        check_deadline()
        entry = {"_id": entry} if "ids" in body else require_object(entry, "an entry of [docs]", ["_index", "_id"])
        index, id = (
            require_name(entry.get("_index", request.path_parameters.get("index")), "_index"),
            require_name(entry.get("_id"), "_id"),
        )
        check_single_index(index)
        try:
            documents.append(_fetch_document(request.engine, index, id))
        except NotFound as error:
            documents.append(
                {"_index": index, "_id": id, "error": build_index_error_body(request.engine, index, error)["error"]}
            )
        charge_budget("reply bytes", len(orjson.dumps(documents[-1])))
    return documents


def _fetch_document(engine: Engine, index: str, id: str) -> Json:
    index_name = resolve_index_name(engine, index)
    try:
        source = engine.index_manager.run_with_index(index, lambda open_index: read_source(open_index, validate_id(id)))
        return {"_index": index_name, "_id": id, "found": True, "_source": orjson.Fragment(source)}
    except NotFound:
        engine.describe_index(index)  # raises if it is the index that is missing
        return {"_index": index_name, "_id": id, "found": False}


def index_document(request: Request) -> Response:
    action = request.parameters.get("op_type", "index")
    if action not in ("index", "create"):
        raise InvalidRequest(f"[op_type] must be index or create, not [{action}]")
    return write_document(request, action)


def write_document(request: Request, action: str) -> Response:
    id = request.path_parameters["id"] if "id" in request.path_parameters else _generate_id()
    [result] = _write_operations(request.engine, request.index, [_parse_operation(action, id, request.body)])
    status, report = _format_item_result(action, resolve_index_name(request.engine, request.index), result)
    if "error" in report:
        return build_error_response(build_error_body(status, report["error"]))
    return build_json_response(report, status)


def write_bulk(request: Request) -> Json:
    start_time = time.perf_counter()
    items = list(_parse_bulk_items(request.body, request.path_parameters.get("index")))
    if not items:
        raise InvalidRequest("the body has no actions")
    operations_by_index = defaultdict[str, list[Operation]](list)
    for item in items:
        if isinstance(item.operation, Operation):
            operations_by_index[item.index_name].append(item.operation)
    results = {
        index: _write_with_item_errors(request.engine, index, operations)
        for index, operations in operations_by_index.items()
    }
    index_names = {index: resolve_index_name(request.engine, index) for index in results}
    reports, has_errors = [], False
    for action, index, id, operation in items:
        result = next(results[index]) if isinstance(operation, Operation) else ItemResult(id, operation)
        report_status, report = _format_item_result(action, index_names.get(index, index), result)
        report["status"] = report_status
        reports.append({action: report})
        has_errors = has_errors or "error" in report
    return {"took": round((time.perf_counter() - start_time) * 1000), "errors": has_errors, "items": reports}


def delete_by_query(request: Request) -> Response:
    """Without `conflicts=proceed`, a conflict is reported with status 409. The other matches are deleted either way."""
    start_time = time.perf_counter()
    body = request.parse_json([*DELETE_BY_QUERY_KEYS, "max_docs", "conflicts"])
    body |= {
        name: request.parameters[name] for name in ("max_docs", "conflicts", "timeout") if name in request.parameters
    }
    if request.parameters.get("wait_for_completion", "true") != "true":
        raise InvalidRequest("[wait_for_completion] must be true: there are no background tasks")
    conflicts = make_choice_parser(("abort", "proceed"))(body.pop("conflicts", "abort"))
    max_docs = body.pop("max_docs", None)
    result = request.engine.delete_by_query(request.index, body, max_docs=max_docs)
    reason = f"{result.version_conflicts} matching documents changed during the request, and were not deleted"
    failure = {"index": request.index, "status": 409, "cause": {"type": _CONFLICT_TYPE, "reason": reason}}
    failures = [failure] if result.version_conflicts and conflicts == "abort" else []
    reply = {"took": round((time.perf_counter() - start_time) * 1000), "timed_out": False, **asdict(result), "noops": 0}
    return build_json_response(reply | {"failures": failures}, 409 if failures else 200)


def _parse_bulk_items(body: bytes, default_index: str | None) -> Iterator[_BulkItem]:
    lines = enumerate(io.BytesIO(body), 1)
    for line_number, line in lines:
        if not line.strip():
            continue
        try:
            action, index, id = _parse_action_line(line, default_index)
            source = b"" if action == "delete" else next(lines)[1]
        except InvalidRequest as error:
            raise InvalidRequest(f"line {line_number}: {error}") from None
        except StopIteration:
            raise InvalidRequest(f"line {line_number}: the action is not followed by a document") from None
        try:
            operation = _parse_operation(action, id, source)
        except InvalidRequest as error:
            operation = InvalidRequest(f"line {line_number + 1}: {error}")
        yield _BulkItem(action, index, id, operation)


def _parse_action_line(line: bytes, default_index: str | None) -> tuple[str, str, str]:
    header = load_object(line, "the action", _ACTIONS)
    if len(header) != 1:
        raise InvalidRequest(f"expected one of the actions [{', '.join(_ACTIONS)}]")
    [(action, target)] = header.items()
    # Writes to an index are serialized, so there is never a conflict to retry.
    target = require_object(target, "the action", ("_index", "_id", "retry_on_conflict"))
    id = target.get("_id")
    id = _generate_id() if id is None and action in ("index", "create") else require_name(id, "_id")
    index = require_name(target.get("_index", default_index), "_index")
    check_single_index(index)
    return action, index, id


def _parse_operation(action: str, id: str, source: bytes) -> Operation:
    if action == "delete":
        return Operation("delete", id)
    if action != "update":
        return Operation(
            "index" if action == "index" else "create", id, load_object(source, "the document", exact_numbers=True)
        )
    update = load_object(source, "the update", ("doc", "doc_as_upsert"), exact_numbers=True)
    may_create = update.get("doc_as_upsert", False)
    if not isinstance(may_create, bool):
        raise InvalidRequest("[doc_as_upsert] must be true or false")
    return Operation("update_or_create" if may_create else "update", id, require_object(update.get("doc"), "[doc]"))


def _generate_id() -> str:
    return secrets.token_urlsafe(15)


def _write_operations(engine: Engine, index: str, operations: Sequence[Operation]) -> list[ItemResult]:
    """As in Elasticsearch, the first write to an index creates it, unless every operation would be rejected."""
    try:
        return engine.bulk(index, operations)
    except NotFound as not_found:
        if all(operation.action in ("delete", "update") for operation in operations):
            raise
        if failed_items := _predict_errors(operations, not_found):
            return failed_items
    with suppress(AlreadyExists):
        engine.create_index(index)
    return engine.bulk(index, operations)


def _predict_errors(operations: Sequence[Operation], not_found: NotFound) -> list[ItemResult] | None:
    """Each operation's error in a new index, or None if one of them would store a document."""
    schema, failed_items = Schema({}), []
    for operation in operations:
        if operation.action in ("delete", "update"):
            failed_items.append(ItemResult(operation.id, not_found))
            continue
        try:
            check_documents(schema, [operation.document | {"_id": operation.id}])
        except InvalidRequest as error:
            failed_items.append(ItemResult(operation.id, error))
        else:
            return None
    return failed_items


def _write_with_item_errors(engine: Engine, index: str, operations: Sequence[Operation]) -> Iterator[ItemResult]:
    """An index-level error is reported per item, since other indexes of the bulk may have been written."""
    try:
        return iter(_write_operations(engine, index, operations))
    except DeadlineExceeded:
        raise
    except AlphafuseError as error:
        return iter([ItemResult(operation.id, error) for operation in operations])


def _format_item_result(action: str, index: str, result: ItemResult) -> tuple[int, Json]:
    outcome = result.outcome
    if isinstance(outcome, AlphafuseError):
        status, cause = describe_error(outcome, is_document_error=True)
        return status, {"_index": index, "_id": result.id, "error": cause}
    if outcome == "unchanged":
        outcome = "noop" if action == "update" else "updated"
    report = {
        "_index": index,
        "_id": result.id,
        "_version": result.version,
        "result": outcome,
        "_shards": SINGLE_SHARD_SUMMARY,
    }
    return _STATUS.get(outcome, 200), report
