"""HTML, language, nesting and encodings in text files."""

import json

import pytest

from alphafuse.ingest import read_rows
from alphafuse.ingest.language import is_non_english
from alphafuse.ingest.markup import strip_markup
from alphafuse.tuning.files import read_judgments


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('<img alt="5 > 3" src="a.png">Quiet fan', "Quiet fan"),
        ("<a title='a < b' href=x>Quiet</a> fan", "Quiet fan"),
        ("<p>Qu<b>i</b>et</p><p>fan &amp; 2 < 3</p><script>if (a > b) {}</script><!-- > -->", "Quiet fan & 2 < 3"),
        ("<table><tr><td>Size</td><td>XL</td></tr></table>cotton<br>blue", "Size XL cotton blue"),
        ("<td>Size</td><td>XL</td>", "Size XL"),
        ("R&D, <XL>, p < 0.05", "R&D, <XL>, p < 0.05"),
    ],
)
def test_html_is_reduced_to_its_text(cell, expected):
    assert strip_markup(cell) == expected


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        ("Kaffeemaschine Edelstahl|Schreibtischlampe LED|Wasserkocher 1,7 Liter|Herren Laufschuhe|Staubsauger", True),
        ("Cafetera italiana|Silla de oficina|Zapatillas running hombre|Aspiradora sin bolsa", True),
        ("Cafetière inox|Chaise de bureau|Lampe de chevet|Aspirateur sans sac|Bouilloire électrique", True),
        ("Oak chair|Desk lamp|Steel bottle|Apple iPhone 15 Pro 手机壳", True),
        ("Jalapeño hot sauce|Wireless mouse|Desk lamp|Oak chair|Running shoes|Steel water bottle", False),
        ("Pickled Jalapeño|Crème brûlée torch|Piñata|Oak chair|Running shoes|Steel water bottle", False),
        ("Lorem ipsum dolor sit amet, consectetur adipiscing elit|Vestibulum sagittis orci ac odio|Hoodie", False),
        ("Samsung Galaxy S24 Ultra|Sony WH-1000XM5|Logitech MX Master 3S|Nike Air Max 90|Bosch GSR 12V", False),
    ],
)
def test_catalogue_language_is_identified(titles, expected):
    assert is_non_english(titles.split("|"), has_non_english_headings=False) is expected


def test_brackets_in_a_json_string_are_not_nesting(tmp_path):
    title = '\\"[{' * 50_000
    (tmp_path / "shop.json").write_text(json.dumps([{"id": 1, "title": title}], indent=1))
    assert [row["title"] for _, row in read_rows(tmp_path / "shop.json")] == [title]


@pytest.mark.parametrize(
    ("encoding", "query"),
    [
        ("gbk", "静音风扇"),
        ("cp950", "不鏽鋼保溫杯 恒溫"),
        ("cp1254", "Paslanmaz çelik şişe ığ"),
        ("cp1253", "Ασύρματα ακουστικά"),
    ],
)
def test_judgments_in_a_code_page_name_the_encoding_and_accept_one(tmp_path, encoding, query):
    path = tmp_path / "judgments.csv"
    path.write_bytes(f"query,product,grade\nquiet fan,1,2\n{query},2,3\n".encode(encoding))
    assert any("read as" in note and "--encoding" in note for note in read_judgments(path)[1])
    queries, notes = read_judgments(path, encoding=encoding)
    assert ([judged.text for judged in queries], notes) == (["quiet fan", query], [])


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [("cp1254", ["Paslanmaz çelik şişe", "Kablosuz kulaklık"]), ("cp1253", ["Καρέκλα γραφείου", "Ασύρματα ακουστικά"])],
)
def test_turkish_and_greek_code_pages_are_detected(tmp_path, encoding, titles):
    (tmp_path / "shop.csv").write_bytes(f"id,title\n1,{titles[0]}\n2,{titles[1]}\n".encode(encoding))
    assert [row["title"] for _, row in read_rows(tmp_path / "shop.csv")] == titles
