"""`alphafuse experiment`: compare two ranking profiles on live searches."""

from typing import Annotated

import typer

from ...query.experiments import ExperimentMethod, ExperimentReport
from .options import DEFAULT_DATA_DIRECTORY, DataOption, IndexNameArgument, JsonOption, open_engine
from .terminal import create_table, format_count, get_console, print_json, print_line, print_result, sanitize_text

ExperimentName = Annotated[str, typer.Argument(metavar="EXPERIMENT", help="The experiment.")]

experiment_app = typer.Typer(help="Compare two ranking profiles on live searches.")


@experiment_app.command("start")
def start_experiment(
    name: IndexNameArgument,
    experiment: ExperimentName,
    profiles: Annotated[tuple[str, str], typer.Argument(metavar="PROFILE", help="The two ranking profiles.")],
    method: Annotated[ExperimentMethod, typer.Option(help="Mix both rankings, or split by client_id.")] = "interleave",
    action: Annotated[str, typer.Option(help="The events that count, such as purchase.")] = "click",
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Start an experiment. It runs while the index is served with --query-log."""
    with open_engine(data, writable=True, query_log=True) as engine:
        report = engine.start_experiment(name, experiment, profiles, method=method, action=action)
    print_result(as_json, report, f"Started {experiment}: {' against '.join(profiles)}.")


@experiment_app.command("show")
def show_experiment(
    name: IndexNameArgument,
    experiment: ExperimentName,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Show an experiment's report, which stays valid however often it is read."""
    with open_engine(data) as engine:
        _print_report(engine.get_experiment(name, experiment), as_json)


@experiment_app.command("stop")
def stop_experiment(
    name: IndexNameArgument,
    experiment: ExperimentName,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Stop an experiment. Roll out its winner with `alphafuse profile default`."""
    with open_engine(data, writable=True) as engine:
        _print_report(engine.stop_experiment(name, experiment), as_json)


@experiment_app.command("list")
def list_experiments(
    name: IndexNameArgument, data: DataOption = DEFAULT_DATA_DIRECTORY, as_json: JsonOption = False
) -> None:
    """List an index's experiments."""
    with open_engine(data) as engine:
        reports = engine.list_experiments(name)
    if as_json or not reports:
        return print_result(as_json, reports, f"{name} has no experiments.")
    table = create_table("experiment", "profiles", "method", "state", "winner", numeric_headers=("searches",))
    for report in reports:
        cells = report.name, ", ".join(report.profiles), report.method, _format_state(report), report.winner or "none"
        table.add_row(*map(sanitize_text, cells), f"{report.searches:,}")
    return get_console().print(table)


def _print_report(report: ExperimentReport, as_json: bool) -> None:
    if as_json:
        return print_json(report)
    size = f"{format_count(report.searches, 'search')} by {format_count(report.clients, 'client')}"
    print_line(f"{report.name} ({report.method}, {_format_state(report)}): {size}", "bold")
    is_split = report.method == "split"
    headers = ("searches", "clients", "reciprocal rank") if is_split else ("searches won", "clients won", "share")
    table = create_table("profile", numeric_headers=headers)
    for result in report.results:
        table.add_row(
            sanitize_text(result.profile), f"{result.searches:,}", f"{result.clients:,}", f"{result.score:.3f}"
        )
    get_console().print(table)
    first, second = report.profiles
    print_line(f"{second} − {first}: {report.difference:+.3f}, 95% interval {report.low:+.3f} to {report.high:+.3f}")
    return print_line("Undecided." if report.winner is None else f"{report.winner} wins.", "bold")


def _format_state(report: ExperimentReport) -> str:
    return "running" if report.stopped_at is None else f"stopped {report.stopped_at[:10]}"
