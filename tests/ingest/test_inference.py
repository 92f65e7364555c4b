"""Cells, types, ids and definitions."""

import csv
import json
import random
from datetime import date, timedelta

import pytest

from alphafuse.common.errors import InvalidRequest
from alphafuse.ingest import read_catalogue

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TEXT = {"type": "text", "analyzer": "product"}
CODE = {"type": "keyword", "fields": {"text": TEXT}}
IGNORE_CASE = {"meta": {"case": "ignore"}}
LABEL = CODE | IGNORE_CASE


@pytest.fixture
def table_reader(tmp_path):
    def read(columns, separator=",", **options):
        with (tmp_path / "shop.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])
        return read_catalogue([tmp_path / "shop.csv"], **options)

    return read


@pytest.fixture
def column_reader(table_reader):
    """Returns the inferred type and parsed values of `cells`, read as the column `name` next to an id column."""

    def read(name, cells, mapping=None, **options):
        definition = mapping and {"mappings": {"properties": {name: mapping}}}
        ids = [f"p{row_index}" for row_index in range(len(cells))]
        catalogue = table_reader({"id": ids, name: cells}, definition=definition, **options)
        return get_properties(catalogue)[name]["type"], [document.get(name) for document in catalogue.documents()]

    return read


@pytest.fixture
def jsonl_reader(tmp_path):
    def read(*products, **options):
        (tmp_path / "shop.jsonl").write_text("\n".join(map(json.dumps, products)), "utf-8")
        return read_catalogue([tmp_path / "shop.jsonl"], **options)

    return read


def get_properties(catalogue):
    return catalogue.definition["mappings"]["properties"]


def get_ids_by_fields(catalogue, *names):
    return {tuple(document.get(name) for name in names): document["_id"] for document in catalogue.documents()}


@pytest.mark.parametrize(
    ("name", "cells", "field_type", "values"),
    [
        ("price", ["5", "12"], "double", [5, 12]),
        ("price", ["$1,299.50", "$5", "-$2", "n/a", "#DIV/0!", ""], "double", [1299.5, 5, -2, None, None, None]),
        ("price", ["₹1,29,999", "₹32,999", "Rs. 499"], "double", [129999, 32999, 499]),
        ("price", ["1,299", "899"], "double", [1299, 899]),
        ("Preis", ["1.299,50 €", "2.500 €", "12,- €"], "double", [1299.5, 2500, 12]),
        ("cena", ["1\xa0299,50 zł", "9,99 zł"], "double", [1299.5, 9.99]),
        ("价格", ["￥１２.５", "30元"], "double", [12.5, 30]),
        ("price", ["CHF 1'299.50", "4.50 USD", "1.2e3"], "double", [1299.5, 4.5, 1200]),
        ("price", ["3", "4", "ask us"], "double", [3, 4, None]),
        ("price", ["$", "$$$"], "keyword", ["$", "$$$"]),
        ("reviews", ["2,255", "17"], "long", [2255, 17]),
        ("ratio", ["1.125", "2.250"], "double", [1.125, 2.25]),
        ("weight", ["0.5 kg", "12 kg"], "double", [0.5, 12]),
        ("weight", ["500 g", "1 kg"], "keyword", ["500 g", "1 kg"]),
        ("size", [*map(str, range(30, 50)), "XL"], "keyword", [*map(str, range(30, 50)), "XL"]),
        ("lot", ["007", "120"], "keyword", ["007", "120"]),
        ("ean", ["4006381333931", "4006381333948"], "keyword", ["4006381333931", "4006381333948"]),
        ("serial", ["9007199254740993", "1"], "long", [9007199254740993, 1]),
        ("organic", ["TRUE", "False", ""], "boolean", [True, False, None]),
        ("In stock?", ["1", "0"], "boolean", [True, False]),
        ("stock", ["1", "0"], "long", [1, 0]),
        ("country", ["NO", "NA", "DE"], "keyword", ["NO", "NA", "DE"]),
        ("added", ["01/02/2024", "31/01/2024"], "date", ["2024-02-01", "2024-01-31"]),
        ("added", ["01/02/2024", "1/31/24 2:05 PM"], "date", ["2024-01-02", "2024-01-31T14:05:00"]),
        ("added", ["01.02.2024", "2024年2月1日", "1 Feb 2024", "February 1st, 2024"], "date", ["2024-02-01"] * 4),
        ("added", ["2024-02-01 10:00:00 +0100", "0000-00-00"], "date", ["2024-02-01T10:00:00+01:00", None]),
        ("added", ["45323", "45323.5"], "date", ["2024-02-01", "2024-02-01T12:00:00"]),
        ("tags", ["red, wool", "blue"], "keyword", [["red", "wool"], ["blue"]]),
        ("rooms", ["['hall', 'den']", '["attic"]'], "keyword", [["hall", "den"], ["attic"]]),
        (
            "description",
            ["<p>Fits <b>a</b>ll</p><style>p {}</style>cars", "2 < 3 & R&D"],
            "text",
            ["Fits all cars", "2 < 3 & R&D"],
        ),
    ],
)
def test_cell_types_and_values_are_inferred(column_reader, name, cells, field_type, values):
    assert column_reader(name, cells) == (field_type, values)


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_number_formats_round_trip(column_reader, marks):
    rng = random.Random(1)
    numbers = [round(10 ** rng.uniform(-1, 7), rng.randrange(4)) for _ in range(700)]
    cells = [f"{number:,}".removesuffix(".0").translate(str.maketrans(",.", marks)) for number in numbers]
    assert column_reader("price", cells, separator=";") == ("double", numbers)


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"]
)
def test_date_formats_round_trip(column_reader, spelling):
    days = [date(2023, 1, 1) + timedelta(days=count) for count in range(600)]
    assert column_reader("added", [day.strftime(spelling) for day in days]) == (
        "date",
        [day.isoformat() for day in days],
    )


