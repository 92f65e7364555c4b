"""Rescorers, which reorder the top of the fused list before the rules apply."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..common import CHARACTERS_PER_TOKEN, charge_budget
from ..index.columns import DocIds
from ..index.documents.batch import DocumentBatch
from ..index.snapshot import Snapshot
from ..query import Explanation
from ..retrievers import Matches, Scores

_MAX_PAIR_TOKENS = 512  # the usual input length of a cross-encoder, which truncates the rest
_TIE_BREAK_FACTOR = 1 + 2**-21  # survives the rounding of final scores to float32


class Relevance(NamedTuple):
    """A rescorer's predictions, in fused order. Only the order of `scores` matters."""

    scores: Scores
    input_names: Sequence[str] = ()
    inputs: NDArray[np.float32] | None = None  # for explanations: a row per document, with NaN for a missing value


class RescoredMatches(NamedTuple):
    """One shard's part of a rescorer's result."""

    matches: Matches  # with the scores that replace the fused scores
    fused_ranks: Scores  # parallel to `matches`, from 1
    relevance: Relevance  # of all shards
    description: str

    def explain(self, doc: int, blend: Explanation) -> Explanation:
        """`blend` explains the fused score before rescoring."""
        if doc not in self.matches.docs:
            return blend
        index, (scores, input_names, inputs) = self.matches.docs.searchsorted(doc), self.relevance
        row = int(self.fused_ranks[index]) - 1
        values = () if inputs is None else zip(input_names, inputs[row].tolist(), strict=True)
        details = tuple(
            Explanation(value, name) if np.isfinite(value) else Explanation(0.0, f"{name}: no value")
            for name, value in values
        )
        relevance = Explanation(float(scores[row]), "predicted relevance", "formula" if details else "value", details)
        return Explanation(self.matches.scores.item(index), self.description, "formula", (blend, relevance))


class FeatureExtractor[Features](Protocol):
    """Runs in each shard, so it and its results must be picklable."""

    def extract_features(self, snapshot: Snapshot, docs: DocIds, breakdowns: Scores) -> Sequence[Features]:
        """Return one item for each of the ascending `docs`. `breakdowns` has their `Breakdown` values, in rows."""
        ...


class Rescorer[Features](Protocol):
    """Orders the top `window` fused matches of one query. Runs in the coordinating process, which has the model."""

    description: str  # for explanations
    window: int
    extractor: FeatureExtractor[Features]

    def predict_relevance(self, features: Sequence[Features]) -> Relevance:
        """Return one score per item of `features`, which is in fused order."""
        ...


def reassign_scores(fused_scores: Scores, relevance: Scores) -> Scores:
    """Permute the descending `fused_scores` into the order of `relevance`. Ties keep their fused order.

    The scale of the scores and the match set are preserved, so rules, facets and paging are unaffected.
    """
    order, scores = np.argsort(-relevance, kind="stable"), fused_scores.copy()
    if (scores[:-1] <= scores[1:] * _TIE_BREAK_FACTOR).any():
        # Equal scores would be ordered by ordinal. They are raised, so that they stay above those outside the window.
        is_more_relevant = (np.diff(relevance[order]) < 0).tolist()
        for rank in range(len(scores) - 2, -1, -1):
            factor = _TIE_BREAK_FACTOR if is_more_relevant[rank] else 1.0
            scores[rank] = max(scores[rank], scores[rank + 1] * factor)
    return scores[order.argsort()]


class TextExtractor(NamedTuple):
    """Extracts the text of a document's embedded fields, followed by that of `extra_paths`."""

    extra_paths: Sequence[str]

    def extract_features(self, snapshot: Snapshot, docs: DocIds, breakdowns: Scores) -> list[str]:
        ids, sources = list(map(snapshot.get_id, docs.tolist())), list(map(snapshot.get_source, docs.tolist()))
        return DocumentBatch.parse_documents(snapshot.schema, ids, sources).get_embedding_texts(self.extra_paths)


class CrossEncoderRescorer(Rescorer[str]):
    """Scores (query, document text) pairs. Scores are memoized, since a sweep rescores one query at every alpha."""

    description = "reordered by the cross-encoder"

    def __init__(
        self,
        score_texts: Callable[[str, list[str]], NDArray[np.float32]],
        query: str,
        window: int,
        searched_paths: Sequence[str],
    ) -> None:
        # Without `searched_paths`, the model would not see a match in a field that is searched but not embedded.
        self.window, self.extractor = window, TextExtractor(searched_paths)
        self._score_texts, self._query, self._scores_by_text = score_texts, query, dict[str, float]()

    def predict_relevance(self, features: Sequence[str]) -> Relevance:
        if texts := [text for text in features if text not in self._scores_by_text]:
            token_counts = ((len(self._query) + len(text)) // CHARACTERS_PER_TOKEN for text in texts)
            charge_budget("rerank tokens", sum(min(token_count, _MAX_PAIR_TOKENS) for token_count in token_counts))
            self._scores_by_text.update(zip(texts, self._score_texts(self._query, texts), strict=True))
        return Relevance(np.array([self._scores_by_text[text] for text in features]))
