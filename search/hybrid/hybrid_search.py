"""One hybrid query, from the request to each shard's candidates."""

import threading
from collections.abc import Iterator

from msgspec.structs import replace

from ...common import InvalidRequest
from ...fusion.function_score.stages import ScoreStage
from ...index.columns import make_readonly
from ...index.snapshot import Snapshot
from ...index.vectors.validation import parse_unit_vector
from ...query import Constraint, queries
from ...query.profiles import RankingProfile
from ...retrievers import NO_FILTER, RequestFilter, ShardQuery
from ...retrievers.dense import Vector, compute_effort
from ..binding.context import BindContext
from ..binding.required_statistics import iter_document_lookups, iter_leaves, iter_query_statistics
from ..collecting.pins import NO_PINS, Pins
from ..model_provider import ModelProvider
from ..rewrite.constraints import build_constraint_filter, extract_constraints
from ..rewrite.curations import find_curation
from ..rewrite.more_like_this import get_like_document
from ..rewrite.negation import find_negations, resolve_negations
from ..rewrite.query_classifier import classify_query
from ..rewrite.rewriter import QueryRewriter, RewrittenQuery
from ..shards import PerShard, broadcast_value
from ..stopwatch import Stopwatch
from .candidates import Candidates
from .dense_retrieval import EMPTY_DENSE_RESULT, DenseQuery, DenseResult, Feedback, NearestDocs
from .floor import RelevanceFloor, Thresholds
from .lexical import LexicalQuery, resolve_search_fields
from .lexical_retrieval import EMPTY_LEXICAL_RESULT, LexicalResult
from .outer_clauses import OuterClauses, Wrapper, bind_wrappers
from .retrieval import RetrievalScope
from .settings import ResolvedSettings


