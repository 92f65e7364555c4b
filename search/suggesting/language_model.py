"""The n-gram models of the phrase suggester, with Elasticsearch's formulas."""

from collections.abc import Mapping
from typing import NamedTuple

from ...query.suggesters import Smoothing
from .term_statistics import TermCounts

_EPSILON = 1e-11


class LanguageModel(NamedTuple):
    smoothing: Smoothing
    counts: Mapping[str, TermCounts]  # of every n-gram that will be scored
    separator: str
    token_count: int
    vocabulary_size: int

    def compute_probability(self, terms: tuple[str, ...], previous_term_count: int) -> float:
        """Return the probability of the last of one to three `terms`, after the others.

        `previous_term_count` is the frequency of the last but one in the field that proposed it.
        """
        unigram, bigram, trigram = (self._count_ngram(terms, size) for size in (1, 2, 3))
        smoothing = self.smoothing
        if smoothing.model == "laplace":
            count, context_count = [(unigram, self.token_count), (bigram, previous_term_count), (trigram, bigram)][
                len(terms) - 1
            ]
            return (smoothing.alpha + count) / (context_count + smoothing.alpha * self.vocabulary_size)
        probability = (1 + unigram) / (self.token_count + self.vocabulary_size)
        if len(terms) == 1:
            return probability
        if smoothing.model == "linear":
            probability *= smoothing.unigram_lambda
            probability += smoothing.bigram_lambda * (bigram / (0.5 + previous_term_count))
            return smoothing.trigram_lambda * (trigram / (1 + bigram)) + probability
        if not bigram:
            return smoothing.discount * probability
        if trigram:
            return trigram / (bigram + _EPSILON)
        return (1 if len(terms) == 2 else smoothing.discount) * (bigram / (previous_term_count + _EPSILON))

    def _count_ngram(self, terms: tuple[str, ...], size: int) -> int:
        if size > len(terms):
            return 0
        return self.counts.get(self.separator.join(terms[-size:]), TermCounts()).total_freq
