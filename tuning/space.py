"""The search space: the tunable settings other than alpha, and the ranking profile at each point."""

from typing import Any, NamedTuple, get_args

from msgspec.structs import replace

from ..query import Json
from ..query.parsing import parse_profile, to_json
from ..query.profiles import RankingProfile
from ..query.queries import HybridSettings, Normalization
from ..retrievers.title_match import TITLE_FEATURES
from ..search.binding.context import BindContext
from ..search.hybrid.lexical import resolve_search_fields
from ..search.hybrid.settings import ResolvedSettings, resolve_profile
from ..search.hybrid.signal_fields import find_signal_fields
from .experiment import Experiment
from .tunable_parameters import TunableParameter

ParameterValues = tuple[Any, ...]  # a value for each parameter; the first is the normalization, or "rrf"

_BOOSTS = (0.1, 0.3, 1.0, 2.0, 3.0, 5.0, 8.0)
_K1_VALUES = (0.3, 0.6, 0.9, 1.2, 2.0, 3.0)
_B_VALUES = (0.0, 0.25, 0.5, 0.75, 1.0)
_FEEDBACK_WEIGHTS = (0.0, 0.3, 0.5)
_EXPONENTS = (0.5, 1.0, 2.0, 4.0, 8.0)
_SIGNAL_WEIGHTS = dict.fromkeys(TITLE_FEATURES, (0.0, 1.2)) | {
    "exact_code": (0.0,),
    "accessory": (0.0, 0.5),
}
# Denser at the low end, where useful weights usually are.
_RANGE_FRACTIONS = (0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)


class Parameter(NamedTuple):
    name: str
    start: Any
    values: tuple[Any, ...]
    min_standard_errors: float = 1.0  # the training gain required to accept a change


class SearchSpace:
    def __init__(self, experiment: Experiment, context: BindContext, joint: bool) -> None:
        self._rules = experiment.rules
        saved_profile = resolve_profile(context.schema, experiment.ranking_profile)
        self._base = to_json(saved_profile) | {"hybrid": _merge_settings(saved_profile.settings, experiment.settings)}
        if experiment.settings.alpha is not None:
            self._base.pop("alpha_by_kind", None)
        self.settings = settings = ResolvedSettings.from_layers(
            context.schema.defaults, saved_profile.settings, experiment.settings
        )
        self.has_rules = self._rules is not None or saved_profile.rules is not None
        self._rule_parameters = {} if self._rules is None else self._rules.parameters
        fields = resolve_search_fields(context, settings)
        self._boosts = {field.name: boost for field, boost in fields.items()}

        current_normalization = "rrf" if settings.method == "rrf" else settings.normalization
        normalizations = tuple(dict.fromkeys([current_normalization, *get_args(Normalization)]))
        self.parameters = [Parameter("normalization", current_normalization, normalizations, min_standard_errors=2.5)]
        self.parameters += [
            _build_rule_parameter(path, rule_parameter) for path, rule_parameter in self._rule_parameters.items()
        ]
        if joint and len(fields) > 1:  # With a single field, its boost is equivalent to k1.
            self.parameters += [
                _build_numeric_parameter(f"boost of {name}", boost, _BOOSTS) for name, boost in self._boosts.items()
            ]
        if joint and (text_field := next((field for field in fields if field.type == "text"), None)):
            self.parameters.append(
                _build_numeric_parameter("k1", text_field.k1 if settings.k1 is None else settings.k1, _K1_VALUES)
            )
            self.parameters.append(
                _build_numeric_parameter("b", text_field.b if settings.b is None else settings.b, _B_VALUES)
            )
        if joint and settings.signals:
            self.parameters += [
                _build_numeric_parameter(
                    f"weight of {name}", getattr(settings.signal_weights, name), _SIGNAL_WEIGHTS[name]
                )
                for name in find_signal_fields(tuple(fields.items())).get_signal_names()
            ]
        if joint and context.shards.has_vectors and any(query.vector is None for query in experiment.queries):
            self.parameters.append(_build_numeric_parameter("feedback", settings.feedback, _FEEDBACK_WEIGHTS))
        if self._rule_parameters or (joint and self.has_rules):  # With no rules, the exponent cannot change the order.
            self.parameters.append(_build_numeric_parameter("exponent", settings.exponent, _EXPONENTS))
        self.start: ParameterValues = tuple(parameter.start for parameter in self.parameters)

    def build_profile_json(self, point: ParameterValues) -> Json:
        """Unchanged settings stay unset, so that they keep following the index's defaults."""
        changed = {
            parameter.name: value
            for parameter, value in zip(self.parameters, point, strict=True)
            if value != parameter.start
        }
        plain_settings = {name: changed[name] for name in ("k1", "b", "feedback", "exponent") if name in changed}
        settings = self._base["hybrid"] | plain_settings
        if point[0] == "rrf":
            settings["method"] = "rrf"
        elif "normalization" in changed:
            settings |= {"normalization": point[0], "method": "blend"}
        if weights := {name: changed[key] for name in _SIGNAL_WEIGHTS if (key := f"weight of {name}") in changed}:
            settings["signal_weights"] = settings.get("signal_weights", {}) | weights
        boosts = {name: changed.get(f"boost of {name}", boost) for name, boost in self._boosts.items()}
        if boosts != self._boosts:
            settings["fields"] = [f"{name}^{boost:g}" for name, boost in boosts.items()]
        rules = (
            {}
            if self._rules is None
            else {"rules": self._rules.substitute_values(point[1 : 1 + len(self._rule_parameters)])}
        )
        return self._base | {"hybrid": settings} | rules

    def build_profile(self, point: ParameterValues, *, with_rules: bool = True) -> RankingProfile:
        profile = parse_profile(self.build_profile_json(point))
        return profile if with_rules else replace(profile, rules=None)


def replace_coordinate(point: ParameterValues, index: int, value: Any) -> ParameterValues:
    return (*point[:index], value, *point[index + 1 :])


def _merge_settings(saved: HybridSettings, requested: HybridSettings) -> Json:
    saved_json, requested_json = to_json(saved), to_json(requested)
    weights = saved_json.get("signal_weights", {}) | requested_json.get("signal_weights", {})
    return saved_json | requested_json | ({"signal_weights": weights} if weights else {})


def _build_numeric_parameter(name: str, start: float, values: tuple[float, ...]) -> Parameter:
    return Parameter(name, start, tuple(sorted({start, *values})))


def _build_rule_parameter(path: str, rule_parameter: TunableParameter) -> Parameter:
    low, high = rule_parameter.tune
    grid = (float(f"{low + fraction * (high - low):.12g}") for fraction in _RANGE_FRACTIONS)
    return _build_numeric_parameter(
        f"rules {path}", rule_parameter.initial_value, tuple(min(max(value, low), high) for value in grid)
    )
