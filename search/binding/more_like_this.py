"""The `more_like_this` query: searches for the terms of documents or texts that have the highest tf-idf."""

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import nsmallest
from math import log

from ...analysis.custom import CustomAnalyzer
from ...common import InvalidRequest, limits
from ...index.documents.batch import DocumentBatch
from ...index.schema import Field, Schema
from ...query import check_count
from ...query.queries import MoreLikeThis
from ...retrievers import BooleanPlan, IdsFilter, QueryPlan, StoredDocument, count_live_docs
from .context import BindContext
from .exact import build_term_plan, get_doc_freq
from .should_match import parse_minimum_should_match


def parse_stored_documents(context: BindContext, documents: Sequence[StoredDocument]) -> DocumentBatch:
    return DocumentBatch.parse_documents(
        context.schema, [document.id for document in documents], [document.source for document in documents]
    )


def build_more_like_this_plan(context: BindContext, query: MoreLikeThis, boost: float) -> QueryPlan:
    """As in Elasticsearch, terms are selected per field for documents and once for texts. Unknown ids are ignored."""
    *document_groups, text_terms = (
        _select_interesting_terms(context, query, *group) for group in count_like_terms(context, query)
    )
    document_terms = [pair for group in document_groups for pair in group]
    check_count("terms in [more_like_this]", len(document_terms) + len(text_terms), limits.MAX_CLAUSES)
    clauses = [
        BooleanPlan(
            should=tuple([build_term_plan(context, field, term, boost) for field, term in pairs]),
            minimum_should_match=max(parse_minimum_should_match(query.minimum_should_match, len(pairs)), 1),
        )
        for pairs in (document_terms, text_terms)
    ]
    return BooleanPlan(
        should=tuple(clauses), minimum_should_match=1, must_not=() if query.include else (IdsFilter(query.like_ids),)
    )


def count_like_terms(context: BindContext, query: MoreLikeThis) -> list[tuple[list[Field], dict[str, int]]]:
    """Return (fields, term frequencies) for each field of the documents, and last for the texts, in all fields."""
    fields = _resolve_fields(context, query)
    documents = context.statistics.get_stored_documents(query.like_ids) if query.like_ids else []
    batch = parse_stored_documents(context, documents)
    groups = [([field], count_field_terms(field, batch)) for field in fields]
    groups.append((fields, _count_terms(context.schema, fields[0], query.like_texts) if fields else Counter()))
    return [
        (group_fields, {term: count for term, count in term_freqs.items() if count >= query.min_term_freq})
        for group_fields, term_freqs in groups
    ]


def _resolve_fields(context: BindContext, query: MoreLikeThis) -> list[Field]:
    names = query.fields or context.schema.default_search_fields
    fields = [field for name in names if (field := context.resolve_field(name, "[more_like_this.fields]")) is not None]
    for field in fields:
        if field.type not in ("text", "keyword"):
            raise InvalidRequest(f"[more_like_this] takes text and keyword fields, but [{field.name}] is {field.type}")
    return fields


def count_field_terms(field: Field, batch: DocumentBatch) -> Counter[str]:
    return _count_terms(batch.schema, field, (text for texts in batch.get_texts(field.path) for text in texts))


def _count_terms(schema: Schema, field: Field, texts: Iterable[str]) -> Counter[str]:
    analyzer = schema.get_analyzer(field.analyzer)
    if isinstance(analyzer, CustomAnalyzer):
        return Counter(token[0] for text in texts for token in analyzer.analyze_stream(text).tokens)
    return Counter(token.text for text in texts for token in analyzer.tokenize_query(text).tokens)


def _select_interesting_terms(
    context: BindContext, query: MoreLikeThis, fields: list[Field], term_freqs: dict[str, int]
) -> list[tuple[Field, str]]:
    """Return the top terms by Lucene's classic tf-idf, each with the field that has it most often."""
    num_docs, scored_terms = sum(context.statistics.query_shards(count_live_docs)), []
    for term, term_freq in term_freqs.items():
        context.charge_terms(sum(field.type != "text" for field in fields))
        doc_freqs = [get_doc_freq(context, field, term) for field in fields]
        if (doc_freq := max(doc_freqs)) >= max(query.min_doc_freq, 1):
            weight = term_freq * (log((num_docs + 1) / (doc_freq + 1)) + 1)
            scored_terms.append((-weight, term, fields[doc_freqs.index(doc_freq)]))
    return [(field, term) for _, term, field in nsmallest(query.max_query_terms, scored_terms)]
