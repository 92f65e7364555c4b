"""Routes for the query log, analytics, online experiments and query suggestions."""

from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import Any

from msgspec import to_builtins
from starlette.responses import Response, StreamingResponse

from ...common import encode_json, limits
from ...index.store.document_store import wrap_storage_errors
from ...query import Json
from ...query.parsing import load_json
from .endpoint import Endpoint, Request, require_object

_CHUNK_BYTES = 2**20
_ANALYTICS_KEYS = ("days", "size")
_SUGGESTION_PARAMETERS = ("text", "size")


def record_events(request: Request) -> Json:
    """The body is a list of events, one event, or {"events": [...]}."""
    body = load_json(request.body)
    if isinstance(body, dict):
        body = require_object(body, "the body", ["events"])["events"] if "events" in body else [body]
    return {"recorded": request.engine.record_events(request.index, body)}


def export_query_log(request: Request) -> Response:
    """The records go through a file, so that a slow client holds neither memory nor a snapshot of the log."""
    records = request.engine.export_query_log(request.index, **_get_parameters(request, ("kind",)))

    def spool_and_stream() -> Iterator[bytes]:
        with wrap_storage_errors(), TemporaryFile() as file:
            file.writelines(encode_json(record) + b"\n" for record in records)
            file.seek(0)
            yield b""
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")

    chunks = spool_and_stream()
    next(chunks)
    return StreamingResponse(chunks, media_type="application/x-ndjson")


def forget_client(request: Request) -> Json:
    return to_builtins(request.engine.forget_client(request.index, request.path_parameters["client_id"]))


def get_analytics(request: Request) -> Json:
    return to_builtins(request.engine.get_analytics(request.index, **_get_parameters(request, _ANALYTICS_KEYS)))


def suggest_queries(request: Request) -> Json:
    options = request.parse_json([*_SUGGESTION_PARAMETERS, "filter"]) | _get_parameters(request, _SUGGESTION_PARAMETERS)
    options.setdefault("text", "")
    return {"suggestions": to_builtins(request.engine.suggest_queries(request.index, **options))}


def start_experiment(request: Request) -> Json:
    options: Json = {"profiles": []} | request.parse_json(["profiles", "method", "action"])
    return to_builtins(request.engine.start_experiment(request.index, request.path_parameters["name"], **options))


def get_experiment(request: Request) -> Json:
    return to_builtins(request.engine.get_experiment(request.index, request.path_parameters["name"]))


def stop_experiment(request: Request) -> Json:
    return to_builtins(request.engine.stop_experiment(request.index, request.path_parameters["name"]))


def list_experiments(request: Request) -> Json:
    return {"experiments": to_builtins(request.engine.list_experiments(request.index))}


def _get_parameters(request: Request, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: request.parameters[name] for name in names if name in request.parameters}


# Whatever reads the log needs an admin key, and so has the access "write".
QUERY_LOG_ENDPOINTS = [
    Endpoint("POST", "/{index}/_events", "read", record_events, takes_body=True, max_body_bytes=limits.BATCH_BYTES),
    Endpoint("GET POST", "/{index}/_query_suggestions", "read", suggest_queries, _SUGGESTION_PARAMETERS, True),
    Endpoint("GET", "/{index}/_query_log", "write", export_query_log, ["kind"]),
    Endpoint("DELETE", "/{index}/_query_log/clients/{client_id}", "write", forget_client),
    Endpoint("GET", "/{index}/_analytics", "write", get_analytics, _ANALYTICS_KEYS),
    Endpoint("GET", "/{index}/_experiments", "write", list_experiments),
    Endpoint("GET", "/{index}/_experiments/{name}", "write", get_experiment),
    Endpoint("PUT", "/{index}/_experiments/{name}", "write", start_experiment, takes_body=True),
    Endpoint("POST", "/{index}/_experiments/{name}/_stop", "write", stop_experiment),
]
