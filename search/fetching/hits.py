"""Turns the ranked documents of a page into hits."""

from collections.abc import Collection, Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...common import charge_budget, check_deadline, count_text_bytes, decode_exact_json
from ...index.documents.source import filter_source_json
from ...index.schema.source_filter import SourceSelector
from ...query import Explanation, Hit
from ...query.parsing.text import dump_compact_json
from ...query.request import SearchRequest
from ...retrievers import round_scores
from ..binding.context import BindContext
from ..collecting.order import ShardDoc
from ..collecting.top_docs import ShardTopDocs, TopDocsCollector
from ..ranking import HybridScorer, Scorer
from ..shards import ShardExecutor
from .fields import FieldFetcher
from .highlights import Highlighter
from .named_queries import NamedFilters, add_matched_queries, bind_named_queries

# Estimated JSON overhead, in addition to the measured values.
_HIT_BYTES = 64
_SORT_VALUE_BYTES = 24
_EXPLANATION_NODE_BYTES = 128
# Parsed JSON is many times its size, so sources are read and parsed in chunks.
_CHUNK_BYTES = 256 * 2**10


class Fetcher(Struct, frozen=True):
    request: SearchRequest
    strict: bool
    shard_count: int
    named_filters: NamedFilters

    @classmethod
    def from_request(cls, context: BindContext, request: SearchRequest) -> Fetcher:
        return cls(request, context.strict, context.shards.shard_count, bind_named_queries(context))

    def fetch_hits(
        self, shard_id: int, scorer: Scorer, collector: TopDocsCollector, top_docs: ShardTopDocs, start: int
    ) -> dict[int, Hit]:
        """Return this shard's hits from rank `start` on, keyed by document."""
        request, hits = self.request, dict[int, Hit]()
        source, highlighter = request.source, self._create_highlighter(scorer)
        selector = SourceSelector(source) if source.enabled and (source.includes or source.excludes) else None
        shard_docs = [shard_doc for shard_doc in top_docs.docs[start:] if shard_doc.shard_id == shard_id]
        for chunk, source_bytes in self._read_chunks(scorer, collector, shard_docs):
            if highlighter or selector:
                self._process_sources(highlighter, selector, list(chunk.values()), scorer.snapshot.schema.prefix)
                source_bytes = sum(len(hit.source_json or b"") for hit in chunk.values())
            charge_budget("reply bytes", source_bytes + self._estimate_metadata_bytes(chunk.values()))
            hits |= chunk
        if request.fields or request.docvalue_fields or request.stored_fields:
            FieldFetcher(scorer.snapshot.schema, request).add_fields(scorer.snapshot, hits)
        if self.named_filters and hits:
            add_matched_queries(self.named_filters, scorer.snapshot, hits)
        if request.breakdown or request.explain:
            for doc, breakdown in scorer.get_breakdowns(np.fromiter(hits, np.int32)).items():
                hits[doc].breakdown = breakdown
        if request.explain:
            for doc, hit in hits.items():
                check_deadline()
                hit.explanation = self._explain_doc(shard_id, scorer, doc)
                charge_budget("reply bytes", _estimate_explanation_bytes(hit.explanation) if hit.explanation else 0)
        return hits

    def explain_id(self, shard_id: int, scorer: Scorer, doc_id: str) -> Explanation | None:
        doc = scorer.snapshot.find_docs_by_ids([doc_id]).get(doc_id)
        if doc is None or (isinstance(scorer, HybridScorer) and doc not in scorer.get_result_docs()):
            return None
        return self._explain_doc(shard_id, scorer, doc)

    def _explain_doc(self, shard_id: int, scorer: Scorer, doc: int) -> Explanation | None:
        if (explanation := scorer.explain(doc)) is None:
            return None
        description, search_type = explanation.description, self.request.search_type
        if self.shard_count > 1:
            scope = (
                "its own statistics" if search_type == "query_then_fetch" else f"statistics of all {self.shard_count}"
            )
            description += f" (in shard {shard_id}, with {scope}: {search_type})"
        return replace(explanation, value=round_scores(np.array([explanation.value])).item(), description=description)

    def _create_highlighter(self, scorer: Scorer) -> Highlighter | None:
        if not self.request.highlight:
            return None
        context = BindContext(ShardExecutor(scorer.snapshot), strict=self.strict)
        if context.schema.nested_paths:  # the source has the text of its nested objects too
            context.schema = context.schema.flattened
        return Highlighter(context, self.request.highlight, scorer.extract_terms())

    def _read_chunks(
        self, scorer: Scorer, collector: TopDocsCollector, shard_docs: list[ShardDoc]
    ) -> Iterator[tuple[dict[int, Hit], int]]:
        """Yield (hits by document, total source size) chunks of about `_CHUNK_BYTES`. Sources are unfiltered."""
        request, chunk, byte_count = self.request, dict[int, Hit](), 0
        locate_doc, needs_source = scorer.snapshot.locate_doc, request.source.enabled or request.highlight
        for shard_doc in shard_docs:
            segment, doc = locate_doc(shard_doc.doc)
            source_json = filter_source_json(scorer.snapshot.schema, segment.get_source(doc)) if needs_source else None
            chunk[shard_doc.doc] = Hit(
                segment.core.id_map.ids.get_bytes(doc).decode(),
                shard_doc.score if collector.reports_scores else None,
                source_json,
                collector.order.format_sort_values(shard_doc) if request.sort else (),
                collapse_key=shard_doc.group,
                pinned=shard_doc.is_pinned,
            )
            if request.sort:
                check_deadline()
            if source_json and (byte_count := byte_count + len(source_json)) > _CHUNK_BYTES:
                check_deadline()
                yield chunk, byte_count
                chunk, byte_count = {}, 0
        yield chunk, byte_count

    def _estimate_metadata_bytes(self, hits: Collection[Hit]) -> int:
        """Covers ids, scores, sort values and collapse keys. Highlights and explanations are charged separately."""
        request = self.request
        if not request.sort and not request.collapse:
            return _HIT_BYTES * len(hits)
        text_bytes = count_text_bytes(value for hit in hits for value in (hit.collapse_key, *hit.sort))
        return text_bytes + (_HIT_BYTES + _SORT_VALUE_BYTES * len(request.sort)) * len(hits)

    def _process_sources(
        self, highlighter: Highlighter | None, selector: SourceSelector | None, hits: list[Hit], prefix: str
    ) -> None:
        """Highlight the full source of each of `hits`, then apply the `_source` filter."""
        documents = [decode_exact_json(hit.source_json or b"{}") for hit in hits]
        if highlighter:
            for hit, highlight in zip(hits, highlighter.highlight_documents(documents), strict=True):
                hit.highlight = highlight or None
        if selector:
            for hit, document in zip(hits, documents, strict=True):
                hit.source_json = dump_compact_json(selector.filter_source(document, prefix))
        elif not self.request.source.enabled:
            for hit in hits:
                hit.source_json = None


def _estimate_explanation_bytes(node: Explanation) -> int:
    return _EXPLANATION_NODE_BYTES + len(node.description) + sum(map(_estimate_explanation_bytes, node.details))
