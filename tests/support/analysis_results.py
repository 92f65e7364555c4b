"""Comparable results of `_analyze` and of searches, from OpenSearch's JSON and from an `Engine`."""

import html

from alphafuse.common.errors import InvalidRequest
from alphafuse.service.migration.comparison import find_difference

MAX_HITS = 100


def run_request(engine, body):
    """Return the result of an `_analyze` body, which has a `text`, or of a search body. An error is its message."""
    try:
        if "text" in body:
            tokens = engine.analyze(None, **body)
            return [
                [token.token, token.position, token.start_offset, token.end_offset, token.position_length]
                for token in tokens
            ]
        response = engine.search("differential", {"size": MAX_HITS, "_source": False} | body)
    except InvalidRequest as error:
        return str(error)
    hits = {
        hit.id: _build_hit(hit.score, hit.highlight, hit.source if body.get("_source") else None)
        for hit in response.hits
    }
    return {"hits": hits, "buckets": (response.aggregations or {}).get("brands", {}).get("buckets")}


def convert_opensearch_response(response):
    if "tokens" in response:
        keys = "token", "position", "start_offset", "end_offset"
        return [[*map(token.get, keys), token.get("positionLength", 1)] for token in response["tokens"]]
    hits = {
        hit["_id"]: _build_hit(hit["_score"], hit.get("highlight"), hit.get("_source"))
        for hit in response["hits"]["hits"]
    }
    return {"hits": hits, "buckets": response.get("aggregations", {}).get("brands", {}).get("buckets")}


def find_result_difference(actual, expected):
    return None if isinstance(actual, str) and isinstance(expected, str) else find_difference(actual, expected)


def _build_hit(score, highlight, source):
    """The engines escape differently, and OpenSearch trims fragments and has adjacent and empty marks."""
    fragments = {
        name: [html.unescape(text).strip().replace("<em></em>", "").replace("</em><em>", "") for text in texts]
        for name, texts in (highlight or {}).items()
    }
    marked = {name: [text for text in texts if "<em>" in text] for name, texts in fragments.items()}
    return [float(score), {name: texts for name, texts in marked.items() if texts}, source]
