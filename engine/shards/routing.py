"""Routes a document id to its shard."""

from xxhash import xxh3_64_intdigest


def shard_of(doc_id: str, shards: int) -> int:
    """Stored data depends on this, so it can never change."""
    return xxh3_64_intdigest(doc_id.encode()) % shards
