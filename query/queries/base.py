"""The base of all queries, and the types that several share."""

from typing import Literal

from ..node import Node, check_range

Operator = Literal["or", "and"]
Point = tuple[float, float]  # latitude, longitude


class Boosted(Node, frozen=True, kw_only=True):
    boost: float = 1.0

    def __post_init__(self) -> None:
        check_range("boost", self.boost)
