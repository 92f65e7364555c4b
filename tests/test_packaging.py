"""The repository root is the package, and setup.py derives its subpackages and dependencies."""

import shutil
import subprocess
import sys
import tomllib
from email import message_from_bytes
from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parent.parent
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
REQUIREMENTS = [
    Requirement(entry)
    for entries in (PYPROJECT["dependency-groups"] | PYPROJECT["project"]["optional-dependencies"]).values()
    for entry in entries
    if isinstance(entry, str) and not entry.startswith("alphafuse")
]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("wheel") / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "data", "__pycache__", "node_modules"))
    for name in ("scopes.json", "catalogue.csv", "script.py"):  # a user's own files
        (source / name).write_text("")
    program = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", program], cwd=source, check=True, capture_output=True)
    with ZipFile(next(source.parent.glob("*.whl"))) as archive:
        yield archive


def test_the_wheel_has_every_file_of_the_packages(wheel):
    directories = {path.parent for path in ROOT.glob("*/__init__.py")} - {ROOT / "benchmarks", ROOT / "examples"}
    paths = [path for directory in directories for path in directory.rglob("*") if "__pycache__" not in path.parts]
    paths += [ROOT / "examples" / "catalogue.jsonl", ROOT / "examples" / "rules.json"]
    assert {f"alphafuse/{path.relative_to(ROOT)}" for path in paths if path.is_file()} <= set(wheel.namelist())
    assert not [name for name in wheel.namelist() if name.split("/")[1] in ("tests", "benchmarks")]


def test_the_wheel_has_no_other_file_of_the_repository_root(wheel):
    paths = map(Path, wheel.namelist())
    assert {path.name for path in paths if path.parent == Path("alphafuse")} == {"__init__.py", "py.typed"}


def test_the_default_install_has_every_group(wheel):
    metadata = message_from_bytes(wheel.read(next(name for name in wheel.namelist() if name.endswith("/METADATA"))))
    names = {Requirement(entry).name for entry in metadata.get_all("Requires-Dist") if "extra ==" not in entry}
    assert {"grpcio", "faiss-cpu", "sentence-transformers"} <= names


def test_each_dependency_is_declared_once_and_locked():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    versions = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert len({requirement.name for requirement in REQUIREMENTS}) == len(REQUIREMENTS)
    for requirement in REQUIREMENTS:
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier, "run `make lock`"


def test_the_serve_group_alone_gets_a_tokenizers_api_that_transformers_accepts():
    """Without transformers, nothing else excludes the next major version."""
    (requirement,) = [requirement for requirement in REQUIREMENTS if requirement.name == "tokenizers"]
    assert str(Version(version("tokenizers")).major + 1) not in requirement.specifier


def test_a_client_imports_only_its_group():
    program = "import sys; from alphafuse import AsyncClient, Client; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout.split()
    assert not {"numpy", "numba", "regex", "rich", "scipy", "starlette", "xxhash"} & set(modules)
