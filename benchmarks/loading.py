"""Loading a catalogue: indexing, embedding, and server startup."""

import gc
import gzip
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from alphafuse.index.schema.definition import DEFAULT_MODEL
from alphafuse.models.encoder import load_encoder
from alphafuse.tuning.files import read_judgments

from .capacity import read_memory_megabytes
from .catalogues import KEYWORD_MAPPINGS, get_or_build_directory, iter_batches
from .lexical import NO_OPENSEARCH
from .peers.opensearch import BULK_SIZE, OpenSearch
from .request_bodies import INDEX, PAGE_SIZE, Array, Json, build_hybrid_rules_body
from .results import ResultRow, make_rate_row
from .suite import Suite, fetch_page, start_server
from .timing import measure_milliseconds, time_jobs

_BATCH_SIZE = 20_000
_SENDER_COUNT = 2
_JUDGED_SET = "scifact"
_FILTER_DEFINITIONS = {
    "prefixes": {"type": "edge_ngram", "min_gram": 2, "max_gram": 15},
    "parts": {"type": "word_delimiter_graph", "preserve_original": True, "catenate_all": True},
}
_CUSTOM_FILTERS = {
    "stemming": ["lowercase", "asciifolding", "stop", "snowball"],
    "word delimiters": ["parts", "flatten_graph", "lowercase", "snowball"],
    "edge n-grams": ["lowercase", "asciifolding", "prefixes"],
    "shingles": ["lowercase", "asciifolding", "shingle", "snowball"],
}

Write = Callable[[list[Json]], object]


def benchmark_indexing(suite: Suite) -> Iterator[ResultRow]:
    """A million products with no vectors, through each server until durable and searchable."""
    workload = f"Indexing {suite.large.label} with no vectors, durable"
    yield _compare_indexing(suite, workload, suite.large.documents, {"mappings": KEYWORD_MAPPINGS}, 1.5)


def benchmark_custom_analysis(suite: Suite) -> Iterator[ResultRow]:
    """Indexing with custom analyzers for the titles, through each server until durable and searchable."""
    for label, filters in _CUSTOM_FILTERS.items():
        chain = {"char_filter": ["html_strip"], "tokenizer": "standard", "filter": filters}
        definition = {
            "settings": {"analysis": {"analyzer": {"titles": chain}, "filter": _FILTER_DEFINITIONS}},
            "mappings": {
                "properties": KEYWORD_MAPPINGS["properties"] | {"title": {"type": "text", "analyzer": "titles"}}
            },
        }
        workload = f"Indexing {suite.medium.label} with a custom analyzer: {label}"
        yield _compare_indexing(suite, workload, suite.medium.documents, definition, 1)


