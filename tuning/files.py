"""Reads judgments in BEIR's and TREC's formats or from a table, and reads and writes TREC runs."""

import re
from collections import Counter
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..common import InvalidRequest
from ..ingest import read_rows
from ..ingest.cells import CellKind, parse_cell
from ..ingest.table import ReadContext, Row, TextFile, quote_cell
from ..query.parsing import load_json
from .results import Evaluation, JudgedQuery, QueryEvaluation, parse_baseline, parse_judged_queries

FilePath = str | PathLike[str]

_QUERY_ID = ("queryid", "qid", "topic")
QUERY_TEXT_HEADINGS = ("query", "querytext", "searchterm", "question")
_PRODUCT_ID = ("productid", "productuid", "itemid", "corpusid", "docid", "documentid", "docno", "sku", "asin")
PRODUCT_HEADINGS = (*_PRODUCT_ID, "product", "item", "doc", "document", "id")
_LABEL = ("kind", "querykind", "querytype", "queryclass", "querylabel")
_JUDGMENT_COLUMNS = {
    "id": _QUERY_ID,
    "text": QUERY_TEXT_HEADINGS,
    "product": PRODUCT_HEADINGS,
    "grade": ("grade", "score", "relevance", "rel", "rating", "judgment", "judgement", "label"),
    "label": (*_LABEL, "label"),
}
_QUERY_COLUMNS = {
    "id": ("id", *_QUERY_ID),
    "text": ("text", *QUERY_TEXT_HEADINGS, "title"),
    "label": ("label", *_LABEL),
    "vector": ("vector",),
}
_BINARY_SUFFIXES = (".xls", ".ods", ".parquet", ".pq")
_TREC_JUDGMENT = re.compile(r"([^\s,;]+)\s+(?:\S+\s+)?(\S+)\s+(-?[\d.]+)")
_TREC_RUN_LINE = re.compile(r"(\S+)\s+\S+\s+(\S+)\s+\d+\s+(-?\d*\.?\d+(?:[eE][-+]?\d+)?)\s+\S+")
_TOPIC_FIELD = re.compile(r"<(num|title)>\s*(?:Number:|Topic:)?([^<]*)")


def read_judgments(
    qrels: FilePath, queries: FilePath | None = None, *, encoding: str | None = None
) -> tuple[list[JudgedQuery], list[str]]:
    """Return the judged queries, and notes on what was left out. `queries` gives the texts of query ids.

    Without `encoding`, each file's encoding is detected, and a note names any that is not Unicode.
    """
    read_context = ReadContext(encoding=encoding)
    judged, notes = _read_grades(Path(qrels), read_context)
    queries_by_key = {} if queries is None else _read_queries(Path(queries), read_context)
    key_by_text = {query["text"]: key for key, query in queries_by_key.items()}
    # A column called "query" may hold ids too.
    keys_are_ids = 2 * sum(key in queries_by_key and key not in key_by_text for key in judged) > len(judged)
    missing_keys = []
    for key, query in judged.items():
        query_key = key if key in queries_by_key else key_by_text.get(key)
        if query_key is not None:
            queries_by_key[query_key] = (
                query
                | queries_by_key[query_key]
                | {"grades": queries_by_key[query_key].get("grades", {}) | query["grades"]}
            )
        elif "text" in query and not keys_are_ids:
            queries_by_key[key] = query
        else:
            missing_keys.append(key)
    if len(missing_keys) == len(judged):
        remedy = "give their texts with --queries" if queries is None else f"{queries} has none of them"
        raise InvalidRequest(f"{qrels} names queries by ids such as {quote_cell(missing_keys[0])}; {remedy}")
    if missing_keys:
        notes.append(
            f"Judged queries left out because {queries} lacks them: {len(missing_keys):,}, "
            f"such as {quote_cell(missing_keys[0])}."
        )
    text_counts = Counter(
        " ".join(query["text"].casefold().split()) for query in queries_by_key.values() if "id" not in query
    )
    if duplicate_text := next((text for text, count in text_counts.items() if count > 1), None):
        notes.append(
            f"Queries that differ only in case or spaces are scored separately, such as {quote_cell(duplicate_text)}."
        )
    return parse_judged_queries(queries_by_key.values()), read_context.notes + notes


