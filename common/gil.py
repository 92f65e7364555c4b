"""Lets a numba kernel release the GIL only for a large input.

With other threads running, getting the GIL back takes two context switches, which cost more than a short kernel.
A kernel that uses these is compiled without `nogil`, and must neither allocate nor raise between the two calls.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_MIN_RELEASE_NANOSECONDS = 100_000


@intrinsic
def _release_gil(_typing_context: Any, nanoseconds: Any) -> Any:
    """Release the GIL if the work ahead is estimated to take long. Return the thread state for `acquire_gil`."""

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        thread_state = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
        with builder.if_then(builder.icmp_signed(">=", arguments[0], arguments[0].type(_MIN_RELEASE_NANOSECONDS))):
            builder.store(context.get_python_api(builder).save_thread(), thread_state)
        return builder.load(thread_state)

    return types.voidptr(types.int64), generate_code


@intrinsic
def _acquire_gil(_typing_context: Any, thread_state: Any) -> Any:
    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        with builder.if_then(cgutils.is_not_null(builder, arguments[0])):
            context.get_python_api(builder).restore_thread(arguments[0])

    return types.void(thread_state), generate_code


# A kernel calls an intrinsic without its first parameter, which a type checker cannot know.
release_gil: Any = _release_gil
acquire_gil: Any = _acquire_gil
