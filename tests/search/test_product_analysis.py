"""Searches over the product analyzers: match sets, highlights, inferred languages and indexes of release 0.1.0."""

import json
import tarfile
from pathlib import Path

import pytest

from alphafuse import Engine, load_catalogue

RELEASED_ARCHIVE = Path(__file__).parents[1] / "format_1" / "product_analyzer.tar.xz"


def create_index(engine, titles, analyzer="product", name="shop"):
    mappings = {"properties": {"title": {"type": "text", "analyzer": analyzer}}}
    engine.create_index(name, {"mappings": mappings, "embedding": False})
    engine.upsert(name, [{"_id": title, "title": title} for title in titles])


def search_ids(engine, text, name="shop", **options):
    return [hit.id for hit in engine.search(name, text, alpha=0, **options).hits]


@pytest.mark.parametrize("options", [{}, {"operator": "and"}, {"prefix": True}])
def test_a_stop_word_adds_to_the_score_but_is_neither_required_nor_enough(engine, options):
    create_index(engine, ["Kids Tent", "Tent for Kids", "Case for Phones"])
    assert search_ids(engine, "tent for kids", **options) == ["Tent for Kids", "Kids Tent"]


@pytest.mark.parametrize("query", ["t shirt", "t-shirt", "tshirt"])
def test_each_spelling_of_a_joined_word_finds_the_others_with_all_words_required(engine, query):
    create_index(engine, ["T Shirt", "T-Shirt", "Tshirt", "Dress Shirt"])
    assert set(search_ids(engine, query, operator="and")) == {"T Shirt", "T-Shirt", "Tshirt"}


@pytest.mark.parametrize("query", ["1 1/2", "1-1/2", "1½"])
def test_each_spelling_of_a_mixed_number_finds_the_others(engine, query):
    create_index(engine, ["1 1/2", "1-1/2", "1.5", "1/2", "2-1/2"])
    assert set(search_ids(engine, query, operator="and")) == {"1 1/2", "1-1/2", "1.5"}


def test_the_head_of_a_compound_noun_outranks_its_modifier(engine):
    create_index(engine, ["Jackenhalter", "Lederjacke mit Kapuze", "Hose"], "product_de")
    assert search_ids(engine, "jacke") == ["Lederjacke mit Kapuze", "Jackenhalter"]


@pytest.mark.parametrize(
    ("analyzer", "query", "expected"),
    [
        ("product", "foot mouse", "<em>Feet</em> of <em>mice</em>"),
        ("product", "0.5 311", "Bit <em>1/2</em> or <em>.50</em> no. <em>0311</em>"),
        ("product", "耳机", "藍牙<em>耳機</em>"),
        ("product_de", "stuhl", "Großer Büro<em>stuhl</em>, Buero<em>stuehle</em>"),
    ],
)
def test_highlights_mark_other_spellings(engine, analyzer, query, expected):
    create_index(engine, [expected.replace("<em>", "").replace("</em>", "")], analyzer)
    [hit] = engine.search("shop", query, alpha=0, highlight={"fields": {"title": {}}}).hits
    assert list(hit.highlight["title"]) == [expected]


def test_scores_do_not_depend_on_the_history_of_writes(engine):
    titles = ["Gartenschlauch 20 m", "Schlauch", "Garten Lampe"]
    create_index(engine, titles, "product_de")
    create_index(engine, ["Schlauchwagen", titles[2]], "product_de", "edited")
    for title in titles[:2]:
        engine.upsert("edited", [{"_id": title, "title": title}])
    engine.delete("edited", ["Schlauchwagen"])
    loaded, edited = (
        {hit.id: hit.score for hit in engine.search(name, "garten schlauch", alpha=0, min_relevance=0).hits}
        for name in ("shop", "edited")
    )
    assert len(loaded) == 3 and edited == pytest.approx(loaded)


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        ("Houten tafel|Rode stoel met kussen|Damesfiets met mand", "product_nl"),
        ("Tasse mit Henkel|Spiegel mit Rahmen|Teppich aus Wolle", "product_de"),
        ("Nike Pegasus|Adidas Ultraboost|Asics Kayano Running Shoes", "product"),
        ("Crème Brûlée Torch|Oak Table|Garden Hose Reel|Kühlschrank mit Gefrierfach", "product"),
        ("蓝牙耳机|洗衣机|运动鞋", "product"),
    ],
)
def test_inference_selects_the_analyzer_and_later_columns_share_it(engine, tmp_path, titles, expected):
    path = tmp_path / "catalogue.jsonl"
    for extra in ({}, {"description": "A long text in English about this product"}):
        rows = [{"_id": title, "title": title, "_vector": [1.0, 0.0], **extra} for title in titles.split("|")]
        path.write_text("\n".join(map(json.dumps, rows)))
        load_catalogue(engine, "shop", path)
    properties = engine.describe_index("shop").definition["mappings"]["properties"]
    assert [properties[name]["analyzer"] for name in ("title", "description")] == [expected] * 2


@pytest.mark.parametrize("name", ["single", "sharded"])
def test_a_released_index_gets_the_new_analysis_when_it_opens(tmp_path, name):
    def assert_new_analysis(engine):
        assert engine.describe_index(name).documents == 4
        for query, expected in {"it": "p0", "shelf": "p1", "耳机": "p2", "311": "p3"}.items():
            assert search_ids(engine, query, name, typos=False) == [expected]

    with tarfile.open(RELEASED_ARCHIVE) as archive:
        archive.extractall(tmp_path)
    with Engine(tmp_path / "data", read_only=True) as reader:
        assert_new_analysis(reader)
        with Engine(tmp_path / "data") as writer:
            assert_new_analysis(writer)
        assert_new_analysis(reader)
    with Engine(tmp_path / "restored") as engine, (tmp_path / f"{name}.backup").open("rb") as backup:
        engine.restore(name, backup)
        assert_new_analysis(engine)
