"""Benchmark result rows, and their Markdown formatting."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from .timing import Times, compute_percentiles


class ResultRow(Struct, frozen=True):
    """`min_target` and `max_target` bound `ratio` if it is set, and otherwise `ours`."""

    workload: str
    ours: float | None = None  # None: skipped, and the note says why
    unit: str = ""
    baseline_name: str = ""
    theirs: float | None = None
    ratio: float | None = None
    min_target: float | None = None
    max_target: float | None = None
    recall: str = ""
    note: str = ""
    is_cost: bool = False  # the ratio is to another alphafuse job, and lower is better

    @property
    def meets_target(self) -> bool | None:
        value = self.ours if self.ratio is None else self.ratio
        if value is None:
            return None
        if self.min_target is not None:
            return value >= self.min_target
        return None if self.max_target is None else value <= self.max_target


def make_latency_rows(
    workload: str, times: Mapping[str, Times], peer: str, targets: Mapping[int, float], recall: str = "", note: str = ""
) -> Iterator[ResultRow]:
    """Yield the speedup of `times["ours"]` over `times[peer]`, at p50 and p99."""
    note = "; ".join(filter(None, [f"{min(len(times['ours']), len(times[peer])):,} queries", note]))
    for percent in (50, 99):
        ours, theirs = compute_percentiles(times["ours"], times[peer], percent)
        target = targets.get(percent)
        yield ResultRow(
            f"{workload}, p{percent}", ours, "ms", peer, theirs, theirs / ours, target, recall=recall, note=note
        )
        recall = note = ""


def make_cost_row(
    workload: str, times: Times, baseline_name: str, baseline: Times, max_target: float | None, percent: int = 50
) -> ResultRow:
    """Return the latency relative to another alphafuse job."""
    ours, theirs = compute_percentiles(times, baseline, percent)
    return ResultRow(
        f"{workload}, p{percent}", ours, "ms", baseline_name, theirs, ours / theirs, max_target=max_target, is_cost=True
    )


def make_rate_row(
    workload: str, unit: str, ours: float, peer: str, theirs: float, min_target: float, note: str
) -> ResultRow:
    return ResultRow(workload, ours, unit, peer, theirs, ours / theirs, min_target, note=note)


def format_table(rows: Iterable[ResultRow]) -> str:
    headers = ("Workload", "alphafuse", "Baseline", "Theirs", "Ratio", "Target", "Met", "Top 10, ours / theirs", "Note")
    return format_markdown_table(headers, list(map(_format_cells, rows)))


def format_markdown_table(headers: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Empty columns are omitted."""
    columns = [(header, "---", *cells) for header, *cells in zip(headers, *lines, strict=True) if any(cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def format_value(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    digits = f"{value:,.0f}" if value >= 1000 else f"{value:.{3 if unit in ('ms', 's', 'x') else 4}g}"
    return digits + (unit if unit in ("", "x", "%") else f" {unit}")


def _format_cells(row: ResultRow) -> list[str]:
    bound_unit = row.unit if row.ratio is None else "x"
    bounds = (("≥", row.min_target), ("≤", row.max_target))
    target = "".join(f"{sign} {format_value(bound, bound_unit)}" for sign, bound in bounds if bound is not None)
    verdict = {True: "yes", False: "**no**", None: ""}[row.meets_target]
    ours, theirs = format_value(row.ours, row.unit), format_value(row.theirs, row.unit)
    return [
        row.workload,
        ours,
        row.baseline_name,
        theirs,
        format_value(row.ratio, "x"),
        target,
        verdict,
        row.recall,
        row.note,
    ]
