"""Aggregations, from Elasticsearch's shapes to typed results."""

from collections.abc import Iterable, Iterator

from ...proto import alphafuse_pb2 as pb
from ...query import Json
from ...query.request import AnyFacet, MetricFacet, SingleBucketFacet, TopHitsFacet
from .values import dump_json, encode_value

_METRIC_KEYS = (
    "count",
    "min",
    "max",
    "avg",
    "sum",
    "value",
    "sum_of_squares",
    "variance",
    "variance_sampling",
    "std_deviation",
    "std_deviation_sampling",
)


def convert_facet_results(facets: tuple[AnyFacet, ...], aggregations: Json) -> Json:
    """The fields of each facet's `FacetResult`, by name."""
    return {facet.name: _convert_facet_result(facet, aggregations[facet.name]) for facet in facets}


def _convert_facet_result(facet: AnyFacet, result: Json) -> Json:
    if isinstance(facet, TopHitsFacet):
        return {"top_hits": _convert_hit_list(result)}
    if isinstance(facet, MetricFacet):
        bounds = result.get("std_deviation_bounds", {})
        numbers = {key: result.get(key) for key in _METRIC_KEYS} | {
            f"{key}_bound": bounds.get(key) for key in ("upper", "lower")
        }
        return {key: float(number) if isinstance(number, str) else number for key, number in numbers.items()}
    if isinstance(facet, SingleBucketFacet):
        return {"buckets": [{"doc_count": result["doc_count"], "facets": convert_facet_results(facet.facets, result)}]}
    buckets = result["buckets"]
    if isinstance(buckets, dict):
        buckets = [{"key": key, **bucket} for key, bucket in buckets.items()]
    return {
        "buckets": [_convert_bucket(facet, bucket) for bucket in buckets],
        "sum_other_doc_count": result.get("sum_other_doc_count"),
    }


def _convert_bucket(facet: AnyFacet, bucket: Json) -> Json:
    sub_facets = convert_facet_results(facet.facets, bucket)
    bucket_fields = {
        key: bucket.get(key) for key in ("key_as_string", "doc_count", "from", "to") if key not in sub_facets
    }
    return {"key": encode_value(bucket["key"]), "facets": sub_facets, **bucket_fields}


def _convert_hit_list(result: Json) -> Json:
    hits = result["hits"]
    return {"total": hits["total"]["value"], "max_score": hits["max_score"], "hits": [*map(_convert_hit, hits["hits"])]}


def _convert_hit(hit: Json) -> Json:
    positions, level = [], hit
    while level := level.get("_nested"):
        positions.append({"field": level["field"], "offset": level["offset"]})
    return {
        "id": hit["_id"],
        "score": hit["_score"],
        "source_json": dump_json(hit["_source"]) if "_source" in hit else None,
        "sort": [*map(encode_value, hit.get("sort", ()))],
        "highlight": {field: {"fragments": fragments} for field, fragments in hit.get("highlight", {}).items()},
        "inner_hits": {name: _convert_hit_list(result) for name, result in hit.get("inner_hits", {}).items()},
        "nested": positions,
        "fields": {name: {"values": [*map(encode_value, values)]} for name, values in hit.get("fields", {}).items()},
        "matched_queries": hit.get("matched_queries", ()),
    }


def iter_hit_messages(hits: Iterable[pb.Hit], facets: Iterable[pb.FacetResult] = ()) -> Iterator[pb.Hit]:
    """Yield `hits`, the top hits of `facets`, and their inner hits, at any depth."""
    for hit in hits:
        yield hit
        for hit_list in hit.inner_hits.values():
            yield from iter_hit_messages(hit_list.hits)
    for facet in facets:
        sub_facets = (sub_facet for bucket in facet.buckets for sub_facet in bucket.facets.values())
        yield from iter_hit_messages(facet.top_hits.hits, sub_facets)
