"""Route declarations, the request object that handlers receive, and JSON helpers."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from starlette.responses import Response

from ...common import AlphafuseError, InvalidRequest, encode_json, format_suggestion
from ...engine.engine import Engine
from ...query import Json
from ...query.parsing import load_json
from ..admission.controller import AdmissionController, AdmittedCall

SINGLE_SHARD_SUMMARY = {"total": 1, "successful": 1, "skipped": 0, "failed": 0}
ACKNOWLEDGED = {"acknowledged": True}


@dataclass(slots=True)
class Request:
    engine: Engine
    admission: AdmissionController
    call: AdmittedCall | None  # None on an open route
    authorization: str | None
    path_parameters: Mapping[str, str]
    parameters: Mapping[str, str]
    body: bytes = b""

    @property
    def index(self) -> str:
        return self.path_parameters["index"]

    def parse_json(self, keys: Collection[str] | None = None, *, relaxed: bool = False) -> Json:
        """The body's object, which may hold only `keys` if they are given. No body is an empty object."""
        return load_object(self.body, "the body", keys, relaxed=relaxed) if self.body.strip() else {}

    def check_json_format(self) -> None:
        if self.parameters.get("format", "json") != "json":
            raise InvalidRequest("the only supported [format] is json")

    def parse_flag(self, name: str) -> bool:
        value = self.parameters.get(name, "false")
        if value not in ("", "true", "false"):
            raise InvalidRequest(f"the parameter [{name}] must be true or false, not [{value}]")
        return value != "false"


@dataclass(frozen=True, slots=True)
class Endpoint:
    """`handler` runs on a worker thread after admission."""

    methods: str  # separated by spaces; GET includes HEAD
    path: str
    access: Literal["open", "read", "write"]  # an open route needs no key and waits in no queue
    handler: Callable[[Request], Json | Response]
    parameters: Collection[str] = ()  # in the URL, besides `pretty`, `timeout` and `filter_path`
    takes_body: bool = False
    max_body_bytes: int | None = None  # None takes the default for its `access`
    label: str | None = None  # the `method` label of the metrics, if it is not the handler's name

    @property
    def metric_label(self) -> str:
        return self.label or self.handler.__name__


def build_json_response(body: object, status: int = 200) -> Response:
    return Response(encode_json(body), status, media_type="application/json")


def load_object(
    text: bytes,
    description: str,
    keys: Collection[str] | None = None,
    *,
    relaxed: bool = False,
    exact_numbers: bool = False,
) -> Json:
    return require_object(load_json(text, relaxed=relaxed, exact_numbers=exact_numbers), description, keys)


def require_object(value: Any, description: str, keys: Collection[str] | None = None) -> Json:
    if not isinstance(value, dict):
        raise InvalidRequest(f"{description} must be a JSON object")
    if keys is not None:
        reject_unknown_names(value, keys, f"{description} has the unsupported key")
    return value


def reject_unknown_names(names: Collection[str], allowed_names: Collection[str], message_prefix: str) -> None:
    for name in names:
        if name not in allowed_names:
            raise InvalidRequest(f"{message_prefix} [{name:.100}]{format_suggestion(name[:100], allowed_names)}")


def check_single_index(name: str) -> None:
    """A pattern must not be treated as a missing index, which `ignore_unavailable` would acknowledge."""
    if "*" in name or "," in name or name == "_all":
        raise InvalidRequest(f"[{name:.100}] is an index pattern or list, which is not supported; name one index")


def resolve_index_name(engine: Engine, name: str) -> str:
    """Responses name the index, also if the request named its alias."""
    try:
        return engine.get_index(name).name
    except AlphafuseError:  # the request itself reports it
        return name


def require_name(value: Any, key: str) -> str:
    """Like Elasticsearch, accept an integer as an id or a name."""
    if not isinstance(value, str | int) or isinstance(value, bool):
        raise InvalidRequest(f"[{key}] is required, and must be a string")
    return str(value)
