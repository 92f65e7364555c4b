"""Parsers for the `knn` query, in OpenSearch's and in Elasticsearch's form."""

from functools import partial
from typing import Any

from ..queries import Knn, Query
from .objects import NodeParser, Parser, get_single_entry, make_single_key_parser, parse_at_path, require_object
from .values import parse_integer, parse_vector


def make_knn_parser(parse_filters: Parser[tuple[Query, ...]]) -> Parser[Knn]:
    opensearch_parser = NodeParser(
        Knn,
        excluded=["field", "num_candidates"],
        attribute_by_key={"method_parameters": "num_candidates"},
        vector=parse_vector,
        filter=parse_filters,
        method_parameters=make_single_key_parser("ef_search", parse_integer),
    )
    elasticsearch_parser = NodeParser(
        Knn,
        excluded=["vector"],
        attribute_by_key={"query_vector": "vector"},
        query_vector=parse_vector,
        filter=parse_filters,
    )

    def parse_knn(body: Any) -> Knn:
        if isinstance(require_object(body).get("field"), str):
            return elasticsearch_parser(body)
        field, options = get_single_entry(body, "field")
        return parse_at_path(field, partial(opensearch_parser, field=field), options)

    return parse_knn
