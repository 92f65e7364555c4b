import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from alphafuse.analysis import ANALYZERS, Analyzer
from alphafuse.analysis import analyzer as analyzer_module
from alphafuse.analysis.analyzer import Stage
from alphafuse.analysis.folding import fold_text
from alphafuse.index.postings import tokenization
from alphafuse.index.postings.tokenization import tokenize_documents
from alphafuse.index.schema.schema import Schema

FRAGMENTS = [
    *"     \t\n-_./&',+#(½²ßİ™😀かｶﾞ한ก่й\u0301\u200d\xa0\x00\ud800",
    *["the", "A", "'s", "Running", "shoes", "48", "000", "ＧＢ", "笔记本电脑", "x" * 300],
]
parametrize_analyzer = pytest.mark.parametrize("analyzer", ANALYZERS.values(), ids=list(ANALYZERS))


def generate_text(rng):
    return "".join(rng.choices(FRAGMENTS, k=rng.randrange(12)))


def tokenize_to_rows(analyzer, documents):
    column, positions, _ = tokenize_documents(analyzer, documents)
    assert column.vocabulary == sorted({column.vocabulary[code] for code in column.values})
    assert column.values.dtype == positions.dtype == np.int32
    pairs = [(column.vocabulary[code], position) for code, position in zip(column.values, positions, strict=True)]
    return [pairs[column.offsets[doc] : column.offsets[doc + 1]] for doc in range(len(column))]


@pytest.mark.parametrize("name", ["product", "standard"])
def test_a_word_after_punctuation_starts_a_clause(name):
    values = ["Slim laptop, 1,000 GB (black) - free t-shirt | new", "bag&strap. Red"]
    column, _, starts_clause = tokenize_documents(ANALYZERS[name], [values])
    first_words = [column.vocabulary[code].replace(",", "") for code in column.values[starts_clause]]
    assert first_words == ["slim", "1000", "black", "free", "new", "bag", "red"]


def tokenize_reference(analyzer, values):
    row, base_position = [], 0
    for value in values:
        row += [(word.text, base_position + word.position) for word in analyzer.tokenize_unstemmed(value)]
        # A word put after the value shows how many positions it takes up, trailing stop words included.
        base_position += 100 + (
            analyzer.tokenize_unstemmed(value + " end")[-1].position if analyzer.splits_at_spaces else 1
        )
    return row


@parametrize_analyzer
def test_batch_tokenization_matches_per_document_analysis(analyzer):
    rng = random.Random(1)
    for size in [0, *[1] * 30, 600]:
        documents = [[generate_text(rng) for _ in range(rng.choice([0, 1, 1, 3]))] for _ in range(size)]
        assert tokenize_to_rows(analyzer, documents) == [tokenize_reference(analyzer, values) for values in documents]


def test_interrupted_or_full_token_cache_is_discarded(monkeypatch):
    def analyze(chunk):
        if chunk == "stop":
            raise KeyboardInterrupt
        return ANALYZERS["standard"].analyze_chunk(chunk)

    analyzer = Analyzer((), Stage(analyze, splits_at_spaces=True), (), None)
    with pytest.raises(KeyboardInterrupt):
        tokenize_documents(analyzer, [["red stop sofa"]])
    assert tokenize_to_rows(analyzer, [["sofa red"]]) == [[("sofa", 0), ("red", 1)]]
    monkeypatch.setattr(tokenization, "_MAX_CACHE_BYTES", 0)
    assert tokenize_to_rows(analyzer, [["red fan"]]) == [[("red", 0), ("fan", 1)]]
    assert analyzer not in tokenization._tokenizers


def test_position_gap_between_values_is_100():
    assert tokenize_to_rows(ANALYZERS["english"], [["red of", "", "sofa"]]) == [[("red", 0), ("sofa", 202)]]


@parametrize_analyzer
def test_tokens_are_ordered_and_lie_within_the_text(analyzer):
    rng = random.Random(2)
    for text in (generate_text(rng) for _ in range(2000)):
        words = analyzer.tokenize_unstemmed(text)
        word_positions = [word.position for word in words if not word.compound]
        assert word_positions == sorted(set(word_positions))
        assert [word.position for word in words] == sorted(word.position for word in words)
        assert all(0 <= word.start <= word.end <= len(text) for word in words)
        assert analyzer.tokenize_stemmed(text) == [word._replace(text=analyzer.stem(word.text)) for word in words]


def test_threads_share_a_cache_that_stays_bounded(monkeypatch):
    monkeypatch.setattr(analyzer_module, "_MAX_CACHE_BYTES", 250)
    product = ANALYZERS["product"]
    analyzer = Analyzer((), Stage(product.analyze_chunk_cached, splits_at_spaces=True), (), product.stem)
    texts = [f"running shoes {number}" for number in range(2000)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(analyzer.tokenize_stemmed, texts)) == list(map(product.tokenize_stemmed, texts))
    assert len(analyzer.analyze_chunk_cached.__self__) < 100


@parametrize_analyzer
def test_unpickling_returns_the_shared_analyzer_and_transfers_no_cache(analyzer):
    pickled = pickle.dumps(analyzer)
    analyzer.tokenize_stemmed("unpickled running shoes")
    assert pickle.dumps(analyzer) == pickled
    assert pickle.loads(pickled) is analyzer


def remove_characters(characters, text):
    offsets = [offset for offset, character in enumerate(text) if character not in characters]
    return "".join(text[offset] for offset in offsets), [(offset, offset + 1) for offset in offsets]


@pytest.mark.parametrize("splits_at_spaces", [True, False])
def test_a_custom_chain_maps_offsets_through_every_character_filter(splits_at_spaces):
    char_filters = (Stage(remove_characters, ("*",), splits_at_spaces), Stage(fold_text, splits_at_spaces=True))
    tokenizer = Stage(tokenize_whitespace, splits_at_spaces=True)
    analyzer = pickle.loads(pickle.dumps(Analyzer(char_filters, tokenizer, (), str.upper)))
    text = "**Straße** ﬁ*ne"
    assert analyzer.splits_at_spaces == splits_at_spaces
    assert [(token.text, text[token.start : token.end]) for token in analyzer.tokenize_stemmed(text)] == [
        ("STRASSE", "Straße"),
        ("FINE", "ﬁ*ne"),
    ]
    assert tokenize_to_rows(analyzer, [[text]]) == [[("strasse", 0), ("fine", 1)]]


def tokenize_whitespace(text):
    return ANALYZERS["whitespace"].analyze_chunk(text)


def test_the_schema_does_not_resolve_an_alias_twice():
    aliases = {"stemmed": {"type": "english"}, "english": {"type": "keyword"}}
    properties = {"title": {"type": "text", "analyzer": "stemmed"}}
    schema = Schema({"settings": {"analysis": {"analyzer": aliases}}, "mappings": {"properties": properties}})
    assert schema.get_analyzer(schema.fields["title"].analyzer) is ANALYZERS["english"]
