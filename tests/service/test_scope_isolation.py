"""With a scoped key, every response equals that of a server that has only the scope's documents and fields."""

import json
import os
import random
import re
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import msgspec
import pytest
from support.nested_generator import NestedGenerator
from support.scoped_catalogue import (
    HIDDEN_FIELDS,
    SECRET_WORDS,
    ScopedRequestGenerator,
    generate_flat_catalogue,
    generate_nested_catalogue,
    is_equal,
    remove_hidden_fields,
)
from support.servers import send_request

from alphafuse import AlphafuseError, Client
from alphafuse.index.schema import DEFAULT_MODEL
from alphafuse.service.admission.scoped_keys import read_scoped_keys
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import run_server

SEEDS = range(int(os.environ.get("SCOPE_SEEDS", "1")))
ROUND_COUNT = 2
DOCUMENT_COUNT = 90
SCOPE = {
    "name": "a",
    "keys": ["key"],
    "indexes": ["shop"],
    "filter": {"term": {"tenant": "a"}},
    "optional_hidden_fields": HIDDEN_FIELDS,  # each catalogue has only some of them
}
SECRET_PATTERN = re.compile("|".join([*SECRET_WORDS, "supplier", "everything"]))
VOLATILE_KEYS = ("request_id", "took", "took_ms", "profile")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """`key` is scoped on the shared server, and a read key on the dedicated one."""
    directory = tmp_path_factory.mktemp("scopes")
    (keys_file := directory / "keys.json").write_text(json.dumps([SCOPE]))
    with ExitStack() as stack:

        def start_server(name, **keys):
            settings = ServerSettings(port=0, http_port=0, admin_keys=("admin",), **keys)
            addresses = stack.enter_context(run_server(directory / name, settings))
            admin, client = (stack.enter_context(Client(addresses.grpc, api_key=key)) for key in ("admin", "key"))
            return SimpleNamespace(admin=admin, client=client, http=addresses.http)

        yield (
            start_server("shared", scoped_keys=read_scoped_keys(keys_file)),
            start_server("dedicated", read_keys=("key",)),
        )


@contextmanager
def create_shops(servers, definitions, shard_count):
    for server, definition in zip(servers, definitions, strict=True):
        settings = definition.get("settings", {}) | {"number_of_shards": shard_count}
        server.admin.create_index("shop", definition | {"settings": settings})
    try:
        yield
    finally:
        for server in servers:
            server.admin.drop_index("shop")


def write_documents(servers, documents):
    """For other tenants, the dedicated server gets and deletes empty documents, so that `_doc` has the same values."""
    shared, dedicated = servers
    shared.admin.upsert("shop", documents)
    dedicated.admin.upsert(
        "shop", [remove_hidden_fields(item) if item["tenant"] == "a" else {"_id": item["_id"]} for item in documents]
    )
    dedicated.admin.delete("shop", [document["_id"] for document in documents if document["tenant"] != "a"])


def change_documents(servers, rng, documents):
    """Patch values, replace text, delete, and move documents out of the scope."""
    patched, replaced, moved, deleted = (rng.sample(documents, 4) for _ in range(4))
    visible = [document for document in documents if document["tenant"] == "a"]
    changes = [(patched, {"price": 7.5}), (replaced, {"title": "red lamp"}), (moved, {"tenant": "b"})]
    for group, values in changes:
        servers[0].admin.update("shop", [{"_id": document["_id"], **values} for document in group])
        servers[1].admin.update("shop", [{"_id": item["_id"], **values} for item in group if item in visible])
    servers[0].admin.delete("shop", [document["_id"] for document in deleted])
    servers[1].admin.delete("shop", [document["_id"] for document in moved + deleted])
    documents[:] = [document for document in documents if document not in moved + deleted]


def assert_same_outcome(outcomes, request):
    actual, expected = outcomes
    assert set(SECRET_PATTERN.findall(json.dumps(actual))) <= set(SECRET_PATTERN.findall(json.dumps(request))), request
    if not is_equal(actual, expected):
        assert (request, actual) == (request, expected)


def drop_volatile_keys(pairs):
    return {key: value for key, value in pairs if key not in VOLATILE_KEYS}


