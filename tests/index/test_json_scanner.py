"""Tests the batch JSON scanning kernels against plain Python."""

import random
from itertools import accumulate

import numpy as np
import orjson
import pytest

from alphafuse.common.errors import InvalidRequest, StorageError
from alphafuse.index.columns import interner as interner_module
from alphafuse.index.columns.interner import StringInterner, join_into_buffer
from alphafuse.index.documents.flatten import expand_cells, flatten_cell, flatten_documents, flatten_sources
from alphafuse.index.documents.json_scanner import scan_json_columns
from alphafuse.index.schema.schema import Schema

STRINGS = ["", "a", "b", "a.b", '"', "\\", '\\"', "},{", "]:[", "风扇", "\n", "a long string of words"]
SCALARS = [None, True, False, 0, 1, 1.0, -2.5e300, 2**63, *STRINGS]


def generate_value(rng, depth):
    kind = rng.randrange(4) if depth < 3 else 0
    if kind < 2:
        return rng.choice(SCALARS)
    return (
        [generate_value(rng, depth + 1) for _ in range(rng.randrange(3))] if kind == 2 else generate_object(rng, depth)
    )


def generate_object(rng, depth=0):
    return {key: generate_value(rng, depth + 1) for key in rng.sample(STRINGS, rng.randrange(4))}


def generate_batches():
    rng = random.Random(0)
    for size in [0, *[1, 2, 30] * 60, *[100] * 20]:
        documents = [generate_object(rng) if size < 100 or rng.random() < 0.3 else {} for _ in range(size)]
        yield documents, list(map(orjson.dumps, documents))


@pytest.mark.parametrize("all_collide", [False, True])
def test_interner_assigns_same_ids_as_a_dict(monkeypatch, all_collide):
    if all_collide:
        monkeypatch.setattr(interner_module, "_HASH_MULTIPLIER", np.uint64(0))
    rng, interner, expected = random.Random(0), StringInterner(), {}
    for size in [0, 1, 50, 0, 2000, 3]:
        strings = [b"x" * rng.choice([0, 7, 16]) + bytes(rng.choices(b"ab\0", k=rng.randrange(6))) for _ in range(size)]
        ends = list(accumulate(len(string) + 1 for string in strings))
        spans = np.array(
            [(end - 1 - len(string), end - 1) for string, end in zip(strings, ends, strict=True)], np.int64
        )
        previous_count, string_ids = (
            interner.count,
            interner.intern_spans(join_into_buffer(strings), spans.reshape(-1, 2)),
        )
        assert string_ids.tolist() == [expected.setdefault(string, len(expected)) for string in strings]
        assert interner.join_strings(previous_count, b"|") == b"|".join(list(expected)[previous_count:])


def test_scanned_columns_match_parsed_objects():
    for documents, sources in generate_batches():
        members = list(scan_json_columns(sources))
        assert [key for key, _, _ in members] == list(dict.fromkeys(key for document in documents for key in document))
        for key, values, value_codes in members:
            assert orjson.dumps(expand_cells(values, value_codes, len(documents))) == orjson.dumps(
                [document.get(key) for document in documents]
            )
            assert list(dict.fromkeys(value_codes.indexes.tolist())) == list(range(len(values)))


def dump_leaves(cells):
    return orjson.dumps(
        {path: list(map(flatten_cell, column)) for path, column in cells.items()}, option=orjson.OPT_SORT_KEYS
    )


def test_deduplicated_values_expand_to_flattened_documents():
    schema = Schema({})
    for documents, sources in generate_batches():
        cells, value_codes = flatten_sources(schema, sources)
        actual = {path: expand_cells(column, value_codes[path], len(documents)) for path, column in cells.items()}
        assert dump_leaves(actual) == dump_leaves(flatten_documents(schema, documents))


@pytest.mark.parametrize("source", [b"", b"[1]", b'{"a":1', b'{"a":"1}', b'{"a":[1}', b'{"a":"\\'])
def test_corrupt_source_is_rejected(source):
    with pytest.raises(StorageError, match="corrupt"):
        list(scan_json_columns([b"{}", source, b'{"a":2}']))


def test_too_many_keys_are_rejected():
    with pytest.raises(InvalidRequest, match="fields"):
        list(scan_json_columns([orjson.dumps({str(number): 1}) for number in range(10_001)]))
