"""Converts between protobuf and the typed tree, by following the descriptors.

A message maps to the struct of the same name, field to attribute, or else to a dict. A field `x_json` maps to the
attribute `x`, and an enum value to its name in lower case, without the prefix.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal, get_args, get_origin

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from msgspec import Struct, msgpack
from msgspec.structs import FieldInfo, fields

from ...common import InvalidRequest, limits
from ...common.geo import parse_point
from ...proto import alphafuse_pb2 as pb
from ...query import (
    Node,
    aliases,
    analytics,
    experiments,
    hit_options,
    profiles,
    queries,
    request,
    response,
    suggesters,
    writes,
)
from ...query.parsing import load_json
from ...query.parsing.objects import (
    cache_list_parser,
    enforce_clause_limits,
    parse_items,
    parse_json_value,
    parse_scalar_or_point,
    prepend_error_path,
    run_parser,
)
from ...query.parsing.serialization import to_snake_case
from ...query.parsing.values import parse_number, parse_optional_scalar, parse_scalar, parse_vector, unpack_vector
from ...tuning import results
from ...tuning.clicks import searches
from .statuses import decode_error, encode_error
from .values import decode_document, decode_value, dump_json, encode_document, encode_value

Converter = Callable[[Any], Any]

_STRUCTS: dict[str, type[Struct]] = {
    name: struct_type
    for module in (
        analytics,
        experiments,
        queries,
        aliases,
        suggesters,
        hit_options,
        request,
        response,
        profiles,
        writes,
        results,
        searches,
    )
    for name, struct_type in vars(module).items()
    if isinstance(struct_type, type) and issubclass(struct_type, Struct)
}
_UNIONS = ("Query", "Suggester", "Facet", "SearchResult")  # Each has only a oneof, and maps to its member.
_CLAUSES = ("Query", "Facet", "Rule", "NestedSort", "InnerHits")
_NONEMPTY_FIELDS = ("field", "name")  # An empty value counts as missing.
_SHARED_LIST_FIELDS = ("functions", "filter", "must_not")  # Applications repeat them, so each is converted once.
_MAX_SHARED_LIST_ITEMS = 1_000


def decode_message(message: Message) -> Any:
    """Applies the same validation and limits as the JSON parser."""
    return run_parser(_decode_message, message)


def encode_message[MessageT: Message](message_type: type[MessageT], value: Any) -> MessageT:
    try:
        return message_type(**_get_encoder(message_type.DESCRIPTOR)(value))
    except InvalidRequest:
        raise
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"the value cannot be encoded as a {message_type.__name__}: {error}") from None


@cache
def _map_fields_to_attributes(message: Any) -> dict[Any, FieldInfo]:
    """For each field of a struct's message, its attribute. Some fields have none."""
    by_name = {attribute.name: attribute for attribute in fields(_STRUCTS[message.name])}
    attributes = {}
    for field in message.fields:
        oneof = field.containing_oneof.name if field.containing_oneof else ""
        for name in (oneof, field.name, f"{field.name}_", field.name.removesuffix("_json")):
            if name in by_name:
                attributes[field] = by_name[name]
                break
    return attributes


def _get_item_field(field: Any) -> Any:
    """The field that describes one item: a map's value, or the field itself."""
    entry = field.message_type
    return entry.fields_by_name["value"] if entry is not None and entry.GetOptions().map_entry else field


def _flatten_annotation(annotation: Any) -> list[Any]:
    """The annotation, and everything inside it."""
    return [annotation, *(option for inner in get_args(annotation) for option in _flatten_annotation(inner))]


def _get_enum_names(field: Any, annotation: Any) -> dict[int, str]:
    literals = [
        name for option in _flatten_annotation(annotation) if get_origin(option) is Literal for name in get_args(option)
    ]
    literal_names = {name.lstrip("_"): name for name in literals}
    prefix = to_snake_case(field.enum_type.name) + "_"
    names = {value.number: value.name.lower().removeprefix(prefix) for value in field.enum_type.values[1:]}
    return {number: literal_names.get(name, name) for number, name in names.items()}


def _decode_message(message: Any) -> Any:
    return _get_decoder(message.DESCRIPTOR)(message)


@cache
def _get_decoder(message: Descriptor) -> Converter:
    if message.name in _CUSTOM_CODECS:
        return _CUSTOM_CODECS[message.name][0]
    if message.name in _UNIONS:
        read = _decode_union
    else:
        read = _build_struct_decoder(message) if message.name in _STRUCTS else _build_dict_decoder(message)
    return enforce_clause_limits(read) if message.name in _CLAUSES else read


