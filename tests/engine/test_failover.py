"""Which of Ray's errors move a call to a replica. Ray is not started: only its replies are replaced."""

import pytest

ray = pytest.importorskip("ray")

from alphafuse.engine.cluster.actor_client import ActorClient  # noqa: E402
from alphafuse.engine.cluster.catalog import ShardAllocation  # noqa: E402
from alphafuse.engine.cluster.index import ClusterIndex  # noqa: E402
from alphafuse.engine.cluster.index_manager import ClusterIndexManager  # noqa: E402


def call_shard_with_failing_writer(monkeypatch, error):
    def get_reply(reference, timeout):
        if reference.endswith("[a]"):
            raise error
        return "replica", 0

    monkeypatch.setattr(ActorClient, "submit_call", lambda peer, *_call: peer.description)
    monkeypatch.setattr(ray, "get", get_reply)
    return ClusterIndex("shop", ShardAllocation.allocate_shards(1, 1, ["a", "b"], []), 1).get_shard_runner(0)(len)


@pytest.mark.parametrize(
    "error",
    [
        ray.exceptions.OutOfMemoryError("killed"),
        ray.exceptions.NodeDiedError("lost"),
        ray.exceptions.WorkerCrashedError(),
        ray.exceptions.ActorUnschedulableError("no node"),
        ray.exceptions.ActorDiedError(),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_lost_copy_is_replaced_by_its_replica(monkeypatch, error):
    assert call_shard_with_failing_writer(monkeypatch, error) == "replica"


def test_a_cluster_with_no_reachable_node_is_red(monkeypatch):
    index_manager = object.__new__(ClusterIndexManager)  # the constructor connects to Ray
    index_manager._indexes = {"shop": ClusterIndex("shop", ShardAllocation.allocate_shards(1, 1, ["a", "b"], []), 1)}
    monkeypatch.setattr(ray, "nodes", list)
    monkeypatch.setattr(ActorClient, "submit_call", lambda *_call: None)
    index_manager._check_cluster()
    assert index_manager.get_health() == "red"


def test_an_error_raised_by_the_method_does_not_trigger_failover(monkeypatch):
    error = ray.exceptions.RayTaskError("run", "traceback", KeyError(), proctitle="actor", pid=1, ip="127.0.0.1")
    with pytest.raises(ray.exceptions.RayTaskError):
        call_shard_with_failing_writer(monkeypatch, error)
