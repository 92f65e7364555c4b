"""What all benchmarks share: the catalogues, the queries, and our server."""

import random
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import orjson

from alphafuse import Client, Engine

from .catalogues import Catalogue, get_or_build_directory
from .request_bodies import INDEX, Json

COMMAND = [sys.executable, "-m", "alphafuse.service.cli"]
REAL_PRODUCT_COUNT = 179_495


class Suite:
    def __init__(
        self,
        data_directory: Path,
        work_directory: Path,
        product_count: int,
        query_split: str,
        opensearch: str | None,
        slow_builds: bool,
    ) -> None:
        self.data_directory, self.work_directory = data_directory, work_directory
        self.opensearch, self.slow_builds = opensearch, slow_builds
        self.scale = product_count / REAL_PRODUCT_COUNT
        self.results_directory = work_directory / "results" / f"{product_count}-{query_split}"
        self.chinese_queries = self._read_queries("shopper-queries/taobao_multicpr_zh")
        self.small, self.medium, self.large, self.huge = (
            Catalogue(work_directory, round(count * self.scale), self._get_real_index, self.chinese_queries)
            for count in (10_000, REAL_PRODUCT_COUNT, 1_000_000, 5_000_000)
        )
        self.tuning_queries, report_queries = self._split_queries(
            "shopper-queries/wands", "shopper-queries/bestbuy_algolia_demo"
        )
        self.queries, self.warm_up_queries = (
            (self.tuning_queries, report_queries) if query_split == "tune" else (report_queries, self.tuning_queries)
        )
        homedepot_queries = self._split_queries("homedepot/queries")[query_split != "tune"]
        self.query_sets = {"shopper": self.queries, "homedepot": homedepot_queries[: len(self.queries)]}

    def get_default_index(self) -> Path:
        """Return the data directory of the medium catalogue's index, which has default settings."""
        return self._get_real_index() if self.medium.count == REAL_PRODUCT_COUNT else self.medium.get_hybrid_index()

    def _get_real_index(self) -> Path:
        corpus = self.data_directory / "amazon-in-2023" / "corpus.jsonl.gz"
        return get_or_build_directory(
            self.work_directory / INDEX, lambda directory: run_cli("index", INDEX, corpus, "--data", directory)
        )

    def _split_queries(self, *names: str) -> tuple[list[str], list[str]]:
        """Return the tuning half and the reported half."""
        texts = sorted({text.lower() for name in names for text in self._read_queries(name)})
        random.Random(0).shuffle(texts)
        return texts[::2], texts[1::2]

    def _read_queries(self, name: str) -> list[str]:
        lines = (self.data_directory / f"{name}.jsonl").read_bytes().splitlines()
        return [orjson.loads(line)["text"] for line in lines]


class Server(NamedTuple):
    client: Client
    grpc: str
    http: str
    process_id: int


@contextmanager
def start_server(data_directory: Path, workers: int = 1) -> Iterator[Server]:
    """Run `alphafuse serve` in a subprocess, on free ports."""
    flags = ["--port", "0", "--http-port", "0", "--workers", str(workers), "--json"]
    log_flags = ["--log-level", "error"]
    with subprocess.Popen(
        [*COMMAND, "serve", "--data", data_directory, *flags, *log_flags], stdout=subprocess.PIPE
    ) as process:
        try:
            startup_output = b""
            for line in process.stdout or ():
                startup_output += line
                if line == b"}\n":
                    break
            if not startup_output:
                raise RuntimeError(f"the server for {data_directory} did not start")
            addresses = orjson.loads(startup_output)
            with Client(addresses["grpc"]) as client:
                yield Server(client, addresses["grpc"], addresses["http"], process.pid)
        finally:
            process.terminate()


def run_cli(*arguments: object) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def fetch_page(engine: Engine | Client, body: Json) -> list[Json]:
    """Sources are parsed lazily, so access them: the peers' clients parse theirs too."""
    return [hit.source for hit in engine.search(INDEX, body).hits]
