"""Converts errors to Elasticsearch's response format."""

from starlette.responses import Response

from ...common import errors
from ...engine.engine import Engine
from ...query import Json
from ..admission.request_context import current_request
from .endpoint import build_json_response


class HttpStatusError(errors.InvalidRequest):
    """An HTTP-level error with an explicit status code."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


_STATUS_AND_TYPE: dict[type, tuple[int, str]] = {
    errors.InvalidRequest: (400, "illegal_argument_exception"),
    errors.ScriptError: (400, "script_exception"),
    errors.AlreadyExists: (400, "resource_already_exists_exception"),
    errors.ModelError: (400, "model_exception"),
    errors.Unauthenticated: (401, "security_exception"),
    errors.PermissionDenied: (403, "security_exception"),
    errors.NotFound: (404, "resource_not_found_exception"),
    errors.Conflict: (409, "illegal_state_exception"),
    errors.Overloaded: (429, "rejected_execution_exception"),
    errors.StorageError: (500, "storage_exception"),
    errors.Unavailable: (503, "node_closed_exception"),
    errors.DeadlineExceeded: (504, "timeout_exception"),
}
# The same errors have other names when they are about one document of a write.
_DOCUMENT_STATUS_AND_TYPE = _STATUS_AND_TYPE | {
    errors.InvalidRequest: (400, "mapper_parsing_exception"),
    errors.NotFound: (404, "document_missing_exception"),
    errors.AlreadyExists: (409, "version_conflict_engine_exception"),
}


def describe_error(error: Exception, *, is_document_error: bool = False) -> tuple[int, Json]:
    table = _DOCUMENT_STATUS_AND_TYPE if is_document_error else _STATUS_AND_TYPE
    for error_class in type(error).__mro__:
        if error_class in table:
            status, name = table[error_class]
            return error.status if isinstance(error, HttpStatusError) else status, {"type": name, "reason": str(error)}
    return 500, {"type": "internal_server_error", "reason": "an internal error; the server's log has the details"}


def build_error_body(status: int, cause: Json) -> Json:
    return {"error": {"root_cause": [cause], **cause}, "status": status}


def build_error_response(body: Json) -> Response:
    if (context := current_request.get()) is not None:
        body["error"]["request_id"] = context.request_id
    return build_json_response(body, body["status"])


def build_index_error_body(engine: Engine, index: str | None, error: Exception) -> Json:
    """Report a missing `index` as `index_not_found_exception`, which clients check for."""
    status, cause = describe_error(error)
    if (
        isinstance(error, errors.NotFound)
        and index is not None
        and index not in engine.index_manager.list_index_names()
        and index not in engine.list_aliases()
    ):
        cause |= {"type": "index_not_found_exception", "index": index}
    return build_error_body(status, cause)
