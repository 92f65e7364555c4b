"""Regression tests for bugs reported against other hybrid search engines."""

import math
import threading

import numpy as np
import pytest

from alphafuse.common.errors import InvalidRequest, NotFound
from alphafuse.search.hybrid import dense_retrieval, lexical_retrieval

FIELDS = {
    "title": {"type": "text", "analyzer": "product"},
    "tier": {"type": "keyword"},
    "sales": {"type": "long"},
    "released": {"type": "date"},
}
X_AXIS, Y_AXIS = [1.0, 0.0], [0.0, 1.0]


def create_shop_index(engine, documents, **definition):
    engine.create_index("shop", {"mappings": {"properties": FIELDS}, "embedding": {"dimensions": 2}} | definition)
    engine.upsert("shop", [{"_id": str(doc_index), **document} for doc_index, document in enumerate(documents)])


def create_index_with_model(engine, titles):
    create_shop_index(engine, [{"title": title} for title in titles], embedding=True)


def build_hybrid_query(text, vector=X_AXIS, **options):
    return {"hybrid": {"text": text, "vector": vector, **options}}


def get_scores(engine, query, **options):
    return {hit.id: hit.score for hit in engine.search("shop", {"query": query, "size": 1000, **options}).hits}


def add_weight(query, weight, filter_query=None):
    return {
        "function_score": {
            "query": query,
            "functions": [{"weight": weight, "filter": filter_query or {"match_all": {}}}],
        }
    }


def make_unit_vector(degrees):
    return [math.cos(math.radians(degrees)), math.sin(math.radians(degrees))]


@pytest.mark.parametrize("method", [{"normalization": name} for name in ("mean_max", "min_max", "z_score", "tmm")])
@pytest.mark.parametrize("copies", [1, 3])
def test_single_and_identical_hits_score_one(engine, copies, method):
    create_shop_index(engine, [{"title": "sofa", "_vector": make_unit_vector(30)}] * copies)
    assert list(get_scores(engine, build_hybrid_query("sofa", **method)).values()) == [1.0] * copies
    assert list(get_scores(engine, build_hybrid_query("zeppelin", **method)).values()) == [0.5] * copies


def test_empty_dense_results_leave_scores_above_zero(engine):
    create_shop_index(engine, [{"title": "sofa", "tier": "a"}, {"title": "bed", "tier": "b", "_vector": X_AXIS}])
    assert get_scores(engine, build_hybrid_query("sofa", filter={"term": {"tier": "a"}})) == {"0": 0.5}


def test_the_weakest_lexical_hit_beats_a_non_match_and_can_be_boosted(engine):
    create_shop_index(engine, [{"tier": tier, "_vector": X_AXIS} for tier in "abcd"])
    lexical = {
        "bool": {"should": [{"terms": {"tier": [t], "boost": b}} for t, b in zip("abc", (100, 80, 25), strict=True)]}
    }
    plain = get_scores(engine, build_hybrid_query("", lexical=lexical))
    assert plain["0"] > plain["1"] > plain["2"] > plain["3"]
    assert (
        next(iter(get_scores(engine, add_weight(build_hybrid_query("", lexical=lexical), 10, {"term": {"tier": "c"}}))))
        == "2"
    )


def test_alpha_zero_one_and_default(engine):
    titles = ["sofa sofa sofa", "sofa sofa bed", "sofa bed lamp", "lamp"]
    create_shop_index(
        engine, [{"title": title, "_vector": make_unit_vector(90 - 25 * number)} for number, title in enumerate(titles)]
    )
    assert list(get_scores(engine, build_hybrid_query("sofa", alpha=0))) == list(
        get_scores(engine, {"match": {"title": "sofa"}})
    )
    assert list(get_scores(engine, build_hybrid_query("sofa", alpha=1))) == ["3", "2", "1", "0"]
    assert get_scores(engine, build_hybrid_query("sofa")) == get_scores(engine, build_hybrid_query("sofa", alpha=0.5))


