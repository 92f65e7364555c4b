"""Baseline query encoders, each with its fastest thread count."""

import os
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from alphafuse.index.schema.definition import DEFAULT_MODEL
from alphafuse.models.loading import configure_model_libraries

from ..request_bodies import Array
from ..timing import find_fastest_job

Encode = Callable[[str], Array]
_ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
_THREADS = sorted({1, min(4, os.process_cpu_count() or 1)})


def load_torch_model(device: str | None = None) -> SentenceTransformer:
    """By default on a GPU, if there is one."""
    with configure_model_libraries():
        return SentenceTransformer(DEFAULT_MODEL, device=device)


def create_torch_encoder(tuning_queries: list[str]) -> Encode:
    model = load_torch_model("cpu")

    def encode(threads: int, text: str) -> Array:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        return np.asarray(model.encode(text, show_progress_bar=False))

    return partial(
        encode, find_fastest_job({threads: partial(encode, threads) for threads in _THREADS}, tuning_queries)
    )


def create_onnx_encoder(tuning_queries: list[str], thread_counts: Sequence[int] = _THREADS) -> Encode:
    """A published float32 export of the model, with only tokenization and mean pooling added."""
    with configure_model_libraries():
        tokenizer = Tokenizer.from_file(hf_hub_download(_ONNX_MODEL, "tokenizer.json"))
        model_path = hf_hub_download(_ONNX_MODEL, "onnx/model.onnx")
    tokenizer.no_padding()

    def create_encoder(threads: int) -> Encode:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Threads that spin between runs would take a core from the search that follows.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(model_path, options)

        def encode(text: str) -> Array:
            ids = np.array([tokenizer.encode(text).ids])
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            mean = np.asarray(session.run(None, inputs)[0])[0].mean(axis=0)
            return mean / np.linalg.norm(mean)

        return encode

    return find_fastest_job({encode: encode for encode in map(create_encoder, thread_counts)}, tuning_queries)
