"""Parses ranking profiles, and checks their trained models against the embedding model and fields of the index."""

from collections.abc import Mapping

from msgspec.structs import replace

from ...common import limits
from ...query import Json, check_count
from ...query.parsing import parse_profile
from ...query.profiles import RankingProfile
from .definition import Embedding
from .fields import NUMBER_TYPES, Field

VALUE_FEATURE_TYPES = NUMBER_TYPES | {"boolean", "date"}


def parse_profiles(
    bodies: Mapping[str, Json], embedding: Embedding | None, fields: Mapping[str, Field]
) -> tuple[dict[str, RankingProfile], dict[str, str]]:
    """Return the profiles, and the reason for each whose trained models do not fit the index.

    Such a profile is returned without them. They stay in the definition, so a reindex neither fails nor deletes them.
    """
    profiles = {name: parse_profile(body) for name, body in bodies.items()}
    model_bytes = sum(map(_count_model_bytes, profiles.values()))
    check_count("bytes of trained models in the index's profiles", model_bytes, limits.TRAINED_MODEL_BYTES)
    mismatches = {
        name: reason for name, profile in profiles.items() if (reason := _find_mismatch(profile, embedding, fields))
    }
    return profiles | {
        name: replace(profiles[name], ranker=None, query_adapter=None) for name in mismatches
    }, mismatches


def _find_mismatch(profile: RankingProfile, embedding: Embedding | None, fields: Mapping[str, Field]) -> str | None:
    ranker, adapter = profile.ranker, profile.query_adapter
    # None for an index in storage format 1, whose fingerprint is not recorded yet.
    fingerprint = "" if embedding is None or embedding.model is None else embedding.fingerprint
    for key, model in (("ranker", ranker), ("query_adapter", adapter)):
        if model is not None and fingerprint not in (None, model.fingerprint):
            return (
                f"[{key}] was trained with the embedding model fingerprint [{model.fingerprint:.64}], "
                f"but the index has [{fingerprint}]"
            )
    dimensions = embedding and embedding.dimensions
    if adapter is not None and adapter.dimensions != dimensions:
        return f"[query_adapter] has {adapter.dimensions} dimensions, but the index's vectors have {dimensions or 0}"
    if ranker is not None:
        for names, types in ((ranker.text_fields, {"text"}), (ranker.value_fields, VALUE_FEATURE_TYPES)):
            for name in names:
                if name not in fields or fields[name].type not in types:
                    return f"[ranker] reads the field [{name:.100}], which is not mapped or has another type"
    return None


def _count_model_bytes(profile: RankingProfile) -> int:
    ranker, adapter = profile.ranker, profile.query_adapter
    ranker_bytes = 0 if ranker is None else sum(array.nbytes for array in ranker.trees)
    return ranker_bytes + (0 if adapter is None else len(adapter.down) + len(adapter.up))
