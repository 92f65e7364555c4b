"""`hybrid.negation`: `non smart tv` and `without mic` demote the documents that have what is negated."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ...analysis import Analyzer
from ...fusion.blending import explain_product
from ...fusion.function_score.stages import ScoreStage, ScoreTransform
from ...index.columns import Column, DocIds, Mask, SparseColumn
from ...index.snapshot import Snapshot
from ...query import Explanation
from ...retrievers import (
    Bm25Clause,
    Bm25FieldParams,
    Bm25Plan,
    ConstantScorePlan,
    Filter,
    PhrasePlan,
    QueryPlan,
    RequestFilter,
    find_prefix_range,
)
from ...retrievers.matches import intersect_masks
from .constraints import remove_spans
from .vocabulary import Vocabulary

_LETTERS = r"[^\W\d_]{2,30}"
_NEXT_WORD = re.compile(rf"[ -](?!(?:for|with|in|on|and|or|für|mit|und|oder)\b){_LETTERS}\b", re.IGNORECASE)
# A bare `no` is left out, since it is mostly part of a name: no parking sign.
_NEGATION = re.compile(
    rf"(?<![\w-])(?:(?P<preposition>without|with no|w/o|ohne) +(?:(?:an?|the|any) +)?|non[ -])"
    rf"(?P<word>{_LETTERS}\b|(?<= )[a-z]+\d\w*|(?<= )\d[a-z]+\b)"
    r"|不[带帶含](?P<chinese_word>[\u3400-\u9fff]{1,6}?)(?:的|(?![\u3400-\u9fff]))",
    re.IGNORECASE,
)
# How a document says that it lacks something.
_NEGATED_FORMS = (
    *("non {}", "non{}", "no {}", "not {}", "anti {}", "zero {}", "never {}", "won't {}", "{} free", "{}less"),
    *("without {}", "without a {}", "without the {}", "w/o {}", "{} not included"),
)
_GERMAN_NEGATED_FORMS = ("ohne {}", "kein {}", "keine {}", "{}frei", "{}los")
_CHINESE_NEGATED_FORMS = ("不带{}", "不含{}", "无{}")

_AFFIRMED_FACTOR = 0.15
_UNSTATED_FACTOR = 0.5  # applies only if some document states the negation, and the text no longer does
_MAX_TEXT_WORDS = 8  # a longer text is prose, in which a negation rarely excludes anything
_MAX_TEXT_LENGTH = 100
_MAX_NEGATIONS = 2
_MAX_NEGATED_WORDS = 3
_MAX_SYNONYMS = 4
_ABBREVIATION_LENGTH = 3
_MIN_ABBREVIATED_LENGTH = 7
_AFFIRMING_WORDS = ("with", "in")  # the latter ends built-in


class NegationStage(ScoreStage, frozen=True, kw_only=True):
    text: str
    mentions: Filter
    denials: Filter  # the documents that negate `text` themselves
    unstated_factor: float

    def prepare_transform(self, snapshot: Snapshot, docs: DocIds) -> ScoreTransform:
        factors = self._compute_factors(snapshot, docs)
        return lambda scores, indices: scores * factors[indices]

    def explain(self, snapshot: Snapshot, doc: int, inner: Explanation) -> Explanation:
        if (factor := self._compute_factors(snapshot, np.array([doc], np.int32)).item()) == 1:
            return inner
        reason = "has" if factor == _AFFIRMED_FACTOR else "does not say that it lacks"
        description = f"the query negates [{self.text}], and the document {reason} it"
        return explain_product("demoted by negation", Explanation(factor, description), inner)

    def _compute_factors(self, snapshot: Snapshot, docs: DocIds) -> NDArray[np.float64]:
        factors = np.where(self.mentions.get_mask(snapshot)[docs], _AFFIRMED_FACTOR, self.unstated_factor)
        return np.where(self.denials.get_mask(snapshot)[docs], 1.0, factors)


class _UnionFilter(Filter, frozen=True):
    """Caches one mask, where a `bool` would cache and combine one for each of `plans`."""

    plans: tuple[QueryPlan, ...]

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        mask = np.zeros(snapshot.max_doc, np.bool_)
        for plan in self.plans:
            mask[plan.score_matches(snapshot, snapshot.live).docs] = True
        return mask


class _AbbreviationFilter(Filter, frozen=True):
    """Matches `with microphone` if `word` is mic, and `with mic` if it is microphone."""

    field_names: tuple[str, ...]
    word: str

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        mask = np.zeros(snapshot.max_doc, np.bool_)
        for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
            for field in filter(None, map(segment.core.postings.fields.get, self.field_names)):
                words = field.forward_index.words
                if isinstance(words, SparseColumn):
                    mask[doc_base + words.docs[self._find_rows(words.rows)]] = True
                else:
                    mask[doc_base + self._find_rows(words)] = True
        return mask

    def _find_rows(self, words: Column) -> NDArray[np.intp]:
        vocabulary = words.vocabulary or []
        word_ids = find_prefix_range(vocabulary, self.word[:_ABBREVIATION_LENGTH])
        counterpart_ids = [word_id for word_id in word_ids if self._is_counterpart(vocabulary[word_id])]
        if not counterpart_ids:
            return np.empty(0, np.intp)
        indices = np.flatnonzero((words.values >= counterpart_ids[0]) & (words.values <= counterpart_ids[-1]))
        indices = indices[np.isin(words.values[indices], counterpart_ids)]
        rows = words.offsets.searchsorted(indices, "right") - 1
        is_affirmed = [vocabulary[word_id] in _AFFIRMING_WORDS for word_id in words.values[indices - 1].tolist()]
        return rows[np.array(is_affirmed, np.bool_) & (indices > words.offsets[rows])]

    def _is_counterpart(self, word: str) -> bool:
        shorter, longer = sorted((len(word), len(self.word)))
        return shorter == _ABBREVIATION_LENGTH and longer >= _MIN_ABBREVIATED_LENGTH


class NegatedText(NamedTuple):
    text: str  # for the retrievers
    stages: tuple[NegationStage, ...]


def find_negations(text: str) -> list[re.Match[str]]:
    """Reads no index data."""
    if len(text) > _MAX_TEXT_LENGTH or len(text.split()) > _MAX_TEXT_WORDS:
        return []
    return list(islice(_NEGATION.finditer(text), _MAX_NEGATIONS))


def resolve_negations(text: str, negations: list[re.Match[str]], vocabulary: Vocabulary) -> NegatedText:
    """A negation leaves the text, where it would attract what it excludes, unless the documents mostly use it too.

    So `non stick` stays, since most pans that have `stick` say `non stick`. Takes one round trip.
    """
    context_words = remove_spans(text, [match.span() for match in negations]).split()
    context = tuple(_build_filter(vocabulary, [word]) for word in context_words if vocabulary.is_content_word(word))
    candidates = [list(_iter_candidates(match, vocabulary)) for match in negations]
    statistics, request_filter = vocabulary.statistics, vocabulary.request_filter
    statistics.enqueue_queries(
        (_count_mentions, request_filter, context, stage) for stages in candidates for _, stage in stages
    )
    stages, removed_spans = [], []
    for match, scopes in zip(negations, candidates, strict=True):
        counts = [
            reduce(np.add, statistics.query_shards(_count_mentions, request_filter, context, stage))
            for _, stage in scopes
        ]
        # Only the documents that have the most other words of the query are evidence.
        level = max(np.flatnonzero(counts[0].any(axis=1)), default=0)
        # The negation covers the next words if most mentions continue with them: without noise cancelling.
        scope = max(
            index for index, count in enumerate(counts) if not index or 2 * count[level].sum() > counts[0][level].sum()
        )
        (end, stage), (affirmed_count, denied_count) = scopes[scope], counts[scope][level].tolist()
        if level and level == len(context):
            is_removed = affirmed_count > denied_count
        elif match["preposition"] or match["chinese_word"]:
            is_removed = bool(context) and affirmed_count >= denied_count
        elif context:
            continue  # no document has the word with the rest of the query, so it may be a name: non stop
        else:
            is_removed = False
        if is_removed and match.start() >= max((span[1] for span in removed_spans), default=0):
            removed_spans.append((match.start(), end))
            stage = replace(stage, unstated_factor=_UNSTATED_FACTOR if denied_count else 1.0)
        stages.append(stage)
    return NegatedText(remove_spans(text, removed_spans) if removed_spans else text, tuple(stages))


def _iter_candidates(match: re.Match[str], vocabulary: Vocabulary) -> Iterator[tuple[int, NegationStage]]:
    """Yield the end offset and the stage of each possible extent of the negation, shortest first."""
    text, group = match.string, "word" if match["word"] else "chinese_word"
    forms = _NEGATED_FORMS if match["word"] else _CHINESE_NEGATED_FORMS
    if (match["preposition"] or "").lower() == "ohne":
        forms = _GERMAN_NEGATED_FORMS
    negated, end = match[group], match.end()
    for _ in range(_MAX_NEGATED_WORDS if match["preposition"] and match.start() else 1):
        spellings = [negated, *vocabulary.schema.synonym_rules.get_synonyms(negated)[:_MAX_SYNONYMS]]
        denials = _build_filter(vocabulary, [form.format(word) for word in spellings for form in forms], spellings)
        mentions = _build_filter(vocabulary, spellings)
        if match["preposition"] and negated.isalpha():
            abbreviations = _AbbreviationFilter(tuple(chain(*vocabulary.fields.values())), negated.lower())
            mentions = _UnionFilter((*mentions.plans, ConstantScorePlan(abbreviations, 1.0)))
        yield end, NegationStage(text=negated, mentions=mentions, denials=denials, unstated_factor=1.0)
        if not (next_word := _NEXT_WORD.match(text, end)):
            return
        negated, end = negated + next_word[0], next_word.end()


def _build_filter(vocabulary: Vocabulary, phrases: list[str], excluded_phrases: Sequence[str] = ()) -> _UnionFilter:
    """Match any of `phrases` in any searched field, except where it analyzes to one of `excluded_phrases`."""
    plans: list[QueryPlan] = []
    for analyzer, field_names in vocabulary.fields.items():
        fields = tuple([Bm25FieldParams(name, 1.0, 1.0, 0.0, 1.0) for name in field_names])  # scores are unused
        excluded = {(), *(_analyze_phrase(analyzer, phrase)[0] for phrase in excluded_phrases)}
        for terms, positions in dict.fromkeys(_analyze_phrase(analyzer, phrase) for phrase in phrases):
            clause = Bm25Clause(terms, 1.0, 1.0)
            if terms in excluded:
                continue
            plans += (
                [PhrasePlan(field, clause, positions) for field in fields]
                if terms[1:]
                else [Bm25Plan(fields, (clause,))]
            )
    return _UnionFilter(tuple(plans))


def _analyze_phrase(analyzer: Analyzer, phrase: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Return the terms and their positions."""
    tokens = [token for token in analyzer.tokenize_stemmed(phrase) if not token.compound]
    return tuple([token.text for token in tokens]), tuple([token.position for token in tokens])


def _count_mentions(
    snapshot: Snapshot, request_filter: RequestFilter, context: tuple[Filter, ...], stage: NegationStage
) -> NDArray[np.int64]:
    """Row n counts the accepted documents with n of the `context` words that affirm the text, and that negate it."""
    denials = stage.denials.get_mask(snapshot)
    docs = np.flatnonzero(
        intersect_masks(request_filter.get_mask(snapshot), stage.mentions.get_mask(snapshot) | denials)
    )
    levels = sum((word.get_mask(snapshot)[docs] for word in context), np.zeros(len(docs), np.int64))
    return np.bincount(2 * levels + denials[docs], minlength=2 * len(context) + 2).reshape(-1, 2)
