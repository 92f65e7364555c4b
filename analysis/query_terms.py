"""Reads a query text as Lucene's suggesters and multi-term queries do, with any analyzer."""

from itertools import accumulate

from .analyzer import Analyzer, Token
from .custom.analyzer import CustomAnalyzer, build_normalizer
from .custom.char_filters import HtmlStripFilter
from .custom.grams import ShingleFilter
from .custom.languages import ElisionFilter, GermanNormalizationFilter
from .custom.stream import SHINGLE, Chain
from .custom.token_filters import AsciiFoldingFilter, LowercaseFilter, TrimFilter, TruncateFilter
from .custom.tokenizers import KeywordTokenizer
from .lucene import ENGLISH, KEYWORD, WHITESPACE, lowercase_text

_NORMALIZING_FILTERS = (
    LowercaseFilter,
    AsciiFoldingFilter,
    TrimFilter,
    TruncateFilter,
    ElisionFilter,
    GermanNormalizationFilter,
)


def tokenize_stacked(analyzer: Analyzer, text: str) -> list[Token]:
    """Return all terms of `text`, also those that share a position. A shingle is marked as a compound."""
    if not isinstance(analyzer, CustomAnalyzer):
        return analyzer.tokenize_stemmed(text)
    tokens = analyzer.analyze_query(text)
    positions = accumulate([token[1] for token in tokens])
    return [
        Token(term, max(position - 1, 0), start, end, bool(flags & SHINGLE))
        for (term, _, start, end, _, flags), position in zip(tokens, positions, strict=True)
    ]


def get_max_shingle_size(analyzer: Analyzer) -> int:
    """Return 1 if the analyzer builds no shingles."""
    filters = analyzer.chain.token_filters if isinstance(analyzer, CustomAnalyzer) else ()
    return next((stage.max_shingle_size for stage in filters if isinstance(stage, ShingleFilter)), 1)


def normalize_term(analyzer: Analyzer, text: str) -> str:
    """Apply only the stages that map or drop characters: a prefix or a misspelt word is not split or stemmed."""
    if isinstance(analyzer, CustomAnalyzer):
        chain = analyzer.chain
        filters = (stage for stage in chain.token_filters if isinstance(stage, _NORMALIZING_FILTERS))
        normalizing_chain = Chain(
            tuple([stage for stage in chain.char_filters if not isinstance(stage, HtmlStripFilter)]),
            KeywordTokenizer(),
            # Without `preserve_original`.
            tuple([AsciiFoldingFilter() if isinstance(stage, AsciiFoldingFilter) else stage for stage in filters]),
        )
        return build_normalizer(normalizing_chain).normalize_text(text)
    if analyzer in (KEYWORD, WHITESPACE):
        return text
    tokens = [] if analyzer is ENGLISH else analyzer.tokenize_unstemmed(text)  # English strips a possessive
    return next((token.text for token in tokens if token.end - token.start == len(text)), lowercase_text(text))
