"""The mapping keys that change what is indexed or returned, through writes, rebuilds, shards and `hybrid`."""

import io

import pytest

from alphafuse import Engine, InvalidRequest
from alphafuse.index.documents.batch import DocumentBatch
from alphafuse.index.schema import Schema

TITLES = [
    "Wireless headphones",
    "Laptop sleeve",
    "Gaming laptop",
    "Leather sofa",
    "Flat screen",
    "AA batteries",
    "Desk lamp",
]
FILTERS = {
    "prefixes": {"type": "edge_ngram", "min_gram": 1, "max_gram": 20},
    "trigrams": {"type": "ngram", "min_gram": 3, "max_gram": 3},
    "names": {"type": "synonym_graph", "synonyms": ["tv, flat screen", "couch, sofa"]},
}
CHAINS = {
    "prefixes": ["lowercase", "prefixes"],
    "trigrams": ["lowercase", "trigrams"],
    "shingles": ["lowercase", "shingle", "snowball"],
    "repeated": ["lowercase", "keyword_repeat", "stemmer", "remove_duplicates"],
    "names": ["lowercase", "names", "snowball", "asciifolding"],
}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("data")) as engine:
        yield engine


def create_index(engine, name, mappings, documents, embedding=False, **settings):
    engine.create_index(name, {"mappings": mappings, "settings": settings, "embedding": embedding})
    engine.upsert(name, [{"_id": str(index), **document} for index, document in enumerate(documents)])


def search_ids(engine, name, query):
    return sorted(hit.id for hit in engine.search(name, {"query": query}).hits)


@pytest.mark.parametrize("chain", CHAINS)
def test_hybrid_reads_words_and_not_derived_terms(engine, chain):
    analysis = {"filter": FILTERS, "analyzer": {"default": {"tokenizer": "standard", "filter": CHAINS[chain]}}}
    documents = [{"title": title} for title in TITLES]
    create_index(
        engine, chain, {"properties": {"title": {"type": "text"}}}, documents, analysis=analysis, number_of_shards=2
    )

    def search(text, **options):
        response = engine.search(chain, {"query": {"hybrid": {"text": text, "alpha": 0, **options}}})
        return response.corrected_text, [hit.source["title"] for hit in response.hits]

    assert search("wirless headphones") == ("wireless headphones", ["Wireless headphones"])
    assert search("bateries") == ("batteries", ["AA batteries"])
    assert search("gaming laptop")[1][0] == "Gaming laptop"
    assert search("leather sofa", operator="and") == (None, ["Leather sofa"])
    assert search("headp", prefix=True)[1] == ["Wireless headphones"]
    assert search("lxqzvk")[1] == []
    if chain == "names":
        assert search("leather couch", operator="and") == (None, ["Leather sofa"])
        assert search("tv") == (None, ["Flat screen"])


def test_excluded_source_is_kept_but_never_returned(engine):
    variants = {"type": "nested", "properties": {"cost": {"type": "long"}, "size": {"type": "keyword"}}}
    mappings = {"_source": {"excludes": ["secret", "*.cost"]}, "properties": {"variants": variants}}
    create_index(
        engine, "hidden", mappings, [{"title": "fan", "secret": "zebra", "variants": [{"cost": 77, "size": "S"}]}]
    )
    engine.update("hidden", [{"_id": "0", "title": "big fan"}])
    engine.reindex("hidden", {"settings": {"number_of_shards": 2}})
    visible = {"title": "big fan", "variants": [{"size": "S"}]}
    assert engine.get("hidden", "0") == visible
    assert list(engine.export("hidden")) == [{"_id": "0", **visible}]

    nested = {"path": "variants", "query": {"term": {"variants.cost": 77}}, "inner_hits": {}}
    body = {
        "query": {"bool": {"must": [{"match": {"secret": "zebra"}}], "filter": {"nested": nested}}},
        "_source": ["*", "secret"],
        "highlight": {"fields": {"*": {"no_match_size": 50}}},
        "fields": ["*"],
        "aggs": {"top": {"top_hits": {}}},
    }
    response = engine.search("hidden", body)
    assert [hit.source for hit in response.hits] == [visible]
    assert "zebra" not in repr(response) and "cost" not in repr(response)

    with pytest.raises(InvalidRequest, match=r"\[_source\] cannot be changed"):
        engine.put_mapping("hidden", {"_source": {"excludes": []}})
    engine.backup("hidden", backup := io.BytesIO())
    engine.restore("restored", io.BytesIO(backup.getvalue()))
    engine.reindex("restored", {"mappings": {}})
    assert engine.get("restored", "0")["secret"] == "zebra"


