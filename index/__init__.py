"""One shard: its schema, document store, segments, snapshots and writer."""
