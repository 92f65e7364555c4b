"""Term-level queries: term, terms, range, exists, prefix, wildcard and geo_distance."""

import math
import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from ...common import InvalidRequest, check_deadline
from ...common.dates import resolve_date
from ...common.geo import parse_distance
from ...index.schema import FLOAT_TYPES, MAX_LONG, SPECIAL_TYPES, STRING_TYPES, Field, to_boolean, to_number, to_text
from ...query import Scalar, queries
from ...retrievers import (
    Bm25Clause,
    Bm25FieldParams,
    Bm25Plan,
    ConstantScorePlan,
    Filter,
    QueryPlan,
    ShardQuery,
    compute_idf,
    count_field_values,
    count_filter_matches,
    filters,
    iter_bm25_statistics,
)
from .context import BindContext

SCORED_TYPES = (*STRING_TYPES, "boolean")
_WILDCARD_TOKEN = re.compile(r"\\?.", re.DOTALL)
_LITERAL_RUN = re.compile(r"(\\.)|[^*?\\]+", re.DOTALL)


def build_term_plan(
    context: BindContext, field: Field, value: Scalar, boost: float, *, scoring: bool = True
) -> QueryPlan:
    """Strings and booleans score by BM25; numbers and dates score the boost."""
    if not scoring or field.type not in SCORED_TYPES:
        return ConstantScorePlan(build_terms_filter(context, field, (value,)), boost)
    term = to_text(value)
    idf = compute_idf(get_doc_freq(context, field, term), get_doc_count(context, field))
    return build_scored_term_plan(context, field, term, boost, idf)


def build_scored_term_plan(context: BindContext, field: Field, term: str, boost: float, idf: float) -> QueryPlan:
    if field.type == "text":
        return Bm25Plan((build_field_params(context, field),), (Bm25Clause((term,), boost, idf),))
    doc_count = get_doc_count(context, field)
    average_length = get_sum_total_term_freq(context, field) / doc_count if doc_count else 1.0
    saturation = (field.k1 + 1) / (1 + field.k1 * (1 - field.b + field.b / average_length))
    description = f"BM25 of [{field.name}] = [{term}]: boost {boost:g} × idf {idf:.7g} × tf {saturation:.7g}"
    return ConstantScorePlan(build_terms_filter(context, field, (term,)), boost * idf * saturation, description)


def iter_term_statistics(context: BindContext, field: Field, term: str) -> Iterator[ShardQuery]:
    """Yield what the scoring of `term` reads through the four functions below."""
    if field.type == "text":
        yield from iter_bm25_statistics((field.name,), [(term,)])
    elif field.type in SCORED_TYPES:
        yield from ((count_filter_matches, filters.ExistsFilter(field.name)), (count_field_values, field.name))
        for value in ("true", "false") if field.type == "boolean" else (term,):
            yield count_filter_matches, build_terms_filter(context, field, (value,))


def get_doc_freq(context: BindContext, field: Field, term: str) -> int:
    check_deadline()
    if field.type == "text":
        return context.statistics.get_doc_freq((field.name,), (term,))
    return context.statistics.count_matches(build_terms_filter(context, field, (term,)))


def get_doc_count(context: BindContext, field: Field) -> int:
    if field.type == "text":
        return context.statistics.get_doc_count((field.name,))
    return context.statistics.count_matches(filters.ExistsFilter(field.name))


def get_sum_total_term_freq(context: BindContext, field: Field) -> int:
    """Return the number of tokens in `field` over all documents. A keyword or boolean counts once per document."""
    if field.type == "boolean":
        return sum(get_doc_freq(context, field, term) for term in ("true", "false"))
    if field.type == "keyword":
        return sum(context.statistics.query_shards(count_field_values, field.name))
    return round(context.statistics.get_average_length(field.name) * get_doc_count(context, field))


def build_field_params(context: BindContext, field: Field) -> Bm25FieldParams:
    return Bm25FieldParams(field.name, 1.0, field.k1, field.b, context.statistics.get_average_length(field.name))


def build_terms_filter(context: BindContext, field: Field, values: tuple[Scalar, ...]) -> Filter:
    if field.type in STRING_TYPES:
        filter_type = filters.CaseInsensitiveTermsFilter if field.ignore_case else filters.StringTermsFilter
        return filter_type(field.name, tuple(map(field.normalize_text, map(to_text, values))))
    if not values:
        return filters.ConstantFilter(False)
    if field.type in ("scaled_float", "half_float"):  # unlike bounds, these are rounded as the stored values were
        values = tuple([float(field.round_to_precision(to_number(value))) for value in values])
    ranges = [
        _build_numeric_range_filter(context, field, queries.Range(field=field.name, gte=value, lte=value))
        for value in values
    ]
    if len(ranges) == 1:
        return ranges[0]
    if all(bounds.low >= bounds.high for bounds in ranges):
        return filters.TermsFilter(field.name, tuple(bounds.low for bounds in ranges if bounds.low == bounds.high))
    return filters.MultiRangeFilter(field.name, tuple(sorted((bounds.low, bounds.high) for bounds in ranges)))


def build_range_filter(context: BindContext, field: Field, query: queries.Range) -> Filter:
    if field.type not in STRING_TYPES:
        return _build_numeric_range_filter(context, field, query)
    low, high = (query.gte if query.gt is None else query.gt), (query.lte if query.lt is None else query.lt)
    if low is None and high is None:  # also true of a text without a single term
        return filters.ExistsFilter(field.name)
    low, high = (None if bound is None else field.normalize_text(to_text(bound)) for bound in (low, high))
    return filters.StringRangeFilter(field.name, low, high, query.gt is None, query.lt is None)


