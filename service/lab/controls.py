"""The state of the page's controls, which it sends with each request."""

from typing import Any

import msgspec
from msgspec import Struct

from ...common import InvalidRequest
from ...query import Json, check_count
from ...query.parsing import load_json
from ..http.endpoint import Request

_MAX_RULES_LENGTH = 1_000_000


class Controls(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Unset values come from the profile, and then from the index's defaults."""

    profile: str = ""
    alpha: float | None = None
    normalization: str = ""  # or "rrf"
    rules: str = ""  # as typed

    def __post_init__(self) -> None:
        check_count("characters in the rules", len(self.rules), _MAX_RULES_LENGTH)

    def get_settings(self) -> Json:
        settings: Json = {} if self.alpha is None else {"alpha": self.alpha}
        if self.normalization == "rrf":
            return settings | {"method": "rrf"}
        return settings | ({"method": "blend", "normalization": self.normalization} if self.normalization else {})

    def parse_rules(self) -> Any:
        return load_json(self.rules, relaxed=True) if self.rules.strip() else None


def convert_controls(request: Request) -> Json:
    """Return the controls as the arguments of `/{index}/_train`, with the rules as strict JSON."""
    controls = parse_body(request, Controls)
    return {"hybrid": controls.get_settings(), "rules": controls.parse_rules(), "ranking_profile": controls.profile}


def parse_body[T](request: Request, struct_type: type[T]) -> T:
    try:
        return msgspec.convert(request.parse_json(), struct_type)
    except msgspec.ValidationError as error:
        raise InvalidRequest(str(error)) from None
