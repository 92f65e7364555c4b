"""The `synonym` and `synonym_graph` token filters."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

from ...common import InvalidRequest, check_deadline
from ..synonyms import Terms, parse_synonyms
from .pipeline import Pipeline
from .stream import SYNONYM, UNAFFECTED, BoundFilter, Chain, StreamToken, TokenFilter, TokenStream

_MAX_ENTRY_TOKENS = 1_000


class _Match(NamedTuple):
    """A run of input tokens, and its synonyms. A token that no rule matches has none."""

    tokens: list[StreamToken]
    synonyms: list[Terms]
    keeps_original: bool


class _SynonymTable:
    """The rules, analyzed by the stages that precede the filter."""

    def __init__(self, options: SynonymFilter, preceding: Chain) -> None:
        rule_filters = filter(None, [token_filter.get_rule_filter() for token_filter in preceding.token_filters])
        self._pipeline = Pipeline(Chain(preceding.char_filters, preceding.tokenizer, tuple(rule_filters)))
        self._is_lenient = options.lenient
        self._follows_gaps = any(token_filter.leaves_gaps for token_filter in preceding.token_filters)
        self._synonyms = defaultdict[Terms, dict[Terms, None]](dict)
        self._kept_sources: set[Terms] = set()
        self._max_lengths: dict[str, int] = {}  # by the source's first term
        for rule in parse_synonyms("\n".join(options.synonyms)).rules:
            check_deadline()
            sources, is_equivalence = list(map(self._analyze_entry, rule.sources)), rule.sources is rule.targets
            if is_equivalence and options.expand:
                for index, source in enumerate(sources):
                    self._add_rule(source, sources[:index] + sources[index + 1 :], keeps_original=True)
            else:
                targets = sources[:1] if is_equivalence else list(map(self._analyze_entry, rule.targets))
                for source in sources:
                    self._add_rule(source, targets, keeps_original=False)

    def _add_rule(self, source: Terms, targets: list[Terms], *, keeps_original: bool) -> None:
        if source and any(targets):
            self._synonyms[source].update(dict.fromkeys(filter(None, targets)))
            self._max_lengths[source[0]] = max(len(source), self._max_lengths.get(source[0], 0))
            if keeps_original:
                self._kept_sources.add(source)

    def _analyze_entry(self, entry: str) -> Terms:
        tokens = self._pipeline.analyze_text(entry, _MAX_ENTRY_TOKENS).tokens
        if tokens and all(token[0] and token[1] == 1 for token in tokens):
            return tuple([token[0] for token in tokens])
        if self._is_lenient:
            return ()
        raise InvalidRequest(
            f"the preceding filters remove or stack words of the synonym [{entry}]; "
            "move them after the synonym filter, or set [lenient]"
        )

    def has_first_term(self, terms: Terms) -> bool:
        """Whether a source starts with any of `terms`."""
        return not self._max_lengths.keys().isdisjoint(terms)

    def iter_matches(self, stream: TokenStream) -> Iterator[_Match]:
        """Cover the stream from left to right, taking the longest source at each token."""
        tokens, terms, index = stream.tokens, tuple([token[0] for token in stream.tokens]), 0
        while index < len(tokens):
            match = _Match(tokens[index : index + 1], [], keeps_original=True)
            if max_length := self._max_lengths.get(terms[index], 0):
                # A match can extend beyond this text, and it closes a gap before it.
                stream.is_local &= index + max_length <= len(tokens) and (index > 0 or not self._follows_gaps)
            for length in range(min(max_length, len(tokens) - index), 0, -1):
                if (source := terms[index : index + length]) in self._synonyms:
                    match = _Match(
                        tokens[index : index + length], [*self._synonyms[source]], source in self._kept_sources
                    )
                    break
            yield match
            index += len(match.tokens)


class _BoundSynonymFilter:
    def __init__(self, options: SynonymFilter, preceding: Chain) -> None:
        self._options, self._table = options, _SynonymTable(options, preceding)

    def filter_stream(self, stream: TokenStream) -> None:
        self._options._insert_synonyms(self._table, stream)

    def get_term_mapping(self) -> None:
        return None

    def classify_terms(self, terms: Terms) -> Hashable:
        return None if self._table.has_first_term(terms) else UNAFFECTED


class SynonymFilter(TokenFilter, frozen=True, tag="synonym"):
    """The words of a synonym are stacked on the successive input tokens, also beyond the match."""

    synonyms: tuple[str, ...]
    expand: bool = True
    lenient: bool = False
    # As in Elasticsearch, these have no effect: the preceding stages analyze the rules.
    ignore_case: bool = False
    tokenizer: str = ""
    format: Literal["solr"] = "solr"
    updateable: bool = False  # has no effect on rules that are part of the settings

    def bind_to_chain(self, preceding: Chain) -> BoundFilter:
        return _BoundSynonymFilter(self, preceding)

    def get_rule_filter(self) -> TokenFilter | None:
        return None

    def _insert_synonyms(self, table: _SynonymTable, stream: TokenStream) -> None:
        tokens: list[StreamToken] = []
        pending = defaultdict[int, list[tuple[str, int | None, int]]](list)  # by input index: text, end offset, length
        index = 0
        for match in table.iter_matches(stream):
            for synonym in match.synonyms:
                if len(synonym) == 1:
                    length = len(match.tokens) if match.keeps_original else 1
                    pending[index].append((synonym[0], match.tokens[-1][3], length))
                else:
                    for word_index, word in enumerate(synonym, index):
                        pending[word_index].append((word, None, 1))
            for token in match.tokens:
                if match.keeps_original:
                    tokens.append(token)
                if index in pending:
                    tokens += _stack_words(pending.pop(index), token, int(not match.keeps_original))
                    stream.check_size(len(tokens))
                index += 1
        stream.is_local &= not pending
        for _, words in sorted(pending.items()):
            tokens += _stack_words(words, stream.tokens[-1], 1)
        stream.tokens = tokens


class SynonymGraphFilter(SynonymFilter, frozen=True, tag="synonym_graph"):
    """Each synonym, and the original, is a separate path from the start of the match to its end."""

    def get_rule_filter(self) -> TokenFilter:
        return self

    def _insert_synonyms(self, table: _SynonymTable, stream: TokenStream) -> None:
        tokens: list[StreamToken] = []
        node, next_node = -1, 0  # where the last token starts, and where the next match does
        for match in table.iter_matches(stream):
            if not match.synonyms:
                tokens.append(token := match.tokens[0])
                node += token[1]
                next_node = node + token[4]
                continue
            offsets = match.tokens[0][2], match.tokens[-1][3]
            paths = [[(word, 1, *offsets, 1, SYNONYM) for word in synonym] for synonym in match.synonyms]
            paths += [match.tokens] * match.keeps_original
            edges = _lay_out_paths(paths, next_node)
            for first_node, last_node, (text, _, start, end, _, flags) in edges:
                tokens.append((text, first_node - node, start, end, last_node - first_node, flags))
                node, next_node = first_node, max(next_node, last_node)
            stream.check_size(len(tokens))
        stream.tokens = tokens


def _stack_words(words: list[tuple[str, int | None, int]], token: StreamToken, increment: int) -> list[StreamToken]:
    return [
        (text, 0 if index else increment, token[2], token[3] if end is None else end, length, SYNONYM)
        for index, (text, end, length) in enumerate(words)
    ]


def _lay_out_paths(paths: list[list[StreamToken]], start_node: int) -> list[tuple[int, int, StreamToken]]:
    """Return (from, to, token) for the edges of parallel paths, in order of their first node."""
    end_node, last_used_node, edges = start_node + 1 + sum([len(path) - 1 for path in paths]), start_node, []
    for path in paths:
        inner_nodes = range(last_used_node + 1, last_used_node + len(path))
        edges += zip([start_node, *inner_nodes], [*inner_nodes, end_node], path, strict=True)
        last_used_node += len(inner_nodes)
    return sorted(edges, key=lambda edge: edge[0])
