"""Finds numba a cache directory where the install and the home directory are both read-only, as in many containers."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def configure_kernel_cache() -> None:
    """Set NUMBA_CACHE_DIR if numba can write to none of its own choices. Call before any kernel is defined."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    defaults = [Path(__file__).parent / "__pycache__", f"{user_cache}/numba", os.environ.get("NUMBA_CACHE_DIR")]
    if any(_is_writable(path) for path in defaults if path):
        return
    for parent in (os.environ.get("ALPHAFUSE_CACHE"), os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"):
        if parent and _is_writable(parent):
            os.environ["NUMBA_CACHE_DIR"] = _create_private_directory(Path(parent).expanduser())
            if numba := sys.modules.get("numba"):
                numba.config.reload_config()
            return


def _is_writable(path: str | Path) -> bool:
    """Whether the directory is writable or could be created."""
    with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home directory
        directory = Path(path).expanduser().absolute()
        return os.access(next(filter(Path.exists, [directory, *directory.parents])), os.W_OK | os.X_OK)
    return False


def _create_private_directory(parent: Path) -> str:
    """The cache holds machine code, so a directory that another user could have written to is never reused."""
    directory = parent / f"alphafuse-kernels-{os.geteuid()}"
    with suppress(FileExistsError):
        directory.mkdir(0o700, parents=True)
    status = directory.lstat()
    is_private = status.st_uid == os.geteuid() and status.st_mode & 0o777 == 0o700
    return str(directory) if is_private else tempfile.mkdtemp(prefix="alphafuse-kernels-", dir=parent)
