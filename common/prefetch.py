"""The processor's prefetch instruction, for numba intrinsics."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

CACHE_LINE_BYTES = 64


def emit_prefetch(builder: Any, pointer: Any) -> None:
    """Emit an LLVM prefetch instruction for `pointer`. Any address is safe."""
    int32 = ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [ir.PointerType(), int32, int32, int32])
    read_access, high_locality, data_cache = int32(0), int32(3), int32(1)
    instruction = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
    builder.call(instruction, [pointer, read_access, high_locality, data_cache])


@intrinsic
def _prefetch_address(_typing_context: Any, address: Any) -> Any:
    """For kernels: start loading the cache line at the integer `address`."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, builder.inttoptr(arguments[0], ir.PointerType()))

    return types.void(address), generate_code


prefetch_address: Any = _prefetch_address  # a kernel calls it without its first parameter
