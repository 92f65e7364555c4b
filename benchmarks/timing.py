"""Times several implementations of one job, interleaved so that all run under the same machine load."""

import gc
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Job = Callable[[Any], object]
Times = list[float]  # milliseconds, in the order of the inputs


def measure_milliseconds(job: Callable[..., object], *arguments: Any) -> float:
    start_time = time.perf_counter()
    job(*arguments)
    return (time.perf_counter() - start_time) * 1000


def time_jobs[Name](
    jobs: Mapping[Name, Job],
    inputs: Sequence[Any],
    warm_up: Sequence[Any],
    *,
    seconds: float = 20,
    warm_up_seconds: float = 1.5,
    block_size: int = 25,
) -> dict[Name, Times]:
    """Every job gets the inputs in the same order. A job stops once its total time exceeds `seconds`."""
    for job in jobs.values():
        job(warm_up[0])  # may compile or load, which is excluded from the warm-up time
    gc.freeze()  # otherwise GC passes over the catalogue would distort p99
    _run_interleaved(jobs, warm_up[1:], warm_up_seconds, block_size)
    return _run_interleaved(jobs, inputs, seconds, block_size)


def find_fastest_job[Name](jobs: Mapping[Name, Job], inputs: Sequence[Any]) -> Name:
    times = time_jobs(jobs, inputs[20:120], inputs[:20], seconds=1, warm_up_seconds=0.3, block_size=5)
    return min(times, key=lambda name: float(np.median(times[name])))


def compute_percentiles(first: Times, second: Times, percent: int = 50) -> tuple[float, float]:
    """Uses only the inputs that both jobs ran."""
    common_count = min(len(first), len(second))
    return float(np.percentile(first[:common_count], percent)), float(np.percentile(second[:common_count], percent))


def _run_interleaved[Name](
    jobs: Mapping[Name, Job], inputs: Sequence[Any], seconds: float, block_size: int
) -> dict[Name, Times]:
    times: dict[Name, Times] = {name: [] for name in jobs}
    order = list(jobs)
    for start in range(0, len(inputs), block_size):
        for name in order:
            if sum(times[name]) < seconds * 1000:
                times[name] += [
                    measure_milliseconds(jobs[name], job_input) for job_input in inputs[start : start + block_size]
                ]
        order.reverse()
    return times
