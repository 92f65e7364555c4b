"""The queries that compare exact values."""

from ...common import limits
from ..node import Scalar, check_count
from .base import Boosted, Point


class MatchAll(Boosted, frozen=True, kw_only=True):
    pass


class MatchNone(Boosted, frozen=True, kw_only=True):
    pass


class Term(Boosted, frozen=True, kw_only=True):
    field: str
    value: Scalar
    case_insensitive: bool = False


class Terms(Boosted, frozen=True, kw_only=True):
    field: str
    values: tuple[Scalar, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("values in [terms]", len(self.values), limits.MAX_TERMS)


class Ids(Boosted, frozen=True, kw_only=True):
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("values in [ids]", len(self.values), limits.MAX_TERMS)


class Range(Boosted, frozen=True, kw_only=True):
    field: str
    gt: Scalar | None = None
    gte: Scalar | None = None
    lt: Scalar | None = None
    lte: Scalar | None = None
    format: str | None = None
    time_zone: str | None = None


class Exists(Boosted, frozen=True, kw_only=True):
    field: str


class Pattern(Boosted, frozen=True, kw_only=True):
    field: str
    value: str
    case_insensitive: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("characters in a prefix or wildcard", len(self.value), limits.MAX_PATTERN_CHARACTERS)


class Prefix(Pattern, frozen=True, kw_only=True):
    pass


class Wildcard(Pattern, frozen=True, kw_only=True):
    pass


class GeoDistance(Boosted, frozen=True, kw_only=True):
    field: str
    origin: Point
    distance: str  # "5km"; a bare number means metres
