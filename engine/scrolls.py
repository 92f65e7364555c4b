"""The open scrolls of an engine. Each holds one snapshot per shard, until it is cleared or expires."""

import secrets
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..common import InvalidRequest, NotFound, Overloaded, limits, request_budget
from ..common.dates import parse_duration
from ..query import SearchResponse
from ..query.parsing.values import parse_string
from ..query.request import SearchRequest
from ..search.model_provider import ModelProvider
from ..search.phases import apply_timeout
from ..search.scroll import ScrollCursor
from ..search.shards import ShardExecutor
from .shards.index import Index

_EXPIRY_POLL_SECONDS = 5.0


@dataclass(eq=False)
class Scroll:
    index_name: str
    request: SearchRequest
    cursor: ScrollCursor
    match_count: int
    keep_alive_seconds: float
    expiry_time: float = 0.0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def extend_lifetime(self) -> None:
        self.expiry_time = time.monotonic() + self.keep_alive_seconds
        self.cursor.shards.retain_snapshots(self.keep_alive_seconds)


class ScrollManager:
    def __init__(self) -> None:
        self._scrolls: dict[str, Scroll] = {}
        self._lock = threading.Lock()
        self._is_polling = False

    def open_scroll(
        self, index: Index, request: SearchRequest, keep_alive: str, models: ModelProvider
    ) -> SearchResponse:
        """Return the first page. The scroll id is random, because it is all that a later request must show."""
        keep_alive_seconds = _parse_keep_alive(keep_alive)
        self._clear_expired()
        with self._lock:
            self._check_capacity(0)

        def read_first_page(shards: ShardExecutor) -> SearchResponse:
            with request_budget() as budget, apply_timeout(request, budget):
                cursor = ScrollCursor(shards, request, models)
                page = cursor.read_page()
            page.scroll_id = self._add_scroll(Scroll(index.name, request, cursor, page.total, keep_alive_seconds))
            return page

        return index.read_shards(read_first_page, partial=request.allow_partial_search_results)

    def read_page(self, scroll_id: str, keep_alive: str | None) -> SearchResponse:
        scroll = self.get_scroll(scroll_id)
        with scroll.lock:
            if keep_alive is not None:
                scroll.keep_alive_seconds = _parse_keep_alive(keep_alive)
            try:
                page = scroll.cursor.read_page()
            finally:
                scroll.extend_lifetime()
        page.scroll_id = scroll_id
        return page

    def get_scroll(self, scroll_id: str) -> Scroll:
        self._clear_expired()
        if (scroll := self._scrolls.get(parse_string(scroll_id))) is None:
            raise build_missing_scroll_error()
        return scroll

    def clear_scrolls(self, scroll_ids: Iterable[str]) -> int:
        """Return how many of them were open."""
        with self._lock:
            scrolls = [scroll for scroll_id in scroll_ids if (scroll := self._scrolls.pop(scroll_id, None))]
        for scroll in scrolls:
            scroll.cursor.shards.release_snapshots()
        return len(scrolls)

    def clear_all(self, index_name: str | None = None) -> int:
        """Clear the scrolls of one index, or of all."""
        scrolls = self._scrolls.copy()
        return self.clear_scrolls([key for key, scroll in scrolls.items() if index_name in (None, scroll.index_name)])

    def _add_scroll(self, scroll: Scroll) -> str:
        with self._lock:
            self._check_capacity(scroll.match_count)
            scroll.extend_lifetime()
            self._scrolls[scroll_id := secrets.token_urlsafe(24)] = scroll
            if not self._is_polling:
                self._is_polling = True
                threading.Thread(target=self._poll_expiry, name="expire-scrolls", daemon=True).start()
        return scroll_id

    def _check_capacity(self, match_count: int) -> None:
        remedy = "clear the scrolls that are finished, or use [search_after]"
        if len(self._scrolls) >= limits.MAX_SCROLLS:
            raise Overloaded(f"{limits.MAX_SCROLLS:,} scrolls are open, which is the limit; {remedy}")
        if match_count + sum(scroll.match_count for scroll in self._scrolls.values()) > limits.MAX_SCROLL_MATCHES:
            raise Overloaded(f"the open scrolls would hold over {limits.MAX_SCROLL_MATCHES:,} matches; {remedy}")

    def _clear_expired(self) -> None:
        now, scrolls = time.monotonic(), self._scrolls.copy()
        self.clear_scrolls(
            [key for key, scroll in scrolls.items() if scroll.expiry_time < now and not scroll.lock.locked()]
        )

    def _poll_expiry(self) -> None:
        """Without it, an abandoned scroll would hold its segments until the next scroll request."""
        while True:
            time.sleep(_EXPIRY_POLL_SECONDS)
            self._clear_expired()
            with self._lock:
                if not self._scrolls:
                    self._is_polling = False
                    return


def build_missing_scroll_error() -> NotFound:
    return NotFound("no such scroll: it has expired or was cleared, or another server or key opened it")


def _parse_keep_alive(keep_alive: str) -> float:
    seconds = parse_duration(parse_string(keep_alive)) / 1000
    if not 0 < seconds <= limits.MAX_SCROLL_SECONDS:
        max_hours = limits.MAX_SCROLL_SECONDS // 3600
        raise InvalidRequest(f"a scroll's keep-alive must be above 0 and at most {max_hours}h, not [{keep_alive}]")
    return seconds
