"""The inputs and results of an experiment. `Engine` and `Client` share these types."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ..common import InvalidRequest, limits
from ..query import Json, Node, check_count, check_range
from ..query.parsing.values import parse_vector

MAX_K = 1_000
MAX_QUERIES = 200_000
MAX_GRADE = 1_000_000


class JudgedQuery(Node, frozen=True, kw_only=True, forbid_unknown_fields=True):
    text: str
    grades: dict[str, float] = {}  # by document id; above 0 is relevant
    id: str = ""  # defaults to the text
    label: str = ""  # a user-defined query category
    vector: bytes | None = None  # little-endian float32, for an index that has no model

    def __post_init__(self) -> None:
        check_count("characters in a query", len(self.text), limits.MAX_QUERY_CHARACTERS)
        for doc_id, grade in self.grades.items():
            if not abs(grade) <= MAX_GRADE:
                check_range(f"the grade of {doc_id}", grade, -MAX_GRADE, MAX_GRADE)


Judgments = Iterable[JudgedQuery | Json]
RankedIds = tuple[str, ...]


def parse_judged_queries(judgments: Judgments) -> list[JudgedQuery]:
    """Dicts have `JudgedQuery`'s keys, with the vector as a list of numbers."""
    queries = [
        judgment if isinstance(judgment, JudgedQuery) else _parse_judged_query(index, judgment)
        for index, judgment in enumerate(judgments)
    ]
    check_count("judged queries", len(queries), MAX_QUERIES)
    return queries


def get_scoring_depth(k: int, *, has_clicks: bool) -> int:
    """The number of hits that a metric at `k` reads. With clicks, it skips the products that were never shown."""
    return max(k, min(5 * k, MAX_K)) if has_clicks else k


def _parse_judged_query(index: int, query: Any) -> JudgedQuery:
    try:
        if isinstance(query, dict) and query.get("vector") is not None:
            query = query | {"vector": parse_vector(query["vector"])}
        return msgspec.convert(query, JudgedQuery)
    except (msgspec.ValidationError, InvalidRequest) as error:
        raise InvalidRequest(f"queries[{index}]: {error}") from None


class QueryEvaluation(Struct, frozen=True):
    id: str
    text: str
    ids: tuple[str, ...]  # the top hits, up to the requested count
    scores: tuple[float, ...]
    metrics: dict[str, float] = {}


class CurvePoint(Struct, frozen=True):
    """The mean over all queries, with its 95% interval."""

    alpha: float
    value: float
    low: float
    high: float


class NormalizationCurve(Struct, frozen=True):
    """One normalization: its values at alpha 0, 0.01, ... 1, and the best of them."""

    normalization: str
    best_alpha: float
    best_value: float
    values: tuple[float, ...]


class Comparison(Struct, frozen=True):
    """Two rankings of the same queries, with the paired 95% interval of their difference."""

    before: float
    after: float
    difference: float
    low: float
    high: float
    queries: int
    outcome: str  # "better", "worse" or "inconclusive"


class GroupAlpha(Struct, frozen=True):
    """The best alpha for one kind or label, fitted and scored on its own queries."""

    name: str
    queries: int
    best_alpha: float
    best_value: float
    shared_value: float  # at the alpha that is best for all queries


class SettingChange(Struct, frozen=True):
    name: str
    before: str
    after: str


class QueryChange(Struct, frozen=True):
    id: str
    text: str
    before: float
    after: float  # held out


class ClickSummary(Struct, frozen=True):
    """The click log, and the position bias that was estimated from it."""

    searches: int
    clicks: int
    queries: int  # distinct texts
    propensities: tuple[float, ...]  # how often positions 1, 2, ... are examined, relative to the first
    continuation: float  # the factor on a propensity below a clicked hit
    limitation: str  # why every outcome on this log is inconclusive, and what would help; otherwise empty


class Evaluation(Struct, frozen=True):
    queries: int
    unknown_ids: tuple[str, ...]  # judged, but not in the index
    warnings: tuple[str, ...]
    per_query: tuple[QueryEvaluation, ...]
    metrics: dict[str, float] = {}  # means, under names such as "ndcg@10"
    gain: Comparison | None = None  # in nDCG, over the baseline; with clicks and no baseline, over the default ranking
    losses: tuple[QueryChange, ...] = ()  # every query that lost in `gain`, the largest loss first
    clicks: ClickSummary | None = None


Baseline = Evaluation | Json | Sequence[QueryEvaluation | Json]


def parse_baseline(baseline: Baseline) -> list[QueryEvaluation]:
    """`baseline` is an evaluation or its `per_query`, as structs or in their JSON form."""
    per_query = baseline.per_query if isinstance(baseline, Evaluation) else baseline
    try:
        per_query = per_query.get("per_query") if isinstance(per_query, dict) else per_query
        return msgspec.convert(per_query, Annotated[list[QueryEvaluation], Meta(min_length=1)])
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"[baseline] needs the [per_query] list of an earlier evaluation: {error}") from None


class Tuning(Struct, frozen=True):
    """The curves cover all queries. Only the comparisons use held-out queries, so only they measure the tuning gain."""

    metric: str
    queries: int
    verdict: str
    gain: Comparison  # of `profile` over the present settings
    changes: tuple[SettingChange, ...]
    profile: Json  # for `save_profile`
    normalization: str  # the current one, which the next four fields describe; "rrf" under that method
    best_alpha: float
    plateau_low: float  # the range of alphas that are not significantly worse than the best
    plateau_high: float
    curve: tuple[CurvePoint, ...]
    tuned_curve: tuple[CurvePoint, ...]  # like `curve` and its plateau, but under the other settings of `profile`
    tuned_plateau_low: float
    tuned_plateau_high: float
    curves: tuple[NormalizationCurve, ...]
    kinds: tuple[GroupAlpha, ...]
    labels: tuple[GroupAlpha, ...]
    kinds_gain: Comparison  # of an alpha for each kind over one for all
    labels_gain: Comparison | None
    rules_effect: Comparison | None  # of the rules over none
    wins: tuple[QueryChange, ...]
    losses: tuple[QueryChange, ...]
    warnings: tuple[str, ...]
    baselines: dict[str, float] = {}  # bm25, dense, rrf, min_max, present, and no_rules if there are rules
    clicks: ClickSummary | None = None


class Training(Struct, frozen=True):
    """Every comparison is on held-out queries."""

    metric: str
    queries: int
    groups: int  # of near-duplicate queries, each of which is in one fold
    verdict: str
    gain: Comparison  # of the trained models over the present settings
    kept: tuple[str, ...]  # "query_adapter" and "ranker", if they won
    profile: Json  # for `save_profile`; the present settings unless the outcome is "better"
    adapter_gain: Comparison | None  # over no trained model; None if none was trained
    ranker_gain: Comparison | None  # over the adapter if that won, and otherwise over no trained model
    wins: tuple[QueryChange, ...]
    losses: tuple[QueryChange, ...]
    warnings: tuple[str, ...]
    importances: dict[str, float] = {}  # each feature's share of the kept ranker's split gain
    clicks: ClickSummary | None = None
