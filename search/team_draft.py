"""Team-draft interleaving of two rankings."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

DRAFT_DEPTH = 100  # at most 128, the number of bits in a seed


class DraftPick(NamedTuple):
    team: int  # 0 or 1
    rank: int  # in that team's ranking
    is_credited: bool  # whether an event on it counts for the team


def draft_teams(rankings: Sequence[Sequence[Hashable]], seed: int, depth: int = DRAFT_DEPTH) -> list[DraftPick]:
    """In each round both teams pick their best remaining item, and one bit of `seed` decides which goes first.

    An item counts for neither team if both pick it, or if the other has none left. So every credited item is one of
    a pair in random order, and clicks that depend on position alone favour neither.
    """
    picks: list[DraftPick] = []
    taken: set[Hashable] = set()
    remaining = [iter(enumerate(ranking)) for ranking in rankings]
    while len(picks) < depth:
        teams, seed = (1, 0) if seed & 1 else (0, 1), seed >> 1
        choices: dict[Hashable, tuple[int, int]] = {}
        for team in teams:
            if choice := next((entry for entry in remaining[team] if entry[1] not in taken), None):
                choices.setdefault(choice[1], (team, choice[0]))
        if not choices:
            break
        picks += [DraftPick(team, rank, len(choices) == 2) for team, rank in choices.values()]
        taken.update(choices)
    return picks
