"""Binds the ranking signals of the default lexical score to a rewritten query."""

import re

import numpy as np

from ...analysis import Analyzer
from ...analysis.lucene import ENGLISH_STOP_WORDS
from ...analysis.stemming import IRREGULAR_PLURALS
from ...index.schema import Field
from ...retrievers import compute_idf
from ...retrievers.mentions import MentionClassifier, get_prepositions
from ...retrievers.title_match import MAX_QUERY_WORDS, TITLE_FEATURES, QueryWord, TitleMatcher
from ..binding.context import BindContext
from ..binding.exact import build_terms_filter
from ..rewrite.field_group import FieldGroup, find_synonyms
from ..rewrite.rewriter import RewrittenQuery
from .settings import ResolvedSettings
from .signal_fields import SignalFields, find_signal_fields
from .signals import ExactCode, Signals

# A longer text is a sentence, not a product's name. Between these word counts the title signals fade out linearly.
_MAX_NAME_WORDS, _MIN_SENTENCE_WORDS = 6, 10
_MAX_BARE_NAME_WORDS = 2
_SENTENCE_END = re.compile(r"(?<!\b[a-z]{2})[.?]\s*$")  # not the full stop of a unit, as in "4 ft."
# They would favour a title that is only the letters typed so far over the likeliest completion.
_FULL_TITLE_FEATURES = ("title_coverage", "exact_title")
_MIN_CODE_LENGTH = 3
_IRREGULAR_FORMS = IRREGULAR_PLURALS | {singular: plural for plural, singular in IRREGULAR_PLURALS.items()}


def bind_signals(context: BindContext, query: RewrittenQuery, settings: ResolvedSettings) -> Signals | None:
    """Return None if no signal applies. It reads only statistics that BM25 needs too."""
    if not settings.signals:
        return None
    text, weights = query.final_text, settings.signal_weights
    field_boosts = [item for group in query.groups for item in group.boosts.items()]
    fields = find_signal_fields((*field_boosts, *query.keyword_boosts.items()))
    exact_code = _bind_exact_code(context, fields.codes, query.text) if weights.exact_code else None
    strength = _compute_title_strength(text)
    matcher = classifier = None
    if fields.title is not None and strength > 0:
        group = next(group for group in query.groups if fields.title in group.boosts)
        if words := _build_query_words(context, group, text):
            matcher = TitleMatcher(fields.title.name, words)
            if weights.accessory and len(text.split()) <= _MAX_BARE_NAME_WORDS:
                classifier = _bind_classifier(fields.title, fields, words)
    if matcher is None and exact_code is None:
        return None
    ignored = _FULL_TITLE_FEATURES if query.completed_text not in (None, text) else ()
    title_weights = [0.0 if name in ignored else strength * getattr(weights, name) for name in TITLE_FEATURES]
    return Signals(
        np.array(title_weights, np.float64), matcher, weights.exact_code, exact_code, classifier, len(text.split()) == 1
    )


def _compute_title_strength(text: str) -> float:
    word_count = len(text.split())
    if word_count > _MAX_BARE_NAME_WORDS + 1 and _SENTENCE_END.search(text):
        return 0.0
    return min((_MIN_SENTENCE_WORDS - word_count) / (_MIN_SENTENCE_WORDS - _MAX_NAME_WORDS), 1.0)


def _build_query_words(context: BindContext, group: FieldGroup, text: str) -> tuple[QueryWord, ...]:
    analyzer, statistics = context.schema.get_analyzer(group.analyzer_name), context.statistics
    tokens = [token for token in analyzer.tokenize_unstemmed(text) if not token.compound]
    if len(tokens) > MAX_QUERY_WORDS:
        return ()
    terms, doc_count = [analyzer.stem(token.text) for token in tokens], statistics.get_doc_count(group.field_names)
    idfs = [compute_idf(statistics.get_doc_freq(group.field_names, (term,)), doc_count) for term in terms]
    total_idf, joined_terms = sum(idfs), analyzer.find_joined_terms(text)
    synonyms = _find_synonym_terms(context, group, text)
    prefix_positions = {token.position for token in group.prefixes or () if not token.compound}
    return tuple(
        QueryWord(
            token.text,
            term,
            token.position,
            idf / total_idf,
            _get_number_forms(token.text),
            (*synonyms.get(token.position, ()), *joined_terms.get(term, ())),
            token.position in prefix_positions,
        )
        for token, term, idf in zip(tokens, terms, idfs, strict=True)
    )


def _find_synonym_terms(context: BindContext, group: FieldGroup, text: str) -> dict[int, list[str]]:
    """Map each position that a synonym rule covers to the terms of the rule's other entries."""
    return {
        position + offset: [term for entry in expansions if entry != terms for term in entry if term]
        for position, terms, expansions in find_synonyms(context.schema, group.analyzer_name, text)
        for offset in range(len(terms))
    }


def _get_number_forms(word: str) -> tuple[str, ...]:
    """Return `word` and its possible singulars and plurals. Only those with the same stem count."""
    forms = [word, word + "s", word + "es", _IRREGULAR_FORMS.get(word, word)]
    if word.endswith("s"):
        forms += word[:-1], word.removesuffix("es"), word.removesuffix("ies") + "y"
    elif word.endswith("y"):
        forms.append(word[:-1] + "ies")
    return tuple(dict.fromkeys(forms))


def _bind_classifier(title: Field, fields: SignalFields, words: tuple[QueryWord, ...]) -> MentionClassifier | None:
    """A query such as "case for phone" says itself what it wants."""
    language = title.analyzer.partition("product_")[2] or "en"
    if any(word.text in ENGLISH_STOP_WORDS or word.text in get_prepositions(language) for word in words):
        return None
    terms = tuple([word.term for word in words])
    return MentionClassifier(title.name, fields.categories, terms, words[-1].forms, language)


def _bind_exact_code(context: BindContext, fields: tuple[Field, ...], text: str) -> ExactCode | None:
    if not fields or not any(map(str.isdigit, text)):
        return None
    codes = {
        field.name: _concatenate_words(context.schema.get_analyzer(field.analyzer), text)
        for field in fields
        if field.type == "text"
    }
    return ExactCode(
        {name: code for name, code in codes.items() if len(code) >= _MIN_CODE_LENGTH},
        tuple([build_terms_filter(context, field, (text,)) for field in fields if field.type != "text"]),
    )


def _concatenate_words(analyzer: Analyzer, text: str) -> str:
    return "".join([token.text for token in analyzer.tokenize_unstemmed(text) if not token.compound])
