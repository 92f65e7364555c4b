"""Deletes the matches of a query, except those that a write changes in the meantime."""

from collections import Counter
from itertools import batched

from msgspec.structs import replace

from ..common import AlphafuseError, Conflict, InvalidRequest
from ..query import DeleteByQueryResult, check_range
from ..query.parsing.values import parse_integer
from ..query.request import SearchRequest
from ..query.writes import ConditionalDelete
from ..search.model_provider import ModelProvider
from ..search.scroll import MatchedDocument, list_matched_documents
from .shards.index import Index, IndexManager
from .shards.writes import write_operations

DELETE_BY_QUERY_KEYS = ("query", "min_score", "ranking_profile", "timeout")
_BATCH_SIZE = 10_000  # other writes wait for one batch at most
_DEFAULT_REQUEST = SearchRequest()


def delete_matches(
    index_manager: IndexManager, name: str, request: SearchRequest, max_docs: int | None, models: ModelProvider
) -> DeleteByQueryResult:
    max_docs = None if max_docs is None else parse_integer(max_docs)
    check_range("max_docs", max_docs, 1)
    if request.query is _DEFAULT_REQUEST.query:
        raise InvalidRequest("[query] is required to delete by query; use [match_all] to delete all documents")
    supported = replace(_DEFAULT_REQUEST, **{key: getattr(request, key) for key in DELETE_BY_QUERY_KEYS})
    for key in request.__struct_fields__:
        if key != "named_queries" and getattr(request, key) != getattr(supported, key):
            raise InvalidRequest(f"[{key.rstrip('_')}] cannot be used to delete by query")

    def find_matches(index: Index) -> tuple[str, list[MatchedDocument]]:
        return index.name, index.read_shards(lambda shards: list_matched_documents(shards, request, models))

    # The index's own name, since an alias may name another index by the time of a write.
    index_name, documents = index_manager.run_with_index(name, find_matches)
    documents, outcomes = documents[:max_docs], Counter[bool]()
    for batch in batched(documents, _BATCH_SIZE, strict=False):
        operations = [ConditionalDelete("delete", document.id, {}, document.source_digest) for document in batch]
        for item in write_operations(index_manager, index_name, operations, atomic=False)[1]:
            if isinstance(item.outcome, AlphafuseError) and not isinstance(item.outcome, Conflict):
                raise item.outcome
            outcomes[item.outcome == "deleted"] += 1
    return DeleteByQueryResult(len(documents), outcomes[True], outcomes[False])
