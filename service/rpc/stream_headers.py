"""A stream's metadata is sent only once, so each of its searches may carry its own headers as fields."""

from collections.abc import Mapping
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from ...proto import alphafuse_pb2 as pb
from ..admission.request_context import REQUEST_ID_HEADER, RequestContext, get_outgoing_context

HEADER_BY_FIELD = {"request_id": REQUEST_ID_HEADER, "traceparent": "traceparent", "tracestate": "tracestate"}


def _create_headers_class() -> Any:
    """`SearchRequest` with only its header fields, so that they are read before the search is admitted and parsed."""
    file = FileDescriptorProto(name="stream_headers.proto", syntax="proto3")
    message = file.message_type.add(name="StreamHeaders")
    for field in map(pb.SearchRequest.DESCRIPTOR.fields_by_name.__getitem__, HEADER_BY_FIELD):
        message.field.add(name=field.name, number=field.number, type="TYPE_STRING", label="LABEL_OPTIONAL")
    pool = DescriptorPool()
    pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName(message.name))


_StreamHeaders = _create_headers_class()


def append_headers(serialized_search: bytes) -> bytes:
    """Add the headers that a unary call would send. Protobuf merges concatenated messages."""
    if (context := get_outgoing_context()) is None:
        return serialized_search
    headers = _StreamHeaders(**{field: getattr(context, field) for field in HEADER_BY_FIELD})
    return serialized_search + headers.SerializeToString()


def read_request_context(serialized_search: bytes, stream_metadata: Mapping[str, Any]) -> RequestContext:
    """The search's own headers override the stream's."""
    try:
        fields = _StreamHeaders.FromString(serialized_search).ListFields()
    except DecodeError:  # parsing the search reports it
        fields = []
    if fields:
        headers = {HEADER_BY_FIELD[field.name]: value for field, value in fields}
        if "traceparent" in headers:  # the stream's `tracestate` belongs to another trace
            headers.setdefault("tracestate", "")
        stream_metadata = {**stream_metadata, **headers}
    return RequestContext.from_headers(stream_metadata)
