"""The catalogues and their alphafuse indexes, each built on first use and cached in the work directory."""

import os
import random
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import batched, chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
from filelock import FileLock

from alphafuse import Engine
from alphafuse.index.schema import DEFAULT_MODEL_DIMENSIONS

from .request_bodies import INDEX, Array, Json

Product = tuple[Json, Array]  # a document and its vector

NUMERIC_FIELDS = {"rating": "double", "rating_count": "long"} | dict.fromkeys(
    ("price", "discount_price", "list_price"), "double"
)
CATEGORIES = ("main_category", "sub_category", "categories")
# OpenSearch uses the same mappings.
KEYWORD_MAPPINGS = {
    "properties": {
        "title": {"type": "text", "analyzer": "english"},
        **{name: {"type": "keyword"} for name in CATEGORIES},
        **{name: {"type": kind} for name, kind in NUMERIC_FIELDS.items()},
    }
}
_EXTRA_FIELDS = {
    "listed": {"type": "date"},
    "warehouse": {"type": "geo_point"},
    "chinese_title": {"type": "text", "analyzer": "product"},
}
_BATCH_SIZE = 20_000
_DAY_MS = 86_400_000


def get_or_build_directory(directory: Path, build: Callable[[Path], object]) -> Path:
    """Build `directory` unless it exists. Restarts an interrupted build, and waits for one in progress."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{directory}.lock"):
        if not directory.exists():
            temporary_directory, start_time = Path(f"{directory}.draft"), time.process_time()
            print(f"Building {directory}", file=sys.stderr, flush=True)
            shutil.rmtree(temporary_directory, ignore_errors=True)
            temporary_directory.mkdir()
            build(temporary_directory)
            temporary_directory.rename(directory)
            print(f"  took {time.process_time() - start_time:.0f} s of CPU", file=sys.stderr, flush=True)
    return directory


def iter_batches[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    return map(list, batched(items, size, strict=False))


@contextmanager
def copy_data_directory(data_directory: Path) -> Iterator[Path]:
    """Yield a writable copy of a data directory. Segment files are immutable, so they are hard-linked."""

    def copy_file(source: str, target: str) -> None:
        (os.link if Path(source).parent.name == "segments" else shutil.copyfile)(source, target)

    with TemporaryDirectory(dir=data_directory.resolve().parent) as scratch:
        shutil.copytree(data_directory / "indexes", Path(scratch, "indexes"), copy_function=copy_file)
        os.sync()  # otherwise the first timed commit would wait for the whole copy
        yield Path(scratch)


class Catalogue:
    """`count` products: a sample of the source index's, or all of those and recombinations of them."""

    def __init__(self, work_directory: Path, count: int, source: Callable[[], Path], chinese: list[str]) -> None:
        self.directory = work_directory / f"products-{count}"
        self.count = count
        self.label = f"{count / 1e6:.3g}M" if count >= 1e6 else f"{count // 1000}k" if count >= 1000 else str(count)
        self._source = source
        self._chinese = chinese

    def iter_documents(self) -> Iterator[Json]:
        with (self._get_files_directory() / "documents.jsonl").open("rb") as lines:
            yield from map(orjson.loads, lines)

    @cached_property
    def documents(self) -> list[Json]:
        return list(self.iter_documents())

    @cached_property
    def vectors(self) -> Array:
        return np.asarray(np.load(self._get_files_directory() / "vectors.npy", mmap_mode="r"))

    def get_texts(self) -> list[str]:
        """Return the text that our hybrid indexes search and embed, for each product."""
        return [" ".join([document["title"], *get_category_names(document)]) for document in self.documents]

    def get_keyword_index(self) -> Path:
        definition = {"mappings": KEYWORD_MAPPINGS, "embedding": False}
        return get_or_build_directory(
            self.directory / "keywords", lambda directory: build_index(directory, definition, self.iter_documents())
        )

    def get_hybrid_index(self) -> Path:
        """Uses the source index's definition, plus a date, a geo point and a Chinese text field."""

        def build_hybrid_index(directory: Path) -> None:
            with Engine(self._source(), read_only=True) as engine:
                definition = engine.describe_index(INDEX).definition
            definition["mappings"]["properties"] |= _EXTRA_FIELDS
            build_index(directory, definition, self._iter_extended_documents(), thread_count=2)

        return get_or_build_directory(self.directory / "hybrid", build_hybrid_index)

    def iter_new_documents(self) -> Iterator[Json]:
        """Yield endless synthetic products with vectors, which are not in this catalogue."""
        for document, vector in _iter_synthetic_products(self._read_source_products(), seed=1):
            yield document | {"_vector": vector}

    def _iter_extended_documents(self) -> Iterator[Json]:
        rng = random.Random(0)
        for document, vector in self._iter_products():
            fields = {
                "listed": rng.randrange(19_000 * _DAY_MS, 20_000 * _DAY_MS),
                "warehouse": {"lat": round(rng.uniform(8, 32), 3), "lon": round(rng.uniform(70, 90), 3)},
            }
            if rng.random() < 0.1:
                fields["chinese_title"] = " ".join(rng.sample(self._chinese, 2))
            yield document | fields | {"_vector": vector}

    def _get_files_directory(self) -> Path:
        return get_or_build_directory(self.directory / "catalogue", self._write_files)

    def _write_files(self, directory: Path) -> None:
        matrix = np.lib.format.open_memmap(
            directory / "vectors.npy", "w+", np.float32, (self.count, DEFAULT_MODEL_DIMENSIONS)
        )
        with (directory / "documents.jsonl").open("wb") as lines:
            for row, (document, vector) in enumerate(self._iter_products()):
                lines.write(orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE))
                matrix[row] = vector
        matrix.flush()

    def _iter_products(self) -> Iterator[Product]:
        """Generate the products without storing them."""
        products = self._read_source_products()
        return islice(chain(products, _iter_synthetic_products(products, seed=0)), self.count)

    def _read_source_products(self) -> list[Product]:
        with Engine(self._source(), read_only=True) as engine:
            documents = engine.export(INDEX, vectors=True)
            products = [(document, np.array(document.pop("_vector"), np.float32)) for document in documents]
        sampled_rows = random.Random(0).sample(range(len(products)), min(self.count, len(products)))
        return [products[row] for row in sorted(sampled_rows)]


