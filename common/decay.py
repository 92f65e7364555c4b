"""The three decay curves, shared by function_score and by the script helpers."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray


def compute_decay(
    curve: Literal["gauss", "exp", "linear"], distances: NDArray[np.float64], scale: float, decay: float
) -> NDArray[np.float64]:
    """Return 1 at distance 0 and `decay` at `scale`. Callers subtract the offset and suppress NumPy warnings."""
    scaled = distances / scale
    if curve == "linear":
        return np.maximum(0.0, 1.0 - scaled * (1.0 - decay))
    if curve == "gauss":
        scaled *= scaled
    return np.exp(scaled * np.log(decay))
