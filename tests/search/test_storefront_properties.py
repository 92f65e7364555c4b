"""Property tests: pruning, sharding and pagination never change the results of a hybrid query."""

import random
from types import SimpleNamespace

import numpy as np
import orjson
import pytest
from support.opensearch import generate_catalogue
from support.pickling_shards import PicklingShards
from support.storefront_generator import StorefrontGenerator

from alphafuse.index.documents.batch import DocumentBatch, serialize_source
from alphafuse.index.schema.schema import Schema
from alphafuse.index.segments.segment import Segment
from alphafuse.index.snapshot import Snapshot
from alphafuse.query.parsing import parse_request
from alphafuse.retrievers import dense
from alphafuse.search.collecting.top_docs import TopDocsCollector
from alphafuse.search.hybrid import candidates, floor
from alphafuse.search.model_provider import ModelProvider
from alphafuse.search.phases import search
from alphafuse.search.shards import ShardExecutor

DOCUMENT_COUNT, DIMENSIONS = 2500, 8
TEXTS = ["laptop", "gaming laptop", "red mouse", "wireless laptops"]
PINNED, HIDDEN = ["7", "gone", "1200", "2499", "31", "7", "640"], ["31", *map(str, range(100, 400))]


class ShopFixture:
    """The same documents as one shard and as two."""

    def __init__(self):
        definition, documents = generate_catalogue(random.Random(0), DOCUMENT_COUNT)
        profile = {"curations": [{"query": "Gaming  LAPTOP", "pinned": PINNED, "hidden": HIDDEN}]}
        definition |= {"embedding": {"dimensions": DIMENSIONS}, "profiles": {"it": profile}, "default_profile": "it"}
        self.sources = {document["_id"]: serialize_source("", document) for document in documents}
        self.schema = DocumentBatch.parse_documents(
            Schema(definition), list(self.sources), list(self.sources.values())
        ).schema
        vectors = np.random.default_rng(0).normal(size=(DOCUMENT_COUNT, DIMENSIONS)).astype(np.float32)
        self.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        parts = [self.build_segment(np.arange(start, DOCUMENT_COUNT, 3)) for start in range(3)]
        self.single_shard = Snapshot(self.schema, 0, parts)
        self.two_shards = [Snapshot(self.schema, 0, parts[1:]), Snapshot(self.schema, 0, parts[:1])]

    def build_segment(self, ordinals):
        ids = list(map(str, ordinals))
        return Segment.from_batch(
            DocumentBatch.parse_documents(self.schema, ids, [self.sources[i] for i in ids]),
            ordinals,
            self.vectors[ordinals],
        )

    def search(self, body, *, split=False):
        return search(
            PicklingShards(self.two_shards) if split else ShardExecutor(self.single_shard),
            parse_request(body),
            ModelProvider(None),
        )


@pytest.fixture(scope="module")
def shop():
    return ShopFixture()


def generate_hybrid_query(rng, **options):
    query = {
        "text": rng.choice(TEXTS),
        "vector": [rng.gauss(0, 1) for _ in range(DIMENSIONS)],
        "fields": ["title", "description"],
        "alpha": rng.choice([0.1, 0.5, 0.9]),
        "min_lexical": 0,
        "depth": 20,
    }
    popularity = {"field_value_factor": {"field": "reviews", "modifier": "log2p"}}
    query_with_rules = {"function_score": {"query": {"hybrid": query | options}, "functions": [popularity]}}
    return rng.choice([{"hybrid": query | options}, query_with_rules])


def generate_requests(seed, count):
    """Half of them are sorted by score first, as pruning needs. Every sort ends in a tie-breaker."""
    rng = random.Random(seed)
    generator = StorefrontGenerator(rng)
    for _ in range(count):
        sort = [
            *rng.choice([[], ["_score"]]),
            *generator.generate_sort()[: rng.randint(0, 2)],
            rng.choice(["_id", "_doc"]),
        ]
        yield (
            rng,
            generator.generate_options()
            | {"query": generate_hybrid_query(rng), "sort": sort, "size": rng.choice([1, 4, 24])},
        )


def get_comparable_fields(response):
    return response.total, response.max_score, response.hits, response.aggregations


def build_next_page_body(body, response):
    """The cursor goes through JSON, as a client's does."""
    return body | {"from": 0, "search_after": orjson.loads(orjson.dumps(response.hits[-1].sort))}


def get_ids(response):
    return [hit.id for hit in response.hits]


@pytest.fixture
def cosine_counts(monkeypatch):
    """The number of cosines computed by each call, excluding those of the dense retriever."""
    counts = []

    def count_cosines(snapshot, query, docs):
        counts.append(len(docs))
        return dense.compute_cosines(snapshot, query, docs)

    for module in (candidates, floor):
        monkeypatch.setattr(module, "dense", SimpleNamespace(compute_cosines=count_cosines))
    return counts


def test_pruning_never_changes_a_response(shop, monkeypatch, cosine_counts):
    bodies = []
    for rng, body in generate_requests(1, 80):
        body |= {"aggs": {}, "sort": rng.choice([[], ["_score", "_doc"], body["sort"]])}
        response = shop.search(body)
        bodies += [body, build_next_page_body(body, response)] if body["sort"] and response.hits else [body]
    cosine_counts.clear()
    pruned, pruned_cosine_count = [get_comparable_fields(shop.search(body)) for body in bodies], sum(cosine_counts)
    cosine_counts.clear()
    monkeypatch.setattr(TopDocsCollector, "needs_exact_scores", True)
    assert [get_comparable_fields(shop.search(body)) for body in bodies] == pruned
    assert pruned_cosine_count < 0.7 * sum(cosine_counts)


