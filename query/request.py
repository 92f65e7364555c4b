"""A search request: the query, and what to collect from its matches."""

from collections.abc import Iterable, Iterator
from typing import Literal

from ..common import limits
from ..common.errors import InvalidRequest
from .hit_options import FieldRequest, Highlight, SourceFilter
from .node import Node, Scalar, check_count, check_range
from .queries import InnerHits, MatchAll, Query, Sort
from .suggesters import AnySuggester


class Facet(Node, frozen=True, kw_only=True):
    name: str
    facets: tuple[AnyFacet, ...] = ()  # computed within each bucket


class TermSelection(Node, frozen=True, kw_only=True):
    """The terms that match `pattern`, a regular expression in Lucene's syntax, or else those in `values`."""

    pattern: str | None = None
    values: tuple[Scalar, ...] = ()

    def __post_init__(self) -> None:
        check_count("characters in a regular expression", len(self.pattern or ""), limits.MAX_PATTERN_CHARACTERS)
        if self.pattern is not None and self.values:
            raise InvalidRequest("[pattern] and [values] cannot be used together; give one of them")


class TermsFacet(Facet, frozen=True, kw_only=True):
    field: str
    size: int = 10
    min_doc_count: int = 1
    order_by: Literal["_count", "_key"] = "_count"
    order: Literal["asc", "desc"] = "desc"
    missing: Scalar | None = None
    include: TermSelection | None = None
    exclude: TermSelection | None = None

    def __post_init__(self) -> None:
        check_range(f"aggs.{self.name}.size", self.size, 1)  # the budget limits the buckets that exist
        check_range(f"aggs.{self.name}.min_doc_count", self.min_doc_count)


class Band(Node, frozen=True, kw_only=True):
    """`from_` is included and `to` is not."""

    from_: Scalar | None = None
    to: Scalar | None = None
    key: str | None = None


class RangeFacet(Facet, frozen=True, kw_only=True):
    field: str
    ranges: tuple[Band, ...]
    keyed: bool = False


class HistogramFacet(Facet, frozen=True, kw_only=True):
    field: str
    interval: float
    offset: float = 0.0
    min_doc_count: int = 0
    missing: Scalar | None = None

    def __post_init__(self) -> None:
        check_range(f"aggs.{self.name}.interval", self.interval, 1e-300)
        check_range(f"aggs.{self.name}.min_doc_count", self.min_doc_count)


class StatsFacet(Facet, frozen=True, kw_only=True):
    """`stats`, or with `only`, the aggregation of that name."""

    field: str
    only: Literal["min", "max", "avg", "sum", "value_count"] | None = None
    missing: Scalar | None = None


class ExtendedStatsFacet(Facet, frozen=True, kw_only=True):
    field: str
    sigma: float = 2.0  # the distance of the bounds from the mean, in standard deviations
    missing: Scalar | None = None

    def __post_init__(self) -> None:
        check_range(f"aggs.{self.name}.sigma", self.sigma)


class CardinalityFacet(Facet, frozen=True, kw_only=True):
    field: str
    missing: Scalar | None = None


class TopHitsFacet(Facet, frozen=True, kw_only=True):
    hits: InnerHits = InnerHits()


class NestedFacet(Facet, frozen=True, kw_only=True):
    path: str


class ReverseNestedFacet(Facet, frozen=True, kw_only=True):
    path: str = ""  # the root documents


class FilterFacet(Facet, frozen=True, kw_only=True):
    filter: Query


MetricFacet = StatsFacet | ExtendedStatsFacet | CardinalityFacet | TopHitsFacet
SingleBucketFacet = FilterFacet | NestedFacet | ReverseNestedFacet
AnyFacet = TermsFacet | RangeFacet | HistogramFacet | MetricFacet | SingleBucketFacet


def iter_facets(facets: Iterable[AnyFacet]) -> Iterator[AnyFacet]:
    """Yield `facets`, and those inside them at any depth."""
    for facet in facets:
        yield facet
        yield from iter_facets(facet.facets)


class NamedQuery(Node, frozen=True, kw_only=True):
    """A clause with a `_name`. Each hit that matches `query` has `name` in its `matched_queries`."""

    name: str
    query: Query


class SearchRequest(Node, frozen=True, kw_only=True):
    query: Query = MatchAll()
    from_: int = 0
    size: int = 10
    min_score: float | None = None
    post_filter: Query | None = None
    sort: tuple[Sort, ...] = ()
    search_after: tuple[Scalar | None, ...] = ()
    track_scores: bool = False
    collapse: str | None = None  # a field
    collapse_inner_hits: tuple[InnerHits, ...] = ()
    facets: tuple[AnyFacet, ...] = ()
    highlight: Highlight | None = None
    source: SourceFilter = SourceFilter()
    ranking_profile: str | None = None  # None takes the index's default profile, and "" takes none
    search_type: Literal["dfs_query_then_fetch", "query_then_fetch"] = "dfs_query_then_fetch"
    allow_partial_search_results: bool = False  # skip unreachable shards
    breakdown: bool = False  # each hybrid hit's raw, normalized and fused scores
    explain: bool = False
    profile: bool = False
    timeout: str | None = None  # such as "200ms"
    fields: tuple[FieldRequest, ...] = ()
    docvalue_fields: tuple[FieldRequest, ...] = ()
    stored_fields: tuple[str, ...] = ()
    suggest: tuple[AnySuggester, ...] = ()
    named_queries: tuple[NamedQuery, ...] = ()
    client_id: str | None = None  # who searched, for the query log and experiments
    log: bool = True  # False keeps the search out of the query log and out of experiments

    def __post_init__(self) -> None:
        check_range("from", self.from_)
        check_range("size", self.size)
        check_count("characters in [client_id]", len(self.client_id or ""), limits.MAX_NAME_CHARACTERS)
        check_count("criteria in [sort]", len(self.sort), limits.MAX_SORT_FIELDS)
        if self.collapse_inner_hits and not (self.collapse and all(hits.name for hits in self.collapse_inner_hits)):
            raise InvalidRequest("[collapse.inner_hits] needs [collapse.field], and a [name] for each entry")
        if self.fields or self.docvalue_fields or self.stored_fields:
            field_count = len(self.fields) + len(self.docvalue_fields) + len(self.stored_fields)
            check_count("names in [fields], [docvalue_fields] and [stored_fields]", field_count, limits.MAX_FIELDS)
        if self.suggest:
            check_count("suggesters", len(self.suggest), limits.MAX_SUGGESTERS)
            if len({suggester.name for suggester in self.suggest}) < len(self.suggest):
                raise InvalidRequest("two suggesters in [suggest] have the same name")
        if self.from_ + self.size > limits.MAX_RESULT_WINDOW:
            raise InvalidRequest(
                f"[from] + [size] is {self.from_ + self.size:,}, but may be at most {limits.MAX_RESULT_WINDOW:,}; "
                "use [search_after] for deeper pages"
            )
        if self.search_after and self.from_:
            raise InvalidRequest("[from] must be 0 when [search_after] is used")
        if self.search_after and len(self.search_after) != len(self.sort):
            raise InvalidRequest(f"[search_after] has {len(self.search_after)} values but [sort] has {len(self.sort)}")
