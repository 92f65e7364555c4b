import io
import itertools
import platform
import subprocess
import sys

import numpy as np
import pytest
from support.tiny_models import WORDS, save_encoder

from alphafuse.common import ModelError
from alphafuse.models.encoder import Encoder, load_encoder

TEXTS = [" ".join(words) for words in itertools.combinations(WORDS[:10], 3)]


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("ALPHAFUSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("alphafuse.models.encoder.has_gpu", lambda: True)  # skips the slow export for documents
    return tmp_path / "cache" / "models"


def test_a_profile_searches_with_a_table_that_every_process_derives(engine, tmp_path, cache_directory):
    model = save_encoder(tmp_path / "model", prompts={"query": "find: "})
    engine.create_index(
        "shop", {"mappings": {"properties": {"title": {"type": "text"}}}, "embedding": {"model": model}}
    )
    engine.upsert("shop", [{"_id": text, "title": text} for text in TEXTS])
    engine.save_profile("shop", "fast", {"hybrid": {"static_encoder": True, "alpha": 1, "feedback": 0}})
    assert not list(cache_directory.glob("*-static.npz"))
    engine.warm_up()
    [table_path] = cache_directory.glob("*-static.npz")

    encoder = load_encoder(model)
    static_encoder = encoder.load_static_encoder()
    vectors = np.array([static_encoder.encode_query(text) for text in TEXTS])
    expected = np.array(encoder.encode_queries(TEXTS))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    cosines = (vectors - vectors.mean(axis=0)) @ (expected - expected.mean(axis=0)).T
    assert np.median((cosines > cosines.diagonal()[:, None]).sum(axis=1)) < len(TEXTS) / 10

    def get_scores(name, **keys):
        return [
            (hit.id, pytest.approx(hit.score)) for hit in engine.search(name, TEXTS[0], min_relevance=0, **keys).hits
        ]

    scores = get_scores("shop", ranking_profile="fast")
    assert scores == get_scores("shop", vector=vectors[0], alpha=1, feedback=0)
    assert scores != get_scores("shop", ranking_profile="fast", static_encoder=False)
    engine.backup("shop", backup := io.BytesIO())
    engine.restore("restored", io.BytesIO(backup.getvalue()))
    assert get_scores("restored", ranking_profile="fast") == scores

    table_path.write_bytes(table_path.read_bytes()[:1000])
    script = (
        "import sys; from alphafuse.models.encoder import load_encoder\n"
        f"vector = load_encoder({model!r}).load_static_encoder().encode_query({TEXTS[0]!r})\n"
        "print(vector.tobytes().hex(), 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == [vectors[0].tobytes().hex(), "False"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compares the kernel with ONNX Runtime")
def test_the_table_follows_the_fingerprint_and_not_the_backend(tmp_path, monkeypatch):
    models = [save_encoder(tmp_path / f"model-{seed}", seed=seed) for seed in range(2)]
    first, second = (Encoder(model).load_static_encoder().encode_query(TEXTS[0]) for model in models)
    assert first @ second < 0.9
    monkeypatch.setenv("ALPHAFUSE_CACHE", str(tmp_path / "other-cache"))
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert Encoder(models[0]).load_static_encoder().encode_query(TEXTS[0]) @ first > 0.99


def test_a_model_with_no_export_has_no_table(tmp_path):
    with pytest.raises(ModelError, match="static_encoder"):
        Encoder(save_encoder(tmp_path / "model", include_prompt=False)).load_static_encoder()
