import json
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from alphafuse.common.deadline import call_is_active
from alphafuse.common.errors import DeadlineExceeded, ModelError
from alphafuse.models import source
from alphafuse.models.encoder import Encoder, load_encoder
from alphafuse.models.loading import configure_model_libraries

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "garden hose",
    "red sofa",
    "blue sofa",
    "Cast iron skillet, 12 inch, pre-seasoned",
    "Cast iron skillet, 10 inch, pre-seasoned",
    "儿童雨靴 size 28",
    "The desk folds flat and fits behind a door. " * 60,
]


def load_torch_model(model):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(model), device="cpu")


def assert_matches_torch_model(encoder, model, query_prompt="", document_prompt=""):
    reference = load_torch_model(model)
    queries = np.array([encoder.encode_query(text) for text in TEXTS])
    for vectors, prompt in [(queries, query_prompt), (encoder.encode_documents(TEXTS)[0], document_prompt)]:
        assert vectors.dtype == np.float32 and vectors.shape == (len(TEXTS), encoder.dimensions)
        assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
        assert np.vecdot(vectors, reference.encode(TEXTS, prompt=prompt, normalize_embeddings=True)).min() > 0.995


def run_python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ALPHAFUSE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


@pytest.fixture
def make_model(tmp_path, cache):
    """Saves a tiny model with random weights, and returns its directory."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
    from transformers import AutoConfig, AutoModel, BertTokenizer

    def make(architecture="bert", width=32, pooling="mean", include_prompt=True, prompts=None, **shape):
        torch.manual_seed(0)
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ":", "find", *sorted(set(" ".join(TEXTS).lower().split()))]
        shape = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.2} | shape
        config = AutoConfig.for_model(architecture, vocab_size=64, **shape)
        AutoModel.from_config(config).save_pretrained(tmp_path / "base")
        BertTokenizer(vocab={word: code for code, word in enumerate(words)}).save_pretrained(tmp_path / "base")
        modules = [
            Transformer(str(tmp_path / "base"), max_seq_length=32),
            Pooling(64, pooling, include_prompt=include_prompt),
            *([Dense(64, width)] if width else []),
        ]
        SentenceTransformer(modules=modules, prompts=prompts).save(str(tmp_path / "model"), create_model_card=False)
        return str(tmp_path / "model")

    return make


def test_vectors_agree_with_sentence_transformers():
    assert_matches_torch_model(load_encoder(MODEL), MODEL)


def test_e5_gets_both_prompts():
    encoder, reference = load_encoder("intfloat/e5-small-v2"), load_torch_model("intfloat/e5-small-v2")
    choices = reference.encode(["query: red sofa", "passage: red sofa", "red sofa"])
    assert np.argmax(choices @ encoder.encode_query("red sofa")) == 0
    assert np.argmax(choices @ encoder.encode_documents(["red sofa"])[0][0]) == 1


def test_short_and_long_names_share_one_encoder():
    assert load_encoder("all-MiniLM-L6-v2") is load_encoder(MODEL)


def test_a_document_vector_does_not_depend_on_its_batch():
    encoder = load_encoder(MODEL)
    single_vectors = [encoder.encode_documents([text])[0][0] for text in TEXTS]
    assert np.array_equal(encoder.encode_documents(TEXTS)[0], single_vectors)


def test_truncated_texts_are_counted():
    encoder = load_encoder(MODEL)
    vectors, truncated_count = encoder.encode_documents(
        ["", "word " * 254, "word " * 255, "word " * 255, "word " * 2_000_000]
    )
    assert truncated_count == 3
    assert np.array_equal(vectors[1], vectors[4])
    assert encoder.encode_documents([])[0].shape == (0, 384)


def test_encoding_stops_when_caller_disconnects():
    encoder = load_encoder(MODEL)
    token = call_is_active.set(lambda: False)
    try:
        with pytest.raises(DeadlineExceeded):
            encoder.encode_documents(TEXTS)
    finally:
        call_is_active.reset(token)


def test_a_cached_export_needs_neither_torch_nor_the_hub(monkeypatch):
    monkeypatch.setattr("alphafuse.models.encoder.has_gpu", lambda: False)
    Encoder(MODEL).encode_documents(TEXTS)
    result = run_python(
        "import sys; from alphafuse.models import encoder\n"
        f"model = encoder.load_encoder({MODEL!r}); model.encode_query('a'); model.encode_documents(['a', 'b c'])\n"
        "print({'torch', 'transformers', 'sentence_transformers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert (result.stdout, result.stderr) == ("set()\n", "")


def test_a_downloaded_model_loads_without_a_network_request():
    script = (
        "import sys; from alphafuse.models import source\n"
        f"model = source.resolve_source('SentenceTransformer', {MODEL!r})\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and print(event))\n"
        "source.load_torch_model(model); print('loaded')"
    )
    source.load_torch_model(source.resolve_source("SentenceTransformer", MODEL))
    assert run_python(script).stdout == "loaded\n"


def test_the_hub_timeout_is_capped_to_the_range_of_epoll(monkeypatch):
    from huggingface_hub import constants

    for timeout, expected in [(10, 10), (10**9, 24 * 86_400)]:
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", timeout)
        with configure_model_libraries():
            assert expected == constants.HF_HUB_ETAG_TIMEOUT


def test_onnx_runtime_writes_no_telemetry(tmp_path):
    load_encoder(MODEL).encode_documents(TEXTS)
    script = (
        "import os; from alphafuse.models import encoder, onnx_backend\n"
        "os.environ['ALPHAFUSE_CACHE'] = str(onnx_backend.get_cache_directory())\n"
        f"os.environ['XDG_CACHE_HOME'] = {str(tmp_path)!r}\n"
        f"print(len(encoder.load_encoder({MODEL!r}).encode_documents(['a'])[0]))"
    )
    assert run_python(script).stdout == "1\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("architecture", "pooling"), [("bert", "cls"), ("distilbert", "max"), ("mpnet", "mean")])
def test_local_model_exports_silently_with_pooling_and_prompts(make_model, cache, capfd, architecture, pooling):
    model_directory = make_model(architecture, pooling=pooling, prompts={"query": "find: ", "passage": "sofa: "})
    capfd.readouterr()
    encoder = load_encoder(model_directory)
    assert capfd.readouterr() == ("", "")
    assert [path.stat().st_size > 0 for path in cache.glob("*.onnx")] == [True, True]
    assert_matches_torch_model(encoder, model_directory, "find: ", "sofa: ")


@pytest.mark.parametrize("architecture", [None, "distilbert", "mpnet"])
def test_gpu_batching_matches_torch_model(make_model, monkeypatch, architecture):
    """The same code runs on the CPU if there is no GPU."""
    from alphafuse.models import gpu_backend

    monkeypatch.setattr("alphafuse.models.encoder.has_gpu", lambda: True)
    monkeypatch.setattr(gpu_backend, "_TOKENS_PER_BATCH", 64)
    monkeypatch.setattr(gpu_backend, "_TOKENIZE_BATCH_SIZE", 5)
    model = make_model(architecture, pooling="max") if architecture else MODEL
    encoder = Encoder(model)
    assert isinstance(encoder._document_backend, gpu_backend.GpuBackend)
    assert_matches_torch_model(encoder, model)
    assert encoder.encode_documents(TEXTS)[1] == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernel runs only there")
@pytest.mark.parametrize(
    ("architecture", "options", "is_plain"),
    [
        ("bert", {"num_hidden_layers": 2}, True),
        ("bert", {"pooling": "cls", "num_attention_heads": 4, "intermediate_size": 192}, True),
        ("xlm-roberta", {"num_attention_heads": 1, "pad_token_id": 0}, True),
        ("bert", {"num_attention_heads": 8}, False),
        ("bert", {"hidden_act": "relu"}, False),
    ],
)
@pytest.mark.usefixtures("skip_onnx_export")
def test_a_plain_bert_runs_as_a_kernel_at_every_length(make_model, cache, architecture, options, is_plain):
    model_directory = make_model(architecture, width=None, **options)
    encoder, words = load_encoder(model_directory), TEXTS[-1].split()
    assert (next(cache.glob("*.npz")).stat().st_size > 0) == is_plain
    texts = [" ".join(words[:count]) for count in range(33)]
    expected = load_torch_model(model_directory).encode(texts, normalize_embeddings=True)
    assert np.vecdot([encoder.encode_query(text) for text in texts], expected).min() > 0.998


def test_unexportable_model_falls_back_to_sentence_transformers(make_model, cache):
    model_directory = make_model(include_prompt=False, prompts={"query": "find: "})
    for encoder in (Encoder(model_directory), Encoder(model_directory)):
        assert not any(path.stat().st_size for path in cache.iterdir())
        assert_matches_torch_model(encoder, model_directory, "find: ")
        assert encoder.encode_documents(TEXTS)[1] == 1


def test_changed_model_directory_is_exported_again(make_model, skip_onnx_export):
    for pooling in ("mean", "cls"):
        model_directory = make_model(width=None, pooling=pooling)
        assert_matches_torch_model(load_encoder(model_directory), model_directory)


@pytest.mark.parametrize("width", [32, None], ids=["onnx", "kernel"])
def test_concurrent_exports_and_corrupt_files_leave_a_valid_cache(make_model, cache, width):
    model_directory = make_model(width=width)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(Encoder, [model_directory, model_directory])
    files = set(cache.iterdir())
    nonempty_files = [path for path in files if path.stat().st_size]
    for path in nonempty_files:
        path.write_bytes(path.read_bytes()[:1000])
    assert np.array_equal(Encoder(model_directory).encode_query("red sofa"), first.encode_query("red sofa"))
    assert np.array_equal(second.encode_query("red sofa"), first.encode_query("red sofa"))
    assert all(path.stat().st_size > 1000 for path in nonempty_files) and set(cache.iterdir()) == files


def test_model_loads_with_an_unwritable_cache(make_model, cache, caplog, skip_onnx_export):
    model_directory = make_model(width=None)
    cache.parent.write_text("a file where the directory should be")
    assert load_encoder(model_directory).encode_query("red sofa").shape == (64,)
    assert "ALPHAFUSE_CACHE" in caplog.text


@pytest.mark.parametrize("model", ["", "/no/such/directory", "not a model name"])
def test_a_missing_model_is_a_model_error(model):
    with pytest.raises(ModelError, match="model"):
        load_encoder(model)


def test_code_that_ships_with_a_model_never_runs(make_model, tmp_path):
    model_directory = make_model()
    (tmp_path / "model" / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Layer: ...\n")
    listing = tmp_path / "model" / "modules.json"
    listing.write_text(json.dumps([module | {"type": "custom.Layer"} for module in json.loads(listing.read_text())]))
    with pytest.raises(ModelError):
        load_encoder(model_directory)
    assert not (tmp_path / "ran").exists()
