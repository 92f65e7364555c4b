"""After any sequence of operations, an index returns the same results as a newly built index of its documents."""

import io
import os
import random
import shutil
import tempfile
from copy import deepcopy
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support.histories import (
    DEFINITION,
    apply_to_model,
    assert_index_matches,
    generate_fields,
    generate_operation,
    search_fresh_index,
    to_document_list,
)

from alphafuse.common.errors import AlphafuseError, InvalidRequest
from alphafuse.engine.engine import Engine
from alphafuse.index.segments.segment import Segment
from alphafuse.index.writer import maintenance, reindex
from alphafuse.query.writes import Operation

RANDOM = st.integers(0, 2**32).map(random.Random)
BAD_FIELDS = [{"price": "cheap"}, {"_vector": [1, 2]}, {"place": {"lat": 99, "lon": 0}}, {"title": {"a": 1}}]
MAX_EXAMPLES = int(os.environ.get("HISTORIES", 0))


class IndexStateMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = tempfile.mkdtemp()
        self.engine = Engine(self.directory)
        self.engine.create_index("shop", DEFINITION)
        self.reader, self.lagging_reader = (Engine(self.directory, read_only=True) for _ in range(2))
        self.documents = {}

    def teardown(self):
        for engine in (self.engine, self.reader, self.lagging_reader):
            engine.close()
        shutil.rmtree(self.directory)

    @initialize(rng=RANDOM)
    def load_initial_documents(self, rng):
        self.write_atomically(rng, "index", self.engine.upsert, [f"p{number}" for number in range(25)], 0.9)

    def write_atomically(self, rng, action, method, ids, field_probability):
        operations = [Operation(action, doc_id, generate_fields(rng, field_probability)) for doc_id in ids]
        method("shop", [{"_id": operation.id, **operation.document} for operation in operations])
        self.documents = apply_to_model(self.documents, operations)

    def sample_ids(self, rng):
        return rng.choices(list(self.documents), k=rng.choice([1, 2, 6])) if self.documents else []

    @rule(rng=RANDOM)
    def upsert(self, rng):
        ids = [f"p{rng.randrange(30)}" for _ in range(rng.choice([1, 2, 12]))]
        self.write_atomically(rng, "index", self.engine.upsert, ids, 0.9)

    @rule(rng=RANDOM)
    def update(self, rng):
        self.write_atomically(rng, "update", self.engine.update, self.sample_ids(rng), 0.2)

    @rule(rng=RANDOM)
    def update_values(self, rng):
        fields = generate_fields(rng, 1)
        values = {name: fields[name] for name in rng.sample(["price", "tags", "stock", "place"], 2)}
        ids = self.sample_ids(rng)
        self.engine.update("shop", [{"_id": doc_id, **values} for doc_id in ids])
        self.documents = apply_to_model(self.documents, [Operation("update", doc_id, values) for doc_id in ids])

    @rule(rng=RANDOM)
    def delete(self, rng):
        ids = list(self.documents) if rng.random() < 0.1 else [*self.sample_ids(rng), "absent"]
        assert self.engine.delete("shop", ids).deleted == len(self.documents.keys() & ids)
        self.documents = apply_to_model(self.documents, [Operation("delete", doc_id) for doc_id in ids])

    @rule(rng=RANDOM)
    def send_bulk_with_invalid_items(self, rng):
        operations, valid_operations, state = [], [], self.documents
        for _ in range(rng.choice([3, 12])):
            operation = generate_operation(rng, 6, ("index", "create", "update", "update_or_create", "delete"))
            should_fail = operation.action == ("create" if operation.id in state else "update")
            if operation.action != "delete" and rng.random() < 0.15:
                operation, should_fail = (
                    Operation(operation.action, operation.id, operation.document | rng.choice(BAD_FIELDS)),
                    True,
                )
            operations.append((operation, should_fail))
            valid_operations += [] if should_fail else [operation]
            state = apply_to_model(self.documents, valid_operations)
        results = self.engine.bulk("shop", [operation for operation, _ in operations])
        assert [isinstance(result.outcome, AlphafuseError) for result in results] == [
            should_fail for _, should_fail in operations
        ]
        self.documents = state

    @rule(bad=st.sampled_from(BAD_FIELDS))
    def send_invalid_batch(self, bad):
        with pytest.raises(InvalidRequest):
            self.engine.upsert("shop", [{"_id": "p1", "title": "never", "unseen": 1}, {"_id": "p2", **bad}])

    def inject_writes_after(self, target, name, rng):
        """Patch `target.name` so that writes commit after it has read the index, and before its result is published."""
        original, pending = getattr(target, name), [self.update_values, self.upsert, self.update_values, self.delete]

        def call_then_write(*arguments):
            result = original(*arguments)
            while pending:
                pending.pop()(rng) if rng.random() < 0.8 else pending.pop()
            return result

        return patch.object(target, name, call_then_write)

    def run_maintenance(self):
        self.engine.get_index("shop").shards[0].maintenance.run_cycle(idle=True)

    @rule(apply_patches=st.booleans())
    def merge_and_checkpoint(self, apply_patches):
        with patch.object(maintenance, "_MAX_PATCHES", 0 if apply_patches else 1000):
            self.run_maintenance()

    @rule(rng=RANDOM)
    def merge_under_writes(self, rng):
        self.upsert(rng)
        with self.inject_writes_after(Segment, "merge_segments", rng):
            self.run_maintenance()

    @rule(rng=RANDOM, apply_patches=st.booleans())
    def checkpoint_under_writes(self, rng, apply_patches):
        self.update_values(rng)
        with self.inject_writes_after(maintenance, "write_segment", rng):
            self.merge_and_checkpoint(apply_patches)

    @rule(rng=RANDOM, analyzer=st.sampled_from(["standard", "english", "product"]))
    def reindex_under_writes(self, rng, analyzer):
        mappings = deepcopy(self.engine.describe_index("shop").definition["mappings"])
        mappings["properties"]["title"]["analyzer"] = analyzer
        mappings["properties"]["size"] = {"properties": {"grams": {"type": "double"}}}
        with self.inject_writes_after(reindex, "replay_log", rng):
            self.engine.reindex("shop", {"mappings": mappings})

    @rule(flush_on_close=st.booleans())
    def restart(self, flush_on_close):
        self.engine.get_index("shop").close(flush=flush_on_close)
        self.engine.index_manager._open_indexes.clear()
        self.engine.close()
        self.engine = Engine(self.directory)

    @rule()
    def back_up_and_restore(self):
        self.reader.backup("shop", backup := io.BytesIO())
        self.engine.drop_index("shop")
        assert self.engine.restore("shop", io.BytesIO(backup.getvalue())).documents == len(self.documents)

    @rule()
    def check_lagging_reader(self):
        assert_index_matches(self.lagging_reader, "shop", self.documents)
        assert self.engine.upsert("shop", to_document_list(self.documents)).unchanged == len(self.documents)
        assert not self.engine.check("shop").damaged

    @invariant()
    def assert_matches_fresh_index(self):
        expected = search_fresh_index(self.engine.describe_index("shop").definition, self.documents)
        assert_index_matches(self.engine, "shop", self.documents, expected)
        assert_index_matches(self.reader, "shop", self.documents, expected)


@pytest.fixture(autouse=True)
def no_background_maintenance(monkeypatch):
    """The state machine decides when maintenance runs, so that failures are reproducible."""
    monkeypatch.setattr(maintenance.MaintenanceWorker, "_run_loop", lambda self: None)


TestHistories = IndexStateMachine.TestCase
TestHistories.settings = settings(
    max_examples=MAX_EXAMPLES or 6,
    stateful_step_count=30,
    derandomize=not MAX_EXAMPLES,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
