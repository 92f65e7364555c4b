import pickle
import subprocess
import sys

import pytest

from alphafuse.analysis import ANALYZERS, PRODUCT_ANALYZERS

PRODUCT_ANALYZER = ANALYZERS["product"]


def get_terms(text, analyzer=PRODUCT_ANALYZER):
    return {token.text for token in analyzer.tokenize_stemmed(text)}


def get_required_terms(text):
    return {token.text for token in PRODUCT_ANALYZER.tokenize_stemmed(text) if not token.compound}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The running Shoes", "the run shoe"),
        ("SKU-48291", "sku *sku48291 48291"),
        ("RTX4090-Ti", "rtx *rtx4090ti *rtx4090 4090 ti"),
        ("Wi-Fi/Bluetooth", "wi *wifi fi bluetooth"),
        ("A4 A/C", "a *a4 4 a *ac c"),
        ("C++ S24+", "c *c++ s *s24+ *s24 24"),
        ("$1,299.50, 15.6in", "1299.5 15.6 *15.6in in"),
        ("1/2in 1½", "0.5 *1/2in in 1.5"),
        ("sizes 8,10 2-Pack", "size 8 10 2 pack"),
        ("Acme™Pro", "acm pro"),
        ("GitHub备份脚本", "github 备 *备份 份 脚 *脚本 本"),
        ("ｶﾞｲﾄﾞ", "ガ *ガイ イ *イド ド"),
        ("हिन्दी йод", "हिन्द йод"),
        ("?! -- 😀 it's", "it"),
    ],
)
def test_tokens(text, expected):
    assert ["*" * token.compound + token.text for token in PRODUCT_ANALYZER.tokenize_stemmed(text)] == expected.split()


@pytest.mark.parametrize(
    ("query", "document"),
    [
        ("wifi", "Wi-Fi router"),
        ("16gb", "16 GB"),
        ("16 gb", "16GB"),
        ("men's", "mens"),
        ("mens", "Men’s"),
        ("loreal", "L'Oréal"),
        ("usa", "U.S.A."),
        ("3-in-1", "3 in 1"),
        ("1000", "1,000"),
        ("9780306406157", "978-0-306-40615-7"),
        ("50263851", "502.638.51"),
        ("creme brulee", "Cre\u0300me Brûlée"),
        ("strasse größe", "STRAẞE GRÖSSE"),
        ("lodz istanbul", "Łódź İSTANBUL"),
        ("οδος", "ΟΔΌΣ"),
        ("softhyphen", "soft\xadhyphen"),
        ("красная елка", "Красные ёлки"),
        ("كتاب 25", "كِتَـاب ٢٥"),
        ("iphone 15", "ｉＰｈｏｎｅ１５"),
        ("招商 公司", "招商证券股份有限公司"),
        ("github 脚本", "GitHub备份脚本"),
        ("コーヒー", "アイスｺｰﾋｰを飲む"),
        ("노트북", "게이밍노트북을"),
        ("0.75", "0,75"),
        ("0.5 mm", ".5mm"),
        ("2.5", "2.50"),
        ("1.5", "1,5"),
        ("1.25", "1¼"),
        ("1-1/4", "1¼"),
        ("311", "0311"),
        ("bookshelf foot lens", "Bookshelves feet lenses"),
        ("womens", "woman"),
        ("蓝牙耳机", "藍牙耳機"),
        ("りんご", "リンゴ"),
        ("قهوه اطفال", "القهوة للأطفال"),
        ("καρέκλα", "ΚΑΡΕΚΛΕΣ"),
        ("กาแฟ", "เครื่องชงกาแฟสด"),
    ],
)
def test_a_query_finds_another_spelling_with_all_words_required(query, document):
    assert get_required_terms(query)
    assert get_required_terms(query) <= get_terms(document)


@pytest.mark.parametrize(("one", "other"), [("мой", "мои\u0301"), ("か", "が"), ("कल", "काल"), ("1.5", "15")])
def test_diacritics_that_distinguish_words_are_kept(one, other):
    assert PRODUCT_ANALYZER.tokenize_unstemmed(one)[0].text != PRODUCT_ANALYZER.tokenize_unstemmed(other)[0].text


@pytest.mark.parametrize("query", ["SKU-48291", "sku48291", "sku 48291"])
@pytest.mark.parametrize("pattern", ["SKU-{}", "SKU{}", "(sku_{})"])
def test_an_identifier_matches_fully_and_its_neighbour_only_by_prefix(query, pattern):
    assert get_terms(query) <= get_terms(pattern.format(48291))
    assert get_terms(query) & get_terms(pattern.format(48290)) == {"sku"}


