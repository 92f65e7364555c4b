"""Exports as shop platforms write them, loaded with no options. All products are invented."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest

from alphafuse import InvalidRequest
from alphafuse.ingest import load_catalogue, read_catalogue

CASES = Path(__file__).parent / "cases"
RSS = (
    '<?xml version="1.0"?>\n<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>{}</channel></rss>'
)
RSS_ITEM = "<item><g:id>A1</g:id><title>Canvas Tote</title><g:price>18.00 USD</g:price></item>"


@pytest.fixture
def load(engine, tmp_path):
    def load_source(source, suffix=".csv", **options):
        """`source` is the name of a file in cases/, the content of a file, or a list of rows."""
        path = tmp_path / f"shop{suffix}"
        if isinstance(source, list):
            source = format_csv(source)
        if isinstance(source, str) and source.endswith((".csv", ".xml")):
            path = CASES / source
        else:
            path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return load_catalogue(engine, "shop", path, **{"model": "none"} | options)

    return load_source


def format_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def search_ids(engine, text, *filters):
    hybrid = {"hybrid": {"text": text, "typos": False}}
    return [
        hit.id for hit in engine.search("shop", {"query": {"bool": {"must": hybrid, "filter": list(filters)}}}).hits
    ]


def get_field_type(result, name):
    return result["definition"]["mappings"]["properties"][name]["type"]


@pytest.mark.parametrize(
    ("source", "id_field", "first_id"),
    [
        ("odoo_internal_reference.csv", "Internal Reference", "B1000"),
        ("id_named_for_the_thing.csv", "Restaurant ID", "5100231"),
        ("id_complete_beside_isbn_with_gaps.csv", "book_id", "1"),
        ("name,default_code,list_price\nSaddle,B10,21\nPedal,B11,9\n", "default_code", "B10"),
        ("brand_id,title,listingId\n4,Mug,L77\n5,Jug,L78\n", "listingId", "L77"),
        (
            "Course Code,Course Title,Credits\nCS101,Intro to programming,5\nMA201,Linear algebra,6\n",
            "Course Code",
            "CS101",
        ),
        ("wine_id,name,ean\n31,Rioja,4006381333931\n32,Barolo,\n33,Soave,4006381333948\n", "wine_id", "31"),
        ("id,sku,name\n1,A,Mug\n1,B,Jug\n" + "".join(f"{n},S{n},Cup {n}\n" for n in range(2, 20)), "sku", "A"),
        ("Nom;Référence interne\nSelle;B1\nPédale;B2\n", "Référence interne", "B1"),
        ("Name;Interne Referenz\nSattel;B1\nPedal;B2\n", "Interne Referenz", "B1"),
        ("Unnamed: 0,appid,name\n0,10,Strike\n1,20,Fortress\n", "appid", "10"),
        ("Material Number,Description\nM-100,Hex bolt\nM-101,Wing nut\n", "Material Number", "M-100"),
        ("Title,Variant SKU\nMug,A-1\nJug,A-2\n", "Variant SKU", "A-1"),
        ("菜品ID,名称,价格\n901,红烧肉,38\n902,酸辣汤,18\n", "菜品ID", "901"),
    ],
    ids=lambda value: value[:20],
)
def test_id_column_is_selected(engine, load, source, id_field, first_id):
    assert load(source)["id_field"] == id_field
    assert next(engine.export("shop"))["_id"] == first_id


@pytest.mark.parametrize("column", ["category_id", "supplier_id", "row_id", "Zip Code", "parent_sku", "Phone Number"])
def test_id_of_another_entity_is_not_selected(load, column):
    assert load(f"name,{column}\nMug,71234\nJug,71235\n")["id_field"] is None


def test_renamed_product_keeps_its_id(engine, load):
    load("odoo_internal_reference.csv")
    load("odoo_internal_reference_renamed.csv")
    assert sorted(engine.ids("shop")) == ["B1000", "B1001", "B1002"]


def test_generated_ids_of_an_existing_index_are_kept(engine, load):
    load("Name,Cost\nSaddle,21.50\nPedal pair,9.80\nChain guard,4.25\n")
    ids = sorted(engine.ids("shop"))
    assert load("odoo_internal_reference.csv")["created"] == 0
    assert sorted(engine.ids("shop")) == ids


def test_related_skus_are_not_searched(engine, load):
    load("magento_related_skus.csv")
    assert search_ids(engine, "YS-063")[0] == "YS-063"


@pytest.mark.parametrize(
    "column", ["Upsells", "Cross-sells", "Grouped products", "Related Products", "also_bought", "Passt zu", "Goes with"]
)
def test_references_to_other_products_are_not_searched(engine, load, column):
    load(f'sku,name,{column}\nkx41,Tent,"zq77,wv90"\nzq77,Peg,wv90\nwv90,Mallet,zq77\n')
    assert search_ids(engine, "zq77") == ["zq77"]


def test_related_words_and_own_codes_are_searched(engine, load):
    load("id,mpn,name,related keywords,parent category\nkx41,kx41,Tent,bivouac,Camping\nzq77,zq77,Peg,stake,Tools\n")
    assert [search_ids(engine, text) for text in ("bivouac", "camping", "kx41")] == [["kx41"]] * 3


def test_nested_references_are_not_searched(engine, load):
    products = [{"id": "a", "name": "Tent", "related": [{"name": "Mallet"}]}, {"id": "b", "name": "Mallet"}]
    load(json.dumps(products), ".json")
    assert search_ids(engine, "mallet") == ["b"]


@pytest.mark.parametrize(
    ("source", "barcode", "doc_id"),
    [
        ("barcode_german_header.csv", "401234500028", "B1001"),
        ("sku;nom;Code-barres\nA;Tasse;3012345000011\nB;Bol;3012345000022\n", "3012345000022", "B"),
        ("sku,name,UPC Number\nA,Mug,712345000011\nB,Jug,712345000022\n", "712345000022", "B"),
        ("sku,name,scan\nA,Mug,4006381333931\nB,Jug,4006381333948\nC,Cup,5901234123457\n", "4006381333948", "B"),
        ('{"sku": "A", "name": "Mok", "streepjescode": 8712345000011}\n', "8712345000011", "A"),
    ],
    ids=lambda value: value[:20],
)
def test_barcodes_are_searched_as_codes(engine, load, source, barcode, doc_id):
    load(source)
    assert search_ids(engine, barcode) == [doc_id]


def test_long_numbers_without_check_digits_stay_numbers(load):
    result = load("sku,name,seen_ms\nA,Mug,1709629698001\nB,Jug,1709629698002\nC,Cup,1709629698003\n")
    assert get_field_type(result, "seen_ms") == "long"


@pytest.mark.parametrize(
    ("source", "column", "expected"),
    [
        ("date_column_with_mobile.csv", "release_date-mobile", "2021-09-15"),
        ("date_column_with_mobile.csv", "release_date-ecommerce", "2021-09-12"),
        ("javascript_dates.csv", "created_date", "2024-03-05T09:08:18+00:00"),
        (
            "id,name,seen\nA,Mug,Mon Jul 01 2024 18:00:05 GMT+0530 (India Standard Time)\n",
            "seen",
            "2024-07-01T18:00:05+05:30",
        ),
        ("id,name,seen\nA,Mug,Mon Jul 01 2024 18:00:05 GMT-0700\n", "seen", "2024-07-01T18:00:05-07:00"),
        ("id,name,updated_version\nA,Mug,2024-07-01\n", "updated_version", "2024-07-01"),
    ],
    ids=lambda value: value[:20],
)
def test_dates_are_typed(engine, load, source, column, expected):
    assert get_field_type(load(source), column) == "date"
    assert next(engine.export("shop"))[column] == expected
    assert search_ids(engine, "universal standard") == []


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("crawled", "Tue Mar  5 09:08:18 PST 2024"),
        ("Date first available", "March 2024"),
        ("sale_date", "2024-03-01/2024-04-01"),
    ],
)
def test_dates_in_other_formats_are_not_searched(engine, load, column, cell):
    load(f"id,name,{column}\nA,Mug,{cell}\nB,Calendar 2024,{cell}\n")
    assert search_ids(engine, "2024") == ["B"]


def test_json_keys_and_null_are_not_searched(engine, load):
    load("json_objects_in_cells.csv")
    assert [search_ids(engine, text) for text in ("name", "null", "cotton")] == [["A3"], [], ["A1"]]
    assert json.loads(engine.get("shop", "A1")["specifications"]) == [{"name": "Material", "value": "Cotton"}]
    assert load("json_objects_in_cells.csv")["unchanged"] == 3


@pytest.mark.parametrize(
    "cell",
    [
        '{"fabric": "Cotton", "lining": null}',
        '{"fabric"=>"Cotton", "lining"=>nil}',
        "{'fabric': 'Cotton', 'lining': None}",
        '{"fabric": {"outer": ["Cotton"]}}',
    ],
)
def test_only_the_values_of_json_cells_are_searched(engine, load, cell):
    load([("id", "name", "details", "note"), ("A", "Shirt", cell, "NULL"), ("B", "Fabric glue", "{}", "sticky")])
    assert [search_ids(engine, text) for text in ("fabric", "cotton", "null none")] == [["B"], ["A"], []]


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("shopify_draft_and_archived.csv", "tote", ["tote"]),
        ("ID,Name,Published\n1,Red mug,1\n2,Blue mug,-1\n3,Old mug,0\n4,New mug,'-1\n", "mug", ["1"]),
        ("ID,Name,Visibility in catalog\n1,Red mug,search\n2,Blue mug,hidden\n", "mug", ["1"]),
        ("ID,post_title,post_status\n1,Red mug,publish\n2,Blue mug,pending\n", "mug", ["1"]),
        ("sku,name,product_online\nA,Red mug,1\nB,Blue mug,2\n", "mug", ["A"]),
        ("Product ID,Product Name,Product Visible?\n1,Red mug,Y\n2,Blue mug,N\n", "mug", ["1"]),
        ("Product ID;Active (0/1);Name *\n1;1;Red mug\n2;0;Blue mug\n", "mug", ["1"]),
        ('{"id": 1, "title": "Red mug"}\n{"id": 2, "title": "Blue mug", "status": "ARCHIVED"}\n', "mug", ["1"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_hidden_rows_are_left_out_with_a_note(engine, load, source, text, expected):
    result = load(source)
    assert (search_ids(engine, text), result["documents"]) == (expected, 1)
    assert any("that the shop hides" in note for note in result["notes"])


@pytest.mark.parametrize(
    "source",
    [
        "id,title,online,draft,disabled\n1,Stout,no,yes,yes\n2,Lager,yes,no,no\n",
        "id,title,published\n1,Emma,1815\n2,Beowulf,0\n",
        "id,title,status,Attribute 1 visible\n1,Mug,out of stock,0\n2,Jug,preorder,1\n",
        '{"_id": 1, "title": "Mug", "is_active": false}\n{"_id": 2, "title": "Jug", "is_active": true}\n',
    ],
)
def test_other_flags_hide_nothing(load, source):
    assert load(source)["created"] == 2


def test_reload_deletes_and_restores_hidden_products(engine, load):
    load("sku,name,status\nA,Mug,active\nB,Jug,active\n")
    assert load("sku,status\nB,archived\n")["deleted"] == 1
    assert list(engine.ids("shop")) == ["A"]
    assert load("sku,name,status\nB,Jug,draft\n", hidden_rows="keep")["created"] == 1
    assert load("sku,name,status\nB,Jug,draft\n")["unchanged"] == 1


def test_hiding_most_of_an_index_is_refused(load):
    content = "sku,name,published\n" + "".join(f"S{index},Mug {index},true\n" for index in range(12))
    with pytest.raises(InvalidRequest, match="every row is marked as hidden"):
        load(content.replace("true", "false"))
    load(content)
    with pytest.raises(InvalidRequest, match="mark 12 of 12 documents as hidden"):
        load(content.replace("true", "false"))
    assert load(content.replace("true", "false"), max_prune_ratio=1)["deleted"] == 12


def test_hidden_row_does_not_delete_a_product_with_its_sku(engine, load):
    content = "sku,name,status\nA,Old mug,archived\nA,New mug,active\nB,Jug,active\nC,Cup,active\n"
    load(content)
    assert (load(content)["unchanged"], len(search_ids(engine, "mug"))) == (3, 1)


def test_vectors_have_a_row_for_each_hidden_row(engine, load):
    load("sku,name,status\nA,Mug,draft\nB,Jug,active\n", vectors=np.eye(2), model=None)
    assert [document["_vector"] for document in engine.export("shop", vectors=True)] == [[0, 1]]


def test_woocommerce_variations_join_their_parent(engine, load):
    assert load("woocommerce_variable_product.csv")["documents"] == 2
    filters = [{"term": {"Categories": "Clothing > Tees"}}, {"range": {"Regular price": {"lte": 30}}}]
    assert search_ids(engine, "pocket tee", *filters) == search_ids(engine, "blue") == ["10"]


def test_magento_variations_join_their_parent(engine, load):
    assert any("joined to their parents (3)" in note for note in load("magento_hidden_variants.csv")["notes"])
    assert search_ids(engine, "hoodie") == search_ids(engine, "HD1-M", {"term": {"size": "M"}}) == ["HD1"]


@pytest.mark.parametrize(
    ("content", "doc_id", "price_column"),
    [
        (
            "ID,Type,SKU,Name,Published,Regular price,Parent\n11,variation,,Tee - Red,1,20,id:10\n"
            '10,variable,,Tee,1,,\n12,"variation, virtual",,Tee - Blue,1,22,id:10\n13,variation,,Tee - Old,0,5,id:10\n',
            "10",
            "Regular price",
        ),
        (
            "ID;Typ;Artikelnummer;Name;Regulärer Preis;Übergeordnetes Produkt\n10;variable;t;Tee;;\n"
            "11;variation;t-r;Tee - Rot;20,00;t\n12;variation;t-b;Tee - Blau;22,00;t\n",
            "10",
            "Regulärer Preis",
        ),
        (
            "sku,name,product_online,visibility,price,configurable_variations\n"
            'T,Tee,1,"Catalog, Search",0,"sku=T-R,color=Red|sku=T-B,color=Blue|sku=T-O,color=Red"\n'
            "T-R,Tee-Red,1,Not Visible Individually,20,\nT-B,Tee-Blue,1,Not Visible Individually,22,\n"
            "T-O,Tee-Old,2,Not Visible Individually,5,\n",
            "T",
            "price",
        ),
        (
            "ID,post_title,sku,parent_sku,price,tax:product_type\n1,Tee,t,,,variable\n2,Red,r,t,20,\n3,Blue,b,t,22,\n",
            "1",
            "price",
        ),
    ],
    ids=["parent by id", "German headings", "Magento", "no variation type"],
)
def test_parent_has_the_prices_of_its_enabled_variations(engine, load, content, doc_id, price_column):
    load(content)
    assert (list(engine.ids("shop")), engine.get("shop", doc_id)[price_column]) == ([doc_id], [20, 22])
    assert load(content)["unchanged"] == 1


def test_variation_sku_finds_its_parent(engine, load):
    load("ID,Type,SKU,Name,Parent\n1,variable,kx41,Tent,\n2,variation,zq77,Tent - Red,kx41\n3,simple,wv90,Peg,\n")
    assert search_ids(engine, "zq77") == ["1"]


def test_joining_deletes_the_stored_variations(engine, load):
    assert load("woocommerce_variable_product.csv", variations="separate")["created"] == 4
    assert load("woocommerce_variable_product.csv", variations="join")["deleted"] == 2
    assert sorted(engine.ids("shop")) == ["10", "13"]


def test_orphan_variations_and_category_trees_are_kept(load):
    result = load("ID,Type,Name,Parent\n1,folder,Clothing,\n2,folder,Tees,1\n3,variation,Tee - Red,id:9\n")
    assert result["created"] == 3 and "lacks their parents" in result["notes"][0]


def test_merchant_feed_is_loaded(engine, load):
    load("merchant_feed.xml")
    assert {document["_id"]: document["price"] for document in engine.export("shop")} == {"A1": 18, "A2": 32.5}


def test_atom_feed_with_nested_and_repeated_elements(engine, load):
    load(
        """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0"><id>feed</id>
        <entry><g:id>007</g:id><id>tag:shop,2024:7</id><title>Tote &amp; strap</title><link href="https://example.com/7"/>
        <summary><![CDATA[<p>Waxed <b>canvas</b></p>]]></summary><g:gtin>4006381333931</g:gtin><g:brand/>
        <g:color>red</g:color><g:color>blue</g:color>
        <g:shipping><g:service>Standard</g:service><g:price>4.95 USD</g:price></g:shipping></entry></feed>""",
        ".xml",
    )
    assert engine.get("shop", "007") == {
        "id": "007",
        "title": "Tote & strap",
        "link": "https://example.com/7",
        "summary": "Waxed canvas",
        "gtin": "4006381333931",
        "color": ["red", "blue"],
        "shipping": {"service": "Standard", "price": 4.95},
    }
    assert search_ids(engine, "standard") == []


@pytest.mark.parametrize("encoding", ["ISO-8859-2", "UTF-16", "GBK"])
def test_feed_encoding_is_respected(engine, load, encoding):
    title = "保温杯" if encoding == "GBK" else "Śpiwór zimowy"
    feed = RSS.format(RSS_ITEM.replace("Canvas Tote", title)).replace("?>", f' encoding="{encoding}"?>')
    load(gzip.compress(feed.encode(encoding)), ".xml.gz")
    assert engine.get("shop", "A1")["title"] == title


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RSS.format(RSS_ITEM)[:-12], "line 2: not valid XML"),
        (RSS.format(RSS_ITEM.replace("Canvas", "R&D")), "line 2: not valid XML"),
        (RSS.format(""), "no products"),
        (RSS.format(f"<item>{'<a>' * 500}"), "nested more than"),
        (
            '<!DOCTYPE rss [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><rss><item><id>&b;</id></item></rss>',
            "entity declaration",
        ),
        ('<!DOCTYPE rss [<!ENTITY a SYSTEM "shop.xml">]><rss><item><id>&a;</id></item></rss>', "entity declaration"),
        ("<products><product/></products>", "nor an RSS or Atom feed"),
    ],
    ids=lambda value: value[-20:],
)
def test_invalid_feed_is_refused(tmp_path, content, message):
    (tmp_path / "feed.xml").write_text(content)
    with pytest.raises(InvalidRequest, match=message):
        read_catalogue(tmp_path / "feed.xml")
