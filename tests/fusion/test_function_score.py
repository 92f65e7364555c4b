"""function_score behaviour that the recorded cases do not cover."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from alphafuse.common.errors import InvalidRequest
from alphafuse.engine.engine import Engine

EXAMPLES = Path(__file__).parents[2] / "examples"
PROPERTIES = {
    "name": {"type": "text"},
    "rating": {"type": "double"},
    "clicks": {"type": "long"},
    "family": {"type": "keyword"},
    "listed": {"type": "date"},
    "location": {"type": "geo_point"},
}
DEFINITION = {"mappings": {"properties": PROPERTIES}, "embedding": False}
LEXICAL, HYBRID = {"match": {"name": "fan"}}, {"hybrid": {"text": "fan"}}
PARAMETRIZE_QUERY = pytest.mark.parametrize("query", [LEXICAL, HYBRID], ids=["lexical", "hybrid"])


def create_shop_index(engine, *documents):
    engine.create_index("shop", DEFINITION)
    engine.upsert("shop", [{"_id": f"p{doc_index}", "name": "fan", **doc} for doc_index, doc in enumerate(documents)])


def get_function_values(engine, function, query=LEXICAL, **options):
    body = {"query": {"function_score": {"query": query, "boost_mode": "replace", **function}}, "size": 10_000}
    return {hit.id: hit.score for hit in engine.search("shop", body | options).hits}


def search_example(engine, name):
    """Yield the documents, and the scores with and without rules, for the example's lexical and hybrid searches."""

    def read_file(file):
        return (EXAMPLES / name / file).read_text(encoding="utf-8")

    documents = {doc["_id"]: doc for doc in map(json.loads, read_file("documents.jsonl").splitlines())}
    engine.create_index(name, json.loads(read_file("schema.json")))
    engine.upsert(name, documents.values())
    for form in ("lexical", "hybrid"):
        body = json.loads(read_file(f"{form}.json")) | {"size": 20}
        plain = body | {"query": body["query"]["function_score"]["query"]}
        yield (
            documents,
            *({hit.id: hit.score for hit in engine.search(name, request_body).hits} for request_body in (body, plain)),
        )


def test_the_shop_example(engine, monkeypatch):
    now = np.datetime64("2027-01-01", "ns")
    monkeypatch.setattr("alphafuse.search.binding.context.time.time_ns", lambda: int(now.astype(np.int64)))
    is_found_by_form = []
    for documents, scores, plain in search_example(engine, "shop"):
        for doc_id, doc in documents.items():
            days = (now - np.datetime64(doc["上架时间"])) / np.timedelta64(1, "D")
            factor = {"电脑": 2, "电子产品": 1.5}.get(doc["category"], 0) + 1.8 * doc["in_stock"]
            factor += math.log10(1 + 1.5 * doc["rating"]) + 0.5 ** (max(days - 7, 0) / 30) ** 2
            assert scores.get(doc_id, 0) == pytest.approx(plain.get(doc_id, 0) * factor, rel=1e-5)
        assert next(iter(scores)) == "1"
        is_found_by_form.append("8" in scores)
    assert is_found_by_form == [False, True], "only the hybrid search finds the laptop that is listed in English"


def test_the_restaurant_example(engine):
    is_found_by_form = []
    for _, scores, plain in search_example(engine, "restaurants"):
        assert set(list(scores)[:2]) == {"1", "2"}
        assert scores["1"] == pytest.approx(plain["1"]), "near and within the budget"
        assert scores["4"] == pytest.approx(plain["4"] * 20 / 95 * 0.5 ** (602 / 3000) ** 2, rel=1e-3), (
            "over the budget"
        )
        assert scores["5"] < 0.01 * plain["5"], "far away"
        is_found_by_form.append("6" in scores)
    assert is_found_by_form == [False, True], "only the hybrid search finds the laksa"


@PARAMETRIZE_QUERY
def test_random_score_is_the_same_on_every_page_and_after_a_restart(tmp_path, query):
    function = {"random_score": {"seed": "visitor-7", "field": "_seq_no"}}
    with Engine(tmp_path) as engine:
        create_shop_index(engine, *[{}] * 60)
        all_scores = list(get_function_values(engine, function, query).items())
        pages = [get_function_values(engine, function, query, size=7, **{"from": start}) for start in range(0, 60, 7)]
        assert [hit for page in pages for hit in page.items()] == all_scores
        engine.upsert("shop", [{"_id": "p3", "name": "fan fan"}])
    with Engine(tmp_path) as engine:
        assert list(get_function_values(engine, function, query).items()) == all_scores
        assert list(get_function_values(engine, {"random_score": {"seed": 8}}, query)) != [
            doc_id for doc_id, _ in all_scores
        ]
        assert get_function_values(engine, {"random_score": {}}, query) != get_function_values(
            engine, {"random_score": {}}, query
        )


