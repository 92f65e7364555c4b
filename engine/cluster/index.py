"""A front end's client for one index of a cluster."""

import sys
from collections.abc import Callable, Mapping
from itertools import count
from typing import cast

from ...common import AlphafuseError, DeadlineExceeded, InvalidRequest, NotFound, Unavailable
from ...index.schema import Schema
from ...search.model_provider import ModelProvider
from ...search.shards import ShardExecutor
from ..shards.index import Index, ShardCall, unwrap_result, unwrap_results
from ..warm_up import warm_up_index
from .actor_client import ActorClient, call_actors
from .catalog import ShardAllocation
from .remote_shards import RemoteShardExecutor, ShardUnavailableError, StaleSchemaError

_STARTUP_TIMEOUT_SECONDS = 600.0  # a node's first actor compiles the kernels
# A write has no other copy to fail over to, and a writer answers no ping while loading a model holds the GIL.
_WRITER_PING_DELAY_SECONDS = 20.0
_UNKNOWN_SCHEMA = Schema({"revision": 2**62})  # newer than any shard's, so that no shard executes calls bound to it


class ClusterIndex(Index):
    def __init__(self, name: str, allocation: ShardAllocation, version: int) -> None:
        super().__init__(name, len(allocation.nodes))
        self.allocation, self.version = allocation, version
        self._copies = [
            [
                ActorClient(
                    allocation.get_actor_name(shard_id, label), f"shard {shard_id} of [{name}] on the node [{label}]"
                )
                for label in labels
            ]
            for shard_id, labels in enumerate(allocation.nodes)
        ]
        self._cached_state = _UNKNOWN_SCHEMA, False  # the last schema and `has_vectors` seen on all shards
        self._round_robin = count()
        self.blocked_version: int | None = None

    def get_node_labels(self, shard_id: int) -> tuple[str, ...]:
        return self.allocation.nodes[shard_id]

    def create_shards(self, schema: Schema) -> None:
        """Create the writers first, since the replicas need them."""
        for role in (slice(1), slice(1, None)):
            calls = {actor: (actor, ("create_shard", schema)) for copies in self._copies for actor in copies[role]}
            unwrap_results(call_actors(calls, _STARTUP_TIMEOUT_SECONDS))

    def block_writes(self) -> None:
        version = self.blocked_version = self.version
        unwrap_results(call_actors({copies[0]: (copies[0], ("block_writes", version)) for copies in self._copies}))

    def get_schema(self) -> Schema:
        cached_schema = self._cached_state[0]
        return self.read_schema(partial=True) if cached_schema is _UNKNOWN_SCHEMA else cached_schema

    def cache_schema(self, schema: Schema) -> None:
        self._cached_state = schema, self._cached_state[1]

    def read_shards[T](self, function: Callable[[ShardExecutor], T], *, partial: bool = False) -> T:
        failed: dict[ActorClient, AlphafuseError] = {}
        cached_state, rotation = self._cached_state, next(self._round_robin)
        while True:
            shards = RemoteShardExecutor(
                self._select_copies(failed, rotation, partial), self.shard_count, *cached_state
            )
            try:
                return _run_with_schema_check(shards, function)
            except ShardUnavailableError as unavailable:
                failed |= unavailable.reasons
            except StaleSchemaError as stale:
                cached_state = stale.current_state
                if not shards.missing_shards:
                    self._cached_state = cached_state
            finally:
                shards.close(cancel=isinstance(sys.exception(), DeadlineExceeded))

    def run_on_writers[T](self, calls: Mapping[int, ShardCall[T]]) -> dict[int, T | AlphafuseError]:
        responses = call_actors(
            {shard_id: (self._copies[shard_id][0], ("run_call", calls[shard_id], self.version)) for shard_id in calls},
            ping_delay=_WRITER_PING_DELAY_SECONDS,
        )
        outcomes, replica_waits = dict(responses), {}
        for shard_id, reply in responses.items():
            if not isinstance(reply, AlphafuseError):
                outcomes[shard_id], sequence = reply
                for actor in self._copies[shard_id][1:]:
                    replica_waits[shard_id, actor] = (
                        sequence,
                        actor.submit_call("wait_for_sequence", sequence) if actor.probe_liveness() else None,
                    )
        for (shard_id, actor), (sequence, reference) in replica_waits.items():
            if (error := actor.wait_for_reply(reference)) is None:
                continue
            if actor.is_up():
                outcomes[shard_id] = error
            else:
                # For a paused replica. A restarted one catches up before it serves.
                actor.submit_call("set_min_sequence", sequence)
        return outcomes

    def get_shard_runner[T](self, shard_id: int) -> Callable[[ShardCall[T]], T]:
        candidates = list(self._copies[shard_id])

        def run_call(call: ShardCall[T]) -> T:
            while (
                isinstance(reply := candidates[0].call_method("run_call", call, None), Unavailable)
                and len(candidates) > 1
            ):
                del candidates[0]
            del candidates[1:]
            return cast(tuple[T, int], unwrap_result(reply))[0]

        return run_call

    def check_health(self) -> None:
        responses = call_actors({actor: (actor, ("is_serving",)) for copies in self._copies for actor in copies})
        is_serving = [[responses[actor] is True for actor in copies] for copies in self._copies]
        self.health = "green" if all(map(all, is_serving)) else "yellow" if all(map(any, is_serving)) else "red"

    def warm_up(self, models: ModelProvider) -> None:
        self.read_shards(lambda shards: warm_up_index(shards, models), partial=True)

    def release_finished_searches(self) -> None:
        for actor in (actor for copies in self._copies for actor in copies if actor.finished_searches):
            finished, actor.finished_searches = actor.finished_searches, []
            actor.submit_call("release_searches", finished)

    def _select_copies(
        self, failed: dict[ActorClient, AlphafuseError], rotation: int, partial: bool
    ) -> dict[int, ActorClient]:
        """Select one available copy of each shard, round-robin."""
        selected = {}
        for shard_id, copies in enumerate(self._copies):
            untried = [actor for actor in copies if actor not in failed]
            if usable := list(filter(ActorClient.is_up, untried)) or list(filter(ActorClient.probe_liveness, untried)):
                selected[shard_id] = usable[rotation % len(usable)]
            elif not partial or (not selected and shard_id == self.shard_count - 1):
                reasons = "; ".join(_describe_failure(actor, failed.get(actor)) for actor in copies)
                hint = (
                    "" if partial or self.shard_count == 1 else " ([allow_partial_search_results] answers without it)"
                )
                raise Unavailable(reasons + hint)
        return selected


def _run_with_schema_check[T](shards: RemoteShardExecutor, function: Callable[[ShardExecutor], T]) -> T:
    if shards.schema is _UNKNOWN_SCHEMA:
        shards.validate_schema()
    try:
        result = function(shards)
    except InvalidRequest, NotFound:
        shards.validate_schema()  # the field or profile may be newer than the cached schema
        raise
    shards.validate_schema()
    return result


def _describe_failure(actor: ActorClient, error: AlphafuseError | None) -> str:
    return f"{actor.description}: {error}" if error and actor.is_up() else f"{actor.description} cannot be reached"
