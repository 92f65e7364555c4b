"""Parsers for the actions of an alias update, and for the `aliases` of an index definition."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from ...common import InvalidRequest, limits
from ..aliases import AliasAction
from ..node import check_count
from .objects import ObjectParser, get_single_entry, make_list_parser, parse_at_path, require_object, run_parser
from .values import build_unknown_error, make_constant_parser, parse_boolean, parse_string

_parse_names = make_list_parser(parse_string)
_INDEX_KEYS = {"index": _parse_names, "indices": _parse_names}
_ALIAS_KEYS = {"alias": _parse_names, "aliases": _parse_names}
_ALIAS_OPTIONS = {"is_write_index": make_constant_parser("true")}
_OPTIONS_PARSER = ObjectParser(_ALIAS_OPTIONS)
_ACTION_PARSERS = {
    action_type: ObjectParser(parsers, attribute_by_key={"indices": "index", "aliases": "alias"})
    for action_type, parsers in {
        "add": _INDEX_KEYS | _ALIAS_KEYS | _ALIAS_OPTIONS,
        "remove": _INDEX_KEYS | _ALIAS_KEYS | {"must_exist": parse_boolean},
        "remove_index": _INDEX_KEYS,
    }.items()
}


def parse_alias_actions(actions: Any) -> list[AliasAction]:
    """`actions` lists Elasticsearch's JSON actions, or `AliasAction`s."""
    parse_actions = partial(parse_at_path, "actions", make_list_parser(_parse_action))
    parsed = list(chain.from_iterable(run_parser(parse_actions, actions)))
    check_count("alias actions", len(parsed), limits.MAX_ALIASES)
    if not parsed:
        raise InvalidRequest("[actions] is empty")
    return parsed


def parse_index_aliases(index_name: str, aliases: Any) -> list[AliasAction]:
    """Return the actions that add the `aliases` of the definition of `index_name`."""

    def parse_entries(body: Any) -> list[AliasAction]:
        for alias, options in require_object(body).items():
            parse_at_path(parse_string(alias), partial(_OPTIONS_PARSER.parse_keys, values={}), options)
        return [AliasAction(type="add", index=index_name, alias=alias) for alias in body]

    return run_parser(partial(parse_at_path, "aliases", parse_entries), aliases)


def _parse_action(body: Any) -> Sequence[AliasAction]:
    if isinstance(body, AliasAction):
        return [body]
    action_type: Any
    action_type, options = get_single_entry(body, "action")
    if action_type not in _ACTION_PARSERS:
        raise build_unknown_error("action", action_type, _ACTION_PARSERS)
    values = parse_at_path(action_type, partial(_ACTION_PARSERS[action_type].parse_keys, values={}), options)
    indexes, aliases = values.pop("index", ()), values.pop("alias", ()) or [""]
    if not indexes:
        raise InvalidRequest(f"[{action_type}] needs an [index]")
    check_count("alias actions", len(indexes) * len(aliases), limits.MAX_ALIASES)
    return [AliasAction(type=action_type, index=index, alias=alias, **values) for index in indexes for alias in aliases]