def test_an_index_without_vectors_runs_at_alpha_zero(engine):
    create_shop_index(engine, [{"title": "sofa"}], embedding=False)
    response = engine.search("shop", "sofa", alpha=0.8)
    assert (response.alpha, response.hits[0].score) == (0, 1)


def test_pages_are_consistent_for_any_size(engine):
    tied = [{"title": "sofa", "_vector": X_AXIS}] * 60
    create_shop_index(
        engine, tied + [{"title": "sofa " + "bed " * (n % 3), "_vector": make_unit_vector(n / 6)} for n in range(940)]
    )
    engine.upsert("shop", [{"_id": "3", "title": "lamp"}])
    engine.upsert("shop", [{"_id": "3", **tied[0]}])
    all_results = engine.search("shop", {"query": build_hybrid_query("sofa"), "size": 1000})
    assert [hit.id for hit in all_results.hits[:60]] == [str(number) for number in range(60)]
    for start, size in [(0, 3), (0, 10), (0, 100), (161, 10), *((start, 5) for start in range(0, 60, 5))]:
        page = engine.search("shop", {"query": build_hybrid_query("sofa"), "from": start, "size": size})
        assert (page.total, page.hits) == (all_results.total, all_results.hits[start : start + size])


def test_weight_doubles_hits_of_either_retriever(engine):
    create_shop_index(
        engine,
        [
            {"title": "sofa"},
            {"title": "couch", "_vector": make_unit_vector(10)},
            {"title": "sofa bed", "_vector": X_AXIS},
        ],
    )
    plain = get_scores(engine, build_hybrid_query("sofa"))
    assert len(plain) == 3
    assert get_scores(engine, add_weight(build_hybrid_query("sofa"), 2)) == {
        doc: 2 * score for doc, score in plain.items()
    }


def test_rules_apply_to_match_outside_both_top_lists(engine):
    typical_products = [
        {"title": "headphones", "sales": 1, "_vector": make_unit_vector(number / 20)} for number in range(499)
    ]
    create_shop_index(engine, [*typical_products, {"title": "wireless headphones", "sales": 10**6, "_vector": Y_AXIS}])
    assert list(get_scores(engine, {"match": {"title": "headphones"}}))[499] == "499"
    query = {
        "function_score": {
            "query": build_hybrid_query("headphones"),
            "field_value_factor": {"field": "sales", "modifier": "log1p"},
        }
    }
    assert engine.search("shop", {"query": query}).hits[0].id == "499"


def test_common_word_does_not_inflate_matches(engine):
    tents = [{"title": "tent for 4 people", "_vector": X_AXIS}] * 100
    create_shop_index(engine, tents + [{"title": f"4 port hub {number}x", "_vector": Y_AXIS} for number in range(1000)])
    assert engine.search("shop", {"query": build_hybrid_query("tent for 4 people")}).total == 100
    assert engine.search("shop", {"query": build_hybrid_query("tent for 4 people", min_lexical=0)}).total == 1100


@pytest.mark.parametrize("typed", ["SKU-48291", "sku48291", "sku 48291"])
def test_an_identifier_finds_its_product_first(engine, typed):
    create_index_with_model(
        engine, ["Desk fan SKU-48290", "Desk fan SKU-48292", "Desk fan SKU-48291", "SKU 48219 label", "Garden hose"]
    )
    assert engine.search("shop", typed).hits[0].id == "2"


def test_nonsense_finds_nothing_above_min_similarity(engine):
    create_index_with_model(engine, ["Red three-seat sofa", "Garden hose", "Espresso machine"])
    assert engine.search("shop", "asdfghjkl", min_similarity=0.35).total == 0
    assert [hit.id for hit in engine.search("shop", "crimson couch", min_similarity=0.35).hits] == ["0"]
    assert engine.search("shop", "  ").total == 0


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("招商 公司", "0"), ("github", "1"), ("备份", "1"), ("ｉＰｈｏｎｅ１５", "2"), ("iphone 15", "2")],
)
def test_chinese_and_mixed_text_with_all_words_required(engine, typed, expected):
    titles = ["招商证券股份有限公司", "GitHub备份脚本", "iPhone15 手机壳", "招商银行"]
    create_shop_index(engine, [{"title": title} for title in titles], embedding=False)
    assert [hit.id for hit in engine.search("shop", typed, operator="and").hits] == [expected]


