"""Forks, file modes, file descriptors and the write-ahead log."""

import gc
import io
import os
import resource
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import pytest

from alphafuse.common.errors import NotFound, StorageError
from alphafuse.engine.engine import Engine

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self")

PRELUDE = """
import os, sys, threading, time
from alphafuse import Engine
from alphafuse.common.errors import Conflict

def raises_conflict(call, *arguments):
    try:
        call(*arguments)
    except Conflict:
        return True
    return False

def write_document(doc_id):
    with Engine("data") as writer:
        writer.upsert("shop", [{"_id": doc_id, "n": 1}])

with Engine("data") as setup:
    setup.create_index("shop", {"embedding": False})
write_document("first")
"""


def run_script(directory, script):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + dedent(script)]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=200)
    assert (result.returncode, result.stderr) == (0, "")


def create_index(engine, name, count=1, shards=1):
    engine.create_index(name, {"embedding": False, "settings": {"number_of_shards": shards}})
    engine.upsert(name, [{"_id": number, "title": f"fan {name}", "price": number} for number in range(count)])
    engine.check(name)


def list_open_files(directory):
    paths = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    paths += Path("/proc/self/maps").read_text().splitlines()
    return [path for path in paths if str(directory) in path and "writer.lock" not in path]


@contextmanager
def limit_descriptors(count):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_forked_writer_refuses_calls_and_leaves_the_parent_intact(tmp_path):
    script = """
        engine = Engine("data")
        engine.upsert("shop", [{"_id": "second", "n": 1}])
        export = engine.export("shop")
        next(export)
        if not (child := os.fork()):
            assert raises_conflict(engine.upsert, "shop", [{"_id": "child"}])
            assert raises_conflict(engine.get, "shop", "first")
            assert raises_conflict(engine.drop_index, "shop")
            assert raises_conflict(engine.create_index, "other")
            assert raises_conflict(engine.list_indexes)
            engine.close()
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert raises_conflict(Engine, "data")
        assert [document["_id"] for document in export] == ["second"]
        engine.upsert("shop", [{"_id": "third", "n": 1}])
        with Engine("data", read_only=True) as reader:
            assert list(reader.ids("shop")) == ["first", "second", "third"]
        assert not engine.check("shop").damaged

        # A child that outlives the engine does not keep its lock.
        read_end, write_end = os.pipe()
        if not os.fork():
            os.close(write_end)
            os.read(read_end, 1)
            os._exit(0)
        engine.close()
        write_document("fourth")
    """
    run_script(tmp_path, script)


@pytest.mark.parametrize("read_only", [True, False])
def test_a_reader_in_a_forked_child_stays_current(tmp_path, read_only):
    script = f"""
        engine = Engine("data", read_only={read_only})
        engine.get("shop", "first")
        (from_parent, to_child), (from_child, to_parent) = os.pipe(), os.pipe()
        if not (child := os.fork()):
            os.close(to_child)
            reader = engine if {read_only} else Engine("data", read_only=True)
            for count in range(1, 5):
                assert reader.describe_index("shop").documents == count
                os.write(to_parent, b".")
                os.read(from_parent, 1)
            sys.exit(0)
        os.close(to_parent)
        engine.close()
        while os.read(from_child, 1):
            write_document(str(time.monotonic()))
            os.write(to_child, b".")
        assert os.waitpid(child, 0)[1] == 0
    """
    run_script(tmp_path, script)


def test_forks_during_writes_lose_nothing(tmp_path):
    script = """
        engine, stop, acknowledged = Engine("data"), threading.Event(), ["first"]

        def write_until_stopped():
            while not stop.is_set():
                engine.upsert("shop", [{"_id": str(len(acknowledged)), "n": 1}])
                acknowledged.append(str(len(acknowledged)))

        (thread := threading.Thread(target=write_until_stopped)).start()
        statuses = []
        for _ in range(4):
            time.sleep(0.02)
            if not (child := os.fork()):
                engine.close()
                sys.exit(0)
            statuses.append(os.waitpid(child, 0)[1])
        stop.set()
        thread.join()
        assert not any(statuses) and not engine.check("shop").damaged
        assert [document["_id"] for document in engine.export("shop")] == acknowledged
    """
    run_script(tmp_path, script)


