"""Routes that evaluate, tune and train a ranking. Their bodies have the arguments of the Python API."""

from typing import Any

import msgspec

from ...common import InvalidRequest
from ...query import Json
from ...query.parsing import parse_settings
from ...query.parsing.objects import ObjectParser, run_parser
from ...query.parsing.values import parse_boolean, parse_integer, parse_string
from ...tuning.clicks.searches import QUERY_LOG
from .endpoint import Request


def evaluate_ranking(request: Request) -> Json:
    arguments = _parse_arguments(request, hits=parse_integer, baseline=_keep_value)
    return msgspec.to_builtins(request.engine.evaluate(request.index, **arguments))


def tune_ranking(request: Request) -> Json:
    arguments = _parse_arguments(request, metric=parse_string, joint=parse_boolean)
    return msgspec.to_builtins(request.engine.tune(request.index, **arguments))


def train_ranking(request: Request) -> Json:
    return msgspec.to_builtins(request.engine.train(request.index, **_parse_arguments(request)))


def _parse_arguments(request: Request, **extra_parsers: Any) -> Json:
    parser = ObjectParser(_COMMON_PARSERS | extra_parsers)
    arguments = run_parser(lambda body: parser.parse_keys(body, {}), request.parse_json(relaxed=True))
    if arguments.get("clicks") == QUERY_LOG:
        assert request.call is not None
        request.call.require_admin_key()  # The result lists what shoppers typed.
    parse_settings(settings := arguments.pop("hybrid", {}))
    return arguments | settings


def _parse_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise InvalidRequest("expected a list")
    return value


def _parse_clicks(value: Any) -> Any:
    """The engine would open any other string as a path on the server."""
    if value != QUERY_LOG and not isinstance(value, list):
        raise InvalidRequest(f'expected "{QUERY_LOG}", or a list of searches with [text], [hits] and [clicked]')
    return value


def _keep_value(value: Any) -> Any:
    return value


_COMMON_PARSERS = {
    "queries": _parse_list,
    "clicks": _parse_clicks,
    "k": parse_integer,
    "hybrid": _keep_value,
    "rules": _keep_value,
    "ranking_profile": parse_string,
}
