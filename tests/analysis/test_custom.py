"""Custom analyzers: recorded OpenSearch results, the batch tokenizers, Java's patterns, limits and refusals."""

import json
import lzma
import pickle
import random
from pathlib import Path

import pytest
from support import analysis_generator as generator
from support.analysis_results import find_result_difference, run_request
from support.opensearch import create_multi_segment_index

from alphafuse import Engine, InvalidRequest
from alphafuse.analysis.custom.languages import SnowballFilter
from alphafuse.analysis.custom.patterns import JavaPattern
from alphafuse.analysis.custom.pipeline import Pipeline
from alphafuse.common import limits
from alphafuse.index.postings.tokenization import tokenize_documents
from alphafuse.index.schema import Schema

# Written by `differential_analysis.py --record`.
RECORDINGS = lzma.decompress(
    (Path(__file__).parents[1] / "conformance" / "custom_analysis.jsonl.xz").read_bytes()
).splitlines()
SHINGLE_CHAINS = [
    {"tokenizer": "standard", "filter": ["lowercase", {"type": "shingle", **options}, "snowball"]}
    for options in ({}, {"min_shingle_size": 3, "max_shingle_size": 4, "token_separator": ""})
]


@pytest.fixture
def engine(tmp_path):
    with Engine(tmp_path) as engine:
        yield engine


def build_analyzer(tokenizer="standard", filter=(), char_filter=()):
    return Schema({}).analysis.build_inline_analyzer(char_filter, tokenizer, filter)


def define_index(filters, tokenizer="whitespace"):
    analyzer = {"tokenizer": tokenizer, "filter": list(filters)}
    return {
        "settings": {"analysis": {"analyzer": {"default": analyzer}, "filter": filters}},
        "mappings": {"properties": {"title": {"type": "text"}}},
        "embedding": False,
    }


@pytest.mark.parametrize("recording", list(map(json.loads, RECORDINGS)), ids=range(len(RECORDINGS)))
def test_results_match_those_recorded_from_opensearch(engine, recording):
    definition, documents, rng = recording["definition"], recording["documents"], random.Random(0)
    with create_multi_segment_index(engine, "differential", definition, documents, rng, generator.generate_document):
        for body, expected in recording["cases"]:
            assert find_result_difference(run_request(engine, body), expected) is None, body


def list_positions_and_terms(analyzer, values):
    pairs, position = [], -1
    for stream in map(analyzer.analyze_stream, values):
        for index, token in enumerate(stream.tokens):
            pairs.append((position := position + (token[1] or index == 0), token[0]))
        position += stream.trailing_gap + 100
    return sorted(pairs)


def generate_context_chain(rng):
    chain, sizes = generator.generate_chain(rng), {"min_shingle_size": rng.randint(2, 3), "max_shingle_size": 3}
    context_filter = rng.choice(["unique", "shingle", {"type": "shingle", **sizes, "output_unigrams": False}])
    return chain | {"filter": [*chain["filter"][: rng.randint(0, 3)], "stop", context_filter, "snowball"]}


def test_batch_tokenization_matches_the_analysis_of_whole_values():
    rng, tested_count = random.Random(0), 0
    chains = [*SHINGLE_CHAINS, *(generator.generate_chain(rng) for _ in range(200))]
    for chain in chains + [generate_context_chain(rng) for _ in range(60)]:
        try:
            analyzer = build_analyzer(**chain)
        except InvalidRequest:
            continue
        documents = [[], [""], *([generator.generate_text(rng) for _ in range(rng.randint(1, 2))] for _ in range(8))]
        for batch in documents[:1], documents[:2], documents:
            column, positions, _ = tokenize_documents(analyzer, batch)
            terms = [analyzer.stem(column.vocabulary[code]) for code in column.values]
            pairs = list(zip(positions.tolist(), terms, strict=True))
            for values, start, end in zip(batch, column.offsets, column.offsets[1:], strict=False):
                assert sorted(pairs[start:end]) == list_positions_and_terms(analyzer, values), (chain, values)
        tested_count += 1
    assert tested_count > 200


def test_the_batch_pipeline_matches_the_filters_on_each_token():
    """The texts have few lengths and character types, so most repeat what was traced for another."""
    rng, tested_count = random.Random(1), 0
    for _ in range(150):
        try:
            pipeline = Pipeline(build_analyzer(**generator.generate_chain(rng)).chain)
        except InvalidRequest:
            continue
        shapes = [
            rng.choices(["asy", "ABS", "015", "-.'+", "é½É"], [3, 2, 2, 2, 1], k=rng.randint(1, 6)) for _ in range(8)
        ]
        texts = ["".join(map(rng.choice, shape)) for shape in shapes * 5] + rng.sample(generator.WORDS, 15)
        for text, layout, terms in zip(texts, *pipeline.create_batch_pipeline().analyze_tokens(texts), strict=True):
            actual, expected = layout.build_stream(terms), pipeline.analyze_token(text, 1000)
            assert (actual.tokens, actual.trailing_gap) == (expected.tokens, expected.trailing_gap), text
            assert actual.is_local == expected.is_local
        tested_count += 1
    assert tested_count > 100


