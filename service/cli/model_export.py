"""`alphafuse model`."""

import os
from typing import Annotated

import typer

from .options import JsonOption
from .terminal import print_result

model_app = typer.Typer(help="Prepare models for a server that has no torch.", no_args_is_help=True)


@model_app.command("export")
def export_model(
    name: Annotated[str, typer.Argument(metavar="MODEL", help="A model on the Hugging Face Hub, or a directory.")],
    revision: Annotated[str | None, typer.Option(help="The commit of an existing index's model.")] = None,
    is_reranker: Annotated[bool, typer.Option("--reranker", help="The model is a cross-encoder.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Fill the export cache, ALPHAFUSE_CACHE, with all that indexing and searching need of a model."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # with a GPU, documents would get no export
    from ...models.preparation import export_encoder, export_reranker

    report = export_reranker(name) if is_reranker else export_encoder(name, revision)
    print_result(as_json, report, f"Exported {name} to {report.cache_directory}")
