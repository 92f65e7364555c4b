"""Resource limits for scripts, and the usage of one batch of documents."""

from collections.abc import Callable
from contextvars import ContextVar
from time import thread_time
from typing import Any

from ..common import InvalidRequest, check_deadline

MAX_LENGTH = 65_535
MAX_NESTING = 200
MAX_VARIABLES = 500
MAX_PARAMETERS = 16
MAX_PARAMS_NESTING = 32
MAX_STRING_LENGTH = 100_000

# Documents run in batches, which keeps the arrays in the processor's cache and bounds the cost of one step.
BATCH_SIZE = 25_000
MAX_LOOP_ITERATIONS = 100_000
MAX_SECONDS = 1.0
MAX_BYTES = 128 * 2**20


class EvaluationError(InvalidRequest):
    """An error that has no source location yet. `position` is the document's index in the group."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position


class Budget:
    def __init__(self) -> None:
        self._iterations = self._steps = self._bytes = 0
        self._deadline = thread_time() + MAX_SECONDS

    def count_step(self) -> None:
        """Call for each step. Reading the clock costs as much as a step, so most calls skip it."""
        self._steps += 1
        if self._steps % 32 == 0:
            self.check_time()

    def check_time(self) -> None:
        check_deadline()
        if thread_time() > self._deadline:
            raise EvaluationError(f"the script ran for more than {MAX_SECONDS:g} s; is there an endless loop?")

    def run_untimed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call `function` without counting its time toward `MAX_SECONDS`, for example to load a column."""
        start = thread_time()
        result = function(*arguments)
        self._deadline += thread_time() - start
        return result

    def count_iteration(self) -> None:
        self._iterations += 1
        if self._iterations > MAX_LOOP_ITERATIONS:
            raise EvaluationError(
                f"the script's loops ran more than {MAX_LOOP_ITERATIONS:,} iterations; is there an endless loop?"
            )
        self.count_step()

    def charge_bytes(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise EvaluationError(f"the script built more than {MAX_BYTES // 2**20} MiB of strings, lists and maps")


current_budget: ContextVar[Budget] = ContextVar("budget")
