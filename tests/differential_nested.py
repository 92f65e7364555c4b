"""Sends random searches over nested objects to a live OpenSearch and to alphafuse, and prints every difference.

python tests/differential_nested.py URL [--requests 5000] [--seed N] [--record FILE]

--record writes the first catalogue, its requests and OpenSearch's responses, which the default tests replay.
"""

import json
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

from support.differential import (
    add_score_rounding,
    build_argument_parser,
    has_rounding_tie,
    report_differences,
    search_alphafuse,
    search_opensearch,
    sort_by_opensearch_order,
)
from support.nested_generator import NestedGenerator, build_definition, generate_product
from support.opensearch import create_multi_segment_index, create_opensearch_index

from alphafuse.engine.engine import Engine
from alphafuse.service.migration.comparison import find_difference

DOCUMENT_COUNT = 40
REQUESTS_PER_CATALOGUE = 250


def run_differential_test(options, url, seed, request_count):
    """Yield (request, alphafuse's result, OpenSearch's result)."""
    rng, definition = random.Random(seed), build_definition()
    documents = [generate_product(rng, str(doc_index)) for doc_index in range(DOCUMENT_COUNT)]
    with (
        create_opensearch_index(url, definition, documents) as search,
        tempfile.TemporaryDirectory() as directory,
        Engine(directory) as engine,
    ):
        documents = sort_by_opensearch_order(search, documents)
        generator, records = NestedGenerator(rng), [documents]
        with create_multi_segment_index(engine, "differential", definition, documents, rng, generate_product):
            for _ in range(request_count):
                body = generator.generate_body()
                actual, expected = search_alphafuse(engine, body)[0], search_opensearch(search, body)[0]
                is_different = type(actual) is type(expected) is dict and find_difference(actual, expected)
                if is_different and has_rounding_tie(engine, search, body["query"], DOCUMENT_COUNT):
                    body = add_score_rounding(body)
                    actual, expected = search_alphafuse(engine, body)[0], search_opensearch(search, body)[0]
                records.append([body, expected])
                yield body, actual, expected
    if options.record and seed == options.seed:
        lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) for record in records)
        options.record.write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    parser = build_argument_parser(__doc__)
    parser.add_argument("--record", type=Path)
    arguments = parser.parse_args()
    sys.exit(report_differences(arguments, partial(run_differential_test, arguments), REQUESTS_PER_CATALOGUE))
