import math

import numpy as np
import pytest

from alphafuse.models import bert


def make_normal_array(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def apply_linear_in_numpy(layer, rows):
    """Multiplies the kernel's own quantized operands, in float64."""
    words, row_steps = bert._quantize_rows(rows, layer.input_scales[0])
    multipliers = words[..., -1:] & 0xFFFF
    levels = (words[..., :-2].copy().view(np.int8) * multipliers).transpose(1, 0, 2).reshape(rows.shape)
    panels = layer.codes[0].reshape(-1, rows.shape[1] // 4, bert.LANES, 4).transpose(0, 2, 1, 3)
    weights = panels.reshape(-1, rows.shape[1]).astype(np.float64) - bert.WEIGHT_OFFSET
    scales, biases = layer.affine[0]
    return levels @ weights.T * row_steps[:, None] * scales + biases


@pytest.mark.parametrize("tokens", [1, 2, 3, 4, 5, 6, 7, 20])
def test_linear_layer_is_exact_up_to_quantization(tokens):
    weights, biases, rows = make_normal_array(1, 128, 192), make_normal_array(1, 128), make_normal_array(tokens, 192)
    layer = bert.QuantizedLinear.from_weights(weights, biases)
    result, expected = bert._apply_linear(layer, 0, rows), rows @ weights[0].T + biases
    assert result == pytest.approx(apply_linear_in_numpy(layer, rows), abs=1e-4)
    assert np.linalg.norm(result - expected) < 0.015 * np.linalg.norm(expected)


@pytest.mark.parametrize("scale", [0, 1, -1e6])
@pytest.mark.parametrize("density", [0.02, 0.1, 0.5, 1])
def test_inputs_that_are_parallel_to_the_weights_do_not_overflow(scale, density):
    generator = np.random.default_rng(0)
    weights = (generator.random((1, 16, 4096)) < density).astype(np.float32)
    weights[0, 8:] *= generator.choice([-1, 1], (8, 4096))
    layer = bert.QuantizedLinear.from_weights(weights, np.zeros((1, 16), np.float32))
    rows = weights[0] / layer.input_scales[0] ** 2 * np.float32(scale)
    expected = apply_linear_in_numpy(layer, rows)
    assert bert._apply_linear(layer, 0, rows) == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("tokens", "heads", "sharpness"), [(1, 1, 1), (5, 4, 0.2), (16, 2, 1), (17, 2, 50), (70, 4, 1)]
)
def test_attention(tokens, heads, sharpness):
    projected = make_normal_array(tokens, 192)
    projected[:, :64] *= sharpness
    queries, keys, values = projected.astype(np.float64).reshape(tokens, 3, heads, -1).transpose(1, 2, 0, 3)
    scores = queries @ keys.mT
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    expected = (weights / weights.sum(axis=2, keepdims=True) @ values).transpose(1, 0, 2).reshape(tokens, 64)
    result = np.empty((tokens, 64), np.float32)
    bert._compute_attention(projected, heads, result)
    assert result == pytest.approx(expected, abs=2e-4)


def test_the_activation_is_gelu():
    values = np.array([*np.linspace(-12, 12, 999), -1e9, 1e9], np.float32)
    expected = [value * (1 + math.erf(value / 2**0.5)) / 2 for value in values.tolist()]
    bert._apply_gelu(values)
    assert values == pytest.approx(expected, abs=1e-5, rel=1e-6)


def test_word_embeddings_are_converted_from_float16_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    words = values[np.isfinite(values)].reshape(2, -1)
    assert np.array_equal(bert._look_up_words(words.view(np.uint16), np.array([1, 0])), words[::-1])
