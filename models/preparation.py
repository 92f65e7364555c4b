"""Exports a model ahead of time, and checks that the cache alone can then serve it."""

from tempfile import TemporaryFile

from msgspec import Struct

from ..common import ModelError
from .encoder import load_encoder
from .onnx_backend import get_cache_directory
from .reranker import load_reranker


class ExportReport(Struct, frozen=True):
    model: str
    revision: str | None  # None for a directory
    cache_directory: str


def export_encoder(model: str, revision: str | None) -> ExportReport:
    _check_cache_writable()
    encoder = load_encoder(model, revision)
    return _build_report(model, encoder.revision, is_exported=encoder.is_exported)


def export_reranker(model: str) -> ExportReport:
    _check_cache_writable()
    reranker = load_reranker(model)
    return _build_report(model, reranker.revision, is_exported=reranker.is_exported)


def _check_cache_writable() -> None:
    """Loading a model only logs a warning for this."""
    directory = get_cache_directory() / "models"
    directory.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=directory).close()


def _build_report(model: str, revision: str | None, *, is_exported: bool) -> ExportReport:
    if not is_exported:
        raise ModelError(f"the model [{model}] cannot be exported, so a server for it needs sentence-transformers")
    return ExportReport(model, revision, str(get_cache_directory()))
