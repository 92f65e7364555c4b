"""Hits in Elasticsearch's JSON form."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import asdict

from ..common import decode_json
from .response import Explanation, Hit, HitList, Json


def format_hit_list(
    hit_list: HitList,
    index: str | None = None,
    load_source: Callable[[bytes], Any] = decode_json,
    collapse_field: str | None = None,
) -> Json:
    """`load_source` converts a hit's `source_json` to its `_source`."""
    hits = [_format_hit(hit, index, load_source, collapse_field) for hit in hit_list.hits]
    return {
        "hits": {"total": {"value": hit_list.total, "relation": "eq"}, "max_score": hit_list.max_score, "hits": hits}
    }


def format_explanation(node: Explanation) -> Json:
    return {"value": node.value, "description": node.description, "details": [*map(format_explanation, node.details)]}


def _format_hit(hit: Hit, index: str | None, load_source: Callable[[bytes], Any], collapse_field: str | None) -> Json:
    entry: Json = {"_id": hit.id} if index is None else {"_index": index, "_id": hit.id}
    level = entry
    for position in hit.nested:
        level = level.setdefault("_nested", asdict(position))
    entry["_score"] = hit.score
    if hit.source_json is not None:
        entry["_source"] = load_source(hit.source_json)
    if collapse_field is not None:
        entry["fields"] = {collapse_field: [hit.collapse_key]}
    if hit.fields:
        entry["fields"] = entry.get("fields", {}) | hit.fields
    if hit.highlight:
        entry["highlight"] = hit.highlight
    if hit.sort:
        entry["sort"] = list(hit.sort)
    if hit.matched_queries:
        entry["matched_queries"] = list(hit.matched_queries)
    if hit.pinned:
        entry["_pinned"] = True
    if hit.ranking_profile:
        entry["_ranking_profile"] = hit.ranking_profile
    if hit.breakdown:
        entry["_breakdown"] = asdict(hit.breakdown)
    if hit.explanation:
        entry["_explanation"] = format_explanation(hit.explanation)
    if hit.inner_hits:
        entry["inner_hits"] = {name: format_hit_list(hits, index, load_source) for name, hits in hit.inner_hits.items()}
    return entry
