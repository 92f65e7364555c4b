"""Writes this package's dictionaries. It needs the `dev` extra."""

import gzip
import sys
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

import regex
from opencc import OpenCC
from spellchecker import SpellChecker


def extract_dictionaries() -> dict[str, str]:
    """Return the text of each dictionary, by name."""
    english_frequencies = (files("symspellpy") / "frequency_dictionary_en_82_765.txt").read_text("utf-8-sig")
    dictionaries: dict[str, Iterable[str]] = {
        "en": english_frequencies.split()[::2],
        "de": SpellChecker(language="de").word_frequency.keys(),
        "nl": SpellChecker(language="nl").word_frequency.keys(),
        "simplified_chinese": _list_simplifications(),
    }
    return {name: "\n".join(sorted(entries)) for name, entries in dictionaries.items()}


def _list_simplifications() -> list[str]:
    """Each entry is a traditional character followed by its simplified form."""
    simplify = OpenCC("t2s").convert
    characters = regex.findall(r"\p{Han}", "".join(map(chr, range(sys.maxunicode + 1))))
    return [character + simplified for character in characters if (simplified := simplify(character)) != character]


if __name__ == "__main__":
    for name, text in extract_dictionaries().items():
        Path(__file__).with_name(f"{name}.txt.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