def _decode_union(message: Any) -> Any:
    for field, member in message.ListFields():
        try:
            return _decode_message(member)
        except InvalidRequest as error:
            raise prepend_error_path(field.name, error) from None
    raise InvalidRequest(f"a {message.DESCRIPTOR.name} needs one of its fields set")


def _read_fields(readers: dict[Any, tuple[str, Converter | None]], message: Any, values: dict[str, Any]) -> Any:
    for field, value in message.ListFields():
        if field in readers:
            name, read = readers[field]
            try:
                values[name] = value if read is None else read(value)
            except InvalidRequest as error:
                raise prepend_error_path(field.name, error) from None
    return values


def _build_struct_decoder(message: Descriptor) -> Converter:
    struct, attributes = _STRUCTS[message.name], _map_fields_to_attributes(message)
    is_request = issubclass(struct, Node)
    readers = {
        field: (attribute.name, _build_field_reader(field, attribute, is_request))
        for field, attribute in attributes.items()
    }
    # Protobuf leaves out zeros, so a required attribute that is absent may just be one.
    zero_values = {}
    for field, attribute in attributes.items():
        if attribute.required and type(None) in get_args(attribute.type):
            zero_values[attribute.name] = None
        elif attribute.required and not (field.has_presence or field.enum_type or attribute.name in _NONEMPTY_FIELDS):
            zero_values[attribute.name] = () if field.is_repeated else field.default_value
    required = [
        attribute.name for attribute in fields(struct) if attribute.required and attribute.name not in zero_values
    ]
    list_attributes = [attribute.name for attribute in attributes.values() if get_origin(attribute.type) is list]

    def decode_struct(message: Any) -> Any:
        values = _read_fields(readers, message, zero_values.copy())
        for name in required:
            if name not in values:
                raise InvalidRequest(f"[{name}] is required")
        for name in list_attributes:
            values[name] = list(values[name])
        return struct(**values)

    return decode_struct


def _build_dict_decoder(message: Descriptor) -> Converter:
    readers = {field: (field.name, _build_field_reader(field, None, False)) for field in message.fields}
    adapt_json = _JSON_ADAPTERS.get(message.name, lambda values: values)

    def decode_dict(message: Any) -> Any:
        values = _read_fields(readers, message, {})
        for name in [name for name in values if name.endswith("_json")]:
            if (typed_name := name.removesuffix("_json")) in values:
                raise InvalidRequest(f"[{typed_name}] and [{name}] cannot be used together; give one of them")
            values[typed_name] = values.pop(name)
        return adapt_json(values)

    return decode_dict


def _build_field_reader(field: Any, attribute: FieldInfo | None, is_request: bool) -> Converter | None:
    """Return None if the protobuf value needs no conversion."""
    if field.name == "documents_json":
        return lambda text: load_json(text, exact_numbers=True)
    if field.name.endswith("_json"):
        return str.encode if attribute and attribute.name == field.name else load_json
    if field.name == "vector":
        return lambda values: parse_vector(list(values))
    read = _build_item_reader(_get_item_field(field), attribute and attribute.type, is_request)
    if _get_item_field(field) is not field:
        return lambda entries: {key: read(value) if read else value for key, value in sorted(entries.items())}
    if not field.is_repeated:
        return read
    collect, limit = tuple if attribute else list, limits.MAX_TERMS if is_request else limits.MAX_MESSAGE_BYTES

    def read_items(items: Any) -> Any:
        return collect(parse_items(read or _keep_value, items, limit))

    is_shared = is_request and field.message_type is not None and field.name in _SHARED_LIST_FIELDS
    return cache_list_parser(read_items, _serialize_items) if is_shared else read_items


def _serialize_items(items: Any) -> bytes:
    """Return the cache key of a repeated message field, which is empty if the field is too long to cache."""
    if len(items) > _MAX_SHARED_LIST_ITEMS:
        return b""
    return msgpack.encode([item.SerializeToString(deterministic=True) for item in items])


def _build_item_reader(field: Any, annotation: Any, is_request: bool) -> Converter | None:
    if field.enum_type is not None:
        return partial(_read_enum, _get_enum_names(field, annotation))
    if field.message_type is None:
        return parse_number if is_request and field.type == FieldDescriptor.TYPE_DOUBLE else None
    if field.message_type.name != "Value" or not is_request:
        return _decode_message
    annotations = _flatten_annotation(annotation)
    if Any in annotations:
        check = parse_json_value
    elif queries.Point in annotations:
        check = parse_scalar_or_point
    else:
        check = parse_optional_scalar if type(None) in annotations else parse_scalar
    return lambda value: check(decode_value(value))


def _read_enum(names: dict[int, str], value: int) -> str:
    if value not in names:
        raise InvalidRequest(f"{value} is not a known value of this enum")
    return names[value]


