"""Collectors: compute a page of hits and its facets from the scored matches of each shard."""
