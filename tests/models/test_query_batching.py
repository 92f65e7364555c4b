import itertools
import platform
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.servers import wait_until
from support.tiny_models import WORDS, save_encoder

from alphafuse.common import AlphafuseError, DeadlineExceeded, ModelError, enforce_timeout
from alphafuse.index.schema.definition import DEFAULT_MODEL
from alphafuse.models.encoder import Encoder, load_encoder
from alphafuse.models.query_batcher import QueryBatcher
from alphafuse.models.query_cache import QueryVectorCache
from alphafuse.models.query_prefetch import prefetch_texts, wait_for_prefetched_vector

TIMEOUT_SECONDS = 30


@pytest.mark.parametrize("backend", ["BertBackend", "OnnxBackend", "_TorchBackend"])
def test_a_query_vector_is_bit_identical_in_any_batch_and_thread(tmp_path, monkeypatch, backend):
    monkeypatch.setenv("ALPHAFUSE_QUERY_CACHE_MB", "0")
    if backend == "OnnxBackend":
        monkeypatch.setattr("platform.machine", lambda: "aarch64")
    if backend == "BertBackend":
        encoder = Encoder(DEFAULT_MODEL)
    else:
        monkeypatch.setenv("ALPHAFUSE_CACHE", str(tmp_path / "cache"))
        encoder = Encoder(save_encoder(tmp_path / "model", include_prompt=backend == "OnnxBackend"))
    if type(encoder._query_backend).__name__ != backend:
        pytest.skip(f"{backend} does not run on this processor")
    generator = random.Random(0)
    texts = [" ".join(generator.choices(WORDS, k=word_count)) for word_count in [*range(15), 40] * 2]
    expected = {text: encoder.encode_query(text) for text in texts}
    for batch_size in range(1, 13):
        batch = generator.choices(texts, k=batch_size)
        assert np.array_equal(encoder.encode_queries(batch), [expected[text] for text in batch])
    with ThreadPoolExecutor(8) as pool:
        assert np.array_equal(list(pool.map(encoder.encode_query, texts)), [expected[text] for text in texts])


def test_waiting_calls_share_a_batch_and_survive_its_failure(monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    batcher, batch_sizes, may_finish = QueryBatcher(), [], threading.Event()

    def run_batch(numbers):
        batch_sizes.append(len(numbers))
        assert may_finish.wait(TIMEOUT_SECONDS)
        if len(batch_sizes) == 2:
            raise MemoryError
        return [-number for number in numbers]

    with ThreadPoolExecutor(5) as pool:
        futures = [pool.submit(batcher.run_input, run_batch, number) for number in range(5)]
        wait_until(lambda: len(batcher._waiting) == 4)
        may_finish.set()
    assert batch_sizes[:2] == [1, 4]
    assert sum(future.exception() is not None for future in futures) == 1
    assert all(future.exception() or future.result() == -number for number, future in enumerate(futures))


@pytest.fixture
def batch_sizes(monkeypatch):
    """The size of each pass of the default model's query backend, with the cache of query vectors off."""
    encoder, sizes = load_encoder(DEFAULT_MODEL), []
    run_tokens = encoder._query_backend.run_tokens
    monkeypatch.setattr(encoder, "_query_cache", QueryVectorCache(0))
    monkeypatch.setattr(encoder._query_backend, "run_tokens", lambda ids: sizes.append(len(ids)) or run_tokens(ids))
    return sizes


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only the kernel batches queries")
def test_batches_and_experiments_share_encoder_calls_and_keep_their_scores(engine, batch_sizes):
    texts = [f"{first} {second}" for first, second in itertools.combinations(WORDS[:10], 2)]
    engine.create_index("shop", {"mappings": {"properties": {"title": {"type": "text"}}}})
    engine.upsert("shop", [{"_id": text, "title": text} for text in texts])
    expected = [engine.search("shop", text).hits for text in texts]
    queries = [{"text": text, "grades": {text: 1}} for text in texts]

    batch_sizes.clear()
    failed, *results = engine.search_batch(
        "shop", [{"query": {"hybrid": {"text": "fan", "like": "?"}}}, *texts, texts[0]]
    )
    assert isinstance(failed, AlphafuseError)
    assert [result.hits for result in results] == [*expected, expected[0]]
    evaluation = engine.evaluate("shop", queries, hits=10)
    assert [list(query.scores) for query in evaluation.per_query] == [[hit.score for hit in hits] for hits in expected]
    engine.tune("shop", queries)
    assert sum(batch_sizes) <= 3 * len(texts) + 1 and len(batch_sizes) < len(texts) / 2


def test_a_failed_prefetch_fails_only_the_text_that_caused_it(batch_sizes):
    encoder = load_encoder(DEFAULT_MODEL)
    expected = encoder.encode_query("red sofa")
    with prefetch_texts(["red sofa", "lone surrogate \ud800"]):
        assert np.array_equal(encoder.encode_query("red sofa"), expected)
        with pytest.raises(ModelError):
            encoder.encode_query("lone surrogate \ud800")


def test_waiting_for_a_prefetched_vector_ends_at_the_deadline():
    may_finish = threading.Event()
    with prefetch_texts(["red", "blue"]), enforce_timeout(0.01), pytest.raises(DeadlineExceeded):
        wait_for_prefetched_vector(lambda _texts: may_finish.wait(TIMEOUT_SECONDS), "red")
    may_finish.set()
