"""Classifies and parses a cell's text as a blank, a boolean, a number, a date or text."""

import math
import re
import unicodedata
from datetime import date, datetime, timedelta
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple


class CellKind(Enum):
    BLANK = "blank"
    BOOLEAN = "boolean"
    NUMBER = "number"
    DIGITS = "digits"  # a number that is more likely a code: 00123, +4930123, 12E3
    MONEY = "money"
    MEASURE = "measure"  # a number with a unit
    DATE = "date"
    TEXT = "text"
    OBJECT = "object"

    __hash__ = object.__hash__  # Enum's __hash__ is written in Python, and kinds are counted for every cell.


class ParsedCell(NamedTuple):
    """`interpretations` maps each applicable format convention to a value, or has only the key `ANY_CONVENTION`."""

    kind: CellKind
    interpretations: dict[str, Any]
    unit: str = ""


ANY_CONVENTION = ""
DECIMAL_MARKS = ("point", "comma")
DATE_ORDERS = ("day-first", "month-first")
# What exporters write for a missing value. "None" and "NA" can be labels.
NULL_MARKERS = frozenset({"null", "NULL", "\\N", "NaN", "nan", "undefined"})

_TEXT_CELL = ParsedCell(CellKind.TEXT, {})
_MAX_PARSED_LENGTH = 48
# JavaScript: Tue Mar 05 2024 09:08:18 GMT+0100 (Central European Standard Time)
_ZONE_NAME = re.compile(r"(?<=GMT[-+]\d{4}) \([^()]+\)$")
_BLANKS = re.compile(r"|-+|[–—?/]|n/?a|n\.a\.|\\n|null|none|nil|nan|[-+]?inf(inity)?|#[a-z/0]+[!?]|#n/a|0000-00-00.*")
_TRUE = ["true", "yes", "y", "wahr", "ja", "tak", "prawda", "oui", "vrai", "sí", "да", "是"]
_FALSE = ["false", "no", "n", "falsch", "nein", "nie", "fałsz", "non", "faux", "нет", "否"]
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(\.\d\d?|\.\d{4,})?", re.ASCII)
_CURRENCY = (
    r"(?:[A-Z]{1,2} ?)?[$¢£¤¥\u20a0-\u20c0฿]|USD|EUR|GBP|JPY|CNY|RMB|INR|CAD|AUD|NZD|CHF|PLN|CZK|HUF|RON|"
    r"SEK|NOK|DKK|RUB|UAH|TRY|BRL|MXN|KRW|HKD|TWD|SGD|MYR|THB|IDR|VND|PHP|AED|SAR|ZAR|"
    r"(?i:rs\.?|rp\.?|kr\.?|zł|zl|kč|lei|euros?|руб\.?)|元|円|원"
)
CURRENCY = re.compile(_CURRENCY)
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<exponent>[eE][-+]?[0-9]{1,3})?(?:[.,]-|\.)?"
    rf" ?(?:(?P<after>{_CURRENCY})|(?P<unit>[%°]|[^\W\d_]{{1,7}}\.?))?"
)
_NUMBER_PATTERNS = {
    "point": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?"),
    "comma": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
}

_MONTHS = (
    "january januar janvier enero|february februar février febrero|march märz mrz mars marzo|april avril abril|"
    "may mai mayo|june juni juin junio|july juli juillet julio|august août agosto|september septembre septiembre|"
    "october oktober octobre octubre|november novembre noviembre|december dezember décembre diciembre"
)
_MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_MONTHS.split("|"), 1)
    for name in names.split()
    for length in (3, 4, None)
}
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d{1,9})?)?"
    r" ?(?P<half>[ap]m)? ?(?:(?:utc|gmt)(?=[-+]))?(?P<zone>z|utc|gmt|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATES = [
    re.compile(pattern + _TIME)
    for pattern in (
        r"(?P<year>[12]\d{3})(?:[-/.]|年 ?)(?P<month>\d\d?)(?:[-/.]|月 ?)(?P<day>\d\d?)日?",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>[12]\d{3}|(?<=\d\d\.\d\d\.)\d\d)",
        r"(?P<day>\d\d?)(?P<either>[-/])(?P<month>\d\d?)(?P=either)(?P<year>[12]\d{3}|(?<=/)\d\d)",
        _WEEKDAY + r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- ](?P<month>[^\W\d]{3,10})[.,]?[- ](?P<year>\d{4}|\d\d)",
        _WEEKDAY + r"(?P<month>[^\W\d]{3,10})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]


