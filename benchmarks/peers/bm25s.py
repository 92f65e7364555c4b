"""bm25s with its numba backend, English stop words and stemming."""

import re
from collections.abc import Callable
from pathlib import Path

import bm25s
import numpy as np
import Stemmer
from bm25s.stopwords import STOPWORDS_EN

from ..catalogues import get_or_build_directory
from ..request_bodies import Array

_WORD = re.compile(r"\w+")
_STOP_WORDS = frozenset(STOPWORDS_EN)
_STEMMER = Stemmer.Stemmer("english")


class Bm25s:
    def __init__(self, directory: Path, texts: Callable[[], list[str]]) -> None:
        def build_index(temporary_directory: Path) -> None:
            index = bm25s.BM25(k1=1.2, b=0.75)
            index.index(list(map(_tokenize_text, texts())), show_progress=False)
            index.save(temporary_directory)

        self._index = bm25s.BM25.load(
            get_or_build_directory(directory, build_index), override_params={"backend": "numba"}
        )

    def search(self, text: str, count: int) -> tuple[Array, Array]:
        """Return rows and scores, in descending score order."""
        if not (tokens := self._index.get_tokens_ids(_tokenize_text(text))):
            return np.empty(0, int), np.empty(0)
        rows, scores = self._index.retrieve([tokens], k=count, show_progress=False, n_threads=1)
        is_match = scores > 0
        return rows[is_match], scores[is_match]


def _tokenize_text(text: str) -> list[str]:
    """The steps of `bm25s.tokenize`, without its per-call setup cost."""
    return _STEMMER.stemWords([word for word in _WORD.findall(text.lower()) if word not in _STOP_WORDS])
