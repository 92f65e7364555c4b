import random

import numpy as np
import pytest

from alphafuse.index.columns.column import Column, mask_to_docs


def to_rows(column):
    rows = [column[doc].tolist() for doc in range(len(column))]
    assert column.value_counts.tolist() == list(map(len, rows))
    assert column.is_dense == all(len(row) == 1 for row in rows)
    return rows if column.vocabulary is None else [[column.vocabulary[code] for code in row] for row in rows]


@pytest.mark.parametrize(
    ("dtype", "values"), [(str, "abcdef"), (np.int64, [1, 2, 3]), (np.dtype((np.float64, 2)), [[0, 1], [2, 3]])]
)
def test_columns_agree_with_lists(dtype, values):
    rng = random.Random(0)
    for _ in range(200):
        sizes = rng.choice([[1], [0], [0, 1], [0, 1, 3]])
        first, second, third = (
            [rng.choices(values, k=rng.choice(sizes)) for _ in range(count)] for count in (5, rng.randrange(4), 2)
        )
        column, rows = Column.concatenate([Column.from_rows(part, dtype) for part in (second, first)]), second + first
        assert to_rows(column) == rows

        docs = np.array(rng.sample(range(len(rows)), 2), np.int32)
        assert to_rows(column.take_docs(docs).compact_vocabulary()) == [rows[doc] for doc in docs]
        assert column.replace_docs(docs, column.take_docs(docs)) is column
        replacements = dict(zip(docs.tolist(), third, strict=True))
        expected = [replacements.get(doc, row) for doc, row in enumerate(rows)]
        assert (
            to_rows(column.replace_docs(docs, Column.from_rows(third, dtype))) == expected and to_rows(column) == rows
        )


@pytest.mark.parametrize("sizes", [[1], [0], [0, 1], [0, 1, 3]])
def test_first_values_as_numbers(sizes):
    rng = random.Random(0)
    rows = [rng.choices([-2, 0, 2**60], k=rng.choice(sizes)) for _ in range(50)]
    docs = rng.choices(range(50), k=80)
    numbers = Column.from_rows(rows, np.int64).get_doubles(np.array(docs, np.int32), 0.5)
    assert numbers.tolist() == [[*rows[doc], 0.5][0] for doc in docs]


def test_mask_to_doc_ids():
    rng = np.random.default_rng(0)
    for size in range(70):
        for density in (0, 0.05, 0.5, 1):
            mask = rng.random(size) < density
            assert mask_to_docs(mask, size).tolist() == np.flatnonzero(mask).tolist()