def get_category_names(document: Json) -> list[str]:
    return [document["main_category"], document["sub_category"], *document["categories"]]


def _iter_synthetic_products(products: list[Product], seed: int) -> Iterator[Product]:
    """A synthetic product mixes the titles and vectors of two in a sub-category, with a third's numeric fields."""
    rng, products_by_category = random.Random(seed), defaultdict(list)
    for product in products:
        products_by_category[product[0]["sub_category"]].append(product)
    for product_index in range(sys.maxsize):
        first, first_vector = rng.choice(products)
        (second, second_vector), (third, _) = rng.choices(products_by_category[first["sub_category"]], k=2)
        mix_ratio, head, tail = rng.uniform(0.3, 0.8), first["title"].split(), second["title"].split()
        title = " ".join(head[: round(mix_ratio * len(head))] + tail[round(mix_ratio * len(tail)) :])
        vector = mix_ratio * first_vector + (1 - mix_ratio) * second_vector
        synthetic_fields = {"_id": f"R{product_index:09}", "title": title, **{name: first[name] for name in CATEGORIES}}
        yield third | synthetic_fields, vector / np.sqrt(vector @ vector)


def build_index(directory: Path, definition: Json, documents: Iterable[Json], thread_count: int = 1) -> None:
    """With several threads, batches may commit out of order."""
    with Engine(directory) as engine, ThreadPoolExecutor(thread_count) as pool:
        engine.create_index(INDEX, definition)
        list(pool.map(partial(engine.upsert, INDEX), iter_batches(documents, _BATCH_SIZE), buffersize=thread_count))
