"""Errors on the wire: each class has a status code and a reason, from which a client raises the same class."""

from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from ...common import errors
from ...query import Json
from ...query.parsing.serialization import to_snake_case
from ..admission.request_context import REQUEST_ID_HEADER

DOMAIN = "alphafuse"
_MESSAGE_BYTES = 1_200  # The message is sent twice, escaped, in trailers that clients cap at 8 KB.

# A failure that gRPC itself reports has no reason, and is raised as the first class here with its code.
_CODES: dict[type[errors.AlphafuseError], grpc.StatusCode] = {
    errors.InvalidRequest: grpc.StatusCode.INVALID_ARGUMENT,
    errors.ScriptError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.AlreadyExists: grpc.StatusCode.ALREADY_EXISTS,
    errors.Conflict: grpc.StatusCode.FAILED_PRECONDITION,
    errors.ModelError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    errors.PermissionDenied: grpc.StatusCode.PERMISSION_DENIED,
    errors.Overloaded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.DeadlineExceeded: grpc.StatusCode.DEADLINE_EXCEEDED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.AlphafuseError: grpc.StatusCode.INTERNAL,
    errors.StorageError: grpc.StatusCode.INTERNAL,
}
_REASONS = {error_class: to_snake_case(error_class.__name__).upper() for error_class in _CODES} | {
    errors.AlphafuseError: "INTERNAL"
}
_BY_REASON = {reason: error_class for error_class, reason in _REASONS.items()}
_BY_CODE = {code: error_class for error_class, code in reversed(_CODES.items())}


def encode_error(error: BaseException) -> Json:
    """Return the fields of an `Error`."""
    if not isinstance(error, errors.AlphafuseError):
        return {"reason": "INTERNAL", "message": "an internal error; the server's log has the details", "metadata": {}}
    is_in_script = isinstance(error, errors.ScriptError)
    return {
        "reason": next(_REASONS[error_class] for error_class in type(error).__mro__ if error_class in _REASONS),
        "message": str(error).encode(errors="replace")[:_MESSAGE_BYTES].decode(errors="ignore"),
        "metadata": {"line": str(error.line), "column": str(error.column)} if is_in_script else {},
    }


def decode_error(reason: str, message: str, metadata: Any) -> errors.AlphafuseError:
    error_class = _BY_REASON.get(reason, errors.AlphafuseError)
    if error_class is errors.ScriptError:
        return errors.ScriptError(message.partition(": ")[2], int(metadata["line"]), int(metadata["column"]))
    return error_class(message)


def convert_error_to_status(error: BaseException) -> grpc.Status:
    fields = encode_error(error)
    status = status_pb2.Status(code=_CODES[_BY_REASON[fields["reason"]]].value[0], message=fields["message"])
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(domain=DOMAIN, reason=fields["reason"], metadata=fields["metadata"])
    )
    return rpc_status.to_status(status)


def convert_rpc_error(rpc_error: Any, target: str) -> errors.AlphafuseError:
    """`rpc_error` may come from a blocking or an asyncio channel."""
    trailers = rpc_error.trailing_metadata() or ()
    error = _decode_status(rpc_error, trailers, target)
    error.request_id = next((value for key, value in trailers if key == REQUEST_ID_HEADER), None)
    return error


def _decode_status(rpc_error: Any, trailers: Any, target: str) -> errors.AlphafuseError:
    for key, value in trailers:
        if key == "grpc-status-details-bin":
            status, info = status_pb2.Status.FromString(value), error_details_pb2.ErrorInfo()
            if any(detail.Unpack(info) for detail in status.details) and info.domain == DOMAIN:
                return decode_error(info.reason, status.message, info.metadata)
    if rpc_error.code() is grpc.StatusCode.UNAVAILABLE:
        return errors.Unavailable(f"cannot reach a server at [{target}]; is it running? ({rpc_error.details()})")
    return _BY_CODE.get(rpc_error.code(), errors.AlphafuseError)(rpc_error.details())
