"""Runs the token filters on many texts, each of which is one token of the tokenizer.

A stream is split into its terms and its `Layout`. Most filters treat all streams with equal layouts and equally
classified terms alike: AB-12 and XY-34 split at the same offsets. So a filter runs on one stream of each class, with
terms that record how it slices and joins them, and the other streams repeat that.
"""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Self

from ...common import check_deadline, limits
from .stream import UNAFFECTED, BoundFilter, StreamToken, TermMapping, Terms, TokenStream, compute_positions

_BYTES_PER_CACHED_TOKEN = 250

_Slice = tuple[int, slice]  # an index into the input terms, and a part of that term
_FULL_SLICE = slice(None)


class Layout:
    """A token stream without its terms. Equal layouts are one object."""

    __slots__ = ("flags", "is_local", "position_count", "positions", "text_length", "tokens", "trailing_gap")

    def __init__(self, tokens: tuple[StreamToken, ...], trailing_gap: int, is_local: bool, text_length: int) -> None:
        self.tokens, self.trailing_gap, self.is_local, self.text_length = tokens, trailing_gap, is_local, text_length
        self.positions, self.position_count = compute_positions(tokens, trailing_gap)
        self.flags = tuple([token[5] for token in tokens])

    def build_stream(self, terms: Terms) -> TokenStream:
        stream = TokenStream(self.text_length, limits.MAX_DOCUMENT_TOKENS)
        stream.tokens = [(term, *token[1:]) for term, token in zip(terms, self.tokens, strict=True)]
        stream.trailing_gap, stream.is_local = self.trailing_gap, self.is_local
        return stream


class _TracedTerm(str):
    """A term that consists of `slices` of a filter's input."""

    __slots__ = ("slices",)
    slices: tuple[_Slice, ...]

    def __new__(cls, text: str, slices: tuple[_Slice, ...]) -> Self:
        term = super().__new__(cls, text)
        term.slices = slices
        return term

    def __getitem__(self, key: slice) -> str:  # pyright: ignore[reportIncompatibleMethodOverride]
        text, ((index, part), *others) = super().__getitem__(key), self.slices
        return text if others or part is not _FULL_SLICE else _TracedTerm(text, ((index, key),))

    def __add__(self, other: str) -> str:
        text = super().__add__(other)
        return _TracedTerm(text, self.slices + other.slices) if isinstance(other, _TracedTerm) else text


class _Transition(NamedTuple):
    """What a filter does to the streams of one class."""

    layout: Layout
    build_terms: Callable[[Terms], Terms]


class BatchPipeline:
    """Not thread-safe."""

    def __init__(self, stages: list[BoundFilter]) -> None:
        self._stages = [(stage, dict[tuple[Layout, Hashable], _Transition]()) for stage in stages]
        self._layouts: dict[Hashable, Layout] = {}
        self._initial_layouts: dict[int, Layout] = {}  # by text length
        self.nbytes = 0

    def analyze_tokens(self, texts: list[str]) -> tuple[list[Layout], list[Terms]]:
        """Return the layout and the terms of `Pipeline.analyze_token` for the first of `texts`.

        That is all of them, unless they have more tokens than one document may, which bounds the memory.
        """
        lengths = list(map(len, texts))
        for length in set(lengths) - self._initial_layouts.keys():
            self._initial_layouts[length] = Layout((("", 1, 0, length, 1, 0),), 0, True, length)
        layouts, rows = list(map(self._initial_layouts.__getitem__, lengths)), list(zip(texts, strict=True))
        for stage, transitions in self._stages:
            check_deadline()
            if (mapping := stage.get_term_mapping()) is None:
                self._apply_filter(stage, transitions, layouts, rows)
            else:
                rows = _map_terms(mapping, layouts, rows)
        return layouts, rows

    def _apply_filter(
        self,
        stage: BoundFilter,
        transitions: dict[tuple[Layout, Hashable], _Transition],
        layouts: list[Layout],
        rows: list[Terms],
    ) -> None:
        token_count = 0
        for index, key in enumerate(zip(layouts, map(stage.classify_terms, rows), strict=True)):
            if key[1] is UNAFFECTED:
                continue
            if key[1] is None:
                layouts[index], terms = self._run_filter(stage, key[0], rows[index])
            else:
                if (transition := transitions.get(key)) is None:
                    transition = transitions[key] = self._trace_filter(stage, key[0], rows[index])
                layouts[index], build_terms = transition
                terms = build_terms(rows[index])
            rows[index] = terms
            if (token_count := token_count + len(terms)) > limits.MAX_DOCUMENT_TOKENS:
                del layouts[index + 1 :], rows[index + 1 :]
                return

    def _run_filter(self, stage: BoundFilter, layout: Layout, terms: Terms) -> tuple[Layout, Terms]:
        stage.filter_stream(stream := layout.build_stream(terms))
        stream.check_size(len(stream.tokens))
        tokens = tuple([("", *token[1:]) for token in stream.tokens])
        key = tokens, stream.trailing_gap, stream.is_local, stream.text_length
        if (output := self._layouts.get(key)) is None:
            output = self._layouts[key] = Layout(*key)
            self.nbytes += _BYTES_PER_CACHED_TOKEN * (len(tokens) + 1)
        return output, tuple([token[0] for token in stream.tokens])

    def _trace_filter(self, stage: BoundFilter, layout: Layout, terms: Terms) -> _Transition:
        inputs = tuple([_TracedTerm(term, ((index, _FULL_SLICE),)) for index, term in enumerate(terms)])
        layout, outputs = self._run_filter(stage, layout, inputs)
        slices = [output.slices for output in outputs if isinstance(output, _TracedTerm)]
        assert len(slices) == len(outputs), f"{stage} classified {terms}, but did not only slice and join them"
        self.nbytes += _BYTES_PER_CACHED_TOKEN * (len(outputs) + 1)
        if slices == [term.slices for term in inputs]:
            return _Transition(layout, tuple)
        if all(len(parts) == 1 for parts in slices):
            return _Transition(layout, partial(_slice_terms, [parts[0] for parts in slices]))
        return _Transition(layout, partial(_join_slices, slices))


def _map_terms(mapping: TermMapping, layouts: list[Layout], rows: list[Terms]) -> list[Terms]:
    map_terms, exempt_flags = mapping
    terms = list(chain.from_iterable(rows))
    outputs = map_terms(terms)
    if exempt_flags and any(flags & exempt_flags for layout in set(layouts) for flags in layout.flags):
        all_flags = chain.from_iterable([layout.flags for layout in layouts])
        outputs = [
            term if flags & exempt_flags else output
            for term, output, flags in zip(terms, outputs, all_flags, strict=True)
        ]
    if outputs == terms:
        return rows
    flat_outputs = tuple(outputs)
    return [flat_outputs[start:end] for start, end in pairwise(accumulate(map(len, rows), initial=0))]


def _slice_terms(slices: list[_Slice], terms: Terms) -> Terms:
    return tuple([terms[index][part] for index, part in slices])


def _join_slices(slices_by_output: list[tuple[_Slice, ...]], terms: Terms) -> Terms:
    outputs = []
    for slices in slices_by_output:
        output = ""
        for index, part in slices:
            output += terms[index][part]
        outputs.append(output)
    return tuple(outputs)
