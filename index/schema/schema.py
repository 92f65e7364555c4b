"""A validated index definition, with its fields flattened to dotted names."""

from functools import cached_property, lru_cache

import orjson

from ...analysis import Analyzer
from ...analysis.custom import parse_analysis_settings
from ...analysis.custom.analyzer import build_custom_analyzer
from ...analysis.custom.settings import convert_options
from ...analysis.synonyms import parse_synonyms
from ...common import InvalidRequest, format_suggestion, limits
from ...query import Json, check_count
from ...query.experiments import find_running_experiment
from ...query.parsing import parse_settings
from ...query.request import SourceFilter
from .completion_field import parse_completion_field
from .definition import (
    DEFAULT_MODEL,
    Definition,
    Dynamic,
    Embedding,
    Mappings,
    Property,
    parse_index_settings,
)
from .dynamic_templates import DynamicTemplate, parse_dynamic_templates
from .field_mapping import FieldLocation, build_field, check_object_options
from .fields import SPECIAL_TYPES, Field
from .nested import NestedMapping, NestedPaths
from .source_filter import SourceSelector, matches_wildcards
from .trained_profiles import parse_profiles
from .vector_field import find_vector_field, parse_vector_field, resolve_field_embedding

RESERVED_NAMES = frozenset({"_id", "_index", "_source", "_vector", "_version", "_score", "_doc", "_seq_no"})


