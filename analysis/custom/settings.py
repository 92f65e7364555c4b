"""Parses `settings.analysis`. Each error names the path of the key that it is about."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

import msgspec
import orjson
from msgspec import Struct

from ...common import InvalidRequest, format_suggestion
from .. import ANALYZERS, Analyzer
from . import (
    char_filters,
    grams,
    graphs,
    languages,
    phonetic,
    synonym_filters,
    token_filters,
    tokenizers,
    word_delimiters,
)
from .analyzer import CustomAnalyzer, Normalizer, build_custom_analyzer, build_normalizer
from .language_analyzers import ANALYZER_LANGUAGES, list_language_filters
from .stream import Chain, Component, to_strings

Section = Literal["char_filter", "tokenizer", "filter"]
Reference = str | dict[str, Any]  # a stage's name or its definition

# Distinguishes a resolved name from that of a built-in analyzer, which the settings may redefine.
_CUSTOM_PREFIX = "custom:"
_MAX_STAGES = 64
_PATH = "settings.analysis"


def _index_by_type(*classes: type[Component]) -> dict[str, type[Component]]:
    return {str(component.__struct_config__.tag): component for component in classes}


_TYPES: dict[Section, dict[str, type[Component]]] = {
    "char_filter": _index_by_type(
        char_filters.HtmlStripFilter, char_filters.MappingFilter, char_filters.PatternReplaceCharFilter
    ),
    "tokenizer": _index_by_type(
        *(tokenizers.StandardTokenizer, tokenizers.KeywordTokenizer, tokenizers.WhitespaceTokenizer),
        *(tokenizers.PatternTokenizer, tokenizers.NgramTokenizer, tokenizers.EdgeNgramTokenizer),
    ),
    "filter": _index_by_type(
        *(token_filters.LowercaseFilter, token_filters.AsciiFoldingFilter, token_filters.TrimFilter),
        *(token_filters.ReverseFilter, token_filters.TruncateFilter, token_filters.LengthFilter),
        *(token_filters.PatternReplaceFilter, token_filters.PatternCaptureFilter),
        *(token_filters.KeywordMarkerFilter, token_filters.KeywordRepeatFilter),
        *(token_filters.UniqueFilter, token_filters.RemoveDuplicatesFilter),
        *(languages.StopFilter, languages.StemmerFilter, languages.SnowballFilter),
        *(languages.ElisionFilter, languages.GermanNormalizationFilter, languages.StemmerOverrideFilter),
        phonetic.PhoneticFilter,
        *(grams.NgramFilter, grams.EdgeNgramFilter, grams.ShingleFilter),
        *(word_delimiters.WordDelimiterFilter, word_delimiters.WordDelimiterGraphFilter),
        *(synonym_filters.SynonymFilter, synonym_filters.SynonymGraphFilter, graphs.FlattenGraphFilter),
    ),
}
# The filters whose bare name does not mean their type with its default parameters.
_NAMED_FILTERS = {
    "edge_ngram": {"type": "edge_ngram", "max_gram": 1},
    "porter_stem": {"type": "stemmer"},
    "elision": {"type": "elision", "articles": languages.FRENCH_ARTICLES, "articles_case": True},
}
_SNOWBALL_STOP_LANGUAGES = ("english", "dutch", "french", "german")  # the others have no default stop words
_NORMALIZER_FILTERS = ("lowercase", "asciifolding", "trim", "pattern_replace", "elision", "german_normalization")
# The built-in analyzers that are chains. Each has the name of its type.
_CHAIN_ANALYZERS = {
    name: {"type": name} for name in ("snowball", "pattern", *ANALYZER_LANGUAGES) if name not in ANALYZERS
}


class UnsupportedAnalyzer(InvalidRequest):
    """An analyzer with an unsupported type was used. The message names its key under `settings`."""


class _Options(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class _Sections(_Options, frozen=True):
    analyzer: dict[str, dict[str, Any]] = {}
    normalizer: dict[str, dict[str, Any]] = {}
    char_filter: dict[str, dict[str, Any]] = {}
    tokenizer: dict[str, dict[str, Any]] = {}
    filter: dict[str, dict[str, Any]] = {}


class _NormalizerOptions(_Options, frozen=True):
    type: Literal["custom"] = "custom"
    char_filter: str | tuple[str, ...] = ()
    filter: str | tuple[str, ...] = ()


class _CustomOptions(_NormalizerOptions, frozen=True, kw_only=True):
    tokenizer: str
    position_increment_gap: Literal[100, "100"] = 100
    language: str = ""  # has no effect on a custom analyzer


class _StandardOptions(_Options, frozen=True):
    type: str
    stopwords: str | tuple[str, ...] = ()
    max_token_length: int = 255


class _PatternOptions(_Options, frozen=True):
    type: str
    pattern: str = r"\W+"
    flags: str = ""
    lowercase: bool = True
    stopwords: str | tuple[str, ...] = ()


class _LanguageOptions(_Options, frozen=True):
    type: str
    stopwords: str | tuple[str, ...] | None = None
    stem_exclusion: str | tuple[str, ...] = ()


class _SnowballOptions(_Options, frozen=True):
    type: str
    language: str = "english"
    stopwords: str | tuple[str, ...] | None = None


class AnalysisSettings:
    """An index's analyzers and normalizers, by name."""

    def __init__(self, settings: Any) -> None:
        sections = convert_options(settings, _Sections, _PATH)
        self._stages = {
            section: {
                name: _parse_stage(section, options, f"{_PATH}.{section}.{name}")
                for name, options in getattr(sections, section).items()
            }
            for section in _TYPES
        }
        self._analyzers: dict[str, Analyzer] = dict(ANALYZERS)  # by resolved name
        self._resolved_names = {name: name for name in ANALYZERS} | {"default": "standard"}
        self._deferred_errors: dict[str, str] = {}  # by analyzer name
        for name, options in (_CHAIN_ANALYZERS | sections.analyzer).items():
            try:
                self._resolved_names[name] = self._add_analyzer(name, options)
            except InvalidRequest as error:
                # Stored definitions of format 1 may have an unused analyzer of any type, without parameters.
                if options.keys() != {"type"} or not isinstance(options["type"], str):
                    raise
                self._deferred_errors[name] = str(error)
        self._normalizers = {
            name: self._parse_normalizer(options, f"{_PATH}.normalizer.{name}")
            for name, options in ({"lowercase": {"filter": "lowercase"}} | sections.normalizer).items()
        }

    def has_analyzer(self, name: str) -> bool:
        return name in self._resolved_names or name in self._deferred_errors

    def resolve_analyzer_name(self, name: str) -> str:
        if name in self._deferred_errors:
            raise UnsupportedAnalyzer(self._deferred_errors[name])
        return _look_up_name(self._resolved_names, name, "analyzer")

    def get_analyzer(self, resolved_name: str) -> Analyzer:
        return self._analyzers[resolved_name]

    def get_normalizer(self, name: str) -> Normalizer:
        return _look_up_name(self._normalizers, name, "normalizer")

    def build_inline_analyzer(
        self, char_filter: tuple[Reference, ...], tokenizer: Reference, filter: tuple[Reference, ...], path: str = ""
    ) -> CustomAnalyzer:
        """The arguments have the names of the keys under `path` that hold them."""
        chain = self._build_chain(char_filter, tokenizer, filter, path)
        try:
            return build_custom_analyzer(chain)
        except InvalidRequest as error:
            raise InvalidRequest(f"bad [{path}filter]: {error}") from None

    def _add_analyzer(self, name: str, options: dict[str, Any]) -> str:
        """Return the resolved name."""
        path, analyzer_type = f"{_PATH}.analyzer.{name}", options.get("type", "custom")
        if analyzer_type == "custom":
            custom = convert_options(options, _CustomOptions, path)
            stages = to_strings(custom.char_filter), custom.tokenizer, to_strings(custom.filter)
        elif analyzer_type not in (known_types := (*_CHAIN_ANALYZERS, *ANALYZERS)):
            raise InvalidRequest(
                f"bad [{path}.type]: unknown analyzer [{analyzer_type}]; use one of [custom, {', '.join(known_types)}]"
            )
        elif len(options) == 1 and analyzer_type in ANALYZERS:
            return analyzer_type
        else:
            stages = (), *_expand_built_in_analyzer(options, path)
        self._analyzers[_CUSTOM_PREFIX + name] = self.build_inline_analyzer(*stages, f"{path}.")
        return _CUSTOM_PREFIX + name

    def _parse_normalizer(self, options: Any, path: str) -> Normalizer:
        parsed = convert_options(options, _NormalizerOptions, path)
        chain = self._build_chain(
            to_strings(parsed.char_filter), {"type": "keyword"}, to_strings(parsed.filter), f"{path}."
        )
        for stage in chain.token_filters:
            if stage.type_name not in _NORMALIZER_FILTERS or getattr(stage, "preserve_original", False):
                raise InvalidRequest(
                    f"bad [{path}.filter]: a normalizer cannot use this [{stage.type_name}] filter; "
                    f"it takes {', '.join(_NORMALIZER_FILTERS)}, without [preserve_original]"
                )
        return build_normalizer(chain)

    def _build_chain(
        self, char_filter: tuple[Reference, ...], tokenizer: Reference, filter: tuple[Reference, ...], path: str
    ) -> Chain:
        if len(char_filter) + len(filter) > _MAX_STAGES:
            raise InvalidRequest(f"bad [{path}filter]: a chain can have at most {_MAX_STAGES} filters")
        return Chain(
            tuple([self._resolve_stage("char_filter", reference, path) for reference in char_filter]),
            self._resolve_stage("tokenizer", tokenizer, path),
            tuple([self._resolve_stage("filter", reference, path) for reference in filter]),
        )

    def _resolve_stage(self, section: Section, reference: Reference, path: str) -> Any:
        if isinstance(reference, str):
            if reference in self._stages[section]:
                return self._stages[section][reference]
            reference = (_NAMED_FILTERS if section == "filter" else {}).get(reference) or {"type": reference}
            return _parse_stage(section, reference, path + section, is_named=True)
        return _parse_stage(section, reference, path + section)


