"""`_source` filtering by dotted paths with `*` wildcards. The path of an object matches all of its fields."""

from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from ...common import check_deadline
from ...query import Json
from ...query.hit_options import SourceFilter


class SourceSelector:
    def __init__(self, source_filter: SourceFilter) -> None:
        self._is_included = cache(
            lambda path: not source_filter.includes or _matches_patterns(path, source_filter.includes)
        )
        self._is_excluded = cache(lambda path: _matches_patterns(path, source_filter.excludes))

    def filter_source(self, document: Json, prefix: str = "") -> Json:
        selected = {}
        for key, value in document.items():
            path = prefix + key
            if not self._is_excluded(path):
                is_container = isinstance(value, dict | list)
                filtered = self._filter_container(value, path) if is_container else value
                if self._is_included(path) or (is_container and filtered):
                    selected[key] = filtered
        return selected

    def _filter_container(self, container: Json | list[Any], path: str) -> Any:
        if isinstance(container, dict):
            return self.filter_source(container, f"{path}.")
        items = []
        for item in container:
            if not isinstance(item, dict | list):
                items += [item] if self._is_included(path) else []
            elif (filtered := self._filter_container(item, path)) or (not item and self._is_included(path)):
                items.append(filtered)
        return items


def matches_wildcards(pattern: str, name: str) -> bool:
    """`*` is the only wildcard."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]")) if "*" in pattern else name == pattern


def _matches_patterns(path: str, patterns: tuple[str, ...]) -> bool:
    check_deadline()
    return any(matches_wildcards(pattern, path) or matches_wildcards(f"{pattern}.*", path) for pattern in patterns)
