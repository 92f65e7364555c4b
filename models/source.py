"""Resolves a model's name to one immutable version: a commit on the Hub, or the digest of a directory's files."""

import json
import logging
import os
import re
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128

from ..common import ModelError
from ..common.files import compute_file_digest
from .loading import (
    ModelClass,
    can_export_models,
    check_can_export,
    configure_model_libraries,
    expand_model_name,
    has_gpu,
)
from .onnx_backend import get_cache_directory, write_cache_file

_COMMIT_HASH = re.compile(r"[0-9a-f]{40}")
_CONFIG_FILES = ("modules.json", "config.json", "config_sentence_transformers.json", "sentence_*_config.json")
# Of each tuple of alternatives, loaders read the first that exists. A Hub snapshot may or may not hold the others.
_MODEL_FILES = (
    ((*_CONFIG_FILES, "tokenizer_config.json", "adapter_config.json", "router_config.json"),),
    (("*.safetensors",), ("pytorch_model*.bin", "adapter_model.bin")),
    (("tokenizer.json",), ("vocab.*", "merges.txt", "*.model", "*tokens*.json", "*_config.json")),
)

_log = logging.getLogger(__name__)


class ModelSource(NamedTuple):
    kind: ModelClass
    name: str
    revision: str | None  # a commit hash; None for a directory
    cache_key: str  # equal for the long and short names of a model, and for copies of a directory

    @property
    def instance_key(self) -> str:
        return f"{self.kind} {expand_model_name(self.kind, self.name)} {self.cache_key}"

    def compute_digest(self) -> str:
        """Hashes the weights, tokenizer and module settings. A Hub model must have been downloaded."""
        if self.revision is None:
            return _compute_directory_digest(Path(self.name).expanduser())
        return _compute_directory_digest(_find_snapshot(self.kind, self.name, self.revision, refresh=False))


def resolve_source(kind: ModelClass, name: str, revision: str | None = None, *, refresh: bool = False) -> ModelSource:
    """`revision` is a branch, tag or commit. Unless `refresh`, the commit that it last resolved to is used."""
    if not name.strip():
        raise ModelError("the model name is empty; use a name on the Hugging Face Hub or a directory")
    directory = Path(name).expanduser()
    if directory.is_dir():
        return ModelSource(kind, name, None, _compute_directory_digest(directory))
    if name.startswith(("/", ".", "~")):
        raise ModelError(f"cannot load the model [{name}]: no such directory")
    commit = _resolve_commit(kind, name, revision or "main", refresh)
    return ModelSource(kind, name, commit, f"{expand_model_name(kind, name)}@{commit}")


def load_torch_model(source: ModelSource) -> Any:
    """Load the sentence-transformers model, on a GPU if there is one. Code shipped with a model is never run."""
    check_can_export(source.name)
    is_directory = source.revision is None
    with configure_model_libraries():
        import sentence_transformers

        torch_model = getattr(sentence_transformers, source.kind)(
            str(Path(source.name).expanduser()) if is_directory else source.name,
            revision=source.revision,
            device="cuda" if has_gpu() else "cpu",
            trust_remote_code=False,
            local_files_only=is_directory or _is_downloaded(source),
        )
        # Some models ship in 16 bits, which is slow or imprecise on CPUs.
        torch_model.float().eval()
    for parameter in torch_model.parameters():  # memory-mapped weights would change if their file were overwritten
        parameter.data = parameter.data.clone()
    if not is_directory:
        with suppress(OSError):  # `load_or_create_export` logs a warning for an unwritable cache
            write_cache_file(_get_download_marker(source), b"")
    elif source.compute_digest() != source.cache_key:
        raise ModelError(
            f"the files of the model [{source.name}] changed while it was in use; restore them, or reindex"
        )
    return torch_model


def _is_downloaded(source: ModelSource) -> bool:
    with suppress(OSError):
        return _get_download_marker(source).exists()
    return False


