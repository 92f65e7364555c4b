"""The trained parts of a ranking profile. They are flat little-endian arrays, which JSON holds in base64."""

import math
import struct
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ..common import InvalidRequest, format_suggestion, limits
from .node import Node, check_count, check_range

if TYPE_CHECKING:  # a client validates these nodes too, and may not have NumPy
    import numpy as np
    from numpy.typing import NDArray

SCORE_FEATURES = ("bm25", "cosine", "lexical", "dense", "fused")  # in the order of `Breakdown`
SIGNAL_FEATURES = ("trigrams", "typed_form", "word_order", "title_start", "title_coverage", "exact_title")
BASE_FEATURES = (*SCORE_FEATURES, *SIGNAL_FEATURES, "coverage", "exact_code", "rank", "query_words")
TEXT_FIELD_MEASURES = ("bm25", "coverage")  # as in "bm25:title"
VALUE_MEASURE = "value"  # as in "value:price"
RELATIVE_PREFIX = "relative_"  # before any feature: divided by its largest magnitude in the window

# Of magnitudes below 128. Every schema change validates the adapters again, and unpacking one takes milliseconds.
_SMALL_FLOAT16_HIGH_BYTES = bytes(byte for byte in range(256) if byte & 0x7F < 0x58)


class TreeArrays(NamedTuple):
    """Perfect binary trees, one per row. The children of split i are 2i + 1 and 2i + 2, so no tree can have a cycle."""

    split_features: NDArray[np.uint16]
    thresholds: NDArray[np.float32]  # a larger value goes to the second child
    leaf_values: NDArray[np.float32]


class Ranker(Node, frozen=True, kw_only=True, dict=True):
    """An ensemble of regression trees that reorders the top `window` fused matches."""

    features: tuple[str, ...]
    window: int
    depth: int
    split_features: bytes
    thresholds: bytes
    leaf_values: bytes
    fingerprint: str = ""  # of the embedding model; empty if the index has none
    requires_dense: bool = False  # whether the dense retriever ran in training

    def __post_init__(self) -> None:
        check_range("window", self.window, 2, limits.MAX_RERANK_WINDOW)
        check_range("depth", self.depth, 1, limits.MAX_TREE_DEPTH)
        check_count("[features]", len(self.features), limits.MAX_RANKER_FEATURES)
        for name in self.features:
            _check_feature_name(name)
        check_count("trees in a ranker", self._tree_count, limits.MAX_TREES)
        split_shape, leaf_shape = (self._tree_count, 2**self.depth - 1), (self._tree_count, 2**self.depth)
        if (max_index := max(_unpack_values(self, "split_features", "H", *split_shape))) >= len(self.features):
            raise InvalidRequest(
                f"[split_features] has the index {max_index}, but there are {len(self.features)} [features]"
            )
        thresholds = _unpack_values(self, "thresholds", "f", *split_shape)
        if not math.isfinite(sum(thresholds) + sum(_unpack_values(self, "leaf_values", "f", *leaf_shape))):
            raise InvalidRequest("[thresholds] and [leaf_values] must be finite")

    @cached_property
    def trees(self) -> TreeArrays:
        return TreeArrays(
            _view_as_array(self.split_features, "<u2", self._tree_count),
            _view_as_array(self.thresholds, "<f4", self._tree_count),
            _view_as_array(self.leaf_values, "<f4", self._tree_count),
        )

    @property
    def _tree_count(self) -> int:
        return max(len(self.leaf_values) // (4 * 2**self.depth), 1)

    @cached_property
    def text_fields(self) -> tuple[str, ...]:
        return self._find_fields(TEXT_FIELD_MEASURES)

    @cached_property
    def value_fields(self) -> tuple[str, ...]:
        return self._find_fields((VALUE_MEASURE,))

    def _find_fields(self, measures: tuple[str, ...]) -> tuple[str, ...]:
        parts = (name.removeprefix(RELATIVE_PREFIX).partition(":") for name in self.features)
        return tuple(dict.fromkeys(field for measure, _, field in parts if field and measure in measures))


class QueryAdapter(Node, frozen=True, kw_only=True, dict=True):
    """Maps the query vector q to normalize(q + q · down · upᵀ). Both matrices are float16, `dimensions` × `rank`."""

    dimensions: int
    rank: int
    down: bytes
    up: bytes
    fingerprint: str

    def __post_init__(self) -> None:
        check_range("dimensions", self.dimensions, 1, limits.MAX_DIMENSIONS)
        check_range("rank", self.rank, 1, limits.MAX_ADAPTER_RANK)
        for name in ("down", "up"):
            _check_size(self, name, "e", self.dimensions, self.rank)
            if getattr(self, name)[1::2].translate(None, _SMALL_FLOAT16_HIGH_BYTES):
                raise InvalidRequest(f"[{name}] must have finite values between -128 and 128")

    def adapt_vector(self, vector: NDArray[np.float32]) -> NDArray[np.float32]:
        down, up = self._matrices
        adapted = vector + up @ (vector @ down)
        return (adapted / norm).astype(vector.dtype) if (norm := math.sqrt(adapted @ adapted)) else vector

    @cached_property
    def _matrices(self) -> tuple[NDArray[np.float32], ...]:
        return tuple(_view_as_array(packed, "<f2", self.dimensions).astype("f4") for packed in (self.down, self.up))


def _unpack_values(node: Node, name: str, type_code: str, row_count: int, column_count: int) -> tuple[Any, ...]:
    return _check_size(node, name, type_code, row_count, column_count).unpack(getattr(node, name))


def _check_size(node: Node, name: str, type_code: str, row_count: int, column_count: int) -> struct.Struct:
    packed, layout = getattr(node, name), struct.Struct(f"<{row_count * column_count}{type_code}")
    if len(packed) != layout.size:
        raise InvalidRequest(
            f"[{name}] has {len(packed):,} bytes, but {row_count:,} × {column_count:,} values take {layout.size:,}"
        )
    return layout


def _view_as_array(packed: bytes, dtype: str, row_count: int) -> NDArray[Any]:
    import numpy as np

    return np.frombuffer(packed, dtype).reshape(row_count, -1)


def _check_feature_name(name: str) -> None:
    measure, separator, field = name.removeprefix(RELATIVE_PREFIX).partition(":")
    if not (field and measure in (*TEXT_FIELD_MEASURES, VALUE_MEASURE) if separator else measure in BASE_FEATURES):
        raise InvalidRequest(f"unknown ranker feature [{name:.100}]{format_suggestion(name[:100], BASE_FEATURES)}")
