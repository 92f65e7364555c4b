"""A shop export's variants become nested objects. All products are invented."""

import json

import pytest

from alphafuse.ingest import load_catalogue

# The tee is red in S and blue in XL, the polo is red in XL but sold out, and the shirt is red in XL and in stock.
SHOPIFY = """Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,Variant Inventory Qty,Variant Price,Image Src
tee,Pocket tee,Color,Red,Size,S,kx41,4,20.00,https://example.com/1.jpg
tee,,,Blue,,XL,kx42,2,35.00,
tee,,,,,,,,,https://example.com/2.jpg
polo,Pique polo,Size,XL,color,Red,zq71,0,40.00,
polo,,,S,,Red,zq72,5,40.00,
shirt,Linen shirt,Color,red,Size,XL,wv91,1,50.00,
cap,Canvas cap,Title,Default Title,,,mm10,9,15.00,
"""  # noqa: E501
WOOCOMMERCE = """ID,Type,SKU,Name,In stock?,Regular price,Parent,Attribute 1 name,Attribute 1 value(s),Attribute 2 name,Attribute 2 value(s)
tee,variable,t,Pocket tee,1,,,Color,"Red, Blue",Size,"S, XL"
2,variation,kx41,Tee,1,20,t,Color,Red,Size,S
3,variation,kx42,Tee,1,35,t,Color,Blue,Size,XL
polo,variable,p,Pique polo,1,,,Color,Red,Size,"S, XL"
5,variation,zq71,Polo,0,40,p,Color,Red,Size,XL
6,variation,zq72,Polo,1,40,id:polo,Color,Red,Size,S
shirt,variable,s,Linen shirt,1,,,Color,Red,Size,"L, XL"
8,variation,wv91,Shirt,1,50,s,Color,Red,Size,
cap,simple,mm10,Canvas cap,1,15,,,,,
"""  # noqa: E501
MAGENTO = """sku,name,product_online,visibility,price,qty,configurable_variations
kx41,Tee,1,Not Visible Individually,20,4,
kx42,Tee,1,Not Visible Individually,35,2,
kx43,Tee,2,Not Visible Individually,35,2,
tee,Pocket tee,1,Search,0,0,"sku=kx41,color=Red,size=S|sku=kx42,color=Blue,size=XL|sku=kx43,color=Red,size=XL"
polo,Pique polo,1,Search,0,0,"sku=zq71,color=Red,size=XL|sku=zq72,color=Red,size=S"
zq71,Polo,1,Not Visible Individually,40,0,
zq72,Polo,1,Not Visible Individually,40,5,
shirt,Linen shirt,1,Search,0,0,"sku=wv91,color=Red,size=XL"
wv91,Shirt,1,Not Visible Individually,50,1,
cap,Canvas cap,1,Search,15,9,
"""
PRODUCTS = {
    "tee": ("Pocket tee", [("kx41", "Red", "S", 4, 20), ("kx42", "Blue", "XL", 2, 35)]),
    "polo": ("Pique polo", [("zq71", "Red", "XL", 0, 40), ("zq72", "Red", "S", 5, 40)]),
    "shirt": ("Linen shirt", [("wv91", "Red", "XL", 1, 50)]),
    "cap": ("Canvas cap", [("mm10", None, None, 9, 15)]),
}


def format_json(list_name):
    keys = "sku", "color", "size", "stock", "price"
    products = [
        {"id": doc_id, "title": title, list_name: [dict(zip(keys, row, strict=True)) for row in rows]}
        for doc_id, (title, rows) in PRODUCTS.items()
    ]
    return json.dumps(products)


@pytest.fixture
def load(engine, tmp_path):
    def load_text(text, **options):
        path = tmp_path / ("shop.json" if text.startswith("[") else "shop.csv")
        path.write_text(text)
        return load_catalogue(engine, "shop", path, model="none", **options)

    return load_text


def search_ids(engine, query):
    return sorted(hit.id for hit in engine.search("shop", {"query": query}).hits)


def build_variant_filter(*clauses, path="variants"):
    return {"nested": {"path": path, "query": {"bool": {"filter": list(clauses)}}}}


