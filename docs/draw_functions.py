"""Draws the plots of function-score.md from the scores of real searches: python docs/draw_functions.py"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from alphafuse.engine.engine import Engine

IMAGES = Path(__file__).parent / "images"
VALUES = np.arange(201)


def compute_factors(engine: Engine, **rules: object) -> list[float]:
    """Return the score multiplier of the rules for each of VALUES."""
    hits = engine.search("plot", {"query": {"function_score": rules}, "size": len(VALUES)}).hits
    return [hit.score for hit in sorted(hits, key=lambda hit: int(hit.id))]


def build_field_value_factor(modifier: str) -> dict[str, object]:
    return {"field_value_factor": {"field": "value", "modifier": modifier}}


def plot_curves(name: str, curves: dict[str, list[float]], x_label: str, x_limit: float, y_limit: float) -> None:
    figure, axes = plt.subplots(figsize=(7.5, 3.2), layout="constrained")
    for label, curve in curves.items():
        axes.plot(VALUES, curve, label=label)
    axes.set(xlabel=x_label, ylabel="factor", xlim=(0, x_limit), ylim=(0, y_limit))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(IMAGES / f"{name}.png", dpi=110)


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as directory, Engine(directory) as engine:
        engine.create_index("plot", {"embedding": False})
        engine.upsert("plot", [{"_id": value, "value": value} for value in VALUES.tolist()])

        decay = {"value": {"origin": 100, "offset": 10, "scale": 30, "decay": 0.5}}
        curves = {curve: compute_factors(engine, **{curve: decay}) for curve in ("gauss", "exp", "linear")}
        plot_curves("decay", curves, "value, with origin 100, offset 10, scale 30 and decay 0.5", 200, 1.05)

        modifiers = ("square", "none", "sqrt", "ln2p", "ln1p", "log2p", "log1p")
        plot_curves(
            "modifiers",
            {name: compute_factors(engine, **build_field_value_factor(name)) for name in modifiers},
            "value",
            50,
            8,
        )

        bounded = [{"weight": 1}, build_field_value_factor("log1p") | {"weight": 0.05}]
        curves = {
            "log1p(reviews)": compute_factors(engine, **build_field_value_factor("log1p")),
            "1 + 0.05 · log1p(reviews)": compute_factors(engine, functions=bounded, score_mode="sum"),
        }
        plot_curves("bounded-boost", curves, "reviews", 200, 2.5)


if __name__ == "__main__":
    main()
