"""Writing to a shard: operations, commits and background merges."""
