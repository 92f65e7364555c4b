"""Serves the sample catalogue on an unused port while a client runs: run_client.py DATA_DIRECTORY COMMAND..."""

import os
import secrets
import subprocess
import sys
from pathlib import Path

from alphafuse import Engine, load_catalogue
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import run_server

INDEX = "catalogue"


def run_client(data_directory: Path, command: list[str]) -> int:
    """`command` gets the query text, the index and the address as arguments, and the key in ALPHAFUSE_API_KEY."""
    with Engine(data_directory) as engine:
        load_catalogue(engine, INDEX, Path(__file__).with_name("catalogue.jsonl"), id_field="sku")
    key = secrets.token_hex()
    with run_server(data_directory, ServerSettings(port=0, http_port=0, read_keys=(key,))) as addresses:
        arguments = ["quiet fan for a bedroom", INDEX, addresses.grpc]
        return subprocess.call([*command, *arguments], env=os.environ | {"ALPHAFUSE_API_KEY": key})


if __name__ == "__main__":
    sys.exit(run_client(Path(sys.argv[1]), sys.argv[2:]))
