import numpy as np
import pytest
from support.pickling_shards import PicklingShards

from alphafuse.common.errors import InvalidRequest, NotFound
from alphafuse.fusion.rescoring import Relevance
from alphafuse.models.reranker import load_reranker
from alphafuse.query.parsing import parse_request
from alphafuse.search.hybrid import rerank
from alphafuse.search.phases import search

PROPERTIES = {"title": {"type": "text", "analyzer": "product"}, "kind": {"type": "keyword"}}
DEFINITION = {"mappings": {"properties": PROPERTIES}, "embedding": {"dimensions": 2}}
PRODUCTS = {
    "tower": ("quiet tower fan with timer", "air", [1, 0]),
    "desk": ("quiet desk fan with timer", "air", [1, 0.2]),
    "cooler": ("evaporative cooler", "air", [1, 0.1]),
    "scarf": ("football fan scarf, quiet bedroom poster", "sport", [1, 0.3]),
    "silent": ("a silent fan that lets you sleep in your bedroom", "air", [1, 0.9]),
    "hose": ("garden hose", "garden", [0, 1]),
    "egg": ("egg timer", "kitchen", None),
}
DOCUMENTS = [
    {"_id": key, "title": title, "kind": kind} | ({"_vector": vector} if vector else {})
    for key, (title, kind, vector) in PRODUCTS.items()
]
QUERY = {"text": "quiet fan for a bedroom", "vector": [1, 0]}


@pytest.fixture
def search_hits(engine):
    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", DOCUMENTS)
    return lambda query, **options: engine.search("shop", {"query": query, **options}).hits


def get_ids(hits):
    return [hit.id for hit in hits]


def boost_kind(query, kind):
    return {"function_score": {"query": query, "functions": [{"filter": {"term": {"kind": kind}}, "weight": 100}]}}


def test_like_uses_the_documents_vector_and_terms(search_hits):
    assert get_ids(search_hits({"hybrid": {"like": "tower", "alpha": 1}}))[:2] == ["cooler", "desk"]
    lexical = get_ids(search_hits({"hybrid": {"like": "tower", "alpha": 0, "operator": "and"}}))
    assert lexical[0] == "desk" and set(lexical) == {"desk", "scarf", "silent", "egg"}
    assert set(get_ids(search_hits({"hybrid": {"like": "tower"}}))) == PRODUCTS.keys() - {"tower"}
    assert set(get_ids(search_hits({"hybrid": {"like": "egg"}}))) == {"tower", "desk"}


def test_like_with_filters_and_rules(search_hits):
    query = {"hybrid": {"like": "tower", "filter": {"term": {"kind": "air"}}}}
    assert set(get_ids(search_hits(query))) == {"desk", "cooler", "silent"}
    assert get_ids(search_hits(boost_kind({"hybrid": {"like": "tower"}}, "sport")))[0] == "scarf"


def test_text_is_combined_with_like(engine):
    engine.create_index("shop", {"mappings": {"properties": PROPERTIES}})
    engine.upsert("shop", [{"_id": title, "title": title} for title in ("oak table", "oak desk", "glass table")])
    for text, expected_id in [("writing desk", "oak desk"), ("transparent glass", "glass table")]:
        body = {"query": {"hybrid": {"like": "oak table", "text": text, "alpha": 1}}}
        assert engine.search("shop", body).hits[0].id == expected_id


@pytest.mark.parametrize("alpha", [0, 1])
def test_like_needs_a_live_document(search_hits, engine, alpha):
    engine.delete("shop", ["tower"])
    with pytest.raises(NotFound, match=r"\[tower\]"):
        search_hits({"hybrid": {"like": "tower", "alpha": alpha}})


def test_more_like_this_is_a_bool_of_the_best_terms(search_hits):
    def search_more_like_this(like_input, **options):
        return search_hits({"more_like_this": {"like": like_input, "min_term_freq": 1, "min_doc_freq": 2, **options}})

    def get_scores(hits):
        return {hit.id: pytest.approx(hit.score) for hit in hits}

    all_scores = get_scores(search_hits({"match": {"title": "quiet fan timer"}}))
    assert (
        get_scores(search_more_like_this({"_id": "tower"}, include=True))
        == get_scores(search_more_like_this("quiet tower fans with timers"))
        == all_scores
    )
    assert set(get_ids(search_more_like_this({"_id": "tower"}))) == all_scores.keys() - {"tower"}
    assert get_ids(search_more_like_this({"_id": "tower"}, minimum_should_match="100%")) == ["desk"]
    assert get_scores(search_more_like_this("fan timer", max_query_terms=1)) == get_scores(
        search_hits({"match": {"title": "timer"}})
    )
    assert set(get_ids(search_more_like_this({"_id": "tower"}, fields=["kind"]))) == {"desk", "cooler", "silent"}
    assert search_more_like_this({"_id": "nothing"}) == search_more_like_this({"_id": "tower"}, min_term_freq=2) == []


