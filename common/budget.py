"""The resources and the time that one request may use. All searches of a batch share one budget."""

from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Literal

from . import limits
from .deadline import call_is_active
from .errors import DeadlineExceeded, InvalidRequest

Resource = Literal["buckets", "hits", "reply bytes", "highlight tokens", "rerank tokens"]
Amounts = dict[Resource, int]

CHARACTERS_PER_TOKEN = 4  # an estimate, because tokens are charged before the text is tokenized

_REMEDIES: dict[Resource, str] = {
    "buckets": "use fewer aggregations, a smaller [size] or a wider [interval]",
    "hits": "use a smaller [size]",
    "reply bytes": "use a smaller [size], or request less with [_source], [highlight], [explain] and [aggs]",
    "highlight tokens": "use a smaller [size] or fewer [highlight.fields]",
    "rerank tokens": "use a smaller [rerank.window]",
}


def _get_limits() -> Amounts:
    return {
        "buckets": limits.MAX_BUCKETS,
        "hits": limits.HITS,
        "reply bytes": limits.REPLY_BYTES,
        "highlight tokens": limits.HIGHLIGHT_TOKENS,
        "rerank tokens": limits.RERANK_TOKENS,
    }


class Budget:
    """The remaining amount of each resource, and the default timeout."""

    __slots__ = ("_pause_starts", "_start", "remaining", "timeout_seconds")

    def __init__(self, remaining: Amounts, timeout_seconds: float) -> None:
        self.remaining, self.timeout_seconds = remaining, timeout_seconds
        self._start = monotonic()
        self._pause_starts: list[float] = []

    def is_expired(self) -> bool:
        return monotonic() - self._start >= self.timeout_seconds and not self._pause_starts

    def extend_timeout(self, seconds: float) -> None:
        """Lets a search's explicit `timeout` replace the default, up to `limits.MAX_SEARCH_SECONDS`."""
        self.timeout_seconds = max(self.timeout_seconds, min(seconds, limits.MAX_SEARCH_SECONDS))

    def pause_timeout(self) -> None:
        self._pause_starts.append(monotonic())

    def resume_timeout(self) -> None:
        """Pauses may nest, or overlap in two threads. The last to end pops the earliest start."""
        if len(self._pause_starts) == 1:
            self._start += monotonic() - self._pause_starts[0]
        self._pause_starts.pop()


current_budget: ContextVar[Budget | None] = ContextVar("current_budget", default=None)


def request_budget(timeout_seconds: float | None = None) -> AbstractContextManager[Budget, None]:
    """Opens a budget, or joins that of the enclosing batch. `timeout_seconds` replaces `limits.SEARCH_SECONDS`."""
    if (budget := current_budget.get()) is not None:
        return _NestedScope(budget)
    return _RootScope(Budget(_get_limits(), limits.SEARCH_SECONDS if timeout_seconds is None else timeout_seconds))


class _RootScope:
    """A class, because a generator-based context manager adds a tenth to the time of a simple search."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def __enter__(self) -> Budget:
        budget, is_active = self._budget, call_is_active.get()
        self._budget_token = current_budget.set(budget)
        self._deadline_token = call_is_active.set(
            lambda: not budget.is_expired() and (is_active is None or is_active())
        )
        return budget

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object, /) -> None:
        call_is_active.reset(self._deadline_token)
        current_budget.reset(self._budget_token)
        if isinstance(error, DeadlineExceeded) and self._budget.is_expired():
            raise DeadlineExceeded(
                f"the request exceeded its timeout of {self._budget.timeout_seconds:g} s; "
                f"a search's [timeout] can raise it to {limits.MAX_SEARCH_SECONDS:g} s"
            ) from None


class _NestedScope:
    """Refunds the buckets and reply bytes of a failed search. Its hits and tokens stay charged, as work done."""

    def __init__(self, budget: Budget) -> None:
        self._budget, remaining = budget, budget.remaining
        self._refund: Amounts = {"buckets": remaining["buckets"], "reply bytes": remaining["reply bytes"]}

    def __enter__(self) -> Budget:
        return self._budget

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object, /) -> None:
        if error is not None:
            self._budget.remaining |= self._refund


def check_budget(resource: Resource, amount: int) -> None:
    """Raises `InvalidRequest` if less than `amount` remains. Charges nothing."""
    if (budget := current_budget.get()) is not None and amount > budget.remaining[resource]:
        raise InvalidRequest(
            f"the request exceeds {_get_limits()[resource]:,} {resource}, the limit for one search or for all "
            f"searches of a batch together; {_REMEDIES[resource]}"
        )


def charge_budget(resource: Resource, amount: int) -> None:
    """Call before allocating what `amount` measures."""
    check_budget(resource, amount)
    if (budget := current_budget.get()) is not None:
        budget.remaining[resource] -= amount


def count_text_bytes(values: Iterable[object]) -> int:
    """The size in UTF-8 of those `values` that are strings."""
    texts = [value for value in values if type(value) is str]
    return sum([len(text) if text.isascii() else len(text.encode(errors="replace")) for text in texts])


def run_with_allowance[T](allowance: Amounts, function: Callable[..., T], *arguments: object) -> tuple[T, Amounts]:
    """Runs `function` on a copy of a budget's `remaining`, as a remote shard must. Also returns what it charged."""
    budget = Budget(allowance.copy(), float("inf"))
    token = current_budget.set(budget)
    try:
        result = function(*arguments)
    finally:
        current_budget.reset(token)
    return result, {resource: amount - budget.remaining[resource] for resource, amount in allowance.items()}


@contextmanager
def pause_default_timeout() -> Generator[None]:
    """For one-time initialization, such as loading a model, which must not fail the first search."""
    if (budget := current_budget.get()) is None:
        yield
        return
    budget.pause_timeout()
    try:
        yield
    finally:
        budget.resume_timeout()
