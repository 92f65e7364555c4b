"""The functions of `function_score`."""

from typing import Any, Literal

from ...common import InvalidRequest
from ..node import Node, Scalar
from .base import Point

Modifier = Literal["none", "log", "log1p", "log2p", "ln", "ln1p", "ln2p", "square", "sqrt", "reciprocal"]
ScoreMode = Literal["multiply", "sum", "avg", "first", "max", "min"]
BoostMode = Literal["multiply", "replace", "sum", "avg", "max", "min"]
MultiValueMode = Literal["min", "max", "avg", "sum"]


class FieldValueFactor(Node, frozen=True, kw_only=True):
    field: str
    factor: float = 1.0
    modifier: Modifier = "none"
    missing: float | None = None


class Decay(Node, frozen=True, kw_only=True):
    """The field's type decides how `origin`, `scale`, `offset` and `missing` are read."""

    curve: Literal["gauss", "exp", "linear"]
    field: str
    scale: Scalar
    origin: Scalar | Point | None = None
    offset: Scalar | None = None
    decay: float = 0.5
    multi_value_mode: MultiValueMode = "min"
    missing: Scalar | Point | None = None  # replaces a missing value, as in field_value_factor

    def __post_init__(self) -> None:
        if not 0 < self.decay < 1:
            raise InvalidRequest(f"[decay] on [{self.field}] must be strictly between 0 and 1, not {self.decay}")


class RandomScore(Node, frozen=True, kw_only=True):
    seed: str | None = None  # a number is given as its digits
    field: str | None = None


class Script(Node, frozen=True, kw_only=True):
    source: str
    params: dict[str, Any] = {}
    lang: Literal["painless", "knn"] = "painless"  # the only script in "knn" is OpenSearch's `knn_score`
