# ruff: noqa: F401, F811 - fixtures are imported by name

import asyncio
import inspect
import io
import subprocess
import sys

import numpy as np
import pytest
from support.grpc_server import DEFINITION, address, client, start_test_server

import alphafuse
from alphafuse import AsyncClient, Client, Engine, InvalidRequest, NotFound, Operation
from alphafuse.service.client.api import ClientApi

HYBRID = {"query": {"hybrid": {"text": "fan", "vector": np.array([1.0, 0.2])}}, "breakdown": True, "explain": True}


def test_the_clients_have_the_engines_methods():
    def get_parameters(method):
        return [
            (name, parameter.kind, parameter.default)
            for name, parameter in inspect.signature(method).parameters.items()
        ]

    names = {name for name in vars(ClientApi) if not name.startswith("_")}
    assert {"search", "upsert", "backup"} < names
    for name in names:
        assert get_parameters(getattr(Client, name)) == get_parameters(getattr(Engine, name)), name


def test_a_client_does_not_import_the_engine():
    check = "import sys; from alphafuse import Client; assert not {'numba', 'faiss', 'sqlite3'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_reads_match_the_engine(client, engine):
    for body, options in [(HYBRID, {}), ("fan", {"alpha": 0, "size": 1}), ({"_source": False}, {})]:
        client_response, engine_response = (
            client.search("shop", body, **options),
            engine.search("shop", body, **options),
        )
        assert client_response.hits
        assert (client_response.total, client_response.hits, client_response.max_score, client_response.alpha) == (
            engine_response.total,
            engine_response.hits,
            engine_response.max_score,
            engine_response.alpha,
        )
        assert not client_response.profile
    assert client.search("shop", {"profile": True}).profile
    for method, arguments in [
        ("get", ["shop", "cooler"]),
        ("explain", ["shop", "fan", HYBRID]),
        ("explain", ["shop", "cooler", {"query": {"match": {"name": "fan"}}}]),
        ("analyze", [None, "Quiet 风扇"]),
        ("check", ["shop"]),
    ]:
        assert getattr(client, method)(*arguments) == getattr(engine, method)(*arguments)
    assert client.list_indexes() == [client.describe_index("shop")]
    assert client.describe_index("shop").definition == engine.describe_index("shop").definition
    assert list(client.ids("shop")) == list(engine.ids("shop"))
    assert list(client.export("shop")) == list(engine.export("shop"))
    assert list(next(client.export("shop", vectors=True))["_vector"]) == [1, 0]


def test_analyze_takes_an_inline_chain(client, engine):
    chain = {"char_filter": ["html_strip"], "tokenizer": "whitespace"}
    chain["filter"] = ["lowercase", {"type": "synonym_graph", "synonyms": ["ny, new york"]}]
    tokens = client.analyze(None, "<p>NY", **chain)
    assert tokens == engine.analyze(None, "<p>NY", **chain)
    assert [(token.token, token.position_length) for token in tokens] == [("new", 1), ("ny", 2), ("york", 1)]
    assert [token.token for token in client.analyze("shop", "A B", normalizer="lowercase")] == ["a b"]


def test_writes(client):
    assert client.upsert("shop", [{"_id": 7, "code": 9007199254740993, "_vector": np.ones(4)[::2]}]).created == 1
    assert client.update("shop", [{"_id": "7", "price": np.float32(2.5)}]).updated == 1
    [hit] = client.search("shop", {"query": {"term": {"code": 9007199254740993}}}).hits
    assert hit.source == {"code": 9007199254740993, "price": 2.5}
    assert client.delete("shop", ["7", "none"]).deleted == 1
    assert client.upsert("shop", []).created == 0
    operations = [Operation("delete", "fan"), Operation("create", "cooler"), Operation("index", "x", {"_vector": "?"})]
    deleted, exists, invalid = (item.outcome for item in client.bulk("shop", operations))
    assert (deleted, type(exists), type(invalid)) == ("deleted", alphafuse.AlreadyExists, InvalidRequest)


def test_index_management_methods(client):
    assert (
        "stock"
        in client.put_mapping("shop", {"properties": {"stock": {"type": "long"}}}).definition["mappings"]["properties"]
    )
    client.set_defaults("shop", {"alpha": 0})
    client.set_synonyms("shop", "fan, blower")
    client.save_profile("shop", "plain", {"hybrid": {"typos": False}}, default=True)
    info = client.describe_index("shop")
    assert (info.synonyms, list(info.profiles), info.default_profile) == ("fan, blower", ["plain"], "plain")
    assert client.search("shop", "fan").alpha == 0
    client.delete_profile("shop", "plain")
    assert client.reindex("shop", DEFINITION).documents == 3
    backup = io.BytesIO()
    client.backup("shop", backup)
    client.drop_index("shop")
    assert client.restore("copy", io.BytesIO(backup.getvalue())).documents == 3
    assert [info.name for info in client.list_indexes()] == ["copy"]


