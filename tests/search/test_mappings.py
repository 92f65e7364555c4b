"""Index definitions and dynamic mapping, as a caller of the engine sees them."""

import pytest

from alphafuse.common.errors import InvalidRequest


def create_shop_index(engine, **mappings):
    engine.create_index("shop", {"mappings": mappings, "embedding": False})


def search_ids(engine, query):
    return [hit.id for hit in engine.search("shop", {"query": query}).hits]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"type": "join"}, r"\[a\].*type \[join\] is not one of"),
        ({"type": "text", "analyser": "english"}, r"\[a\].*analyser"),
        ({"type": "text", "analyzer": "englsh"}, r"\[a\].*did you mean \[english\]"),
        ({"type": "text", "similarity": "mine"}, r"\[a\].*unknown similarity \[mine\]"),
        ({"type": "keyword", "analyzer": "english"}, r"\[analyzer\] applies only to text"),
        ({"type": "keyword", "normalizer": "lower"}, r"\[mappings.properties.a.normalizer\].*\[lower\]"),
        ({"type": "scaled_float"}, r"\[scaling_factor\] is required"),
        ({"type": "text", "fields": {"raw": {"type": "keywrd"}}}, r"\[a.raw\].*\[keywrd\]"),
        ({"type": "long", "properties": {"b": {"type": "long"}}}, "both an object and a long"),
        ("text", r"mapping|mappings"),
    ],
)
def test_invalid_mapping_is_rejected_and_creates_no_index(engine, mapping, message):
    with pytest.raises(InvalidRequest, match=message):
        create_shop_index(engine, properties={"a": mapping})
    assert engine.list_indexes() == []


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"mapping": {}}, "mapping"),
        ({"mappings": {"dynamic_templates": [{}]}}, "dynamic_templates"),
        ({"mappings": {"properties": {"_id": {"type": "keyword"}}}}, r"\[_id\] is a reserved name"),
        ({"mappings": {"properties": {"a": {"type": "long"}, "a.b": {"type": "long"}}}}, r"cannot hold \[a.b\]"),
        ({"mappings": {"properties": {f"f{n}": {"type": "long"} for n in range(1001)}}}, "too many fields"),
        ({"settings": {"similarity": {"default": {"type": "DFR"}}}}, "DFR"),
        ({"settings": {"index.similarity.default.b": 2}}, "<= 1"),
        ({"settings": {"analysis": {"analyzer": {"mine": {"tokenizer": "icu"}}}}}, "mine.tokenizer"),
    ],
)
def test_invalid_definition_error_names_the_cause(engine, definition, message):
    with pytest.raises(InvalidRequest, match=message):
        engine.create_index("shop", definition | {"embedding": False})


def test_a_similarity_can_be_written_in_any_of_three_ways(engine):
    similarity = {"similarity": {"default": {"type": "BM25", "k1": 2, "b": 0}}}
    dotted = {"index.similarity.default.k1": "2", "index.similarity.default.b": "0"}
    for number, settings in enumerate([similarity, {"index": similarity}, dotted]):
        engine.create_index(f"shop{number}", {"settings": settings, "embedding": False})
        engine.upsert(f"shop{number}", [{"_id": "1", "name": "fan fan heater"}, {"_id": "2", "name": "hose"}])
        [hit] = engine.search(f"shop{number}", {"query": {"match": {"name": "fan"}}}).hits
        assert hit.score == pytest.approx(0.693147 * 2 * 3 / (2 + 2))


def test_new_fields_are_mapped_by_their_values(engine):
    create_shop_index(engine)
    document = {"名称": "Red Fan", "count": 3, "ratio": 0.5, "new": True, "seen": "2026-03-01", "none": None}
    engine.upsert("shop", [{"_id": "1", **document, "maker": [{"founded": [1990]}], "long": "x" * 257}])
    assert engine.get_index("shop").shards[0].snapshot.field_types == {
        "名称": "text",
        "名称.keyword": "keyword",
        "long": "text",
        "long.keyword": "keyword",
        "count": "long",
        "ratio": "float",
        "new": "boolean",
        "seen": "date",
        "maker.founded": "long",
    }
    assert (
        search_ids(engine, {"term": {"名称.keyword": "Red Fan"}})
        == search_ids(engine, {"match": {"名称": "fan"}})
        == ["1"]
    )
    assert search_ids(engine, {"exists": {"field": "long.keyword"}}) == []


