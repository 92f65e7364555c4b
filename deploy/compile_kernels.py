"""Fills numba's cache with the kernels that a server needs to start, to index and to search. Takes a model's name."""

import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from alphafuse import Engine, load_catalogue

with TemporaryDirectory() as data_directory, Engine(data_directory) as engine:
    load_catalogue(engine, "shop", Path(str(files("alphafuse.examples") / "catalogue.jsonl")), model=sys.argv[1])
    engine.warm_up()