def test_large_batch_is_atomic_and_large_response_is_received(client):
    vectors = np.random.default_rng(0).normal(size=(10_000, 384)).astype(np.float32)
    documents = [{"_id": str(row), "blob": "x" * 500, "_vector": vector} for row, vector in enumerate(vectors)]
    client.create_index("large", {"mappings": {"dynamic": False}, "embedding": {"dimensions": 384}})

    def yield_then_raise():
        yield from documents[:2000]
        raise KeyError("the caller's own")

    with pytest.raises(KeyError, match="caller's own"):
        client.upsert("large", yield_then_raise())
    with pytest.raises(InvalidRequest, match="last"):
        client.upsert("large", [*documents[:2000], {"_id": "last", "_vector": [1.0]}])
    assert client.describe_index("large").documents == 0
    assert client.upsert("large", iter(documents)).created == 10_000
    assert client.search("large", {"query": {"hybrid": {"vector": vectors[9_999]}}}).hits[0].id == "9999"
    assert sum(len(hit.source_json) for hit in client.search("large", {"size": 10_000}).hits) > 4 * 2**20
    assert sum(1 for _ in client.export("large")) == 10_000


def test_searches_in_a_batch_fail_independently(client):
    bodies = [{"size": -1}, HYBRID, {"size": object()}, {"query": {"hybrid": {"vector": [1]}}}, {}]
    results = client.search_batch("shop", bodies)
    assert [getattr(result, "total", None) for result in results] == [None, 3, None, None, 3]
    assert all(isinstance(results[position], InvalidRequest) for position in (0, 2, 3))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda api: api.search("shoq", "fan"),
        lambda api: api.search("shop", "fan", alpha=float("nan")),
        lambda api: api.search("shop", "\ud800"),
        lambda api: api.search("shop", {"query": {"script_score": {"query": {"match_all": {}}, "script": "\n 1 +*"}}}),
        lambda api: api.search("shop", {}, alpha=0),
        lambda api: api.get("shop", "none"),
        lambda api: api.delete("shop", "fan"),
        lambda api: api.upsert("shop", [{"name": "no id"}]),
        lambda api: api.upsert("shop", [{"_id": "1", "name": {"a set"}}]),
        lambda api: api.upsert("shop", [{"_id": "1", "_vector": [float("nan"), 1]}]),
        lambda api: api.create_index("shop", DEFINITION),
        lambda api: list(api.ids("none")),
    ],
)
def test_errors_match_the_engine(client, engine, mistake):
    with pytest.raises(alphafuse.AlphafuseError) as client_error:
        mistake(client)
    with pytest.raises(alphafuse.AlphafuseError) as engine_error:
        mistake(engine)
    assert (client_error.type, client_error.value.args) == (engine_error.type, engine_error.value.args)


def test_a_stopped_server_is_unavailable(engine):
    with start_test_server(engine) as address:
        client = Client(address)
        assert client.list_indexes() == []
    with client, pytest.raises(alphafuse.Unavailable, match=address):
        client.list_indexes()


def test_keys_over_tls(engine, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    openssl_command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=shop.test"
    subprocess.run([*openssl_command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = {"ca_certificate": certificate, "server_name": "shop.test"}
    with start_test_server(
        engine, tls_certificate=certificate, tls_key=key, admin_keys=("a",), read_keys=("r",)
    ) as address:
        with Client(address, api_key="a", **tls) as admin:
            admin.create_index("shop", DEFINITION)
        with Client(address, api_key="r", **tls) as reader:
            assert reader.search("shop", {}).total == 0
            with pytest.raises(alphafuse.PermissionDenied):
                reader.drop_index("shop")
        with Client(address, **tls) as anonymous_client, pytest.raises(alphafuse.Unauthenticated):
            list(anonymous_client.ids("shop"))
        with Client(address, api_key="a") as plaintext_client, pytest.raises(alphafuse.Unavailable):
            plaintext_client.list_indexes()


def test_the_async_client(address):
    async def use_client():
        async with AsyncClient(address) as client:
            streamed = [{"_id": str(row), "blob": "x " * 300_000, "_vector": [1, 1]} for row in range(3)]
            await client.create_index("large", {"mappings": {"dynamic": False}, "embedding": {"dimensions": 2}})
            assert (await client.upsert("large", streamed)).created == 3
            responses = await asyncio.gather(*(client.search("shop", text, alpha=0) for text in ("fan", "air")))
            assert [response.total for response in responses] == [2, 1]
            assert sorted([id async for id in client.ids("shop")]) == ["cooler", "fan", "heater"]
            await client.backup("shop", backup := io.BytesIO())
            assert (await client.restore("copy", io.BytesIO(backup.getvalue()))).documents == 3
            with pytest.raises(NotFound, match="none"):
                await client.get("shop", "none")
            with pytest.raises(NotFound):
                await anext(client.export("none"))

    asyncio.run(use_client())
