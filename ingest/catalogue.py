"""A catalogue: a first pass validates every row, and a second streams the rows as documents."""

import copy
import os
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np

from ..common import InvalidRequest, WrittenFloat, limits
from ..index.schema import RESERVED_NAMES, Schema
from . import inference
from .cells import DATE_ORDERS, DECIMAL_MARKS
from .column_names import normalize_name
from .column_profile import ColumnProfile
from .conversion import ConverterBuilder
from .ids import IdAssigner, LocatedRows
from .inference import ColumnRole
from .integrity import check_last_row, check_not_error_response
from .markup import expand_list_literal
from .products import prepare_table
from .sources import open_tables
from .table import Exclusion, ReadContext, Row, Table, quote_cell
from .variants import VARIANTS, is_variant_column, is_variant_list

_BATCH_ROWS = 512
_SAVED_OPTIONS = ("decimal", "dates", "encoding", "sheet", "hidden_rows", "variations")
_OPTION_CHOICES = {
    "decimal": DECIMAL_MARKS,
    "dates": DATE_ORDERS,
    "hidden_rows": ("skip", "keep"),
    "variations": ("join", "separate"),
}

type ColumnTree = dict[str, ColumnTree]  # a table's columns, and the keys of their objects; {} for any other value


class Record(NamedTuple):
    ordinal: int  # of the row, across all tables
    table: Table
    row_number: int
    document: Row
    exclusion: Exclusion | None


def read_catalogue(
    sources: Any,
    *,
    id_field: str | None = None,
    definition: dict[str, Any] | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    hidden_rows: str | None = None,
    variations: str | None = None,
) -> Catalogue:
    """Read every row of the files and data frames in `sources`, and raise InvalidRequest for the first error.

    `decimal` ("point" or "comma") and `dates` ("day-first" or "month-first") resolve ambiguous cells.
    `hidden_rows="keep"` keeps the rows that the shop hides, and `variations="separate"` joins no row to its parent.
    With a `definition`, cells are converted to its types, and only the columns that it lacks are inferred.
    """
    decimal = {".": "point", ",": "comma"}.get(decimal or "", decimal)
    context = ReadContext(decimal, dates, encoding, sheet, hidden_rows, variations)
    for name, choices in _OPTION_CHOICES.items():
        if (value := getattr(context, name)) not in (None, *choices):
            raise InvalidRequest(f"{_format_flag(name)} must be {' or '.join(choices)}, not {quote_cell(value)}")
    context.nests_variants = definition is None
    if definition is not None:
        schema = Schema(definition)
        context.nests_variants = VARIANTS in schema.nested_paths
        paths = [
            *schema.dynamic_by_object,
            *schema.disabled_objects,
            *(field.path for field in schema.all_fields.values()),
        ]
        context.guessed_integers = schema.guessed_integers
        meta = schema.definition.get("mappings", {}).get("_meta", {})
        context.saved_options = dict(meta.get("reading_options", {}))
        context.conventions = dict(meta.get("conventions", {}))
        context.canonical_names = {normalize_name(path): path for path in paths if path}
        context.mapped_paths = None if meta.get("inferred") else set(paths)
    if isinstance(sources, str | os.PathLike) or not isinstance(sources, Sequence):
        sources = [sources]
    tables = [prepare_table(table, context) for source in sources for table in open_tables(source, context)]
    return Catalogue(tables, context, id_field, definition)


