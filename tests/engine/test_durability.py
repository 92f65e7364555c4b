"""Crashes, full disks, corrupt files and data directories that must be rejected."""

import io
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support.histories import DEFINITION, apply_to_model, assert_index_matches, generate_operation, to_document_list

from alphafuse.common.errors import AlphafuseError, Conflict, InvalidRequest, NotFound, StorageError
from alphafuse.engine.engine import Engine
from alphafuse.index.store.document_store import FORMAT_VERSION
from alphafuse.index.writer.index_writer import IndexWriter
from alphafuse.query.writes import Operation

TESTS = Path(__file__).parents[1]


def flip_bits(path):
    with path.open("r+b") as file:
        for offset in range(0, path.stat().st_size, 61):
            file.seek(offset)
            byte = file.read(1)[0]
            file.seek(offset)
            file.write(bytes([byte ^ 4]))


def truncate_file(path):
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size // 2)


PARAMETRIZE_CORRUPTION = pytest.mark.parametrize("corrupt", [flip_bits, truncate_file, Path.unlink])
# The larger of a segment's two files has its postings and vectors, and the smaller its values.
PARAMETRIZE_SEGMENT_FILE = pytest.mark.parametrize("select_file", [min, max])


@pytest.fixture
def shop(engine):
    """The expected documents of an index with checkpointed segments, deletions and patches."""
    rng = random.Random(0)
    initial_operations = [generate_operation(rng, 60, ["index"]) for _ in range(80)]
    later_operations = [
        Operation("delete", initial_operations[0].id),
        Operation("update", initial_operations[1].id, {"price": 7}),
    ]
    engine.create_index("shop", DEFINITION)
    for operations in (initial_operations, later_operations):
        engine.bulk("shop", operations)
        engine.check("shop")
    return apply_to_model(apply_to_model({}, initial_operations), later_operations)


def get_segment_file(data_directory, select_file):
    return select_file((data_directory / "indexes/shop/segments").iterdir(), key=lambda path: path.stat().st_size)


def test_sigkill_loses_no_acknowledged_write():
    run = subprocess.run([sys.executable, TESTS / "stress/kills.py", "8", "1"], capture_output=True, text=True)
    assert run.returncode == 0 and "'kills': 8" in run.stdout, run.stderr


@PARAMETRIZE_CORRUPTION
@PARAMETRIZE_SEGMENT_FILE
def test_file_corrupted_while_closed_is_rebuilt(engine, shop, tmp_path, corrupt, select_file):
    engine.close()
    corrupt(path := get_segment_file(tmp_path / "data", select_file))
    with Engine(tmp_path / "data", read_only=True) as reader:
        assert_index_matches(reader, "shop", shop)
    with Engine(tmp_path / "data") as reopened:
        assert_index_matches(reopened, "shop", shop)
        assert [path.name in message for message in reopened.check("shop").damaged] == [True]
    with Engine(tmp_path / "data") as reopened:
        assert not reopened.check("shop").damaged


@PARAMETRIZE_CORRUPTION
@PARAMETRIZE_SEGMENT_FILE
@pytest.mark.parametrize("found_by", ["check", "merge"])
def test_file_corrupted_while_serving_is_rebuilt(engine, shop, tmp_path, corrupt, select_file, found_by):
    with engine.get_index("shop").shards[0].maintenance.lock:
        if found_by == "merge":
            engine.upsert("shop", to_document_list(added := {f"new{number}": {"title": "oak"} for number in range(9)}))
            shop |= added
        corrupt(path := get_segment_file(tmp_path / "data", select_file))
    if found_by == "merge":
        engine.get_index("shop").shards[0].maintenance.run_cycle(idle=True)
        assert_index_matches(engine, "shop", shop)
    assert [path.name in message for message in engine.check("shop").damaged] == [True]
    assert_index_matches(engine, "shop", shop)
    assert not engine.check("shop").damaged


def test_writes_do_not_propagate_corruption_to_the_store(engine, shop, tmp_path):
    for path in (tmp_path / "data/indexes/shop/segments").iterdir():
        flip_bits(path)
    operations = [Operation("update", doc_id, {"body": "steel"}) for doc_id in shop]
    assert {result.outcome for result in engine.bulk("shop", operations)} <= {"updated", "unchanged"}
    engine.check("shop")
    assert_index_matches(engine, "shop", apply_to_model(shop, operations))


