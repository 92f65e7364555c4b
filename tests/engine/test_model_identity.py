"""An index never compares vectors from two models."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
from support.tiny_models import WORDS, save_encoder, update_json

from alphafuse import Engine
from alphafuse.common.errors import InvalidRequest, ModelError

TITLES = [" ".join(words) for words in product(WORDS[:4], WORDS[4:10])]
DOCUMENTS = [{"_id": title, "title": title} for title in TITLES]
HUB_NAME = "shop/encoder"

pytestmark = pytest.mark.usefixtures("skip_onnx_export")


@pytest.fixture(scope="module")
def models_directory(tmp_path_factory):
    """The tests share these models' exports, since the cache is keyed by content."""
    directory = tmp_path_factory.mktemp("models")
    save_encoder(directory / "first")
    save_encoder(directory / "second", seed=1)
    save_encoder(directory / "wide", width=128)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALPHAFUSE_CACHE", str(directory / "cache"))
        yield directory


@pytest.fixture
def install_model(models_directory, tmp_path):
    def install(version, directory=tmp_path / "model"):
        shutil.copytree(models_directory / version, directory, dirs_exist_ok=True)
        return str(directory)

    return install


@pytest.fixture
def restart(tmp_path, monkeypatch):
    """Opens the data directory with none of the models that this process has loaded."""

    def open_engine(**options):
        monkeypatch.setattr("alphafuse.models.loading._loaded_models", {})
        monkeypatch.setattr("alphafuse.index.embedding_model._verified_encoders", {}, raising=False)
        return Engine(tmp_path / "data", **options)

    return open_engine


def create_shop(engine, model, shard_count=1, documents=DOCUMENTS, **embedding):
    settings = {"number_of_shards": shard_count}
    engine.create_index("shop", {"embedding": {"model": model, **embedding}, "settings": settings})
    engine.upsert("shop", documents)


def downgrade_to_format_1(engine):
    embedding = engine.describe_index("shop").definition["embedding"]
    engine._update_schema(
        "shop", lambda old: old.replace_keys(embedding={k: embedding[k] for k in ("model", "dimensions")})
    )


def get_embedding(engine):
    return engine.describe_index("shop").definition["embedding"]


def assert_titles_find_themselves(engine):
    assert [engine.search("shop", title, alpha=1).hits[0].id for title in TITLES] == TITLES


def assert_only_the_model_is_refused(engine, message):
    with pytest.raises(ModelError, match=message):
        engine.search("shop", "red fan")
    with pytest.raises(ModelError, match=message):
        engine.check("shop")
    with pytest.raises(ModelError, match=r"(?s)reindex"):
        engine.upsert("shop", [{"_id": "new", "title": "tent"}])
    engine.update("shop", [{"_id": "red fan", "price": 1}])
    assert engine.search("shop", "red fan", alpha=0).hits[0].id == "red fan"
    assert len(list(engine.export("shop"))) == len(TITLES)


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize(("version", "shard_count"), [("second", 1), ("wide", 1), ("second", 3), ("wide", 3)])
def test_an_overwritten_model_is_refused_until_a_reindex(restart, install_model, version, shard_count, is_format_1):
    with restart() as engine:
        create_shop(engine, model := install_model("first"), shard_count)
        if is_format_1:
            downgrade_to_format_1(engine)
    install_model(version)
    with restart(read_only=True) as reader, pytest.raises(ModelError, match="alphafuse reindex"):
        reader.search("shop", "red fan")
    with restart() as engine:
        assert_only_the_model_is_refused(engine, "alphafuse reindex")
        engine.reindex("shop", {"embedding": {"model": model}})
        engine.upsert("shop", [{"_id": "new", "title": "tent"}])
        assert_titles_find_themselves(engine)
        assert [info.vectors for info in engine.list_indexes()] == [len(TITLES) + 1]


@pytest.mark.parametrize("repeats_definition", [False, True])
def test_a_running_engine_keeps_its_model_until_a_reindex(restart, install_model, repeats_definition):
    with restart() as engine:
        create_shop(engine, install_model("first"), documents=DOCUMENTS[:12])
        engine.search("shop", "red fan")
        install_model("wide")
        engine.upsert("shop", DOCUMENTS[12:])
        assert_titles_find_themselves(engine)
        with pytest.raises(ModelError, match="has changed"):
            engine.check("shop")
        engine.reindex("shop", engine.describe_index("shop").definition if repeats_definition else {})
        assert get_embedding(engine)["dimensions"] == 128
        assert_titles_find_themselves(engine)


@pytest.mark.parametrize(
    ("file_name", "values"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "max"}),
        ("config_sentence_transformers.json", {"prompts": {"query": "find: "}}),
        ("tokenizer_config.json", {"do_lower_case": False}),
    ],
)
def test_the_fingerprint_covers_pooling_prompts_and_tokenizer(restart, install_model, tmp_path, file_name, values):
    with restart() as engine:
        create_shop(engine, install_model("first"))
    update_json(tmp_path / "model" / file_name, **values)
    with restart() as engine, pytest.raises(ModelError, match="has changed"):
        engine.search("shop", "red fan")