class Catalogue:
    """Validated tables, the id of each row, and the index definition that fits them."""

    def __init__(
        self, tables: list[Table], context: ReadContext, id_field: str | None, definition: dict[str, Any] | None
    ) -> None:
        self.row_count = 0
        self.notes = context.notes  # decisions that the user should know about
        self.definition = copy.deepcopy(definition or {})
        self.tables = tables
        self._context = context
        self._excluded_ordinals: set[int] = set()
        self.vector_dimensions: int | None = None  # of the rows' `_vector`
        mappings = self.definition.setdefault("mappings", {})
        self._root = ColumnProfile(mapping=mappings)
        # For the mappings' `_meta`, so that a later export is read in the same way.
        self.meta: dict[str, Any] = {"inferred": True} if definition is None else dict(mappings.get("_meta", {}))
        self.ids = IdAssigner(id_field, self.meta.get("id_source"))
        self._profile_rows()
        self._reserved_columns = sorted(
            self.ids.columns.keys() & RESERVED_NAMES - {"_id", "_vector"}
        )  # Kibana exports them
        if self._reserved_columns:
            context.add_note(f"columns with reserved names are left out: {', '.join(self._reserved_columns)}")
        self.ids.assign_ids(self._iter_rows, context)
        self.id_field = self.ids.field  # None when the ids are generated
        self.document_count = self.row_count - len(self.ids.superseded_ordinals | self._excluded_ordinals)
        for name, column in self._root.children.items():
            has_value_column = any(f"{name} values" in table.layout.derived_columns for table in tables)
            column.is_searchable = not (has_value_column or name in self.ids.reference_columns)
        if self.id_field != "_id" or id_field:
            self.meta["id_source"] = self.ids.get_id_source()
        title = self._infer_definition(is_fully_inferred=definition is None)
        Schema(self.definition)  # refuses too many fields
        columns = list(_iter_descendants(self._root))
        self.column_types = {column.path: column.field_type for column in columns}
        builders = [ConverterBuilder(table, columns, title, context) for table in tables]
        self._converters = {builder.table: builder.build_object_converter(self._root) for builder in builders}
        self.title_path = title.path if title else None
        self.guessed_columns = context.guessed_columns  # whose decimal mark no option or own cell determines
        self._save_reading_options()
        if any(builder.needs_validation_pass for builder in builders):
            for _ in self.documents():
                pass

    def documents(self, vectors: np.ndarray | None = None) -> Iterator[dict[str, Any]]:
        """The rows in file order, each with a string `_id`, and with values of the definition's types."""
        return (record.document for record in self.read_records(vectors) if not record.exclusion)

    def read_records(self, vectors: np.ndarray | None = None) -> Iterator[Record]:
        """Includes the excluded rows, whose stored documents a reload deletes."""
        for ordinal, (table, row_number, row) in enumerate(self._iter_rows()):
            if ordinal in self.ids.superseded_ordinals:
                continue
            row["_id"] = self.ids.get_id(ordinal, row)
            for name in self._reserved_columns:
                row.pop(name, None)
            if convert := self._converters[table]:
                try:
                    convert(row)
                except InvalidRequest as error:
                    raise InvalidRequest(f"{table.format_location(row_number)}, {error}") from None
            vector = row.pop("_vector", None)
            if vectors is not None:
                row["_vector"] = np.array(vectors[ordinal], np.float32)
            elif vector is not None:
                row["_vector"] = expand_list_literal(vector)
            yield Record(ordinal, table, row_number, row, table.layout.exclusions.get(row_number))

    def get_column_tree(self, table: Table) -> ColumnTree:
        keys = (*table.layout.columns, *table.layout.derived_columns)
        return {key: _build_column_tree(self._root.children.get(key)) for key in keys}

    def _save_reading_options(self) -> None:
        context = self._context
        given = {name: value for name in _SAVED_OPTIONS if (value := getattr(context, name)) is not None}
        if given:
            self.meta["reading_options"] = context.saved_options | given
        if context.conventions:
            self.meta["conventions"] = context.conventions
        if reused := [
            f"{_format_flag(name)} {value}" for name, value in context.saved_options.items() if name not in given
        ]:
            context.add_note(f"saved from an earlier load: {' '.join(reused)}")

    def _iter_rows(self) -> LocatedRows:
        return ((table, row_number, row) for table in self.tables for row_number, row in table.iter_rows())

    def _profile_rows(self) -> None:
        for table in self.tables:
            row_count_before = self.row_count
            for batch in batched(table.iter_rows(), _BATCH_ROWS, strict=False):
                row_numbers, rows = zip(*batch, strict=True)
                if exclusions := table.layout.exclusions:
                    numbered = enumerate(row_numbers, self.row_count)
                    self._excluded_ordinals.update(ordinal for ordinal, number in numbered if number in exclusions)
                self.row_count += len(rows)
                self._root.add_values(table, row_numbers, rows)
                self.ids.add_rows(table, rows)
                keys = dict.fromkeys(chain.from_iterable(rows))
                table.layout.columns.update({key: None for key in keys if key not in table.layout.derived_columns})
                if len(rows) == self.row_count - row_count_before:
                    check_not_error_response(table, rows)
                for row_number, row in batch:
                    if row.get("_vector") is not None:
                        self._check_vector(table.format_location(row_number), expand_list_literal(row["_vector"]))
            check_last_row(table)
            if self.row_count == row_count_before and (table.separator or table.is_verbatim):
                raise InvalidRequest(f"no products in {table.name}: the file is empty, or has only a header")
        if not self.row_count:
            raise InvalidRequest(f"no products in {', '.join(table.name for table in self.tables) or 'the input'}")

    def _check_vector(self, location: str, vector: Any) -> None:
        if type(vector) is not list or not set(map(type, vector)) <= {int, float, WrittenFloat} or not any(vector):
            raise InvalidRequest(
                f"{location}: [_vector] must be a list of numbers, not all zero, but is {quote_cell(vector)}"
            )
        if self.vector_dimensions is None:
            embedding = self.definition.get("embedding")
            self.vector_dimensions = (embedding.get("dimensions") if isinstance(embedding, dict) else None) or len(
                vector
            )
        if len(vector) != self.vector_dimensions or len(vector) > limits.MAX_DIMENSIONS:
            expected = min(self.vector_dimensions or 0, limits.MAX_DIMENSIONS)
            raise InvalidRequest(f"{location}: [_vector] has {len(vector)} numbers; expected {expected}")

    def _infer_definition(self, *, is_fully_inferred: bool) -> ColumnProfile | None:
        """Map the unmapped columns and return the title column. A user's search and embedding fields are kept."""
        has_variant_rows = any(VARIANTS in table.layout.derived_columns for table in self.tables)
        variants = self._root.children.pop(VARIANTS, None) if has_variant_rows else None
        inferred = dict(_infer_mappings(self._root, "true"))
        if is_fully_inferred:
            _nest_variant_lists(self._root)
        if variants is not None:
            self._root.children[VARIANTS] = variants
            inferred |= _map_variant_rows(self._root, variants)
        mapped_text = [column for column in _iter_descendants(self._root) if column.field_type == "text"]
        title = inference.find_title_column([*inferred, *mapped_text])
        roles = {column: ColumnRole.TITLE if column is title else inference.infer_role(column) for column in inferred}
        analyzer = inference.infer_analyzer(roles, mapped_text)
        for column, mapping in inferred.items():
            mapping.update(inference.build_text_mapping(column, roles[column], analyzer))
            if warning := inference.get_string_column_warning(column):
                self._context.add_note(warning)
        if self.vector_dimensions is not None:
            self.definition.setdefault("embedding", {"dimensions": self.vector_dimensions})
        search_fields = list(inference.iter_search_fields(roles))
        if is_fully_inferred:
            self.definition.setdefault("embedding", inference.infer_embedding(roles))
            self.definition["defaults"] = {"fields": search_fields} if search_fields else {}
            self.definition["guessed_integers"] = [
                column.path for column in _iter_descendants(self._root) if column.field_type == "long"
            ]
        elif search_fields and (default_fields := self.definition.get("defaults", {}).get("fields")):
            if self.meta.get("inferred"):
                default_fields += search_fields
            else:
                self._context.add_note(
                    f"new fields are searched only when a query or the defaults name them: {search_fields}"
                )
        return title


