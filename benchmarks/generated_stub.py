"""Searches as a client in another language does: typed messages and unary calls, through the generated stub."""

from collections.abc import Callable

import grpc
import orjson

from alphafuse.proto import alphafuse_pb2 as pb
from alphafuse.proto import alphafuse_pb2_grpc
from alphafuse.query.parsing import parse_request
from alphafuse.service.rpc.messages import encode_message

from .request_bodies import INDEX, Json


def connect_stub(address: str, build_body: Callable[[str], Json]) -> Callable[[str], list[Json]]:
    """`build_body` must wrap a `hybrid` or `match` query in a `function_score`."""
    stub = alphafuse_pb2_grpc.AlphafuseStub(grpc.insecure_channel(address))
    template = encode_message(pb.SearchRequest, parse_request(build_body("text")))
    template.index = INDEX

    def fetch_page(text: str) -> list[Json]:
        request = pb.SearchRequest()
        request.CopyFrom(template)
        query = request.query.function_score.query
        if query.HasField("hybrid"):
            query.hybrid.text = text
        else:
            query.match.query = text
        return [orjson.loads(hit.source_json) for hit in stub.Search(request).hits]

    return fetch_page
