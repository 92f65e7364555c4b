"""Fits LambdaMART with LightGBM, and converts its trees to a `Ranker`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray

from ...common import check_deadline
from ...query import Json
from ...query.trained_models import RELATIVE_PREFIX, VALUE_MEASURE, Ranker, TreeArrays
from ...search.hybrid.ranker_features import FeatureMatrix
from ..metrics import Float64Array

WINDOW = 30

_TREE_COUNT = 200
_TREE_DEPTH = 5
_GRADE_LEVELS = 64  # LightGBM takes integer labels, and a table of their gains
_PARAMETERS = {
    "objective": "lambdarank",
    "metric": "None",
    "label_gain": list(range(_GRADE_LEVELS)),
    "learning_rate": 0.06,
    "num_leaves": 15,
    "max_depth": _TREE_DEPTH,
    "feature_fraction": 0.5,
    "extra_trees": True,  # random thresholds, which overfit noisy grades less
    "min_data_in_leaf": 50,
    "max_bin": 63,
    "use_missing": False,
    "num_threads": 1,  # A server keeps its other cores for searches.
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
_MAX_FEATURE_VALUE = 1e30
# Relative to the window, these are constant or repeat the plain feature.
_UNUSED_FEATURES = frozenset(RELATIVE_PREFIX + name for name in ("rank", "query_words", "exact_code", "exact_title"))


class TrainingExample(NamedTuple):
    """The products of one query."""

    features: FeatureMatrix
    grades: Float64Array
    weight: float


class FittedRanker(NamedTuple):
    ranker: Ranker
    importances: dict[str, float]  # each feature's share of the split gain, the largest first


def fit_ranker(
    examples: Sequence[TrainingExample],
    feature_names: Sequence[str],
    fingerprint: str,
    *,
    requires_dense: bool,
    is_monotone: bool,
) -> FittedRanker | None:
    """Return None if the examples support no split. With `is_monotone`, a better match never lowers the prediction."""
    if not (examples := [example for example in examples if len(example.grades) and np.ptp(example.grades)]):
        return None
    columns = [column for column, name in enumerate(feature_names) if name not in _UNUSED_FEATURES]
    examples = [example._replace(features=example.features[:, columns]) for example in examples]
    booster = train_booster(examples, [is_monotone * _get_monotonicity(feature_names[column]) for column in columns])
    if not len(used := (gains := booster.feature_importance("gain")).nonzero()[0]):
        return None
    used_features: list[int] = used[np.argsort(-gains[used], kind="stable")].tolist()
    names = tuple(feature_names[columns[index]] for index in used_features)
    split_features, thresholds, leaf_values = convert_trees(booster, used_features)
    ranker = Ranker(
        features=names,
        window=WINDOW,
        depth=_TREE_DEPTH,
        split_features=split_features.astype("<u2").tobytes(),
        thresholds=thresholds.astype("<f4").tobytes(),
        leaf_values=leaf_values.astype("<f4").tobytes(),
        fingerprint=fingerprint,
        requires_dense=requires_dense,
    )
    return FittedRanker(ranker, dict(zip(names, (gains[used_features] / gains.sum()).tolist(), strict=True)))


def _get_monotonicity(feature_name: str) -> int:
    measure = feature_name.removeprefix(RELATIVE_PREFIX).partition(":")[0]
    return {"rank": -1, "query_words": 0, VALUE_MEASURE: 0}.get(measure, 1)


def train_booster(examples: Sequence[TrainingExample], monotone_constraints: list[int]) -> lightgbm.Booster:
    sizes = [len(example.grades) for example in examples]
    # nDCG does not depend on the scale of a query's grades.
    labels = [np.round(example.grades / example.grades.max() * (_GRADE_LEVELS - 1)) for example in examples]
    weights = np.array([example.weight for example in examples])
    dataset = lightgbm.Dataset(
        replace_missing_values(np.concatenate([example.features for example in examples])),
        np.concatenate(labels),
        weight=np.repeat(weights / weights.mean(), sizes),
        group=sizes,
    )
    parameters = _PARAMETERS | {"monotone_constraints": monotone_constraints}
    return lightgbm.train(parameters, dataset, _TREE_COUNT, callbacks=[lambda _: check_deadline()])


def replace_missing_values(features: FeatureMatrix) -> FeatureMatrix:
    """A missing value becomes the lowest, which is how `predict_trees` treats NaN."""
    return np.nan_to_num(features, nan=-_MAX_FEATURE_VALUE).clip(-_MAX_FEATURE_VALUE, _MAX_FEATURE_VALUE)


def convert_trees(booster: lightgbm.Booster, used_features: list[int]) -> TreeArrays:
    """Pad each tree to a perfect one. In the result, a split's feature is an index into `used_features`."""
    roots, leaf_count = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]], 2**_TREE_DEPTH
    split_features = np.zeros((len(roots), leaf_count - 1), np.uint16)
    thresholds, leaf_values = np.zeros(split_features.shape), np.zeros((len(roots), leaf_count), np.float32)
    for tree, root in enumerate(roots):
        nodes: list[Json] = [root]
        for index in range(leaf_count - 1):
            if "leaf_value" in (node := nodes[index]):
                nodes += node, node
            else:
                nodes += node["left_child"], node["right_child"]
                split_features[tree, index] = used_features.index(node["split_feature"])
                thresholds[tree, index] = node["threshold"]
        leaf_values[tree] = [node["leaf_value"] for node in nodes[leaf_count - 1 :]]
    return TreeArrays(split_features, _round_down(thresholds), leaf_values)


def _round_down(thresholds: Float64Array) -> NDArray[Any]:
    """Return the float32 thresholds that split float32 values exactly as `thresholds` do."""
    rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
