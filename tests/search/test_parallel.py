import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest

from alphafuse.search.hybrid.parallel import run_in_parallel


def test_the_second_job_sees_the_context_and_its_error_is_raised():
    name, barrier = ContextVar("name"), threading.Barrier(2, timeout=30)
    name.set("mine")

    def fail():
        barrier.wait()
        raise KeyError(name.get())

    with pytest.raises(KeyError, match="mine"):
        run_in_parallel(barrier.wait, fail)


def test_when_every_core_has_a_call_a_new_one_uses_no_second_thread():
    caller_count = max(os.process_cpu_count(), 2) - 1
    has_started, may_finish = threading.Barrier(caller_count + 1, timeout=30), threading.Event()
    with ThreadPoolExecutor(caller_count) as pool:
        for _ in range(caller_count):
            pool.submit(run_in_parallel, lambda: (has_started.wait(), may_finish.wait(30)), int)
        has_started.wait()
        calls = []
        run_in_parallel(lambda: calls.append("first"), lambda: calls.append(threading.get_ident()))
        may_finish.set()
    assert calls == [threading.get_ident(), "first"]


def test_with_more_callers_than_threads_each_job_runs_once():
    caller_count, runs = 2 * os.process_cpu_count() + 2, []
    barrier = threading.Barrier(caller_count, timeout=30)

    def run_job_pair(caller_id):
        return run_in_parallel(lambda: caller_id, lambda: runs.append((barrier.wait(), caller_id)[1]) or -caller_id)

    with ThreadPoolExecutor(caller_count) as pool:
        assert list(pool.map(run_job_pair, range(caller_count))) == [
            (caller_id, -caller_id) for caller_id in range(caller_count)
        ]
    assert sorted(runs) == list(range(caller_count))
