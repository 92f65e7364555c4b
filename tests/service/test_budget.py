"""One budget bounds each request, and a whole batch, in every interface."""

import json
import logging
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import grpc
import pytest
from numba.core.compiler_lock import global_compiler_lock
from support.pickling_shards import PicklingShards
from support.servers import KEYWORDS_ONLY, send_request

from alphafuse import Client, DeadlineExceeded, InvalidRequest
from alphafuse.common import limits
from alphafuse.common.budget import pause_default_timeout, request_budget
from alphafuse.common.deadline import check_deadline
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.proto.alphafuse_pb2_grpc import AlphafuseStub
from alphafuse.query.parsing import parse_request
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.admission.slow_log import format_request
from alphafuse.service.server.lifecycle import run_server

PRODUCTS = [
    {
        "_id": str(product_index),
        "title": f"quiet fan {product_index:03}",
        "brand": f"brand {product_index:03}",
        "price": 100.0 + product_index,
    }
    for product_index in range(60)
]
FANS = {"query": {"match": {"title": "fan"}}}
# For each resource: its limit's name, a limit that admits two of the searches but not three, and the search.
CHARGES = {
    "hits": ("HITS", 25, {"size": 10}),
    "buckets": ("MAX_BUCKETS", 25, {"size": 0, "aggs": {"brands": {"terms": {"field": "brand"}}}}),
    "reply bytes": ("REPLY_BYTES", 3_000, {"size": 10}),
    "highlight tokens": ("HIGHLIGHT_TOKENS", 25, FANS | {"highlight": {"fields": {"title": {}}}}),
}


def create_shop(engine, name="shop", shard_count=1):
    engine.create_index(name, KEYWORDS_ONLY | {"settings": {"number_of_shards": shard_count}})
    engine.upsert(name, PRODUCTS)


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    with run_server(
        tmp_path_factory.mktemp("budget"), ServerSettings(port=0, http_port=0, slow_query_ms=60_000)
    ) as addresses:
        with Client(addresses.grpc) as client:
            create_shop(client)
        yield addresses


@pytest.fixture
def client(addresses):
    with Client(addresses.grpc) as client:
        yield client


@pytest.fixture
def send_http(addresses):
    return partial(send_request, addresses.http)


@pytest.fixture(params=["engine", "local shards", "remote shards", "grpc", "http"])
def run_batch(request, engine):
    """Returns each search's error message, or None if it was accepted."""
    if request.param == "http":
        send = request.getfixturevalue("send_http")

        def run_multi_search(bodies):
            reply = send("POST", "/shop/_msearch", [line for body in bodies for line in ({}, body)])
            return [response.get("error", {}).get("reason") for response in reply.json["responses"]]

        return run_multi_search
    api = request.getfixturevalue("client") if request.param == "grpc" else engine
    if api is engine:
        create_shop(engine, shard_count=3 if "shards" in request.param else 1)
    if request.param == "remote shards":
        snapshots = [shard.snapshot for shard in engine.get_index("shop").shards]
        engine.read = lambda name, work, **_: work(PicklingShards(snapshots))
    return lambda bodies: [
        str(result) if isinstance(result, InvalidRequest) else None for result in api.search_batch("shop", bodies)
    ]


def test_a_batch_shares_one_budget(run_batch, monkeypatch):
    for resource, (limit_name, limit, body) in CHARGES.items():
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit_name, limit)
            first, second, third, small = run_batch([body, body, body, {"size": 1}])
            assert (first, second, small) == (None, None, None), resource
            assert f"exceeds {limit:,} {resource}" in third
            assert run_batch([body]) == [None]


