"""Executes one search on shards on other machines."""

import pickle
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from ...common import AlphafuseError, Unavailable
from ...index.schema import Schema
from ...search.shards import MultiShardExecutor, select_oldest_schema
from ..shards.index import unwrap_result
from .actor_client import ActorClient, call_actors
from .shard_actor import SchemaCheck


class StaleSchemaError(Exception):
    """The request was bound to a schema that has changed."""

    def __init__(self, schema: Schema, has_vectors: bool) -> None:
        self.current_state = schema, has_vectors


class ShardUnavailableError(Exception):
    """The shard copies in `reasons` failed."""

    def __init__(self, reasons: dict[ActorClient, AlphafuseError]) -> None:
        self.reasons = reasons


class RemoteShardExecutor(MultiShardExecutor):
    """Starts with the schema cached by an earlier search, which the first round trip also validates."""

    is_remote = True

    def __init__(self, copies: Mapping[int, ActorClient], shard_count: int, schema: Schema, has_vectors: bool) -> None:
        super().__init__(schema, shard_count, has_vectors)
        self.missing_shards = tuple([shard_id for shard_id in range(shard_count) if shard_id not in copies])
        self._copies, self._search_id = copies, uuid4().hex
        self._is_schema_validated = False
        self._is_retained = False

    def gather_results(self, *values: Any) -> list[tuple[Any, ...]]:
        pickled_calls, is_first = pickle.dumps(values, pickle.HIGHEST_PROTOCOL), not self._is_schema_validated
        calls = {}
        for shard_index, actor in enumerate(self._copies.values()):
            finished, actor.finished_searches = actor.finished_searches, []
            calls[actor] = (
                actor,
                (
                    "execute_search_calls",
                    self._search_id,
                    shard_index,
                    self.schema.revision,
                    is_first,
                    pickled_calls,
                    finished,
                ),
            )
        responses = call_actors(calls)
        if failures := {actor: reply for actor, reply in responses.items() if isinstance(reply, AlphafuseError)}:
            if self._is_retained:  # no other copy has the snapshot
                raise Unavailable(f"the scroll lost {next(iter(failures)).description}; open a new one")
            raise ShardUnavailableError(failures)
        schema_checks, results = zip(*responses.values(), strict=True)
        if is_first:
            self._verify_schema_checks(schema_checks)
        return list(map(unwrap_result, results))

    def validate_schema(self) -> None:
        if not self._is_schema_validated:
            self.gather_results()

    def retain_snapshots(self, seconds: float) -> None:
        self._is_retained = True
        for actor in self._copies.values():
            actor.submit_call("retain_search", self._search_id, seconds)

    def release_snapshots(self) -> None:
        self._is_retained = False
        self.close(cancel=True)

    def close(self, *, cancel: bool) -> None:
        """`cancel` also stops the calls that are still running."""
        for actor in () if self._is_retained else self._copies.values():
            if cancel:
                actor.submit_call("release_searches", [self._search_id])
            else:
                actor.finished_searches.append(self._search_id)

    def _verify_schema_checks(self, checks: tuple[SchemaCheck, ...]) -> None:
        schema = select_oldest_schema(
            [self.schema if check.definition is None else Schema(check.definition) for check in checks]
        )
        has_vectors = any(check.has_vectors for check in checks)
        if schema is not self.schema or has_vectors != self.has_vectors:
            raise StaleSchemaError(schema, has_vectors)
        self._is_schema_validated = True
