"""Parses and formats dates with Elasticsearch's named formats and Java's patterns."""

import re
from calendar import isleap
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from reprlib import repr as brief
from zoneinfo import ZoneInfo

from .errors import InvalidRequest, format_suggestion

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
# The calendar repeats every 400 years, which lets `datetime` serve for years outside its range.
_CYCLE_MILLIS = 146_097 * 86_400_000

_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_ZONE = r"Z|[-+]\d\d(?::?\d\d)?|[A-Za-z][\w/+:-]{1,40}+"
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(\d\d?)(?::?([0-5]\d))?", re.ASCII)
_EPOCH_NUMBER = re.compile(r"(-?\d{1,19})(?:\.(\d{1,9}))?", re.ASCII)
_PATTERN_TOKEN = re.compile(r"'(?:[^']|'')*+'|([A-Za-z])\1*+|.", re.DOTALL)

_TIME_PATTERNS = {
    "hour": "HH",
    "hour_minute": "HH:mm",
    "hour_minute_second": "HH:mm:ss",
    "hour_minute_second_millis": "HH:mm:ss.SSS",
    "hour_minute_second_fraction": "HH:mm:ss.SSS",
    "time": "HH:mm:ss[.SSS]XXX",
    "time_no_millis": "HH:mm:ssXXX",
}
_NAMED_PATTERNS = {
    **_TIME_PATTERNS,
    **{f"date_{name}": f"yyyy-MM-dd'T'{time}" for name, time in _TIME_PATTERNS.items()},
    "date_optional_time": "yyyy[-MM[-dd]]['T'[HH[:mm[:ss[.SSS]]][XXX]]]",
    "date_optional_time_nanos": "yyyy[-MM[-dd]]['T'HH:mm:ss[.SSS][XXX]]",
    "date": "yyyy-MM-dd",
    "year": "yyyy",
    "year_month": "yyyy-MM",
    "year_month_day": "yyyy-MM-dd",
    "ordinal_date": "yyyy-DDD",
    "basic_date": "yyyyMMdd",
    "basic_date_time": "yyyyMMdd'T'HHmmss.SSSXX",
    "basic_date_time_no_millis": "yyyyMMdd'T'HHmmssXX",
    "basic_ordinal_date": "yyyyDDD",
}
_ALIASES = {"iso8601": "strict_date_optional_time", "rfc3339_lenient": "strict_date_optional_time"}


@dataclass(frozen=True)
class EpochFormat:
    unit_millis: int

    def parse_millis(self, text: str, zone: tzinfo, round_up: bool) -> int | None:
        match = _EPOCH_NUMBER.fullmatch(text)
        if match is None:
            return None
        fraction = match[2] or ""
        millis = int(match[1] + fraction) * self.unit_millis // 10 ** len(fraction)
        millis += self.unit_millis - 1 if round_up and not fraction else 0
        return millis if abs(millis) < 2**63 else None

    def format_millis(self, millis: int) -> str:
        quotient, remainder = divmod(abs(millis), self.unit_millis)
        return f"{'-' * (millis < 0)}{quotient}.{remainder:03}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class _PatternElement:
    """A run of one pattern letter, or literal text. `format` takes a UTC datetime and the actual year."""

    regex: str
    format: Callable[[datetime, int], str]
    field: str = ""
    parse: Callable[[str], int] = int


class PatternFormat:
    """A Java date pattern. As in Java, no element backtracks, so matching takes linear time."""

    def __init__(self, pattern: str, *, named: bool = False, padded: bool = True) -> None:
        self._elements = [_compile_element(token[0], named, padded) for token in _PATTERN_TOKEN.finditer(pattern)]
        self._field_elements = [element for element in self._elements if element.field]
        regex = "".join(f"({element.regex})" if element.field else element.regex for element in self._elements)
        self._regex = re.compile(regex, re.ASCII)

    def parse_millis(self, text: str, zone: tzinfo, round_up: bool) -> int | None:
        match = self._regex.fullmatch(text)
        if match is None:
            return None
        components = {"year": 1970} | ({"hour": 23, "minute": 59, "second": 59, "milli": 999} if round_up else {})
        try:
            for element, group in zip(self._field_elements, match.groups(), strict=True):
                if group and element.field == "zone":
                    zone = parse_zone(group)
                elif group:
                    components[element.field] = element.parse(group)
            return _components_to_millis(components, zone)
        except ValueError, OverflowError:
            return None

    def format_millis(self, millis: int) -> str:
        cycles, remainder = divmod(millis, _CYCLE_MILLIS)
        date_time = EPOCH + remainder * MILLISECOND
        return "".join(element.format(date_time, date_time.year + 400 * cycles) for element in self._elements)


def compile_format(name: str) -> EpochFormat | PatternFormat:
    if name in ("epoch_millis", "epoch_second"):
        return EpochFormat(1 if name == "epoch_millis" else 1000)
    # Elasticsearch 6 marked Java patterns with a leading 8, which is still accepted.
    name = _ALIASES.get(name, name.removeprefix("8"))
    if pattern := _NAMED_PATTERNS.get(name.removeprefix("strict_")):
        return PatternFormat(pattern, named=True, padded=name.startswith(("strict_", "basic_")))
    try:
        return PatternFormat(name)
    except (ValueError, re.error) as error:
        known_names = [
            *_NAMED_PATTERNS,
            *(f"strict_{named}" for named in _NAMED_PATTERNS),
            "epoch_millis",
            "epoch_second",
        ]
        cause = "its brackets do not pair up" if isinstance(error, re.error) else error
        raise InvalidRequest(
            f"invalid date format [{name}]{format_suggestion(name, known_names) or f': {cause}'}"
        ) from None


