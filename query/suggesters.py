"""The suggesters of a search request. Names and defaults are Elasticsearch's."""

import math
from typing import Literal

from ..common import InvalidRequest, limits
from .node import Node, check_count, check_range


class SpellingOptions(Node, frozen=True, kw_only=True):
    """How the terms of `field` that may correct one word are selected. A frequency below 1 is a share of documents."""

    field: str
    size: int = 5
    suggest_mode: Literal["missing", "popular", "always"] = "missing"
    sort: Literal["score", "frequency"] = "score"
    max_edits: int = 2
    prefix_length: int = 1
    min_word_length: int = 4
    max_inspections: int = 5
    min_doc_freq: float = 0.0
    max_term_freq: float = 0.01
    accuracy: float = 0.5

    def __post_init__(self) -> None:
        check_range("size", self.size, 1, limits.MAX_SUGGESTIONS)
        check_range("max_edits", self.max_edits, 1, 2)
        check_range("min_word_length", self.min_word_length, 1)
        check_range("accuracy", self.accuracy, 0, 1)
        check_range("max_inspections", self.max_inspections, 1)
        for name in ("prefix_length", "min_doc_freq", "max_term_freq"):
            check_range(name, value := getattr(self, name))
            if value > 1 and value % 1:
                raise InvalidRequest(f"[{name}] must be a share below 1 or a whole number, not {value}")


class TermSuggester(SpellingOptions, frozen=True, kw_only=True):
    """Corrections for each token of `text`."""

    name: str
    text: str
    analyzer: str | None = None
    shard_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_suggester(self)


class Smoothing(Node, frozen=True, kw_only=True):
    """The n-gram language model. Each `model` reads only its own parameters."""

    model: Literal["stupid_backoff", "laplace", "linear"] = "stupid_backoff"
    discount: float = 0.4
    alpha: float = 0.5
    trigram_lambda: float = 0.0
    bigram_lambda: float = 0.0
    unigram_lambda: float = 0.0

    def __post_init__(self) -> None:
        for name in ("discount", "trigram_lambda", "bigram_lambda", "unigram_lambda"):
            check_range(name, getattr(self, name))
        check_range("alpha", self.alpha, 1e-300, 1e100)
        lambda_sum = self.trigram_lambda + self.bigram_lambda + self.unigram_lambda
        if self.model == "linear" and not math.isclose(lambda_sum, 1, abs_tol=0.001):
            raise InvalidRequest(f"the lambdas of [linear] must sum to 1, not {lambda_sum:g}")


class PhraseSuggester(Node, frozen=True, kw_only=True):
    """Corrections of the whole `text`, ranked by the n-grams of `field`."""

    name: str
    text: str
    field: str
    size: int = 5
    analyzer: str | None = None
    shard_size: int | None = None
    gram_size: int | None = None  # by default that of the analyzer's shingles, or 1
    real_word_error_likelihood: float = 0.95
    confidence: float = 1.0
    max_errors: float = 0.5  # below 1, a share of the words
    separator: str = " "
    token_limit: int = 10
    direct_generator: tuple[SpellingOptions, ...] = ()
    smoothing: Smoothing = Smoothing()
    pre_tag: str | None = None
    post_tag: str | None = None

    def __post_init__(self) -> None:
        _check_suggester(self)
        check_range("gram_size", self.gram_size, 1)
        check_range("real_word_error_likelihood", self.real_word_error_likelihood, 1e-30, 1)
        check_range("confidence", self.confidence)
        check_range("max_errors", self.max_errors, 1e-30)
        check_range("token_limit", self.token_limit, 1, limits.MAX_SUGGESTIONS)
        check_count("items in [direct_generator]", len(self.direct_generator), limits.MAX_SUGGESTERS)
        for name in ("separator", "pre_tag", "post_tag"):
            check_count(f"characters in [{name}]", len(getattr(self, name) or ""), limits.MAX_TAG_CHARACTERS)
        if (self.pre_tag is None) != (self.post_tag is None):
            raise InvalidRequest("[highlight] needs both [pre_tag] and [post_tag]")


class FuzzyCompletion(Node, frozen=True, kw_only=True):
    """Lengths and edits count bytes of UTF-8, or code points if `unicode_aware`."""

    fuzziness: str = "AUTO"
    transpositions: bool = True
    min_length: int = 3
    prefix_length: int = 1
    unicode_aware: bool = False

    def __post_init__(self) -> None:
        check_range("min_length", self.min_length)
        check_range("prefix_length", self.prefix_length)


class CompletionSuggester(Node, frozen=True, kw_only=True):
    """The documents with an input of the completion `field` that starts with `text`, by descending weight."""

    name: str
    text: str
    field: str
    size: int = 5
    shard_size: int | None = None
    skip_duplicates: bool = False
    fuzzy: FuzzyCompletion | None = None

    def __post_init__(self) -> None:
        _check_suggester(self)


AnySuggester = TermSuggester | PhraseSuggester | CompletionSuggester


def _check_suggester(suggester: AnySuggester) -> None:
    check_count("characters in [text]", len(suggester.text), limits.MAX_QUERY_CHARACTERS)
    check_range("size", suggester.size, 1, limits.MAX_SUGGESTIONS)
    check_range("shard_size", suggester.shard_size, 1, limits.MAX_SUGGESTIONS)