@pytest.mark.parametrize(
    ("one", "other"),
    [("1/2", "1-1/2"), (".5", "5"), ("100", "1"), ("10.0", "1"), ("24/7", "3.43"), ("ramen", "raman"), ("8,10", "8.1")],
)
def test_different_numbers_and_words_share_no_term(one, other):
    assert not get_terms(one) & get_terms(other)


@pytest.mark.parametrize(
    ("text", "terms", "stop_words"),
    [
        ("Tents for the 4-seasons", "tent 4 season", "for the"),
        ("The Who", "who", "the"),
        ("It", "it", ""),
        ("thé vert", "the vert", ""),
        ("a A4", "a a4 4", "a"),
    ],
)
def test_a_query_separates_stop_words_unless_they_are_content(text, terms, stop_words):
    query = PRODUCT_ANALYZER.tokenize_query(text)
    assert [token.text for token in query.tokens] == terms.split()
    assert [token.text for token in query.stop_words] == stop_words.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x box", {"x": ("xbox",), "box": ("xbox",)}),
        ("1 1/2", {"1": ("1.5",), "0.5": ("1.5",)}),
        ("0 36000-291452", dict.fromkeys(["0", "36000", "291452"], ("36000291452",))),
        ("2 4", {}),
        ("shirt s", {}),
        ("蓝牙耳机", {}),
    ],
)
def test_joined_terms(text, expected):
    assert PRODUCT_ANALYZER.find_joined_terms(text) == expected


@pytest.mark.parametrize(
    ("word", "expected"), [("tshirt", "t shirt"), ("airfryer", "air fryer"), ("1-1/2", "1 1/2"), ("carpet", None)]
)
def test_split_word(word, expected):
    assert PRODUCT_ANALYZER.split_word(word) == expected


@pytest.mark.parametrize(
    ("language", "query", "document"),
    [
        ("de", "Stühle", "Stuhl"),
        ("de", "mueller", "Müller"),
        ("de", "1299,5", "1.299,50"),
        ("de", "1,25", "1.25"),
        ("nl", "fietsen", "fiets"),
        ("fr", "cheval", "chevaux"),
        ("es", "camion", "camiones"),
        ("pl", "krzeslo", "krzesła"),
    ],
)
def test_a_language_gives_inflections_and_spellings_one_stem(language, query, document):
    analyzer = ANALYZERS[f"product_{language}"]
    assert get_terms(query, analyzer) == get_terms(document, analyzer)


@pytest.mark.parametrize(
    ("language", "word", "parts"),
    [
        ("de", "Esstisch", "Ess tisch"),
        ("de", "Bürostühle", "Büro stühle"),
        ("de", "Buerostuhl", "Buero stuhl"),
        ("de", "Großküche", "Groß küche"),
        ("de", "Arbeitshandschuhe", "Arbeits handschuhe hand schuhe"),
        ("de", "Geschirrspülmaschine", "Geschirr spül maschine"),
        ("nl", "regenjas", "regen jas"),
        *(("de", word, "") for word in ("klappbar", "Terrassen", "Lieferung", "Matratze", "ein" * 16 + "x")),
        *(("nl", word, "") for word in ("kussens", "schoenen")),
    ],
)
def test_subwords_have_the_offsets_of_their_parts(language, word, parts):
    tokens = ANALYZERS[f"product_{language}"].tokenize_unstemmed(word)
    assert [word[token.start : token.end] for token in tokens] == [word, *parts.split()]
    assert [token.position for token in tokens] == [0] * len(tokens)


@pytest.mark.parametrize("name", PRODUCT_ANALYZERS)
def test_every_language_has_a_stemmer_and_unpickles_to_the_shared_instance(name):
    analyzer = ANALYZERS[name]
    assert pickle.loads(pickle.dumps(analyzer)) is analyzer
    assert all(token.text for token in analyzer.tokenize_stemmed("s e en Lampen 0 ال"))


def test_offsets_survive_folding():
    text = "😀 Straße，ﬁne cafe\u0301 Men's 电脑"
    sources = [text[word.start : word.end] for word in PRODUCT_ANALYZER.tokenize_unstemmed(text)]
    assert sources == ["Straße", "ﬁne", "cafe\u0301", "Men's", "电", "电脑", "脑"]


def test_dictionaries_are_loaded_only_for_their_languages():
    script = """
import sys
opened_paths = []
sys.addaudithook(lambda event, arguments: event == "open" and opened_paths.append(str(arguments[0])))
from alphafuse.analysis import ANALYZERS
ANALYZERS["product"].tokenize_stemmed("café au lait")
assert "rjieba" not in sys.modules
assert not any(path.endswith(".txt.gz") for path in opened_paths)
ANALYZERS["product"].tokenize_stemmed("電腦")
assert any(path.endswith("simplified_chinese.txt.gz") for path in opened_paths)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
