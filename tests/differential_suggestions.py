"""Sends random suggesters, prefix queries and field requests to a live OpenSearch and to alphafuse.

python tests/differential_suggestions.py URL [--requests 1500] [--seed N] [--record FILE]

`--record` saves one small catalogue with OpenSearch's answers, which tests/search/test_suggesters.py replays.
"""

import json
import random
import sys
import tempfile
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from support.differential import build_argument_parser, report_differences
from support.opensearch import OpenSearchError, create_multi_segment_index, create_opensearch_index
from support.suggestion_generator import (
    SuggestionGenerator,
    generate_suggestion_catalogue,
    get_comparable_fields,
    search_alphafuse,
)

from alphafuse.engine.engine import Engine

DOCUMENT_COUNT, RECORDED_DOCUMENT_COUNT = 150, 30
REQUESTS_PER_CATALOGUE = 250


def search_opensearch(search, body):
    try:
        return get_comparable_fields(search(body))
    except OpenSearchError:
        return "refused"


def sort_tied_phrases(body, result):
    """A known difference: phrases with equal reported scores are ordered by rounding errors."""
    for name, entries in ((isinstance(result, dict) and result.get("suggest")) or {}).items():
        for entry in entries if "phrase" in body["suggest"].get(name, ()) else ():
            ties = groupby(entry["options"], itemgetter("score"))
            entry["options"] = [option for _, group in ties for option in sorted(group, key=itemgetter("text"))]
    return result


def run_differential_test(url, seed, request_count):
    """Yield (request, alphafuse's result, OpenSearch's result). With an odd `seed`, alphafuse has three shards."""
    rng = random.Random(seed)
    definition, documents = generate_suggestion_catalogue(rng, DOCUMENT_COUNT)
    sharded = definition | {"settings": definition["settings"] | {"number_of_shards": 1 + seed % 2 * 2}}
    with (
        create_opensearch_index(url, definition, documents) as search,
        tempfile.TemporaryDirectory() as directory,
        Engine(directory) as engine,
        create_multi_segment_index(engine, "differential", sharded, documents, rng),
    ):
        generator = SuggestionGenerator(rng, documents)
        for _ in range(request_count):
            body = generator.generate_request()
            results = search_alphafuse(engine, "differential", body), search_opensearch(search, body)
            yield body, *(sort_tied_phrases(body, result) for result in results)


def record_answers(url, seed, request_count, path):
    """The first line has the definition and the documents, and each other line a request and its answer."""
    rng = random.Random(seed)
    definition, documents = generate_suggestion_catalogue(rng, RECORDED_DOCUMENT_COUNT)
    bodies = [SuggestionGenerator(rng, documents).generate_request() for _ in range(request_count)]
    with create_opensearch_index(url, definition, documents) as search:
        rows = [[definition, documents], *([body, search_opensearch(search, body)] for body in bodies)]
    path.write_text("".join(f"{json.dumps(row, ensure_ascii=False, separators=(',', ':'))}\n" for row in rows))


def main():
    parser = build_argument_parser(__doc__)
    parser.add_argument("--record", type=Path)
    parser.set_defaults(requests=1500)
    options = parser.parse_args()
    if options.record:
        return record_answers(options.url, options.seed, options.requests, options.record)
    return report_differences(options, run_differential_test, REQUESTS_PER_CATALOGUE)


if __name__ == "__main__":
    sys.exit(main())
