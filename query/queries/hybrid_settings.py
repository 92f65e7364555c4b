"""The settings of a hybrid query, which a ranking profile and an index's defaults hold too."""

from typing import Literal

from ...common import limits
from ..node import Node, check_range
from .base import Operator

Normalization = Literal["mean_max", "min_max", "z_score", "tmm"]


class Rerank(Node, frozen=True, kw_only=True):
    """A cross-encoder reorders the best `window` by fused score. A window of 0 turns it off."""

    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    window: int = 20

    def __post_init__(self) -> None:
        check_range("rerank.window", self.window, 0, limits.MAX_RERANK_WINDOW)


class SignalWeights(Node, frozen=True, kw_only=True):
    """The weights of the default lexical score's signals. Each falls back separately, as in `HybridSettings`."""

    trigrams: float | None = None
    typed_form: float | None = None
    word_order: float | None = None
    title_start: float | None = None
    title_coverage: float | None = None
    exact_title: float | None = None
    exact_code: float | None = None
    accessory: float | None = None

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            check_range(f"signal_weights.{name}", getattr(self, name), 0, 1 if name == "accessory" else 10)


class HybridSettings(Node, frozen=True, kw_only=True):
    """Settings of a request, a ranking profile or an index's defaults. None falls back to the next, in that order."""

    alpha: float | None = None
    fields: tuple[str, ...] | None = None
    operator: Operator | None = None
    minimum_should_match: str | None = None
    k1: float | None = None  # these two override the fields' own similarity
    b: float | None = None
    depth: int | None = None
    exact: bool | None = None  # the dense retriever computes every cosine
    feedback: float | None = None  # the weight of the top lexical hits' mean vector in the dense score
    static_encoder: bool | None = None  # the text is encoded by a table of token vectors, distilled from the model
    min_lexical: float | None = None
    min_similarity: float | None = None
    min_relevance: float | None = None
    exponent: float | None = None
    normalization: Normalization | None = None
    method: Literal["blend", "rrf"] | None = None
    typos: bool | None = None
    prefix: bool | None = None  # search as you type: the last word may be unfinished
    partial_codes: bool | None = None  # a code that no document has matches the codes that start with it
    constraints: bool | None = None  # price phrases in the text become filters
    price_field: str | None = None  # the field that they filter; by default it is found by its name
    negation: bool | None = None  # "without mic" demotes the documents that have a mic
    rerank: Rerank | None = None
    signals: bool | None = None
    signal_weights: SignalWeights | None = None

    def __post_init__(self) -> None:
        check_range("alpha", self.alpha, 0, 1)
        check_range("k1", self.k1, 0, 1000)
        check_range("b", self.b, 0, 1)
        check_range("depth", self.depth, 1, limits.MAX_RETRIEVAL_DEPTH)
        check_range("feedback", self.feedback, 0, 1)
        check_range("min_lexical", self.min_lexical, 0, 1)
        check_range("min_similarity", self.min_similarity, -1, 1)
        check_range("min_relevance", self.min_relevance, 0, 1)
        check_range("exponent", self.exponent, 0.01, 100)
