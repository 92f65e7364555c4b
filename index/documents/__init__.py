"""Parsing and validating batches of documents, and dynamic mapping."""
