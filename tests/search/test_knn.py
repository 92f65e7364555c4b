"""Vector fields and the `knn` query, against the score formulas that OpenSearch and Elasticsearch document."""

import io

import numpy as np
import pytest

from alphafuse import Engine, InvalidRequest
from alphafuse.retrievers import knn


def compute_score(space, query, vector):
    query, vector = (np.float32(values).astype(np.float64) for values in (query, vector))
    dot = query @ vector
    if space in ("l2", "l2_norm"):
        return 1 / (1 + np.square(query - vector).sum())
    if space in ("innerproduct", "max_inner_product"):
        return 1 + dot if dot >= 0 else 1 / (1 - dot)
    return (1 + dot / np.linalg.norm(query) / np.linalg.norm(vector)) / 2


def create_index(engine, mapping, vectors, shard_count=1):
    properties = {"v": mapping, "title": {"type": "text"}, "group": {"type": "integer"}}
    engine.create_index("docs", {"settings": {"number_of_shards": shard_count}, "mappings": {"properties": properties}})
    documents = [{"_id": str(row), "v": vector, "group": row % 3, "title": "fan"} for row, vector in enumerate(vectors)]
    engine.upsert("docs", [*documents, {"_id": "none", "title": "fan"}])


def search_scores(engine, query, **keys):
    return {hit.id: hit.score for hit in engine.search("docs", {"query": query, "size": 100, **keys}).hits}


def assert_nearest(actual, space, query, vectors, rows, k):
    scores = {str(row): compute_score(space, query, vectors[row]) for row in rows}
    expected = dict(sorted(scores.items(), key=lambda item: -item[1])[:k])
    assert list(actual) == list(expected)
    assert actual == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize(
    ("space", "shard_count"),
    [("l2", 3), ("cosinesimil", 1), ("innerproduct", 3), ("l2_norm", 1), ("cosine", 3), ("max_inner_product", 1)],
)
def test_knn_scores_vectors_of_any_length(engine, space, shard_count):
    rng = np.random.default_rng(1)
    vectors = (rng.normal(size=(60, 8)) * rng.uniform(0.1, 5, (60, 1))).tolist()
    is_opensearch = space in ("l2", "cosinesimil", "innerproduct")
    mapping = {"type": "dense_vector", "dims": 8, "similarity": space}
    if is_opensearch:
        mapping = {"type": "knn_vector", "dimension": 8, "method": {"name": "hnsw", "space_type": space}}
    create_index(engine, mapping, vectors, shard_count)
    vectors[0], vectors[3] = [2 * value for value in vectors[0]], vectors[4][::-1]  # a new norm, and a new direction
    engine.update("docs", [{"_id": "0", "v": vectors[0]}, {"_id": "3", "v": vectors[3]}, {"_id": "6", "group": 0}])
    engine.delete("docs", ["59"])
    group = {"term": {"group": 0}}
    for query in (vectors[0], vectors[3], rng.normal(size=8).tolist()):
        assert_nearest(
            search_scores(engine, {"knn": {"v": {"vector": query, "k": 7}}}), space, query, vectors, range(59), 7
        )
        filtered = {"field": "v", "query_vector": query, "k": 5, "filter": group}
        assert_nearest(search_scores(engine, None, knn=filtered), space, query, vectors, range(0, 59, 3), 5)
        if is_opensearch:
            params = {"field": "v", "query_value": query, "space_type": space}
            script = {"query": group, "script": {"lang": "knn", "source": "knn_score", "params": params}}
            assert_nearest(search_scores(engine, {"script_score": script}), space, query, vectors, range(0, 59, 3), 20)


def test_l2_is_exact_for_long_vectors_that_are_close_and_for_zero(engine):
    vectors = [[1000 + row / 8, 2000.0] for row in range(20)] + [[0, 0]]
    create_index(engine, {"type": "knn_vector", "dimension": 2}, vectors)
    for query, k in ([1001.01, 2000.0], 5), ([0, 0], 1):
        assert_nearest(
            search_scores(engine, {"knn": {"v": {"vector": query, "k": k}}}), "l2", query, vectors, range(21), k
        )


