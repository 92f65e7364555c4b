"""Synonyms in Solr's format. They apply to queries only, so changing them needs no reindexing."""

import re
from bisect import bisect_left
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..common import InvalidRequest
from .analyzer import Analyzer, Expansions, SynonymMatch, Terms, Token

_MAX_ENTRIES = 256  # on one side of a rule
_MAX_ENTRY_LENGTH = 100  # in characters

_RULE_TOKEN_PATTERN = re.compile(r"\\.?|=>|,|[^\\,=]+|=")


class SynonymRule(NamedTuple):
    sources: tuple[str, ...]
    targets: tuple[str, ...]


class SynonymMap:
    def __init__(self, rules: list[SynonymRule]) -> None:
        self.rules = rules
        self._tables: dict[Analyzer, _SynonymTable] = {}

    def get_synonyms(self, text: str) -> list[str]:
        """Return the unanalyzed targets of the rules that have the source `text`, ignoring case."""
        return [target for rule in self._rules_by_source.get(text.lower(), ()) for target in rule.targets]

    def complete_source(self, prefix: str, limit: int) -> list[str]:
        """Return the first `limit` sources that extend `prefix`, in lower case."""
        start = bisect_left(self._sorted_sources, (prefix := prefix.lower()) + "\0")
        return [source for source in self._sorted_sources[start : start + limit] if source.startswith(prefix)]

    @cached_property
    def _rules_by_source(self) -> dict[str, list[SynonymRule]]:
        rules_by_source: dict[str, list[SynonymRule]] = {}
        for rule in self.rules:
            for source in rule.sources:
                rules_by_source.setdefault(source.lower(), []).append(rule)
        return rules_by_source

    @cached_property
    def _sorted_sources(self) -> list[str]:
        return sorted(self._rules_by_source)

    def find_matches(self, analyzer: Analyzer, text: str) -> list[SynonymMatch]:
        """Return non-overlapping matches from left to right, taking the longest at each position.

        The alternatives from the analyzer's own chain follow, for the positions that no rule matches.
        """
        chain_matches = analyzer.find_synonym_matches(text)
        if not self.rules:
            return chain_matches
        if (table := self._tables.get(analyzer)) is None:
            table = self._tables[analyzer] = _SynonymTable(self.rules, analyzer)
        terms, matches, next_position = _analyze_with_gaps(analyzer, text)[0], [], 0
        for position, term in enumerate(terms):
            for length in range(table.max_source_lengths.get(term, 0) if position >= next_position else 0, 0, -1):
                if expansions := table.expansions.get(source := terms[position : position + length]):
                    matches.append(SynonymMatch(position, source, expansions))
                    next_position = position + len(source)
                    break
        covered = get_covered_positions(matches)
        return matches + [match for match in chain_matches if covered.isdisjoint(get_covered_positions([match]))]


def add_split_matches(analyzer: Analyzer, text: str, matches: list[SynonymMatch]) -> list[SynonymMatch]:
    """Treat a word that may be written as two, such as tshirt, as their synonym, unless `matches` cover it."""
    covered = get_covered_positions(matches)
    split_matches = [
        SynonymMatch(token.position, (analyzer.stem(token.text),), _analyze_entries(analyzer, (token.text, split)))
        for token in analyzer.tokenize_unstemmed(text)
        if not token.compound and token.position not in covered and (split := analyzer.split_word(token.text))
    ]
    return matches + split_matches


def get_covered_positions(matches: list[SynonymMatch]) -> set[int]:
    return {position + offset for position, terms, _ in matches for offset in range(len(terms))}


class _SynonymTable:
    """The rules as tokenized by one analyzer. Entries that consist only of stop words are dropped."""

    def __init__(self, rules: list[SynonymRule], analyzer: Analyzer) -> None:
        targets_by_source: dict[Terms, list[Expansions]] = {}
        self.max_source_lengths: dict[str, int] = {}  # by the source's first term
        for rule in rules:
            targets = _analyze_entries(analyzer, rule.targets)
            sources = targets if rule.sources is rule.targets else _analyze_entries(analyzer, rule.sources)
            for source in sources if targets else ():
                targets_by_source.setdefault(source, []).append(targets)
                self.max_source_lengths[source[0]] = max(len(source), self.max_source_lengths.get(source[0], 0))
        self.expansions = {
            source: target_groups[0] if len(target_groups) == 1 else _merge_expansions(target_groups)
            for source, target_groups in targets_by_source.items()
        }


@lru_cache(16)
def parse_synonyms(text: str) -> SynonymMap:
    """Cached, since the schema is rebuilt whenever a write adds a field."""
    rules = []
    for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            try:
                rules.append(_parse_rule(line))
            except InvalidRequest as error:
                raise InvalidRequest(f"bad synonyms, line {line_number} [{line[:60]}]: {error}") from None
    return SynonymMap(rules)


def _parse_rule(line: str) -> SynonymRule:
    sides: list[list[list[str]]] = [[[]]]
    for token in _RULE_TOKEN_PATTERN.findall(line):
        if token == "=>":
            sides.append([[]])
        elif token == ",":
            sides[-1].append([])
        else:
            sides[-1][-1].append(token.removeprefix("\\"))
    if len(sides) > 2:
        raise InvalidRequest("a rule can have only one =>")
    entries = [_validate_entries([" ".join("".join(tokens).split()) for tokens in side]) for side in sides]
    if len(entries) == 1 and len(entries[0]) == 1 and "，" in line:
        raise InvalidRequest("separate the entries with a plain comma (,) and not a full-width one (，)")
    return SynonymRule(entries[0], entries[-1])


def _validate_entries(side: list[str]) -> tuple[str, ...]:
    entries = tuple(filter(None, side))
    if not entries:
        raise InvalidRequest("words are missing; write [sofa, couch] or [tv => television]")
    if len(entries) > _MAX_ENTRIES:
        raise InvalidRequest(f"it has {len(entries)} entries, and the limit is {_MAX_ENTRIES}")
    if max(map(len, entries)) > _MAX_ENTRY_LENGTH:
        raise InvalidRequest(f"an entry is longer than {_MAX_ENTRY_LENGTH} characters")
    return entries


def _analyze_entries(analyzer: Analyzer, texts: tuple[str, ...]) -> Expansions:
    entries = [text for text in texts if not analyzer.stop_words.issuperset(text.lower().split())]
    return {terms: tokens for terms, tokens in (_analyze_with_gaps(analyzer, text) for text in entries) if tokens}


def _merge_expansions(parts: list[Expansions]) -> Expansions:
    return {terms: tokens for part in parts for terms, tokens in part.items()}


def _analyze_with_gaps(analyzer: Analyzer, text: str) -> tuple[Terms, list[Token]]:
    """Stop words keep their positions as empty terms, so that "vitamin a" differs from "vitamin"."""
    chunks = text.split(" ") if analyzer.splits_at_spaces else (text,)
    terms = [""] * sum([analyzer.analyze_chunk_cached(chunk)[1] for chunk in chunks])
    tokens = analyzer.tokenize_query(text).tokens
    for token in tokens:
        # "c++" and "c" differ only in the compound token.
        if not token.compound or token.text[-1] in "+#":
            terms[token.position] = token.text
    return tuple(terms), tokens
