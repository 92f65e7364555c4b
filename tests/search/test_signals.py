"""The signals of the default lexical score."""

import random

import numpy as np
import pytest
from support.brute_force import BruteForceRanker
from test_conformance import assert_explanation_consistent

from alphafuse import Engine, InvalidRequest

TEXT = {"type": "text", "analyzer": "product"}
LAPTOPS = ["Laptop Backpack", "Sleeve for Laptop", "Laptop Stand", "Norvik Air Laptop, Silver", "Oak Table"]


@pytest.fixture(scope="module")
def shared_engine(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("signals")) as engine:
        yield engine


@pytest.fixture
def create_shop(shared_engine):
    def create_index(documents, properties=None, **definition):
        documents = [document if isinstance(document, dict) else {"title": document} for document in documents]
        mappings = {"properties": properties or dict.fromkeys(documents[0], TEXT)}
        shared_engine.create_index("shop", {"mappings": mappings, "embedding": False} | definition)
        shared_engine.upsert("shop", [{"_id": str(doc)} | document for doc, document in enumerate(documents)])
        return lambda text, **settings: search_shop(shared_engine, text, **settings)

    yield create_index
    shared_engine.drop_index("shop")


def search_shop(engine, text, **settings):
    hybrid = {"text": text, "typos": False, "min_relevance": 0} | settings
    return engine.search("shop", {"query": {"hybrid": hybrid}, "explain": True, "size": 500}).hits


def iter_nodes(explanation):
    yield explanation
    for detail in explanation.details:
        yield from iter_nodes(detail)


def get_signals(hit):
    """Map each signal in the explanation to its value."""
    return {
        node.description.partition(",")[0]: node.details[1].value
        for node in iter_nodes(hit.explanation)
        if [detail.description for detail in node.details] == ["weight", "signal"]
    }


def get_ids(hits):
    return [hit.id for hit in hits]


@pytest.mark.parametrize("shard_count", [1, 3])
def test_scores_match_the_reference_after_a_history_of_writes(create_shop, shared_engine, shard_count):
    rng = random.Random(3)
    nouns = ["lamp", "lamps", "fish", "fishing", "knife", "knives", "battery", "batteries"]
    nouns += ["lampshade", "t-shirt", "rtx4090", "12", "été"]
    vocabulary = [*nouns, "for", "with", "in", "lamp,", "(fish)", "-", "knife."]

    def generate_text(words, max_count):
        return " ".join(rng.choices(words, k=rng.randint(1, max_count)))

    documents = [
        {"title": generate_text(vocabulary, 7), "category": [generate_text(vocabulary, 2) for _ in range(doc % 3)]}
        for doc in range(150)
    ]
    search = create_shop([{"title": "lamp for lamp", "category": []}] * 170, settings={"number_of_shards": shard_count})
    search("lamp")
    for start in (0, 100):
        shared_engine.upsert("shop", [{"_id": str(doc)} | documents[doc] for doc in range(150)[start : start + 100]])
    shared_engine.delete("shop", map(str, range(150, 170)))
    texts = {"title": [[row["title"]] for row in documents], "category": [row["category"] for row in documents]}
    reference = BruteForceRanker(texts, {"title": 1, "category": 1}, np.ones((150, 1)), categories=["category"])
    query_words = [word for word in nouns if word != "lampshade"]  # the reference does not split words
    for text in (*query_words, *(generate_text([*query_words, "in"], count) for count in [2, 2, 3, 9] * 8)):
        settings = {"depth": rng.choice([5, 100]), "alpha": 0}
        expected = reference.compute_fused_scores(reference.compute_bm25(text), np.zeros(150), text=text, **settings)
        hits = search(text, partial_codes=False, **settings)
        expected_scores = {str(doc): expected[doc] for doc in np.flatnonzero(~np.isnan(expected))}
        assert {hit.id: hit.score for hit in hits} == pytest.approx(expected_scores, rel=1e-5), text
        assert_explanation_consistent(hits[0].explanation)


def test_explain_shows_each_signal(create_shop):
    hits = create_shop([{"title": "Garden Steel Hoses Holder", "sku": "H-1"}])("garden hose 20")
    signals = get_signals(hits[0])
    assert signals.pop("trigrams") == signals.pop("typed_form") == pytest.approx(np.log(4 / 3) / np.log(8 / 3))
    assert signals == {"word_order": 0.25, "title_start": 1, "title_coverage": 0.5, "exact_title": 0, "exact_code": 0}


@pytest.mark.parametrize(
    ("title", "text"), [("Red Lampshade", "red lamp"), ("Красный электрочайник", "красный чайник")]
)
def test_trigrams_find_a_word_inside_another(create_shop, title, text):
    signals = get_signals(create_shop([title])(text)[0])
    assert signals["trigrams"] == pytest.approx(1)
    assert signals["typed_form"] < 0.5


