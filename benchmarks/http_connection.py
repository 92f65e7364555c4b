"""A minimal HTTP client: one keep-alive socket, and C parsers."""

import socket
from typing import Any
from urllib.parse import urlsplit

import httptools
import orjson

from .request_bodies import Json


class HttpConnection:
    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        self._headers = f"host: {address.netloc}\r\ncontent-type: application/json"
        self._socket = socket.create_connection((address.hostname, address.port or 80))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._parser = httptools.HttpResponseParser(self)  # pyright: ignore[reportArgumentType]
        self._chunks: list[bytes] = []
        self._is_complete = False

    def send_request(self, method: str, path: str, body: Json | bytes = b"") -> Any:
        content = body if isinstance(body, bytes) else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
        head = f"{method} {path} HTTP/1.1\r\n{self._headers}\r\ncontent-length: {len(content)}\r\n\r\n"
        self._socket.sendall(head.encode() + content)
        self._chunks, self._is_complete = [], False
        while not self._is_complete:
            if not (received := self._socket.recv(65_536)):
                raise ConnectionError(f"{method} {path}: the server closed the connection")
            self._parser.feed_data(received)
        response = orjson.loads(b"".join(self._chunks))
        if self._parser.get_status_code() >= 400 or (isinstance(response, dict) and response.get("errors")):
            raise RuntimeError(f"{method} {path}: {response!s:.1000}")
        return response

    def send_bulk(self, index: str, action: str, documents: list[Json], parameters: str = "") -> None:
        lines = []
        for document in documents:
            source = dict(document)
            lines.append({action: {"_id": source.pop("_id")}})
            if action != "delete":
                lines.append({"doc": source} if action == "update" else source)
        self.send_request("POST", f"/{index}/_bulk{parameters}", b"\n".join(map(orjson.dumps, lines)) + b"\n")

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._is_complete = True