def test_ambiguous_values_require_an_option(column_reader, table_reader):
    with pytest.raises(InvalidRequest, match=r"line 3, column \[weight\]: \[1.250\] could be 1.25 or 1250.*--decimal"):
        column_reader("weight", ["2", "1.250"], separator=";")
    assert column_reader("weight", ["2", "1.250"], separator=";", decimal="comma")[1] == [2, 1250]
    with pytest.raises(InvalidRequest, match=r"line 2, column \[added\]: \[01/02/2024\].*--dates"):
        column_reader("added", ["01/02/2024"])
    assert column_reader("added", ["01/02/2024"], dates="month-first")[1] == ["2024-01-02"]
    resolved_by_other_column = table_reader({"weight": ["1.250"], "price": ["9,99"]}, separator=";")
    assert next(resolved_by_other_column.documents())["weight"] == 1250


def test_inference_includes_the_last_row(column_reader):
    assert column_reader("depth_class", ["1"] * 3000 + ["1.5"])[0] == "double"
    assert column_reader("size", ["1"] * 3000 + ["XL"])[0] == "keyword"


def test_non_numeric_cell_is_reported_and_file_can_be_reloaded(table_reader):
    columns = {"id": "abc", "price": ["1", "2", "ask us"]}
    catalogue = table_reader(columns)
    assert "line 4, column [price]: [ask us] is not a number" in catalogue.notes[0]
    assert list(table_reader(columns, definition=catalogue.definition).documents()) == list(catalogue.documents())