@lru_cache(maxsize=256)
def parse_zone(name: str) -> tzinfo:
    """`name` is an offset such as +08:00 or a zone name such as Asia/Shanghai."""
    if name in ("Z", "UTC", "GMT"):
        return UTC
    offset = _OFFSET.fullmatch(name)
    if offset and (utc_offset := timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))) <= timedelta(hours=18):
        return timezone(utc_offset if offset[1] == "+" else -utc_offset)
    try:
        if re.fullmatch(_ZONE, name, re.ASCII):
            return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        pass
    raise InvalidRequest(
        f"unknown time zone {brief(name)}; write an offset such as +08:00 or a name such as Asia/Tokyo"
    )


def _components_to_millis(components: dict[str, int], zone: tzinfo) -> int:
    get = components.get
    year = components["year"]
    cycles = 0 if 1 <= year <= 9999 else (year - 2000) // 400
    hour = get("hour", 0)
    if "clock_hour" in components:
        hour = components["clock_hour"] % 12 + get("half_day", 0) * 12
    day = (year - 400 * cycles, get("month", 1), get("day", 1))
    date_time = datetime(*day, hour, get("minute", 0), get("second", 0), tzinfo=zone)
    if not 1 <= get("day_of_year", 1) <= 365 + isleap(year) or get("weekday") not in (None, date_time.isoweekday()):
        raise ValueError
    date_time += timedelta(days=get("day_of_year", 1) - 1)
    return (date_time - EPOCH) // MILLISECOND + get("milli", 0) + cycles * _CYCLE_MILLIS


_NUMERIC_FIELDS: dict[str, tuple[str, Callable[[datetime], int]]] = {
    "M": ("month", lambda date_time: date_time.month),
    "d": ("day", lambda date_time: date_time.day),
    "D": ("day_of_year", lambda date_time: date_time.timetuple().tm_yday),
    "H": ("hour", lambda date_time: date_time.hour),
    "h": ("clock_hour", lambda date_time: date_time.hour % 12 or 12),
    "m": ("minute", lambda date_time: date_time.minute),
    "s": ("second", lambda date_time: date_time.second),
}


def _compile_element(token: str, named: bool, padded: bool) -> _PatternElement:
    """Named formats accept any number of fraction digits and, unless strict, numbers without leading zeros."""
    letter, width = token[0], len(token)
    if token in "[]":
        return _PatternElement("(?>(?:" if token == "[" else ")?)", lambda *_: "")
    if letter in "yuY":
        if width == 2:
            return _PatternElement(
                r"\d\d", lambda _, year: f"{year % 100:02}", "year", lambda digits: 2000 + int(digits)
            )
        return _PatternElement(r"-?\d{4}" if padded else r"-?\d{1,5}+", lambda _, year: _format_year(year), "year")
    if letter == "E" or (letter == "M" and width > 2):
        names = [name if width > 3 else name[:3] for name in (_WEEKDAYS if letter == "E" else _MONTHS).split()]
        return _compile_name_element(
            names, *(("weekday", datetime.isoweekday) if letter == "E" else _NUMERIC_FIELDS["M"])
        )
    if letter in _NUMERIC_FIELDS:
        field, get_number = _NUMERIC_FIELDS[letter]
        digits = rf"\d{{{width if padded else 1},{max(width, 3 if letter == 'D' else 2)}}}+"
        return _PatternElement(digits, lambda date_time, _: f"{get_number(date_time):0{width}}", field)
    if letter == "S":
        return _PatternElement(
            r"\d{1,9}+" if named else rf"\d{{{width}}}",
            lambda date_time, _: f"{date_time.microsecond:06}".ljust(width, "0")[:width],
            "milli",
            lambda digits: int(digits[:3].ljust(3, "0")),
        )
    if letter == "a":
        return _PatternElement(
            "[AP]M", lambda date_time, _: "AM" if date_time.hour < 12 else "PM", "half_day", ["AM", "PM"].index
        )
    if letter in "XxZzV":
        utc = {"Z": "+0000", "x": ("+00", "+0000", "+00:00")[min(width, 3) - 1]}.get(letter, "Z")
        return _PatternElement(f"(?>{_ZONE})", lambda *_: utc, "zone")
    if token == "'" or (letter.isascii() and letter.isalpha()):
        raise ValueError(f"[{letter}] is not a supported pattern letter; put literal text in single quotes")
    text = (token[1:-1].replace("''", "'") or "'") if letter == "'" else token
    return _PatternElement("[.,]" if named and text == "." else re.escape(text), lambda *_: text)


def _compile_name_element(names: list[str], field: str, get_number: Callable[[datetime], int]) -> _PatternElement:
    return _PatternElement(
        "|".join(names),
        lambda date_time, _: names[get_number(date_time) - 1],
        field,
        lambda name: names.index(name) + 1,
    )


def _format_year(year: int) -> str:
    return f"{year:04}" if 0 <= year <= 9999 else f"{year:+05}"
