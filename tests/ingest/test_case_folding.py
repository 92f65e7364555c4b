"""Facets, sorts and term filters on inferred keywords ignore case. Explicit mappings do not."""

import random
from collections import Counter

import pandas as pd
import pytest

from alphafuse.ingest import load_catalogue

BRANDS = ["Nike", "NIKE", "Nike", "apple", "Zebra", None]


def load_brands(engine, shard_count=1, **options):
    frame = pd.DataFrame(
        {"sku": ["a", "A", "c", "d", "e", "f"], "name": [f"{brand} cap" for brand in BRANDS], "brand": BRANDS}
    )
    load_catalogue(engine, "shop", frame, model="none", settings={"number_of_shards": shard_count}, **options)


def get_buckets(engine, field, **terms):
    response = engine.search("shop", {"size": 0, "aggs": {"facet": {"terms": {"field": field, **terms}}}})
    return [(bucket["key"], bucket["doc_count"]) for bucket in response.aggregations["facet"]["buckets"]]


def search_ids(engine, **body):
    return [hit.id for hit in engine.search("shop", body).hits]


@pytest.mark.parametrize("shard_count", [1, 3])
def test_spellings_share_a_bucket_labelled_with_the_commonest(engine, shard_count):
    load_brands(engine, shard_count)
    assert get_buckets(engine, "brand", missing="N/A") == [("Nike", 3), ("apple", 1), ("N/A", 1), ("Zebra", 1)]
    for spelling in ("Nike", "NIKE", "nike"):
        assert sorted(search_ids(engine, query={"term": {"brand": spelling}})) == ["A", "a", "c"]
    engine.delete("shop", ["a", "c"])
    assert ("NIKE", 1) in get_buckets(engine, "brand")


@pytest.mark.parametrize("shard_count", [1, 3])
@pytest.mark.parametrize("field", ["brand", "name.keyword"])
def test_sort_and_search_after_ignore_case(engine, shard_count, field):
    load_brands(engine, shard_count)
    body = {"query": {"exists": {"field": "brand"}}, "sort": [field, "sku"]}
    assert search_ids(engine, **body) == ["d", "A", "a", "c", "e"]
    cursor = engine.search("shop", body | {"size": 2}).hits[-1].sort
    assert search_ids(engine, **body, search_after=list(cursor)) == ["a", "c", "e"]


def test_ids_prefixes_and_scripts_see_the_stored_spelling(engine):
    load_brands(engine)
    assert (
        search_ids(engine, query={"term": {"sku": "A"}})
        == search_ids(engine, query={"prefix": {"brand": "NI"}})
        == ["A"]
    )
    script = "doc['brand'].size() > 0 && doc['brand'].value == 'Zebra' ? 2 : 1"
    assert search_ids(engine, query={"function_score": {"script_score": {"script": script}}})[0] == "e"


def test_explicit_keyword_is_case_sensitive(engine):
    load_brands(engine, schema={"mappings": {"properties": {"brand": {"type": "keyword"}}}})
    assert get_buckets(engine, "brand") == [("Nike", 2), ("NIKE", 1), ("Zebra", 1), ("apple", 1)]
    assert search_ids(engine, query={"term": {"brand": "NIKE"}}) == ["A"]


@pytest.mark.parametrize("shard_count", [1, 2])
def test_multi_valued_facets_agree_with_a_reference(engine, shard_count):
    generator = random.Random(shard_count)
    spellings = [convert(word) for word in ("red", "blue", "öko", "xl") for convert in (str, str.upper, str.title)]
    tags = {f"p{index}": generator.sample(spellings, generator.randrange(1, 5)) for index in range(60)}
    frame = pd.DataFrame({"sku": list(tags), "name": "Cap", "tags": list(tags.values())})
    load_catalogue(engine, "shop", frame, model="none", settings={"number_of_shards": shard_count})
    for doc_id in generator.sample(sorted(tags), 5):
        tags[doc_id] = generator.sample(spellings, 2)
        engine.update("shop", [{"_id": doc_id, "tags": tags[doc_id]}])
    expected = Counter(tag for values in tags.values() for tag in set(map(str.lower, values)))
    facet = {"terms": {"field": "tags"}, "aggs": {"inner": {"filter": {"match_all": {}}}}}
    buckets = engine.search("shop", {"aggs": {"facet": facet}}).aggregations["facet"]["buckets"]
    assert {bucket["key"].lower(): bucket["doc_count"] for bucket in buckets} == expected
    for bucket in buckets:
        hit_count = len(search_ids(engine, query={"terms": {"tags": [bucket["key"]]}}, size=100))
        assert bucket["key"] in spellings and hit_count == bucket["doc_count"] == bucket["inner"]["doc_count"]
