"""Model-based testing: random writes, a dict as the model, and an assertion that an index matches the model."""

import tempfile

import numpy as np
import pytest

from alphafuse.engine.engine import Engine
from alphafuse.query.writes import Operation

WORDS = ["red", "blue", "sofa", "sofas", "garden", "hose", "quiet", "fan", "lamp", "oak", "风扇", "steel"]
DEFINITION = {
    "mappings": {
        "properties": {
            "title": {"type": "text", "analyzer": "english"},
            "body": {"type": "text"},
            "tags": {"type": "keyword"},
            "price": {"type": "double"},
            "stock": {"type": "boolean"},
            "place": {"type": "geo_point"},
        }
    },
    "embedding": {"dimensions": 4, "fields": ["title"]},
}
_RULES = [
    {"filter": {"term": {"stock": True}}, "weight": 2},
    {"field_value_factor": {"field": "price", "modifier": "log2p", "missing": 1}},
    {"gauss": {"place": {"origin": "0,0", "scale": "300km"}}},
]
_HYBRID = {"text": "red sofa hose", "vector": [1, 0.5, -0.25, 0], "depth": 4, "typos": False}
BODIES = [
    {"query": {"match_all": {}}, "aggs": {"tags": {"terms": {"field": "tags", "size": 50}}}},
    {"query": {"multi_match": {"query": "quiet fan sofas 风扇", "type": "most_fields"}}},
    {"query": {"bool": {"should": [{"match_phrase": {"body": "red sofa"}}, {"term": {"tags": "tag1"}}]}}},
    {"query": {"range": {"price": {"gte": 30}}}, "sort": [{"tags": "desc"}, "price"]},
    {"query": {"bool": {"should": [{"range": {"size.grams": {"gt": 2}}}, {"exists": {"field": "note"}}]}}},
    {"query": {"hybrid": _HYBRID | {"alpha": 1, "depth": 1000}}},
    {"query": {"function_score": {"query": {"hybrid": _HYBRID}, "functions": _RULES}}},
    {"query": {"hybrid": _HYBRID | {"text": "gardne la", "typos": True, "filter": {"term": {"stock": True}}}}},
]


def generate_fields(rng, probability):
    fields = {
        "title": " ".join(rng.choices(WORDS, k=rng.randint(0, 4))),
        "body": rng.choice([None, " ".join(rng.choices(WORDS, k=9)), ["red sofa", rng.choice(WORDS)]]),
        "tags": [f"tag{rng.randrange(12)}" for _ in range(rng.randint(0, 2))],
        "price": rng.choice([None, rng.randrange(100), rng.randrange(10_000) / 100]),
        "stock": rng.random() < 0.5,
        "place": {"lat": rng.randrange(4), "lon": rng.randrange(4)},
        "_vector": rng.choice([None, [1, 1, 1, 1], *[[rng.gauss() for _ in range(4)]] * 4]),
    }
    # These two fields are mapped dynamically, and `size.grams` eventually widens to double.
    unmapped_fields = {"size": {"grams": rng.choice([1, 2, 3, 4, 2.5])}, "note": rng.choice([{}, rng.choice(WORDS)])}
    selected_fields = {name: value for name, value in fields.items() if rng.random() < probability}
    return selected_fields | {name: value for name, value in unmapped_fields.items() if rng.random() < probability / 8}


def generate_operation(rng, id_count=30, actions=("index", "index", "update_or_create", "update_or_create", "delete")):
    action = rng.choice(actions)
    document = {} if action == "delete" else generate_fields(rng, 0.2 if action.startswith("update") else 0.9)
    return Operation(action, f"p{rng.randrange(id_count)}", document)


def apply_to_model(documents, operations):
    """Return the documents by id, in ordinal order, after committing `operations`, which must all succeed."""
    updated = dict(documents)
    for operation in operations:
        old, new = updated.get(operation.id), operation.document
        if operation.action == "delete":
            updated |= {operation.id: None} if old is not None else {}
        elif operation.action.startswith("update"):
            updated[operation.id] = (old or {}) | new
        else:
            keeps_vector = old and (old.get("title") or "") == (new.get("title") or "")
            updated[operation.id] = ({"_vector": old.get("_vector")} if keeps_vector else {}) | new
    return {doc_id: document for doc_id, document in updated.items() if document is not None}


def to_document_list(documents):
    return [{"_id": doc_id, **document} for doc_id, document in documents.items()]


def search_fresh_index(definition, documents):
    with tempfile.TemporaryDirectory() as directory, Engine(directory) as engine:
        engine.create_index("fresh", definition)
        engine.upsert("fresh", to_document_list(documents))
        results = run_searches(engine, "fresh")
        engine.drop_index("fresh")
        return results


def run_searches(engine, name):
    return [engine.search(name, body | {"size": 1000, "track_scores": True}) for body in BODIES]


def assert_index_matches(engine, name, documents, expected=None):
    """Assert that the index stores exactly `documents`, and returns the same results as a newly built index of them."""
    exported = list(engine.export(name, vectors=True))
    assert [document["_id"] for document in exported] == list(documents)
    for actual, reference in zip(exported, to_document_list(documents), strict=True):
        vector = reference.pop("_vector", None)
        assert actual.pop("_vector", None) == (vector and pytest.approx(vector / np.linalg.norm(vector), abs=1e-6))
        assert actual == reference
    expected = expected or search_fresh_index(engine.describe_index(name).definition, documents)
    for body, actual, reference in zip(BODIES, run_searches(engine, name), expected, strict=True):
        assert (actual.total, actual.aggregations) == (reference.total, reference.aggregations), body
        assert [(hit.id, hit.source) for hit in actual.hits] == [(hit.id, hit.source) for hit in reference.hits], body
        assert [hit.score for hit in actual.hits] == pytest.approx([hit.score for hit in reference.hits], rel=1e-6), (
            body
        )
