"""Splits queries into folds, with near-duplicates in the same fold, so that a held-out query is really new."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from ...common import check_deadline
from ...query.profiles import normalize_query_text
from ..results import JudgedQuery

Indices = NDArray[np.intp]

# Links chain. A stricter threshold is tried only if one group would otherwise have over `_MAX_GROUP_SHARE`.
_LINK_THRESHOLDS = (0.8, 0.9, 0.99)
_MAX_GROUP_SHARE = 0.3
_SAME_PRODUCTS_BONUS = 0.3
_MAX_LINKS = 32  # per query
_BLOCK_SIZE = 256


def group_near_duplicates(queries: Sequence[JudgedQuery], vectors: NDArray[np.float32] | None) -> Indices:
    """Return each query's group. `vectors` are the queries' unit embeddings.

    Similarity is the cosine of character trigrams or 2 · the cosine of `vectors` − 1, whichever is larger, plus a bonus
    if both queries have the same best-graded products.
    """
    trigrams, product_set_ids = _build_trigram_matrix([query.text for query in queries]), dict[frozenset[str], int]()
    best_products = np.array(
        [product_set_ids.setdefault(_find_best_products(query), len(product_set_ids)) for query in queries]
    )
    transposed, blocks = trigrams.T.tocsr(), []
    for start in range(0, len(queries), _BLOCK_SIZE):
        check_deadline()
        block = slice(start, start + _BLOCK_SIZE)
        similarities = (trigrams[block] @ transposed).toarray()
        if vectors is not None:
            np.maximum(similarities, 2 * (vectors[block] @ vectors.T) - 1, out=similarities)
        similarities[best_products[block, None] == best_products] += _SAME_PRODUCTS_BONUS
        rows, columns = (similarities >= _LINK_THRESHOLDS[0]).nonzero()
        order = np.lexsort((-similarities[rows, columns], rows))
        kept = order[np.arange(len(rows)) - rows.searchsorted(rows) < _MAX_LINKS]
        blocks.append((similarities[rows[kept], columns[kept]], rows[kept] + start, columns[kept]))
    values, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
    links, groups = csr_array((values, (rows, columns)), (len(queries), len(queries))), np.arange(len(queries))
    for threshold in _LINK_THRESHOLDS:
        groups = connected_components(links >= threshold, directed=False)[1]
        if np.bincount(groups).max() <= _MAX_GROUP_SHARE * len(queries):
            break
    return groups.astype(np.intp)


def assign_folds(groups: Indices, fold_count: int) -> Indices:
    """Return each query's fold. From the largest on, each group goes to the fold that has the fewest queries."""
    sizes = np.bincount(groups)
    fold_sizes, group_folds = [0] * fold_count, np.empty(len(sizes), np.intp)
    for group in np.argsort(-sizes, kind="stable").tolist():
        group_folds[group] = fold = fold_sizes.index(min(fold_sizes))
        fold_sizes[fold] += sizes.item(group)
    return group_folds[groups]


def _find_best_products(query: JudgedQuery) -> frozenset[str]:
    best_grade = max(query.grades.values())
    return frozenset(product for product, grade in query.grades.items() if grade == best_grade)


def _build_trigram_matrix(texts: Sequence[str]) -> csr_array:
    """Return unit TF-IDF rows. Trigrams stay within a word, so word order and punctuation do not matter."""
    trigram_ids, rows, columns = dict[str, int](), list[int](), list[int]()
    for row, text in enumerate(texts):
        words = [f" {word} " for word in re.findall(r"\w+", normalize_query_text(text)) or [text + " "]]
        for trigram in dict.fromkeys(word[start : start + 3] for word in words for start in range(len(word) - 2)):
            rows.append(row)
            columns.append(trigram_ids.setdefault(trigram, len(trigram_ids)))
    idfs = np.log1p(len(texts) / np.bincount(columns)).astype(np.float32)
    matrix = csr_array((idfs[columns], (rows, columns)), (len(texts), len(trigram_ids)))
    return csr_array(diags_array(1 / np.sqrt((matrix * matrix).sum(1))) @ matrix)
