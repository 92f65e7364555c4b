"""Differential test helpers: an OpenSearch index that scores like Elasticsearch, and random catalogues."""

import copy
import secrets
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from opensearchpy import OpenSearch, TransportError, helpers

ENGLISH = [
    *("laptop", "laptops", "gaming", "the", "red", "wireless", "mouse", "house", "of", "black", "headphones", "lamp"),
    *("running", "runs", "steel", "steal", "and", "camp", "Lamps", "tent", "test", "for", "maker's", "15.6", "wi-fi"),
    *("stainless", "keyboard", "USB", "café", "a", "ab", "wires", "heron", "quickly", "x86_64", "battery", "batteries"),
]
CHINESE = ["笔记本电脑", "电脑", "平板电脑", "轻薄", "游戏", "笔记本", "咖啡", "耳机", "无线", "本"]
CATEGORIES = ["computer", "electronics", "kitchen", "Outdoor", "computer parts", "家电", "compute", ""]
TAGS = ["sale", "eco", "new", "gift", "premium", "sole", "热卖", "Sale"]
SHANGHAI = (31.2304, 121.4737)
LATEST = datetime(2026, 6, 30, tzinfo=UTC)

# Every field of a random catalogue, sub-fields included. Those under `extra` are left to dynamic mapping.
FIELD_TYPES = {
    name: kind
    for kind, names in {
        "text": "name name.cjk title description description.english features notes maker.name extra.label",
        "keyword": "name.keyword category tags sku maker.country extra.label.keyword",
        "double": "price",
        "float": "rating extra.ratio",
        "half_float": "weight",
        "scaled_float": "margin",
        "long": "sales extra.count",
        "integer": "reviews sizes",
        "short": "maker.founded",
        "byte": "level",
        "boolean": "in_stock flags extra.flag",
        "date": "date 上架时间 restocked extra.seen",
        "geo_point": "location stores",
    }.items()
    for name in names.split()
}


class OpenSearchError(Exception):
    """OpenSearch returned an error response."""


@contextmanager
def create_opensearch_index(url, definition, documents, *, skips_rejected=False):
    """Yield `search(body)`, which returns OpenSearch's JSON or raises OpenSearchError. Deletes the index on exit."""
    client, name = OpenSearch(url, timeout=120), f"alphafuse-differential-{secrets.token_hex(4)}"
    # Disable OpenSearch's match_all optimization for range facets, which rounds the bucket bounds.
    settings = {"script.context.score.max_compilations_rate": "unlimited", "search.max_aggregation_rewrite_filters": 0}
    client.cluster.put_settings(body={"transient": settings})
    client.indices.create(index=name, body=to_opensearch_definition(definition))

    def search(body):
        try:
            return client.search(index=name, body={"track_total_hits": True, **body}, request_cache=False)
        except TransportError as error:
            if not isinstance(error.status_code, int):  # connection error
                raise
            raise OpenSearchError(error.info) from None

    search.index_name = name
    try:
        actions = [{"_id": doc["_id"], "_source": strip_id(doc)} for doc in documents]
        helpers.bulk(client, actions, index=name, raise_on_error=not skips_rejected)
        client.indices.refresh(index=name)
        client.indices.forcemerge(index=name, max_num_segments=1)
        client.indices.refresh(index=name)
        yield search
    finally:
        client.indices.delete(index=name)


def strip_id(document):
    return {key: value for key, value in document.items() if key != "_id"}


def to_opensearch_definition(definition):
    """Restore BM25's k1 + 1 factor and BM25 scoring of keywords, both of which OpenSearch 3 dropped."""
    mappings = copy.deepcopy(definition["mappings"])
    _enable_keyword_scoring(mappings)
    keyword = {"type": "keyword", "ignore_above": 256, "use_similarity": True}
    strings = {"match_mapping_type": "string", "mapping": {"type": "text", "fields": {"keyword": keyword}}}
    similarities = {"default": {}, **definition.get("settings", {}).get("similarity", {})}
    settings = definition.get("settings", {}) | {
        "number_of_shards": 1,
        "number_of_replicas": 0,
        "queries.cache.enabled": False,
        "similarity": {name: options | {"type": "LegacyBM25"} for name, options in similarities.items()},
    }
    return {
        "settings": settings,
        "mappings": mappings | {"dynamic_templates": [*mappings.get("dynamic_templates", ()), {"strings": strings}]},
    }


def _enable_keyword_scoring(mapping):
    if mapping.get("type") == "keyword":
        mapping["use_similarity"] = True
    for child_mapping in (*mapping.get("properties", {}).values(), *mapping.get("fields", {}).values()):
        _enable_keyword_scoring(child_mapping)


@contextmanager
def create_multi_segment_index(engine, name, definition, documents, rng, generate=None):
    """Index `documents` in alphafuse, in order, leaving several segments with deletions and patches.

    `generate(rng, doc_id)` returns the documents that are deleted or replaced; by default, `generate_document`.
    """
    generate = generate or generate_document
    engine.create_index(name, definition | {"embedding": False})
    with engine.get_index(name).shards[0].maintenance.lock:  # blocks merges
        deleted_documents = [generate(rng, f"gone{doc_index}") | {"notes": "lamb mousse"} for doc_index in range(10)]
        initial_versions = [rng.choice([doc, doc | {"price": 1.5}, generate(rng, doc["_id"])]) for doc in documents]
        half = len(documents) // 2
        engine.upsert(name, [*initial_versions[:half], *deleted_documents])
        engine.upsert(name, initial_versions[half:])
        engine.delete(name, [doc["_id"] for doc in deleted_documents])
        engine.upsert(
            name,
            [
                doc
                for doc, initial_version in zip(documents, initial_versions, strict=True)
                if initial_version is not doc
            ],
        )
        yield