def test_clean_json_is_unchanged(jsonl_reader):
    product = {
        "_id": "a",
        "title": " The <b> tag ",
        "note": "",
        "gone": None,
        "price": 5,
        "big": 9007199254740993,
        "zip": "55425",
        "firmware": "1.10",
        "seen": "2024-03-01T10:00:00.123Z",
        "where": {"lat": 44.8, "lon": -93.2},
        "offers": [{"seller": "Lumo", "cost": 4.5}, {"seller": "Fjell"}],
        "mixed": [1, {"a": 2}],
        "features": [0.5] * 100,
        "_vector": [0.6, 0.8],
    }
    catalogue = jsonl_reader(product)
    assert json.dumps(next(catalogue.documents()), sort_keys=True) == json.dumps(product, sort_keys=True)
    assert catalogue.definition["embedding"] == {"dimensions": 2}
    mapped = get_properties(catalogue)
    assert [mapped[name]["type"] for name in ("price", "big", "zip", "seen", "where")] == [
        "double", "long", "keyword", "date", "geo_point"
    ]  # fmt: skip
    assert mapped["offers"] == {"properties": {"seller": LABEL, "cost": {"type": "double"}}}
    assert mapped["mixed"] == mapped["features"] == {"type": "object", "enabled": False}


def test_formatted_json_values_are_converted(jsonl_reader):
    catalogue = jsonl_reader(
        {"_id": 1, "price": "$9.50", "offer": {"until": "2024/03/01"}, "description": "<p>Soft</p>"},
        {"_id": {"$oid": "f0"}, "price": float("nan"), "offer": ""},
    )
    assert list(catalogue.documents()) == [
        {"_id": "1", "price": 9.5, "offer": {"until": "2024-03-01"}, "description": "Soft"},
        {"_id": "f0", "price": None},
    ]


@pytest.mark.parametrize("vector", [[1, 2, 3], [0, 0], "near", [1, None]])
def test_a_bad_vector_names_its_line(jsonl_reader, vector):
    with pytest.raises(InvalidRequest, match=r"line 2: \[_vector\]"):
        jsonl_reader({"_vector": [1, 2]}, {"_vector": vector})


def test_default_searched_and_embedded_fields(jsonl_reader):
    catalogue = jsonl_reader(
        {
            "sku": "SKU-48291",
            "description": "A quiet fan for the bedroom, with three speeds and a timer. " * 3,
            "Product Name": "Tower fan",
            "tags": ["summer"],
            "brand": "Lumo",
            "designers": ["First Person", "Second Person"],
            "picture": "https://example.com/fan.jpg",
            "availability": "in stock",
            "summary": "",
        }
    )
    assert catalogue.definition["embedding"] == {
        "model": ENGLISH_MODEL,
        "fields": ["Product Name", "brand", "description", "tags"],
    }
    searched = ["Product Name^3", "sku.text", "description", "tags.text", "brand.text", "designers.text"]
    assert catalogue.definition["defaults"] == {"fields": searched}
    mapped = get_properties(catalogue)
    assert mapped["Product Name"] == TEXT | {
        "fields": {"keyword": {"type": "keyword", "ignore_above": 256} | IGNORE_CASE}
    }
    assert (mapped["description"], mapped["sku"], mapped["picture"]) == (TEXT, CODE, {"type": "keyword"})


@pytest.mark.parametrize(
    ("name", "titles", "model"),
    [
        ("title", ["Café table for the garden", "TNF-α and β cells", "Oak chair"], ENGLISH_MODEL),
        ("title", ["Oak chair", "Desk lamp", "不锈钢保温杯"], MULTILINGUAL_MODEL),
        ("title", ["Lampe mit Dimmer", "Stuhl aus Eiche"], MULTILINGUAL_MODEL),
        ("nazwa", ["jogurt naturalny", "mleko"], MULTILINGUAL_MODEL),
        ("tuote", ["Настольная лампа", "Дубовый стул"], MULTILINGUAL_MODEL),
    ],
)
def test_model_and_title_column_are_inferred(table_reader, name, titles, model):
    definition = table_reader({name: titles}).definition
    assert (definition["embedding"]["model"], definition["defaults"]["fields"]) == (model, [f"{name}^3"])


