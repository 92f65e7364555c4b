"""The default top 10 against that of `exact: true`, which the tests compare with a brute-force ranking."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alphafuse import Client, Engine

from .catalogues import Catalogue, copy_data_directory, iter_batches
from .embedded_peers import encode_queries
from .request_bodies import INDEX, Array, Json, add_rules, build_hybrid_query, build_price_filter
from .results import ResultRow
from .suite import Suite

_QUERY_COUNT = 200  # of each set
_FILTER_SELECTIVITIES = (0.5, 0.1, 0.01, 0.0001)
_CATEGORY_FILTER = {"term": {"main_category": "home & kitchen"}}
_REPLACED_RATIO = 0.2
_WRITE_BATCH_SIZE = 5000


def benchmark_exactness(suite: Suite) -> Iterator[ResultRow]:
    """The share of the exact top 10 found, with rules, under filters, at alpha 1 and after writes."""
    yield from _measure_catalogue(suite, suite.medium, suite.get_default_index())


def benchmark_exactness_large(suite: Suite) -> Iterator[ResultRow]:
    """The same at a million products."""
    yield from _measure_catalogue(suite, suite.large, suite.large.get_hybrid_index())


def measure_agreement[Input](
    search: Callable[[Input], list[str]], search_exactly: Callable[[Input], list[str]], inputs: Sequence[Input]
) -> float:
    """Return the fraction of the ids from `search_exactly` that `search` also returns."""
    pages = [(set(search(search_input)), search_exactly(search_input)) for search_input in inputs]
    return float(np.mean([doc_id in found for found, expected in pages for doc_id in expected]))


def measure_hybrid_agreement(
    engine: Engine | Client, pairs: Sequence[tuple[str, Array]], *, has_vector: bool, **options: Any
) -> float:
    """`pairs` are texts and their vectors. `options` are those of the hybrid query, which gets the rules."""

    def search_page(pair: tuple[str, Array], *, exact: bool) -> list[str]:
        query = build_hybrid_query(pair[0], exact=exact, vector=pair[1] if has_vector else None, **options)
        return search_ids(engine, {"query": add_rules(query), "_source": False})

    return measure_agreement(partial(search_page, exact=False), partial(search_page, exact=True), pairs)


def search_ids(engine: Engine | Client, body: Json) -> list[str]:
    return [hit.id for hit in engine.search(INDEX, body).hits]


def _measure_catalogue(suite: Suite, catalogue: Catalogue, data_directory: Path) -> Iterator[ResultRow]:
    query_sets = {name: encode_queries(queries[:_QUERY_COUNT]) for name, queries in suite.query_sets.items()}
    ids, prices = zip(
        *((document["_id"], document.get("price")) for document in catalogue.iter_documents()), strict=True
    )

    def measure_case(case: str, **options: Any) -> ResultRow:
        """The row has the mean, and its note has each kind of query."""
        percentages = {
            f"{name}, {kind}": 100 * measure_hybrid_agreement(engine, pairs, has_vector=kind == "vector", **options)
            for name, pairs in query_sets.items()
            for kind in ("text", "vector")
        }
        note = "; ".join(f"{name} {percentage:.1f}" for name, percentage in percentages.items())
        workload = f"True top 10 found, {catalogue.label}, with rules, {case}"
        return ResultRow(workload, float(np.mean(list(percentages.values()))), "%", min_target=99, note=note)

    with copy_data_directory(data_directory) as copy, Engine(copy) as engine:
        yield measure_case("unfiltered")
        for selectivity in _FILTER_SELECTIVITIES:
            price_filter, is_accepted = build_price_filter(np.array(prices, float), selectivity)
            yield measure_case(f"a filter that keeps {100 * is_accepted.mean():.2g}%", filter=price_filter)
        yield measure_case("one category", filter=_CATEGORY_FILTER)
        yield measure_case("alpha 1", alpha=1)

        replaced_ids = random.Random(0).sample(ids, int(_REPLACED_RATIO * len(ids)))
        for batch in iter_batches(replaced_ids, _WRITE_BATCH_SIZE):
            engine.delete(INDEX, batch)
        yield measure_case(f"{_REPLACED_RATIO:.0%} deleted")
        pairs = zip(replaced_ids, catalogue.iter_new_documents(), strict=False)
        for batch in iter_batches((document | {"_id": doc_id} for doc_id, document in pairs), _WRITE_BATCH_SIZE):
            engine.upsert(INDEX, batch)
        engine.check(INDEX)  # waits for the merge
        yield measure_case(f"{_REPLACED_RATIO:.0%} replaced")