def parse_cell(value: Any) -> ParsedCell:
    if isinstance(value, str):
        if value.endswith(")") and len(value) < 3 * _MAX_PARSED_LENGTH:
            value = _ZONE_NAME.sub("", value)
        return _parse_text(value) if len(value) <= _MAX_PARSED_LENGTH else _TEXT_CELL
    if value is None:
        return ParsedCell(CellKind.BLANK, {})
    if isinstance(value, dict | list):
        return ParsedCell(CellKind.OBJECT, {})
    return ParsedCell(CellKind.BOOLEAN if isinstance(value, bool) else CellKind.NUMBER, {ANY_CONVENTION: value})


@lru_cache(maxsize=2**15)
def _parse_text(text: str) -> ParsedCell:
    if plain_number := _PLAIN_NUMBER.fullmatch(text):
        return ParsedCell(CellKind.NUMBER, {"point": float(text)} if plain_number[1] else {ANY_CONVENTION: int(text)})
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    text = text.strip()
    lowered = text.lower()
    if _BLANKS.fullmatch(lowered):
        return ParsedCell(CellKind.BLANK, {})
    if lowered in _BOOLEANS:
        return ParsedCell(CellKind.BOOLEAN, {ANY_CONVENTION: _BOOLEANS[lowered]})
    return _parse_date(lowered) or _parse_number(text) or _TEXT_CELL


def _build_cell(kind: CellKind, interpretations: dict[str, Any], unit: str = "") -> ParsedCell | None:
    values = list(interpretations.values())
    if len(values) == 2 and values[0] == values[1]:
        return ParsedCell(kind, {ANY_CONVENTION: values[0]}, unit)
    return ParsedCell(kind, interpretations, unit) if interpretations else None


def _parse_number(text: str) -> ParsedCell | None:
    amount = _AMOUNT.fullmatch(text)
    if amount is None:
        return None
    sign = "-" if "-" in (amount["sign"], amount["inner_sign"]) else ""
    exponent = amount["exponent"] or ""
    interpretations: dict[str, Any] = {}
    for mark, pattern in _NUMBER_PATTERNS.items():
        if match := pattern.fullmatch(amount["digits"]):
            integer_part = sign + re.sub(r"\D", "", match[1])
            number = float(f"{integer_part}.{match[2] or 0}{exponent}") if match[2] or exponent else int(integer_part)
            if math.isfinite(number):
                interpretations[mark] = number
    if amount["unit"]:
        return _build_cell(CellKind.MEASURE, interpretations, (amount["before"] or "") + amount["unit"].lower())
    if currency := amount["before"] or amount["after"]:
        return _build_cell(CellKind.MONEY, interpretations, currency)
    return _build_cell(
        CellKind.DIGITS if re.fullmatch(r"0\d+|\+[\d ]{7,}|\d{19,}|\d+E\d+", text) else CellKind.NUMBER, interpretations
    )


def _parse_date(text: str) -> ParsedCell | None:
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if match is None:
        return None
    parts = match.groupdict()
    day, month = (
        int(parts["day"]),
        int(parts["month"]) if parts["month"].isdigit() else _MONTH_NUMBERS.get(parts["month"], 0),
    )
    orders = (
        {"day-first": (month, day), "month-first": (day, month)}
        if "either" in parts
        else {ANY_CONVENTION: (month, day)}
    )
    return _build_cell(
        CellKind.DATE, {order: iso for order, pair in orders.items() if (iso := _format_iso_date(parts, *pair))}
    )


def _format_iso_date(parts: dict[str, Any], month: int, day: int) -> str | None:
    year = int(parts["year"])
    if year < 100:
        year += 1900 if year >= 69 else 2000
    try:
        if not parts["hour"]:
            return date(year, month, day).isoformat()
        hour = int(parts["hour"]) % 12 + 12 * (parts["half"] == "pm") if parts["half"] else int(parts["hour"])
        date_time = datetime(year, month, day, hour, int(parts["minute"]), int(parts["second"] or 0))
    except ValueError:
        return None
    zone = parts["zone"] or ""
    offset = "Z" if zone.isalpha() else zone and f"{zone[:3]}:{zone[3:].lstrip(':') or '00'}"
    return date_time.isoformat() + (parts["fraction"] or "") + offset


def parse_numeric_date(number: float) -> str | None:
    """Return the ISO date of a spreadsheet serial number (1954 to 2064) or of a number such as 20240315."""
    if 20_000 <= number <= 60_000:
        date_time = datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
        return date_time.isoformat().removesuffix("T00:00:00")
    if 19_000_000 < number < 21_000_000:
        return _format_iso_date({"year": number // 10_000, "hour": None}, int(number // 100 % 100), int(number % 100))
    return None
