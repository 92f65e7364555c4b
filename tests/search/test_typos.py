import random
from threading import Event

import pytest

from alphafuse.search.rewrite.rewriter import QueryRewriter
from alphafuse.search.shards import ShardExecutor

TEXT = {"type": "text", "analyzer": "product"}
DEFINITION = {"mappings": {"properties": {"title": TEXT, "code": {"type": "keyword"}}}, "embedding": False}
TITLES = [
    *["wireless headphones"] * 5,
    *["power drill"] * 5,
    *["kitchen table"] * 4,
    *["charging cable"] * 6,
    *["portable air conditioner"] * 2,
    *["steel dishwasher"] * 2,
    "router SKU-48291 model abcd9 wxyz",
    "蓝牙耳机",
]


def create_index(engine, name, titles):
    engine.create_index(name, DEFINITION)
    engine.upsert(name, [{"_id": str(doc_index), "title": title} for doc_index, title in enumerate(titles)])


def search_hybrid(engine, text, name="shop", **options):
    return engine.search(name, {"query": {"hybrid": {"text": text, **options}}, "size": 100})


@pytest.fixture
def shop(engine):
    create_index(engine, "shop", TITLES)
    return engine


def test_corrections(shop):
    expected = {
        "headphnes": "headphones",
        "Wirless haedphnes, red": "wireless headphones, red",
        "POWER DRILLL": "POWER drill",
        "kitchen headphnes": "kitchen headphones",
        "kitchen lable": "kitchen table",
        "charging lable": "charging cable",
        "portable airconditioner": "portable air conditioner",
        "steel dish washer": "steel dishwasher",
    }
    assert {text: search_hybrid(shop, text).corrected_text for text in expected} == expected
    assert (
        search_hybrid(shop, "wirless haedphnes", operator="and").hits == search_hybrid(shop, "wireless headphones").hits
    )


def test_terms_that_are_never_corrected(shop):
    texts = [
        "poker",
        "SKU-48290",
        "abcd8",
        "abce9",
        "WXYY",
        "48292",
        "蓝牙耳鸡",
        "drilll-x9",
        "2048-drilll",
        "kitchen drll",
        "",
    ]
    assert [text for text in texts if search_hybrid(shop, text).corrected_text] == []


def test_typos_lexical_and_prefix_options(shop):
    assert search_hybrid(shop, "headphnes", typos=False).total == 0
    explicit_lexical = search_hybrid(shop, "headphnes", lexical={"match": {"title": "headphnes"}})
    assert (explicit_lexical.total, explicit_lexical.corrected_text) == (0, None)
    assert search_hybrid(shop, "wirless headphne", prefix=True).corrected_text == "wireless headphne"
    assert search_hybrid(shop, "wirless headphne ", prefix=True).corrected_text == "wireless headphones "


def test_synonyms_and_keywords_are_not_typos(shop):
    shop.set_synonyms("shop", "drilll, auger\ndish washer, cleaner\nheadphones, router")
    assert search_hybrid(shop, "drilll").corrected_text is None
    assert search_hybrid(shop, "dish washer").corrected_text is None
    assert search_hybrid(shop, "headphnes").total == 6
    shop.upsert("shop", [{"_id": "coded", "code": "cabel"}])
    assert [hit.id for hit in search_hybrid(shop, "cabel", fields=["title", "code"]).hits] == ["coded"]


def test_indexed_typo_is_corrected_to_much_more_frequent_word(engine):
    create_index(engine, "shop", [*["steel bracket"] * 1000, *["oak shelf"] * 3, "oak braket"])
    assert search_hybrid(engine, "braket").corrected_text == "bracket"
    assert search_hybrid(engine, "oak braket").corrected_text is None


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_dense_retriever_reads_corrected_text(engine, alpha):
    engine.create_index("shop", {"mappings": DEFINITION["mappings"]})
    engine.upsert("shop", [{"_id": "1", "title": "wireless headphones"}])
    corrected, correct = (
        engine.search("shop", text, alpha=alpha, breakdown=True) for text in ("headphnes", "headphones")
    )
    assert corrected.corrected_text == "headphones"
    assert corrected.hits[0].breakdown == correct.hits[0].breakdown


def test_correct_text_is_encoded_once_without_waiting_for_the_rewrite(engine, monkeypatch):
    engine.create_index("shop", {"mappings": DEFINITION["mappings"]})
    engine.upsert("shop", [{"_id": "1", "title": "zorblax headphones"}])
    snapshot = engine.get_index("shop").shards[0].get_snapshot()
    encoder, encoded_texts, is_encoded = engine.models.get_encoder(ShardExecutor(snapshot)), [], Event()
    engine.search("shop", "headphones")  # the first search encodes the relevance floor's probes
    encode_query, rewrite_query = encoder.encode_query, QueryRewriter.rewrite_query

    def record_text(text):
        encoded_texts.append(text)
        is_encoded.set()
        return encode_query(text)

    def rewrite_after_encoding(*arguments):
        assert is_encoded.wait(30)
        return rewrite_query(*arguments)

    monkeypatch.setattr(encoder, "encode_query", record_text)
    monkeypatch.setattr(QueryRewriter, "rewrite_query", rewrite_after_encoding)
    assert engine.search("shop", "zorblax headphones").total == 1
    assert encoded_texts == ["zorblax headphones"]