def _get_download_marker(source: ModelSource) -> Path:
    """The file that marks a Hub snapshot as complete. Offline, a partial one can silently load with other pooling."""
    snapshot = _find_snapshot(source.kind, source.name, source.revision or "main", refresh=False)
    return get_cache_directory() / "downloads" / f"{snapshot.name}-{_compute_directory_digest(snapshot)}"


def _resolve_commit(kind: ModelClass, name: str, revision: str, refresh: bool) -> str:
    """The result is stored beside the exports, so that a copy of the export cache is enough to serve offline."""
    if _COMMIT_HASH.fullmatch(revision):
        return revision
    key = sha256(f"{expand_model_name(kind, name)}@{revision}".encode()).hexdigest()[:32]
    path, cached_commit = get_cache_directory() / "revisions" / key, ""
    with suppress(OSError, UnicodeError):
        cached_commit = path.read_text()
    commit = None
    if refresh and can_export_models():
        try:
            commit = _find_snapshot(kind, name, revision, refresh=True).name
        except Exception as error:  # the Hub client's errors share no base class
            _log.warning("cannot look up the latest revision of [%s] (%s); trying the cached one", name, error)
    if commit is None and _COMMIT_HASH.fullmatch(cached_commit):
        return cached_commit
    commit = commit or _download_if_missing(kind, name, revision).name
    with suppress(OSError):  # `load_or_create_export` logs a warning for an unwritable cache
        write_cache_file(path, commit.encode())
    return commit


def _download_if_missing(kind: ModelClass, name: str, revision: str) -> Path:
    check_can_export(name)
    with suppress(OSError):
        return _find_snapshot(kind, name, revision, refresh=False)
    load_torch_model(ModelSource(kind, name, revision, ""))  # only the loader knows which files it needs
    return _find_snapshot(kind, name, revision, refresh=False)


def _find_snapshot(kind: ModelClass, name: str, revision: str, *, refresh: bool) -> Path:
    """The revision's directory in the Hub client's cache. Its name is the commit hash. `refresh` queries the Hub."""
    cache_directory = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    errors: list[OSError] = []
    # A few early models, such as bert-base-uncased, have no organization.
    for repository in dict.fromkeys((expand_model_name(kind, name), name)):
        for filename in ("config.json", "modules.json"):
            try:
                with configure_model_libraries():
                    from huggingface_hub import hf_hub_download

                    path = hf_hub_download(
                        repository, filename, revision=revision, cache_dir=cache_directory, local_files_only=not refresh
                    )
                return Path(path).parent
            except OSError as error:
                errors.append(error)
    raise errors[0]


def _compute_directory_digest(directory: Path) -> str:
    # The ctime changes even when a copy preserves the size and the mtime.
    stats = [(path, path.stat()) for path in _list_model_files(directory)]
    return _hash_files(directory, tuple((path, stat.st_size, stat.st_ino, stat.st_ctime_ns) for path, stat in stats))


@lru_cache(maxsize=64)
def _hash_files(directory: Path, files: tuple[tuple[Path, int, int, int], ...]) -> str:
    digest = xxh3_128()
    for path, *_ in files:
        digest.update(os.fsencode(path.relative_to(directory).as_posix()) + b"\0" + compute_file_digest(path))
    return digest.hexdigest()


def _list_model_files(root: Path) -> list[Path]:
    """The files that determine a model's output: no model card, training checkpoint or other runtime's export."""
    listing = root / "modules.json"
    modules = json.loads(listing.read_bytes()) if listing.is_file() else []
    directories = {root}
    for module_directory in {root / module["path"] for module in modules} - {root}:
        directories.update(module_directory.glob("**/"))
    if (root / "router_config.json").is_file():  # its routes are subdirectories that modules.json does not list
        directories.update(root.glob("*_*_*/"))
    files: set[Path] = set()
    for directory in directories:
        for alternatives in _MODEL_FILES:
            matches = ([path for pattern in group for path in directory.glob(pattern)] for group in alternatives)
            files.update(next(filter(None, matches), ()))
    return sorted(path for path in files if not path.name.startswith("."))
