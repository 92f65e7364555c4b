"""OpenSearch over HTTP: one shard, no replica, no refresh while loading, and one segment to search."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from filelock import FileLock

from ..catalogues import KEYWORD_MAPPINGS, Catalogue, iter_batches
from ..http_connection import HttpConnection
from ..request_bodies import Json

BULK_SIZE = 5_000
_SETTINGS = {
    "number_of_shards": 1,
    "number_of_replicas": 0,
    "refresh_interval": -1,
    "translog.durability": "request",
    "translog.flush_threshold_size": "1gb",
    "requests.cache.enable": False,
}


class OpenSearch:
    def __init__(self, url: str, name: str) -> None:
        self._url, self._connection = url, HttpConnection(url)
        self._index = f"alphafuse-benchmark-{name}"

    @classmethod
    def from_catalogue(cls, url: str, catalogue: Catalogue) -> OpenSearch:
        peer = cls(url, str(catalogue.count))
        peer.load_if_absent(catalogue, KEYWORD_MAPPINGS, catalogue.iter_documents)
        return peer

    def load_if_absent(
        self, catalogue: Catalogue, mappings: Json, iter_documents: Callable[[], Iterable[Json]]
    ) -> None:
        """The index stays on the server for the next run."""
        with FileLock(catalogue.directory / "opensearch.lock"):
            if self._send_request("GET", "/_count?ignore_unavailable=true")["count"] != catalogue.count:
                self.create_index(mappings=mappings)
                for batch in iter_batches(iter_documents(), BULK_SIZE):
                    self.write_documents(batch)
                self._send_request("POST", "/_forcemerge?max_num_segments=1")
                self.refresh()

    @contextmanager
    def open_refreshing_clone(self, name: str) -> Iterator[OpenSearch]:
        """Yield a temporary copy that makes writes visible within a second, which is OpenSearch's default."""
        clone = OpenSearch(self._url, name)
        clone.drop_index()
        self._send_request("PUT", "/_settings", {"blocks.write": True})
        settings = {"refresh_interval": "1s", "number_of_replicas": 0, "blocks.write": None}
        self._send_request("POST", f"/_clone/{clone._index}?wait_for_active_shards=1", {"settings": settings})
        try:
            yield clone
        finally:
            clone.drop_index()

    def create_index(self, mappings: Json = KEYWORD_MAPPINGS, settings: Json | None = None) -> None:
        self.drop_index()
        self._send_request("PUT", "", {"settings": _SETTINGS | (settings or {}), "mappings": mappings})

    def drop_index(self) -> None:
        self._send_request("DELETE", "?ignore_unavailable=true")

    def write_documents(self, documents: list[Json], action: str = "index") -> None:
        self._connection.send_bulk(self._index, action, documents, "?filter_path=errors")

    def refresh(self) -> None:
        self._send_request("POST", "/_refresh")

    def search(self, body: Json) -> list[Json]:
        return self.fetch_response(body)["hits"]["hits"]

    def fetch_response(self, body: Json) -> Json:
        """Requests an exact total, since alphafuse always computes one."""
        return self._send_request("POST", "/_search", body | {"track_total_hits": True})

    def _send_request(self, method: str, path: str, body: Json | bytes = b"") -> Json:
        return self._connection.send_request(method, f"/{self._index}{path}", body)