@contextmanager
def limit_file_size(max_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_full_disk_rejects_the_entire_write(engine, shop, tmp_path):
    large_documents = {f"large{number}": {"title": "oak", "body": "lamp " * 4_000} for number in range(200)}
    with limit_file_size(2**20), pytest.raises(StorageError):
        engine.upsert("shop", to_document_list(large_documents))
    assert_index_matches(engine, "shop", shop)

    with engine.get_index("shop").shards[0].maintenance.lock:
        engine.upsert("shop", to_document_list(large_documents))
    with limit_file_size(2**20):
        with pytest.raises(StorageError):
            engine.backup("shop", io.BytesIO())
        engine.close()
    assert not [*(tmp_path / "data").rglob("*.partial"), *(tmp_path / "data/scratch").iterdir()]
    with Engine(tmp_path / "data") as reopened:
        assert_index_matches(reopened, "shop", shop | large_documents)


def test_interrupt_after_commit_leaves_index_writable(engine, shop, monkeypatch):
    def interrupt(writer, name, value):
        raise KeyboardInterrupt

    with (
        engine.get_index("shop").shards[0].maintenance.lock,
        monkeypatch.context() as patch,
        pytest.raises(KeyboardInterrupt),
    ):
        patch.setattr(IndexWriter, "__setattr__", interrupt)
        engine.upsert("shop", [{"_id": "a", "title": "fan"}])
    engine.upsert("shop", [{"_id": "b", "title": "fan"}])
    assert_index_matches(engine, "shop", shop | {"a": {"title": "fan"}, "b": {"title": "fan"}})


def test_second_writer_is_rejected(engine, tmp_path):
    with pytest.raises(Conflict, match="another writer"):
        Engine(tmp_path / "data")
    code = f"import alphafuse; alphafuse.Engine({str(tmp_path / 'data')!r})"
    assert "another writer" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    engine.close()
    Engine(tmp_path / "data").close()


def increment_format_version(store):
    with closing(sqlite3.connect(store)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (increment_format_version, "upgrade alphafuse"),
        (flip_bits, "storage"),
        (lambda store: store.write_bytes(b""), "restore"),
    ],
)
def test_an_unreadable_index_does_not_stop_the_others(engine, shop, tmp_path, caplog, corrupt, message, read_only):
    engine.create_index("other", DEFINITION)
    engine.close()
    corrupt(store := tmp_path / "data/indexes/other/store.sqlite")
    before = store.read_bytes()
    with Engine(tmp_path / "data", read_only=read_only) as reopened:
        reopened.warm_up()
        assert [info.name for info in reopened.list_indexes()] == ["shop"] and "[other]" in caplog.text
        with pytest.raises(AlphafuseError, match=message):
            reopened.search("other", "fan")
        assert store.read_bytes() == before
        if not read_only:
            reopened.drop_index("other")


def test_corrupt_backup_is_rejected(engine, shop):
    engine.backup("shop", backup := io.BytesIO())
    valid_backup = backup.getvalue()
    for corrupt_backup in (b"", b"id,title", valid_backup[:-8192], valid_backup.replace(b"garden", b"warden", 1)):
        with pytest.raises(InvalidRequest, match="not a valid alphafuse backup"):
            engine.restore("copy", io.BytesIO(corrupt_backup))
    engine.restore("copy", io.BytesIO(valid_backup))
    assert_index_matches(engine, "copy", shop)


@pytest.mark.parametrize("name", ["..", ".", "../up", "shop/../shop", "shop/", "a\\b", "a\0", "a\n", "", "*", "x" * 99])
def test_index_name_cannot_escape_the_data_directory(engine, shop, tmp_path, name):
    before = set(tmp_path.rglob("*"))
    for invalid_name in (name, str(tmp_path / "outside")):
        for create_method in (engine.create_index, lambda name, _: engine.restore(name, io.BytesIO())):
            with pytest.raises(InvalidRequest, match="not a valid index name"):
                create_method(invalid_name, DEFINITION)
        for access_method in (engine.drop_index, engine.describe_index, engine.export, engine.check):
            with pytest.raises(NotFound):
                access_method(invalid_name)
    assert set(tmp_path.rglob("*")) == before


def test_an_index_of_format_1_still_opens(tmp_path):
    shutil.copytree(TESTS / "service/format_1", tmp_path / "data")
    with Engine(tmp_path / "data") as engine:
        assert not engine.check("shop").damaged
        assert [(hit.id, hit.source) for hit in engine.search("shop", "sofas", alpha=0).hits] == [
            ("sofa", {"title": "red sofa", "tags": ["home"], "price": 250})
        ]
        assert [hit.id for hit in engine.search("shop", "", vector=[0, 1, 0.5, 0], alpha=1).hits][:2] == ["hose", "fan"]
        assert engine.describe_index("shop").documents == 6
