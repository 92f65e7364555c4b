"""Online experiments between two ranking profiles, and their reports."""

from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ..common import InvalidRequest, limits

ExperimentMethod = Literal["interleave", "split"]


class OnlineExperiment(Struct, frozen=True, forbid_unknown_fields=True):
    """As it is stored in an index definition."""

    profiles: tuple[str, str]
    method: ExperimentMethod
    action: Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARACTERS)]  # an event's `action_name`
    started_at: str  # ISO 8601
    stopped_at: str | None = None


class ProfileResult(Struct, frozen=True):
    profile: str
    searches: int  # interleaved: those that it won; split: those that it ranked
    clients: int  # interleaved: those who prefer it; split: those assigned to it
    score: float  # the mean over clients of: interleaved, its share of the wins; split, the reciprocal rank


class ExperimentPoint(Struct, frozen=True):
    """The estimate after the first `searches` searches."""

    searches: int
    difference: float
    low: float
    high: float


class ExperimentReport(Struct, frozen=True, kw_only=True):
    """`difference` is the second profile's score minus the first's. `low` to `high` is a 95% confidence sequence."""

    name: str
    profiles: tuple[str, ...]
    method: ExperimentMethod
    action: str
    started_at: str
    stopped_at: str | None = None
    winner: str | None = None  # None while the interval includes 0
    searches: int = 0
    clients: int = 0
    difference: float = 0.0
    low: float
    high: float
    results: tuple[ProfileResult, ...] = ()
    history: tuple[ExperimentPoint, ...] = ()


def parse_experiment(profiles: Any, method: Any, action: Any, started_at: str) -> OnlineExperiment:
    keys = {"profiles": profiles, "method": method, "action": action, "started_at": started_at}
    try:
        experiment = msgspec.convert(keys, OnlineExperiment)
    except msgspec.ValidationError as error:
        raise InvalidRequest(
            f"an experiment needs two [profiles], a [method] of interleave or split, and an [action]: {error}"
        ) from None
    if experiment.profiles[0] == experiment.profiles[1]:
        raise InvalidRequest(f"[profiles] names [{profiles[0]}] twice; to compare it with itself, save a copy")
    return experiment


def find_running_experiment(experiments: Mapping[str, OnlineExperiment], profiles: Container[str]) -> str | None:
    """Raises InvalidRequest if several are running, or if its ranking profiles are not among `profiles`."""
    names = [name for name, experiment in experiments.items() if experiment.stopped_at is None]
    if len(names) > 1:
        raise InvalidRequest(f"an index runs one experiment at a time: stop [{names[0]}] first")
    for profile in experiments[names[0]].profiles if names else ():
        if profile not in profiles:
            raise InvalidRequest(f"the running experiment [{names[0]}] needs the ranking profile [{profile}]")
    return next(iter(names), None)
