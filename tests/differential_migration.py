"""Runs real applications' index definitions and search bodies on alphafuse and on a live OpenSearch.

Each line of the file has `project`, `kind` (`definition` or `search`), `name` and `body`. A search belongs to the
definition of its project. Each index is also built on three shards and copied from OpenSearch, and each search also
runs under `hybrid`.
"""

import argparse
import copy
import json
import random
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from opensearchpy import TransportError
from support.grpc_server import start_test_server
from support.opensearch import OpenSearchError, create_opensearch_index
from support.shop_documents import DocumentGenerator

from alphafuse import Client, Engine
from alphafuse.common import InvalidRequest
from alphafuse.index.schema.definition import merge_settings, nest_effective_settings
from alphafuse.query.parsing import parse_request
from alphafuse.service.migration.checking import check_definition, check_search
from alphafuse.service.migration.comparison import compare_responses
from alphafuse.service.migration.copying import check_source_is_complete, copy_index
from alphafuse.service.migration.replay import search_as_json
from alphafuse.service.migration.source import SourceIndex

DOCUMENT_COUNT = 150
SHARD_COUNT = 3
VECTOR_DIMENSIONS = 4
# For a project without a definition: strings are keywords that have a text sub-field, apart from the searched `title`.
STRING_MAPPING = {"type": "keyword", "fields": {"text": {"type": "text"}}, "use_similarity": True}
DEFAULT_DEFINITION = {
    "mappings": {
        "properties": {"title": {"type": "text"}},
        "dynamic_templates": [{"keywords": {"match_mapping_type": "string", "mapping": STRING_MAPPING}}],
    }
}


