"""Synonyms and search as you type."""

import random

import pytest

from alphafuse.common.errors import InvalidRequest

TEXT = {"type": "text", "analyzer": "product"}


@pytest.fixture
def shop(engine):
    def create_index(titles, synonyms=""):
        engine.create_index("shop", {"mappings": {"properties": {"title": TEXT, "text": TEXT}}, "embedding": False})
        engine.upsert("shop", [{"_id": title, "title": title, "text": "item"} for title in titles])
        engine.set_synonyms("shop", synonyms)
        return search_ids

    def search_ids(text, **options):
        query = {"hybrid": {"text": text, "typos": False, "min_lexical": 0, "min_relevance": 0, **options}}
        hits = engine.search("shop", {"query": query, "size": 200, "explain": len(text) < 12}).hits
        assert all(hit.explanation is None or hit.explanation.value == hit.score for hit in hits)
        return [hit.id for hit in hits]

    return create_index


def test_synonyms_count_as_one_term(shop, engine):
    find = shop(["red sofa", "red couches", "blue couch", "red chair"], "# seats\n\nSofas, couch")
    assert find("red SOFA", operator="and") == find("red couch", operator="and") == ["red sofa", "red couches"]
    engine.set_synonyms("shop", "")
    assert find("sofa") == ["red sofa"]


def test_explicit_rules_replace_terms_and_accumulate(shop):
    find = shop(
        ["tv", "television", "flat screen", "ipod", "pod"], "tv => television\ntv => flat screen\ni pod => ipod"
    )
    assert set(find("tv")) == {"television", "flat screen"}
    assert find("television") == ["television"]
    assert find("i pod", operator="and") == ["ipod"]


def test_multi_word_synonyms(shop):
    titles = ["red usb stick", "red flash drive", "red drive flash", "red pendrive", "blue flash drive", "red stick"]
    find = shop(titles, "usb stick, flash drive, pendrive")
    expected = {"red usb stick", "red flash drive", "red pendrive"}
    assert set(find("red usb sticks", operator="and")) == set(find("pendrive red", operator="and")) == expected
    assert set(find("red usb stick", minimum_should_match="2")) == expected | {"blue flash drive", "red stick"}
    assert find("usb stick")[0] == "red usb stick"


def test_the_longest_entry_wins(shop):
    find = shop(["hound", "frankfurter"], "dog => hound\nhot dog => frankfurter")
    assert (find("hot dog"), find("dog")) == (["frankfurter"], ["hound"])


def test_chinese(shop):
    find = shop(["华为手机", "华为移动电话", "华为电动移门", "华为 phone"], "手机, 移动电话, phone")
    for text in ("华为手机", "华为移动电话", "华为phone"):
        assert set(find(text, operator="and")) == {"华为手机", "华为移动电话", "华为 phone"}


def test_stop_words_signs_and_escapes(shop):
    rules = "vitamin a => retinol\nc++ => cpp\nit, computing\n1\\,000 => grand\nt-shirt, tee\na+, grand, a+ a+"
    find = shop(["retinol", "cpp", "computing", "grand", "tee", "tshirt", "t shirt"], rules)
    assert (find("vitamin a"), find("vitamin c"), find("C++"), find("it")) == (["retinol"], [], ["cpp"], [])
    assert find("1,000") == ["grand"]
    assert find("A+") == ["grand"]
    assert set(find("T-Shirts")) == {"tee", "tshirt", "t shirt"}


@pytest.mark.parametrize("rule", ["a => b => c", "=> b", "a =>", ",", "手机，电话", "a, " + "b" * 101, "a," * 257])
def test_invalid_rule_error_has_line_number_and_changes_nothing(shop, engine, rule):
    find = shop(["sofa"], "sofa, couch")
    with pytest.raises(InvalidRequest, match="line 3"):
        engine.set_synonyms("shop", f"# comment\ntv, television\n{rule}")
    assert find("couch") == ["sofa"]


def test_minimum_should_match_matches_reference_count(shop):
    rng, words = random.Random(2), ["ka", "lo", "mi", "nu", "pe", "ro"]
    titles = sorted({" ".join(rng.choices(words, k=rng.randint(1, 4))) for _ in range(120)})
    find = shop(titles, "ka lo, mi nu\npe, ro ka")
    synonyms = {"ka lo": "mi nu", "mi nu": "ka lo", "pe": "ro ka", "lo": "lo", "nu": "nu"}
    for _ in range(60):
        phrases = rng.sample(list(synonyms), rng.randint(1, 3))
        min_matches = rng.randint(1, len(" ".join(phrases).split()))
        match_counts = {
            title: sum(word in title or synonyms[phrase] in title for phrase in phrases for word in phrase.split())
            for title in titles
        }
        hit_ids = find(" ".join(phrases), minimum_should_match=str(min_matches))
        assert set(hit_ids) == {title for title in titles if match_counts[title] >= min_matches}


