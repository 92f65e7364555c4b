"""Serializes settings, rules and queries from the typed tree to the JSON that is stored with an index."""

import re
from base64 import b64encode
from typing import Any

from msgspec.structs import fields

from .. import queries as tree
from ..node import Node
from ..profiles import Curation
from ..response import Json
from .values import unpack_vector


def to_json(node: Node) -> Json:
    """The inverse of `parse_query`, `parse_settings` and `parse_profile`. Default values are omitted."""
    options: dict[Any, Any] = {
        attribute.name: _serialize_value(value)
        for attribute in fields(node)
        if (value := getattr(node, attribute.name)) != attribute.default
    }
    match node:
        case tree.TextQuery() | tree.Term() | tree.Range() | tree.Pattern() if "field" in options:
            options = {options.pop("field"): options}
        case Curation() if not node.category:
            del options["category"]
        case tree.Nested():
            options.pop("inner_hits", None)  # a stored rule returns no hits
        case tree.Knn():
            del options["vector"]
            options["query_vector"] = unpack_vector(node.vector)
        case tree.Terms():
            options[node.field] = options.pop("values", [])
            del options["field"]
        case tree.GeoDistance():
            options[options.pop("field")] = _serialize_point(options.pop("origin"))
        case tree.MoreLikeThis():
            options["like"] = [{"_id": id} for id in options.pop("like_ids", [])] + options.pop("like_texts", [])
        case tree.Hybrid(vector=bytes(vector)):
            options["vector"] = unpack_vector(vector)
        case tree.Decay():
            options = {
                key: _serialize_point(value) if isinstance(value, list) else value for key, value in options.items()
            }
            outer_options = (
                {"multi_value_mode": options.pop("multi_value_mode")} if "multi_value_mode" in options else {}
            )
            return {options.pop("curve"): {options.pop("field"): options, **outer_options}}
        case tree.Rule():
            function = options.pop("function", {})
            return options | ({"script_score": {"script": function}} if "source" in function else function)
    if "settings" in options:
        options["hybrid"] = options.pop("settings")
    if isinstance(node, tree.Query | tree.FieldValueFactor | tree.RandomScore):
        return {to_snake_case(type(node).__name__): options}
    return options


def to_snake_case(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


def _serialize_value(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_serialize_value(item) for item in value]
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return to_json(value) if isinstance(value, Node) else value


def _serialize_point(coordinates: list[float]) -> Json:
    return {"lat": coordinates[0], "lon": coordinates[1]}
