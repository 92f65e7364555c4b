"""The check of a batch of events that the engine and the clients share."""

from collections.abc import Iterable
from itertools import islice

from ..common import InvalidRequest, limits
from .response import Json


def collect_events(events: Iterable[Json]) -> list[Json]:
    if isinstance(events, dict | str | bytes) or not isinstance(events, Iterable):
        raise InvalidRequest(f"[events] must be a list of UBI events, not {type(events).__name__}")
    batch = list(islice(events, limits.MAX_EVENTS + 1))
    if len(batch) > limits.MAX_EVENTS:
        raise InvalidRequest(f"too many events in one batch: the limit is {limits.MAX_EVENTS:,}")
    return batch
