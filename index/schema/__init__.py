"""Index definitions and their validated form."""

from .definition import (
    DEFAULT_MODEL,
    DEFAULT_MODEL_DIMENSIONS,
    Embedding,
    Mappings,
    flatten_settings,
    merge_settings,
    nest_settings,
    parse_index_settings,
)
from .fields import (
    FLOAT_TYPES,
    IGNORE_CASE_META,
    INTEGER_BITS,
    MAX_LONG,
    NUMBER_TYPES,
    SPECIAL_TYPES,
    STRING_TYPES,
    VECTOR_TYPES,
    Field,
    to_boolean,
    to_number,
    to_text,
)
from .schema import RESERVED_NAMES, Schema

__all__ = [
    "DEFAULT_MODEL",
    "DEFAULT_MODEL_DIMENSIONS",
    "FLOAT_TYPES",
    "IGNORE_CASE_META",
    "INTEGER_BITS",
    "MAX_LONG",
    "NUMBER_TYPES",
    "RESERVED_NAMES",
    "SPECIAL_TYPES",
    "STRING_TYPES",
    "VECTOR_TYPES",
    "Embedding",
    "Field",
    "Mappings",
    "Schema",
    "flatten_settings",
    "merge_settings",
    "nest_settings",
    "parse_index_settings",
    "to_boolean",
    "to_number",
    "to_text",
]
