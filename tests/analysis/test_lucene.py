import json
import random
from pathlib import Path

import pytest

from alphafuse.analysis import ANALYZERS
from alphafuse.analysis.lucene import find_standard_spans
from alphafuse.analysis.word_breaks import iter_word_spans
from alphafuse.common.errors import InvalidRequest
from alphafuse.index.schema.schema import Schema

RECORDED_PATH = Path(__file__).parents[1] / "conformance" / "analysis.jsonl"
CASES = [json.loads(line) for line in RECORDED_PATH.read_text("utf-8").splitlines()]


def get_terms(analyzer, text):
    return [token.text for token in ANALYZERS[analyzer].tokenize_stemmed(text)]


@pytest.mark.parametrize("analyzer", ["standard", "english", "cjk"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"][:20])
def test_agrees_with_opensearch(analyzer, case):
    tokens = ANALYZERS[analyzer].tokenize_stemmed(case["text"])
    assert [[token.text, token.position] for token in tokens] == case[analyzer]


def test_symbols_that_newer_unicode_no_longer_calls_pictographs_are_tokens():
    assert get_terms("standard", "5★ ☐ ☆") == ["5", "★", "☐"]


def test_ascii_fast_path_matches_unicode_word_breaking():
    rng, characters = random.Random(0), [*"aZ07:.,;'" * 20, *map(chr, range(128))]
    for text in ("".join(rng.choices(characters, k=rng.randrange(12))) for _ in range(20_000)):
        assert [(word.start, word.end) for word in ANALYZERS["standard"].tokenize_unstemmed(text)] == list(
            iter_word_spans(text)
        )


def test_porter_is_lucenes_and_not_snowballs():
    assert get_terms("english", "us trekked possibly apology") == ["us", "trek", "possibl", "apolog"]


def test_long_tokens_are_split_by_utf16_units():
    assert [len(term) for term in get_terms("standard", "𝐀" * 200)] == [127, 73]
    assert [len(term) for term in get_terms("whitespace", "𝐀" * 200)] == [128, 72]


def test_whitespace_keeps_case_punctuation_and_no_break_spaces():
    assert get_terms("whitespace", " Wi-Fi,\t5\xa0GHz\u3000路由器\n") == ["Wi-Fi,", "5\xa0GHz", "路由器"]


@pytest.mark.parametrize("text", ["", " Red  Sofa "])
def test_keyword_is_the_whole_text(text):
    assert ANALYZERS["keyword"].tokenize_stemmed(text) == [(text, 0, 0, len(text), False)]


@pytest.mark.parametrize(
    ("analyzer", "text", "sources"),
    [("english", "😀 the İnn's  doors", ["😀", "İnn's", "doors"]), ("cjk", "Ｘ ｶﾞｲﾄﾞ", ["Ｘ", "ｶﾞｲ", "ｲﾄﾞ"])],
)
def test_offsets_index_the_original_text(analyzer, text, sources):
    assert [text[token.start : token.end] for token in ANALYZERS[analyzer].tokenize_unstemmed(text)] == sources


@pytest.mark.parametrize(("name", "hint"), [("englsh", r"did you mean \[english\]"), ("ik_smart", "one of .product")])
def test_unknown_analyzer_is_rejected_with_a_suggestion(name, hint):
    with pytest.raises(InvalidRequest, match=rf"unknown analyzer \[{name}\].*{hint}"):
        Schema({}).resolve_analyzer_name(name)


def test_a_keycap_needs_no_variation_selector():
    assert get_terms("standard", "#\u20e3 *\ufe0f\u20e3 #") == ["#\u20e3", "*\ufe0f\u20e3"]


def test_letter_that_is_also_a_pictograph_uses_longest_match():
    assert get_terms("standard", "ℹ\u200d★ ℹnfo") == ["ℹ\u200d★", "ℹnfo"]


@pytest.mark.parametrize("max_length", [4, 255])
def test_the_ascii_shortcut_finds_the_spans_of_the_full_rules(max_length):
    rng, fragments = random.Random(0), [*"    \t_.,':é½\u0301\u200d😀か", "ab", "Cd", "12", "x" * 130]
    for _ in range(3000):
        text = "".join(rng.choices(fragments, k=rng.randrange(20)))
        assert list(find_standard_spans(text, max_length)) == list(iter_word_spans(text, max_length)), text
