"""Distances between geo points, as Elasticsearch computes them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_EARTH_RADIUS_METRES = 6_371_008.7714


def compute_haversine_distances(points: NDArray[np.float64], origin: tuple[Any, Any]) -> NDArray[np.float64]:
    """Return the metres from each (latitude, longitude) row to `origin`, whose coordinates may be per-row arrays."""
    latitudes, origin_latitude = np.radians(points[..., 0]), np.radians(origin[0])
    latitude_sine = np.sin((latitudes - origin_latitude) / 2)
    longitude_sine = np.sin((points[..., 1] - origin[1]) * (math.pi / 360))
    half_chord_squared = (
        latitude_sine * latitude_sine + np.cos(latitudes) * np.cos(origin_latitude) * longitude_sine * longitude_sine
    )
    return 2 * _EARTH_RADIUS_METRES * np.arcsin(np.sqrt(np.minimum(half_chord_squared, 1.0)))


def compute_max_latitude_delta(metres: float) -> float:
    """Return an upper bound, in degrees, on the latitude difference of points within `metres` of each other."""
    return math.degrees(metres / _EARTH_RADIUS_METRES) + 1e-5
