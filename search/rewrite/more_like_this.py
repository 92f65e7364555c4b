"""`hybrid.like`: looks up the document, whose terms and vector are then searched for."""

from ...common import NotFound
from ...retrievers import StoredDocument
from ..binding.context import BindContext
from ..binding.more_like_this import count_field_terms, parse_stored_documents
from .field_group import FieldGroup


def get_like_document(context: BindContext, doc_id: str) -> StoredDocument:
    if not (documents := context.statistics.get_stored_documents((doc_id,))):
        raise NotFound(f"[hybrid.like]: no such document [{doc_id}]")
    return documents[0]


def weigh_document_terms(context: BindContext, group: FieldGroup, document: StoredDocument) -> dict[str, float]:
    """Return the frequency of each term of `document` in the fields of `group`, multiplied by their boosts."""
    batch, weights = parse_stored_documents(context, [document]), dict[str, float]()
    for field, boost in group.boosts.items():
        for term, count in count_field_terms(field, batch).items():
            weights[term] = weights.get(term, 0.0) + boost * count
    return weights
