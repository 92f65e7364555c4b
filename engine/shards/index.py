"""The interfaces of an index and of an index manager, implemented for a data directory and for a cluster."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

from ...common import AlphafuseError, Unavailable
from ...index.schema import Schema
from ...index.writer.index_writer import IndexWriter
from ...search.model_provider import ModelProvider
from ...search.shards import ShardExecutor

type ShardCall[T] = Callable[[IndexWriter], T]  # may run on another machine, so it must be picklable
Health = Literal["green", "yellow", "red"]
AliasTable = dict[str, str]  # the index name of each alias


class Index(ABC):
    """One generation of an index's shards. A reindex may replace it."""

    # Set if the index has one shard, in this process, and so needs no cross-shard coordination.
    single_directory: Path | None = None
    single_writer: IndexWriter | None = None
    health: Health = "green"  # yellow if some copy of a shard cannot answer, and red if none can

    def __init__(self, name: str, shard_count: int) -> None:
        self.name, self.shard_count = name, shard_count
        self.reindex_lock = threading.Lock()
        self.counter_lock = threading.Lock()  # guards `logical_clock` and `sequences`
        self.logical_clock: int | None = None
        self.sequences = [0] * shard_count

    @abstractmethod
    def get_schema(self) -> Schema:
        """Return a schema revision that every writer has reached."""

    def read_schema(self, *, partial: bool = False) -> Schema:
        """Unlike `get_schema`, never return a cached value."""
        return self.read_shards(lambda shards: shards.schema, partial=partial)

    def cache_schema(self, schema: Schema) -> None:  # noqa: B027
        """Record that every writer now has `schema`."""

    @abstractmethod
    def read_shards[T](self, function: Callable[[ShardExecutor], T], *, partial: bool = False) -> T:
        """Call `function` with one snapshot per shard. It is retried if a shard copy fails."""

    @abstractmethod
    def run_on_writers[T](self, calls: Mapping[int, ShardCall[T]]) -> dict[int, T | AlphafuseError]:
        """`calls` and the results are keyed by shard id. On return, the changes are visible to searches."""

    @abstractmethod
    def get_shard_runner[T](self, shard_id: int) -> Callable[[ShardCall[T]], T]:
        """Return a function that runs read-only calls on one fixed copy of the shard, preferably the writer."""

    def run_on_all_writers[T](self, call: ShardCall[T]) -> list[T]:
        return unwrap_results(self.run_on_writers(dict.fromkeys(range(self.shard_count), call)))

    def get_node_labels(self, shard_id: int) -> tuple[str, ...]:
        """The labels of the nodes with that shard's writer and then its replicas; none outside a cluster."""
        return ()

    @abstractmethod
    def warm_up(self, models: ModelProvider) -> None:
        """Load the model and build the lookup tables that the first search needs."""


class IndexManager[I: Index = Any](ABC):
    @abstractmethod
    def list_index_names(self) -> list[str]:
        """Return the names in sorted order."""

    def get_known_names(self) -> list[str]:
        """Like `list_index_names`, but with no network call, so it may lag behind other front ends."""
        return self.list_index_names()

    @abstractmethod
    def get_index(self, name: str) -> I:
        """`name` may be an alias. Raise NotFound if there is no such index."""

    @abstractmethod
    def get_alias_table(self) -> AliasTable:
        """It includes every update that has returned. The caller must not change it."""

    @abstractmethod
    def update_alias_table(self, transform: Callable[[AliasTable], AliasTable]) -> None:
        """Replace the table atomically and durably. `transform` may be called more than once."""

    def get_node_count(self) -> int:
        return 1

    def get_health(self) -> Health:
        """Return the worst health of any index."""
        return "green"

    @abstractmethod
    def check_index_absent(self, name: str) -> None:
        """Raise AlreadyExists if `name` is in use, or InvalidRequest if it is invalid."""

    @abstractmethod
    def create_index(self, name: str, build_store: Callable[[Path], Schema]) -> None:
        """`build_store` writes a store with all documents into a directory, and returns its schema."""

    @abstractmethod
    def stage_index(self, name: str, schema: Schema) -> AbstractContextManager[I]:
        """Create empty shards, which are deleted unless the block calls `publish_index`."""

    @abstractmethod
    def block_writes(self, index: I) -> AbstractContextManager[None]:
        """Inside the block, writes to the index wait."""

    @abstractmethod
    def publish_index(self, index: I, replaced: I | None) -> None:
        """Make the staged `index` serve its name, and delete the shards of `replaced`."""

    @abstractmethod
    def should_retry(self, index: I, error: Unavailable) -> bool:
        """Whether a reindex caused `error`. If so, waits for its final step."""

    @abstractmethod
    def drop_index(self, name: str) -> None:
        """Delete the index and its files."""

    @abstractmethod
    def create_temp_directory(self) -> AbstractContextManager[Path]:
        """The directory is deleted when the block exits."""

    @abstractmethod
    def close(self) -> None:
        """Release all files and connections."""

    def run_with_index[T](self, name: str, function: Callable[[Index], T]) -> T:
        while True:
            index = self.get_index(name)
            try:
                return function(index)
            except Unavailable as error:
                if not self.should_retry(index, error):
                    raise


def unwrap_result[T](result: T | AlphafuseError) -> T:
    if isinstance(result, AlphafuseError):
        raise result
    return result


def unwrap_results[T](results: Mapping[Any, T | AlphafuseError]) -> list[T]:
    """Raise the first error among the values of `results`, or return them."""
    return [unwrap_result(result) for result in results.values()]


def catch_error[T](function: Callable[..., T], *arguments: Any) -> T | AlphafuseError:
    try:
        return function(*arguments)
    except AlphafuseError as error:
        return error
