"""Interpreter settings for the CLI and server processes. `Engine` is a library, and never applies them."""

import atexit
import ctypes
import gc
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_interpreter() -> None:
    """Call at startup, and again after the long-lived objects are allocated."""
    # A full collection would traverse every vocabulary during a search.
    gc.freeze()
    atexit.register(_skip_exit_collections)
    # A write allocates many containers and no cycles, so frequent collections only cost time.
    gc.set_threshold(100_000)
    # A search reacquires the GIL about a dozen times, and by default may wait 5 ms each time.
    sys.setswitchinterval(0.0005)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise large arrays are unmapped after each search, and cause page faults in the next one.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


def _skip_exit_collections() -> None:
    """Collections at exit take 20% of a command's time. They stay on with Triton, which otherwise reports leaks."""
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()
