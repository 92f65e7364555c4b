"""Shows the tokens that an analyzer makes of a text."""

from itertools import accumulate

from ..analysis import Analyzer
from ..analysis.custom import CustomAnalyzer
from ..analysis.custom.analyzer import build_custom_analyzer
from ..analysis.custom.settings import Reference, convert_options
from ..common import InvalidRequest, limits
from ..index.schema import Schema
from ..query import AnalyzedToken, check_count
from ..query.analysis import AnalyzeOptions


def _select_analyzer(schema: Schema, options: AnalyzeOptions) -> Analyzer:
    if unknown := options.keys() - AnalyzeOptions.__optional_keys__:
        raise InvalidRequest(f"unknown option [{min(unknown)}] of analyze")
    analyzer, field, normalizer = options.get("analyzer"), options.get("field"), options.get("normalizer")
    tokenizer, filter, char_filter = (
        options.get("tokenizer"),
        options.get("filter") or (),
        options.get("char_filter") or (),
    )
    if tokenizer is not None or filter or char_filter:
        if (analyzer, field, normalizer) != (None, None, None):
            raise InvalidRequest(
                "[tokenizer], [filter] and [char_filter] cannot be combined with [analyzer], [field] or [normalizer]"
            )
        return schema.analysis.build_inline_analyzer(
            convert_options(char_filter, tuple[Reference, ...], "char_filter"),
            convert_options(["keyword" if tokenizer is None else tokenizer], tuple[Reference], "tokenizer")[0],
            convert_options(filter, tuple[Reference, ...], "filter"),
        )
    if analyzer is None and normalizer is not None:
        return build_custom_analyzer(schema.analysis.get_normalizer(normalizer).chain)
    if analyzer is None and field is not None:
        return schema.get_index_analyzer(schema.flattened.get_field(field, "[field]"))
    return schema.get_analyzer(schema.resolve_analyzer_name(analyzer or "default"))


def analyze_text(schema: Schema, text: str, options: AnalyzeOptions) -> list[AnalyzedToken]:
    check_count("characters in [text]", len(text), limits.MAX_QUERY_CHARACTERS)
    analyzer = _select_analyzer(schema, options)
    if not isinstance(analyzer, CustomAnalyzer):
        return [AnalyzedToken(*token[:4]) for token in analyzer.tokenize_stemmed(text)]
    tokens = analyzer.analyze_query(text)
    return [
        AnalyzedToken(term, position - 1, start, end, length)
        for (term, _, start, end, length, _), position in zip(
            tokens, accumulate(token[1] for token in tokens), strict=True
        )
    ]
