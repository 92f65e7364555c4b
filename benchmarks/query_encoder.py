"""The ways to encode a query: the numba BERT kernel, batches of searches, and the static table."""

from collections.abc import Iterator
from functools import partial

from alphafuse import Engine
from alphafuse.index.schema.definition import DEFAULT_MODEL
from alphafuse.models.bert import BertBackend
from alphafuse.models.encoder import Encoder
from alphafuse.models.onnx_backend import OnnxBackend

from .catalogues import iter_batches
from .request_bodies import INDEX, add_rules, build_hybrid_query, build_hybrid_rules_body
from .results import ResultRow, make_latency_rows
from .suite import Suite
from .timing import time_jobs

_PEER = "ONNX Runtime, 8-bit"
# With a smaller speedup, the kernel is not worth its code.
_MIN_SPEEDUP = 1.3
_BATCH_SIZE = 256


def benchmark_query_encoder(suite: Suite) -> Iterator[ResultRow]:
    """The BERT kernel against the ONNX export that would replace it, both on one thread."""
    encoder = Encoder(DEFAULT_MODEL)
    kernel = encoder.load_export("bert", BertBackend)
    onnx_backend = encoder.load_export("queries", OnnxBackend)
    assert kernel and onnx_backend
    times = time_jobs({"ours": kernel.run_single, _PEER: onnx_backend.run_single}, suite.queries, suite.warm_up_queries)
    yield from make_latency_rows("Encode a query", times, _PEER, {50: _MIN_SPEEDUP})


def benchmark_search_batch(suite: Suite) -> Iterator[ResultRow]:
    """Each search of a `search_batch` of 256 texts, against the same searches one by one, in process."""
    name = "single searches"
    batches = list(iter_batches(map(build_hybrid_rules_body, suite.queries), _BATCH_SIZE))
    with Engine(suite.get_default_index()) as engine:
        jobs = {
            "ours": lambda bodies: engine.search_batch(INDEX, bodies),
            name: lambda bodies: [engine.search(INDEX, body) for body in bodies],
        }
        times = time_jobs(jobs, batches, batches[:1], block_size=1)
    times = {
        job: [total / len(batch) for total, batch in zip(totals, batches, strict=False)]
        for job, totals in times.items()
    }
    yield from make_latency_rows(f"Each search of a batch of {_BATCH_SIZE}, {suite.medium.label}", times, name, {50: 2})


def benchmark_static_encoder(suite: Suite) -> Iterator[ResultRow]:
    """A hybrid query with rules and `static_encoder`, against the same with the model, in process."""
    name = "the model"
    with Engine(suite.get_default_index()) as engine:

        def search(text: str, *, is_static: bool) -> None:
            engine.search(INDEX, {"query": add_rules(build_hybrid_query(text, static_encoder=is_static))})

        jobs = {"ours": partial(search, is_static=True), name: partial(search, is_static=False)}
        times = time_jobs(jobs, suite.queries, suite.warm_up_queries[:100])
    yield from make_latency_rows(f"Hybrid with rules, static table, {suite.medium.label}", times, name, {50: 1})
