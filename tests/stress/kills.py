"""Kills a writer at random moments, and checks that the index holds every acknowledged batch and no part of another.

python tests/stress/kills.py [ROUNDS] [SEED]
"""

import itertools
import mmap
import os
import random
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.histories import DEFINITION, apply_to_model, assert_index_matches, generate_operation

from alphafuse.engine.engine import Engine
from alphafuse.engine.shards.writes import write_operations
from alphafuse.index.writer import maintenance
from alphafuse.query.writes import Operation


def generate_batch(seed, batch_index):
    rng = random.Random(f"{seed} {batch_index}")
    operations = [generate_operation(rng, id_count=300) for _ in range(rng.choice([1, 5, 20, 100]))]
    return [*operations, Operation("index", "clock", {"price": batch_index})]


def write_until_killed(directory, seed, first_batch, acknowledgements, maintenance_flag, should_reindex):
    # Low limits trigger merges, patch application and checkpoints after nearly every commit.
    maintenance._MAX_UNSAVED_COMMITS, maintenance._MAX_PATCHES = 1, 3
    run = maintenance.MaintenanceWorker.run_cycle

    def run_with_flag(self, *, idle):
        maintenance_flag[0] = 1
        run(self, idle=idle or self._writer.snapshot.sequence % 3 == 0)
        maintenance_flag[0] = 0

    maintenance.MaintenanceWorker.run_cycle = run_with_flag
    engine = Engine(directory)
    if should_reindex:
        threading.Thread(target=lambda: [engine.reindex("shop", {}) for _ in itertools.count()]).start()
    for batch_index in itertools.count(first_batch):
        write_operations(engine.index_manager, "shop", generate_batch(seed, batch_index), atomic=True)
        os.write(acknowledgements, b".")


def run_and_kill_writer(directory, seed, first_batch, rng):
    """Return the acknowledged batch count, and whether it was killed during maintenance. Forks to skip the imports."""
    read_fd, write_fd = os.pipe()
    maintenance_flag, should_reindex = mmap.mmap(-1, 1), rng.random() < 0.2
    if not (child := os.fork()):
        try:
            write_until_killed(directory, seed, first_batch, write_fd, maintenance_flag, should_reindex)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(write_fd)
    with os.fdopen(read_fd, "rb") as acknowledgements:
        # With 0, the kill may occur during recovery.
        initial_acknowledgements = acknowledgements.read(rng.choice([0, 1, 2, 4, 8]))
        time.sleep(rng.random() * 0.04)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL, "the writer exited early"
        return len(initial_acknowledgements + acknowledgements.read()), maintenance_flag[0]


def main(rounds="200", seed=None):
    seed = int(seed or random.randrange(2**32))
    print(f"seed {seed}", flush=True)
    rng, outcomes = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as directory:
        documents, written_count = apply_to_model({}, generate_batch(seed, 0)), 0
        with Engine(directory) as engine:
            engine.create_index("shop", DEFINITION)
            engine.bulk("shop", generate_batch(seed, 0))
            engine.warm_up()
        for _ in range(int(rounds)):
            acknowledged_count, was_in_maintenance = run_and_kill_writer(directory, seed, written_count + 1, rng)
            # A read-only engine cleans nothing up, which leaves recovery to the next writer.
            read_only = rng.random() < 0.7
            with Engine(directory, read_only=read_only) as engine:
                last_batch = engine.get("shop", "clock")["price"]
                assert last_batch - written_count - acknowledged_count in (0, 1), "an acknowledged batch was lost"
                for batch_index in range(written_count + 1, last_batch + 1):
                    documents = apply_to_model(documents, generate_batch(seed, batch_index))
                assert_index_matches(engine, "shop", documents)
                assert read_only or not engine.check("shop").damaged
            outcomes.update(
                kills=1,
                in_maintenance=was_in_maintenance,
                between_commit_and_reply=last_batch - written_count - acknowledged_count,
            )
            written_count = last_batch
    print(f"nothing lost of {written_count} batches: {dict(outcomes)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
