"""Analysis: from text to the tokens that are indexed and searched."""

from collections.abc import Mapping

from .analyzer import Analyzer, Token
from .lucene import CJK, ENGLISH, KEYWORD, SIMPLE, STANDARD, WHITESPACE
from .product import get_product_analyzer
from .stemming import LATIN_ALGORITHMS

__all__ = ["ANALYZERS", "PRODUCT_ANALYZERS", "Analyzer", "Token"]

PRODUCT_ANALYZERS: Mapping[str, Analyzer] = {
    "product" if language == "en" else f"product_{language}": get_product_analyzer(language)
    for language in LATIN_ALGORITHMS
}
# The built-in analyzers. Callers look analyzers up with `Schema.get_analyzer`.
ANALYZERS: Mapping[str, Analyzer] = {
    "product": PRODUCT_ANALYZERS["product"],
    "standard": STANDARD,
    "english": ENGLISH,
    "cjk": CJK,
    "keyword": KEYWORD,
    "whitespace": WHITESPACE,
    "simple": SIMPLE,
    **PRODUCT_ANALYZERS,
}
