import pytest
from support.logged_shop import create_shop

from alphafuse import InvalidRequest

FANS = {"term": {"category": "Fans"}}
PROFILE = {
    "hybrid": {"alpha": 0.9, "method": "rrf", "rerank": {"window": 5}},
    "rules": [{"field_value_factor": {"field": "price"}}],
    "curations": [
        {"category": {"category": "fans"}, "pinned": ["p1", "p5"], "hidden": ["p3"]},
        {"category": {"category": "Fans", "price": "10"}, "hidden": ["p0"]},
        {"query": "fan", "pinned": ["p0"]},
    ],
}


@pytest.fixture(params=[1, 2])
def shop(engine, request):
    create_shop(engine, number_of_shards=request.param)
    engine.save_profile("shop", "main", PROFILE, default=True)
    return engine


@pytest.mark.parametrize(
    "body",
    [
        {"query": {"hybrid": {"filter": FANS}}},
        {"query": {"bool": {"filter": [{"terms": {"category": ["Fans"]}}]}}, "ranking_profile": "main"},
        {"query": FANS, "ranking_profile": "main"},
    ],
)
def test_rules_and_curations_apply_with_no_text(shop, body):
    response = shop.search("shop", body | {"aggs": {"cheapest": {"max": {"field": "price"}}}, "explain": True})
    assert [(hit.id, hit.score, hit.pinned) for hit in response.hits] == [
        ("p1", 20, True),
        ("p2", 30, False),
        ("p0", 10, False),
    ]
    assert [hit.explanation.value for hit in response.hits] == [20, 30, 10]
    assert (response.total, response.ranking_profile, response.aggregations["cheapest"]["value"]) == (3, "main", 30)


def test_a_curation_applies_only_to_its_own_page(shop):
    def get_ids(body):
        return [hit.id for hit in shop.search("shop", body).hits]

    assert get_ids({"query": {"hybrid": {"filter": {"match_all": {}}}}}) == ["p5", "p4", "p3", "p2", "p1", "p0"]
    assert get_ids({"query": {"hybrid": {"filter": [FANS, {"term": {"price": 10}}]}}}) == []
    assert get_ids({"query": {"bool": {"filter": FANS}}}) == ["p0", "p1", "p2", "p3"]
    assert get_ids({"query": {"hybrid": {"text": "heater", "filter": FANS, "rerank": {"window": 0}}}}) == ["p3"]


def test_invalid_requests_name_the_cause(shop):
    with pytest.raises(InvalidRequest, match="only filters"):
        shop.search("shop", {"query": {"match": {"title": "fan"}}, "ranking_profile": "main"})
    with pytest.raises(InvalidRequest, match=r"either \[query\] or \[category\]"):
        shop.save_profile("shop", "other", {"curations": [{"pinned": ["p0"]}]})
