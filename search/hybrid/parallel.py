"""Runs two callables in parallel. An executor's futures and locks would add 5% to the latency of a hybrid search."""

import os
import threading
from collections.abc import Callable
from contextvars import copy_context
from queue import SimpleQueue

_JobQueue = SimpleQueue[Callable[[], None]]

_CORE_COUNT = os.process_cpu_count() or 1

_idle_queues: list[_JobQueue] = []  # one for each waiting thread; the last has the warmest cache
_thread_slots = threading.Semaphore(_CORE_COUNT)
_running_calls: list[None] = []  # a counter with atomic operations


def run_in_parallel[First, Second](first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """`first` runs in the calling thread, so it should be the longer one. Both should release the GIL.

    When other calls occupy the cores, a second thread would only add context switches, so `second` runs first.
    """
    _running_calls.append(None)
    try:
        if len(_running_calls) < max(_CORE_COUNT, 2):
            return _run_in_two_threads(first, second)
        second_result = second()
        return first(), second_result
    finally:
        _running_calls.pop()


def _run_in_two_threads[First, Second](
    first: Callable[[], First], second: Callable[[], Second]
) -> tuple[First, Second]:
    claim_lock, context = threading.Lock(), copy_context()
    results: SimpleQueue[Second | BaseException] = SimpleQueue()

    def run_second() -> None:
        if claim_lock.acquire(blocking=False):
            try:
                results.put(context.run(second))
            except BaseException as error:
                results.put(error)

    _try_submit_job(run_second)
    try:
        first_result = first()
    finally:
        # If the other thread has not started yet, waiting for it would only add to the latency.
        never_started = claim_lock.acquire(blocking=False)
    second_result = second() if never_started else results.get()
    if isinstance(second_result, BaseException):
        raise second_result
    return first_result, second_result


def _try_submit_job(job: Callable[[], None]) -> None:
    try:
        job_queue = _idle_queues.pop()
    except IndexError:
        if not _thread_slots.acquire(blocking=False):
            return
        job_queue = _JobQueue()
        threading.Thread(target=_run_worker, args=(job_queue,), name="lexical-retriever", daemon=True).start()
    job_queue.put(job)


def _run_worker(job_queue: _JobQueue) -> None:
    while True:
        job_queue.get()()
        _idle_queues.append(job_queue)


def _reset_after_fork() -> None:
    """A forked child has none of the parent's threads."""
    global _thread_slots
    _idle_queues.clear()
    _running_calls.clear()
    _thread_slots = threading.Semaphore(_CORE_COUNT)


os.register_at_fork(after_in_child=_reset_after_fork)
