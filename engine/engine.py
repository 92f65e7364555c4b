"""The engine: all indexes of a data directory or a cluster. The servers and `Client` have the same API."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal, Unpack

from msgspec.structs import replace

from ..common import (
    AlphafuseError,
    Conflict,
    DeadlineExceeded,
    InvalidRequest,
    ModelError,
    NotFound,
    Unavailable,
    format_suggestion,
    limits,
    request_budget,
)
from ..index import transfer
from ..index.documents.batch import validate_id
from ..index.documents.dynamic_mapping import add_mappings, requires_reindex
from ..index.schema import Embedding, Schema, merge_settings
from ..index.writer.embedding import (
    ModelPolicy,
    replace_embedding,
    resolve_embedding_model,
    resolve_reindexed_embedding,
)
from ..index.writer.index_writer import IndexWriter
from ..models.query_prefetch import prefetch_texts
from ..query import (
    AnalyzedToken,
    CheckReport,
    Explanation,
    IndexInfo,
    ItemResult,
    Json,
    Operation,
    SearchResponse,
    WriteResult,
    check_count,
)
from ..query.analysis import AnalyzeOptions
from ..query.parsing import build_search_body, parse_request
from ..query.parsing.aliases import parse_index_aliases
from ..query.request import SearchRequest
from ..query_log.manager import QueryLogManager
from ..query_log.settings import QueryLogSettings
from ..search.batching import iter_encoded_texts
from ..search.model_provider import ModelProvider
from ..search.phases import explain
from ..search.shards import ShardExecutor
from .aliases import AliasManager
from .operations_api import OperationsApi
from .query_log_api import QueryLogApi
from .scrolls import ScrollManager
from .shards import contents, writes
from .shards.copying import open_combined_store
from .shards.index import Index, IndexManager
from .shards.local import LocalIndexManager
from .shards.model_migration import adopt_stored_vectors, check_model_identity, record_model_identity
from .shards.reindex import rebuild_index
from .text_analysis import analyze_text
from .tuning_api import TuningApi
from .warm_up import warm_up_kernels

logger = logging.getLogger(__name__)

Body = SearchRequest | Json | str
_INHERITED_DEFINITION_KEYS = (
    "settings",
    "mappings",
    "embedding",
    "defaults",
    "synonyms",
    "profiles",
    "default_profile",
    "experiments",
)


class Engine(OperationsApi, QueryLogApi, TuningApi, AbstractContextManager["Engine", None]):
    """Thread-safe. A data directory allows one writing engine and any number of read-only ones.

    If `ray` is the address of a Ray cluster, the indexes are in `data_dir` on its nodes, and all engines may write.
    With `query_log`, searches and events are kept in `data_dir`, also by a read-only engine.
    """

    def __init__(
        self,
        data_dir: str | PathLike[str],
        *,
        read_only: bool = False,
        model_policy: ModelPolicy | None = None,
        ray: str | None = None,
        query_log: bool | QueryLogSettings = False,
    ) -> None:
        self.index_manager = (
            LocalIndexManager(Path(data_dir), read_only=read_only)
            if ray is None
            else _connect_cluster(Path(data_dir), ray)
        )
        self._read_only = read_only
        self._model_policy = model_policy or (lambda model: None)
        self.models = ModelProvider(self._model_policy)
        self.query_logs = QueryLogManager(
            Path(data_dir), QueryLogSettings() if query_log is True else query_log or None
        )
        self.aliases, self.scrolls = AliasManager(self.index_manager), ScrollManager()
        self._closed = False

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self.scrolls.clear_all()
        self.query_logs.close()
        self.index_manager.close()

    def warm_up(self) -> None:
        """Open every index and load its model and the kernels, so that the first search has normal latency."""
        warm_up_kernels(self.models)
        self._map_indexes(self._record_model_identity)
        self._map_indexes(lambda name: self.get_index(name).warm_up(self.models))

    def create_index(self, name: str, definition: Json | None = None) -> IndexInfo:
        self._check_writable()
        alias_actions = []
        if isinstance(definition, dict) and definition.get("aliases"):
            definition = dict(definition)
            alias_actions = parse_index_aliases(name, definition.pop("aliases"))
        self.aliases.check_name_unused(name, alias_actions)
        schema = resolve_embedding_model(Schema({} if definition is None else definition), self._model_policy)
        self._create_concrete_index(name, lambda directory: transfer.create_store(directory, schema))
        self.aliases.add_to_new_index(name, alias_actions)
        return self.describe_index(name)

    def drop_index(self, name: str) -> None:
        """Also removes its aliases. `name` cannot be an alias."""
        self._check_writable()
        self.aliases.drop_with_aliases(name, self._drop_concrete_index)

    def list_indexes(self) -> list[IndexInfo]:
        """Indexes that cannot be opened are logged and omitted. A call that names one raises the error."""
        return self._map_indexes(self.describe_index)

    def describe_index(self, name: str) -> IndexInfo:
        info, table = (
            self.index_manager.run_with_index(name, self._describe_contents),
            self.index_manager.get_alias_table(),
        )
        return replace(info, aliases=tuple([alias for alias in table if table[alias] == info.name]))

    def upsert(self, name: str, documents: Iterable[Json]) -> WriteResult:
        """Writes whole documents, each with an `_id`. All or nothing, within each shard."""
        return self._write_operations(name, _build_operations("index", documents), atomic=True)[0]

    def update(self, name: str, documents: Iterable[Json]) -> WriteResult:
        """Changes only the fields given, and removes the key paths in `_remove`. All or nothing, within each shard."""
        return self._write_operations(name, _build_operations("update", documents), atomic=True)[0]

    def delete(self, name: str, ids: Iterable[str]) -> WriteResult:
        if isinstance(ids, str):
            raise InvalidRequest(f"[ids] must be a list, such as [{ids!r}]")
        operations = [Operation("delete", validate_id(doc_id)) for doc_id in ids]
        return self._write_operations(name, operations, atomic=True)[0]

    def bulk(self, name: str, operations: Sequence[Operation]) -> list[ItemResult]:
        """Apply `operations` in one commit. A failed operation is reported and does not stop the others."""
        return self._write_operations(name, operations, atomic=False)[1]

    def get(self, name: str, id: str) -> Json:
        return self.index_manager.run_with_index(name, lambda index: contents.read_document(index, validate_id(id)))

    def ids(self, name: str) -> Iterator[str]:
        return self.read_index(name, contents.iterate_ids)

    def export(self, name: str, *, vectors: bool = False, unfiltered: bool = False) -> Iterator[Json]:
        """With `unfiltered`, the documents include the values that `mappings._source` omits."""
        return self._export_documents(self.get_index(name), vectors, unfiltered)

    def search(self, name: str, body: Body, **keys: Any) -> SearchResponse:
        """`body` is an Elasticsearch search body, or a text: `search(name, "quiet fan", alpha=0.3, size=5)`."""
        request = _build_request(body, keys)
        index_name, response = self._read_resolved_index(
            name, lambda shards: self._search_shards(shards, request), request.allow_partial_search_results
        )
        self._log_search(name, index_name, request, response)
        return response

    def search_batch(self, name: str, bodies: Sequence[Body]) -> list[SearchResponse | AlphafuseError]:
        """All on one snapshot and within one budget. A failed search returns its error as its result."""
        check_count("searches in one batch", len(bodies), limits.MAX_BATCH_SEARCHES)
        requests = [_catch_request_error(_build_request, body, {}) for body in bodies]
        allow_partial = all(
            request.allow_partial_search_results for request in requests if isinstance(request, SearchRequest)
        )

        def search_all(shards: ShardExecutor) -> list[SearchResponse | AlphafuseError]:
            with request_budget(), prefetch_texts(iter_encoded_texts(requests)):
                return [
                    _catch_request_error(self._search_shards, shards, request)
                    if isinstance(request, SearchRequest)
                    else request
                    for request in requests
                ]

        index_name, results = self._read_resolved_index(name, search_all, allow_partial)
        for request, result in zip(requests, results, strict=True):
            if isinstance(request, SearchRequest) and isinstance(result, SearchResponse):
                self._log_search(name, index_name, request, result)
        return results

    def explain(self, name: str, id: str, body: Body) -> Explanation | None:
        """None if the document does not match."""
        return self.read_index(
            name, lambda shards: explain(shards, _build_request(body, {}), self.models, validate_id(id))
        )

    def analyze(self, name: str | None, text: str, **options: Unpack[AnalyzeOptions]) -> list[AnalyzedToken]:
        return analyze_text(Schema({}) if name is None else self._get_schema(name), text, options)

    def put_mapping(self, name: str, mappings: Json) -> IndexInfo:
        """Add fields. Unlike in Elasticsearch, they also apply to existing documents."""
        self._check_writable()
        self._record_model_identity(name)
        schema = self._get_schema(name)

        def extend_mappings(latest: Schema) -> Schema:
            if self.get_index(name).reindex_lock.locked():
                raise Conflict(f"the index [{name}] is being reindexed; change its mappings after that")
            return add_mappings(latest, mappings)

        if requires_reindex(schema, add_mappings(schema, mappings)):
            self.index_manager.run_with_index(
                name, partial(rebuild_index, self.index_manager, lambda old: add_mappings(old, mappings))
            )
        else:
            self._update_schema(name, extend_mappings)
        return self.describe_index(name)

    def set_defaults(self, name: str, defaults: Json) -> IndexInfo:
        """Replace the default settings of hybrid queries."""
        self._update_schema(name, lambda schema: schema.replace_keys(defaults=defaults))
        return self.describe_index(name)

    def set_synonyms(self, name: str, rules: str) -> None:
        self._update_schema(name, lambda schema: schema.replace_keys(synonyms=rules))

    def save_profile(self, name: str, profile_name: str, profile: Json, *, default: bool = False) -> None:
        if not profile_name:
            raise InvalidRequest("[profile_name] is empty: a ranking profile needs a name")
        self._record_model_identity(name)

        def update_schema(schema: Schema) -> Schema:
            profiles = {**schema.definition.get("profiles", {}), profile_name: profile}
            default_profile = profile_name if default else schema.default_profile
            schema = schema.replace_keys(profiles=profiles, default_profile=default_profile)
            if mismatch := schema.model_mismatches.get(profile_name):
                raise InvalidRequest(f"{mismatch}; train the profile again on this index")
            return schema

        self._update_schema(name, update_schema)

    def delete_profile(self, name: str, profile_name: str) -> None:
        def update_schema(schema: Schema) -> Schema:
            profiles = dict(schema.definition.get("profiles", {}))
            if profiles.pop(profile_name, None) is None:
                raise NotFound(f"no such ranking profile [{profile_name}]{format_suggestion(profile_name, profiles)}")
            default = None if schema.default_profile == profile_name else schema.default_profile
            return schema.replace_keys(profiles=profiles, default_profile=default)

        self._update_schema(name, update_schema)

    def reindex(self, name: str, definition: Json) -> IndexInfo:
        """Top-level keys omitted from `definition` keep their values. The old index serves until the switch."""
        self._check_writable()
        if not isinstance(definition, dict):
            raise InvalidRequest(f"an index definition must be an object, not {type(definition).__name__}")
        inherited_keys = (*_INHERITED_DEFINITION_KEYS, *([] if "mappings" in definition else ["guessed_integers"]))
        self._record_model_identity(name)
        with suppress(ModelError):  # the old model may be gone
            self.index_manager.run_with_index(
                name, lambda index: adopt_stored_vectors(index, definition.get("embedding"))
            )
        old_embedding = self._get_schema(name).embedding

        @cache  # `update_schema` runs several times, and the model's files or Hub branch may change in between
        def resolve(embedding: Embedding | None) -> Embedding | None:
            return resolve_reindexed_embedding(embedding, old_embedding, self._model_policy)

        def update_schema(old: Schema) -> Schema:
            new = {key: old.definition[key] for key in inherited_keys if key in old.definition} | definition
            if isinstance(settings := definition.get("settings"), dict):
                new["settings"] = merge_settings(old.definition.get("settings", {}), settings)
            schema = Schema(new)
            return replace_embedding(schema, resolve(schema.embedding))

        self.index_manager.run_with_index(name, partial(rebuild_index, self.index_manager, update_schema))
        for profile_name, mismatch in self._get_schema(name).model_mismatches.items():
            logger.warning(
                "the profile [%s] of [%s] ranks without its trained models: %s", profile_name, name, mismatch
            )
        return self.describe_index(name)

    def backup(self, name: str, target: BinaryIO) -> None:
        with (
            open_combined_store(self.index_manager, self.get_index(name)) as directory,
            self.index_manager.create_temp_directory() as temp_directory,
        ):
            transfer.write_backup(directory, temp_directory, target)

    def restore(self, name: str, source: BinaryIO) -> IndexInfo:
        """Creates an index from a backup; it never overwrites one."""
        self._check_writable()
        self.aliases.check_name_unused(name)

        def unpack_backup(directory: Path) -> Schema:
            schema = transfer.read_backup(source, directory)
            if schema.embedding is not None and schema.embedding.model is not None:
                self._model_policy(schema.embedding.model)
            return schema

        self._create_concrete_index(name, unpack_backup)
        return self.describe_index(name)

    def check(self, name: str) -> CheckReport:
        """Verifies the store and every segment file, and rebuilds the corrupt segments. Then verifies the model."""
        self._check_writable()
        reports = self.index_manager.run_with_index(
            name, lambda index: index.run_on_all_writers(IndexWriter.check_integrity)
        )
        self.index_manager.run_with_index(name, check_model_identity)
        damaged = tuple(problem for report in reports for problem in report.damaged)
        return CheckReport(
            sum(report.documents for report in reports), sum(report.segments for report in reports), damaged
        )

    def get_index(self, name: str) -> Index:
        return self.index_manager.get_index(name)

    def read_index[T](self, name: str, function: Callable[[ShardExecutor], T], *, partial: bool = False) -> T:
        return self._read_resolved_index(name, function, partial)[1]

    def _read_resolved_index[T](self, name: str, read: Callable[[ShardExecutor], T], partial: bool) -> tuple[str, T]:
        """Also returns the name of the index that was read, since an alias may name another by then."""
        manager = self.index_manager
        return manager.run_with_index(name, lambda index: (index.name, index.read_shards(read, partial=partial)))

    def _create_concrete_index(self, name: str, build_store: Callable[[Path], Schema]) -> None:
        self.index_manager.create_index(name, build_store)
        self.query_logs.delete_log(name, wait=False)  # left by an interrupted drop

    def _drop_concrete_index(self, name: str) -> None:
        self.index_manager.drop_index(name)
        self.scrolls.clear_all(name)
        self.query_logs.delete_log(name, wait=True)

    def _describe_contents(self, index: Index) -> IndexInfo:
        return contents.describe_index(index)

    def _get_schema(self, name: str) -> Schema:
        return self.index_manager.run_with_index(name, lambda index: index.read_schema(partial=True))

    def _write_operations(
        self, name: str, operations: Iterable[Operation], *, atomic: bool
    ) -> tuple[WriteResult, list[ItemResult]]:
        self._check_writable()
        self._record_model_identity(name)
        return writes.write_operations(self.index_manager, name, operations, atomic=atomic)

    def _record_model_identity(self, name: str) -> None:
        """Migrates an index from storage format 1. If that fails, only the calls that need the model fail."""
        if not self._read_only:
            with suppress(ModelError, Unavailable):
                self.index_manager.run_with_index(name, record_model_identity)

    def _update_schema(self, name: str, transform: Callable[[Schema], Schema]) -> None:
        self._check_writable()
        self.index_manager.run_with_index(name, lambda index: writes.update_schema(index, transform))

    def _export_documents(self, index: Index, vectors: bool, unfiltered: bool) -> Iterator[Json]:
        with open_combined_store(self.index_manager, index) as directory:
            yield from transfer.export_documents(directory, vectors=vectors, unfiltered=unfiltered)

    def _map_indexes[T](self, function: Callable[[str], T]) -> list[T]:
        """An index that cannot be opened is logged and skipped."""
        results = []
        for name in self.index_manager.list_index_names():
            try:
                results.append(function(name))
            except DeadlineExceeded:
                raise
            except AlphafuseError as error:
                logger.warning("index [%s] cannot be served: %s", name, error)
            except Exception:
                logger.exception("index [%s] cannot be served", name)
        return results

    def _check_writable(self) -> None:
        if self._read_only or self._closed:
            raise Conflict("this engine is closed" if self._closed else "this engine is read-only")


def _connect_cluster(data_directory: Path, address: str) -> IndexManager:
    if find_spec("ray") is None:
        raise InvalidRequest("a cluster needs Ray: in a clone, run pip install '.[cluster]'")
    from .cluster.index_manager import ClusterIndexManager

    return ClusterIndexManager(data_directory, address)


def _catch_request_error[T](function: Callable[..., T], *arguments: Any) -> T | AlphafuseError:
    try:
        return function(*arguments)
    except (InvalidRequest, NotFound) as error:
        return error.with_traceback(None)  # Its frames would keep the failed search's data alive.


def _build_request(body: Body, keys: Json) -> SearchRequest:
    body = build_search_body(body, keys)
    return body if isinstance(body, SearchRequest) else parse_request(body)


def _build_operations(action: Literal["index", "update"], documents: Iterable[Json]) -> Iterator[Operation]:
    for document in documents:
        if not isinstance(document, dict):
            raise InvalidRequest(f"expected a list of documents, each a dict with an [_id], but found {document!r:.60}")
        yield Operation(action, validate_id(document.get("_id")), document)
