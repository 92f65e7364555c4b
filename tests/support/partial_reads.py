"""Makes a small index evaluate filters as a large one does for a few matches."""

from alphafuse.retrievers import compound, plan


def force_partial_reads(monkeypatch):
    for module in (plan, compound):
        monkeypatch.setattr(module, "is_sparse", lambda doc_count, max_doc: True)
