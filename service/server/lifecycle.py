"""Server lifecycle: validate the settings, warm up, open the ports, and shut down in order."""

import logging
import os
import socket
import ssl
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...common import InvalidRequest, Unavailable
from ...common.permissions import create_private_directories
from ...engine.engine import Engine
from ...engine.scoping.diagnostics import iter_scope_warnings
from ..admission.controller import AdmissionController
from ..admission.health import HealthMonitor
from ..admission.logs import log_event
from ..admission.model_policy import ModelPolicy
from ..admission.settings import ServerSettings, is_loopback, join_address
from ..admission.tracing import open_tracer
from ..http.routes import ENDPOINTS
from ..http.server import HttpServer
from ..lab.routes import LAB_ENDPOINTS
from ..rpc.server import GrpcServer
from .registry import RunningServer, register_server
from .workers import WorkerPool


class Addresses(Struct, frozen=True):
    grpc: str
    http: str


@contextmanager
def run_server(data_directory: Path, settings: ServerSettings) -> Iterator[Addresses]:
    """Serve gRPC and HTTP inside the block. On exit, running calls get the grace period to finish."""
    _check_tls(settings)
    with ExitStack() as stack:
        tracer = stack.enter_context(open_tracer())
        # Report a port in use before the long warm-up. A socket that is only bound still refuses connections.
        http_socket = stack.enter_context(_bind_socket(settings.host, settings.http_port, "--http-port"))
        _bind_socket(settings.host, settings.port, "--port").close()
        if settings.workers > 1:
            # Workers share the TCP port through SO_REUSEPORT, which would also admit another server's workers.
            # The UDP port of the same number is the lock: it has the same scope, and is released at exit.
            stack.enter_context(_bind_socket(settings.host, settings.port, "--port", socket.SOCK_DGRAM))
        engine = stack.enter_context(
            Engine(
                data_directory,
                model_policy=ModelPolicy(settings.model_directories),
                ray=settings.ray,
                query_log=settings.query_log or False,
            )
        )
        engine.warm_up()
        create_private_directories(data_directory)  # on a cluster, only the nodes need to have it
        for entry in settings.scoped_keys:
            for warning in iter_scope_warnings(engine.index_manager, entry.scope):
                log_event(logging.WARNING, "scope warning", scope=entry.scope.name, reason=warning)

        admission = AdmissionController(settings, tracer)
        stack.callback(HealthMonitor(engine, admission).stop)
        owner_address = None
        if settings.tls_certificate or settings.workers > 1:
            # Commands and workers need a port that reaches only this process and has no TLS.
            private_settings = replace(
                settings, host="127.0.0.1", port=0, tls_certificate=None, tls_key=None, workers=1
            )
            private_server = GrpcServer(engine, private_settings, admission)
            stack.callback(private_server.stop, settings.grace_seconds)
            owner_address = join_address(private_settings.host, private_server.port)
        stop_callbacks: list[Callable[[], None]] = []
        stack.callback(_stop_concurrently, stop_callbacks)
        _bind_socket(settings.host, settings.port, "--port").close()  # it may have been taken during the warm-up
        grpc_server = GrpcServer(engine, settings, admission)
        stop_callbacks.append(partial(grpc_server.stop, settings.grace_seconds))
        owner_address = owner_address or join_address(_get_connectable_host(settings.host), grpc_server.port)
        owner = RunningServer(owner_address, admission.authenticator.owner_key, os.getpid())
        stack.enter_context(register_server(data_directory, owner))
        if settings.workers > 1:
            stop_callbacks.append(
                WorkerPool(data_directory, replace(settings, port=grpc_server.port), owner, admission).stop
            )
        http_server = HttpServer(engine, admission, http_socket, ENDPOINTS + LAB_ENDPOINTS)
        stop_callbacks.append(http_server.stop)

        scheme = "https" if settings.tls_certificate else "http"
        addresses = Addresses(
            join_address(settings.host, grpc_server.port), f"{scheme}://{join_address(settings.host, http_server.port)}"
        )
        if settings.keys and not settings.tls_certificate and not is_loopback(settings.host):
            log_event(logging.WARNING, "API keys cross the network unencrypted; set --tls-certificate and --tls-key")
        log_event(
            logging.INFO,
            "serving",
            grpc=addresses.grpc,
            http=addresses.http,
            workers=settings.workers,
            data=data_directory,
        )
        yield addresses
        log_event(logging.INFO, "stopping")
    log_event(logging.INFO, "stopped")


def _stop_concurrently(stop_callbacks: list[Callable[[], None]]) -> None:
    """All ports close at once, and share one grace period."""
    with ThreadPoolExecutor() as executor:
        for future in [executor.submit(stop) for stop in stop_callbacks]:
            future.result()


def _bind_socket(host: str, port: int, flag: str, socket_type: int = socket.SOCK_STREAM) -> socket.socket:
    try:
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket_type))
    except (OSError, UnicodeError) as error:
        raise InvalidRequest(f"--host [{host}] is not an address: {error}") from None
    server_socket = socket.socket(family, kind, protocol)
    try:
        server_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, socket_type == socket.SOCK_STREAM)
        server_socket.bind(address)
    except OSError as error:
        server_socket.close()
        raise Unavailable(
            f"cannot listen on {join_address(host, port)}: {error.strerror}; choose another port with {flag}"
        ) from None
    return server_socket


def _get_connectable_host(host: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def _check_tls(settings: ServerSettings) -> None:
    if settings.tls_certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_certificate, settings.tls_key, "")
        except OSError as error:
            raise InvalidRequest(
                f"[{settings.tls_certificate}] and [{settings.tls_key}] are not a certificate and its unencrypted "
                f"key in PEM format: {error}"
            ) from None
