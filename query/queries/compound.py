"""The nodes that contain queries, and `Query`, the union of all queries."""

from typing import Literal

from ...common import InvalidRequest, limits
from ..hit_options import FieldRequest, Highlight, SourceFilter
from ..node import Node, Scalar, check_count, check_range
from .base import Boosted, Point
from .full_text import (
    Match,
    MatchBoolPrefix,
    MatchPhrase,
    MatchPhrasePrefix,
    MoreLikeThis,
    MultiMatch,
    SimpleQueryString,
)
from .hybrid_settings import HybridSettings
from .score_functions import (
    BoostMode,
    Decay,
    FieldValueFactor,
    MultiValueMode,
    RandomScore,
    ScoreMode,
    Script,
)
from .term_level import Exists, GeoDistance, Ids, MatchAll, MatchNone, Prefix, Range, Term, Terms, Wildcard


class Bool(Boosted, frozen=True, kw_only=True):
    must: tuple[Query, ...] = ()
    should: tuple[Query, ...] = ()
    filter: tuple[Query, ...] = ()
    must_not: tuple[Query, ...] = ()
    minimum_should_match: str | None = None


class DisMax(Boosted, frozen=True, kw_only=True):
    queries: tuple[Query, ...]
    tie_breaker: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("tie_breaker", self.tie_breaker, 0, 1)


class Boosting(Boosted, frozen=True, kw_only=True):
    positive: Query
    negative: Query
    negative_boost: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("negative_boost", self.negative_boost)


class ConstantScore(Boosted, frozen=True, kw_only=True):
    filter: Query


class Knn(Boosted, frozen=True, kw_only=True):
    """The `k` documents that pass `filter` and are nearest to `vector`, in the space of the vector `field`."""

    field: str
    vector: bytes  # little-endian float32
    k: int = 10
    num_candidates: int | None = None
    filter: tuple[Query, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("k", self.k, 1, limits.MAX_RETRIEVAL_DEPTH)
        check_range("num_candidates", self.num_candidates, 1, limits.MAX_RETRIEVAL_DEPTH)


class Rule(Node, frozen=True, kw_only=True):
    """One entry of `functions`: weight × function, for the documents that pass the filter."""

    function: FieldValueFactor | Decay | RandomScore | Script | None = None
    weight: float | None = None
    filter: Query | None = None

    def __post_init__(self) -> None:
        check_range("weight", self.weight)
        if self.function is None and self.weight is None:
            raise InvalidRequest("an entry of [functions] needs a function or a [weight]")


class FunctionScore(Boosted, frozen=True, kw_only=True):
    query: Query = MatchAll()
    functions: tuple[Rule, ...] = ()
    score_mode: ScoreMode = "multiply"
    boost_mode: BoostMode = "multiply"
    max_boost: float | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("max_boost", self.max_boost)


class ScriptScore(Boosted, frozen=True, kw_only=True):
    query: Query
    script: Script
    min_score: float | None = None


NestedScoreMode = Literal["avg", "sum", "max", "min", "none"]


class Nested(Boosted, frozen=True, kw_only=True):
    """Matches the documents that have an object at `path` which matches `query`."""

    path: str
    query: Query
    score_mode: NestedScoreMode = "avg"
    ignore_unmapped: bool = False
    inner_hits: InnerHits | None = None


class NestedSort(Node, frozen=True, kw_only=True):
    """Selects the objects at `path` that pass `filter`, and with `nested`, the objects inside those."""

    path: str
    filter: Query | None = None
    nested: NestedSort | None = None


class Sort(Node, frozen=True, kw_only=True):
    """By a field, by `_score`, by `_id`, by `_doc` (indexing order), or by a point field's distance from `origin`."""

    field: str
    order: Literal["asc", "desc"] | None = None  # desc for _score, otherwise asc
    mode: MultiValueMode | None = None
    missing: Scalar = "_last"  # "_last", "_first" or a value
    unmapped_type: str | None = None
    origin: Point | None = None
    unit: str = "m"
    nested: NestedSort | None = None


class InnerHits(Node, frozen=True, kw_only=True):
    """A page of the matching objects of a nested query, or of the matches in a collapsed group or a bucket."""

    name: str | None = None  # a nested query's default is its path
    from_: int = 0
    size: int = 3
    sort: tuple[Sort, ...] = ()
    track_scores: bool = False
    source: SourceFilter = SourceFilter()
    highlight: Highlight | None = None
    explain: bool = False
    fields: tuple[FieldRequest, ...] = ()
    docvalue_fields: tuple[FieldRequest, ...] = ()


class Hybrid(HybridSettings, frozen=True, kw_only=True):
    text: str | None = None
    vector: bytes | None = None  # little-endian float32
    like: str | None = None  # a document's id: find more like it
    lexical: Query | None = None
    filter: tuple[Query, ...] = ()
    boost: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("boost", self.boost)
        check_count("characters in [text]", len(self.text or ""), limits.MAX_QUERY_CHARACTERS)
        if self.is_category_page and not self.filter:
            raise InvalidRequest(
                "[hybrid] needs [text], [vector], [like] or [lexical], or for a category page [filter]"
            )

    @property
    def is_category_page(self) -> bool:
        return self.text is None and self.vector is None and self.like is None and self.lexical is None


Query = (
    MatchAll
    | MatchNone
    | Match
    | MatchPhrase
    | MatchPhrasePrefix
    | MatchBoolPrefix
    | MultiMatch
    | SimpleQueryString
    | Knn
    | MoreLikeThis
    | Term
    | Terms
    | Ids
    | Range
    | Exists
    | Prefix
    | Wildcard
    | GeoDistance
    | Bool
    | DisMax
    | Boosting
    | ConstantScore
    | FunctionScore
    | ScriptScore
    | Nested
    | Hybrid
)
