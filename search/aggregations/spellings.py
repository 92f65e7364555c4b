"""Labels for the buckets of a keyword that ignores case: the commonest spelling of each folded value."""

from collections import Counter
from collections.abc import Iterable, Mapping
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...index.columns.case_folding import fold_column
from ...index.snapshot import Snapshot
from ..collecting.values import Keys

_value_count_caches: WeakKeyDictionary[Snapshot, dict[str, NDArray[np.intp]]] = WeakKeyDictionary()


def count_spellings(snapshot: Snapshot, field_name: str, keys: Keys) -> dict[str, int]:
    """Count in all live documents, not in the matches, so that a label stays the same from search to search."""
    if field_name not in snapshot.field_types:
        return {}
    column, cache = snapshot.get_column(field_name), _value_count_caches.setdefault(snapshot, {})
    folded, vocabulary = fold_column(column), column.vocabulary or []
    if (counts := cache.get(field_name)) is None:
        values = column.values if snapshot.live is None else column.values[snapshot.live.repeat(column.value_counts)]
        counts = cache[field_name] = np.bincount(values, minlength=len(vocabulary))
    is_requested = np.zeros(len(folded.vocabulary), np.bool_)
    is_requested[keys[keys & 1 == 0] >> 1] = True
    # A facet's `missing` value may be in the vocabulary only through a deleted document, or one of another scope.
    codes = (is_requested.take(folded.folded_codes) & (counts > 0)).nonzero()[0]
    return dict(zip(map(vocabulary.__getitem__, codes.tolist()), counts[codes].tolist(), strict=True))


def select_labels(counts_by_shard: Iterable[Mapping[str, int]]) -> dict[str, str]:
    """Return a spelling by folded value. A tie goes to mixed case: Nike, not NIKE or nike."""
    totals: Counter[str] = Counter()
    for counts in counts_by_shard:
        totals.update(counts)
    ranked = sorted(totals, key=lambda text: (totals[text], not text.islower() and not text.isupper(), text))
    return {text.casefold(): text for text in ranked}