def compare_http_request(servers, *request):
    """Return whether it succeeded."""
    responses = [send_request(server.http, *request, headers={"authorization": "key"}) for server in servers]
    outcomes = [[item.status, json.loads(item.text, object_pairs_hook=drop_volatile_keys)] for item in responses]
    assert responses[0].status < 500, (request, responses[0].text)
    assert_same_outcome(outcomes, request)
    return responses[0].status == 200


def compare_grpc_call(servers, function, *arguments):
    def get_outcome(client):
        try:
            result = msgspec.to_builtins(function(client, *arguments), builtin_types=[bytes], enc_hook=repr)
        except AlphafuseError as error:
            return repr(error)
        return json.loads(json.dumps(result, default=bytes.decode), object_pairs_hook=drop_volatile_keys)

    assert_same_outcome([get_outcome(server.client) for server in servers], arguments)


def read_scroll(client, body):
    pages = [client.open_scroll("shop", body | {"size": 25})]
    while pages[-1].hits:
        pages.append(client.scroll(pages[-1].scroll_id))
    client.clear_scrolls([pages[-1].scroll_id])
    return [page.hits for page in pages]


def compare_exports_and_listings(servers):
    compare_grpc_call(servers, lambda client: list(client.export("shop")))
    compare_grpc_call(servers, lambda client: sorted(client.ids("shop")))
    compare_grpc_call(servers, lambda client: [(info.documents, info.vectors) for info in client.list_indexes()])
    for path in ("/shop", "/shop/_lab", "/_cat/indices", "/_aliases"):
        response = send_request(servers[0].http, "GET", path, headers={"authorization": "key"})
        assert response.status == 200 and not SECRET_PATTERN.search(response.text), path


@pytest.mark.parametrize(("shard_count", "model"), [(1, DEFAULT_MODEL), (3, None)])
@pytest.mark.parametrize("seed", SEEDS)
def test_generated_requests_show_only_the_scope(servers, seed, shard_count, model):
    rng, success_count = random.Random(10 * seed + shard_count), 0
    definition, documents, visible_definition = generate_flat_catalogue(rng, DOCUMENT_COUNT, model)
    visible_documents = [remove_hidden_fields(document) for document in documents if document["tenant"] == "a"]
    generator = ScopedRequestGenerator(rng, visible_documents, DOCUMENT_COUNT)
    with create_shops(servers, [definition, visible_definition], shard_count):
        write_documents(servers, documents)
        for _ in range(ROUND_COUNT):
            for _ in range(60):
                request = generator.generate_http_request()
                if rng.random() < 0.3:  # so that the shared caches have the unscoped results
                    send_request(servers[0].http, *request, headers={"authorization": "admin"})
                success_count += compare_http_request(servers, *request)
            for _ in range(2):
                body, doc_id = generator.generate_search(), generator.choose_id()
                compare_grpc_call(servers, lambda client, body: client.search("shop", body), body)
                compare_grpc_call(servers, lambda client, body: client.search_batch("shop", [body]), body)
                compare_grpc_call(servers, lambda client, *values: client.explain("shop", *values), doc_id, body)
                compare_grpc_call(servers, lambda client, doc_id: client.get("shop", doc_id), doc_id)
                compare_grpc_call(servers, read_scroll, body)
            compare_exports_and_listings(servers)
            change_documents(servers, rng, documents)
    assert success_count > 35 * ROUND_COUNT


@pytest.mark.parametrize("shard_count", [1, 2])
@pytest.mark.parametrize("seed", SEEDS)
def test_generated_nested_requests_show_only_the_scope(servers, seed, shard_count):
    rng, success_count = random.Random(10 * seed + shard_count), 0
    definition, documents, visible_definition = generate_nested_catalogue(rng, 50)
    generator = NestedGenerator(rng)
    with create_shops(servers, [definition, visible_definition], shard_count):
        write_documents(servers, documents)
        for _ in range(ROUND_COUNT):
            for _ in range(15):
                body = generator.generate_body() | {"_source": True, "explain": rng.random() < 0.2}
                success_count += compare_http_request(servers, "POST", "/shop/_search", body)
            for path, field in [("variants", "variants.cost"), ("supplier", "supplier.name")]:
                query = {"nested": {"path": path, "query": {"exists": {"field": field}}, "inner_hits": {}}}
                compare_http_request(servers, "POST", "/shop/_search", {"query": query})
            compare_exports_and_listings(servers)
            change_documents(servers, rng, documents)
    assert success_count > 10 * ROUND_COUNT
