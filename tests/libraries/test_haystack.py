import pytest
from haystack import Document
from haystack.document_stores.errors import DuplicateDocumentError
from haystack.document_stores.types import DuplicatePolicy
from haystack_integrations.components.retrievers.opensearch import OpenSearchBM25Retriever, OpenSearchEmbeddingRetriever
from haystack_integrations.document_stores.opensearch import OpenSearchDocumentStore

DOCUMENTS = [
    Document(id="fan", content="quiet fan", embedding=[0.0, 2.0], meta={"room": "hall", "price": 30}),
    Document(id="lamp", content="desk lamp", embedding=[1.0, 2.0], meta={"room": "hall", "price": 20}),
    Document(id="hose", content="garden hose", embedding=[3.0, 2.0], meta={"room": "shed", "price": 10}),
    Document(id="note", content="a fan without a vector", meta={"room": "shed"}),
]
IN_SHED = {"field": "meta.room", "operator": "==", "value": "shed"}


def test_the_store_creates_loads_searches_and_deletes(url):
    store = OpenSearchDocumentStore(hosts=url, index="haystack", embedding_dim=2)
    assert store.write_documents(DOCUMENTS) == store.count_documents() == 4
    with pytest.raises(DuplicateDocumentError):
        store.write_documents(DOCUMENTS[:1], DuplicatePolicy.FAIL)
    assert store.write_documents(DOCUMENTS[:1], DuplicatePolicy.OVERWRITE) == 1

    def retrieve_scores(**options):
        documents = OpenSearchEmbeddingRetriever(document_store=store).run([0.0, 2.0], **options)["documents"]
        return {document.id: document.score for document in documents}

    assert retrieve_scores(top_k=2) == pytest.approx({"fan": 1, "lamp": 1 / 2})
    assert retrieve_scores(filters=IN_SHED) == pytest.approx({"hose": 1 / 10})
    matches = OpenSearchBM25Retriever(document_store=store).run("fan")["documents"]
    assert [document.id for document in matches] == ["fan", "note"]
    cheap = store.filter_documents({"field": "meta.price", "operator": "<", "value": 25})
    assert {document.id for document in cheap} == {"lamp", "hose"}

    store.delete_documents(["fan"])
    assert store.delete_by_filter(IN_SHED) == 2
    assert list(retrieve_scores()) == ["lamp"]
    for recreate_index in (False, True):
        store.delete_all_documents(recreate_index=recreate_index)
        assert store.count_documents() == 0
        assert store.write_documents(DOCUMENTS) == 4
