"""BERT inference for short texts, as a Numba kernel with 8-bit weights and activations.

For a few tokens it is bound by reading the weights from memory, so texts that run together cost less. Only attention
reads more than one token, and only those of one text, so a text's vector is bit-identical in any batch.
"""

import io
import json
from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..common.files import HUGE_PAGE_BYTES
from ..common.prefetch import CACHE_LINE_BYTES
from .onnx_backend import Float32Array, TruncatingTokenizer
from .query_batcher import QueryBatcher
from .simd_intrinsics import (
    BLOCK_SIZE,
    BLOCK_WORDS,
    LANES,
    MAX_LANE_NORM,
    TILE_ROWS,
    WEIGHT_OFFSET,
    measure_block,
    multiply_tile,
    quantize_block,
    sum_weighted_rows,
)

LINEAR_NAMES = ("qkv", "attention_output", "ffn_up", "ffn_down")

_MAX_SHARED_TOKENS = 32  # a longer text gains nothing from sharing a pass, and would delay the others
_PREFETCH_BYTES = 4096

_compile_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})


class QuantizedLinear(NamedTuple):
    """One of the four linear sublayers, for all layers. Each array's first axis is the layer."""

    codes: NDArray[np.uint8]  # in panels of LANES outputs, as `multiply_tile` reads them
    input_scales: Float32Array
    affine: Float32Array  # a row of the outputs' scales, and a row of their biases

    @classmethod
    def from_weights(cls, weights: Float32Array, biases: Float32Array) -> QuantizedLinear:
        layer_count, output_size, input_size = weights.shape
        # Weight magnitudes vary widely by input channel. That scale moves to the activations.
        input_scales = np.sqrt(np.square(weights).mean(axis=1)).clip(1e-12)
        weights = np.divide(weights, input_scales[:, None], dtype=np.float32)
        lane_squares = np.square(weights).reshape(layer_count, output_size, -1, BLOCK_SIZE // 4, 2, 2).sum(axis=(3, 5))
        scales = np.maximum(np.sqrt(lane_squares.max(axis=(2, 3))) / MAX_LANE_NORM, np.abs(weights).max(axis=2) / 127)
        scales = scales.clip(1e-12).astype(np.float32)
        codes = ((weights / scales[..., None]).round() + WEIGHT_OFFSET).astype(np.uint8)
        panels = codes.reshape(layer_count, -1, LANES, input_size // 4, 4).transpose(0, 1, 3, 2, 4)
        return cls(panels.reshape(layer_count, -1), input_scales, np.stack([scales, biases], axis=1))


class BertBackend:
    """Maps texts to their pooled vectors. One .npz file holds the weights, the tokenizer and the settings."""

    def __init__(self, source: Path | bytes) -> None:
        with np.load(io.BytesIO(source) if isinstance(source, bytes) else source) as arrays:
            self.tokenizer = TruncatingTokenizer(arrays["tokenizer"].tobytes().decode())
            self.settings: dict[str, Any] = json.loads(arrays["settings"].tobytes())
            linears = [
                QuantizedLinear(*(arrays[f"{linear_name}/{name}"] for name in QuantizedLinear._fields))
                for linear_name in LINEAR_NAMES
            ]
            hyperparameters = (self.settings[key] for key in ("epsilon", "heads", "pooled"))
            self._parameters: tuple[Any, ...] = (
                arrays["words"].view(np.uint16),
                arrays["positions"],
                *_pack_codes(linears),
                arrays["norms"],
                *hyperparameters,
            )
        self._batcher = QueryBatcher[Sequence[int], Float32Array]()

    def run_single(self, text: str) -> Float32Array:
        """Concurrent calls may share a pass."""
        token_ids = self.tokenizer.encode_text(text).ids
        if len(token_ids) > _MAX_SHARED_TOKENS:
            return self.run_tokens([token_ids])[0]
        return self._batcher.run_input(self.run_tokens, token_ids)

    def run_queries(self, texts: Sequence[str]) -> Float32Array:
        return self.run_tokens([self.tokenizer.encode_text(text).ids for text in texts])

    def run_tokens(self, token_ids: Sequence[Sequence[int]]) -> Float32Array:
        """Return a row for each text of `token_ids`, from one pass over the weights."""
        # NumPy's `take` would release the GIL, and the kernel would start only when another thread gave it back.
        bounds = np.array([0, *accumulate(map(len, token_ids))])
        return _run_encoder(np.fromiter(chain.from_iterable(token_ids), np.int64), bounds, *self._parameters)


def _pack_codes(linears: list[QuantizedLinear]) -> list[QuantizedLinear]:
    """Move the codes to one buffer, aligned for the huge pages that NumPy requests for large arrays."""
    buffer = np.empty(sum(linear.codes.size for linear in linears) + 2 * HUGE_PAGE_BYTES, np.uint8)
    start, packed = -buffer.ctypes.data % HUGE_PAGE_BYTES, []
    for linear in linears:
        codes = buffer[start : start + linear.codes.size].reshape(linear.codes.shape)
        codes[:] = linear.codes
        packed.append(linear._replace(codes=codes))
        start += codes.size
    return packed


@_compile_kernel
def _run_encoder(
    token_ids: NDArray[np.int64],
    bounds: NDArray[np.int64],
    words: NDArray[np.uint16],
    positions: Float32Array,
    qkv: QuantizedLinear,
    attention_output: QuantizedLinear,
    ffn_up: QuantizedLinear,
    ffn_down: QuantizedLinear,
    norms: Float32Array,
    epsilon: float,
    head_count: int,
    pooled_token_count: int,
) -> Float32Array:
    """Text i has the tokens from `bounds[i]` to `bounds[i + 1]`. Its first `pooled_token_count` outputs are summed."""
    text_count, hidden_states = len(bounds) - 1, _look_up_words(words, token_ids)
    for text in range(text_count):
        if bounds[text + 1] - bounds[text] > len(positions):
            raise ValueError("the text has more tokens than the model has positions")
        _add_rows(hidden_states[bounds[text] : bounds[text + 1]], positions)
    _apply_layer_norm(hidden_states, norms[0], epsilon)
    attended = np.empty_like(hidden_states)
    for layer in range(len(qkv.codes)):
        projected = _apply_linear(qkv, layer, hidden_states)
        for text in range(text_count):
            start, end = bounds[text], bounds[text + 1]
            _compute_attention(projected[start:end], head_count, attended[start:end])
        _add_rows(hidden_states, _apply_linear(attention_output, layer, attended))
        _apply_layer_norm(hidden_states, norms[2 * layer + 1], epsilon)
        intermediate = _apply_linear(ffn_up, layer, hidden_states)
        for row in range(len(intermediate)):
            _apply_gelu(intermediate[row])
        _add_rows(hidden_states, _apply_linear(ffn_down, layer, intermediate))
        _apply_layer_norm(hidden_states, norms[2 * layer + 2], epsilon)
    pooled = np.zeros((text_count, hidden_states.shape[1]), np.float32)
    for text in range(text_count):
        for token in range(bounds[text], min(bounds[text] + pooled_token_count, bounds[text + 1])):
            _add_rows(pooled[text : text + 1], hidden_states[token : token + 1])
    return pooled


@_compile_kernel
def _look_up_words(words: NDArray[np.uint16], token_ids: NDArray[np.int64]) -> Float32Array:
    """`words` holds the bits of float16 values, for which Numba has no type."""
    bits = np.empty((len(token_ids), words.shape[1]), np.uint32)
    for row, token_id in enumerate(token_ids):
        if token_id >= len(words):
            raise ValueError("the tokenizer has more tokens than the model")
        for column in range(words.shape[1]):
            half = words[token_id, column]
            bits[row, column] = (half & 0x8000) << 16 | (half & 0x7FFF) << 13
    rows = bits.view(np.float32)
    rows *= np.float32(2.0**112)  # the difference between the exponents' biases
    return rows


@_compile_kernel
def _apply_linear(linear: QuantizedLinear, layer: int, rows: Float32Array) -> Float32Array:
    codes, affine = linear.codes[layer], linear.affine[layer]
    inputs, input_steps = _quantize_rows(rows, linear.input_scales[layer])
    row_count, input_size = rows.shape
    result = np.empty((row_count, affine.shape[1]), np.float32)
    tile_count = -(-row_count // TILE_ROWS)
    # Each tile prefetches its share of the next panel, so that memory is read at an even rate.
    prefetch_stride = -(-CACHE_LINE_BYTES // tile_count)
    for column in range(0, result.shape[1], LANES):
        first_row = 0
        for tile_index in range(tile_count):
            tile_rows = (row_count + tile_index) // tile_count
            prefetch_start = (column + LANES) * input_size + tile_index * prefetch_stride * (input_size // 4)
            tile = first_row, tile_rows, column, prefetch_start + _PREFETCH_BYTES, prefetch_stride
            multiply_tile(inputs, input_steps, codes, affine, result, tile)  # pyright: ignore[reportCallIssue]
            first_row += tile_rows
    return result


@_compile_kernel
def _quantize_rows(rows: Float32Array, input_scales: Float32Array) -> tuple[NDArray[np.int32], Float32Array]:
    """Return the blocks of each scaled row, and the row's step. A block's step is an integer multiple of that."""
    block_count = rows.shape[1] // BLOCK_SIZE
    max_multiplier = 2**15 // block_count - 2  # so that a row's sum of products fits in int32
    words, row_steps = np.empty((block_count, len(rows), BLOCK_WORDS), np.int32), np.empty(len(rows), np.float32)
    scaled, block_steps = np.empty(len(input_scales), np.float32), np.empty(block_count, np.float32)
    for row in range(len(rows)):
        for column in range(len(scaled)):
            scaled[column] = rows[row, column] * input_scales[column]
        max_step = np.float32(1e-20)
        for block in range(block_count):
            block_steps[block] = measure_block(scaled, block)  # pyright: ignore[reportCallIssue]
            max_step = max(max_step, block_steps[block])
        row_step = row_steps[row] = max_step / np.float32(max_multiplier)
        for block in range(block_count):
            multiplier = np.int32(np.int32(block_steps[block] / row_step) + 1)
            factor = np.float32(1) / (np.float32(multiplier) * row_step)
            quantize_block(scaled, block, factor, multiplier, words, row)  # pyright: ignore[reportCallIssue]
    return words, row_steps


@_compile_kernel
def _compute_attention(qkv: Float32Array, head_count: int, result: Float32Array) -> None:
    """A row of `qkv` is a token's scaled query, its key and its value."""
    token_count, width = len(qkv), qkv.shape[1] // 3
    padded_count, head_size = -(-token_count // LANES) * LANES, width // head_count
    keys, values = np.zeros((head_size, padded_count), np.float32), np.empty((token_count, head_size), np.float32)
    weights = np.empty((token_count, padded_count), np.float32)
    for start in range(0, width, head_size):
        for token in range(token_count):
            key, value = qkv[token, width + start :], qkv[token, 2 * width + start :]
            for column in range(head_size):
                keys[column, token], values[token, column] = key[column], value[column]
        _multiply_matrices(qkv[:, start:], keys, weights)
        _apply_softmax(weights, token_count)
        _multiply_matrices(weights, values, result[:, start:])


@_compile_kernel
def _multiply_matrices(left: Float32Array, right: Float32Array, product: Float32Array) -> None:
    """`left` and `product` may have more columns than are used."""
    for first_column in range(0, right.shape[1], LANES):
        for row in range(len(left)):
            sum_weighted_rows(left[row], right[:, first_column:], product[row, first_column:])  # pyright: ignore[reportCallIssue]


@_compile_kernel
def _apply_softmax(rows: Float32Array, column_count: int) -> None:
    """Applies to the first `column_count` values of each row. The others are left undefined."""
    for row in range(len(rows)):
        largest = rows[row, 0]
        for column in range(column_count):
            largest = max(largest, rows[row, column])
        for column in range(column_count):
            rows[row, column] -= largest
    values = rows.reshape(-1)
    for index in range(len(values)):
        values[index] = _approximate_exp(values[index])
    for row in range(len(rows)):
        total = 0.0  # in float64, so that the order of summation, which depends on the CPU, does not matter
        for column in range(column_count):
            total += rows[row, column]
        scale = np.float32(1 / total)
        for column in range(column_count):
            rows[row, column] *= scale


@_compile_kernel
def _apply_gelu(values: Float32Array) -> None:
    """GELU, with the normal tail of Abramowitz and Stegun's formula 26.2.19."""
    for index in range(len(values)):
        magnitude = min(abs(values[index]), np.float32(8))
        power = np.float32(0.0000053830)
        for coefficient in (0.0000488906, 0.0000380036, 0.0032776263, 0.0211410061, 0.0498673470, 1.0):
            power = power * magnitude + np.float32(coefficient)
        for _ in range(4):
            power *= power
        tail = np.float32(0.5) / power
        values[index] = max(values[index], np.float32(0)) - magnitude * tail


@_compile_kernel
def _approximate_exp(value: np.float32) -> np.float32:
    """For `value` <= 0, with an error below 0.00001. Unlike libm's exp, it is vectorized."""
    reduced, power = max(value, np.float32(-30)) / np.float32(32), np.float32(1)
    for term in range(5, 0, -1):
        power = np.float32(1) + power * reduced * np.float32(1 / term)
    for _ in range(5):
        power *= power
    return power


@_compile_kernel
def _add_rows(rows: Float32Array, addend: Float32Array) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            rows[row, column] += addend[row, column]


@_compile_kernel
def _apply_layer_norm(rows: Float32Array, norm: Float32Array, epsilon: float) -> None:
    """The two rows of `norm` are the gains and the biases."""
    for row in range(len(rows)):
        values, total, sum_of_squares = rows[row], 0.0, 0.0
        for column in range(len(values)):
            total += values[column]
            sum_of_squares += np.float64(values[column]) ** 2
        mean = total / len(values)
        centre, scale = np.float32(mean), np.float32(1 / np.sqrt(sum_of_squares / len(values) - mean**2 + epsilon))
        for column in range(len(values)):
            values[column] = (values[column] - centre) * scale * norm[0, column] + norm[1, column]
