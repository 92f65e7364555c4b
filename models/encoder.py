"""Encodes queries and documents as unit vectors with any sentence-transformers model."""

import json
import platform
import re
import threading
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from functools import cached_property, partial
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..common import ModelError, check_deadline
from .bert import BertBackend
from .loading import get_or_load_model, has_gpu, use_single_torch_thread, wrap_model_errors
from .onnx_backend import Export, ExportTarget, Float32Array, OnnxBackend, load_or_create_export, normalize_rows
from .query_cache import QueryVectorCache
from .query_prefetch import wait_for_prefetched_vector
from .source import ModelSource, load_torch_model, resolve_source
from .static_encoder import StaticEncoder, distill_table

if TYPE_CHECKING:
    from .gpu_backend import GpuBackend

_MODEL_CLASS = "SentenceTransformer"
_E5_NAME = re.compile(r"\be5-(small|base|large)(?!.*instruct)", re.IGNORECASE)
_MIN_EXPORT_COSINE = 0.995
_BATCH_SIZE = 512


def load_encoder(model: str, revision: str | None = None, *, refresh: bool = False) -> Encoder:
    """The process's one encoder for a Hub revision, or for a directory's current files. See `resolve_source`."""
    with wrap_model_errors(f"cannot load the model [{model}]"):
        source = resolve_source(_MODEL_CLASS, model, revision, refresh=refresh)
        return get_or_load_model(source.instance_key, lambda: Encoder(model, source.revision))


