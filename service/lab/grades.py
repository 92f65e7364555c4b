"""Imports and exports the lab's relevance grades as sheets. The browser stores the grades."""

import csv
import io
import re
import tempfile
from pathlib import Path

from msgspec import Struct

from ...common import InvalidRequest
from ...query import Json
from ...tuning.results import JudgedQuery
from ..http.endpoint import Request
from .controls import parse_body

Grades = list[tuple[str, str, float]]  # query, product, grade

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
# A spreadsheet treats the cell as text, and our readers strip it as padding. An apostrophe would stay in the query.
_ZERO_WIDTH_SPACE = "\u200b"
_ENCODING_ADVICE = "save it as .xlsx or as CSV UTF-8"  # the reader suggests --encoding, which the page lacks
_FILE_SUFFIX = re.compile(r"(\.[a-zA-Z0-9]{1,10}){0,2}\Z")


class DownloadBody(Struct, frozen=True):
    grades: Grades


class UploadBody(Struct, frozen=True):
    name: str
    content: bytes  # base64 in JSON


def export_grades(request: Request) -> Json:
    sheet = io.StringIO()
    sheet.write("query,product,grade\r\n")
    csv.writer(sheet, quoting=csv.QUOTE_NONNUMERIC).writerows(
        (_escape_formula(text), _escape_formula(product), int(grade) if grade.is_integer() else grade)
        for text, product, grade in parse_body(request, DownloadBody).grades
    )
    return {"csv": "\ufeff" + sheet.getvalue()}  # Excel needs the byte-order mark.


def _escape_formula(cell: str) -> str:
    return _ZERO_WIDTH_SPACE + cell if _FORMULA.match(cell) else cell


def import_grades(request: Request) -> Json:
    """Grades of products that the index lacks are left out, and reported."""
    from ...tuning.experiment import find_unknown_ids, format_examples

    queries, notes = _read_upload(parse_body(request, UploadBody))
    grades = [(query.text, product, grade) for query in queries for product, grade in query.grades.items()]
    unknown_ids = request.engine.read_index(request.index, lambda shards: find_unknown_ids(shards, queries))
    if unknown_ids:
        unknown_id_set = set(unknown_ids)
        known_grades = [row for row in grades if row[1] not in unknown_id_set]
        notes.append(
            f"Grades left out because their ids are not in the index: {len(grades) - len(known_grades):,}, "
            f"such as {format_examples(unknown_ids)}."
        )
        grades = known_grades
    return {"grades": grades, "notes": notes}


def _read_upload(upload: UploadBody) -> tuple[list[JudgedQuery], list[str]]:
    """Use the reader of `alphafuse tune`, so that the two agree. It selects the format by the file's suffix."""
    from ...tuning.files import read_judgments

    name = upload.name[-100:]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "grades" + next(_FILE_SUFFIX.finditer(name))[0])
        path.write_bytes(upload.content)
        try:
            queries, notes = read_judgments(path)
        except InvalidRequest as error:
            if "--encoding" in str(error):
                raise InvalidRequest(f"{name} is not a readable sheet; {_ENCODING_ADVICE}") from None
            raise InvalidRequest(str(error).replace(str(path), name)) from None
    return queries, [note.replace(str(path), name).replace("give --encoding", _ENCODING_ADVICE) for note in notes]
