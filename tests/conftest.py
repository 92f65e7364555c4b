import pytest

from alphafuse.engine.engine import Engine
from alphafuse.models.onnx_backend import Export


@pytest.fixture
def skip_onnx_export(monkeypatch):
    """A new model then embeds documents in torch. Its export takes seconds, and tests/models covers it."""
    monkeypatch.setattr("alphafuse.models.export._export_first_valid", lambda *arguments: Export(b""))


@pytest.fixture
def engine(tmp_path):
    with Engine(tmp_path / "data") as engine:
        yield engine
