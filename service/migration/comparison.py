"""Compares two search responses in Elasticsearch's JSON form."""

import math
from typing import Any

from ...query import Json
from ...query.request import SearchRequest

_IGNORED_KEYS = {
    *("_index", "_type", "_routing", "_ignored", "_shard", "_node", "_explanation"),
    *("max_score", "meta", "doc_count_error_upper_bound"),
}


def find_difference(actual: Any, expected: Any, path: str = "") -> str | None:
    """Describe the first path at which two JSON values differ by more than rounding error, or return None."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        if actual.keys() != expected.keys():
            extra_keys, missing_keys = list(actual.keys() - expected.keys()), list(expected.keys() - actual.keys())
            return f"{path}: extra keys {extra_keys}; missing {missing_keys}"
        differences = (find_difference(actual[key], expected[key], f"{path}.{key}") for key in actual)
        return next(filter(None, differences), None)
    if isinstance(actual, list) and isinstance(expected, list):
        if len(actual) != len(expected):
            return f"{path}: {len(actual)} items; expected {len(expected)}"
        pairs = enumerate(zip(actual, expected, strict=True))
        return next(filter(None, (find_difference(*pair, f"{path}[{index}]") for index, pair in pairs)), None)
    # A statistic that cancels to 0, such as a mean less two deviations, has a rounding error but no relative scale.
    tolerance = {"rel_tol": 1e-5, "abs_tol": 1e-12 if ".std_deviation_bounds." in path else 0.0}
    is_close = isinstance(actual, float) and isinstance(expected, float) and math.isclose(actual, expected, **tolerance)
    return None if actual == expected or is_close else f"{path}: actual {actual!s:.300}; expected {expected!s:.300}"


def compare_responses(request: SearchRequest, actual: Json, expected: Json, score_factor: float = 1.0) -> list[str]:
    """Return the first difference in each of the total, the ids, the scores, the hits' contents, and each aggregation
    and suggester. Tied hits may be in any order. The `expected` scores are first multiplied by `score_factor`.
    """
    actual, expected = _normalize_response(request, actual, 1.0), _normalize_response(request, expected, score_factor)
    if request.collapse:
        _align_collapsed_hits(actual["hits"]["hits"], expected["hits"]["hits"], request.collapse)
    _align_tied_hits(actual, expected, has_earlier_page=request.from_ > 0)
    actual_sections, expected_sections = _split_sections(actual), _split_sections(expected)
    if actual_sections["ids"] != expected_sections["ids"]:  # the hits at each rank are then unrelated
        del expected_sections["scores"], expected_sections["hits"]
    differences = (find_difference(actual_sections.get(name), value, name) for name, value in expected_sections.items())
    return list(filter(None, differences))


def _split_sections(response: Json) -> Json:
    hits = response["hits"]["hits"]
    return {
        "total": response["hits"]["total"],
        "ids": [hit.get("_id") for hit in hits],
        "scores": [hit.get("_score") for hit in hits],
        "hits": [{key: value for key, value in hit.items() if key != "_score"} for hit in hits],
    } | {f"{key}.{name}": value for key in ("aggregations", "suggest") for name, value in response.get(key, {}).items()}


def _normalize_response(request: SearchRequest, response: Json, score_factor: float) -> Json:
    response = _normalize_value(response, score_factor)
    sort_fields = [sort.field for sort in request.sort]
    for hit in response["hits"]["hits"]:
        if "_none_" in request.stored_fields:  # alphafuse still returns the id
            hit["_id"] = hit.get("fields", {}).get("_id", [None])[0]
        # A `_doc` value is specific to each engine, and a sort by `_score` alone may return no values.
        values = hit.pop("sort", [])
        if sort_fields not in ([], ["_score"]):
            pairs = zip(sort_fields, values, strict=False)
            hit["sort"] = [value * score_factor if key == "_score" else value for key, value in pairs if key != "_doc"]
    return response


def _normalize_value(value: Any, score_factor: float) -> Any:
    """Return a copy without metadata. Documents are left as they are."""
    if isinstance(value, list):
        return [_normalize_value(item, score_factor) for item in value]
    if not isinstance(value, dict):
        return value
    normalized = {
        key: item if key in ("_source", "fields", "highlight") else _normalize_value(item, score_factor)
        for key, item in value.items()
        # An aggregation may have the name of a metadata key.
        if key not in _IGNORED_KEYS or (isinstance(item, dict) and item and key != "_explanation")
    }
    if _is_hit_list(value) and isinstance(value["total"], dict):
        normalized["total"] = value["total"]["value"]
    if isinstance(value.get("matched_queries"), list):  # their order is not defined
        normalized["matched_queries"] = sorted(value["matched_queries"])
    if isinstance(value.get("_score"), float):
        normalized["_score"] = value["_score"] * score_factor
    if "_score" in value:  # alphafuse reports a missing collapse value as null
        normalized["fields"] = {name: item for name, item in value.get("fields", {}).items() if item != [None]}
    return normalized


def _is_hit_list(value: Json) -> bool:
    return isinstance(value.get("hits"), list) and "total" in value


def _align_collapsed_hits(actual: list[Json], expected: list[Json], field: str) -> None:
    """Any of a group's tied best documents may represent it."""
    expected_by_group = {repr(hit.get("fields", {}).get(field)): hit for hit in expected}
    for index, hit in enumerate(actual):
        counterpart = expected_by_group.get(repr(hit.get("fields", {}).get(field)))
        if counterpart and counterpart.get("_id") != hit.get("_id") and _is_tie(hit, counterpart):
            actual[index] = counterpart


def _align_tied_hits(actual: Any, expected: Any, has_earlier_page: bool = False) -> None:
    """Reorder the tied hits in each list of `actual` as they are in `expected`."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        if _is_hit_list(actual) and _is_hit_list(expected) and len(actual["hits"]) == len(expected["hits"]):
            has_later_page = expected["total"] > len(expected["hits"])
            actual["hits"] = _align_page(actual["hits"], expected["hits"], has_earlier_page, has_later_page)
        for key in actual.keys() & expected.keys() - {"_source"}:
            _align_tied_hits(actual[key], expected[key], has_earlier_page and key == "hits")
    elif isinstance(actual, list) and isinstance(expected, list):
        for pair in zip(actual, expected, strict=False):
            _align_tied_hits(*pair)


def _align_page(actual: list[Json], expected: list[Json], has_earlier_page: bool, has_later_page: bool) -> list[Json]:
    """A tie that crosses the page's boundary may put other hits on the page, so only its rank is compared."""
    if not all(map(_is_tie, actual, expected, strict=True)):
        return actual
    actual_by_key = {_get_hit_key(hit): hit for hit in actual}
    boundary_hits = [*expected[:has_earlier_page], *(expected[-1:] if has_later_page else ())]
    aligned = []
    for hit in expected:
        if (counterpart := actual_by_key.get(_get_hit_key(hit))) is not None and _is_tie(counterpart, hit):
            aligned.append(counterpart)
        elif counterpart is None and any(_is_tie(hit, boundary_hit) for boundary_hit in boundary_hits):
            aligned.append(hit)
        else:
            return actual
    return aligned


def _get_hit_key(hit: Json) -> str:
    return repr((hit.get("_id"), hit.get("_nested")))


def _is_tie(first: Json, second: Json) -> bool:
    key = "sort" if "sort" in first and "sort" in second else "_score"
    return find_difference(first.get(key), second.get(key)) is None
