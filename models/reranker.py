"""Scores texts against a query with a cross-encoder."""

import threading
from collections.abc import Sequence

import numpy as np

from ..common import ModelError, check_deadline
from .loading import get_or_load_model, use_single_torch_thread, wrap_model_errors
from .onnx_backend import (
    Export,
    Float32Array,
    ModelInput,
    OnnxBackend,
    TruncatingTokenizer,
    has_rust_tokenizer,
    load_or_create_export,
    serialize_tokenizer,
)
from .source import ModelSource, load_torch_model, resolve_source

_MODEL_CLASS = "CrossEncoder"
# In logits, which span about 20.
_MAX_LOGIT_ERROR = 0.3
_BATCH_SIZE = 4


def load_reranker(model: str) -> Reranker:
    """Return the process-wide reranker for `model`, a Hugging Face Hub name or a directory."""
    with wrap_model_errors(f"cannot load the model [{model}]"):
        source = resolve_source(_MODEL_CLASS, model)
        return get_or_load_model(source.instance_key, lambda: Reranker(source))


class Reranker:
    """Thread-safe. Runs the model's ONNX export, or the PyTorch model if the export fails."""

    def __init__(self, source: ModelSource) -> None:
        self._error_prefix = f"the model [{source.name}] failed"
        exported = load_or_create_export(
            source.name, source.cache_key, "pairs", lambda: _export_reranker(source), OnnxBackend
        )
        self._backend = exported or _TorchBackend(source)
        self.revision, self.is_exported = source.revision, exported is not None

    def score_texts(self, query: str, texts: Sequence[str]) -> Float32Array:
        """Return the model's logit for each text; higher is more relevant."""
        with wrap_model_errors(self._error_prefix):
            return self._backend.run_batch([(query, text) for text in texts])[0][:, 0]


class _TorchBackend:
    """The sentence-transformers model, with the interface of `OnnxBackend`."""

    def __init__(self, source: ModelSource) -> None:
        self.model, model = load_torch_model(source), source.name
        # The tokenizer is stateful: it keeps the options of its last call.
        self._lock = threading.Lock()
        # transformers would give any other architecture a randomly initialized classification head.
        network = self.model.transformers_model
        expected_suffix, architectures = "ForSequenceClassification", "".join(network.config.architectures or [])
        if type(network).__name__.endswith(expected_suffix) and architectures and expected_suffix not in architectures:
            raise ModelError(f"the model [{model}] is not a cross-encoder; try cross-encoder/ms-marco-MiniLM-L6-v2")
        if self.model.num_labels != 1:
            raise ModelError(
                f"the model [{model}] has {self.model.num_labels} output labels, but a reranker must have 1"
            )
        self._truncate_pairs = (
            TruncatingTokenizer(serialize_tokenizer(self.model)).truncate_pairs
            if has_rust_tokenizer(self.model)
            else list
        )

    def run_batch(self, pairs: Sequence[ModelInput]) -> tuple[Float32Array, None]:
        logits = np.empty((len(pairs), 1), np.float32)
        for start in range(0, len(pairs), _BATCH_SIZE):
            check_deadline()
            batch = slice(start, start + _BATCH_SIZE)
            truncated = self._truncate_pairs(pairs[batch])
            with self._lock:
                logits[batch, 0] = self.model.predict(
                    truncated, activation_fn=lambda output: output, show_progress_bar=False
                )
        return logits, None


@use_single_torch_thread()
def _export_reranker(source: ModelSource) -> Export:
    torch_backend = _TorchBackend(source)
    from .export import VALIDATION_TEXTS, export_model

    pairs = [("noise cancelling headphones", text) for text in VALIDATION_TEXTS if text]
    expected = torch_backend.run_batch(pairs)[0]
    return export_model(
        torch_backend.model,
        "pairs",
        pairs,
        {"width": 1},
        lambda logits: np.abs(logits - expected).max() <= _MAX_LOGIT_ERROR,
    )