class ProjectTest:
    def __init__(self, url, engine, client, directory, counts):
        self.url, self.engine, self.client, self.directory, self.counts = url, engine, client, directory, counts

    def run_project(self, project, rows, rng):
        definitions = [row["body"] for row in rows if row["kind"] == "definition"]
        unsupported, remainder = check_definition([*definitions, DEFAULT_DEFINITION][0])
        definition = remainder if unsupported else [*definitions, DEFAULT_DEFINITION][0]
        if definitions:
            self.report(project, "definitions refused" if unsupported else "definitions loaded", unsupported)
        searches = []
        for row in rows:
            if row["kind"] == "search" and (refused_keys := check_search(row["body"])):
                self.report(f"{project}: {row['name']}", "searches refused", refused_keys)
            elif row["kind"] == "search":
                searches.append(row)
        generator = DocumentGenerator(definition, [row["body"] for row in searches], rng)
        documents = [generator.generate_document(str(doc_id)) for doc_id in range(DOCUMENT_COUNT)]
        self.create_indexes(project, definition, documents, generator.schema.vector_field, rng)
        with ExitStack() as stack:
            names = [project, f"{project}-shards"]
            try:
                oracle = stack.enter_context(
                    create_opensearch_index(self.url, remove_plugin_features(definition, generator.schema), documents)
                )
                names += [] if generator.schema.vector_field else self.copy_from_opensearch(oracle.index_name)
            except TransportError as error:
                print(f"{project}: OpenSearch refuses the definition: {error}")
                oracle = None
            for row in searches:
                label = f"{project}: {row['name']}" + (" (without the definition's refused keys)" * bool(unsupported))
                self.report(label, *self.compare_search(names, row["body"], oracle))

    def create_indexes(self, project, definition, documents, vector_field, rng):
        self.engine.create_index(project, definition | {"embedding": False})
        self.engine.upsert(project, documents)
        settings = merge_settings(definition.get("settings", {}), {"number_of_shards": SHARD_COUNT})
        definition = definition | {"aliases": {}, "settings": settings}
        self.engine.create_index(f"{project}-shards", definition | {"embedding": False})
        self.engine.upsert(f"{project}-shards", documents)
        if vector_field is None:
            embedding = {"dimensions": VECTOR_DIMENSIONS}
            vectors = [[rng.gauss(1, 1) for _ in range(VECTOR_DIMENSIONS)] for _ in documents]
            self.engine.create_index(f"{project}-hybrid", definition | {"embedding": embedding})
            pairs = zip(documents, vectors, strict=True)
            self.engine.upsert(f"{project}-hybrid", [document | {"_vector": vector} for document, vector in pairs])

    def copy_from_opensearch(self, name):
        source = SourceIndex(f"{self.url}/{name}")
        try:
            check_source_is_complete(source)
        except InvalidRequest:
            return []
        copy_index(source, self.client, name, source.definition | {"embedding": False}, self.directory)
        self.counts["indexes copied"] += 1
        return [name]

    def compare_search(self, names, body, oracle):
        """Return an outcome and its details, for the engine and typed gRPC, on the index and on its copy."""
        request = parse_request(body)
        try:
            responses = [
                search_as_json(target, name, request) for name in names for target in (self.engine, self.client)
            ]
        except InvalidRequest as error:
            responses, error_message = [], str(error)
        try:
            expected = oracle and oracle(escape_highlights(body) | {"track_total_hits": True})
        except OpenSearchError as error:
            expected = None
            print(f"    OpenSearch refuses the next search: {error.args[0]['error']['root_cause'][0]['reason']}")
            if not responses:
                return "searches refused by both", [error_message]
        if not responses:
            return "searches refused", [error_message]
        differences = [
            text for actual in responses for text in compare_responses(request, actual, expected or responses[0])
        ]
        if differences := list(dict.fromkeys([*differences, *self.check_under_hybrid(names[0], body)])):
            return "searches different", differences
        total = f"{responses[0]['hits']['total']['value']} matches"
        return "searches same as OpenSearch" if expected else "searches run without OpenSearch", [total]

    def check_under_hybrid(self, project, body):
        """With the query as its lexical retriever and alpha 0, a hybrid search must have the query's matches."""
        if f"{project}-hybrid" not in self.engine.index_manager.list_index_names():
            return []
        hybrid = {
            "lexical": body.get("query", {"match_all": {}}),
            "vector": [1] * VECTOR_DIMENSIONS,
            "min_relevance": 0,
            "depth": DOCUMENT_COUNT,
        }
        try:
            lexical_response, _ = [
                self.client.search(f"{project}-hybrid", body | {"query": {"hybrid": hybrid | {"alpha": alpha}}})
                for alpha in (0, 0.5)
            ]
        except InvalidRequest as error:
            # Unlike a plain search, a hybrid one refuses a field that no document has.
            return [] if "unknown field" in str(error) else [f"under hybrid: {error}"]
        expected_total = self.engine.search(project, body | {"query": hybrid["lexical"]}).total
        return [f"under hybrid: {lexical_response.total} matches"] if lexical_response.total != expected_total else []

    def report(self, label, outcome, details):
        self.counts[outcome] += 1
        print(f"{label}: {outcome.partition(' ')[2]}", *details, sep="\n    ", flush=True)


def remove_plugin_features(definition, schema):
    """The server has no k-NN or phonetic plugin, but can still run the searches that need neither."""
    definition = copy.deepcopy(definition)
    for options in definition.get("settings", {}).get("analysis", {}).get("filter", {}).values():
        if options["type"] == "phonetic":
            options.clear()
            options["type"] = "lowercase"
    if schema.vector_field is None:
        return definition
    properties = definition["mappings"]["properties"] | {schema.vector_field.name: {"type": "object", "enabled": False}}
    return {
        "settings": nest_effective_settings(definition.get("settings", {})),
        "mappings": definition["mappings"] | {"properties": properties},
    }


def escape_highlights(body):
    """alphafuse always escapes HTML in highlights."""
    return body | {"highlight": body["highlight"] | {"encoder": "html"}} if "highlight" in body else body


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("file", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options, counts = parser.parse_args(), Counter()
    rows = [json.loads(line) for line in options.file.read_text("utf-8").splitlines()]
    with (
        tempfile.TemporaryDirectory() as directory,
        Engine(directory) as engine,
        start_test_server(engine) as address,
        Client(address) as client,
    ):
        test = ProjectTest(options.url, engine, client, Path(directory), counts)
        for project in dict.fromkeys(row["project"] for row in rows):
            test.run_project(project, [row for row in rows if row["project"] == project], random.Random(options.seed))
    print(dict(sorted(counts.items())))
    return 1 if counts["searches different"] else 0


if __name__ == "__main__":
    sys.exit(main())
