import tracemalloc

import numpy as np
import pytest

from alphafuse.common import InvalidRequest
from alphafuse.index.schema.definition import DEFAULT_MODEL
from alphafuse.models.encoder import Encoder, load_encoder
from alphafuse.models.onnx_backend import TruncatingTokenizer
from alphafuse.models.query_cache import QueryVectorCache


@pytest.fixture
def encoded_texts(monkeypatch):
    texts, encode_text = [], TruncatingTokenizer.encode_text
    monkeypatch.setattr(
        TruncatingTokenizer, "encode_text", lambda self, text: texts.append(text) or encode_text(self, text)
    )
    return texts


def test_the_next_page_and_a_facet_click_encode_nothing(engine, encoded_texts):
    engine.create_index("shop", {"mappings": {"properties": {"title": {"type": "text"}, "size": {"type": "long"}}}})
    engine.upsert("shop", [{"_id": str(size), "title": f"woollen scarf {size}", "size": size} for size in range(4)])
    first_page = engine.search("shop", "woollen scarf", size=2)
    encoded_texts.clear()
    assert engine.search("shop", "woollen scarf", size=4).hits[:2] == first_page.hits
    assert engine.search("shop", "woollen scarf", filter={"term": {"size": 3}}).total == 1
    assert encoded_texts == []


def test_a_caller_cannot_modify_a_cached_vector():
    encoder = load_encoder(DEFAULT_MODEL)
    for _ in range(3):
        vector = encoder.encode_query("a text that only this test encodes")
        assert np.linalg.norm(vector) == pytest.approx(1)
        vector[:] = 0


def test_the_cache_stays_within_its_size_and_keeps_the_recent_entries():
    cache, vector = QueryVectorCache(2**20), np.ones(384, np.float32)
    tracemalloc.start()
    for index in range(3000):
        cache.put_vector(f"text {index} " * (index % 50 + 1), vector)
        assert cache.get_vector("text 0 ") is not None
    cache.put_vector("x" * 2**20, vector)
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 2**19 < allocated_bytes < 1.05 * 2**20
    assert cache.get_vector("text 50 ") is None


def test_size_0_turns_the_cache_off(monkeypatch, encoded_texts):
    monkeypatch.setenv("ALPHAFUSE_QUERY_CACHE_MB", "0")
    encoder = Encoder(DEFAULT_MODEL)
    assert np.array_equal(encoder.encode_query("red sofa"), encoder.encode_query("red sofa"))
    assert encoded_texts.count("red sofa") == 2


@pytest.mark.parametrize("size", ["-1", "off", "1.5"])
def test_an_invalid_size_is_refused(monkeypatch, size):
    monkeypatch.setenv("ALPHAFUSE_QUERY_CACHE_MB", size)
    with pytest.raises(InvalidRequest, match="ALPHAFUSE_QUERY_CACHE_MB"):
        Encoder(DEFAULT_MODEL)
