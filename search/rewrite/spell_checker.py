"""Spelling correction from the index's vocabulary, including wrongly joined and wrongly split words."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from ...analysis.english_words import load_english_words
from ...analysis.folding import GRAPHEME, fold_text
from ...common import limits
from ...retrievers import ShardQuery
from .vocabulary import ALPHABETIC_WORD, MAX_EXACT_FREQUENCY, Vocabulary

# Letters that touch a digit, even through hyphens, may be part of a code. A count (3-piece) is allowed.
_WORD = regex.compile(
    rf"""(?<= (?: ^ | [\s("“„«¿¡,;:\p{{Han}}] ) (?: \d{{1,3}}- )? (?: {ALPHABETIC_WORD} [-/] ){{0,3}} )
    {ALPHABETIC_WORD} (?= (?: [-/] {ALPHABETIC_WORD} ){{0,3}} [.!?]{{0,3}} (?: [\s)"”“»,;:\p{{Han}}] | $ ) )""",
    regex.VERBOSE | regex.VERSION1,
)
_WORD_PAIR = re.compile(r"\S{2,} +\S{2,}")
_VOWEL = re.compile(r"[aeiouy\x80-\U0010ffff]", re.IGNORECASE)  # an ASCII word with none is a code, such as "rgbw"
_MAX_ACRONYM_LENGTH = 5
_MIN_WORD_LENGTH = 4
_MIN_TWO_EDIT_LENGTH = 7  # words this long may have two typos, and are rarely one edit apart by chance
_MIN_SPLIT_LENGTH = 3

# Documents contain typos too, so a rare term is corrected to a much more frequent one.
_MAX_RARE_DOC_FREQ = MAX_EXACT_FREQUENCY
_MIN_CORRECTION_FREQ_RATIO = 1000
_MIN_JOIN_FREQ_RATIO = 4

# Odds multipliers for a suggestion: per co-occurring context word, and per edit fewer.
_COOCCURRENCE_ODDS = 8
_EDIT_ODDS = 64

# These limits bound the cost of any query.
_MAX_CHECKED_SPANS = 8
_MAX_PREFETCHED_SUSPECTS = 16
_MAX_SUGGESTIONS = 16
_CONTEXT_WINDOW = 3

Span = tuple[int, int]


class _Suggestion(NamedTuple):
    edits: int
    words: tuple[str, ...]


class _Suspect(NamedTuple):
    """A word that may be misspelled, or two words that may belong together."""

    span: Span
    words: tuple[str, ...]  # as typed
    neighbours: list[str]


class _Check(NamedTuple):
    suspect: _Suspect
    suggestions: list[_Suggestion]
    cooccurrence_query: ShardQuery  # of the suspect, followed by the suggestions


def correct_spelling(
    text: str,
    vocabulary: Vocabulary,
    protected_spans: Sequence[Span],
    iter_statistics: Callable[[str], Iterable[ShardQuery]],
) -> str | None:
    """Return None if there is nothing to correct. Words that overlap `protected_spans` are not changed.

    After `iter_spelling_lookups`, one more round trip counts co-occurrences. It also carries `iter_statistics` of
    each suggestion, so that the corrected text usually needs no round trip of its own.
    """
    suspects = (suspect for suspect in _find_suspects(text) if _has_unusual_doc_freq(suspect, vocabulary))
    suspects = [
        suspect
        for suspect in islice(suspects, _MAX_CHECKED_SPANS)
        if not any(suspect.span[0] < end and start < suspect.span[1] for start, end in protected_spans)
    ]
    if not suspects:
        return None
    statistics, pieces, offset = vocabulary.statistics, [], 0
    statistics.enqueue_queries(query for suspect in suspects for query in _iter_suggestion_lookups(suspect, vocabulary))
    checks = [check for suspect in suspects if (check := _build_check(suspect, vocabulary))]
    statistics.enqueue_queries(_iter_check_lookups(text, checks, vocabulary, iter_statistics))
    for suspect, suggestions, cooccurrence_query in checks:
        if suspect.span[0] >= offset:
            counts = reduce(np.add, statistics.query_shards(*cooccurrence_query))
            if len(suspect.words) == 1:
                correction = _select_correction(suspect.words[0], suggestions, counts, vocabulary)
            else:
                correction = suggestions[0].words[0] if _is_join_likely(*counts.tolist()) else None
            if correction:
                pieces += text[offset : suspect.span[0]], _restore_diacritics(text[slice(*suspect.span)], correction)
                offset = suspect.span[1]
    return "".join(pieces) + text[offset:] if pieces else None


def iter_spelling_lookups(text: str, vocabulary: Vocabulary) -> Iterator[ShardQuery]:
    """Yield the look-ups from which `correct_spelling` finds the misspelled words and their suggestions."""
    for index, suspect in enumerate(islice(_find_suspects(text), limits.MAX_CLAUSES)):
        yield from vocabulary.build_doc_freq_queries(_get_lookup_word(suspect))
        if index < _MAX_PREFETCHED_SUSPECTS:
            yield from _iter_suggestion_lookups(suspect, vocabulary)


def _iter_suggestion_lookups(suspect: _Suspect, vocabulary: Vocabulary) -> Iterator[ShardQuery]:
    word, is_join = vocabulary.fold_word("".join(suspect.words)), len(suspect.words) > 1
    yield vocabulary.build_similar_words_query(word, 0 if is_join else _get_max_edits(word))
    for other_word in chain(suspect.neighbours, *([] if is_join else _split_word(word))):
        yield from vocabulary.build_doc_freq_queries(other_word)


def _iter_check_lookups(
    text: str, checks: list[_Check], vocabulary: Vocabulary, iter_statistics: Callable[[str], Iterable[ShardQuery]]
) -> Iterator[ShardQuery]:
    for ((start, end), words, _), suggestions, cooccurrence_query in checks:
        yield from (cooccurrence_query, *vocabulary.iter_other_field_queries(words[0]))
        # The adjacent words may form a compound or a synonym with the suggestion.
        before, after = text[:start].split()[-1:], text[end:].split()[:1]
        for suggestion in suggestions:
            yield from iter_statistics(" ".join([*before, *suggestion.words, *after]))


def _find_suspects(text: str) -> Iterator[_Suspect]:
    """Reads no index data. English words are not suspects, so most queries need no look-up."""
    english, word_matches = load_english_words(), list(_WORD.finditer(text, concurrent=False))
    words = [match[0].lower() for match in word_matches]

    def build_suspect(first: int, last: int) -> _Suspect:
        neighbours = words[max(first - _CONTEXT_WINDOW, 0) : first] + words[last + 1 : last + 1 + _CONTEXT_WINDOW]
        start, end = word_matches[first].start(), word_matches[last].end()
        return _Suspect((start, end), tuple(text[start:end].split()), neighbours)

    for index, word in enumerate(words):
        if (
            index + 1 < len(words)
            and (word + words[index + 1] in english or word not in english or words[index + 1] not in english)
            and _WORD_PAIR.fullmatch(text, word_matches[index].start(), word_matches[index + 1].end())
        ):
            yield build_suspect(index, index + 1)
        if fold_text(word)[0] not in english and _is_correctable(word_matches[index][0]):
            yield build_suspect(index, index)


def _get_lookup_word(suspect: _Suspect) -> str:
    return suspect.words[0] if len(suspect.words) == 1 else "".join(suspect.words).lower()


def _has_unusual_doc_freq(suspect: _Suspect, vocabulary: Vocabulary) -> bool:
    """Whether a single word is rare, or the concatenation of two words is not."""
    doc_freq = vocabulary.get_doc_freq(word := _get_lookup_word(suspect))
    if len(suspect.words) == 1:
        return doc_freq <= _MAX_RARE_DOC_FREQ
    return doc_freq > (0 if word in load_english_words() else _MAX_RARE_DOC_FREQ)


def _is_correctable(word: str) -> bool:
    is_acronym = len(word) <= _MAX_ACRONYM_LENGTH if word.isupper() else word[2:] != word[2:].lower()
    return len(word) >= _MIN_WORD_LENGTH and not is_acronym and _VOWEL.search(word) is not None


def _restore_diacritics(typed: str, correction: str) -> str:
    """The index has folded words, so copy the letters that `typed` shares: kuhlschrank gets its ü."""
    if typed.isascii():
        return correction
    letters, start, end = GRAPHEME.findall(typed.lower()), "", ""
    while letters and correction.startswith(folded := fold_text(letters[0])[0]):
        start, correction = start + letters.pop(0), correction.removeprefix(folded)
    while letters and correction.endswith(folded := fold_text(letters[-1])[0]):
        end, correction = letters.pop() + end, correction.removesuffix(folded)
    typed_letters = {fold_text(letter)[0]: letter for letter in letters}
    return start + "".join([typed_letters.get(letter, letter) for letter in correction]) + end


def _build_check(suspect: _Suspect, vocabulary: Vocabulary) -> _Check | None:
    """Return None if there is no suggestion for `suspect`."""
    context_words = [
        word for word in dict.fromkeys(suspect.neighbours) if vocabulary.get_doc_freq(word) > _MAX_RARE_DOC_FREQ
    ]
    if len(suspect.words) == 1:
        suggestions = _suggest_corrections(suspect.words[0], vocabulary)
        suggestions = [suggestion for suggestion in suggestions if suggestion.words[0] not in context_words]
    else:
        suggestions = _suggest_join(suspect.words, vocabulary)
    phrases = [suspect.words, *(suggestion.words for suggestion in suggestions)]
    return (
        _Check(suspect, suggestions, vocabulary.build_cooccurrence_query(phrases, context_words))
        if suggestions
        else None
    )


def _suggest_join(parts: tuple[str, ...], vocabulary: Vocabulary) -> list[_Suggestion]:
    if not all(map(vocabulary.is_content_word, parts)):
        return []  # stop words are not counted
    joined_word = vocabulary.fold_word("".join(parts))
    # Sharing a stem with an indexed word is not enough.
    is_word = joined_word in load_english_words() or vocabulary.find_similar_words(joined_word, 0)
    return [_Suggestion(1, (joined_word,))] if is_word else []


def _is_join_likely(split_counts: list[int], joined_counts: list[int]) -> bool:
    return _has_context_support(joined_counts) and sum(joined_counts) > _MIN_JOIN_FREQ_RATIO * sum(split_counts)


def _select_correction(
    original: str, suggestions: list[_Suggestion], counts: NDArray[np.int64], vocabulary: Vocabulary
) -> str | None:
    if counts[0, 1:].any():
        return None  # the term co-occurs with a context word, so it is not corrected
    counts = counts[1:]
    odds = (
        counts
        @ _COOCCURRENCE_ODDS ** np.arange(counts.shape[1])
        / [_EDIT_ODDS**suggestion.edits for suggestion in suggestions]
    )
    word = vocabulary.fold_word(original)
    odds *= [_is_plausible(word, *pair) for pair in zip(suggestions, counts.tolist(), strict=True)]
    odds *= counts.sum(axis=1) >= _MIN_CORRECTION_FREQ_RATIO * vocabulary.get_doc_freq(original)
    return (
        " ".join(suggestions[odds.argmax()].words)
        if odds.any() and not vocabulary.is_in_other_fields(original)
        else None
    )


def _is_plausible(word: str, suggestion: _Suggestion, counts: list[int]) -> bool:
    """An unknown name is often close to an indexed word, so a suggestion must co-occur with all context words.

    A single edit in a long word is exempt, unless it changes only the last letter, as in the brand Vitamix.
    """
    replacement, *remaining_words = suggestion.words
    if remaining_words:
        return _has_context_support(counts)
    is_likely_typo = len(word) >= _MIN_TWO_EDIT_LENGTH and suggestion.edits == 1 and word[:-1] != replacement[:-1]
    return counts[-1] > 0 or (
        is_likely_typo and (replacement in load_english_words() or sum(counts) > _MAX_RARE_DOC_FREQ)
    )


def _suggest_corrections(original: str, vocabulary: Vocabulary) -> list[_Suggestion]:
    """Return the best first. Typos in the first letter are rare, so only a single edit may change it."""
    word, is_known = vocabulary.fold_word(original), vocabulary.get_doc_freq(original) > 0
    similar = vocabulary.find_similar_words(word, _get_max_edits(word))
    may_change_first = len(word) > _MIN_WORD_LENGTH and not is_known  # "oled" is not a typo of "led"
    suggestions = [
        _Suggestion(edits, (candidate,))
        for candidate, edits in similar.items()
        if edits and (candidate[0] == word[0] or (edits == 1 and may_change_first))
    ]
    suggestions += [_Suggestion(1, pair) for pair in _split_word(word) if all(map(vocabulary.has_word, pair))]
    letter_and_word = f"{word[0]} {word[1:]}"
    if word[0] != word[1] and any(analyzer.split_word(word) == letter_and_word for analyzer in vocabulary.fields):
        suggestions.append(_Suggestion(0, (word[0], word[1:])))  # tshirt is likelier "t shirt" than a typo of "shirt"
    # Words with one stem have the same counts, and an indexed misspelling may be among them.
    suggestions.sort(
        key=lambda suggestion: (suggestion.edits, suggestion.words[0] not in load_english_words(), suggestion.words)
    )
    return suggestions[:_MAX_SUGGESTIONS]


def _get_max_edits(word: str) -> int:
    return 2 if len(word) >= _MIN_TWO_EDIT_LENGTH else 1


def _split_word(word: str) -> list[tuple[str, str]]:
    return [(word[:index], word[index:]) for index in range(_MIN_SPLIT_LENGTH, len(word) - _MIN_SPLIT_LENGTH + 1)]


def _has_context_support(counts: list[int]) -> bool:
    """Whether a document contains the suggestion and at least half of the context words."""
    return any(counts[len(counts) // 2 :])
