"""Replacements for PyTorch layers that export to ONNX Runtime's fused and 8-bit operators.

They run only inside `torch.onnx.export`, where `symbolic` emits one operator and declares its output shape.
No quantization scale spans tokens, so the texts of a batch never affect each other's rounding.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

_FUSABLE_ATTENTION_CLASSES = {"BertSelfAttention", "RobertaSelfAttention", "XLMRobertaSelfAttention"}
_MIN_FLOAT16_VOCABULARY = 10_000
_BLOCK_SIZE = 32
_ZERO_POINTS = (16, 32, 48, 64, 96, 128)


# Builds a quantized layer from a linear layer's weight, bias and calibration inputs.
Quantizer = Callable[[Tensor, Tensor | None, Tensor], nn.Module]


def record_calibration_inputs(model: nn.Module, run_model: Callable[[], object]) -> dict[nn.Module, Tensor]:
    """Return the input rows that each quantizable linear layer receives during `run_model`."""
    inputs_by_layer: defaultdict[nn.Module, list[Tensor]] = defaultdict(list)
    hooks = [
        layer.register_forward_pre_hook(
            lambda layer, inputs: inputs_by_layer[layer].append(inputs[0].flatten(end_dim=-2))
        )
        for layer in model.modules()
        if type(layer) is nn.Linear and layer.in_features % _BLOCK_SIZE == 0 and layer.out_features >= _BLOCK_SIZE
    ]
    try:
        run_model()
    finally:
        for hook in hooks:
            hook.remove()
    return {layer: torch.cat(rows) for layer, rows in inputs_by_layer.items()}


def replace_layers(layer: Any, quantize: Quantizer | None, inputs: dict[nn.Module, Tensor]) -> Any:
    """Return a copy of `layer` for exporting, which shares the weights of the layers that are not replaced."""
    if (
        quantize
        and type(layer).__name__ in _FUSABLE_ATTENTION_CLASSES
        and not layer.is_causal
        and layer.query in inputs
    ):
        return _FusedAttention(layer, quantize, inputs[layer.query])
    if quantize and layer in inputs:
        return quantize(layer.weight, layer.bias, inputs[layer])
    if type(layer) is nn.Embedding and layer.num_embeddings >= _MIN_FLOAT16_VOCABULARY:
        return _Float16Embedding(layer.weight)
    if layer is None:
        return None
    layer_copy = copy(layer)
    vars(layer_copy)["_modules"] = {
        name: replace_layers(child, quantize, inputs) for name, child in layer._modules.items()
    }
    return layer_copy


class BlockQuantizedLinear(nn.Module):
    """8-bit weights and inputs with one scale per block of 32: very accurate, and fastest for a few tokens."""

    def __init__(self, weight: Tensor, bias: Tensor | None, _inputs: Tensor) -> None:
        super().__init__()
        blocks = weight.reshape(len(weight), -1, _BLOCK_SIZE)
        scales = blocks.abs().amax(dim=2, keepdim=True).clamp(min=1e-12) / 127
        self.codes = nn.Buffer(((blocks / scales).round() + 128).to(torch.uint8))
        self.scales = nn.Buffer(scales.flatten())
        self.bias = None if bias is None else nn.Buffer(bias.detach())

    def forward(self, rows: Tensor) -> Tensor:
        width = len(self.codes)
        attributes = {"K": rows.shape[-1], "N": width, "bits": 8, "block_size": _BLOCK_SIZE, "accuracy_level": 4}
        product = _emit_contrib_operator("MatMulNBits", (rows, self.codes, self.scales), attributes, width)
        return product if self.bias is None else product + self.bias


def _emit_contrib_operator(name: str, inputs: Sequence[Tensor], attributes: dict[str, Any], width: int) -> Tensor:
    """Emit one of ONNX Runtime's own operators. Its output has `width` floats for each row of the first input."""
    shape = (*inputs[0].shape[:-1], width)
    return symbolic(f"com.microsoft::{name}", inputs, attributes, dtype=torch.float32, shape=shape, version=1)


class TokenQuantizedLinear(nn.Module):
    """8-bit weights and inputs with one scale per token: slightly less accurate, and fastest for many tokens."""

    def __init__(self, weight: Tensor, bias: Tensor | None, inputs: Tensor) -> None:
        super().__init__()
        # A few outlier channels would use up the 8-bit range. As in SmoothQuant, half of that
        # imbalance moves into the weights.
        magnitudes = _compute_rms(inputs)
        self.smoothing = nn.Buffer((_compute_rms(weight) / magnitudes.clamp(min=magnitudes.median())).sqrt())
        weight, inputs = weight / self.smoothing, inputs * self.smoothing
        self.scales = nn.Buffer(weight.abs().amax(dim=1).clamp(min=1e-12) / 127)
        self.codes = nn.Buffer((weight.T / self.scales).round().to(torch.int8).contiguous())
        self.bias = None if bias is None else nn.Buffer(bias.detach())
        # Inputs after an activation function are mostly positive, so positive values get most of the 256 levels.
        self.zero_point = min(
            _ZERO_POINTS,
            key=lambda zero_point: (
                float(_compute_row_range(inputs, zero_point).log().mean().exp()) / (255 - zero_point)
            ),
        )
        self.input_scale = nn.Buffer(torch.tensor(1 / (255 - self.zero_point)))
        self.input_zero_point = nn.Buffer(torch.tensor(self.zero_point, dtype=torch.uint8))

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows * self.smoothing
        row_range = _compute_row_range(rows, self.zero_point)
        scale, zero_point = self.input_scale, self.input_zero_point
        quantized = symbolic(
            "QuantizeLinear", (rows / row_range, scale, zero_point), dtype=torch.uint8, shape=rows.shape
        )
        inputs = (quantized, self.codes, scale, self.scales, zero_point)
        product = _emit_contrib_operator("MatMulIntegerToFloat", inputs, {}, len(self.scales))
        return product * row_range if self.bias is None else product * row_range + self.bias


def _compute_rms(rows: Tensor) -> Tensor:
    return rows.square().mean(dim=0).sqrt().clamp(min=1e-12)


def _compute_row_range(rows: Tensor, zero_point: int) -> Tensor:
    """Return, for each row, the value that the highest level must represent to avoid clipping."""
    return torch.maximum(rows.amax(dim=-1, keepdim=True), rows.amin(dim=-1, keepdim=True) * (1 - 255 / zero_point))


class _FusedAttention(nn.Module):
    """BERT's self-attention as one matrix product and one operator, without a mask."""

    def __init__(self, attention: Any, quantize: Quantizer, inputs: Tensor) -> None:
        super().__init__()
        layers = (attention.query, attention.key, attention.value)
        self.qkv = quantize(torch.cat([layer.weight for layer in layers]), None, inputs)
        self.bias = nn.Buffer(torch.cat([layer.bias for layer in layers]))
        self.head_count = attention.num_attention_heads
        self.width = attention.all_head_size

    def forward(self, rows: Tensor, *_arguments: Any, **_options: Any) -> tuple[Tensor, None]:
        inputs = (*self.qkv(rows).split([self.width] * 3, -1), self.bias)
        return _emit_contrib_operator("MultiHeadAttention", inputs, {"num_heads": self.head_count}, self.width), None


class _Float16Embedding(nn.Module):
    """The token embeddings are most of a small model's size, and float16 costs them negligible accuracy."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.table = nn.Buffer(weight.detach().half())

    def forward(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.table).float()
