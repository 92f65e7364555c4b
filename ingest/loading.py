"""Loads catalogue files and data frames into an index. All input is validated before the first write."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from ..analysis.custom.settings import convert_options
from ..common import AlphafuseError, InvalidRequest, NotFound
from ..index.documents.batch import check_documents
from ..index.documents.dynamic_mapping import add_mappings, merge_dicts_recursively
from ..index.schema import Schema, flatten_settings
from ..index.writer.embedding import replace_embedding
from ..query import Json, WriteResult
from .catalogue import read_catalogue
from .planning import LoadPlan, ReloadPlanner, ReloadPolicy
from .staging import MAX_LOOKUP_IDS, StagedWrite
from .target import LoadTarget

# Each batch is one commit, so an interrupted run loses at most one batch.
_BATCH_SIZE = 20_000
_EMBEDDING_BATCH_SIZE = 1_000
_RESULT_COUNTERS = ("created", "updated", "unchanged", "deleted", "embedded", "truncated")


def load_catalogue(target: LoadTarget, name: str, sources: Any, *, dry_run: bool = False, **options: Any) -> Json:
    """`alphafuse index` from Python. `sources` is a path, a data frame or a list; `options` go to `CatalogueLoader`."""
    loader = CatalogueLoader(name, sources, find_index_definition(target, name), **options)
    return loader.dry_run(target) if dry_run else loader.write_documents(target)


def find_index_definition(target: LoadTarget, name: str) -> Json | None:
    try:
        return target.describe_index(name).definition
    except NotFound:
        return None


class CatalogueLoader:
    """Validated sources, and the index definition to write them with."""

    def __init__(
        self,
        name: str,
        sources: Any,
        existing_definition: Json | None,
        *,
        schema: Json | None = None,
        id_field: str | None = None,
        model: str | None = None,
        settings: Json | None = None,
        vectors: np.ndarray | str | PathLike[str] | None = None,
        prune: bool = False,
        max_prune_ratio: float = ReloadPolicy.max_prune_ratio,
        max_erase_ratio: float = ReloadPolicy.max_erase_ratio,
        replace: bool = False,
        stale_vectors: str | None = None,
        **read_options: str | None,
    ) -> None:
        self._name, self._existing_definition = name, existing_definition
        self._policy = ReloadPolicy(prune, max_prune_ratio, max_erase_ratio, replace, stale_vectors)
        self._planner: ReloadPlanner | None = None
        self._vectors = None if vectors is None else _load_vectors(vectors)
        if schema is not None:
            Schema(schema)
        base_definition = (
            schema
            if existing_definition is None
            else _extend_definition(name, existing_definition, schema or {}, model)
        )
        self.catalogue = read_catalogue(sources, id_field=id_field, definition=base_definition, **read_options)
        if existing_definition is None and not self.catalogue.document_count:
            raise InvalidRequest("no products: every row is marked as hidden; to index them, give --hidden-rows keep")
        definition, meta = self.catalogue.definition, self.catalogue.meta
        csv_tables = [table for table in self.catalogue.tables if table.separator]
        if csv_tables and (existing_definition is None or prune):
            # Only a complete export shows whether its exporter ends a file with a line break.
            meta["final_line_break"] = not any(table.layout.is_unterminated for table in csv_tables)
        definition = merge_dicts_recursively(definition, {"mappings": {"_meta": meta} if meta else {}})
        if existing_definition is None:
            definition = apply_model_option(definition, model)
        if existing_definition is None and self._vectors is not None:
            definition = _apply_vectors_option(definition, self._vectors, model, schema or {})
        self.schema = Schema(apply_settings(definition, settings) if settings else definition)
        if existing_definition is not None:
            _check_shard_counts_unchanged(name, Schema(existing_definition), self.schema)
        if self._vectors is not None:
            self._check_vector_shape(self._vectors)
        check_documents(self.schema, self.catalogue.documents())
        embedding = self.schema.embedding
        dimensions = self.catalogue.vector_dimensions if self._vectors is None else self._vectors.shape[1]
        if dimensions and embedding and embedding.dimensions is None:
            # The model is not loaded yet. `create_index` compares its dimensions with these before it creates anything.
            self.schema = replace_embedding(self.schema, structs.replace(embedding, dimensions=dimensions))

    def _check_vector_shape(self, vectors: np.ndarray) -> None:
        (row_count, dimensions), embedding = vectors.shape, self.schema.embedding
        if row_count != self.catalogue.row_count:
            raise InvalidRequest(f"--vectors has {row_count:,} rows, for {self.catalogue.row_count:,} documents")
        if embedding is None:
            raise InvalidRequest(f"--vectors cannot be used, as the index [{self._name}] has no embedding")
        if embedding.dimensions not in (None, dimensions):
            raise InvalidRequest(f"--vectors has {dimensions} dimensions, but the index has {embedding.dimensions}")

    def build_plan(self, target: LoadTarget | None) -> LoadPlan:
        """What `write_documents` would do. `target` may be None for a new index, and after the first call."""
        if self._existing_definition is None:
            return LoadPlan(created=self.catalogue.document_count)
        if self._planner is None:
            assert target is not None
            schema, has_vectors = Schema(self._existing_definition), self._vectors is not None
            self._planner = ReloadPlanner(
                target, self._name, schema, self.catalogue, self._policy, has_vectors=has_vectors
            )
            self.catalogue.notes += self._planner.plan.format_notes()
        return self._planner.plan

    def check_plan(self, target: LoadTarget | None) -> None:
        if refusals := self.build_plan(target).refusals:
            raise InvalidRequest(f"nothing was written: {'; also, '.join(refusals)}")

    def dry_run(self, target: LoadTarget | None) -> Json:
        return self._build_result({"dry_run": True, **asdict(self.build_plan(target))})

    def write_documents(
        self, target: LoadTarget, report_progress: Callable[[int], None] = lambda _documents: None
    ) -> Json:
        self.check_plan(target)
        counts: Counter[str] = Counter(dict.fromkeys(_RESULT_COUNTERS, 0))
        for result in self._reload_index(target, self._planner) if self._planner else self._create_index(target):
            counts.update({key: getattr(result, key) for key in counts})
            report_progress(result.created + result.updated + result.unchanged)
        return self._build_result(counts)

    def _build_result(self, counts: Json) -> Json:
        return {
            "index": self._name,
            "documents": self.catalogue.document_count,
            **counts,
            "id_field": self.catalogue.id_field,
            "notes": self.catalogue.notes,
            "definition": self.schema.definition,
        }

    def _create_index(self, target: LoadTarget) -> Iterator[WriteResult]:
        target.create_index(self._name, self.schema.definition)
        for batch_index, batch in enumerate(self._split_into_batches(self.catalogue.documents(self._vectors))):
            try:
                yield target.upsert(self._name, batch)
            except AlphafuseError:
                if batch_index == 0:
                    target.drop_index(self._name)
                raise

    def _reload_index(self, target: LoadTarget, planner: ReloadPlanner) -> Iterator[WriteResult]:
        self._update_definition(target, planner.get_retired_ids())
        yield WriteResult(0, unchanged=self.catalogue.document_count - planner.staging.count_writes())
        for writes in self._split_into_batches(planner.staging.read_writes()):
            if self._vectors is not None:
                for write in writes:
                    write.document["_vector"] = np.array(self._vectors[write.ordinal], np.float32)
            yield from _write_batch(target, self._name, writes)
        if planner.deleted_ids:
            yield target.delete(self._name, planner.deleted_ids)

    def _update_definition(self, target: LoadTarget, retired_ids: list[str]) -> None:
        existing, definition = self._existing_definition or {}, self.schema.definition
        mappings = merge_dicts_recursively(
            definition["mappings"], {"_meta": {"retired_ids": retired_ids}} if retired_ids else {}
        )
        if mappings == existing.get("mappings"):
            return
        # `put_mapping` adds new text fields to the searched ones atomically, so overlapping loads lose none.
        defaults = target.put_mapping(self._name, mappings).definition.get("defaults", {})
        old_fields = existing.get("defaults", {}).get("fields") or []
        for field in definition.get("defaults", {}).get("fields") or []:
            if "^" in field and field not in old_fields:
                unboosted = field.rpartition("^")[0]
                fields = [field if name == unboosted else name for name in defaults.get("fields", [])]
                target.set_defaults(self._name, defaults | {"fields": fields})

    def _split_into_batches[Item](self, items: Iterable[Item]) -> Iterator[list[Item]]:
        embedding = self.schema.embedding
        size = _EMBEDDING_BATCH_SIZE if embedding and embedding.model and self._vectors is None else _BATCH_SIZE
        return map(list, batched(items, size, strict=False))


def _write_batch(target: LoadTarget, name: str, writes: list[StagedWrite]) -> Iterator[WriteResult]:
    """Existing documents get partial updates, which keep what other writers have stored since the plan."""
    existing_ids = _find_existing_ids(target, name, [write.document["_id"] for write in writes])
    if new_documents := [write.document for write in writes if write.document["_id"] not in existing_ids]:
        yield target.upsert(name, new_documents)
    if updates := [write for write in writes if write.document["_id"] in existing_ids]:
        yield target.update(
            name,
            [write.document | ({"_remove": write.erased_paths} if write.erased_paths else {}) for write in updates],
        )


def _find_existing_ids(target: LoadTarget, name: str, ids: list[str]) -> set[str]:
    options = {"_source": False, "ranking_profile": "", "log": False}
    bodies = (
        {"query": {"ids": {"values": list(batch)}}, "size": len(batch), **options}
        for batch in batched(ids, MAX_LOOKUP_IDS, strict=False)
    )
    return {hit.id for body in bodies for hit in target.search(name, body).hits}


def apply_settings(definition: Json, settings: Json) -> Json:
    existing_settings = convert_options(definition.get("settings", {}), Json, "settings")
    return definition | {"settings": flatten_settings(existing_settings) | flatten_settings(settings)}


def _check_shard_counts_unchanged(name: str, existing: Schema, requested: Schema) -> None:
    counts = {
        "shards": (existing.shard_count, requested.shard_count),
        "replicas": (existing.replica_count, requested.replica_count),
    }
    if changed := {setting: pair for setting, pair in counts.items() if pair[0] != pair[1]}:
        current_counts = " and ".join(f"number_of_{setting} {old}" for setting, (old, _) in changed.items())
        flags = " ".join(f"--{setting} {new}" for setting, (_, new) in changed.items())
        raise InvalidRequest(
            f"the index [{name}] has {current_counts}; to change that, run `alphafuse reindex {name} {flags}`"
        )


def apply_model_option(definition: Json, model: str | None) -> Json:
    """Apply --model. The fields to embed are unchanged."""
    if model is None:
        return definition
    if model.lower() == "none":
        return definition | {"embedding": False}
    directory, embedding = Path(model).expanduser(), Schema(definition).embedding
    fields = {"fields": list(embedding.fields)} if embedding and embedding.fields else {}
    # A server, or a later command, may run in another working directory.
    return definition | {
        "embedding": {"model": str(directory.resolve()) if model and directory.is_dir() else model, **fields}
    }


def _apply_vectors_option(definition: Json, vectors: np.ndarray, model: str | None, user_schema: Json) -> Json:
    """The vectors are assumed to come from a model only if the user named one."""
    if "embedding" in user_schema and model is None:
        return definition
    model_embedding = definition["embedding"] if model is not None else None
    return definition | {"embedding": {**(model_embedding or {}), "dimensions": vectors.shape[1]}}


def _extend_definition(name: str, existing: Json, user_schema: Json, model: str | None) -> Json:
    """Return the existing definition plus the fields that --schema adds. Any other change requires a reindex."""
    schema = Schema(existing)
    requested = Schema(apply_model_option(merge_dicts_recursively(existing, user_schema), model))
    current_model, requested_model = _get_model_name(schema), _get_model_name(requested)
    if requested_model != current_model:
        raise InvalidRequest(
            f"the index [{name}] has the model [{current_model}], not [{requested_model}]; to embed it again, run "
            f"`alphafuse reindex {name} --model {(requested.embedding and requested.embedding.model) or 'none'}`"
        )
    changed = [key for key, field in schema.fields.items() if requested.fields.get(key) != field]
    if schema.embedding and requested.embedding and requested.embedding.fields != schema.embedding.fields:
        changed.append("embedding")
    if changed:
        raise InvalidRequest(
            f"--schema changes [{changed[0]}] of the index [{name}]; run `alphafuse reindex {name} --schema FILE` first"
        )
    return add_mappings(schema, user_schema.get("mappings", {})).definition


def _get_model_name(schema: Schema) -> str:
    return ((schema.embedding and schema.embedding.model) or "none").removeprefix("sentence-transformers/")


def _load_vectors(source: np.ndarray | str | PathLike[str]) -> np.ndarray:
    label = source if isinstance(source, str | PathLike) else "vectors"
    try:
        vectors = (
            np.lib.format.open_memmap(source, mode="r") if isinstance(source, str | PathLike) else np.asarray(source)
        )
    except (ValueError, EOFError) as error:
        raise InvalidRequest(f"{label}: not a NumPy .npy file of numbers ({error})") from None
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu":
        raise InvalidRequest(
            f"{label}: expected numbers in rows and columns, not {vectors.dtype} of shape {vectors.shape}"
        )
    for start in range(0, len(vectors), _BATCH_SIZE):
        with np.errstate(over="ignore"):
            rows = np.asarray(vectors[start : start + _BATCH_SIZE], np.float32)
        for problem, is_valid in (
            ("has NaN or infinity", np.isfinite(rows).all(axis=1)),
            ("is all zero", rows.any(axis=1)),
        ):
            if not is_valid.all():
                raise InvalidRequest(f"{label}: row {start + int(is_valid.argmin())} (counting from 0) {problem}")
    return vectors
