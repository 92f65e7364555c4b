"""Refused writes, index patterns, versions and response shapes over HTTP."""

from functools import partial

import pytest
from support.servers import KEYWORDS_ONLY, send_request

import alphafuse
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import run_server


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("http"), ServerSettings(port=0, http_port=0)) as addresses:
        yield addresses.http


@pytest.fixture(params=[1, 3])
def http(url, request):
    send = partial(send_request, url)
    assert send("PUT", "/shop", KEYWORDS_ONLY | {"settings": {"number_of_shards": request.param}}).status == 200
    assert send("PUT", "/shop/_doc/1", {"title": "fan"}).status == 201
    yield send
    send("DELETE", "/shop")


def get_statuses(reply):
    return [result["status"] for item in reply.json["items"] for result in item.values()]


def test_a_refused_write_creates_no_index(url):
    assert send_request(url, "POST", "/missing/_update/1", {"doc": {"a": 1}}).status == 404
    assert send_request(url, "PUT", "/missing/_doc/1", {"a": [1, "text"]}).status == 400
    assert send_request(url, "PUT", "/missing/_doc/1", {"a": 1, "_vector": [1, 2]}).status == 400
    lines = [{"update": {"_id": "1"}}, {"doc": {"a": 1}}, {"index": {"_id": "x" * 600}}, {"a": 1}]
    assert get_statuses(send_request(url, "POST", "/missing/_bulk", lines)) == [404, 400]
    assert send_request(url, "GET", "/missing").status == 404


def test_a_refused_write_maps_no_field(http):
    before = http("GET", "/shop/_mapping").json
    assert http("POST", "/shop/_update/2", {"doc": {"a": 1}}).status == 404
    assert http("PUT", "/shop/_create/1", {"b": 1}).status == 409
    assert http("PUT", "/shop/_doc/3", {"c": 1, "_vector": [1, 2]}).status == 400
    assert http("GET", "/shop/_mapping").json == before
    lines = [{"update": {"_id": "2"}}, {"doc": {"a": 1}}, {"index": {"_id": "2"}}, {"a": "text"}]
    lines += [{"update": {"_id": "2"}}, {"doc": {"b": True}}]
    assert get_statuses(http("POST", "/shop/_bulk", lines)) == [404, 201, 200]
    properties = http("GET", "/shop/_mapping").json["shop"]["mappings"]["properties"]
    assert (properties["a"]["type"], properties["b"]["type"]) == ("text", "boolean")


@pytest.mark.parametrize("pattern", ["s*", "shop,other"])
def test_index_patterns_are_refused_by_name(http, pattern):
    for reply in (
        http("DELETE", f"/{pattern}?ignore_unavailable=true"),
        http("GET", f"/{pattern}/_search"),
        http("GET", f"/{pattern}/_mapping"),
        http("POST", "/_bulk", [{"delete": {"_index": pattern, "_id": "1"}}]),
        http("POST", "/_mget", {"docs": [{"_index": pattern, "_id": "1"}]}),
    ):
        assert reply.status == 400 and f"[{pattern}]" in reply.reason and "pattern" in reply.reason
    [response] = http("POST", "/_msearch", [{"index": pattern}, {}]).json["responses"]
    assert response["status"] == 400 and "pattern" in response["error"]["reason"]


def test_indexing_the_same_document_again_increments_its_version(http):
    assert [http("PUT", "/shop/_doc/1", {"title": "fan"}).json["_version"] for _ in range(2)] == [2, 3]
    items = http("POST", "/shop/_bulk", [{"index": {"_id": "2"}}, {"title": "hose"}] * 2).json["items"]
    assert [item["index"]["_version"] for item in items] == [1, 2]
    unchanged = http("POST", "/shop/_update/1", {"doc": {"title": "fan"}}).json
    assert (unchanged["result"], unchanged["_version"]) == ("noop", 3)


def test_settings_and_mappings_have_elasticsearchs_shape(url):
    properties = {"size.width": {"type": "long"}, "size": {"properties": {"box.depth": {"type": "long"}}}}
    settings = {"index.similarity.default.b": 0.5}
    send_request(
        url, "PUT", "/sizes", {"settings": settings, "mappings": {"properties": properties}, "embedding": False}
    )
    expected_settings = {"number_of_shards": "1", "number_of_replicas": "1", "similarity": {"default": {"b": "0.5"}}}
    size = {"width": {"type": "long"}, "box": {"properties": {"depth": {"type": "long"}}}}
    assert send_request(url, "PUT", "/copy", send_request(url, "GET", "/sizes").json["sizes"]).status == 200
    for name in ("sizes", "copy"):
        assert send_request(url, "GET", f"/{name}/_settings").json[name]["settings"] == {"index": expected_settings}
        mappings = send_request(url, "GET", f"/{name}/_mapping").json[name]["mappings"]
        assert mappings == {"properties": {"size": {"properties": size}}}


