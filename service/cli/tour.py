"""The demo: one query, ranked four ways over gRPC, and then one in Chinese."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from ...ingest.loading import CatalogueLoader
from ...query import Hit, SearchResponse
from ..admission.settings import ServerSettings
from ..client import Client
from ..server.lifecycle import run_server
from ..server.registry import find_server
from .indexing import read_existing_definition
from .options import read_json
from .searching import convert_response_to_json
from .terminal import create_table, get_console, print_json, print_line, sanitize_text
from .views import BLEND_COLOUR, DENSE_COLOUR, LEXICAL_COLOUR, RULES_COLOUR

_EXAMPLES = Path(str(files("alphafuse.examples")))
_INDEX = "demo"
_QUERY = "quiet fan for a bedroom"
_HIT_COUNT = 5
_BAR_WIDTH = 6
_MAX_WIDTH = 110


class DemoStep(NamedTuple):
    title: str
    colour: str
    caption: str
    text: str
    alpha: float
    has_rules: bool = False


_STEPS = [
    DemoStep("Lexical", LEXICAL_COLOUR, "BM25 matches the query's terms, regardless of context.", _QUERY, 0),
    DemoStep("Dense", DENSE_COLOUR, "FAISS finds similar embeddings, across wordings and languages.", _QUERY, 1),
    DemoStep(
        "Hybrid",
        BLEND_COLOUR,
        "Both scores are normalized and blended, so hits of both retrievers rank first.",
        _QUERY,
        0.5,
    ),
    DemoStep(
        "Rules",
        RULES_COLOUR,
        "function_score multiplies by 1 + 0.05 · log10(1 + reviews), with 0.2 more if in stock. "
        "The boost is bounded, so it reorders good matches and cannot lift a poor one far.",
        _QUERY,
        0.5,
        has_rules=True,
    ),
    DemoStep("In Chinese", "blue", "The same index, blend and rules.", "适合卧室的静音风扇", 0.5, has_rules=True),
]


def run_demo(data_directory: Path, *, is_persistent: bool, as_json: bool) -> None:
    loader = CatalogueLoader(
        _INDEX, [_EXAMPLES / "catalogue.jsonl"], read_existing_definition(data_directory, _INDEX), id_field="sku"
    )
    rules = read_json(_EXAMPLES / "rules.json")
    if not as_json:
        get_console().print(
            Text.assemble("\n", ("alphafuse", f"bold {BLEND_COLOUR}"), "  lexical + dense + business rules\n")
        )
        print_line(
            "Starting a server and indexing the example catalogue. A first run also fetches and prepares the model."
        )
    with _open_client(data_directory) as client:
        document_count = loader.write_documents(client)["documents"]
        client.search(_INDEX, "warm up")  # The index is newer than the server's own warm-up.
        # More hits are fetched than shown, to distinguish a hit whose rank improved from a new one.
        responses = [
            client.search(
                _INDEX, step.text, alpha=step.alpha, rules=rules if step.has_rules else None, size=100, breakdown=True
            )
            for step in _STEPS
        ]
    if as_json:
        for response in responses:
            del response.hits[_HIT_COUNT:]
        print_json(
            [
                {"step": step.title, "text": step.text, **convert_response_to_json(response)}
                for step, response in zip(_STEPS, responses, strict=True)
            ]
        )
        return
    print_line(f"{document_count} products, all invented, were served over gRPC on {client.target}.")
    for step_index, (step, response) in enumerate(zip(_STEPS, responses, strict=True)):
        is_same_query = step_index > 0 and _STEPS[step_index - 1].text == step.text
        _print_step(step_index + 1, step, response, responses[step_index - 1].hits if is_same_query else None)
    _print_next_steps(data_directory if is_persistent else None)


@contextmanager
def _open_client(data_directory: Path) -> Iterator[Client]:
    with ExitStack() as stack:
        if server := find_server(data_directory):
            yield stack.enter_context(Client(server.address, api_key=server.key))
            return
        with get_console(stderr=True).status("Warming up"):
            addresses = stack.enter_context(
                run_server(data_directory, ServerSettings(port=0, http_port=0, slow_query_ms=60_000))
            )
        yield stack.enter_context(Client(addresses.grpc))


def _print_step(
    step_number: int, step: DemoStep, response: SearchResponse, previous_hits: Sequence[Hit] | None
) -> None:
    width = min(get_console().width, _MAX_WIDTH)
    heading = Text.assemble(
        (f"{step_number}  {step.title}", f"bold {step.colour}"), f"  “{step.text}”  alpha {step.alpha:g}"
    )
    get_console().print(
        "", Rule(heading, align="left", style=step.colour), Text(step.caption, "dim"), sep="\n", width=width
    )
    get_console().print(_build_ranking_table(step, response.hits[:_HIT_COUNT], previous_hits), width=width)
    get_console().print(
        f"{response.total} matches in {response.took_ms:.1f} ms ", style="dim", justify="right", width=width
    )


def _build_ranking_table(step: DemoStep, hits: Sequence[Hit], previous_hits: Sequence[Hit] | None) -> Table:
    previous_ranks = {hit.id: rank for rank, hit in enumerate(previous_hits or (), 1)}
    retrievers = ("lexical", "dense")
    table = create_table(
        "", "product", numeric_headers=(*(("reviews", "stock", "fused") if step.has_rules else retrievers), "score")
    )
    table.expand = True
    table.columns[0].width = 6
    table.columns[1].ratio = 1
    for rank, hit in enumerate(hits, 1):
        product, breakdown = hit.source, hit.breakdown
        assert breakdown is not None
        if step.has_rules:
            stock = Text("in", RULES_COLOUR) if product.get("in_stock") else Text("out", "red")
            details = [f"{product.get('review_count', 0):,}", stock, _render_bar(breakdown.fused, BLEND_COLOUR)]
        else:
            details = [
                _render_bar(breakdown.lexical, LEXICAL_COLOUR) if step.alpha < 1 else "",
                _render_bar(breakdown.dense, DENSE_COLOUR) if step.alpha else "",
            ]
        rank_change = "" if previous_hits is None else _render_rank_change(rank, previous_ranks.get(hit.id))
        table.add_row(
            Text.assemble(f"{rank} ", rank_change),
            sanitize_text(product["title"]),
            *details,
            Text(f"{hit.score:.3f}", "bold"),
        )
    return table


def _render_bar(fraction: float, colour: str) -> Text:
    filled = round(fraction * _BAR_WIDTH)
    return Text.assemble(("━" * filled, colour), ("─" * (_BAR_WIDTH - filled), "dim"), f" {fraction:.2f}")


def _render_rank_change(rank: int, previous_rank: int | None) -> Text:
    if previous_rank is None:
        return Text("new", "green")
    if previous_rank > rank:
        return Text(f"↑{previous_rank - rank}", "green")
    return Text(f"↓{rank - previous_rank}" if previous_rank < rank else "", "red")


def _print_next_steps(data_directory: Path | None) -> None:
    print_line()
    print_line("Arrows compare with the step before. Next:", "bold")
    if data_directory:
        print_line(
            f'  alphafuse search {_INDEX} "tent for 4 people" --explain --data {shlex.quote(str(data_directory))}'
        )
    print_line("  alphafuse index shop your-catalogue.csv")
    print_line(f'  alphafuse search shop "{_QUERY}" --alpha 0.3 --explain')
    print_line("  alphafuse serve")
