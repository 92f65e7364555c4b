"""Simulates online experiments from cached rankings, with the drafting and the statistics that a server uses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from alphafuse.query.experiments import ExperimentMethod
from alphafuse.query_log.outcomes import Outcome, OutcomeTable, compare_teams, compute_reciprocal_rank
from alphafuse.search.team_draft import draft_teams

PAGE_SIZE = 10
READ_INTERVAL = 100
_POSITIONS = np.arange(1, PAGE_SIZE + 1)
_CLIENT_SKEW = 1.0  # the sigma of the clients' log-normal activity


class SimulatedQuery(NamedTuple):
    rankings: tuple[Sequence[str], Sequence[str]]
    attractions: Mapping[str, float]  # the probability of a click on a product that is examined
    default_attraction: float


def simulate_experiment(
    queries: Sequence[SimulatedQuery], method: ExperimentMethod, search_count: int, client_count: int, seed: int
) -> tuple[int, int] | None:
    """Return the winning team and the searches at the first read with a winner, or None if there is none.

    Position k is examined with probability 1 / k, times a rate that differs from client to client. As on a server, a
    client who repeats a query sees the same page.
    """
    random = np.random.default_rng(seed)
    activity = random.lognormal(0, _CLIENT_SKEW, client_count)
    clients = random.choice(client_count, search_count, p=activity / activity.sum()).tolist()
    click_rates, teams = random.uniform(0.3, 1, client_count), random.integers(2, size=client_count).tolist()
    draft_seeds: dict[tuple[int, int], int] = {}
    outcomes: list[Outcome] = []
    for client, query_index in zip(clients, random.integers(len(queries), size=search_count).tolist(), strict=True):
        query = queries[query_index]
        thresholds = (random.random(PAGE_SIZE) * _POSITIONS / click_rates[client]).tolist()
        if method == "split":
            clicks = _find_clicks(query, query.rankings[teams[client]], thresholds)
            outcomes.append(compute_reciprocal_rank(client, teams[client], [index + 1 for index in clicks]))
        else:
            draft_seed = draft_seeds.setdefault((client, query_index), int(random.random() * 2**PAGE_SIZE))
            picks = draft_teams(query.rankings, draft_seed, PAGE_SIZE)
            clicks = _find_clicks(query, [query.rankings[pick.team][pick.rank] for pick in picks], thresholds)
            outcomes.append(compare_teams(client, [picks[index].team for index in clicks if picks[index].is_credited]))
    table = OutcomeTable(method, outcomes)
    for point in map(table.estimate_difference, range(READ_INTERVAL, search_count + 1, READ_INTERVAL)):
        if point.low > 0 or point.high < 0:
            return int(point.low > 0), point.searches
    return None


def _find_clicks(query: SimulatedQuery, ranking: Sequence[str], thresholds: Sequence[float]) -> list[int]:
    return [
        index
        for index, (product, threshold) in enumerate(zip(ranking, thresholds, strict=False))
        if threshold < query.attractions.get(product, query.default_attraction)
    ]
