"""Online reindex: rebuild an index under a new schema while searches and writes continue."""

from collections.abc import Callable
from contextlib import closing
from copy import deepcopy

from ...common import Conflict, InvalidRequest
from ...index.documents.dynamic_mapping import add_mappings, requires_reindex
from ...index.schema import Schema
from ...index.writer.reindex import InPlaceRebuild
from ...query import Json
from .copying import start_copy
from .index import Index, IndexManager

_MAX_FINAL_CATCH_UP_DOCUMENTS = 200  # replayed in the last step, during which writes wait
_MAX_CATCH_UP_ROUNDS = 10


def rebuild_index(index_manager: IndexManager, transform: Callable[[Schema], Schema], index: Index) -> None:
    """Index all documents again, catch up with concurrent writes, and switch atomically.

    A single local shard is rebuilt in place. Any other index is copied to new shards.
    """

    def finish_catch_up() -> Schema:
        rebuild.replay_changes()
        # Transformed again, to retain the synonyms and profiles that were saved during the reindex.
        requested_schema = transform(index.read_schema())
        return _remap_search_fields(_merge_schemas(rebuild.schema, requested_schema), old_schema)

    if not index.reindex_lock.acquire(blocking=False):
        raise Conflict(f"the index [{index.name}] is already being reindexed")
    try:
        schema = transform(old_schema := index.read_schema())
        with (
            closing(InPlaceRebuild(index.single_writer, old_schema, schema))
            if index.single_writer is not None and schema.shard_count == 1
            else start_copy(index_manager, index, old_schema, schema)
        ) as rebuild:
            for _ in range(_MAX_CATCH_UP_ROUNDS):
                if rebuild.replay_changes() <= _MAX_FINAL_CATCH_UP_DOCUMENTS:
                    break
            rebuild.publish_result(finish_catch_up)
    finally:
        index.reindex_lock.release()


def _merge_schemas(indexed_schema: Schema, requested_schema: Schema) -> Schema:
    """Combine the synonyms and profiles of `requested_schema` with the dynamic fields of `indexed_schema`."""
    try:
        has_all_fields = all(name in indexed_schema.all_fields for name in requested_schema.all_fields)
        mappings = (
            indexed_schema
            if has_all_fields
            else add_mappings(indexed_schema, requested_schema.definition.get("mappings", {}))
        )
    except InvalidRequest:
        mappings = None
    if mappings is None or requires_reindex(indexed_schema, mappings):
        raise Conflict("the mappings changed during the reindex, which was rolled back; run it again")
    mapping_keys = {
        key: mappings.definition[key] for key in ("mappings", "guessed_integers") if key in mappings.definition
    }
    # A higher revision, so that no front end confuses the result with `indexed_schema`.
    return requested_schema.replace_keys(**mapping_keys, revision=indexed_schema.revision + 1)


def _remap_search_fields(new: Schema, old: Schema) -> Schema:
    """Replace removed fields in defaults and profiles by their parent fields, or every search would fail."""

    def remap_field(spec: str) -> str | None:
        name, caret, boost = spec.partition("^")
        if name not in old.fields:
            return spec
        replacements = (
            candidate
            for candidate in (name, old.fields[name].path)
            if new.field_types.get(candidate) in ("text", "keyword")
        )
        return next((replacement + caret + boost for replacement in replacements), None)

    definition = deepcopy(new.definition)
    profiles: list[Json] = list(definition.get("profiles", {}).values())
    for settings in (definition.get("defaults"), *(profile.get("hybrid") for profile in profiles)):
        if settings and isinstance(specs := settings.get("fields"), list):
            settings["fields"] = list(dict.fromkeys(filter(None, map(remap_field, specs))))
            if not settings["fields"]:
                del settings["fields"]
    return Schema(definition)
