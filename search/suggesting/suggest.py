"""Runs the suggesters of a request. Under `hybrid`, they read only the documents that pass its filters."""

from ...common import charge_budget, count_text_bytes
from ...query import SuggestEntry
from ...query.request import SearchRequest
from ...query.suggesters import CompletionSuggester, PhraseSuggester, TermSuggester
from ..binding.context import BindContext
from .completion import suggest_completions
from .phrase import suggest_phrases
from .spelling import suggest_terms

_ITEM_BYTES = 64  # the estimated JSON overhead of an entry or an option


def run_suggesters(context: BindContext, request: SearchRequest) -> dict[str, list[SuggestEntry]]:
    results = {}
    for suggester in request.suggest:
        match suggester:
            case TermSuggester():
                entries = suggest_terms(context, suggester)
            case PhraseSuggester():
                entries = suggest_phrases(context, suggester)
            case CompletionSuggester():
                entries = suggest_completions(context, suggester, request.source)
        for entry in entries:
            texts = [entry.text, *(text for option in entry.options for text in (option.text, option.highlighted))]
            charge_budget("reply bytes", count_text_bytes(texts) + _ITEM_BYTES * (1 + len(entry.options)))
        results[suggester.name] = entries
    return results
