"""User Behavior Insights (UBI) 1.3: validation of incoming events, and the export of the log."""

import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta, Struct

from ..common import InvalidRequest, decode_json, encode_json, limits
from ..query import Json, check_count
from ..query.analytics import LogRecordKind
from ..query.events import collect_events
from .records import LoggedEvent, LoggedSearch

_Name = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARACTERS)]
_OptionalName = Annotated[str, Meta(max_length=limits.MAX_NAME_CHARACTERS)] | None


class _Object(Struct):
    object_id: Annotated[str, Meta(min_length=1, max_length=limits.MAX_ID_BYTES)] | int


class _Position(Struct):
    ordinal: Annotated[int, Meta(ge=0)] | None = None


class _EventAttributes(Struct):
    object: _Object
    position: _Position | None = None


class _Event(Struct):
    """As in UBI, other keys are allowed."""

    action_name: _Name
    query_id: _Name
    event_attributes: _EventAttributes
    timestamp: datetime | None = None
    client_id: _OptionalName = None
    session_id: _OptionalName = None
    user_id: _OptionalName = None
    application: _OptionalName = None
    message_type: _OptionalName = None
    message: Annotated[str, Meta(max_length=1024)] | None = None


def format_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_events(events: Iterable[Json]) -> list[LoggedEvent]:
    received_at = format_timestamp(time.time())
    return [_parse_event(event, f"events[{index}]", received_at) for index, event in enumerate(collect_events(events))]


def _parse_event(value: Any, location: str, received_at: str) -> LoggedEvent:
    try:
        serialized = encode_json(value)
        check_count(f"bytes in [{location}]", len(serialized), limits.MAX_EVENT_BYTES)
        event = msgspec.json.decode(serialized, type=_Event)
    except (TypeError, msgspec.DecodeError, RecursionError) as error:
        raise InvalidRequest(f"[{location}] is not a valid UBI event: {error}") from None
    body = {"timestamp": received_at} | _remove_nulls(decode_json(serialized))
    object_id = str(event.event_attributes.object.object_id)
    return LoggedEvent(event.query_id, event.action_name, object_id, event.client_id or None, body)


def format_records(searches: Iterable[LoggedSearch], kind: LogRecordKind) -> Iterator[Json]:
    if kind not in get_args(LogRecordKind):
        raise InvalidRequest(f"[kind] must be all, queries or events, not [{kind}]")
    for search in searches:
        if kind != "events":
            yield format_query(search)
        if kind != "queries":
            yield from format_events(search)


def format_query(search: LoggedSearch) -> Json:
    attributes = {
        "total": search.total,
        "first_position": search.first_position,
        "ranking_profile": search.ranking_profile,
        "experiment": search.experiment,
        "hit_profiles": search.hit_profiles or None,
        "category": search.category or None,
        "is_filtered": search.is_filtered,
        "is_sorted": search.is_sorted,
        "is_prefix": search.is_prefix,
        "is_corrected": search.is_corrected,
        "scope": search.scope,
        "is_cursor_page": search.first_position is None,
    }
    query = {
        "query_id": search.query_id,
        "client_id": search.client_id,
        "timestamp": format_timestamp(search.timestamp),
        "user_query": search.text,
        "query_response_hit_ids": search.hit_ids,
        "query_attributes": _remove_nulls(attributes),
    }
    return _remove_nulls(query)


def format_events(search: LoggedSearch) -> Iterator[Json]:
    """An event that has no `client_id` or `position` gets those of its search."""
    start = search.first_position or 1
    for event in search.events:
        attributes = _remove_nulls(event.body["event_attributes"])
        if "position" not in attributes and event.object_id in search.hit_ids:
            attributes["position"] = {"ordinal": start + search.hit_ids.index(event.object_id)}
        yield _remove_nulls({"client_id": search.client_id}) | event.body | {"event_attributes": attributes}


def _remove_nulls(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}
