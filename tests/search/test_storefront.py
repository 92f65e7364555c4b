"""Sorting, facets, collapse and `_source`, by example."""

import pytest
from support.grpc_server import start_test_server

from alphafuse import Client
from alphafuse.common.errors import InvalidRequest

TYPES = {"brand": "keyword", "tags": "keyword", "price": "float", "sizes": "long", "at": "geo_point", "new": "boolean"}
PROPERTIES = {name: {"type": kind} for name, kind in TYPES.items()} | {
    "added": {"type": "date"},
    "name": {"type": "text", "fields": {"raw": {"type": "keyword"}}},
}
PRODUCTS = [
    {"_id": "a", "name": "desk fan", "brand": "Vento", "price": 19.99, "sizes": [3, 9, 9], "at": "0,1", "new": True},
    {"_id": "c", "name": "tower fan", "brand": "Aria", "price": 80, "tags": ["sale", "eco"], "at": "0,3", "new": False},
    {"_id": "b", "name": "fan", "brand": "Vento", "price": 19.99, "sizes": 5, "tags": "sale", "added": "2026-01-02"},
    {"_id": "d", "name": "fan heater", "maker": [{"name": "X", "city": "Oslo"}, {"city": "Rome"}], "at": "0,2"},
]


@pytest.fixture
def search(engine):
    engine.create_index("shop", {"mappings": {"properties": PROPERTIES}, "embedding": False})
    engine.upsert("shop", PRODUCTS)
    return lambda **body: engine.search("shop", body)


@pytest.mark.parametrize(
    ("sort", "expected"),
    [
        ("price", {"a": 19.99, "b": 19.99, "c": 80, "d": "Infinity"}),
        ({"price": "desc"}, {"c": 80, "a": 19.99, "b": 19.99, "d": "-Infinity"}),
        ({"price": {"missing": 50}}, {"a": 19.99, "b": 19.99, "d": 50, "c": 80}),
        ({"brand": {"order": "desc", "missing": "_first"}}, {"d": None, "a": "Vento", "b": "Vento", "c": "Aria"}),
        ({"brand": {"missing": "Other"}}, {"c": "Aria", "d": "Other", "a": "Vento", "b": "Vento"}),
        ("sizes", {"a": 3, "b": 5, "c": 2**63 - 1, "d": 2**63 - 1}),
        ({"sizes": {"mode": "avg", "missing": 6}}, {"b": 5, "c": 6, "d": 6, "a": 7}),
        ({"_id": "desc"}, {"d": "d", "c": "c", "b": "b", "a": "a"}),
        ({"later": {"unmapped_type": "keyword"}}, dict.fromkeys("acbd")),
    ],
)
def test_sort(search, sort, expected):
    hits = search(sort=sort).hits
    assert [(hit.id, *hit.sort, hit.score) for hit in hits] == [
        (*expected_hit, None) for expected_hit in expected.items()
    ]


def test_sort_by_distance(search):
    response = search(sort={"_geo_distance": {"at": "0,0", "unit": "km"}}, track_scores=True)
    assert [hit.id for hit in response.hits] == ["a", "d", "c", "b"]
    assert response.hits[0].sort[0] == pytest.approx(111.195, rel=1e-5)
    assert response.hits[0].score == response.max_score == 1


def test_a_cursor_need_not_be_a_value_that_any_document_has(search):
    assert [hit.id for hit in search(sort=["brand"], search_after=["B"]).hits] == ["a", "b", "d"]
    assert [hit.id for hit in search(sort=["added"], search_after=["2026-01-02"]).hits] == ["a", "c", "d"]


def test_collapse_keeps_top_hit_per_group_and_total(search):
    response = search(query={"match": {"name": "fan"}}, collapse={"field": "brand"})
    assert [(hit.id, hit.collapse_key) for hit in response.hits] == [("b", "Vento"), ("c", "Aria"), ("d", None)]
    assert response.total == 4


def build_terms_result(*buckets, other_count=0):
    return {"doc_count_error_upper_bound": 0, "sum_other_doc_count": other_count, "buckets": list(buckets)}


def build_bucket(key, count, **extra_fields):
    return {"key": key, "doc_count": count, **extra_fields}


@pytest.mark.parametrize(
    ("facet", "expected"),
    [
        ({"terms": {"field": "tags", "size": 1}}, build_terms_result(build_bucket("sale", 2), other_count=1)),
        (
            {"terms": {"field": "sizes", "missing": 5}},
            build_terms_result(build_bucket(5, 3), build_bucket(3, 1), build_bucket(9, 1)),
        ),
        (
            {"terms": {"field": "new"}},
            build_terms_result(build_bucket(0, 1, key_as_string="false"), build_bucket(1, 1, key_as_string="true")),
        ),
        (
            {"terms": {"field": "brand", "missing": "?", "size": 2}, "aggs": {"top": {"max": {"field": "sizes"}}}},
            build_terms_result(
                build_bucket("Vento", 2, top={"value": 9}), build_bucket("?", 1, top={"value": None}), other_count=1
            ),
        ),
        ({"terms": {"field": "unmapped"}}, build_terms_result()),
        (
            {"range": {"field": "sizes", "ranges": [{"from": 5, "to": 1e7}, {"to": 5, "key": "small"}]}},
            {"buckets": [build_bucket("small", 1, to=5), build_bucket("5.0-1.0E7", 2, **{"from": 5, "to": 1e7})]},
        ),
        (
            {"histogram": {"field": "price", "interval": 30}},
            {"buckets": [build_bucket(0, 2), build_bucket(30, 0), build_bucket(60, 1)]},
        ),
        ({"stats": {"field": "sizes"}}, {"count": 4, "min": 3, "max": 9, "avg": 6.5, "sum": 26}),
        ({"min": {"field": "added"}}, {"value": 1767312000000, "value_as_string": "2026-01-02T00:00:00.000Z"}),
        ({"filter": {"term": {"tags": "sale"}}}, {"doc_count": 2}),
    ],
)
def test_facets_ignore_the_post_filter(search, facet, expected):
    response = search(aggs={"it": facet}, post_filter={"term": {"brand": "Aria"}})
    assert (response.total, response.aggregations) == (1, {"it": expected})


