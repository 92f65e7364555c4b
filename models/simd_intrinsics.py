"""The SIMD inner loops of the BERT kernel, written in LLVM IR so that their accumulators stay in registers.

They do not check bounds. They accept any row stride, but each row must be contiguous.

A linear layer multiplies 8-bit weights by 8-bit inputs. Without VNNI that is fastest if the sums stay in int16 lanes
for a whole block of inputs. A lane sums the even pairs of the block, or the odd pairs. The norms of its weights and of
its inputs are at most MAX_LANE_NORM, so by the Cauchy-Schwarz inequality the sum fits. All instruction sets therefore
compute the same integers.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from math import sqrt
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..common.prefetch import CACHE_LINE_BYTES, emit_prefetch

LANES = 16  # also the number of output columns in a panel of weights
TILE_ROWS = 6  # the accumulators use 12 of 16 AVX2 registers
BLOCK_SIZE = 32  # inputs that share a quantization step
BLOCK_WORDS = BLOCK_SIZE // 4 + 2  # int32 words of a quantized block: its codes, its offset term and its multiplier
WEIGHT_OFFSET = 128  # the instructions need one unsigned operand
MAX_LANE_NORM = 181 - sqrt(BLOCK_SIZE / 2) / 2  # 181² < 2¹⁵, less the most that rounding can add

_MAX_PAIR_SUM = 126.9  # of two inputs' magnitudes. It is at most 128 after rounding, so pmaddubsw cannot saturate.
_INT8, _INT16, _INT32, _INDEX = map(ir.IntType, (8, 16, 32, 64))
_FLOAT = ir.FloatType()
_INT32_VECTOR, _FLOAT_VECTOR = ir.VectorType(_INT32, LANES), ir.VectorType(_FLOAT, LANES)
_FLOAT_BLOCK = ir.VectorType(_FLOAT, BLOCK_SIZE)


@intrinsic
def measure_block(_typing_context: Any, values: Any, block: Any) -> Any:
    """Return the smallest quantization step at which block number `block` of `values` cannot overflow."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, block = _unpack_arguments(context, builder, signature, arguments)
        vector = values.emit_load(_FLOAT_BLOCK, builder.mul(block, _INDEX(BLOCK_SIZE)))

        def emit_max(first: Any, second: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", first, second), first, second)

        def emit_pair_sums(values: Any) -> Any:
            return builder.fadd(*(_emit_slice(builder, values, slice(start, None, 2)) for start in (0, 1)))

        lane_squares = emit_pair_sums(_emit_fold(builder, builder.fadd, builder.fmul(vector, vector), 4))
        norm = _emit_math(builder, "sqrt", _emit_fold(builder, emit_max, lane_squares, 1))
        pair_sum = _emit_fold(builder, emit_max, emit_pair_sums(_emit_math(builder, "fabs", vector)), 1)
        steps = (
            builder.fmul(builder.extract_element(value, _INT32(0)), _FLOAT(1 / limit))
            for value, limit in ((norm, MAX_LANE_NORM), (pair_sum, _MAX_PAIR_SUM))
        )
        return emit_max(*steps)

    return types.float32(values, types.int64), generate_code


@intrinsic
def quantize_block(
    _typing_context: Any, values: Any, block: Any, factor: Any, multiplier: Any, words: Any, row: Any
) -> Any:
    """Write block number `block` of `values`, times `factor`, to `words[block, row]`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, block, factor, multiplier, words, row = _unpack_arguments(context, builder, signature, arguments)
        vector = values.emit_load(_FLOAT_BLOCK, builder.mul(block, _INDEX(BLOCK_SIZE)))
        rounded = _emit_math(builder, "rint", builder.fmul(vector, _emit_broadcast(builder, factor, BLOCK_SIZE)))
        levels = builder.fptosi(rounded, ir.VectorType(_INT32, BLOCK_SIZE))
        quarter_sums = _emit_fold(builder, builder.add, levels, 4)
        lane_sums = builder.add(*(_emit_slice(builder, quarter_sums, slice(start, None, 2)) for start in (0, 1)))
        # An accumulator starts at this term, which cancels the weights' offset. In int16 it may wrap around.
        offset_term = builder.mul(lane_sums, lane_sums.type(-WEIGHT_OFFSET))
        if _has_feature(context, "avx512vnni"):
            offset_term = _emit_fold(builder, builder.add, offset_term, 1)
        else:
            offset_term = builder.trunc(offset_term, ir.VectorType(_INT16, 2))
            multiplier = _emit_broadcast(builder, builder.trunc(multiplier, _INT16), 2)
        codes, start = (
            builder.trunc(levels, ir.VectorType(_INT8, BLOCK_SIZE)),
            builder.mul(row, _INDEX(4 * BLOCK_WORDS)),
        )
        for value, offset in ((codes, 0), (offset_term, BLOCK_SIZE), (multiplier, BLOCK_SIZE + 4)):
            builder.store(value, words.emit_address(block, builder.add(start, _INDEX(offset))), align=1)

    return types.void(values, types.int64, types.float32, types.int32, words, types.int64), generate_code


@intrinsic
def multiply_tile(
    _typing_context: Any, inputs: Any, input_steps: Any, codes: Any, affine: Any, result: Any, tile: Any
) -> Any:
    """Compute up to TILE_ROWS rows and LANES columns of a linear layer's `result`.

    `inputs` comes from `quantize_block`, and the rows of `affine` are the columns' scales and biases. `tile` is
    (first row, row count, first column, prefetch start, prefetch stride), the last two in bytes of `codes`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        inputs, input_steps, codes, affine, result, tile = _unpack_arguments(context, builder, signature, arguments)
        first_row, row_count, first_column, prefetch_start, prefetch_stride = cgutils.unpack_tuple(builder, tile)
        operands = _Tile(
            inputs,
            builder.mul(first_row, _INDEX(4 * BLOCK_WORDS)),
            codes.emit_address(builder.mul(first_column, builder.mul(inputs.shape[0], _INDEX(BLOCK_SIZE)))),
            codes.emit_address(prefetch_start),
            prefetch_stride,
        )
        column_offset = builder.mul(first_column, _INDEX(4))
        for tile_rows in range(1, TILE_ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", row_count, _INDEX(tile_rows))):
                rows = [builder.add(first_row, _INDEX(row)) for row in range(tile_rows)]
                sums = _emit_tile_sums(context, builder, operands, tile_rows)
                scales, biases = (affine.emit_load(_FLOAT_VECTOR, _INDEX(index), column_offset) for index in (0, 1))
                for row, row_sums in zip(rows, sums, strict=True):
                    step = _emit_broadcast(builder, input_steps.emit_load(_FLOAT, row))
                    products = builder.fmul(builder.sitofp(row_sums, _FLOAT_VECTOR), builder.fmul(step, scales))
                    builder.store(builder.fadd(products, biases), result.emit_address(row, column_offset), align=1)

    return types.void(inputs, input_steps, codes, affine, result, tile), generate_code


@intrinsic
def sum_weighted_rows(_typing_context: Any, weights: Any, rows: Any, sums: Any) -> Any:
    """`sums[:LANES] = weights[: len(rows)] @ rows[:, :LANES]`, in float32."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        weights, rows, sums = _unpack_arguments(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, _FLOAT_VECTOR(None))
        with cgutils.for_range(builder, rows.shape[0]) as loop:
            weight = _emit_broadcast(builder, weights.emit_load(_FLOAT, loop.index))
            product = builder.fmul(weight, rows.emit_load(_FLOAT_VECTOR, loop.index), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), sums.emit_address(_INDEX(0)), align=1)

    return types.void(weights, rows, sums), generate_code


class _StridedArray:
    """An array in generated code, addressed by an index on its first axis and a byte offset."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        array = context.make_array(array_type)(context, builder, value)
        self._builder, self._start = builder, builder.inttoptr(builder.ptrtoint(array.data, _INDEX), ir.PointerType())
        self.shape, self._stride = cgutils.unpack_tuple(builder, array.shape), builder.extract_value(array.strides, 0)

    def emit_address(self, index: Any, offset: Any = 0) -> Any:
        builder, offset = self._builder, _INDEX(offset) if isinstance(offset, int) else offset
        start = builder.gep(self._start, [builder.mul(index, self._stride)], source_etype=_INT8)
        return builder.gep(start, [offset], source_etype=_INT8)

    def emit_load(self, value_type: Any, index: Any, offset: Any = 0) -> Any:
        return self._builder.load(self.emit_address(index, offset), typ=value_type, align=1)


def _unpack_arguments(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        _StridedArray(context, builder, value_type, value) if isinstance(value_type, types.Array) else value
        for value_type, value in zip(signature.args, arguments, strict=True)
    ]


class _Tile(NamedTuple):
    """The operands of `multiply_tile`. The addresses and offsets are IR values, in bytes."""

    inputs: _StridedArray
    row_offset: Any
    panel_address: Any
    prefetch_address: Any
    prefetch_stride: Any


def _emit_tile_sums(context: Any, builder: Any, tile: _Tile, row_count: int) -> list[Any]:
    """Return each row's int32 products with one panel. A cache line of the panel has 4 weights of each column."""
    has_vnni, line_count = _has_feature(context, "avx512vnni"), BLOCK_SIZE // 4
    sum_type = _INT32_VECTOR if has_vnni else ir.VectorType(_INT16, 2 * LANES)
    line_type = ir.VectorType(_INT8, CACHE_LINE_BYTES)
    totals = [cgutils.alloca_once_value(builder, _INT32_VECTOR(None)) for _ in range(row_count)]
    with cgutils.for_range(builder, tile.inputs.shape[0]) as blocks:
        block_address = tile.inputs.emit_address(blocks.index, tile.row_offset)

        def emit_word(row: int, word: Any, vector_type: Any) -> Any:
            address = builder.gep(block_address, [builder.add(_INDEX(row * BLOCK_WORDS), word)], source_etype=_INT32)
            return builder.bitcast(_emit_broadcast(builder, builder.load(address, typ=_INT32)), vector_type)

        offset_terms = [emit_word(row, _INDEX(line_count), sum_type) for row in range(row_count)]
        sums = [cgutils.alloca_once_value(builder, offset_term) for offset_term in offset_terms]
        # If this loop is unrolled, LLVM reorders its additions and spills the accumulators.
        with _emit_rolled_loop(builder, line_count) as word:
            line = builder.add(builder.mul(blocks.index, _INDEX(line_count)), word)
            prefetch_offset = builder.mul(line, tile.prefetch_stride)
            emit_prefetch(builder, builder.gep(tile.prefetch_address, [prefetch_offset], source_etype=_INT8))
            weights = builder.load(
                builder.gep(tile.panel_address, [line], source_etype=line_type), typ=line_type, align=1
            )
            for row, row_sums in enumerate(sums):
                previous, operands = builder.load(row_sums), (weights, emit_word(row, word, line_type))
                if has_vnni:
                    updated = _emit_call(builder, "x86.avx512.vpdpbusd.512", sum_type, previous, *operands)
                else:
                    updated = builder.add(previous, _emit_multiply_add_pairs(context, builder, *operands))
                builder.store(updated, row_sums)
        for row, (row_sums, total) in enumerate(zip(sums, totals, strict=True)):
            operands = builder.load(row_sums), emit_word(row, _INDEX(line_count + 1), sum_type)
            scaled = builder.mul(*operands) if has_vnni else _emit_multiply_add_pairs(context, builder, *operands)
            builder.store(builder.add(builder.load(total), scaled), total)
    return [builder.load(total) for total in totals]


@contextmanager
def _emit_rolled_loop(builder: Any, count: int) -> Generator[Any]:
    """A loop that LLVM may not unroll. Yields its index."""
    entry, body = builder.block, builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(_INDEX)
    yield index
    next_index, end = builder.add(index, _INDEX(1)), builder.append_basic_block()
    index.add_incoming(_INDEX(0), entry)
    index.add_incoming(next_index, builder.block)
    branch = builder.cbranch(builder.icmp_unsigned("<", next_index, _INDEX(count)), body, end)
    module = builder.module
    option = module.add_metadata(["llvm.loop.unroll.disable"])
    loop_id = ir.MDValue(module, [], str(len(module.metadata)))
    loop_id.operands = loop_id, option  # LLVM requires that it refers to itself
    branch.set_metadata("llvm.loop", loop_id)
    builder.position_at_end(end)


def _emit_multiply_add_pairs(context: Any, builder: Any, first: Any, second: Any) -> Any:
    """Add adjacent products at twice the width: pmaddubsw for bytes, of which `first` is unsigned, or pmaddwd."""
    count, is_bytes = first.type.count, first.type.element == _INT8
    wide_type = _INT16 if is_bytes else _INT32
    if _has_feature(context, "avx512bw"):
        name = "x86.avx512.pmaddubs.w.512" if is_bytes else "x86.avx512.pmaddw.d.512"
        return _emit_call(builder, name, ir.VectorType(wide_type, count // 2), first, second)
    if _has_feature(context, "avx2"):
        name = "x86.avx2.pmadd.ub.sw" if is_bytes else "x86.avx2.pmadd.wd"
        low, high = (
            _emit_call(
                builder,
                name,
                ir.VectorType(wide_type, count // 4),
                *(_emit_slice(builder, operand, half) for operand in (first, second)),
            )
            for half in (slice(count // 2), slice(count // 2, count))
        )
        return builder.shuffle_vector(low, high, _make_indices(range(count // 2)))
    extend, wide_vector = builder.zext if is_bytes else builder.sext, ir.VectorType(wide_type, count)
    products = builder.mul(extend(first, wide_vector), builder.sext(second, wide_vector))
    return builder.add(*(_emit_slice(builder, products, slice(start, None, 2)) for start in (0, 1)))


def _has_feature(context: Any, name: str) -> bool:
    _, _, features = context.codegen().magic_tuple()
    return f"+{name}" in features.split(",")


def _emit_call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), arguments)


def _emit_math(builder: Any, name: str, vector: Any) -> Any:
    return _emit_call(builder, f"{name}.v{vector.type.count}f32", vector.type, vector)


def _emit_fold(builder: Any, combine: Callable[[Any, Any], Any], vector: Any, count: int) -> Any:
    """Combine the two halves of `vector` until `count` elements remain."""
    while vector.type.count > count:
        half = vector.type.count // 2
        vector = combine(_emit_slice(builder, vector, slice(half)), _emit_slice(builder, vector, slice(half, None)))
    return vector


def _emit_slice(builder: Any, vector: Any, elements: slice) -> Any:
    return builder.shuffle_vector(vector, vector, _make_indices(range(vector.type.count)[elements]))


def _emit_broadcast(builder: Any, scalar: Any, count: int = LANES) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, _make_indices([0] * count))


def _make_indices(indices: Sequence[int]) -> Any:
    return ir.VectorType(_INT32, len(indices))(list(indices))
