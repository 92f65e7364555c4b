"""`alphafuse eval`, `alphafuse tune` and `alphafuse train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import replace

from ...common import InvalidRequest, NotFound
from .options import (
    DEFAULT_DATA_DIRECTORY,
    DataOption,
    IndexNameArgument,
    JsonOption,
    drop_none_values,
    make_file_option,
    open_engine,
    parse_json,
    read_json,
)
from .terminal import create_table, get_console, print_json, print_line, sanitize_text

if TYPE_CHECKING:
    from ...tuning.results import Evaluation, Tuning

_MAX_PRINTED_LOSSES = 20

Qrels = Annotated[
    Path | None, make_file_option("Judgments: BEIR or TREC qrels, or a sheet with columns query, product, grade.")
]
Clicks = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SOURCE",
        help='In place of --qrels: "log" for the index\'s query log, UBI files, or a sheet with columns query_id, '
        "query, product, position, clicked. Repeat it, or name a directory, for several files.",
    ),
]
MakeDefault = Annotated[bool, typer.Option("--default", help="Make the saved profile the default.")]
Encoding = Annotated[str | None, typer.Option(help="The text encoding of the input files, such as gbk.")]
Queries = Annotated[Path | None, make_file_option("The queries' ids and texts, unless --qrels has the texts.")]
Cutoff = Annotated[int, typer.Option("--k", "-k", help="The rank cutoff of the metrics.")]
Rules = Annotated[Path | None, make_file_option('function_score rules. {"tune": [0, 0.5]} marks a number to tune.')]
Profile = Annotated[str | None, typer.Option(help='A saved profile to start from; "" for none.')]
Alpha = Annotated[float | None, typer.Option(help="Overrides the index's or the profile's alpha.")]
Hybrid = Annotated[str, typer.Option(metavar="JSON", help='Other settings, such as {"method": "rrf"}.')]


def _make_output_option(help: str) -> Any:
    return typer.Option(dir_okay=False, metavar="FILE", help=help)


def evaluate_ranking(
    name: IndexNameArgument,
    qrels: Qrels = None,
    clicks: Clicks = None,
    queries: Queries = None,
    encoding: Encoding = None,
    k: Cutoff = 10,
    alpha: Alpha = None,
    hybrid: Hybrid = "{}",
    rules: Rules = None,
    ranking_profile: Profile = None,
    run: Annotated[Path | None, _make_output_option("Write the hits here as a TREC run.")] = None,
    run_depth: Annotated[int, typer.Option(help="The number of hits per query in the run.")] = 100,
    baseline: Annotated[
        Path | None, make_file_option("An earlier output of --json or --run. Exit with 1 on a significant loss.")
    ] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Score an index's searches against judgments: nDCG, MRR, MAP, recall and precision."""
    from ...tuning.files import read_baseline, write_run
    from ...tuning.results import get_scoring_depth

    _check_output_path(run, qrels, queries, rules, baseline, *map(Path, clicks or ()))
    arguments, notes = _load_inputs(qrels, clicks, queries, encoding, alpha, hybrid, rules)
    previous = baseline and read_baseline(baseline)
    # With its hits, a JSON result can later be scored as a baseline on other judgments.
    hits = max(run_depth, k) if run else get_scoring_depth(k, has_clicks=bool(clicks)) if as_json else 0
    with open_engine(data) as engine:
        result = engine.evaluate(name, k=k, hits=hits, baseline=previous, ranking_profile=ranking_profile, **arguments)
    result = replace(result, warnings=(*notes, *result.warnings))
    if run:
        with run.open("w", encoding="utf-8") as target:
            write_run(result, target)
    if as_json:
        print_json(result)
    else:
        _print_evaluation(result, k, "the baseline" if baseline else "the default ranking")
        _print_warnings(result.warnings)
    if baseline and result.gain is not None and result.gain.outcome == "worse":
        raise typer.Exit(1)


