"""Fills a small file system, and checks that no write is lost and that writes resume once space is freed.

python tests/stress/full_disk.py [ROUNDS]
"""

import logging
import random
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.histories import DEFINITION, apply_to_model, assert_index_matches, generate_operation

from alphafuse.common.errors import StorageError
from alphafuse.engine.engine import Engine

DISK_BYTES = 32 * 2**20


def run_full_disk_round(disk, rng):
    data_directory, filler_file, documents = disk / "data", disk / "ballast", {}

    def write_batch(engine):
        operations = [generate_operation(rng, id_count=10_000) for _ in range(rng.choice([1, 30, 300]))]
        engine.bulk("shop", operations)
        return apply_to_model(documents, operations)

    with Engine(data_directory) as engine:
        engine.create_index("shop", DEFINITION)
        filler_file.write_bytes(bytes(DISK_BYTES - rng.randrange(2**18, 2**21)))
        error_count = 0
        while error_count < 5:
            try:
                documents = write_batch(engine)
            except StorageError:
                error_count += 1
            with suppress(StorageError):
                engine.check("shop") if rng.random() < 0.8 else engine.reindex("shop", {})
        assert_index_matches(engine, "shop", documents)
    with Engine(data_directory) as engine:
        assert_index_matches(engine, "shop", documents)
        filler_file.unlink()
        documents = write_batch(engine)
        assert not engine.check("shop").damaged
        assert_index_matches(engine, "shop", documents)
        engine.drop_index("shop")
    return len(documents)


def main(rounds="10", disk=None):
    if disk is None:
        # In a private namespace, the mount needs no privileges and is removed when the process exits.
        with tempfile.TemporaryDirectory() as directory:
            return subprocess.run(["unshare", "-rm", sys.executable, __file__, rounds, directory]).returncode
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", disk], check=True)
    logging.disable(logging.WARNING)
    for seed in range(int(rounds)):
        print(f"round {seed}: all {run_full_disk_round(Path(disk), random.Random(seed))} documents kept", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