class Schema:
    """Immutable. Raises InvalidRequest for an invalid definition.

    `fields` has the fields of one scope: the root documents, or the objects at the nested `path`.
    """

    def __init__(self, definition: Json, path: str = "") -> None:
        try:
            self.definition: Json = orjson.loads(orjson.dumps(definition))
        except TypeError as error:
            raise InvalidRequest(f"bad index definition: {error}") from None
        parsed = convert_options(self.definition, Definition, "")
        self._settings = parse_index_settings(parsed.settings)
        self.analysis = parse_analysis_settings(self._settings.analysis)
        self.fields: dict[str, Field] = {}
        self.dynamic_by_object: dict[str, Dynamic] = {"": parsed.mappings.dynamic}  # by object path
        self.disabled_objects: set[str] = set()  # stored in _source only
        self.unindexed_fields: set[str] = set()  # text fields excluded from default search
        self.stored_fields: set[str] = set()  # those that [stored_fields] returns
        self.nested_paths = NestedPaths()
        self._add_properties(parsed.mappings.properties, "", "mappings")
        check_count("fields", len(self.fields) + len(self.nested_paths), limits.MAX_FIELDS)

        self.all_fields = self.fields  # of all scopes
        self._select_scope("")
        self.copy_sources = self._find_copy_sources()
        self.dynamic_templates = _parse_templates(orjson.dumps([parsed.settings, parsed.mappings.dynamic_templates]))
        # Sources are stored whole, for updates and rebuilds. Every response applies this filter.
        self.source_filter = _build_source_filter(parsed.mappings)
        self.revision = parsed.revision
        self.shard_count, self.replica_count = self._settings.number_of_shards, self._settings.number_of_replicas
        self.date_detection = parsed.mappings.date_detection and parsed.mappings.dynamic_date_formats is None
        self.guessed_integers = parsed.guessed_integers
        self.vector_field = find_vector_field(self.all_fields.values(), self.nested_paths)
        self.embedding = self._resolve_embedding(parsed.embedding)
        self.defaults = parse_settings(parsed.defaults)
        self.synonyms = parsed.synonyms
        self.synonym_rules = parse_synonyms(parsed.synonyms)
        self.profiles, self.model_mismatches = parse_profiles(parsed.profiles, self.embedding, self.fields)
        self.default_profile = parsed.default_profile
        if self.default_profile is not None and self.default_profile not in self.profiles:
            raise InvalidRequest(f"[default_profile] names no profile: [{self.default_profile}]")
        self.experiments = parsed.experiments
        self.running_experiment = find_running_experiment(self.experiments, self.profiles)
        if path:
            self._select_scope(path)

    def __reduce__(self) -> tuple[type[Schema], tuple[Json, str]]:
        return Schema, (self.definition, self.path)

    def replace_keys(self, **keys: object) -> Schema:
        return Schema({**self.definition, **keys}, self.path)

    def get_scope(self, path: str) -> Schema:
        """Return the schema of the objects at the nested `path`, or of the root documents for ""."""
        if path == self.path:
            return self
        if (schema := self._scopes.get(path)) is None:
            schema = self._scopes[path] = self._copy_with_scope(path, self.nested_paths)
        return schema

    @cached_property
    def flattened(self) -> Schema:
        """This scope with `nested` treated as `object`, for code that reads whole sources."""
        return self._copy_with_scope(self.path, NestedPaths())

    def is_in_scope(self, name: str) -> bool:
        """Whether the values of the field or object `name` are indexed in this scope."""
        paths = self.nested_paths
        return not paths or paths.is_included(paths.find_scope(name), self.path)

    def _copy_with_scope(self, path: str, nested_paths: NestedPaths) -> Schema:
        schema = object.__new__(Schema)
        cached_names = {name for name, member in vars(Schema).items() if isinstance(member, cached_property)}
        vars(schema).update({name: value for name, value in vars(self).copy().items() if name not in cached_names})
        schema.nested_paths = nested_paths
        schema._select_scope(path)
        return schema

    def _select_scope(self, path: str) -> None:
        self.path = path
        self.prefix = f"{path}." if path else ""  # of the keys of this scope's sources
        self.child_paths = tuple(name for name, mapping in self.nested_paths.items() if mapping.parent_path == path)
        self.fields = {
            name: field
            for name, field in self.all_fields.items()
            if name.startswith(self.prefix) and self.is_in_scope(name)
        }
        self.field_types = {name: field.type for name, field in self.fields.items()}
        self.text_fields = tuple(field for field in self.fields.values() if field.type == "text")
        self._scopes: dict[str, Schema] = {}

    def get_field(self, name: str, location: str) -> Field:
        """Raises InvalidRequest, prefixed with `location`, if `name` is not mapped."""
        if name not in self.fields:
            if name in self.all_fields:
                scope = self.nested_paths.find_scope(name)
                raise InvalidRequest(
                    f"{location}: [{name}] is in the nested path [{scope}]; use [nested] with that [path]"
                    if scope
                    else f"{location}: [{name}] is outside the nested path [{self.path}]"
                )
            raise InvalidRequest(f"{location}: unknown field [{name}]{format_suggestion(name, self.fields)}")
        return self.fields[name]

    def match_fields(self, pattern: str) -> list[Field]:
        """Return the fields that match `pattern`, a field name with optional `*` wildcards."""
        if "*" not in pattern:
            return [self.fields[pattern]] if pattern in self.fields else []
        return [field for name, field in self.fields.items() if matches_wildcards(pattern, name)]

    def resolve_analyzer_name(self, name: str) -> str:
        """Return the name that identifies the analyzer `name`, which may be an alias or redefine a built-in one."""
        return self.analysis.resolve_analyzer_name(name)

    def get_analyzer(self, name: str) -> Analyzer:
        """Return the analyzer for a resolved `name`, such as `Field.analyzer`. Aliases are not resolved again."""
        return self.analysis.get_analyzer(name)

    def get_index_analyzer(self, field: Field) -> Analyzer:
        """Return the analyzer that makes the terms of a text or keyword field."""
        return (
            self.get_analyzer(field.analyzer)
            if field.normalizer is None
            else build_custom_analyzer(field.normalizer.chain)
        )

    def filter_source(self, document: Json) -> Json:
        """Return what `mappings._source` lets a response show of a source of this scope."""
        return document if self.source_filter is None else self._source_selector.filter_source(document, self.prefix)

    @cached_property
    def _source_selector(self) -> SourceSelector:
        return SourceSelector(self.source_filter or SourceFilter())

    @cached_property
    def null_value_paths(self) -> frozenset[str]:
        """The source paths at which an explicit null is indexed, and the paths of the objects around them."""
        paths = [field.path.split(".") for field in self.all_fields.values() if field.null_value is not None]
        return frozenset(".".join(keys[:depth]) for keys in paths for depth in range(1, len(keys) + 1))

    @cached_property
    def default_search_fields(self) -> tuple[str, ...]:
        """One text field per source path, so that a sub-field does not score the same words twice."""
        names: dict[str, str] = {}
        for field in self.text_fields:
            if field.name not in self.unindexed_fields:
                names.setdefault(field.path, field.name)
        return tuple(names.values())

    @cached_property
    def string_root_keys(self) -> frozenset[str]:
        """The top-level keys of `_source` that are, or contain, a keyword or text field."""
        fields = self.all_fields.values()
        return frozenset(field.path.partition(".")[0] for field in fields if field.type in ("keyword", "text"))

    @cached_property
    def embedded_paths(self) -> tuple[str, ...]:
        """The source paths of the text to embed, in order."""
        names = self.embedding and self.embedding.fields
        return tuple(dict.fromkeys(self.fields[name].path for name in names or self.default_search_fields))

    def _add_properties(self, properties: dict[str, Json], parent: str, key_path: str) -> None:
        for key, body in properties.items():
            name = f"{parent}.{key}" if parent else key
            self._check_name(name)
            location = FieldLocation(name, f"{key_path}.properties.{key}")
            if self._add_special_field(location, name, body):
                continue
            mapping = location.parse_mapping(body)
            if mapping.type == "nested":
                self._add_nested_path(name, mapping)
            elif mapping.include_in_parent is not None or mapping.include_in_root is not None:
                raise InvalidRequest(
                    f"bad mapping of [{name}]: [include_in_parent] and [include_in_root] apply only to the nested type"
                )
            if mapping.type in ("object", "nested"):
                inherited_dynamic = self.dynamic_by_object[name.rpartition(".")[0]]
                self.dynamic_by_object[name] = inherited_dynamic if mapping.dynamic is None else mapping.dynamic
                if not mapping.enabled:
                    self.disabled_objects.add(name)
                check_object_options(location, mapping)
                self._add_properties(mapping.properties, name, location.key_path)
                continue
            self._add_field(location, name, mapping)
            for suffix, sub_field in mapping.fields.items():
                sub_location = FieldLocation(f"{name}.{suffix}", f"{location.key_path}.fields.{suffix}")
                if not self._add_special_field(sub_location, name, sub_field):
                    self._add_field(sub_location, name, sub_location.parse_mapping(sub_field))

    def _add_special_field(self, location: FieldLocation, path: str, body: Json) -> bool:
        """Return False unless `body` maps a vector or a completion, which have keys of their own."""
        if body.get("type") not in SPECIAL_TYPES:
            return False
        if location.name in self.dynamic_by_object:
            raise location.build_error("type", f"it cannot be both an object and a {body['type']} field")
        self.fields[location.name] = (
            parse_completion_field(location, path, body, self.analysis)
            if body["type"] == "completion"
            else parse_vector_field(location, path, body)
        )
        return True

    def _add_nested_path(self, name: str, mapping: Property) -> None:
        if name in self.dynamic_by_object:
            raise InvalidRequest(f"[{name}] is mapped twice; list its fields in its [properties]")
        self.nested_paths[name] = NestedMapping(
            self.nested_paths.find_scope(name), bool(mapping.include_in_parent), bool(mapping.include_in_root)
        )

    def _check_name(self, name: str) -> None:
        """Also registers the parent objects that a dotted name implies."""
        components = name.split(".")
        check_count(f"levels in the field name [{name}]", len(components), limits.MAX_NESTING_DEPTH)
        if name in RESERVED_NAMES:
            raise InvalidRequest(f"[{name}] is a reserved name and cannot be a field")
        if not name.strip() or name.startswith("."):
            raise InvalidRequest(f"[{name}] is not a valid field name")
        for depth in range(1, len(components)):
            parent = ".".join(components[:depth])
            if parent in self.fields:
                raise InvalidRequest(f"[{parent}] is a {self.fields[parent].type} field, so it cannot hold [{name}]")
            self.dynamic_by_object.setdefault(parent, self.dynamic_by_object[parent.rpartition(".")[0]])
        if name in self.fields:
            raise InvalidRequest(f"[{name}] is mapped twice")

    def _add_field(self, location: FieldLocation, path: str, mapping: Property) -> None:
        field = build_field(location, path, mapping, self._settings, self.analysis)
        if field.name in self.dynamic_by_object or mapping.properties:
            raise location.build_error("type", f"it cannot be both an object and a {mapping.type} field")
        if mapping.type == "text" and not mapping.index:
            self.unindexed_fields.add(field.name)
        if mapping.store:
            self.stored_fields.add(field.name)
        self.fields[field.name] = field

    def _find_copy_sources(self) -> dict[str, tuple[str, ...]]:
        """Return the source paths of each `copy_to` target."""
        sources, nested_paths = dict[str, tuple[str, ...]](), self.nested_paths
        for field in self.all_fields.values():
            for target in field.copy_to:
                scope, target_field = nested_paths.find_scope(target), self.all_fields.get(target)
                if target in self.dynamic_by_object or (target_field and target_field.path != target):
                    raise InvalidRequest(
                        f"mapping of [{field.name}]: [copy_to] names [{target}], an object or sub-field"
                    )
                if scope and not field.name.startswith(f"{scope}."):
                    raise InvalidRequest(f"mapping of [{field.name}]: [copy_to] cannot enter the nested path [{scope}]")
                sources[target] = *sources.get(target, ()), field.path
        return sources

    def _resolve_embedding(self, configured: Embedding | bool) -> Embedding | None:
        if self.vector_field is not None:
            return resolve_field_embedding(self.vector_field, configured)
        if configured is False:
            return None
        embedding = Embedding() if configured is True else configured
        for name in embedding.fields or ():
            self.get_field(name, "[embedding.fields]")
        if embedding.model is None and embedding.dimensions is None:
            return Embedding(DEFAULT_MODEL, embedding.fields)
        return embedding


def _build_source_filter(mappings: Mappings) -> SourceFilter | None:
    source = mappings.source
    excludes = source.excludes if source.enabled else ("*",)
    return SourceFilter(includes=source.includes, excludes=excludes) if source.includes or excludes else None


@lru_cache(64)
def _parse_templates(settings_and_templates: bytes) -> tuple[DynamicTemplate, ...]:
    """Each mapping is tried at once, so that it cannot fail a later write. Cached, since writes rebuild the schema."""
    settings, entries = orjson.loads(settings_and_templates)
    templates = parse_dynamic_templates(entries)
    for key_path, template in templates.items():
        detected_type = "string" if template.match_mapping_type in ("*", "binary") else template.match_mapping_type
        try:
            Schema(
                {
                    "settings": settings,
                    "mappings": {"properties": {"{name}": template.build_mapping("{name}", detected_type)}},
                }
            )
        except InvalidRequest as error:
            message = str(error).replace("mappings.properties.{name}", f"{key_path}.mapping")
            raise InvalidRequest(f"dynamic template [{key_path}]: {message}") from None
    return tuple(templates.values())
