"""Mixed load on a real server, over gRPC and HTTP. Its anonymous memory must stay flat.

python tests/stress/soak.py [SECONDS]
"""

import random
import re
import sys
import tempfile
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.servers import send_request, start_server

from alphafuse import Client

DOCUMENT_COUNT = 3_000
MAX_MEMORY_GROWTH = 0.03  # from the third fifth of the run to the last; caches fill before that
TYPES = {"title": "text", "brand": "keyword", "sku": "keyword", "price": "double", "sales": "long"}
CATALOGUE = Path(__file__).parents[2] / "examples" / "catalogue.jsonl"
WORDS = sorted(set(re.findall(r"[a-z]{4,}", CATALOGUE.read_text())))


class LoadGenerator:
    """Nearly every text, filter and script is unique, to expose unbounded caches. The vocabulary is fixed."""

    def __init__(self, client, url):
        self.client, self.url, self.rng, self.id_counter = client, url, random.Random(0), count()
        client.create_index(
            "shop", {"mappings": {"properties": {name: {"type": kind} for name, kind in TYPES.items()}}}
        )
        documents = [self.generate_document() for _ in range(DOCUMENT_COUNT)]
        client.upsert("shop", documents)
        self.ids = deque(document["_id"] for document in documents)

    def generate_text(self, word_count):
        return " ".join([*self.rng.choices(WORDS, k=word_count), f"x{self.rng.randrange(2_000)}"])

    def generate_document(self):
        doc_id = f"p{next(self.id_counter)}"
        fields = {"brand": self.rng.choice(WORDS[:50]), "price": self.rng.random() * 100, "sales": 1}
        return {"_id": doc_id, "sku": doc_id, "title": self.generate_text(5)} | fields

    def generate_body(self):
        rng = self.rng
        filter_query = rng.choice(
            [{"range": {"price": {"lte": rng.random() * 100}}}, {"terms": {"brand": rng.sample(WORDS[:50], 9)}}]
        )
        script = {"script_score": {"script": f"1 + Math.log1p(doc['price'].value) * {rng.random():.9f}"}}
        rule = rng.choice([script, {"gauss": {"price": {"origin": rng.random() * 100, "scale": 30}}}])
        query = {
            "function_score": {
                "query": {"hybrid": {"text": self.generate_text(2), "filter": filter_query}},
                "functions": [rule],
            }
        }
        extras = [{}, {"aggs": {"brands": {"terms": {"field": "brand"}}}}, {"highlight": {"fields": {"title": {}}}}]
        return {"query": query} | rng.choice([*extras, {"sort": ["sku"]}])

    def search_over_grpc(self):
        self.client.search("shop", self.generate_body())

    def search_over_http(self):
        response = send_request(self.url, "POST", "/shop/_search", self.generate_body())
        assert response.status == 200, response.text

    def update_prices_over_grpc(self):
        self.client.update(
            "shop", [{"_id": doc_id, "price": self.rng.random() * 100} for doc_id in self.sample_ids(20)]
        )

    def update_titles_over_http(self):
        lines = [
            line
            for doc_id in self.sample_ids(2)
            for line in ({"update": {"_id": doc_id}}, {"doc": {"title": self.generate_text(5)}})
        ]
        response = send_request(self.url, "POST", "/shop/_bulk", lines)
        assert response.json["errors"] is False, response.text

    def replace_documents_over_grpc(self):
        documents = [self.generate_document() for _ in range(3)]
        self.client.upsert("shop", documents)
        self.ids.extend(document["_id"] for document in documents)
        self.client.delete("shop", [self.ids.popleft() for _ in documents])

    def sample_ids(self, size):
        return self.rng.sample(list(self.ids), size)


def run_at_rate(steps, per_second, deadline):
    call_counts = Counter()
    while (start := time.monotonic()) < deadline:
        step = steps[call_counts.total() % len(steps)]
        step()
        call_counts[step.__name__] += 1
        time.sleep(max(0, start + 1 / per_second - time.monotonic()))
    return call_counts


def read_anonymous_mib(process):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def main(seconds="600"):
    with (
        tempfile.TemporaryDirectory() as directory,
        start_server(Path(directory) / "data") as server,
        Client(server.grpc) as client,
    ):
        load, samples = LoadGenerator(client, server.http), []
        deadline = time.monotonic() + float(seconds)
        writes = [
            load.update_prices_over_grpc,
            load.update_titles_over_http,
            load.update_prices_over_grpc,
            load.replace_documents_over_grpc,
        ]
        with ThreadPoolExecutor() as threads:
            workloads = [([load.search_over_grpc], 20), ([load.search_over_http], 10), (writes, 12)]
            futures = [threads.submit(run_at_rate, steps, rate, deadline) for steps, rate in workloads]
            for sample in range(1, 101):
                time.sleep(float(seconds) / 100)
                samples.append(read_anonymous_mib(server.process))
                if sample % 5 == 0:
                    info = client.describe_index("shop")
                    print(
                        f"{sample:3}%  {samples[-1]:6.1f} MiB anonymous, {info.disk_bytes / 2**20:.1f} MiB on disk",
                        flush=True,
                    )
        print(dict(sum((future.result() for future in futures), Counter())))
        assert client.describe_index("shop").documents == DOCUMENT_COUNT and not client.check("shop").damaged
    middle, last = median(samples[40:60]), median(samples[80:])
    print(f"{middle:.1f} MiB in the middle, {last:.1f} MiB at the end")
    return int(last > middle * (1 + MAX_MEMORY_GROWTH))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
