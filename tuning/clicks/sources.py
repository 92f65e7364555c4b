"""The forms that the `clicks` argument of an experiment may take."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import msgspec

from ...common import InvalidRequest
from ...query import Json
from .searches import QUERY_LOG, ClickedSearch

ClickSource = str | PathLike[str] | Iterable[ClickedSearch | Json]


def is_query_log(source: object) -> bool:
    return isinstance(source, str) and source == QUERY_LOG


def load_clicked_searches(source: ClickSource) -> Iterable[ClickedSearch]:
    """`source` is a path, or the searches themselves. Dicts have `ClickedSearch`'s keys."""
    if isinstance(source, str | PathLike):
        from .files import read_clicks

        return read_clicks(source)[0]
    if isinstance(source, dict | bytes) or not isinstance(source, Iterable):
        raise InvalidRequest(f'[clicks] must be "{QUERY_LOG}" or a list of searches, not {type(source).__name__}')
    return (_parse_clicked_search(index, search) for index, search in enumerate(source))


def _parse_clicked_search(index: int, search: Any) -> ClickedSearch:
    try:
        return search if isinstance(search, ClickedSearch) else msgspec.convert(search, ClickedSearch)
    except (msgspec.ValidationError, InvalidRequest) as error:
        raise InvalidRequest(f"clicks[{index}]: {error}") from None
