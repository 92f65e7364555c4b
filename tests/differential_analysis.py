"""Compares random custom analyzers and mappings with a live OpenSearch: tokens, hits, scores and highlights.

python tests/differential_analysis.py URL [--requests 2000] [--seed N] [--record FILE]
"""

import json
import random
import re
import sys
import tempfile
from functools import partial
from itertools import permutations
from pathlib import Path

from opensearchpy import OpenSearch, RequestError
from support import analysis_generator as generator
from support.analysis_results import MAX_HITS, convert_opensearch_response, run_request
from support.differential import build_argument_parser, report_differences, sort_by_opensearch_order
from support.opensearch import OpenSearchError, create_multi_segment_index, create_opensearch_index

from alphafuse.engine.engine import Engine

DOCUMENT_COUNT = 40
REQUESTS_PER_CATALOGUE = 50


def run_opensearch_request(client, index_name, search, body):
    try:
        if "text" in body:
            return convert_opensearch_response(client.indices.analyze(index=index_name, body=body))
        return convert_opensearch_response(search({"size": MAX_HITS, "_source": False} | body))
    except (OpenSearchError, RequestError) as error:
        return str(error)


def split_marks(fragment):
    """Return the text of a highlight without its tags, and the offsets of the marked characters."""
    text, marked_offsets = "", set()
    for part_index, part in enumerate(re.split("</?em>", fragment)):
        marked_offsets.update(range(len(text), len(text) + len(part)) if part_index % 2 else ())
        text += part
    return text, marked_offsets


def restore_truncated_marks(analyze, actual, expected):
    """Lucene ends a mark with the last of its overlapping tokens, so one that lies inside another truncates it.

    Only in a text with such a token, `expected` gets the marks of `actual`, provided that they cover its own.
    """
    for doc_id in actual["hits"].keys() & expected["hits"].keys():
        actual_fields, expected_fields = actual["hits"][doc_id][1], expected["hits"][doc_id][1]
        for field in actual_fields.keys() & expected_fields.keys():
            for index, pair in enumerate(zip(actual_fields[field], expected_fields[field], strict=False)):
                (text, actual_offsets), (expected_text, expected_offsets) = map(split_marks, pair)
                if text == expected_text and actual_offsets > expected_offsets:
                    tokens = analyze(body={"field": field, "text": text})["tokens"]
                    spans = {(token["start_offset"], token["end_offset"]) for token in tokens}
                    if any(outer[0] < inner[0] and inner[1] < outer[1] for outer, inner in permutations(spans, 2)):
                        expected_fields[field][index] = pair[0]


def run_differential_test(recordings, url, seed, request_count):
    """Yield (request, alphafuse's result, OpenSearch's result), and append OpenSearch's to `recordings`."""
    rng, client = random.Random(seed), OpenSearch(url)
    with tempfile.TemporaryDirectory() as directory, Engine(directory) as engine:
        definition = generator.generate_definition(
            rng, lambda chain: run_request(engine, chain | {"text": ""}) in ([], [["", 0, 0, 0, 1]])
        )
        documents = [generator.generate_document(rng, str(doc_index)) for doc_index in range(DOCUMENT_COUNT)]
        # Lucene rejects a document whose token offsets decrease, which some chains cause.
        with create_opensearch_index(url, definition, documents, skips_rejected=True) as search:
            indexed_documents = sort_by_opensearch_order(search, documents)
            recordings.append({"definition": definition, "documents": indexed_documents, "cases": []})
            with create_multi_segment_index(
                engine, "differential", definition, indexed_documents, rng, generator.generate_document
            ):
                for _ in range(request_count):
                    if rng.random() < 0.3:
                        body = generator.generate_chain(rng) | {"text": generator.generate_text(rng)}
                    else:
                        body = generator.generate_search(rng, documents)
                    expected = run_opensearch_request(client, search.index_name, search, body)
                    if "maxClauseCount" in str(expected):  # alphafuse's limit is higher
                        continue
                    actual = run_request(engine, body)
                    if isinstance(actual, dict) and isinstance(expected, dict):
                        restore_truncated_marks(
                            partial(client.indices.analyze, index=search.index_name), actual, expected
                        )
                    recordings[-1]["cases"].append([body, expected])
                    yield body, actual, expected


def main():
    parser = build_argument_parser(__doc__)
    parser.add_argument("--record", type=Path, help="write the catalogues and OpenSearch's results as JSON lines")
    parser.set_defaults(requests=2000)
    options, recordings = parser.parse_args(), []
    status = report_differences(options, partial(run_differential_test, recordings), REQUESTS_PER_CATALOGUE)
    if options.record:
        options.record.write_text("".join(json.dumps(recording, ensure_ascii=False) + "\n" for recording in recordings))
    return status


if __name__ == "__main__":
    sys.exit(main())
