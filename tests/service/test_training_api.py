import asyncio
from functools import partial

import msgspec
import pytest
from support.judged_shop import create_shop_index
from support.servers import send_request
from support.trained_shop import judge_by_sales

from alphafuse import AsyncClient, Client, PermissionDenied
from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.query.parsing import parse_profile
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.rpc.messages import decode_message, encode_message
from alphafuse.service.server.lifecycle import run_server

ADMIN_KEY, READ_KEY = "a" * 16, "r" * 16
CLICKS = [{"text": "kaba", "hits": ["d1", "d2"], "clicked": ["d2"], "positions": [1, 3], "count": 2}]


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    settings = ServerSettings(port=0, http_port=0, admin_keys=(ADMIN_KEY,), read_keys=(READ_KEY,), query_log=True)
    with run_server(tmp_path_factory.mktemp("training"), settings) as addresses:
        yield addresses


@pytest.fixture(scope="module")
def client(addresses):
    with Client(addresses.grpc, api_key=ADMIN_KEY) as client:
        create_shop_index(client)
        yield client


@pytest.fixture(scope="module")
def queries(client):
    return judge_by_sales(client, 50)


def post_json(addresses, route, body, key=READ_KEY):
    return send_request(addresses.http, "POST", f"/shop/{route}", body, headers={"authorization": f"Bearer {key}"})


def test_every_protocol_trains_the_same_profile(addresses, client, queries):
    async def train_asynchronously():
        async with AsyncClient(addresses.grpc, api_key=READ_KEY) as async_client:
            return await async_client.train("shop", queries, alpha=0.4)

    training = asyncio.run(train_asynchronously())
    assert training.kept == ("ranker",) and training.profile["hybrid"] == {"alpha": 0.4}
    reply = post_json(addresses, "_train", {"queries": queries, "hybrid": {"alpha": 0.4}}).json
    assert msgspec.convert(reply, type(training)) == training
    profile = parse_profile(training.profile)
    assert decode_message(encode_message(pb.RankingProfile, profile)) == profile

    client.save_profile("shop", "trained", training.profile)
    baseline = client.evaluate("shop", queries, ranking_profile="trained")
    evaluation = client.evaluate("shop", queries, baseline=baseline)
    assert evaluation.gain.outcome == "worse" and evaluation.losses[0].before > evaluation.losses[0].after
    reply = post_json(addresses, "_eval", {"queries": queries, "baseline": msgspec.to_builtins(baseline)}).json
    assert msgspec.convert(reply, type(evaluation)) == evaluation


def test_clicks_are_sent_as_typed_messages(addresses, client, tmp_path):
    tuning = client.tune("shop", [{"text": "kaba", "vector": [1] * 6}], clicks=CLICKS)
    assert (tuning.clicks.searches, tuning.clicks.clicks, len(tuning.clicks.propensities)) == (2, 2, 3)
    reply = post_json(addresses, "_tune", {"queries": [{"text": "kaba", "vector": [1] * 6}], "clicks": CLICKS}).json
    assert msgspec.convert(reply, type(tuning)) == tuning
    (path := tmp_path / "clicks.csv").write_text("query_id,query,product,position,clicked\n1,kaba,d1,1,1\n")
    assert client.train("shop", clicks=path, alpha=0).clicks.searches == 1
    reply = post_json(addresses, "_eval", {"clicks": str(path)}, ADMIN_KEY)
    assert reply.status == 400 and 'expected "log"' in reply.reason


@pytest.mark.parametrize(("method", "route"), [("evaluate", "_eval"), ("tune", "_tune"), ("train", "_train")])
def test_only_an_admin_key_reads_the_log(addresses, client, queries, method, route):
    with Client(addresses.grpc, api_key=READ_KEY) as reader, pytest.raises(PermissionDenied):
        getattr(reader, method)("shop", clicks="log")
    assert post_json(addresses, route, {"clicks": "log"}).status == 403
    if method != "tune":
        run_experiment = partial(getattr(client, method), "shop", clicks="log", alpha=0)
        assert run_experiment([query | {"grades": {}} for query in queries]).clicks.queries == len(queries)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "no judgments"),
        ({"querys": []}, "did you mean [queries]"),
        ({"queries": 1}, "queries: expected a list"),
        ({"hybrid": {"k": 1}}, "unsupported key [k]"),
    ],
)
def test_invalid_bodies_are_rejected(addresses, client, body, message):
    reply = post_json(addresses, "_train", body)
    assert reply.status == 400 and message in reply.reason
