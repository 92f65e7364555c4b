"""Elasticsearch's function_score and script_score, computed over arrays of documents."""
