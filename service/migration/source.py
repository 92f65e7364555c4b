"""A read-only client of the Elasticsearch or OpenSearch index that is migrated."""

import os
from collections.abc import Generator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote, urlsplit

import urllib3

from ...common import (
    AlphafuseError,
    InvalidRequest,
    NotFound,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
    decode_exact_json,
    encode_json,
)
from ...index.schema import flatten_settings
from ...query import Json

_USER_VARIABLE = "ALPHAFUSE_SOURCE_USER"
_PASSWORD_VARIABLE = "ALPHAFUSE_SOURCE_PASSWORD"
_API_KEY_VARIABLE = "ALPHAFUSE_SOURCE_API_KEY"
_CREDENTIALS_HINT = f"set {_USER_VARIABLE} and {_PASSWORD_VARIABLE}, or {_API_KEY_VARIABLE}"
# These control the source cluster, as a write block during the migration does, and are not copied.
_CLUSTER_SETTINGS = ("blocks.", "lifecycle.", "plugins.", "opendistro.", "hidden")
_TIMEOUT = urllib3.Timeout(connect=10, read=300)
_PAGE_SIZE = 500
_KEEP_ALIVE = "10m"  # covers embedding one page


class SourceIndex:
    """`url` ends with the name of an index or alias. Redirects are refused, so credentials go only to its host."""

    def __init__(self, url: str, ca_file: Path | None = None) -> None:
        if "@" in url:
            raise InvalidRequest(f"the URL must not contain credentials; {_CREDENTIALS_HINT}")
        try:
            parts = urlsplit(url)
            tls_options = {"ca_certs": str(ca_file)} if ca_file and parts.scheme == "https" else {}
            self._origin = f"{parts.scheme}://{parts.netloc}"
            self._pool = urllib3.connection_from_url(self._origin, timeout=_TIMEOUT, retries=False, **tls_options)
        except ValueError:
            raise InvalidRequest("the URL is invalid; expected one such as http://localhost:9200/products") from None
        self._prefix, _, name = parts.path.rstrip("/").rpartition("/")
        if not name or name.startswith("_") or parts.query:
            raise InvalidRequest(f"the URL must end with the name of an index, as in {self._origin}/products")
        if ca_file and not tls_options:
            raise InvalidRequest("--ca-file needs a URL that starts with https://")
        self._headers = _build_authorization_header()
        descriptions = self._send_request("GET", f"/{quote(unquote(name), safe='*,')}")
        if len(descriptions) != 1 or "mappings" not in (description := next(iter(descriptions.values()))):
            raise InvalidRequest(f"[{name}] must name one index, not [{', '.join(descriptions):.500}]")
        self.name: str = next(iter(descriptions))
        self.definition: Json = {key: description.get(key, {}) for key in ("aliases", "mappings")}
        settings = flatten_settings(description.get("settings", {})).items()
        self.definition["settings"] = {key: value for key, value in settings if not key.startswith(_CLUSTER_SETTINGS)}
        self._search_path = f"/{quote(self.name, safe='')}/_search"

    @cached_property
    def has_unscaled_bm25(self) -> bool:
        """OpenSearch 3 dropped BM25's factor of k1 + 1."""
        with suppress(PermissionDenied):  # the route needs a cluster privilege
            version = self._send_request("GET", "/").get("version", {})
            return version.get("distribution") == "opensearch" and int(version["number"].partition(".")[0]) >= 3
        return False

    def search(self, body: Json) -> Json:
        """As in alphafuse, the term statistics are those of all shards, and the total is exact."""
        path = f"{self._search_path}?search_type=dfs_query_then_fetch"
        return _require_complete(self._send_request("POST", path, body | {"track_total_hits": True}))

    def scroll_documents(self) -> Generator[tuple[int, list[Json]]]:
        """Yield the number of documents in the scroll's snapshot with each page of hits, and at least one page."""
        body = {"size": _PAGE_SIZE, "sort": ["_doc"], "track_total_hits": True}
        page = self._send_request("POST", f"{self._search_path}?scroll={_KEEP_ALIVE}", body)
        total = page["hits"]["total"]
        try:
            while True:
                yield total["value"] if isinstance(total, dict) else total, _require_complete(page)["hits"]["hits"]
                if not page["hits"]["hits"]:
                    return
                body = {"scroll": _KEEP_ALIVE, "scroll_id": page["_scroll_id"]}
                page = self._send_request("POST", "/_search/scroll", body)
        finally:
            with suppress(AlphafuseError):  # it expires anyway
                self._send_request("DELETE", "/_search/scroll", {"scroll_id": [page.get("_scroll_id", "")]})

    def _send_request(self, method: Literal["GET", "POST", "DELETE"], path: str, body: Json | None = None) -> Json:
        headers = self._headers | ({} if body is None else {"content-type": "application/json"})
        try:
            response = self._pool.urlopen(
                method, self._prefix + path, None if body is None else encode_json(body), headers, redirect=False
            )
        except urllib3.exceptions.SSLError as error:
            raise Unavailable(f"TLS to {self._origin} failed: {error}; name its CA with --ca-file") from None
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(f"the request to {self._origin} failed: {error}") from None
        # The bodies of these two name the user.
        if response.status == 401:
            raise Unauthenticated(f"{self._origin} requires valid credentials; {_CREDENTIALS_HINT}")
        if response.status == 403:
            raise PermissionDenied(f"{self._origin} denied {method} {path}; grant [read] and [view_index_metadata]")
        content = None
        with suppress(ValueError):
            content = decode_exact_json(response.data)
        if not isinstance(content, dict):
            raise Unavailable(f"{self._origin} returned status {response.status} and no JSON object for {path}")
        if response.status != 200:
            error_type = {400: InvalidRequest, 404: NotFound}.get(response.status, Unavailable)
            raise error_type(f"{self._origin} returned status {response.status}: {_get_reason(content.get('error'))}")
        return content


def _build_authorization_header() -> dict[str, str]:
    user, password = os.environ.get(_USER_VARIABLE, ""), os.environ.get(_PASSWORD_VARIABLE, "")
    if api_key := os.environ.get(_API_KEY_VARIABLE, "").strip():
        if not api_key.isascii() or not api_key.isprintable():
            raise InvalidRequest(f"{_API_KEY_VARIABLE} must be the encoded key, in printable ASCII")
        return {"authorization": f"ApiKey {api_key}"}
    return urllib3.make_headers(basic_auth=f"{user}:{password}", basic_auth_encoding="utf-8") if password else {}


def _get_reason(error: Any) -> str:
    if isinstance(error, dict):
        error = (error.get("root_cause") or [error])[0].get("reason")
    return f"{error!s:.500}"


def _require_complete(response: Json) -> Json:
    """Elasticsearch reports a failed shard or a timeout with status 200."""
    shards = response.get("_shards", {})
    if response.get("timed_out") or shards.get("successful", 0) < shards.get("total", 0):
        cause = next((_get_reason(failure.get("reason")) for failure in shards.get("failures", ())), "it timed out")
        raise Unavailable(f"the source returned partial results: {cause}")
    return response