def _format_flag(option_name: str) -> str:
    return f"--{option_name.replace('_', '-')}"


def _infer_mappings(parent: ColumnProfile, dynamic: str) -> Iterator[tuple[ColumnProfile, dict[str, Any]]]:
    """Map the new columns, and yield the string columns, whose mappings are completed once the title is known."""
    dynamic = str((parent.mapping or {}).get("dynamic", dynamic)).lower()
    for column in parent.children.values():
        if column.mapping is None and dynamic == "strict":
            raise InvalidRequest(f"column [{column.path}] is not in the mappings, whose [dynamic] is strict")
        if column.mapping is None and dynamic != "false":
            if mapping := inference.infer_value_mapping(column):
                _attach_mapping(parent, column, mapping)
            elif column.kind_counts or column.has_list_literals:
                mapping = {"type": "keyword"}
                _attach_mapping(parent, column, mapping)
                yield column, mapping
        if column.mapping is not None and _is_enabled_object(column.mapping):
            yield from _infer_mappings(column, dynamic)


def _nest_variant_lists(parent: ColumnProfile) -> None:
    """Their fields are also indexed in the product, where a hybrid query searches them."""
    for column in parent.children.values():
        if column.mapping is not None and _is_enabled_object(column.mapping):
            if is_variant_list(column):
                column.mapping.update(type="nested", include_in_parent=True)
            else:
                _nest_variant_lists(column)


