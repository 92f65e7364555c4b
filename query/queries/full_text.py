"""The queries whose text is analyzed."""

from typing import Literal

from ...common import InvalidRequest, limits
from ..node import check_count, check_range
from .base import Boosted, Operator

MultiMatchType = Literal["best_fields", "most_fields", "cross_fields", "phrase", "phrase_prefix", "bool_prefix"]


class TextQuery(Boosted, frozen=True, kw_only=True):
    """The options of every query whose text is analyzed."""

    query: str
    analyzer: str | None = None
    operator: Operator = "or"
    minimum_should_match: str | None = None
    fuzziness: str | None = None
    prefix_length: int = 0
    max_expansions: int = 50
    fuzzy_transpositions: bool = True
    slop: int = 0
    auto_generate_synonyms_phrase_query: bool = True  # whether a synonym of several words must match as a phrase
    zero_terms_query: Literal["none", "all"] = "none"
    lenient: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("characters in [query]", len(self.query), limits.MAX_QUERY_CHARACTERS)
        check_range("prefix_length", self.prefix_length)
        check_range("max_expansions", self.max_expansions, 1, limits.MAX_CLAUSES)
        check_range("slop", self.slop, 0, 2**31 - 1)


class Match(TextQuery, frozen=True, kw_only=True):
    field: str


class MatchPhrase(TextQuery, frozen=True, kw_only=True):
    field: str


class MatchPhrasePrefix(TextQuery, frozen=True, kw_only=True):
    """`MatchPhrase`, with the last word as a prefix of up to `max_expansions` terms."""

    field: str


class MatchBoolPrefix(TextQuery, frozen=True, kw_only=True):
    """`Match`, with the last word as a prefix."""

    field: str


class MultiMatch(TextQuery, frozen=True, kw_only=True):
    fields: tuple[str, ...] = ()  # "name^4" and "name.*" work; none means every field
    type: MultiMatchType = "best_fields"
    tie_breaker: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("tie_breaker", self.tie_breaker, 0, 1)
        if self.fuzziness is not None and self.type in ("cross_fields", "phrase", "phrase_prefix"):
            raise InvalidRequest(f"[fuzziness] is not allowed for multi_match type [{self.type}]")
        if self.slop and self.type == "bool_prefix":
            raise InvalidRequest("[slop] is not allowed for multi_match type [bool_prefix]")


class SimpleQueryString(Boosted, frozen=True, kw_only=True):
    """A text with operators, which is never a syntax error. `flags`, such as "AND|PHRASE", enables only some."""

    query: str
    fields: tuple[str, ...] = ()
    default_operator: Operator = "or"
    flags: str = "ALL"
    analyzer: str | None = None
    analyze_wildcard: bool = False
    quote_field_suffix: str | None = None
    minimum_should_match: str | None = None
    lenient: bool | None = None
    auto_generate_synonyms_phrase_query: bool = True
    fuzzy_prefix_length: int = 0
    fuzzy_max_expansions: int = 50
    fuzzy_transpositions: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("characters in [query]", len(self.query), limits.MAX_QUERY_CHARACTERS)
        check_range("fuzzy_prefix_length", self.fuzzy_prefix_length)
        check_range("fuzzy_max_expansions", self.fuzzy_max_expansions, 1, limits.MAX_CLAUSES)


class MoreLikeThis(Boosted, frozen=True, kw_only=True):
    """Elasticsearch's `like` is split into `like_ids` and `like_texts`."""

    like_ids: tuple[str, ...] = ()
    like_texts: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    max_query_terms: int = 25
    min_term_freq: int = 2
    min_doc_freq: int = 5
    minimum_should_match: str = "30%"
    include: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("max_query_terms", self.max_query_terms, 1, limits.MAX_CLAUSES)
        check_count("items in [like]", len(self.like_ids) + len(self.like_texts), limits.MAX_CLAUSES)
        if not self.like_ids and not self.like_texts:
            raise InvalidRequest("[more_like_this] needs [like]")
