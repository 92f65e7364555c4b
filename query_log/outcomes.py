"""The statistics of an online experiment. The unit is the client, so that many searches by one are still one vote."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..query.experiments import ExperimentMethod, ExperimentPoint, ProfileResult
from .confidence import compute_confidence_interval


class Outcome(NamedTuple):
    """The result of one search."""

    client: Hashable
    team: int  # interleaved: the profile that won, or -1 for neither; split: the profile that ranked it
    value: float  # interleaved: 1 if the second profile won, -1 if the first did, 0 for a tie; split: reciprocal rank


def compare_teams(client: Hashable, credited_teams: Sequence[int]) -> Outcome:
    """`credited_teams` has the team of each credited hit with an event. With none, the search is no evidence."""
    if not credited_teams:
        return Outcome(client, -1, np.nan)
    margin = 2 * sum(credited_teams) - len(credited_teams)
    return Outcome(client, int(margin > 0) if margin else -1, float(np.sign(margin)))


def compute_reciprocal_rank(client: Hashable, team: int, positions: Collection[int]) -> Outcome:
    """`positions` are those of the hits with an event."""
    return Outcome(client, team, 1 / min(positions) if positions else 0.0)


class OutcomeTable:
    """All outcomes of an experiment, oldest first."""

    def __init__(self, method: ExperimentMethod, outcomes: Sequence[Outcome]) -> None:
        client_indices: dict[Hashable, int] = {}
        clients = [client_indices.setdefault(outcome.client, len(client_indices)) for outcome in outcomes]
        self._is_split, self._clients = method == "split", np.array(clients, np.intp)
        self._teams = np.array([outcome.team for outcome in outcomes], np.intp)
        self._values = np.array([outcome.value for outcome in outcomes], np.float64)
        self.search_count, self.client_count = len(outcomes), len(client_indices)

    def estimate_difference(self, search_count: int) -> ExperimentPoint:
        """From the first `search_count` searches."""
        if self._is_split:
            # The n-th client of one profile is paired with the n-th of the other, which gives one sequence.
            first, second = (self._average_by_client(self._teams[:search_count] == team) for team in (0, 1))
            differences = second[: len(first)] - first[: len(second)]
        else:
            differences = self._average_by_client(~np.isnan(self._values[:search_count]))
        return ExperimentPoint(search_count, _compute_mean(differences), *compute_confidence_interval(differences))

    def summarize_team(self, team: int, profile: str) -> ProfileResult:
        search_count = int(np.count_nonzero(self._teams == team))
        if self._is_split:
            scores = self._average_by_client(self._teams == team)
            return ProfileResult(profile, search_count, len(scores), _compute_mean(scores))
        preferences = self._average_by_client(~np.isnan(self._values)) * (1 if team else -1)
        client_count = int(np.count_nonzero(preferences > 0))
        return ProfileResult(profile, search_count, client_count, (1 + _compute_mean(preferences)) / 2)

    def _average_by_client(self, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
        """`mask` selects among the first searches. Clients are in order of arrival."""
        indices = np.flatnonzero(mask)
        counts = np.bincount(self._clients[indices])
        return np.bincount(self._clients[indices], self._values[indices])[counts > 0] / counts[counts > 0]


def _compute_mean(values: NDArray[np.float64]) -> float:
    return float(values.mean()) if len(values) else 0.0
