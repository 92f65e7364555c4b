"""Measures the cosines that meaningless text reaches on an index, by searching it for fixed random strings."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from string import ascii_lowercase, digits
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..index.columns import make_readonly
from ..index.segments.segment import Segment
from ..index.snapshot import Snapshot
from ..index.vectors.cosine import Neighbours
from ..index.vectors.segment_vectors import SegmentVectors
from .dense import Vector
from .matches import Scores

_PROBE_COUNT = 32
_CEILING_SIGMAS = 2.5
_CACHED_NEIGHBOURS = 16  # for each probe, so that a deletion seldom needs a new search
_MIN_RANGE = 1e-6
_SEARCH_EFFORT = 8  # a probe is far from all documents, so its neighbours are hard to find


def _generate_probe_text(index: int) -> str:
    """In turn: a word, a word with digits, a longer word, and three short words."""
    alphabet = ascii_lowercase + digits * (index % 4 == 1)
    text = "".join([alphabet[byte % len(alphabet)] for byte in sha256(b"%d" % index).digest()])
    return (text[:7], text[:9], text[:11], f"{text[:5]} {text[5:12]} {text[12:16]}")[index % 4]


PROBE_TEXTS = tuple(map(_generate_probe_text, range(_PROBE_COUNT)))


class Probes(NamedTuple):
    """One model's query vectors for `PROBE_TEXTS`. They are sent to each shard, and are its cache key."""

    data: bytes  # float16 rows
    centroid: NDArray[np.float64]

    @classmethod
    def from_encoder(cls, encode_query: Callable[[str], Vector]) -> Probes:
        rows = np.array([encode_query(text) for text in PROBE_TEXTS], np.float16)
        return cls(rows.tobytes(), rows.mean(axis=0, dtype=np.float64))


class ShardNoise(NamedTuple):
    nearest_cosines: Scores  # for each probe; -1 if the shard has no vector
    cosine_sum: float  # over the live vectors, of their mean cosine with the probes
    vector_count: int


class NoiseLevel(NamedTuple):
    """Depends only on the model and on the live vectors of the whole index, and `probe_affinity` on the query."""

    baseline: float  # the probes' mean cosine with all documents
    ceiling: float  # the cosine that a probe's nearest document seldom exceeds
    probe_affinity: float  # the query's mean cosine with the probes: 0 at `baseline`, and 1 for a typical probe

    @classmethod
    def from_shards(cls, shard_noises: Sequence[ShardNoise], probes: Probes, query: Vector) -> NoiseLevel:
        nearest, cosine_sum, vector_count = shard_noises[0]
        for other in shard_noises[1:]:
            nearest = np.maximum(nearest, other.nearest_cosines)
            cosine_sum, vector_count = cosine_sum + other.cosine_sum, vector_count + other.vector_count
        return cls(
            *_compute_noise_level(nearest, cosine_sum / max(vector_count, 1), probes.centroid, make_readonly(query))
        )


@njit(cache=True)
def _compute_noise_level(
    nearest: Scores, baseline: float, centroid: Scores, query: Vector
) -> tuple[float, float, float]:
    ceiling = max(nearest.mean() + _CEILING_SIGMAS * nearest.std(), baseline + _MIN_RANGE)
    affinity_range = max((centroid * centroid).sum() - baseline, _MIN_RANGE)
    return baseline, ceiling, ((centroid * query).sum() - baseline) / affinity_range


_noise_by_snapshot = WeakKeyDictionary[Snapshot, tuple[bytes, ShardNoise]]()
_neighbours_by_vectors = WeakKeyDictionary[SegmentVectors, tuple[bytes, list[Neighbours]]]()


def measure_shard_noise(snapshot: Snapshot, probes: Probes) -> ShardNoise:
    if (cached := _noise_by_snapshot.get(snapshot)) is not None and cached[0] == probes.data:
        return cached[1]
    nearest = np.full(_PROBE_COUNT, -1.0)
    for segment in snapshot.segments:
        if (vectors := segment.core.vectors) is not None:
            key = _find_nearest_cosines, probes.data
            if (cosines := segment.statistics_cache.get(key)) is None:
                cosines = segment.statistics_cache[key] = _find_nearest_cosines(segment, vectors, probes.data)
            nearest = np.maximum(nearest, cosines)
    vector_sum, vector_count = snapshot.vector_sum_and_count
    noise = ShardNoise(nearest, float(np.dot(vector_sum, probes.centroid)) if vector_count else 0.0, vector_count)
    _noise_by_snapshot[snapshot] = probes.data, noise
    return noise


def _find_nearest_cosines(segment: Segment, vectors: SegmentVectors, probe_data: bytes) -> Scores:
    """Return each probe's largest cosine with a live document of `segment`."""
    queries = np.frombuffer(probe_data, np.float16).reshape(_PROBE_COUNT, -1).astype(np.float32)
    cached = _neighbours_by_vectors.get(vectors)
    if cached is None or cached[0] != probe_data:
        neighbours = vectors.search_nearest(queries, _CACHED_NEIGHBOURS, effort=_SEARCH_EFFORT)
        cached = _neighbours_by_vectors[vectors] = probe_data, neighbours
    nearest = np.empty(_PROBE_COUNT)
    for index, (docs, cosines) in enumerate(cached[1]):
        live_cosines = cosines if segment.live is None else cosines[segment.live[docs]]
        if not len(live_cosines):
            [(_, live_cosines)] = vectors.search_nearest(
                queries[index, None], _CACHED_NEIGHBOURS, segment.live, effort=_SEARCH_EFFORT
            )
        nearest[index] = live_cosines.max(initial=-1.0)
    return nearest