class Encoder:
    """Thread-safe. Runs the model's export, or the PyTorch model if the export fails."""

    def __init__(self, model: str, revision: str | None = None) -> None:
        self._model, self._source = model, resolve_source(_MODEL_CLASS, model, revision)
        self.revision = self._source.revision
        # E5's prompts depend on the name and the model card, which the source's key does not cover.
        self._cache_key = f"{self._source.cache_key} {_is_e5(model)}"
        self._error_prefix = f"the model [{model}] failed"
        self._query_cache = QueryVectorCache.from_environment()
        self._torch_backend: _TorchBackend | None = None
        self._query_backend = self._load_query_backend()
        self.dimensions: int = self._query_backend.settings["width"]
        self.fingerprint: str = self._query_backend.settings["fingerprint"]
        self.similarity: str = self._query_backend.settings["similarity"]
        self._query_prompt: str = self._query_backend.settings["query_prompt"]
        self._document_prompt: str = self._query_backend.settings["document_prompt"]
        # While the PyTorch model is loaded, export for documents too. Then release it, unless it is a backend.
        if self._torch_backend:
            _ = self._document_backend
            self._torch_backend = None

    @property
    def is_exported(self) -> bool:
        """Whether both queries and documents run without torch."""
        return not isinstance(self._query_backend, _TorchBackend) and isinstance(self._document_backend, OnnxBackend)

    def encode_query(self, text: str) -> Float32Array:
        if (vector := self._query_cache.get_vector(text)) is not None:
            return vector
        if (vector := wait_for_prefetched_vector(self.encode_queries, text)) is None:
            with wrap_model_errors(self._error_prefix):
                vector = self._normalize_and_validate(self._query_backend.run_single(self._query_prompt + text))
            self._query_cache.put_vector(text, vector)
        return vector

    def encode_queries(self, texts: Sequence[str]) -> list[Float32Array]:
        """The vectors of `encode_query`, bit for bit. Memory grows with the number of `texts`, so pass a few."""
        backend = self._query_backend
        if not isinstance(backend, BertBackend):  # in ONNX Runtime and torch, rounding can depend on the batch
            return list(map(self.encode_query, texts))
        cached = {text: self._query_cache.get_vector(text) for text in texts}
        vectors = {text: vector for text, vector in cached.items() if vector is not None}
        if missing := [text for text in cached if text not in vectors]:
            with wrap_model_errors(self._error_prefix):
                rows = self._normalize_and_validate(
                    backend.run_queries([self._query_prompt + text for text in missing])
                )
            for text, vector in zip(missing, rows, strict=True):
                vectors[text] = vector
                self._query_cache.put_vector(text, vector)
        return [vectors[text] for text in texts]

    def encode_documents(self, texts: Sequence[str]) -> tuple[Float32Array, int]:
        """Return a vector for each text, and the number of texts truncated to the model's window."""
        if not texts:
            return np.empty((0, self.dimensions), np.float32), 0
        index_by_text: dict[str, int] = {}
        indices = [index_by_text.setdefault(self._document_prompt + text, len(index_by_text)) for text in texts]
        with wrap_model_errors(self._error_prefix):
            rows, is_truncated = self._document_backend.run_batch(list(index_by_text))
        return self._normalize_and_validate(rows)[indices], int(is_truncated[indices].sum())

    def load_static_encoder(self) -> StaticEncoder:
        """Distills the table unless it is cached, which takes seconds or minutes, but needs no torch."""
        backend = self._query_backend
        if isinstance(backend, _TorchBackend):
            raise ModelError(f"[static_encoder] needs a model that can be exported, which [{self._model}] cannot")

        def export_table() -> Export:
            return Export(distill_table(backend.tokenizer, self._query_prompt, run_teacher))

        def run_teacher(token_ids: Sequence[Sequence[int]]) -> Float32Array:
            return self._normalize_and_validate(backend.run_tokens(token_ids))

        load = partial(StaticEncoder, backend.tokenizer)
        with wrap_model_errors(self._error_prefix):
            encoder = load_or_create_export(self._model, self.fingerprint, "static", export_table, load)
        if encoder is None:
            raise ModelError(f"the cached static table of [{self._model}] is empty; delete the export cache")
        return encoder

    @cached_property
    def _document_backend(self) -> OnnxBackend | GpuBackend | _TorchBackend:
        return self.load_export("documents", OnnxBackend) or self._get_torch_backend().create_document_backend()

    def _load_query_backend(self) -> BertBackend | OnnxBackend | _TorchBackend:
        # The kernel's integer products are known to compile to fast instructions only on x86-64.
        return (
            (platform.machine() == "x86_64" and self.load_export("bert", BertBackend))
            or self.load_export("queries", OnnxBackend)
            or self._get_torch_backend().copy_for_queries()
        )

    def load_export[Backend](self, target: ExportTarget, load: Callable[[Path | bytes], Backend]) -> Backend | None:
        """Return None if the model has no export for `target`."""
        return load_or_create_export(
            self._model, self._cache_key, target, lambda: self._get_torch_backend().export_model(target), load
        )

    def _get_torch_backend(self) -> _TorchBackend:
        self._torch_backend = self._torch_backend or _TorchBackend(self._source)
        return self._torch_backend

    def _normalize_and_validate(self, rows: Float32Array) -> Float32Array:
        unit_vectors = normalize_rows(rows)
        if not np.isfinite(unit_vectors).all():
            raise ModelError(f"{self._error_prefix}: its output vector contains NaN or infinity")
        return unit_vectors


