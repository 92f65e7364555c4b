import gzip
import json
import socket
import threading
from functools import partial
from urllib.parse import quote, urlsplit

import pytest
from opensearchpy import NotFoundError, OpenSearch, RequestError, helpers
from support.servers import KEYWORDS_ONLY, send_request, wait_until

from alphafuse.common import limits
from alphafuse.common.deadline import check_deadline
from alphafuse.common.errors import DeadlineExceeded
from alphafuse.engine.engine import Engine
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import run_server

PRODUCTS = {
    "1": {"title": "quiet desk fan", "brand": "Breeze", "price": 20.0},
    "2": {"title": "loud floor fan", "brand": "Gale", "price": 45.0},
    "3": {"title": "garden hose", "brand": "Gale", "price": 15.0},
}
FAN_SEARCH_BODY = {"query": {"match": {"title": "quiet fan"}}}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    settings = ServerSettings(port=0, http_port=0, threads=1, queue_length=1, allowed_hosts=("search.internal",))
    with run_server(tmp_path_factory.mktemp("http"), settings) as addresses:
        yield addresses.http


@pytest.fixture
def http(url):
    """Calls a server whose index `shop` holds the products."""
    send = partial(send_request, url)
    assert send("PUT", "/shop", KEYWORDS_ONLY).status == 200
    lines = [line for id, product in PRODUCTS.items() for line in ({"index": {"_id": id}}, product)]
    assert send("POST", "/shop/_bulk?refresh", lines).json["errors"] is False
    yield send
    send("DELETE", "/shop")


def get_ids(response):
    return [hit["_id"] for hit in response.json["hits"]["hits"]]


@pytest.mark.parametrize("compress", [False, True])
def test_opensearch_py_creates_loads_and_searches(url, compress):
    client = OpenSearch(url, http_compress=compress)
    assert client.ping() and client.cluster.health(wait_for_status="yellow")["status"] == "green"
    assert not client.indices.exists(index="books")
    client.indices.create(index="books", body=KEYWORDS_ONLY)
    with pytest.raises(RequestError, match="resource_already_exists_exception"):
        client.indices.create(index="books")
    actions = ({"_index": "books", "_id": id, "_source": {"title": f"book {id}", "price": id}} for id in range(700))
    assert helpers.bulk(client, actions, refresh="wait_for") == (700, [])
    client.indices.refresh(index="books")
    assert client.count(index="books")["count"] == 700
    hits = client.search(index="books", body={"query": {"match": {"title": "book 42"}}}, size=3)["hits"]
    assert hits["total"] == {"value": 700, "relation": "eq"}
    assert hits["hits"][0] == {
        "_index": "books",
        "_id": "42",
        "_score": hits["max_score"],
        "_source": {"title": "book 42", "price": 42},
    }
    assert client.update(index="books", id=42, body={"doc": {"price": 1}})["result"] == "updated"
    assert client.get(index="books", id=42)["_source"] == {"title": "book 42", "price": 1}
    assert client.exists(index="books", id=42) and not client.exists(index="books", id=700)
    assert "title" in client.indices.get_mapping(index="books")["books"]["mappings"]["properties"]
    client.indices.delete(index="books")
    client.indices.delete(index="books", ignore_unavailable=True)
    with pytest.raises(NotFoundError, match="index_not_found_exception"):
        client.search(index="books")
    client.close()


def test_document_lifecycle(http):
    id = "a/b 风扇?\n"
    path = f"/shop/_doc/{quote(id, safe='')}"
    document = {"title": "x", "serial": 9007199254740993}
    created = http("PUT", path, document)
    assert (created.status, created.json["_id"], created.json["result"]) == (201, id, "created")
    assert http("PUT", path, document).json["result"] == "updated"
    assert http("PUT", f"{path}?op_type=create", document).status == 409
    assert http("GET", path).json["_source"] == document
    assert http("POST", path.replace("_doc", "_update"), {"doc": {"title": "x"}}).json["result"] == "noop"
    assert http("DELETE", path).json["result"] == "deleted"
    assert (http("DELETE", path).status, http("GET", path).json["found"], http("HEAD", path).status) == (
        404,
        False,
        404,
    )
    missing = http("POST", "/shop/_update/9", {"doc": {}})
    assert (missing.status, missing.json["error"]["type"]) == (404, "document_missing_exception")
    assert http("POST", "/shop/_update/9", {"doc": {"price": 1}, "doc_as_upsert": True}).status == 201
    generated = http("POST", "/shop/_doc/", document).json["_id"]
    items = http("POST", "/shop/_mget", {"ids": [generated, "nothing", 9]}).json["docs"]
    assert [item["found"] for item in items] == [True, False, True]


