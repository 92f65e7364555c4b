"""Blends normalized lexical and dense scores: fused = ((1 − alpha) · lexical + alpha · dense) ^ exponent."""

import numpy as np

from ..query import Explanation
from ..retrievers import Scores


def blend_scores(lexical: Scores, dense: Scores, alpha: float | Scores, exponent: float) -> Scores:
    """If `alpha` is a column vector, the result has one row of scores per alpha."""
    fused = (1 - alpha) * lexical + alpha * dense
    return fused if exponent == 1 else fused**exponent


def explain_blend(lexical: Explanation, dense: Explanation, alpha: float, exponent: float) -> Explanation:
    terms = (
        explain_product("weighted lexical score", Explanation(1 - alpha, "1 − alpha"), lexical),
        explain_product("weighted dense score", Explanation(alpha, "alpha"), dense),
    )
    blended = Explanation(terms[0].value + terms[1].value, "hybrid", "sum", terms)
    fused = blend_scores(np.array([lexical.value]), np.array([dense.value]), alpha, exponent).item()
    return blended if exponent == 1 else Explanation(fused, f"to the power {exponent:g}", "formula", (blended,))


def explain_product(description: str, weight: Explanation, value: Explanation) -> Explanation:
    return Explanation(weight.value * value.value, description, "product", (weight, value))
