"""Ranking profiles: named settings and rules, stored with an index and applied to its hybrid queries."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal
from unicodedata import normalize

from ..common import InvalidRequest
from .node import Node, Scalar, check_range
from .queries import FunctionScore, HybridSettings
from .trained_models import QueryAdapter, Ranker

QueryKind = Literal["identifier", "brand", "keywords", "conversational"]


class Curation(Node, frozen=True, kw_only=True):
    """The ids to pin and to hide for one query text, whatever its case, punctuation and number, or for a category."""

    query: str | None = None
    category: dict[str, str] = {}  # the values, by field, that the page's `term` filters must include
    pinned: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if (self.query is None) != bool(self.category):
            raise InvalidRequest("a curation needs either [query] or [category]")


class RankingProfile(Node, frozen=True, kw_only=True, dict=True):
    settings: HybridSettings = HybridSettings()
    alpha_by_kind: dict[QueryKind, float] = {}
    rules: FunctionScore | None = None  # its query is replaced by the hybrid query
    curations: tuple[Curation, ...] = ()
    ranker: Ranker | None = None
    query_adapter: QueryAdapter | None = None

    def __post_init__(self) -> None:
        for kind, alpha in self.alpha_by_kind.items():
            check_range(f"alpha_by_kind.{kind}", alpha, 0, 1)

    def find_curation(self, text: str, get_key: Callable[[str], str] = str) -> Curation | None:
        """Compare texts by `get_key`, after folding case and spacing. Several curations with one key are merged."""
        if (by_key := self._curation_tables.get(get_key)) is None:
            by_key = {}
            for curation in self.curations:
                if curation.query is None:
                    continue
                key = get_key(normalize_query_text(curation.query))
                previous = by_key.get(key, Curation(query=key))
                by_key[key] = Curation(
                    query=key, pinned=previous.pinned + curation.pinned, hidden=previous.hidden + curation.hidden
                )
            self._curation_tables[get_key] = by_key
        return by_key.get(get_key(normalize_query_text(text)))

    def find_category_curations(self, terms: Mapping[str, Scalar]) -> list[Curation]:
        """Return those whose `category` is among `terms`, ignoring case, the most specific first."""
        page = _normalize_terms(terms)
        return [curation for category, curation in self._category_curations if category <= page]

    @cached_property
    def _category_curations(self) -> list[tuple[set[tuple[str, str]], Curation]]:
        entries = [(_normalize_terms(curation.category), curation) for curation in self.curations if curation.category]
        return sorted(entries, key=lambda entry: -len(entry[0]))

    @cached_property
    def _curation_tables(self) -> dict[Callable[[str], str], dict[str, Curation]]:
        return {}


def normalize_query_text(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())


def _normalize_terms(terms: Mapping[str, Scalar]) -> set[tuple[str, str]]:
    return {(field.removesuffix(".keyword"), normalize_query_text(str(value))) for field, value in terms.items()}
