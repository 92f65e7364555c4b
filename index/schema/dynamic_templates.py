"""`dynamic_templates`: rules that choose the mapping of a new field by its name, path and JSON type."""

from collections.abc import Iterable
from typing import Any, Literal

from ...analysis.custom.patterns import compile_java_pattern
from ...analysis.custom.settings import convert_options
from ...common import InvalidRequest
from ...query import Json
from .definition import StrictStruct
from .source_filter import matches_wildcards

DetectedType = Literal["object", "string", "long", "double", "boolean", "date"]
Patterns = str | tuple[str, ...]

_FIELD_TYPES = {"string": "text", "double": "float"}


class DynamicTemplate(StrictStruct, frozen=True):
    mapping: Json
    match: Patterns = ()
    unmatch: Patterns = ()
    path_match: Patterns = ()
    path_unmatch: Patterns = ()
    match_mapping_type: DetectedType | Literal["*", "binary"] = "*"
    match_pattern: Literal["simple", "regex"] = "simple"

    def __post_init__(self) -> None:
        for patterns in (self.match, self.unmatch, self.path_match, self.path_unmatch):
            self._matches_any(patterns, "")  # raises if one is invalid

    def matches_field(self, path: str, detected_type: DetectedType) -> bool:
        name = path.rpartition(".")[2]
        return (
            self.match_mapping_type in ("*", detected_type)
            and (not self.match or self._matches_any(self.match, name))
            and (not self.path_match or self._matches_any(self.path_match, path))
            and not (self._matches_any(self.unmatch, name) or self._matches_any(self.path_unmatch, path))
        )

    def build_mapping(self, path: str, detected_type: str) -> Json:
        field_type = _FIELD_TYPES.get(detected_type, detected_type)
        return {
            "type": "object" if self.mapping.keys() & {"properties", "enabled", "dynamic"} else field_type
        } | _substitute_placeholders(self.mapping, path.rpartition(".")[2], field_type)

    def _matches_any(self, patterns: Patterns, text: str) -> bool:
        results = [
            compile_java_pattern(pattern).is_full_match(text)
            if self.match_pattern == "regex"
            else matches_wildcards(pattern, text)
            for pattern in ((patterns,) if isinstance(patterns, str) else patterns)
        ]
        return any(results)


def parse_dynamic_templates(entries: Iterable[Json]) -> dict[str, DynamicTemplate]:
    """Return the templates in order, by the path of their key."""
    templates = {}
    for index, entry in enumerate(entries):
        if len(entry) != 1:
            raise InvalidRequest(f"bad [mappings.dynamic_templates.{index}]: it must have one key, the template's name")
        [(name, body)] = entry.items()
        key_path = f"mappings.dynamic_templates.{index}.{name}"
        templates[key_path] = convert_options(body, DynamicTemplate, key_path)
    return templates


def find_template_mapping(templates: Iterable[DynamicTemplate], path: str, detected_type: DetectedType) -> Json | None:
    """The first template that matches applies."""
    template = next((template for template in templates if template.matches_field(path, detected_type)), None)
    return None if template is None else template.build_mapping(path, detected_type)


def _substitute_placeholders(value: Any, name: str, field_type: str) -> Any:
    if isinstance(value, str):
        return value.replace("{dynamic_type}", field_type).replace("{dynamicType}", field_type).replace("{name}", name)
    if isinstance(value, list):
        return [_substitute_placeholders(item, name, field_type) for item in value]
    if isinstance(value, dict):
        return dict(_substitute_placeholders(list(map(list, value.items())), name, field_type))
    return value
