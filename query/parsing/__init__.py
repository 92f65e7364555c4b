"""Parses Elasticsearch's JSON into the typed tree. Invalid input raises `InvalidRequest` with the JSON path."""

from .bodies import parse_query, parse_request
from .ranking import build_search_body, expand_short_form, parse_filters, parse_profile, parse_rules, parse_settings
from .serialization import to_json
from .text import load_json

__all__ = [
    "build_search_body",
    "expand_short_form",
    "load_json",
    "parse_filters",
    "parse_profile",
    "parse_query",
    "parse_request",
    "parse_rules",
    "parse_settings",
    "to_json",
]
