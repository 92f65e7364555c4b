import numpy as np
import pytest

from alphafuse.common.decay import compute_decay


@pytest.mark.parametrize(("curve", "at_twice_the_scale"), [("gauss", 0.6**4), ("exp", 0.6**2), ("linear", 0.2)])
@np.errstate(over="ignore")
def test_curves(curve, at_twice_the_scale):
    values = compute_decay(curve, np.array([0, 10, 20, 1e300]), 10, 0.6)
    assert values.tolist() == pytest.approx([1, 0.6, at_twice_the_scale, 0])
