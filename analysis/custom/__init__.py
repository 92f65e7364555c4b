"""Custom analyzers: chains that `settings.analysis` defines, with the tokens, positions and offsets of Lucene's."""

from .analyzer import CustomAnalyzer, Normalizer
from .settings import AnalysisSettings, parse_analysis_settings

__all__ = ["AnalysisSettings", "CustomAnalyzer", "Normalizer", "parse_analysis_settings"]
