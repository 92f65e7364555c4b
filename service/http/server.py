"""Runs the application under uvicorn, on a dedicated thread."""

import math
import socket
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import uvicorn

from ...common import Unavailable
from ...engine.engine import Engine
from ..admission.controller import AdmissionController
from .app import Application
from .endpoint import Endpoint

_OPEN_ROUTE_THREADS = 4


class HttpServer:
    """The constructor starts serving `endpoints` on `bound_socket`."""

    def __init__(
        self, engine: Engine, admission: AdmissionController, bound_socket: socket.socket, endpoints: Iterable[Endpoint]
    ) -> None:
        settings = admission.settings
        self.port: int = bound_socket.getsockname()[1]
        self._executor = ThreadPoolExecutor(admission.capacity + _OPEN_ROUTE_THREADS, "http")
        config = uvicorn.Config(
            Application(engine, admission, self._executor, endpoints),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than a load balancer's usual minute
            timeout_graceful_shutdown=math.ceil(settings.grace_seconds),
            ssl_certfile=settings.tls_certificate,
            ssl_keyfile=settings.tls_key,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([bound_socket],), name="http-loop", daemon=True)
        self._thread.start()
        while not self._server.started:
            if not self._thread.is_alive():
                raise Unavailable(f"the HTTP server could not start on port {self.port}")
            time.sleep(0.002)

    def stop(self) -> None:
        """Wait for the running requests, and cancel those that exceed the grace period."""
        self._server.should_exit = True
        self._thread.join()
        self._executor.shutdown()
