"""The ASGI application. It checks and admits each request, and runs its handler on a worker thread."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import partial
from urllib.parse import parse_qsl, unquote

import msgspec
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from ...common import AlphafuseError, InvalidRequest, call_is_active, check_deadline
from ...common.dates import parse_duration
from ...engine.engine import Engine
from ...engine.scoping.scoped_engine import restrict_engine
from ..admission.controller import AdmissionController
from ..admission.request_context import RequestContext, current_request
from .body import decode_body, get_body_limit, receive_body
from .browsers import SECURITY_HEADERS, check_origin
from .endpoint import Endpoint, Request, build_json_response, check_single_index, reject_unknown_names
from .failures import HttpStatusError, build_error_body, build_error_response, build_index_error_body, describe_error
from .filter_path import ResponseFilter

_HEADERS_BY_STATUS = {
    401: [(b"www-authenticate", b'Basic realm="alphafuse"')],  # a browser then asks for the key, as the password
    429: [(b"retry-after", b"1")],
}


class Application:
    def __init__(
        self, engine: Engine, admission: AdmissionController, executor: Executor, endpoints: Iterable[Endpoint]
    ) -> None:
        self._engine = engine
        self._admission = admission
        self._executor = executor
        self._routes = [
            (Route(endpoint.path, self, methods=endpoint.methods.split()), endpoint) for endpoint in endpoints
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        parameters = dict(parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True))
        headers = {name.decode("latin-1"): value.decode(errors="replace") for name, value in scope["headers"]}
        current_request.set(context := RequestContext.from_headers(headers))
        try:
            check_origin(headers, scope["method"], self._admission.settings)
            endpoint, path = self._match_route(scope)
            with self._trace_request(context, scope["method"], endpoint):
                response = await self._dispatch_request(scope, receive, endpoint, path, parameters, headers)
        except Exception as error:  # Already logged if it was unexpected.
            response = build_error_response(build_error_body(*describe_error(error)))
        if parameters.get("pretty", "false") != "false" and response.media_type == "application/json":
            response = Response(
                msgspec.json.format(response.body) + b"\n", response.status_code, None, "application/json"
            )
        response.raw_headers += SECURITY_HEADERS + _HEADERS_BY_STATUS.get(response.status_code, [])
        response.raw_headers += [(name.encode(), value.encode()) for name, value in context.get_response_headers()]
        await response(scope, receive, send)

    def _trace_request(self, context: RequestContext, method: str, endpoint: Endpoint) -> AbstractContextManager[None]:
        if endpoint.access == "open":  # probes and static files
            return nullcontext()
        attributes = {"http.request.method": method, "http.route": endpoint.path}
        return self._admission.trace_request(context, f"{method} {endpoint.path}", attributes)

    async def _dispatch_request(
        self,
        scope: Scope,
        receive: Receive,
        endpoint: Endpoint,
        path: Mapping[str, str],
        parameters: Mapping[str, str],
        headers: Mapping[str, str],
    ) -> Response:
        authorization = headers.get("authorization")
        call = None
        if endpoint.access != "open":
            call = self._admission.admit_call("http", endpoint.metric_label, endpoint.access, authorization)
        engine = restrict_engine(self._engine, call.scope) if call and call.scope else self._engine
        request = Request(engine, self._admission, call, authorization, path, parameters)
        try:
            allowed_parameters = (*endpoint.parameters, "pretty", "timeout", "filter_path")
            reject_unknown_names(
                parameters, allowed_parameters, f"request [{scope['path']}] contains unrecognized parameter:"
            )
            timeout = parameters.get("timeout")
            deadline = math.inf if timeout is None else time.monotonic() + parse_duration(timeout) / 1000
            request.body = await receive_body(receive, headers, get_body_limit(endpoint))
        except BaseException as error:
            if call:
                call.release_slot(error)
            raise
        disconnect = asyncio.ensure_future(receive())  # After the body, the only message left is the disconnect.

        def is_active() -> bool:
            return not disconnect.done() and time.monotonic() < deadline

        try:
            handler = partial(_run_handler, endpoint, request, headers, is_active)
            return await asyncio.get_running_loop().run_in_executor(self._executor, copy_context().run, handler)
        finally:
            disconnect.cancel()

    def _match_route(self, scope: Scope) -> tuple[Endpoint, Mapping[str, str]]:
        # Matched before it is decoded, as an id may hold a slash.
        scope["path"] = scope["raw_path"].decode("latin-1").rstrip("/") or "/"
        allowed_methods: set[str] = set()
        for route, endpoint in self._routes:
            match, child_scope = route.matches(scope)
            # No index begins with an underscore, so such a path is an unsupported route.
            if match == Match.NONE or child_scope["path_params"].get("index", "").startswith("_"):
                continue
            if match == Match.FULL:
                return endpoint, {name: unquote(value) for name, value in child_scope["path_params"].items()}
            allowed_methods |= route.methods or set()
        description = f"uri [{scope['path']}] and method [{scope['method']}]"
        if allowed_methods:
            raise HttpStatusError(
                405, f"incorrect HTTP method for {description}, allowed: [{', '.join(sorted(allowed_methods))}]"
            )
        raise InvalidRequest(f"no handler found for {description}")


def _run_handler(
    endpoint: Endpoint, request: Request, headers: Mapping[str, str], is_active: Callable[[], bool]
) -> Response:
    call_is_active.set(is_active)
    try:
        with request.call or nullcontext():
            check_deadline()
            if request.body:
                request.body = decode_body(request.body, headers, get_body_limit(endpoint))
                if not endpoint.takes_body and request.parse_json():
                    raise InvalidRequest("this request does not take a body")
            check_single_index(request.path_parameters.get("index", ""))
            filter_path = request.parameters.get("filter_path")
            response_filter = ResponseFilter(filter_path) if filter_path else None
            reply = endpoint.handler(request)
            response = reply if isinstance(reply, Response) else build_json_response(reply)
            return response_filter.filter_response(response) if response_filter else response
    except AlphafuseError as error:
        return build_error_response(build_index_error_body(request.engine, request.path_parameters.get("index"), error))
