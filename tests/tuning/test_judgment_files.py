import gzip

import openpyxl
import pytest

from alphafuse import InvalidRequest
from alphafuse.tuning.files import read_judgments

QUERIES = '{"_id": "1", "text": "quiet fan"}\n{"_id": 2, "text": "帐篷"}\n'
BEIR = "query-id\tcorpus-id\tscore\n1\t007\t2\n1\tb\t0\n2\tc\t1\n"
GRADES = {"quiet fan": {"007": 2, "b": 0}, "帐篷": {"c": 1}}


@pytest.fixture
def read_files(tmp_path):
    def read_files(qrels, queries=None, names=("qrels.txt", "queries.txt")):
        paths = [tmp_path / name for name in names]
        for path, text in zip(paths, (qrels, queries or ""), strict=True):
            path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
        return read_judgments(paths[0], queries and paths[1])

    return read_files


def get_grades_by_text(queries):
    return {query.text: query.grades for query in queries}


@pytest.mark.parametrize(
    ("qrels", "queries"),
    [
        (BEIR, QUERIES),
        (BEIR, "1\tquiet fan\n2\t帐篷\n"),
        (BEIR, "query_id\tquery\n1\tquiet fan\n2\t帐篷\n"),
        (
            BEIR,
            "<top>\n<num> Number: 1\n<title> quiet\nfan\n<desc> x</top><top><num>2</num><title>帐篷</title></top>",
        ),
        ("1 0 007 2\n\n1\tQ0\tb\t0\r\n2 0 c 1", QUERIES),
        ("1\t007\t2\n1\tb\t0\n2\tc\t1\n", QUERIES),
        ("query,product,grade\nquiet fan,007,2\nquiet fan,b,0\n帐篷,c,1\n", None),
        ("query,product,grade\nquiet fan,007,2\nquiet fan,b,0\n帐篷,c,1\n", QUERIES),
        ("\ufeffGrade;Query;Product ID\n2;1;007\n0;1;b\n1;2;c\n", QUERIES),
        ("query_id,query,doc_id,label\n1,quiet fan,007,2\n1,quiet fan,b,0\n2,帐篷,c,1\n", None),
    ],
)
def test_formats(read_files, qrels, queries):
    judged, notes = read_files(qrels, queries)
    assert (get_grades_by_text(judged), notes) == (GRADES, [])
    assert not any(query.label for query in judged)


def test_gzip_and_workbooks(read_files, tmp_path):
    assert get_grades_by_text(read_files(BEIR, QUERIES, ("qrels.tsv.gz", "queries.jsonl.gz"))[0]) == GRADES
    workbook = openpyxl.Workbook()
    for row in [("query", "product", "grade"), ("fan", 12, 2), (501, "b", 0.5)]:
        workbook.active.append(row)
    workbook.save(tmp_path / "grades.xlsx")
    assert get_grades_by_text(read_judgments(tmp_path / "grades.xlsx")[0]) == {"fan": {"12": 2}, "501": {"b": 0.5}}


def test_sheet_with_name_and_id_columns_and_decimal_commas(read_files):
    judged, notes = read_files("id;query;product;product_uid;grade\n1;fan;Desk fan;A-1;2,5\n2;Fan;Hose;A-2;1.333\n")
    assert get_grades_by_text(judged) == {"fan": {"A-1": 2.5}, "Fan": {"A-2": 1.333}}
    assert "differ only in case" in notes[0]


def test_labels_and_vectors(read_files):
    [query], _ = read_files("1 0 a 1", '{"_id": "1", "text": "fan", "kind": "head", "vector": [0.0]}')
    assert (query.id, query.label, query.vector) == ("1", "head", bytes(4))
    assert read_files("query,product,grade,label\nfan,a,1,tail\n")[0][0].label == "tail"


def test_skipped_rows_are_reported(read_files):
    judged, notes = read_files(BEIR + "1\tb\t1\n2\td\t\n9\ta\t1\n", QUERIES)
    assert judged[0].grades == {"007": 2, "b": 1}
    assert [note[-7:] for note in notes] == ["line 6.", "line 5.", "as [9]."]


@pytest.mark.parametrize(
    ("qrels", "queries", "message"),
    [
        (BEIR, None, "--queries"),
        (BEIR, '{"_id": "x", "text": "fan"}', "has none of them"),
        (BEIR, QUERIES + '{"_id": "3"}', r"line 3: a query needs a \[text\]"),
        (BEIR, QUERIES + '{"_id": "1", "text": "other"}', "line 3: the id"),
        (BEIR + "2\td\tgood\n", QUERIES, r"line 5: the grade \[good\]"),
        (BEIR + "2\td\tnan\n", QUERIES, r"line 5: the grade \[nan\]"),
        ("1 0 a 1\n1 0 b\tx y\n", QUERIES, "line 2: expected"),
        ("query,thing,grade\nfan,a,1\n", None, r"fills only \['query', 'thing', 'grade'\]"),
        ("query,product,grade\nfan,a,1\nfan,,1\n", None, "line 3: a judgment needs a query, a product and a grade"),
        ("a,b\nc,d\n", None, "columns query, product, grade"),
        ("", None, "no judgments"),
    ],
)
def test_errors_name_the_cause(read_files, qrels, queries, message):
    with pytest.raises(InvalidRequest, match=message):
        read_files(qrels, queries)
