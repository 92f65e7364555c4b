"""The functions of function_score, each over a whole array of documents."""

from typing import Literal, NoReturn

import numpy as np
from msgspec import Struct

from ...common import InvalidRequest
from ...common.decay import compute_decay
from ...common.geo_distance import compute_haversine_distances
from ...index.columns import Column, DocIds, Mask
from ...index.snapshot import Snapshot
from ...painless import compile_script
from ...query.queries import Modifier, MultiValueMode, Point, Script
from ...retrievers import Scores, round_scores, shorten_cache_key
from .function_cache import get_or_compute_values

# Each modifier is `function(value + shift)`, as (shift, function).
_MODIFIERS: dict[Modifier, tuple[int, np.ufunc]] = {
    "none": (0, np.positive),
    "log": (0, np.log10),
    "log1p": (1, np.log10),
    "log2p": (2, np.log10),
    "ln": (0, np.log),
    "ln1p": (0, np.log1p),
    "ln2p": (1, np.log1p),
    "square": (0, np.square),
    "sqrt": (0, np.sqrt),
    "reciprocal": (0, np.reciprocal),
}


class ScoreFunction(Struct, frozen=True):
    """`__str__` names the function in errors and explanations. Callers suppress NumPy warnings."""

    def compute_values(self, snapshot: Snapshot, docs: DocIds, scores: Scores | None) -> Scores:
        """Return a new array. `scores` are the query's scores, and are required if `reads_score`."""
        raise NotImplementedError

    @property
    def reads_score(self) -> bool:
        return False

    @property
    def is_cacheable(self) -> bool:
        """Whether the enclosing stage may cache its factors."""
        return True

    def validate_values(self, values: Scores, snapshot: Snapshot, docs: DocIds) -> Scores:
        if len(values) and not values[values.argmin()] >= 0:  # argmin also finds NaN, and has less overhead than min
            is_invalid = ~(values >= 0)
            self.raise_error(
                f"gives {values[is_invalid][0]}, and a score must be a number of at least 0", snapshot, docs, is_invalid
            )
        return values

    def raise_error(self, message: str, snapshot: Snapshot, docs: DocIds, is_invalid: Mask) -> NoReturn:
        raise InvalidRequest(f"for document [{snapshot.get_id(int(docs[is_invalid][0]))}], {self} {message}")


class FieldValueFactorFunction(ScoreFunction, frozen=True):
    field: str
    factor: float
    modifier: Modifier
    missing: float | None

    def compute_values(self, snapshot: Snapshot, docs: DocIds, scores: Scores | None) -> Scores:
        missing = np.nan if self.missing is None else self.missing
        if self.field in snapshot.field_types:
            column, rows = snapshot.locate_values(self.field, docs)
            values = column.get_doubles(rows, missing)
        else:
            values = np.full(len(docs), missing)
        if self.missing is None and (is_missing := np.isnan(values)).any():
            self.raise_error("has no value; give it a [missing] value or a [filter]", snapshot, docs, is_missing)
        shift, modify = _MODIFIERS[self.modifier]
        if self.factor != 1:
            values *= self.factor
        if shift:
            values += shift
        return self.validate_values(modify(values, values), snapshot, docs)

    def __str__(self) -> str:
        return f"field_value_factor {self.modifier}({self.factor:g} × [{self.field}])"


class DecayFunction(ScoreFunction, frozen=True):
    """Dates are in milliseconds, and distances in metres."""

    curve: Literal["gauss", "exp", "linear"]
    field: str
    origin: float | Point
    scale: float
    offset: float
    decay: float
    mode: MultiValueMode
    missing: float | Point | None

    def compute_values(self, snapshot: Snapshot, docs: DocIds, scores: Scores | None) -> Scores:
        column, rows = snapshot.locate_values(self.field, docs)
        default_value = self.origin if self.missing is None else self.missing
        if column.is_single_valued and not isinstance(default_value, tuple):
            distances = self._compute_distances(column.get_doubles(rows, default_value))
        else:
            distances, present = self._compute_doc_distances(column, rows)
            distances[~present] = self._compute_distances(np.array([default_value], np.float64))
        return compute_decay(self.curve, distances, self.scale, self.decay)

    def _compute_doc_distances(self, column: Column, rows: DocIds) -> tuple[Scores, Mask]:
        if column.is_single_valued:
            points, present = column.get_first_values(rows)
            return self._compute_distances(points), present
        doc_values = column.take_docs(rows)
        return doc_values.reduce_values(
            self._compute_distances(doc_values.values.astype(np.float64)), self.mode
        ), doc_values.has_value

    def _compute_distances(self, values: Scores) -> Scores:
        """Overwrites `values`."""
        if isinstance(self.origin, tuple):
            distances = compute_haversine_distances(values, self.origin)
        else:
            distances = np.abs(np.subtract(values, self.origin, values), values)
        return np.maximum(distances - self.offset, 0) if self.offset else distances

    def __str__(self) -> str:
        return (
            f"{self.curve} decay on [{self.field}], origin {self.origin}, scale {self.scale:g}, offset {self.offset:g}"
        )


class RandomScoreFunction(ScoreFunction, frozen=True):
    """A hash of the seed and a field's value, so the same on every page, replica and restart."""

    seed: int
    field: str | None  # None for the document id

    def compute_values(self, snapshot: Snapshot, docs: DocIds, scores: Scores | None) -> Scores:
        bits = (
            snapshot.id_hashes[docs] if self.field is None else snapshot.get_column(self.field).hash_first_values(docs)
        ) ^ self.seed
        # The finalizer of SplitMix64.
        bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
        bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
        return ((bits ^ (bits >> 31)) >> 40) / 2**24

    def __str__(self) -> str:
        return f"random_score by [{self.field or '_id'}]"


class ScriptScoreFunction(ScoreFunction, frozen=True):
    script: Script

    def compute_values(self, snapshot: Snapshot, docs: DocIds, scores: Scores | None) -> Scores:
        script, params = compile_script(self.script.source), self.script.params
        query_scores = round_scores(scores) if scores is not None and script.reads_score else None
        if not script.is_cacheable:
            return self.validate_values(script.evaluate_docs(snapshot, docs, params, query_scores), snapshot, docs)

        def compute_factors(subset: DocIds) -> Scores:
            return script.evaluate_docs(
                snapshot, subset, params, None if query_scores is None else np.ones(len(subset))
            )

        values = get_or_compute_values(snapshot, shorten_cache_key(repr(self)), docs, compute_factors, is_cheap=False)
        return self.validate_values(
            values if query_scores is None else np.multiply(values, query_scores, values), snapshot, docs
        )

    @property
    def reads_score(self) -> bool:
        return compile_script(self.script.source).reads_score

    @property
    def is_cacheable(self) -> bool:
        """A script can read the score or the clock. One that does not is cached by `compute_values`."""
        return False

    def __str__(self) -> str:
        source = " ".join(self.script.source.split())
        return f"script [{source if len(source) <= 80 else source[:79] + '…'}]"
