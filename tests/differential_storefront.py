"""Sends random sorts, cursors, facets and collapses to a live OpenSearch and to alphafuse, and prints every difference.

python tests/differential_storefront.py URL [--requests 5000] [--seed N]
"""

import json
import random
import sys
import tempfile

from support.differential import (
    add_score_rounding,
    build_argument_parser,
    has_rounding_tie,
    report_differences,
    search_alphafuse,
    search_opensearch,
    sort_by_opensearch_order,
)
from support.opensearch import create_multi_segment_index, create_opensearch_index, generate_catalogue
from support.storefront_generator import StorefrontGenerator

from alphafuse.engine.engine import Engine
from alphafuse.service.migration.comparison import find_difference

DOCUMENT_COUNT = 150
REQUESTS_PER_CATALOGUE = 250
CONSTANT_SORT = {"absent": {"unmapped_type": "long", "missing": 0}}


def search_pages(engine, search, body):
    """Yield the results of `body`, and of its next page. Each engine paginates with the cursor it returned."""
    results, cursors = zip(search_alphafuse(engine, body), search_opensearch(search, body), strict=True)
    yield body, *results
    if all(cursors) and "collapse" not in body:  # OpenSearch cannot page collapsed hits by a cursor
        alphafuse_body, opensearch_body = (body | {"from": 0, "search_after": cursor} for cursor in cursors)
        yield alphafuse_body, search_alphafuse(engine, alphafuse_body)[0], search_opensearch(search, opensearch_body)[0]


def run_differential_test(url, seed, request_count):
    """Yield (request, alphafuse's result, OpenSearch's result)."""
    rng = random.Random(seed)
    definition, documents = generate_catalogue(rng, DOCUMENT_COUNT)
    with (
        create_opensearch_index(url, definition, documents) as search,
        tempfile.TemporaryDirectory() as directory,
        Engine(directory) as engine,
        create_multi_segment_index(
            engine, "differential", definition, sort_by_opensearch_order(search, documents), rng
        ),
    ):
        generator = StorefrontGenerator(rng)
        for _ in range(request_count):
            body = {"query": generator.generate_query()} | generator.generate_options()
            # OpenSearch skips documents by the single values of the first sort key, which is wrong for a sum.
            if '"mode": "sum"' in json.dumps(body.get("sort", [])[:1]):
                body["sort"].insert(0, CONSTANT_SORT)
            pages = list(search_pages(engine, search, body))
            has_difference = any(find_difference(actual, expected) for _, actual, expected in pages)
            if has_difference and has_rounding_tie(engine, search, body["query"], DOCUMENT_COUNT):
                pages = search_pages(engine, search, add_score_rounding(body))
            yield from pages


if __name__ == "__main__":
    sys.exit(
        report_differences(build_argument_parser(__doc__).parse_args(), run_differential_test, REQUESTS_PER_CATALOGUE)
    )
