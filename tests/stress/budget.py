"""Expensive requests on 50,000 products, under a memory cap. Each must return a response or an error, within 500 MB of
extra memory and 1 s past its deadline. Times are CPU time, so that the load on the machine does not matter.

python tests/stress/budget.py [--seconds N | --rounds N] [--seed N] [--shards N ...] [--regressions NAME ...]
"""

import argparse
import ctypes
import gc
import json
import math
import os
import random
import re
import resource
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.expensive_requests import DIMENSIONS, WORDS, RequestGenerator, create_catalogue

from alphafuse import DeadlineExceeded, Engine, InvalidRequest
from alphafuse.common.deadline import call_is_active
from alphafuse.query.request import SearchRequest
from alphafuse.service.http.endpoint import build_json_response
from alphafuse.service.http.search import format_search_response

MAX_EXTRA_BYTES = 500 * 10**6
MAX_OVERRUN_SECONDS = 1.0
MEMORY_CAP_BYTES = 3 * MAX_EXTRA_BYTES  # above the present size; a faulty request then gets a MemoryError

_ALL_SKUS = {"terms": {"field": "sku", "size": 50_000, "min_doc_count": 0}}
_HISTOGRAM = {"histogram": {"field": "price", "interval": 1}}
_RANGES = [{"range": {"price": {"gte": -bound}}} for bound in range(4_000)]
_LONG_TAGS = {"fields": {"description": {}}, "number_of_fragments": 0, "pre_tags": "x" * 256, "post_tags": "y" * 256}
REGRESSIONS = {  # each a batch, and its timeout in seconds
    "nested_terms": ([{"size": 0, "aggs": {"outer": _ALL_SKUS | {"aggs": {"inner": _ALL_SKUS}}}}], 10),
    "sibling_histograms": ([{"size": 0, "aggs": {f"h{index}": _HISTOGRAM for index in range(1_500)}}], 0.5),
    "large_batch": ([{"size": 10_000, "timeout": "300s"}] * 1_000, 10),
    "explain": ([{"size": 10_000, "explain": True, "query": {"bool": {"should": _RANGES}}}], 1),
    "long_tags": (
        [{"size": 1_000, "query": {"match": {"description": " ".join(WORDS[:500])}}, "highlight": _LONG_TAGS}],
        10,
    ),
}


def read_memory_bytes(key):
    return int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def run_batch(engine, index, bodies):
    """Includes the JSON reply, which can be far larger than the objects that it is written from."""
    results = engine.search_batch(index, bodies)
    errors = [result for result in results if isinstance(result, Exception)]
    responses = [result for result in results if not isinstance(result, Exception)]
    build_json_response([format_search_response(index, SearchRequest(), response) for response in responses])
    return f"refused: {str(errors[0]).split(';')[0][:60]}" if errors else "answered"


def measure_batch(engine, index, bodies, timeout_seconds):
    """Returns the outcome, the peak of extra memory in bytes, and the CPU seconds past the deadline."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # otherwise reuse of freed memory would hide allocations
    Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
    initial_bytes, deadline = read_memory_bytes("VmRSS"), time.process_time() + timeout_seconds
    token = call_is_active.set(lambda: time.process_time() < deadline)
    try:
        outcome = run_batch(engine, index, bodies)
    except (DeadlineExceeded, InvalidRequest, MemoryError) as error:
        outcome = type(error).__name__
    finally:
        call_is_active.reset(token)
    return outcome, read_memory_bytes("VmHWM") - initial_bytes, time.process_time() - deadline


def warm_up(engine, index):
    """Loads the kernels and the reranker, which are not part of any one request's cost."""
    hybrid = {"text": f"{WORDS[0]} {WORDS[9]}x", "vector": [1] * DIMENSIONS, "rerank": {"window": 2}}
    query = {"function_score": {"query": {"hybrid": hybrid}, "exp": {"price": {"origin": 0, "scale": 1}}}}
    aggregations = {field: {"terms": {"field": field, "missing": 0}} for field in ("tags", "price")}
    engine.search(index, {"query": query, "aggs": aggregations, "highlight": {"fields": {"*": {}}}, "explain": True})
    engine.search(index, {"query": {"dis_max": {"queries": _RANGES[:2]}}, "sort": ["_id", "tags"]})


def generate_cases(arguments, indexes):
    for name in arguments.regressions:
        for index in indexes:
            yield name, index, *REGRESSIONS[name]
    end = time.monotonic() + arguments.seconds
    for seed in count(arguments.seed):
        if seed - arguments.seed >= arguments.rounds or time.monotonic() > end:
            return
        timeout_seconds = random.Random(seed).choice(arguments.timeouts)
        yield f"seed {seed}", indexes[seed % len(indexes)], RequestGenerator(seed).generate_batch(), timeout_seconds


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rounds", type=int, default=math.inf)
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    parser.add_argument("--shards", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--timeouts", type=float, nargs="+", default=[0.2, 0.5, 0.5, 1, 1, 2, 5, 30])
    parser.add_argument("--regressions", nargs="*", choices=REGRESSIONS, default=list(REGRESSIONS))
    return parser.parse_args()


def main():
    # On one core, CPU time is the elapsed time of an idle machine. On several, it would add up the reranker's threads.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    arguments, outcomes, failure_count = parse_arguments(), Counter(), 0
    with tempfile.TemporaryDirectory() as data_directory, Engine(data_directory) as engine:
        indexes = [f"shards-{shard_count}" for shard_count in arguments.shards]
        for index, shard_count in zip(indexes, arguments.shards, strict=True):
            create_catalogue(engine, index, shard_count)
        engine.warm_up()
        for index in indexes:
            warm_up(engine, index)
        gc.freeze()  # as in a server
        memory_cap = read_memory_bytes("VmData") + MEMORY_CAP_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))
        for name, index, bodies, timeout_seconds in generate_cases(arguments, indexes):
            outcome, extra_bytes, overrun_seconds = measure_batch(engine, index, bodies, timeout_seconds)
            passed = (
                outcome != "MemoryError" and extra_bytes <= MAX_EXTRA_BYTES and overrun_seconds <= MAX_OVERRUN_SECONDS
            )
            outcomes[outcome.split(":")[0]] += 1
            failure_count += not passed
            record = {"name": name, "index": index, "passed": passed, "outcome": outcome}
            record |= {"extra_mb": extra_bytes // 10**6, "overrun_seconds": round(overrun_seconds, 2)}
            print(json.dumps(record), flush=True)
    print(f"{failure_count} failed of {outcomes.total()}: {dict(outcomes)}", file=sys.stderr)
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
