"""Exports the weights of a standard BERT or RoBERTa encoder to the file that `BertBackend` loads."""

import io
import json
from typing import Any

import numpy as np

from .bert import LINEAR_NAMES, QuantizedLinear
from .onnx_backend import Float32Array
from .simd_intrinsics import BLOCK_SIZE, LANES

_ARCHITECTURES = ("bert", "roberta", "xlm-roberta")


def serialize_bert(torch_model: Any, tokenizer_json: str, settings: dict[str, Any]) -> bytes:
    """Requires `is_plain_bert(torch_model)`."""
    model = torch_model[0].auto_model
    embeddings, layers, heads = model.embeddings, model.encoder.layer, model.config.num_attention_heads
    # RoBERTa's position ids start after the padding index.
    positions = _to_numpy(embeddings.position_embeddings.weight)[getattr(embeddings, "padding_idx", -1) + 1 :]
    norms = [embeddings.LayerNorm]
    norms += [part.LayerNorm for layer in layers for part in (layer.attention.output, layer.output)]
    pooled_token_count = 1 if torch_model[1].pooling_mode == "cls" else len(positions)
    settings = settings | {"epsilon": float(model.config.layer_norm_eps), "heads": heads, "pooled": pooled_token_count}
    arrays: dict[str, Any] = {
        "tokenizer": np.frombuffer(tokenizer_json.encode(), np.uint8),
        "settings": np.frombuffer(json.dumps(settings).encode(), np.uint8),
        # The token embeddings are most of a small model's size, and float16 costs them negligible accuracy.
        "words": _to_numpy(embeddings.word_embeddings.weight).astype(np.float16),
        "positions": positions + _to_numpy(embeddings.token_type_embeddings.weight)[0],
        "norms": np.array([(_to_numpy(norm.weight), _to_numpy(norm.bias)) for norm in norms]),
    }
    for linear_name, parts in zip(LINEAR_NAMES, zip(*map(_extract_linear_weights, layers), strict=True), strict=True):
        weights, biases = map(np.array, zip(*parts, strict=True))
        arrays |= {
            f"{linear_name}/{name}": array
            for name, array in QuantizedLinear.from_weights(weights, biases)._asdict().items()
        }
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def is_plain_bert(torch_model: Any) -> bool:
    modules = [type(module).__name__ for module in torch_model]
    if modules not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        return False
    config = torch_model[0].auto_model.config
    return (
        torch_model[1].pooling_mode in ("mean", "cls")
        and config.model_type in _ARCHITECTURES
        and config.hidden_act == "gelu"
        and not config.is_decoder
        and config.hidden_size % BLOCK_SIZE == config.intermediate_size % BLOCK_SIZE == 0
        and config.hidden_size % (config.num_attention_heads * LANES) == 0
    )


def _extract_linear_weights(layer: Any) -> list[tuple[Float32Array, Float32Array]]:
    """Return the (weights, biases) of each of a layer's LINEAR_NAMES."""
    attention = layer.attention.self
    linears = (attention.query, attention.key, attention.value)
    linears += (layer.attention.output.dense, layer.intermediate.dense, layer.output.dense)
    query, key, value, *others = [(_to_numpy(linear.weight), _to_numpy(linear.bias)) for linear in linears]
    scale = attention.attention_head_size**-0.5
    weights, biases = (np.concatenate([query[part] * scale, key[part], value[part]]) for part in (0, 1))
    return [(weights, biases), *others]


def _to_numpy(parameter: Any) -> Float32Array:
    return parameter.detach().cpu().numpy()