def test_last_word_matches_as_prefix(shop):
    find = shop(["red pendant", "red pens", "blue pencil", "red running shoes", "red thermos", "SKU-48291", "蓝牙耳机"])
    assert find("red pen", prefix=True, operator="and") == ["red pens", "red pendant"]
    assert find("red pen ", prefix=True, operator="and") == ["red pens"]
    assert find("pe red", prefix=True, operator="and") == find("pe") == []
    assert find("sku482", prefix=True, operator="and") == ["SKU-48291"]
    assert find("蓝牙耳", prefix=True, operator="and") == ["蓝牙耳机"]
    assert find("", prefix=True) == []
    for length in range(1, 8):
        assert "red running shoes" in find("RUNNING"[:length], prefix=True)


def test_stop_word_prefix_scores_but_is_not_required(shop):
    find = shop(["red mug", "red thermos"])
    assert find("the", prefix=True) == ["red thermos"]
    assert find("red the", prefix=True, operator="and") == ["red thermos", "red mug"]


def test_every_completion_is_found(shop):
    titles = [f"s{first}{second}x" for first in "bcdfghjklm" for second in "bcdfghjklm"]
    assert set(shop([*titles, "other"])("s", prefix=True)) == set(titles)


def test_prefix_prefers_the_common_completion(shop):
    phones = [f"samsung phone {model}" for model in "uvwxyz"]
    find = shop(["sams", "samsonite", *phones])
    assert find("sams", prefix=True) == [*phones, "sams", "samsonite"]
    assert find("sams", prefix=True, filter={"ids": {"values": ["samsonite", "sams", phones[0]]}})[0] == "sams"


def test_dense_retriever_reads_the_dominant_completion(engine):
    engine.create_index("phones", {"mappings": {"properties": {"title": TEXT}}})
    titles = ["samsung phone", "samsung television", "samsung charger", "samsonite suitcase"]
    engine.upsert("phones", [{"_id": title, "title": title} for title in titles])
    prefix, word = (engine.search("phones", text, prefix=True, breakdown=True) for text in ("sams", "samsung"))
    assert prefix.corrected_text is None
    assert (prefix.hits[0].id, prefix.hits[0].breakdown.cosine) == (word.hits[0].id, word.hits[0].breakdown.cosine)


@pytest.mark.parametrize("shard_count", [1, 2])
def test_the_completion_is_the_most_frequent_word_with_its_stem(engine, shard_count):
    definition = {"mappings": {"properties": {"title": TEXT}}, "settings": {"number_of_shards": shard_count}}
    engine.create_index("phones", definition)
    titles = ["iphone 13", "iphone 14", "iphone 15", "cable iphon", "adapter iphon"]
    engine.upsert("phones", [{"_id": title, "title": title} for title in titles])

    def get_cosines(text, **options):
        return {hit.id: hit.breakdown.cosine for hit in engine.search("phones", text, breakdown=True, **options).hits}

    assert get_cosines("iph", prefix=True) == get_cosines("iphone")
    only_one = {"filter": {"ids": {"values": titles[2:]}}, "typos": False}
    assert get_cosines("iph", prefix=True, **only_one) == get_cosines("iphon", **only_one)
    engine.delete("phones", titles[:2])
    assert get_cosines("iph", prefix=True) == get_cosines("iphon", typos=False)


def test_prefix_reaches_synonyms(shop):
    find = shop(["red sofa", "red counter", "red pendrive", "blue sofa"], "couch, sofa\nusb stick, pendrive")
    assert find("red cou", prefix=True, operator="and") == ["red counter", "red sofa"]
    assert find("usb sti", prefix=True, operator="and") == ["red pendrive"]
    assert find("cou") == find("cou ", prefix=True) == []


def test_partial_code_matches_only_if_no_document_has_it_whole(shop, engine):
    find = shop(["toner KX-TN450", "toner KX-TN210", "cable 128gbps", "board 2x48", "drill DCD771", "drill DCD7710"])
    assert find("KX-TN45 toner", operator="and") == find("kxtn45") == ["toner KX-TN450"]
    assert find("KX-TN45", operator="and", partial_codes=False) == []
    assert find("dcd771", operator="and") == ["drill DCD771"]
    assert find("dcd771", operator="and", filter={"ids": {"values": ["drill DCD7710"]}}) == ["drill DCD7710"]
    assert find("128gb", operator="and") == find("2x4", operator="and") == []


def test_a_prefix_keeps_its_synonyms(shop):
    find = shop(["red pc", "red computer", "red pcb", "blue pcb"], "pc, computer")
    assert set(find("red pc", prefix=True, operator="and")) == {"red pc", "red computer", "red pcb"}


def test_highlights_follow_corrections_synonyms_and_completions(shop, engine):
    shop(["big leather couch cushion"], "sofa, couch")
    body = {"query": {"hybrid": {"text": "leathr sofa cus", "prefix": True}}, "highlight": {"fields": {"title": {}}}}
    [hit] = engine.search("shop", body).hits
    assert hit.highlight == {"title": ["big <em>leather</em> <em>couch</em> <em>cushion</em>"]}
