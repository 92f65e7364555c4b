"""Compares a catalogue with its index before any write, and lists the reasons to refuse the reload."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, NamedTuple

import msgspec
import orjson

from ..common import InvalidRequest, decode_exact_json, encode_json
from ..index.documents.batch import DocumentBatch, serialize_source
from ..index.documents.dynamic_mapping import merge_dicts_recursively
from ..index.documents.source import get_value, remove_paths
from ..index.schema import Schema
from ..query import Json
from .catalogue import Catalogue, Record
from .changes import find_omitted_paths, is_empty
from .inference import ROUNDED_CODE
from .integrity import check_last_cell, is_last_cell_unterminated
from .shared_ids import find_base_id, match_rows
from .staging import MAX_LOOKUP_IDS, SharedRow, StagedWrite, StagingDatabase, StoredDocument
from .table import Exclusion, Row, quote_cell
from .target import LoadTarget
from .variants import VARIANTS, merge_stored_variants

_MIN_MASS_CHANGE = 10  # Fewer documents never indicate a bad export, whatever their share of the index.
_MAX_RETIRED_IDS = 10_000
_encode_sorted = msgspec.json.Encoder(order="sorted", enc_hook=lambda number: msgspec.Raw(str(number))).encode


@dataclass(frozen=True)
class ReloadPolicy:
    prune: bool = False
    max_prune_ratio: float = 0.2
    max_erase_ratio: float = 0.5
    replace: bool = False
    stale_vectors: str | None = None

    def __post_init__(self) -> None:
        for flag, ratio in (("--max-prune-ratio", self.max_prune_ratio), ("--max-erase-ratio", self.max_erase_ratio)):
            if not isinstance(ratio, int | float) or not 0 <= ratio <= 1:
                raise InvalidRequest(f"{flag} must be a number from 0 to 1, not {quote_cell(ratio)}")
        if self.stale_vectors not in (None, "keep", "drop"):
            raise InvalidRequest(f"--stale-vectors must be keep or drop, not {quote_cell(self.stale_vectors)}")


@dataclass
class LoadPlan:
    """Counts of documents. `updated` counts changes of source, not of vectors."""

    created: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    reidentified: int = 0  # rows with the title of a stored document that loses it, under another id
    stale_vectors: int = 0  # supplied vectors whose text changes with no new vector
    erased_values: dict[str, int] = field(default_factory=dict)  # by column
    kept_values: dict[str, int] = field(default_factory=dict)  # by column that a file lacks
    refusals: list[str] = field(default_factory=list)

    def format_notes(self) -> list[str]:
        notes = []
        if self.kept_values:
            notes.append(
                f"no row has {_format_counts(self.kept_values)}; the stored values stay, unless you give --replace"
            )
        if self.erased_values:
            notes.append(f"stored values are erased in {_format_counts(self.erased_values)}")
        if self.reidentified:
            notes.append(f"{self.reidentified:,} rows have the title of a product that is stored under another id")
        return notes


class _TextChange(NamedTuple):
    document: Row
    old_source: bytes
    new_source: bytes


class ReloadPlanner:
    """Reads the index once. The rows that change it are left in `staging`, under their final ids."""

    def __init__(
        self,
        target: LoadTarget,
        name: str,
        schema: Schema,
        catalogue: Catalogue,
        policy: ReloadPolicy,
        *,
        has_vectors: bool,
    ) -> None:
        """`schema` is the index's before the load. `has_vectors` says whether --vectors is given."""
        self.plan, self.staging = LoadPlan(), StagingDatabase()
        self._name, self._schema, self._catalogue, self._policy = name, schema, catalogue, policy
        self._has_vectors = has_vectors
        self._meta = schema.definition.get("mappings", {}).get("_meta", {})
        self._columns = {table: catalogue.get_column_tree(table) for table in catalogue.tables}
        self._erased: Counter[str] = Counter()
        self._emptied: Counter[str] = Counter()  # erased by an empty cell, not by --replace
        self._kept: Counter[str] = Counter()
        self._retitled_count = 0
        self._excluded_ids: dict[str, Exclusion] = {}  # of stored documents

        self.staging.add_stored(self._export_documents(target))
        self._unmatched_ids = self.staging.get_stored_ids()
        self._stored_count = len(self._unmatched_ids)
        self._base_ids = self.staging.get_base_ids()
        ids = self._match_shared_ids()
        for records in batched(catalogue.read_records(), MAX_LOOKUP_IDS, strict=False):
            for record in records:
                record.document["_id"] = ids.get(record.ordinal, record.document["_id"])
                if record.exclusion and record.document["_id"] in self._unmatched_ids:
                    self._excluded_ids[record.document["_id"]] = record.exclusion
            self._compare_batch([record for record in records if not record.exclusion])
        self._unmatched_ids.difference_update(self._excluded_ids)
        self.deleted_ids = sorted([*self._excluded_ids, *(self._unmatched_ids if policy.prune else ())])
        self.plan.deleted = len(self.deleted_ids)
        self.plan.erased_values, self.plan.kept_values = dict(self._erased), dict(self._kept)
        self.plan.refusals = [*self._check_ids(), *self._check_losses()]

    def get_retired_ids(self) -> list[str]:
        """The shared ids that have lost a product. Their last product alone would not show that they were shared."""
        shared_ids = set(self._base_ids.values())
        pruned = [base for doc_id in self.deleted_ids if (base := self._base_ids.get(doc_id, doc_id)) in shared_ids]
        return list(dict.fromkeys([*self._meta.get("retired_ids", ()), *pruned]))[-_MAX_RETIRED_IDS:]

    def _export_documents(self, target: LoadTarget) -> Iterator[StoredDocument]:
        info, embedding = target.describe_index(self._name), self._schema.embedding
        can_lose_vectors = bool(embedding and embedding.model is None and info.vectors and not self._has_vectors)
        with_vectors = can_lose_vectors and info.vectors < info.documents
        for source in target.export(self._name, vectors=with_vectors, unfiltered=True):
            doc_id = source.pop("_id")
            has_vector = source.pop("_vector", None) is not None if with_vectors else can_lose_vectors
            base_id = find_base_id(doc_id, source, self._catalogue.id_field)
            yield StoredDocument(doc_id, base_id, self._get_title(source), has_vector, encode_json(source))

    def _get_title(self, document: Row) -> str | None:
        path = self._catalogue.title_path
        title = path and (document.get(path) or get_value(document, path.split(".")))
        return str(title) if title else None

    def _match_shared_ids(self) -> dict[int, str]:
        """By ordinal, the ids of the rows whose id several products have or had."""
        catalogue, retired_ids = self._catalogue, set(self._meta.get("retired_ids", ()))
        shared_ids = catalogue.ids.get_shared_ids()
        if not catalogue.ids.is_explicit():
            shared_ids.update(retired_ids, self._base_ids, self._base_ids.values())
        if not shared_ids:
            return {}
        self.staging.add_shared_rows(
            SharedRow(base_id, ordinal, catalogue.tables.index(table), serialize_source(base_id, document))
            for ordinal, table, _, document, _ in catalogue.read_records()
            if (base_id := catalogue.ids.get_base_id(ordinal, document["_id"])) in shared_ids
        )
        ids: dict[int, str] = {}
        title_column = catalogue.title_path and catalogue.title_path.partition(".")[0]
        for group in self.staging.read_row_groups():
            base_id = group[0].base_id
            stored = self.staging.get_stored_group(base_id)
            default_ids = [base_id, *(f"{base_id}~{suffix}" for suffix in range(2, len(group) + 1))]
            if stored or base_id in retired_ids or not self._unmatched_ids.isdisjoint(default_ids):
                tables = [catalogue.tables[index] for index in {row.table_index for row in group}]
                columns = set.intersection(*(set(table.layout.columns) for table in tables))
                rows = {row.ordinal: orjson.loads(row.source) for row in group}
                ids |= match_rows(base_id, rows, stored, columns, title_column)
        return ids

    def _compare_batch(self, records: list[Record]) -> None:
        stored_by_id = self.staging.get_stored([record.document["_id"] for record in records])
        self._unmatched_ids.difference_update(stored_by_id)
        writes: list[StagedWrite] = []
        titles: list[tuple[str, str]] = []
        text_changes: list[_TextChange] = []
        for record in records:
            document = record.document
            stored, title = stored_by_id.get(document["_id"]), self._get_title(document)
            if title and title != (stored and stored.title):
                titles.append((document["_id"], title))
                self._retitled_count += bool(stored and stored.title)
            if record.row_number == record.table.layout.last_row_number and is_last_cell_unterminated(record.table):
                self._check_last_cell(record, decode_exact_json(stored.source) if stored else {})
            if stored is None:
                self.plan.created += 1
                writes.append(StagedWrite(record.ordinal, document, []))
                continue
            if self._keeps_stored_variants(record):
                merge_stored_variants(decode_exact_json(stored.source), document, record.table.layout.columns)
            source, erased_paths = self._merge_row(record, stored.source)
            is_changed, has_new_vector = source is not None, self._has_vectors or "_vector" in document
            self.plan.updated += is_changed
            self.plan.unchanged += not is_changed
            if is_changed or has_new_vector:
                writes.append(StagedWrite(record.ordinal, document, erased_paths))
            if source is not None and stored.has_vector and not has_new_vector:
                text_changes.append(_TextChange(document, stored.source, source))
        self._find_stale_vectors(text_changes)
        self.staging.add_new_titles(titles)
        self.staging.add_writes(writes)

    def _keeps_stored_variants(self, record: Record) -> bool:
        """Whether the stored variants were built from variant rows, and the file may lack some of their columns."""
        layout, mapping = record.table.layout, self._schema.nested_paths.get(VARIANTS)
        if mapping is None or mapping.include_in_parent or self._policy.replace or VARIANTS in layout.columns:
            return False
        is_inferred = bool(self._meta.get("inferred"))
        return VARIANTS in record.document if VARIANTS in layout.derived_columns else is_inferred

    def _merge_row(self, record: Record, stored_source: bytes) -> tuple[bytes | None, list[list[str]]]:
        """Returns the document's next source, or None if it stays the same, and the paths that it loses."""
        row_source = serialize_source(record.document["_id"], record.document)
        if row_source == stored_source:
            return None, []
        stored, row = decode_exact_json(stored_source), decode_exact_json(row_source)
        self._check_values(record, stored, row)
        erased_paths, lost_columns = [], [key for key in row if is_empty(row[key]) and not is_empty(stored.get(key))]
        self._emptied.update(lost_columns)
        for path, is_erased in find_omitted_paths(stored, row, self._columns[record.table]):
            columns = [] if is_empty(get_value(stored, path)) else [".".join(path)]
            if is_erased:
                self._emptied.update(columns)
            if is_erased or self._policy.replace:
                erased_paths.append(path)
                lost_columns += columns
            else:
                self._kept.update(columns)
        self._erased.update(lost_columns)
        sorted_source = _encode_sorted(stored)
        merged = merge_dicts_recursively(remove_paths(stored, erased_paths), row)
        return None if _encode_sorted(merged) == sorted_source else encode_json(merged), erased_paths

    def _check_last_cell(self, record: Record, stored: Row) -> None:
        # A file that repeats stored rows is another export, whereas a hand-written one has only changes.
        expects_line_break = bool(self._meta.get("final_line_break") and self.plan.unchanged)
        row = decode_exact_json(serialize_source(record.document["_id"], record.document))
        check_last_cell(record.table, stored, row, expects_line_break=expects_line_break)

    def _check_values(self, record: Record, stored: Row, row: Row) -> None:
        """Refuses a value that is the stored one, misread or damaged by a spreadsheet."""
        for column, new in row.items():
            if (old := stored.get(column)) == new:
                continue
            if type(new) is str and type(old) is str and old.isdigit() and ROUNDED_CODE.fullmatch(new):
                advice = "a spreadsheet has rounded it; export the column as text"
            elif column in self._catalogue.guessed_columns and _differs_by_thousand(old, new):
                advice = "give --decimal point or --decimal comma"
            else:
                continue
            raise InvalidRequest(
                f"{record.table.format_location(record.row_number)}, column [{column}]: {quote_cell(new)} "
                f"would replace {quote_cell(old)}; {advice}"
            )

    def _find_stale_vectors(self, changes: list[_TextChange]) -> None:
        if not changes:
            return
        documents, old_sources, new_sources = zip(*changes, strict=True)
        ids = [document["_id"] for document in documents]
        old_texts = DocumentBatch.parse_unvalidated(self._schema, ids, old_sources).get_embedding_texts()
        new_texts = DocumentBatch.parse_unvalidated(self._schema, ids, new_sources).get_embedding_texts()
        for document, old_text, new_text in zip(documents, old_texts, new_texts, strict=True):
            self.plan.stale_vectors += old_text != new_text
            if old_text != new_text and self._policy.stale_vectors == "drop":
                document["_vector"] = None

    def _count_title_transfers(self) -> tuple[int, int]:
        """Counts the products that appear under another product's id, and those that appear under a new id."""
        is_new_counts = Counter(
            bool(is_new)
            for is_new, owner_id, is_owner_retitled in self.staging.find_title_transfers()
            if is_owner_retitled or owner_id in self._unmatched_ids
        )
        return is_new_counts[False], is_new_counts[True]

    def _check_ids(self) -> Iterator[str]:
        catalogue, plan, policy = self._catalogue, self.plan, self._policy
        moved_count, renamed_count = self._count_title_transfers()
        plan.reidentified = moved_count + renamed_count
        before: Json = self._meta.get("id_source") or {"origin": None, "columns": ["_id"]}
        after: Json = catalogue.meta.get("id_source") or before
        has_new_source, is_explicit = before["columns"] != after["columns"], catalogue.ids.is_explicit()
        change = f"the ids of [{self._name}] come from {before['columns']}"
        if has_new_source and before["origin"] and self._retitled_count and not policy.replace:
            yield (
                f"{change}, but the rows' ids from {after['columns']}, and {self._retitled_count:,} of them belong to "
                "products with another title; name the id column with --id, or overwrite those products with --replace"
            )
        elif not is_explicit and moved_count and 2 * moved_count >= self._retitled_count:
            yield (
                f"{moved_count:,} ids of {after['columns']} would move to other products, judging by their titles; "
                "name a stable column with --id, or name this one to accept the change"
            )
        if policy.prune or not plan.created or not self._stored_count:
            return
        override = "name their id column with --id, or replace all with --prune --max-prune-ratio 1"
        # With no title, an id is a hash of all text columns.
        lacks_id_columns = has_new_source or (not after["columns"] and bool(self._kept))
        if catalogue.id_field is None and before["origin"] and lacks_id_columns:
            yield f"{change}, which the rows lack, so {plan.created:,} rows would get new ids; {override}"
        elif (has_new_source and 2 * renamed_count > plan.created) or (
            not is_explicit and self._is_mass_change(renamed_count, 0.5)
        ):
            yield f"{change}, and {renamed_count:,} stored products would be added again under new ids; {override}"

    def _check_losses(self) -> Iterator[str]:
        plan, policy, total = self.plan, self._policy, self._stored_count
        pruned_count = plan.deleted - len(self._excluded_ids)
        if pruned_count and pruned_count / total > policy.max_prune_ratio:
            yield (
                f"--prune would delete {pruned_count:,} of {total:,} documents, over the limit of "
                f"{100 * policy.max_prune_ratio:g}%; if the export is complete, give --max-prune-ratio "
                f"{_round_up_ratio(pruned_count, total)}"
            )
        hidden_count = list(self._excluded_ids.values()).count(Exclusion.HIDDEN)
        if self._is_mass_change(hidden_count, policy.max_prune_ratio):
            yield (
                f"the rows mark {hidden_count:,} of {total:,} documents as hidden; to delete them, give "
                f"--max-prune-ratio {_round_up_ratio(hidden_count, total)}, or else --hidden-rows keep"
            )
        for table in self._catalogue.tables if pruned_count and self._meta.get("final_line_break") else ():
            if table.layout.is_unterminated:
                yield (
                    f"{table.name} looks cut short: unlike the earlier export, it has no final line break, and lacks "
                    f"{pruned_count:,} documents; download it again, or add the line break if it is complete"
                )
        for column, count in self._emptied.most_common(1):
            if self._is_mass_change(count, policy.max_erase_ratio):
                yield (
                    f"empty cells would erase [{column}] in {count:,} of {total:,} documents; remove the column to "
                    f"keep the values, or give --max-erase-ratio {_round_up_ratio(count, total)}"
                )
        if plan.stale_vectors and policy.stale_vectors is None:
            yield (
                f"the text of {plan.stale_vectors:,} of {total:,} documents changes, and the index has no model to "
                "replace their vectors; give --vectors, or --stale-vectors keep or drop"
            )
        text_fields = self._schema.text_fields
        has_text = "text" in self._catalogue.column_types.values()
        absent = [field.name for field in text_fields if field.name == field.path]
        if absent and not has_text and (plan.created or policy.replace):
            effect = "replace whole documents" if policy.replace else f"create {plan.created:,} documents without any"
            yield f"the rows have no text, such as [{absent[0]}], and would {effect}; add that column"

    def _is_mass_change(self, count: int, max_ratio: float) -> bool:
        return count >= _MIN_MASS_CHANGE and count / self._stored_count > max_ratio


def _format_counts(counts: dict[str, int]) -> str:
    columns = [f"{column} ({count:,})" for column, count in counts.items()]
    return ", ".join(columns[:10]) + ", ..." * (len(columns) > 10)


def _differs_by_thousand(old: Any, new: Any) -> bool:
    if not isinstance(old, int | float) or not isinstance(new, int | float):
        return False
    return math.isclose(old, 1000 * new) or math.isclose(1000 * old, new)


def _round_up_ratio(count: int, total: int) -> str:
    return f"{-(-100 * count // total) / 100:g}"
