"""The options that format a hit: highlighting, source filtering and returned fields."""

from ..common import limits
from .node import Node, check_count, check_range


class HighlightField(Node, frozen=True, kw_only=True):
    """Options that are None are inherited from the enclosing `Highlight`."""

    field: str
    pre_tag: str | None = None
    post_tag: str | None = None
    fragment_size: int | None = None
    number_of_fragments: int | None = None
    no_match_size: int | None = None

    def __post_init__(self) -> None:
        _check_highlight(self)


class Highlight(Node, frozen=True, kw_only=True):
    """The document's text is always HTML-escaped; the tags are not."""

    fields: tuple[HighlightField, ...]
    pre_tag: str = "<em>"
    post_tag: str = "</em>"
    fragment_size: int = 100
    number_of_fragments: int = 5  # 0 returns the whole text
    no_match_size: int = 0
    require_field_match: bool = True

    def __post_init__(self) -> None:
        check_count("fields in [highlight]", len(self.fields), limits.MAX_FIELDS)
        _check_highlight(self)


def _check_highlight(options: Highlight | HighlightField) -> None:
    for tag in (options.pre_tag, options.post_tag):
        check_count("characters in a highlight tag", len(tag or ""), limits.MAX_TAG_CHARACTERS)
    for name in ("fragment_size", "number_of_fragments", "no_match_size"):
        check_range(name, getattr(options, name))


class FieldRequest(Node, frozen=True, kw_only=True):
    """A field name or a pattern with `*`. `format` applies to dates."""

    field: str
    format: str | None = None


class SourceFilter(Node, frozen=True, kw_only=True):
    enabled: bool = True
    includes: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_count("names in [_source]", len(self.includes + self.excludes), limits.MAX_FIELDS)