def test_copies_follow_updates_and_leave_nested_objects(engine):
    color = {"type": "keyword", "copy_to": "all"}
    properties = {"brand": {"type": "keyword", "copy_to": "all"}, "all": {"type": "text"}}
    properties["variants"] = {"type": "nested", "properties": {"color": color}}
    create_index(engine, "copies", {"properties": properties}, [{"brand": "Acme", "variants": [{"color": "Red"}]}, {}])
    engine.update("copies", [{"_id": "0", "brand": "Bolt"}, {"_id": "1", "variants": [{"color": "Blue"}]}])
    matches = [search_ids(engine, "copies", {"match": {"all": word}}) for word in ("acme", "bolt", "red", "blue")]
    assert matches == [[], ["0"], ["0"], ["1"]]
    [hit] = engine.search("copies", {"query": {"match": {"all": "bolt"}}, "highlight": {"fields": {"all": {}}}}).hits
    assert (hit.highlight, "all" in hit.source) == ({"all": ["<em>Bolt</em>"]}, False)


def test_null_value_replaces_only_an_explicit_null(engine):
    properties = {"brand": {"type": "keyword", "null_value": "none"}}
    create_index(engine, "nulls", {"properties": properties}, [{"brand": None}, {}, {"brand": []}, {"brand": "a"}, {}])
    assert search_ids(engine, "nulls", {"term": {"brand": "none"}}) == ["0"]
    engine.upsert("nulls", [{"_id": "0"}])
    engine.upsert("nulls", [{"_id": "1", "brand": None}])
    assert search_ids(engine, "nulls", {"term": {"brand": "none"}}) == ["1"]


def test_templates_map_objects_and_substitute_names(engine):
    templates = [
        {"options": {"match": "options", "match_mapping_type": "object", "mapping": {"type": "nested"}}},
        {"places": {"match": "*_location", "mapping": {"type": "geo_point"}}},
        {"attributes": {"path_match": "meta.*", "mapping": {"properties": {"long": {"type": "long"}}}}},
        {"strings": {"match_mapping_type": "string", "mapping": {"fields": {"{name}_raw": {"type": "keyword"}}}}},
    ]
    document = {"options": [{"size": "S"}], "shop_location": {"lat": 1, "lon": 2}, "meta": {"rank": [{"long": "x"}]}}
    settings = {"mapping.ignore_malformed": True, "mapping.total_fields.limit": 5000, "number_of_shards": 2}
    create_index(engine, "templates", {"dynamic_templates": templates}, [document, {"name": "Fan"}], **settings)
    properties = engine.describe_index("templates").definition["mappings"]["properties"]
    assert properties["name"] == {"type": "text", "fields": {"name_raw": {"type": "keyword"}}}
    assert (properties["options"]["type"], properties["shop_location"]["type"]) == ("nested", "geo_point")
    assert properties["meta"]["properties"]["rank"]["properties"] == {"long": {"type": "long"}}
    nested = {"path": "options", "query": {"term": {"options.size.size_raw": "S"}}}
    assert search_ids(engine, "templates", {"nested": nested}) == ["0"]


@pytest.mark.parametrize(
    ("definition", "path"),
    [
        ({"settings": {"index.sort.field": "price"}}, "settings.sort"),
        ({"settings": {"similarity": {"mine": {"type": "DFR"}}}}, "settings.similarity.mine.type"),
        ({"mappings": {"runtime": {}}}, "mappings.runtime"),
        ({"mappings": {"properties": {"a": {"type": "long", "null_value": "x"}}}}, "mappings.properties.a.null_value"),
        (
            {"mappings": {"properties": {"a": {"type": "text", "fields": {"b": {"type": "text", "boost": 2}}}}}},
            "mappings.properties.a.fields.b.boost",
        ),
        (
            {"mappings": {"dynamic_templates": [{"all": {"mapping": {"type": "ip"}}}]}},
            "mappings.dynamic_templates.0.all.mapping.type",
        ),
    ],
)
def test_a_refusal_names_the_path_of_its_key(engine, definition, path):
    with pytest.raises(InvalidRequest, match=rf"bad \[{path}\]"):
        engine.create_index("refused", definition)


@pytest.mark.parametrize(("embedded_fields", "expected"), [(["name", "title"], "fan fan"), (["title", "all"], "fan")])
def test_repeated_values_are_embedded_once_only_with_a_copy_target(embedded_fields, expected):
    properties = {"name": {"type": "text"}, "title": {"type": "text", "copy_to": "all"}, "all": {"type": "text"}}
    schema = Schema({"mappings": {"properties": properties}, "embedding": {"fields": embedded_fields}})
    batch = DocumentBatch.parse_documents(schema, ["a"], [b'{"name": "fan", "title": "fan"}'])
    assert batch.get_embedding_texts() == [expected]
