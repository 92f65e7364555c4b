"""Chunking and spooling of message streams, for both the server and the clients."""

from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile

from ...common import StorageError

CHUNK_BYTES = 2**20  # well under the 4 MB that other languages' clients accept by default
_MAX_IN_MEMORY_BYTES = 32 * 2**20


def batch_by_size[T](items: Iterable[T], get_size: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield lists of about `CHUNK_BYTES`: at least one list, which may be empty."""
    batch, size = [], 0
    for item in items:
        if size >= CHUNK_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += get_size(item)
    yield batch


def spool_messages(messages: Iterable[bytes]) -> Iterator[bytes]:
    """Consume all `messages` now, in bounded memory, so that the producer cannot stall or fail the consumer."""
    replay = _spool_and_replay(messages)
    next(replay)
    return replay


def _spool_and_replay(messages: Iterable[bytes]) -> Iterator[bytes]:
    with SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES) as file:
        sizes = []
        for message in messages:
            try:
                sizes.append(file.write(message))
            except OSError as error:
                raise StorageError(f"the batch does not fit in the temporary directory: {error.strerror}") from None
        file.seek(0)
        yield b""
        for size in sizes:
            yield file.read(size)