def build_exists_filter(context: BindContext, name: str) -> Filter:
    """An object exists if any of its fields does."""
    if name == "_id":
        return filters.MATCH_ALL
    fields = context.schema.match_fields(name) or context.schema.match_fields(f"{name}.*")
    if not fields and "*" not in name and name not in context.schema.dynamic_by_object:
        context.resolve_field(name, "[exists]")
    context.charge_terms(len(fields))
    field_filters = tuple(filters.ExistsFilter(field.name) for field in fields)
    return field_filters[0] if len(field_filters) == 1 else filters.UnionFilter(field_filters)


def build_pattern_filter(
    field: Field, value: str, *, wildcard: bool, suffix: str = "", ignore_case: bool = False
) -> Filter:
    """Match `value` followed by the wildcard pattern `suffix`. `*` and `?` in `value` are literal unless `wildcard`."""
    if field.type not in STRING_TYPES:
        raise InvalidRequest(f"[{field.name}] is a {field.type} field; patterns work only on keyword and text fields")
    if field.normalizer is not None:
        value = (
            _LITERAL_RUN.sub(lambda run: run[1] or field.normalize_text(run[0]), value)
            if wildcard
            else field.normalize_text(value)
        )
    tokens = [*(_WILDCARD_TOKEN.findall(value) if wildcard else (f"\\{character}" for character in value)), *suffix]
    prefix_length = next((index for index, token in enumerate(tokens) if token in ("*", "?")), len(tokens))
    prefix = "" if ignore_case else "".join(token[-1] for token in tokens[:prefix_length])
    if tokens[prefix_length:] == ["*"] and not ignore_case:
        return filters.StringPatternFilter(field.name, prefix)
    pieces = [""]
    for token in tokens:
        if token == "*":
            pieces.append("")
        else:
            pieces[-1] += "." if token == "?" else re.escape(token[-1])
    # An atomic group matches a piece's first occurrence only, which prevents exponential backtracking.
    pattern = pieces[0] + "".join(f"(?>.*?{piece})" for piece in pieces[1:-1])
    pattern += f".*{pieces[-1]}" if len(pieces) > 1 else ""
    literal_runs = (
        "".join(token[-1] for token in run)
        for is_wildcard, run in groupby(tokens, ("*", "?").__contains__)
        if not is_wildcard
    )
    required_substring = "" if ignore_case else max(literal_runs, key=len, default="")
    return filters.StringPatternFilter(
        field.name, prefix, ("(?sia)" if ignore_case else "(?s)") + pattern, required_substring
    )


def build_distance_filter(context: BindContext, query: queries.GeoDistance) -> Filter:
    field = context.schema.get_field(query.field, "[geo_distance]")
    if field.type != "geo_point":
        raise InvalidRequest(f"[geo_distance] needs a geo_point field, but [{field.name}] is {field.type}")
    metres = parse_distance(query.distance)
    if metres <= 0:
        raise InvalidRequest(f"[geo_distance.distance] must be above 0, not [{query.distance}]")
    return filters.GeoDistanceFilter(field.name, query.origin, metres)


def _build_numeric_range_filter(context: BindContext, field: Field, query: queries.Range) -> filters.RangeFilter:
    try:
        low = _resolve_inclusive_bound(
            context, field, query, query.gte if query.gt is None else query.gt, +1, query.gt is not None
        )
        high = _resolve_inclusive_bound(
            context, field, query, query.lte if query.lt is None else query.lt, -1, query.lt is not None
        )
    except InvalidRequest as error:
        raise InvalidRequest(f"bad value for the {field.type} field [{field.name}]: {error}") from None
    if field.type in FLOAT_TYPES:
        return filters.RangeFilter(field.name, low, high)
    if low > MAX_LONG or high < -MAX_LONG - 1:
        return filters.RangeFilter(field.name, 1, 0)
    return filters.RangeFilter(field.name, max(low, -MAX_LONG - 1), min(high, MAX_LONG))


def _resolve_inclusive_bound(
    context: BindContext, field: Field, query: queries.Range, value: Scalar | None, direction: int, exclusive: bool
) -> int | float:
    """Convert `value` to an inclusive bound. `direction` is +1 for a lower bound and -1 for an upper bound."""
    if field.type == "geo_point":
        raise InvalidRequest("use [geo_distance] to search it")
    if field.type in SPECIAL_TYPES:
        raise InvalidRequest(f"use [{'suggest' if field.type == 'completion' else 'knn'}] to search it")
    if value is None:
        return -direction * math.inf
    if field.type in FLOAT_TYPES:
        with np.errstate(over="ignore"):
            number = float((np.float32 if field.type in ("float", "half_float") else float)(to_number(value)))
        return math.nextafter(number, direction * math.inf) if exclusive else number
    if field.type == "date":
        formats, round_up = query.format or field.format, exclusive == (direction > 0)
        number = resolve_date(value, context.now, formats=formats, time_zone=query.time_zone, round_up=round_up)
    elif value == "":
        raise InvalidRequest("it cannot be empty")
    else:
        number = to_boolean(value) if field.type == "boolean" else to_number(value)
    rounded = math.ceil(number) if direction > 0 else math.floor(number)
    return rounded + direction if exclusive and rounded == number else rounded
