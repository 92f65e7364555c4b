"""A JSON number reaches keyword fields and `_source` as it was written."""

from functools import partial

import pytest
from support.servers import send_request

from alphafuse import Client, InvalidRequest, load_catalogue
from alphafuse.query import Operation
from alphafuse.query.parsing import load_json
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import run_server

LONG_CODE = "89014103211118510720"
PROPERTIES = {"code": {"type": "keyword"}, "price": {"type": "double"}, "stock": {"type": "long"}}


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("numbers"), ServerSettings(port=0, http_port=0)) as addresses:
        yield addresses


@pytest.fixture
def http(addresses):
    send = partial(send_request, addresses.http)
    send("PUT", "/shop", {"mappings": {"properties": PROPERTIES}, "embedding": False})
    yield send
    send("DELETE", "/shop")


def count_matches(http, field, value):
    return http("POST", "/shop/_count", {"query": {"term": {field: value}}}).json["count"]


@pytest.mark.parametrize("number", [LONG_CODE, "1.10", "1e3", "0.12345678901234567890"])
def test_a_number_keeps_its_spelling(http, number):
    assert http("PUT", "/shop/_doc/1", f'{{"code": {number}, "price": 19.90, "unmapped": {number}}}').status == 201
    assert http("POST", "/shop/_update/1", {"doc": {"stock": 1}}).status == 200
    for path in ("_doc/1", "_search", "_search?_source=code"):
        assert f'"code":{number}' in http("GET", f"/shop/{path}").text
    assert count_matches(http, "price", 19.9) == count_matches(http, "code", number) == 1
    assert http("POST", "/shop/_update/1", '{"doc": {"code": 1.100}}').status == 200
    assert (count_matches(http, "code", number), count_matches(http, "code", "1.100")) == (0, 1)


def test_a_long_integer_is_exact_over_grpc(addresses, http):
    code = int(LONG_CODE)
    with Client(addresses.grpc) as client:
        client.upsert("shop", [{"_id": "1", "code": code}])
        [hit] = client.search("shop", {"query": {"term": {"code": code}}}).hits
        documents = [hit.source, client.get("shop", "1"), *client.export("shop")]
    assert [str(document["code"]) for document in documents] == [LONG_CODE] * 3


def test_get_and_export_keep_the_spelling_of_a_keyword(addresses, http):
    http("PUT", "/shop/_doc/1", '{"code": [1.10, "a"], "price": 19.90}')
    with Client(addresses.grpc) as client:
        client.upsert("shop", [client.get("shop", "1") | {"_id": "2"}])
        documents = list(client.export("shop"))
        client.bulk("shop", [Operation("index", "3", documents[1] | {"_id": "3"})])
    assert count_matches(http, "code", "1.10") == 3
    assert type(documents[0]["price"]) is float


def test_a_reload_compares_the_spelling_of_a_keyword(engine, tmp_path):
    engine.create_index("shop", {"mappings": {"properties": PROPERTIES}, "embedding": False})
    for code, updated_count in (("1.10", 0), ("1.10", 0), ("1.1", 1)):
        (tmp_path / "codes.jsonl").write_text(f'{{"_id": "1", "code": {code}}}\n')
        assert load_catalogue(engine, "shop", tmp_path / "codes.jsonl", dry_run=True)["updated"] == updated_count
        load_catalogue(engine, "shop", tmp_path / "codes.jsonl")
        assert str(engine.get("shop", "1")["code"]) == code


@pytest.mark.parametrize("text", ["[1e400]", "1" * 5000, "[" * 100_000, b'"\xff"'], ids=range(4))
def test_unreadable_json_is_refused(text):
    for exact_numbers in (False, True):
        with pytest.raises(InvalidRequest, match="invalid JSON"):
            load_json(text, exact_numbers=exact_numbers)


def test_a_reload_keeps_a_stored_long_integer(engine, tmp_path):
    engine.create_index("shop", {"mappings": {"properties": PROPERTIES}, "embedding": False})
    engine.upsert("shop", [{"_id": "1", "code": int(LONG_CODE), "stock": 1}])
    (tmp_path / "stock.csv").write_text("_id,stock\n1,2\n")
    load_catalogue(engine, "shop", [tmp_path / "stock.csv"])
    assert engine.get("shop", "1") == {"code": int(LONG_CODE), "stock": 2}
