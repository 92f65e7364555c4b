"""Subprocess and HTTP helpers for the tests of the HTTP API, the CLI and the server lifecycle."""

import http.client
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

COMMAND = [sys.executable, "-m", "alphafuse.service.cli"]
KEYWORDS_ONLY = {
    "mappings": {
        "properties": {"title": {"type": "text"}, "brand": {"type": "keyword"}, "price": {"type": "double"}},
    },
    "embedding": False,
}


class HttpResponse(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def reason(self):
        return self.json["error"]["reason"]


def send_request(url, method, path, body=None, *, headers=None, context=None):
    """A list `body` is sent as NDJSON."""
    if isinstance(body, list):
        body = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in body)
    elif isinstance(body, dict):
        body = json.dumps(body)
    request_headers = ({} if body is None else {"content-type": "application/json"}) | (headers or {})
    host = urlsplit(url).netloc
    connection = http.client.HTTPSConnection(host, context=context) if context else http.client.HTTPConnection(host)
    try:
        connection.request(method, path, body.encode() if isinstance(body, str) else body, request_headers)
        response = connection.getresponse()
        return HttpResponse(response.status, dict(response.getheaders()), response.read().decode())
    finally:
        connection.close()


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after timeout={timeout} s"
        time.sleep(0.01)


class ServerProcess(NamedTuple):
    process: subprocess.Popen
    grpc: str
    http: str
    log_file: Path


@contextmanager
def start_server(data_directory, *flags, environment=None, command=COMMAND):
    """Run `alphafuse serve` in a subprocess, on free ports."""
    log_file = data_directory.with_suffix(".log")
    with log_file.open("w") as log:
        process = subprocess.Popen(
            [*command, "serve", "--data", data_directory, "--port", "0", "--http-port", "0", "--json", *flags],
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | (environment or {}),
        )
    with process:
        try:
            startup_output = b""
            for line in process.stdout:
                startup_output += line
                if line == b"}\n":
                    break
            assert startup_output, log_file.read_text()
            yield ServerProcess(process, log_file=log_file, **json.loads(startup_output))
        finally:
            process.kill()
