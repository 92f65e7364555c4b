"""`doc` and `doc['field']`: the only way from a script to the index."""

from dataclasses import dataclass

import numpy as np

from ..common import format_suggestion
from ..index.columns import Column, DocIds, compute_offsets, gather_values
from ..index.schema import SPECIAL_TYPES
from .arithmetic import compare_strictly, convert_non_null
from .containers import resolve_index
from .groups import DocGroup, ScriptBatch
from .limits import EvaluationError
from .values import DATE, Strings, Value, map_unique, merge_pieces, raise_if_any, take_positions


@dataclass(eq=False, slots=True)
class DocValues:
    java_type = "doc values"
    name: str
    field_type: str
    column: Column
    rows: DocIds  # in `column`, of each document of the batch

    def get_size(self, group: DocGroup) -> Value:
        column, entries = self.column, self._get_column_rows(group)
        if column.is_dense:
            return np.int32(1)
        return (
            gather_values(column.has_value, entries).astype(np.int32)
            if column.is_single_valued
            else column.value_counts.take(entries)
        )

    def get_value(self, group: DocGroup) -> Value:
        values, is_present = self.column.get_first_values(self._get_column_rows(group))
        if np.count_nonzero(is_present) < len(values):
            raise_if_any(~is_present, f"field [{self.name}] has no value; check doc['{self.name}'].size() == 0 first")
        return self._to_script_values(values)

    def get_value_or_default(self, group: DocGroup, default: Value) -> Value:
        values, is_present = self.column.get_first_values(self._get_column_rows(group))
        present, missing = is_present.nonzero()[0], (~is_present).nonzero()[0]
        pieces = [
            (present, take_positions(self._to_script_values(values), present)),
            (missing, take_positions(default, missing)),
        ]
        return merge_pieces(len(values), [piece for piece in pieces if len(piece[0])])

    def get_item(self, group: DocGroup, index: Value) -> Value:
        starts = self.column.offsets.take(self._get_column_rows(group))
        return self._to_script_values(
            self.column.values.take(starts + resolve_index(index, self.get_size(group)), axis=0)
        )

    def contains_value(self, group: DocGroup, target: Value) -> Value:
        if self.column.is_dense:
            return compare_strictly(self.get_value(group), target)
        sizes, starts = self.get_size(group), self.column.offsets.take(self._get_column_rows(group))
        value_rows = np.arange(len(sizes)).repeat(sizes)
        has_match = np.zeros(len(sizes), np.bool_)
        if len(value_rows):
            indices = (starts - compute_offsets(sizes)[:-1]).take(value_rows) + np.arange(len(value_rows))
            is_match = compare_strictly(
                self._to_script_values(self.column.values.take(indices, axis=0)), take_positions(target, value_rows)
            )
            has_match[value_rows[np.broadcast_to(is_match, len(value_rows))]] = True
        group.batch.budget.check_time()
        return has_match

    def _get_column_rows(self, group: DocGroup) -> Value:
        return group.docs if self.rows is group.batch.docs else self.rows.take(group.rows)

    def _to_script_values(self, values: Value) -> Value:
        if self.field_type in SPECIAL_TYPES:
            raise EvaluationError(f"a script cannot read the values of the {self.field_type} field [{self.name}]")
        if self.field_type == "keyword":
            return Strings(values, self.column.vocabulary or [])
        if self.field_type == "boolean":
            return values != 0
        if self.field_type == "date":
            return values.view(DATE)
        return values.view(np.complex128)[:, 0] if self.field_type == "geo_point" else values


class DocAccessor:
    java_type = "doc"

    def get_item(self, group: DocGroup, name: Value) -> Value:
        if isinstance(name, str):
            return _get_doc_values(group.batch, name)
        return map_unique(lambda field_name: _get_doc_values(group.batch, field_name), convert_non_null(name, "String"))

    def contains_key(self, group: DocGroup, name: Value) -> Value:
        return map_unique(lambda field_name: np.bool_(field_name in group.batch.fields.field_types), name)


DOC = DocAccessor()


def _get_doc_values(batch: ScriptBatch, name: str) -> DocValues:
    if name not in batch.opened_fields:
        batch.opened_fields[name] = batch.budget.run_untimed(_load_doc_values, batch, name)
    return batch.opened_fields[name]


def _load_doc_values(batch: ScriptBatch, name: str) -> DocValues:
    if name == "_id":  # The index has no such column, so one is built for the batch.
        ids = [[batch.fields.get_id(doc)] for doc in batch.docs.tolist()]
        doc_values = DocValues(name, "keyword", Column.from_rows(ids, str), np.arange(len(ids), dtype=np.int32))
    else:
        doc_values = _load_field_values(batch, name)
    doc_values.column.get_first_values(batch.docs[:0])  # a first read may build a table, or compile a kernel
    return doc_values


def _load_field_values(batch: ScriptBatch, name: str) -> DocValues:
    types = batch.fields.field_types
    if name not in types:
        raise EvaluationError(f"no field [{name[:200]}] is in the mapping{format_suggestion(name[:200], types)}")
    if types[name] == "text":
        keyword = f"[{name}.keyword]" if f"{name}.keyword" in types else "a keyword field"
        raise EvaluationError(f"a script cannot read the text field [{name}]; use {keyword}")
    return DocValues(name, types[name], *batch.fields.locate_values(name, batch.docs))