class HybridSearch:
    def __init__(
        self,
        context: BindContext,
        wrappers: list[Wrapper],
        hybrid: queries.Hybrid,
        profile: RankingProfile,
        models: ModelProvider,
    ) -> None:
        self.context, self.hybrid, self.profile, self._models = context, hybrid, profile, models
        shards = self._shards = context.shards
        self.settings = ResolvedSettings.from_layers(context.schema.defaults, profile.settings, hybrid)
        # As with all settings, the request's rules override the profile's.
        if profile.rules is not None and all(isinstance(wrapper, queries.Bool) for wrapper in wrappers):
            wrappers = [*wrappers, profile.rules]
        self.like_document = None if hybrid.like is None else get_like_document(context, hybrid.like)
        self._rewritten_query: RewrittenQuery | None = None
        self._rewrite_lock = threading.Lock()
        self.curation = find_curation(context.schema, profile, hybrid.text)
        if constraints := self._apply_constraints():
            hybrid = self.hybrid
            self.curation = self.curation or find_curation(context.schema, profile, hybrid.text)
        self.constraints = constraints
        if hybrid.like is not None:
            wrappers = [*wrappers, _build_exclusion_query((hybrid.like,))]
        if self.curation is not None and self.curation.hidden:
            wrappers = [*wrappers, _build_exclusion_query(self.curation.hidden)]
        # The rewrite needs the filters, so they are bound first. Only full-text clauses in them need statistics.
        clauses = (*wrappers, hybrid)
        context.statistics.enqueue_queries(iter_query_statistics(context, iter_leaves(clauses)))
        self.outer_clauses = bind_wrappers(context, wrappers, hybrid)
        self.request_filter = shard_filter = _build_request_filter(self.outer_clauses)
        self.shard_outer_clauses = broadcast_value(self.outer_clauses)
        if not context.uses_global_statistics:  # each shard scores with its own clauses
            lookups = iter_document_lookups(iter_leaves(clauses))
            self.shard_outer_clauses = context.bind_for_scoring(lookups, bind_wrappers, wrappers, hybrid)
            shard_filter = shards.defer_on_shards(_build_request_filter, self.shard_outer_clauses)
        self._scope = shards.defer_on_shards(_build_scope, shards.snapshot, shard_filter)
        self._apply_negations()
        if profile.alpha_by_kind and hybrid.alpha is None and hybrid.text:
            context.statistics.enqueue_queries(self._iter_rewrite_lookups())  # they share the classifier's round trip
            kind = classify_query(context, hybrid.text, self.request_filter)
            self.settings = replace(self.settings, alpha=profile.alpha_by_kind.get(kind, self.settings.alpha))
        if not self.supports_dense:
            self.settings = replace(self.settings, alpha=0.0)
        self._request_vector = (
            None if hybrid.vector is None else parse_unit_vector(hybrid.vector, context.schema, "[vector]")
        )

    @property
    def has_floor(self) -> bool:
        """The floor is calibrated for the model's encoding of a text, so it says nothing about any other vector."""
        return self.settings.min_relevance > 0 and self._has_text_vector

    @property
    def supports_dense(self) -> bool:
        """False if the index has no vectors, or if constraints were all of the query."""
        hybrid = self.hybrid
        has_dense_query = not self.constraints or bool(hybrid.text or hybrid.vector or hybrid.like)
        return has_dense_query and self._shards.has_vectors

    @property
    def corrected_text(self) -> str | None:
        """None until a retriever has run."""
        return self._rewritten_query and self._rewritten_query.corrected_text

    def get_rewritten_query(self) -> RewrittenQuery:
        """Rewrite once, in the thread of the first retriever that needs it."""
        with self._rewrite_lock:
            if self._rewritten_query is None:
                self._rewritten_query = self.create_rewriter().rewrite_query(self.like_document)
            return self._rewritten_query

    def create_rewriter(self) -> QueryRewriter:
        context, settings = self.context, self.settings
        text, field_boosts = self.hybrid.text or "", resolve_search_fields(context, settings)
        return QueryRewriter(
            context,
            self.request_filter,
            text,
            field_boosts,
            typos=settings.typos,
            prefix=settings.prefix,
            partial_codes=settings.partial_codes,
        )

    def retrieve_lexical(self, query: LexicalQuery) -> LexicalResult:
        is_default_query, is_blended = self.hybrid.lexical is None, 0 < self.settings.alpha < 1
        gives_feedback = is_default_query and is_blended and self.settings.feedback > 0 and self._has_text_vector
        return LexicalResult.retrieve_top_docs(
            self._shards,
            self._scope,
            query,
            self.settings.depth,
            measures_coverage=gives_feedback or (self.has_floor and is_default_query),
            gives_feedback=gives_feedback,
        )

    def run_dense_retriever(self, stopwatch: Stopwatch) -> NearestDocs | None:
        """Return None if the query has no vector."""
        retriever_stopwatch, settings, nearest = stopwatch.create_child(), self.settings, None
        query = self._build_dense_query()
        retriever_stopwatch.end_stage("encode")
        if query is not None:
            has_lexical_query = self.hybrid.text or self.hybrid.lexical or self.hybrid.like
            effort = compute_effort(settings.alpha if has_lexical_query else 1, has_floor=self.has_floor)
            nearest = NearestDocs.search_shards(
                self._shards, self._scope, query, settings.depth, exact=settings.exact, effort=effort
            )
        retriever_stopwatch.end_stage("dense")
        return nearest

    def score_dense_hits(self, lexical: LexicalResult, nearest: NearestDocs | None) -> DenseResult:
        if nearest is None or self.settings.alpha == 0:
            return EMPTY_DENSE_RESULT
        if self.settings.alpha == 1 and not self.has_floor:
            lexical = EMPTY_LEXICAL_RESULT
        vector = lexical.hits.feedback_vector if self.settings.alpha < 1 else None
        feedback = None if vector is None else Feedback(self.settings.feedback, vector)
        return DenseResult.score_hits(self._shards, nearest, lexical.hits.top_docs, feedback, self.settings.depth)

    def build_candidates(self, lexical: LexicalResult, dense: DenseResult) -> PerShard[Candidates]:
        """With a floor, `lexical` must have run, even at alpha 1."""
        shards, floor = self._shards, self._build_floor(lexical, dense) if self.has_floor else None
        query, matches, lexical_hits, _ = lexical if self.settings.alpha < 1 else EMPTY_LEXICAL_RESULT
        return shards.defer_on_shards(
            Candidates, shards.snapshot, shards.shard_id, *query, matches, lexical_hits, dense, self.settings, floor
        )

    def resolve_pins(self) -> PerShard[Pins]:
        return (
            broadcast_value(NO_PINS)
            if self.curation is None
            else self._shards.defer_on_shards(_resolve_shard_pins, self._scope, self.curation.pinned)
        )

    @property
    def _has_text_vector(self) -> bool:
        """Whether the query vector is the model's encoding of the text. Any other is used as given."""
        return self.hybrid.vector is None and self.hybrid.like is None

    def _build_floor(self, lexical: LexicalResult, dense: DenseResult) -> PerShard[RelevanceFloor]:
        shards = self._shards
        thresholds = Thresholds.from_retrievers(
            self.settings.min_relevance,
            self.hybrid.text or "",
            lexical.hits.coverages,
            dense,
            is_corrected=self.hybrid.lexical is None and self.corrected_text is not None,
        )
        return shards.defer_on_shards(RelevanceFloor, shards.snapshot, lexical.coverage, lexical.matches, thresholds)

    def _apply_constraints(self) -> tuple[Constraint, ...]:
        """Move the price phrases of `hybrid.text` to `hybrid.filter`."""
        hybrid = self.hybrid
        if not (self.settings.constraints and hybrid.text and hybrid.lexical is None):
            return ()
        text, constraints = extract_constraints(self.context.schema, hybrid.text, self.settings.price_field)
        if constraints:
            filters = (*hybrid.filter, *(build_constraint_filter(self.context.schema, item) for item in constraints))
            lexical = None if text or hybrid.like or hybrid.vector else queries.MatchAll()
            self.hybrid = replace(hybrid, text=self._finish_text(text), filter=filters, lexical=lexical)
        return constraints

    def _apply_negations(self) -> None:
        """Remove the negations from `hybrid.text`, and demote what they negate, before any rule."""
        text = self.hybrid.text
        if not (self.settings.negation and text and self.hybrid.lexical is None and (matches := find_negations(text))):
            return
        if (vocabulary := self.create_rewriter().vocabulary).fields:
            text, stages = resolve_negations(text, matches, vocabulary)
            self.hybrid = replace(self.hybrid, text=self._finish_text(text))
            self.outer_clauses = _prepend_stages(self.outer_clauses, stages)
            self.shard_outer_clauses = self._shards.defer_on_shards(_prepend_stages, self.shard_outer_clauses, stages)

    def _finish_text(self, text: str) -> str:
        """Only `prefix` needs the final space that marks the last word as finished."""
        return text if self.settings.prefix else text.rstrip()

    def _iter_rewrite_lookups(self) -> Iterator[ShardQuery]:
        if self.hybrid.lexical is None:
            yield from self.create_rewriter().iter_lookups()

    def _build_dense_query(self) -> DenseQuery | None:
        if (vector := self._get_query_vector()) is None:
            return None
        adapter = self.profile.query_adapter if self._has_text_vector else None
        probes = (
            self._models.get_probes(self._shards, is_static=self.settings.static_encoder) if self.has_floor else None
        )
        vector = make_readonly(vector if adapter is None else adapter.adapt_vector(vector))
        return DenseQuery(vector, probes, adapter is not None)

    def _get_query_vector(self) -> Vector | None:
        if self._request_vector is not None:
            return self._request_vector
        if self.like_document is None:
            return self._encode_text()
        like_vector = self.like_document.vector
        text_vector = self._encode_text() if self.hybrid.text else None
        if like_vector is None or text_vector is None:
            return text_vector if like_vector is None else like_vector.copy()
        return parse_unit_vector(
            (like_vector + text_vector).tobytes(), self.context.schema, "the sum of [like] and [text]"
        )

    def _encode_text(self) -> Vector | None:
        embedding, text = self.context.schema.embedding, self.hybrid.text
        if text is None or embedding is None or embedding.model is None:
            cause = "there is no [text] to encode" if text is None else "this index has no model to encode [text] with"
            raise InvalidRequest(f"{cause}: give [hybrid.vector], or set [alpha] to 0")
        if not text.strip():
            return None  # its nearest neighbours would be arbitrary
        encode_query = self._models.get_query_encoder(self._shards, is_static=self.settings.static_encoder).encode_query
        if self.hybrid.lexical is not None:
            return encode_query(text)
        # Most texts need no rewriting, so the encoder does not wait for the other thread to find that out.
        is_speculative = self._rewritten_query is None and not self.settings.prefix and self.settings.alpha < 1
        vector = encode_query(text) if is_speculative else None
        rewritten_text = self.get_rewritten_query().final_text
        return vector if vector is not None and rewritten_text == text else encode_query(rewritten_text)


def _prepend_stages(outer_clauses: OuterClauses, stages: tuple[ScoreStage, ...]) -> OuterClauses:
    return outer_clauses._replace(stages=stages + outer_clauses.stages)


def _build_request_filter(outer_clauses: OuterClauses) -> RequestFilter:
    combined = outer_clauses.filter
    return RequestFilter(combined) if combined.filters or combined.must_not else NO_FILTER


def _build_scope(snapshot: Snapshot, request_filter: RequestFilter) -> RetrievalScope:
    return RetrievalScope(snapshot, request_filter.get_mask(snapshot))


def _resolve_shard_pins(scope: RetrievalScope, ids: tuple[str, ...]) -> Pins:
    return Pins.from_ids(*scope, ids)


def _build_exclusion_query(ids: tuple[str, ...]) -> queries.Bool:
    return queries.Bool(must_not=(queries.Ids(values=ids),))
