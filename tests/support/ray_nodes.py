"""A real Ray cluster on this machine, for the cluster's tests and benchmark."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

LABELS = ("a", "b", "c")


class LocalRayCluster:
    """The first label's node is Ray's head."""

    def __init__(self) -> None:
        from ray.cluster_utils import Cluster

        self._cluster, self._nodes = Cluster(shutdown_at_exit=False), {}

    @property
    def address(self) -> str:
        return self._cluster.address

    def start_node(self, label: str) -> None:
        self._nodes[label] = self._cluster.add_node(labels={"alphafuse/node": label}, include_dashboard=False)

    def kill_node(self, label: str) -> None:
        """Simulate a power failure: SIGKILL all of the node's processes, with no cleanup."""
        node = self._nodes.pop(label)
        for process in self._list_process_tree(node):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._cluster.worker_nodes.remove(node)

    def list_processes(self, label: str) -> list[psutil.Process]:
        return self._list_process_tree(self._nodes[label])

    def stop(self) -> None:
        for label in list(self._nodes)[1:]:
            self.kill_node(label)
        workers = self._list_process_tree(self._cluster.head_node)
        self._cluster.shutdown()
        for process in workers:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    @staticmethod
    def _list_process_tree(node: object) -> list[psutil.Process]:
        roots = [
            psutil.Process(process_info.process.pid)
            for process_infos in node.all_processes.values()
            for process_info in process_infos
        ]
        return [*roots, *(child for root in roots for child in root.children(recursive=True))]


def is_offline() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def require_offline() -> None:
    if not is_offline():
        raise RuntimeError("Ray calls outside addresses at start-up, so run this through tests/cluster/offline")


@contextmanager
def start_three_nodes() -> Iterator[LocalRayCluster]:
    require_offline()
    nodes = LocalRayCluster()
    try:
        for label in LABELS:
            nodes.start_node(label)
        yield nodes
    finally:
        nodes.stop()