def test_a_hybrid_range_facet_rounds_as_a_range_query_does(search):
    facet = {"range": {"field": "price", "ranges": [{"from": 19.99}]}}
    response = search(
        query={"hybrid": {"text": "fan"}}, aggs={"it": facet}, post_filter={"range": {"price": {"gte": 19.99}}}
    )
    assert response.aggregations["it"]["buckets"][0]["doc_count"] == response.total == 3


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (False, {}),
        ("na*", {"name": "fan heater"}),
        (["maker.name", "at"], {"maker": [{"name": "X"}], "at": "0,2"}),
        ({"includes": "maker", "excludes": "*.name"}, {"maker": [{"city": "Oslo"}, {"city": "Rome"}]}),
        ({"excludes": ["maker", "a*"]}, {"name": "fan heater"}),
    ],
)
def test_source_filtering(search, source, expected):
    assert search(query={"ids": {"values": ["d"]}}, _source=source).hits[0].source == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"sort": "name"}, r"\[name\] is text; use \[name.raw\]"),
        ({"sort": "prise"}, r"did you mean \[price\]"),
        ({"sort": {"brand": {"mode": "avg"}}}, "must be min or max"),
        ({"sort": {"_geo_distance": {"price": "0,0"}}}, "needs a geo_point field"),
        ({"sort": "price", "search_after": ["cheap"]}, r"\[cheap\] is not a number"),
        ({"sort": ["price"] * 65}, r"too many criteria in \[sort\]"),
        ({"highlight": {"fields": {"name": {}}, "pre_tags": "x" * 257}}, "characters in a highlight tag"),
        ({"collapse": {"field": "at"}}, r"\[collapse\] needs"),
        ({"aggs": {"it": {"stats": {"field": "brand"}}}}, r"\[aggs.it\] needs a number or date field"),
        ({"aggs": {"it": {"histogram": {"field": "price", "interval": 1e-9}}}}, r"widen its \[interval\]"),
        (
            {"aggs": {name: {"histogram": {"field": "price", "interval": 1e-3}} for name in "ab"}},
            "exceeds 65,536 buckets",
        ),
        ({"query": {"hybrid": {"text": "fan"}}, "aggs": {"it": {"terms": {"field": "brnd"}}}}, "did you mean"),
    ],
)
def test_invalid_option_error_names_the_cause(search, body, message):
    with pytest.raises(InvalidRequest, match=message):
        search(**body)


def test_an_empty_index_has_an_empty_page(engine):
    engine.create_index("new", {"mappings": {"properties": PROPERTIES}, "embedding": False})
    body = {"query": {"hybrid": {"text": "fan"}}, "sort": ["brand", "_id"], "search_after": ["a", "b"]}
    body |= {"collapse": {"field": "brand"}, "aggs": {"it": {"terms": {"field": "tags", "min_doc_count": 0}}}}
    response = engine.search("new", body | {"highlight": {"fields": {"*": {}}}})
    assert (response.total, response.hits, response.aggregations) == (0, [], {"it": build_terms_result()})


def test_full_page_round_trips_over_grpc(engine, search):
    engine.save_profile("shop", "main", {"curations": [{"query": "fan", "pinned": ["c"]}]}, default=True)
    sub_facets = {
        "sizes": {"stats": {"field": "sizes"}},
        "bands": {"range": {"field": "price", "ranges": [{"to": 50}]}},
    }
    body = {
        "query": {"hybrid": {"text": "fan"}},
        "sort": ["_score", "price", "sizes", "brand", "_id"],
        "collapse": {"field": "brand"},
        "aggs": {"brands": {"terms": {"field": "brand"}, "aggs": sub_facets}},
        "highlight": {"fields": {"name": {}}},
        "_source": ["name"],
    }
    with start_test_server(engine) as address, Client(address) as client:
        for cursor in ({}, *({"search_after": hit.sort} for hit in search(**body).hits)):
            remote, local = client.search("shop", body | cursor), search(**body | cursor)
            assert (remote.hits, remote.aggregations) == (local.hits, local.aggregations)


def test_missing_supplies_a_value_in_stats_and_histograms(engine):
    engine.create_index("few", {"embedding": False})
    engine.upsert("few", [{"_id": "1", "price": 30}, {"_id": "2"}])
    price = {"field": "price", "missing": 10.5}
    aggs = {"mean": {"avg": price}, "steps": {"histogram": price | {"interval": 20}}}
    assert engine.search("few", {"aggs": aggs}).aggregations == {
        "mean": {"value": 20.25},
        "steps": {"buckets": [{"key": 0, "doc_count": 1}, {"key": 20, "doc_count": 1}]},
    }


def test_highlight_tags_can_be_set_per_field(engine):
    engine.create_index("few", {"embedding": False})
    engine.upsert("few", [{"_id": "1", "name": "fan", "about": "fan"}])
    highlight = {"fields": {"name": {"pre_tags": ["<b>"], "post_tags": ["</b>"]}, "about": {}}}
    [hit] = engine.search("few", "fan", highlight=highlight).hits
    assert hit.highlight == {"name": ["<b>fan</b>"], "about": ["<em>fan</em>"]}
