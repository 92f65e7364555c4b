"""Infers each column's mapping from its profile, and the fields to search and to embed."""

import re
from collections.abc import Iterator
from enum import Enum
from statistics import fmean
from typing import Any

from ..analysis import PRODUCT_ANALYZERS
from ..index.schema import DEFAULT_MODEL, IGNORE_CASE_META
from . import column_names
from .cells import CellKind, parse_numeric_date
from .column_profile import ColumnProfile
from .language import estimate_word_count, is_non_english, select_analyzer
from .markup import strip_markup

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TITLE_BOOST = 3
# Marks a field whose malformed cells are skipped, so that a later export with similar cells is accepted.
LENIENT_META = {"malformed": "skip"}

_URL = re.compile(r"(?:https?:)?//|www\.|data:|\S+\.(?:jpe?g|png|gif|webp|svg|avif|pdf|html?)$", re.I)
_CODE = re.compile(r"(?=.*\d)[!-~]+|[A-Z\d][A-Z\d ./-]*\d[A-Z\d ./-]*")
ROUNDED_CODE = re.compile(r"\d[.,]\d+E\+\d\d")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_TIME_OF_DAY = re.compile(r"\d:\d\d:\d\d")
_MULTIPLIERS = {"k", "mn", "bn", "w", "千", "万", "亿"}
_EMBEDDED_ATTRIBUTES = (column_names.PEOPLE, column_names.VARIANT, column_names.TAG)
_MAX_KEYWORD_CHARACTERS = 8191  # Lucene's longest term, at four bytes a character


class ColumnRole(Enum):
    """The purpose of a string column. The embedded roles are listed in embedding order."""

    TITLE = "title"
    LABEL = "label"  # category or brand
    PROSE = "prose"
    ATTRIBUTE = "attribute"
    CODE = "code"
    HIDDEN = "hidden"  # for filters and display only


def get_numeric_kinds(column: ColumnProfile) -> tuple[CellKind, ...]:
    """Return the cell kinds that count as numbers. "500 g" does not if the column also has "1 kg" or a unitless 2."""
    has_single_unit = len(column.units) == 1 and not column.units & _MULTIPLIERS
    has_unitless_numbers = column.kind_counts[CellKind.NUMBER] and not (column.maximum[0] == 0 or "%" in column.units)
    return (
        CellKind.NUMBER,
        CellKind.DIGITS,
        CellKind.MONEY,
        *([CellKind.MEASURE] if has_single_unit and not has_unitless_numbers else []),
    )


def infer_value_mapping(column: ColumnProfile) -> dict[str, Any] | None:
    """Return the mapping of a non-string column, or None for a string column."""
    if column.is_opaque or 0 < column.compute_kind_ratio(CellKind.OBJECT) < 1:
        return {"type": "object", "enabled": False}
    if column.kind_counts[CellKind.OBJECT]:
        return {"type": "geo_point"} if _has_geo_points(column) else {"properties": {}}
    if not column.nonblank_count:
        return {"type": "double"} if column_names.is_money(column.path) else None
    if _has_booleans(column):
        return {"type": "boolean"}
    if _is_numeric_date_column(column):
        return {"type": "date"}
    date_ratio = column.compute_kind_ratio(CellKind.DATE)
    is_code = column_names.CODE.matches_last_word(column.name)
    if (date_ratio >= 0.5 and column.name in column_names.DATE) or (date_ratio == 1 and not is_code):
        return _build_lenient_mapping(column, "date", CellKind.DATE)
    return None if _has_barcodes(column) else _infer_number_mapping(column)


def _has_barcodes(column: ColumnProfile) -> bool:
    """By the column's name, or by the check digits of GTINs, which a random number has one time in ten."""
    if column_names.is_quantity(column.name) or not column.compute_kind_ratio(CellKind.NUMBER, CellKind.DIGITS):
        return False
    numbers = set(column.integer_sample)
    if column.name in column_names.BARCODE:
        return column.maximum[0] >= 10**6
    return len(numbers) >= 3 and sum(map(_is_gtin, numbers)) >= 0.9 * len(numbers)