def test_word_order_applies_to_chinese(create_shop):
    assert get_ids(create_shop(["巧克力牛奶", "牛奶巧克力"])("牛奶巧克力")) == ["1", "0"]


def test_a_synonym_counts_as_typed(create_shop):
    hits = create_shop(["red couch", "red sofa"], synonyms="sofa, couch")("red sofa")
    assert [hit.score for hit in hits] == [1, 1]


def test_accessories_are_demoted_only_for_a_bare_name(create_shop):
    search = create_shop(LAPTOPS)
    hits = search("laptops")
    assert {hit.id: get_signals(hit)["accessory"] for hit in hits} == {"3": 0, "0": 1, "1": 1, "2": 1}
    assert hits[0].id == "3"
    for text, expected_id in (("laptop stand", "2"), ("sleeve for laptop", "1"), ("stand", "2")):
        assert search(text)[0].id == expected_id
        assert not get_signals(search(text)[0]).get("accessory")


def test_a_brand_keeps_its_products(create_shop):
    titles = [*(f"Norvik Phone {number}" for number in range(30)), *["Tablet by Norvik"] * 3, *["Case for Norvik"] * 3]
    assert {hit.id for hit in create_shop(titles)("norvik") if get_signals(hit)["accessory"]} == {"33", "34", "35"}


@pytest.mark.parametrize(
    ("analyzer", "titles", "text"),
    [
        ("product_de", ["Tasche für Laptop", "Norvik Air Laptop, 14 Zoll, silber"], "laptop"),
        ("product_fr", ["Housse pour ordinateur", "Norvik Air ordinateur portable gris"], "ordinateur"),
        ("product", ["Coat Hanger", "Long Faux Fur Coat"], "coat"),
    ],
)
def test_prepositions_follow_the_analyzer(create_shop, analyzer, titles, text):
    assert get_ids(create_shop(titles, {"title": TEXT | {"analyzer": analyzer}})(text)) == ["1", "0"]


@pytest.mark.parametrize("sku_mapping", [TEXT, {"type": "keyword"}])
def test_exact_code_wins_against_the_nearest_vector(create_shop, sku_mapping):
    documents = [
        {"title": "LM-200 Bulb for LM-200", "sku": "LM-200-B", "_vector": [1, 0]},
        {"title": "Floor Lamp", "sku": ["LM-100", "LM-200"], "_vector": [-1, 0]},
    ]
    search = create_shop(documents, {"title": TEXT, "sku": sku_mapping}, embedding={"dimensions": 2})
    settings = {"fields": ["title^3", "sku"], "vector": [1, 0]}
    hits = search("LM-200", alpha=0.8, **settings)
    assert get_ids(hits) == ["1", "0"]
    assert_explanation_consistent(hits[0].explanation)
    assert search("LM-200", alpha=1, **settings)[0].id == search("LM-200 bulb", **settings)[0].id == "0"


@pytest.mark.parametrize(
    ("fields", "has_title"),
    [(["notes^5", "name"], True), (["heading^2", "notes"], True), (["heading", "notes"], False), (["body"], False)],
)
def test_the_title_is_found_by_name_or_boost(create_shop, fields, has_title):
    search = create_shop([dict.fromkeys(["name", "heading", "body"], "red mug") | {"notes": "mug"}])
    assert get_signals(search("red mug", fields=fields)[0]).get("exact_title") == (1 if has_title else None)


def test_signals_are_off_for_sentences_own_lexical_and_by_key(create_shop):
    search = create_shop(LAPTOPS)
    lexical = {"match": {"title": "laptop"}}
    assert not get_signals(search("Which laptop should I buy?")[0])
    assert not get_signals(search("laptop", lexical=lexical)[0])
    scores = [(hit.id, pytest.approx(hit.score)) for hit in search("laptop", lexical=lexical)]
    assert [(hit.id, hit.score) for hit in search("laptop", signals=False)] == scores


def test_each_weight_falls_back_separately(create_shop):
    search = create_shop(LAPTOPS, defaults={"signal_weights": {"accessory": 0}})
    assert search("laptop", signal_weights={"trigrams": 1})[0].id == "0"
    assert search("laptop", signal_weights={"accessory": 1})[0].id == "3"
    with pytest.raises(InvalidRequest, match=r"\[signal_weights.accessory\] must be between 0 and 1"):
        search("laptop", signal_weights={"accessory": 2})


def test_joint_tuning_fits_a_signal_weight(create_shop, shared_engine):
    names = [f"{first}{second}" for first in ("kabr", "lock", "midz") for second in "bcfk"]
    create_shop([title for name in names for title in (f"{name} case", f"norvik {name}")])
    queries = [{"text": name, "grades": {str(2 * index): 1}} for index, name in enumerate(names)]
    tuning = shared_engine.tune("shop", queries, joint=True)
    assert tuning.profile["hybrid"]["signal_weights"] == {"accessory": 0}
    assert shared_engine.evaluate("shop", queries, **tuning.profile["hybrid"]).metrics["ndcg@10"] == 1
