"""Parses geo points and distances as Elasticsearch does."""

import math
import re
from reprlib import repr as brief
from typing import Any

from .errors import InvalidRequest

_METRES_BY_UNIT = {
    name: metres
    for names, metres in [
        ("mm millimeters", 0.001),
        ("cm centimeters", 0.01),
        ("m meters", 1.0),
        ("km kilometers", 1000.0),
        ("in inch", 0.0254),
        ("ft feet", 0.3048),
        ("yd yards", 0.9144),
        ("mi miles", 1609.344),
        ("NM nmi nauticalmiles", 1852.0),
    ]
    for name in names.split()
}
_DISTANCE = re.compile(r"([-+]?[\d.]++(?:[eE][-+]?\d++)?)\s*+([a-zA-Z]*+)")
_WELL_KNOWN_TEXT = re.compile(r"POINT\s*+\(([^)]*+)\)", re.IGNORECASE)
_GEOHASH_DIGITS = "0123456789bcdefghjkmnpqrstuvwxyz"


def parse_point(value: Any) -> tuple[float, float]:
    """(latitude, longitude) from {lat, lon}, "lat,lon", [lon, lat], well-known text, GeoJSON or a geohash."""
    try:
        latitude, longitude = map(_parse_float, _extract_coordinates(value))
    except TypeError, ValueError, OverflowError:
        raise InvalidRequest(
            f'{brief(value)} is not a point; write {{"lat": 31.2, "lon": 121.5}}, "31.2,121.5" or [121.5, 31.2]'
        ) from None
    if not -90 <= latitude <= 90:
        raise InvalidRequest(f"latitude {latitude} is not between -90 and 90; an array is [lon, lat], a string lat,lon")
    if not -180 <= longitude <= 180:
        raise InvalidRequest(f"longitude {longitude} is not between -180 and 180")
    return latitude, longitude


def parse_distance(value: Any) -> float:
    """Return metres, from a string such as "5km" or from a number of metres."""
    match = _DISTANCE.fullmatch(value.strip()) if isinstance(value, str) else None
    metres_per_unit = get_metres_per_unit(match[2] or "m") if match else 1.0
    try:
        metres = _parse_float(match[1] if match else value) * metres_per_unit
    except TypeError, ValueError, OverflowError:
        metres = math.nan
    if not math.isfinite(metres):
        raise InvalidRequest(f'{brief(value)} is not a distance; write a number and a unit, such as "5km"')
    return metres


def get_metres_per_unit(unit: str) -> float:
    if unit not in _METRES_BY_UNIT:
        raise InvalidRequest(f"unknown distance unit {brief(unit)}; use mm, cm, m, km, in, ft, yd, mi or nmi")
    return _METRES_BY_UNIT[unit]


def quantize_point(latitude: float, longitude: float) -> tuple[float, float]:
    """Round each coordinate down to one of 2³² steps, as Lucene does when indexing."""
    return _quantize_degrees(latitude, 180 / 2**32), _quantize_degrees(longitude, 360 / 2**32)


def _extract_coordinates(value: Any) -> tuple[Any, Any]:
    match value:
        case {"lat": latitude, "lon": longitude} if len(value) == 2:
            return latitude, longitude
        case {"type": str(geometry_type), "coordinates": [*coordinates]} if geometry_type.lower() == "point":
            return _extract_coordinates(coordinates)
        case [longitude, latitude] | [longitude, latitude, _]:
            return latitude, longitude
        case str() if value.count(",") in (1, 2):
            latitude, longitude, *_altitude = value.split(",")
            return latitude, longitude
        case str() if point := _WELL_KNOWN_TEXT.fullmatch(value.strip()):
            return _extract_coordinates(point[1].split())
        case str(geohash) | {"geohash": str(geohash)} if geohash:
            return _decode_geohash(geohash)
    raise ValueError


def _decode_geohash(geohash: str) -> tuple[float, float]:
    """Return the south-west corner of the cell."""
    bits = "".join(f"{_GEOHASH_DIGITS.index(digit):05b}" for digit in geohash[:12]).ljust(60, "0")
    return int(bits[1::2], 2) * 180 / 2**30 - 90, int(bits[::2], 2) * 360 / 2**30 - 180


def _parse_float(value: Any) -> float:
    if isinstance(value, bool):
        raise TypeError
    return float(value)


def _quantize_degrees(degrees: float, step: float) -> float:
    return min(math.floor(degrees / step), 2**31 - 1) * step
