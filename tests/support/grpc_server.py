"""A real gRPC server around an engine, for the tests of the server and the clients."""

from contextlib import contextmanager

import grpc
import pytest

from alphafuse import Client
from alphafuse.proto.alphafuse_pb2_grpc import AlphafuseStub
from alphafuse.service.admission.controller import AdmissionController
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.rpc.server import GrpcServer

DEFINITION = {
    "mappings": {"properties": {"name": {"type": "text"}, "brand": {"type": "keyword"}, "price": {"type": "double"}}},
    "embedding": {"dimensions": 2},
}
DOCUMENTS = [
    {"_id": "fan", "name": "quiet fan", "brand": "a", "price": 30.0, "_vector": [1.0, 0.0]},
    {"_id": "cooler", "name": "air cooler 冷风机", "brand": "a", "price": 80.0, "_vector": [0.0, 1.0]},
    {"_id": "heater", "name": "fan heater for a garage", "brand": "b", "price": 45.0, "_vector": [-1.0, 0.0]},
]


@contextmanager
def start_test_server(engine, grace=0, **settings):
    """Yields the server's address."""
    settings = ServerSettings(**{"port": 0, **settings})
    server = GrpcServer(engine, settings, AdmissionController(settings))
    try:
        yield f"127.0.0.1:{server.port}"
    finally:
        server.stop(grace)


@pytest.fixture
def address(engine):
    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", DOCUMENTS)
    with start_test_server(engine) as address:
        yield address


@pytest.fixture
def client(address):
    with Client(address) as client:
        yield client


@pytest.fixture
def channel(address):
    with grpc.insecure_channel(address) as channel:
        yield channel


@pytest.fixture
def stub(channel):
    return AlphafuseStub(channel)