def test_bulk_reports_item_by_item_and_creates_a_missing_index(http):
    lines = [
        *({"create": {"_id": 1}}, {"title": "twin"}),
        *({"index": {"_id": "4"}}, {"price": "cheap"}),
        *({"index": {"_index": "fresh", "_id": "1"}}, {"price": 1}),
        *({"index": {"_id": "5"}}, '{"title": '),
        *({"update": {"_id": "2"}}, {"doc": {"price": 40}}),
        *({"update": {"_id": "2"}}, {"script": "ctx._source.price++"}),
        {"delete": {"_id": "3"}},
        {"delete": {"_id": "3"}},
    ]
    response = http("POST", "/shop/_bulk", lines).json
    items = [report for item in response["items"] for report in item.values()]
    assert response["errors"] and [item["status"] for item in items] == [409, 400, 201, 400, 200, 400, 200, 404]
    assert "price" in items[1]["error"]["reason"] and "line 8" in items[3]["error"]["reason"]
    assert get_ids(http("GET", "/shop/_search?sort=price:desc")) == ["2", "1"]
    assert http("GET", "/fresh/_count").json["count"] == 1
    assert http("DELETE", "/fresh").status == 200


@pytest.mark.parametrize("last", ['{"index": {"_id": "8", "routing": "x"}}', '{"upsert": {}}', "[", '{"index": {}}'])
def test_a_bad_action_line_writes_nothing(http, last):
    response = http("POST", "/shop/_bulk", [{"delete": {"_id": "1"}}, last])
    assert response.status == 400 and response.reason.startswith("line 2")
    assert http("GET", "/shop/_count").json["count"] == 3


def test_search_options(http):
    commented = '{"query": {"match": {"title": "fan"}}, // only fans\n "aggs": {"b": {"terms": {"field": "brand"}}}}'
    response = http("POST", "/shop/_search?size=1&from=1&_source=price&pretty", commented)
    assert response.json["hits"]["hits"][0]["_source"] == {"price": 45.0} and "\n" in response.text
    assert [bucket["key"] for bucket in response.json["aggregations"]["b"]["buckets"]] == ["Breeze", "Gale"]
    body = {"query": {"hybrid": {"text": "quiet fan"}}, "highlight": {"fields": {"title": {}}}, "profile": True}
    response = http(
        "POST", "/shop/_search?explain&breakdown&_source=false", body | {"collapse": {"field": "brand"}}
    ).json
    best = response["hits"]["hits"][0]
    assert best["_explanation"]["value"] == pytest.approx(best["_score"]) and best["_breakdown"]["lexical"] == 1
    assert "_source" not in best and best["fields"] == {"brand": ["Breeze"]} and "<em>" in best["highlight"]["title"][0]
    assert response["hybrid"]["alpha"] == 0 and response["profile"]["stages_ms"]


def test_response_lists_price_constraints(http):
    response = http("POST", "/shop/_search", {"query": {"hybrid": "fan under $30"}}).json
    assert [hit["_id"] for hit in response["hits"]["hits"]] == ["1"]
    assert response["hybrid"]["constraints"] == [{"text": "under $30", "field": "price", "lt": 30}]


def test_msearch_count_explain_and_analyze(http):
    lines = ["", FAN_SEARCH_BODY, {"index": "nowhere"}, {}, {}, {"query": {"nope": {}}}]
    responses = http("POST", "/shop/_msearch", lines).json["responses"]
    assert [response["status"] for response in responses] == [200, 404, 400]
    assert responses[1]["error"]["type"] == "index_not_found_exception"
    assert http("POST", "/shop/_count", FAN_SEARCH_BODY).json["count"] == 2
    explain_result = http("POST", "/shop/_explain/1", FAN_SEARCH_BODY).json
    assert explain_result["matched"] and explain_result["explanation"]["value"] == pytest.approx(
        responses[0]["hits"]["max_score"]
    )
    assert http("POST", "/shop/_explain/3", FAN_SEARCH_BODY).json["matched"] is False
    assert http("POST", "/shop/_explain/9", FAN_SEARCH_BODY).status == 404
    assert http("POST", "/nowhere/_explain/9", FAN_SEARCH_BODY).json["error"]["type"] == "index_not_found_exception"
    tokens = http("POST", "/_analyze", {"analyzer": "english", "text": "The fans"}).json["tokens"]
    assert tokens == [{"token": "fan", "position": 1, "start_offset": 4, "end_offset": 8}]
    tokens = http("POST", "/_analyze", {"tokenizer": "standard", "filter": ["shingle"], "text": "a b"}).json["tokens"]
    assert [(token["token"], token.get("positionLength")) for token in tokens] == [("a", None), ("a b", 2), ("b", None)]


