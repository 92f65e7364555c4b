"""How often simulated experiments name a false winner, and how many searches they need for a true one.

The rankings are live searches of `msrd`. The clicks are simulated from its judgments.
"""

import random
from statistics import median

from judged_datasets import create_dataset_parser, prepare_dataset
from simulated_experiments import PAGE_SIZE, SimulatedQuery, simulate_experiment

from alphafuse import Engine

DATASET = "msrd"
ALPHA_PAIRS = ((1.0, 0.5), (0.3, 0.7))
MAX_SEARCHES = {"interleave": 10_000, "split": 50_000}
NULL_SEARCHES = 5_000
SEARCHES_PER_CLIENT = 5
MIN_ATTRACTION, MAX_ATTRACTION = 0.05, 0.9


def print_false_winners(queries: list[SimulatedQuery], experiment_count: int) -> None:
    """Identical rankings never give interleaving a winner, so two different ones get equal clicks in two other ways."""
    cases = {
        "The same ranking": [query._replace(rankings=(query.rankings[0],) * 2) for query in queries],
        "Two rankings, each better as often": queries
        + [query._replace(rankings=query.rankings[::-1]) for query in queries],
        "Clicks by position alone": [SimulatedQuery(query.rankings, {}, 0.5) for query in queries],
    }
    print(f"| Equal profiles | Clients | Winners in {experiment_count}, interleaved | Split |\n|---|--:|--:|--:|")
    for label, case in cases.items():
        for client_count in (50, NULL_SEARCHES // SEARCHES_PER_CLIENT):
            counts = [
                sum(
                    simulate_experiment(case, method, NULL_SEARCHES, client_count, seed) is not None
                    for seed in range(experiment_count)
                )
                for method in ("interleave", "split")
            ]
            print(f"| {label} | {client_count:,} | {counts[0]} | {counts[1]} |", flush=True)


def print_decisions(alphas: tuple[float, float], queries: list[SimulatedQuery], experiment_count: int) -> None:
    for method in ("interleave", "split"):
        search_count = MAX_SEARCHES[method]
        results = [
            simulate_experiment(queries, method, search_count, search_count // SEARCHES_PER_CLIENT, seed)
            for seed in range(experiment_count)
        ]
        wins = ", ".join(
            f"{alpha}: {sum(result is not None and result[0] == team for result in results)}"
            for team, alpha in enumerate(alphas)
        )
        needed = [result[1] if result else float("inf") for result in results]
        cells = [
            f"over {search_count:,}" if count > search_count else f"{count:,.0f}"
            for count in (median(needed), max(needed))
        ]
        print(f"| {alphas[0]} against {alphas[1]} | {method} | {wins} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = create_dataset_parser(__doc__)
    parser.add_argument("--max-queries", type=int, default=2_000, help="the size of the seeded sample of queries")
    parser.add_argument("--null-experiments", type=int, default=100, help="for each case with equal profiles")
    parser.add_argument("--experiments", type=int, default=20, help="for each pair of alphas")
    arguments = parser.parse_args()
    judged = prepare_dataset(arguments.data, arguments.indexes, DATASET)
    judged = random.Random(0).sample(judged, min(arguments.max_queries, len(judged)))
    top_grade = max(max(query.grades.values()) for query in judged)

    def compute_attraction(grade: float) -> float:
        return MIN_ATTRACTION + (MAX_ATTRACTION - MIN_ATTRACTION) * (2**grade - 1) / (2**top_grade - 1)

    with Engine(arguments.indexes, read_only=True) as engine:

        def get_ranking(text: str, alpha: float) -> list[str]:
            return [hit.id for hit in engine.search(DATASET, text, alpha=alpha, size=PAGE_SIZE, source=False).hits]

        queries_by_alphas = {
            (first, second): [
                SimulatedQuery(
                    (get_ranking(query.text, first), get_ranking(query.text, second)),
                    {product: compute_attraction(grade) for product, grade in query.grades.items()},
                    MIN_ATTRACTION,
                )
                for query in judged
            ]
            for first, second in ALPHA_PAIRS
        }
    print(f"| Alphas | Method | Wins in {arguments.experiments} | Median searches | Most |\n|---|---|---|--:|--:|")
    for alphas, queries in queries_by_alphas.items():
        print_decisions(alphas, queries, arguments.experiments)
    print()
    print_false_winners(queries_by_alphas[ALPHA_PAIRS[0]], arguments.null_experiments)


if __name__ == "__main__":
    main()
