"""The operations of a write."""

from typing import Literal

from msgspec import Struct

from .response import Json


class Operation(Struct, frozen=True, gc=False):
    """`index` writes a whole document, and `create` does so only if the id is new. `update` merges fields into an
    existing document, and `update_or_create` also accepts a new id. A document may carry its own `_vector`."""

    action: Literal["index", "create", "update", "update_or_create", "delete"]
    id: str
    document: Json = {}


class ConditionalDelete(Operation, frozen=True, gc=False):
    """A `delete` that fails with `Conflict` unless the stored source has this digest."""

    source_digest: int = 0
