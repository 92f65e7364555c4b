"""Fetching: from the ranked documents of a page to its hits, with their sources and highlights."""
