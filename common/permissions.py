"""Modes of the files and directories that hold documents: private to the owner, unless the owner widens them."""

import os
import stat
from pathlib import Path

PRIVATE_DIRECTORY_MODE = 0o700
PRIVATE_FILE_MODE = 0o600


def create_private_directories(*paths: Path) -> None:
    """Existing directories keep their modes. Missing parents that are not in `paths` get the default mode."""
    for path in paths:
        path.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)


def create_subdirectory(path: Path) -> None:
    """Create `path` with the mode of its parent, unless it exists."""
    path.mkdir(stat.S_IMODE(path.parent.stat().st_mode), exist_ok=True)


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for `open` that creates a file for its owner only."""
    return os.open(path, flags, PRIVATE_FILE_MODE)


def open_with_directory_mode(path: str | Path, flags: int) -> int:
    """An `opener` for `open` that creates a file with the read and write permissions of its directory."""
    return os.open(path, flags, Path(path).parent.stat().st_mode & 0o666)