def tune_ranking(
    name: IndexNameArgument,
    qrels: Qrels = None,
    clicks: Clicks = None,
    queries: Queries = None,
    encoding: Encoding = None,
    metric: Annotated[str, typer.Option(help="ndcg, mrr, map, recall or precision.")] = "ndcg",
    k: Cutoff = 10,
    joint: Annotated[bool, typer.Option("--joint", help="Also tune field boosts, k1, b and the exponent.")] = False,
    alpha: Alpha = None,
    hybrid: Hybrid = "{}",
    rules: Rules = None,
    ranking_profile: Profile = None,
    save: Annotated[str | None, typer.Option(metavar="PROFILE", help="Save the tuned settings and rules.")] = None,
    default: MakeDefault = False,
    report: Annotated[Path | None, _make_output_option("Write an HTML report here.")] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Find the best alpha and other settings, and their gain on held-out queries."""
    from ...tuning.report import render_html_report

    _check_save_options(save, default)
    _check_output_path(report, qrels, queries, rules, *map(Path, clicks or ()))
    arguments, notes = _load_inputs(qrels, clicks, queries, encoding, alpha, hybrid, rules)
    with open_engine(data, writable=bool(save)) as engine:
        with get_console(stderr=True).status(f"Tuning {sanitize_text(name)}"):
            result = engine.tune(name, metric=metric, k=k, joint=joint, ranking_profile=ranking_profile, **arguments)
        if save:
            engine.save_profile(name, save, result.profile, default=default)
    result = replace(result, warnings=(*notes, *result.warnings))
    if report:
        report.write_text(render_html_report(result, name), encoding="utf-8")
    if as_json:
        return print_json(result)
    _print_tuning(result)
    if save:
        print_line(f"Saved the tuned settings as the {'default ' * default}profile {save}.")
    if report:
        print_line(f"Wrote {report}.")
    return _print_warnings(result.warnings)


def train_ranking(
    name: IndexNameArgument,
    qrels: Qrels = None,
    clicks: Clicks = None,
    queries: Queries = None,
    encoding: Encoding = None,
    k: Cutoff = 10,
    alpha: Alpha = None,
    hybrid: Hybrid = "{}",
    rules: Annotated[Path | None, make_file_option("function_score rules, which apply after the ranker.")] = None,
    ranking_profile: Profile = None,
    save: Annotated[str | None, typer.Option(metavar="PROFILE", help="Save the trained profile.")] = None,
    default: MakeDefault = False,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Train a ranker and a query adapter, and keep each if it wins on held-out queries."""
    from ...tuning.summary import describe_training

    _check_save_options(save, default)
    arguments, notes = _load_inputs(qrels, clicks, queries, encoding, alpha, hybrid, rules)
    with open_engine(data, writable=bool(save)) as engine:
        with get_console(stderr=True).status(f"Training on {sanitize_text(name)}"):
            result = engine.train(name, k=k, ranking_profile=ranking_profile, **arguments)
        is_better, action = result.gain.outcome == "better", "Nothing was saved; name a profile with --save."
        if save and is_better:
            engine.save_profile(name, save, result.profile, default=default)
            action = f"Saved it as the {'default ' * default}profile {save}."
        elif save and save in engine.describe_index(name).profiles:
            action = f"The profile {save} is unchanged."
        elif save:
            engine.save_profile(name, save, result.profile)
            action = f"The profile {save} has the present settings{', and is not the default' * default}."
    result = replace(result, warnings=(*notes, *result.warnings))
    if as_json:
        return print_json(result)
    for finding in describe_training(result):
        print_line(finding)
    print_line(result.verdict, "bold green" if is_better else "bold")
    if save or is_better:
        print_line(action)
    return _print_warnings(result.warnings)


def _check_save_options(save: str | None, default: bool) -> None:
    if not save and (default or save is not None):
        raise InvalidRequest("name the profile with --save PROFILE")


def _check_output_path(output: Path | None, *inputs: Path | None) -> None:
    if output and not output.parent.is_dir():
        raise NotFound(f"cannot write {output}: there is no directory [{output.parent}]")
    if output and output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InvalidRequest(f"{output} is one of the inputs; name another file to write")


def _load_inputs(
    qrels: Path | None,
    clicks: list[str] | None,
    queries: Path | None,
    encoding: str | None,
    alpha: float | None,
    hybrid: str,
    rules: Path | None,
) -> tuple[dict[str, Any], list[str]]:
    """Read and validate all inputs before the evaluation starts. Return the engine's arguments, and notes."""
    from ...query.parsing import parse_settings
    from ...tuning.clicks.files import read_clicks
    from ...tuning.clicks.searches import QUERY_LOG
    from ...tuning.files import read_judgments, read_queries

    if bool(qrels) == bool(clicks):
        raise InvalidRequest("give either --qrels FILE or --clicks SOURCE")
    arguments = parse_json(hybrid, "--hybrid")
    parse_settings(arguments)
    arguments |= drop_none_values(alpha=alpha, rules=rules and read_json(rules))
    if qrels:
        arguments["queries"], notes = read_judgments(qrels, queries, encoding=encoding)
        return arguments, notes
    assert clicks
    if QUERY_LOG in clicks and len(clicks) > 1:
        raise InvalidRequest(f"--clicks {QUERY_LOG} cannot be used with files; write ./{QUERY_LOG} for a file")
    arguments["queries"] = read_queries(queries, encoding=encoding) if queries else ()
    arguments["clicks"], notes = (QUERY_LOG, []) if QUERY_LOG in clicks else read_clicks(*clicks, encoding=encoding)
    return arguments, notes


def _print_evaluation(result: Evaluation, k: int, baseline_label: str) -> None:
    from ...tuning.metrics import METRICS
    from ...tuning.summary import describe_clicks, describe_comparison

    names = tuple(name for metric in (*METRICS, "judged") if (name := f"{metric}@{k}") in result.metrics)
    table = create_table(numeric_headers=("queries", *names))
    table.add_row(f"{result.queries:,}", *(f"{result.metrics[metric]:.4f}" for metric in names))
    get_console().print(table)
    if result.losses:
        table = create_table("query that lost", numeric_headers=("before", "after"))
        for loss in result.losses[:_MAX_PRINTED_LOSSES]:
            table.add_row(sanitize_text(loss.text), f"{loss.before:.4f}", f"{loss.after:.4f}")
        get_console().print("", table, sep="")
    if len(result.losses) > _MAX_PRINTED_LOSSES:
        print_line(f"{len(result.losses):,} queries lost in all; --json lists them.")
    if result.gain is not None:
        print_line()
        for finding in describe_clicks(result.clicks):
            print_line(finding)
        verdict = describe_comparison(result.gain, f"ndcg@{k}", baseline_label)
        print_line(verdict, "bold red" if result.gain.outcome == "worse" else "bold")


def _print_tuning(result: Tuning) -> None:
    from ...tuning.summary import build_tables, describe_findings, render_sparkline

    print_line(f"{result.metric} by alpha, on {result.queries:,} queries", "bold")
    print_line(f"lexical 0 {render_sparkline(result)} 1 dense")
    for _, headers, rows in build_tables(result):
        table = create_table(headers[0], numeric_headers=headers[1:])
        for row in rows:
            table.add_row(*map(sanitize_text, row))
        get_console().print("", table, sep="")
    print_line()
    for finding in describe_findings(result):
        print_line(finding)
    print_line(result.verdict, "bold green" if result.gain.outcome == "better" else "bold")


def _print_warnings(warnings: tuple[str, ...]) -> None:
    for warning in warnings:
        print_line(f"warning: {warning}", "yellow", stderr=True)