def test_a_moved_model_keeps_its_vectors(restart, install_model, tmp_path):
    with restart() as engine:
        create_shop(engine, install_model("first"))
        engine.update("shop", [{"_id": "red fan", "_vector": [1] * 64}])
        expected = list(engine.export("shop", vectors=True))
    (tmp_path / "model" / "README.md").write_text("A model card.")
    (tmp_path / "model").rename(tmp_path / "moved")
    with restart() as engine:
        engine.reindex("shop", {"settings": {"number_of_shards": 2}})  # needs no model
        engine.reindex("shop", {"embedding": {"model": str(tmp_path / "moved")}})
        assert list(engine.export("shop", vectors=True)) == expected
        assert engine.search("shop", "blue sofa", alpha=1).hits[0].id == "blue sofa"
        with pytest.raises(InvalidRequest, match=r"embedding\.fingerprint"):
            engine.create_index("other", {"embedding": get_embedding(engine) | {"model": install_model("second")}})


def test_an_index_keeps_its_hub_revision(restart, install_model, tmp_path, monkeypatch):
    repository = tmp_path / "hub" / "models--shop--encoder"

    def publish(version, commit):
        install_model(version, repository / "snapshots" / commit)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(commit)

    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("ALPHAFUSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    publish("first", "a" * 40)
    with restart() as engine:
        create_shop(engine, HUB_NAME)
    publish("second", "b" * 40)
    shutil.rmtree(tmp_path / "cache")
    with restart() as engine:
        assert_titles_find_themselves(engine)
        assert get_embedding(engine)["revision"] == "a" * 40
        engine.reindex("shop", {"embedding": {"model": HUB_NAME}})
        assert get_embedding(engine)["revision"] == "b" * 40
        assert_titles_find_themselves(engine)


@pytest.mark.parametrize("caller_vector_count", [0, 20, len(TITLES)])
def test_the_migration_keeps_vectors_that_the_caller_brought(restart, install_model, caller_vector_count):
    vectors = np.random.default_rng(1).normal(size=(caller_vector_count, 64))
    with restart() as engine:
        create_shop(engine, install_model("first"))
        engine.update("shop", [{"_id": title, "_vector": row} for title, row in zip(TITLES, vectors, strict=False)])
        expected = get_embedding(engine), list(engine.export("shop", vectors=True))
        downgrade_to_format_1(engine)
    with restart() as engine:
        engine.check("shop")
        assert (get_embedding(engine), list(engine.export("shop", vectors=True))) == expected


def test_the_migration_detects_another_model_in_a_small_index(restart, install_model, tmp_path):
    """Few of the vectors of a model with a Normalize module show by their rounding that the encoder made them."""
    with restart() as engine:
        create_shop(engine, save_encoder(tmp_path / "model", is_normalized=True), documents=DOCUMENTS[:2])
        downgrade_to_format_1(engine)
    install_model("second")
    with restart() as engine, pytest.raises(ModelError, match="does not reproduce"):
        engine.search("shop", "red fan")


def test_vectors_of_unknown_origin_are_kept_by_the_definition_in_the_error(restart, install_model):
    with restart() as engine:
        create_shop(engine, install_model("first"), documents=[{"_id": "1", "title": "fan", "_vector": [1] * 64}])
        expected = list(engine.export("shop", vectors=True))
        downgrade_to_format_1(engine)
    with restart() as engine:
        with pytest.raises(ModelError, match="if you supplied") as error:
            engine.check("shop")
        engine.reindex("shop", json.loads(str(error.value).partition("with the definition ")[2]))
        assert list(engine.export("shop", vectors=True)) == expected
        assert engine.check("shop").documents == 1


def test_the_migration_detects_vectors_made_with_the_default_prompt(restart, install_model, tmp_path):
    settings_path, model = tmp_path / "model" / "config_sentence_transformers.json", install_model("first")
    # Release 0.1.0 put the default prompt before both queries and documents.
    update_json(settings_path, prompts={"query": "find: ", "document": "find: "})
    with restart() as engine:
        create_shop(engine, model)
        downgrade_to_format_1(engine)
    update_json(settings_path, prompts={"query": "", "document": "", "task": "find: "}, default_prompt_name="task")
    with restart() as engine:
        assert_only_the_model_is_refused(engine, "prompts have changed")
        engine.reindex("shop", {"embedding": {"model": model}})
        assert_titles_find_themselves(engine)


def test_a_model_that_declares_dot_is_refused_unless_cosine_is_requested(restart, install_model, tmp_path):
    model = install_model("first")
    update_json(tmp_path / "model" / "config_sentence_transformers.json", similarity_fn_name="dot")
    with restart() as engine:
        with pytest.raises(ModelError, match=r"similarity \[dot\]"):
            create_shop(engine, model)
        create_shop(engine, model, similarity="cosine")
        downgrade_to_format_1(engine)
    with restart() as engine:
        assert_only_the_model_is_refused(engine, '"similarity":"cosine"')
        engine.reindex("shop", {"embedding": {"model": model, "similarity": "cosine"}})
        assert_titles_find_themselves(engine)


@pytest.mark.usefixtures("models_directory")
def test_dot_product_of_unit_vectors_is_accepted(engine, tmp_path):
    create_shop(engine, save_encoder(tmp_path / "model", is_normalized=True, similarity_fn_name="dot"))
    assert_titles_find_themselves(engine)
