"""Decides from the roles of a product name in the whole index which of its mentions are accessories."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...retrievers import Scores
from ...retrievers.mentions import HEAD, LEADING_MODIFIER, MODIFIER, OBJECT

# How surely a document is an accessory, by the name's role in its title (rows) and in its categories (columns).
_ALL_ACCESSORIES = np.array(
    [
        # absent, object, modifier, leading modifier, head
        [0.0, 1.0, 1.0, 1.0, 0.0],
        [1.0, 1.0, 1.0, 1.0, 1.0],
        [1.0, 1.0, 1.0, 1.0, 0.4],
        [1.0, 1.0, 1.0, 1.0, 0.4],
        [0.0, 0.5, 0.5, 0.5, 0.0],
    ]
).ravel()
_OBJECTS_ONLY = np.repeat([0.0, 1.0, 0.0, 0.0, 0.0], 5)

_MIN_OBJECT_SHARE = 0.03  # of the titles with the name
_MIN_PRODUCT_SHARE = 0.05  # of the products and modifiers
_MIN_BRAND_COUNT, _MIN_BRAND_SHARE = 20, 0.6  # of the modifiers, those that start a title


class NameCounts(NamedTuple):
    """The mentions of a name in one shard."""

    role_pair_counts: NDArray[np.int64]
    is_single_word: bool


def select_accessory_scores(shard_counts: Sequence[NameCounts]) -> Scores | None:
    """Return the accessory score of each role pair, or None if the counts show no product with accessories."""
    counts, is_single_word = shard_counts[0]
    for other in shard_counts[1:]:
        counts = counts + other.role_pair_counts
    title_counts, category_head_counts = counts.sum(axis=1).tolist(), counts[:, HEAD].tolist()
    object_count, leading_count = title_counts[OBJECT], title_counts[LEADING_MODIFIER]
    modifier_count = title_counts[MODIFIER] + leading_count
    product_count = (
        title_counts[HEAD] + sum(category_head_counts) - category_head_counts[OBJECT] - category_head_counts[HEAD]
    )
    has_objects = object_count >= _MIN_OBJECT_SHARE * sum(title_counts[OBJECT:]) > 0
    has_products = product_count >= _MIN_PRODUCT_SHARE * (product_count + modifier_count) > 0
    is_brand = leading_count >= max(_MIN_BRAND_COUNT, _MIN_BRAND_SHARE * modifier_count)
    # Without objects, the word after a two-word name usually completes the same product: "wall base moulding".
    if has_products and not is_brand and (has_objects or (is_single_word and modifier_count)):
        return _ALL_ACCESSORIES
    return _OBJECTS_ONLY if has_objects and product_count + modifier_count else None