def read_queries(path: FilePath, *, encoding: str | None = None) -> list[JudgedQuery]:
    """Return queries without grades, which give the labels and vectors of logged texts."""
    return parse_judged_queries(_read_queries(Path(path), ReadContext(encoding=encoding)).values())


def read_baseline(path: FilePath) -> list[QueryEvaluation]:
    """Read the output of `eval --json`, or a TREC run."""
    lines = list(_iter_lines(Path(path), ReadContext()))
    try:
        if lines and lines[0][1].startswith("{"):
            return parse_baseline(load_json("\n".join(line for _, line in lines)))
        return _parse_run(lines)
    except InvalidRequest as error:
        raise InvalidRequest(f"{path} is not the output of `eval --json` or `eval --run`: {error}") from None


def _parse_run(lines: list[tuple[int, str]]) -> list[QueryEvaluation]:
    scores_by_query: dict[str, dict[str, float]] = {}
    for line_number, line in lines:
        if not (parts := _TREC_RUN_LINE.fullmatch(line)):
            raise InvalidRequest(f"line {line_number} is {quote_cell(line)}")
        query_id, doc_id, score = (part.replace("%20", " ") for part in parts.groups())
        scores_by_query.setdefault(query_id, {})[doc_id] = float(score)
    if not scores_by_query:
        raise InvalidRequest("it is empty")
    return [
        QueryEvaluation(query_id, "", ids=tuple(sorted(scores, key=scores.__getitem__, reverse=True)), scores=())
        for query_id, scores in scores_by_query.items()
    ]


def write_run(evaluation: Evaluation, target: TextIO) -> None:
    """trec_eval sorts by score and breaks ties its own way, so a tied score is lowered by one float32 step."""
    for query in evaluation.per_query:
        previous_score = np.float32(np.inf)
        for rank, (doc_id, score) in enumerate(zip(query.ids, query.scores, strict=True), 1):
            previous_score = min(np.float32(score), np.nextafter(previous_score, np.float32(-np.inf)))
            query_id = _escape_whitespace(query.id)
            target.write(f"{query_id} Q0 {_escape_whitespace(doc_id)} {rank} {previous_score:.9g} alphafuse\n")


def _escape_whitespace(name: str) -> str:
    return re.sub(r"\s", "%20", name)


def _read_grades(path: Path, read_context: ReadContext) -> tuple[dict[str, Row], list[str]]:
    judged: dict[str, Row] = {}
    ungraded_lines, regraded_lines = [], []
    for line_number, row in (
        _read_trec_judgments(path, read_context)
        if _TREC_JUDGMENT.fullmatch(_read_first_line(path, read_context))
        else _read_judgment_table(path, read_context)
    ):
        if "grade" not in row:
            ungraded_lines.append(line_number)
            continue
        if "product" not in row or not row.keys() & {"id", "text"}:
            raise InvalidRequest(f"{path}, line {line_number}: a judgment needs a query, a product and a grade")
        product, grade = row.pop("product"), _parse_grade(row.pop("grade"), f"{path}, line {line_number}")
        query = judged.setdefault(row.get("id") or row["text"], {"grades": {}})
        if query["grades"].get(product, grade) != grade:
            regraded_lines.append(line_number)
        query |= row
        query["grades"][product] = grade
    if not judged:
        raise InvalidRequest(f"{path} has no judgments: give TREC qrels, or a table with columns query, product, grade")
    lines_by_note = {
        "Rows left out because they have no grade": ungraded_lines,
        "Grades that replace an earlier one": regraded_lines,
    }
    return judged, [
        f"{note}: {len(lines):,}, from {path}, line {lines[0]}." for note, lines in lines_by_note.items() if lines
    ]


def _parse_grade(text: str, location: str) -> float:
    """Grades are small, so the separator in 2,5 or 2.333 is a decimal mark."""
    cell = parse_cell(text)
    if cell.kind not in (CellKind.NUMBER, CellKind.DIGITS):
        raise InvalidRequest(
            f"{location}: the grade {quote_cell(text)} is not a number; write 0 for irrelevant, and 1 or more"
        )
    return float(min(cell.interpretations.values(), key=abs))


