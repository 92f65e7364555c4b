"""Grading hits, and uploading and downloading grades."""

import csv
import io

from openpyxl import Workbook
from playwright.sync_api import expect

from alphafuse.tuning.files import read_judgments

from .pages import (
    fill_and_wait,
    get_hit_ids,
    locate_hit,
    upload_grades,
    wait_for_results,
)

QUOTES = '"', '""'
SHEET_ROWS = [("Query", "Product", "Grade"), ("ventilateur très léger", "desk", 2), ("lüfter für büro", "floor", 1)]


def build_workbook(rows):
    workbook, file = Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(file)
    return file.getvalue()


def build_csv(rows, delimiter, encoding):
    return "".join(delimiter.join(map(str, row)) + "\r\n" for row in rows).encode(encoding)


def get_stored_grades(page):
    return page.evaluate("JSON.parse(localStorage.getItem('alphafuse.grades.shop'))")


def test_grading_by_mouse_and_keyboard_survives_a_reload(page):
    first, second, third = get_hit_ids(page, "final")[:3]
    locate_hit(page, third).get_by_title("irrelevant").click()
    for key in ("/", "ArrowDown", "2", "ArrowDown", "1", "1"):
        page.keyboard.press(key)
    page.reload()
    wait_for_results(page)
    pressed = "[aria-pressed=true]"
    expect(page.locator(f"[data-id={first}] {pressed}")).to_have_text(["2"] * 3)
    assert (
        locate_hit(page, second).locator(pressed).count() == 0
        and locate_hit(page, third).locator(pressed).inner_text() == "0"
    )
    fill_and_wait(page, "#text", "loud fan")
    assert page.locator(pressed).count() == 0


def test_judgments_csv_escapes_formulas_and_round_trips(page, tmp_path):
    queries = ["=1+1", "+fan", '@fan, "quiet"', "-风扇", "'=quoted", "007"]
    upload_grades(
        page, "query,product,grade\n" + "".join(f'"{query.replace(*QUOTES)}",-chinese,3\n' for query in queries)
    )
    expect(page.locator("#graded")).to_have_text("6 grades")
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(sheet := tmp_path / download.value.suggested_filename)
    header, *rows = csv.reader(io.StringIO(sheet.read_text("utf-8-sig")))
    assert header == ["query", "product", "grade"] and not any(
        cell.lstrip()[0] in "=+-@" for row in rows for cell in row
    )
    assert [(query.text, query.grades) for query in read_judgments(sheet)[0]] == [(q, {"-chinese": 3}) for q in queries]

    page.click("#clear")
    expect(page.locator("#graded")).to_have_text("0 grades")
    page.set_input_files("#grades-file", sheet)
    page.select_option("#graded-queries", "-风扇")
    expect(page.locator("#final [aria-pressed=true]")).to_have_text("3")
    upload_grades(page, "query,product,grade\nfan,desk,good\n")
    expect(page.locator("#grades-status")).to_contain_text("mine.csv, line 2: the grade [good] is not a number")


def test_sheets_as_excel_saves_them_give_the_same_grades(page):
    sheets = {
        "Grades v1.2.XLSX": build_workbook(SHEET_ROWS),
        "bom.csv": build_csv(SHEET_ROWS, ",", "utf-8-sig"),
        "semicolons.csv": build_csv(SHEET_ROWS, ";", "cp1252"),
        "unicode.txt": build_csv(SHEET_ROWS, "\t", "utf-16"),
    }
    for name, content in sheets.items():
        upload_grades(page, content, name)
        expect(page.locator("#grades-status")).to_contain_text(f"Read 2 grades from {name}.")
        assert get_stored_grades(page) == list(map(list, SHEET_ROWS[1:]))
        page.click("#clear")
    upload_grades(page, build_workbook(SHEET_ROWS)[:200], "truncated.xlsx")
    expect(page.locator("#grades-status.error")).to_contain_text("truncated.xlsx")
    upload_grades(page, build_workbook(SHEET_ROWS), "renamed.csv")
    expect(page.locator("#grades-status.error")).to_contain_text("renamed.csv is not a readable sheet; save it as")


def test_grades_ignore_case_and_spacing_and_unknown_ids_are_reported(page):
    locate_hit(page, "desk").get_by_title("exact").click()
    fill_and_wait(page, "#text", "Quiet  ＦＡＮ")
    expect(page.locator("#final [aria-pressed=true]")).to_have_text(["2"])
    upload_grades(page, "query,product,grade\nQUIET FAN,desk,1\nquiet fan,SKU-1,2\nhose,SKU-1,2\n")
    expect(page.locator("#grades-status")).to_contain_text("not in the index: 2, such as [SKU-1]")
    assert get_stored_grades(page) == [["quiet fan", "desk", 1]]
    upload_grades(page, "query,product,grade\nquiet fan,SKU-2,2\n")
    expect(page.locator("#grades-status.error")).to_contain_text("none of the judged ids, such as [SKU-2]")
    expect(page.locator("#graded")).to_have_text("1 grade")
