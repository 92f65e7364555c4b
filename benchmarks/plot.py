"""Plots alphafuse's speedup over each peer."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .results import ResultRow, format_value

_FASTER_COLOR, _SLOWER_COLOR, _TEXT_COLOR, _MUTED_COLOR = "#1f7a8c", "#c8553d", "#22303a", "#6b7a86"
_TICKS = (0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 300, 1000)


def plot_speedups(rows: list[ResultRow], path: Path) -> None:
    """Plot the ratios of the median latencies and of the rates."""
    plotted_rows = [(row, row.ratio) for row in rows if row.ratio and not row.is_cost and "p99" not in row.workload]
    if not plotted_rows:
        return
    chart = Figure(
        figsize=(10.5, 1.6 + 0.46 * len(plotted_rows)), layout=ConstrainedLayoutEngine(w_pad=0.2, h_pad=0.12)
    )
    axes = chart.subplots()
    for row_index, (row, ratio) in enumerate(plotted_rows):
        color = _SLOWER_COLOR if ratio < 1 else _FASTER_COLOR
        axes.barh(row_index, ratio - 1, left=1, height=0.56, color=color, zorder=2)
        label = f"{ratio:.1f}×" if ratio >= 1 else f"{ratio:.2f}×"
        axes.annotate(
            label,
            (1, row_index),
            xycoords=axes.get_yaxis_transform(),
            **_make_offset_options(8, 0, color),
            weight="bold",
        )
        label_options = {"xy": (0, row_index), "xycoords": axes.get_yaxis_transform(), "ha": "right"}
        axes.annotate(row.workload, **label_options, **_make_offset_options(-8, 5.5), size=9.5)
        caption = (
            f"{format_value(row.ours, row.unit)} against {format_value(row.theirs, row.unit)} for {row.baseline_name}"
        )
        axes.annotate(caption, **label_options, **_make_offset_options(-8, -6.5, _MUTED_COLOR), size=8.5)

    x_values = [1, *(ratio for _, ratio in plotted_rows)]
    axes.set_xscale("log")
    axes.set_xticks(_TICKS, [f"{tick:g}×" for tick in _TICKS], color=_MUTED_COLOR)
    axes.set(xlim=(min(x_values) / 1.1, max(x_values) * 1.15), ylim=(len(plotted_rows) - 0.4, -0.6), yticks=[])
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="x", color="#e4e9ed")
    axes.axvline(1, color=_MUTED_COLOR, linewidth=1, zorder=3)
    axes.spines[:].set_visible(False)
    axes.set_title("Speedup of alphafuse over each peer", loc="left", weight="bold", color=_TEXT_COLOR, pad=12)
    chart.savefig(path, dpi=150)


def _make_offset_options(x_offset: float, y_offset: float, color: str = _TEXT_COLOR) -> dict[str, Any]:
    return {"xytext": (x_offset, y_offset), "textcoords": "offset points", "va": "center", "color": color}
