"""A memory-mapped file of named arrays. The file name is the checksum of its bytes, which detects corruption."""

import errno
import mmap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_128

from ...common import StorageError
from ...common.files import compute_file_digest, open_atomically

Arrays = Mapping[str, NDArray[Any]]

_ALIGNMENT = 64
_LENGTH_BYTES = 8


class CorruptSegmentError(StorageError):
    """A segment file is missing or fails its checksum."""


def write_arrays(directory: Path, arrays: Arrays) -> str:
    """Write the file atomically and return its name."""
    digest = xxh3_128()
    for chunk in _serialize_arrays(arrays):
        digest.update(chunk)
    with open_atomically(directory / digest.hexdigest()) as file:
        file.writelines(_serialize_arrays(arrays))
    return digest.hexdigest()


def verify_checksum(path: Path) -> None:
    try:
        digest = compute_file_digest(path)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise StorageError(f"cannot open the segment file {path.name}: {error.strerror}") from error
        raise CorruptSegmentError(f"the segment file {path.name} is missing or unreadable ({error.strerror})") from None
    if digest.hex() != path.name:
        raise CorruptSegmentError(f"the segment file {path.name} does not match its checksum")


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file:
        # MAP_POPULATE prefaults all pages, so that the first searches incur no page faults.
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
        buffer = mmap.mmap(file.fileno(), 0, flags, mmap.PROT_READ, trackfd=False)
    table_length = int.from_bytes(buffer[-_LENGTH_BYTES:], "little")
    table = orjson.loads(buffer[-_LENGTH_BYTES - table_length : -_LENGTH_BYTES])
    return {name: np.ndarray(shape, dtype, buffer, offset) for name, (dtype, shape, offset) in table.items()}


def _serialize_arrays(arrays: Arrays) -> Iterator[bytes | memoryview]:
    """Yield the aligned arrays, then a JSON table of {name: [dtype, shape, offset]}, then the table's length."""
    table, offset = {}, 0
    for name, array in arrays.items():
        table[name] = (array.dtype.str, array.shape, offset)
        padding = bytes(-array.nbytes % _ALIGNMENT)
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        yield padding
        offset += array.nbytes + len(padding)
    encoded = orjson.dumps(table)
    yield encoded + len(encoded).to_bytes(_LENGTH_BYTES, "little")
