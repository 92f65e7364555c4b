"""The steps of the Dockerfile and the small installs, outside the checkout. `make test-deploy` runs them, as root."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pip
import pytest
from support.servers import send_request, start_server

ROOT = Path(__file__).parent.parent.parent
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
CLIENT_PROGRAM = """
import sys
from alphafuse import Client
with Client(sys.argv[1]) as client:
    response = client.search("shop", "quiet fan for a bedroom", filter={"range": {"price": {"lte": 80}}})
print(response.hits[0].source["title"])
"""


def run_command(*arguments, **options):
    result = subprocess.run(arguments, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def measure_megabytes(directory):
    return int(run_command("du", "--summarize", "--block-size=MB", directory).partition("MB")[0])


@pytest.fixture(scope="module")
def workspace():
    """Holds a copy of the sources. Unlike pytest's directories, other users can enter it."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o755)
        shutil.copytree(ROOT, directory / "src", ignore=shutil.ignore_patterns(".*", "build", "data", "__pycache__"))
        yield directory


@pytest.fixture(scope="module")
def image(workspace):
    prefix = workspace / "opt"
    environment = os.environ | {"MODELS": MODEL, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for script in ("export-models.sh", "install.sh"):
        run_command(f"deploy/{script}", prefix, cwd=workspace / "src", env=environment)
    return prefix


@pytest.fixture(scope="module")
def scratch(workspace):
    (directory := workspace / "scratch").mkdir()
    os.chown(directory, 10001, 10001)
    return directory


@pytest.fixture(scope="module")
def command(image, scratch):
    return [Path(__file__).with_name("confine"), scratch, image / "bin" / "alphafuse"]


@pytest.fixture(scope="module")
def server(workspace, scratch, command):
    run_command(*command, "index", "shop", workspace / "src" / "examples" / "catalogue.jsonl", "--model", MODEL)
    with start_server(scratch / "data", command=command) as server:
        yield server


def test_the_serve_group_is_small_and_has_no_torch(image):
    # The image's environment has no pip, but that of a user does.
    assert measure_megabytes(image / "venv") + measure_megabytes(Path(pip.__file__).parent) <= 800
    assert not list(image.glob("venv/lib/*/site-packages/torch"))


def test_the_image_indexes_and_searches_without_compiling(image, scratch, command, server):
    assert send_request(server.http, "GET", "/health").status == 200
    hits = json.loads(run_command(*command, "search", "shop", "quiet fan for a bedroom", "--json"))["hits"]
    assert "fan" in json.dumps(hits[0]).lower()
    kernel_names = [
        sorted(path.name for path in directory.rglob("*.nbc"))
        for directory in (image / "kernels", scratch / "alphafuse-kernels")
    ]
    assert kernel_names[0] == kernel_names[1] != []


def test_the_confined_user_cannot_write_elsewhere(command):
    result = subprocess.run([*command[:2], "touch", "/var/tmp/alphafuse-probe"], capture_output=True, text=True)
    assert "Read-only file system" in result.stderr


def test_a_model_that_was_not_exported_names_the_command(workspace, scratch, command):
    catalogue = workspace / "src" / "examples" / "catalogue.jsonl"
    arguments = ["index", "other", catalogue, "--model", "intfloat/e5-small-v2", "--data", scratch / "other"]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert result.returncode == 1
    assert "alphafuse model export intfloat/e5-small-v2" in result.stderr


def test_the_client_group_is_small_and_searches_a_server(workspace, server):
    python = workspace / "client" / "bin" / "python"
    run_command(sys.executable, "-m", "venv", workspace / "client")
    for arguments in (["--group", "client"], ["--no-deps", "."]):
        run_command(python, "-m", "pip", "install", "-c", "requirements.lock", *arguments, cwd=workspace / "src")
    assert measure_megabytes(workspace / "client") <= 100
    assert "fan" in run_command(python, "-I", "-c", CLIENT_PROGRAM, server.grpc).lower()
