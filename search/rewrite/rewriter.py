"""Rewrites the text of a hybrid query from the index's contents: typos, prefixes, partial codes and `like`."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ...index.schema import Field
from ...retrievers import RequestFilter, ShardQuery, StoredDocument, has_accepted_match
from ..binding.context import BindContext
from ..binding.exact import build_terms_filter, iter_term_statistics
from .completion import (
    complete_synonym_sources,
    expand_prefix,
    find_code_tokens,
    find_dominant_word,
    find_prefix_tokens,
    iter_prefix_lookups,
)
from .field_group import FieldGroup, find_synonyms, get_occurrence_tokens
from .more_like_this import weigh_document_terms
from .spell_checker import Span, correct_spelling, iter_spelling_lookups
from .vocabulary import Vocabulary


class RewrittenQuery(NamedTuple):
    """The result of the rewrite phase. It is plain data, and binding it reads only `iter_statistics`."""

    text: str
    corrected_text: str | None
    groups: list[FieldGroup]
    keyword_boosts: dict[Field, float]  # the keyword fields that `text` is matched against, as a whole
    synonym_completions: tuple[str, ...] = ()  # the text, with an unfinished end completed to a synonym rule's source
    completed_text: str | None = None  # the text with the likeliest completion of its last word

    @property
    def final_text(self) -> str:
        """The text that the encoder and the title signals read."""
        return self.completed_text or self.corrected_text or self.text

    def iter_statistics(self, context: BindContext) -> Iterator[ShardQuery]:
        for field in self.keyword_boosts:
            yield from iter_term_statistics(context, field, self.text)
        for group in self.groups:
            for text in (self.corrected_text or self.text, *self.synonym_completions):
                yield from group.iter_statistics(context.schema, text)


class QueryRewriter:
    def __init__(
        self,
        context: BindContext,
        request_filter: RequestFilter,
        text: str,
        field_boosts: dict[Field, float],
        *,
        typos: bool,
        prefix: bool,
        partial_codes: bool,
    ) -> None:
        self._partial_codes = partial_codes
        self._context, self._request_filter, self._prefix = context, request_filter, prefix
        # Different analyzers produce different terms, so each analyzer gets its own group.
        boosts_by_analyzer: dict[str, dict[Field, float]] = {}
        for field, boost in field_boosts.items():
            if field.type == "text":
                boosts_by_analyzer.setdefault(field.search_analyzer, {})[field] = boost
        groups = [
            FieldGroup(name, boosts, tuple([field.name for field in boosts]))
            for name, boosts in boosts_by_analyzer.items()
        ]
        keyword_boosts = {field: boost for field, boost in field_boosts.items() if text and field.type != "text"}
        self._original = RewrittenQuery(text, None, groups, keyword_boosts)
        fields = {context.schema.get_analyzer(group.analyzer_name): group.field_names for group in groups}
        self.vocabulary = Vocabulary(context.schema, context.statistics, fields, request_filter)
        # The word that is still being typed is completed, not corrected.
        last_word = text.rsplit(None, 1)[-1] if prefix and text[-1:].isalnum() else ""
        self._checked_text = text.removesuffix(last_word) if typos and groups else ""

    def iter_lookups(self) -> Iterator[ShardQuery]:
        """Yield all look-ups that depend on no other, and the statistics that the text needs if it has no typo."""
        yield from chain(iter_spelling_lookups(self._checked_text, self.vocabulary), self._iter_keyword_lookups())
        if self._context.uses_global_statistics:
            yield from self._original.iter_statistics(self._context)
        text = self._original.text
        for analyzer, field_names in self.vocabulary.fields.items():
            words = find_prefix_tokens(analyzer, text) if self._prefix else {}
            for code_words in find_code_tokens(analyzer, text) if self._partial_codes else ():
                yield self.vocabulary.build_count_query(field_names, (next(iter(code_words)).text,))
                words |= code_words
            for token, word in words.items():
                yield from iter_prefix_lookups(self._request_filter, field_names, word, token.text)

    def rewrite_query(self, like_document: StoredDocument | None) -> RewrittenQuery:
        context, (text, _, groups, keyword_boosts, *_) = self._context, self._original
        context.statistics.enqueue_queries(self.iter_lookups())
        corrected_text = self._correct_text() if self._checked_text else None
        groups = [self._expand_prefixes(group, corrected_text or text) for group in groups]
        if like_document is not None:
            groups = [
                group._replace(like_terms=weigh_document_terms(context, group, like_document)) for group in groups
            ]
        query = RewrittenQuery(text, corrected_text, groups, keyword_boosts)
        if self._prefix:
            completions = complete_synonym_sources(context.schema.synonym_rules, corrected_text or text)
            query = query._replace(synonym_completions=tuple(completions))
            query = query._replace(completed_text=self._complete_last_word(query))
        return query

    def _correct_text(self) -> str | None:
        schema, (text, _, groups, *_) = self._context.schema, self._original
        synonym_spans: list[Span] = []
        for group in groups:
            if occurrences := find_synonyms(schema, group.analyzer_name, text):
                tokens = schema.get_analyzer(group.analyzer_name).tokenize_stemmed(text)
                synonym_spans += [
                    (token.start, token.end) for token in chain(*get_occurrence_tokens(tokens, occurrences))
                ]
        corrected_text = correct_spelling(
            self._checked_text,
            self.vocabulary,
            synonym_spans,
            lambda suggestion: (query for group in groups for query in group.iter_statistics(schema, suggestion)),
        )
        statistics = self._context.statistics
        if corrected_text is None or any(
            any(statistics.query_shards(*query)) for query in self._iter_keyword_lookups()
        ):
            return None
        return corrected_text + text[len(self._checked_text) :]

    def _iter_keyword_lookups(self) -> Iterator[ShardQuery]:
        """A text that is a keyword's value, such as a brand or a code, is not corrected."""
        for field in self._original.keyword_boosts:
            yield (
                has_accepted_match,
                self._request_filter,
                build_terms_filter(self._context, field, (self._original.text,)),
            )

    def _expand_prefixes(self, group: FieldGroup, text: str) -> FieldGroup:
        statistics, analyzer = self._context.statistics, self._context.schema.get_analyzer(group.analyzer_name)
        words = find_prefix_tokens(analyzer, text) if self._prefix else {}
        for code_words in find_code_tokens(analyzer, text) if self._partial_codes else ():
            if not self.vocabulary.has_term(group.field_names, next(iter(code_words)).text):
                token, word = next(iter(code_words.items()))
                if expand_prefix(statistics, self._request_filter, group.field_names, word, token.text).weights:
                    words |= code_words
        prefixes = {
            token: expand_prefix(statistics, self._request_filter, group.field_names, word, token.text)
            for token, word in words.items()
        }
        return group._replace(prefixes=prefixes) if prefixes or self._prefix else group

    def _complete_last_word(self, query: RewrittenQuery) -> str | None:
        """Return the text with the dominant completion of its last word, or else with a synonym rule's source."""
        text, statistics = query.corrected_text or query.text, self._context.statistics
        prefixes = [
            item for group in query.groups for item in (group.prefixes or {}).items() if item[0].end == len(text)
        ]
        for token, prefix in prefixes:
            if prefix.dominant_term is not None and not token.compound and prefix.text.isalpha():
                statistics.enqueue_queries(query.iter_statistics(self._context))  # they share the round trip
                word = find_dominant_word(statistics, self._request_filter, prefix)
                return word and text[: token.start] + word
        has_completion = any(prefix.weights for _, prefix in prefixes)
        return None if has_completion else next(iter(query.synonym_completions), None)