@cache
def _get_encoder(message: Any) -> Converter:
    """The encoder returns the message constructor's keyword arguments, so that one native call builds the tree."""
    if message.name in _CUSTOM_CODECS:
        return _CUSTOM_CODECS[message.name][1]
    if message.name in _UNIONS:
        return partial(_encode_member, message.fields)
    if message.name not in _STRUCTS:
        writers = {field.name: _build_field_writer(field, None) for field in message.fields}
        return lambda values: {name: writers[name](value) for name, value in values.items() if value is not None}
    targets = {
        attribute.name: (attribute.default, *_resolve_target_field(field, attribute))
        for field, attribute in _map_fields_to_attributes(message).items()
    }
    steps = [(name, *step) for name, step in targets.items()]

    def encode_struct(struct: Any) -> Any:
        arguments = {}
        for name, default, key, convert in steps:
            if (value := getattr(struct, name)) is not default and value is not None:
                if key is None:
                    arguments |= convert(value)
                else:
                    arguments[key] = value if convert is _keep_value else convert(value)
        return arguments

    return encode_struct


def _resolve_target_field(field: Any, attribute: FieldInfo) -> tuple[str | None, Converter]:
    """The field that an attribute is written to, or None if the value's type picks one from a oneof."""
    oneof = field.containing_oneof
    if oneof is not None and oneof.name == attribute.name:
        return None, partial(_encode_member, oneof.fields)
    return field.name, _build_field_writer(field, attribute.type)


def _encode_member(members: Any, value: Any) -> Any:
    name = "Error" if isinstance(value, Exception) else type(value).__name__
    for field in members:
        if field.message_type.name == name:
            return {field.name: _get_encoder(field.message_type)(value)}
    raise TypeError(f"{name} has no message here")


def _keep_value(value: Any) -> Any:
    return value


def _build_field_writer(field: Any, annotation: Any) -> Converter:
    if field.name.endswith("_json"):
        return lambda value: value if isinstance(value, bytes) else dump_json(value)
    if field.name == "vector":
        return unpack_vector
    write = _build_item_writer(_get_item_field(field), annotation)
    if write is _keep_value or not field.is_repeated:
        return write
    if _get_item_field(field) is not field:
        return lambda entries: {key: write(value) for key, value in entries.items()}
    return lambda items: [write(item) for item in items]


def _build_item_writer(field: Any, annotation: Any) -> Converter:
    if field.enum_type is not None:
        numbers = {name: number for number, name in _get_enum_names(field, annotation).items()}
        return lambda name: numbers.get(name, name)
    if (message := field.message_type) is None:
        return _keep_value
    return lambda value: _get_encoder(message)(value)


def _decode_item_result(message: Any) -> response.ItemResult:
    outcome = (
        _decode_message(message.error) if message.HasField("error") else get_args(response.Outcome)[message.outcome - 1]
    )
    return response.ItemResult(message.id, outcome, message.version)


def _encode_item_result(item: response.ItemResult) -> Any:
    if isinstance(item.outcome, str):
        return {"id": item.id, "version": item.version, "outcome": f"OUTCOME_{item.outcome.upper()}"}
    return {"id": item.id, "version": item.version, "error": encode_error(item.outcome)}


# The messages that do not mirror their counterparts, each with its decoder and encoder.
_CUSTOM_CODECS: dict[str, tuple[Converter, Converter]] = {
    "Value": (decode_value, encode_value),
    "Document": (decode_document, encode_document),
    "Error": (lambda error: decode_error(error.reason, error.message, error.metadata), encode_error),
    "GeoPoint": (lambda point: parse_point([point.lon, point.lat]), lambda point: {"lat": point[0], "lon": point[1]}),
    "Fragments": (lambda message: list(message.fragments), lambda fragments: {"fragments": fragments}),
    "ListValue": (
        lambda message: [*map(decode_value, message.values)],
        lambda values: {"values": [*map(encode_value, values)]},
    ),
    "SuggestEntries": (
        lambda message: [*map(_decode_message, message.entries)],
        lambda entries: {"entries": [*map(_get_encoder(pb.SuggestEntry.DESCRIPTOR), entries)]},
    ),
    "ItemResult": (_decode_item_result, _encode_item_result),
}
# Messages of an index definition whose JSON form differs.
_JSON_ADAPTERS: dict[str, Converter] = {
    "IndexDefinition": lambda values: (
        values | {"aliases": {alias: {} for alias in values["aliases"]}} if "aliases" in values else values
    ),
    "Similarity": lambda values: {"type": "BM25", **values},
    "Embedding": lambda values: False if values == {"disabled": True} else values,
}
