"""Embeds documents on a GPU, where sentence-transformers spends most of its time preparing small batches."""

import threading
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..common import check_deadline
from .onnx_backend import Float32Array, TruncatingTokenizer

_TOKENIZE_BATCH_SIZE = 4096
# Enough to saturate a GPU, while a batch's activations stay within a few hundred MB.
_TOKENS_PER_BATCH = 16_384


class GpuBackend:
    """Runs the PyTorch model's modules on large batches of texts of similar length."""

    def __init__(self, torch_model: Any, tokenizer_json: str) -> None:
        self._torch_model, self._tokenizer = torch_model, TruncatingTokenizer(tokenizer_json)
        self._device: torch.device = torch_model.device
        # Unlike float16, bfloat16 has the exponent range of float32, in which models are trained.
        self._has_bfloat16 = self._device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self._pad_token_id: int = torch_model.tokenizer.pad_token_id or 0
        self._lock = threading.Lock()  # concurrent writes would multiply GPU memory use

    def run_batch(self, texts: Sequence[str]) -> tuple[Float32Array, NDArray[np.bool_]]:
        """Return an output row for each text, and whether the text was truncated."""
        rows, is_truncated = [], []
        for start in range(0, len(texts), _TOKENIZE_BATCH_SIZE):
            check_deadline()
            encodings, chunk_is_truncated = self._tokenizer.encode_batch(texts[start : start + _TOKENIZE_BATCH_SIZE])
            rows.append(self._embed_token_ids([encoding.ids for encoding in encodings]))
            is_truncated += chunk_is_truncated
        return np.concatenate(rows), np.array(is_truncated, np.bool_)

    def _embed_token_ids(self, token_ids: list[list[int]]) -> Float32Array:
        order = sorted(range(len(token_ids)), key=lambda index: -len(token_ids[index]))
        autocast = torch.autocast(self._device.type, torch.bfloat16, enabled=self._has_bfloat16)
        with self._lock, torch.inference_mode(), autocast:
            rows = torch.cat(
                [
                    self._run_padded_batch(batch)
                    for batch in _split_by_token_budget([token_ids[index] for index in order])
                ]
            )
        return rows.float().cpu().numpy()[np.argsort(order)]

    def _run_padded_batch(self, batch: list[list[int]]) -> torch.Tensor:
        lengths = np.fromiter(map(len, batch), np.int64)
        is_token = np.arange(lengths[0]) < lengths[:, None]
        ids = np.full(is_token.shape, self._pad_token_id, np.int64)
        ids[is_token] = np.fromiter(chain.from_iterable(batch), np.int64)
        features = {"input_ids": ids, "attention_mask": is_token.astype(np.int64)}
        on_device = {name: torch.from_numpy(values).to(self._device) for name, values in features.items()}
        return self._torch_model(on_device)["sentence_embedding"]


def _split_by_token_budget(longest_first: list[list[int]]) -> Iterator[list[list[int]]]:
    start = 0
    while start < len(longest_first):
        batch_size = max(1, _TOKENS_PER_BATCH // max(1, len(longest_first[start])))
        yield longest_first[start : start + batch_size]
        start += batch_size
