"""`BatchSearchRequest` with its searches left serialized, so that each is size-checked before it is parsed.

Parsed, an empty search of 2 bytes takes about 200, so a whole batch within its size limit could take gigabytes.
"""

from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from ...proto import alphafuse_pb2 as pb


def _create_envelope_class() -> Any:
    file = FileDescriptorProto(name="batch_envelope.proto", syntax="proto3")
    pb.BatchSearchRequest.DESCRIPTOR.CopyToProto(message := file.message_type.add())
    searches = next(field for field in message.field if field.name == "searches")
    searches.type = FieldDescriptorProto.TYPE_BYTES  # the same on the wire as a message
    searches.ClearField("type_name")
    pool = DescriptorPool()
    pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName(message.name))


BatchEnvelope = _create_envelope_class()
