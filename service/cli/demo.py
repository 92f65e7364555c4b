"""`alphafuse demo`."""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from .options import JsonOption


def show_demo(
    data: Annotated[
        Path | None, typer.Option(file_okay=False, metavar="DIR", help="Keep the index here, to search it afterwards.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Index an example catalogue, serve it, and compare lexical, dense and hybrid search, and rules."""
    from .tour import run_demo

    with nullcontext(data) if data else tempfile.TemporaryDirectory(prefix="alphafuse-demo-") as directory:
        run_demo(Path(directory), is_persistent=data is not None, as_json=as_json)
