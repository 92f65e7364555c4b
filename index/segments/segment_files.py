"""Segment files: one for the core and one for the values, so that a value update rewrites only the second."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from ..columns import BaseColumn, Column, IdMap, SparseColumn, StoredColumn, compact_column, make_readonly
from ..postings.inverted_index import FieldPostings, ForwardIndex, Postings
from ..vectors.segment_vectors import SegmentVectors, UnknownIndexTypeError
from .array_file import Arrays, CorruptSegmentError, read_arrays, verify_checksum, write_arrays
from .segment import NestedCore, Segment, SegmentCore

# Increment when the arrays below or an analyzer's output change: segments of another version are rebuilt.
SEGMENT_VERSION = 4


def write_segment(directory: Path, segment: Segment) -> Segment:
    """Write and fsync the segment's missing files, and return the segment memory-mapped from them."""
    if segment.content_file is None:
        file_name = write_arrays(directory, _serialize_core(segment.core))
        core = _deserialize_core(read_arrays(directory / file_name))
        segment = replace(_replace_core(segment, core), content_file=file_name)
    if segment.values_file is None:
        file_name = write_arrays(directory, _serialize_values(segment.apply_patches()))
        mapped = _deserialize_values(read_arrays(directory / file_name), segment.core)
        segment = replace(_replace_values(segment, mapped), values_file=file_name)
    return segment


def open_segment(
    directory: Path, content_file: str, values_file: str, open_segments: Iterable[Segment] = ()
) -> Segment:
    """Raises CorruptSegmentError. Reuses the core of a segment in `open_segments` with the same `content_file`."""
    core = next((segment.core for segment in open_segments if segment.content_file == content_file), None)
    if core is None:
        verify_checksum(directory / content_file)
        try:
            core = _deserialize_core(read_arrays(directory / content_file))
        except UnknownIndexTypeError as error:
            raise CorruptSegmentError(f"the segment file {content_file} {error}") from error
    verify_checksum(directory / values_file)
    segment = _deserialize_values(read_arrays(directory / values_file), core)
    return replace(segment, content_file=content_file, values_file=values_file)


def get_segment_file_names(segments: Iterable[Segment]) -> set[str]:
    return {name for segment in segments for name in (segment.content_file, segment.values_file) if name}


def _replace_core(segment: Segment, core: SegmentCore) -> Segment:
    children = {path: _replace_core(child, core.nested[path].core) for path, child in segment.nested.items()}
    return replace(segment, core=core, nested=children)


def _replace_values(segment: Segment, mapped: Segment) -> Segment:
    children = {path: _replace_values(child, mapped.nested[path]) for path, child in segment.nested.items()}
    return replace(segment, columns=mapped.columns, sources=mapped.sources, patched_sources={}, nested=children)


def _add_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _select_prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def _serialize_core(core: SegmentCore) -> Arrays:
    id_map, postings = core.id_map, core.postings
    arrays = _serialize_dense_column("ids", id_map.ids)
    arrays |= {"hashes": id_map.hashes, "ordinals": id_map.ordinals}
    arrays |= {"docs": postings.docs, "impacts": postings.impacts, "fields": _pack_strings(list(postings.fields))}
    for field_index, field in enumerate(postings.fields.values()):
        arrays |= _serialize_column(f"{field_index}/words", field.forward_index.words)
        arrays |= {
            f"{field_index}/positions": field.forward_index.positions,
            f"{field_index}/starts_clause": field.forward_index.starts_clause,
            f"{field_index}/terms": _pack_strings(field.terms),
        }
        arrays |= {f"{field_index}/word_terms": field.word_term_ids, f"{field_index}/starts": field.term_offsets}
    if core.vectors is not None:
        arrays |= _add_prefix("vectors", core.vectors.to_arrays())
    if core.nested:
        arrays["nested_paths"] = _pack_strings(list(core.nested))
    for path_index, (offsets, child_core) in enumerate(core.nested.values()):
        arrays |= _add_prefix(f"nested{path_index}", {**_serialize_core(child_core), "parent_offsets": offsets})
    return arrays


