"""Batch tokenization, with a cache for each analyzer."""

from collections.abc import Sequence
from threading import Lock

from ...analysis.analyzer import Analyzer
from ...analysis.custom import CustomAnalyzer
from .chunk_tokenizer import ChunkTokenizer, TokenizedDocuments
from .context_tokenizer import ContextTokenizer
from .custom_tokenizer import CustomTokenizer

_MAX_CACHE_BYTES = 128 * 2**20
_MAX_TOTAL_CACHE_BYTES = 4 * _MAX_CACHE_BYTES

_tokenizers: dict[Analyzer, ChunkTokenizer | ContextTokenizer] = {}
_lock = Lock()


def tokenize_documents(analyzer: Analyzer, documents: Sequence[Sequence[str]]) -> TokenizedDocuments:
    """The words are unstemmed. A document is a list of values."""
    with _lock:
        # Removed while in use, so that an interrupt cannot leave a partly updated cache.
        tokenizer = _tokenizers.pop(analyzer, None) or _create_tokenizer(analyzer)
        tokens = tokenizer.tokenize_documents(documents)
        if tokenizer.nbytes <= _MAX_CACHE_BYTES:
            _tokenizers[analyzer] = tokenizer
        # Every index can define analyzers, so the least recently used caches are dropped.
        while len(_tokenizers) > 1 and sum([cached.nbytes for cached in _tokenizers.values()]) > _MAX_TOTAL_CACHE_BYTES:
            del _tokenizers[next(iter(_tokenizers))]
    return tokens


def _create_tokenizer(analyzer: Analyzer) -> ChunkTokenizer | ContextTokenizer:
    if not isinstance(analyzer, CustomAnalyzer):
        return ChunkTokenizer(analyzer)
    context_chain = analyzer.split_at_context_filter()
    return CustomTokenizer(analyzer) if context_chain is None else ContextTokenizer(analyzer, context_chain)
