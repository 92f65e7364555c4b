"""Stemmers and language analyzers. The expected terms were recorded from OpenSearch 3.5."""

import pytest

from alphafuse.analysis.query_terms import normalize_term
from alphafuse.index.schema import Schema

STEMMER_CASES = [
    ("french", "l'armoire anglaises bijoux balais mauvais niais chevaux", "l'armoir anglais bijoux bal mauv ni cheval"),
    ("italian", "dell'ironia divano sedie", "dell'iron divan sed"),
    ("german2", "haeuser größen", "haus gross"),
    (
        "light_french",
        "chevaux bateaux agrandissement créatrices vendeuses deuxième positivement folle",
        "cheval bateau agrandi crer vendeu deux positif fou",
    ),
    ("minimal_french", "chevaux baronnes tables thé", "cheval baron tabl thé"),
    ("light_german", "häusern kleinsten autos jacken", "haus klein autos jack"),
    ("minimal_german", "lehrerinnen häuser autos maus", "lehrerin haus auto maus"),
    ("light_italian", "bianche occhiali sedia camicia", "bianc occhial sedia camic"),
    ("light_spanish", "luces camiones ingleses mesa sillas", "luz camion ingles mesa sill"),
]
ANALYZER_CASES = [
    ("german", "Die Größen der Haeuser und Quellen", "gross haus quell"),
    ("french", "L'armoire et les chevaux d’été", "armoir cheval été"),
    ("dutch", "De fiets en het kind met banden", "fiets kinder band"),
    ("italian", "Dell'acqua e le camicie", "acqua camic"),
    ("spanish", "Las luces de los camiones", "luz camion"),
    ("pattern", "Wi-Fi_6 Café", "wi fi_6 caf"),
]


def join_terms(analyzer, text):
    return " ".join(token[0] for token in analyzer.analyze_stream(text).tokens)


@pytest.mark.parametrize(("language", "text", "expected"), STEMMER_CASES)
def test_a_stemmer_has_the_stems_of_lucene(language, text, expected):
    analyzer = Schema({}).analysis.build_inline_analyzer((), "whitespace", ({"type": "stemmer", "language": language},))
    assert join_terms(analyzer, text) == expected


@pytest.mark.parametrize(("name", "text", "expected"), ANALYZER_CASES)
def test_a_built_in_chain_has_the_terms_of_lucene(name, text, expected):
    schema = Schema({})
    assert join_terms(schema.get_analyzer(schema.resolve_analyzer_name(name)), text) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"), [("german", "Größen", "grossen"), ("french", "L'Armoires", "armoires")]
)
def test_a_prefix_or_fuzzy_word_is_normalized_but_not_stemmed(name, text, expected):
    schema = Schema({})
    assert normalize_term(schema.get_analyzer(schema.resolve_analyzer_name(name)), text) == expected


def test_an_overridden_stem_is_not_stemmed_again():
    filters = ({"type": "stemmer_override", "rules": ["mice, mouses => mouses"]}, "stemmer")
    analyzer = Schema({}).analysis.build_inline_analyzer((), "whitespace", filters)
    assert join_terms(analyzer, "mice houses") == "mouses hous"


def test_settings_with_default_values_are_accepted():
    analysis = {"filter": [], "normalizer": {"sortable": {"filter": ["lowercase", "german_normalization"]}}}
    settings = {"analysis": analysis, "index.blocks.write": "false", "number_of_replicas": None}
    mappings = {"dynamic_date_formats": [], "properties": {"name": {"type": "keyword", "normalizer": "sortable"}}}
    schema = Schema({"settings": settings, "mappings": mappings})
    assert schema.fields["name"].normalize_text("Größe") == "grosse"
    assert not schema.date_detection
