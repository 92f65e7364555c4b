"""tantivy: one segment, English stop words and stemming, and no count, so that it can skip blocks."""

from pathlib import Path

import tantivy
from tantivy import Filter, Occur, Query

from ..catalogues import Catalogue, get_or_build_directory
from ..request_bodies import PAGE_SIZE

_ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.stopword("english"))
    .filter(Filter.stemmer("english"))
    .build()
)


class Tantivy:
    def __init__(self, catalogue: Catalogue) -> None:
        index = tantivy.Index.open(
            str(
                get_or_build_directory(
                    catalogue.directory / "tantivy", lambda directory: _build_index(directory, catalogue)
                )
            )
        )
        self._schema, self._searcher = index.schema, index.searcher()

    def search(self, text: str) -> list[int]:
        """In a single segment written by one thread, a document's number is its row."""
        terms = [Query.term_query(self._schema, "title", term, "freq") for term in _ANALYZER.analyze(text)]
        query = Query.boolean_query([(Occur.Should, term) for term in terms])
        return [address.doc for _, address in self._searcher.search(query, PAGE_SIZE, count=False).hits]


def _build_index(directory: Path, catalogue: Catalogue) -> None:
    schema = tantivy.SchemaBuilder().add_text_field("title", tokenizer_name="english", index_option="freq").build()
    index = tantivy.Index(schema, str(directory))
    index.register_tokenizer("english", _ANALYZER)
    writer = index.writer(heap_size=1_000_000_000, num_threads=1)
    for document in catalogue.iter_documents():
        writer.add_document(tantivy.Document(title=document["title"]))
    writer.commit()
    writer.wait_merging_threads()
