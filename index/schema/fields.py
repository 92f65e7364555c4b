"""A mapped field, and the coercion of JSON values to its type."""

import math
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from ...analysis.custom import Normalizer
from ...common import InvalidRequest
from ...common.dates import parse_date
from ...common.geo import parse_point, quantize_point

INTEGER_BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
FLOAT_TYPES = {"double": np.float64, "scaled_float": np.float64, "float": np.float32, "half_float": np.float16}
NUMBER_TYPES = frozenset({*INTEGER_BITS, *FLOAT_TYPES})
STRING_TYPES = ("text", "keyword")
VECTOR_TYPES = ("knn_vector", "dense_vector")
SPECIAL_TYPES = (*VECTOR_TYPES, "completion")  # their columns do not hold their values
# In a keyword's `meta`. Unlike a normalizer, it leaves the stored values as they are.
IGNORE_CASE_META = {"case": "ignore"}
MAX_LONG = 2**63 - 1
COLUMN_DTYPES: dict[str, Any] = {
    "text": np.dtype(np.bool_),  # only whether the field exists; its terms are in the postings
    "keyword": str,
    "boolean": np.dtype(np.int64),
    "date": np.dtype(np.int64),
    "geo_point": np.dtype((np.float64, 2)),
    "completion": str,
    **dict.fromkeys(VECTOR_TYPES, np.dtype(np.float64)),
    **dict.fromkeys(INTEGER_BITS, np.dtype(np.int64)),
    **dict.fromkeys(FLOAT_TYPES, np.dtype(np.float64)),
}
# What BM25 counts as the length of a text. With "positions", stacked tokens count once; with "none", it is 1.
LengthUnit = Literal["tokens", "positions", "none"]


class Field(Struct, frozen=True):
    name: str
    type: str
    path: str  # the source path of its values: for a sub-field, the parent's name
    analyzer: str = "keyword"
    search_analyzer: str = "keyword"
    k1: float = 1.2
    b: float = 0.75
    format: str | None = None
    ignore_above: int | None = None
    scaling_factor: float | None = None
    ignore_case: bool = False  # in term queries, sorts and facets
    normalizer: Normalizer | None = None
    null_value: str | int | float | None = None  # indexed in place of an explicit null
    ignore_malformed: bool = False
    copy_to: tuple[str, ...] = ()
    length_unit: LengthUnit = "tokens"

    @property
    def dtype(self) -> Any:
        """The dtype of the field's column."""
        return COLUMN_DTYPES[self.type]

    def coerce_value(self, value: Any) -> Any:
        """Coerce `value` to the indexed value as Elasticsearch does, or return None if it is not indexed."""
        if self.type == "geo_point":
            return quantize_point(*parse_point(value))
        if isinstance(value, dict):
            raise InvalidRequest("an object is not allowed here")
        if self.type in ("text", "keyword"):
            text = to_text(value)
            return self.normalize_text(text) if self.ignore_above is None or len(text) <= self.ignore_above else None
        if self.type == "boolean":
            return to_boolean(value)
        if self.type == "date":
            return parse_date(value, self.format)
        if value == "":
            return None
        if self.type in INTEGER_BITS:
            return self._check_integer_range(int(to_number(value)))
        rounded = float(self.round_to_precision(to_number(value)))
        if not math.isfinite(rounded):
            raise InvalidRequest(f"{value} is out of range")
        return rounded

    def normalize_text(self, text: str) -> str:
        """Apply the normalizer to a value of this field, or to a query's."""
        return text if self.normalizer is None else self.normalizer.normalize_text(text)

    def round_to_precision(self, values: Any) -> Any:
        """Round a number or an array to the precision of this floating-point field."""
        if self.scaling_factor is not None:
            return np.floor(np.float64(values) * self.scaling_factor + 0.5) / self.scaling_factor
        if self.type == "double":
            return np.float64(values)
        with np.errstate(over="ignore"):
            return np.float64(FLOAT_TYPES[self.type](values))

    def _check_integer_range(self, number: int) -> int:
        limit = 1 << (INTEGER_BITS[self.type] - 1)
        if not -limit <= number < limit:
            raise InvalidRequest(f"{number} is out of range")
        return number


def to_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def to_boolean(value: Any) -> int:
    if value is True or value == "true":
        return 1
    if value is False or value in ("false", ""):
        return 0
    raise InvalidRequest(f"[{value}] is not true or false")


def to_number(value: Any) -> int | float:
    """Integers stay integers, since a float would round those above 2^53."""
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            is_integer = isinstance(value, int) or (isinstance(value, str) and value.strip().lstrip("+-").isdigit())
            return int(value) if is_integer else number
    except TypeError, ValueError, OverflowError:
        pass
    raise InvalidRequest(f"[{value}] is not a number")