@pytest.mark.parametrize("field", ["_id", "clicks", "rating", "family"])
def test_random_score_is_uniform_and_seeds_are_uncorrelated(engine, field):
    create_shop_index(
        engine, *({"clicks": number, "rating": number / 4, "family": f"f{number}"} for number in range(2000))
    )
    first, second = (get_function_values(engine, {"random_score": {"seed": seed, "field": field}}) for seed in (1, 2))
    sorted_scores = np.sort(list(first.values()))
    assert 0 <= sorted_scores[0] < sorted_scores[-1] < 1
    assert np.abs(sorted_scores - np.linspace(0, 1, 2000)).max() < 0.044  # Kolmogorov-Smirnov critical value at 0.1%
    assert abs(np.corrcoef(list(first.values()), [second[doc_id] for doc_id in first])[0, 1]) < 0.08


def test_random_score_ties_equal_values(engine):
    create_shop_index(engine, {"family": "a"}, {"family": "b"}, {}, {})
    engine.upsert("shop", [{"_id": "later", "name": "fan", "family": "b"}])
    scores = get_function_values(engine, {"random_score": {"seed": 1, "field": "family"}})
    assert scores["p0"] != scores["p1"] == scores["later"]
    assert scores["p2"] == scores["p3"]


@PARAMETRIZE_QUERY
@pytest.mark.parametrize(
    ("field", "origin", "scale", "one_scale_away"),
    [("rating", 5, 2, 3), ("listed", "2026-01-31", "30d", "2026-01-01"), ("location", "0,0", "111195.08m", [0, 1])],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_decay_is_one_for_missing_field_unless_missing_is_set(
    engine, query, field, origin, scale, one_scale_away, copies
):
    create_shop_index(engine, {field: [origin] * copies}, {})
    decay = {"origin": origin, "scale": scale}
    assert get_function_values(engine, {"gauss": {field: decay}}, query) == pytest.approx({"p0": 1, "p1": 1})
    scores_with_missing = get_function_values(engine, {"gauss": {field: decay | {"missing": one_scale_away}}}, query)
    assert scores_with_missing == pytest.approx({"p0": 1, "p1": 0.5})


@PARAMETRIZE_QUERY
@pytest.mark.parametrize(("modifier", "value"), [("log", 0.5), ("log", 0), ("log", -1), ("sqrt", -1), ("none", None)])
def test_an_error_names_the_function_the_field_and_the_document(engine, query, modifier, value):
    create_shop_index(engine, {"rating": 5}, {"rating": value})
    with pytest.raises(InvalidRequest, match=rf"document \[p1\], field_value_factor {modifier}\(.*\[rating\]"):
        get_function_values(engine, {"field_value_factor": {"field": "rating", "modifier": modifier}}, query, size=1)


@PARAMETRIZE_QUERY
def test_the_reciprocal_of_zero_is_the_largest_score(engine, query):
    create_shop_index(engine, {"rating": 0})
    function = {"field_value_factor": {"field": "rating", "modifier": "reciprocal"}}
    assert get_function_values(engine, function, query) == {"p0": np.finfo(np.float32).max}
    with pytest.raises(InvalidRequest, match=r"document \[p0\].*infinity by 0"):
        get_function_values(engine, {"functions": [function, {"weight": 0}]}, query)


@PARAMETRIZE_QUERY
def test_a_minimum_of_infinity_is_one(engine, query):
    create_shop_index(engine, {"rating": 0}, {"rating": 4})
    function = {"field_value_factor": {"field": "rating", "modifier": "reciprocal"}}
    values = get_function_values(engine, {"functions": [function, function], "score_mode": "min"}, query)
    assert values == {"p0": 1.0, "p1": 0.25}


@PARAMETRIZE_QUERY
def test_rules_work_on_fields_that_no_document_has_yet(engine, query):
    create_shop_index(engine, {})
    functions = [
        {"field_value_factor": {"field": "clicks", "missing": 3}},
        {"exp": {"listed": {"scale": "1d"}}},
        {"linear": {"location": {"origin": "0,0", "scale": "1km"}}},
        {"filter": {"term": {"family": "a"}}, "weight": 5},
        {"script_score": {"script": "doc['rating'].size() == 0 ? 2 : 1"}},
    ]
    assert get_function_values(engine, {"functions": functions}, query) == {"p0": 6}


@pytest.mark.parametrize(
    ("query", "function"),
    [
        (LEXICAL, {"field_value_factor": {"field": "ratng"}}),
        (LEXICAL, {"gauss": {"ratng": {"origin": 5, "scale": 1}}}),
        (LEXICAL, {"random_score": {"seed": 1, "field": "ratng"}}),
        (LEXICAL, {"script_score": {"script": "doc['ratng'].value"}}),
        (HYBRID, {"field_value_factor": {"field": "ratng", "missing": 1}}),
        (HYBRID, {"functions": [{"filter": {"range": {"ratng": {"gt": 4}}}, "weight": 2}]}),
    ],
)
def test_a_misspelt_field_gets_a_suggestion(engine, query, function):
    create_shop_index(engine, {"rating": 5})
    with pytest.raises(InvalidRequest, match=r"\[ratng\].*did you mean \[rating\]"):
        get_function_values(engine, function, query)
