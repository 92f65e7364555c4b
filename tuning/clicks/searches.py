"""Searches with their clicks: the one form that every source of clicks is converted to."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ...common import InvalidRequest, limits
from ...query import Node, check_count, check_range
from ...query_log.records import CLICK_ACTIONS, LoggedSearch

QUERY_LOG = "log"  # the source that names the index's own query log
POSITIVE_ACTIONS = frozenset({*CLICK_ACTIONS, "add_to_cart", "purchase"})  # each counts as one click
MAX_SEARCH_COUNT = 10**9


class ClickedSearch(Node, frozen=True, kw_only=True, forbid_unknown_fields=True):
    text: str
    hits: tuple[str, ...]  # the ids of the products that were shown, in order
    clicked: tuple[str, ...] = ()  # a subset of `hits`
    positions: tuple[int, ...] = ()  # of `hits`; by default 1, 2, 3, ...
    count: int = 1  # the number of identical searches

    def __post_init__(self) -> None:
        check_count("characters in a query", len(self.text), limits.MAX_QUERY_CHARACTERS)
        check_count("[hits]", len(self.hits), limits.MAX_RESULT_WINDOW)
        check_range("count", self.count, 1, MAX_SEARCH_COUNT)
        if self.clicked and (unknown := set(self.clicked).difference(self.hits)):
            raise InvalidRequest(f"[clicked] has the id [{min(unknown):.60}], which is not in [hits]")
        if (positions := self.positions) and (
            len(positions) != len(self.hits)
            or not 1 <= positions[0] <= positions[-1] < 2**31
            or list(positions) != sorted(set(positions))
        ):
            raise InvalidRequest("[positions] must have one number for each of [hits], ascending from at least 1")


def merge_identical_searches(searches: Iterable[ClickedSearch]) -> list[ClickedSearch]:
    counts = Counter[ClickedSearch]()
    for search in searches:
        counts[search if search.count == 1 else replace(search, count=1)] += search.count
    return [search if count == 1 else replace(search, count=count) for search, count in counts.items()]


def convert_logged_searches(searches: Iterable[LoggedSearch]) -> Iterator[ClickedSearch]:
    """Skip the searches whose clicks do not measure relevance to a complete text, or whose positions are unknown."""
    for search in searches:
        if search.first_position is not None and not (search.is_sorted or search.is_prefix):
            clicked_ids = {event.object_id for event in search.events if event.action_name in POSITIVE_ACTIONS}
            yield build_clicked_search(search.text, dict(enumerate(search.hit_ids, search.first_position)), clicked_ids)


def build_clicked_search(text: str, ids_by_position: dict[int, str], clicked_ids: set[str]) -> ClickedSearch:
    """Ignore the `clicked_ids` that were not shown."""
    positions = sorted(ids_by_position)
    hits = tuple([ids_by_position[position] for position in positions])
    return ClickedSearch(
        text=text,
        hits=hits,
        clicked=tuple([hit for hit in hits if hit in clicked_ids]),
        positions=tuple(positions) if positions and positions[-1] != len(positions) else (),
    )
