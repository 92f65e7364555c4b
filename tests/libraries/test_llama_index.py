import pytest
from llama_index.core import MockEmbedding, StorageContext, VectorStoreIndex
from llama_index.core.schema import NodeRelationship, RelatedNodeInfo, TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, VectorStoreQuery
from llama_index.vector_stores.opensearch import OpensearchVectorClient, OpensearchVectorStore


def test_the_store_creates_loads_searches_and_deletes(url):
    store = OpensearchVectorStore(OpensearchVectorClient(url, "llama", 2))
    nodes = [
        TextNode(
            id_=text,
            text=text,
            embedding=[0.5 + row, 0.5],
            metadata={"room": room},
            relationships={NodeRelationship.SOURCE: RelatedNodeInfo(node_id=f"{room} manual")},
        )
        for row, (text, room) in enumerate([("fan", "hall"), ("lamp", "hall"), ("hose", "shed"), ("rake", "shed")])
    ]
    context = StorageContext.from_defaults(vector_store=store)
    index = VectorStoreIndex(nodes, storage_context=context, embed_model=MockEmbedding(embed_dim=2))

    def retrieve_scores(**options):
        return {result.text: result.score for result in index.as_retriever(**options).retrieve("anything")}

    assert retrieve_scores(similarity_top_k=2) == pytest.approx({"fan": 1, "lamp": 1 / 2})
    in_shed = MetadataFilters(filters=[MetadataFilter(key="room", value="shed")])
    assert retrieve_scores(filters=in_shed) == pytest.approx({"hose": 1 / 5, "rake": 1 / 10})
    assert store.query(VectorStoreQuery(query_str="rake", mode="text_search")).ids == ["rake"]

    store.delete("hall manual")
    store.delete_nodes(["hose"])
    assert list(retrieve_scores()) == ["rake"]
    store.clear()
    assert retrieve_scores() == {}
