"""Finds the curation of a query text, whatever its punctuation and grammatical number."""

from collections.abc import Callable
from functools import cache, partial

from ...analysis import Analyzer
from ...analysis.product import ProductAnalyzer, get_product_analyzer
from ...analysis.stemming import IRREGULAR_PLURALS
from ...index.schema import Schema
from ...query.profiles import Curation, RankingProfile


def find_curation(schema: Schema, profile: RankingProfile, text: str | None) -> Curation | None:
    """A curation for the text as typed takes precedence, so that `glass` and `glasses` can each have their own."""
    if not profile.curations or text is None:
        return None
    analyzers = (schema.get_analyzer(field.search_analyzer) for field in schema.text_fields)
    analyzer = next((item for item in analyzers if isinstance(item, ProductAnalyzer)), get_product_analyzer("en"))
    return (
        profile.find_curation(text)
        or profile.find_curation(text, _get_key_function(analyzer, str))
        or profile.find_curation(text, _get_key_function(analyzer, _get_singularizer(analyzer)))
    )


@cache
def _get_key_function(analyzer: Analyzer, normalize_word: Callable[[str], str]) -> Callable[[str], str]:
    """Cached, because a profile keeps a table for each key function."""
    return partial(_build_key, analyzer, normalize_word)


def _get_singularizer(analyzer: Analyzer) -> Callable[[str], str]:
    return _singularize_english if analyzer is get_product_analyzer("en") else analyzer.stem


def _build_key(analyzer: Analyzer, normalize_word: Callable[[str], str], text: str) -> str:
    # "c++" and "c" differ only in the compound token.
    words = [token.text for token in analyzer.tokenize_unstemmed(text) if not token.compound or token.text[-1] in "+#"]
    return " ".join(map(normalize_word, words)) or text


def _singularize_english(word: str) -> str:
    """Return a key that the singular and the plural share. The stem alone would equate `dress` and `dressing`."""
    stem = get_product_analyzer("en").stem(word)
    singular = word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")
    return stem if len(singular) <= len(stem) + 1 or word in IRREGULAR_PLURALS else singular
