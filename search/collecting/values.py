"""Doc values for sorting, collapsing and facets, encoded as order-preserving numeric keys."""

from bisect import bisect_left
from collections.abc import Collection
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached
from numba import njit
from numpy.typing import NDArray

from ...common import InvalidRequest
from ...common.dates import resolve_date
from ...index.columns import Column, DocIds, IdMap, make_readonly
from ...index.columns.case_folding import fold_column
from ...index.schema import FLOAT_TYPES, MAX_LONG, NUMBER_TYPES, Field, to_boolean, to_number, to_text
from ...index.snapshot import Snapshot
from ...query import Scalar
from ..binding.context import BindContext

Keys = NDArray[Any]

NUMERIC_TYPES = NUMBER_TYPES | {"date", "boolean"}
ORDERED_TYPES = NUMERIC_TYPES | {"keyword"}
ID_FIELD = Field("_id", "keyword", "_id")


class FieldValues:
    """A number is its own key. A string's is twice its code, which leaves odd keys for strings that no document has.

    Keys are valid only within one snapshot, so shards exchange values.
    """

    def __init__(
        self, context: BindContext, field: Field, parameter: str, types: Collection[str] = ORDERED_TYPES
    ) -> None:
        if field.type not in types:
            siblings = [sibling for sibling in context.schema.fields.values() if sibling.path == field.path]
            hint = next((f"; use [{sibling.name}]" for sibling in siblings if sibling.type in types), "")
            expected_types = "a keyword, number or date" if "keyword" in types else "a number or date"
            raise InvalidRequest(f"{parameter} needs {expected_types} field, but [{field.name}] is {field.type}{hint}")
        self.field, self._parameter, self._now = field, parameter, context.now
        self.missing: Any = None  # the value of every document that has none

    def get_column(self, snapshot: Snapshot) -> Column:
        if self.field == ID_FIELD:
            return _get_id_column(snapshot)
        if self.field.name not in snapshot.field_types:
            return Column.create_empty(snapshot.max_doc, self.field.dtype)
        column = snapshot.get_column(self.field.name)
        return fold_column(column).column if self.field.ignore_case else column

    def parse_value(self, value: Scalar) -> Any:
        """Convert a request value to the field's type. The result may be fractional for an integer field."""
        try:
            if self.field.type == "keyword":
                return to_text(value).casefold() if self.field.ignore_case else to_text(value)
            if self.field.type == "boolean" and (isinstance(value, bool) or value in ("true", "false")):
                return to_boolean(value)
            if self.field.type == "date" and isinstance(value, str):
                return resolve_date(value, self._now, formats=self.field.format)
            number = to_number(value)
            if self.field.type in FLOAT_TYPES:
                return float(number if self.field.scaling_factor else self.field.round_to_precision(number))
            if not -MAX_LONG - 1 <= number <= MAX_LONG:
                raise InvalidRequest(f"{value} is out of range")
            return int(number) if number == int(number) else number
        except InvalidRequest as error:
            prefix = f"{self._parameter}: bad value for the {self.field.type} field [{self.field.name}]"
            raise InvalidRequest(f"{prefix}: {error}") from None

    def encode_value(self, column: Column, value: Any) -> Any:
        if column.vocabulary is None:
            return value
        index = bisect_left(column.vocabulary, value)
        return 2 * index - (column.vocabulary[index : index + 1] != [value])

    def encode_stored_values(self, column: Column, stored: NDArray[Any]) -> Keys:
        return stored if column.vocabulary is None else stored * 2

    def decode_keys(self, column: Column, keys: Keys) -> list[Any]:
        if (vocabulary := column.vocabulary) is None:
            return keys.tolist()
        return [self.missing if key & 1 else vocabulary[key >> 1] for key in keys.tolist()]

    def gather_keys(self, column: Column, docs: DocIds) -> tuple[Keys, DocIds]:
        """Return the key of each value of `docs`, and its document. A document's keys are adjacent and sorted."""
        if column.is_single_valued:
            stored, present = column.get_first_values(docs)
            indices = slice(None) if column.is_dense else present.nonzero()[0]
            stored, value_docs = stored[indices], docs[indices]
        else:
            indices, value_docs = _get_value_indices(make_readonly(column.offsets), make_readonly(docs))
            stored = column.values.take(indices)
        keys = self.encode_stored_values(column, stored)
        if self.missing is None:
            return keys, value_docs
        missing_docs = docs[~column.has_value.take(docs)]
        return np.append(keys, np.full(len(missing_docs), self.encode_value(column, self.missing))), np.append(
            value_docs, missing_docs
        )


@cached(WeakKeyDictionary(), key=lambda snapshot: snapshot)
def _get_id_column(snapshot: Snapshot) -> Column:
    """Built on first use, and cached for the lifetime of `snapshot`."""
    parts = [_get_segment_id_column(segment.core.id_map) for segment in snapshot.segments]
    return Column.concatenate(parts) if parts else Column.create_empty(0, str)


@cached(WeakKeyDictionary(), key=lambda id_map: id_map)
def _get_segment_id_column(id_map: IdMap) -> Column:
    return Column.from_rows([(id_map.ids.get_bytes(doc).decode(),) for doc in range(len(id_map.ids))], str)


@njit(nogil=True, cache=True)
def _get_value_indices(offsets: NDArray[np.int64], docs: DocIds) -> tuple[NDArray[np.int64], DocIds]:
    count = 0
    for doc in docs:
        count += offsets[doc + 1] - offsets[doc]
    indices, value_docs, output_index = np.empty(count, np.int64), np.empty(count, np.int32), 0
    for doc in docs:
        for index in range(offsets[doc], offsets[doc + 1]):
            indices[output_index], value_docs[output_index] = index, doc
            output_index += 1
    return indices, value_docs