def _map_variant_rows(root: ColumnProfile, variants: ColumnProfile) -> Iterator[tuple[ColumnProfile, dict[str, Any]]]:
    """As `_infer_mappings`. A key has the type of the product's column of that name, and an option is a keyword.

    The product's own columns have the same values, so none of these is searched.
    """
    if variants.mapping is None:
        _attach_mapping(
            root, variants, {"type": "object", "enabled": False} if variants.is_opaque else {"type": "nested"}
        )
    is_dynamic = (
        str((variants.mapping or {}).get("dynamic", (root.mapping or {}).get("dynamic", True))).lower() == "true"
    )
    for name, column in variants.children.items():
        column.is_searchable = False
        if column.mapping is None and is_dynamic and not variants.is_opaque:
            product_column = root.children.get(name) if is_variant_column(name) else None
            if product_column and product_column.field_type not in ("text", "keyword", "object"):
                _attach_mapping(variants, column, copy.deepcopy(product_column.mapping or {}))
            else:
                _attach_mapping(variants, column, mapping := {"type": "keyword"})
                yield column, mapping


def _is_enabled_object(mapping: dict[str, Any]) -> bool:
    return mapping.get("type", "object") in ("object", "nested") and mapping.get("enabled") is not False


def _attach_mapping(parent: ColumnProfile, column: ColumnProfile, mapping: dict[str, Any]) -> None:
    """A key with dots is a path through objects, as in Elasticsearch."""
    *parent_keys, leaf_key = column.path.removeprefix(f"{parent.path}." if parent.depth else "").split(".")
    parent_mapping = parent.mapping if parent.mapping is not None else {}
    for key in parent_keys:
        parent_mapping = parent_mapping.setdefault("properties", {}).setdefault(key, {})
    if not _is_enabled_object(parent_mapping) or leaf_key in parent_mapping.setdefault("properties", {}):
        raise InvalidRequest(f"the key [{column.path}] clashes with another, since dots make a path; rename one")
    column.mapping = parent_mapping["properties"][leaf_key] = mapping


def _build_column_tree(column: ColumnProfile | None) -> ColumnTree:
    if column is None or column.is_opaque:
        return {}
    return {key: _build_column_tree(child) for key, child in column.children.items()}


def _iter_descendants(parent: ColumnProfile) -> Iterator[ColumnProfile]:
    for column in parent.children.values():
        yield column
        yield from _iter_descendants(column)
