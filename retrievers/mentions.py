"""Finds the grammatical role of a product name in titles and categories."""

from bisect import bisect_left
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..analysis.lucene import ENGLISH_STOP_WORDS
from ..common.gil import acquire_gil, release_gil
from ..index.columns import DocIds, find_sorted_index, sort_unique
from ..index.postings.chunk_tokenizer import POSITION_INCREMENT_GAP
from ..index.postings.inverted_index import FieldPostings
from ..index.segments.segment import Segment
from ..index.snapshot import Snapshot
from .field_tokens import ROW_NANOSECONDS, TokenArrays, get_token_arrays, iter_field_rows, prefetch_tokens
from .matches import NO_MATCHES
from .word_index import find_stem_words

# The role of a name's first occurrence in a value.
ABSENT = 0
OBJECT = 1  # of a preposition: "sleeve for laptop"
MODIFIER = 2  # of the next word: "leather laptop sleeve"
LEADING_MODIFIER = 3  # one that starts the value, as a brand does: "laptop sleeve"
HEAD = 4  # "gaming laptop", "laptop with stylus", "laptop, 16 GB"
ROLE_COUNT = 5

# By language, as folded by its analyzer: the words for "for" and for "with". Those of "en" apply to every language.
_PREPOSITIONS = {
    "en": ("for fits compatible для 适", "with without"),
    "de": ("fur fuer", "mit ohne"),
    "es": ("para", "con sin"),
    "fr": ("pour", "avec sans"),
    "it": ("per", "con senza"),
    "nl": ("voor", "met zonder"),
    "pl": ("dla do", "z bez"),
    "pt": ("para", "com sem"),
}
# In these languages a modifier follows its noun: "housse ordinateur" is a laptop sleeve.
_HEAD_INITIAL_LANGUAGES = frozenset({"ca", "es", "fr", "id", "it", "pl", "pt", "ro"})
# The object of "for" extends to the end of the value, and that of "with" to the next punctuation.
_FOR, _WITH, _STOP_WORD = 1, 2, 3

Roles = NDArray[np.int8]


class MentionClassifier(NamedTuple):
    """Finds the role of a name. A role pair is `title role * ROLE_COUNT + category role`."""

    title: str
    categories: tuple[str, ...]  # fields with the analyzer of `title`
    terms: tuple[str, ...]  # the name's stems, in order
    last_word_forms: tuple[str, ...]  # singular and plural only: "training" is no mention of a train
    language: str  # an ISO 639 code

    def count_role_pairs(self, snapshot: Snapshot) -> NDArray[np.int64]:
        """Return the number of live documents that mention the name, by title role (rows) and category role."""
        counts = np.zeros(ROLE_COUNT**2, np.int64)
        for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
            if (segment_counts := segment.statistics_cache.get(self)) is None:
                docs = self._find_docs_with_terms(segment)
                role_pairs = self.find_role_pairs(snapshot, docs + doc_base) if len(docs) else docs
                segment_counts = segment.statistics_cache[self] = np.bincount(role_pairs, minlength=len(counts))
            counts += segment_counts
        counts[ABSENT] = 0
        return counts.reshape(ROLE_COUNT, ROLE_COUNT)

    def find_role_pairs(self, snapshot: Snapshot, docs: DocIds) -> Roles:
        """`docs` must be ascending."""
        title_roles, category_roles = np.zeros(len(docs), np.int8), np.zeros(len(docs), np.int8)
        is_head_final = self.language not in _HEAD_INITIAL_LANGUAGES
        for field in (self.title, *self.categories):
            roles = title_roles if field == self.title else category_roles
            for postings, rows, indices in iter_field_rows(snapshot, field, docs):
                if -1 not in (term_ids := [postings.term_ids.get(term, -1) for term in self.terms]):
                    words = find_stem_words(postings, term_ids[-1])
                    roles[indices] = _update_roles(
                        roles[indices],
                        rows,
                        get_token_arrays(postings),
                        _get_word_classes(postings, self.language),
                        np.array(term_ids),
                        np.array([words.get(form, -1) for form in self.last_word_forms]),
                        is_head_final,
                        field != self.title,
                    )
        return title_roles * ROLE_COUNT + category_roles

    def _find_docs_with_terms(self, segment: Segment) -> DocIds:
        """Return the live documents that have all of `terms` in one field."""
        postings, terms, parts = segment.core.postings, set(self.terms), [NO_MATCHES.docs]
        for field in (self.title, *self.categories):
            if len(ranges := postings.find_posting_ranges((field,), terms)) == len(terms):
                docs, *longer_lists = sorted([postings.docs[start:end] for _, start, end in ranges], key=len)
                for other_docs in longer_lists:
                    docs = docs[other_docs.take(other_docs.searchsorted(docs), mode="clip") == docs]
                parts.append(docs)
        docs = np.concatenate(parts) if len(parts) <= 2 else sort_unique(np.concatenate(parts))
        return docs if segment.live is None else docs[segment.live[docs]]


