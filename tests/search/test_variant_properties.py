"""Property tests on hybrid queries over variants, against a plain reference, while the variants change."""

import random

import pytest
from support.opensearch import generate_text
from support.partial_reads import force_partial_reads

from alphafuse import Engine
from alphafuse.retrievers import plan
from alphafuse.retrievers.nested import NestedPlan

PRODUCT_COUNT, DIMENSIONS = 300, 4
OPTIONS = {"color": ["red", "blue", "green", "black"], "size": ["S", "M", "XL"], "stock": [0, 5, 10]}
TYPES = {"color": "keyword", "size": "keyword", "stock": "integer"}
VARIANTS = {"type": "nested", "properties": {name: {"type": kind} for name, kind in TYPES.items()}}
MAPPINGS = {"properties": {"title": {"type": "text"}, "family": {"type": "integer"}, "variants": VARIANTS}}


class ChangingShop:
    def __init__(self, engine, shard_count):
        self.engine, self.rng, self.variants = engine, random.Random(shard_count), {}
        profile = {"curations": [{"query": "laptop", "pinned": ["7", "8"]}]}
        definition = {"mappings": MAPPINGS, "embedding": {"dimensions": DIMENSIONS}, "profiles": {"main": profile}}
        engine.create_index(
            "shop", definition | {"default_profile": "main", "settings": {"number_of_shards": shard_count}}
        )
        self.add_products(map(str, range(PRODUCT_COUNT)))

    def generate_vector(self):
        return [self.rng.gauss(0, 1) for _ in range(DIMENSIONS)]

    def generate_variants(self, count):
        return [{name: self.rng.choice(values) for name, values in OPTIONS.items()} for _ in range(count)]

    def add_products(self, ids):
        added = {doc_id: self.generate_variants(self.rng.randint(0, 5)) for doc_id in ids}
        documents = [
            {"_id": doc_id, "title": generate_text(self.rng, 5), "family": int(doc_id) % 20, "variants": variants}
            for doc_id, variants in added.items()
        ]
        self.engine.upsert("shop", [document | {"_vector": self.generate_vector()} for document in documents])
        self.variants |= added

    def change_products(self):
        """Patches some variants, changes the number of others, and deletes and adds products."""
        deleted_id, *ids = self.rng.sample(sorted(self.variants), 9)
        counts = [len(self.variants[doc_id]) if self.rng.random() < 0.9 else self.rng.randint(0, 5) for doc_id in ids]
        changed = dict(zip(ids, map(self.generate_variants, counts), strict=True))
        self.engine.update("shop", [{"_id": doc_id, "variants": variants} for doc_id, variants in changed.items()])
        self.variants |= changed
        if self.rng.random() < 0.3:
            self.engine.delete("shop", [deleted_id])
            del self.variants[deleted_id]
            self.add_products([str(self.rng.randrange(2 * PRODUCT_COUNT))])
        if self.rng.random() < 0.15:
            self.rng.choice(self.engine.get_index("shop").shards).maintenance.run_cycle(idle=True)

    def generate_hybrid(self):
        text = self.rng.choice(["laptop", "gaming laptop", "red mouse"])
        return {"text": text, "vector": self.generate_vector(), "depth": 20}

    def generate_selection(self, count):
        return {name: self.rng.choice(OPTIONS[name]) for name in self.rng.sample(sorted(OPTIONS), count)}

    def find_offsets(self, doc_id, selection):
        return [offset for offset, variant in enumerate(self.variants[doc_id]) if selection.items() <= variant.items()]

    def search(self, hybrid, **body):
        return self.engine.search("shop", {"query": {"hybrid": hybrid}, "size": 2 * PRODUCT_COUNT, **body})


@pytest.fixture(scope="module", params=[1, 3], ids=["one shard", "three shards"])
def shop(request, tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("variants")) as engine:
        yield ChangingShop(engine, request.param)