def test_the_vector_index_is_used_only_where_cosines_decide_the_order(engine, monkeypatch):
    monkeypatch.setattr(knn, "_MAX_EXACT_SCAN_DOCS", 0)
    vectors = [[np.cos(row / 30), np.sin(row / 30)] for row in range(30)]
    create_index(
        engine, {"type": "knn_vector", "dimension": 2, "space_type": "innerproduct"}, np.array(vectors).tolist()
    )
    query = {"knn": {"v": {"vector": [3, 0], "k": 2, "method_parameters": {"ef_search": 3}}}}
    assert list(search_scores(engine, query)) == ["0", "1"]
    engine.update("docs", [{"_id": "29", "v": [5, 50]}])
    assert list(search_scores(engine, query)) == ["29", "0"]


def test_the_field_is_the_vector_of_hybrid_queries_and_scripts(engine):
    create_index(engine, {"type": "knn_vector", "dimension": 2}, [[3, 4], [0, 2], [-1, 0]])
    hybrid = {"hybrid": {"vector": [0, 1], "min_relevance": 0}}
    hits = engine.search("docs", {"query": hybrid, "breakdown": True}).hits
    assert [hit.breakdown.cosine for hit in hits[:2]] == pytest.approx([1, 0.8])
    for source, expected in {
        "l2Squared(params.q, doc['v'])": 10,
        "l2norm(params.q, 'v')": 10**0.5,
        "dotProduct(params.q, 'v')": 12,
        "cosineSimilarity(params.q, doc['v'])": 0.8,
    }.items():
        script = {"query": {"exists": {"field": "v"}}, "script": {"source": source, "params": {"q": [0, 3]}}}
        assert search_scores(engine, {"script_score": script})["0"] == pytest.approx(expected)


def test_vectors_survive_a_restart_a_backup_an_export_and_a_reindex(tmp_path):
    query, backup = {"knn": {"v": {"vector": [0, 3], "k": 2}}}, io.BytesIO()
    with Engine(tmp_path) as engine:
        engine.create_index("docs", {"embedding": False})
        engine.upsert("docs", [{"_id": "a", "v": [0.0, 1.0]}, {"_id": "b", "v": [0.0, 4.0]}, {"_id": "c"}])
        engine.reindex("docs", {"mappings": {"properties": {"v": {"type": "knn_vector", "dimension": 2}}}})
    with Engine(tmp_path) as engine:
        assert (expected := search_scores(engine, query)) == pytest.approx({"b": 1 / 2, "a": 1 / 5})
        assert engine.upsert("docs", list(engine.export("docs", vectors=True))).unchanged == 3
        engine.reindex("docs", {"settings": {"number_of_shards": 2}})
        engine.backup("docs", backup)
        engine.drop_index("docs")
        engine.restore("docs", io.BytesIO(backup.getvalue()))
        assert search_scores(engine, query) == expected
        engine.upsert("docs", [{"_id": "b"}])
        assert (list(search_scores(engine, query)), engine.describe_index("docs").vectors) == (["a"], 1)


def test_misuse_of_a_vector_field_is_refused_by_name(engine):
    mapping = {"type": "knn_vector", "dimension": 2, "space_type": "cosinesimil"}
    create_index(engine, mapping, [[1, 2]])
    for document, message in [
        ({"v": [1, 2, 3]}, "has 3 dimensions"),
        ({"v": [0, 0]}, "all zeros"),
        ({"v": ["1", "2"]}, "flat list of numbers"),
        ({"v": [1e300, 1]}, "too large"),
        ({"_vector": [1, 2]}, r"put it in the field \[v\]"),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            engine.upsert("docs", [{"_id": "bad", **document}])
    for body, message in [
        ({"query": {"knn": {"v": {"vector": [1]}}}}, "has 1 dimensions"),
        ({"query": {"knn": {"group": {"vector": [1, 2]}}}}, "needs a knn_vector or dense_vector field"),
        ({"query": {"knn": {"v": {"vector": [1, 2], "max_distance": 1}}}}, r"unsupported key \[max_distance\]"),
        ({"query": {"range": {"v": {"gte": 1}}}}, r"use \[knn\]"),
        ({"query": {"script_score": {"query": {"match_all": {}}, "script": "doc['v'].value"}}}, "cannot read|no value"),
        ({"sort": "v"}, r"\[v\] is knn_vector"),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            engine.search("docs", body)
    for properties, message in [
        ({"v": mapping, "w": mapping}, "only one vector field"),
        ({"v": mapping | {"space_type": "l1"}}, "space_type"),
        ({"v": mapping | {"data_type": "byte"}}, "data_type"),
        ({"parts": {"type": "nested", "properties": {"v": mapping}}}, "nested path"),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            engine.create_index("other", {"mappings": {"properties": properties}})
