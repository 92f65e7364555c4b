"""Cuts a long text into fragments around its matches, at the ends of sentences or else between words."""

import re
from collections.abc import Sequence

from msgspec import Struct

from .spans import Span

_LAST_SENTENCE_END = re.compile(r".*(?:[.!?]\s|[。！？\n])\s*", re.DOTALL)


class Fragment(Struct):
    text: str  # the whole value that it is cut from
    start: int
    end: int
    spans: Sequence[Span]

    @property
    def score(self) -> tuple[int, int]:
        """The number of distinct matched words, then the total number of matches."""
        return len({self.text[start:end].lower() for start, end in self.spans}), len(self.spans)


def split_into_fragments(text: str, spans: Sequence[Span], size: int) -> list[Fragment]:
    """Fragments do not overlap, and are at most `size` long unless a match is longer. `size` 0 is the whole text."""
    if not size or len(text) <= size:
        return [Fragment(text, 0, len(text), spans)]
    fragments, end, first = [], 0, 0
    while first < len(spans):
        start = _find_fragment_start(text, spans[first], end, size)
        last = first
        while last + 1 < len(spans) and spans[last + 1][1] <= start + size:
            last += 1
        limit = min(start + size, spans[last + 1][0]) if last + 1 < len(spans) else start + size
        end = find_word_boundary(text, spans[last][1], limit)
        fragments.append(Fragment(text, start, end, spans[first : last + 1]))
        first = last + 1
    return fragments


def find_word_boundary(text: str, min_offset: int, max_offset: int) -> int:
    """Return the offset of the last space in the range, or the end of the range if there is none."""
    if max_offset >= len(text):
        return len(text)
    space_index = text.rfind(" ", min_offset, max_offset + 1)
    return space_index if space_index >= 0 else max(min_offset, max_offset)


def _find_fragment_start(text: str, span: Span, min_offset: int, size: int) -> int:
    """Return the start of the text or of the match's sentence if it fits, or else an offset shortly before `span`."""
    min_start = min(max(min_offset, span[1] - size), span[0])
    if not min_start:
        return 0
    if sentence := _LAST_SENTENCE_END.match(text, min_start, span[0]):
        return sentence.end()
    preferred_start = max(min_start, min(span[0] - size // 3, len(text) - size))
    space_index = text.find(" ", preferred_start - 1, span[0])
    return space_index + 1 if space_index >= 0 else preferred_start
