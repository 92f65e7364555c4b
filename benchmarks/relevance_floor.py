"""What the relevance floor costs real queries on the judged sets, and how many random strings it leaves with no hits.

An index that is not a judged set gets only the random strings.
"""

import random
from statistics import fmean, median
from string import ascii_lowercase, digits

from judged_datasets import create_dataset_parser, prepare_dataset

from alphafuse import Engine
from alphafuse.tuning.results import JudgedQuery

SETS = ("scifact", "msrd", "homedepot", "capretrieval-zh")
HEADER = "| Set | Queries | No hits | Best-graded kept | Median matches | nDCG@10 | Random strings with no hits |"
RANDOM_STRING_COUNT = 400


def generate_random_string(rng: random.Random, index: int) -> str:
    """Half are a word of letters, a quarter mix in digits, and a quarter are two or three words."""
    if index % 4 == 3:
        return " ".join("".join(rng.choices(ascii_lowercase, k=rng.randint(4, 8))) for _ in range(rng.randint(2, 3)))
    return "".join(rng.choices(ascii_lowercase + digits * (index % 4 == 2), k=rng.randint(6, 12)))


def count_matches(engine: Engine, name: str, query: JudgedQuery, **settings: float) -> tuple[int, int]:
    """Return the number of matches, and of those with the query's best grade."""
    best_grade = max(query.grades.values())
    best_ids = [doc_id for doc_id, grade in query.grades.items() if grade == best_grade > 0]
    aggregations = {"best": {"filter": {"ids": {"values": best_ids}}}}
    body = {"query": {"hybrid": {"text": query.text, **settings}}, "size": 0, "aggs": aggregations}
    response = engine.search(name, body)
    return response.total, response.aggregations["best"]["doc_count"]


def measure_queries(engine: Engine, name: str, queries: list[JudgedQuery]) -> list[str]:
    old_totals, old_best = zip(*(count_matches(engine, name, query, min_relevance=0) for query in queries), strict=True)
    new_totals, new_best = zip(*(count_matches(engine, name, query) for query in queries), strict=True)
    old_ndcg, new_ndcg = (
        engine.evaluate(name, queries, **settings).metrics["ndcg@10"] for settings in ({"min_relevance": 0}, {})
    )
    return [
        f"{len(queries):,}",
        f"{new_totals.count(0) / len(queries):.1%}",
        f"{sum(new_best) / sum(old_best):.1%}",
        f"{median(old_totals):.0f} → {median(new_totals):.0f}",
        f"{old_ndcg:.4f} → {new_ndcg:.4f}",
    ]


def main() -> None:
    parser = create_dataset_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, help="the names of the indexes")
    parser.add_argument("--max-queries", type=int, help="use a seeded sample of each set's queries")
    arguments = parser.parse_args()
    judged = {
        name: prepare_dataset(arguments.data, arguments.indexes, name)
        for name in arguments.sets
        if (arguments.data / name / "qrels").is_dir()
    }
    print(HEADER)
    print("|---|" + "--:|" * 6)
    with Engine(arguments.indexes, read_only=True) as engine:
        for name in arguments.sets:
            rng, cells = random.Random(0), [""] * 5
            if queries := judged.get(name):
                sample_size = min(arguments.max_queries or len(queries), len(queries))
                cells = measure_queries(engine, name, random.Random(0).sample(queries, sample_size))
            texts = [generate_random_string(rng, index) for index in range(RANDOM_STRING_COUNT)]
            no_hit_ratio = fmean(engine.search(name, text, size=0).total == 0 for text in texts)
            print(f"| `{name}` | {' | '.join(cells)} | {no_hit_ratio:.1%} |", flush=True)


if __name__ == "__main__":
    main()
