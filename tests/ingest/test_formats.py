"""Every format and layout yields the same documents, and errors in a malformed file include their location."""

import gzip
import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

from alphafuse.common.errors import InvalidRequest
from alphafuse.ingest import read_catalogue, read_rows

SAMPLES = Path(__file__).parent / "samples"
CSV = (SAMPLES / "shop.csv").read_text("utf-8")
JSON_LINES = (SAMPLES / "shop.jsonl").read_text("utf-8")
PRODUCTS = [json.loads(line) for line in JSON_LINES.splitlines()]
EXPECTED = [product | {"_id": product["sku"]} for product in PRODUCTS]
HEADER, _, BODY = CSV.partition("\n")


def read_documents(*sources, **options):
    return list(read_catalogue(sources, **options).documents())


def write_file(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, grid in sheets.items():
        sheet = book.create_sheet(name)
        for cells in grid:
            sheet.append(cells)
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["shop.csv", "shop.jsonl", "shop.xlsx", "shop_german_excel.csv"])
def test_samples_agree(name):
    catalogue = read_catalogue([SAMPLES / name])
    assert list(catalogue.documents()) == EXPECTED
    assert (catalogue.document_count, catalogue.id_field) == (4, "sku")
    assert catalogue.definition == read_catalogue([SAMPLES / "shop.csv"]).definition


