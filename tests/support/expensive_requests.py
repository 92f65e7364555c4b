"""A generated catalogue, and a seeded generator of expensive requests that stay within the stated limits."""

import json
import random
from itertools import accumulate
from string import ascii_lowercase

import numpy as np

from alphafuse.common import limits

PRODUCT_COUNT = 50_000
DIMENSIONS = 16
LONG_PRODUCT_INTERVAL = 50  # every 50th product has a description of about 30 KB
FIELD_TYPES = {"title": "text", "description": "text", "sku": "keyword", "brand": "keyword", "tags": "keyword"}
FIELD_TYPES |= {"price": "double", "sales": "long", "added": "date"}
_word_rng = random.Random(0)
WORDS = ["".join(_word_rng.choices(ascii_lowercase, k=_word_rng.randint(3, 9))) for _ in range(5_000)]
_ZIPF_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def generate_text(rng, word_count):
    return " ".join(rng.choices(WORDS, cum_weights=_ZIPF_WEIGHTS, k=word_count))


def generate_products():
    rng, vectors = random.Random(1), np.random.default_rng(1).normal(size=(PRODUCT_COUNT, DIMENSIONS))
    long_descriptions = [generate_text(rng, 4_400) for _ in range(10)]
    for doc_index in range(PRODUCT_COUNT):
        is_long = doc_index % LONG_PRODUCT_INTERVAL == 0
        yield {
            "_id": str(doc_index),
            "title": generate_text(rng, 6),
            "description": rng.choice(long_descriptions) if is_long else generate_text(rng, 20),
            "sku": f"SKU-{doc_index:06}",
            "brand": f"brand {doc_index % 500}",
            "tags": rng.sample(WORDS[:200], 3),
            "price": doc_index + 0.99,
            "sales": rng.randrange(10_000),
            "added": 1_700_000_000_000 + 60_000 * doc_index,
            "_vector": vectors[doc_index],
        }


def create_catalogue(engine, name, shard_count):
    definition = {
        "settings": {"number_of_shards": shard_count},
        "mappings": {"properties": {field: {"type": kind} for field, kind in FIELD_TYPES.items()}},
        "embedding": {"dimensions": DIMENSIONS},
    }
    engine.create_index(name, definition)
    engine.upsert(name, generate_products())


