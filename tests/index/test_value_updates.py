"""Parsing only the changed keys of an update gives the index that parsing whole documents gives."""

import random

from alphafuse.index.writer import index_writer

PROPERTIES = {
    "title": {"type": "text"},
    "brand": {"type": "keyword", "fields": {"text": {"type": "text"}}},
    "color": {"type": "keyword", "copy_to": "title"},
    "tag": {"type": "keyword", "null_value": "none"},
    "price": {"type": "double"},
    "stock": {"type": "long", "copy_to": "price"},
    "rating": {"type": "double"},
}


def test_value_updates_match_whole_parsing(engine, monkeypatch):
    def generate_update(doc_id):
        key = rng.choice([*PROPERTIES, "tag", "tag", "rating", "rating"])
        choices = [1, 2, [2, 3]] if key in ("price", "stock", "rating") else ["red", "blue", ["red", "tan"]]
        return {"_id": doc_id} | rng.choice([{key: value} for value in [*choices, None]] + [{"_remove": [[key]]}])

    def read_index(name):
        facets = {key: {"terms": {"field": key}} for key in PROPERTIES if key != "title"}
        query = {"bool": {"should": [{"multi_match": {"query": "red tan"}}, {"match_all": {}}]}}
        response = engine.search(name, {"query": query, "aggs": facets})
        return response.aggregations, [(hit.id, hit.score, hit.source) for hit in response.hits]

    rng, parse_updates, results = random.Random(0), index_writer.parse_value_updates, []
    for name in ("fast", "reference"):
        engine.create_index(name, {"mappings": {"properties": PROPERTIES}, "embedding": False})
        engine.upsert(name, [{"_id": number} for number in range(5)])
    for _ in range(100):
        updates = [generate_update(doc_id) for doc_id in rng.sample(range(5), rng.randint(1, 2))]
        monkeypatch.setattr(index_writer, "parse_value_updates", lambda *arguments: None)
        engine.update("reference", updates)
        monkeypatch.setattr(
            index_writer, "parse_value_updates", lambda *values: results.append(parse_updates(*values)) or results[-1]
        )
        engine.update("fast", updates)
        assert read_index("fast") == read_index("reference")
    assert 20 < results.count(None) < len(results) - 20