def _read_judgment_table(path: Path, read_context: ReadContext) -> Iterator[tuple[int, Row]]:
    """A `label` is the grade, unless the table has another column for that."""
    headings = dict.fromkeys(heading for _, row in read_rows(path, encoding=read_context.encoding) for heading in row)
    columns = match_columns(headings, _JUDGMENT_COLUMNS)
    if headings and not ({"product", "grade"} <= columns.keys() and columns.keys() & {"id", "text"}):
        raise InvalidRequest(f"{path} needs the columns query, product, grade, but fills only {list(headings)[:20]}")
    return (
        (line_number, _rename_columns(row, columns))
        for line_number, row in read_rows(path, encoding=read_context.encoding)
    )


def _read_trec_judgments(path: Path, read_context: ReadContext) -> Iterator[tuple[int, Row]]:
    for line_number, line in _iter_lines(path, read_context):
        if not (parts := _TREC_JUDGMENT.fullmatch(line)):
            raise InvalidRequest(
                f"{path}, line {line_number}: expected `query 0 document grade`, but found {quote_cell(line)}"
            )
        yield line_number, dict(zip(("id", "product", "grade"), parts.groups(), strict=True))


def _read_queries(path: Path, read_context: ReadContext) -> dict[str, Row]:
    queries_by_key: dict[str, Row] = {}
    for line_number, query in _iter_query_rows(path, read_context):
        if "text" not in query:
            raise InvalidRequest(f"{path}, line {line_number}: a query needs a [text]")
        key = query.get("id") or query["text"]
        if queries_by_key.setdefault(key, query)["text"] != query["text"]:
            raise InvalidRequest(
                f"{path}, line {line_number}: the id {quote_cell(key)} already belongs to another query"
            )
    return queries_by_key


def _iter_query_rows(path: Path, read_context: ReadContext) -> Iterator[tuple[int, Row]]:
    first_line = _read_first_line(path, read_context)
    if first_line.startswith("<top>"):
        fields = _TOPIC_FIELD.findall("\n".join(line for _, line in _iter_lines(path, read_context)))
        for line_number, ((_, topic), (_, title)) in enumerate(zip(fields[::2], fields[1::2], strict=False), 1):
            yield line_number, {"id": topic.strip(), "text": " ".join(title.split())}
    elif (
        first_line.count("\t") == 1
        and first_line[0] not in "{["
        and "text" not in match_columns(first_line.split("\t"), _QUERY_COLUMNS)
    ):
        for line_number, line in _iter_lines(path, read_context):
            yield line_number, dict(zip(("id", "text"), line.split("\t", 1), strict=False))
    else:
        for line_number, row in read_rows(path, encoding=read_context.encoding):
            yield line_number, _rename_columns(row, match_columns(row, _QUERY_COLUMNS))


def match_columns(headings: Any, roles: dict[str, tuple[str, ...]]) -> dict[str, str]:
    """Map each role to a heading. A heading is assigned only to the first role that matches it."""
    unassigned = {re.sub(r"[\W_]", "", heading).lower(): heading for heading in headings}
    columns = {}
    for role, names in roles.items():
        if name := next((name for name in names if name in unassigned), None):
            columns[role] = unassigned.pop(name)
    return columns


def _rename_columns(row: Row, columns: dict[str, str]) -> Row:
    cells = {role: cell for role, heading in columns.items() if (cell := row.get(heading)) is not None}
    return {role: cell if role == "vector" else str(cell) for role, cell in cells.items()}


def _read_first_line(path: Path, read_context: ReadContext) -> str:
    return "" if path.suffix.lower().startswith(_BINARY_SUFFIXES) else next(_iter_lines(path, read_context), (0, ""))[1]


def _iter_lines(path: Path, read_context: ReadContext) -> Iterator[tuple[int, str]]:
    with TextFile.from_path(path, read_context).open_text() as text:
        yield from ((line_number, line.strip()) for line_number, line in enumerate(text, 1) if line.strip())