@pytest.mark.parametrize(
    ("title", "text", "expected"),
    [
        ("Kühlschrank mit Gefrierfach", "Kühlschrnak", "kühlschrank"),
        ("Fußbodenheizung", "fußbodenhiezung", "fußbodenheizung"),
        ("Холодильник двухкамерный", "Холодильнк двухкамерный", "холодильник двухкамерный"),
        ("Υπολογιστής γραφείου", "υπολογσιτής", "υπολογιστής"),
        ("ثلاجات كهربائية", "كهربئاية", "كهربائية"),
        ("प्रेशर कुकर", "प्रेशर कुरक", "प्रेशर कुकर"),
        ("wireless mouse", "wireles-mouse", "wireless-mouse"),
        ("cotton t-shirt", "cotton t-shrit", "cotton t-shirt"),
        ("12-gauge wire", "12-guage wire", "12-gauge wire"),
        ("black white rug", "black/whiet rug", "black/white rug"),
        ("蓝牙 headphones", "蓝牙headphnes", "蓝牙headphones"),
        ("cake stand", "café", None),
    ],
)
def test_corrections_in_other_alphabets_and_beside_hyphens(engine, title, text, expected):
    create_index(engine, "shop", [title, "oak table"])
    assert search_hybrid(engine, text).corrected_text == expected


def test_only_first_candidate_terms_of_long_text_are_checked(shop):
    assert search_hybrid(shop, "drilll " * 4000).corrected_text.split().count("drill") == 8


def test_corrections_depend_only_on_live_documents(engine):
    rng = random.Random(5)
    stems = ["".join(rng.choices("bdklo", k=rng.randint(4, 6))) for _ in range(40)]
    words = [stem + ending for stem in stems for ending in ("", "s", "ing")]
    titles = [" ".join(rng.sample(words, 3)) for _ in range(240)]
    engine.create_index("after_deletes", DEFINITION)
    for start in range(0, 240, 60):
        engine.upsert(
            "after_deletes", [{"_id": str(index), "title": titles[index]} for index in range(start, start + 60)]
        )
    engine.delete("after_deletes", [str(index) for index in range(240) if index % 3])
    create_index(engine, "fresh", titles[::3])
    correction_count = 0
    for _ in range(300):
        word, offset = rng.choice(words), rng.randrange(7)
        typo = word[:offset] + rng.choice("bdklo") + word[offset + 1 :]
        text, prefix = f"{typo} {rng.choice(words)[: rng.randint(2, 9)]}", rng.random() < 0.5
        after_deletes, fresh = (search_hybrid(engine, text, name, prefix=prefix) for name in ("after_deletes", "fresh"))
        assert after_deletes.corrected_text == fresh.corrected_text
        assert [(hit.source, hit.score) for hit in after_deletes.hits] == [
            (hit.source, hit.score) for hit in fresh.hits
        ]
        correction_count += after_deletes.corrected_text is not None
    assert correction_count > 50


def test_names_and_codes_similar_to_a_word_are_not_corrected(engine):
    create_index(
        engine, "shop", [*["led television"] * 5, *["rgb light"] * 5, *["vitamin pills"] * 5, *["glass blender"] * 5]
    )
    assert search_hybrid(engine, "vitamun blender").corrected_text == "vitamin blender"
    for text in ("oled television", "rgbw light", "vitamix blender"):
        assert search_hybrid(engine, text).corrected_text is None


def test_word_in_another_field_of_live_document_is_not_corrected(shop):
    query_texts = ("cabel", "kitchen tablo")
    assert [search_hybrid(shop, text, fields=["title"]).corrected_text for text in query_texts] == [
        "cable",
        "kitchen table",
    ]
    shop.upsert("shop", [{"_id": "new", "title": "hose", "code": "Black+CaBel", "notes": "made by Tablo"}])
    assert [search_hybrid(shop, text, fields=["title"]).corrected_text for text in query_texts] == [None, None]
    shop.delete("shop", ["new"])
    assert [search_hybrid(shop, text, fields=["title"]).corrected_text for text in query_texts] == [
        "cable",
        "kitchen table",
    ]


def test_short_word_correction_must_cooccur_with_all_query_terms(engine):
    create_index(engine, "shop", [*["funky pop music"] * 5, *["batman figure"] * 5])
    assert search_hybrid(engine, "funko pop music").corrected_text == "funky pop music"
    assert search_hybrid(engine, "funko pop batman").corrected_text is None