@pytest.mark.parametrize("data_directory_exists", [False, True])
def test_created_files_are_private_to_their_owner(tmp_path, data_directory_exists):
    from alphafuse.service.cli import maintenance

    data, previous_umask = tmp_path / "data", os.umask(0o022)
    try:
        if data_directory_exists:
            data.mkdir()
        with Engine(data) as engine:
            create_index(engine, "single")
            create_index(engine, "sharded", count=9, shards=3)
            engine.backup("single", backup := io.BytesIO())
            engine.restore("restored", io.BytesIO(backup.getvalue()))
            engine.check("restored")
            modes = {path: stat.S_IMODE(path.stat().st_mode) for path in data.rglob("*")}
        maintenance.back_up_index("single", tmp_path / "backup", data=data)
        maintenance.export_documents("single", tmp_path / "export", data=data)
    finally:
        os.umask(previous_umask)
    modes |= {path: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "backup", tmp_path / "export")}
    assert [path for path, mode in modes.items() if mode & 0o077] == []
    assert stat.S_IMODE(data.stat().st_mode) == (0o755 if data_directory_exists else 0o700)


def test_a_stalled_export_does_not_grow_the_write_ahead_log(engine, tmp_path):
    def write_version(version):
        engine.upsert("shop", [{"_id": number, "text": str(version) * 400} for number in range(2_500)])

    engine.create_index("shop", {"mappings": {"dynamic": False}})
    write_version(1)
    export = engine.export("shop")
    documents = [next(export)]
    for version in range(10, 34):
        write_version(version)
    assert (tmp_path / "data/indexes/shop/store.sqlite-wal").stat().st_size < 20 * 2**20
    assert [*documents, *export] == [{"_id": str(number), "text": "1" * 400} for number in range(2_500)]


@linux_only
def test_the_number_of_indexes_is_not_limited_by_descriptors(tmp_path):
    limit = len(list(Path("/proc/self/fd").iterdir())) + 48
    names = [f"index{number}" for number in range(50)]
    with limit_descriptors(limit):
        with Engine(tmp_path) as writer:
            for name in names:
                create_index(writer, name)
        with Engine(tmp_path) as writer, Engine(tmp_path, read_only=True) as reader:
            assert len(writer.list_indexes()) == len(reader.list_indexes()) == len(names)
            for name in names:
                writer.update(name, [{"_id": 0, "price": 7}])
            assert {reader.get(name, "0")["price"] for name in names} == {7}

            # The new store may reuse the inode of the old one, to which the reader has no connection any more.
            writer.drop_index(names[0])
            create_index(writer, names[0], count=2)
            assert reader.describe_index(names[0]).documents == 2


def test_descriptor_exhaustion_is_a_storage_error(engine, tmp_path):
    create_index(engine, "shop")
    engine.close()
    with Engine(tmp_path / "data") as reopened:
        with limit_descriptors(0):
            for call in (reopened.list_indexes, lambda: reopened.get("shop", "0")):
                with pytest.raises(StorageError, match="Too many open files"):
                    call()
        assert reopened.get("shop", "0") and not reopened.check("shop").damaged


@linux_only
@pytest.mark.parametrize("shards", [1, 3])
def test_drop_releases_every_file_without_garbage_collection(engine, tmp_path, shards):
    body = {
        "query": {"hybrid": {"text": "fann", "alpha": 0, "typos": True, "filter": {"range": {"price": {"gt": 1}}}}},
        "aggs": {"titles": {"terms": {"field": "title.keyword"}}},
        "highlight": {"fields": "title"},
        "sort": ["price"],
    }
    gc.disable()
    try:
        with Engine(tmp_path / "data", read_only=True) as reader:
            create_index(engine, "shop", count=30, shards=shards)
            for source in (engine, reader):
                assert source.search("shop", body).hits
                with pytest.raises(NotFound):
                    source.get("shop", "missing")
            assert list_open_files(tmp_path)
            engine.drop_index("shop")
            deadline = time.monotonic() + 20  # the reader polls for dropped indexes
            while list_open_files(tmp_path) and time.monotonic() < deadline:
                time.sleep(0.05)
            assert list_open_files(tmp_path) == []
    finally:
        gc.enable()
