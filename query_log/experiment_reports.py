"""Builds the report of an online experiment from the log."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
import numpy as np

from ..common import encode_json
from ..query.experiments import ExperimentReport, OnlineExperiment
from .outcomes import Outcome, OutcomeTable, compare_teams, compute_reciprocal_rank
from .query_ids import get_lower_bound
from .reader import LogReader
from .records import expand_action

_HISTORY_LENGTH = 40
_CLOCK_SKEW_SECONDS = 3_600
# Without a `client_id`, the text decides the draft, so all such searches for one text count as one client.
_SELECT_OUTCOMES = """
    SELECT coalesce('client ' || client_id, 'query ' || normalized_text || category), ranking_profile, (
        SELECT json_group_array(json_array(first_position + hit.key, hit_profiles ->> hit.key))
        FROM (
            SELECT DISTINCT object_id FROM events
            WHERE query_id = searches.query_id AND action_name IN (SELECT value FROM json_each(:actions))
        ) CROSS JOIN json_each(hit_ids) AS hit
        WHERE hit.value = object_id
    )
    FROM searches
    WHERE query_id >= :start AND experiment = :name AND (ranking_profile IS NULL OR first_position IS NOT NULL)
    ORDER BY query_id
"""


def build_report(reader: LogReader | None, name: str, experiment: OnlineExperiment) -> ExperimentReport:
    """With no `reader`, the report is empty. A stopped experiment has the report that was saved when it stopped."""
    if reader is not None and experiment.stopped_at is not None:
        for (saved,) in reader.iterate_rows("SELECT report FROM final_reports WHERE experiment = :name", name=name):
            return msgspec.json.decode(saved, type=ExperimentReport)
    table = OutcomeTable(experiment.method, [] if reader is None else list(_read_outcomes(reader, name, experiment)))
    search_counts = np.unique(np.linspace(0, table.search_count, _HISTORY_LENGTH + 1).round().astype(int))
    history = tuple(map(table.estimate_difference, search_counts.tolist()))
    latest = history[-1]
    return ExperimentReport(
        name=name,
        **msgspec.structs.asdict(experiment),
        **msgspec.structs.asdict(latest),
        winner=experiment.profiles[1] if latest.low > 0 else experiment.profiles[0] if latest.high < 0 else None,
        clients=table.client_count,
        results=tuple(table.summarize_team(team, profile) for team, profile in enumerate(experiment.profiles)),
        history=history,
    )


def _read_outcomes(reader: LogReader, name: str, experiment: OnlineExperiment) -> Iterator[Outcome]:
    start = get_lower_bound(datetime.fromisoformat(experiment.started_at).timestamp() - _CLOCK_SKEW_SECONDS)
    actions, get_team = encode_json(expand_action(experiment.action)).decode(), experiment.profiles.index
    for client, profile, hits_json in reader.iterate_rows(_SELECT_OUTCOMES, name=name, start=start, actions=actions):
        hits = msgspec.json.decode(hits_json)
        if experiment.method == "split":
            yield compute_reciprocal_rank(client, get_team(profile), [position for position, _ in hits])
        else:
            yield compare_teams(client, [get_team(hit_profile) for _, hit_profile in hits if hit_profile])