def _is_gtin(number: int) -> bool:
    digits = [int(digit) for digit in reversed(str(abs(number)))]
    return 10**10 <= number < 10**14 and (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0


def _build_lenient_mapping(column: ColumnProfile, field_type: str, *kinds: CellKind) -> dict[str, Any]:
    return {"type": field_type} | ({"meta": dict(LENIENT_META)} if column.find_mismatch(*kinds) else {})


def _has_geo_points(column: ColumnProfile) -> bool:
    children = column.children
    if children.keys() != {"lat", "lon"}:
        return False
    return all(
        child.types - {type(None)} <= {int, float}
        and child.nonblank_count == column.nonblank_count
        and max(-child.minimum[0], child.maximum[0]) <= bound
        for child, bound in ((children["lat"], 90), (children["lon"], 180))
    )


def has_only_zeros_and_ones(column: ColumnProfile) -> bool:
    in_range = column.minimum[0] >= 0 and column.maximum[0] <= 1 and column.fraction_example is None
    return in_range and not column.has_ambiguous_cells


def _has_booleans(column: ColumnProfile) -> bool:
    has_flag_name = column.name in column_names.FLAG or column.name.endswith("?")
    if column.compute_kind_ratio(CellKind.BOOLEAN) == 1:
        # A column of only "No", or of "Y" and "N", may hold labels.
        words = {text.lower() for text in column.sample}
        has_boolean_words = column.max_length > 1 and (len(words) > 1 or words <= {"true", "false"})
        return has_flag_name or bool in column.types or (column.is_untyped and has_boolean_words)
    has_only_flags = column.compute_kind_ratio(CellKind.BOOLEAN, CellKind.NUMBER) == 1 and has_only_zeros_and_ones(
        column
    )
    return has_only_flags and (bool(column.kind_counts[CellKind.BOOLEAN]) or (has_flag_name and column.is_untyped))


def has_numeric_dates(column: ColumnProfile) -> bool:
    """Whether the numbers are all spreadsheet serials, or all like 20240315."""
    minimum, maximum = column.minimum[0], column.maximum[0]
    return column.is_untyped and all(map(parse_numeric_date, (minimum, maximum))) and maximum <= 3 * minimum


def _is_numeric_date_column(column: ColumnProfile) -> bool:
    has_date_name = (
        column.name in column_names.DATE
        and not column_names.is_quantity(column.name)
        and not column_names.CODE.matches_last_word(column.name)
    )
    return (
        has_date_name and column.compute_kind_ratio(CellKind.NUMBER, CellKind.DATE) == 1 and has_numeric_dates(column)
    )


def _infer_number_mapping(column: ColumnProfile) -> dict[str, Any] | None:
    kinds = get_numeric_kinds(column)
    has_native_numbers = bool(column.types & {int, float})
    name = column.name
    is_money = column_names.is_money(name) or (
        column_names.is_money(column.path) and name in ("amount", "value", "min", "max")
    )
    if is_money or column_names.is_quantity(name):
        is_numeric = column.compute_kind_ratio(*kinds) >= 0.5
    elif column_names.CODE.matches_last_word(name) or column_names.TITLE.find_exact_matches([name]):
        # Only JSON and frames can say that an id is a number. A SKU or a postcode is a string in any format.
        is_numeric = (
            column_names.split_name(name)[-1] == "id" and not column.is_untyped and not column.types & {str, bool}
        )
    elif column_names.LIST.matches_last_word(name) and str in column.types:
        is_numeric = False
    else:
        kinds = (CellKind.NUMBER, CellKind.MONEY)
        # Fractions are rarely labels, so a word among them is an error; "XL" among integer sizes is not.
        min_ratio = 0.9 if column.fraction_example or column.kind_counts[CellKind.MONEY] else 1
        is_numeric = column.compute_kind_ratio(*kinds) >= min_ratio and (
            column.is_untyped or has_native_numbers or bool(column.kind_counts[CellKind.MONEY])
        )
    if not is_numeric:
        return None
    is_measure = (name in column_names.MEASURE or column.has_ambiguous_cells) and name not in column_names.COUNT
    has_floats = column.fraction_example is not None or (float in column.types and not column.is_untyped)
    exceeds_long = max(-column.minimum[0], column.maximum[0]) >= 2**63
    needs_double = is_money or is_measure or has_floats or exceeds_long or column.kind_counts[CellKind.MONEY]
    return _build_lenient_mapping(column, "double" if needs_double else "long", *get_numeric_kinds(column))


def find_title_column(columns: list[ColumnProfile]) -> ColumnProfile | None:
    """Find the title column by its heading, or else take the first column of short, mostly distinct phrases."""
    text_columns = {
        column.path: column
        for column in columns
        if column.nonblank_count and not _has_urls(column) and column.is_searchable
    }
    top_level_paths = [path for path in text_columns if "." not in path]
    localized = [
        path for path in text_columns if column_names.TITLE.find_exact_matches(path.split(".")[:1])
    ]  # name.en, product.title
    nested = [
        path
        for path in text_columns
        if column_names.TITLE.find_exact_matches(path.split(".")[1:2]) and not _infer_role_from_name(text_columns[path])
    ]
    title_paths = [path for path in nested if path in localized or path.startswith(("fields.", "attributes."))]
    if matching_paths := column_names.TITLE.find_exact_matches(top_level_paths) or title_paths or localized:
        return text_columns[matching_paths[0]]
    phrase_columns = [
        column
        for column in map(text_columns.__getitem__, top_level_paths)
        if _infer_role_from_name(column) is None and list not in column.types and _compute_distinct_ratio(column) > 0.5
        if (1.5 <= _compute_mean_word_count(column) <= 25 and column.compute_kind_ratio(CellKind.TEXT) > 0.5)
        or column_names.TITLE.matches_last_word(column.name)
    ]
    return min(phrase_columns, key=lambda column: not column_names.TITLE.matches_last_word(column.name), default=None)


def infer_role(column: ColumnProfile) -> ColumnRole:
    if role := _infer_role_from_name(column):
        return role
    if _compute_mean_word_count(column) >= (
        4 if _compute_distinct_ratio(column) > 0.5 and list not in column.types else 12
    ):
        return ColumnRole.PROSE
    return ColumnRole.CODE if _has_codes(column) else ColumnRole.ATTRIBUTE


def _infer_role_from_name(column: ColumnProfile) -> ColumnRole | None:
    name = column.name
    subject = column.path if name in ("name", "value", "label", "title") else name  # brand.name is a brand
    if (
        not column.nonblank_count
        or not column.is_searchable
        or _has_urls(column)
        or _has_dates(column)
        or any(map(column_names.is_reference_name, column.path.split(".")))
        or (name in column_names.RELATION and _has_codes(column))
        or column_names.OPERATIONAL.matches_last_word(name)
        or column_names.is_money(name)
    ):
        return ColumnRole.HIDDEN
    if column_names.PROSE.matches_last_word(name):
        return ColumnRole.PROSE
    if (
        (subject in column_names.CATEGORY or subject in column_names.BRAND)
        and name not in column_names.OPERATIONAL
        and not _has_codes(column)
    ):
        return ColumnRole.LABEL
    if _is_code_column(column):
        # Short numbers would match the "4" of "tent for 4 people".
        short_numbers = column.compute_kind_ratio(CellKind.NUMBER) == 1 and column.maximum[0] < 10_000
        return ColumnRole.HIDDEN if short_numbers else ColumnRole.CODE
    is_operational = any(part in column_names.OPERATIONAL for part in column.path.split("."))  # shipping.service
    if is_operational or column.compute_kind_ratio(CellKind.BOOLEAN) == 1:
        return ColumnRole.HIDDEN
    return ColumnRole.ATTRIBUTE if any(subject in keywords for keywords in _EMBEDDED_ATTRIBUTES) else None


def get_string_column_warning(column: ColumnProfile) -> str | None:
    """Return a warning if the column is indexed as strings but probably holds prices or rounded codes."""
    if column_names.MONEY.matches_last_word(column.name) and (
        example := column.find_mismatch(*get_numeric_kinds(column))
    ):
        return f"{example} is not a number, nor is most of its column, so ranges and rules cannot use the column"
    if column_names.CODE.matches_last_word(column.name) and (
        code := next(filter(ROUNDED_CODE.fullmatch, column.sample), None)
    ):
        return f"column [{column.path}]: a spreadsheet has rounded codes such as [{code}]; export the column as text"
    return None


def _has_urls(column: ColumnProfile) -> bool:
    return 2 * sum(map(bool, map(_URL.match, column.sample))) > len(column.sample)


def _has_dates(column: ColumnProfile) -> bool:
    """Whether most strings are dates, in formats that the column's type cannot be inferred from."""
    has_date_name = column.name in column_names.DATE
    date_count = sum(
        len(text) < 80 and _YEAR.search(text) is not None and (has_date_name or _TIME_OF_DAY.search(text) is not None)
        for text in column.sample
    )
    return 2 * date_count > len(column.sample) or (
        column.compute_kind_ratio(CellKind.DATE) > 0.5 and not column_names.CODE.matches_last_word(column.name)
    )


def _is_code_column(column: ColumnProfile) -> bool:
    return column_names.CODE.matches_last_word(column.name) or _has_barcodes(column)


def _has_codes(column: ColumnProfile) -> bool:
    code_count = sum(len(text) < 64 and _CODE.fullmatch(text) is not None for text in column.sample)
    return 2 * code_count >= len(column.sample)


def _compute_mean_word_count(column: ColumnProfile) -> float:
    return fmean(estimate_word_count(text[:1000]) for text in column.sample or [""])


def _compute_distinct_ratio(column: ColumnProfile) -> float:
    return len(set(column.sample)) / max(len(column.sample), 1)


def infer_analyzer(roles: dict[ColumnProfile, ColumnRole], mapped_columns: list[ColumnProfile]) -> str:
    """Return one analyzer for all new text fields, since BM25F blends only fields that share one."""
    for column in mapped_columns:
        if (analyzer := (column.mapping or {}).get("analyzer", "")) in PRODUCT_ANALYZERS:
            return analyzer
    prose_columns = [column for column in roles if roles[column] in (ColumnRole.TITLE, ColumnRole.PROSE)]
    return select_analyzer([strip_markup(text[:2000]) for column in prose_columns for text in column.sample])


def build_text_mapping(column: ColumnProfile, role: ColumnRole, analyzer: str) -> dict[str, Any]:
    text = {"type": "text", "analyzer": analyzer}
    is_empty_prose = not column.nonblank_count and (
        column_names.PROSE.matches_last_word(column.name) or column_names.TITLE.matches_last_word(column.name)
    )
    if role in (ColumnRole.TITLE, ColumnRole.PROSE) or is_empty_prose:
        is_short = role is ColumnRole.TITLE or fmean(map(len, column.sample or [""])) <= 120
        return text | (
            {"fields": {"keyword": {"type": "keyword", "ignore_above": 256, "meta": dict(IGNORE_CASE_META)}}}
            if is_short
            else {}
        )
    keyword: dict[str, Any] = {"type": "keyword"} | (
        {"ignore_above": _MAX_KEYWORD_CHARACTERS} if column.max_length > 1000 else {}
    )
    if role is ColumnRole.LABEL or not (_is_code_column(column) or _has_urls(column)):
        keyword["meta"] = dict(IGNORE_CASE_META)  # Case is significant in ids and URLs.
    return keyword if role is ColumnRole.HIDDEN else keyword | {"fields": {"text": text}}


def iter_search_fields(roles: dict[ColumnProfile, ColumnRole]) -> Iterator[str]:
    for column, role in sorted(roles.items(), key=lambda pair: pair[1] is not ColumnRole.TITLE):
        if role is ColumnRole.TITLE:
            yield f"{column.path}^{TITLE_BOOST}"
        elif role is not ColumnRole.HIDDEN:
            yield column.path if role is ColumnRole.PROSE else f"{column.path}.text"


def infer_embedding(roles: dict[ColumnProfile, ColumnRole]) -> dict[str, Any] | bool:
    """The model may truncate the text, so short fields come first, then prose, then tags."""
    columns = [
        column
        for role in (ColumnRole.TITLE, ColumnRole.LABEL, ColumnRole.PROSE)
        for column in roles
        if roles[column] is role
    ]
    attributes = [column for column in roles if roles[column] is ColumnRole.ATTRIBUTE]
    embedded_attributes = [
        column for keywords in _EMBEDDED_ATTRIBUTES for column in attributes if column.name in keywords
    ]
    columns = list(dict.fromkeys(columns + embedded_attributes)) if columns else attributes
    if not columns:
        return False
    prose_columns = [column for column in columns if roles[column] in (ColumnRole.TITLE, ColumnRole.PROSE)] or columns
    texts = [strip_markup(text[:2000]) for column in prose_columns for text in column.sample]
    is_multilingual = is_non_english(
        texts, has_non_english_headings=bool(column_names.FOREIGN_TITLE.find_exact_matches([columns[0].name]))
    )
    return {
        "model": MULTILINGUAL_MODEL if is_multilingual else DEFAULT_MODEL,
        "fields": [column.path for column in columns],
    }
