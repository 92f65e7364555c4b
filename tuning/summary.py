"""Summarizes tuning and training results as text and tables, for the terminal and the HTML report."""

from collections.abc import Iterator
from typing import NamedTuple

from .results import ClickSummary, Comparison, Training, Tuning

BASELINE_LABELS = {
    "bm25": "BM25 alone",
    "dense": "dense alone",
    "rrf": "RRF, alpha 0.5",
    "min_max": "min-max, alpha 0.5",
    "present": "present settings",
    "no_rules": "present settings, no rules",
}
_BARS = "▁▂▃▄▅▆▇█"


class SummaryTable(NamedTuple):
    title: str
    headers: tuple[str, ...]
    rows: list[tuple[str, ...]]


def build_tables(result: Tuning) -> Iterator[SummaryTable]:
    metric, baselines = result.metric, result.baselines
    rows = [(label, f"{baselines[name]:.4f}") for name, label in BASELINE_LABELS.items() if name in baselines]
    yield SummaryTable("Baselines", ("baseline", metric), [*rows])
    rows = [(curve.normalization, f"{curve.best_alpha:.2f}", f"{curve.best_value:.4f}") for curve in result.curves]
    yield SummaryTable("Normalizations, on all queries", ("normalization", "best alpha", metric), [*rows])
    for grouping, groups in (("kind", result.kinds), ("label", result.labels)):
        rows = [
            (
                group.name,
                f"{group.queries:,}",
                f"{group.best_alpha:.2f}",
                f"{group.best_value:.4f}",
                f"{group.shared_value:.4f}",
            )
            for group in groups
        ]
        if rows:
            headers = grouping, "queries", "best alpha", metric, f"at {result.best_alpha:.2f}"
            yield SummaryTable(f"Alpha by {grouping}, on all queries", headers, [*rows])
    if result.changes:
        rows = [(change.name, change.before, change.after) for change in result.changes]
        yield SummaryTable("Tuned settings", ("setting", "present", "tuned"), [*rows])


def describe_findings(result: Tuning) -> Iterator[str]:
    yield from describe_clicks(result.clicks)
    if result.clicks is not None and result.clicks.limitation:
        return
    best_alpha_text = f"The best alpha under {result.normalization} is {result.best_alpha:.2f}"
    if result.plateau_low < result.plateau_high:
        best_alpha_text += (
            f"; the data cannot tell it from alphas as far as {result.plateau_low:.2f} and {result.plateau_high:.2f}"
        )
    yield f"{best_alpha_text}."
    kinds_gain = result.kinds_gain
    advice = "so the tuned settings use it" if kinds_gain.outcome == "better" else "so it is not recommended"
    yield (
        f"Against one alpha for all, an alpha for each kind {_describe_effect(kinds_gain)} on held-out queries, "
        f"{advice}."
    )
    if result.labels_gain:
        yield f"An alpha for each of your labels {_describe_effect(result.labels_gain)} on held-out queries."
    if result.rules_effect:
        advice = " Try smaller weights or a larger exponent." if result.rules_effect.outcome == "worse" else ""
        yield f"Applying the rules {_describe_effect(result.rules_effect)}.{advice}"


def format_gain(gain: Comparison, metric: str, queries_label: str = "held-out queries") -> str:
    return (
        f"on {gain.queries:,} {queries_label}, {metric} goes from {gain.before:.4f} to {gain.after:.4f} "
        f"({gain.difference:+.4f}, 95% interval {gain.low:+.4f} to {gain.high:+.4f})"
    )


def describe_comparison(gain: Comparison, metric: str, baseline_label: str) -> str:
    relation = "Not clearly different from" if gain.outcome == "inconclusive" else f"{gain.outcome.title()} than"
    return f"{relation} {baseline_label}: {format_gain(gain, metric, 'queries')}."


def describe_clicks(summary: ClickSummary | None) -> Iterator[str]:
    if summary is None:
        return
    yield f"The log has {summary.searches:,} searches for {summary.queries:,} texts, and {summary.clicks:,} clicks."
    if not summary.limitation:
        propensities = " ".join(f"{propensity:.2f}" for propensity in summary.propensities[:10])
        yield f"Propensity by position: {propensities}; times {summary.continuation:.2f} below a click."


def describe_training(result: Training) -> Iterator[str]:
    yield from describe_clicks(result.clicks)
    yield f"{result.queries:,} queries form {result.groups:,} groups of near-duplicates, each of which is in one fold."
    for label, gain in (("query adapter", result.adapter_gain), ("ranker", result.ranker_gain)):
        if gain is not None:
            yield f"The {label} {_describe_effect(gain)} on held-out queries."
    if top_features := sorted(result.importances.items(), key=lambda item: -item[1])[:5]:
        yield f"The ranker relies most on {', '.join(f'{name} ({share:.0%})' for name, share in top_features)}."


def render_sparkline(result: Tuning) -> str:
    values = [point.value for point in result.curve[::2]]
    low, span = min(values), max(values) - min(values) or 1
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)


def _describe_effect(comparison: Comparison) -> str:
    interval = f"95% interval {comparison.low:+.4f} to {comparison.high:+.4f}"
    if comparison.outcome == "inconclusive":
        return f"makes no clear difference ({comparison.difference:+.4f}, {interval})"
    return f"{'gains' if comparison.outcome == 'better' else 'costs'} {abs(comparison.difference):.4f} ({interval})"
