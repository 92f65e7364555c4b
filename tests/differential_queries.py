"""Sends random requests to a live OpenSearch and to alphafuse, and prints every difference.

python tests/differential_queries.py URL [--requests 5000] [--seed N]
"""

import json
import random
import sys
import tempfile
from collections import Counter

from support.differential import build_argument_parser
from support.opensearch import OpenSearchError, create_multi_segment_index, create_opensearch_index, generate_catalogue
from support.query_generator import QueryGenerator

from alphafuse.common.errors import InvalidRequest
from alphafuse.engine.engine import Engine
from alphafuse.retrievers.matches import MAX_SCORE

DOCUMENT_COUNT = 150
REQUESTS_PER_CATALOGUE = 250


def search_opensearch(search, body):
    """Return each match's score by id, or the error message if the request is rejected."""
    try:
        hits = search(body | {"size": DOCUMENT_COUNT, "_source": False})["hits"]["hits"]
    except OpenSearchError as error:
        return json.dumps(error.args[0]["error"], ensure_ascii=False)
    return {hit["_id"]: min(float(hit["_score"]), MAX_SCORE) for hit in hits}


def search_alphafuse(engine, body):
    try:
        hits = engine.search("differential", body | {"size": DOCUMENT_COUNT, "_source": False}).hits
    except InvalidRequest as error:
        return str(error)
    return {hit.id: hit.score for hit in hits}


def find_difference(actual, expected):
    """Return None if both engines reject the request, or both return the same documents and scores."""
    if isinstance(actual, str) or isinstance(expected, str):
        return None if type(actual) is type(expected) else f"actual {actual!s:.300}; expected {expected!s:.300}"
    for doc_id in sorted(actual.keys() | expected.keys()):
        actual_score, expected_score = actual.get(doc_id), expected.get(doc_id)
        if (
            actual_score is None
            or expected_score is None
            or abs(actual_score - expected_score) > 1e-5 * abs(expected_score) + 1e-7
        ):
            counts = f"{len(actual)} matches, expected {len(expected)}"
            return f"document {doc_id}: score {actual_score}, expected {expected_score}; {counts}"
    return None


def has_infinite_score(engine, value):
    """Whether a `function_score` within `value` gives some document the score that OpenSearch holds as infinity."""
    if isinstance(value, dict):
        scores = search_alphafuse(engine, {"query": value}) if "function_score" in value else {}
        return (isinstance(scores, dict) and MAX_SCORE in scores.values()) or has_infinite_score(
            engine, [*value.values()]
        )
    return isinstance(value, list) and any(has_infinite_score(engine, item) for item in value)


def find_refused_clause(engine, value, message):
    """Return the innermost clause within `value` that alphafuse refuses with `message`, or None."""
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if clause := next(filter(None, (find_refused_clause(engine, child, message) for child in children)), None):
        return clause
    return value if isinstance(value, dict) and search_alphafuse(engine, {"query": value}) == message else None


def run_differential_test(url, seed, request_count):
    """Yield (request, alphafuse's result, OpenSearch's result) for random requests on one random catalogue."""
    rng = random.Random(seed)
    definition, documents = generate_catalogue(rng, DOCUMENT_COUNT)
    with (
        create_opensearch_index(url, definition, documents) as search,
        tempfile.TemporaryDirectory() as directory,
        Engine(directory) as engine,
        create_multi_segment_index(engine, "differential", definition, documents, rng),
    ):
        queries = QueryGenerator(rng, documents)
        for _ in range(request_count):
            body = queries.generate_request()
            actual, expected = search_alphafuse(engine, body), search_opensearch(search, body)
            # A known difference: OpenSearch skips the validation of a branch that cannot match. It must refuse the
            # invalid clause on its own.
            is_refused_only_here = isinstance(actual, str) and not isinstance(expected, str)
            if is_refused_only_here and (clause := find_refused_clause(engine, body, actual)):
                expected = search_opensearch(search, {"query": clause})
            # A known difference: infinity times 0 is NaN, but alphafuse has clamped the first to MAX_SCORE.
            if not (
                isinstance(expected, str) and "invalid score: NaN" in expected and has_infinite_score(engine, body)
            ):
                yield body, actual, expected


def main():
    options = build_argument_parser(__doc__).parse_args()
    outcomes = Counter()
    for seed, completed_count in enumerate(range(0, options.requests, REQUESTS_PER_CATALOGUE), options.seed):
        for body, actual, expected in run_differential_test(
            options.url, seed, min(REQUESTS_PER_CATALOGUE, options.requests - completed_count)
        ):
            if mismatch := find_difference(actual, expected):
                print(f"seed {seed}: {json.dumps(body, ensure_ascii=False)}\n    {mismatch}", flush=True)
            outcome = "both refused" if isinstance(actual, str) else "same hits" if actual else "no hits on either side"
            outcomes["different" if mismatch else outcome] += 1
    print(f"{options.requests} requests from seed {options.seed}: {dict(outcomes)}")
    return 1 if outcomes["different"] else 0


if __name__ == "__main__":
    sys.exit(main())
