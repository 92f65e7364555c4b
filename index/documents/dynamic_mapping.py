"""Extends a schema by dynamic mapping of new fields, and by mappings that a caller adds."""

from copy import deepcopy
from typing import Any

from ...analysis.custom.settings import convert_options
from ...common import InvalidRequest
from ...common.dates import is_detected_as_date
from ...query import Json
from ..schema import MAX_LONG, Mappings, Schema
from ..schema.dynamic_templates import DetectedType, find_template_mapping
from .flatten import Cells, flatten_cell


def add_dynamic_fields(schema: Schema, cells: Cells) -> Schema:
    """Return `schema` extended with mappings for `cells`, or the same object if nothing changes."""
    changes: Json = {}
    guessed_paths: list[str] = []
    for path, column in cells.items():
        if path in schema.nested_paths:
            continue
        if path in schema.guessed_integers:
            if any(
                (isinstance(value, float) and not value.is_integer()) or _overflows_long(value)
                for value in flatten_cell(column)
            ):
                changes[path] = {"type": "double"}
        elif path not in schema.fields and (values := flatten_cell(column)) and _allows_dynamic_field(schema, path):
            detected_type = _detect_type(schema, values[0])
            if (mapping := find_template_mapping(schema.dynamic_templates, path, detected_type)) is None:
                mapping = _infer_mapping(values, detected_type)
                guessed_paths += [path] if mapping["type"] == "long" else []
            elif mapping["type"] in ("object", "nested"):
                raise InvalidRequest(f"a dynamic template maps [{path}] as an object, so it cannot hold a plain value")
            changes[path] = mapping
    return _apply_changes(schema, changes, guessed_paths)


def add_template_objects(schema: Schema, cells: Cells) -> Schema:
    """Apply the dynamic templates to the outermost new objects that they match. Call it until nothing changes."""
    changes: Json = {}
    for path in cells if schema.dynamic_templates else ():
        keys = [] if path in schema.all_fields else path.split(".")
        for parent in (".".join(keys[:depth]) for depth in range(1, len(keys))):
            if parent in schema.dynamic_by_object or parent in schema.all_fields:
                continue
            mapping = find_template_mapping(schema.dynamic_templates, parent, "object")
            if mapping is not None and _allows_dynamic_field(schema, parent):
                changes[parent] = mapping
                break
    return _apply_changes(schema, changes, [])


def _apply_changes(schema: Schema, changes: Json, guessed_paths: list[str]) -> Schema:
    if not changes:
        return schema
    mappings = deepcopy(schema.definition.get("mappings", {}))
    for path, mapping in changes.items():
        _get_or_create_mapping(mappings, path).update(mapping)
    guessed_integers = [path for path in schema.guessed_integers if path not in changes] + guessed_paths
    return schema.replace_keys(mappings=mappings, guessed_integers=guessed_integers)


def add_mappings(schema: Schema, new_mappings: Json) -> Schema:
    """Adds fields and sub-fields. An existing field cannot change, since its documents are already indexed."""
    convert_options(new_mappings, Mappings, "mappings")
    extended = schema.replace_keys(
        mappings=merge_dicts_recursively(schema.definition.get("mappings", {}), new_mappings)
    )
    if extended.disabled_objects & schema.dynamic_by_object.keys() != schema.disabled_objects:
        raise InvalidRequest("[enabled] cannot be changed in place; use reindex")
    if extended.source_filter != schema.source_filter:
        raise InvalidRequest("[_source] cannot be changed in place; use reindex")
    for name in schema.dynamic_by_object:
        if extended.nested_paths.get(name) != schema.nested_paths.get(name):
            raise InvalidRequest(f"the [nested] mapping of [{name}] cannot be changed in place; use reindex")
    if extended.vector_field != schema.vector_field:
        raise InvalidRequest("a vector field cannot be added or changed in place; use reindex")
    for name, field in schema.all_fields.items():
        if extended.all_fields.get(name) != field:
            raise InvalidRequest(f"the mapping of [{name}] cannot be changed in place; use reindex")
    return _add_searched_fields(schema, extended) if new_mappings.get("_meta", {}).get("inferred") else extended


def _add_searched_fields(schema: Schema, extended: Schema) -> Schema:
    """An inferred definition searches all its text, so new text fields join [defaults.fields] in the same change."""
    defaults = extended.definition.get("defaults", {})
    new_fields = [name for name in extended.default_search_fields if extended.fields[name].path not in schema.fields]
    if not new_fields or not isinstance(fields := defaults.get("fields"), list) or not fields:
        return extended
    return extended.replace_keys(defaults=defaults | {"fields": [*fields, *new_fields]})


def requires_reindex(schema: Schema, extended: Schema) -> bool:
    """Whether stored documents can have values for the new fields: sub-fields, or fields that were ignored so far."""
    ignores_fields = any(dynamic in (False, "false") for dynamic in schema.dynamic_by_object.values())
    added_fields = [field for name, field in extended.all_fields.items() if name not in schema.all_fields]
    if ignores_fields and (added_fields or extended.dynamic_by_object != schema.dynamic_by_object):
        return True
    if extended.nested_paths != schema.nested_paths:  # an empty object maps nothing, but is a nested document
        return True
    return any(field.path in schema.all_fields for field in added_fields)


def merge_dicts_recursively(base: Json, changes: Json) -> Json:
    merged = dict(base)
    for key, value in changes.items():
        both_objects = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge_dicts_recursively(base[key], value) if both_objects else value
    return merged


def _overflows_long(value: Any) -> bool:
    return type(value) is int and not -MAX_LONG - 1 <= value <= MAX_LONG


def _allows_dynamic_field(schema: Schema, path: str) -> bool:
    if path in schema.dynamic_by_object:
        raise InvalidRequest(f"[{path}] is an object, so it cannot hold a plain value")
    parent = path
    while parent not in schema.dynamic_by_object:
        parent = parent.rpartition(".")[0]
    if schema.dynamic_by_object[parent] == "strict":
        schema.get_field(path, "the mapping is strict")
    return schema.dynamic_by_object[parent] in (True, "true")


def _detect_type(schema: Schema, value: Any) -> DetectedType:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "long" if isinstance(value, int) else "double"
    return "date" if schema.date_detection and is_detected_as_date(value) else "string"


def _infer_mapping(values: list[Any], detected_type: DetectedType) -> Json:
    if detected_type == "long":
        # Elasticsearch infers the type from the first value only, and then truncates 19.99 to 19.
        return {
            "type": "double" if any(isinstance(value, float) or _overflows_long(value) for value in values) else "long"
        }
    if detected_type != "string":
        return {"type": "float" if detected_type == "double" else detected_type}
    return {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}


def _get_or_create_mapping(mappings: Json, path: str) -> Json:
    node = mappings
    for component in path.split("."):
        node = node.setdefault("properties", {}).setdefault(component, {})
    return node
