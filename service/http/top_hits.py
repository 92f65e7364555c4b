"""Adds `_index` to the hits of `top_hits` aggregations, since the engine's search does not know the index's name."""

from collections.abc import Sequence

from ...query import Json
from ...query.request import AnyFacet, TopHitsFacet, iter_facets


def add_index_name(index: str, facets: Sequence[AnyFacet], parent_bucket: Json) -> None:
    for facet in facets:
        result = parent_bucket[facet.name]
        if isinstance(facet, TopHitsFacet):
            _add_to_hit_list(index, result)
        elif TopHitsFacet in map(type, iter_facets(facet.facets)):
            buckets = [result] if "doc_count" in result else result["buckets"]
            for bucket in buckets.values() if isinstance(buckets, dict) else buckets:
                add_index_name(index, facet.facets, bucket)


def _add_to_hit_list(index: str, hit_list: Json) -> None:
    for hit in hit_list["hits"]["hits"]:
        hit["_index"] = index
        for inner_hit_list in hit.get("inner_hits", {}).values():
            _add_to_hit_list(index, inner_hit_list)
