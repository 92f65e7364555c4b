"""Simulates a click log from judged queries and their rankings, without running a search for each visit."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from ..tuning.clicks.searches import ClickedSearch
from ..tuning.results import JudgedQuery, RankedIds
from .click_models import ClickModel, compute_attractiveness


def simulate_log(
    queries: Sequence[JudgedQuery],
    rankings: Sequence[Sequence[RankedIds]],
    search_count: int,
    click_model: ClickModel,
    seed: int,
) -> list[ClickedSearch]:
    """Each search picks a random query and one of `rankings`, each of which has a page for every query."""
    random, searches = np.random.default_rng(seed), []
    max_grade = max([1, *(grade for query in queries for grade in query.grades.values())])
    shape = len(rankings), len(queries)
    counts = random.multinomial(search_count, np.full(np.prod(shape), 1 / np.prod(shape))).reshape(shape)
    for pages, page_counts in zip(rankings, counts.tolist(), strict=True):
        for query, hits, count in zip(queries, pages, page_counts, strict=True):
            relevance = [query.grades.get(hit, 0) / max_grade for hit in hits]
            clicks = click_model(np.tile(compute_attractiveness(np.array(relevance)), (count, 1)), random)
            click_counts = Counter(tuple(compress(hits, row)) for row in clicks.tolist())
            searches += [
                ClickedSearch(text=query.text, hits=hits, clicked=clicked, count=repeat_count)
                for clicked, repeat_count in click_counts.items()
            ]
    return searches


def replace_grades(
    queries: Sequence[JudgedQuery], rankings: Sequence[Sequence[RankedIds]], get_grade: Callable[[], float]
) -> list[JudgedQuery]:
    """Grade every product that `rankings` show by `get_grade`, so that no ranking is better than another."""
    return [
        replace(query, grades={hit: get_grade() for page in pages for hit in page})
        for query, *pages in zip(queries, *rankings, strict=True)
    ]