def generate_catalogue(rng, size):
    """Return an index definition and its documents. `rng` is a random.Random."""
    return generate_definition(rng), [generate_document(rng, str(doc_index)) for doc_index in range(size)]


def generate_definition(rng):
    def generate_similarity():
        return {"type": "BM25", "k1": rng.choice([0.5, 1.2, 1.6, 3]), "b": rng.choice([0, 0.3, 0.75, 1])}

    properties = {
        name: {"type": field_type}
        for name, field_type in FIELD_TYPES.items()
        if "." not in name and not name.startswith("extra")
    }
    properties["name"]["fields"] = {"keyword": {"type": "keyword"}, "cjk": {"type": "text", "analyzer": "cjk"}}
    properties["title"]["similarity"] = "tuned"
    properties["description"]["fields"] = {"english": {"type": "text", "analyzer": "english"}}
    properties["notes"]["analyzer"] = rng.choice(["whitespace", "english", "keyword"])
    properties["margin"]["scaling_factor"] = rng.choice([1, 10, 100])
    properties["sku"]["ignore_above"] = 6
    maker = {
        name.removeprefix("maker."): {"type": field_type}
        for name, field_type in FIELD_TYPES.items()
        if "maker." in name
    }
    similarities = {"tuned": generate_similarity()} | ({"default": generate_similarity()} if rng.random() < 0.3 else {})
    return {
        "settings": {"similarity": similarities},
        "mappings": {"properties": properties | {"maker": {"properties": maker}}},
    }


def generate_document(rng, doc_id):
    """Any field but `price`, `reviews` and `date` may be absent, null or an empty list."""

    def generate_list(generate_item):
        return [generate_item() for _ in range(rng.randint(1, 4))]

    def generate_maker():
        return {
            "name": generate_text(rng, 2),
            "country": rng.choice(["CN", "DE", "US"]),
            "founded": rng.randint(1900, 2020),
        }

    optional = {
        "name": generate_text(rng, 4),
        "title": generate_text(rng, 8),
        "description": generate_text(rng, rng.choice([10, 30, 120])),
        "features": generate_list(lambda: generate_text(rng, 4)),
        "notes": generate_text(rng, 3),
        "category": rng.choice(CATEGORIES),
        "tags": generate_list(lambda: rng.choice(TAGS)),
        "sku": f"{rng.choice(['EL', 'co', 'K'])}-{rng.randint(1, 1500)}",
        "rating": rng.randint(0, 50) / 10,
        "weight": round(rng.uniform(0, 30), 2),
        "margin": round(rng.uniform(-10, 60), 3),
        "sales": rng.choice([0, rng.randint(1, 100), rng.randint(1, 10**6), rng.randint(1, 10**11)]),
        "sizes": generate_list(lambda: rng.randint(1, 50)),
        "level": rng.choice([rng.randint(-5, 20), str(rng.randint(0, 9)), 3.7]),
        "in_stock": rng.choice([True, True, False, "true"]),
        "flags": generate_list(lambda: rng.random() < 0.5),
        "上架时间": generate_date(rng),
        "restocked": generate_list(lambda: generate_date(rng)),
        "location": generate_point(rng),
        "stores": generate_list(lambda: dict(zip(("lat", "lon"), _generate_coordinates(rng), strict=True))),
        "maker": rng.choice([generate_maker(), generate_list(generate_maker)]),
    }
    extra = {
        "label": rng.choice(ENGLISH[:12]) + " " + generate_text(rng, 2),
        "ratio": rng.randint(0, 400) / 10 + 0.05,
        "count": rng.randint(0, 30),
        "flag": rng.random() < 0.5,
        "seen": _generate_datetime(rng).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    document = {"_id": doc_id, "price": round(rng.lognormvariate(4, 1), 2), "reviews": rng.randint(0, 60)}
    document |= {
        "date": generate_date(rng),
        "extra": {key: value for key, value in extra.items() if rng.random() < 0.7},
    }
    for name, value in optional.items():
        if rng.random() < 0.9:
            document[name] = value if rng.random() < 0.93 else rng.choice([None, []])
    return document


def generate_text(rng, max_words):
    """Words follow a Zipf distribution, so that phrases and repeated terms occur."""
    words, separator = (CHINESE, rng.choice(["", " ", "，"])) if rng.random() < 0.2 else (ENGLISH, " ")
    weights = [1 / rank for rank in range(2, len(words) + 2)]
    return separator.join(rng.choices(words, weights, k=rng.randint(1, max_words)))


def generate_date(rng):
    date_time = _generate_datetime(rng)
    formats = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.250+08:00", "%Y-%m-%dT%H:%M"]
    return rng.choice([*map(date_time.strftime, formats), int(date_time.timestamp() * 1000)])


def generate_point(rng):
    latitude, longitude = _generate_coordinates(rng)
    return rng.choice([{"lat": latitude, "lon": longitude}, f"{latitude},{longitude}", [longitude, latitude]])


def _generate_datetime(rng):
    return LATEST - timedelta(seconds=rng.randint(0, rng.choice([10, 60, 700]) * 86_400))


def _generate_coordinates(rng):
    max_offset = rng.choice([0.05, 0.5, 10])
    return tuple(round(centre + rng.uniform(-max_offset, max_offset), 5) for centre in SHANGHAI)