def test_read_catalogue_is_exported():
    assert alphafuse.read_catalogue is alphafuse.ingest.read_catalogue


def test_an_alias_works_in_every_route_and_responses_name_its_index(http):
    assert http("PUT", "/shop/_alias/live").status == 200
    assert http("PUT", "/live/_doc/2", {"title": "lamp"}).json["_index"] == "shop"
    assert http("GET", "/live/_doc/2").json["_index"] == "shop"
    assert http("GET", "/live/_search?size=1").json["hits"]["hits"][0]["_index"] == "shop"
    assert http("GET", "/live").json["shop"]["aliases"] == {"live": {}}
    for path in ("/_alias/live", "/_alias/l*", "/shop/_alias", "/live/_alias/live"):
        assert http("GET", path).json == {"shop": {"aliases": {"live": {}}}}
    assert http("GET", "/_cat/aliases").json == [{"alias": "live", "index": "shop"}]
    assert http("DELETE", "/live").status == 400
    actions = [{"remove": {"index": "shop", "alias": "live"}}, {"add": {"index": "shop", "alias": "next"}}]
    assert http("POST", "/_aliases", {"actions": actions}).status == 200
    assert [http("HEAD", f"/_alias/{name}").status for name in ("live", "next")] == [404, 200]
    assert http("DELETE", "/shop/_alias/live").json["error"]["type"] == "aliases_not_found_exception"


def test_scroll_and_delete_by_query(http):
    http("PUT", "/shop/_doc/2", {"title": "lamp"})
    scroll_id = http("GET", "/shop/_search?scroll=1m&size=1").json["_scroll_id"]
    reply = http("POST", "/shop/_delete_by_query?refresh=true", {"query": {"match": {"title": "lamp"}}})
    assert (reply.json["deleted"], reply.json["failures"]) == (1, [])
    page = http("POST", "/_search/scroll?rest_total_hits_as_int=true", {"scroll_id": scroll_id, "scroll": "1m"}).json
    assert (page["hits"]["total"], [hit["_id"] for hit in page["hits"]["hits"]]) == (2, ["2"])
    assert http("DELETE", "/_search/scroll", {"scroll_id": [scroll_id]}).json == {"succeeded": True, "num_freed": 1}
    assert http("GET", f"/_search/scroll/{scroll_id}").json["error"]["type"] == "search_context_missing_exception"
    assert http("POST", "/shop/_delete_by_query").status == 400


def test_filter_path_selects_parts_of_any_response(http):
    for filter_path, expected in {
        "hits.hits._id,hits.total.v*": {"hits": {"total": {"value": 1}, "hits": [{"_id": "1"}]}},
        "**.title": {"hits": {"hits": [{"_source": {"title": "fan"}}]}},
        "hits,-hits.hits._*,-**.total": {"hits": {"max_score": 1.0}},
        "nothing": {},
    }.items():
        assert http("GET", f"/shop/_search?filter_path={filter_path}").json == expected
    assert http("PUT", "/shop/_doc/1?filter_path=result", {"title": "fan"}).json == {"result": "updated"}
    assert http("GET", "/absent/_search?filter_path=hits").json["status"] == 404


def test_a_described_index_can_be_created_again(url):
    analysis = {"analyzer": {"folded": {"tokenizer": "standard", "filter": ["lowercase", "asciifolding"]}}}
    settings = {"index": {"knn": True, "knn.algo_param.ef_search": 100}, "analysis": analysis}
    mappings = {"properties": {"v": {"type": "knn_vector", "dimension": 2}}}
    assert send_request(url, "PUT", "/vectors", {"settings": settings, "mappings": mappings}).status == 200
    description = send_request(url, "GET", "/vectors").json["vectors"]
    assert description["settings"]["index"]["analysis"] == analysis
    send_request(url, "DELETE", "/vectors")
    assert send_request(url, "PUT", "/vectors", description).status == 200
    assert send_request(url, "DELETE", "/vectors").status == 200
