"""A small random index with explicit vectors and many score ties, and judged queries for it."""

import numpy as np

WORDS = [f"{first}{second}" for first in ("ka", "lo", "mi", "nu", "pe") for second in ("ba", "do", "fi", "gu", "ze")]
DEFINITION = {
    "mappings": {
        "properties": {
            "title": {"type": "text"},
            "notes": {"type": "text"},
            "brand": {"type": "keyword"},
            "sales": {"type": "long"},
        }
    },
    "embedding": {"dimensions": 6},
    "defaults": {"depth": 15},
}


def create_shop_index(engine, count=150):
    random = np.random.default_rng(1)
    vectors = random.normal(size=(count // 2, 6))
    documents = [
        {
            "_id": f"d{doc_index}",
            "title": " ".join(random.choice(WORDS, 2)),
            "notes": " ".join(random.choice(WORDS, random.integers(1, 4))),
            "brand": ["Acme", "Black & Decker", "听澜"][doc_index % 3],
            "sales": int(random.integers(0, 4) ** 4),
            "_vector": vectors[doc_index % len(vectors)].tolist(),
        }
        for doc_index in range(count)
    ]
    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", documents)
    # Rewritten documents keep their ordinals, so ordinal order now differs from storage order.
    engine.upsert("shop", [document | {"notes": f"{document['notes']} "} for document in documents[:40]])
    return documents


def generate_queries(count, seed=0, document_count=150):
    random = np.random.default_rng(seed)
    return [
        {
            "id": f"q{query_index}",
            "text": " ".join(random.choice(WORDS, random.integers(1, 3))),
            "vector": random.normal(size=6).tolist(),
            "grades": {
                f"d{doc}": int(random.integers(0, 4)) for doc in random.choice(document_count, 40, replace=False)
            },
        }
        for query_index in range(count)
    ]


def judge_by_settings(engine, queries, **settings):
    """Return `queries` with grades for which the ranking under `settings` is ideal."""

    def compute_grades(query):
        hits = engine.search("shop", query["text"], vector=query["vector"], size=5, **settings).hits
        return {hit.id: 5 - rank for rank, hit in enumerate(hits)}

    return [query | {"grades": compute_grades(query)} for query in queries]
