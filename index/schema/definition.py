"""The structs of an index definition: Elasticsearch's `settings` and `mappings`, plus alphafuse's own keys."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ...analysis.custom.settings import convert_options
from ...common import InvalidRequest, limits
from ...query import Json
from ...query.experiments import OnlineExperiment

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_MODEL_DIMENSIONS = 384

Dynamic = bool | Literal["true", "false", "strict"]

_SHARD_COUNT_KEYS = {"number_of_shards", "number_of_replicas"}
# Accepted and ignored: Elasticsearch's limits, its tuning of storage and caches, and what it records about an index.
_INERT_SETTINGS = re.compile(
    r"""mapping\.\w+\.(?:limit|ignore_dynamic_beyond_limit)
    | analyze\.max_token_count | highlight\.max_analyzed_offset
    | max_(?:ngram_diff|shingle_diff|inner_result_window|rescore_window|terms_count|regex_length|script_fields)
    | max_docvalue_fields_search | max_slices_per_scroll | max_adjacency_matrix_filters
    | load_fixed_bitset_filters_eagerly | shard\.check_on_startup | search\.concurrent[\w.]+
    | hidden | compound_format | codec\.compression_level | search\.throttled | max_slices_per_pit
    | history\.uuid | verified_before_close | max_refresh_listeners | gc_deletes | priority | number_of_routing_shards
    | (?:translog|merge|store|soft_deletes|unassigned|replication|version|resize)\..+
    | routing\.(?:allocation|rebalance)\..+
    | (?:search\.slowlog|search\.idle|indexing\.slowlog|queries\.cache|requests\.cache)\..+
    | write\.wait_for_active_shards | uuid | creation_date | provided_name
    | knn | knn\.algo_param\..+ | knn\.advanced\..+ | knn\.derived_source\.enabled""",
    re.VERBOSE,
)
# Accepted with Elasticsearch's default value, which describes every index here. PHP encodes an empty object as [].
_DEFAULT_SETTINGS = re.compile(
    r"""blocks\.\w+=false | mapping\.coerce=true | routing_partition_size=1 | (?:default|final)_pipeline=_none
    | query\.default_field=(?:\*|\['\*'\]) | analysis(?:\.\w+)?=\[\]""",
    re.VERBOSE | re.IGNORECASE,
)


class StrictStruct(Struct, frozen=True, forbid_unknown_fields=True):
    """Base class that rejects unknown keys, naming the key in the error."""


class Property(StrictStruct, frozen=True):
    type: str = "object"
    properties: dict[str, Json] = {}
    fields: dict[str, Json] = {}
    dynamic: Dynamic | None = None
    enabled: bool = True
    include_in_parent: bool | None = None
    include_in_root: bool | None = None
    analyzer: str | None = None
    search_analyzer: str | None = None
    similarity: str | None = None
    format: str | None = None
    ignore_above: Annotated[int, Meta(ge=0)] | None = None
    scaling_factor: Annotated[float, Meta(gt=0)] | None = None
    normalizer: str | None = None
    copy_to: str | tuple[str, ...] = ()
    null_value: Any = None
    ignore_malformed: bool | None = None
    norms: bool | None = None
    # Accepted only with the values that describe what every field does here.
    coerce: bool = True
    index_options: Literal["docs", "freqs", "positions", "offsets"] | None = None
    position_increment_gap: Literal[100, "100"] | None = None
    index_phrases: bool = False
    split_queries_on_whitespace: bool = False
    index: bool = True  # False keeps a text field out of the searches that do not name it
    # Accepted and ignored: in Elasticsearch they trade space for features that every field has here.
    doc_values: bool = True
    store: bool = False
    eager_global_ordinals: bool = False
    use_similarity: bool = True
    fielddata: bool | None = None
    term_vector: str = "no"
    meta: dict[str, str] = {}


class SourceMapping(StrictStruct, frozen=True):
    enabled: bool = True
    includes: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()


class RoutingMapping(StrictStruct, frozen=True):
    required: bool = False

    def __post_init__(self) -> None:
        if self.required:
            raise InvalidRequest("[required] must be false, since documents are routed by id")


class Mappings(StrictStruct, frozen=True):
    properties: dict[str, Json] = {}
    dynamic: Dynamic = True
    date_detection: bool = True
    dynamic_date_formats: tuple[str, ...] | None = None
    dynamic_templates: tuple[Json, ...] = ()
    numeric_detection: bool = False
    source: SourceMapping = msgspec.field(default=SourceMapping(), name="_source")
    routing: RoutingMapping = msgspec.field(default=RoutingMapping(), name="_routing")
    meta: Json = msgspec.field(default={}, name="_meta")

    def __post_init__(self) -> None:
        if self.numeric_detection:
            raise InvalidRequest("[mappings.numeric_detection] must be false; map the numeric fields instead")
        if self.dynamic_date_formats:
            raise InvalidRequest("[dynamic_date_formats] must be empty; map the date fields with a [format] instead")


class Similarity(StrictStruct, frozen=True):
    type: Literal["BM25", "LegacyBM25"] = "BM25"
    k1: Annotated[float, Meta(ge=0, le=1000)] = 1.2
    b: Annotated[float, Meta(ge=0, le=1)] = 0.75
    discount_overlaps: bool = True


class MappingSettings(StrictStruct, frozen=True):
    ignore_malformed: bool = False


class Settings(StrictStruct, frozen=True):
    similarity: dict[str, Similarity] = {}
    analysis: Json = {}
    mapping: MappingSettings = MappingSettings()
    number_of_shards: Annotated[int, Meta(ge=1, le=limits.MAX_SHARDS)] = 1
    number_of_replicas: Annotated[int, Meta(ge=0)] = 1  # per shard, limited by the node count
    # Accepted and ignored: these three do not affect search results.
    auto_expand_replicas: str | bool = False
    refresh_interval: str | int = "1s"
    codec: str = "default"
    # Accepted, but a page beyond limits.MAX_RESULT_WINDOW is still rejected at search time.
    max_result_window: Annotated[int, Meta(ge=limits.MAX_RESULT_WINDOW)] = limits.MAX_RESULT_WINDOW


class Embedding(StrictStruct, frozen=True):
    model: str | None = None  # None: callers supply the vectors
    fields: tuple[str, ...] | None = None  # None: the text fields
    dimensions: Annotated[int, Meta(ge=1, le=limits.MAX_DIMENSIONS)] | None = None
    revision: str | None = None  # on the Hub; stored as a commit hash
    fingerprint: str | None = None  # of the weights, tokenizer, pooling and prompts; absent in storage format 1
    similarity: Literal["cosine"] | None = None  # accepts a model that declares another similarity

    def has_same_model(self, other: Embedding) -> bool:
        """Whether the vectors of the two are comparable. Names count only while neither has a fingerprint."""
        return self.fingerprint == other.fingerprint and (self.fingerprint is not None or self.model == other.model)


class Definition(StrictStruct, frozen=True):
    aliases: Annotated[Json, Meta(max_length=0)] = {}  # lets an index description be used as a definition
    settings: Json = {}
    mappings: Mappings = Mappings()
    embedding: Embedding | bool = True
    defaults: Json = {}
    synonyms: str = ""
    profiles: dict[str, Json] = {}
    default_profile: str | None = None
    experiments: dict[str, OnlineExperiment] = {}
    guessed_integers: tuple[str, ...] = ()  # mapped dynamically as long: the first fraction widens one to double
    revision: int = 0  # incremented by each schema change; equal on all shards


def flatten_settings(settings: Json) -> Json:
    """Return dotted keys without the `index.` prefix. Elasticsearch accepts nested and dotted keys, prefixed or not."""
    flat, pending = {}, list(settings.items())
    for key, value in pending:
        if isinstance(value, dict):
            pending.extend((f"{key}.{child_key}", child_value) for child_key, child_value in value.items())
        else:
            flat[key.removeprefix("index.")] = value
    return flat


def merge_settings(old_settings: Json, new_settings: Json) -> Json:
    """Replace `old_settings` by `new_settings`, retaining the shard and replica counts unless they are set.

    If `new_settings` sets only those counts, all other old settings are retained.
    """
    old_flat, new_flat = flatten_settings(old_settings), flatten_settings(new_settings)
    changes_only_counts = new_flat and new_flat.keys() <= _SHARD_COUNT_KEYS
    retained = {
        key: value
        for key, value in old_flat.items()
        if key not in new_flat and (changes_only_counts or key in _SHARD_COUNT_KEYS)
    }
    return retained | new_settings


def nest_settings(flat_settings: Json) -> Json:
    """Expand the dotted keys of `flat_settings` to nested objects."""
    nested: Json = {}
    for key, value in flat_settings.items():
        *parents, leaf_key = key.split(".")
        node = nested
        for parent in parents:
            if not isinstance(node := node.setdefault(parent, {}), dict):
                raise InvalidRequest(f"bad [settings]: [{key}] conflicts with a value for [{parent}]")
        node[leaf_key] = value
    return nested


def nest_effective_settings(settings: Json) -> Json:
    """Return `settings` as nested objects, without those that are ignored."""
    flat = flatten_settings(settings)
    return nest_settings({key: value for key, value in flat.items() if not _is_inert_setting(key, value)})


def _is_inert_setting(key: str, value: Any) -> bool:
    """Null selects the default."""
    return value is None or bool(_INERT_SETTINGS.fullmatch(key) or _DEFAULT_SETTINGS.fullmatch(f"{key}={value}"))


def parse_index_settings(settings: Json) -> Settings:
    nested = nest_effective_settings(settings)
    # Converted one by one, because an error about the value of a dictionary does not name its key.
    for name, similarity in nested["similarity"].items() if isinstance(nested.get("similarity"), dict) else ():
        convert_options(similarity, Similarity, f"settings.similarity.{name}")
    return convert_options(nested, Settings, "settings")
