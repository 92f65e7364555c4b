"""A hybrid response discloses no word or value that only documents outside the request's filters have."""

import random

import msgspec
import pytest

MAPPINGS = {
    "properties": {
        "title": {"type": "text", "analyzer": "product"},
        "notes": {"type": "text", "analyzer": "product"},
        "tenant": {"type": "keyword"},
        "brand": {"type": "keyword"},
    }
}
TENANT_A, TENANT_B = {"term": {"tenant": "a"}}, {"term": {"tenant": "b"}}
DOCUMENTS = [
    *({"_id": f"a{row}", "tenant": "a", "title": "zorblaxian running lamp", "brand": "Cabel"} for row in range(5)),
    {"_id": "a5", "tenant": "a", "title": "headphnes", "notes": "wirless"},
    *({"_id": f"b{row}", "tenant": "b", "title": "wireless headphones cable", "brand": "Gale"} for row in range(5)),
    {"_id": "b5", "tenant": "b", "title": "run lamp", "brand": "Nimbrook"},
]


def create_index(engine, name, documents, shard_count=1):
    definition = {"mappings": MAPPINGS, "embedding": False, "settings": {"number_of_shards": shard_count}}
    engine.create_index(name, definition)
    engine.upsert(name, documents)


@pytest.fixture(params=[(1, "dfs_query_then_fetch"), (3, "dfs_query_then_fetch"), (3, "query_then_fetch")], ids=str)
def search(engine, request):
    shard_count, search_type = request.param
    create_index(engine, "shop", DOCUMENTS, shard_count)
    return lambda query, **keys: engine.search("shop", {"query": query, "search_type": search_type, **keys})


def build_hybrid(text, **keys):
    return {"hybrid": {"text": text, "fields": ["title"], **keys}}


def test_a_correction_comes_only_from_documents_that_pass_the_filters(engine, search):
    hybrid = build_hybrid("zorblaxien")
    assert search(build_hybrid("zorblaxien", filter=TENANT_A)).corrected_text == "zorblaxian"
    for query in (
        build_hybrid("zorblaxien", filter=TENANT_B),
        {"bool": {"must": hybrid, "filter": TENANT_B}},
        {"bool": {"must": hybrid, "must_not": TENANT_A}},
        {"bool": {"must": hybrid, "should": TENANT_B, "minimum_should_match": 1}},
        {"function_score": {"query": {"bool": {"must": hybrid, "filter": TENANT_B}}, "weight": 2}},
    ):
        assert search(query).corrected_text is None
    curation = {"query": "zorblaxien", "hidden": [f"a{row}" for row in range(5)]}
    engine.save_profile("shop", "main", {"curations": [curation]})
    assert search(hybrid, ranking_profile="main").corrected_text is None


def test_a_word_in_an_excluded_document_does_not_suppress_a_correction(search):
    for typed, expected in {"headphnes": "headphones", "wirless": "wireless", "cabel": "cable"}.items():
        assert search(build_hybrid(typed)).corrected_text is None
        assert search(build_hybrid(typed, filter=TENANT_B)).corrected_text == expected
    assert search(build_hybrid("Cabel", fields=["title", "brand"], filter=TENANT_B)).corrected_text == "cable"


def test_a_prefix_is_completed_only_from_documents_that_pass_the_filters(search):
    assert "b5" in [hit.id for hit in search(build_hybrid("runn", prefix=True)).hits]
    assert search(build_hybrid("runn", prefix=True, filter=TENANT_B)).total == 0


def test_the_alpha_does_not_disclose_an_excluded_brand(engine):
    create_index(engine, "shop", [{**document, "title": "lamp"} for document in DOCUMENTS])
    engine.reindex("shop", {"embedding": {"dimensions": 2}})
    engine.update("shop", [{"_id": "b0", "_vector": [1, 0]}])
    engine.save_profile("shop", "main", {"alpha_by_kind": {"brand": 0.1, "keywords": 0.6}}, default=True)
    alphas = [engine.search("shop", "cabel", vector=[1, 0], filter=tenant).alpha for tenant in (TENANT_A, TENANT_B)]
    assert alphas == [0.1, 0.6]


def test_empty_buckets_list_only_values_that_pass_the_filters(search):
    aggs = {"brands": {"terms": {"field": "brand", "min_doc_count": 0}}}

    def count_brands(query):
        buckets = search(query, aggs=aggs).aggregations["brands"]["buckets"]
        return {bucket["key"]: bucket["doc_count"] for bucket in buckets}

    assert count_brands(build_hybrid("lamp", filter=TENANT_B)) == {"Nimbrook": 1, "Gale": 0}
    assert count_brands({"bool": {"filter": TENANT_B}}) == {"Gale": 5, "Nimbrook": 1, "Cabel": 0}  # as Elasticsearch


@pytest.mark.parametrize(
    "keys",
    [
        {"text": "lamp zorb", "prefix": True},
        {"text": "lamp", "lexical": {"match": {"title": {"query": "lamp zorblaxien", "fuzziness": 2}}}},
        {"like": "a0"},
        {"text": "lamp"},
    ],
    ids=["prefix", "fuzzy", "like", "pins"],
)
def test_explanations_highlights_and_pins_show_nothing_of_excluded_documents(engine, search, keys):
    engine.save_profile("shop", "main", {"curations": [{"query": "lamp", "pinned": ["a0"]}]}, default=True)
    response = search({"hybrid": {**keys, "filter": TENANT_B}}, explain=True, highlight={"fields": {"title": {}}})
    assert [hit.id for hit in response.hits] == ["b5"]
    assert b"zorblaxian" not in msgspec.msgpack.encode(response, enc_hook=float)


@pytest.mark.parametrize("shard_count", [1, 3])
def test_a_filtered_search_corrects_and_matches_like_an_index_of_only_those_documents(engine, shard_count):
    rng = random.Random(7)
    stems = ["".join(rng.choices("bdklo", k=rng.randint(4, 6))) for _ in range(40)]
    words = [stem + ending for stem in stems for ending in ("", "s", "ing")]
    documents = [
        {"_id": str(row), "tenant": rng.choice("aab"), "title": " ".join(rng.sample(words, 3))}
        | {rng.choice(["notes", "brand"]): rng.choice(words) + rng.choice("bdklo")}
        for row in range(300)
    ]
    create_index(engine, "shared", documents[:150], shard_count)
    engine.upsert("shared", documents[150:])
    engine.delete("shared", [document["_id"] for document in documents[:40]])
    create_index(engine, "dedicated", [document for document in documents[40:] if document["tenant"] == "b"])
    correction_count = 0
    for _ in range(200):
        word, position = rng.choice(words), rng.randrange(7)
        typo = word[:position] + rng.choice(["", " ", *"bdklo"]) + word[position + rng.randrange(2) :]
        text = f"{typo} {rng.choice(words)[: rng.randint(2, 9)]}"
        query = build_hybrid(text, prefix=rng.random() < 0.5, min_lexical=0, min_relevance=0, filter=TENANT_B)
        shared, dedicated = (engine.search(name, {"query": query, "size": 0}) for name in ("shared", "dedicated"))
        assert (shared.corrected_text, shared.total) == (dedicated.corrected_text, dedicated.total)
        correction_count += shared.corrected_text is not None
    assert correction_count > 20
