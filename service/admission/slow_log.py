"""Formats a search request for the slow log: valid JSON of a bounded length."""

import json
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from ...query.parsing import load_json

_MAX_CHARACTERS = 2_000
_ELLIPSIS = "…"


def format_request(request: Any) -> str:
    """`request` is a parsed body, a JSON text, or a protobuf message, which is written in its JSON mapping."""
    if isinstance(request, Message):
        request = MessageToDict(request, preserving_proto_field_name=True)
    elif isinstance(request, str):
        request = load_json(request)
    text = _dump_json(request)
    # The limit is halved until the text fits; at 0, all that is left is an ellipsis in the outermost container.
    item_limit = _MAX_CHARACTERS // 8
    while len(text) > _MAX_CHARACTERS:
        request = _truncate_value(request, item_limit, depth_limit=4 * item_limit)
        text, item_limit = _dump_json(request), item_limit // 2
    return text


def _dump_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _truncate_value(value: Any, item_limit: int, depth_limit: int) -> Any:
    """Keeps the first `item_limit` items of each list and object, and the start of each string."""
    if isinstance(value, str):
        character_limit = 50 + 4 * item_limit
        return value if len(value) <= character_limit else value[:character_limit] + _ELLIPSIS
    if not isinstance(value, list | dict):
        return value
    kept_count = item_limit if depth_limit else 0

    def truncate_child(child: Any) -> Any:
        return _truncate_value(child, item_limit, depth_limit - 1)

    is_truncated = len(value) > kept_count
    if isinstance(value, list):
        return [*map(truncate_child, value[:kept_count]), *[_ELLIPSIS] * is_truncated]
    entries = {truncate_child(key): truncate_child(child) for key, child in list(value.items())[:kept_count]}
    return entries | {_ELLIPSIS: _ELLIPSIS} if is_truncated else entries