def test_inferred_integer_field_widens_on_first_fraction(engine):
    create_shop_index(engine)
    engine.upsert("shop", [{"_id": "1", "price": 19}])
    engine.upsert("shop", [{"_id": "2", "price": 19.99}])
    assert search_ids(engine, {"range": {"price": {"gt": 19}}}) == ["2"]
    assert search_ids(engine, {"term": {"price": 19}}) == ["1"]


def test_a_value_of_the_wrong_type_fails_the_write_and_maps_nothing(engine):
    create_shop_index(engine)
    engine.upsert("shop", [{"_id": "1", "price": 19}])
    with pytest.raises(InvalidRequest, match=r"document \[3\].*\[price\].*\[cheap\]"):
        engine.upsert("shop", [{"_id": "2", "colour": "red"}, {"_id": "3", "price": "cheap"}])
    assert search_ids(engine, {"match_all": {}}) == ["1"]
    assert engine.get_index("shop").shards[0].snapshot.field_types == {"price": "long"}


def test_dynamic_false_skips_new_fields_and_strict_rejects_them(engine):
    create_shop_index(engine, dynamic="strict", properties={"name": {"type": "text"}, "extra": {"dynamic": False}})
    engine.upsert("shop", [{"_id": "1", "extra": {"colour": "red"}}])
    assert search_ids(engine, {"match": {"extra.colour": "red"}}) == []
    assert engine.get("shop", "1")["extra"] == {"colour": "red"}
    with pytest.raises(InvalidRequest, match=r"strict.*\[nmae\].*did you mean \[name\]"):
        engine.upsert("shop", [{"_id": "2", "nmae": "fan"}])
    engine.put_mapping("shop", {"properties": {"extra": {"properties": {"colour": {"type": "keyword"}}}}})
    assert search_ids(engine, {"match": {"extra.colour": "red"}}) == ["1"]


def test_default_search_analyzer_applies_without_field_search_analyzer(engine):
    analyzers = {"default": {"type": "standard"}, "default_search": {"type": "whitespace"}}
    properties = {
        "plain": {"type": "text"},
        "own": {"type": "text", "analyzer": "english", "search_analyzer": "english"},
    }
    definition = {"settings": {"analysis": {"analyzer": analyzers}}, "mappings": {"properties": properties}}
    engine.create_index("shop", definition | {"embedding": False})
    engine.upsert("shop", [{"_id": "1", "plain": "Fan", "own": "Fan"}])
    assert [search_ids(engine, {"match": {name: "Fan"}}) for name in properties] == [[], ["1"]]


def test_a_text_field_that_is_not_indexed_is_searched_only_by_name(engine):
    create_shop_index(engine, properties={"name": {"type": "text"}, "notes": {"type": "text", "index": False}})
    engine.upsert("shop", [{"_id": "1", "name": "fan", "notes": "recalled"}])
    assert (
        search_ids(engine, {"hybrid": "recalled"}) == search_ids(engine, {"multi_match": {"query": "recalled"}}) == []
    )
    assert search_ids(engine, {"multi_match": {"query": "recalled", "fields": ["notes"]}}) == ["1"]


def test_settings_that_do_not_affect_results_are_accepted(engine):
    settings = {"index": {"max_result_window": 50_000, "codec": "best_compression", "auto_expand_replicas": "0-1"}}
    mappings = {"properties": {"name": {"type": "text", "term_vector": "with_positions_offsets"}}}
    definition = {"aliases": {}, "settings": settings, "mappings": mappings, "embedding": False}
    assert engine.create_index("shop", definition).definition == definition
    with pytest.raises(InvalidRequest, match="max_result"):
        engine.create_index("other", definition | {"settings": {"max_result_window": 9}})
