"""Judgments, metrics, sweeps and reports."""
