"""Finds the title, category and code fields among the searched fields, so that the signals need no settings."""

from functools import lru_cache
from typing import NamedTuple

from ...index.schema import Field
from ...ingest import column_names
from ...retrievers.title_match import TITLE_FEATURES


class SignalFields(NamedTuple):
    title: Field | None
    categories: tuple[str, ...]  # text fields with the title's analyzer
    codes: tuple[Field, ...]  # text or keyword fields that hold the product's own SKU, model number or barcode

    def get_signal_names(self) -> list[str]:
        """Return the keys of `signal_weights` that these fields support."""
        return [*((*TITLE_FEATURES, "accessory") if self.title else ()), *(("exact_code",) if self.codes else ())]


@lru_cache(256)
def find_signal_fields(field_boosts: tuple[tuple[Field, float], ...]) -> SignalFields:
    boosts = {field: boost for field, boost in field_boosts if boost > 0}
    codes = tuple([field for field in boosts if _is_code_path(field.path)])
    text_boosts = {field: boost for field, boost in boosts.items() if field.type == "text" and field not in codes}
    title = _find_title_field(text_boosts)
    categories = [
        field.name
        for field in text_boosts
        if title and field != title and field.analyzer == title.analyzer and field.path in column_names.CATEGORY
    ]
    return SignalFields(title, tuple(categories), codes)


def _is_code_path(path: str) -> bool:
    return column_names.CODE.matches_last_word(path) and not column_names.is_reference_name(path)


def _find_title_field(boosts: dict[Field, float]) -> Field | None:
    """By its name, such as `title` or `name.en`. Otherwise, the one field with the top boost, unless it is prose."""
    fields = sorted(boosts, key=lambda field: -boosts[field])
    names = [field.path.partition(".")[0] for field in fields]
    if (name := column_names.find_title_name(names)) is not None:
        return fields[names.index(name)]
    has_highest_boost = len(fields) == 1 or (len(fields) > 1 and boosts[fields[0]] > boosts[fields[1]])
    return fields[0] if has_highest_boost and not column_names.PROSE.matches_last_word(fields[0].path) else None
