"""Response types. `Engine` and `Client` return the same types."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct

from ..common.errors import AlphafuseError
from ..common.json_codec import decode_json
from .node import Scalar

Json = dict[str, Any]


class Explanation(Struct, frozen=True):
    """A node of a score's explanation. Any `operator` but "value" and "formula" reduces `details` to `value`."""

    value: float
    description: str
    operator: Literal["value", "formula", "sum", "product", "max", "min"] = "value"
    details: tuple[Explanation, ...] = ()


class Breakdown(Struct, frozen=True):
    """The components of a hybrid score. `fused` is the score before the rules are applied."""

    bm25: float
    cosine: float | None  # None if the dense retriever did not run, or the document has no vector
    lexical: float
    dense: float
    fused: float


class NestedPosition(Struct, frozen=True):
    """The object at index `offset` of `field`, a path relative to the enclosing document or object."""

    field: str
    offset: int


class Hit(Struct):
    id: str
    score: float | None  # None when sorting by fields alone
    source_json: bytes | None = None
    sort: tuple[Scalar | None, ...] = ()
    highlight: dict[str, list[str]] | None = None
    collapse_key: Scalar | None = None
    pinned: bool = False
    breakdown: Breakdown | None = None
    explanation: Explanation | None = None
    inner_hits: dict[str, HitList] | None = None
    nested: tuple[NestedPosition, ...] = ()  # of a nested object in the document `id`, outermost first
    ranking_profile: str | None = None  # in an interleaved search, the profile that this hit counts for, if either
    fields: dict[str, list[Any]] | None = None  # of `fields`, `docvalue_fields` and `stored_fields`
    matched_queries: tuple[str, ...] = ()  # the `_name` of each clause that the hit matches

    @property
    def source(self) -> Json:
        """The document, parsed on each use; empty if the request left it out."""
        return decode_json(self.source_json) if self.source_json else {}


class HitList(Struct):
    total: int
    hits: list[Hit]
    max_score: float | None = None


def iter_all_hits(hits: Iterable[Hit]) -> Iterator[Hit]:
    """Yield `hits`, and their inner hits at any depth."""
    for hit in hits:
        yield hit
        for hit_list in (hit.inner_hits or {}).values():
            yield from iter_all_hits(hit_list.hits)


class Constraint(Struct, frozen=True, omit_defaults=True):
    """A phrase of the query text that was applied as a range filter on `field`."""

    text: str
    field: str
    fallback_field: str | None = None  # filters the documents that have no positive value in `field`
    gt: float | None = None
    gte: float | None = None
    lt: float | None = None
    lte: float | None = None

    def __str__(self) -> str:
        bounds = {">": self.gt, "≥": self.gte, "<": self.lt, "≤": self.lte}
        conditions = [f"{symbol} {bound:,.15g}" for symbol, bound in bounds.items() if bound is not None]
        return f"{self.field} {' and '.join(conditions)}"


class SuggestOption(Struct, frozen=True):
    text: str
    score: float
    freq: int | None = None  # of a term: its document frequency
    highlighted: str | None = None  # of a phrase
    hit: Hit | None = None  # of a completion: its document


class SuggestEntry(Struct, frozen=True):
    """The options for one token of a suggester's text, or for all of it."""

    text: str
    offset: int
    length: int
    options: tuple[SuggestOption, ...] = ()


class SearchResponse(Struct):
    total: int
    hits: list[Hit]
    max_score: float | None = None
    took_ms: float = 0.0
    aggregations: Json = {}  # in Elasticsearch's shapes
    corrected_text: str | None = None  # the text that was searched for, if a typo was corrected
    alpha: float | None = None  # the alpha that a hybrid query ran at
    profile: dict[str, float] = {}  # milliseconds by stage; servers return it only on request
    shards: int = 1
    missing_shards: tuple[int, ...] = ()  # unreachable shards; only with allow_partial_search_results
    constraints: tuple[Constraint, ...] = ()  # the price phrases that became filters
    suggest: dict[str, list[SuggestEntry]] = {}  # by suggester name
    scroll_id: str | None = None
    query_id: str | None = None  # the id that events refer to; None if the search was not logged
    ranking_profile: str | None = None  # None if no profile applied, or two were interleaved
    experiment: str | None = None  # the online experiment that the search took part in


class AnalyzedToken(Struct, frozen=True):
    token: str
    position: int
    start_offset: int
    end_offset: int
    position_length: int = 1  # the positions that it spans in a token graph


class ShardInfo(Struct, frozen=True):
    documents: int
    nodes: tuple[str, ...] = ()  # on a cluster, the labels of its writer's node and then of its replicas'


class IndexInfo(Struct, frozen=True):
    name: str
    definition: Json
    documents: int
    vectors: int
    segments: int
    sequence: int
    disk_bytes: int
    synonyms: str  # in Solr's format
    profiles: dict[str, Json]
    default_profile: str | None
    shards: tuple[ShardInfo, ...] = ()
    aliases: tuple[str, ...] = ()


Outcome = Literal["created", "updated", "unchanged", "deleted", "not_found"]


class WriteResult(Struct):
    """All writes up to `sequence` are durable and visible to the next search. Values are summed over shards."""

    sequence: int
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    embedded: int = 0
    truncated: int = 0  # texts truncated to the model's window before embedding


class DeleteByQueryResult(Struct, frozen=True):
    total: int  # the matches
    deleted: int
    version_conflicts: int  # the matches that were not deleted, because a write changed them after the search


class ItemResult(Struct, frozen=True):
    """The result of one operation in a bulk write."""

    id: str
    outcome: Outcome | AlphafuseError
    version: int = 0


class CheckReport(Struct, frozen=True):
    documents: int
    segments: int
    damaged: tuple[str, ...]  # the corruption that was found and repaired from the store
