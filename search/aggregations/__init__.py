"""Aggregations, in Elasticsearch's format. Each shard collects a partial result, and these merge exactly."""
