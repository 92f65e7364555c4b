"""Simulates remote shards in process, by pickling every request and response."""

import pickle

from alphafuse.search.shards import LocalShardExecutor


class PicklingShards(LocalShardExecutor):
    is_remote = True
    round_trip_count = 0

    def gather_results(self, *values):
        self.round_trip_count += 1
        return pickle.loads(pickle.dumps(super().gather_results(*pickle.loads(pickle.dumps(values)))))
