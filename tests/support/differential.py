"""The command line and the response comparison of the differential tests."""

import argparse
import json
import secrets
from collections import Counter
from itertools import permutations

import orjson

from alphafuse.common.errors import InvalidRequest
from alphafuse.query.parsing import parse_request
from alphafuse.service.http.search import format_search_response
from alphafuse.service.migration.comparison import find_difference
from support.opensearch import OpenSearchError


def build_argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("url")
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    return parser


def report_differences(options, run_differential_test, requests_per_catalogue):
    """Print each difference, and return the exit status. A result is a response, or an error message."""
    outcomes = Counter()
    for seed, completed_count in enumerate(range(0, options.requests, requests_per_catalogue), options.seed):
        for body, actual, expected in run_differential_test(
            options.url, seed, min(requests_per_catalogue, options.requests - completed_count)
        ):
            if isinstance(actual, str) and isinstance(expected, str):
                outcomes["both refused"] += 1
            elif mismatch := find_difference(actual, expected):
                print(f"seed {seed}: {json.dumps(body, ensure_ascii=False)}\n    {mismatch}", flush=True)
                outcomes["different"] += 1
            else:
                outcomes["same next page" if "search_after" in body else "same"] += 1
    print(f"{options.requests} requests from seed {options.seed}: {dict(outcomes)}")
    return 1 if outcomes["different"] else 0


def normalize_response(response, body):
    """Return the response without the differences listed in docs/storefront.md, and its `search_after` cursor."""
    response = remove_index_names(response)
    hits, sort = response["hits"]["hits"], body.get("sort", [])
    cursor = hits[-1].get("sort") if hits else None
    for hit in hits:
        hit["fields"] = {name: values for name, values in hit.get("fields", {}).items() if values != [None]}
        values = hit.pop("sort", [hit["_score"]] if sort else [])
        hit["values"] = [value for value, sort_field in zip(values, sort, strict=True) if sort_field != "_doc"]
    if sort and "_score" in sort[0] and body.keys() & {"collapse", "search_after"}:
        del response["hits"]["max_score"]
    return response["hits"] | {"aggregations": response.get("aggregations")}, cursor


def remove_index_names(value):
    """Also removes the empty `meta` that OpenSearch adds to an aggregation that it rewrote."""
    if isinstance(value, dict):
        return {key: remove_index_names(item) for key, item in value.items() if key not in ("_index", "meta")}
    return list(map(remove_index_names, value)) if isinstance(value, list) else value


def search_opensearch(search, body):
    try:
        return normalize_response(search(body), body)
    except OpenSearchError as error:
        return json.dumps(error.args[0]["error"], ensure_ascii=False), None


def search_alphafuse(engine, body):
    try:
        response = format_search_response("differential", parse_request(body), engine.search("differential", body))
    except InvalidRequest as error:
        return str(error), None
    return normalize_response(orjson.loads(orjson.dumps(response)), body)


def has_rounding_tie(engine, search, query, document_count):
    """Whether all scores agree within the tolerance, and yet the engines tie or order some two of them differently.

    With b = 1, one occurrence in 3 words and three in 9 have the same BM25 score, but not in Lucene's float32.
    """
    body = {"query": query, "size": document_count, "_source": False}
    actual = {hit.id: hit.score for hit in engine.search("differential", body).hits}
    expected = {hit["_id"]: hit["_score"] for hit in search(body)["hits"]["hits"]}
    return not find_difference(actual, expected) and any(
        (actual[first] > actual[second]) != (expected[first] > expected[second])
        for first, second in permutations(actual, 2)
    )


def add_score_rounding(body):
    script = {"source": "Math.floor(_score * 1000)"}
    return body | {"query": {"script_score": {"query": body["query"], "script": script}}}


def sort_by_opensearch_order(search, documents):
    """Ties are broken by index order, which OpenSearch's merges may have changed."""
    by_id = {document["_id"]: document for document in documents}
    return [by_id[hit["_id"]] for hit in search({"size": len(documents), "sort": "_doc"})["hits"]["hits"]]
