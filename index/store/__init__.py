"""The SQLite document store, from which all segments are derived."""
