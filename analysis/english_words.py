"""A dictionary of English words."""

from functools import cache

from .dictionaries import read_dictionary


@cache
def load_english_words() -> frozenset[str]:
    return frozenset(read_dictionary("en").split())
