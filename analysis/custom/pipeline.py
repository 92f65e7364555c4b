"""Runs the stages of a chain."""

from .batch_pipeline import BatchPipeline
from .char_filters import OffsetMap
from .stream import BoundFilter, Chain, TokenStream, apply_replacements


class Pipeline:
    def __init__(self, chain: Chain) -> None:
        self._char_filters, self._tokenize_text = chain.char_filters, chain.tokenizer.tokenize_text
        self._token_filters = [
            token_filter.bind_to_chain(Chain(chain.char_filters, chain.tokenizer, chain.token_filters[:index]))
            for index, token_filter in enumerate(chain.token_filters)
        ]
        self._span_stages: list[BoundFilter] = [*chain.tokenizer.get_span_filters(), *self._token_filters]

    def create_batch_pipeline(self) -> BatchPipeline:
        return BatchPipeline(self._span_stages)

    def filter_characters(self, text: str, offset_maps: list[OffsetMap] | None = None) -> str:
        """Apply the character filters, and append the offset corrections of each to `offset_maps`."""
        original_length = len(text)
        for char_filter in self._char_filters:
            if replacements := list(char_filter.find_replacements(text)):
                text = apply_replacements(text, replacements, original_length)
                if offset_maps is not None:
                    offset_maps.append(OffsetMap(replacements))
        return text

    def analyze_text(self, text: str, max_tokens: int) -> TokenStream:
        """Run all stages. Offsets refer to `text`."""
        stream, offset_maps = TokenStream(len(text), max_tokens), list[OffsetMap]()
        self._tokenize_text(self.filter_characters(text, offset_maps), stream)
        for offset_map in reversed(offset_maps):
            correct = offset_map.correct_offset
            stream.tokens = [(*token[:2], correct(token[2]), correct(token[3]), *token[4:]) for token in stream.tokens]
        return _run_filters(self._token_filters, stream)

    def analyze_filtered_text(self, text: str, max_tokens: int) -> TokenStream:
        """Run the stages after the character filters."""
        self._tokenize_text(text, stream := TokenStream(len(text), max_tokens))
        return _run_filters(self._token_filters, stream)

    def analyze_token(self, text: str, max_tokens: int) -> TokenStream:
        """Run the token filters on `text` as one span of the tokenizer."""
        stream = TokenStream(len(text), max_tokens)
        stream.tokens.append((text, 1, 0, len(text), 1, 0))
        return _run_filters(self._span_stages, stream)


def _run_filters(stages: list[BoundFilter], stream: TokenStream) -> TokenStream:
    max_tokens = stream.max_tokens
    for stage in stages:
        if len(stream.tokens) > max_tokens:
            break
        stage.filter_stream(stream)
    if len(stream.tokens) > max_tokens:
        stream.check_size(len(stream.tokens))
    return stream
