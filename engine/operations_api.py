"""The methods of `Engine` for aliases, scrolls and deleting by query."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from ..common import InvalidRequest
from ..query import DeleteByQueryResult, Json, SearchResponse
from ..query.aliases import AliasAction
from ..query.parsing import parse_request
from ..query.parsing.aliases import parse_alias_actions
from ..query.request import SearchRequest
from ..search.model_provider import ModelProvider
from .aliases import AliasManager
from .delete_by_query import delete_matches
from .scrolls import ScrollManager
from .shards.index import IndexManager


class OperationsApi(ABC):
    index_manager: IndexManager
    models: ModelProvider
    aliases: AliasManager
    scrolls: ScrollManager

    def update_aliases(self, actions: Sequence[AliasAction | Json]) -> None:
        """Apply Elasticsearch's `add`, `remove` and `remove_index` actions, all or none."""
        self._check_writable()
        self.aliases.update_aliases(parse_alias_actions(actions), self._drop_concrete_index)

    def list_aliases(self) -> dict[str, str]:
        """Return the index of each alias."""
        return self.aliases.list_aliases()

    def open_scroll(self, name: str, body: SearchRequest | Json, *, keep_alive: str = "1m") -> SearchResponse:
        """Return the first page of all matches on one snapshot. Pass its `scroll_id` to `scroll` for the next."""
        request = _to_request(body)
        return self.index_manager.run_with_index(
            name, lambda index: self.scrolls.open_scroll(index, request, keep_alive, self.models)
        )

    def scroll(self, scroll_id: str, *, keep_alive: str | None = None) -> SearchResponse:
        """Return the next page, which has no hits after the last. A scroll expires if idle for `keep_alive`."""
        return self.scrolls.read_page(scroll_id, keep_alive)

    def clear_scrolls(self, scroll_ids: Iterable[str]) -> int:
        """Return how many of them were open."""
        if isinstance(scroll_ids, str):
            raise InvalidRequest("[scroll_ids] must be a list")
        return self.scrolls.clear_scrolls(scroll_ids)

    def clear_all_scrolls(self) -> int:
        return self.scrolls.clear_all()

    def delete_by_query(
        self, name: str, body: SearchRequest | Json, *, max_docs: int | None = None
    ) -> DeleteByQueryResult:
        """Delete the matches of `body`'s query, except those that a write changes in the meantime."""
        self._check_writable()
        return delete_matches(self.index_manager, name, _to_request(body), max_docs, self.models)

    @abstractmethod
    def _check_writable(self) -> None: ...

    @abstractmethod
    def _drop_concrete_index(self, name: str) -> None: ...


def _to_request(body: SearchRequest | Json) -> SearchRequest:
    return body if isinstance(body, SearchRequest) else parse_request(body)
