"""Loading files and dataframes into an index, and reloading an updated export."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from alphafuse import InvalidRequest
from alphafuse.ingest import load_catalogue

SHOP_CSV = "sku,name,brand,pack,price\nA-1,Oak desk,Nord,1,100\nA-2,Pine chair,Nord,2,50\n"


@pytest.fixture
def load(engine, tmp_path):
    def load(text, suffix=".csv", **options):
        path = tmp_path / f"shop{suffix}"
        path.write_text(text)
        return load_catalogue(engine, "shop", path, **{"model": "none"} | options)

    return load


def search_ids(engine, body):
    return [hit.id for hit in engine.search("shop", body).hits]


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame])
def test_frame_is_loaded_with_its_vectors(engine, make_frame):
    frame = make_frame({"sku": ["007", "008"], "name": ["Oak desk", "Pine chair"], "price": [1.5, None]})
    assert load_catalogue(engine, "shop", frame, vectors=np.eye(2))["created"] == 2
    assert search_ids(engine, {"query": {"hybrid": {"vector": [0, 1], "alpha": 1}}, "size": 1}) == ["008"]
    result = load_catalogue(engine, "shop", frame[:1], vectors=np.eye(2)[:1], prune=True, max_prune_ratio=0.5)
    assert (result["unchanged"], result["deleted"]) == (1, 1)


def test_first_fraction_widens_an_integer_column(load, engine):
    load(SHOP_CSV)
    assert load(SHOP_CSV.replace(",2,", ",2.5,"))["notes"] == []
    assert search_ids(engine, {"query": {"range": {"pack": {"gt": 2.2}}}}) == ["A-2"]


def test_a_new_column_is_searched_unless_the_user_chose_the_fields(load, engine):
    csv_with_new_column = "sku,name,colour\nA-1,Oak desk,green\n"
    load(SHOP_CSV)
    assert any("no row has brand (1), pack (1), price (1)" in note for note in load(csv_with_new_column)["notes"])
    assert search_ids(engine, "green") == ["A-1"]
    engine.drop_index("shop")
    load(SHOP_CSV, schema={"mappings": {"properties": {"name": {"type": "text"}}}, "defaults": {"fields": ["name"]}})
    load(csv_with_new_column)
    assert search_ids(engine, "green") == []


def test_price_only_file_does_not_overwrite_products(load, engine):
    load(SHOP_CSV)
    with pytest.raises(InvalidRequest, match=r"no text, such as \[name\]"):
        load("sku,price\nA-1,90\n", replace=True)
    with pytest.raises(InvalidRequest, match=r"no text, such as \[name\], and would create 1 "):
        load("sku,price\nA-1,90\nA-9,5\n")
    assert load("sku,price\nA-1,90\n")["updated"] == 1
    assert engine.get("shop", "A-1") == {"sku": "A-1", "name": "Oak desk", "brand": "Nord", "pack": 1, "price": 90}


def test_reload_uses_the_same_id_column(load):
    load(SHOP_CSV)
    assert load("id,sku,name\n1,A-1,Oak desk\n2,A-2,Pine chair\n")["updated"] == 2
    with pytest.raises(InvalidRequest, match=r"come from \['sku'\], which the rows lack"):
        load("name\nOak desk\n")
    assert load("name\nOak desk\n", prune=True, max_prune_ratio=1)["deleted"] == 2


def test_generated_ids_are_stable_with_a_new_column(load):
    load("name,brand,price\nOak desk,Nord,100\nPine chair,Nord,50\n")
    assert load("colour,name,brand,price\nred,Pine chair,Nord,45\nblue,Oak desk,Nord,100\n")["updated"] == 2


def test_last_row_with_an_explicit_id_wins(load, engine):
    rows = [{"_id": "a", "name": "Old mug"}, {"_id": "b", "name": "Jug"}, {"_id": "a", "name": "New mug"}]
    lines, options = "\n".join(map(json.dumps, rows)), {"vectors": np.eye(3), "model": None}
    first, second = load(lines, ".jsonl", **options), load(lines, ".jsonl", **options)
    assert (first["documents"], first["created"], second["unchanged"]) == (2, 2, 2)
    assert "line 3: an earlier row has the id [a] too" in first["notes"][0]
    assert list(engine.export("shop", vectors=True))[1] == rows[2] | {"_vector": [0, 0, 1]}


def test_inferred_id_column_keeps_duplicates_until_set_explicitly(load, engine):
    csv_with_duplicates = SHOP_CSV + "A-2,Pine stool,Nord,1,20\n"
    assert (load(csv_with_duplicates)["created"], load(csv_with_duplicates)["unchanged"]) == (3, 3)
    assert load(csv_with_duplicates, id_field="sku", prune=True, max_prune_ratio=0.5)["deleted"] == 1
    assert (load(csv_with_duplicates)["unchanged"], engine.get("shop", "A-2")["name"]) == (2, "Pine stool")


def test_integers_over_64_bits_keep_their_digits(load, engine):
    load(json.dumps({"_id": 10**25 + 1, "name": "Mug", "serial": 10**25 + 3, "views": 2**63 - 1}), ".jsonl")
    assert engine.get("shop", str(10**25 + 1)) == {"name": "Mug", "serial": str(10**25 + 3), "views": 2**63 - 1}


def test_reserved_columns_and_excel_text_wrappers_are_removed(load, engine):
    assert "_index, _score" in load('_id,_index,_score,name,isbn\n1,books,-,Emma,="0141439580"\n')["notes"][0]
    assert engine.get("shop", "1") == {"name": "Emma", "isbn": "0141439580"}


def test_prices_that_are_not_numbers_and_rounded_codes_are_noted(load):
    price, code = load("id,name,price,ean\n1,Red mug,10-20,4.00638E+12\n2,Blue mug,from 5,4.10638E+12\n")["notes"]
    assert "line 2, column [price]: [10-20] is not a number" in price and "[4.00638E+12]" in code


def test_duplicate_row_with_a_title_keeps_the_id(load, engine):
    load("Handle,Title,Variant SKU\nhat,Hat,H-S\ncap,Cap,C-S\nhat,,H-M\n")
    assert engine.get("shop", "hat")["Title"] == "Hat"