def build_conditions(selection):
    """The stock is a range, which is evaluated differently after selective conditions."""
    clauses = [
        {"range": {"variants.stock": {"gte": value - 1, "lte": value + 1}}}
        if name == "stock"
        else {"term": {f"variants.{name}": value}}
        for name, value in selection.items()
    ]
    return {"bool": {"filter": clauses}}


def build_filter(selection, **options):
    return {"nested": {"path": "variants", "query": build_conditions(selection), **options}}


def test_a_filter_needs_one_variant_to_meet_all_its_conditions(shop):
    for _ in range(20):
        shop.change_products()
        hybrid, selection = shop.generate_hybrid(), shop.generate_selection(shop.rng.randint(2, 3))
        ids = [doc_id for doc_id in shop.variants if shop.find_offsets(doc_id, selection)]
        hits = shop.search(hybrid | {"filter": build_filter(selection, inner_hits={"size": 5})}).hits
        expected_hits = shop.search(hybrid | {"filter": {"ids": {"values": ids}}}).hits
        assert hits and [(hit.id, hit.score) for hit in hits] == [(hit.id, hit.score) for hit in expected_hits]
        for hit in hits:
            variants = [(variant.nested[0].offset, variant.source) for variant in hit.inner_hits["variants"].hits]
            assert variants == [
                (offset, shop.variants[hit.id][offset]) for offset in shop.find_offsets(hit.id, selection)
            ]


def test_choosing_a_facet_value_returns_as_many_products_as_its_count(shop):
    for _ in range(20):
        shop.change_products()
        hybrid, selection = shop.generate_hybrid(), shop.generate_selection(shop.rng.randint(1, 3))
        name, _ = selection.popitem()
        values = {"terms": {"field": f"variants.{name}"}, "aggs": {"products": {"reverse_nested": {}}}}
        selected = {"filter": build_conditions(selection), "aggs": {"values": values}}
        aggregations = {"variants": {"nested": {"path": "variants"}, "aggs": {"selected": selected}}}
        response = shop.search(hybrid, post_filter=build_filter(selection), aggs=aggregations, size=3)
        buckets = response.aggregations["variants"]["selected"]["values"]["buckets"]
        assert buckets
        for bucket in buckets:
            choice = selection | {name: bucket["key"]}
            hits = shop.search(hybrid, post_filter=build_filter(choice)).hits
            assert len(hits) == bucket["products"]["doc_count"]
            assert sum(len(shop.find_offsets(hit.id, choice)) for hit in hits) == bucket["doc_count"]


@pytest.mark.parametrize("is_partial", [False, True], ids=["masks", "partial reads"])
def test_nested_clauses_restrict_the_matches_of_a_text(shop, monkeypatch, is_partial):
    if is_partial:
        force_partial_reads(monkeypatch)
    for _ in range(30):
        shop.change_products()
        required, excluded, selected = (shop.generate_selection(shop.rng.randint(1, 2)) for _ in range(3))
        text = {"match": {"title": shop.generate_hybrid()["text"]}}
        text = shop.rng.choice([text, {"function_score": {"query": text, "weight": 2}}])
        clauses = {"must": [], "filter": [], "must_not": [build_filter(excluded)]}
        clauses[shop.rng.choice(["must", "filter"])].append(build_filter(required, inner_hits={"size": 5}))
        clauses["must"].append(text)
        stock = {"mode": "sum", "nested": {"path": "variants", "filter": build_conditions(selected)}}
        facet = {"nested": {"path": "variants"}, "aggs": {"selected": {"filter": build_conditions(selected)}}}
        body = {"post_filter": build_filter(selected), "sort": [{"variants.stock": stock}], "aggs": {"variants": facet}}
        response = shop.search(None, query={"bool": clauses}, track_scores=True, **body)

        scores = {
            hit.id: hit.score
            for hit in shop.search(None, query=text).hits
            if shop.find_offsets(hit.id, required) and not shop.find_offsets(hit.id, excluded)
        }
        offsets = {doc_id: shop.find_offsets(doc_id, selected) for doc_id in scores}
        assert response.aggregations["variants"]["selected"]["doc_count"] == sum(map(len, offsets.values()))
        assert {hit.id for hit in response.hits} == {doc_id for doc_id in scores if offsets[doc_id]}
        for hit in response.hits:
            assert hit.score == scores[hit.id]
            assert list(hit.sort) == [sum(shop.variants[hit.id][offset]["stock"] for offset in offsets[hit.id])]
            inner_offsets = [variant.nested[0].offset for variant in hit.inner_hits["variants"].hits]
            assert inner_offsets == shop.find_offsets(hit.id, required)


