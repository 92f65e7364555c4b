"""Runs saved searches on the source and on its copy, and reports how the responses differ."""

from typing import Literal

import orjson
from msgspec import Struct
from msgspec.structs import replace

from ...common import InvalidRequest, decode_exact_json
from ...engine.engine import Engine
from ...query import Json
from ...query.parsing import parse_request
from ...query.request import SearchRequest
from ..client import Client
from ..http.search import format_search_response
from .checking import check_search
from .comparison import compare_responses
from .request_files import SavedRequest
from .source import SourceIndex

Outcome = Literal["same", "scaled", "different", "refused", "skipped"]

_BM25_FACTOR = 2.2  # k1 + 1, for the default k1


class ReplayResult(Struct, frozen=True):
    """`scaled`: only the factor that OpenSearch 3 dropped from BM25 differs. `refused`: by alphafuse alone."""

    origin: str
    outcome: Outcome
    details: list[str] = []


def replay_search(source: SourceIndex, target: Engine | Client, name: str, saved: SavedRequest) -> ReplayResult:
    if saved.index_name not in (None, name, source.name, *source.definition["aliases"]):
        return ReplayResult(saved.origin, "skipped", [f"it searches another index, [{saved.index_name}]"])
    try:
        expected = source.search(saved.body)
    except InvalidRequest as error:
        return ReplayResult(saved.origin, "skipped", [str(error)])
    try:
        request = parse_request(saved.body)
        actual = search_as_json(target, name, request)
    except InvalidRequest as error:
        details = [f"{key.path}: {key.reason}; {key.alternative}" for key in check_search(saved.body)]
        return ReplayResult(saved.origin, "refused", details or [str(error)])
    if not (differences := compare_responses(request, actual, expected)):
        return ReplayResult(saved.origin, "same")
    if source.has_unscaled_bm25 and not compare_responses(request, actual, expected, _BM25_FACTOR):
        return ReplayResult(saved.origin, "scaled")
    return ReplayResult(saved.origin, "different", differences)


def search_as_json(target: Engine | Client, name: str, request: SearchRequest) -> Json:
    """Return the response as the HTTP API sends it. The search stays out of the query log."""
    response = target.search(name, replace(request, log=False))
    return decode_exact_json(orjson.dumps(format_search_response(name, request, response)))
