"""The `alphafuse` command. Its modules import the engine only inside the commands, so that it starts fast."""

import io
import os
import sys
from typing import Annotated

import typer

from ...common import AlphafuseError, AlreadyExists, InvalidRequest, NotFound
from ...common.interpreter import tune_interpreter
from . import (
    demo,
    experiments,
    indexing,
    maintenance,
    migration,
    model_export,
    online_experiments,
    query_log,
    relevance,
    searching,
    serve,
)
from .terminal import sanitize_text

EXIT_BAD_INPUT, EXIT_FAILURE = 2, 1

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS = {
    "demo": demo.show_demo,
    "index": indexing.index_files,
    "search": searching.search_index,
    "eval": experiments.evaluate_ranking,
    "tune": experiments.tune_ranking,
    "analytics": query_log.show_analytics,
    "suggest": query_log.suggest_queries,
    "train": experiments.train_ranking,
    "migrate": migration.migrate_index,
    "serve": serve.serve_indexes,
    "list": maintenance.list_indexes,
    "describe": maintenance.describe_index,
    "drop": maintenance.drop_index,
    "reindex": indexing.rebuild_index,
    "backup": maintenance.back_up_index,
    "restore": maintenance.restore_index,
    "export": maintenance.export_documents,
    "check": maintenance.check_index,
    "synonyms": relevance.manage_synonyms,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)
app.add_typer(relevance.profile_app, name="profile")
app.add_typer(model_export.model_app, name="model")
app.add_typer(query_log.log_app, name="log")
app.add_typer(online_experiments.experiment_app, name="experiment")


@app.callback(invoke_without_command=True)
def _handle_global_options(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Hybrid search: BM25 and FAISS, blended by alpha and ranked by business rules."""
    if version:
        from importlib import metadata

        print("alphafuse", metadata.version("alphafuse"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: list[str] | None = None) -> int:
    """Return the exit code. Every failure is one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal's encoding may lack a character of the output.
    tune_interpreter()
    try:
        return app(arguments, prog_name="alphafuse", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _report_error(error.format_message(), error.exit_code)
    except typer.Abort:
        return _report_error("stopped", EXIT_FAILURE)
    except (InvalidRequest, NotFound, AlreadyExists) as error:
        return _report_error(str(error), EXIT_BAD_INPUT)
    except (AlphafuseError, OSError) as error:
        return _report_error(str(error), EXIT_FAILURE)
    except Exception as error:
        if os.environ.get("ALPHAFUSE_DEBUG"):
            raise
        return _report_error(f"unexpected {error!r}; set ALPHAFUSE_DEBUG=1 for the traceback", EXIT_FAILURE)


def _report_error(message: str, exit_code: int) -> int:
    print(f"error: {sanitize_text(message)}", file=sys.stderr)
    return exit_code
