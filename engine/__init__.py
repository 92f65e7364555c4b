"""The `Engine` and its indexes: shards in one process, or on a Ray cluster."""
