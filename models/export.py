"""Exports a sentence-transformers model, and validates the export against the PyTorch model."""

import json
import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from google.protobuf.message import EncodeError
from onnxruntime.capi import onnxruntime_pybind11_state as onnxruntime_errors  # pyright: ignore[reportAttributeAccessIssue]
from tokenizers import Tokenizer
from torch.export import Dim

from .bert import BertBackend
from .export_bert import is_plain_bert, serialize_bert
from .export_layers import (
    BlockQuantizedLinear,
    Quantizer,
    TokenQuantizedLinear,
    record_calibration_inputs,
    replace_layers,
)
from .loading import configure_model_libraries
from .onnx_backend import (
    Export,
    ExportTarget,
    Float32Array,
    ModelInput,
    OnnxBackend,
    has_rust_tokenizer,
    serialize_tokenizer,
)

# Short, long, cased, accented, Chinese, empty, and longer than any model's window.
VALIDATION_TEXTS = (
    "quiet fan",
    "Sony WH-1000XM5 Wireless Noise Cancelling Headphones, Black (2022)",
    " Crème brûlée  torch\n无线蓝牙耳机 ",
    "",
    "A waterproof tent that sleeps four people. " * 80,
)
# Calibrates the activation ranges of the 8-bit layers.
_CALIBRATION_TEXTS = (
    "sofa",
    "red running shoes",
    "how do I fix a leaking tap?",
    "Stainless Steel Water Bottle 750 ml, Vacuum Insulated, Pack of 2 (SKU-48291)",
    "男士纯棉短袖衬衫 夏季新款",
    "Kaffeemaschine mit Mahlwerk für die Küche",
    "The study followed 1,200 patients for five years. Those who slept less had a higher risk of heart disease.",
    "When her brother disappears, a young detective returns to the town that she swore never to see again.",
)
# Fastest first. None means float32.
_QUANTIZERS: dict[ExportTarget, tuple[Quantizer | None, ...]] = {
    "queries": (BlockQuantizedLinear, None),
    "documents": (TokenQuantizedLinear, BlockQuantizedLinear, None),
    "pairs": (TokenQuantizedLinear, BlockQuantizedLinear, None),
}
_EMBEDDING_KEYS = ("token_embeddings", "sentence_embedding")
# torch cannot export the model, the graph exceeds 2 GB, or ONNX Runtime cannot run it.
_UNSUPPORTED_MODEL_ERRORS = (
    torch.onnx.OnnxExporterError,
    EncodeError,
    onnxruntime_errors.Fail,
    onnxruntime_errors.InvalidArgument,
    onnxruntime_errors.InvalidGraph,
    onnxruntime_errors.NotImplemented,
    onnxruntime_errors.RuntimeException,
)
# After one of these, a later attempt may give a faster export.
_SYSTEM_ERRORS = (ImportError, MemoryError, OSError)

_log = logging.getLogger(__name__)


def export_model(
    torch_model: Any,
    target: ExportTarget,
    samples: Sequence[Any],
    settings: dict[str, Any],
    validate: Callable[[Float32Array], bool],
) -> Export:
    """Return the fastest export whose outputs for `samples` pass `validate`, or empty bytes if none does."""
    tokenizer_json = export_tokenizer(torch_model, samples)
    if tokenizer_json is None or (target == "bert" and not is_plain_bert(torch_model)):
        return Export(b"")
    device = torch_model.device
    torch_model.to("cpu")
    try:
        if target == "bert":
            content = serialize_bert(torch_model, tokenizer_json, settings)
            return Export(content if validate(np.array(list(map(BertBackend(content).run_single, samples)))) else b"")
        metadata = {"tokenizer": tokenizer_json, "settings": json.dumps(settings)}
        return _export_first_valid(torch_model, target, samples, metadata, validate)
    finally:
        torch_model.to(device)


def export_tokenizer(torch_model: Any, samples: Sequence[ModelInput]) -> str | None:
    """Return the tokenizer as JSON, or None if that alone does not give the model's token ids for `samples`."""
    if not has_rust_tokenizer(torch_model):
        return None
    tokenizer: Any = Tokenizer.from_str(serialize_tokenizer(torch_model))
    with configure_model_libraries():
        expected = [torch_model.preprocess([sample])["input_ids"][0].tolist() for sample in samples]
    return tokenizer.to_str() if [encoding.ids for encoding in tokenizer.encode_batch(samples)] == expected else None


def _export_first_valid(
    torch_model: Any,
    target: ExportTarget,
    samples: Sequence[ModelInput],
    metadata: dict[str, str],
    validate: Callable[[Float32Array], bool],
) -> Export:
    errors: list[Exception] = []
    for quantizer in _QUANTIZERS[target]:
        try:
            content = _export_onnx(torch_model, target, quantizer, metadata)
            # Each sample is run twice, so that validation covers batches.
            if validate(OnnxBackend(content).run_batch([*samples, *samples])[0][len(samples) :]):
                return Export(
                    content, is_cacheable=not any(isinstance(error.__cause__, _SYSTEM_ERRORS) for error in errors)
                )
            _log.info("the outputs of the export with %s differ from the PyTorch model's", quantizer)
        except _UNSUPPORTED_MODEL_ERRORS as error:
            errors.append(error)
            _log.info("the export with %s failed", quantizer, exc_info=True)
    return Export(b"", is_cacheable=not errors)


@torch.no_grad()
def _export_onnx(torch_model: Any, target: ExportTarget, quantize: Quantizer | None, metadata: dict[str, str]) -> bytes:
    texts = (
        list(zip(_CALIBRATION_TEXTS, _CALIBRATION_TEXTS[::-1], strict=True))
        if target == "pairs"
        else _CALIBRATION_TEXTS
    )
    calibration_inputs = record_calibration_inputs(
        torch_model, lambda: [torch_model(torch_model.preprocess([text])) for text in texts]
    )
    features = torch_model.preprocess([texts[1], texts[1]])
    input_names = [name for name in ("input_ids", "token_type_ids") if name in features]
    output_key = "scores" if target == "pairs" else "sentence_embedding"
    pipeline = _UnpaddedPipeline(replace_layers(torch_model, quantize, calibration_inputs), input_names, output_key)
    with configure_model_libraries():
        program = torch.onnx.export(
            pipeline.eval(),
            ([features[name] for name in input_names],),
            input_names=input_names,
            output_names=["output"],
            dynamic_shapes=([{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}] * len(input_names),),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(metadata)
    return program.model_proto.SerializeToString()


class _UnpaddedPipeline(torch.nn.Module):
    """All of the model's modules, pooling included, over texts with no padding."""

    def __init__(self, torch_model: Any, input_names: list[str], output_key: str) -> None:
        super().__init__()
        self.torch_model = torch_model
        self.input_names = input_names
        self.output_key = output_key

    def forward(self, inputs: list[torch.Tensor]) -> torch.Tensor:
        features: Any = dict(zip(self.input_names, inputs, strict=True), attention_mask=torch.ones_like(inputs[0]))
        for module in self.torch_model:
            # ONNX Runtime's summation order depends on the batch. In float64 that does not affect the float32 result.
            is_reduction = type(module).__name__ in ("Pooling", "Normalize")
            features = (
                _cast_embeddings(module(_cast_embeddings(features, torch.float64)), torch.float32)
                if is_reduction
                else module(features)
            )
        return features[self.output_key]


def _cast_embeddings(features: dict[str, Any], dtype: torch.dtype) -> dict[str, Any]:
    return features | {name: features[name].to(dtype) for name in _EMBEDDING_KEYS if name in features}