def test_mappings_synonyms_and_profiles(http):
    assert http("PUT", "/shop/_mapping", {"properties": {"stock": {"type": "integer"}}}).status == 200
    assert http("GET", "/shop").json["shop"]["mappings"]["properties"]["stock"] == {"type": "integer"}
    assert http("PUT", "/shop/_synonyms", {"synonyms": ["hose, pipe"]}).status == 200
    assert http("GET", "/shop/_synonyms").json == {"synonyms": ["hose, pipe"]}
    assert get_ids(http("POST", "/shop/_search", {"query": {"hybrid": {"text": "pipe"}}})) == ["3"]
    profile = {"rules": [{"filter": {"term": {"brand": "Gale"}}, "weight": 100}]}
    search = {"query": {"hybrid": {"text": "quiet fan", "min_lexical": 0, "min_relevance": 0}}}
    assert http("PUT", "/shop/_profiles/gale?default", profile).status == 200
    assert http("GET", "/shop/_profiles").json == {"profiles": {"gale": profile}, "default": "gale"}
    assert get_ids(http("POST", "/shop/_search", search)) == ["2", "1"]
    assert get_ids(http("POST", "/shop/_search?ranking_profile=", search)) == ["1", "2"]
    assert http("DELETE", "/shop/_profiles/gale").status == 200
    assert http("GET", "/shop/_profiles/gale").json["error"]["type"] == "resource_not_found_exception"
    assert http("PUT", "/shop/_defaults", {"operator": "and"}).status == 200
    assert get_ids(http("POST", "/shop/_search", search)) == ["1"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "expected_text"),
    [
        ("GET", "/shop/_search?szie=1", None, 400, "[szie]; did you mean [size]"),
        ("GET", "/shop/_search?size=many", None, 400, "size"),
        ("GET", "/shop/_search?explain=perhaps", None, 400, "[explain]"),
        ("GET", "/shop/_search?timeout=soon", None, 400, "soon"),
        ("POST", "/shop/_search", {"runtime_mappings": {}}, 400, "runtime_mappings"),
        ("POST", "/shop/_search", '{"query": ', 400, "line 1"),
        ("POST", "/shop/_search", "[]", 400, "object"),
        ("POST", "/shop/_search", b"\xff", 400, "UTF-8"),
        ("POST", "/shop/_search", {"query": {"hybrid": {"text": "x", "alpha": 2}}}, 400, "alpha"),
        ("POST", "/shop/_count", {"size": 1}, 400, "[size]"),
        ("POST", "/shop/_msearch", [{}], 400, "pairs"),
        ("POST", "/_bulk", [{"delete": {"_id": "1"}}], 400, "[_index]"),
        ("POST", "/_analyze", {"text": "x", "tokenizer": "icu"}, 400, "[tokenizer]"),
        ("PUT", "/shop/_doc/1", None, 400, "JSON"),
        ("DELETE", "/shop", {"query": {}}, 400, "body"),
        ("GET", "/_nodes", None, 400, "no handler"),
        ("DELETE", "/shop/_search", None, 405, "GET, HEAD, POST"),
        ("GET", "/nowhere/_doc/1", None, 404, "nowhere"),
        ("PUT", "/%2E%2E", None, 400, ".."),
        ("PUT", "/local", {"embedding": {"model": "../model"}}, 403, "--model-folder"),
    ],
)
def test_invalid_request_error_names_the_cause(http, method, path, body, status, expected_text):
    response = http(method, path, body)
    assert (response.status, response.json["status"]) == (status, status) and expected_text in response.reason
    assert response.json["error"]["root_cause"][0]["reason"] == response.reason


