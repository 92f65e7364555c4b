"""Combines concurrent calls of a model into batches, with no timer: a call waits only if the processor is busy."""

import os
import threading
from collections.abc import Callable, Iterable
from itertools import islice

_MAX_BATCH_SIZE = 16


class _Call[Input, Output]:
    __slots__ = ("input", "is_running", "output")

    def __init__(self, model_input: Input) -> None:
        self.input, self.is_running = model_input, False
        self.output: Output | None = None


class QueryBatcher[Input, Output]:
    """A call that finds a free core runs at once, in its own thread, together with all the calls that are waiting."""

    def __init__(self) -> None:
        self._reset_state()
        os.register_at_fork(after_in_child=self._reset_state)

    def _reset_state(self) -> None:
        self._condition = threading.Condition()
        self._waiting: dict[_Call[Input, Output], None] = {}  # an ordered set
        self._free_core_count = max(1, (os.process_cpu_count() or 1) - 1)  # one is left to the thread with the GIL

    def run_input(self, run_batch: Callable[[list[Input]], Iterable[Output]], model_input: Input) -> Output:
        """If `run_batch` fails, only the call that ran it gets the error. The others in its batch run again."""
        call: _Call[Input, Output] = _Call(model_input)
        with self._condition:
            self._waiting[call] = None
            while call.output is None and (call.is_running or not self._free_core_count):
                self._condition.wait()
            if call.output is not None:
                return call.output
            self._waiting.pop(call, None)
            batch = [call, *islice(self._waiting, _MAX_BATCH_SIZE - 1)]
            for member in batch:
                member.is_running = True
                self._waiting.pop(member, None)
            self._free_core_count -= 1
        try:
            outputs = list(run_batch([member.input for member in batch]))
            for member, output in zip(batch, outputs, strict=True):
                member.output = output
            return outputs[0]
        finally:
            with self._condition:
                self._free_core_count += 1
                for member in batch:
                    member.is_running = False
                self._condition.notify_all()
