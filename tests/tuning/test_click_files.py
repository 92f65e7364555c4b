import json

import pytest
from openpyxl import Workbook
from support.logged_shop import build_event, shop  # noqa: F401

from alphafuse import InvalidRequest
from alphafuse.tuning.clicks.files import read_clicks
from alphafuse.tuning.clicks.searches import ClickedSearch, convert_logged_searches

HEADER = "query_id,query,product,position,clicked\n"
SHEET = HEADER + "1,fan,007,1,0\n1,fan,b,2,1\n2,fan,007,1,0\n2,fan,b,2,1\n3,café,c,11,0\n"
EXPECTED = [
    ClickedSearch(text="fan", hits=("007", "b"), clicked=("b",), count=2),
    ClickedSearch(text="café", hits=("c",), positions=(11,)),
]


def write_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.mark.parametrize(
    "content",
    [
        SHEET.encode(),
        SHEET.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace(",", "\t").encode("utf-16"),
        SHEET.replace(",0\n", ",\n").replace(",1\n", ",TRUE\n").encode(),
        SHEET.replace(HEADER, "Search ID,Search Term,SKU,Rank,Clicked\n").encode(),
        (HEADER + "1,fan,b,1.0,1\n2,fan,b,1,yes\n3,café,c,10,no\n1,fan,007,0,0\n2,fan,007,0,0\n4,none,,,\n").encode(),
        SHEET.replace("\n2,", "\n1,").encode(),
    ],
)
def test_sheets_are_read_as_they_are_saved(tmp_path, content):
    (tmp_path / "clicks.csv").write_bytes(content)
    assert read_clicks(tmp_path / "clicks.csv")[0] == EXPECTED


def test_a_workbook_is_read(tmp_path):
    workbook = Workbook()
    for row in (HEADER.strip().split(","), [1, "fan", 1234, 1, False], [1, "fan", "b", 2, True]):
        workbook.active.append(row)
    workbook.save(tmp_path / "clicks.xlsx")
    assert read_clicks(tmp_path / "clicks.xlsx") == (
        [ClickedSearch(text="fan", hits=("1234", "b"), clicked=("b",))],
        [],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("query,product,clicks\nfan,a,3\n", "needs the columns query_id, query, product, position, clicked"),
        (HEADER, "no searches with hits"),
        (SHEET + "4,fan,a,top,1\n", r"line 7: the position \[top\]"),
        (SHEET + "4,fan,a,1.5,1\n", r"line 7: the position \[1.5\]"),
        (SHEET + "4,fan,a,1,0.25\n", r"line 7: \[clicked\] is \[0.25\]"),
        (SHEET + "4,fan,,1,1\n", "line 7: a row needs"),
        (SHEET + "1,kettle,a,3,1\n", r"line 7: the query_id \[1\] already belongs to the query \[fan\]"),
        ('{"query_id": "1", "user_query": "fan", "query_response_hit_ids": "a"}\n' * 2, "not a valid UBI"),
        ('{"query_id": "1", "action_name": "click", "event_attributes": {"object": 1}}\n' * 2, "not a valid UBI"),
    ],
)
def test_invalid_files_are_rejected(tmp_path, content, message):
    (tmp_path / "clicks.txt").write_text(content, encoding="utf-8")
    with pytest.raises(InvalidRequest, match=message):
        read_clicks(tmp_path / "clicks.txt")


def test_ubi_queries_and_events_are_joined_across_files(tmp_path):
    impression = build_event("3", "c", "impression", user_query="café")
    impression["event_attributes"]["position"] = {"ordinal": 11}
    events = [build_event("1", "b"), build_event("1", "b"), build_event("2", "b", "purchase")]
    events += [build_event("2", "007", "hover"), build_event("2", "z"), build_event("9", "b"), impression]
    write_lines(
        tmp_path / "events.ndjson", [line for event in events for line in ({"index": {"_index": "ubi_events"}}, event)]
    )
    query = {"user_query": "fan", "query_response_hit_ids": ["007", "b"]}
    write_lines(tmp_path / "queries.jsonl", [query | {"query_id": "1"}, {"_source": query | {"query_id": "2"}}])
    searches, notes = read_clicks(tmp_path)
    assert searches == EXPECTED
    assert [note[-3:] for note in notes] == [" 1.", " 1."]


def test_the_export_of_the_log_reads_as_the_log_does(shop, tmp_path):  # noqa: F811
    for options in ({}, {"from_": 2, "size": 2}, {"sort": ["price"]}, {"prefix": True}):
        response = shop.search("shop", "fan", **options)
        shop.record_events("shop", [build_event(response.query_id, response.hits[1].id, "add_to_cart")])
    logged = list(convert_logged_searches(shop.read_query_log("shop")))
    assert [(search.positions, search.clicked) for search in logged] == [
        ((), logged[0].hits[1:2]),
        ((3, 4), logged[0].hits[3:4]),
    ]
    assert read_clicks(write_lines(tmp_path / "ubi.jsonl", shop.export_query_log("shop")))[0] == logged
    assert shop.evaluate("shop", clicks="log").clicks.clicks == 2
