"""Index metadata: the allocation of shards to nodes. Every node stores a copy."""

from collections import Counter
from collections.abc import Iterable, Sequence
from uuid import uuid4

from msgspec import Struct

NODE_LABEL = "alphafuse/node"
NAMESPACE = "alphafuse"
ALIASES_ENTRY = "_aliases"  # the name of the metadata with all aliases; no index name begins with an underscore


class ShardAllocation(Struct, frozen=True):
    id: str
    nodes: tuple[tuple[str, ...], ...]  # for each shard, the label of its writer's node and then of its replicas'

    @classmethod
    def allocate_shards(
        cls, shard_count: int, replica_count: int, labels: Sequence[str], other_allocations: Iterable[ShardAllocation]
    ) -> ShardAllocation:
        """Assign writers, then replicas, round-robin from the least loaded node. No node gets two copies of a shard."""
        load = Counter(label for allocation in other_allocations for copies in allocation.nodes for label in copies)
        order = sorted(labels, key=lambda label: (load[label], label))
        copies = range(min(1 + replica_count, len(order)))
        nodes = (tuple([order[(shard_id + copy) % len(order)] for copy in copies]) for shard_id in range(shard_count))
        return cls(uuid4().hex[:12], tuple(nodes))

    def get_actor_name(self, shard_id: int, label: str) -> str:
        """The name is also that of the copy's directory."""
        return f"{self.id}-{shard_id}-{label}"


class IndexMetadata(Struct, frozen=True):
    """The metadata of one index name. The higher `version` wins. Field names are stored in `catalog/NAME.json`."""

    version: int = 0
    serving: ShardAllocation | None = None
    building: tuple[ShardAllocation, ...] = ()
    retired: tuple[str, ...] = ()  # allocation ids; only these are deleted, never one that is merely unlisted
    aliases: dict[str, str] = {}  # only under `ALIASES_ENTRY`

    def list_allocations(self) -> tuple[ShardAllocation, ...]:
        return self.building if self.serving is None else (self.serving, *self.building)

    def create_next_version(
        self, serving: ShardAllocation | None, building: tuple[ShardAllocation, ...]
    ) -> IndexMetadata:
        retired_ids = (
            allocation.id
            for allocation in self.list_allocations()
            if allocation != serving and allocation not in building
        )
        return IndexMetadata(self.version + 1, serving, building, (*self.retired, *retired_ids))
