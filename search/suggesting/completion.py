"""The completion suggester: the documents with an input that starts with a text, by weight."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...common import InvalidRequest, charge_budget, check_deadline, decode_exact_json, limits
from ...index.documents.source import filter_source_json
from ...index.schema.completion_field import FORM_END, CompletionField, decode_entry
from ...index.schema.source_filter import SourceSelector
from ...index.snapshot import Snapshot
from ...query import Hit, SuggestEntry, SuggestOption
from ...query.hit_options import SourceFilter
from ...query.parsing.text import dump_compact_json
from ...query.suggesters import CompletionSuggester, FuzzyCompletion
from ...retrievers import RequestFilter, find_prefix_range
from ..binding.context import BindContext
from ..binding.words import resolve_max_edits
from .spelling import MIN_SHARD_SIZE

_AUTO_FUZZINESS_TERM = "x" * 5  # Elasticsearch resolves AUTO for this length, whatever the text


class _Completion(NamedTuple):
    """The natural order selects the best."""

    negated_score: float
    entry: str
    ordinal: int
    id: str


def suggest_completions(
    context: BindContext, suggester: CompletionSuggester, source_filter: SourceFilter
) -> list[SuggestEntry]:
    field = context.schema.get_field(suggester.field, "[suggest]")
    if not isinstance(field, CompletionField):
        raise InvalidRequest(f"[suggest] needs a completion field to complete, but [{field.name}] is {field.type}")
    prefixes = field.analyze_forms(context.schema.get_analyzer(field.search_analyzer), suggester.text)
    prefixes = tuple([prefix for prefix in prefixes if prefix and FORM_END not in prefix])
    if suggester.fuzzy is not None:
        resolve_max_edits(suggester.fuzzy.fuzziness, "")  # raises if it is invalid
        context.charge_budget("fuzzy words", len(prefixes), limits.MAX_FUZZY_WORDS)
    by_shard = context.statistics.query_shards(_find_completions, context.request_filter, suggester, prefixes)
    selected = _select_best(suggester, iter(sorted(item for completions in by_shard for item in completions)))
    selected.sort(key=lambda item: (item.negated_score, decode_entry(item.entry)[0], item.ordinal))
    del selected[suggester.size :]
    charge_budget("hits", len(selected))
    hits = {item.id: Hit(item.id, -item.negated_score) for item in selected}
    if source_filter.enabled and hits:
        selector = SourceSelector(source_filter)
        for document in context.statistics.get_stored_documents(tuple(hits)):
            source_json = filter_source_json(context.schema, document.source)
            if source_filter.includes or source_filter.excludes:
                source_json = dump_compact_json(selector.filter_source(decode_exact_json(source_json)))
            hits[document.id].source_json = source_json
            charge_budget("reply bytes", len(source_json))
    options = [SuggestOption(decode_entry(item.entry)[0], -item.negated_score, hit=hits[item.id]) for item in selected]
    return [SuggestEntry(suggester.text, 0, len(suggester.text), tuple(options))]


def _select_best(suggester: CompletionSuggester, ordered: Iterator[_Completion]) -> list[_Completion]:
    """Each document appears once, and with `skip_duplicates` each input."""
    selected: dict[str, _Completion] = {}
    texts = set[str]()
    size = suggester.shard_size or max(suggester.size, MIN_SHARD_SIZE)
    for completion in ordered:
        text = decode_entry(completion.entry)[0]
        if completion.id not in selected and not (suggester.skip_duplicates and text in texts):
            selected[completion.id] = completion
            texts.add(text)
            if len(selected) == size:
                break
    return list(selected.values())


def _find_completions(
    snapshot: Snapshot, request_filter: RequestFilter, suggester: CompletionSuggester, prefixes: Sequence[str]
) -> list[_Completion]:
    column = snapshot.get_column(suggester.field)
    vocabulary = column.vocabulary or []
    scores = np.full(len(vocabulary), -1, np.float32)  # by entry; negative unless it matches
    for prefix in prefixes:
        for entries, boost in _iter_matching_ranges(vocabulary, prefix, suggester.fuzzy):
            check_deadline()
            matched = slice(entries.start, entries.stop)
            weights = np.array([decode_entry(entry)[1] for entry in vocabulary[matched]], np.float32)
            scores[matched] = np.maximum(scores[matched], np.maximum(weights, 1) * boost if boost else weights)
    value_indices = np.flatnonzero((scores >= 0)[column.values])
    docs, codes = column.offsets.searchsorted(value_indices, "right") - 1, column.values[value_indices]
    if (mask := request_filter.get_mask(snapshot)) is not None:
        docs, codes = docs[mask[docs]], codes[mask[docs]]
    order = np.lexsort((snapshot.ordinals[docs], codes, -scores[codes]))

    def iter_completions() -> Iterator[_Completion]:
        for doc, code in zip(docs[order].tolist(), codes[order].tolist(), strict=True):
            check_deadline()
            yield _Completion(-scores.item(code), vocabulary[code], snapshot.ordinals.item(doc), snapshot.get_id(doc))

    return _select_best(suggester, iter_completions())


def _iter_matching_ranges(
    vocabulary: list[str], prefix: str, fuzzy: FuzzyCompletion | None
) -> Iterator[tuple[range, int]]:
    """Yield ranges of `vocabulary`, and Lucene's boost: the characters shared with the shortest prefix that matches.

    The sorted vocabulary is walked as a trie.
    """
    if fuzzy is None:
        yield find_prefix_range(vocabulary, prefix), 0
        return
    from rapidfuzz.distance import OSA, Levenshtein, Prefix

    def to_units(text: str) -> str:
        return text if fuzzy.unicode_aware else _to_byte_characters(text)

    target, compute_distance = to_units(prefix), (OSA if fuzzy.transpositions else Levenshtein).distance
    is_exact = len(target) < fuzzy.min_length or len(target) <= fuzzy.prefix_length
    max_edits = 0 if is_exact else resolve_max_edits(fuzzy.fuzziness, _AUTO_FUZZINESS_TERM)
    fixed, pending = target[: fuzzy.prefix_length], [""]
    while pending:
        check_deadline()
        parent = pending.pop()
        for child, entries in _iter_children(vocabulary, parent):
            path = to_units(child)
            if path[: len(fixed)] != fixed[: len(path)]:
                continue
            lengths = range(max(len(to_units(parent)) + 1, len(fixed)), len(path) + 1)
            if accepted := next(
                (path[:end] for end in lengths if compute_distance(path[:end], target) <= max_edits), ""
            ):
                # Lucene compares bytes with the target's code points, which agree only for ASCII.
                yield entries, Prefix.similarity(_to_byte_characters(child)[: len(accepted)], target)
                continue
            ends = range(max(len(path) - max_edits, 0), len(path) + max_edits + 1)
            if any(compute_distance(path, target[:end]) <= max_edits for end in ends):
                pending.append(child)


def _to_byte_characters(text: str) -> str:
    return text.encode(errors="replace").decode("latin-1")


def _iter_children(vocabulary: list[str], parent: str) -> Iterator[tuple[str, range]]:
    """Yield each prefix of a form that is one character longer than `parent`, with its range."""
    start = bisect_left(vocabulary, parent + chr(ord(FORM_END) + 1))
    while start < len(vocabulary) and vocabulary[start].startswith(parent):
        entries = find_prefix_range(vocabulary, child := vocabulary[start][: len(parent) + 1])
        yield child, entries
        start = entries.stop