@pytest.mark.parametrize("method", ["blend", "rrf"])
def test_rerank_permutes_fused_scores_within_window(search_hits, method):
    before = search_hits({"hybrid": {**QUERY, "method": method, "depth": 3, "min_lexical": 0}})
    query = {"hybrid": {**QUERY, "method": method, "depth": 3, "min_lexical": 0, "rerank": {"window": 5}}}
    after = search_hits(query, explain=True)
    window = get_ids(before)[:5]
    relevance = load_reranker("ms-marco-MiniLM-L6-v2").score_texts(QUERY["text"], [PRODUCTS[key][0] for key in window])
    assert get_ids(after) == [window[rank] for rank in np.argsort(-relevance)] + get_ids(before)[5:] != get_ids(before)
    assert [hit.score for hit in after] == [hit.explanation.value for hit in after]
    assert [hit.score for hit in after] == pytest.approx([hit.score for hit in before], rel=1e-6)  # ties are broken
    assert [hit.id for start in (0, 2, 4, 6) for hit in search_hits(query, size=2, **{"from": start})] == get_ids(after)


def test_rules_apply_to_matches_outside_rerank_window(search_hits):
    query = {"hybrid": {**QUERY, "rerank": {"window": 2}}}
    assert "cooler" not in get_ids(search_hits(query))[:3]
    expected = {hit.id: hit.score * (100 if PRODUCTS[hit.id][1] == "air" else 1) for hit in search_hits(query)}
    assert {hit.id: hit.score for hit in search_hits(boost_kind(query, "air"))} == pytest.approx(expected)


def test_rerank_window_spans_shards(search_hits, engine):
    for name, documents in (("first", DOCUMENTS[:3]), ("second", DOCUMENTS[3:])):
        engine.create_index(name, DEFINITION)
        engine.upsert(name, documents)
    snapshots = [engine.get_index(name).shards[0].get_snapshot() for name in ("first", "second")]
    for query in ({"hybrid": {**QUERY, "rerank": {"window": 4}}}, {"hybrid": {"like": "silent", "rerank": {}}}):
        assert get_ids(
            search(PicklingShards(snapshots), parse_request({"query": query}), engine.models).hits
        ) == get_ids(search_hits(query))


class CosineExtractor:
    def extract_features(self, snapshot, docs, breakdowns):
        return [cosine for _, cosine, *_ in breakdowns]


class LowestCosineRescorer:
    description, window, extractor = "lowest cosine first", 4, CosineExtractor()

    def predict_relevance(self, features):
        return Relevance(-np.array(features))


def test_a_rescorer_can_order_by_retriever_scores(search_hits, monkeypatch):
    before = search_hits({"hybrid": QUERY}, breakdown=True)
    expected = sorted(before[:4], key=lambda hit: hit.breakdown.cosine) + before[4:]
    monkeypatch.setattr(rerank, "CrossEncoderRescorer", lambda *arguments: LowestCosineRescorer())
    after = search_hits({"hybrid": {**QUERY, "rerank": {}}}, explain=True)
    assert get_ids(after) == get_ids(expected) != get_ids(before)
    assert [hit.score for hit in after] == [hit.score for hit in before]
    assert "lowest cosine first" in {hit.explanation.description for hit in after}


def test_reranking_needs_text(search_hits, engine):
    with pytest.raises(InvalidRequest, match=r"needs \[text\]"):
        search_hits({"hybrid": {"vector": [1, 0], "rerank": {}}})
    plain = search_hits({"hybrid": QUERY})
    engine.set_defaults("shop", {"rerank": {}})
    assert search_hits({"hybrid": {**QUERY, "rerank": {"window": 0}}}) == plain != search_hits({"hybrid": QUERY})
    assert search_hits({"hybrid": {"vector": [1, 0]}})[0].id == "tower"


def test_the_cross_encoder_reads_fields_that_are_searched_but_not_embedded(engine):
    properties = {"title": {"type": "text"}, "actors": {"type": "text"}}
    embedding = {"dimensions": 2, "fields": ["title"]}
    engine.create_index("films", {"mappings": {"properties": properties}, "embedding": embedding})
    films = [("Peeping Tom", "Carl Boehm", [1, 0]), ("Cast Away", "Tom Hanks", [0, 1])]
    engine.upsert("films", [{"_id": name, "title": name, "actors": cast, "_vector": v} for name, cast, v in films])
    assert get_ids(engine.search("films", "tom hanks", vector=[1, 0]).hits)[0] == "Peeping Tom"
    assert get_ids(engine.search("films", "tom hanks", vector=[1, 0], rerank={}).hits)[0] == "Cast Away"