def test_filters_and_deletions_apply_inside_the_vector_search(engine):
    vectors = np.random.default_rng(0).normal(size=(50_000, 8))
    far = np.argsort(vectors[:, 0] / np.linalg.norm(vectors, axis=1))[:5]
    documents = [{"tier": "far" if doc in far else "near", "_vector": vector} for doc, vector in enumerate(vectors)]
    create_shop_index(engine, documents, embedding={"dimensions": 8})
    query = build_hybrid_query("", [1.0] + [0.0] * 7, alpha=1)
    assert set(get_scores(engine, {"bool": {"must": query, "filter": {"term": {"tier": "far"}}}})) == set(map(str, far))

    nearest = get_scores(engine, query)
    engine.delete("shop", nearest)
    assert len(after := get_scores(engine, query)) == 100
    assert not after.keys() & nearest.keys()


def test_repeatedly_upserted_id_is_one_hit(engine):
    create_shop_index(engine, [])
    for number in range(100):
        engine.upsert("shop", [{"_id": "a", "title": f"sofa {number}", "_vector": make_unit_vector(number)}])
    assert list(get_scores(engine, build_hybrid_query("sofa"))) == ["a"]


def test_retrievers_run_concurrently(engine, monkeypatch):
    """Both retrievers wait at a barrier, which is only passed if they run concurrently."""
    create_shop_index(engine, [{"title": "sofa", "_vector": X_AXIS}])
    barrier, thread_ids = threading.Barrier(2, timeout=30), []

    def wait_before_call(module, function_name):
        function = getattr(module, function_name)

        def wait_then_call(*arguments):
            barrier.wait()
            thread_ids.append(threading.get_ident())
            return function(*arguments)

        monkeypatch.setattr(module, function_name, wait_then_call)

    wait_before_call(lexical_retrieval, "_search_lexical")
    wait_before_call(dense_retrieval, "_search_nearest")
    assert get_scores(engine, build_hybrid_query("sofa")) == {"0": 1.0}
    assert len(set(thread_ids)) == 2


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (build_hybrid_query("sofa", alpha=1.5), r"\[alpha\] must be between 0 and 1"),
        (build_hybrid_query("sofa", [0, 0]), "all zeros"),
        (build_hybrid_query("sofa", [math.nan, 1]), "NaN|finite"),
        (build_hybrid_query("sofa", [1, 2, 3]), "3 dimensions, but the index has 2"),
        (build_hybrid_query("sofa", fields=["titel"]), r"unknown field \[titel\]; did you mean \[title\]"),
        (build_hybrid_query("sofa", fields=["titel"], alpha=1), r"unknown field \[titel\]"),
        (build_hybrid_query("sofa", fields=["sales"]), r"\[sales\] is long"),
        (build_hybrid_query("sofa", filter={"term": {"teir": "a"}}), r"did you mean \[tier\]"),
        ({"hybrid": {"text": "sofa"}}, "no model to encode"),
        ({"bool": {"should": [build_hybrid_query("sofa")]}}, r"\[hybrid\] must be the whole query"),
        (
            {"bool": {"must": [build_hybrid_query("sofa"), build_hybrid_query("bed")]}},
            r"\[hybrid\] must be the whole query",
        ),
    ],
)
def test_invalid_request_error_names_the_cause(engine, query, message):
    create_shop_index(engine, [{"title": "sofa", "_vector": X_AXIS}])
    with pytest.raises(InvalidRequest, match=message):
        engine.search("shop", {"query": query})


def test_an_unknown_index_gets_a_suggestion(engine):
    create_shop_index(engine, [])
    with pytest.raises(NotFound, match=r"did you mean \[shop\]"):
        engine.search("shops", "sofa")
