"""Reference implementation of the signals in docs/ranking.md, for English text without synonyms or prefixes."""

from collections import Counter
from functools import cache
from itertools import pairwise
from math import sumprod
from statistics import fmean

import numpy as np

from alphafuse.analysis.lucene import ENGLISH_STOP_WORDS
from alphafuse.analysis.stemming import IRREGULAR_PLURALS

DEFAULT_WEIGHTS = {
    "trigrams": 0.6,
    "typed_form": 0.5,
    "word_order": 0.7,
    "title_start": 0.2,
    "title_coverage": 0.5,
    "exact_title": 0.2,
    "accessory": 0.9,
}
FOR_WORDS, WITH_WORDS = {"for", "fits", "compatible"}, {"with", "without"}
ROLES = ["object", "modifier", "leading modifier", "head"]


@cache
def is_typed_form(analyzer, word, typed_word):
    """Whether the words are equal, or differ only in number."""
    shorter, longer = sorted([word, typed_word], key=len)
    return analyzer.stem(word) == analyzer.stem(typed_word) and (
        longer in (shorter, shorter + "s", shorter + "es", shorter.removesuffix("y") + "ies")
        or IRREGULAR_PLURALS.get(word) == typed_word
        or IRREGULAR_PLURALS.get(typed_word) == word
    )


@cache
def get_plain_tokens(analyzer, text):
    return [token for token in analyzer.tokenize_unstemmed(text) if not token.compound]


def compute_title_strength(text):
    words = text.split()
    is_abbreviation = len(words[-1].rstrip(".?")) == 2 and words[-1].islower()
    return (
        0 if len(words) > 3 and words[-1][-1] in ".?" and not is_abbreviation else np.clip((10 - len(words)) / 4, 0, 1)
    )


def compute_title_signals(analyzer, words, idfs, title):
    tokens, shares = analyzer.tokenize_unstemmed(title), [idf / sum(idfs) for idf in idfs]
    title_words = [token.text for token in tokens if not token.compound]
    typed_positions = [
        {token.position for token in tokens if is_typed_form(analyzer, token.text, word)} for word in words
    ]
    trigram_shares, remaining_count = [], 63
    for word, positions in zip(words, typed_positions, strict=True):
        trigrams = [word[start : start + 3] for start in range(len(word) - 2)][:remaining_count]
        remaining_count -= len(trigrams)
        found_count = sum(any(trigram in token.text for token in tokens) for trigram in trigrams)
        trigram_shares.append(1 if positions else found_count / max(len(trigrams), 1))
    pair_scores = [
        max(
            (
                1 / max(second.position - first.position, 1)
                for index, first in enumerate(tokens)
                if analyzer.stem(first.text) == analyzer.stem(first_word)
                for second in tokens[index + 1 :]
                if analyzer.stem(second.text) == analyzer.stem(second_word)
            ),
            default=0,
        )
        for first_word, second_word in pairwise(words)
    ]
    return {
        "trigrams": sumprod(shares, trigram_shares),
        "typed_form": sumprod(shares, map(bool, typed_positions)),
        "word_order": fmean(pair_scores or [0]),
        "title_start": bool(title_words) and is_typed_form(analyzer, title_words[0], words[0]),
        "title_coverage": len(set().union(*typed_positions)) / max(len(title_words), 1),
        "exact_title": len(title_words) == len(words)
        and all(is_typed_form(analyzer, *pair) for pair in zip(title_words, words, strict=True)),
    }


@cache
def find_role(analyzer, words, value, is_category=False):
    tokens = get_plain_tokens(analyzer, value)
    gaps = [f" {value} "[first.end + 1 : second.start + 1] for first, second in pairwise(tokens)]
    ends_clause = [bool(set(gap) & set(",;:|!?()[]{}–—")) or " -" in gap or "- " in gap or ". " in gap for gap in gaps]
    if is_category and any(ends_clause):
        return None
    stems, title_words = list(map(analyzer.stem, words)), [token.text for token in tokens]
    for last in range(len(words) - 1, len(tokens)):
        first = last + 1 - len(words)
        if list(map(analyzer.stem, title_words[first : last + 1])) == stems and is_typed_form(
            analyzer, title_words[last], words[-1]
        ):
            clause_start = max((index + 1 for index in range(last) if ends_clause[index]), default=0)
            if FOR_WORDS & set(title_words[:last]) or WITH_WORDS & set(title_words[clause_start:last]):
                return "object"
            if last + 1 == len(tokens) or ends_clause[last]:
                return "head"
            next_word = title_words[last + 1]
            if next_word[0].isdigit() or next_word in ENGLISH_STOP_WORDS | FOR_WORDS | WITH_WORDS:
                return "head"
            return "modifier" if first else "leading modifier"
    return None


def find_category_role(analyzer, words, categories):
    roles = filter(None, [find_role(analyzer, words, category, is_category=True) for category in categories])
    return min(roles, key=ROLES.index, default=None)


def compute_accessory_scores(role_pairs, word_count):
    """`role_pairs` has the (title role, category role) of every document."""
    titles = Counter(title_role for title_role, _ in role_pairs if title_role)
    modifier_count = titles["modifier"] + titles["leading modifier"]
    product_count = sum("head" in pair and pair[0] != "object" for pair in role_pairs)
    has_objects = titles["object"] >= 0.03 * titles.total() > 0
    has_products = product_count >= 0.05 * (product_count + modifier_count) > 0
    is_brand = titles["leading modifier"] >= max(20, 0.6 * modifier_count)
    if has_products and not is_brand and (has_objects or (word_count == 1 and modifier_count)):
        return np.array([compute_accessory_score(*pair) for pair in role_pairs])
    demotes_objects = has_objects and product_count + modifier_count > 0
    return np.array([demotes_objects and title_role == "object" for title_role, _ in role_pairs], float)


def compute_accessory_score(title_role, category_role):
    is_accessory_category = category_role not in (None, "head")
    if title_role is None:
        return 1.0 * is_accessory_category
    if title_role == "head":
        return 0.5 * is_accessory_category
    return 0.4 if title_role != "object" and category_role == "head" else 1.0
