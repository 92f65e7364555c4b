import ctypes

from numba import njit

from alphafuse.common.gil import acquire_gil, release_gil

holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value)


def test_a_kernel_releases_the_gil_only_for_long_work():
    @njit
    def run_kernel(nanoseconds):
        thread_state = release_gil(nanoseconds)
        during = holds_gil()
        acquire_gil(thread_state)
        return during, holds_gil()

    assert run_kernel(1_000) == (1, 1)
    assert run_kernel(1_000_000) == (0, 1)
