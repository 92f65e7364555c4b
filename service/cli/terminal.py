"""Terminal output. Document text is never interpreted as markup or as escape sequences."""

import re
import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table

# Control characters, line separators, and the marks that reverse the direction of the text after them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")
_PIPE_WIDTH = 120


def sanitize_text(value: object) -> str:
    return _UNSAFE.sub(" ", str(value))


@cache
def get_console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def print_line(text: str = "", style: str | None = None, *, stderr: bool = False) -> None:
    get_console(stderr=stderr).print(sanitize_text(text), style=style, soft_wrap=True)


def create_table(*headers: str, numeric_headers: tuple[str, ...] = ()) -> Table:
    """The `numeric_headers` columns come last, and are right-aligned."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, header_style="bold", border_style="dim")
    for header in headers:
        table.add_column(sanitize_text(header), overflow="fold")
    for header in numeric_headers:
        table.add_column(sanitize_text(header), justify="right", no_wrap=True)
    return table


def create_progress_bar(label: str) -> Progress:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns, console = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()), get_console(stderr=True)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
    sys.stdout.buffer.flush()


def print_result(as_json: bool, result: object, summary: str) -> None:
    if as_json:
        print_json(result)
    else:
        print_line(summary)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"
