"""What a scoped API key may read: some indexes, the documents that pass a filter, and some fields."""

from collections.abc import Iterator

from ..common import InvalidRequest
from . import queries
from .node import Node
from .parsing.serialization import to_snake_case

# None of these reads the index's statistics, so a document's membership depends only on its own values.
_VALUE_FILTERS = (queries.Term, queries.Terms, queries.Range, queries.Exists, queries.Pattern, queries.GeoDistance)
_OTHER_LEAVES = (queries.Ids, queries.MatchAll, queries.MatchNone)


class FieldPatterns(Node, frozen=True, kw_only=True):
    """Field names with `*` wildcards. The name of an object covers its fields."""

    visible: tuple[str, ...] = ("*",)
    hidden: tuple[str, ...] = ()  # takes precedence
    optional_hidden: tuple[str, ...] = ()  # those of `hidden` that an index may lack

    @property
    def shows_all_fields(self) -> bool:
        return "*" in self.visible and not self.hidden


class KeyScope(Node, frozen=True, kw_only=True):
    name: str  # unique within a server; it owns the scrolls and the logged searches of its keys
    indexes: tuple[str, ...]  # names of indexes or aliases, with `*` wildcards
    filter: tuple[queries.Query, ...] = ()
    fields: FieldPatterns = FieldPatterns()

    def __post_init__(self) -> None:
        self.list_compared_fields()

    def list_compared_fields(self) -> list[str]:
        """Return the fields whose values `filter` reads. Raise InvalidRequest if it has an unsupported query."""
        return [name for query in self.filter for name in _iter_compared_fields(query)]


def _iter_compared_fields(query: queries.Query) -> Iterator[str]:
    if isinstance(query, _VALUE_FILTERS):
        yield from () if isinstance(query, queries.Exists) or query.field == "_id" else (query.field,)
    elif isinstance(query, queries.Bool):
        for clause in (*query.must, *query.should, *query.filter, *query.must_not):
            yield from _iter_compared_fields(clause)
    elif isinstance(query, queries.Nested):
        yield from _iter_compared_fields(query.query)
    elif not isinstance(query, _OTHER_LEAVES):
        raise InvalidRequest(
            f"[filter] cannot have a [{to_snake_case(type(query).__name__)}] query; use term, terms, ids, range, "
            "exists, prefix, wildcard, geo_distance, nested or bool"
        )