class _TorchBackend:
    """The sentence-transformers model, with the interface of `OnnxBackend`."""

    def __init__(self, source: ModelSource) -> None:
        self.model = load_torch_model(source)
        # The tokenizer is stateful: it keeps the options of its last call.
        self._lock = threading.Lock()
        query, document = _get_prompts(source.name, self.model)
        self._prompts = {"query": query, "document": document}
        rows = np.array([self.run_single(query + text) for text in ("a", "quiet fan")])
        self.settings = {
            "width": rows.shape[1],
            "query_prompt": query,
            "document_prompt": document,
            "fingerprint": sha256(json.dumps([source.compute_digest(), query, document]).encode()).hexdigest()[:32],
            "similarity": _get_similarity(self.model, rows),
        }

    def copy_for_queries(self) -> _TorchBackend:
        """Shares the weights, but has its own tokenizer and lock, so that a query never waits for a write."""
        tensors = {id(tensor): tensor for tensor in chain(self.model.parameters(), self.model.buffers())}
        duplicate = copy(self)
        duplicate.model, duplicate._lock = deepcopy(self.model, tensors), threading.Lock()
        return duplicate

    def run_single(self, text: str) -> Float32Array:
        with use_single_torch_thread():
            return self.encode_texts([text], "query")[0]

    def run_batch(self, texts: Sequence[str]) -> tuple[Float32Array, NDArray[np.bool_]]:
        rows, is_truncated = [], []
        for start in range(0, len(texts), _BATCH_SIZE):
            check_deadline()
            batch = texts[start : start + _BATCH_SIZE]
            rows.append(self.encode_texts(batch, "document"))
            is_truncated += self._detect_truncation(batch)
        return np.concatenate(rows), np.array(is_truncated, np.bool_)

    def encode_texts(self, texts: Sequence[str], task: str) -> Float32Array:
        # Some models exclude the prompt from pooling, so it must be passed separately from the text.
        prompt = self._prompts[task]
        unprefixed_texts = [text.removeprefix(prompt) for text in texts]
        encode = self.model.encode_query if task == "query" else self.model.encode_document
        with self._lock:
            return np.asarray(
                encode(unprefixed_texts, prompt=prompt, batch_size=64, show_progress_bar=False), np.float32
            )

    @use_single_torch_thread()
    def export_model(self, target: ExportTarget) -> Export:
        from .export import export_model

        if target == "documents" and has_gpu():  # the GPU is faster than any export
            return Export(b"", is_cacheable=False)
        if not self._is_prompt_pooled():
            return Export(b"")
        samples, validate = self._build_validator("document" if target == "documents" else "query")
        return export_model(self.model, target, samples, self.settings, validate)

    def create_document_backend(self) -> GpuBackend | _TorchBackend:
        """For a model with no export of documents: batched on the GPU if that passes validation, otherwise `self`."""
        from .export import export_tokenizer
        from .gpu_backend import GpuBackend

        if has_gpu() and self._is_prompt_pooled():
            samples, validate = self._build_validator("document")
            if tokenizer_json := export_tokenizer(self.model, samples):
                gpu_backend = GpuBackend(self.model, tokenizer_json)
                if validate(gpu_backend.run_batch(samples)[0]):
                    return gpu_backend
        return self

    def _build_validator(self, task: str) -> tuple[list[str], Callable[[Float32Array], bool]]:
        """Return sample texts, and a predicate that checks an export's outputs for them against the PyTorch model's."""
        from .export import VALIDATION_TEXTS

        samples = [self._prompts[task] + text for text in VALIDATION_TEXTS]
        expected = normalize_rows(np.concatenate([self.encode_texts([text], task) for text in samples]))
        return samples, lambda rows: np.vecdot(normalize_rows(rows), expected).mean() >= _MIN_EXPORT_COSINE

    def _is_prompt_pooled(self) -> bool:
        return all(getattr(module, "include_prompt", True) for module in self.model)

    def _detect_truncation(self, texts: Sequence[str]) -> list[bool]:
        tokenizer, max_length = getattr(self.model, "tokenizer", None), self.model.max_seq_length
        if not callable(tokenizer) or not isinstance(max_length, int):
            return [False] * len(texts)
        with self._lock:
            encoded: Any = tokenizer(list(texts), truncation=True, max_length=max_length + 1)
        return [len(tokens) > max_length for tokens in encoded["input_ids"]]


def _get_similarity(torch_model: Any, sample_rows: Float32Array) -> str:
    """The declared function. Between unit vectors, dot product and Euclidean distance rank as the cosine does."""
    lengths = np.linalg.norm(sample_rows, axis=1)
    is_normalized = np.allclose(lengths, 1, atol=1e-3) or type(torch_model[-1]).__name__ == "Normalize"
    declared = torch_model.similarity_fn_name
    return "cosine" if is_normalized and declared != "manhattan" else declared


def _get_prompts(model: str, torch_model: Any) -> tuple[str, str]:
    """Return the prefixes of queries and of documents.

    As in `encode_query` and `encode_document`, `default_prompt_name` applies to neither.
    """
    prompts = torch_model.prompts
    query = prompts.get("query") or ""
    document = prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or ""
    return ("query: ", "passage: ") if not query and not document and _is_e5(model) else (query, document)


def _is_e5(model: str) -> bool:
    """E5 models were trained with prompts, but name them only in their model cards."""
    card = Path(model).expanduser() / "README.md"
    text = card.read_bytes() if card.is_file() else b""
    return bool(_E5_NAME.search(Path(model).name)) or (b'"query: "' in text and b'"passage: "' in text)
