"""Fills the example catalogue's query log with simulated shoppers, who click by `judgments.csv` and by position."""

import argparse
from pathlib import Path

import numpy as np

from .. import Engine
from ..tuning.files import read_judgments
from ..tuning.results import JudgedQuery
from .click_models import CLICK_MODELS, ClickModel, compute_attractiveness

_MAX_GRADE = 2


def simulate_visit(
    engine: Engine, name: str, query: JudgedQuery, click_model: ClickModel, random: np.random.Generator
) -> int:
    """Search, send the clicks as a storefront would, and return their number."""
    response = engine.search(name, query.text, client_id=f"shopper-{random.integers(10**9)}")
    relevance = np.array([query.grades.get(hit.id, 0) / _MAX_GRADE for hit in response.hits])
    events = [
        {"action_name": "click", "query_id": response.query_id, "event_attributes": {"object": {"object_id": hit.id}}}
        for hit, is_clicked in zip(response.hits, click_model(compute_attractiveness(relevance), random), strict=True)
        if is_clicked
    ]
    return engine.record_events(name, events) if events else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="an index of catalogue.jsonl")
    parser.add_argument("--data", default="alphafuse-data")
    parser.add_argument("--searches", type=int, default=3_000)
    parser.add_argument("--click-model", choices=list(CLICK_MODELS), default="position-based")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    queries, _ = read_judgments(Path(__file__).with_name("judgments.csv"))
    random, click_model = np.random.default_rng(arguments.seed), CLICK_MODELS[arguments.click_model]
    with Engine(arguments.data, query_log=True) as engine:
        click_count = sum(
            simulate_visit(engine, arguments.name, queries[index], click_model, random)
            for index in random.integers(len(queries), size=arguments.searches)
        )
    print(f"Simulated {arguments.searches:,} searches and {click_count:,} clicks.")


if __name__ == "__main__":
    main()
