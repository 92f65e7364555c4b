"""Describes an index to the lab page, and compares the lexical, dense and final rankings of one query."""

from html import unescape
from typing import Any, get_args

import msgspec
import orjson

from ...common import InvalidRequest
from ...index.documents.flatten import flatten_cell, flatten_documents
from ...index.schema import Schema, to_text
from ...query import Hit, Json, SearchResponse
from ...query.parsing import to_json
from ...query.queries import Normalization
from ...search.hybrid.settings import ResolvedSettings, resolve_profile
from ...search.shards import ShardExecutor
from ...tuning.tunable_parameters import TunableRules
from ..http.endpoint import Request
from .controls import Controls, parse_body
from .facets import FacetSelection
from .layout import SAMPLE_REQUEST, Layout, infer_layout
from .rules import build_example_rules, locate_error

_HIGHLIGHT_DELIMITER = "<>"  # document text is HTML-escaped, so it cannot contain this
_MAX_TITLE_LENGTH = 200
_MAX_SNIPPET_LENGTH = 110
_MAX_DETAIL_LENGTH = 60


class SearchBody(Controls, frozen=True, kw_only=True):
    text: str
    layout: Layout = Layout()
    selected_values: dict[str, list[str]] = {}  # facet values, by field
    facet_sizes: dict[str, int] = {}  # the number of values to list, by field
    size: int = 10


def describe_index(request: Request) -> Json:
    schema, supports_dense = request.engine.read_index(request.index, _get_schema_and_dense_support)
    sample = [hit.source for hit in request.engine.search(request.index, SAMPLE_REQUEST).hits]
    profiles = []
    for name in ("", *schema.profiles):
        profile = resolve_profile(schema, name)
        settings = ResolvedSettings.from_layers(schema.defaults, profile.settings)
        normalization = "rrf" if settings.method == "rrf" else settings.normalization
        stored_rules = schema.definition["profiles"][name].get("rules") if name else None
        rules = None if stored_rules is None else orjson.dumps(stored_rules, option=orjson.OPT_INDENT_2).decode()
        profiles.append({"name": name, "normalization": normalization, "rules": rules})
    return {
        "layout": msgspec.to_builtins(infer_layout(schema, sample)),
        "supports_dense": supports_dense,
        "is_query_log_enabled": request.engine.query_logs.is_enabled,
        "normalizations": [*get_args(Normalization), "rrf"],
        "profiles": profiles,
        "default_profile": schema.default_profile or "",
        "example_rules": build_example_rules(schema),
    }


def compare_rankings(request: Request) -> Json:
    comparison = _Comparison(request, parse_body(request, SearchBody))
    try:
        final, rules_error = comparison.search_final(comparison.body.parse_rules()), None
    except InvalidRequest as error:
        final = comparison.search_final(None)  # If this fails too, the rules were not the cause.
        rules_error = locate_error(comparison.body.rules, error, comparison.search_final)
    return {
        "lexical": comparison.format_column(comparison.search_retriever(0)),
        "dense": comparison.format_column(
            comparison.search_retriever(1) if comparison.supports_dense else SearchResponse(0, [])
        ),
        "final": comparison.format_column(final),
        "facets": comparison.selection.format_facets(final.aggregations),
        "rules_error": rules_error,
    }


def _get_schema_and_dense_support(shards: ShardExecutor) -> tuple[Schema, bool]:
    embedding = shards.schema.embedding
    return shards.schema, bool(embedding and embedding.model and shards.has_vectors)


class _Comparison:
    def __init__(self, request: Request, body: SearchBody) -> None:
        self._request, self.body = request, body
        self._schema, self.supports_dense = request.engine.read_index(request.index, _get_schema_and_dense_support)
        self.selection = FacetSelection(body.layout.facets, body.selected_values, body.facet_sizes)

    def search_final(self, rules: Any) -> SearchResponse:
        """Each tunable parameter of `rules` takes its starting value."""
        if rules is not None:
            tunable = TunableRules(rules)
            rules = tunable.substitute_values([parameter.initial_value for parameter in tunable.parameters.values()])
        settings = self.body.get_settings() | ({} if self.supports_dense else {"alpha": 0})
        return self._execute_search(settings, self.body.profile, rules=rules, aggs=self.selection.build_aggregations())

    def search_retriever(self, alpha: float) -> SearchResponse:
        """Use the profile's retrieval settings, but not its rules, pins or reranking."""
        settings = to_json(resolve_profile(self._schema, self.body.profile).settings)
        settings.pop("rerank", None)
        return self._execute_search(settings | self.body.get_settings() | {"alpha": alpha, "exponent": 1}, "")

    def _execute_search(self, settings: Json, profile: str, **keys: Any) -> SearchResponse:
        body, request = self.body, self._request
        sizes = {body.layout.title: _MAX_TITLE_LENGTH, body.layout.snippet: _MAX_SNIPPET_LENGTH}
        fields = {path: {"fragment_size": size, "no_match_size": size} for path, size in sizes.items() if path}
        if fields:
            keys["highlight"] = {
                "fields": fields,
                "number_of_fragments": 1,
                "pre_tags": _HIGHLIGHT_DELIMITER,
                "post_tags": _HIGHLIGHT_DELIMITER,
            }
        keys |= {"size": body.size, "post_filter": self.selection.build_filter(), "ranking_profile": profile}
        return request.engine.search(request.index, body.text, breakdown=True, log=False, **settings, **keys)

    def format_column(self, response: SearchResponse) -> Json:
        return {
            "total": response.total,
            "alpha": response.alpha,
            "corrected_text": response.corrected_text,
            "constraints": list(map(str, response.constraints)),
            "hits": [self._format_card(hit, response.alpha or 0) for hit in response.hits],
        }

    def _format_card(self, hit: Hit, alpha: float) -> Json:
        layout, cells = self.body.layout, flatten_documents(self._schema, [hit.source])
        details = {path: ", ".join(map(to_text, flatten_cell(cells.get(path)))) for path in layout.details}
        return {
            "id": hit.id,
            "title": _split_highlight(hit, layout.title) or [hit.id],
            "snippet": _split_highlight(hit, layout.snippet),
            "details": [(path, value[:_MAX_DETAIL_LENGTH]) for path, value in details.items() if value],
            "pinned": hit.pinned,
            "score": hit.score,
            "breakdown": msgspec.to_builtins(hit.breakdown),
            "parts": _decompose_score(hit, alpha),
        }


def _split_highlight(hit: Hit, path: str | None) -> list[str]:
    """Return plain-text pieces; those at odd indices are highlighted."""
    fragments = (hit.highlight or {}).get(path or "")
    return [unescape(piece) for piece in fragments[0].split(_HIGHLIGHT_DELIMITER)] if fragments else []


def _decompose_score(hit: Hit, alpha: float) -> dict[str, float]:
    """The parts sum to the score. The fused score is split in the proportions of the blend, before the exponent."""
    breakdown, score = hit.breakdown, hit.score or 0.0
    if breakdown is None:
        return {"lexical": 0.0, "dense": 0.0, "rules": score}
    lexical, dense = (1 - alpha) * breakdown.lexical, alpha * breakdown.dense
    lexical_fraction = lexical / (lexical + dense) if lexical else 0.0
    return {
        "lexical": lexical_fraction * breakdown.fused,
        "dense": (1 - lexical_fraction) * breakdown.fused,
        "rules": score - breakdown.fused,
    }
