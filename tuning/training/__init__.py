"""Fits a LambdaMART ranker and a linear query adapter, and validates them on held-out queries."""
