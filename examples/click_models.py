"""Simulated shoppers. A click model turns the attractiveness of each hit on a page into clicks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

# The last axis is the position. Attractiveness is the probability of a click on a hit that is examined.
ClickModel = Callable[[NDArray[np.float64], np.random.Generator], NDArray[np.bool_]]

IRRELEVANT_ATTRACTIVENESS, MAX_ATTRACTIVENESS = 0.05, 0.8
CASCADE_PERSISTENCE = 0.9


def compute_attractiveness(relevance: NDArray[np.float64]) -> NDArray[np.float64]:
    """`relevance` is in 0..1."""
    return IRRELEVANT_ATTRACTIVENESS + (MAX_ATTRACTIVENESS - IRRELEVANT_ATTRACTIVENESS) * relevance


def simulate_position_based_clicks(
    attractiveness: NDArray[np.float64], random: np.random.Generator
) -> NDArray[np.bool_]:
    """Each hit is examined independently, with probability 1 / position."""
    return random.random(attractiveness.shape) < attractiveness / np.arange(1, attractiveness.shape[-1] + 1)


def simulate_cascade_clicks(attractiveness: NDArray[np.float64], random: np.random.Generator) -> NDArray[np.bool_]:
    """The shopper reads from the top, stops at the first click, and may give up after any hit."""
    examined_counts = random.geometric(1 - CASCADE_PERSISTENCE, (*attractiveness.shape[:-1], 1))
    is_examined = np.arange(attractiveness.shape[-1]) < examined_counts
    is_attracted = is_examined & (random.random(attractiveness.shape) < attractiveness)
    return is_attracted & (is_attracted.cumsum(-1) == 1)


CLICK_MODELS: dict[str, ClickModel] = {
    "position-based": simulate_position_based_clicks,
    "cascade": simulate_cascade_clicks,
}
