"""A hit's `matched_queries`: the names of the clauses that it matches."""

from collections.abc import Mapping

import numpy as np

from ...common import InvalidRequest, charge_budget, check_deadline, count_text_bytes
from ...index.snapshot import Snapshot
from ...query import Hit
from ...retrievers import MATCH_ALL, Filter
from ..binding.binder import bind_filter
from ..binding.context import BindContext, TooMuchWork
from ..hybrid.outer_clauses import unwrap_hybrid_query

NamedFilters = tuple[tuple[str, Filter], ...]


def bind_named_queries(context: BindContext) -> NamedFilters:
    """As in Elasticsearch, each clause is tested on its own, and the last one with a given name counts."""
    if not context.named_queries:
        return ()
    context, filters = context.copy_with_new_budget(), []
    context.strict = False
    for name, query in {named.name: named.query for named in context.named_queries}.items():
        if unwrap_hybrid_query(query)[1] is not None:  # every hit comes from it
            filters += [] if context.schema.path else [(name, MATCH_ALL)]
            continue
        try:
            filters.append((name, bind_filter(context, query)))
        except InvalidRequest as error:
            # A clause of another nested scope may be invalid in this one, where it matches nothing.
            if isinstance(error, TooMuchWork) or not context.schema.nested_paths:
                raise
    return tuple(filters)


def add_matched_queries(filters: NamedFilters, snapshot: Snapshot, hits: Mapping[int, Hit]) -> None:
    """`hits` is keyed by document."""
    docs = np.array(sorted(hits), np.int32)
    names_by_doc: dict[int, list[str]] = {doc: [] for doc in hits}
    for name, named_filter in filters:
        check_deadline()
        matched_docs = docs[named_filter.match_docs(snapshot, docs)].tolist()
        charge_budget("reply bytes", len(matched_docs) * (count_text_bytes([name]) + len('"",')))
        for doc in matched_docs:
            names_by_doc[doc].append(name)
    for doc, names in names_by_doc.items():
        hits[doc].matched_queries = tuple(names)
