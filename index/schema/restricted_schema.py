"""The schema that a scoped key sees: the index's own, without the hidden fields and whatever derives from them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from msgspec.structs import asdict, replace

from ...query import Json, Node, queries
from ...query.hit_options import SourceFilter
from ...query.key_scope import FieldPatterns
from ...query.parsing import to_json
from ...query.profiles import RankingProfile
from .field_visibility import SourceRedactor, is_path_visible, matches_field_patterns
from .schema import Schema
from .source_filter import matches_wildcards

_STRING_LITERAL = re.compile(r"""(?<=['"])[^'"]+(?=['"])""")
_DOC_PROPERTY = re.compile(r"\bdoc\s*\??\s*\.\s*(\w+)")
_FIELD_ATTRIBUTES = ("field", "fields", "path")


class RestrictedSchema(NamedTuple):
    schema: Schema  # its `definition` may be shown to the key
    redactor: SourceRedactor | None  # None if no field is hidden
    warnings: tuple[str, ...]  # what the key loses besides the fields that its scope names


_restricted_schemas = WeakKeyDictionary[Schema, dict[FieldPatterns, RestrictedSchema]]()


def restrict_schema(schema: Schema, patterns: FieldPatterns) -> RestrictedSchema:
    """`schema` is that of the root documents. Scopes with equal `patterns` share the result."""
    cache = _restricted_schemas.get(schema) or _restricted_schemas.setdefault(schema, {})
    return cache.get(patterns) or cache.setdefault(patterns, _SchemaRestrictor(schema, patterns).build_schema())


class _SchemaRestrictor:
    def __init__(self, schema: Schema, patterns: FieldPatterns) -> None:
        copy_targets = [
            target
            for target, paths in schema.copy_sources.items()
            if is_path_visible(patterns, target) and not all(is_path_visible(patterns, path) for path in paths)
        ]
        self._warnings = [f"[{name}] is hidden too, since a hidden field is copied to it" for name in copy_targets]
        self._schema, self._patterns = schema, replace(patterns, hidden=(*patterns.hidden, *copy_targets))
        visible_fields = {
            name
            for name, field in schema.all_fields.items()
            if is_path_visible(self._patterns, field.path) and not matches_field_patterns(self._patterns.hidden, name)
        }
        objects = schema.dynamic_by_object.keys() - {""}
        visible_names = visible_fields | {path for path in objects if is_path_visible(self._patterns, path)}
        # A pattern may name an unmapped key of an object, such as one that is not enabled.
        visible_names |= {pattern for pattern in patterns.visible if is_path_visible(self._patterns, pattern)}
        parents = {name[: dot.start()] for name in visible_names for dot in re.finditer(r"\.", name)}
        self._visible_objects = objects & (visible_names | parents)
        self._mapped_names = schema.all_fields.keys() | objects
        self._hidden_names = self._mapped_names - visible_fields - self._visible_objects

    def build_schema(self) -> RestrictedSchema:
        source, shows_all_fields = self._schema, self._patterns.shows_all_fields
        restricted = Schema(source.definition if shows_all_fields else self._restrict_definition())
        for name in restricted.model_mismatches.keys() - source.model_mismatches.keys():
            self._warnings.append(f"the profile [{name}] ranks without its trained models, which read a hidden field")
        # Curations, rules and trained models name documents and values of all scopes. They apply, but are not shown.
        definition = restricted.definition
        definition["profiles"] = {name: {} for name in restricted.profiles}
        for key in ("synonyms", "experiments"):
            definition.pop(key, None)
        definition.get("mappings", {}).pop("_meta", None)
        if source.source_filter is not None and not shows_all_fields:  # it applies whole, but may name hidden fields
            definition["mappings"]["_source"] = self._restrict_source_filter(source.source_filter)
        redactor = None if shows_all_fields else SourceRedactor(self._patterns, self._visible_objects)
        return RestrictedSchema(restricted, redactor, tuple(self._warnings))

    def _restrict_definition(self) -> Json:
        schema = self._schema
        definition = schema.definition | {
            "mappings": self._restrict_root_mapping(schema.definition.get("mappings", {})),
            "guessed_integers": self._select_visible(schema.guessed_integers),
            "defaults": to_json(self._restrict_settings(schema.defaults)),
            "profiles": {name: to_json(self._restrict_profile(name, item)) for name, item in schema.profiles.items()},
        }
        if (name := self._find_hidden_vector_source()) is not None:
            self._warnings.append(f"searches are lexical only, since the vectors come from the hidden field [{name}]")
            definition["embedding"] = False
        return definition

    def _find_hidden_vector_source(self) -> str | None:
        schema = self._schema
        if schema.vector_field is not None:
            names = (schema.vector_field.name,)
        elif schema.embedding is not None and schema.embedding.model is not None:
            names = (*schema.embedded_paths, *(schema.embedding.fields or ()))
        else:
            names = (schema.embedding and schema.embedding.fields) or ()
        return next((name for name in names if name in self._hidden_names), None)

    def _restrict_root_mapping(self, mapping: Json) -> Json:
        restricted = self._restrict_mapping(mapping, "")
        restricted.pop("dynamic_templates", None)  # they name fields, and only writes need them
        return restricted

    def _restrict_source_filter(self, source_filter: SourceFilter) -> Json:
        includes = self._select_visible(source_filter.includes)
        includes_nothing = source_filter.includes and not includes
        excludes = ["*"] if includes_nothing else self._select_visible(source_filter.excludes)
        return {"includes": includes, "excludes": excludes}

    def _restrict_mapping(self, mapping: Json, prefix: str) -> Json:
        restricted = dict(mapping)
        for key in mapping.keys() & {"properties", "fields"}:
            restricted[key] = {
                name: self._restrict_mapping(child, f"{prefix}{name}.")
                for name, child in mapping[key].items()
                if prefix + name not in self._hidden_names
            }
        if targets := restricted.pop("copy_to", None):
            targets = [targets] if isinstance(targets, str) else targets
            if visible_targets := [name for name in targets if is_path_visible(self._patterns, name)]:
                restricted["copy_to"] = visible_targets
        return restricted

    def _select_visible(self, specs: tuple[str, ...]) -> list[str]:
        return [spec for spec in specs if self._is_pattern_visible(spec.partition("^")[0])]

    def _is_pattern_visible(self, pattern: str) -> bool:
        """Whether `pattern` matches a visible name, or if it matches no mapped name, whether it would be visible."""
        if pattern in self._mapped_names:
            return pattern not in self._hidden_names
        names = {name for name in self._mapped_names if matches_wildcards(pattern, name)}
        return not names <= self._hidden_names if names else is_path_visible(self._patterns, pattern)

    def _restrict_settings(self, settings: queries.HybridSettings) -> queries.HybridSettings:
        if settings.fields:
            settings = replace(settings, fields=tuple(self._select_visible(settings.fields)) or None)
        if settings.price_field in self._hidden_names:
            settings = replace(settings, price_field=None, constraints=False)
        return settings

    def _restrict_profile(self, name: str, profile: RankingProfile) -> RankingProfile:
        """A rule on a hidden field is skipped: the score with it, divided by the score without it, gives the value."""
        if (rules := profile.rules) is not None:
            functions = []
            for rule_number, rule in enumerate(rules.functions, 1):
                if hidden := self._hidden_names.intersection(self._iter_field_names(rule)):
                    self._warnings.append(
                        f"rule {rule_number} of the profile [{name}] is skipped, since it reads [{min(hidden)}]"
                    )
                else:
                    functions.append(rule)
            is_emptied = rules.functions and not functions
            rules = None if is_emptied else replace(rules, query=queries.MatchAll(), functions=tuple(functions))
        return replace(profile, settings=self._restrict_settings(profile.settings), rules=rules)

    def _iter_field_names(self, value: Any, *, names_field: bool = False) -> Iterator[str]:
        """A script that computes a hidden field's name is not detected. It fails, as on any unmapped field."""
        if isinstance(value, queries.Script):
            yield from _STRING_LITERAL.findall(value.source) + _DOC_PROPERTY.findall(value.source)
            yield from self._iter_field_names(value.params, names_field=True)
        elif isinstance(value, Node):
            for attribute, child in asdict(value).items():
                yield from self._iter_field_names(child, names_field=attribute in _FIELD_ATTRIBUTES)
        elif isinstance(value, dict | list | tuple):
            for child in value.values() if isinstance(value, dict) else value:
                yield from self._iter_field_names(child, names_field=names_field)
        elif names_field and isinstance(value, str):
            yield value.partition("^")[0]
