"""Times the stages of a search."""

from contextvars import ContextVar
from time import perf_counter
from typing import NamedTuple

from ..common import check_deadline

MAX_TRACED_SEARCHES = 32  # of one request, so that a batch or a tuning run cannot fill the exporter's queue


class StageInterval(NamedTuple):
    stage: str
    start: float  # `perf_counter` seconds
    end: float
    is_concurrent: bool


# A server sets this to a list for each sampled request. Each search then appends the list of its stages.
traced_searches: ContextVar[list[list[StageInterval]] | None] = ContextVar("traced_searches", default=None)


class Stopwatch:
    def __init__(self, parent: Stopwatch | None = None) -> None:
        self.stages: dict[str, float] = {} if parent is None else parent.stages  # milliseconds
        self._intervals: list[StageInterval] | None = _start_traced_search() if parent is None else parent._intervals
        self._is_concurrent = parent is not None
        self._start = self._last = perf_counter()

    def end_stage(self, stage: str) -> None:
        """Record the duration of `stage`, and raise if the request was cancelled or its deadline has passed."""
        now = perf_counter()
        self.stages[stage] = (now - self._last) * 1000
        if self._intervals is not None:
            self._intervals.append(StageInterval(stage, self._last, now, self._is_concurrent))
        self._last = now
        check_deadline()

    def create_child(self) -> Stopwatch:
        """Return a stopwatch for concurrent stages, which records into the same `stages`."""
        return Stopwatch(self)

    def get_elapsed_ms(self) -> float:
        return (perf_counter() - self._start) * 1000


def _start_traced_search() -> list[StageInterval] | None:
    searches = traced_searches.get()
    if searches is None or len(searches) >= MAX_TRACED_SEARCHES:
        return None
    searches.append(intervals := [])
    return intervals
