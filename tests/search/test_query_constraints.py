"""Price phrases, negation and curations, in whole searches."""

import pytest

from alphafuse.common.errors import InvalidRequest
from alphafuse.query.response import Constraint

TEXT = {"type": "text", "analyzer": "product"}


def create_index(engine, documents, shard_count=1, **definition):
    documents = [{"title": document} if isinstance(document, str) else document for document in documents]
    definition = {"mappings": {"properties": {"title": TEXT}}, "embedding": False} | definition
    engine.create_index("shop", definition | {"settings": {"number_of_shards": shard_count}})
    engine.upsert("shop", [{"_id": document["title"]} | document for document in documents])


def search_ids(engine, text, **options):
    return [hit.id for hit in engine.search("shop", text, **options).hits]


KETTLES = [{"title": f"kettle {name}", "price": price, "cost": 1} for name, price in (("x", 20), ("y", 50), ("z", 80))]


@pytest.mark.parametrize("shard_count", [1, 3])
def test_price_phrase_equals_a_filter(engine, shard_count):
    create_index(engine, [*KETTLES, {"title": "mat under 50", "price": 5}], shard_count, embedding=True)
    response = engine.search("shop", "kettle under $50", breakdown=True)
    assert response.constraints == (Constraint("under $50", "price", lt=50),)
    assert (
        response.hits == engine.search("shop", "kettle", filter={"range": {"price": {"lt": 50}}}, breakdown=True).hits
    )
    assert search_ids(engine, "kettle over 30 and under 60") == ["kettle y"]
    for text, alpha in (("over 30", None), ("anything over 30", 1), ("over 30", 0)):
        assert search_ids(engine, text, alpha=alpha, sort=["price"]) == ["kettle y", "kettle z"]


def test_constraints_and_price_field_settings(engine):
    create_index(engine, KETTLES, defaults={"constraints": False})
    assert len(search_ids(engine, "kettle under 50")) == 3
    assert search_ids(engine, "kettle under 50", constraints=True) == ["kettle x"]
    assert len(search_ids(engine, "kettle under 50", constraints=True, price_field="cost")) == 3
    assert len(search_ids(engine, "kettle under 50", constraints=True, lexical={"match_all": {}})) == 3
    for field, message in (("title", "takes a numeric field"), ("prize", "unknown field")):
        with pytest.raises(InvalidRequest, match=message):
            engine.search("shop", "kettle", constraints=True, price_field=field)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["list_price", "discount_price", "price"], ["price"]),
        (["Cost per item", "Variant Compare At Price", "Variant Price"], ["Variant Price"]),
        (["Einkaufspreis", "Preis (EUR)"], ["Preis (EUR)"]),
        (["评价", "价格"], ["价格"]),
        (["price_usd"], ["price_usd"]),
        (["regularPrice", "salePrice"], ["salePrice"]),
        (["shipping_price", "price_cents", "rating"], []),
    ],
)
def test_price_field_is_found_by_name(engine, names, expected):
    create_index(engine, [{"title": "kettle"} | dict.fromkeys(names, 10)])
    response = engine.search("shop", "kettle under 50")
    assert ([constraint.field for constraint in response.constraints], response.total) == (expected, 1)


def test_regular_price_applies_without_a_sale_price(engine):
    prices = {"sale": (80, 40), "cheap": (30, None), "zero": (80, 0), "expensive": (80, None)}
    create_index(
        engine,
        [{"title": name, "Regular price": regular, "Sale price": sale} for name, (regular, sale) in prices.items()],
    )
    assert set(search_ids(engine, "under 50")) == {"sale", "cheap"}


def test_price_phrase_finishes_the_word_before_it(engine):
    create_index(engine, [{"title": "pen", "price": 1}, {"title": "pendant", "price": 1}])
    assert search_ids(engine, "pen under 5", prefix=True) == ["pen"]
    assert search_ids(engine, "under $5 pend", prefix=True) == ["pendant"]


@pytest.mark.parametrize("shard_count", [1, 3])
def test_negation_demotes_mentions_but_not_denials(engine, shard_count):
    create_index(engine, ["smart tv", "smart led tv", "led tv", "non-smart led tv", "smart watch"], shard_count)
    hits = engine.search("shop", "non smart tv", explain=True, breakdown=True).hits
    assert [hit.id for hit in hits] == ["non-smart led tv", "led tv", "smart tv", "smart led tv"]
    assert [hit.explanation.value for hit in hits] == pytest.approx([hit.score for hit in hits])
    assert hits[0].score == pytest.approx(hits[0].breakdown.fused)
    assert "negates [smart]" in hits[-1].explanation.details[0].description
    assert search_ids(engine, "non smart tv", negation=False, min_relevance=0)[1].startswith("smart")


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("earphones without a mic", ["wired earphones", "earphones with microphone"]),
        (
            "headphones without noise cancelling",
            ["headphones low noise", "headphones noise cancelling x", "headphones noise cancelling y"],
        ),
        ("speaker without amp", ["small wooden speaker", "speaker with amplifier"]),
        ("speaker with no subwoofer", ["small wooden bookshelf speaker", "speaker built-in sub"]),
        ("gum without sugar", ["sugar free mint gum", "sugar gum"]),
        ("Kopfhörer ohne Mikrofon", ["Kopfhörer schwarz mit Kabel", "Kopfhörer Mikrofon"]),
        ("不带麦克风的耳机", ["有线运动音乐耳机", "耳机带麦克风"]),
    ],
)
def test_negated_phrases(engine, text, titles):
    create_index(engine, titles[::-1])
    engine.set_synonyms("shop", "mic, microphone")
    assert search_ids(engine, text)[0] == titles[0]


@pytest.mark.parametrize(
    "text",
    [
        "non stick pan",
        "perfume no 5",
        "no parking sign",
        "a pan that i can use without oil on a gas hob",
        "nonstick pan",
    ],
)
def test_names_and_prose_rank_as_without_negation(engine, text):
    pans = ["non-stick pan", "nonstick pan", "steel pan", "oil pan"]
    create_index(engine, [*pans, "perfume no 5", "perfume 5", "no parking sign", "exit sign"])
    assert engine.search("shop", text).hits == engine.search("shop", text, negation=False).hits


def test_curation_holds_for_other_spellings_of_its_query(engine):
    create_index(engine, [*KETTLES, "other"])
    pins = dict.fromkeys(["kettle", "battery", "knife", "dress", "c++", "glass", "t-shirt"], "kettle z") | {
        "glasses": "other"
    }
    curations = [{"query": query, "pinned": [doc_id]} for query, doc_id in pins.items()]
    engine.save_profile("shop", "main", {"curations": curations}, default=True)

    def get_pinned_ids(text):
        return [hit.id for hit in engine.search("shop", text).hits if hit.pinned]

    for text in (
        "Kettles!",
        " KETTLE? ",
        "batteries",
        "knives",
        "dresses",
        "C++",
        "glass",
        "t shirts",
        "kettle over 60",
    ):
        assert get_pinned_ids(text) == ["kettle z"], text
    assert get_pinned_ids("Glasses!") == ["other"]
    for text in ("dressing", "c", "steel kettle", "kettle under 60", "!"):
        assert get_pinned_ids(text) == [], text
