"""Aliases: other names for an index, which change atomically. An alias names exactly one index."""

import threading
from collections.abc import Callable, Sequence

from ..common import AlphafuseError, AlreadyExists, InvalidRequest, NotFound, limits
from ..index.data_directory import check_index_exists, validate_index_name
from ..index.schema.source_filter import matches_wildcards
from ..query import check_count
from ..query.aliases import AliasAction
from .shards.index import AliasTable, IndexManager


class AliasManager:
    """An index takes precedence over a stored alias of the same name. So `remove_index` stores the new alias first,
    and dropping the index is the atomic switch.
    """

    def __init__(self, index_manager: IndexManager) -> None:
        self._index_manager = index_manager
        self._lock = threading.RLock()

    def list_aliases(self) -> AliasTable:
        index_names = self._index_manager.list_index_names()
        return _select_valid_aliases(self._index_manager.get_alias_table(), index_names)

    def update_aliases(self, actions: Sequence[AliasAction], drop_index: Callable[[str], None]) -> None:
        """Apply all `actions` or none."""
        with self._lock:
            self._index_manager.update_alias_table(
                lambda table: _apply_actions(table, self._index_manager.list_index_names(), actions)
            )
            for name in {action.index for action in actions if action.type == "remove_index"}:
                drop_index(name)

    def check_name_unused(self, name: str, actions: Sequence[AliasAction] = ()) -> None:
        """Raise unless the index `name` can be created, and `actions` then applied."""
        self._index_manager.check_index_absent(name)
        if name in (aliases := self.list_aliases()):
            raise AlreadyExists(f"[{name}] already exists as an alias of the index [{aliases[name]}]")
        if actions:
            _apply_actions(aliases, [*self._index_manager.list_index_names(), name], actions)

    def add_to_new_index(self, name: str, actions: Sequence[AliasAction]) -> None:
        """If a concurrent update has taken one of the aliases, the index is dropped again."""
        try:
            if actions:
                self.update_aliases(actions, self._index_manager.drop_index)
        except AlphafuseError:
            self._index_manager.drop_index(name)
            raise

    def drop_with_aliases(self, name: str, drop_index: Callable[[str], None]) -> None:
        """Its aliases are removed first, so that none is left to name a later index."""

        def remove_aliases(table: AliasTable) -> AliasTable:
            _check_concrete_index(name, table, self._index_manager.list_index_names())
            return {alias: index for alias, index in table.items() if name not in (alias, index)}

        with self._lock:
            self._index_manager.update_alias_table(remove_aliases)
            drop_index(name)


def matches_name_pattern(name: str, pattern: str) -> bool:
    """Only `*` is a wildcard, and `_all` matches every name."""
    return pattern == "_all" or matches_wildcards(pattern, name)


def _select_valid_aliases(table: AliasTable, index_names: Sequence[str]) -> AliasTable:
    names = set(index_names)
    return {alias: index for alias, index in sorted(table.items()) if index in names and alias not in names}


def _check_concrete_index(name: str, table: AliasTable, index_names: list[str]) -> None:
    if name in table and name not in index_names:
        raise InvalidRequest(f"[{name}] is an alias; name its index, [{table[name]}], instead")
    check_index_exists(name, index_names)


def _apply_actions(stored: AliasTable, index_names: list[str], actions: Sequence[AliasAction]) -> AliasTable:
    """As in Elasticsearch, a `remove` selects among the aliases from before the update."""
    table = _select_valid_aliases(stored, index_names)
    dropped_names = {action.index for action in actions if action.type == "remove_index"}
    pairs, has_effect = {pair for pair in table.items() if pair[1] not in dropped_names}, bool(dropped_names)
    for action in actions:
        if action.type != "remove" or not ("*" in action.index or action.index == "_all"):
            _check_concrete_index(action.index, table, index_names)
        if action.type == "add":
            validate_index_name(action.alias)
            if action.alias in index_names and action.alias not in dropped_names:
                raise InvalidRequest(f"the alias [{action.alias}] has the name of an index; add [remove_index] for it")
            if action.index in dropped_names:
                raise InvalidRequest(f"the alias [{action.alias}] cannot name the removed index [{action.index}]")
            pairs.add((action.alias, action.index))
            has_effect = True
        elif action.type == "remove":
            removed = _find_removed_pairs(table, action)
            if action.must_exist and not removed:
                raise _build_missing_error([action])
            pairs -= removed
            has_effect |= bool(removed) or action.must_exist is False
    if not has_effect:
        raise _build_missing_error(actions)
    check_count("aliases", len(pairs), limits.MAX_ALIASES)
    updated: AliasTable = {}
    for alias, index in sorted(pairs):
        if updated.setdefault(alias, index) != index:
            raise InvalidRequest(
                f"the alias [{alias}] would name both [{updated[alias]}] and [{index}], but it can name only one "
                "index; remove it from the other in the same update"
            )
    return updated


def _find_removed_pairs(table: AliasTable, action: AliasAction) -> set[tuple[str, str]]:
    is_pattern = "*" in action.alias or action.alias == "_all"
    return {
        (alias, table[alias])
        for alias in (table if is_pattern else table.keys() & {action.alias})
        if matches_name_pattern(alias, action.alias) and matches_name_pattern(table[alias], action.index)
    }


def _build_missing_error(actions: Sequence[AliasAction]) -> NotFound:
    return NotFound(f"aliases [{', '.join(dict.fromkeys(action.alias for action in actions)):.200}] missing")
