"""Elasticsearch's language analyzers, as the token filters that follow a `standard` tokenizer."""

from typing import Any

from .languages import FRENCH_ARTICLES

_ITALIAN_ARTICLES = "c,l,all,dall,dell,nell,sull,coll,pell,gl,agl,dagl,degl,negl,sugl,un,m,t,s,v,d"
_DUTCH_STEMS = ("fiets => fiets", "bromfiets => bromfiets", "ei => eier", "kind => kinder")

# By language: the filters before `lowercase`, those just before the stemmer, and the stemmer.
_FILTERS: dict[str, tuple[list[dict[str, Any]], list[dict[str, Any]], str]] = {
    "english": ([{"type": "stemmer", "language": "possessive_english"}], [], "english"),
    "dutch": ([], [{"type": "stemmer_override", "rules": _DUTCH_STEMS}], "dutch"),
    "french": ([{"type": "elision", "articles": FRENCH_ARTICLES, "articles_case": True}], [], "light_french"),
    "german": ([], [{"type": "german_normalization"}], "light_german"),
    "italian": ([{"type": "elision", "articles": _ITALIAN_ARTICLES, "articles_case": True}], [], "light_italian"),
    "spanish": ([], [], "light_spanish"),
}
ANALYZER_LANGUAGES = tuple(_FILTERS)


def list_language_filters(
    language: str, stopwords: str | tuple[str, ...] | None, stem_exclusion: str | tuple[str, ...]
) -> tuple[dict[str, Any], ...]:
    """`stopwords` of None means the language's own list."""
    first_filters, later_filters, stemmer = _FILTERS[language]
    return (
        *first_filters,
        {"type": "lowercase"},
        {"type": "stop", "stopwords": f"_{language}_" if stopwords is None else stopwords},
        {"type": "keyword_marker", "keywords": stem_exclusion},
        *later_filters,
        {"type": "stemmer", "language": stemmer},
    )
