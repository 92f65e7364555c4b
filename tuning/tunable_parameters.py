"""Rules with tunable parameters, written as {"tune": [low, high]} with an optional "start"."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ..common import InvalidRequest, limits
from ..query import check_count
from ..query.parsing import parse_rules

_MAX_PARAMETERS = 32
# Directly inside these, "tune" is the name of a field or of a script's parameter.
_USER_KEYS_PATH = re.compile(r"\.(terms?|range|match\w*|prefix|wildcard|gauss|exp|linear|params)$")
FiniteFloat = Annotated[float, Meta(ge=-1e300, le=1e300)]


class TunableParameter(Struct, frozen=True, forbid_unknown_fields=True):
    tune: tuple[FiniteFloat, FiniteFloat]
    start: FiniteFloat | None = None

    @property
    def initial_value(self) -> float:
        return self.tune[0] if self.start is None else self.start


class TunableRules:
    def __init__(self, body: Any) -> None:
        self._body = body
        self.parameters: dict[str, TunableParameter] = {}  # by path
        _replace_parameters(body, self._register_parameter)
        check_count("numbers marked with [tune]", len(self.parameters), _MAX_PARAMETERS)
        self.initial_rules = parse_rules(
            self.substitute_values([parameter.initial_value for parameter in self.parameters.values()])
        )
        for bound_index in (0, 1):
            parse_rules(self.substitute_values([parameter.tune[bound_index] for parameter in self.parameters.values()]))

    def substitute_values(self, values: Sequence[float]) -> Any:
        """Return the rules as JSON, with one of `values` for each parameter."""
        by_path = dict(zip(self.parameters, values, strict=True))
        return _replace_parameters(self._body, lambda path, _: by_path[path])

    def _register_parameter(self, path: str, body: Any) -> None:
        try:
            parameter = self.parameters[path] = msgspec.convert(body, TunableParameter)
        except msgspec.ValidationError as error:
            raise InvalidRequest(f'{path}: write a number to tune as {{"tune": [0, 0.5]}} ({error})') from None
        if not parameter.tune[0] <= parameter.initial_value <= parameter.tune[1]:
            raise InvalidRequest(f"{path}: [tune] goes from low to high, and [start] lies between them")


def _replace_parameters(body: Any, replace: Callable[[str, Any], Any], path: str = "", depth: int = 0) -> Any:
    check_count("levels of nesting in the rules", depth, 4 * limits.MAX_NESTING_DEPTH)
    if isinstance(body, list | tuple):
        return [_replace_parameters(item, replace, f"{path}[{index}]", depth + 1) for index, item in enumerate(body)]
    if not isinstance(body, dict):
        return body
    if "tune" in body and not _USER_KEYS_PATH.search(path):
        return replace(path, body)
    return {
        key: _replace_parameters(value, replace, f"{path}.{key}".lstrip("."), depth + 1) for key, value in body.items()
    }
