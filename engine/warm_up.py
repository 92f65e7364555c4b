"""Loads kernels, models and columns at startup, so that the first requests do not pay for them."""

import numpy as np
import orjson

from ..index.documents.batch import DocumentBatch
from ..index.schema import Schema
from ..index.segments import Segment
from ..index.snapshot import Snapshot
from ..query.parsing import parse_request
from ..search.model_provider import ModelProvider
from ..search.phases import search
from ..search.shards import ShardExecutor

_DEFINITION = {
    "mappings": {
        "properties": {
            "title": {"type": "text", "analyzer": "product"},
            "text": {"type": "text", "analyzer": "product"},
            "tags": {"type": "keyword"},
            "brand": {"type": "keyword"},
            "price": {"type": "double"},
            "sales": {"type": "long"},
            "variants": {"type": "nested", "properties": {"size": {"type": "keyword"}}},
        }
    },
    "embedding": {"dimensions": 2},
}
_DOCUMENTS = [
    {"title": "quiet fan", "text": "a fan", "tags": ["a", "b"], "price": 1},
    {"title": "fan heater", "variants": {"size": "S"}},
    {},
]
_PRODUCT_COUNT = {"products": {"reverse_nested": {}}}
_SIZE_FACET = {"terms": {"field": "variants.size"}, "aggs": _PRODUCT_COUNT}
_BODIES = [
    {"query": {"hybrid": {"text": "quiet fan", "vector": [1, 1], "depth": 1, "filter": {"term": {"tags": "a"}}}}},
    {"query": {"hybrid": {"text": "heatre fa", "alpha": 0, "prefix": True}}},
    {"query": {"multi_match": {"query": "fan", "fields": ["title", "text"]}}, "highlight": {"fields": "title"}},
    {"query": {"bool": {"should": [{"match": {"title": "fan"}}, {"term": {"tags": "a"}}]}}},
    {"query": {"match_phrase": {"title": "quiet fan"}}, "aggs": {"tags": {"terms": {"field": "tags"}}}},
    {
        "query": {"function_score": {"functions": [{"gauss": {"price": {"origin": 0, "scale": 1}}}]}},
        "sort": ["price", "sales", "brand"],
        "aggs": {"tags": {"value_count": {"field": "tags"}}},
    },
    {"aggs": {"variants": {"nested": {"path": "variants"}, "aggs": {"sizes": _SIZE_FACET, **_PRODUCT_COUNT}}}},
]


def warm_up_kernels(models: ModelProvider) -> None:
    schema = Schema(_DEFINITION)
    batch = DocumentBatch.parse_documents(schema, ["1", "2", "3"], [orjson.dumps(document) for document in _DOCUMENTS])
    segment = Segment.merge_segments(schema, [Segment.from_batch(batch, np.arange(3), np.eye(3, 2, dtype=np.float32))])
    segment = segment.delete_docs(np.array([2], np.int32))  # some kernels run only after a deletion
    for body in _BODIES:
        search(ShardExecutor(Snapshot(schema, 0, [segment])), parse_request(body), models)


def warm_up_shard(snapshot: Snapshot) -> None:
    for segment in snapshot.segments:
        segment.core.build_lookup_tables()
        if (vectors := segment.core.vectors) is not None:  # a filtered scan has its own kernel
            vectors.search_nearest(np.eye(1, vectors.matrix.shape[1], dtype=np.float32), 1, vectors.has_vector)


def warm_up_index(shards: ShardExecutor, models: ModelProvider) -> None:
    embedding = shards.schema.embedding
    # An unknown word makes typo correction build its tables.
    hybrid: dict[str, object] = {"text": "qzxjvk quiet fan 风扇", "typos": True}
    if embedding is not None and embedding.model is not None:
        layers = (shards.schema.defaults, *(profile.settings for profile in shards.schema.profiles.values()))
        models.get_query_encoder(shards, is_static=any(layer.static_encoder for layer in layers))
    elif embedding is not None:
        hybrid["vector"] = [1.0] * (embedding.dimensions or 1)
    search(shards, parse_request({"query": {"hybrid": hybrid}, "ranking_profile": ""}), models)
