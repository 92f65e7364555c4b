"""The `completion` type. Its column holds one entry for each analyzed form of each input."""

from collections.abc import Iterator
from itertools import groupby, islice, product
from operator import attrgetter
from typing import Annotated, Any

from msgspec import Meta

from ...analysis import Analyzer
from ...analysis.custom import AnalysisSettings
from ...analysis.custom.settings import convert_options
from ...analysis.query_terms import tokenize_stacked
from ...common import InvalidRequest
from ...query import Json
from .definition import StrictStruct
from .field_mapping import FieldLocation
from .fields import Field, to_text

# An entry is "FORM\0INPUT\0WEIGHT", so the forms with a given prefix are one range of the sorted vocabulary.
FORM_END = "\0"
_TOKEN_SEPARATOR = "\x1f"
_RESERVED_CHARACTERS = frozenset("\0\x1e\x1f")
_MAX_FORMS = 256  # of one text; synonyms multiply them


class CompletionField(Field, frozen=True):
    preserve_separators: bool = True
    preserve_position_increments: bool = True
    max_input_length: int = 50

    def analyze_forms(self, analyzer: Analyzer, text: str) -> list[str]:
        """Return one form for each way to choose a token at every position."""
        choices: list[list[str]] = []
        tokens = (token for token in tokenize_stacked(analyzer, text) if not token.compound)
        for position, group in groupby(tokens, attrgetter("position")):
            if self.preserve_position_increments:
                choices += [[""]] * (position - len(choices))
            choices.append(list(dict.fromkeys(token.text for token in group)))
        separator = _TOKEN_SEPARATOR if self.preserve_separators else ""
        return list(map(separator.join, islice(product(*choices), _MAX_FORMS)))

    def encode_entries(self, analyzer: Analyzer, values: list[Any]) -> list[str]:
        """`values` are strings, or objects with `input` and `weight`. A repeated input keeps its highest weight."""
        weights: dict[str, int] = {}
        for text, weight in _iter_inputs(values):
            if not _RESERVED_CHARACTERS.isdisjoint(text):
                raise InvalidRequest(f"the input {text!r:.100} has the reserved character U+0000, U+001E or U+001F")
            if (text := text[: self.max_input_length]).strip():
                weights[text] = max(weight, weights.get(text, 0))
        entries = (
            FORM_END.join((form, text, str(weight)))
            for text, weight in weights.items()
            for form in self.analyze_forms(analyzer, text)
        )
        return sorted(set(entries))


def decode_entry(entry: str) -> tuple[str, int]:
    """Return the input and its weight."""
    _, text, weight = entry.rsplit(FORM_END, 2)
    return text, int(weight)


class _Completion(StrictStruct, frozen=True, tag_field="type", tag="completion"):
    analyzer: str = "simple"
    search_analyzer: str | None = None
    preserve_separators: bool = True
    preserve_position_increments: bool = True
    max_input_length: Annotated[int, Meta(ge=1)] = 50
    meta: dict[str, str] = {}


class _WeightedInputs(StrictStruct, frozen=True):
    input: str | list[str]
    weight: Annotated[int, Meta(ge=0, le=2**31 - 1)] = 1


def parse_completion_field(
    location: FieldLocation, path: str, body: Json, analysis: AnalysisSettings
) -> CompletionField:
    mapping = convert_options(body, _Completion, location.key_path)
    return CompletionField(
        location.name,
        "completion",
        path,
        analyzer=analysis.resolve_analyzer_name(mapping.analyzer),
        search_analyzer=analysis.resolve_analyzer_name(mapping.search_analyzer or mapping.analyzer),
        preserve_separators=mapping.preserve_separators,
        preserve_position_increments=mapping.preserve_position_increments,
        max_input_length=mapping.max_input_length,
    )


def _iter_inputs(values: list[Any]) -> Iterator[tuple[str, int]]:
    for value in values:
        if isinstance(value, dict):
            parsed = convert_options(value, _WeightedInputs, "completion")
            texts = [parsed.input] if isinstance(parsed.input, str) else parsed.input
            yield from ((text, parsed.weight) for text in texts)
        else:
            yield to_text(value), 1
