"""Read-only installs, home directories and data directories."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.servers import KEYWORDS_ONLY

import alphafuse
from alphafuse import Engine

PACKAGE_DIRECTORY = Path(alphafuse.__file__).parent
COUNT_PER_LINE_SCRIPT = """
import sys
from alphafuse import Engine

with Engine(sys.argv[1], read_only=True) as engine:
    for _ in sys.stdin:
        print(engine.search("shop", {}).total, len(list(engine.export("shop"))), flush=True)
"""


@pytest.fixture(autouse=True, scope="module")
def require_mount_namespaces():
    """File permissions do not restrict root, but a read-only mount does."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs mount namespaces")


def start_python(read_only_directories, code, *arguments, **options):
    mounts = [f"mount --bind '{path}' '{path}' && mount -o remount,bind,ro '{path}'" for path in read_only_directories]
    command = ["unshare", "-rm", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh", sys.executable, "-c", code]
    return subprocess.Popen([*command, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)


def read_counts(reader):
    print(file=reader.stdin, flush=True)
    return [int(count) for count in reader.stdout.readline().split()]


@pytest.mark.parametrize("has_foreign_cache", [False, True])
def test_a_read_only_install_and_home_directory_start(tmp_path, has_foreign_cache):
    home_directory, default_cache = (
        tmp_path / "home",
        tmp_path / "alphafuse-kernels-0",
    )  # the user id inside the namespace
    home_directory.mkdir()
    if has_foreign_cache:
        default_cache.mkdir()
        default_cache.chmod(0o777)
    environment = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    environment |= {"HOME": str(home_directory), "TMPDIR": str(tmp_path)}
    code = "import alphafuse.engine.engine, numba; print(numba.config.CACHE_DIR)"
    process = start_python([PACKAGE_DIRECTORY, home_directory], code, env=environment, cwd=tmp_path)
    cache = Path(process.communicate()[0].strip())
    assert process.returncode == 0 and cache.parent == tmp_path and cache.stat().st_mode & 0o777 == 0o700
    assert (cache == default_cache) != has_foreign_cache


def test_a_read_only_data_directory_has_every_commit(tmp_path):
    data, copies = tmp_path / "data", tmp_path / "copies"
    with Engine(data) as engine:
        engine.create_index("shop", KEYWORDS_ONLY)
        engine.upsert("shop", [{"_id": "1", "title": "fan"}])
        with engine.get_index("shop").single_writer.maintenance.lock:
            shutil.copytree(data, copies / "with-wal-and-shm")
            shutil.copytree(data, copies / "with-wal", ignore=shutil.ignore_patterns("*-shm"))
    shutil.copytree(data, copies / "closed")
    for copy in copies.iterdir():
        with start_python([copy], COUNT_PER_LINE_SCRIPT, copy, cwd=tmp_path) as reader:
            assert read_counts(reader) == [1, 1], copy.name
            # The directory is read-only to the reader alone, as with a volume that two containers mount.
            with Engine(copy) as engine:
                engine.upsert("shop", [{"_id": "2"}])
            assert read_counts(reader) == [2, 2], copy.name
            with Engine(copy) as engine:
                for count in (3, 4):
                    engine.upsert("shop", [{"_id": str(count)}])
                    assert read_counts(reader) == [count, count], copy.name
