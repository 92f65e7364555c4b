"""Category pages: searches with filters but no text, to which a ranking profile's rules and curations apply.

They run as hybrid queries in which every match has the fused score 1.
"""

from msgspec.structs import replace

from ..common import InvalidRequest
from ..query import queries
from ..query.profiles import Curation, RankingProfile
from ..query.queries import Hybrid, Query
from ..query.summary import summarize_query

_FILTER_TYPES = (
    queries.MatchAll,
    queries.Term,
    queries.Terms,
    queries.Ids,
    queries.Range,
    queries.Exists,
    queries.GeoDistance,
    queries.ConstantScore,
)


def convert_filter_to_hybrid(query: Query) -> Query:
    """For a query with no `hybrid` whose request names a ranking profile."""
    if isinstance(query, queries.FunctionScore | queries.ScriptScore):
        return replace(query, query=convert_filter_to_hybrid(query.query))
    if not _is_filter(query):
        raise InvalidRequest("[ranking_profile] applies only to a [hybrid] query, or to a query with only filters")
    return Hybrid(filter=(query,))


def prepare_category_page(query: Query, hybrid: Hybrid, profile: RankingProfile) -> tuple[Hybrid, RankingProfile]:
    """`hybrid` is inside `query`. The profile that is returned has the page's curation under the empty text."""
    terms = summarize_query(query).terms
    curations = [
        Curation(query="", pinned=curation.pinned, hidden=curation.hidden)
        for curation in profile.find_category_curations(terms)
    ]
    match_all = Hybrid(
        text="",
        lexical=queries.MatchAll(),
        filter=hybrid.filter,
        boost=hybrid.boost,
        alpha=0.0,
        method="blend",
        normalization="mean_max",
        min_relevance=0.0,
        rerank=queries.Rerank(window=0),
    )
    return match_all, RankingProfile(rules=profile.rules, curations=tuple(curations))


def _is_filter(query: Query) -> bool:
    if isinstance(query, queries.Bool):
        return not query.should and all(map(_is_filter, query.must))
    return isinstance(query, _FILTER_TYPES)
