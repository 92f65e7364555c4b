"""The messages that hold free-form data: values, documents and packed responses."""

from contextlib import suppress
from numbers import Integral
from operator import methodcaller
from typing import Any

import msgspec

from ...common import InvalidRequest, decode_json, encode_json
from ...common.json_codec import encode_written_float
from ...proto import alphafuse_pb2 as pb
from ...query import Json, SearchResponse
from ...query.parsing import load_json
from ...query.parsing.objects import require_object

pack_response = msgspec.msgpack.Encoder(enc_hook=methodcaller("item")).encode
unpack_response = msgspec.msgpack.Decoder(SearchResponse).decode


def dump_json(value: Any) -> bytes:
    return encode_json(value, _convert_unsupported_value)


def _convert_unsupported_value(value: Any) -> Any:
    """orjson takes only contiguous arrays, and no subclass of float."""
    return value.tolist() if hasattr(value, "ndim") else encode_written_float(value)


def decode_value(message: pb.Value) -> Any:
    match message.WhichOneof("kind"):
        case None:
            return None
        case "list_value":
            return [decode_value(item) for item in message.list_value.values]
        case "object_value":
            return _decode_object(message.object_value.fields)
        case "point_value":
            return {"lat": message.point_value.lat, "lon": message.point_value.lon}
        case kind:
            return getattr(message, kind)


def _decode_object(fields: Any) -> Json:
    """A protobuf map has no order, and a document sent twice must come out the same to count as unchanged."""
    return {key: decode_value(fields[key]) for key in sorted(fields)}


def encode_value(value: Any) -> Json:
    match value:
        case None:
            return {}
        case str():
            return {"string_value": value}
        case bool():
            return {"bool_value": value}
        case int() if not -(2**63) <= value < 2**64:
            return {"string_value": str(value)}  # no numeric field holds it exactly
        case int() | Integral():
            return {"int_value" if value < 2**63 else "unsigned_value": value}
        case list():
            return {"list_value": {"values": [encode_value(item) for item in value]}}
        case dict():
            return {"object_value": {"fields": {key: encode_value(item) for key, item in value.items()}}}
        case (latitude, longitude):
            return {"point_value": {"lat": latitude, "lon": longitude}}
        case _:
            return {"double_value": value}


def decode_document(message: pb.Document) -> Json:
    if message.source_json and message.source:
        raise InvalidRequest("[source] and [source_json] cannot be used together; give one of them")
    if source_json := message.source_json:
        document = require_object(load_json(source_json, exact_numbers=True))
    else:
        document = _decode_object(message.source)
    if message.id:
        if str(document.pop("_id", message.id)) != message.id:
            raise InvalidRequest(f"document [{message.id}] has a different [_id] among its fields")
        document = {"_id": message.id, **document}
    if message.vector:
        document["_vector"] = list(message.vector)
    return document


def encode_document(document: Json) -> Json:
    """An invalid `_id` or `_vector` stays in the JSON, so that the engine reports the error."""
    source, fields = dict(require_object(document)), {}
    if isinstance(id := source.get("_id"), str) and id:
        fields["id"] = source.pop("_id")
    vector: Any = source.get("_vector")
    vector = vector.tolist() if hasattr(vector, "ndim") else vector
    if isinstance(vector, (list, tuple)) and vector and set(map(type, vector)) <= {int, float}:
        with suppress(OverflowError):
            fields["vector"] = list(map(float, vector))
            del source["_vector"]
    try:
        fields["source_json"] = dump_json(source)
    except TypeError as error:
        raise InvalidRequest(f"document [{id}] is not JSON: {error}") from None
    return fields


def convert_to_typed_source(message: pb.Hit | pb.Document) -> None:
    """Replaces `source_json` by `source`."""
    for key, value in decode_json(message.source_json or "{}").items():
        message.source[key].CopyFrom(pb.Value(**encode_value(value)))
    message.ClearField("source_json")
