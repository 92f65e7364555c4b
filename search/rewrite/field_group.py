"""The searched text fields that share an analyzer, which one BM25F plan scores together."""

from collections.abc import Iterator
from typing import NamedTuple

from ...analysis import Token
from ...analysis.synonyms import SynonymMatch, Terms, add_split_matches
from ...common import limits
from ...index.schema import Field, Schema
from ...query import check_count
from ...retrievers import ShardQuery, iter_bm25_statistics
from .completion import Prefix


class FieldGroup(NamedTuple):
    analyzer_name: str
    boosts: dict[Field, float]
    field_names: tuple[str, ...]
    prefixes: dict[Token, Prefix] | None = None  # for the tokens that end an unfinished word or a partial code
    like_terms: dict[str, float] | None = None  # the terms of the `like` document, with boosted frequencies

    def iter_statistics(self, schema: Schema, text: str) -> Iterator[ShardQuery]:
        """Yield the statistics that binding `text`, its synonyms, `prefixes` and `like_terms` reads."""
        analyzer = schema.get_analyzer(self.analyzer_name)
        tokens = [token for part in analyzer.tokenize_query(text) for token in part[: limits.MAX_CLAUSES]]
        clauses: list[Terms] = [(term,) for term in (*(token.text for token in tokens), *(self.like_terms or ()))]
        for occurrence in add_split_matches(analyzer, text, find_synonyms(schema, self.analyzer_name, text)):
            clauses.append(get_single_term_synonyms(occurrence))
            phrase_terms = [
                (token.text,) for terms, phrase in occurrence.expansions.items() if is_phrase(terms) for token in phrase
            ]
            clauses += phrase_terms
            yield from (query for name in self.field_names for query in iter_bm25_statistics((name,), phrase_terms))
        clauses += [(prefix.dominant_term,) for prefix in (self.prefixes or {}).values() if prefix.dominant_term]
        yield from iter_bm25_statistics(self.field_names, clauses)
        yield from (prefix.build_doc_freq_query() for prefix in (self.prefixes or {}).values())


def find_synonyms(schema: Schema, analyzer_name: str, text: str) -> list[SynonymMatch]:
    occurrences = schema.synonym_rules.find_matches(schema.get_analyzer(analyzer_name), text)
    synonym_count = sum(len(occurrence.expansions) for occurrence in occurrences)
    check_count("synonyms for the query text", synonym_count, limits.MAX_CLAUSES)
    return occurrences


def get_single_term_synonyms(occurrence: SynonymMatch) -> tuple[str, ...]:
    return tuple(sorted({"".join(terms) for terms in occurrence.expansions if not is_phrase(terms)}))


def is_phrase(terms: Terms) -> bool:
    return len(terms) - terms.count("") > 1


def get_occurrence_tokens(tokens: list[Token], occurrences: list[SynonymMatch]) -> list[list[Token]]:
    """Return each occurrence's tokens, with the compounds that do not extend beyond it."""
    by_position: dict[int, list[Token]] = {}
    for token in tokens:
        by_position.setdefault(token.position, []).append(token)
    covered = []
    for position, terms, _ in occurrences:
        occurrence_tokens = [
            token
            for token_position in range(position, position + len(terms))
            for token in by_position.get(token_position, ())
        ]
        end = max(token.end for token in occurrence_tokens if token.text in terms)
        covered.append([token for token in occurrence_tokens if token.end <= end])
    return covered
