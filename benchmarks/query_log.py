"""What the query log and interleaving add to a hybrid search."""

import time
from collections.abc import Iterator

from alphafuse import Engine
from alphafuse.query.parsing import expand_short_form, parse_request

from .catalogues import copy_data_directory
from .request_bodies import INDEX
from .results import ResultRow, make_cost_row
from .suite import Suite
from .timing import time_jobs

_REPEAT_COUNT = 20_000


def benchmark_query_log(suite: Suite) -> Iterator[ResultRow]:
    """Hybrid searches with and without the query log, and with two profiles interleaved."""
    with (
        copy_data_directory(suite.get_default_index()) as data_directory,
        Engine(data_directory, query_log=True) as engine,
    ):
        jobs = {
            "logged": lambda text: engine.search(INDEX, text, client_id=text[:20]),
            "unlogged": lambda text: engine.search(INDEX, text, log=False),
        }
        times = time_jobs(jobs, suite.queries, suite.warm_up_queries, seconds=4)
        yield make_cost_row("Hybrid with the query log", times["logged"], "no log", times["unlogged"], 1.05)
        yield ResultRow("Logging one search, on all threads", _measure_logging(engine, suite.queries), "µs of CPU")

        for name, alpha in (("lexical", 0.3), ("dense", 0.7)):
            engine.save_profile(INDEX, name, {"hybrid": {"alpha": alpha}})
        engine.start_experiment(INDEX, "alpha", ["lexical", "dense"])
        times = time_jobs(jobs, suite.queries, suite.warm_up_queries, seconds=2)
        yield make_cost_row("Hybrid, two profiles interleaved", times["logged"], "one profile", times["unlogged"], None)


def _measure_logging(engine: Engine, texts: list[str]) -> float:
    """A median hides the writer thread, which delays only the searches that overlap a flush."""
    response = engine.search(INDEX, texts[0], log=False)
    requests = [
        parse_request(expand_short_form(texts[index % len(texts)], client_id=f"client {index % 5_000}"))
        for index in range(_REPEAT_COUNT)
    ]
    start_time = time.process_time()
    for index, request in enumerate(requests):
        engine.query_logs.record_search(INDEX, request, response)
        if index % 50 == 0:  # the batch of one flush at 500 searches a second
            engine.query_logs.flush_buffers(wait=False)
    return (time.process_time() - start_time) / _REPEAT_COUNT * 1e6
