"""What the log keeps of a search and of an event."""

from msgspec import Struct

from ..query import Json, Scalar, SearchResponse
from ..query.profiles import normalize_query_text
from ..query.request import SearchRequest
from ..query.summary import summarize_query
from .query_ids import get_timestamp

CLICK_ACTIONS = ("click", "click_through")  # UBI has both names

_MAX_TEXT_CHARACTERS = 1_000
_MAX_HITS = 1_000


class LoggedEvent(Struct, array_like=True):
    query_id: str
    action_name: str  # such as click, add_to_cart or purchase
    object_id: str  # the product, which may not be among the hits of the search
    client_id: str | None
    body: Json  # the UBI event as it was sent, with a timestamp


class Impression(Struct, frozen=True):
    id: str
    position: int | None  # 1-based, over all pages; None on a page that was requested with `search_after`
    actions: frozenset[str]  # the `action_name` of each of its events


class LoggedSearch(Struct, array_like=True):
    """One page of results. The attributes before `events` are the columns of the table `searches`."""

    query_id: str
    client_id: str | None
    text: str  # as typed; empty for a category page
    normalized_text: str
    total: int
    first_position: int | None  # `from` + 1; None with `search_after`
    hit_ids: list[str]
    ranking_profile: str | None  # None if there was none, or two were interleaved
    experiment: str | None
    hit_profiles: list[str | None]  # if interleaved, the profile that each hit counts for
    category: dict[str, Scalar]  # the `term` filters of a search with no text
    is_filtered: bool
    is_sorted: bool  # by something other than the score
    is_prefix: bool  # search as you type
    is_corrected: bool
    scope: str | None = None  # of the scoped API key that searched
    events: list[LoggedEvent] = []

    @classmethod
    def from_search(
        cls, query_id: str, request: SearchRequest, response: SearchResponse, scope: str | None = None
    ) -> LoggedSearch:
        summary, hits = summarize_query(request.query), response.hits[:_MAX_HITS]
        text = summary.text[:_MAX_TEXT_CHARACTERS]
        return cls(
            query_id,
            request.client_id or None,
            text,
            normalize_query_text(text),
            response.total,
            None if request.search_after else request.from_ + 1,
            [hit.id for hit in hits],
            response.ranking_profile,
            response.experiment,
            [hit.ranking_profile for hit in hits] if response.experiment and not response.ranking_profile else [],
            {} if text else summary.terms,
            summary.is_filtered or request.post_filter is not None,
            bool(request.sort) and (request.sort[0].field != "_score" or request.sort[0].order == "asc"),
            summary.is_prefix,
            response.corrected_text is not None,
            scope,
        )

    @property
    def timestamp(self) -> float:
        """In seconds since the epoch."""
        return get_timestamp(self.query_id)

    @property
    def hits(self) -> list[Impression]:
        """The hits of the page, in order, with their absolute positions and their events."""
        actions: dict[str, set[str]] = {}
        for event in self.events:
            actions.setdefault(event.object_id, set()).add(event.action_name)
        start = self.first_position
        return [
            Impression(hit_id, None if start is None else start + index, frozenset(actions.get(hit_id, ())))
            for index, hit_id in enumerate(self.hit_ids)
        ]


def expand_action(action: str) -> tuple[str, ...]:
    """Return the values of `action_name` that count as `action`."""
    return CLICK_ACTIONS if action in CLICK_ACTIONS else (action,)
