"""Reads a request's body, within the limits on size and time."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Mapping

from starlette.types import Receive

from ...common import DeadlineExceeded, InvalidRequest, limits
from .browsers import check_content_type
from .endpoint import Endpoint
from .failures import HttpStatusError

UPLOAD_TIMEOUT_SECONDS = 120


def get_body_limit(endpoint: Endpoint) -> int:
    """In bytes. Parsing holds the GIL and takes many times the body's size, so only uploads may be large."""
    if endpoint.max_body_bytes is not None:
        return endpoint.max_body_bytes
    return limits.MAX_MESSAGE_BYTES if endpoint.access == "write" else limits.SEARCH_BYTES


async def receive_body(receive: Receive, headers: Mapping[str, str], byte_limit: int) -> bytes:
    _check_size(int(headers.get("content-length", 0)), byte_limit)
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_TIMEOUT_SECONDS):
            while True:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise DeadlineExceeded("the client disconnected")
                body += message.get("body", b"")
                _check_size(len(body), byte_limit)
                if not message.get("more_body"):
                    return bytes(body)
    except TimeoutError:
        raise HttpStatusError(408, f"the body did not arrive within {UPLOAD_TIMEOUT_SECONDS} seconds") from None


def decode_body(body: bytes, headers: Mapping[str, str], byte_limit: int) -> bytes:
    check_content_type(headers.get("content-type", ""))
    encoding = headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return body
    if encoding != "gzip":
        raise HttpStatusError(415, f"Content-Encoding [{encoding}] is not supported; send gzip or none")
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(byte_limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidRequest(f"the body is not valid gzip: {error}") from None
    _check_size(len(body), byte_limit)
    return body


def _check_size(size: int, byte_limit: int) -> None:
    if size > byte_limit:
        raise HttpStatusError(
            413, f"the body is over this route's limit of {byte_limit // 2**20} MiB; send it in parts"
        )