@pytest.mark.parametrize(
    ("text", "path", "color", "size", "stock", "price"),
    [
        (SHOPIFY, "variants", "Color", "Size", "Variant Inventory Qty", "Variant Price"),
        (WOOCOMMERCE, "variants", "Color", "Size", "In stock?", "Regular price"),
        (MAGENTO, "variants", "color", "size", "qty", "price"),
        (format_json("variants"), "variants", "color", "size", "stock", "price"),
        (format_json("items"), "items", "color", "size", "stock", "price"),
    ],
    ids=["Shopify", "WooCommerce", "Magento", "JSON by name", "JSON by keys"],
)
def test_a_filter_needs_one_variant(engine, load, text, path, color, size, stock, price):
    load(text)
    red_xl = {"term": {f"{path}.{color}": "red"}}, {"term": {f"{path}.{size}": "XL"}}
    in_stock = {"term": {f"{path}.{stock}": True}} if "?" in stock else {"range": {f"{path}.{stock}": {"gt": 0}}}
    is_cheap = {"range": {f"{path}.{price}": {"lte": 20}}}
    assert search_ids(engine, build_variant_filter(*red_xl, path=path)) == ["polo", "shirt"]
    assert search_ids(engine, build_variant_filter(*red_xl, in_stock, path=path)) == ["shirt"]
    assert search_ids(engine, build_variant_filter(is_cheap, in_stock, path=path)) == ["cap", "tee"]
    assert search_ids(engine, {"hybrid": "kx42"}) == search_ids(engine, {"hybrid": "blue"}) == ["tee"]
    if path == "variants":
        assert search_ids(engine, {"hybrid": "red under 30"}) == ["tee"]
    assert load(text)["unchanged"] == 4


def test_an_image_row_is_not_a_variant(engine, load):
    load(SHOPIFY)
    assert engine.get("shop", "tee")["variants"] == [
        {"Variant SKU": "kx41", "Variant Inventory Qty": 4, "Variant Price": 20, "Color": "Red", "Size": "S"},
        {"Variant SKU": "kx42", "Variant Inventory Qty": 2, "Variant Price": 35, "Color": "Blue", "Size": "XL"},
    ]


def test_a_file_with_some_columns_keeps_the_variants_other_values(engine, load):
    load(SHOPIFY)
    load("Handle,Title,Variant SKU,Variant Inventory Qty\npolo,Pique polo,zq72,0\npolo,,zq71,3\n")
    load("Handle,Variant Price\ncap,12\n")
    assert engine.get("shop", "polo")["variants"] == [
        {"Variant SKU": "zq72", "Variant Inventory Qty": 0, "Variant Price": 40, "Color": "Red", "Size": "S"},
        {"Variant SKU": "zq71", "Variant Inventory Qty": 3, "Variant Price": 40, "Color": "Red", "Size": "XL"},
    ]
    assert engine.get("shop", "cap")["variants"] == [
        {"Variant SKU": "mm10", "Variant Inventory Qty": 9, "Variant Price": 12}
    ]


def test_a_later_export_may_add_options_and_simple_products(engine, load):
    load(WOOCOMMERCE.replace("XL", "42").replace("S,", "38,").replace(",S\n", ",38\n").replace("L,", "40,"))
    header = WOOCOMMERCE.partition("\n")[0]
    load(f"{header}\nhat,simple,h,Felt hat,1,25,,Size,One size,Material,Felt\n")
    clauses = {"term": {"variants.Size": "one size"}}, {"term": {"variants.Material": "felt"}}
    assert search_ids(engine, build_variant_filter(*clauses)) == ["hat"]


@pytest.mark.parametrize(
    ("first", "second"),
    [("Handle,Title\ncap,Canvas cap\n", SHOPIFY), ('[{"id": "cap", "title": "Cap"}]', format_json("variants"))],
    ids=["Shopify", "JSON"],
)
def test_an_existing_index_gains_no_nested_field(load, first, second):
    load(first)
    assert "nested" not in json.dumps(load(second)["definition"])


def test_other_lists_of_objects_stay_objects(load):
    product = {"id": 1, "title": "Tee", "images": [{"src": "a.jpg", "size": 3}], "related": [{"size": "S", "price": 3}]}
    assert "nested" not in json.dumps(load(json.dumps([product]))["definition"])


def test_a_reload_keeps_the_variant_values_that_the_source_mapping_omits(engine, load):
    mappings = load(SHOPIFY)["definition"]["mappings"]
    engine.reindex("shop", {"mappings": mappings | {"_source": {"excludes": ["variants.Variant Inventory Qty"]}}})
    load("Handle,Title,Variant SKU,Variant Price\ntee,Pocket tee,kx41,21.00\ntee,,kx42,35.00\n")
    clauses = {"term": {"variants.Variant Inventory Qty": 4}}, {"term": {"variants.Variant Price": 21}}
    assert search_ids(engine, build_variant_filter(*clauses)) == ["tee"]