def test_english_words_have_the_same_stems_in_a_batch():
    words = ["pasting", "organic", "evenings", "biologists", "vying", "dying", "''s", "running shoes", "a\nogist"]
    stemmer = SnowballFilter()
    assert stemmer.get_term_mapping().map_terms(words) == list(map(stemmer.filter_term, words))


@pytest.mark.parametrize("separator", [" ", ","])
def test_the_token_limit_applies_to_each_document_of_a_batch(monkeypatch, separator):
    monkeypatch.setattr("alphafuse.common.limits.MAX_DOCUMENT_TOKENS", 50)
    analyzer = build_analyzer(filter=[{"type": "edge_ngram", "max_gram": 10 + ord(separator)}])
    words = [f"{letter}" * 10 for letter in "abcdefghijklmnopqrst"]
    column, _, _ = tokenize_documents(analyzer, [[word] for word in words])
    assert [analyzer.stem(column.vocabulary[code]) for code in column.values] == [
        term for word in words for term in [word, *(word[:size] for size in range(2, 10)), word[0]]
    ]
    with pytest.raises(InvalidRequest, match="more than 50 tokens"):
        tokenize_documents(analyzer, [[separator.join(words).upper()]])


def test_a_shingle_does_not_span_two_values():
    analyzer = build_analyzer(**SHINGLE_CHAINS[0])
    column, positions, _ = tokenize_documents(analyzer, [["red shoes", "bag"], ["hat"]])
    terms = [analyzer.stem(column.vocabulary[code]) for code in column.values]
    assert (terms, positions.tolist()) == (["red", "red sho", "shoe", "bag", "hat"], [0, 0, 1, 102, 0])


@pytest.mark.parametrize("gram_type", ["ngram", "edge_ngram"])
def test_an_ngram_filter_hides_earlier_trailing_gaps_from_shingles(gram_type):
    """The expected terms are OpenSearch's: a filler for `xy`, which has no n-gram, and none for the stop word."""
    filters = ["stop", {"type": gram_type, "min_gram": 3, "max_gram": 3}, {"type": "shingle", "max_shingle_size": 3}]
    tokens = build_analyzer("whitespace", filters).analyze_stream("red xy and").tokens
    assert [token[0] for token in tokens] == ["red", "red _"]


def test_equal_chains_share_an_analyzer_also_after_pickling():
    analyzer = build_analyzer(filter=["lowercase", {"type": "pattern_replace", "pattern": "a"}])
    assert pickle.loads(pickle.dumps(analyzer)) is analyzer


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\w+", "café٣", ["caf"]),
        (r"(?U)\w+", "café", ["café"]),
        (r"[\W&&[^ ]]", "a é", ["é"]),
        (r"\p{Alpha}+|\p{Punct}", "né$", ["n", "$"]),
        (r"\p{IsGreek}\p{Lu}", "αÉ", ["αÉ"]),
        (r"(?i)é|k", "ÉK", ["K"]),
        (r"(?iu)é|ß", "Éss", ["É"]),
        (r"\Q1+1\E\x{3d}\062", "1+1=2", ["1+1=2"]),
        (r"(?<twin>.)\k<twin>", "hello", ["ll"]),
        (r"(?<![0-9/]|[0-9]-)\d", "1-2 3", ["1", "3"]),
        (r"[+--]\h.", "- a,\t\r", ["- a"]),
        (r"a*?", "ab", ["", "", ""]),
        (r"b\Z", "b\nb\n", ["b"]),
    ],
)
def test_patterns_have_the_meaning_that_they_have_in_java(pattern, text, expected):
    assert [match[0] for match in JavaPattern(pattern).find_matches(text)] == expected


def test_a_slow_pattern_fails_only_its_own_document(engine, monkeypatch):
    monkeypatch.setattr(limits, "REGEX_SECONDS", 0.1)
    engine.create_index("shop", define_index({"slow": {"type": "pattern_replace", "pattern": r"^(a|aa)+\1$"}}))
    slow_text = "a" * 60 + "b"
    with pytest.raises(InvalidRequest, match=r"document \[2\].*\[title\].*time limit"):
        engine.upsert("shop", [{"_id": "1", "title": "fan"}, {"_id": "2", "title": slow_text}])
    with pytest.raises(InvalidRequest, match="time limit"):
        engine.search("shop", {"query": {"match": {"title": slow_text}}})
    engine.upsert("shop", [{"_id": "1", "title": "fan"}])
    assert engine.search("shop", {"query": {"match": {"title": "fan"}}}).total == 1


