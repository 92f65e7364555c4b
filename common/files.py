"""Atomic and durable file writes, and file checksums."""

import os
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from xxhash import xxh3_128

from .permissions import open_with_directory_mode

# Linux caches a file in pages as large as its reads. Mapped huge pages make random access to a segment a third faster.
HUGE_PAGE_BYTES = 2**21


@contextmanager
def open_atomically(path: Path, opener: Callable[[str, int], int] = open_with_directory_mode) -> Generator[BinaryIO]:
    """Yield a temporary file that is fsynced and renamed to `path` unless the block raises. `opener` sets its mode."""
    temp_path = path.with_name(f".{uuid4().hex}.partial")
    try:
        with open(temp_path, "xb", opener=opener) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temp_path.replace(path)
    finally:
        temp_path.unlink(missing_ok=True)


def write_file_atomically(path: Path, content: bytes) -> None:
    """Also fsyncs the directory, so a crash leaves the old file before the return and the new file after it."""
    with open_atomically(path) as file:
        file.write(content)
    fsync_paths(path.parent)


def fsync_paths(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def compute_file_digest(path: Path) -> bytes:
    """Uses read() and not mmap, since accessing a truncated mapping raises SIGBUS."""
    digest, buffer = xxh3_128(), memoryview(bytearray(HUGE_PAGE_BYTES))
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(buffer):
            digest.update(buffer[:size])
    return digest.digest()
