"""A nested filter with two facets on products with about four variants each, against OpenSearch."""

import random
from collections.abc import Iterator
from functools import partial

from .catalogues import KEYWORD_MAPPINGS, Catalogue, build_index, get_or_build_directory
from .lexical import NO_OPENSEARCH
from .peers.opensearch import OpenSearch
from .request_bodies import INDEX, Json, build_match_query
from .results import ResultRow, make_latency_rows
from .suite import Suite, start_server
from .timing import time_jobs

_COLORS = ("black", "white", "blue", "red", "grey", "green", "brown", "pink", "yellow", "purple", "orange", "beige")
_SIZES = ("XS", "S", "M", "L", "XL", "XXL")
_VARIANT_TYPES = {"sku": "keyword", "color": "keyword", "size": "keyword", "price": "double", "stock": "integer"}
_MAPPINGS = {
    "properties": KEYWORD_MAPPINGS["properties"]
    | {"variants": {"type": "nested", "properties": {name: {"type": kind} for name, kind in _VARIANT_TYPES.items()}}}
}


def benchmark_variants(suite: Suite) -> Iterator[ResultRow]:
    """A nested filter with two facets over gRPC, with about four variants for each product, against OpenSearch."""
    catalogue, iter_products = suite.medium, partial(_iter_products, suite.medium)
    definition = {"mappings": _MAPPINGS, "embedding": False}
    data_directory = get_or_build_directory(
        catalogue.directory / "variants", lambda directory: build_index(directory, definition, iter_products())
    )
    cases = {"A nested filter with two facets": False, "BM25 with a nested filter and two facets": True}
    if suite.opensearch is None:
        yield from (ResultRow(f"{name}, gRPC, {catalogue.label}", note=NO_OPENSEARCH) for name in cases)
        return
    peer = OpenSearch(suite.opensearch, f"variants-{catalogue.count}")
    peer.load_if_absent(catalogue, _MAPPINGS, iter_products)
    with start_server(data_directory) as server:

        def search_ours(body: Json) -> tuple[list[Json], Json]:
            response = server.client.search(INDEX, body)
            return [hit.source for hit in response.hits], response.aggregations

        for name, has_text in cases.items():
            bodies = [_build_body(text, has_text) for text in suite.queries]
            if not has_text:  # with a text, the two English analyzers can differ
                for body in bodies[:5]:
                    if search_ours(body)[1] != peer.fetch_response(body)["aggregations"]:
                        raise AssertionError(f"the facets differ from OpenSearch's for {body}")
            warm_up = [_build_body(text, has_text) for text in suite.warm_up_queries * 3]
            jobs = {"ours": search_ours, "OpenSearch": peer.fetch_response}
            times = time_jobs(jobs, bodies, warm_up, seconds=12, warm_up_seconds=8, block_size=10)
            yield from make_latency_rows(f"{name}, gRPC, {catalogue.label}", times, "OpenSearch", {50: 2})


def _iter_products(catalogue: Catalogue) -> Iterator[Json]:
    """The variants are synthetic: 1 to 7 for each product, with skewed colours."""
    rng, weights = random.Random(0), [1 / rank for rank in range(1, len(_COLORS) + 1)]
    for document in catalogue.iter_documents():
        variants = [
            {
                "sku": f"{document['_id']}-{index}",
                "color": color,
                "size": rng.choice(_SIZES),
                "price": round((document.get("price") or 500) * rng.uniform(0.9, 1.2), 2),
                "stock": max(rng.randint(-10, 30), 0),
            }
            for index, color in enumerate(rng.choices(_COLORS, weights, k=rng.randint(1, 7)))
        ]
        yield document | {"variants": variants}


def _build_body(text: str, has_text: bool) -> Json:
    """The price limit differs for each text, so neither engine can answer the whole filter from a cache."""
    rng = random.Random(text)
    conditions = [
        {"term": {"variants.color": rng.choice(_COLORS)}},
        {"terms": {"variants.size": rng.sample(_SIZES, 2)}},
        {"range": {"variants.stock": {"gt": 0}}},
        {"range": {"variants.price": {"lte": round(rng.uniform(500, 5000), 2)}}},
    ]
    variant_filter = {"nested": {"path": "variants", "query": {"bool": {"filter": conditions}}}}
    facets = {
        name: {"terms": {"field": f"variants.{name}", "size": 12}, "aggs": {"products": {"reverse_nested": {}}}}
        for name in ("color", "size")
    }
    return {
        "query": {"bool": {"must": [build_match_query(text)] if has_text else [], "filter": variant_filter}},
        "aggs": {"variants": {"nested": {"path": "variants"}, "aggs": facets}},
    }
