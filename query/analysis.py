"""The options of `analyze`."""

from collections.abc import Sequence
from typing import Any, TypedDict

StageReference = str | dict[str, Any]  # the name of a tokenizer or filter, or its definition

CHAIN_OPTIONS = ("char_filter", "tokenizer", "filter")


class AnalyzeOptions(TypedDict, total=False):
    """Either a named analyzer, a field or a normalizer, or a chain. Filters without a tokenizer get the whole text."""

    analyzer: str | None
    field: str | None
    normalizer: str | None
    char_filter: Sequence[StageReference] | None
    tokenizer: StageReference | None
    filter: Sequence[StageReference] | None
