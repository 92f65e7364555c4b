"""The per-node actor, which stores a copy of the catalog and starts and deletes the node's shards."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import ray

from ...common.files import write_file_atomically
from ...common.permissions import create_private_directories
from ...index.data_directory import NODES_DIRECTORY
from ...index.store.document_store import wrap_storage_errors
from .catalog import NAMESPACE, NODE_LABEL, IndexMetadata
from .shard_actor import ShardActor


def get_or_create_actor(label: str, name: str, actor_class: type, *arguments: Any, **options: Any) -> Any:
    """It outlives its creator, and Ray restarts it whenever a node with that label is up."""
    actor: Any = ray.remote(**options)(actor_class) if options else ray.remote(actor_class)
    configured = actor.options(
        name=name,
        namespace=NAMESPACE,
        get_if_exists=True,
        lifetime="detached",
        max_restarts=-1,
        num_cpus=0,
        label_selector={NODE_LABEL: label},
    )
    return configured.remote(*arguments)


class NodeAgent:
    def __init__(self, data_directory: Path, label: str) -> None:
        self._label, node_directory = label, data_directory / NODES_DIRECTORY / label
        self._catalog_directory, self._shards_directory = node_directory / "catalog", node_directory / "shards"
        create_private_directories(
            data_directory,
            data_directory / NODES_DIRECTORY,
            node_directory,
            self._catalog_directory,
            self._shards_directory,
        )
        files = self._catalog_directory.glob("*.json")
        self._metadata = {path.stem: msgspec.json.decode(path.read_bytes(), type=IndexMetadata) for path in files}
        for name in self._metadata:
            self._reconcile_shards(name)

    def ping(self) -> None:
        pass

    def get_metadata(self) -> dict[str, IndexMetadata]:
        return self._metadata

    def put_metadata(self, name: str, metadata: IndexMetadata) -> bool:
        """Return False if a concurrent update won."""
        if metadata.version > self._metadata.get(name, IndexMetadata()).version:
            with wrap_storage_errors():
                write_file_atomically(self._catalog_directory / f"{name}.json", msgspec.json.encode(metadata))
            self._metadata[name] = metadata
            self._reconcile_shards(name)
        return self._metadata[name] == metadata

    def _reconcile_shards(self, name: str) -> None:
        metadata = self._metadata[name]
        for directory in list(self._shards_directory.iterdir()):
            if directory.name.partition("-")[0] in metadata.retired:
                with suppress(ValueError):  # it is not running
                    ray.kill(ray.get_actor(directory.name, NAMESPACE))
                shutil.rmtree(directory, ignore_errors=True)
        for allocation in metadata.list_allocations():
            for shard_id, labels in enumerate(allocation.nodes):
                if self._label in labels:
                    directory = self._shards_directory / allocation.get_actor_name(shard_id, self._label)
                    directory.mkdir(exist_ok=True)
                    writer = None if labels[0] == self._label else allocation.get_actor_name(shard_id, labels[0])
                    # Pings and searches have dedicated threads, so that slow writes never block them.
                    groups = {"pings": 1, "searches": 32}
                    arguments = self._label, directory.name, ShardActor, directory, name, writer
                    get_or_create_actor(*arguments, max_concurrency=64, concurrency_groups=groups)
