"""The judged data sets, in BEIR's layout, and their indexes."""

import argparse
from pathlib import Path

from alphafuse.service.cli import main as alphafuse
from alphafuse.tuning.files import read_judgments
from alphafuse.tuning.results import JudgedQuery


def create_dataset_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="has a directory in BEIR's layout for each data set")
    parser.add_argument("indexes", type=Path, help="where the indexes are built, and kept for the next run")
    return parser


def index_dataset(dataset_directory: Path, index_directory: Path, name: str) -> None:
    """Index the data set with default options, unless it is already indexed."""
    command = ["index", name, str(dataset_directory / "corpus.jsonl.gz"), "--data", str(index_directory)]
    if not (index_directory / "indexes" / name).is_dir() and (exit_code := alphafuse(command)):
        raise SystemExit(exit_code)


def prepare_dataset(data_directory: Path, index_directory: Path, name: str) -> list[JudgedQuery]:
    """Index the data set unless it is already indexed, and return its judged queries."""
    index_dataset(data_directory / name, index_directory, name)
    queries, _ = read_judgments(data_directory / name / "qrels" / "test.tsv", data_directory / name / "queries.jsonl")
    return [query for query in queries if query.grades]
