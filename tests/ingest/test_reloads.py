"""A reload refuses a bad export before any write, keeps what the file lacks, and never moves an id."""

import csv
import gzip
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
from support.grpc_server import start_test_server

from alphafuse import Client, InvalidRequest, PermissionDenied
from alphafuse.ingest import load_catalogue
from alphafuse.service.cli import main, terminal

HEADER = "sku,name,description,price\n"
SHARED = ["A1,Red mug,Stoneware,5.50\n", "A1,Desk lamp,Brass,20.50\n", "A1,Wool rug,Woven,70.50\n"]


def format_rows(count):
    return "".join(f"S-{index},Item {index},Text of item {index},{130 + index}.99\n" for index in range(count))


@pytest.fixture
def load(engine, tmp_path):
    def load_content(content, suffix=".csv", target=engine, **options):
        path = tmp_path / f"shop{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_catalogue(target, "shop", path, **{"model": "none"} | options)

    return load_content


def export_documents(engine):
    return {document.pop("_id"): document for document in engine.export("shop", vectors=True)}


def get_ids_by_name(engine):
    return {document["name"]: doc_id for doc_id, document in export_documents(engine).items()}


def assert_refused(engine, load, message, *arguments, **options):
    before = engine.describe_index("shop")
    with pytest.raises(InvalidRequest, match=message):
        load(*arguments, **options)
    after = engine.describe_index("shop")
    assert (after.sequence, after.definition) == (before.sequence, before.definition)


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".json", '{"errors": [{"message": "Invalid API key"}]}', "error response.*Invalid API key"),
        (".csv", '{\n "error": {\n  "code": 401,\n  "message": "Expired"\n }\n}', "error response.*Expired"),
        (".jsonl", '{"message": "Not Found", "documentation_url": "/docs"}', "error response"),
        (".json", '[{"message": "Session expired", "errorCode": "INVALID_SESSION_ID"}]', "error response"),
        (".json", '{"type": "about:blank", "title": "Forbidden", "status": 403, "detail": "No"}', "error response"),
        (".csv", "502 Bad Gateway\nnginx\n", "error response"),
        (".csv", "<!DOCTYPE html>\n<title>Log in</title>\n", "error page"),
        (".csv", "", "no products"),
        (".csv", HEADER, "no products"),
        (".csv", HEADER + format_rows(20)[:-20], "line 21: the last row is cut short"),
        (".csv", HEADER + format_rows(20)[:-5], r"line 21: the last row looks cut short.*\[14\]"),
        (".jsonl", '{"sku": "S-0", "name": "Item 0"}\n{"sku": "S-1", "price": 13', "line 2: not valid JSON"),
        (".csv.gz", gzip.compress((HEADER + format_rows(20)).encode())[:-4], "cannot read"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_failed_download_creates_and_changes_nothing(engine, load, suffix, content, message):
    with pytest.raises(InvalidRequest, match=message):
        load(content, suffix)
    assert engine.list_indexes() == []
    load(HEADER + format_rows(20))
    assert_refused(engine, load, message, content, suffix, prune=True)


def test_unterminated_last_cell_is_compared_with_the_stored_value(engine, load):
    load("sku,name,price\nA,Mug,5\nB,Lamp,139")
    assert_refused(engine, load, r"ends at \[13\].*the index has \[139", "sku,name,price\nA,Mug,5\nB,Lamp,13")
    assert load("sku,name,price\nA,Mug,5\nB,Lamp,13\n")["updated"] == 1


@pytest.mark.parametrize("last_row", ["B,Lamp,13", "C,Desk,13", "C,Desk,"])
def test_new_value_in_the_last_cell_needs_the_line_break_of_the_earlier_export(engine, load, last_row):
    load("sku,name,price\nA,Mug,5\nB,Lamp,1299\n")
    assert_refused(engine, load, "the earlier export ended with one", f"sku,name,price\nA,Mug,5\n{last_row}")
    assert load("sku,name,price\nA,Mug,5\nB,Lamp,1299")["unchanged"] == 2
    assert load("sku,price\nB,1399")["updated"] == 1


@pytest.mark.parametrize("shard_count", [1, 2])
def test_erasing_a_value_is_one_partial_update(engine, load, monkeypatch, shard_count):
    load(HEADER + format_rows(2), settings={"number_of_shards": shard_count})
    fields = engine.describe_index("shop").definition["mappings"]["properties"]
    monkeypatch.setattr(engine, "upsert", lambda *_: pytest.fail("an upsert can overwrite a concurrent write"))
    assert load("sku,name,price\nS-0,Item 0,\n")["updated"] == 1
    assert engine.get("shop", "S-0") == {"sku": "S-0", "name": "Item 0", "description": "Text of item 0"}
    assert engine.describe_index("shop").definition["mappings"]["properties"] == fields


def test_update_removes_key_paths(engine):
    engine.create_index("shop", {"embedding": False})
    engine.upsert("shop", [{"_id": "A", "name": "Mug", "price": 5, "size": {"w": 1, "h": 2}}])
    engine.update("shop", [{"_id": "A", "stock": 3, "_remove": [["price"], ["size", "w"], ["name", "absent"]]}])
    assert engine.get("shop", "A") == {"name": "Mug", "size": {"h": 2}, "stock": 3}
    assert engine.search("shop", {"query": {"exists": {"field": "price"}}}).total == 0
    for paths in ("name", ["name"], [[]], [[1]]):
        with pytest.raises(InvalidRequest, match="must be a list of key paths"):
            engine.update("shop", [{"_id": "A", "_remove": paths}])


def test_vectors_of_another_length_than_the_model_create_no_index(engine, load, monkeypatch):
    encoder = SimpleNamespace(dimensions=4, similarity="cosine", revision=None, fingerprint="0")
    monkeypatch.setattr("alphafuse.index.embedding_model.load_encoder", lambda *_, **__: encoder)
    monkeypatch.setattr(engine.index_manager, "create_index", lambda *_: pytest.fail("the index was created"))
    with pytest.raises(InvalidRequest, match="is 2, but the model gives 4"):
        load('{"sku": "A", "name": "Mug", "_vector": [1, 0]}\n', ".jsonl", model="shop/encoder")


def test_prune_is_refused_when_the_final_line_break_disappears(engine, load):
    load(HEADER + format_rows(20))
    assert_refused(engine, load, "no final line break", HEADER + format_rows(19).strip(), prune=True)
    assert load(HEADER + format_rows(20).strip(), prune=True)["unchanged"] == 20
    assert load(HEADER + format_rows(19).strip(), prune=True)["deleted"] == 1


def test_prune_ratio_applies_through_a_client(engine, load):
    with start_test_server(engine) as address, Client(address) as client:
        load(HEADER + format_rows(20), target=client)
        message = "delete 5 of 20 documents.*--max-prune-ratio 0.25"
        assert_refused(engine, load, message, HEADER + format_rows(15), target=client, prune=True)
        assert load(HEADER + format_rows(16), target=client, prune=True)["deleted"] == 4
        result = load("sku,name,price\nS-0,Item,\n", target=client, prune=True, max_prune_ratio=1)
        assert (result["updated"], result["deleted"]) == (1, 15)
        assert client.get("shop", "S-0") == {"sku": "S-0", "name": "Item", "description": "Text of item 0"}
        assert_refused(engine, load, "from 0 to 1", HEADER + format_rows(1), max_prune_ratio=20)


def test_dry_run_prints_the_plan_and_writes_nothing(tmp_path, capsys):
    path, data = tmp_path / "shop.csv", tmp_path / "cli-data"
    terminal.get_console.cache_clear()

    def run_index(*flags):
        exit_code = main(["index", "shop", str(path), "--model", "none", "--data", str(data), *flags])
        return exit_code, "".join(capsys.readouterr())

    path.write_text(HEADER + format_rows(10))
    assert "10 created" in run_index("--dry-run")[1] and not data.exists()
    run_index()
    path.write_text("sku,name,price\nS-0,Item 0,\nS-1,Item 1,131.99\nS-77,Kettle,9\n")
    assert "Would be refused: --prune would delete 8 of 10" in run_index("--prune", "--dry-run")[1]
    assert run_index("--prune")[0] == 2
    plan = json.loads(run_index("--prune", "--dry-run", "--json")[1])
    assert (plan["erased_values"], plan["kept_values"]) == ({"price": 1}, {"description": 2})
    result = json.loads(run_index("--prune", "--max-prune-ratio", "0.8", "--json")[1])
    keys = ("created", "updated", "unchanged", "deleted")
    assert [plan[key] for key in keys] == [result[key] for key in keys] == [1, 1, 1, 8]


def test_absent_columns_keep_their_values_unless_replaced(engine, load):
    load(HEADER + format_rows(1))
    load("sku,name,price\nS-0,Item 0,7\n")
    assert engine.get("shop", "S-0") == {"sku": "S-0", "name": "Item 0", "description": "Text of item 0", "price": 7}
    load("sku,name,price\nS-0,Item 0,7\n", replace=True)
    assert engine.get("shop", "S-0") == {"sku": "S-0", "name": "Item 0", "price": 7}


def test_absent_keys_of_an_object_keep_their_values(engine, load):
    load(json.dumps([{"sku": sku, "name": sku, "size": {"w": 1, "h": 2, "d": 3}} for sku in "AB"]), ".json")
    sizes = {"A": {"w": 5}, "B": {"w": 6, "h": 7}}
    load(json.dumps([{"sku": sku, "name": sku, "size": size} for sku, size in sizes.items()]), ".json")
    assert [engine.get("shop", sku)["size"] for sku in "AB"] == [{"w": 5, "d": 3}, {"w": 6, "h": 7, "d": 3}]


def test_blank_column_is_refused_until_allowed(engine, load):
    load(HEADER + format_rows(12))
    blank = "sku,name,description\n" + "".join(f"S-{index},Item {index},\n" for index in range(12))
    assert_refused(engine, load, r"erase \[description\] in 12 of 12.*--max-erase-ratio 1", blank)
    load(blank, max_erase_ratio=1)
    assert engine.get("shop", "S-0") == {"sku": "S-0", "name": "Item 0", "price": 130.99}


def test_losing_supplied_vectors_is_refused(engine, load):
    content = HEADER + format_rows(3)
    load(content, vectors=np.eye(3), model=None)
    load("sku,name,colour,price\nS-0,Item 0,red,\n")
    assert_refused(engine, load, "text of 1 of 3 .*--vectors", content.replace("Item 1", "Kettle"))
    load(content.replace("Item 1", "Kettle"), stale_vectors="keep")
    assert [document["_vector"] for document in export_documents(engine).values()] == np.eye(3).tolist()
    load(content, stale_vectors="drop")
    assert load(content.replace("Item 1", "Teapot"))["updated"] == 1
    assert ["_vector" in document for document in export_documents(engine).values()] == [True, False, True]


def test_reading_options_are_saved(engine, load):
    content = "sku,name,price,added\nA,Şişe,1.299,01/02/2024\n"
    load(content.encode("cp1254"), decimal="comma", dates="day-first", encoding="cp1254")
    assert engine.get("shop", "A") == {"sku": "A", "name": "Şişe", "price": 1299, "added": "2024-02-01"}
    assert load(content.encode("cp1254"))["unchanged"] == load(content.encode())["unchanged"] == 1
    assert_refused(engine, load, "an earlier load gave --decimal comma", content + "B,Mug,4.50,01/02/2024\n")


def test_sheet_is_saved(engine, load):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for name in ("Current", "Archive"):
        sheet = workbook.create_sheet(name)
        sheet.append(["sku", "name"])
        sheet.append([name, "Mug"])
    workbook.save(content)
    load(content.getvalue(), ".xlsx", sheet="Current")
    load(content.getvalue(), ".xlsx")
    assert list(engine.ids("shop")) == ["Current"]


def test_decimal_mark_of_an_earlier_file_is_remembered(engine, load):
    load('sku,name,price\nA,Mug,"4,50"\n')
    load("sku,name,price\nB,Desk,1.299\n")
    assert engine.get("shop", "B")["price"] == 1299


def test_misread_and_rounded_values_do_not_replace_stored_ones(engine, load):
    with pytest.raises(InvalidRequest, match="--decimal"):
        load("sku,name,price\nA,Desk,1.299\n")
    load("sku,name,weight,ean\nA,Desk,1299,4006381333931\n")
    assert_refused(engine, load, r"\[1.299\] would replace \[1299.*--decimal", "sku,name,weight\nA,Desk,1.299\n")
    assert_refused(engine, load, "a spreadsheet has rounded it", "sku,name,ean\nA,Desk,4.00638E+12\n")


@pytest.mark.parametrize("dropped_index", range(3))
def test_shared_id_stays_with_its_product(engine, load, dropped_index):
    other_rows = HEADER + format_rows(20)
    load(other_rows + "".join(SHARED))
    before = get_ids_by_name(engine)
    remaining = [row.replace(".50", ".75") for index, row in enumerate(SHARED) if index != dropped_index]
    assert load(other_rows + "".join(reversed(remaining)), prune=True)["deleted"] == 1
    assert get_ids_by_name(engine).items() < before.items()
    load(other_rows + remaining[0], prune=True)
    load(other_rows + "A1,Kettle,Steel,9.50\n", prune=True)
    assert get_ids_by_name(engine)["Kettle"] not in before.values()


def test_generated_suffix_and_real_sku_do_not_take_each_others_id(engine, load):
    load(HEADER + format_rows(20) + "".join(SHARED) + "B2~2,Kettle,Steel,9.50\n")
    before = get_ids_by_name(engine)
    load(HEADER + "A1~2,Toaster,Steel,9.50\nB2,Fork,Steel,1.50\nB2,Spoon,Steel,1.50\n")
    after = get_ids_by_name(engine)
    assert before.items() < after.items() and len(after) == len(before) + 3


def test_rows_that_share_an_id_need_their_distinguishing_columns(engine, load):
    load(HEADER + format_rows(20) + "".join(SHARED))
    assert_refused(engine, load, r"3 products share the id \[A1\]", "sku,price\nA1,1\nA1,2\nA1,3\n")


def test_integer_over_64_bits_in_a_json_array_keeps_its_digits(engine, load):
    load(json.dumps([{"sku": "A", "name": "Mug", "serial": 10**25 + 1}]), ".json")
    assert engine.get("shop", "A")["serial"] == str(10**25 + 1)


@pytest.mark.parametrize(("suffix", "template"), [(".jsonl", "{}\n{}\n"), (".json", "[{},\n{}]")])
@pytest.mark.parametrize("rating", ["4.50", "1234567890123456789"])
def test_json_numbers_keep_their_spelling_in_ids_and_keywords(engine, load, suffix, template, rating):
    def format_catalogue(version):
        return template.format(
            f'{{"sku": 1.10, "name": "Mug", "version": {version}, "rating": {rating}, "_vector": [0.50, 1]}}',
            '{"sku": 1.1, "name": "Jug", "version": 2.1, "rating": 3, "_vector": [1, 0]}',
        )

    def find_ids(version):
        return [hit.id for hit in engine.search("shop", {"query": {"term": {"version": version}}}).hits]

    load(format_catalogue("2.10"), suffix, model=None)
    assert get_ids_by_name(engine) == {"Mug": "1.10", "Jug": "1.1"}
    assert (find_ids("2.10"), find_ids("2.1")) == (["1.10"], ["1.1"])
    assert load(format_catalogue("2.10"), suffix, model=None)["updated"] == 0
    assert load(format_catalogue("2.100"), suffix, model=None)["updated"] == 1
    assert (find_ids("2.100"), find_ids("2.10")) == (["1.10"], [])


def test_renumbered_and_reformatted_ids_are_refused(engine, load):
    def format_catalogue(id_format, names):
        return "id,name\n" + "".join(f"{id_format.format(index)},Item {name}\n" for index, name in enumerate(names))

    load(format_catalogue("{:03}", "abcdefghijkl"))
    assert_refused(engine, load, "11 ids .* would move", format_catalogue("{:03}", "bcdefghijkl"), prune=True)
    assert_refused(engine, load, "12 stored products would be added again", format_catalogue("{}", "abcdefghijkl"))
    assert load(format_catalogue("{:03}", "bcdefghijkl"), id_field="id")["updated"] == 11


def test_generated_ids_need_their_columns(engine, load):
    load("name,brand,price\nOak desk,Nord,100\n")
    assert_refused(engine, load, "which the rows lack", "name,price\nOak desk,90\n")


@pytest.mark.parametrize("shard_count", [1, 2])
def test_overlapping_loads_each_add_a_searched_column(engine, load, tmp_path, monkeypatch, shard_count):
    load("sku,name\nA,Oak desk\n", settings={"number_of_shards": shard_count})
    barrier, put_mapping = Barrier(2, timeout=60), engine.put_mapping

    def put_mapping_concurrently(*arguments):
        barrier.wait()
        return put_mapping(*arguments)

    monkeypatch.setattr(engine, "put_mapping", put_mapping_concurrently)
    with ThreadPoolExecutor(2) as executor:
        contents = ["sku,name,colour\nA,Oak desk,green\n", "sku,name,material\nA,Oak desk,bamboo\n"]
        list(executor.map(load, contents, [".csv", ".txt"]))
    assert [len(engine.search("shop", word).hits) for word in ("green", "bamboo")] == [1, 1]


def generate_product(generator, serial):
    """A product is identified by its name and colour. A fifth of the SKUs are shared."""
    return {
        "sku": generator.choice(["A1", "B2"]) if serial > 8 and generator.random() < 0.2 else f"S-{serial}",
        "name": f"Item {serial // 2}",
        "colour": ["red", "blue"][serial % 2],
        "description": f"Text of item {serial}",
        "price": generate_price(generator),
    }


def generate_price(generator):
    return generator.randrange(100, 99_999) / 100


def format_file(products, columns, suffix):
    if suffix == ".jsonl":
        return "".join(json.dumps({column: product[column] for column in columns}) + "\n" for product in products)
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(product | {"price": f"{product['price']:.2f}"} for product in products)
    return text.getvalue()


@pytest.mark.parametrize("seed", range(12))
def test_random_reloads_move_no_id_and_lose_no_value(engine, load, seed):
    generator = random.Random(seed)
    id_columns = ["sku"] if seed % 3 else []
    all_columns = [*id_columns, "name", "colour", "description", "price"]
    products = [generate_product(generator, serial) for serial in range(30)]
    # Both SKUs start as shared: under a SKU that only one row ever had, another name is a rename.
    for product, sku in zip(products[-4:], ["A1", "A1", "B2", "B2"], strict=True):
        product["sku"] = sku
    load(format_file(products, all_columns, ".csv"))
    owners, accepted_count = {}, 0
    for round_index in range(1, 11):
        before = export_documents(engine)
        expected = {(document["name"], document["colour"]): document for document in before.values()}
        for doc_id, document in before.items():
            owners.setdefault(doc_id, (document["name"], document["colour"]))
        products = [product for product in products if generator.random() > 0.08]
        products += [generate_product(generator, 30 * round_index + offset) for offset in range(generator.randrange(4))]
        generator.shuffle(products)
        for product in generator.sample(products, 5):
            product |= {"price": generate_price(generator), "description": f"Text {generator.random()}"}
        columns = [column for column in all_columns if column != generator.choice(["description", "price", None])]
        suffix, prune = generator.choice([".csv", ".jsonl"]), round_index > 1 and generator.random() < 0.5
        content = format_file(products, columns, suffix)
        is_truncated = round_index > 1 and generator.random() < 0.3
        if is_truncated:
            # With no prune, a new value that is cut short can be indistinguishable from a complete one.
            prune = True
            content = content[: -generator.choice([*range(60, 200, 7), generator.randrange(60, len(content))])]
        try:
            load(content, suffix, prune=prune)
        except InvalidRequest as error:
            assert is_truncated or "--max-prune-ratio" in str(error)
            assert export_documents(engine) == before
            continue
        accepted_count += 1
        loaded = products[: len(content.splitlines()) - (suffix == ".csv")]
        rows = {(row["name"], row["colour"]): {column: row[column] for column in columns} for row in loaded}
        expected = {key: expected.get(key, {}) | rows.get(key, {}) for key in rows.keys() | (() if prune else expected)}
        after = export_documents(engine)
        actual = {(document["name"], document["colour"]): document for document in after.values()}
        assert actual == expected and len(after) == len(expected)
        assert len(before.keys() - after.keys()) <= 0.2 * len(before)
        for doc_id, document in after.items():
            assert owners.get(doc_id) in (None, (document["name"], document["colour"]))
    assert accepted_count


@pytest.mark.parametrize("shard_count", [1, 2])
@pytest.mark.parametrize("mapping", [{"excludes": ["description"]}, {"includes": ["price"]}, {"enabled": False}])
def test_a_reload_compares_and_erases_what_the_source_mapping_omits(engine, load, mapping, shard_count):
    schema = {"mappings": {"_source": mapping}, "settings": {"number_of_shards": shard_count}}
    content = HEADER + format_rows(3) + "".join(SHARED)
    load(content, schema=schema)
    plan = load(content, dry_run=True)
    assert (plan["created"], plan["updated"], plan["unchanged"]) == (0, 0, 6)

    result = load(HEADER + format_rows(3).replace("Text of item 1", "") + "".join(reversed(SHARED)))
    assert (result["created"], result["updated"]) == (0, 1)
    hits = engine.search("shop", {"query": {"match": {"description": "text"}}}).hits
    assert sorted(hit.id for hit in hits) == ["S-0", "S-2"]


def test_only_an_admin_key_exports_what_the_source_mapping_omits(engine, load, tmp_path):
    load(HEADER + format_rows(2), schema={"mappings": {"_source": {"excludes": ["description"]}}})
    with start_test_server(engine, admin_keys=("admin",), read_keys=("read",)) as address:
        with Client(address, api_key="admin") as client:
            load(HEADER + format_rows(2).replace("Text of item 1", ""), target=client)
        with Client(address, api_key="read") as client:
            assert not any("description" in document for document in client.export("shop"))
            with pytest.raises(PermissionDenied, match="admin key"):
                list(client.export("shop", unfiltered=True))
    main(["export", "shop", str(path := tmp_path / "shop.jsonl"), "--unfiltered", "--data", str(tmp_path / "data")])
    assert [json.loads(line).get("description") for line in path.read_text().splitlines()] == ["Text of item 0", None]