def test_the_expansion_of_a_document_and_of_a_query_is_limited(engine):
    engine.create_index("shop", define_index({"grams": {"type": "ngram", "min_gram": 1, "max_gram": 50}}))
    with pytest.raises(InvalidRequest, match=r"document \[1\].*more than 1,000,000 tokens"):
        engine.upsert("shop", [{"_id": "1", "title": " ".join(["x" * 60] * 1_000)}])
    with pytest.raises(InvalidRequest, match=r"more than 65,536 tokens"):
        engine.search("shop", {"query": {"match": {"title": " ".join(["x" * 60] * 100)}}})
    with pytest.raises(InvalidRequest, match="too many terms in one request"):
        engine.search("shop", {"query": {"bool": {"should": [{"match": {"title": "x" * n}} for n in range(30, 80)]}}})


def test_the_paths_of_a_graph_are_limited(engine):
    engine.create_index("shop", define_index({"names": {"type": "synonym_graph", "synonyms": ["ny, new york"]}}))
    engine.upsert("shop", [{"_id": "1", "title": "ny"}])
    assert engine.search("shop", {"query": {"match": {"title": "ny " * 40}}}).total == 1
    with pytest.raises(InvalidRequest, match=r"too many (paths|terms)"):
        engine.search("shop", {"query": {"match_phrase": {"title": {"query": "ny " * 40, "slop": 1}}}})


def test_replacements_cannot_grow_a_text_exponentially():
    doubling = {"type": "pattern_replace", "pattern": ".+", "replacement": "$0$0"}
    for analyzer in (build_analyzer(char_filter=[doubling] * 40), build_analyzer(filter=[doubling] * 40)):
        with pytest.raises(InvalidRequest, match="16 times as long"):
            analyzer.analyze_stream("fan")


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"type": "hunspell"}, r"\[settings.analysis.filter.mine.type\].*\[hunspell\]"),
        ({"type": "phonetic", "encoder": "soundex"}, r"\[settings.analysis.filter.mine.encoder\].*soundex"),
        ({"type": "stop", "stopwords_path": "stop.txt"}, r"\[settings.analysis.filter.mine.stopwords_path\]"),
        ({"type": "stop", "stopwords": "_thai_"}, r"filter.mine\].*\[_thai_\]"),
        ({"type": "stemmer", "language": "light_english"}, r"filter.mine\].*\[light_english\]"),
        ({"type": "stemmer_override", "rules": ["mice"]}, r"filter.mine\].*\[rules\] has \[mice\]"),
        ({"type": "ngram", "min_gram": 0}, r"\[settings.analysis.filter.mine.min_gram\]"),
        ({"type": "pattern_replace", "pattern": "(a"}, r"filter.mine\].*bad pattern"),
        ({"type": "pattern_replace", "pattern": "((a{999}){999}){999}"}, "counted repeats"),
        ({"type": "pattern_replace", "pattern": "a", "replacement": "$1"}, r"\[replacement\]"),
        ({"type": "synonym", "synonyms": ["a => b => c"]}, r"analyzer.default.filter\].*only one =>"),
    ],
)
def test_a_refusal_names_the_path_of_its_key(definition, message):
    with pytest.raises(InvalidRequest, match=message):
        Schema(define_index({"mine": definition}))


def test_german_snowball_has_the_stems_of_lucene():
    text = "geleistetes häuser haeuser quelle system kenntnisse freundlichkeit treue maker's"
    tokens = build_analyzer(filter=[{"type": "stemmer", "language": "german"}]).analyze_stream(text).tokens
    assert " ".join(token[0] for token in tokens) == "geleistet haus haus quell system kenntnis freundlich treu maker's"


def test_phonetic_has_the_codes_of_commons_codec():
    text = "knight wright thumb science judge laughter nation character school xylophone whale quick 123"
    terms = [token[0] for token in build_analyzer(filter=["phonetic"]).analyze_stream(text).tokens]
    assert " ".join(terms) == "NT RT 0M SNS JJ LTR NXN KRKT SKL SLFN WL KK 123"
    tokens = build_analyzer(filter=[{"type": "phonetic", "replace": False}]).analyze_stream("whale 12").tokens
    assert [token[:2] for token in tokens] == [("WL", 1), ("whale", 0), ("12", 1)]


def test_elision_and_the_snowball_analyzer(engine):
    tokens = engine.analyze(None, "L'avion d’or aujourd'hui", tokenizer="standard", filter=["elision"])
    assert [token.token for token in tokens] == ["avion", "or", "aujourd'hui"]
    assert [token.token for token in engine.analyze(None, "The maker's Running", analyzer="snowball")] == [
        "maker",
        "run",
    ]


def test_english_snowball_has_the_stems_of_lucene():
    text = "organic universal international pasted evenings biologists vying added skis"
    terms = [token[0] for token in build_analyzer(filter=["snowball"]).analyze_stream(text).tokens]
    assert terms == ["organ", "univers", "intern", "past", "even", "biologist", "vy", "add", "ski"]
