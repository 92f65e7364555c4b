import numpy as np
import pytest

from alphafuse.common.errors import InvalidRequest
from alphafuse.common.geo import parse_distance, parse_point, quantize_point
from alphafuse.common.geo_distance import compute_haversine_distances


@pytest.mark.parametrize(
    "point",
    [
        {"lat": 41.12, "lon": "-71.34"},
        "41.12, -71.34",
        [-71.34, 41.12],
        [-71.34, 41.12, 30],
        "POINT (-71.34 41.12)",
        {"type": "Point", "coordinates": [-71.34, 41.12]},
        "drm3btev3e86",
    ],
)
def test_point_formats(point):
    assert parse_point(point) == pytest.approx((41.12, -71.34))


@pytest.mark.parametrize(
    "point",
    [None, 3, "", "a,b", "nan,0", [31, 121], "0,181", [1], [True, 1], [[1, 2], [3, 4]], {"lat": 1}, [10**400, 0]],
)
def test_bad_points(point):
    with pytest.raises(InvalidRequest):
        parse_point(point)


@pytest.mark.parametrize(("text", "metres"), [("5km", 5000), ("2 mi", 3218.688), ("1e2m", 100), ("7", 7), (7.5, 7.5)])
def test_distances(text, metres):
    assert parse_distance(text) == metres


@pytest.mark.parametrize("text", ["", "km", "5 parsecs", "1.2.3m", "1e999m", "nan", None, True])
def test_bad_distances(text):
    with pytest.raises(InvalidRequest):
        parse_distance(text)


def test_point_quantization_rounds_down_and_is_idempotent():
    latitude, longitude = stored = quantize_point(31.2304, -121.4737)
    assert 0 < 31.2304 - latitude < 180 / 2**32 and 0 < -121.4737 - longitude < 360 / 2**32
    assert quantize_point(*stored) == stored
    assert quantize_point(90, 180) == (90 - 180 / 2**32, 180 - 360 / 2**32)


def test_haversine_in_degrees_of_a_great_circle():
    metres = compute_haversine_distances(np.array([[0, 179], [0, -179], [90, 0], [0, -1]], np.float64), (0, 179))
    assert metres.tolist() == pytest.approx([degrees * 111_195.0797 for degrees in (0, 2, 90, 180)])