def test_the_reply_bytes_of_a_rejected_search_are_refunded(run_batch, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_BYTES", 3_000)
    rejected, accepted = run_batch([{"size": 60}, {"size": 10}])
    assert "reply bytes" in rejected and accepted is None


@pytest.mark.parametrize(
    "body",
    [
        FANS | {"explain": True},
        FANS | {"highlight": {"fields": {"title": {}}, "pre_tags": "😀" * 256}},
        {"sort": {"absent": {"unmapped_type": "keyword", "missing": "x" * 1_000}}},
        {"aggs": {"brands": {"terms": {"field": "brand"}, "aggs": {"x" * 1_000: {"max": {"field": "price"}}}}}},
        {"aggs": {"prices": {"range": {"field": "price", "keyed": True, "ranges": [{"key": "x" * 9_000}]}}}},
    ],
    ids=["explanations", "highlight tags", "sort values", "aggregation names", "bucket keys"],
)
def test_every_part_of_a_reply_is_charged(client, monkeypatch, body):
    assert client.search("shop", body).total == len(PRODUCTS)
    monkeypatch.setattr(limits, "REPLY_BYTES", 5_000)
    assert client.search("shop", FANS).total == len(PRODUCTS)
    with pytest.raises(InvalidRequest, match="exceeds 5,000 reply bytes"):
        client.search("shop", body)


def test_rerank_tokens_are_charged_for_a_whole_batch(engine, monkeypatch):
    create_shop(engine)
    monkeypatch.setattr(limits, "RERANK_TOKENS", 60)
    body = {"query": {"hybrid": {"text": "fan", "alpha": 0, "rerank": {"window": 10}}}}
    accepted, rejected = engine.search_batch("shop", [body, body])
    assert accepted.total == len(PRODUCTS) and "exceeds 60 rerank tokens" in str(rejected)


def test_multi_get_has_the_same_limit_on_reply_bytes(send_http, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_BYTES", 1_000)
    assert send_http("POST", "/shop/_mget", {"ids": ["1"] * 5}).status == 200
    assert "exceeds 1,000 reply bytes" in send_http("POST", "/shop/_mget", {"ids": ["1"] * 50}).reason


def test_sources_are_charged_after_filtering(client, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_BYTES", 6_000)
    assert len(client.search("shop", {"size": 60, "_source": ["price"]}).hits) == 60
    with pytest.raises(InvalidRequest, match="reply bytes"):
        client.search("shop", {"size": 60})


def test_zero_count_buckets_match_a_plain_count(engine):
    rng = random.Random(0)
    products = [
        {"_id": product_index, "brand": f"b{rng.randrange(25):02}", "price": product_index}
        for product_index in range(60)
    ]
    for shard_count in (1, 3):
        engine.create_index(f"s{shard_count}", KEYWORDS_ONLY | {"settings": {"number_of_shards": shard_count}})
        engine.upsert(f"s{shard_count}", products)
    for _ in range(100):
        max_price, size = rng.randrange(60), rng.randint(1, 12)
        order_by, direction = rng.choice(["_key", "_count"]), rng.choice(["asc", "desc"])
        matching = [product["brand"] for product in products[:max_price]]
        counts = sorted((brand, matching.count(brand)) for brand in {product["brand"] for product in products})
        expected = sorted(counts, key=lambda pair: pair[order_by == "_count"], reverse=direction == "desc")[:size]
        terms = {"field": "brand", "min_doc_count": 0, "size": size, "order": {order_by: direction}}
        body = {"query": {"range": {"price": {"lt": max_price}}}, "aggs": {"brands": {"terms": terms}}}
        for index in ("s1", "s3"):
            buckets = engine.search(index, body).aggregations["brands"]["buckets"]
            assert [(bucket["key"], bucket["doc_count"]) for bucket in buckets] == expected


def test_a_search_has_a_default_timeout_that_its_own_replaces(engine, monkeypatch):
    create_shop(engine)
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 0)
    for run in (partial(engine.search, "shop"), partial(engine.explain, "shop", "1")):
        for body in (FANS, FANS | {"timeout": "-1"}):
            with pytest.raises(DeadlineExceeded, match=r"timeout of 0 s; a search's \[timeout\] can raise it"):
                run(body)
        assert run(FANS | {"timeout": "1m"}) is not None
    with pytest.raises(DeadlineExceeded):
        engine.search_batch("shop", [FANS])
    monkeypatch.setattr(limits, "MAX_SEARCH_SECONDS", 0)
    with pytest.raises(DeadlineExceeded):
        engine.search("shop", FANS | {"timeout": "1m"})


def test_other_calls_have_no_default_timeout(engine, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 0)
    create_shop(engine)
    assert engine.evaluate("shop", [{"text": "fan 007", "grades": {"7": 1}}], alpha=0).metrics["ndcg@10"] == 1
    assert len(list(engine.export("shop"))) == len(PRODUCTS)


def test_compilation_and_model_loading_do_not_count_as_search_time(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("alphafuse.common.budget.monotonic", lambda: clock[0])
    with pytest.raises(DeadlineExceeded, match="timeout of 30 s"), request_budget():
        with pause_default_timeout(), global_compiler_lock:
            clock[0] += 100
            check_deadline()
        with global_compiler_lock:
            clock[0] += 100
        clock[0] += 29
        check_deadline()
        clock[0] += 2
        check_deadline()
    assert clock[0] == 231


def test_a_search_that_times_out_is_in_the_slow_log(client, send_http, monkeypatch, caplog):
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 0)
    assert send_http("POST", "/shop/_search?timeout=1m", FANS).status == 200
    assert send_http("POST", "/shop/_search", FANS).status == 504
    for body in (FANS, parse_request(FANS)):
        with pytest.raises(DeadlineExceeded, match="timeout of 0 s"):
            client.search("shop", body)
    events = [record.fields for record in caplog.records if record.levelno == logging.WARNING]
    assert [(event["index"], event["status"]) for event in events] == [("shop", "DeadlineExceeded")] * 3
    http_request, as_json, typed = (json.loads(event["request"]) for event in events)
    assert http_request == as_json == FANS and typed["query"]["match"]["field"] == "title"


def test_a_long_request_is_logged_as_shortened_json():
    nested = {"term": {"brand": "é" * 5_000}}
    for _ in range(12):
        nested = {"bool": {"must": [nested, nested]}}
    for query in (nested, {"terms": {"brand": list(map(str, range(65_536)))}}, {"x" * 9_000: 1}):
        text = format_request({"query": query, "size": 3})
        assert len(text) <= 2_000 and json.loads(text)["size"] == 3


def test_the_largest_terms_query_fits_in_a_body(client, send_http):
    body = {
        "query": {
            "terms": {
                "brand": [f"{product_index:036}" for product_index in range(limits.MAX_TERMS - 1)] + ["brand 001"]
            }
        }
    }
    assert send_http("POST", "/shop/_search", body).json["hits"]["total"]["value"] == 1
    assert client.search("shop", body).total == client.search("shop", parse_request(body)).total == 1


def test_a_large_search_body_is_rejected_before_parsing(addresses, send_http):
    not_json = "[" * (4 * 2**20 + 1)
    for path in ("/shop/_search", "/shop/_count", "/shop/_explain/1", "/_analyze", "/shop/_refresh"):
        reply = send_http("POST", path, not_json)
        assert reply.status == 413 and "4 MiB" in reply.reason
    assert send_http("GET", "/health", not_json).status == 413
    assert send_http("POST", "/shop/_msearch", not_json * 4).status == 413
    rejected, accepted = send_http("POST", "/shop/_msearch", [{}, not_json, {}, FANS]).json["responses"]
    assert "too many bytes in search 1" in rejected["error"]["reason"] and accepted["status"] == 200

    large, small = pb.SearchRequest(index="shop", body_json=not_json), pb.SearchRequest(index="shop")
    with grpc.insecure_channel(addresses.grpc) as channel:
        stub = AlphafuseStub(channel)
        with pytest.raises(grpc.RpcError, match="too many bytes in one SearchRequest"):
            stub.Search(large)
        with pytest.raises(grpc.RpcError, match="too many bytes in one BatchSearchRequest"):
            stub.BatchSearch(pb.BatchSearchRequest(index="shop", searches=[large] * 4))
        with pytest.raises(grpc.RpcError, match="too many searches in a batch: 1,001"):
            stub.BatchSearch(pb.BatchSearchRequest(index="shop", searches=[small] * 1_001))
        batch = stub.BatchSearch(pb.BatchSearchRequest(index="shop", searches=[large, small]))
        for rejected, accepted in (batch.results, stub.StreamSearch(iter([large, small]))):
            assert "too many bytes" in rejected.error.message and accepted.response.total == len(PRODUCTS)
    padded_write = json.dumps({"doc": {"price": PRODUCTS[1]["price"]}}).ljust(5 * 2**20)
    assert send_http("POST", "/shop/_update/1", padded_write).status == 200


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_expensive_requests_stay_within_the_memory_and_time_limits():
    script = Path(__file__).parents[1] / "stress" / "budget.py"
    flags = ["--shards", "1", "--rounds", "10", "--timeouts", "0.3"]
    process = subprocess.run([sys.executable, script, *flags], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    outcomes = {record["name"]: record["outcome"] for record in map(json.loads, process.stdout.splitlines())}
    assert len(outcomes) == 15 and "answered" in outcomes.values()
    assert "buckets" in outcomes["nested_terms"] and "refused" in outcomes["large_batch"]
