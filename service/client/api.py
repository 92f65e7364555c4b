"""The methods of both clients. `Engine` documents what each does."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, BinaryIO, Unpack

from ...common import AlphafuseError, InvalidRequest
from ...proto import alphafuse_pb2 as pb
from ...query import (
    AnalyzedToken,
    CheckReport,
    DeleteByQueryResult,
    Explanation,
    IndexInfo,
    ItemResult,
    Json,
    Operation,
    SearchResponse,
    WriteResult,
)
from ...query.aliases import AliasAction
from ...query.analysis import CHAIN_OPTIONS, AnalyzeOptions
from ...query.parsing import build_search_body, parse_request
from ...query.parsing.aliases import parse_alias_actions
from ...query.parsing.text import dump_compact_json
from ...query.parsing.values import parse_string
from ...query.request import SearchRequest
from ..rpc.messages import decode_message, encode_message
from ..rpc.streams import CHUNK_BYTES, batch_by_size, spool_messages
from ..rpc.values import dump_json, unpack_response
from .calls import RpcCall, build_call, make_list_decoder, remote, remote_iterator, serialize_message
from .query_log_api import QueryLogClientApi
from .tuning_api import TuningClientApi

Body = SearchRequest | Json | str


class ClientApi(QueryLogClientApi, TuningClientApi):
    @remote
    def search(self, name: str, body: Body, **keys: Any) -> RpcCall[SearchResponse]:
        return RpcCall("Search", _encode_search_request(name, body, keys), _decode_search_response)

    @remote
    def search_batch(self, name: str, bodies: Iterable[Body]) -> RpcCall[list[SearchResponse | AlphafuseError]]:
        searches: list[pb.SearchRequest | InvalidRequest] = []
        for body in bodies:
            try:
                searches.append(_encode_search_request("", body, {}))
            except InvalidRequest as error:
                searches.append(error)

        def decode_results(reply: pb.BatchSearchResponse) -> list[SearchResponse | AlphafuseError]:
            results = (
                decode_message(result.error) if result.HasField("error") else _decode_search_response(result.response)
                for result in reply.results
            )
            return [search if isinstance(search, InvalidRequest) else next(results) for search in searches]

        valid_searches = [search for search in searches if not isinstance(search, InvalidRequest)]
        return RpcCall(
            "BatchSearch", pb.BatchSearchRequest(index=parse_string(name), searches=valid_searches), decode_results
        )

    @remote
    def open_scroll(self, name: str, body: SearchRequest | Json, *, keep_alive: str = "1m") -> RpcCall[SearchResponse]:
        request = pb.OpenScrollRequest(search=_encode_search_request(name, body, {}), keep_alive=keep_alive)
        return RpcCall("OpenScroll", request, _decode_search_response)

    @remote
    def scroll(self, scroll_id: str, *, keep_alive: str | None = None) -> RpcCall[SearchResponse]:
        return build_call("Scroll", _decode_search_response, scroll_id=scroll_id, keep_alive=keep_alive, packed=True)

    @remote
    def clear_scrolls(self, scroll_ids: Iterable[str]) -> RpcCall[int]:
        if isinstance(scroll_ids, str):
            raise InvalidRequest("[scroll_ids] must be a list")
        return build_call("ClearScrolls", attrgetter("count"), scroll_ids=list(scroll_ids))

    @remote
    def clear_all_scrolls(self) -> RpcCall[int]:
        return build_call("ClearAllScrolls", attrgetter("count"))

    @remote
    def explain(self, name: str, id: str, body: Body) -> RpcCall[Explanation | None]:
        request = pb.ExplainRequest(search=_encode_search_request(name, body, {}), id=parse_string(id))
        return RpcCall("Explain", request, lambda reply: decode_message(reply).get("explanation"))

    @remote
    def analyze(self, name: str | None, text: str, **options: Unpack[AnalyzeOptions]) -> RpcCall[list[AnalyzedToken]]:
        fields = {f"{key}_json" if key in CHAIN_OPTIONS else key: value for key, value in options.items()}
        return build_call("Analyze", make_list_decoder("tokens"), index=name, text=text, **fields)

    @remote
    def upsert(self, name: str, documents: Iterable[Json]) -> RpcCall[WriteResult]:
        return _build_write_call("Upsert", name, documents)

    @remote
    def update(self, name: str, documents: Iterable[Json]) -> RpcCall[WriteResult]:
        return _build_write_call("Update", name, documents)

    @remote
    def delete(self, name: str, ids: Iterable[str]) -> RpcCall[WriteResult]:
        if isinstance(ids, str):
            raise InvalidRequest(f"[ids] must be a list, such as [{ids!r}]")
        chunks = batch_by_size(map(parse_string, ids), lambda id: len(id) + 3)
        return _build_batch_call("Delete", (pb.DeleteRequest(index=parse_string(name), ids=chunk) for chunk in chunks))

    @remote
    def delete_by_query(
        self, name: str, body: SearchRequest | Json, *, max_docs: int | None = None
    ) -> RpcCall[DeleteByQueryResult]:
        request = pb.DeleteByQueryRequest(search=_encode_search_request(name, body, {}), max_docs=max_docs)
        return RpcCall("DeleteByQuery", request)

    @remote
    def bulk(self, name: str, operations: Sequence[Operation]) -> RpcCall[list[ItemResult]]:
        return build_call("Bulk", make_list_decoder("results"), index=name, operations=operations)

    @remote
    def get(self, name: str, id: str) -> RpcCall[Json]:
        return build_call("GetDocument", _decode_source, index=name, id=parse_string(id))

    @remote_iterator
    def ids(self, name: str) -> RpcCall[Iterable[str]]:
        return build_call("ListIds", make_list_decoder("ids"), index=name)

    @remote_iterator
    def export(self, name: str, *, vectors: bool = False, unfiltered: bool = False) -> RpcCall[Iterable[Json]]:
        return build_call("Export", make_list_decoder("documents"), index=name, vectors=vectors, unfiltered=unfiltered)

    @remote
    def create_index(self, name: str, definition: Json | None = None) -> RpcCall[IndexInfo]:
        return build_call("CreateIndex", index=name, definition_json=definition)

    @remote
    def describe_index(self, name: str) -> RpcCall[IndexInfo]:
        return build_call("DescribeIndex", index=name)

    @remote
    def list_indexes(self) -> RpcCall[list[IndexInfo]]:
        return build_call("ListIndexes", make_list_decoder("indexes"))

    @remote
    def drop_index(self, name: str) -> RpcCall[None]:
        return build_call("DropIndex", _discard_reply, index=name)

    @remote
    def update_aliases(self, actions: Sequence[AliasAction | Json]) -> RpcCall[None]:
        return build_call("UpdateAliases", _discard_reply, actions=parse_alias_actions(actions))

    @remote
    def list_aliases(self) -> RpcCall[dict[str, str]]:
        return build_call("ListAliases", lambda reply: dict(sorted(reply.aliases.items())))

    @remote
    def put_mapping(self, name: str, mappings: Json) -> RpcCall[IndexInfo]:
        return build_call("PutMapping", index=name, mappings_json=mappings)

    @remote
    def set_defaults(self, name: str, defaults: Json) -> RpcCall[IndexInfo]:
        return build_call("SetDefaults", index=name, defaults_json=defaults)

    @remote
    def set_synonyms(self, name: str, rules: str) -> RpcCall[None]:
        return build_call("SetSynonyms", _discard_reply, index=name, rules=rules)

    @remote
    def save_profile(self, name: str, profile_name: str, profile: Json, *, default: bool = False) -> RpcCall[None]:
        return build_call(
            "SaveProfile", _discard_reply, index=name, name=profile_name, profile_json=profile, make_default=default
        )

    @remote
    def delete_profile(self, name: str, profile_name: str) -> RpcCall[None]:
        return build_call("DeleteProfile", _discard_reply, index=name, name=profile_name)

    @remote
    def reindex(self, name: str, definition: Json) -> RpcCall[IndexInfo]:
        return build_call("Reindex", index=name, definition_json=definition)

    @remote
    def backup(self, name: str, target: BinaryIO) -> RpcCall[None]:
        return build_call("Backup", lambda reply: _discard_reply(target.write(reply.chunk)), index=name)

    @remote
    def restore(self, name: str, source: BinaryIO) -> RpcCall[IndexInfo]:
        chunks = (pb.RestoreRequest(chunk=chunk) for chunk in iter(partial(source.read, CHUNK_BYTES), b""))
        return RpcCall(
            "Restore",
            _build_request_stream(chain([pb.RestoreRequest(index=parse_string(name))], chunks), pb.RestoreRequest),
        )

    @remote
    def check(self, name: str) -> RpcCall[CheckReport]:
        return build_call("CheckIndex", index=name)


def _discard_reply(_reply: Any) -> None:
    """The decoder of a call that has no result."""


def _decode_source(reply: pb.Document) -> Json:
    reply.ClearField("id")
    return decode_message(reply)


def _decode_search_response(reply: pb.SearchResponse) -> SearchResponse:
    return unpack_response(reply.packed)


def _encode_search_request(name: str, body: Body, keys: Json) -> pb.SearchRequest:
    body = build_search_body(body, keys)
    if isinstance(body, SearchRequest):
        message = encode_message(pb.SearchRequest, body)
        message.index, message.packed = parse_string(name), True
        return message
    try:
        body_json = dump_json(body)
    except TypeError:
        return _encode_search_request(name, parse_request(body), {})  # The parser converts the value or reports it.
    if b"null" in body_json:
        parse_request(body)  # NaN has just been written as null, which would be read as unset.
    return pb.SearchRequest(index=parse_string(name), body_json=body_json.decode(), packed=True)


def _build_write_call(rpc: str, name: str, documents: Iterable[Json]) -> RpcCall[WriteResult]:
    chunks = batch_by_size(
        map(_serialize_document, documents),
        lambda document: len(document) if isinstance(document, bytes) else document.ByteSize(),
    )
    return _build_batch_call(rpc, (_build_write_request(parse_string(name), chunk) for chunk in chunks))


def _serialize_document(document: Json) -> bytes | pb.Document:
    """Use JSON, which is fastest, unless the document has a `_vector` or is invalid."""
    try:
        if isinstance(document, dict) and "_vector" not in document:
            return dump_compact_json(document)
    except TypeError:
        pass
    return encode_message(pb.Document, document)


def _build_write_request(index: str, chunk: list[Any]) -> pb.WriteRequest:
    if all(isinstance(document, bytes) for document in chunk):
        return pb.WriteRequest(index=index, documents_json=b"[%b]" % b",".join(chunk))
    documents = [{"source_json": document} if isinstance(document, bytes) else document for document in chunk]
    return pb.WriteRequest(index=index, documents=documents)


def _build_batch_call(rpc: str, messages: Iterator[Any]) -> RpcCall[WriteResult]:
    """A single message is sent in a unary call, which is faster than a stream."""
    first, second = next(messages), next(messages, None)
    if second is None:
        return RpcCall(rpc, first)
    return RpcCall(f"Stream{rpc}", _build_request_stream(chain([first, second], messages), type(first)))


def _build_request_stream(messages: Iterable[Any], message_type: Any) -> Iterator[bytes]:
    """The caller's iterable runs in the caller's thread, and if it fails, nothing has been sent."""
    return spool_messages(map(serialize_message, chain(messages, [message_type(commit=True)])))