def parse_analysis_settings(settings: Any) -> AnalysisSettings:
    return _parse_serialized_settings(orjson.dumps(settings))


@lru_cache(64)
def _parse_serialized_settings(settings_json: bytes) -> AnalysisSettings:
    """Cached, since the schema is rebuilt whenever a write adds a field."""
    return AnalysisSettings(orjson.loads(settings_json))


def convert_options[T](options: Any, options_type: type[T], path: str) -> T:
    """Raises InvalidRequest with the path of the offending key, which lies under `path`."""
    try:
        return msgspec.convert(options, options_type, strict=False)
    except (msgspec.ValidationError, RecursionError) as error:
        message, _, location = str(error).partition(" - at `$")
        path += location.removesuffix("`")
        if key := re.fullmatch("Object contains unknown field `(.*)`", message):
            path, message = f"{path}.{key[1]}", f"the key [{key[1]}] is not supported"
            if key[1].endswith("_path"):
                message += f"; list the file's contents under [{key[1].removesuffix('_path')}]"
        raise InvalidRequest(f"bad [{path.removeprefix('.') or 'definition'}]: {message}") from None


def _parse_stage(section: Section, options: dict[str, Any], path: str, *, is_named: bool = False) -> Component:
    types, stage_type = _TYPES[section], options.get("type")
    if not isinstance(stage_type, str) or stage_type not in types:
        raise InvalidRequest(
            f"bad [{path if is_named else f'{path}.type'}]: [{stage_type}] is not a supported {section}; "
            f"use one of [{', '.join(sorted(types))}]"
        )
    return convert_options(options, types[stage_type], path)


