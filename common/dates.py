"""Parses dates, date math and durations as Elasticsearch does. A date is a number of epoch milliseconds."""

import re
from calendar import monthrange
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from reprlib import repr as brief

from .date_formats import EPOCH, MILLISECOND, EpochFormat, PatternFormat, compile_format, parse_zone
from .errors import InvalidRequest

DEFAULT_FORMATS = "strict_date_optional_time||epoch_millis"
MAX_LENGTH = 512

_COMMON_ISO_PATTERN = re.compile(
    r"\d{4}-\d\d-\d\d(?:T(?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[-+](?:0\d|1[0-7]):[0-5]\d)?)?", re.ASCII
)
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
_MATH_STEP = re.compile(r"(?:/1?|([-+])(\d{0,10}))([yMwdhHms])", re.ASCII)
_DURATION = re.compile(r"(\d{1,19})\s*(nanos|micros|ms|s|m|h|d)|0", re.ASCII)
_UNIT_MILLIS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "H": 3_600_000, "d": 86_400_000, "w": 604_800_000}


def parse_date(value: str | int | float, formats: str | None = None) -> int:
    """Parse a document's date with the first matching format. `formats` are separated by `||`."""
    if formats is None and isinstance(value, str) and _COMMON_ISO_PATTERN.fullmatch(value):
        try:
            date_time = datetime.fromisoformat(value)
            return (date_time - (EPOCH if date_time.tzinfo else _NAIVE_EPOCH)) // MILLISECOND
        except ValueError:
            pass  # The general path supports year 0, and produces the error message.
    return _parse_with_formats(_validate_date_text(value), formats, UTC, round_up=False)


def resolve_date(
    expression: str | int | float,
    now: int,
    *,
    formats: str | None = None,
    time_zone: str | None = None,
    round_up: bool = False,
) -> int:
    """Resolve a query's date: a literal, `now-30d/d` or `2026-06-30||+1M`. `round_up` is for `gt` and `lte`."""
    text = _validate_date_text(expression)
    zone = UTC if time_zone is None else parse_zone(time_zone)
    if text.startswith("now"):
        millis, date_math = now, text.removeprefix("now")
    else:
        anchor, has_math, date_math = text.partition("||")
        millis = _parse_with_formats(anchor, formats, zone, round_up and not has_math)
    if _MATH_STEP.sub("", date_math):
        raise InvalidRequest(
            f"invalid date math in [{text}]; write steps such as -30d, +1M or /d, with the units y, M, w, d, h, m and s"
        )
    try:
        for sign, count, unit in _MATH_STEP.findall(date_math):
            if sign:
                millis = _add_units(millis, int(sign + (count or "1")), unit, zone)
            else:
                millis = _round_down(millis, unit, zone)
                millis = _add_units(millis, 1, unit, zone) - 1 if round_up else millis
            _to_datetime(millis, zone)
    except OverflowError, ValueError:
        raise InvalidRequest(f"the date math in [{text}] leaves the years 1 to 9999") from None
    return millis


def parse_duration(text: str) -> int:
    """Return milliseconds, from an integer and a unit up to days."""
    stripped = _validate_date_text(text).strip()
    # Lower-casing must not turn months into minutes.
    if not (duration := _DURATION.fullmatch(stripped.lower())) or stripped.endswith("M"):
        raise InvalidRequest(
            f"{brief(text)} is not a duration; write a whole number and one of the units d, h, m, s and ms, such as 30d"
        )
    count, unit = int(duration[1] or 0), duration[2] or "ms"
    return count * _UNIT_MILLIS[unit] if unit in _UNIT_MILLIS else count // (1000 if unit == "micros" else 1_000_000)


def format_date(millis: int, formats: str | None = None) -> str:
    """Format in UTC with the first of `formats`."""
    return compile_formats(formats or DEFAULT_FORMATS)[0].format_millis(int(millis))


def is_detected_as_date(text: str) -> bool:
    """Whether dynamic mapping detects `text` as a date. A bare year is treated as a number."""
    if text[4:5] != "-":
        return False
    return compile_formats(DEFAULT_FORMATS)[0].parse_millis(text, UTC, False) is not None


def _validate_date_text(value: object) -> str:
    if isinstance(value, str) and len(value) <= MAX_LENGTH:
        return value
    if isinstance(value, int | float) and abs(value) < 2**63:
        return str(value)
    raise InvalidRequest(f"a date or duration is a 64-bit number or a text of at most {MAX_LENGTH} characters")


@lru_cache(maxsize=256)
def compile_formats(formats: str) -> list[EpochFormat | PatternFormat]:
    names = [name.strip() for name in formats.split("||")]
    if len(formats) > MAX_LENGTH or formats.count("[") > 32 or not all(names):
        raise InvalidRequest(
            f"invalid date format {brief(formats)}: it has an empty part, "
            f"or more than {MAX_LENGTH} characters or 32 optional sections"
        )
    return [compile_format(name) for name in names]


def _parse_with_formats(text: str, formats: str | None, zone: tzinfo, round_up: bool) -> int:
    formats = formats or DEFAULT_FORMATS
    for date_format in compile_formats(formats):
        if (millis := date_format.parse_millis(text, zone, round_up)) is not None:
            return millis
    raise InvalidRequest(f"failed to parse date [{text}] with format [{formats}]")


def _to_datetime(millis: int, zone: tzinfo) -> datetime:
    return (EPOCH + millis * MILLISECOND).astimezone(zone)


def _add_units(millis: int, count: int, unit: str, zone: tzinfo) -> int:
    """Days and longer units follow the wall clock, as in Java; shorter ones are elapsed time."""
    if unit in "hHms":
        return millis + count * _UNIT_MILLIS[unit]
    start = _to_datetime(millis, zone)
    if unit in "dw":
        result = start + count * _UNIT_MILLIS[unit] * MILLISECOND
    else:
        year, month = divmod(start.year * 12 + start.month - 1 + count * (12 if unit == "y" else 1), 12)
        result = start.replace(year, month + 1, min(start.day, monthrange(year, month + 1)[1]))
    # In an hour repeated by a DST change, Java keeps the original offset.
    second_occurrence = result.replace(fold=1)
    is_repeated = second_occurrence.timestamp() > result.replace(fold=0).timestamp()
    result = result.replace(fold=int(is_repeated and second_occurrence.utcoffset() == start.utcoffset()))
    return (result - EPOCH) // MILLISECOND


def _round_down(millis: int, unit: str, zone: tzinfo) -> int:
    date_time = _to_datetime(millis, zone)
    field_minimums = [("month", 1), ("day", 1), ("hour", 0), ("minute", 0), ("second", 0), ("microsecond", 0)]
    first_reset_field = "yMdhms".index({"w": "d", "H": "h"}.get(unit, unit))
    date_time = date_time.replace(**dict(field_minimums[first_reset_field:]))  # pyright: ignore[reportArgumentType]
    if unit == "w":
        date_time -= timedelta(days=date_time.weekday())
    return (date_time - EPOCH) // MILLISECOND
