"""One step of an atomic update of the aliases."""

from typing import Literal

from ..common import InvalidRequest
from .node import Node


class AliasAction(Node, frozen=True, kw_only=True):
    """`remove` accepts `*` in both names. `remove_index` drops `index`, so that an alias can take over its name."""

    type: Literal["add", "remove", "remove_index"]
    index: str
    alias: str = ""
    must_exist: bool | None = None  # of `remove`; by default it fails only if no action of the update has an effect

    def __post_init__(self) -> None:
        if self.type == "remove_index" and self.alias:
            raise InvalidRequest("[remove_index] takes no [alias]")
        if self.type != "remove_index" and not self.alias:
            raise InvalidRequest(f"[{self.type}] needs an [alias]")
