"""Flat arrays of per-document values, and the maps from strings and ids to integers."""
