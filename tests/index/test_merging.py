import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.servers import wait_until

from alphafuse import DeadlineExceeded, Engine, StorageError
from alphafuse.common import enforce_timeout
from alphafuse.engine.shards import copying, replication
from alphafuse.index import merging
from alphafuse.index.vectors import segment_vectors
from alphafuse.index.vectors.segment_vectors import MAX_EXACT_SEARCH_VECTORS
from alphafuse.index.writer import maintenance

DIMENSIONS = 16
DEFINITION = {"mappings": {"properties": {"group": {"type": "long"}}}, "embedding": {"dimensions": DIMENSIONS}}


def load_documents(engine, batch_count, batch_size):
    vectors = np.random.default_rng(0).standard_normal((batch_count * batch_size, DIMENSIONS), np.float32)
    engine.create_index("shop", DEFINITION)
    for rows in np.split(np.arange(len(vectors)), batch_count):
        engine.upsert("shop", [{"_id": str(row), "group": row % 2, "_vector": vectors[row]} for row in rows.tolist()])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def measure_recall(engine, vectors, is_accepted, **options):
    is_found = []
    for query in vectors[:: len(vectors) // 10]:
        body = {"query": {"hybrid": {"vector": query, "alpha": 1, **options}}, "size": 100}
        expected_rows = np.argsort(-np.where(is_accepted, vectors @ query, -2))[:100]
        is_found.append(np.isin(expected_rows, [int(hit.id) for hit in engine.search("shop", body).hits]))
    return np.mean(is_found)


def test_merges_stay_within_the_size_limit_and_searches_span_their_outputs(tmp_path, monkeypatch):
    document_bytes = 4 * DIMENSIONS + len('{"group":0}')
    monkeypatch.setattr(merging, "MAX_MERGE_BYTES", 12_500 * document_bytes)
    with Engine(tmp_path) as engine:
        vectors = load_documents(engine, batch_count=12, batch_size=3000)
    rows = np.arange(len(vectors))
    with Engine(tmp_path) as engine:
        assert engine.describe_index("shop").segments == 3
        assert measure_recall(engine, vectors, rows >= 0) >= 0.99
        assert measure_recall(engine, vectors, rows % 2 == 1, filter={"term": {"group": 1}}) >= 0.99
        assert measure_recall(engine, vectors, rows >= 0, exact=True) == 1
        engine.delete("shop", [str(row) for row in range(4000)])
        assert measure_recall(engine, vectors, rows >= 4000) >= 0.99
        assert engine.check("shop").segments == 3  # the first is rewritten alone
        assert measure_recall(engine, vectors, rows >= 4000) >= 0.99


@pytest.mark.parametrize("read_only", [False, True])
def test_a_segment_with_an_unknown_vector_index_is_rebuilt(tmp_path, monkeypatch, read_only):
    with monkeypatch.context() as patch:
        patch.setattr(segment_vectors.IvfIndex, "TYPE", "another_type")
        patch.setitem(segment_vectors._INDEX_TYPES, "another_type", segment_vectors.IvfIndex)
        with Engine(tmp_path) as engine:
            vectors = load_documents(engine, batch_count=1, batch_size=MAX_EXACT_SEARCH_VECTORS + 1)
    with Engine(tmp_path, read_only=read_only) as engine:
        assert measure_recall(engine, vectors, True) >= 0.99


def test_a_pause_in_a_bulk_load_does_not_start_an_idle_merge(tmp_path, monkeypatch):
    monkeypatch.setattr(maintenance, "_IDLE_SECONDS", 0.01)
    monkeypatch.setattr(maintenance, "_MERGED_DOCS_PER_IDLE_SECOND", 1)
    with Engine(tmp_path) as engine:
        load_documents(engine, batch_count=2, batch_size=1000)
        time.sleep(0.3)
        assert engine.describe_index("shop").segments == 2
        engine.delete("shop", ["0"])  # a small write ends the load
        wait_until(lambda: engine.describe_index("shop").segments == 1)


def build_documents(start, count):
    return [{"_id": str(row), "group": 0, "_vector": [1] * DIMENSIONS} for row in range(start, start + count)]


@pytest.fixture
def finish_merge(monkeypatch):
    """An event for which every merge waits. The limit on unsaved bytes is that of 50 documents."""
    event, merge_segments = threading.Event(), maintenance.MaintenanceWorker._merge_segments
    monkeypatch.setattr(maintenance, "_MAX_UNSAVED_BYTES", 50 * 4 * DIMENSIONS, raising=False)
    monkeypatch.setattr(
        maintenance.MaintenanceWorker, "_merge_segments", lambda *call: event.wait(60) and merge_segments(*call)
    )
    yield event
    event.set()


@pytest.mark.parametrize("shard_count", [1, 2])
def test_only_a_bulk_write_waits_while_a_merge_delays_the_checkpoint(engine, finish_merge, shard_count):
    engine.create_index("shop", DEFINITION | {"settings": {"number_of_shards": shard_count}})
    engine.upsert("shop", build_documents(0, 200))
    with ThreadPoolExecutor() as executor:
        waiting_write = executor.submit(engine.upsert, "shop", build_documents(200, 200))
        with pytest.raises(DeadlineExceeded), enforce_timeout(0.3):
            engine.upsert("shop", build_documents(400, 200))
        engine.update("shop", [{"_id": "0", "group": 1}])
        engine.upsert("shop", build_documents(600, 1))
        assert engine.describe_index("shop").documents == 201
        finish_merge.set()
        assert waiting_write.result().created == 200
    assert engine.describe_index("shop").documents == 401


def test_a_bulk_write_does_not_wait_for_a_checkpoint_that_fails(engine, finish_merge, monkeypatch):
    def fail_to_write(*_):
        raise StorageError("the disk is full")

    monkeypatch.setattr(maintenance, "write_segment", fail_to_write)
    finish_merge.set()
    with enforce_timeout(30):
        load_documents(engine, batch_count=3, batch_size=100)
    assert engine.describe_index("shop").documents == 300


def test_a_copy_to_new_shards_waits_while_a_merge_delays_their_checkpoint(engine, finish_merge, monkeypatch):
    applied_batches, apply_changes = [], copying.apply_changes
    monkeypatch.setattr(replication, "_BATCH_SIZE", 200)
    monkeypatch.setattr(
        copying, "apply_changes", lambda *call, **keys: applied_batches.append(apply_changes(*call, **keys))
    )
    load_documents(engine, batch_count=1, batch_size=600)
    with ThreadPoolExecutor() as executor:
        reindex = executor.submit(engine.reindex, "shop", {"settings": {"number_of_shards": 2}})
        wait_until(lambda: len(applied_batches) >= 2)
        time.sleep(0.3)
        applied_count = len(applied_batches)
        finish_merge.set()
        assert (applied_count, reindex.result().documents) == (2, 600)
