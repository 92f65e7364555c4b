"""Excludes numba's compilation from the default timeout, which a first search on a cold cache could exceed."""

from numba.core import event

from ..common import current_budget


class _CompilerLockListener(event.Listener):
    def on_start(self, event: event.Event) -> None:
        if (budget := current_budget.get()) is not None:
            budget.pause_timeout()

    def on_end(self, event: event.Event) -> None:
        if (budget := current_budget.get()) is not None:
            budget.resume_timeout()


def pause_timeouts_during_compilation() -> None:
    event.register("numba:compiler_lock", _CompilerLockListener())
