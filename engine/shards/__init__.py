"""An index as a set of shards, each of which is an `IndexWriter`, wherever they run."""
