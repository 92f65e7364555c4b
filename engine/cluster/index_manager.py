"""A front end's index manager for a cluster. All of its state is a cache of the nodes' metadata."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError

from ...common import AlphafuseError, AlreadyExists, Conflict, Unavailable, check_deadline
from ...common.permissions import create_private_directories
from ...index.data_directory import NODES_DIRECTORY, check_index_exists, list_index_names, validate_index_name
from ...index.schema import Schema
from ...index.store.document_store import wrap_storage_errors
from ...index.writer.index_writer import WriteBlockedError
from ..shards.copying import split_into_shards
from ..shards.index import AliasTable, Health, IndexManager, unwrap_result
from .actor_client import ActorClient, call_actors
from .catalog import ALIASES_ENTRY, NAMESPACE, NODE_LABEL, IndexMetadata, ShardAllocation
from .index import ClusterIndex
from .node_agent import NodeAgent, get_or_create_actor

_REFRESH_SECONDS = 2.0
# A front end uses its copy of the aliases for this long, and an update returns only after all copies have expired.
_ALIAS_LEASE_SECONDS = 3.0
_CONNECT_TIMEOUT_SECONDS = 10.0
_STARTUP_TIMEOUT_SECONDS = 60.0
_WRITE_BLOCK_TIMEOUT_SECONDS = 20.0  # after this, the reindex is assumed to have crashed

logger = logging.getLogger(__name__)


class ClusterIndexManager(IndexManager[ClusterIndex]):
    def __init__(self, data_directory: Path, address: str) -> None:
        if names := list_index_names(data_directory):
            raise Conflict(
                f"the data directory {data_directory} has the local indexes {names}, which a cluster would not serve: "
                "give the cluster a separate directory, and move them with `backup` and `restore`"
            )
        self._data_directory, self._owns_connection = data_directory.absolute(), not ray.is_initialized()
        self._node_agents: dict[str, ActorClient] = {}
        self._live_nodes: list[str] = []
        self._metadata: dict[str, IndexMetadata] = {}
        self._indexes: dict[str, ClusterIndex] = {}
        self._alias_expiry_time = 0.0
        self._lock, self._close_event = threading.RLock(), threading.Event()
        self._watcher = threading.Thread(target=self._watch_cluster, name="watch-cluster", daemon=True)
        if self._owns_connection:
            _connect_to_ray(address)
        try:
            self._refresh_metadata(_STARTUP_TIMEOUT_SECONDS)
            with wrap_storage_errors():  # or a command could create a local index here while no front end runs
                create_private_directories(data_directory, data_directory / NODES_DIRECTORY)
        except AlphafuseError:
            self.close()
            raise
        self._watcher.start()

    def list_index_names(self) -> list[str]:
        self._refresh_metadata()
        return sorted(self._indexes)

    def get_known_names(self) -> list[str]:
        return sorted(self._indexes)

    def get_index(self, name: str) -> ClusterIndex:
        if self._close_event.is_set():
            raise Conflict("this engine is closed")
        while (index := self._indexes.get(name) or self._indexes.get(self.get_alias_table().get(name, name))) is None:
            names = self.list_index_names()
            if self.get_alias_table().get(name) not in names:
                check_index_exists(name, names)
        return index

    def get_alias_table(self) -> AliasTable:
        if time.monotonic() > self._alias_expiry_time:
            self._refresh_metadata()
        return self._metadata.get(ALIASES_ENTRY, IndexMetadata()).aliases

    def update_alias_table(self, transform: Callable[[AliasTable], AliasTable]) -> None:
        self._refresh_metadata()
        if transform(table := self.get_alias_table()) != table:
            self._update_metadata(
                ALIASES_ENTRY, lambda old: IndexMetadata(old.version + 1, aliases=transform(old.aliases))
            )
            time.sleep(_ALIAS_LEASE_SECONDS)

    def get_node_count(self) -> int:
        return len(self._live_nodes)

    def get_health(self) -> Health:
        statuses = {index.health for index in list(self._indexes.values())}
        return "red" if "red" in statuses else "yellow" if "yellow" in statuses else "green"

    def check_index_absent(self, name: str) -> None:
        validate_index_name(name)
        if name in self.list_index_names():
            raise AlreadyExists(f"the index [{name}] already exists")

    def create_index(self, name: str, build_store: Callable[[Path], Schema]) -> None:
        with self.create_temp_directory() as temp_directory:
            try:
                split_into_shards(self, name, temp_directory, build_store(temp_directory))
            except Unavailable:
                self.check_index_absent(name)  # a concurrent create that finished first deleted these shards
                raise

    @contextmanager
    def stage_index(self, name: str, schema: Schema) -> Generator[ClusterIndex]:
        self._refresh_metadata()
        other_allocations = [
            other for key, metadata in self._metadata.items() if key != name for other in metadata.list_allocations()
        ]
        allocation = ShardAllocation.allocate_shards(
            schema.shard_count, schema.replica_count, self._live_nodes, other_allocations
        )
        metadata = self._update_metadata(
            name, lambda old: old.create_next_version(old.serving, (*old.building, allocation))
        )
        try:
            index = ClusterIndex(name, allocation, metadata.version)
            index.create_shards(schema)
            yield index
        except BaseException:
            # The new version also unblocks writes.
            with suppress(AlphafuseError):
                self._update_metadata(
                    name, lambda old: old.create_next_version(old.serving, tuple(set(old.building) - {allocation}))
                )
            raise

    @contextmanager
    def block_writes(self, index: ClusterIndex) -> Generator[None]:
        self._refresh_metadata()
        index.block_writes()
        yield

    def publish_index(self, index: ClusterIndex, replaced: ClusterIndex | None) -> None:

        def switch_allocation(old: IndexMetadata) -> IndexMetadata:
            if replaced is None and old.serving is not None:
                raise AlreadyExists(f"the index [{index.name}] already exists")
            was_unblocked = replaced is not None and old.version != replaced.blocked_version
            if was_unblocked or index.allocation not in old.building:
                raise Conflict(f"the index [{index.name}] was changed by a concurrent call; try again")
            return old.create_next_version(index.allocation, ())

        self._update_metadata(index.name, switch_allocation)

    def should_retry(self, index: ClusterIndex, error: Unavailable) -> bool:
        if not isinstance(error, WriteBlockedError):
            with suppress(Unavailable):
                self._refresh_metadata()
            return self._indexes.get(index.name) is not index
        version, deadline = index.version, time.monotonic() + _WRITE_BLOCK_TIMEOUT_SECONDS
        while self._indexes.get(index.name) is index and index.version == version:
            check_deadline()
            time.sleep(0.05)
            self._refresh_metadata()
            if time.monotonic() > deadline:
                self._update_metadata(index.name, lambda old: old.create_next_version(old.serving, old.building))
        return True

    def drop_index(self, name: str) -> None:
        check_index_exists(name, self.list_index_names())
        self._update_metadata(name, lambda old: old.create_next_version(None, ()))

    @contextmanager
    def create_temp_directory(self) -> Generator[Path]:
        with wrap_storage_errors(), TemporaryDirectory(prefix="scratch-", dir=self._data_directory) as directory:
            yield Path(directory)

    def close(self) -> None:
        self._close_event.set()
        if self._watcher.is_alive():
            self._watcher.join()
        if self._owns_connection:
            ray.shutdown()

    def _watch_cluster(self) -> None:
        while not self._close_event.wait(_REFRESH_SECONDS):
            self._check_cluster()

    def _check_cluster(self) -> None:
        try:
            self._refresh_metadata()
        except Exception as error:
            logger.warning("the cluster's catalog cannot be read: %s", error)
        for index in list(self._indexes.values()):  # also without a catalog, or a lost cluster would stay green
            try:
                index.release_finished_searches()
                index.check_health()
            except Exception as error:
                index.health = "red"
                logger.warning("the health of index [%s] cannot be checked: %s", index.name, error)

    def _refresh_metadata(self, startup_timeout: float = 0.0) -> None:
        """Fetch the newest metadata from all nodes, and send it to the nodes that are behind."""
        start_time = time.monotonic()
        labels = {node["Labels"].get(NODE_LABEL) for node in ray.nodes() if node["Alive"]} - {None}
        if not labels:
            raise Unavailable(f"no Ray node is labelled for shards: use `ray start --labels {NODE_LABEL}=NAME`")
        for label in labels - self._node_agents.keys():
            get_or_create_actor(label, f"keeper-{label}", NodeAgent, self._data_directory, label)
            self._node_agents[label] = ActorClient(f"keeper-{label}", f"the node [{label}]")
        responses = call_actors(
            {label: (self._node_agents[label], ("get_metadata",)) for label in labels}, startup_timeout
        )
        catalogs = {
            label: response for label, response in responses.items() if not isinstance(response, AlphafuseError)
        }
        if not catalogs:
            raise Unavailable("no node of the cluster can be reached")
        with self._lock:
            self._live_nodes = sorted(catalogs)
            for catalog in catalogs.values():
                for name, metadata in catalog.items():
                    self._cache_metadata(name, metadata)
            self._alias_expiry_time = start_time + _ALIAS_LEASE_SECONDS
            for name, metadata in self._metadata.items():
                for label, catalog in catalogs.items():
                    if catalog.get(name, IndexMetadata()).version < metadata.version:
                        self._node_agents[label].submit_call("put_metadata", name, metadata)

    def _cache_metadata(self, name: str, metadata: IndexMetadata) -> None:
        with self._lock:
            if metadata.version <= self._metadata.get(name, IndexMetadata()).version:
                return
            self._metadata = self._metadata | {name: metadata}
            if metadata.serving is None:
                self._indexes.pop(name, None)
            elif name in self._indexes and self._indexes[name].allocation == metadata.serving:
                self._indexes[name].version = metadata.version
            else:
                self._indexes[name] = ClusterIndex(name, metadata.serving, metadata.version)

    def _update_metadata(self, name: str, transform: Callable[[IndexMetadata], IndexMetadata]) -> IndexMetadata:
        """Compare-and-set with retries: the first live node accepts only one update per version."""
        while True:
            self._refresh_metadata()
            metadata, (leader, *followers) = transform(self._metadata.get(name, IndexMetadata())), self._live_nodes
            # An agent answers no ping while it starts the node's shard actors, which must exist when this returns.
            call = "put_metadata", name, metadata
            if unwrap_result(self._node_agents[leader].call_method(*call, startup_timeout=_STARTUP_TIMEOUT_SECONDS)):
                call_actors({label: (self._node_agents[label], call) for label in followers}, _STARTUP_TIMEOUT_SECONDS)
                self._cache_metadata(name, metadata)
                return metadata


def _connect_to_ray(address: str) -> None:
    try:
        if (head := urlsplit(f"//{address}")).port:  # Ray would try a wrong address for many minutes
            socket.create_connection((head.hostname, head.port), _CONNECT_TIMEOUT_SECONDS).close()
        ray.init(address, namespace=NAMESPACE, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RayError) as error:
        raise Unavailable(f"cannot reach a Ray cluster at [{address}]: {error}") from None
