"""Turns logged clicks into judgments, corrected for position bias."""
