"""Finds every key that a parser refuses: parse, record the key of the error, remove it, and parse again."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...common import InvalidRequest
from ...query import Json

KeyPath = tuple[str | int, ...]
Validator = Callable[[Json], object]  # raises InvalidRequest for the first fault of a body

_MAX_REJECTED_KEYS = 1_000
_REMOVED = object()
# These replace a refused entry of `settings`, so that the references to its name stay valid.
_PLACEHOLDERS: Json = {
    "filter": {"type": "lowercase"},
    "char_filter": {"type": "html_strip"},
    "tokenizer": {"type": "standard"},
    "analyzer": {"type": "standard"},
    "normalizer": {},
    "similarity": {},
}


class RejectedKey(NamedTuple):
    path: KeyPath
    value: Any
    reason: str


class _Location(NamedTuple):
    path: KeyPath
    reason: str
    names_key: bool  # false if the error is about the whole value at `path`


class RejectedKeyFinder:
    """Paths refer to the original `body`."""

    def __init__(self, body: Json) -> None:
        self._body = body
        self._edits: dict[KeyPath, Any] = {}

    def find_rejected_keys(self, validate: Validator) -> list[RejectedKey]:
        """A later call continues on the remainder."""
        self._validate = validate
        rejected_keys: list[RejectedKey] = []
        while len(rejected_keys) < _MAX_REJECTED_KEYS and (message := self._find_error()):
            location = self._locate_error(message)
            if not location.path:
                location = self._narrow_to_named_key(self._locate_by_removal(message), message)
            if not self._is_caused_by_removal(location):
                rejected_keys.append(RejectedKey(location.path, self._get_value(location.path), location.reason))
            if not location.path or not self._remove_key(location.path):
                break
        return rejected_keys

    def build_remainder(self) -> Json:
        """Return the body without the keys that have been refused."""
        edited_ancestors = {path[:length] for path in self._edits for length in range(len(path))}

        def apply_edits(path: KeyPath, value: Any) -> Any:
            if path in self._edits or path not in edited_ancestors:
                return self._edits.get(path, value)
            children = {key: apply_edits((*path, key), child) for key, child in self._iter_children(path)}
            return children if isinstance(value, dict) else list(children.values())

        return apply_edits((), self._body)

    def _find_error(self) -> str | None:
        try:
            self._validate(self.build_remainder())
        except InvalidRequest as error:
            return str(error)
        return None

    def _get_value(self, path: KeyPath) -> Any:
        value: Any = self._body
        for key in path:
            value = value[key]
        return value

    def _iter_children(self, path: KeyPath) -> Iterator[tuple[Any, Any]]:
        value = self._get_value(path)
        children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        return ((key, child) for key, child in children if self._edits.get((*path, key)) is not _REMOVED)

    def _remove_key(self, path: KeyPath) -> bool:
        """Return False if that changes nothing."""
        if path[0] in ("settings", "mappings") and path[-1] == "type" and path[-2] != "properties":
            path = path[:-1]  # the other keys depend on the type
        replacement = _REMOVED
        if (path[:2], len(path)) in ((("settings", "analysis"), 4), (("settings", "similarity"), 3)):
            replacement = _PLACEHOLDERS.get(str(path[-2]), _REMOVED)
        elif path[0] == "settings" and path[-1] == "tokenizer" and isinstance(self._get_value(path), str):
            replacement = "standard"
        is_new, self._edits[path] = path not in self._edits, replacement
        return is_new

    def _is_caused_by_removal(self, location: _Location) -> bool:
        """An object may be invalid without its refused key, as a `constant_score` is without its `filter`."""
        return bool(location.path and not location.names_key) and any(
            path[:-1] == location.path for path in self._edits
        )

    def _locate_error(self, message: str) -> _Location:
        """A search's error starts with `PATH: `, and a definition's has `bad [PATH]: `."""
        match = re.search(r"\bbad \[(.+?)\]: (.*)", message, re.DOTALL) or re.match("(.+?): (.*)", message, re.DOTALL)
        path = self._resolve_path((), f".{match[1]}") if match else ()
        return self._narrow_to_named_key(path, match[2] if match and path else message)

    def _resolve_path(self, path: KeyPath, remaining_text: str) -> KeyPath:
        """Return the longest match, since a key may contain dots. List indices count the remaining items."""
        matches = [path]
        for position, (key, _) in enumerate(self._iter_children(path)):
            for component in (f".{key}",) if isinstance(key, str) else (f"[{position}]", f".{position}"):
                if (rest := remaining_text.removeprefix(component)) != remaining_text and rest[:1] in ".[":
                    matches.append(self._resolve_path((*path, key), rest))
        return max(matches, key=lambda match: len(format_path(match)))

    def _narrow_to_named_key(self, path: KeyPath, reason: str) -> _Location:
        """Descend to the first key, or string in a list, that `reason` has in brackets before any hint."""
        keys = {key if isinstance(key, str) else str(child): key for key, child in self._iter_children(path)}
        for name in re.findall(r"\[([^][]+)\]", reason.partition("; ")[0]):
            if name in keys and (path or not isinstance(self._body[name], dict | list) or "unsupported key" in reason):
                return _Location((*path, keys[name]), reason, names_key=True)
        return _Location(path, reason, names_key=False)

    def _locate_by_removal(self, message: str, path: KeyPath = ()) -> KeyPath:
        """For an error without a path, descend to the innermost object whose removal resolves it."""
        children = list(self._iter_children(path))
        keys = [key for key, child in children if isinstance(child, dict | list) and (*path, key) not in self._edits]
        # Removing `settings` invalidates the mappings that refer to it, which would look like a resolution.
        for key in sorted(keys, key=lambda key: (f"[{key}]" not in message, key == "settings")):
            if len(children) == 1 or self._is_resolved_by_removal(message, (*path, key)):
                return self._locate_by_removal(message, (*path, key))
        return path

    def _is_resolved_by_removal(self, message: str, path: KeyPath) -> bool:
        self._edits[path] = _REMOVED
        try:
            if (new_message := self._find_error()) is None:
                return True
            is_same_error = re.sub(r"\d", "", new_message) == re.sub(r"\d", "", message)
            return not is_same_error and not self._is_caused_by_removal(self._locate_error(new_message))
        finally:
            del self._edits[path]


def format_path(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