def test_the_size_limit_holds_after_decompression(http, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_BYTES", 2_000)
    gzip_headers = {"content-encoding": "gzip"}
    padded = json.dumps(FAN_SEARCH_BODY).encode().ljust(2_001)
    assert get_ids(http("POST", "/shop/_search", gzip.compress(padded[:-1]), headers=gzip_headers)) == ["1", "2"]
    assert http("POST", "/shop/_search", gzip.compress(padded), headers=gzip_headers).status == 413
    assert http("POST", "/shop/_search", padded).status == 413
    assert http("POST", "/shop/_search", b"{}", headers=gzip_headers).status == 400
    assert http("POST", "/shop/_search", b"{}", headers={"content-encoding": "br"}).status == 415


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 403),
        ({"host": "other.example:9200", "origin": "http://other.example:9200", "sec-fetch-site": "same-origin"}, 403),
        ({"content-type": "text/plain; application/json"}, 406),
        ({"content-type": "application/x-www-form-urlencoded"}, 406),
        ({"content-type": ""}, 406),
    ],
)
def test_cross_origin_requests_are_rejected(http, headers, status):
    for path, body in (("/shop/_search", FAN_SEARCH_BODY), ("/shop/_bulk", [{"delete": {"_id": "1"}}])):
        response = http("POST", path, body, headers=headers)
        assert response.status == status and not any(name.startswith("access-control") for name in response.headers)
    assert http("GET", "/shop/_count").json["count"] == 3


@pytest.mark.parametrize("host", ["localhost:9200", "127.0.0.1:9200", "[::1]:9200", "search.internal"])
def test_same_origin_requests_are_served(http, host):
    headers = {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
    assert get_ids(http("POST", "/shop/_search", FAN_SEARCH_BODY, headers=headers)) == ["1", "2"]


@pytest.fixture
def blocking_search(monkeypatch):
    """Makes searches block until their deadline. Returns the events that signal a search's start and stop."""
    started, stopped = threading.Event(), threading.Event()

    def search(*_arguments):
        started.set()
        try:
            wait_until(check_deadline)
        except DeadlineExceeded:
            stopped.set()
            raise

    monkeypatch.setattr(Engine, "search", search)
    return started, stopped


def test_timeout_cancels_the_search(http, blocking_search):
    assert http("GET", "/shop/_search?timeout=50ms").json["error"]["type"] == "timeout_exception"


def test_overload_is_rejected_and_disconnect_cancels_the_search(url, http, blocking_search):
    started, stopped = blocking_search
    address = urlsplit(url)
    connections = [socket.create_connection((address.hostname, address.port)) for _ in range(2)]
    for connection in connections:
        connection.sendall(b"GET /shop/_search HTTP/1.1\r\nhost: localhost\r\n\r\n")
    assert started.wait(30)
    wait_until(lambda: 'in_flight{queue="read"} 2' in http("GET", "/metrics").text)
    rejected_response = http("GET", "/shop/_doc/1")
    assert (rejected_response.status, rejected_response.headers["retry-after"]) == (429, "1")
    assert http("GET", "/_cluster/health").status == http("DELETE", "/shop/_doc/1").status == 200
    for connection in connections:
        connection.close()
    assert stopped.wait(30)
    wait_until(lambda: 'in_flight{queue="read"} 0' in http("GET", "/metrics").text)


def test_maintenance_calls_of_bulk_load_scripts_are_accepted(http, url):
    client = OpenSearch(url)
    assert client.indices.put_settings(index="shop", body={"index": {"refresh_interval": "-1"}})["acknowledged"]
    assert client.update(index="shop", id="1", body={"doc": {"price": 1}}, retry_on_conflict=3)["result"] == "updated"
    assert client.indices.flush(index="shop") == client.indices.forcemerge(index="shop", max_num_segments=1)
    hits = client.search(index="shop", body=FAN_SEARCH_BODY, request_cache=False, preference="_local")["hits"]
    assert (
        client.msearch(body=[{"index": ["shop"], "preference": "_local"}, FAN_SEARCH_BODY])["responses"][0]["hits"]
        == hits
    )
    assert "[similarity]" in http("PUT", "/shop/_settings", {"settings": {"index": {"similarity": {}}}}).reason
