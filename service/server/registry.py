"""`server.json` in the data directory, through which CLI commands find the running server."""

import fcntl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

_FILE_NAME = "server.json"


class RunningServer(msgspec.Struct, frozen=True):
    address: str  # gRPC, without TLS
    key: str
    pid: int


@contextmanager
def register_server(data_directory: Path, server: RunningServer) -> Iterator[None]:
    """The file is valid only while locked. The operating system releases the lock when the process exits."""
    path = data_directory / _FILE_NAME
    # A temporary file has mode 0600, which protects the key.
    with tempfile.NamedTemporaryFile(dir=data_directory, prefix=".server-", delete=False) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(msgspec.json.encode(server))
        file.flush()
        Path(file.name).replace(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def find_server(data_directory: Path) -> RunningServer | None:
    try:
        with (data_directory / _FILE_NAME).open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return msgspec.json.decode(file.read(), type=RunningServer)
    except FileNotFoundError, NotADirectoryError:
        pass
    return None