_word_classes: WeakKeyDictionary[FieldPostings, NDArray[np.int8]] = WeakKeyDictionary()


@cache
def get_prepositions(language: str) -> dict[str, int]:
    """Map each word for "for" to `_FOR`, and each word for "with" to `_WITH`."""
    return {
        word: word_class
        for word_lists in (_PREPOSITIONS["en"], _PREPOSITIONS.get(language, ("", "")))
        for word_class, words in zip((_FOR, _WITH), word_lists, strict=True)
        for word in words.split()
    }


def _get_word_classes(postings: FieldPostings, language: str) -> NDArray[np.int8]:
    """Return `_FOR`, `_WITH`, `_STOP_WORD` or 0 for each word id. A number counts as a stop word."""
    if (classes := _word_classes.get(postings)) is None:
        vocabulary = postings.forward_index.rows.vocabulary or []
        classes = np.zeros(len(vocabulary), np.int8)
        classes[bisect_left(vocabulary, "0") : bisect_left(vocabulary, ":")] = _STOP_WORD
        for word, word_class in (dict.fromkeys(ENGLISH_STOP_WORDS, _STOP_WORD) | get_prepositions(language)).items():
            if (word_id := find_sorted_index(vocabulary, word)) >= 0:
                classes[word_id] = word_class
        _word_classes[postings] = classes
    return classes


@njit(cache=True)
def _update_roles(
    roles: Roles,
    rows: DocIds,
    tokens: TokenArrays,
    word_classes: NDArray[np.int8],
    term_ids: NDArray[np.int64],
    last_word_ids: NDArray[np.int64],
    is_head_final: bool,
    is_category: bool,
) -> Roles:
    """Of several values, the lowest role counts: "Laptops" and "Laptop Bags" together make a bag."""
    offsets, word_ids, positions, starts_clause, word_term_ids = tokens
    thread_state = release_gil(ROW_NANOSECONDS * len(rows))
    for index, row in enumerate(rows):
        prefetch_tokens(tokens, rows, index)
        token, end = offsets[row], offsets[row + 1]
        while token < end:  # one value in each iteration
            role, matched_count, word_count, clause_count = ABSENT, 0, 0, 0
            follows_for = follows_with = False
            while True:
                word_id, position = np.uint32(word_ids[token]), positions[token]
                word_count, clause_count = word_count + 1, clause_count + starts_clause[token]
                follows_with &= not starts_clause[token]
                token += 1
                while token < end and positions[token] == position:  # compounds
                    token += 1
                if role == ABSENT:
                    term_id = word_term_ids[word_id]
                    matched_count = (
                        matched_count + 1 if term_id == term_ids[matched_count] else int(term_id == term_ids[0])
                    )
                    if matched_count == len(term_ids):
                        matched_count = 0
                        if word_id not in last_word_ids:
                            pass
                        elif follows_for or follows_with:
                            role = OBJECT
                        elif token == end or starts_clause[token] or word_classes[word_ids[token]] or not is_head_final:
                            role = HEAD
                        else:
                            role = LEADING_MODIFIER if word_count == len(term_ids) else MODIFIER
                    follows_for |= word_classes[word_id] == _FOR
                    follows_with |= word_classes[word_id] == _WITH
                if token == end or positions[token] - position > POSITION_INCREMENT_GAP:
                    break
            # A category such as "TV, Audio & Cameras" lists several products.
            if role != ABSENT and not (is_category and clause_count > 1):
                roles[index] = role if roles[index] == ABSENT else min(roles[index], role)
    acquire_gil(thread_state)
    return roles
