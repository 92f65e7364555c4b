"""`alphafuse serve`."""

import signal
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ...query_log.settings import DEFAULT_MAX_MEGABYTES, DEFAULT_RETENTION_DAYS, QueryLogSettings
from ..admission.scoped_keys import read_scoped_keys
from ..admission.settings import ServerSettings
from .options import DEFAULT_DATA_DIRECTORY, DataOption, JsonOption
from .terminal import print_result

_DEFAULTS = ServerSettings()


def _make_option(name: str, help: str, **options: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"ALPHAFUSE_{name.upper().replace('-', '_')}", help=help, **options)


def serve_indexes(
    host: Annotated[
        str, _make_option("host", "A non-loopback address needs a key or --allow-anonymous.")
    ] = _DEFAULTS.host,
    port: Annotated[int, _make_option("port", "The gRPC port; 0 selects an unused port.")] = _DEFAULTS.port,
    http_port: Annotated[
        int, _make_option("http-port", "The HTTP port; 0 selects an unused port.")
    ] = _DEFAULTS.http_port,
    admin_keys: Annotated[list[str] | None, _make_option("api-key", "A key that may read and write.")] = None,
    read_keys: Annotated[list[str] | None, _make_option("read-key", "A key that may only read.")] = None,
    scoped_keys_file: Annotated[
        Path | None,
        _make_option("scoped-keys", "A JSON file of keys that read only some indexes, documents or fields."),
    ] = None,
    allow_anonymous: Annotated[bool, _make_option("allow-anonymous", "Allow a non-loopback host with no key.")] = False,
    allowed_hosts: Annotated[
        list[str] | None, _make_option("allowed-host", "A Host header to accept without keys.")
    ] = None,
    tls_certificate: Annotated[Path | None, _make_option("tls-certificate", "A PEM file, for both ports.")] = None,
    tls_key: Annotated[Path | None, _make_option("tls-key", "The certificate's private key.")] = None,
    model_directories: Annotated[
        list[Path] | None, _make_option("model-folder", "A directory of allowed models.", exists=True, file_okay=False)
    ] = None,
    workers: Annotated[int, _make_option("workers", "Processes that answer gRPC searches.")] = _DEFAULTS.workers,
    ray: Annotated[str | None, _make_option("ray", "Keep the indexes on this Ray cluster.", metavar="ADDRESS")] = None,
    threads: Annotated[int, _make_option("threads", "Concurrent reads per process.")] = _DEFAULTS.threads,
    queue_length: Annotated[
        int, _make_option("queue-length", "The maximum queued reads, and writes.")
    ] = _DEFAULTS.queue_length,
    slow_query_ms: Annotated[float, _make_option("slow-query-ms", "Log slower searches.")] = _DEFAULTS.slow_query_ms,
    grace_seconds: Annotated[float, _make_option("grace-seconds", "The shutdown timeout.")] = _DEFAULTS.grace_seconds,
    query_log: Annotated[bool, _make_option("query-log", "Keep searches and events.")] = False,
    query_log_days: Annotated[
        float, _make_option("query-log-days", "How long the query log keeps a search.")
    ] = DEFAULT_RETENTION_DAYS,
    query_log_megabytes: Annotated[
        float, _make_option("query-log-megabytes", "The largest size of one index's query log.")
    ] = DEFAULT_MAX_MEGABYTES,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _make_option("log-level", "debug logs every call.")
    ] = "info",
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Serve the data directory over gRPC and HTTP, until SIGTERM or Ctrl-C."""
    log_settings = QueryLogSettings(retention_days=query_log_days, max_megabytes=query_log_megabytes)
    settings = ServerSettings(
        host=host,
        port=port,
        http_port=http_port,
        admin_keys=tuple(admin_keys or ()),
        read_keys=tuple(read_keys or ()),
        scoped_keys=() if scoped_keys_file is None else read_scoped_keys(scoped_keys_file),
        allow_anonymous=allow_anonymous,
        allowed_hosts=tuple(allowed_hosts or ()),
        tls_certificate=tls_certificate,
        tls_key=tls_key,
        model_directories=tuple(model_directories or ()),
        threads=threads,
        queue_length=queue_length,
        slow_query_ms=slow_query_ms,
        grace_seconds=grace_seconds,
        workers=workers,
        ray=ray,
        query_log=log_settings if query_log else None,
    )
    stop_requested: list[int] = []
    _catch_stop_signals(stop_requested)
    from ...common.interpreter import tune_interpreter
    from ..admission.logs import configure_json_logging
    from ..server.lifecycle import run_server

    configure_json_logging(log_level)
    with run_server(data, settings) as addresses:
        _catch_stop_signals(stop_requested)  # Ray installs its SIGTERM handler when it connects
        tune_interpreter()
        ports = f"gRPC on {addresses.grpc}, HTTP on {addresses.http}"
        print_result(as_json, addresses, f"Serving {data}: {ports}, the lab at {addresses.http}/_lab")
        while not stop_requested:
            time.sleep(0.05)


def _catch_stop_signals(received_signals: list[int]) -> None:
    """The first signal is appended to `received_signals`. A second one ends the process at once, with no data loss."""

    def handle_signal(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        signal.signal(signal_number, signal.SIG_DFL)

    signal.signal(signal.SIGINT, handle_signal)
    signal.signal(signal.SIGTERM, handle_signal)
