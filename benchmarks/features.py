"""Every feature through every interface at three sizes, and how its cost grows."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from alphafuse import Client, Engine
from alphafuse.ingest import read_catalogue

from .catalogues import Catalogue, copy_data_directory, get_or_build_directory, iter_batches
from .feature_cases import build_search_cases
from .http_connection import HttpConnection
from .request_bodies import INDEX, Json, build_hybrid_query
from .results import ResultRow, format_markdown_table, format_value
from .suite import Suite, fetch_page, run_cli, start_server
from .timing import Job, Times, compute_percentiles, measure_milliseconds, time_jobs

_MAX_GROWTH = 12
_INTERFACES = ("Python", "gRPC", "HTTP", "CLI")
_QUERY_COUNT, _CELL_SECONDS = 15, 0.06
_ROW_STRIDE = 20  # readers get one row in this many
_JUDGED_QUERY_COUNT = 30

Cells = Iterator[tuple[str, str, Times]]  # a feature, an interface, and its times


def benchmark_features(suite: Suite) -> Iterator[ResultRow]:
    """Each query type, function, facet, sort, write, reader and command. Nothing may cost 12x for 10x the data."""
    catalogues = (suite.small, suite.medium, suite.large)
    cells: dict[str, dict[str, list[Times]]] = defaultdict(lambda: defaultdict(list))
    for catalogue in catalogues:
        for feature, interface, times in _measure_features(suite, catalogue):
            cells[feature][interface].append(times)
    growths = {
        feature: max(_compute_growth(catalogues, times_by_size) for times_by_size in sizes.values())
        for feature, sizes in cells.items()
    }

    lines = [
        [feature, *(_format_medians(cells[feature].get(name, [])) for name in _INTERFACES), format_value(growth, "x")]
        for feature, growth in growths.items()
    ]
    sizes = " / ".join(catalogue.label for catalogue in catalogues)
    grid = format_markdown_table([f"Median ms at {sizes}", *_INTERFACES, "Growth for 10x the data"], lines)
    (suite.results_directory / "features.md").write_text(f"{grid}\n")
    print(f"{grid}\n")
    for rank, feature in enumerate(sorted(growths, key=growths.__getitem__, reverse=True)):
        if rank == 0 or growths[feature] > _MAX_GROWTH:
            note = "" if rank else f"the worst of {len(growths)} features"
            yield ResultRow(
                f"Growth for 10x the data: {feature}", growths[feature], "x", max_target=_MAX_GROWTH, note=note
            )


def get_reader_files(catalogue: Catalogue) -> Path:
    def write_files(directory: Path) -> None:
        import pandas as pd

        documents = list(islice(catalogue.iter_documents(), 0, None, _ROW_STRIDE))
        frame = pd.DataFrame(documents)
        frame.to_json(directory / "JSON.json", orient="records")
        frame.to_json(directory / "JSON Lines.jsonl", orient="records", lines=True)
        frame.to_parquet(directory / "Parquet.parquet")
        flat = frame.drop(columns="categories")
        flat.to_csv(directory / "CSV.csv", index=False)
        flat.to_csv(directory / "TSV.tsv", index=False, sep="\t")
        flat.to_excel(directory / "xlsx.xlsx", index=False)
        lines = (line for document in documents for line in ({"index": {"_id": document.pop("_id")}}, document))
        (directory / "bulk.ndjson").write_bytes(b"\n".join(map(orjson.dumps, lines)))

    return get_or_build_directory(catalogue.directory / "files", write_files)


def _measure_features(suite: Suite, catalogue: Catalogue) -> Cells:
    cases = build_search_cases(catalogue, suite.queries, suite.chinese_queries)
    documents = list(islice(catalogue.iter_documents(), 500))
    with copy_data_directory(catalogue.get_hybrid_index()) as data_directory:
        yield "start-up", "CLI", [measure_milliseconds(run_cli, "--help")]
        yield (
            "search, with no server",
            "CLI",
            [measure_milliseconds(run_cli, "search", INDEX, suite.queries[0], "--data", data_directory)],
        )
        with start_server(data_directory) as server, Engine(data_directory, read_only=True) as engine:
            engines = {"Python": engine, "gRPC": server.client}
            for feature, body in cases.items():
                jobs: dict[str, Job] = {name: partial(fetch_page, target) for name, target in engines.items()}
                jobs["HTTP"] = partial(HttpConnection(server.http).send_request, "POST", f"/{INDEX}/_search")
                jobs = {name: lambda text, job=job, body=body: job(body(text)) for name, job in jobs.items()}
                yield from _measure_cells(feature, jobs, [suite.warm_up_queries[0], *suite.queries[:_QUERY_COUNT]])
            yield from _measure_other_reads(suite, engines, server.http, documents)
            yield from _measure_experiments(suite, engines, data_directory)
            yield (
                "hybrid",
                "CLI",
                [measure_milliseconds(run_cli, "search", INDEX, suite.queries[0], "--data", data_directory)],
            )
            yield from _measure_writes("gRPC", partial(_write_documents, server.client), documents)
            yield from _measure_writes("HTTP", partial(HttpConnection(server.http).send_bulk, INDEX), documents)
        with Engine(data_directory) as engine:
            yield from _measure_writes("Python", partial(_write_documents, engine), documents)
    yield from _measure_readers(get_reader_files(catalogue))


def _measure_cells(feature: str, jobs: dict[str, Job], inputs: Sequence[Any]) -> Cells:
    """The first input is the warm-up."""
    for interface, times in time_jobs(jobs, inputs[1:], inputs[:1], seconds=_CELL_SECONDS, block_size=3).items():
        yield feature, interface, times


def _measure_other_reads(suite: Suite, engines: dict[str, Engine | Client], url: str, documents: list[Json]) -> Cells:
    jobs: dict[str, Job] = {name: partial(engine.get, INDEX) for name, engine in engines.items()}
    http = HttpConnection(url)
    jobs["HTTP"] = lambda id: http.send_request("GET", f"/{INDEX}/_doc/{id}")
    yield from _measure_cells("get", jobs, [document["_id"] for document in documents[:_QUERY_COUNT]])

    jobs = {name: partial(engine.search_batch, INDEX) for name, engine in engines.items()}
    jobs["HTTP"] = lambda bodies: http.send_request(
        "POST", f"/{INDEX}/_msearch", b"".join(b"{}\n" + orjson.dumps(body) + b"\n" for body in bodies)
    )
    bodies = [{"query": build_hybrid_query(text)} for text in suite.queries[:40]]
    yield from _measure_cells("a batch of 10 searches", jobs, list(iter_batches(bodies, 10)))


def _measure_experiments(suite: Suite, engines: dict[str, Engine | Client], data_directory: Path) -> Cells:
    """Only latency is measured, so each query's third hit serves as its relevant document."""
    texts = suite.queries[:_JUDGED_QUERY_COUNT]
    relevant = [engines["Python"].search(INDEX, text, min_relevance=0).hits[2].id for text in texts]
    judged = [{"text": text, "grades": {id: 1}} for text, id in zip(texts, relevant, strict=True)]
    (data_directory / "queries.tsv").write_text(
        "".join(f"{query_index}\t{text}\n" for query_index, text in enumerate(texts))
    )
    (data_directory / "qrels.txt").write_text(
        "".join(f"{query_index} 0 {id} 1\n" for query_index, id in enumerate(relevant))
    )
    files = (
        "--queries",
        data_directory / "queries.tsv",
        "--qrels",
        data_directory / "qrels.txt",
        "--data",
        data_directory,
        "--json",
    )
    for action, method in (("eval", "evaluate"), ("tune", "tune")):
        feature = f"{action}, {_JUDGED_QUERY_COUNT} queries"
        for name, engine in engines.items():
            getattr(engine, method)(INDEX, judged[:10])
            yield feature, name, [measure_milliseconds(getattr(engine, method), INDEX, judged)]
        yield feature, "CLI", [measure_milliseconds(run_cli, action, INDEX, *files)]