def _compare_indexing(suite: Suite, workload: str, documents: list[Json], definition: Json, target: float) -> ResultRow:
    warm_up = documents[: len(documents) // 20]
    gc.freeze()
    # Sequential, not interleaved: each engine's background merges would slow the other down.
    with TemporaryDirectory(dir=suite.work_directory) as directory, start_server(Path(directory)) as server:
        for dataset in (warm_up, documents):
            server.client.create_index(INDEX, definition | {"embedding": False})
            senders = [partial(server.client.upsert, INDEX)] * _SENDER_COUNT
            ours = 1000 * len(dataset) / measure_milliseconds(_send_batches, senders, dataset, _BATCH_SIZE)
            server.client.drop_index(INDEX)
    if suite.opensearch is None:
        return ResultRow(workload, ours, "a second", note=f"the peer is {NO_OPENSEARCH}")
    peers = [OpenSearch(suite.opensearch, "indexing") for _ in range(max(_SENDER_COUNT, os.process_cpu_count() or 1))]
    for dataset in (warm_up, documents):
        peers[0].create_index(**definition)
        milliseconds = measure_milliseconds(_send_batches, [peer.write_documents for peer in peers], dataset, BULK_SIZE)
        theirs = 1000 * len(dataset) / (milliseconds + measure_milliseconds(peers[0].refresh))
        peers[0].drop_index()
    note = f"batches of {_BATCH_SIZE:,} and {BULK_SIZE:,}, each synced to disk"
    return make_rate_row(workload, "a second", ours, "OpenSearch", theirs, target, note)


def benchmark_embedding(suite: Suite) -> Iterator[ResultRow]:
    """Embedding products on a GPU or all cores, against SentenceTransformer.encode."""
    from .peers.encoders import load_torch_model

    model, encoder = load_torch_model(), load_encoder(DEFAULT_MODEL)
    on_gpu = model.device.type == "cuda"
    texts = (suite.medium if on_gpu else suite.small).get_texts()
    np.random.default_rng(0).shuffle(texts)
    size = len(texts) // 20
    warm_up, *blocks = list(iter_batches(texts, size))[:5]
    sizes = (32, 128, 512, 2048) if on_gpu else (32, 16, 64)
    model.encode(trial_texts := warm_up[: 4 * max(sizes)])
    batch_size = min(
        sizes,
        key=lambda candidate_size: measure_milliseconds(partial(model.encode, trial_texts, batch_size=candidate_size)),
    )
    vectors: dict[str, list[Array]] = {"ours": [], "theirs": []}
    jobs = {
        "ours": lambda block: vectors["ours"].extend(encoder.encode_documents(block)[0]),
        "theirs": lambda block: vectors["theirs"].extend(model.encode(block, batch_size=batch_size)),
    }
    times = time_jobs(jobs, blocks, [trial_texts], seconds=600, block_size=1)
    ours, theirs = (size * len(blocks) / sum(job_times) * 1000 for job_times in times.values())
    note = f"{size * len(blocks):,} products; its batch size is {batch_size}"
    workload = "Embedding a catalogue" + (" on a GPU" if on_gpu else "")
    yield make_rate_row(workload, "a second", ours, "SentenceTransformer.encode", theirs, 1.5, note)
    yield ResultRow(
        "Mean cosine between our vectors and SentenceTransformer's", float(np.vecdot(*vectors.values()).mean())
    )

    workload = f"nDCG@10 lost on {_JUDGED_SET}, dense retriever alone"
    if (scores := get_embedding_quality(suite)) is None:
        yield ResultRow(workload, note="skipped: it needs --slow-builds")
    else:
        yield ResultRow(
            workload, scores[1] - scores[0], max_target=0.003, note=f"{scores[0]:.4f} against {scores[1]:.4f}"
        )


def get_embedding_quality(suite: Suite) -> list[float] | None:
    """Return nDCG@10 with our encoder and with the PyTorch model."""
    directory = suite.work_directory / "embedding-quality"
    if not (suite.slow_builds or directory.exists()):
        return None
    return np.load(
        get_or_build_directory(directory, partial(_evaluate_encoders, suite.data_directory / _JUDGED_SET)) / "ndcg.npy"
    ).tolist()


def benchmark_serving(suite: Suite) -> Iterator[ResultRow]:
    """Memory and restart time at a million products with vectors."""
    data_directory, label, restart_times = suite.large.get_hybrid_index(), suite.large.label, []
    for text in suite.queries[:3]:
        start_time = time.perf_counter()
        with start_server(data_directory) as server:
            fetch_page(server.client, build_hybrid_rules_body(text))
            restart_times.append(time.perf_counter() - start_time)
    note = "the median of three; files are in the page cache"
    yield ResultRow(
        f"Restart to the first hybrid answer, {label}", float(np.median(restart_times)), "s", max_target=3, note=note
    )

    with start_server(data_directory) as server, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: fetch_page(server.client, build_hybrid_rules_body(text)), suite.queries[:500]))
        megabytes = read_memory_megabytes(server.process_id)
    note = "anonymous RSS after 500 hybrid queries from 4 clients"
    yield ResultRow(f"Memory of a server, {label} with vectors", megabytes, "MB", max_target=1000, note=note)


def _send_batches(senders: list[Write], documents: list[Json], batch_size: int) -> None:
    batch_iterator = iter(list(iter_batches(documents, batch_size)))
    with ThreadPoolExecutor(len(senders)) as pool:
        list(pool.map(lambda write: list(map(write, batch_iterator)), senders))


def _evaluate_encoders(judged_set: Path, directory: Path) -> None:
    from .peers.encoders import load_torch_model

    with gzip.open(judged_set / "corpus.jsonl.gz") as lines:
        documents = list(map(orjson.loads, lines))
    texts = [f"{document['title']} {document['text']}" for document in documents]
    judged = read_judgments(judged_set / "qrels" / "test.tsv", judged_set / "queries.jsonl")[0]
    queries = [query for query in judged if query.grades]
    discounts = 1 / np.log2(np.arange(2, PAGE_SIZE + 2))

    def compute_ndcg(vectors: Array, encode: Callable[[str], Array]) -> float:
        total = 0.0
        for query in queries:
            top_rows = np.argsort(-(vectors @ encode(query.text)))[:PAGE_SIZE]
            ideal = sorted(query.grades.values(), reverse=True)[:PAGE_SIZE]
            gains = [query.grades.get(documents[row]["_id"], 0) for row in top_rows]
            total += (discounts @ gains) / (discounts[: len(ideal)] @ ideal)
        return total / len(queries)

    model, encoder = load_torch_model(), load_encoder(DEFAULT_MODEL)
    ours = compute_ndcg(encoder.encode_documents(texts)[0], encoder.encode_query)
    np.save(directory / "ndcg.npy", [ours, compute_ndcg(model.encode(texts), model.encode)])
