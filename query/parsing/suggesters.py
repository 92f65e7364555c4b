"""Parsers for the `suggest` section of a search body."""

from functools import partial
from typing import Any

from ...common import InvalidRequest
from .. import suggesters as tree
from .objects import NodeParser, ObjectParser, get_single_entry, make_list_parser, parse_at_path, require_object
from .values import build_unknown_error, make_constant_parser, parse_boolean, parse_number, parse_string

_SMOOTHING_PARSERS = {
    model: ObjectParser(dict.fromkeys(keys, parse_number))
    for model, keys in {
        "stupid_backoff": ["discount"],
        "laplace": ["alpha"],
        "linear": ["trigram_lambda", "bigram_lambda", "unigram_lambda"],
    }.items()
}


def _parse_smoothing(body: Any) -> tree.Smoothing:
    model, options = get_single_entry(body, "smoothing model")
    if model not in _SMOOTHING_PARSERS:
        raise build_unknown_error("smoothing model", model, _SMOOTHING_PARSERS)
    parse_keys = partial(_SMOOTHING_PARSERS[model].parse_keys, values={"model": model})
    return tree.Smoothing(**parse_at_path(model, parse_keys, options))


_DISTANCE_OPTION: dict[str, Any] = {"string_distance": make_constant_parser("internal")}
_TAGS_PARSER = ObjectParser({"pre_tag": parse_string, "post_tag": parse_string})
_PHRASE_PARSER = NodeParser(
    tree.PhraseSuggester,
    excluded=["name", "text", "pre_tag", "post_tag"],
    direct_generator=make_list_parser(NodeParser(tree.SpellingOptions, **_DISTANCE_OPTION)),
    smoothing=_parse_smoothing,
    highlight=lambda body: _TAGS_PARSER.parse_keys(body, {}),
    force_unigrams=make_constant_parser("true"),
)


def _parse_phrase_suggester(body: Any, **preset_values: Any) -> tree.PhraseSuggester:
    values = _PHRASE_PARSER.parse_keys(body, preset_values)
    return _PHRASE_PARSER.build_node(values.pop("highlight", {}) | values)


_FUZZY_PARSER = NodeParser(tree.FuzzyCompletion)


def _parse_fuzzy(body: Any) -> tree.FuzzyCompletion | None:
    if isinstance(body, dict):
        return _FUZZY_PARSER(body)
    return tree.FuzzyCompletion() if parse_boolean(body) else None


_SUGGESTER_PARSERS: dict[str, Any] = {
    "term": NodeParser(tree.TermSuggester, excluded=["name", "text"], **_DISTANCE_OPTION),
    "phrase": _parse_phrase_suggester,
    "completion": NodeParser(tree.CompletionSuggester, excluded=["name", "text"], fuzzy=_parse_fuzzy),
}
_ENTRY_PARSER = ObjectParser(
    {"text": parse_string, "prefix": parse_string} | dict.fromkeys(_SUGGESTER_PARSERS, require_object),
    attribute_by_key={"prefix": "text"},
)


def _parse_suggester(name: str, default_text: str | None, body: Any) -> tree.AnySuggester:
    values = _ENTRY_PARSER.parse_keys(body, {})
    if (text := values.pop("text", default_text)) is None:
        raise InvalidRequest("[text] or [prefix] is required")
    kind, options = get_single_entry(values, f"suggester ({', '.join(_SUGGESTER_PARSERS)})")
    return parse_at_path(kind, partial(_SUGGESTER_PARSERS[kind], name=name, text=text), options)


def parse_suggesters(body: Any) -> tuple[tree.AnySuggester, ...]:
    """A `text` beside the named suggesters is the default for each."""
    entries = dict(require_object(body))
    text = parse_at_path("text", parse_string, entries.pop("text")) if "text" in entries else None
    return tuple(
        [
            parse_at_path(name := parse_string(key), partial(_parse_suggester, name, text), entry)
            for key, entry in entries.items()
        ]
    )
