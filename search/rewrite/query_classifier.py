"""Classifies queries by regular expressions, for `alpha_by_kind`."""

import re
import unicodedata

from ...query.profiles import QueryKind
from ...retrievers import NO_FILTER, RequestFilter
from ..binding.context import BindContext
from .keyword_index import has_keyword

_HAN = "\u3400-\u9fff"
_WORD = re.compile(f"[{_HAN}]|[^\\W_{_HAN}]+")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
# Letters before digits (tf-410, s24), digits around letters (55ur78), or a long number; not 12v, 2x4 or a year.
_IDENTIFIER = re.compile(r"(?<![a-z\d])[a-z]+[-_]?\d[a-z]*\d|\d(?!x\d)[a-z]{1,4}\d\d|\d{5}")
_CONVERSATIONAL = re.compile(
    r"\b(i|my|me|we|our|how|what|which|where|why|when|who|should|something|that|without|while)\b"
    r"|[?我吗呢]|什么|怎么|如何|哪|适合"
)
_BRAND_FIELD = re.compile(r"brand|manufacturer|vendor|^make$|marke$|marque|marca|hersteller|品牌|厂商", re.IGNORECASE)
_MIN_SENTENCE_WORDS = 6
_MAX_IDENTIFIER_QUERY_WORDS = 8
_MAX_BRAND_WORDS = 6


def classify_query(context: BindContext, text: str, request_filter: RequestFilter = NO_FILTER) -> QueryKind:
    text = _normalize_text(text)
    words = _WORD.findall(text)
    word_count = len(words) - len(_HAN_CHARACTER.findall(text)) * 0.4  # a Chinese word has nearly two characters
    if word_count <= _MAX_IDENTIFIER_QUERY_WORDS and _IDENTIFIER.search(text):
        return "identifier"
    if word_count >= _MIN_SENTENCE_WORDS or (word_count >= 3 and _CONVERSATIONAL.search(text)):
        return "conversational"
    return "brand" if _contains_brand(context, request_filter, words) else "keywords"


def _contains_brand(context: BindContext, request_filter: RequestFilter, words: list[str]) -> bool:
    """Whether the words start or end with the value that some accepted document has in a brand field."""
    candidates = {"".join(part) for size in range(1, _MAX_BRAND_WORDS + 1) for part in (words[:size], words[-size:])}
    keyword_fields = (field for field in context.schema.fields.values() if field.type == "keyword")
    fields = tuple([field.name for field in keyword_fields if _BRAND_FIELD.search(field.path)])
    names = tuple(sorted(candidates - {""}))
    return bool(fields) and any(
        context.statistics.query_shards(has_keyword, request_filter, fields, _extract_brand_key, names)
    )


def _extract_brand_key(brand: str) -> list[str]:
    return ["".join(_WORD.findall(_normalize_text(brand)))]


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
