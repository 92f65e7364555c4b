"""Runs a search under the index's running experiment. Assignment is a hash, so all processes agree with no state."""

from functools import lru_cache

from msgspec.structs import replace
from xxhash import xxh3_128_intdigest

from ..common import encode_json
from ..index.schema import Schema
from ..query import SearchResponse
from ..query.experiments import OnlineExperiment
from ..query.profiles import RankingProfile, normalize_query_text
from ..query.request import SearchRequest
from ..query.summary import summarize_query
from .binding.context import BindContext
from .hybrid.outer_clauses import unwrap_hybrid_query
from .interleaving import Draft, interleave_rankings, label_hits
from .model_provider import ModelProvider
from .phases import build_ranking, search, search_with_ranking
from .ranking import Ranking
from .shards import ShardExecutor
from .stopwatch import Stopwatch


def serve_search(
    shards: ShardExecutor, request: SearchRequest, models: ModelProvider, *, runs_experiments: bool
) -> SearchResponse:
    """Like `search`, and the response names its ranking profile and its experiment."""
    name = shards.schema.running_experiment
    if name is None or not (runs_experiments and _is_eligible(request, experiment := shards.schema.experiments[name])):
        return _search_with_profile(shards, request, models)
    if experiment.method == "split":
        profile_name = experiment.profiles[_compute_seed(experiment, request.client_id) & 1]
        response = _search_with_profile(shards, replace(request, ranking_profile=profile_name), models)
    else:
        response = _search_interleaved(shards, request, models, experiment)
    response.experiment = name
    return response


def _is_eligible(request: SearchRequest, experiment: OnlineExperiment) -> bool:
    is_assignable = experiment.method == "interleave" or bool(request.client_id)
    is_hybrid = unwrap_hybrid_query(request.query)[1] is not None
    return request.log and request.ranking_profile is None and is_hybrid and is_assignable


def _search_with_profile(shards: ShardExecutor, request: SearchRequest, models: ModelProvider) -> SearchResponse:
    response = search(shards, request, models)
    if response.alpha is not None:  # the query was hybrid
        name = request.ranking_profile
        response.ranking_profile = shards.schema.default_profile if name is None else name or None
    return response


def _search_interleaved(
    shards: ShardExecutor, request: SearchRequest, models: ModelProvider, experiment: OnlineExperiment
) -> SearchResponse:
    summary = summarize_query(request.query)
    page_key = normalize_query_text(summary.text) or sorted(summary.terms.items())
    seed = _compute_seed(experiment, request.client_id or None, page_key)
    draft: Draft = {}

    def build_interleaved_ranking(stopwatch: Stopwatch) -> tuple[BindContext, Ranking]:
        profiles = _share_curations(shards.schema, experiment.profiles)
        (context, first), (_, second) = (
            build_ranking(shards, request, models, stopwatch, profile) for profile in profiles
        )
        ranking, team_assignments = interleave_rankings(context, request, (first, second), seed)
        draft.update(team_assignments)
        return context, ranking

    response = search_with_ranking(shards, request, build_interleaved_ranking)
    label_hits(response.hits, draft, experiment.profiles)
    return response


@lru_cache(32)
def _share_curations(schema: Schema, names: tuple[str, str]) -> list[RankingProfile]:
    """Otherwise one profile would show the products that the other hides."""
    profiles = [schema.profiles[name] for name in names]
    return [replace(profile, curations=profiles[0].curations + profiles[1].curations) for profile in profiles]


def _compute_seed(experiment: OnlineExperiment, *keys: object) -> int:
    """The start time makes each experiment's assignment independent of earlier ones."""
    return xxh3_128_intdigest(encode_json([experiment.started_at, *keys]))
