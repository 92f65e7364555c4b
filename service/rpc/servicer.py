"""The RPC implementations: one method for each RPC, named as in the .proto."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from tempfile import TemporaryFile
from typing import Any, BinaryIO, cast

from google.protobuf.message import DecodeError

from ...common import InvalidRequest, charge_budget, check_deadline, count_text_bytes, limits, request_budget
from ...engine.engine import Engine
from ...proto import alphafuse_pb2 as pb
from ...query import IndexInfo, Json, Node, SearchResponse, check_count
from ...query.parsing import load_json, parse_request, to_json
from ...query.request import SearchRequest
from ..admission.controller import AdmittedCall
from .access import allow_read_key
from .facets import convert_facet_results, iter_hit_messages
from .messages import decode_message, encode_message
from .query_log_servicer import QueryLogServicer
from .statuses import encode_error
from .stream_headers import HEADER_BY_FIELD
from .streams import CHUNK_BYTES, batch_by_size
from .tuning_servicer import TuningServicer
from .values import convert_to_typed_source, pack_response

_FIELDS_ALLOWED_WITH_BODY = {"index", "body_json", "typed_source", "json_facets", "packed", *HEADER_BY_FIELD}
_TYPED_SOURCE_OVERHEAD = 3  # extra reply bytes for each byte of JSON, since a tree of `Value`s takes far more memory


class Servicer(QueryLogServicer, TuningServicer):
    """One instance per call."""

    def __init__(self, engine: Engine, call: AdmittedCall) -> None:
        self._engine = engine
        self._call = call

    @allow_read_key
    def Search(self, message: pb.SearchRequest) -> pb.SearchResponse:
        request = _decode_search_request(message)
        with self._call.log_failed_search(message.index, message.body_json or message), request_budget():
            return self._encode_search_response(
                message.index, message, request, self._engine.search(message.index, request)
            )

    @allow_read_key
    def BatchSearch(self, envelope: Any) -> pb.BatchSearchResponse:
        """`envelope` is a `BatchEnvelope`."""
        check_count("searches in a batch", len(envelope.searches), limits.MAX_BATCH_SEARCHES)
        batch, reply = pb.BatchSearchRequest(index=envelope.index), pb.BatchSearchResponse()
        with self._call.log_failed_search(batch.index, batch), request_budget():
            requests = [_parse_batched_search(batch, serialized) for serialized in envelope.searches]
            valid_requests = [request for request in requests if isinstance(request, SearchRequest)]
            outcomes = zip(
                batch.searches, valid_requests, self._engine.search_batch(batch.index, valid_requests), strict=True
            )
            for parsed in requests:
                if isinstance(parsed, InvalidRequest):
                    reply.results.add(error=encode_error(parsed))
                    continue
                search, request, outcome = next(outcomes)
                if isinstance(outcome, SearchResponse):
                    reply.results.add(response=self._encode_search_response(batch.index, search, request, outcome))
                else:
                    reply.results.add(error=encode_error(outcome))
        return reply

    def _encode_search_response(
        self, index: str, message: pb.SearchRequest, request: SearchRequest, response: SearchResponse
    ) -> pb.SearchResponse:
        self._call.record_search(index, message.body_json or message, response)
        return self._encode_page(message, request, response)

    def _encode_page(
        self, message: pb.SearchRequest, request: SearchRequest, response: SearchResponse
    ) -> pb.SearchResponse:
        if not request.profile:
            response.profile = {}
        if message.packed:
            return pb.SearchResponse(packed=pack_response(response))
        reply = encode_message(pb.SearchResponse, response)
        if request.facets and not message.json_facets:
            reply.ClearField("aggregations_json")
            reply.MergeFrom(pb.SearchResponse(facets=convert_facet_results(request.facets, response.aggregations)))
        if message.typed_source:
            hits = list(iter_hit_messages(reply.hits, reply.facets.values()))
            entries = (entry for suggestion in reply.suggest.values() for entry in suggestion.entries)
            hits += [option.hit for entry in entries for option in entry.options if option.HasField("hit")]
            charge_budget("reply bytes", _TYPED_SOURCE_OVERHEAD * count_text_bytes(hit.source_json for hit in hits))
            for hit in hits:
                check_deadline()
                convert_to_typed_source(hit)
        return reply

    @allow_read_key
    def OpenScroll(self, message: pb.OpenScrollRequest) -> pb.SearchResponse:
        search, request = message.search, _decode_search_request(message.search)
        with self._call.log_failed_search(search.index, search.body_json or search), request_budget():
            page = self._engine.open_scroll(search.index, request, keep_alive=message.keep_alive or "1m")
            return self._encode_search_response(search.index, search, request, page)

    @allow_read_key
    def Scroll(self, message: pb.ScrollRequest) -> pb.SearchResponse:
        options = pb.SearchRequest(typed_source=message.typed_source, packed=message.packed)
        with request_budget():
            page = self._engine.scroll(message.scroll_id, keep_alive=message.keep_alive or None)
            return self._encode_page(options, SearchRequest(), page)

    @allow_read_key
    def ClearScrolls(self, message: pb.ClearScrollsRequest) -> pb.ClearScrollsResponse:
        return pb.ClearScrollsResponse(count=self._engine.clear_scrolls(message.scroll_ids))

    def ClearAllScrolls(self, message: pb.ClearAllScrollsRequest) -> pb.ClearScrollsResponse:
        return pb.ClearScrollsResponse(count=self._engine.clear_all_scrolls())

    @allow_read_key
    def Explain(self, message: pb.ExplainRequest) -> pb.ExplainResponse:
        search, request = message.search, _decode_search_request(message.search)
        with self._call.log_failed_search(search.index, search.body_json or search):
            explanation = self._engine.explain(search.index, message.id, request)
        return encode_message(pb.ExplainResponse, {"explanation": explanation})

    @allow_read_key
    def Analyze(self, message: pb.AnalyzeRequest) -> pb.AnalyzeResponse:
        options = {key: value for key, value in decode_message(message).items() if value and key != "text"}
        tokens = self._engine.analyze(options.pop("index", None), message.text, **options)
        return encode_message(pb.AnalyzeResponse, {"tokens": tokens})

    def Upsert(self, message: pb.WriteRequest) -> pb.WriteResult:
        return self.StreamUpsert(iter([message]))

    def Update(self, message: pb.WriteRequest) -> pb.WriteResult:
        return self.StreamUpdate(iter([message]))

    def Delete(self, message: pb.DeleteRequest) -> pb.WriteResult:
        return self.StreamDelete(iter([message]))

    def DeleteByQuery(self, message: pb.DeleteByQueryRequest) -> pb.DeleteByQueryResult:
        request, max_docs = _decode_search_request(message.search), message.max_docs
        result = self._engine.delete_by_query(
            message.search.index, request, max_docs=max_docs if message.HasField("max_docs") else None
        )
        return encode_message(pb.DeleteByQueryResult, result)

    def StreamUpsert(self, messages: Iterator[pb.WriteRequest]) -> pb.WriteResult:
        return encode_message(pb.WriteResult, self._engine.upsert(*_concatenate_stream(messages, "documents")))

    def StreamUpdate(self, messages: Iterator[pb.WriteRequest]) -> pb.WriteResult:
        return encode_message(pb.WriteResult, self._engine.update(*_concatenate_stream(messages, "documents")))

    def StreamDelete(self, messages: Iterator[pb.DeleteRequest]) -> pb.WriteResult:
        return encode_message(pb.WriteResult, self._engine.delete(*_concatenate_stream(messages, "ids")))

    def Bulk(self, message: pb.BulkRequest) -> pb.BulkResponse:
        results = self._engine.bulk(message.index, decode_message(message).get("operations", []))
        return encode_message(pb.BulkResponse, {"results": results})

    @allow_read_key
    def GetDocument(self, message: pb.GetDocumentRequest) -> pb.Document:
        return _encode_document(
            {**self._engine.get(message.index, message.id), "_id": message.id}, message.typed_source
        )

    @allow_read_key
    def ListIds(self, message: pb.ListIdsRequest) -> Iterator[pb.ListIdsResponse]:
        for ids in batch_by_size(self._engine.ids(message.index), lambda id: len(id.encode()) + 3):
            yield pb.ListIdsResponse(ids=ids)

    @allow_read_key
    def Export(self, message: pb.ExportRequest) -> Iterator[pb.ExportResponse]:
        if message.unfiltered:
            self._call.require_admin_key()
        documents = self._engine.export(message.index, vectors=message.vectors, unfiltered=message.unfiltered)
        for batch in batch_by_size(
            (_encode_document(document, message.typed_source) for document in documents), pb.Document.ByteSize
        ):
            yield pb.ExportResponse(documents=batch)

    def CreateIndex(self, message: pb.CreateIndexRequest) -> pb.IndexInfo:
        return _encode_index_info(self._engine.create_index(message.index, decode_message(message).get("definition")))

    @allow_read_key
    def DescribeIndex(self, message: pb.DescribeIndexRequest) -> pb.IndexInfo:
        return _encode_index_info(self._engine.describe_index(message.index))

    @allow_read_key
    def ListIndexes(self, message: pb.ListIndexesRequest) -> pb.ListIndexesResponse:
        return pb.ListIndexesResponse(indexes=map(_encode_index_info, self._engine.list_indexes()))

    def DropIndex(self, message: pb.DropIndexRequest) -> pb.DropIndexResponse:
        self._engine.drop_index(message.index)
        return pb.DropIndexResponse()

    def UpdateAliases(self, message: pb.UpdateAliasesRequest) -> pb.UpdateAliasesResponse:
        self._engine.update_aliases(decode_message(message).get("actions", []))
        return pb.UpdateAliasesResponse()

    @allow_read_key
    def ListAliases(self, message: pb.ListAliasesRequest) -> pb.ListAliasesResponse:
        return pb.ListAliasesResponse(aliases=self._engine.list_aliases())

    def PutMapping(self, message: pb.PutMappingRequest) -> pb.IndexInfo:
        return _encode_index_info(self._engine.put_mapping(message.index, _decode_json_field(message, "mappings")))

    def SetDefaults(self, message: pb.SetDefaultsRequest) -> pb.IndexInfo:
        return _encode_index_info(self._engine.set_defaults(message.index, _decode_json_field(message, "defaults")))

    def SetSynonyms(self, message: pb.SetSynonymsRequest) -> pb.SetSynonymsResponse:
        self._engine.set_synonyms(message.index, message.rules)
        return pb.SetSynonymsResponse()

    def SaveProfile(self, message: pb.SaveProfileRequest) -> pb.SaveProfileResponse:
        profile = _decode_json_field(message, "profile")
        self._engine.save_profile(message.index, message.name, profile, default=message.make_default)
        return pb.SaveProfileResponse()

    def DeleteProfile(self, message: pb.DeleteProfileRequest) -> pb.DeleteProfileResponse:
        self._engine.delete_profile(message.index, message.name)
        return pb.DeleteProfileResponse()

    def Reindex(self, message: pb.ReindexRequest) -> pb.IndexInfo:
        return _encode_index_info(self._engine.reindex(message.index, _decode_json_field(message, "definition")))

    def Backup(self, message: pb.BackupRequest) -> Iterator[pb.BackupResponse]:
        with TemporaryFile() as file:
            self._engine.backup(message.index, cast(BinaryIO, file))
            file.seek(0)
            for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
                yield pb.BackupResponse(chunk=chunk)

    def Restore(self, messages: Iterator[pb.RestoreRequest]) -> pb.IndexInfo:
        first = next(messages)
        with TemporaryFile() as file:
            file.writelines(message.chunk for message in chain([first], messages))
            file.seek(0)
            return _encode_index_info(self._engine.restore(first.index, cast(BinaryIO, file)))

    def CheckIndex(self, message: pb.CheckIndexRequest) -> pb.CheckReport:
        return encode_message(pb.CheckReport, self._engine.check(message.index))


def _decode_search_request(message: pb.SearchRequest) -> SearchRequest:
    if not (body := message.body_json):
        return decode_message(message)
    if any(field.name not in _FIELDS_ALLOWED_WITH_BODY for field, _ in message.ListFields()):
        raise InvalidRequest(
            "[body_json] is the whole search, and cannot be used with [query], [size] or other search fields"
        )
    return parse_request(load_json(body))


def _parse_batched_search(batch: pb.BatchSearchRequest, serialized: bytes) -> SearchRequest | InvalidRequest:
    """Appends the message to `batch.searches` if it is valid."""
    check_deadline()
    try:
        check_count("bytes in one search", len(serialized), limits.SEARCH_BYTES)
        message = parse_message(pb.SearchRequest, serialized)
        if message.index not in ("", batch.index):
            raise InvalidRequest(f"the batch is for the index [{batch.index}], not [{message.index}]")
        request = _decode_search_request(message)
    except InvalidRequest as error:
        return error.with_traceback(None)  # Its frames would keep the message alive.
    batch.searches.append(message)
    return request


def parse_message(message_type: Any, serialized: bytes) -> Any:
    try:
        return message_type.FromString(serialized)
    except DecodeError:
        raise InvalidRequest(f"this is not a valid {message_type.__name__}, or it nests too deeply") from None


def _concatenate_stream(messages: Iterator[Any], field: str) -> tuple[str, Iterator[Any]]:
    """Return the index name, and the items in `field` of all `messages`."""

    def decode_items(message: Any) -> list[Any]:
        if not isinstance(items := decode_message(message).get(field, []), list):
            raise InvalidRequest(f"[{field}_json] must be a JSON array")
        return items

    first = next(messages)
    return first.index, chain.from_iterable(map(decode_items, chain([first], messages)))


def _decode_json_field(message: Any, field: str) -> Json:
    """Accepts either the typed `field` or its `_json` form."""
    value = decode_message(message).get(field)
    if value is None:
        raise InvalidRequest(f"[{field}] or [{field}_json] is required")
    return to_json(value) if isinstance(value, Node) else value


def _encode_document(document: Json, typed_source: bool) -> pb.Document:
    message = encode_message(pb.Document, document)
    if typed_source:
        convert_to_typed_source(message)
    return message


def _encode_index_info(info: IndexInfo) -> pb.IndexInfo:
    message = encode_message(pb.IndexInfo, info)
    message.field_types.update(dict(_iterate_field_types(info.definition.get("mappings", {}), "")))
    return message


def _iterate_field_types(mapping: Json, prefix: str) -> Iterator[tuple[str, str]]:
    for name, field in (mapping.get("properties", {}) | mapping.get("fields", {})).items():
        yield prefix + name, field.get("type", "object")
        yield from _iterate_field_types(field, f"{prefix}{name}.")
