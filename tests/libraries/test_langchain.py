import numpy as np
import pytest
from langchain_community.vectorstores import OpenSearchVectorSearch
from langchain_core.embeddings import DeterministicFakeEmbedding

EMBEDDING = DeterministicFakeEmbedding(size=32)  # its vectors are not of unit length
TEXTS = ["quiet fan", "garden hose", "desk lamp", "steel kettle", "camping tent"]
SCORES = {
    "l2": lambda query, vector: 1 / (1 + np.square(query - vector).sum()),
    "cosinesimil": lambda query, vector: (1 + query @ vector / np.linalg.norm(query) / np.linalg.norm(vector)) / 2,
    "innerproduct": lambda query, vector: 1 + dot if (dot := query @ vector) >= 0 else 1 / (1 - dot),
}


@pytest.mark.parametrize("space", SCORES)
def test_the_store_creates_loads_searches_and_deletes(url, space):
    store = OpenSearchVectorSearch.from_texts(
        TEXTS,
        EMBEDDING,
        metadatas=[{"page": page} for page in range(len(TEXTS))],
        ids=TEXTS,
        opensearch_url=url,
        index_name=f"langchain-{space}",
        engine="faiss",
        space_type=space,
    )
    query = np.array(EMBEDDING.embed_query("fan"))
    scores = {text: SCORES[space](query, np.array(EMBEDDING.embed_query(text))) for text in TEXTS}
    expected = sorted(scores, key=scores.get, reverse=True)[:3]
    for options in ({}, {"search_type": "script_scoring", "space_type": space}):
        results = store.similarity_search_with_score("fan", k=3, **options)
        assert [document.page_content for document, _ in results] == expected
        assert [score for _, score in results] == pytest.approx([scores[text] for text in expected], rel=1e-5)

    later_pages = {"range": {"metadata.page": {"gte": 3}}}
    for options in (
        {"efficient_filter": later_pages},
        {"boolean_filter": later_pages, "k": 5},
        {"search_type": "painless_scripting", "pre_filter": later_pages},
        {"search_type": "painless_scripting", "pre_filter": later_pages, "space_type": "cosineSimilarity"},
    ):
        assert {document.id for document in store.similarity_search("fan", **options)} == set(TEXTS[3:])
    assert len(store.max_marginal_relevance_search("fan", k=2, fetch_k=4)) == 2

    assert store.similarity_search("desk lamp", k=1)[0].metadata == {"page": 2}
    assert store.delete(["desk lamp", "unknown"])
    assert "desk lamp" not in [document.id for document in store.similarity_search("desk lamp", k=5)]
    assert store.delete_index()
    assert not store.index_exists()
