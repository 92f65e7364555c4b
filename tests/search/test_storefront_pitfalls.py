"""Regression tests for pagination and facet bugs reported against other hybrid search engines."""

import math

import pytest

DEFINITION = {
    "mappings": {"properties": {"name": {"type": "text", "analyzer": "product"}, "kind": {"type": "keyword"}}},
    "embedding": {"dimensions": 2},
}
KIND_FACET = {"kinds": {"terms": {"field": "kind"}}}


def make_product(doc_id, name, kind, angle):
    return {"_id": str(doc_id), "name": name, "kind": kind, "_vector": [math.cos(angle), math.sin(angle)]}


@pytest.fixture
def shop(engine):
    def create_index(products):
        engine.create_index("shop", DEFINITION)
        engine.upsert("shop", products)
        return lambda text, hybrid=(), **body: engine.search(
            "shop", {"query": {"hybrid": {"text": text, "vector": [1, 0], **dict(hybrid)}}, **body}
        )

    return create_index


def get_facet_counts(response):
    return {bucket["key"]: bucket["doc_count"] for bucket in response.aggregations["kinds"]["buckets"]}


def test_size_and_from_change_no_order_score_or_total(shop):
    search = shop([make_product(n, "lamp " + "shade " * (n % 3), "lamp", n * 7 % 1000 / 400) for n in range(1000)])
    all_results = search("lamp", size=1000)
    assert all_results.total == len(all_results.hits) == 1000
    for start, size in [(0, 3), (0, 10), (0, 100), (161, 10)]:
        page = search("lamp", size=size, **{"from": start})
        assert (page.total, page.hits) == (1000, all_results.hits[start : start + size])


@pytest.mark.parametrize("last", ["_id", "_doc"])
def test_pagination_skips_no_tied_document(shop, last):
    search = shop([make_product(number, "lamp", "lamp", 0) for number in range(60)])
    by_offset = [hit for start in range(0, 60, 5) for hit in search("lamp", size=5, **{"from": start}).hits]
    assert by_offset == search("lamp", size=60).hits
    paged_hits, cursor = [], {}
    while hits := search("lamp", size=5, sort=["_score", last], **cursor).hits:
        paged_hits, cursor = paged_hits + hits, {"search_after": hits[-1].sort}
    assert [hit.id for hit in paged_hits] == sorted(map(str, range(60)), key=str if last == "_id" else int)


def test_facets_cover_the_matches_and_respect_min_score(shop):
    kettles = [make_product(number, "kettle", "kettle", 0) for number in range(10)]
    search = shop(kettles + [make_product(number, "sofa", "sofa", number / 400) for number in range(10, 1000)])
    assert get_facet_counts(search("kettle", {"alpha": 0.1}, aggs=KIND_FACET)) == {"kettle": 10, "sofa": 90}
    assert get_facet_counts(search("kettle", {"alpha": 0.1}, aggs=KIND_FACET, min_score=0.5)) == {"kettle": 10}
    dense_only = search("kettle", {"alpha": 0.1}, post_filter={"term": {"kind": "sofa"}}, size=100)
    assert dense_only.total == len(dense_only.hits) == 90


def test_common_word_does_not_inflate_facets_or_sorts(shop):
    tents = [make_product(number, "tent for 4 people", "tent", number / 1000) for number in range(120)]
    search = shop(tents + [make_product(number, "4 port hub", "hub", 2) for number in range(120, 2000)])
    response = search("tent for 4 people", aggs=KIND_FACET, sort="kind")
    assert get_facet_counts(response) == {"tent": 120}
    assert {hit.source["kind"] for hit in response.hits} == {"tent"}