FILE_CONTENTS = {
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.txt": CSV.encode("utf-16"),
    "titled.csv": f"Price list, spring\n\n# Exported: 2024-12-01\n{CSV}",
    "details.csv": f"Exported,2024-12-01,by,admin,rows,4\n{CSV}",
    "grouped.csv": f"Product,,,Offer,,Stock,,\n{CSV}",
    "units.csv": f"{HEADER}\n,,,$,,,pcs,(kg)\n{BODY}",
    "totals.csv": f"{CSV}\n,,,,,,,\nTotal,,,1446.99,,,1393,\n",
    "declared.csv": f"sep=,\n{CSV}",
    "header_again.csv": CSV.replace("00103", f"{HEADER}\n00103"),
    "zipped.CSV.gz": gzip.compress(CSV.encode()),
    "zipped.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "lines.json": JSON_LINES,
    "array.json": json.dumps(PRODUCTS, indent=2),
    "array.jsonl": json.dumps(PRODUCTS),
    "wrapped.json": json.dumps({"name": "Shop", "errors": [{"code": 1}], "data": {"products": PRODUCTS}}),
    "pretty.json": "\n".join(json.dumps(product, indent=1) for product in PRODUCTS),
    "hits.json": json.dumps({"hits": {"hits": [{"_id": one["sku"], "_source": one} for one in PRODUCTS]}}, indent=1),
    "bulk.ndjson": "".join(f"{json.dumps({'index': {'_id': one['sku']}})}\n{json.dumps(one)}\n" for one in PRODUCTS),
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_layouts_agree(tmp_path, name):
    assert read_documents(write_file(tmp_path / name, FILE_CONTENTS[name])) == EXPECTED


def test_frames_and_parquet_agree(tmp_path):
    typed = [product | {"added": date.fromisoformat(product["added"])} for product in PRODUCTS]
    polars = pl.DataFrame(typed).with_columns(pl.col("price").cast(pl.Float32))
    polars.write_parquet(tmp_path / "shop.parquet")
    pandas = pd.DataFrame(typed).set_index("sku")
    assert read_documents(polars) == read_documents(pandas) == read_documents(tmp_path / "shop.parquet") == EXPECTED


def test_missing_dataframe_values_are_omitted():
    frame = pd.DataFrame(
        {"id": [7.0, 8.0], "price": [Decimal("9.90"), None], "seen": pd.to_datetime([None, "2024-03-01 10:00"])}
    )
    assert read_documents(frame) == [
        {"_id": "7", "id": 7, "price": 9.9},
        {"_id": "8", "id": 8, "seen": "2024-03-01T10:00:00"},
    ]


@pytest.mark.parametrize(
    ("encoding", "title"), [("gbk", "不锈钢保温杯"), ("cp1252", "Kaffeemühle, große Größe"), ("utf-16", "不锈钢保温杯")]
)
def test_excel_encodings_are_detected(tmp_path, encoding, title):
    path = write_file(tmp_path / "shop.csv", f'id,title\n1,"{title}"\n'.encode(encoding))
    assert read_documents(path)[0]["title"] == read_documents(path, encoding=encoding)[0]["title"] == title


def test_an_accent_after_megabytes_of_ascii(tmp_path):
    path = write_file(tmp_path / "shop.csv", "id,title\n" + f"1,{'plain ' * 200}\n" * 2000 + "2,Crème brûlée\n")
    assert list(read_rows(path))[-1] == (2002, {"id": "2", "title": "Crème brûlée"})
    path.write_bytes(path.read_text(encoding="utf-8").encode("cp1252"))
    with pytest.raises(InvalidRequest, match="--encoding"):
        list(read_rows(path))
    assert list(read_rows(path, encoding="cp1252"))[-1][1]["title"] == "Crème brûlée"


def test_rows_are_unconverted_and_have_line_numbers(tmp_path):
    path = write_file(tmp_path / "grades.csv", 'query;product;grade\n\n"red\nmug";007;2\nlamp;8;\n')
    assert list(read_rows(path)) == [
        (3, {"query": "red\nmug", "product": "007", "grade": "2"}),
        (5, {"query": "lamp", "product": "8"}),
    ]


def test_short_row_is_reported_once(tmp_path):
    path = write_file(tmp_path / "shop.csv", "id,title,brand\n1,Mug,Lumo\n2,Fjell\n3,Cup\n")
    (note,) = read_catalogue([path]).notes
    assert "line 3: the first row with 2 cells for 3 columns" in note


def test_tsv_value_may_begin_with_a_quote(tmp_path):
    path = write_file(tmp_path / "feed.tsv", 'id\ttitle\na\t"Slim" case, 13"\nb\tPlain case\n')
    assert [document["title"] for document in read_documents(path)] == ['"Slim" case, 13"', "Plain case"]


def test_column_names_match_across_files_ignoring_case(tmp_path):
    first = write_file(tmp_path / "a.csv", "SKU,Unit price,Art.-Nr.\na,1.50,x1\n")
    second = write_file(tmp_path / "b.csv", "sku;unit_price\nb;2,50\n")
    assert read_documents(first, second) == [
        {"_id": "a", "SKU": "a", "Unit price": 1.5, "Art-Nr": "x1"},
        {"_id": "b", "SKU": "b", "Unit price": 2.5},
    ]


def test_shopify_variant_rows_join_their_product():
    shirt, cap = read_documents(SAMPLES / "shopify.csv")
    assert shirt == {
        "_id": "linen-shirt",
        "Handle": "linen-shirt",
        "Title": "Linen shirt",
        "Body (HTML)": "Cool & light. Loose fit",
        "Tags": ["summer", "linen"],
        "Option1 Name": "Size",
        "Option1 Value": ["S", "XL"],
        "Variant SKU": ["LS-S", "LS-XL"],
        "Variant Price": [40, 44.5],
        "Image Src": ["https://example.com/1.jpg", "https://example.com/2.jpg"],
        "variants": [
            {"Variant SKU": "LS-S", "Variant Price": 40, "Size": "S"},
            {"Variant SKU": "LS-XL", "Variant Price": 44.5, "Size": "XL"},
        ],
    }
    assert (cap["Variant Price"], "Option1 Value" in cap) == (15, False)


def test_sheets_that_continue_the_catalogue_are_read(tmp_path):
    path = write_workbook(
        tmp_path / "shop.xlsx",
        Notes=[["Ask before changing prices"]],
        Mugs=[["name", "price"], ["Mug", 0.1 + 0.2]],
        Lamps=[["Name", "Price", "watts"], ["Lamp", 20, 5]],
        Staff=[["person", "desk"], ["someone", 4]],
        Empty=[],
    )
    catalogue = read_catalogue([path])
    assert [(document["name"], document["price"]) for document in catalogue.documents()] == [("Mug", 0.3), ("Lamp", 20)]
    assert any("[Staff]" in note and "--sheet" in note for note in catalogue.notes)
    assert read_documents(path, sheet="Staff")[0]["desk"] == 4
    with pytest.raises(InvalidRequest, match=r"did you mean \[Mugs\]"):
        read_documents(path, sheet="mug")


def test_sheet_rows_keep_row_numbers_and_header_groups(tmp_path):
    grid = [[], [], [None, "name", "Small", None, "Large"], [None, None, "price", "stock", "price", "stock"]]
    path = write_workbook(tmp_path / "shop.xlsx", Shop=[*grid, [None, "Mug", 1, 2, 3, 4], [None, "Cup", 5, 6, 7, 8]])
    assert next(read_rows(path)) == (
        5,
        {"name": "Mug", "Small price": 1, "Small stock": 2, "Large price": 3, "Large stock": 4},
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no products"),
        ("a.csv", "id,title\n1,Mug\n2,Lamp, tall, red, new\n", r"line 3: \[tall\] is beyond the header's 2 columns"),
        ("a.csv", 'id,title\n1,"Mug\n2,Lamp\n', "line 2: .*close each quoted value"),
        ("a.csv", "1,Mug,4.50\n2,Lamp,9\n", "line 1: expected column names"),
        ("a.csv", "title\nMug, big\nLamp\nChair, oak\n", r"line 2: \[big\] is beyond"),
        ("a.json", '{"version": 1, "a": {"title": "Mug"}, "b": {"title": "Cup"}}', "no array of objects"),
        ("a.jsonl", '{"a": 1}\n\n{"a": }\n', "line 3: not valid JSON at character 7"),
        ("a.jsonl", '{"a": 1}\n[1]\n', "line 2: expected a JSON object"),
        ("a.jsonl", '{"a": 1}\n{"b.": 1}\n', r"line 2: the key \[b.\]"),
        ("a.jsonl", '{"a": ' + "[" * 99 + "]" * 99 + "}", "nested more than"),
        ("a.json", '[\n{"a": 1},\n{"a" 2}\n]', "line 3: not valid JSON"),
        ("a.json", '[\n{"a": 1},\n{"a": 2', "line 3: not valid JSON"),
        ("a.json", "[" * 100_000, "levels deep"),
        ("a.ndjson", '{"index": {}}\n{"a": 1}\n{"delete": {"_id": 1}}\n', "line 3: expected an index or create"),
        ("a.ndjson", '{"index": {}}\n', "line 1: no document follows"),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())[:-20], "cannot read"),
        ("a.xlsx", "id,title\n", "as a workbook"),
        ("a.parquet", "id,title\n", "as Parquet"),
        ("a.xml", "<shop/>", "not CSV, TSV or JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_include_their_location(tmp_path, name, content, message):
    with pytest.raises(InvalidRequest, match=message):
        read_catalogue([write_file(tmp_path / name, content)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "ascii"}, "not ascii text.*--encoding"),
        ({"encoding": "klingon"}, "unknown --encoding"),
        ({"decimal": "dot"}, "--decimal must be point or comma"),
        ({"id_field": "skus"}, r"did you mean \[sku\]"),
        ({"definition": {"mappings": {"properties": []}}}, "mappings.properties"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(InvalidRequest, match=message):
        read_catalogue([SAMPLES / "shop.csv"], **options)