def test_only_a_recurring_filter_is_evaluated_on_all_variants(engine, monkeypatch):
    engine.create_index("shop", {"mappings": MAPPINGS, "embedding": False})
    titles = ["fan", *["lamp"] * 99]
    engine.upsert("shop", [{"_id": str(n), "title": title, "variants": {"stock": 5}} for n, title in enumerate(titles)])
    computed_plans, compute_mask = [], NestedPlan.compute_mask
    monkeypatch.setattr(plan, "_MIN_COUNTED_READS", 1)
    monkeypatch.setattr(NestedPlan, "compute_mask", lambda *args: computed_plans.append(args[0]) or compute_mask(*args))
    body = {"query": {"bool": {"must": {"match": {"title": "fan"}}, "filter": build_filter({"stock": 5})}}}
    assert (engine.search("shop", body).total, len(computed_plans)) == (1, 0)
    assert ({engine.search("shop", body).total for _ in range(20)}, len(computed_plans)) == ({1}, 1)


def test_a_rule_with_a_nested_filter_follows_updates(shop):
    hybrid, selection = shop.generate_hybrid(), {"color": "red", "stock": 5}
    rule = {"filter": build_filter(selection), "weight": 2}
    query = {"function_score": {"query": {"hybrid": hybrid}, "functions": [rule], "boost_mode": "replace"}}
    for _ in range(20):
        shop.change_products()
        hits = [hit for hit in shop.search(hybrid, query=query).hits if not hit.pinned]
        assert hits and all(hit.score == 1 + bool(shop.find_offsets(hit.id, selection)) for hit in hits)


def test_group_hits_have_their_exact_scores(shop):
    """A page of one hit would otherwise let the other matches keep upper bounds of their scores."""
    for _ in range(10):
        hybrid = shop.generate_hybrid()
        by_family = {}
        for hit in sorted(shop.search(hybrid).hits, key=lambda hit: -hit.score):
            by_family.setdefault(hit.source["family"], []).append(hit.score)
        families = {"terms": {"field": "family", "size": 20}, "aggs": {"best": {"top_hits": {"size": 2}}}}
        for bucket in shop.search(hybrid, size=1, aggs={"families": families}).aggregations["families"]["buckets"]:
            assert [hit["_score"] for hit in bucket["best"]["hits"]["hits"]] == by_family[bucket["key"]][:2]
        collapse = {"field": "family", "inner_hits": {"name": "all", "size": 50}}
        [head] = shop.search(hybrid, size=1, collapse=collapse).hits
        assert [hit.score for hit in head.inner_hits["all"].hits] == by_family[head.collapse_key]


def test_zero_count_terms_come_only_from_products_that_pass_the_filter(shop):
    doc_id = next(doc_id for doc_id, variants in shop.variants.items() if len(variants) == 1)
    colors = {"terms": {"field": "variants.color", "min_doc_count": 0}}
    aggregations = {"variants": {"nested": {"path": "variants"}, "aggs": {"colors": colors}}}
    response = shop.search(shop.generate_hybrid() | {"filter": {"ids": {"values": [doc_id]}}}, aggs=aggregations)
    buckets = response.aggregations["variants"]["colors"]["buckets"]
    assert [bucket["key"] for bucket in buckets] == [shop.variants[doc_id][0]["color"]]