def _write_documents(engine: Engine | Client, action: str, documents: list[Json]) -> None:
    if action == "delete":
        engine.delete(INDEX, [document["_id"] for document in documents])
    else:
        (engine.update if action == "update" else engine.upsert)(INDEX, documents)


def _measure_writes(interface: str, write: Callable[[str, list[Json]], None], documents: list[Json]) -> Cells:
    """Each interface writes separate products, so that no write is a no-op."""
    rng, counter = random.Random(interface), count()
    interface_documents = documents[_INTERFACES.index(interface) :: 3]
    updated_documents, deleted = interface_documents[:100], iter(interface_documents[100:])
    write_cases: dict[str, tuple[str, int, Callable[[Json], Json]]] = {
        "update a price": ("update", 1, lambda document: {"_id": document["_id"], "price": rng.random()}),
        "update 100 prices": ("update", 100, lambda document: {"_id": document["_id"], "price": rng.random()}),
        "update a title": ("update", 1, lambda document: {"_id": document["_id"], "title": f"fan {next(counter)}"}),
        "add a product": ("index", 1, lambda document: document | {"_id": f"{interface}-{next(counter)}"}),
        "delete a product": ("delete", 1, lambda _: {"_id": next(deleted)["_id"]}),
    }
    for feature, (action, size, change) in write_cases.items():
        inputs = [list(map(change, rng.sample(updated_documents, size))) for _ in range(_QUERY_COUNT)]
        yield from _measure_cells(feature, {interface: partial(write, action)}, inputs)


def _measure_readers(directory: Path) -> Cells:
    import pandas as pd
    import polars as pl

    parquet = directory / "Parquet.parquet"
    sources = {path.stem: path for path in sorted(directory.iterdir())}
    for name, source in (sources | {"pandas": pd.read_parquet(parquet), "Polars": pl.read_parquet(parquet)}).items():
        milliseconds = measure_milliseconds(lambda source=source: sum(1 for _ in read_catalogue([source]).documents()))
        yield f"read {name}, 1 row in {_ROW_STRIDE}", "Python", [milliseconds]


def _compute_growth(catalogues: Sequence[Catalogue], times: list[Times]) -> float:
    """Return the larger latency growth of the two size steps, normalized to 10x the data."""
    steps = []
    for (smaller, before), (larger, after) in pairwise(zip(catalogues, times, strict=True)):
        first, second = compute_percentiles(before, after)
        steps.append((second / first) ** (1 / math.log10(larger.count / smaller.count)))
    return max(steps)


def _format_medians(times_by_size: list[Times]) -> str:
    """Uses only the queries that ran at every size."""
    common_count = min(map(len, times_by_size), default=0)
    return " / ".join(
        format_value(float(np.median(times[:common_count])), "ms").removesuffix(" ms") for times in times_by_size
    )
