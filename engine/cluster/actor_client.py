"""A client for a Ray actor, with failure detection by pings."""

import time
from collections.abc import Mapping
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from ...common import Unavailable, check_deadline
from .catalog import NAMESPACE

_POLL_SECONDS = 0.25  # interval between checks of the caller's deadline
_PING_DELAY_SECONDS = 1.0  # a call with no reply after this long triggers a ping
_PING_TIMEOUT_SECONDS = 3.0  # Ray takes much longer to detect an unresponsive machine
_RETRY_SECONDS = 0.25
_PROBE_TIMEOUT_SECONDS = 0.2


class ActorClient:
    def __init__(self, name: str, description: str) -> None:
        self._name, self.description = name, description
        self._handle: Any = None
        self._is_up = True
        self._pending_ping: Any = None
        self._ping_time = 0.0
        self.finished_searches: list[str] = []  # ids to release, sent along with the next search

    def is_up(self) -> bool:
        """Non-blocking. An actor that is marked down stays so until it answers a ping."""
        if not self._is_up:
            self._poll_ping(_RETRY_SECONDS)
        return self._is_up

    def probe_liveness(self) -> bool:
        """Like `is_up`, but waits up to `_PROBE_TIMEOUT_SECONDS` for a ping. Use where a false negative is costly."""
        if not self.is_up() and self._pending_ping is None:
            self._poll_ping(0.0)
        if not self._is_up and (ping := self._pending_ping) is not None:
            ray.wait([ping], timeout=max(self._ping_time + _PROBE_TIMEOUT_SECONDS - time.monotonic(), 0))
        return self.is_up()

    def submit_call(self, method: str, *arguments: Any) -> Any:
        """Return the call's object reference, or None if the actor does not exist."""
        try:
            handle = self._handle = self._handle or ray.get_actor(self._name, NAMESPACE)
        except ValueError:
            return None
        return getattr(handle, method).remote(*arguments)

    def call_method(self, method: str, *arguments: Any, startup_timeout: float = 0.0) -> Any:
        return self.wait_for_reply(
            self.submit_call(method, *arguments) if startup_timeout or self.probe_liveness() else None, startup_timeout
        )

    def wait_for_reply(self, reference: Any, ping_delay: float = 0.0) -> Any:
        """Return the result or an `Unavailable` instance. `ping_delay` is extra time for a starting or busy actor."""
        first_ping_time = time.monotonic() + ping_delay + _PING_DELAY_SECONDS
        while reference is not None:
            try:
                reply = ray.get(reference, timeout=_POLL_SECONDS)
                self._is_up = True
                return reply
            except GetTimeoutError:
                check_deadline()
                if time.monotonic() > first_ping_time and not self._poll_ping(_PING_DELAY_SECONDS):
                    break
            except RayTaskError:  # raised by the method itself, so another copy would raise it too
                raise
            except RayError:  # the actor, its node or the reply was lost; these share no narrower base class
                break
        self._is_up = False
        return Unavailable(f"{self.description} cannot be reached")

    def _poll_ping(self, interval: float) -> bool:
        """Send a ping every `interval` seconds. Return False if the last one failed or timed out."""
        ping, now = self._pending_ping, time.monotonic()
        if ping is None:
            if now > self._ping_time + interval:
                self._pending_ping, self._ping_time = self.submit_call("ping"), now
            return True
        if not ray.wait([ping], timeout=0)[0]:
            return now < self._ping_time + _PING_TIMEOUT_SECONDS
        self._pending_ping = None
        try:
            ray.get(ping)
        except RayError:
            self._handle = None  # another actor may have taken its name
            return False
        self._is_up = True
        return True


def call_actors[Key](
    calls: Mapping[Key, tuple[ActorClient, tuple[Any, ...]]], startup_timeout: float = 0.0, *, ping_delay: float = 0.0
) -> dict[Key, Any]:
    """Submit all `calls`, then wait for each reply. Unlike `startup_timeout`, `ping_delay` needs an actor to be up."""
    references = {
        key: actor.submit_call(*call) if startup_timeout or actor.probe_liveness() else None
        for key, (actor, call) in calls.items()
    }
    return {
        key: calls[key][0].wait_for_reply(reference, startup_timeout + ping_delay)
        for key, reference in references.items()
    }
