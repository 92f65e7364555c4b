"""Results that are computed from the query log."""

from typing import Literal

from msgspec import Struct

LogRecordKind = Literal["all", "queries", "events"]


class QueryStatistics(Struct, frozen=True):
    query: str  # with case and spacing folded
    searches: int
    clients: int
    no_hit_searches: int
    clicked_searches: int
    cart_searches: int  # those with an `add_to_cart`
    purchase_searches: int


class PositionStatistics(Struct, frozen=True):
    position: int
    impressions: int
    clicks: int
    click_rate: float


class Analytics(Struct, frozen=True):
    searches: int
    clients: int
    no_hit_searches: int
    clicked_searches: int
    cart_searches: int
    purchase_searches: int
    top_queries: tuple[QueryStatistics, ...]
    no_hit_queries: tuple[QueryStatistics, ...]
    no_click_queries: tuple[QueryStatistics, ...]  # they had hits, but never a click
    positions: tuple[PositionStatistics, ...]


class ForgetResult(Struct, frozen=True):
    """The numbers of records that were deleted."""

    searches: int
    events: int


class QuerySuggestion(Struct, frozen=True):
    text: str
    source: Literal["log", "catalogue"]
    total: int  # the number of hits that a search for `text` has now
