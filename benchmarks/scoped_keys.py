"""What a scoped key adds to a hybrid search, against the same filter in the request."""

from collections.abc import Iterator
from itertools import count

from alphafuse import Engine
from alphafuse.engine.scoping.scoped_engine import ScopedEngine
from alphafuse.query.key_scope import FieldPatterns, KeyScope
from alphafuse.query.parsing import parse_filters

from .catalogues import copy_data_directory
from .request_bodies import CATEGORY, INDEX, add_rules, build_hybrid_query
from .results import ResultRow, make_cost_row
from .suite import Suite, fetch_page
from .timing import Times, measure_milliseconds, time_jobs

_FILTER = {"term": {"main_category": CATEGORY}}
_SCOPE = KeyScope(
    name="tenant", indexes=(INDEX,), filter=parse_filters(_FILTER), fields=FieldPatterns(hidden=("rating",))
)
_WRITE_COUNT = 100


def benchmark_scoped_keys(suite: Suite) -> Iterator[ResultRow]:
    """Hybrid searches with rules in one category and with a hidden field, at rest and as the first after a write."""
    with copy_data_directory(suite.get_default_index()) as data_directory, Engine(data_directory) as engine:
        jobs = {
            "scope": lambda text: fetch_page(
                ScopedEngine(engine, _SCOPE), {"query": add_rules(build_hybrid_query(text))}
            ),
            "filter": lambda text: fetch_page(engine, {"query": add_rules(build_hybrid_query(text, filter=_FILTER))}),
        }

        def build_row(workload: str, times: dict[str, Times]) -> ResultRow:
            return make_cost_row(workload, times["scope"], "a filter in the request", times["filter"], None)

        yield build_row("Hybrid with a scoped key", time_jobs(jobs, suite.queries, suite.warm_up_queries, seconds=2))
        hits = engine.search(INDEX, {"query": _FILTER, "size": 2 * _WRITE_COUNT}).hits
        prices = count(1)
        writes = {
            "a price update": lambda doc_id: engine.update(INDEX, [{"_id": doc_id, "price": next(prices)}]),
            "a deletion": lambda doc_id: engine.delete(INDEX, [doc_id]),
        }
        for label, write in writes.items():
            times: dict[str, Times] = {name: [] for name in jobs}
            ids = (hit.id for hit in hits)
            for text in suite.queries[:_WRITE_COUNT]:
                for name, job in jobs.items():
                    write(next(ids))
                    times[name].append(measure_milliseconds(job, text))
            yield build_row(f"Hybrid with a scoped key, after {label}", times)