class RequestGenerator:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def generate_batch(self):
        """A list of search bodies, most often of one."""
        bodies = [self.generate_search() for _ in range(self.rng.choice([1, 1, 3]))]
        if len(bodies) == 1 and self.rng.random() < 0.7:
            return bodies
        max_repeats = limits.BATCH_BYTES // len(json.dumps(bodies))
        return (bodies * min(self.draw_count(limits.MAX_BATCH_SEARCHES), max_repeats))[: limits.MAX_BATCH_SEARCHES]

    def draw_count(self, limit):
        """Small, at the limit, or log-uniform between the two."""
        return self.rng.choice([min(limit, self.rng.randint(1, 10)), limit, round(limit ** self.rng.random())])

    def generate_search(self):
        rng, size = self.rng, self.draw_count(limits.MAX_RESULT_WINDOW)
        options = {
            "from": lambda: self.draw_count(limits.MAX_RESULT_WINDOW - size + 1) - 1,
            "aggs": lambda: self.generate_aggregations(self.draw_count(1_500), self.draw_count(6)),
            "highlight": self.generate_highlight,
            "explain": lambda: True,
            "breakdown": lambda: True,
            "sort": lambda: [self.generate_sort() for _ in range(self.draw_count(limits.MAX_SORT_FIELDS))],
            "collapse": lambda: {"field": rng.choice(["brand", "sku"])},
            "_source": lambda: rng.choice([False, ["title"], {"excludes": [f"*{word}*" for word in WORDS[:1_000]]}]),
        }
        keys = rng.sample(list(options), rng.randint(0, 3)) + ["aggs", "highlight"][: rng.choice([0, 0, 0, 1, 2])]
        body = {"query": self.generate_query(), "size": size} | {key: options[key]() for key in keys}
        return body if len(json.dumps(body)) <= limits.SEARCH_BYTES else self.generate_search()

    def generate_query(self):
        rng, clause_count = self.rng, self.draw_count(2_000)
        text = generate_text(rng, self.draw_count(3_000))
        hybrid = {"text": text, "vector": [rng.gauss() for _ in range(DIMENSIONS)]}
        hybrid["depth"] = self.draw_count(limits.MAX_RETRIEVAL_DEPTH)
        liked = {"like": str(LONG_PRODUCT_INTERVAL * rng.randrange(100))}
        rerank = {"rerank": {"window": self.draw_count(limits.MAX_RERANK_WINDOW)}}
        ranges = [{"range": {"price": {"gte": rng.randrange(1_000)}}} for _ in range(clause_count)]
        decays = [{"exp": {"price": {"origin": origin, "scale": 1e9}}} for origin in range(clause_count)]
        return rng.choice(
            [
                {"match_all": {}},
                {"match": {"description": text}},
                {"multi_match": {"query": text, "fields": ["title", "description"]}},
                {"bool": {"should": [{"match": {"description": word}} for word in WORDS[:clause_count]]}},
                {"dis_max": {"queries": ranges}},
                {"terms": {"sku": [f"SKU-{doc_index:06}" for doc_index in range(self.draw_count(limits.MAX_TERMS))]}},
                {"hybrid": hybrid},
                {"hybrid": rng.choice([hybrid, liked]) | rerank},
                {"function_score": {"query": {"hybrid": hybrid}, "functions": decays}},
                {"function_score": {"functions": [{"filter": query, "weight": 1} for query in ranges]}},
            ]
        )

    def generate_sort(self):
        options = {"order": self.rng.choice(["asc", "desc"])}
        return {self.rng.choice(["sku", "brand", "tags", "price", "sales", "added", "_id", "_score"]): options}

    def generate_highlight(self):
        rng = self.rng
        return {
            "fields": {field: {} for field in rng.choice([["title"], ["description"], ["*"]])},
            "pre_tags": rng.choice("x😀") * self.draw_count(limits.MAX_TAG_CHARACTERS),
            "post_tags": "y" * self.draw_count(limits.MAX_TAG_CHARACTERS),
            "fragment_size": self.draw_count(100_000),
            "number_of_fragments": rng.choice([0, self.draw_count(100_000)]),
            "no_match_size": rng.choice([0, 100_000]),
            "require_field_match": rng.random() < 0.5,
        }

    def generate_aggregations(self, node_count, depth):
        """At most `node_count` aggregations in `depth` levels. Siblings are often equal, which is the worst case."""
        sibling_count = node_count if depth == 1 else self.rng.choice([1, self.draw_count(node_count)])
        inner_count = node_count // sibling_count - 1
        variants = [self.generate_aggregation(inner_count, depth - 1) for _ in range(self.rng.choice([1, 3]))]
        prefix = "a" * self.rng.choice([1, 1, 1, 2_000])
        return {f"{prefix}{index}": self.rng.choice(variants) for index in range(sibling_count)}

    def generate_aggregation(self, inner_count, inner_depth):
        rng = self.rng
        number_field, min_doc_count = rng.choice(["price", "sales", "added"]), rng.choice([0, 1, 2])
        terms = {"field": rng.choice(["sku", "sku", "brand", "tags", number_field]), "min_doc_count": min_doc_count}
        terms["size"] = self.draw_count(limits.MAX_BUCKETS)
        terms["order"] = {rng.choice(["_key", "_count"]): rng.choice(["asc", "desc"])}
        interval = self.draw_count(10_000) * (60_000 if number_field == "added" else 1)
        ranges = [{"from": start} for start in range(self.draw_count(1_000))]
        aggregation = rng.choice(
            [
                {"terms": terms},
                {"terms": terms},
                {"histogram": {"field": number_field, "interval": interval, "min_doc_count": min_doc_count}},
                {"range": {"field": number_field, "ranges": ranges}},
                {"filter": {"range": {"price": {"gte": rng.randrange(1_000)}}}},
                {"stats": {"field": number_field}},
            ]
        )
        if inner_count and inner_depth and "stats" not in aggregation:
            aggregation["aggs"] = self.generate_aggregations(inner_count, inner_depth)
        return aggregation
