"""Renders schemas, hits and explanations for a terminal."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from ...index.schema import Schema
from ...query import Explanation, Hit, Json, SearchResponse
from .terminal import create_table, format_count, get_console, print_line, sanitize_text

LEXICAL_COLOUR, DENSE_COLOUR, BLEND_COLOUR, RULES_COLOUR = "yellow", "cyan", "magenta", "green"

_TITLE_FIELDS = ("title", "name", "product_name", "product_title", "标题", "名称", "商品名称")
_MAX_TITLE_LENGTH = 90
_STAGE_COLOURS = {
    "bm25": LEXICAL_COLOUR,
    "lexical": LEXICAL_COLOUR,
    "cosine": DENSE_COLOUR,
    "dense": DENSE_COLOUR,
    "fused": BLEND_COLOUR,
}
_OPERATOR_SIGNS = {"sum": "+", "product": "×", "max": "max", "min": "min"}


def print_schema(schema: Schema) -> None:
    entries = (entry.partition("^") for entry in schema.defaults.fields or schema.default_search_fields)
    search_boosts = {name: boost for name, _, boost in entries}
    embedding = schema.embedding
    embedded_paths = schema.embedded_paths if embedding and embedding.model else ()
    table = create_table("field", "type", "analyzer", "lexical", "dense")
    for name, field in schema.all_fields.items():
        table.add_row(
            sanitize_text(name),
            field.type,
            field.analyzer if field.type == "text" else "",
            Text(f"searched ×{search_boosts[name]}" if search_boosts.get(name) else "searched", LEXICAL_COLOUR)
            if name in search_boosts
            else "",
            Text("embedded", DENSE_COLOUR) if name in embedded_paths else "",
        )
    get_console().print(table)
    print_line()
    if embedding is None:
        print_line("Model: none, so searches are lexical only")
    else:
        print_line(
            f"Model: {embedding.model or f'none; documents supply vectors of {embedding.dimensions} dimensions'}"
        )


def get_title(source: Json) -> str:
    """A field named like a title, or else the first text with several words."""
    texts = {key.casefold(): value for key, value in source.items() if isinstance(value, str)}
    titles = [texts[key] for key in _TITLE_FIELDS if key in texts]
    phrases = [text for text in texts.values() if " " in text or not text.isascii()]
    title = sanitize_text(next(iter([*titles, *phrases, *texts.values()]), ""))
    return title if len(title) <= _MAX_TITLE_LENGTH else f"{title[: _MAX_TITLE_LENGTH - 1]}…"


def print_response(response: SearchResponse, fields: Sequence[str], first_rank: int) -> None:
    if response.corrected_text:
        print_line(f"Query corrected to “{response.corrected_text}”", LEXICAL_COLOUR)
    for constraint in response.constraints:
        print_line(f"Filtered by “{constraint.text}”: {constraint}", LEXICAL_COLOUR)
    if response.hits:
        get_console().print(_build_hits_table(response.hits, fields, first_rank))
        print_line()
    alpha = "" if response.alpha is None else f" at alpha {response.alpha:g}"
    print_line(f"{format_count(response.total, 'match')}{alpha}", "dim")
    for name, facet in response.aggregations.items():
        print_line(f"{name}: {_format_facet(facet)}")
    for rank, hit in enumerate(response.hits, first_rank):
        if hit.explanation:
            tree = Tree(Text(f"{rank}. {sanitize_text(hit.id)}  {get_title(hit.source)}", "bold"), guide_style="dim")
            _add_explanation(tree, hit.explanation)
            get_console().print("", tree)


def _build_hits_table(hits: Sequence[Hit], fields: Sequence[str], first_rank: int) -> Table:
    stages = tuple(_STAGE_COLOURS) if any(hit.breakdown for hit in hits) else ()
    table = create_table("#", "id", "document", *fields, numeric_headers=(*stages, "score"))
    for rank, hit in enumerate(hits, first_rank):
        source = hit.source
        table.add_row(
            Text(str(rank), "dim"),
            Text(sanitize_text(hit.id), "dim"),
            get_title(source) + (" (pinned)" if hit.pinned else ""),
            *(sanitize_text(_get_path_value(source, field)) for field in fields),
            *(Text(_format_number(getattr(hit.breakdown, stage, None)), _STAGE_COLOURS[stage]) for stage in stages),
            Text(_format_number(hit.score), f"bold {RULES_COLOUR}"),
        )
    return table


def _get_path_value(source: object, path: str) -> object:
    if not isinstance(source, dict):
        return ""
    first, _, rest = path.partition(".")
    return source[path] if path in source else _get_path_value(source.get(first), rest)


def _format_number(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}" if value == 0 or 0.001 <= abs(value) < 1e6 else f"{value:.2e}"


def _format_facet(facet: Json) -> str:
    buckets = facet.get("buckets")
    if buckets is None:
        return ", ".join(f"{key} {value}" for key, value in facet.items())
    keyed = (
        buckets
        if isinstance(buckets, dict)
        else {bucket.get("key_as_string", bucket["key"]): bucket for bucket in buckets}
    )
    return ", ".join(f"{key} ({bucket['doc_count']:,})" for key, bucket in keyed.items())


def _add_explanation(parent: Tree, node: Explanation) -> None:
    label = Text.assemble((f"{node.value:.6g}", f"bold {RULES_COLOUR}"), f"  {sanitize_text(node.description)}")
    if node.operator in _OPERATOR_SIGNS:
        label.append(f"  ({_OPERATOR_SIGNS[node.operator]})", "dim")
    branch = parent.add(label)
    for detail in node.details:
        _add_explanation(branch, detail)
