"""Prompts, failed exports, locks and long texts, on small models."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from support.servers import wait_until
from support.tiny_models import WORDS, save_encoder, save_reranker

from alphafuse.common.deadline import call_is_active
from alphafuse.common.errors import DeadlineExceeded
from alphafuse.models import onnx_backend
from alphafuse.models.encoder import Encoder
from alphafuse.models.reranker import load_reranker

TIMEOUT_SECONDS = 10


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("ALPHAFUSE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


@pytest.fixture
def reranker(tmp_path):
    return load_reranker(save_reranker(tmp_path / "reranker"))


def test_the_default_prompt_applies_as_in_sentence_transformers(tmp_path):
    from sentence_transformers import SentenceTransformer

    prompts = {"query": "find: ", "document": ""}
    model = save_encoder(tmp_path / "model", prompts=prompts, default_prompt_name="query")
    encoder, reference = Encoder(model), SentenceTransformer(model, device="cpu")
    assert encoder.encode_query("red fan") @ reference.encode_query("red fan", normalize_embeddings=True) > 0.995
    expected = reference.encode_document("red fan", normalize_embeddings=True)
    assert encoder.encode_documents(["red fan"])[0][0] @ expected > 0.995


@pytest.mark.parametrize(
    ("function", "error"),
    [("export._UnpaddedPipeline.forward", RuntimeError), ("export_layers.TokenQuantizedLinear.forward", ImportError)],
)
def test_a_failed_export_is_attempted_again(tmp_path, cache_directory, monkeypatch, function, error):
    def raise_error(*_arguments):
        raise error("transient failure")

    model = save_encoder(tmp_path / "model")
    with monkeypatch.context() as patch:
        patch.setattr(f"alphafuse.models.{function}", raise_error)
        assert Encoder(model).encode_documents(["red fan"])[0].shape == (1, 64)
    assert not list(cache_directory.glob("*-documents.onnx"))
    assert isinstance(Encoder(model)._document_backend, onnx_backend.OnnxBackend)


def test_an_export_that_fails_to_load_is_logged_with_the_cause_and_replaced(cache_directory, caplog):
    def load_export(source):
        if not isinstance(source, bytes):
            raise ValueError("unknown format")
        return source

    for content in (b"first", b"second"):
        export = partial(onnx_backend.Export, content)
        assert onnx_backend.load_or_create_export("tiny", "key", "documents", export, load_export) == content
    assert [path.read_bytes() for path in cache_directory.iterdir()] == [b"second"]
    (message,) = caplog.messages
    assert "[tiny]: ValueError('unknown format')" in message


def test_a_query_does_not_wait_for_documents_in_sentence_transformers(tmp_path, monkeypatch):
    monkeypatch.setenv("ALPHAFUSE_QUERY_CACHE_MB", "0")
    encoder = Encoder(save_encoder(tmp_path / "model", include_prompt=False))
    expected, has_started, may_finish = encoder.encode_query("red fan"), threading.Event(), threading.Event()

    def block_documents(_module, inputs):
        if len(inputs[0]["token_embeddings"]) > 1:
            has_started.set()
            may_finish.wait(3 * TIMEOUT_SECONDS)

    encoder._document_backend.model[1].register_forward_pre_hook(block_documents)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(encoder.encode_documents, ["red sofa", "blue sofa"])
        try:
            assert has_started.wait(TIMEOUT_SECONDS)
            assert np.array_equal(pool.submit(encoder.encode_query, "red fan").result(TIMEOUT_SECONDS), expected)
        finally:
            may_finish.set()


def test_long_pairs_keep_their_tokens_and_build_few_overflow_windows(reranker):
    tokenizer, generator = reranker._backend.tokenizer, np.random.default_rng(0)
    texts = [" ".join(generator.choice(WORDS, word_count)) for word_count in (1, 10, 29, 30, 31, 200, 400)]
    pairs = [(query, text) for query in texts for text in texts]
    for pair, encoding in zip(pairs, tokenizer.encode_batch(pairs)[0], strict=True):
        assert len(encoding.overflowing) <= 8
        expected = tokenizer._tokenizer.encode(*pair).ids
        # When both sides exceed the window, either may get the odd token.
        sides = [(ids[: ids.index(3)], ids[ids.index(3) : -1]) for ids in (encoding.ids, expected)]
        for actual_side, expected_side in zip(*sides, strict=True):
            length = min(len(actual_side), len(expected_side))
            assert actual_side[:length] == expected_side[:length] and abs(len(actual_side) - len(expected_side)) <= 1
        assert len(encoding) == len(expected)


def test_reranking_tokenizes_little_past_the_deadline(reranker, monkeypatch):
    encode_batch, pair_counts = onnx_backend.TruncatingTokenizer.encode_batch, []

    def count_pairs(tokenizer, pairs):
        pair_counts.append(len(pairs))
        return encode_batch(tokenizer, pairs)

    monkeypatch.setattr(onnx_backend.TruncatingTokenizer, "encode_batch", count_pairs)
    token = call_is_active.set(lambda: not pair_counts)
    try:
        with pytest.raises(DeadlineExceeded):
            reranker.score_texts("fan " * 600, ["red sofa " * 300] * 1000)
    finally:
        call_is_active.reset(token)
    assert sum(pair_counts) < 200


def test_a_deadline_terminates_the_running_batch(reranker, monkeypatch):
    run_session, started, outputs = onnx_backend.OnnxBackend._run_session, threading.Event(), []

    def run_after_termination(backend, encodings, run_options):
        started.set()
        wait_until(lambda: run_options.terminate, TIMEOUT_SECONDS)
        outputs.append(run_session(backend, encodings, run_options))

    monkeypatch.setattr(onnx_backend.OnnxBackend, "_run_session", run_after_termination)
    token = call_is_active.set(lambda: not started.is_set())
    try:
        with pytest.raises(DeadlineExceeded):
            reranker.score_texts("fan", ["red sofa"])
    finally:
        call_is_active.reset(token)
    assert not outputs