def test_sorting_only_by_fields_computes_no_cosines(shop, cosine_counts):
    response = shop.search({"query": generate_hybrid_query(random.Random(0), text="laptop"), "sort": "price"})
    assert response.total > 1000 and not cosine_counts


def test_two_shards_match_one_shard(shop):
    for _, body in generate_requests(2, 80):
        single_shard_response = shop.search(body)
        assert get_comparable_fields(shop.search(body, split=True)) == get_comparable_fields(single_shard_response), (
            body
        )
        if single_shard_response.hits:
            body = build_next_page_body(body, single_shard_response) | {"aggs": {}}
            assert get_comparable_fields(shop.search(body, split=True)) == get_comparable_fields(shop.search(body)), (
                body
            )


def test_concatenated_pages_equal_one_long_page(shop):
    for _, body in generate_requests(3, 40):
        body |= {"from": 0, "aggs": {}}
        size, cursor = body["size"], body
        long_page = shop.search(body | {"size": 4 * size})
        for start in range(0, len(long_page.hits), size):
            by_offset, by_cursor = shop.search(body | {"from": start}), shop.search(cursor)
            assert by_offset.hits == by_cursor.hits == long_page.hits[start : start + size], body
            assert by_offset.total == by_cursor.total == long_page.total
            cursor = build_next_page_body(body, by_cursor)


def test_sorting_and_collapsing_agree_with_plain_python(shop):
    query = generate_hybrid_query(random.Random(4), text="laptop")
    all_hits = shop.search({"query": query, "size": DOCUMENT_COUNT}).hits
    expected = sorted(all_hits, key=lambda hit: (-hit.source["reviews"], -hit.score, hit.id))
    body = {"query": query, "sort": [{"reviews": "desc"}, "_score", "_id"], "size": 60}
    assert get_ids(shop.search(body)) == [hit.id for hit in expected[:60]]
    group_heads = {hit.source["reviews"]: hit for hit in reversed(all_hits)}.values()
    collapsed = shop.search({"query": query, "collapse": {"field": "reviews"}, "size": 100})
    assert get_ids(collapsed) == [hit.id for hit in all_hits if hit in group_heads]


def test_selecting_a_facet_value_returns_its_count(shop):
    rng = random.Random(5)
    ranges = [{"to": 2.3}, {"from": 2.3, "to": 4.1}, {"from": 4.1}]
    aggs = {"tags": {"terms": {"field": "tags"}}, "rating": {"range": {"field": "rating", "ranges": ranges}}}
    for _ in range(8):
        body = {
            "query": generate_hybrid_query(rng, min_lexical=0.8),
            "min_score": rng.choice([0, 0.3]),
            "aggs": aggs,
            "size": DOCUMENT_COUNT,
        }
        facets = shop.search(body).aggregations
        choices = [({"term": {"tags": bucket["key"]}}, bucket) for bucket in facets["tags"]["buckets"]]
        for bucket in facets["rating"]["buckets"]:
            choices.append(({"range": {"rating": {"gte": bucket.get("from"), "lt": bucket.get("to")}}}, bucket))
        for choice, bucket in choices:
            filtered_response = shop.search(body | {"post_filter": choice})
            assert filtered_response.total == len(filtered_response.hits) == bucket["doc_count"]
            assert filtered_response.aggregations == facets


def test_pinned_products_come_first_and_hidden_are_excluded(shop):
    options = {"text": " gaming laptop", "vector": [1] * DIMENSIONS, "fields": ["title"], "depth": 20}
    body = {"size": DOCUMENT_COUNT, "aggs": {"count": {"value_count": {"field": "price"}}}, "explain": True}
    curated = shop.search(body | {"query": {"hybrid": options}})
    unhidden = {"hybrid": options | {"filter": {"bool": {"must_not": {"ids": {"values": HIDDEN}}}}}}
    organic = {
        hit.id: hit.score
        for hit in shop.search({"query": unhidden, "ranking_profile": "", "size": DOCUMENT_COUNT}).hits
    }
    pins = ["7", "1200", "2499", "640"]
    assert not organic.keys() >= set(pins)
    assert get_ids(curated) == pins + [doc_id for doc_id in organic if doc_id not in pins]
    assert [hit.id for hit in curated.hits if hit.pinned] == pins
    assert all(hit.score == hit.explanation.value == organic.get(hit.id, 0) for hit in curated.hits)
    assert curated.total == curated.aggregations["count"]["value"] == len(curated.hits)

    without_first = {"bool": {"must_not": {"ids": {"values": ["7"]}}}}
    assert get_ids(shop.search({"query": {"hybrid": options | {"filter": without_first}}, "size": 3})) == pins[1:]
    assert get_ids(shop.search({"query": {"hybrid": options}, "post_filter": without_first, "size": 3})) == pins[1:]
    assert get_ids(shop.search({"query": {"hybrid": options}, "min_score": 5})) == pins
    by_price = shop.search({"query": {"hybrid": options}, "sort": "price", "size": DOCUMENT_COUNT})
    assert [hit.source["price"] for hit in by_price.hits] == sorted(hit.source["price"] for hit in curated.hits)
