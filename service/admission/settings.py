"""Server settings. `alphafuse serve` reads them from flags and ALPHAFUSE_* environment variables."""

import ipaddress
import os
from collections import Counter
from pathlib import Path

from msgspec import Struct

from ...common import InvalidRequest
from ...query import check_range
from ...query_log.settings import QueryLogSettings
from .scoped_keys import ScopedKeys


class ServerSettings(Struct, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: int = 50051  # 0 selects an unused port
    http_port: int = 9200
    admin_keys: tuple[str, ...] = ()
    read_keys: tuple[str, ...] = ()
    scoped_keys: tuple[ScopedKeys, ...] = ()
    allow_anonymous: bool = False  # lets a server without keys listen on a non-loopback address
    allowed_hosts: tuple[str, ...] = ()  # Host header values, besides localhost, that a server without keys accepts
    tls_certificate: Path | None = None  # PEM files, used on both ports
    tls_key: Path | None = None
    model_directories: tuple[Path, ...] = ()
    threads: int = max(4, os.process_cpu_count() or 1)  # concurrent reads
    queue_length: int = 128  # calls that may wait for a thread; reads and writes each have a queue
    slow_query_ms: float = 500.0
    grace_seconds: float = 10.0  # how long a shutdown waits for running calls
    workers: int = 1  # above 1, processes share the gRPC port through SO_REUSEPORT
    ray: str | None = None  # the address of the cluster that holds the indexes
    query_log: QueryLogSettings | None = None  # None keeps no log

    def __post_init__(self) -> None:
        check_range("port", self.port, 0, 65535)
        check_range("http-port", self.http_port, 0, 65535)
        check_range("threads", self.threads, 1, 1024)
        check_range("queue-length", self.queue_length, 0, 10_000)
        check_range("slow-query-ms", self.slow_query_ms)
        check_range("grace-seconds", self.grace_seconds)
        check_range("workers", self.workers, 1, 256)
        if not all(key.isascii() and key.isprintable() and key and " " not in key for key in self.keys):
            raise InvalidRequest("an API key must be one or more printable ASCII characters, without spaces")
        self._check_scoped_keys()
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise InvalidRequest("TLS needs both --tls-certificate and --tls-key")
        if not (is_loopback(self.host) or self.keys or self.allow_anonymous):
            raise InvalidRequest(
                f"listening on [{self.host}] lets other machines read and change every index: "
                "set --api-key or --read-key, or opt out with --allow-anonymous"
            )

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.admin_keys, *self.read_keys, *(key for entry in self.scoped_keys for key in entry.keys))

    def _check_scoped_keys(self) -> None:
        key_counts, name_counts = Counter(self.keys), Counter(entry.scope.name for entry in self.scoped_keys)
        for entry in self.scoped_keys:
            if name_counts[name := entry.scope.name] > 1:
                raise InvalidRequest(f"two scopes have the [name] [{name}]")
            if any(key_counts[key] > 1 for key in entry.keys):
                raise InvalidRequest(f"a key of the scope [{name}] is listed twice; a key can have only one role")


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
