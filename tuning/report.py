"""Renders a tuning result as one self-contained HTML file without scripts."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from .results import Tuning
from .summary import build_tables, describe_findings

_TICK_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MAX_TICKS = 7


class Chart:
    """Maps alphas and metric values to SVG coordinates."""

    left, right, top, bottom = 56, 944, 28, 340

    def __init__(self, values: list[float]) -> None:
        step = next(step for step in _TICK_STEPS if max(values) - min(values) <= step * _MAX_TICKS)
        first = math.floor(min(values) / step)
        last = max(math.ceil(max(values) / step), first + 1)
        self.ticks = [round(tick_index * step, 3) for tick_index in range(first, last + 1)]

    def scale_x(self, alpha: float) -> float:
        return round(self.left + alpha * (self.right - self.left), 1)

    def scale_y(self, value: float) -> float:
        fraction = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.bottom + fraction * (self.top - self.bottom), 1)

    def format_points(self, alphas: Iterable[float], values: Iterable[float]) -> str:
        points = zip(alphas, values, strict=True)
        return " ".join(f"{self.scale_x(alpha)},{self.scale_y(value)}" for alpha, value in points)


def render_html_report(result: Tuning, index: str) -> str:
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    alphas = [point.alpha for point in result.curve]
    lows, highs = [point.low for point in result.curve], [point.high for point in result.curve]
    curve_values = [value for curve in result.curves for value in curve.values]
    chart = Chart([*lows, *highs, *curve_values, result.baselines["present"]])
    return environment.from_string(source).render(
        result=result,
        index=index,
        chart=chart,
        alphas=alphas,
        band=chart.format_points([*alphas, *reversed(alphas)], [*lows, *reversed(highs)]),
        tables=build_tables(result),
        findings=describe_findings(result),
        profile=json.dumps(result.profile, ensure_ascii=False, indent=2),
    )
