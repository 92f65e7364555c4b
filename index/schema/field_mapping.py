"""Validates the mapping of one field, and builds its `Field`."""

from typing import Any, NamedTuple

from ...analysis.custom import AnalysisSettings, CustomAnalyzer
from ...analysis.custom.settings import UnsupportedAnalyzer, convert_options
from ...common import InvalidRequest
from ...common.dates import compile_formats
from .definition import Property, Settings, Similarity
from .fields import COLUMN_DTYPES, IGNORE_CASE_META, NUMBER_TYPES, Field, LengthUnit

_LENIENT_TYPES = (*sorted(NUMBER_TYPES), "date", "geo_point", "boolean")
_FIELD_TYPES_BY_OPTION = {
    "analyzer": ("text",),
    "search_analyzer": ("text",),
    "fielddata": ("text",),
    "position_increment_gap": ("text",),
    "format": ("date",),
    "ignore_above": ("keyword",),
    "normalizer": ("keyword",),
    "scaling_factor": ("scaled_float",),
    "ignore_malformed": _LENIENT_TYPES,
    "null_value": ("keyword", *_LENIENT_TYPES),
}


class FieldLocation(NamedTuple):
    name: str
    key_path: str  # of its mapping in the index definition

    def parse_mapping(self, body: Any) -> Property:
        try:
            return convert_options(body, Property, self.key_path)
        except InvalidRequest as error:
            raise InvalidRequest(f"mapping of [{self.name}]: {error}") from None

    def build_error(self, key: str, message: object) -> InvalidRequest:
        return InvalidRequest(f"mapping of [{self.name}]: bad [{self.key_path}.{key}]: {message}")


def build_field(
    location: FieldLocation, path: str, mapping: Property, settings: Settings, analysis: AnalysisSettings
) -> Field:
    """`path` is the source path of the field's values."""
    _check_options(location, path, mapping)
    is_text, key = mapping.type == "text", "format"  # the key that is being read
    try:
        if mapping.format is not None:
            compile_formats(mapping.format)  # raises if it is invalid
        key = "analyzer"
        analyzer = analysis.resolve_analyzer_name(mapping.analyzer or "default") if is_text else "keyword"
        key, search_analyzer = "search_analyzer", mapping.search_analyzer
        if is_text and analysis.has_analyzer("default_search"):
            search_analyzer = search_analyzer or "default_search"
        search_analyzer = analysis.resolve_analyzer_name(search_analyzer) if search_analyzer else analyzer
        key = "normalizer"
        normalizer = None if mapping.normalizer is None else analysis.get_normalizer(mapping.normalizer)
        key = "similarity"
        similarity = _find_similarity(settings, mapping.similarity or "default")
        key = "null_value"
        field = Field(
            name=location.name,
            type=mapping.type,
            path=path,
            analyzer=analyzer,
            search_analyzer=search_analyzer,
            k1=similarity.k1,
            b=similarity.b,
            format=mapping.format,
            ignore_above=mapping.ignore_above,
            scaling_factor=mapping.scaling_factor,
            ignore_case=mapping.type == "keyword" and IGNORE_CASE_META.items() <= mapping.meta.items(),
            normalizer=normalizer,
            null_value=mapping.null_value,
            ignore_malformed=mapping.type in _LENIENT_TYPES
            and (settings.mapping.ignore_malformed if mapping.ignore_malformed is None else mapping.ignore_malformed),
            copy_to=(mapping.copy_to,) if isinstance(mapping.copy_to, str) else mapping.copy_to,
            length_unit=_select_length_unit(mapping, similarity, analysis, analyzer),
        )
        if field.null_value is not None:
            field.coerce_value(field.null_value)
    except UnsupportedAnalyzer:
        raise
    except InvalidRequest as error:
        raise location.build_error(key, error) from None
    return field


def check_object_options(location: FieldLocation, mapping: Property) -> None:
    for key in ("copy_to", "normalizer", "null_value"):
        if getattr(mapping, key) not in (None, ()):
            raise location.build_error(key, f"[{key}] does not apply to the type [{mapping.type}]")


def _check_options(location: FieldLocation, path: str, mapping: Property) -> None:
    if mapping.type not in COLUMN_DTYPES:
        raise location.build_error(
            "type", f"type [{mapping.type}] is not one of {', '.join(COLUMN_DTYPES)}, object, nested"
        )
    for key, types in _FIELD_TYPES_BY_OPTION.items():
        if getattr(mapping, key) is not None and mapping.type not in types:
            raise location.build_error(key, f"[{key}] applies only to {', '.join(types)} fields")
    if mapping.type == "scaled_float" and mapping.scaling_factor is None:
        raise location.build_error("scaling_factor", "[scaling_factor] is required")
    if not isinstance(mapping.null_value, str | int | float | None):
        raise location.build_error("null_value", "it must be a string, a number or a boolean")
    if mapping.copy_to and path != location.name:
        raise location.build_error("copy_to", "a sub-field cannot be copied; set [copy_to] on its parent")
    if mapping.norms and mapping.type != "text":
        raise location.build_error("norms", "only text fields have norms")
    if mapping.index_options in (("docs", "freqs") if mapping.type == "text" else ("freqs",)):
        raise location.build_error("index_options", f"[{mapping.index_options}] is not supported; remove the key")
    for key in ("index_phrases", "split_queries_on_whitespace"):
        if getattr(mapping, key):
            raise location.build_error(key, "only false is supported; remove the key")
    if not mapping.coerce:
        raise location.build_error("coerce", "values are always coerced; remove the key")


def _find_similarity(settings: Settings, name: str) -> Similarity:
    similarities = {"default": Similarity(), "BM25": Similarity(), **settings.similarity}
    if name not in similarities:
        raise InvalidRequest(f"unknown similarity [{name}]; known: {', '.join(similarities)}")
    return similarities[name]


def _select_length_unit(
    mapping: Property, similarity: Similarity, analysis: AnalysisSettings, analyzer: str
) -> LengthUnit:
    if mapping.norms is False and mapping.type == "text":
        return "none"
    stacks_tokens = isinstance(analysis.get_analyzer(analyzer), CustomAnalyzer)
    return "positions" if stacks_tokens and similarity.discount_overlaps else "tokens"
