"""Lists the queries whose metric changed most between two rankings."""

from collections.abc import Sequence

import numpy as np

from .intervals import MIN_DIFFERENCE
from .metrics import Float64Array
from .results import JudgedQuery, QueryChange

MAX_REPORTED_CHANGES = 10


def find_largest_changes(
    queries: Sequence[JudgedQuery], before: Float64Array, after: Float64Array, sign: int, limit: int | None
) -> tuple[QueryChange, ...]:
    """Return the wins if `sign` is +1, or the losses if it is -1, the largest first."""
    deltas = sign * (after - before)
    return tuple(
        QueryChange(
            queries[index].id or queries[index].text, queries[index].text, before.item(index), after.item(index)
        )
        for index in np.argsort(-deltas, kind="stable")[:limit].tolist()
        if deltas[index] > MIN_DIFFERENCE
    )