def _expand_built_in_analyzer(options: dict[str, Any], path: str) -> tuple[Reference, tuple[Reference, ...]]:
    """Return the tokenizer and the filters of a built-in analyzer."""
    if options["type"] == "standard":
        standard = convert_options(options, _StandardOptions, path)
        tokenizer = {"type": "standard", "max_token_length": standard.max_token_length}
        return tokenizer, ({"type": "lowercase"}, {"type": "stop", "stopwords": standard.stopwords})
    if options["type"] == "snowball":
        return {"type": "standard"}, _expand_snowball_analyzer(convert_options(options, _SnowballOptions, path))
    if options["type"] == "pattern":
        parsed = convert_options(options, _PatternOptions, path)
        return {"type": "pattern", "pattern": parsed.pattern, "flags": parsed.flags}, (
            *([{"type": "lowercase"}] if parsed.lowercase else ()),
            {"type": "stop", "stopwords": parsed.stopwords},
        )
    if options["type"] in ANALYZER_LANGUAGES:
        language = convert_options(options, _LanguageOptions, path)
        return {"type": "standard"}, list_language_filters(language.type, language.stopwords, language.stem_exclusion)
    key = min(options.keys() - {"type"})
    raise InvalidRequest(f"bad [{path}.{key}]: the analyzer type [{options['type']}] takes no parameters")


def _expand_snowball_analyzer(options: _SnowballOptions) -> tuple[Reference, ...]:
    """Return its filters."""
    language = options.language.lower()
    default_stop_words = f"_{language}_" if language in _SNOWBALL_STOP_LANGUAGES else ()
    if language == "turkish":
        raise InvalidRequest("the analyzer type [snowball] does not support [language] turkish; use [product_tr]")
    return (
        *([{"type": "stemmer", "language": "possessive_english"}] if language in ("english", "porter") else ()),
        {"type": "lowercase"},
        {"type": "stop", "stopwords": default_stop_words if options.stopwords is None else options.stopwords},
        {"type": "snowball", "language": language},
    )


def _look_up_name[T](values: Mapping[str, T], name: str, kind: str) -> T:
    if name not in values:
        hint = format_suggestion(name, values) or f"; use one of [{', '.join(values)}]"
        raise InvalidRequest(f"unknown {kind} [{name}]{hint}")
    return values[name]