def _deserialize_core(arrays: Arrays) -> SegmentCore:
    fields = {
        name: FieldPostings(
            ForwardIndex(
                _deserialize_column(f"{field_index}/words", arrays),
                arrays[f"{field_index}/positions"],
                arrays[f"{field_index}/starts_clause"],
            ),
            _unpack_strings(arrays[f"{field_index}/terms"]),
            arrays[f"{field_index}/word_terms"],
            arrays[f"{field_index}/starts"],
        )
        for field_index, name in enumerate(_unpack_strings(arrays["fields"]))
    }
    vector_arrays, nested_cores = _select_prefixed("vectors", arrays), {}
    for path_index, path in enumerate(_unpack_strings(arrays["nested_paths"]) if "nested_paths" in arrays else ()):
        child_arrays = _select_prefixed(f"nested{path_index}", arrays)
        nested_cores[path] = NestedCore(child_arrays["parent_offsets"], _deserialize_core(child_arrays))
    # Copied out of the mapping, so that later file corruption cannot make a write treat an existing id as new.
    id_arrays = {
        name: make_readonly(arrays[name].copy()) for name in ("ids/offsets", "ids/values", "hashes", "ordinals")
    }
    return SegmentCore(
        IdMap(_deserialize_dense_column("ids", id_arrays), id_arrays["hashes"], id_arrays["ordinals"]),
        Postings(fields, arrays["docs"], arrays["impacts"]),
        SegmentVectors.from_arrays(vector_arrays) if vector_arrays else None,
        nested_cores,
    )


def _serialize_values(segment: Segment) -> Arrays:
    arrays = _serialize_dense_column("sources", segment.sources) | {"fields": _pack_strings(list(segment.columns))}
    for field_index, column in enumerate(segment.columns.values()):
        arrays |= _serialize_column(str(field_index), compact_column(column))
    for path_index, path in enumerate(segment.core.nested):
        arrays |= _add_prefix(f"nested{path_index}", _serialize_values(segment.nested[path]))
    return arrays


def _deserialize_values(arrays: Arrays, core: SegmentCore) -> Segment:
    columns: dict[str, StoredColumn] = {
        name: _deserialize_column(str(field_index), arrays)
        for field_index, name in enumerate(_unpack_strings(arrays["fields"]))
    }
    children = {
        path: _deserialize_values(_select_prefixed(f"nested{path_index}", arrays), nested_core.core)
        for path_index, (path, nested_core) in enumerate(core.nested.items())
    }
    return Segment(core, columns, _deserialize_dense_column("sources", arrays), nested=children)


def _serialize_column(name: str, column: BaseColumn) -> dict[str, NDArray[Any]]:
    if isinstance(column, Column):
        return _serialize_dense_column(name, column)
    return _serialize_dense_column(name, column.rows) | {
        f"{name}/docs": column.docs,
        f"{name}/size": np.array([column.size]),
    }


def _deserialize_column(name: str, arrays: Arrays) -> BaseColumn:
    rows, docs = _deserialize_dense_column(name, arrays), arrays.get(f"{name}/docs")
    return rows if docs is None else SparseColumn(arrays[f"{name}/size"].item(), docs, rows)


def _serialize_dense_column(prefix: str, column: Column) -> dict[str, NDArray[Any]]:
    arrays = {f"{prefix}/offsets": column.offsets, f"{prefix}/values": column.values}
    return arrays if column.vocabulary is None else arrays | {f"{prefix}/vocabulary": _pack_strings(column.vocabulary)}


def _deserialize_dense_column(prefix: str, arrays: Arrays) -> Column:
    packed_vocabulary = arrays.get(f"{prefix}/vocabulary")
    return Column(
        arrays[f"{prefix}/offsets"],
        arrays[f"{prefix}/values"],
        None if packed_vocabulary is None else _unpack_strings(packed_vocabulary),
    )


def _pack_strings(strings: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer(orjson.dumps(strings), np.uint8)


def _unpack_strings(array: NDArray[np.uint8]) -> list[str]:
    return orjson.loads(array.data)
