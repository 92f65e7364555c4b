"""The settings that a hybrid query runs with, and where each comes from."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from ...common import NotFound, format_suggestion
from ...index.schema import Schema
from ...query.profiles import RankingProfile
from ...query.queries import HybridSettings, Normalization, Operator, Rerank, SignalWeights

NO_PROFILE = RankingProfile()


class ResolvedSignalWeights(Struct, frozen=True):
    """`SignalWeights` with defaults applied."""

    trigrams: float = 0.6
    typed_form: float = 0.5
    word_order: float = 0.7
    title_start: float = 0.2
    title_coverage: float = 0.5
    exact_title: float = 0.2
    exact_code: float = 4.0
    accessory: float = 0.9


class ResolvedSettings(Struct, frozen=True):
    """`HybridSettings` with defaults applied. These defaults are part of the API."""

    alpha: float = 0.5
    fields: tuple[str, ...] | None = None
    operator: Operator = "or"
    minimum_should_match: str | None = None
    k1: float | None = None
    b: float | None = None
    depth: int = 100
    exact: bool = False
    feedback: float = 0.3
    min_lexical: float = 0.5
    min_similarity: float | None = None
    min_relevance: float = 0.2
    exponent: float = 1.0
    normalization: Normalization = "mean_max"
    method: Literal["blend", "rrf"] = "blend"
    static_encoder: bool = False
    typos: bool = True
    prefix: bool = False
    partial_codes: bool = True
    constraints: bool = True
    price_field: str | None = None
    negation: bool = True
    rerank: Rerank | None = None
    signals: bool = True
    signal_weights: ResolvedSignalWeights = ResolvedSignalWeights()

    @classmethod
    def from_layers(cls, *layers: HybridSettings) -> ResolvedSettings:
        """Later layers override earlier ones."""
        values = _merge_layers(layers, cls.__struct_fields__)
        if "signal_weights" in values:
            weights = [layer.signal_weights for layer in layers if layer.signal_weights is not None]
            values["signal_weights"] = ResolvedSignalWeights(**_merge_layers(weights, SignalWeights.__struct_fields__))
        return cls(**values)


def _merge_layers(layers: Sequence[Struct], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for layer in layers for name in names if (value := getattr(layer, name)) is not None}


def resolve_profile(schema: Schema, name: str | None) -> RankingProfile:
    """`name` None selects the index's default profile, and "" selects no profile."""
    name = schema.default_profile if name is None else name
    if not name:
        return NO_PROFILE
    if name not in schema.profiles:
        raise NotFound(f"no such ranking profile [{name}]{format_suggestion(name, schema.profiles)}")
    return schema.profiles[name]
