"""Data written by release 0.1.0 opens whole. See tests/format_1/write_fixtures.py."""

import json
import tarfile
from pathlib import Path

import pytest

from alphafuse import Engine, InvalidRequest

ARCHIVE = Path(__file__).parents[1] / "format_1" / "fixtures.tar.xz"
INDEX_NAMES = ["single", "sharded", "caller"]


@pytest.fixture
def released_directory(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path / "released")
    return tmp_path / "released"


def assert_contents(engine, name, released_directory, *, has_fingerprint):
    expected = json.loads((released_directory / "expected.json").read_text())[name]
    info = engine.describe_index(name)
    identity = [info.definition["embedding"].pop(key, None) for key in ("revision", "fingerprint")]
    assert all(identity) == (has_fingerprint and name != "caller")
    assert len(info.shards) == (3 if name == "sharded" else 1)
    documents = expected.pop("documents")
    assert {key: getattr(info, key) for key in expected} == expected
    assert list(engine.export(name, vectors=True)) == documents and len(documents) == 12
    assert {hit.id for hit in engine.search(name, "couch", alpha=0).hits} == {"p5", "p11"}
    for document in documents[:-1]:  # the segments hold the same vectors as the store
        assert engine.search(name, "", vector=document["_vector"], alpha=1).hits[0].id == document["_id"]
    if name != "caller":
        assert engine.search(name, "red garden hose", alpha=1).hits[0].id == "p1"


@pytest.mark.parametrize("name", INDEX_NAMES)
def test_a_data_directory_opens_whole_before_and_after_its_migration(released_directory, name):
    with Engine(released_directory / "data", read_only=True) as reader:
        assert_contents(reader, name, released_directory, has_fingerprint=False)
        with Engine(released_directory / "data") as writer:
            assert writer.check(name).damaged == ()
        assert_contents(reader, name, released_directory, has_fingerprint=True)
    with Engine(released_directory / "data") as writer:
        assert_contents(writer, name, released_directory, has_fingerprint=True)


@pytest.mark.parametrize("name", INDEX_NAMES)
def test_a_backup_restores_whole_and_the_first_write_migrates_it(engine, released_directory, name):
    with (released_directory / f"{name}.backup").open("rb") as backup:
        engine.restore(name, backup)
    assert_contents(engine, name, released_directory, has_fingerprint=False)
    engine.upsert(name, [{"_id": "new", "title": "tent"}])
    engine.delete(name, ["new"])
    assert_contents(engine, name, released_directory, has_fingerprint=True)


@pytest.mark.parametrize("analyzer_type", ["arabic", "custom"])
@pytest.mark.parametrize("analyzer_name", ["unused", "default", "default_search", "english"])
def test_an_unsupported_analyzer_type_is_rejected_only_when_used(engine, analyzer_name, analyzer_type):
    settings = {"analysis": {"analyzer": {analyzer_name: {"type": analyzer_type}}}}
    engine.create_index("shop", {"settings": settings, "embedding": False})
    mapping = {"type": "text"} | ({} if analyzer_name.startswith("default") else {"analyzer": analyzer_name})
    with pytest.raises(InvalidRequest, match=rf"^bad \[settings\.analysis\.analyzer\.{analyzer_name}"):
        engine.put_mapping("shop", {"properties": {"title": mapping}})
