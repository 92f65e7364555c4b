"""Buffers searches in memory, and writes them from a background thread.

After each flush, the thread sets the modification time of its marker file to the time at which the flush began. So
any process can wait until all the others have written the searches that they have answered.
"""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from ..common.permissions import create_private_directories

logger = logging.getLogger(__name__)

_FLUSH_SECONDS = 0.1
_MAINTENANCE_SECONDS = 60.0
_WARNING_SECONDS = 60.0
_STALE_MARKER_NS = 5 * 10**9  # its process has died or hangs
_POLL_SECONDS = 0.01
_MAX_PENDING_SEARCHES = 20_000


class SearchBuffer:
    def __init__(
        self,
        marker_directory: Path,
        write_searches: Callable[[str, list[bytes]], None],
        run_maintenance: Callable[[], None],
    ) -> None:
        self.marker = marker_directory / uuid4().hex
        self._write_searches, self._run_maintenance = write_searches, run_maintenance
        self._pending: deque[tuple[str, bytes]] = deque()
        self._flush_lock, self._stopping = threading.Lock(), threading.Event()
        self._next_warning_time = 0.0
        self._update_marker(time.time_ns())
        self._thread = threading.Thread(target=self._run_flush_loop, name="query-log", daemon=True)
        self._thread.start()

    def add_search(self, name: str, encoded_search: bytes) -> None:
        """Never blocks. While the disk does not keep up, searches are discarded."""
        if len(self._pending) < _MAX_PENDING_SEARCHES:
            self._pending.append((name, encoded_search))
        else:
            self.report_failure(f"{_MAX_PENDING_SEARCHES:,} searches are waiting to be written")

    def flush(self) -> None:
        with self._flush_lock:
            searches_by_index: dict[str, list[bytes]] = {}
            for _ in range(len(self._pending)):
                name, encoded_search = self._pending.popleft()
                searches_by_index.setdefault(name, []).append(encoded_search)
            for name, searches in searches_by_index.items():
                try:
                    self._write_searches(name, searches)
                except Exception as error:
                    self.report_failure(f"index [{name}]: {error}")

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
        self.flush()
        with suppress(OSError):
            self.marker.unlink()

    def report_failure(self, cause: object) -> None:
        if (now := time.monotonic()) >= self._next_warning_time:
            self._next_warning_time = now + _WARNING_SECONDS
            logger.warning("the query log is failing, and searches may be missing from it: %s", cause)

    def _run_flush_loop(self) -> None:
        next_maintenance_time = 0.0
        while not self._stopping.wait(_FLUSH_SECONDS):
            start_ns = time.time_ns()
            self.flush()
            self._update_marker(start_ns)
            if time.monotonic() >= next_maintenance_time:
                next_maintenance_time = time.monotonic() + _MAINTENANCE_SECONDS
                try:
                    self._run_maintenance()
                except Exception as error:
                    self.report_failure(error)

    def _update_marker(self, time_ns: int) -> None:
        try:
            os.utime(self.marker, ns=(time_ns, time_ns))
        except OSError:
            with suppress(OSError):  # a write to the log reports the cause
                create_private_directories(self.marker.parent.parent, self.marker.parent)
                self.marker.touch()


def wait_for_buffers(marker_directory: Path, excluded_marker: Path | None) -> None:
    """Return when every other live buffer has written the searches that were added before this call."""
    start_ns = time.time_ns()
    for marker in set(marker_directory.glob("*")) - {excluded_marker or marker_directory}:
        with suppress(OSError):  # its buffer was closed
            while (flush_ns := marker.stat().st_mtime_ns) < start_ns:
                if time.time_ns() - flush_ns > _STALE_MARKER_NS:
                    marker.unlink()
                time.sleep(_POLL_SECONDS)