def test_explicit_definition_overrides_inferred_types(column_reader, table_reader):
    assert column_reader("size", ["42"], {"type": "keyword"})[1] == ["42"]
    assert column_reader("zip", ["00123"], {"type": "integer"})[1] == [123]
    assert column_reader("organic", ["1", "no"], {"type": "boolean"})[1] == [True, False]
    assert column_reader("added", ["1700000000000"], {"type": "date"})[1] == ["1700000000000"]
    custom_format = {"type": "date", "format": "dd/MM/yyyy"}
    assert column_reader("added", ["01/02/2024", "2024-03-04"], custom_format)[1] == ["01/02/2024", "04/03/2024"]

    explicit_definition = {"mappings": {"properties": {"price": {"type": "float"}}}, "embedding": False}
    catalogue = table_reader({"ID": ["a"], "Price": ["2"], "stock": ["3"]}, definition=explicit_definition)
    assert list(catalogue.documents()) == [{"_id": "a", "ID": "a", "price": 2, "stock": 3}]
    assert (get_properties(catalogue)["stock"], catalogue.definition["embedding"]) == ({"type": "long"}, False)
    assert list(explicit_definition["mappings"]["properties"]) == ["price"]


@pytest.mark.parametrize(
    ("mapping", "good", "bad"),
    [
        ({"type": "double"}, "1", "cheap"),
        ({"type": "byte"}, "1", "300"),
        ({"type": "boolean"}, "true", "maybe"),
        ({"type": "date"}, "2024-02-01", "2024-02-30"),
        ({"type": "date", "format": "dd/MM/yyyy"}, "01/02/2024", "soon"),
        ({"type": "geo_point"}, "44.8,-93.2", "144.8,-93.2"),
    ],
)
def test_cell_incompatible_with_mapping_is_rejected_up_front(table_reader, mapping, good, bad):
    with pytest.raises(InvalidRequest, match=r"shop.csv, line 3, column \[value\]"):
        table_reader({"id": "ab", "value": [good, bad]}, definition={"mappings": {"properties": {"value": mapping}}})


def test_generated_ids_are_stable_across_prices_and_row_order(table_reader):
    before = table_reader(
        {"name": ["Mug", "Mug", "Mug", "Lamp"], "finish": ["matt", "gloss", "raw", ""], "price": "1234"}
    )
    expected = get_ids_by_fields(before, "name", "finish")
    after = table_reader(
        {"name": ["Lamp", "Mug", "Mug", "Mug"], "finish": ["", "raw", "matt", "gloss"], "price": "9876"}
    )
    assert get_ids_by_fields(after, "name", "finish") == expected
    assert (before.id_field, len(set(expected.values()))) == (None, 4)


def test_duplicate_and_missing_ids_drop_no_product(table_reader):
    catalogue = table_reader(
        {"id": ["a", "a", "a~2", "", "b", "c"], "name": ["Mug", "Cup", "Jug", "Pot", "Pan", "Lid"]}
    )
    ids = get_ids_by_fields(catalogue, "name")
    assert (len(set(ids.values())), {ids["Mug",], ids["Cup",]}, ids["Jug",]) == (6, {"a", "a~3"}, "a~2")
    assert any("line 3: an earlier row has the id [a]" in note for note in catalogue.notes)


def test_id_column_selection(table_reader):
    columns = {"product_id": "111", "SKU": ["007", "7", "x"], "name": ["Mug", "", "Jug"]}
    assert [document["_id"] for document in table_reader(columns).documents()] == ["007", "7", "x"]
    assert table_reader(columns, id_field="Product ID").id_field == "product_id"
    with pytest.raises(InvalidRequest, match=r"line 3: the id column \[name\] is empty"):
        table_reader(columns, id_field="name")
    with pytest.raises(InvalidRequest, match=r"line 2.*longer than an id may be"):
        table_reader({"id": ["x" * 600], "name": ["Mug"]})
