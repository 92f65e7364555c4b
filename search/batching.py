"""What the searches of one batch can share."""

from collections.abc import Iterable, Iterator

from ..common import AlphafuseError
from ..query.request import SearchRequest
from .hybrid.outer_clauses import unwrap_hybrid_query


def iter_encoded_texts(requests: Iterable[SearchRequest | AlphafuseError]) -> Iterator[str]:
    """Yield the texts that `requests` will probably encode. A rewrite or a ranking profile can change that."""
    for request in requests:
        if isinstance(request, SearchRequest):
            _, hybrid = unwrap_hybrid_query(request.query)
            if hybrid is not None and hybrid.text and hybrid.vector is None and hybrid.alpha != 0:
                yield hybrid.text
