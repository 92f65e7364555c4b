"""Extra processes on the gRPC port. Each searches the shared segments, and forwards other calls to the writer."""

import logging
import multiprocessing
import signal
import threading
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

from ...common import AlphafuseError
from ...common.interpreter import tune_interpreter
from ...engine.engine import Engine
from ..admission.controller import AdmissionController
from ..admission.logs import configure_json_logging, log_event, logger
from ..admission.model_policy import ModelPolicy
from ..admission.settings import ServerSettings
from ..admission.tracing import open_tracer
from ..rpc.server import GrpcServer
from .registry import RunningServer
from .worker_engine import ForwardingClient, WorkerEngine

_REPORT_SECONDS = 1.0
_POLL_SECONDS = 0.1
# 30 s without a report. Polls are counted, since the clock also runs while the whole server is suspended.
_MAX_SILENT_POLLS = 300
_MIN_RESTART_SECONDS, _MAX_RESTART_SECONDS = 1.0, 30.0
_EXIT_SECONDS = 5.0  # after the grace period


class WorkerPool:
    """Starts all workers but the writer itself, collects their metrics, and replaces any that dies or hangs."""

    def __init__(
        self, data_directory: Path, settings: ServerSettings, writer: RunningServer, admission: AdmissionController
    ) -> None:
        self._arguments = data_directory, settings, writer, logging.getLevelName(logger.getEffectiveLevel())
        self._admission = admission
        self._stop_event = threading.Event()
        attempts = [threading.Event() for _ in range(settings.workers - 1)]
        self._supervisors = [threading.Thread(target=self._supervise_worker, args=(attempt,)) for attempt in attempts]
        for supervisor in self._supervisors:
            supervisor.start()
        for attempt in attempts:
            attempt.wait()

    def stop(self) -> None:
        self._stop_event.set()
        for supervisor in self._supervisors:
            supervisor.join()

    def _supervise_worker(self, start_attempted: threading.Event) -> None:
        restart_seconds = _MIN_RESTART_SECONDS
        while True:
            try:
                self._run_worker(start_attempted)
                restart_seconds = _MIN_RESTART_SECONDS
            except Exception as error:
                log_event(logging.ERROR, "a worker could not start", reason=str(error) or "the process ended")
                restart_seconds = min(2 * restart_seconds, _MAX_RESTART_SECONDS)
            start_attempted.set()
            if self._stop_event.wait(restart_seconds):
                return

    def _run_worker(self, started: threading.Event) -> None:
        """Return when the worker has ended. Raise if it never served."""
        context = multiprocessing.get_context("spawn")  # gRPC's threads do not survive a fork
        pipe, worker_pipe = context.Pipe()
        process = context.Process(
            target=_serve_in_worker, args=(worker_pipe, self._admission.index_failures, *self._arguments)
        )
        with worker_pipe:
            process.start()
        exit_timeout = 0.0
        try:
            while not pipe.poll(_POLL_SECONDS):
                if self._stop_event.is_set():
                    return
            if failure := pipe.recv():
                raise AlphafuseError(failure)
            started.set()
            self._exchange_reports(pipe)
            if self._stop_event.is_set():
                exit_timeout = self._admission.settings.grace_seconds + _EXIT_SECONDS
        finally:
            pipe.close()
            process.join(exit_timeout)
            process.kill()
            process.join()
        if not self._stop_event.is_set():
            log_event(logging.ERROR, "a worker died or hung and is being replaced", exit_code=process.exitcode)

    def _exchange_reports(self, pipe: Connection) -> None:
        """Receive metrics and send readiness, until the server stops or the worker no longer reports."""
        sent_failures, silent_polls = None, 0
        with suppress(EOFError, OSError):
            while silent_polls < _MAX_SILENT_POLLS and not self._stop_event.wait(_POLL_SECONDS):
                if (failures := self._admission.index_failures) != sent_failures:
                    pipe.send(failures)
                    sent_failures = failures
                silent_polls += 1
                while pipe.poll():
                    self._admission.metrics.merge_delta(pipe.recv())
                    silent_polls = 0


def _serve_in_worker(
    pipe: Connection,
    failures: dict[str, str],
    data_directory: Path,
    settings: ServerSettings,
    writer: RunningServer,
    log_level: str,
) -> None:
    """Serves until the pipe closes, which it also does when the writer is killed."""
    for stop_signal in (signal.SIGINT, signal.SIGTERM):  # Often sent to the whole group; the writer controls shutdown.
        signal.signal(stop_signal, signal.SIG_IGN)
    configure_json_logging(log_level)
    with suppress(BrokenPipeError, ConnectionResetError, EOFError), ExitStack() as stack:
        admission = AdmissionController(settings, stack.enter_context(open_tracer()))
        admission.index_failures = failures  # the writer's, since it answers the reads that fail here
        try:
            policy = ModelPolicy(settings.model_directories)
            reader = stack.enter_context(
                Engine(
                    data_directory,
                    read_only=True,
                    model_policy=policy,
                    ray=settings.ray,
                    query_log=settings.query_log or False,
                )
            )
            reader.warm_up()
            client = ForwardingClient(writer.address, api_key=writer.key)
            stack.callback(client.close)
            engine = WorkerEngine(reader, client, settings.scoped_keys)
            if settings.ray is None:
                stopping = threading.Event()
                stack.callback(stopping.set)
                threading.Thread(target=engine.follow_writer, args=(stopping,), daemon=True).start()
            stack.callback(GrpcServer(cast(Engine, engine), settings, admission).stop, settings.grace_seconds)
        except AlphafuseError as error:
            pipe.send(str(error))
            return
        tune_interpreter()
        pipe.send(None)
        while True:
            if pipe.poll(_REPORT_SECONDS):
                admission.index_failures = pipe.recv()
            pipe.send(admission.metrics.drain_delta())
