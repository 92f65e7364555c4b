from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Normalization(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NORMALIZATION_UNSPECIFIED: _ClassVar[Normalization]
    NORMALIZATION_MEAN_MAX: _ClassVar[Normalization]
    NORMALIZATION_MIN_MAX: _ClassVar[Normalization]
    NORMALIZATION_Z_SCORE: _ClassVar[Normalization]
    NORMALIZATION_TMM: _ClassVar[Normalization]

class FusionMethod(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FUSION_METHOD_UNSPECIFIED: _ClassVar[FusionMethod]
    FUSION_METHOD_BLEND: _ClassVar[FusionMethod]
    FUSION_METHOD_RRF: _ClassVar[FusionMethod]

class Operator(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OPERATOR_UNSPECIFIED: _ClassVar[Operator]
    OPERATOR_OR: _ClassVar[Operator]
    OPERATOR_AND: _ClassVar[Operator]

class ZeroTermsQuery(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ZERO_TERMS_QUERY_UNSPECIFIED: _ClassVar[ZeroTermsQuery]
    ZERO_TERMS_QUERY_NONE: _ClassVar[ZeroTermsQuery]
    ZERO_TERMS_QUERY_ALL: _ClassVar[ZeroTermsQuery]

class MultiMatchType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MULTI_MATCH_TYPE_UNSPECIFIED: _ClassVar[MultiMatchType]
    MULTI_MATCH_TYPE_BEST_FIELDS: _ClassVar[MultiMatchType]
    MULTI_MATCH_TYPE_MOST_FIELDS: _ClassVar[MultiMatchType]
    MULTI_MATCH_TYPE_CROSS_FIELDS: _ClassVar[MultiMatchType]
    MULTI_MATCH_TYPE_PHRASE: _ClassVar[MultiMatchType]
    MULTI_MATCH_TYPE_BOOL_PREFIX: _ClassVar[MultiMatchType]
    MULTI_MATCH_TYPE_PHRASE_PREFIX: _ClassVar[MultiMatchType]

class ScoreMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCORE_MODE_UNSPECIFIED: _ClassVar[ScoreMode]
    SCORE_MODE_MULTIPLY: _ClassVar[ScoreMode]
    SCORE_MODE_SUM: _ClassVar[ScoreMode]
    SCORE_MODE_AVG: _ClassVar[ScoreMode]
    SCORE_MODE_FIRST: _ClassVar[ScoreMode]
    SCORE_MODE_MAX: _ClassVar[ScoreMode]
    SCORE_MODE_MIN: _ClassVar[ScoreMode]

class BoostMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BOOST_MODE_UNSPECIFIED: _ClassVar[BoostMode]
    BOOST_MODE_MULTIPLY: _ClassVar[BoostMode]
    BOOST_MODE_REPLACE: _ClassVar[BoostMode]
    BOOST_MODE_SUM: _ClassVar[BoostMode]
    BOOST_MODE_AVG: _ClassVar[BoostMode]
    BOOST_MODE_MAX: _ClassVar[BoostMode]
    BOOST_MODE_MIN: _ClassVar[BoostMode]

class Modifier(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MODIFIER_UNSPECIFIED: _ClassVar[Modifier]
    MODIFIER_NONE: _ClassVar[Modifier]
    MODIFIER_LOG: _ClassVar[Modifier]
    MODIFIER_LOG1P: _ClassVar[Modifier]
    MODIFIER_LOG2P: _ClassVar[Modifier]
    MODIFIER_LN: _ClassVar[Modifier]
    MODIFIER_LN1P: _ClassVar[Modifier]
    MODIFIER_LN2P: _ClassVar[Modifier]
    MODIFIER_SQUARE: _ClassVar[Modifier]
    MODIFIER_SQRT: _ClassVar[Modifier]
    MODIFIER_RECIPROCAL: _ClassVar[Modifier]

class Curve(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CURVE_UNSPECIFIED: _ClassVar[Curve]
    CURVE_GAUSS: _ClassVar[Curve]
    CURVE_EXP: _ClassVar[Curve]
    CURVE_LINEAR: _ClassVar[Curve]

class MultiValueMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MULTI_VALUE_MODE_UNSPECIFIED: _ClassVar[MultiValueMode]
    MULTI_VALUE_MODE_MIN: _ClassVar[MultiValueMode]
    MULTI_VALUE_MODE_MAX: _ClassVar[MultiValueMode]
    MULTI_VALUE_MODE_AVG: _ClassVar[MultiValueMode]
    MULTI_VALUE_MODE_SUM: _ClassVar[MultiValueMode]

class ScriptLanguage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCRIPT_LANGUAGE_UNSPECIFIED: _ClassVar[ScriptLanguage]
    SCRIPT_LANGUAGE_PAINLESS: _ClassVar[ScriptLanguage]
    SCRIPT_LANGUAGE_KNN: _ClassVar[ScriptLanguage]

class NestedScoreMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NESTED_SCORE_MODE_UNSPECIFIED: _ClassVar[NestedScoreMode]
    NESTED_SCORE_MODE_AVG: _ClassVar[NestedScoreMode]
    NESTED_SCORE_MODE_SUM: _ClassVar[NestedScoreMode]
    NESTED_SCORE_MODE_MAX: _ClassVar[NestedScoreMode]
    NESTED_SCORE_MODE_MIN: _ClassVar[NestedScoreMode]
    NESTED_SCORE_MODE_NONE: _ClassVar[NestedScoreMode]

class SuggestMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SUGGEST_MODE_UNSPECIFIED: _ClassVar[SuggestMode]
    SUGGEST_MODE_MISSING: _ClassVar[SuggestMode]
    SUGGEST_MODE_POPULAR: _ClassVar[SuggestMode]
    SUGGEST_MODE_ALWAYS: _ClassVar[SuggestMode]

class SuggestSort(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SUGGEST_SORT_UNSPECIFIED: _ClassVar[SuggestSort]
    SUGGEST_SORT_SCORE: _ClassVar[SuggestSort]
    SUGGEST_SORT_FREQUENCY: _ClassVar[SuggestSort]

class SmoothingModel(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SMOOTHING_MODEL_UNSPECIFIED: _ClassVar[SmoothingModel]
    SMOOTHING_MODEL_STUPID_BACKOFF: _ClassVar[SmoothingModel]
    SMOOTHING_MODEL_LAPLACE: _ClassVar[SmoothingModel]
    SMOOTHING_MODEL_LINEAR: _ClassVar[SmoothingModel]

class SearchType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SEARCH_TYPE_UNSPECIFIED: _ClassVar[SearchType]
    SEARCH_TYPE_DFS_QUERY_THEN_FETCH: _ClassVar[SearchType]
    SEARCH_TYPE_QUERY_THEN_FETCH: _ClassVar[SearchType]

class Order(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ORDER_UNSPECIFIED: _ClassVar[Order]
    ORDER_ASC: _ClassVar[Order]
    ORDER_DESC: _ClassVar[Order]

class OrderBy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ORDER_BY_UNSPECIFIED: _ClassVar[OrderBy]
    ORDER_BY_COUNT: _ClassVar[OrderBy]
    ORDER_BY_KEY: _ClassVar[OrderBy]

class Statistic(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STATISTIC_UNSPECIFIED: _ClassVar[Statistic]
    STATISTIC_MIN: _ClassVar[Statistic]
    STATISTIC_MAX: _ClassVar[Statistic]
    STATISTIC_AVG: _ClassVar[Statistic]
    STATISTIC_SUM: _ClassVar[Statistic]
    STATISTIC_VALUE_COUNT: _ClassVar[Statistic]

class Derivation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DERIVATION_UNSPECIFIED: _ClassVar[Derivation]
    DERIVATION_VALUE: _ClassVar[Derivation]
    DERIVATION_FORMULA: _ClassVar[Derivation]
    DERIVATION_SUM: _ClassVar[Derivation]
    DERIVATION_PRODUCT: _ClassVar[Derivation]
    DERIVATION_MAX: _ClassVar[Derivation]
    DERIVATION_MIN: _ClassVar[Derivation]

class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ACTION_UNSPECIFIED: _ClassVar[Action]
    ACTION_INDEX: _ClassVar[Action]
    ACTION_CREATE: _ClassVar[Action]
    ACTION_UPDATE: _ClassVar[Action]
    ACTION_UPDATE_OR_CREATE: _ClassVar[Action]
    ACTION_DELETE: _ClassVar[Action]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_CREATED: _ClassVar[Outcome]
    OUTCOME_UPDATED: _ClassVar[Outcome]
    OUTCOME_UNCHANGED: _ClassVar[Outcome]
    OUTCOME_DELETED: _ClassVar[Outcome]
    OUTCOME_NOT_FOUND: _ClassVar[Outcome]

class LogRecordKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LOG_RECORD_KIND_UNSPECIFIED: _ClassVar[LogRecordKind]
    LOG_RECORD_KIND_ALL: _ClassVar[LogRecordKind]
    LOG_RECORD_KIND_QUERIES: _ClassVar[LogRecordKind]
    LOG_RECORD_KIND_EVENTS: _ClassVar[LogRecordKind]

class SuggestionSource(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SUGGESTION_SOURCE_UNSPECIFIED: _ClassVar[SuggestionSource]
    SUGGESTION_SOURCE_LOG: _ClassVar[SuggestionSource]
    SUGGESTION_SOURCE_CATALOGUE: _ClassVar[SuggestionSource]

class ExperimentMethod(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EXPERIMENT_METHOD_UNSPECIFIED: _ClassVar[ExperimentMethod]
    EXPERIMENT_METHOD_INTERLEAVE: _ClassVar[ExperimentMethod]
    EXPERIMENT_METHOD_SPLIT: _ClassVar[ExperimentMethod]

class Dynamic(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DYNAMIC_UNSPECIFIED: _ClassVar[Dynamic]
    DYNAMIC_TRUE: _ClassVar[Dynamic]
    DYNAMIC_FALSE: _ClassVar[Dynamic]
    DYNAMIC_STRICT: _ClassVar[Dynamic]

class FieldType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FIELD_TYPE_UNSPECIFIED: _ClassVar[FieldType]
    FIELD_TYPE_TEXT: _ClassVar[FieldType]
    FIELD_TYPE_KEYWORD: _ClassVar[FieldType]
    FIELD_TYPE_LONG: _ClassVar[FieldType]
    FIELD_TYPE_INTEGER: _ClassVar[FieldType]
    FIELD_TYPE_SHORT: _ClassVar[FieldType]
    FIELD_TYPE_BYTE: _ClassVar[FieldType]
    FIELD_TYPE_DOUBLE: _ClassVar[FieldType]
    FIELD_TYPE_FLOAT: _ClassVar[FieldType]
    FIELD_TYPE_BOOLEAN: _ClassVar[FieldType]
    FIELD_TYPE_DATE: _ClassVar[FieldType]
    FIELD_TYPE_GEO_POINT: _ClassVar[FieldType]
    FIELD_TYPE_OBJECT: _ClassVar[FieldType]
    FIELD_TYPE_HALF_FLOAT: _ClassVar[FieldType]
    FIELD_TYPE_SCALED_FLOAT: _ClassVar[FieldType]
    FIELD_TYPE_NESTED: _ClassVar[FieldType]
    FIELD_TYPE_COMPLETION: _ClassVar[FieldType]
    FIELD_TYPE_KNN_VECTOR: _ClassVar[FieldType]

class AliasActionType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ALIAS_ACTION_TYPE_UNSPECIFIED: _ClassVar[AliasActionType]
    ALIAS_ACTION_TYPE_ADD: _ClassVar[AliasActionType]
    ALIAS_ACTION_TYPE_REMOVE: _ClassVar[AliasActionType]
    ALIAS_ACTION_TYPE_REMOVE_INDEX: _ClassVar[AliasActionType]
NORMALIZATION_UNSPECIFIED: Normalization
NORMALIZATION_MEAN_MAX: Normalization
NORMALIZATION_MIN_MAX: Normalization
NORMALIZATION_Z_SCORE: Normalization
NORMALIZATION_TMM: Normalization
FUSION_METHOD_UNSPECIFIED: FusionMethod
FUSION_METHOD_BLEND: FusionMethod
FUSION_METHOD_RRF: FusionMethod
OPERATOR_UNSPECIFIED: Operator
OPERATOR_OR: Operator
OPERATOR_AND: Operator
ZERO_TERMS_QUERY_UNSPECIFIED: ZeroTermsQuery
ZERO_TERMS_QUERY_NONE: ZeroTermsQuery
ZERO_TERMS_QUERY_ALL: ZeroTermsQuery
MULTI_MATCH_TYPE_UNSPECIFIED: MultiMatchType
MULTI_MATCH_TYPE_BEST_FIELDS: MultiMatchType
MULTI_MATCH_TYPE_MOST_FIELDS: MultiMatchType
MULTI_MATCH_TYPE_CROSS_FIELDS: MultiMatchType
MULTI_MATCH_TYPE_PHRASE: MultiMatchType
MULTI_MATCH_TYPE_BOOL_PREFIX: MultiMatchType
MULTI_MATCH_TYPE_PHRASE_PREFIX: MultiMatchType
SCORE_MODE_UNSPECIFIED: ScoreMode
SCORE_MODE_MULTIPLY: ScoreMode
SCORE_MODE_SUM: ScoreMode
SCORE_MODE_AVG: ScoreMode
SCORE_MODE_FIRST: ScoreMode
SCORE_MODE_MAX: ScoreMode
SCORE_MODE_MIN: ScoreMode
BOOST_MODE_UNSPECIFIED: BoostMode
BOOST_MODE_MULTIPLY: BoostMode
BOOST_MODE_REPLACE: BoostMode
BOOST_MODE_SUM: BoostMode
BOOST_MODE_AVG: BoostMode
BOOST_MODE_MAX: BoostMode
BOOST_MODE_MIN: BoostMode
MODIFIER_UNSPECIFIED: Modifier
MODIFIER_NONE: Modifier
MODIFIER_LOG: Modifier
MODIFIER_LOG1P: Modifier
MODIFIER_LOG2P: Modifier
MODIFIER_LN: Modifier
MODIFIER_LN1P: Modifier
MODIFIER_LN2P: Modifier
MODIFIER_SQUARE: Modifier
MODIFIER_SQRT: Modifier
MODIFIER_RECIPROCAL: Modifier
CURVE_UNSPECIFIED: Curve
CURVE_GAUSS: Curve
CURVE_EXP: Curve
CURVE_LINEAR: Curve
MULTI_VALUE_MODE_UNSPECIFIED: MultiValueMode
MULTI_VALUE_MODE_MIN: MultiValueMode
MULTI_VALUE_MODE_MAX: MultiValueMode
MULTI_VALUE_MODE_AVG: MultiValueMode
MULTI_VALUE_MODE_SUM: MultiValueMode
SCRIPT_LANGUAGE_UNSPECIFIED: ScriptLanguage
SCRIPT_LANGUAGE_PAINLESS: ScriptLanguage
SCRIPT_LANGUAGE_KNN: ScriptLanguage
NESTED_SCORE_MODE_UNSPECIFIED: NestedScoreMode
NESTED_SCORE_MODE_AVG: NestedScoreMode
NESTED_SCORE_MODE_SUM: NestedScoreMode
NESTED_SCORE_MODE_MAX: NestedScoreMode
NESTED_SCORE_MODE_MIN: NestedScoreMode
NESTED_SCORE_MODE_NONE: NestedScoreMode
SUGGEST_MODE_UNSPECIFIED: SuggestMode
SUGGEST_MODE_MISSING: SuggestMode
SUGGEST_MODE_POPULAR: SuggestMode
SUGGEST_MODE_ALWAYS: SuggestMode
SUGGEST_SORT_UNSPECIFIED: SuggestSort
SUGGEST_SORT_SCORE: SuggestSort
SUGGEST_SORT_FREQUENCY: SuggestSort
SMOOTHING_MODEL_UNSPECIFIED: SmoothingModel
SMOOTHING_MODEL_STUPID_BACKOFF: SmoothingModel
SMOOTHING_MODEL_LAPLACE: SmoothingModel
SMOOTHING_MODEL_LINEAR: SmoothingModel
SEARCH_TYPE_UNSPECIFIED: SearchType
SEARCH_TYPE_DFS_QUERY_THEN_FETCH: SearchType
SEARCH_TYPE_QUERY_THEN_FETCH: SearchType
ORDER_UNSPECIFIED: Order
ORDER_ASC: Order
ORDER_DESC: Order
ORDER_BY_UNSPECIFIED: OrderBy
ORDER_BY_COUNT: OrderBy
ORDER_BY_KEY: OrderBy
STATISTIC_UNSPECIFIED: Statistic
STATISTIC_MIN: Statistic
STATISTIC_MAX: Statistic
STATISTIC_AVG: Statistic
STATISTIC_SUM: Statistic
STATISTIC_VALUE_COUNT: Statistic
DERIVATION_UNSPECIFIED: Derivation
DERIVATION_VALUE: Derivation
DERIVATION_FORMULA: Derivation
DERIVATION_SUM: Derivation
DERIVATION_PRODUCT: Derivation
DERIVATION_MAX: Derivation
DERIVATION_MIN: Derivation
ACTION_UNSPECIFIED: Action
ACTION_INDEX: Action
ACTION_CREATE: Action
ACTION_UPDATE: Action
ACTION_UPDATE_OR_CREATE: Action
ACTION_DELETE: Action
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_CREATED: Outcome
OUTCOME_UPDATED: Outcome
OUTCOME_UNCHANGED: Outcome
OUTCOME_DELETED: Outcome
OUTCOME_NOT_FOUND: Outcome
LOG_RECORD_KIND_UNSPECIFIED: LogRecordKind
LOG_RECORD_KIND_ALL: LogRecordKind
LOG_RECORD_KIND_QUERIES: LogRecordKind
LOG_RECORD_KIND_EVENTS: LogRecordKind
SUGGESTION_SOURCE_UNSPECIFIED: SuggestionSource
SUGGESTION_SOURCE_LOG: SuggestionSource
SUGGESTION_SOURCE_CATALOGUE: SuggestionSource
EXPERIMENT_METHOD_UNSPECIFIED: ExperimentMethod
EXPERIMENT_METHOD_INTERLEAVE: ExperimentMethod
EXPERIMENT_METHOD_SPLIT: ExperimentMethod
DYNAMIC_UNSPECIFIED: Dynamic
DYNAMIC_TRUE: Dynamic
DYNAMIC_FALSE: Dynamic
DYNAMIC_STRICT: Dynamic
FIELD_TYPE_UNSPECIFIED: FieldType
FIELD_TYPE_TEXT: FieldType
FIELD_TYPE_KEYWORD: FieldType
FIELD_TYPE_LONG: FieldType
FIELD_TYPE_INTEGER: FieldType
FIELD_TYPE_SHORT: FieldType
FIELD_TYPE_BYTE: FieldType
FIELD_TYPE_DOUBLE: FieldType
FIELD_TYPE_FLOAT: FieldType
FIELD_TYPE_BOOLEAN: FieldType
FIELD_TYPE_DATE: FieldType
FIELD_TYPE_GEO_POINT: FieldType
FIELD_TYPE_OBJECT: FieldType
FIELD_TYPE_HALF_FLOAT: FieldType
FIELD_TYPE_SCALED_FLOAT: FieldType
FIELD_TYPE_NESTED: FieldType
FIELD_TYPE_COMPLETION: FieldType
FIELD_TYPE_KNN_VECTOR: FieldType
ALIAS_ACTION_TYPE_UNSPECIFIED: AliasActionType
ALIAS_ACTION_TYPE_ADD: AliasActionType
ALIAS_ACTION_TYPE_REMOVE: AliasActionType
ALIAS_ACTION_TYPE_REMOVE_INDEX: AliasActionType

class Value(_message.Message):
    __slots__ = ("string_value", "int_value", "double_value", "bool_value", "list_value", "object_value", "point_value", "unsigned_value")
    STRING_VALUE_FIELD_NUMBER: _ClassVar[int]
    INT_VALUE_FIELD_NUMBER: _ClassVar[int]
    DOUBLE_VALUE_FIELD_NUMBER: _ClassVar[int]
    BOOL_VALUE_FIELD_NUMBER: _ClassVar[int]
    LIST_VALUE_FIELD_NUMBER: _ClassVar[int]
    OBJECT_VALUE_FIELD_NUMBER: _ClassVar[int]
    POINT_VALUE_FIELD_NUMBER: _ClassVar[int]
    UNSIGNED_VALUE_FIELD_NUMBER: _ClassVar[int]
    string_value: str
    int_value: int
    double_value: float
    bool_value: bool
    list_value: ListValue
    object_value: ObjectValue
    point_value: GeoPoint
    unsigned_value: int
    def __init__(self, string_value: _Optional[str] = ..., int_value: _Optional[int] = ..., double_value: _Optional[float] = ..., bool_value: _Optional[bool] = ..., list_value: _Optional[_Union[ListValue, _Mapping]] = ..., object_value: _Optional[_Union[ObjectValue, _Mapping]] = ..., point_value: _Optional[_Union[GeoPoint, _Mapping]] = ..., unsigned_value: _Optional[int] = ...) -> None: ...

class ListValue(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedCompositeFieldContainer[Value]
    def __init__(self, values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ...) -> None: ...

class ObjectValue(_message.Message):
    __slots__ = ("fields",)
    class FieldsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    fields: _containers.MessageMap[str, Value]
    def __init__(self, fields: _Optional[_Mapping[str, Value]] = ...) -> None: ...

class GeoPoint(_message.Message):
    __slots__ = ("lat", "lon")
    LAT_FIELD_NUMBER: _ClassVar[int]
    LON_FIELD_NUMBER: _ClassVar[int]
    lat: float
    lon: float
    def __init__(self, lat: _Optional[float] = ..., lon: _Optional[float] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("reason", "message", "metadata")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Query(_message.Message):
    __slots__ = ("hybrid", "function_score", "script_score", "bool", "dis_max", "boosting", "constant_score", "match_all", "match_none", "match", "match_phrase", "match_bool_prefix", "multi_match", "more_like_this", "term", "terms", "ids", "range", "exists", "prefix", "wildcard", "geo_distance", "match_phrase_prefix", "simple_query_string", "knn", "nested")
    HYBRID_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_SCORE_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_SCORE_FIELD_NUMBER: _ClassVar[int]
    BOOL_FIELD_NUMBER: _ClassVar[int]
    DIS_MAX_FIELD_NUMBER: _ClassVar[int]
    BOOSTING_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_SCORE_FIELD_NUMBER: _ClassVar[int]
    MATCH_ALL_FIELD_NUMBER: _ClassVar[int]
    MATCH_NONE_FIELD_NUMBER: _ClassVar[int]
    MATCH_FIELD_NUMBER: _ClassVar[int]
    MATCH_PHRASE_FIELD_NUMBER: _ClassVar[int]
    MATCH_BOOL_PREFIX_FIELD_NUMBER: _ClassVar[int]
    MULTI_MATCH_FIELD_NUMBER: _ClassVar[int]
    MORE_LIKE_THIS_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    EXISTS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    WILDCARD_FIELD_NUMBER: _ClassVar[int]
    GEO_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    MATCH_PHRASE_PREFIX_FIELD_NUMBER: _ClassVar[int]
    SIMPLE_QUERY_STRING_FIELD_NUMBER: _ClassVar[int]
    KNN_FIELD_NUMBER: _ClassVar[int]
    NESTED_FIELD_NUMBER: _ClassVar[int]
    hybrid: Hybrid
    function_score: FunctionScore
    script_score: ScriptScore
    bool: Bool
    dis_max: DisMax
    boosting: Boosting
    constant_score: ConstantScore
    match_all: MatchAll
    match_none: MatchNone
    match: Match
    match_phrase: MatchPhrase
    match_bool_prefix: MatchBoolPrefix
    multi_match: MultiMatch
    more_like_this: MoreLikeThis
    term: Term
    terms: Terms
    ids: Ids
    range: Range
    exists: Exists
    prefix: Prefix
    wildcard: Wildcard
    geo_distance: GeoDistance
    match_phrase_prefix: MatchPhrasePrefix
    simple_query_string: SimpleQueryString
    knn: Knn
    nested: Nested
    def __init__(self, hybrid: _Optional[_Union[Hybrid, _Mapping]] = ..., function_score: _Optional[_Union[FunctionScore, _Mapping]] = ..., script_score: _Optional[_Union[ScriptScore, _Mapping]] = ..., bool: _Optional[_Union[Bool, _Mapping]] = ..., dis_max: _Optional[_Union[DisMax, _Mapping]] = ..., boosting: _Optional[_Union[Boosting, _Mapping]] = ..., constant_score: _Optional[_Union[ConstantScore, _Mapping]] = ..., match_all: _Optional[_Union[MatchAll, _Mapping]] = ..., match_none: _Optional[_Union[MatchNone, _Mapping]] = ..., match: _Optional[_Union[Match, _Mapping]] = ..., match_phrase: _Optional[_Union[MatchPhrase, _Mapping]] = ..., match_bool_prefix: _Optional[_Union[MatchBoolPrefix, _Mapping]] = ..., multi_match: _Optional[_Union[MultiMatch, _Mapping]] = ..., more_like_this: _Optional[_Union[MoreLikeThis, _Mapping]] = ..., term: _Optional[_Union[Term, _Mapping]] = ..., terms: _Optional[_Union[Terms, _Mapping]] = ..., ids: _Optional[_Union[Ids, _Mapping]] = ..., range: _Optional[_Union[Range, _Mapping]] = ..., exists: _Optional[_Union[Exists, _Mapping]] = ..., prefix: _Optional[_Union[Prefix, _Mapping]] = ..., wildcard: _Optional[_Union[Wildcard, _Mapping]] = ..., geo_distance: _Optional[_Union[GeoDistance, _Mapping]] = ..., match_phrase_prefix: _Optional[_Union[MatchPhrasePrefix, _Mapping]] = ..., simple_query_string: _Optional[_Union[SimpleQueryString, _Mapping]] = ..., knn: _Optional[_Union[Knn, _Mapping]] = ..., nested: _Optional[_Union[Nested, _Mapping]] = ...) -> None: ...

class Hybrid(_message.Message):
    __slots__ = ("alpha", "fields", "operator", "minimum_should_match", "k1", "b", "depth", "min_lexical", "min_similarity", "min_relevance", "exponent", "normalization", "method", "typos", "prefix", "rerank", "signals", "signal_weights", "constraints", "price_field", "negation", "partial_codes", "exact", "feedback", "static_encoder", "text", "vector", "like", "lexical", "filter", "boost")
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_SHOULD_MATCH_FIELD_NUMBER: _ClassVar[int]
    K1_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    MIN_LEXICAL_FIELD_NUMBER: _ClassVar[int]
    MIN_SIMILARITY_FIELD_NUMBER: _ClassVar[int]
    MIN_RELEVANCE_FIELD_NUMBER: _ClassVar[int]
    EXPONENT_FIELD_NUMBER: _ClassVar[int]
    NORMALIZATION_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    TYPOS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    RERANK_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_FIELD_NUMBER: _ClassVar[int]
    NEGATION_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_CODES_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    STATIC_ENCODER_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    LIKE_FIELD_NUMBER: _ClassVar[int]
    LEXICAL_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    fields: _containers.RepeatedScalarFieldContainer[str]
    operator: Operator
    minimum_should_match: str
    k1: float
    b: float
    depth: int
    min_lexical: float
    min_similarity: float
    min_relevance: float
    exponent: float
    normalization: Normalization
    method: FusionMethod
    typos: bool
    prefix: bool
    rerank: Rerank
    signals: bool
    signal_weights: SignalWeights
    constraints: bool
    price_field: str
    negation: bool
    partial_codes: bool
    exact: bool
    feedback: float
    static_encoder: bool
    text: str
    vector: _containers.RepeatedScalarFieldContainer[float]
    like: str
    lexical: Query
    filter: _containers.RepeatedCompositeFieldContainer[Query]
    boost: float
    def __init__(self, alpha: _Optional[float] = ..., fields: _Optional[_Iterable[str]] = ..., operator: _Optional[_Union[Operator, str]] = ..., minimum_should_match: _Optional[str] = ..., k1: _Optional[float] = ..., b: _Optional[float] = ..., depth: _Optional[int] = ..., min_lexical: _Optional[float] = ..., min_similarity: _Optional[float] = ..., min_relevance: _Optional[float] = ..., exponent: _Optional[float] = ..., normalization: _Optional[_Union[Normalization, str]] = ..., method: _Optional[_Union[FusionMethod, str]] = ..., typos: _Optional[bool] = ..., prefix: _Optional[bool] = ..., rerank: _Optional[_Union[Rerank, _Mapping]] = ..., signals: _Optional[bool] = ..., signal_weights: _Optional[_Union[SignalWeights, _Mapping]] = ..., constraints: _Optional[bool] = ..., price_field: _Optional[str] = ..., negation: _Optional[bool] = ..., partial_codes: _Optional[bool] = ..., exact: _Optional[bool] = ..., feedback: _Optional[float] = ..., static_encoder: _Optional[bool] = ..., text: _Optional[str] = ..., vector: _Optional[_Iterable[float]] = ..., like: _Optional[str] = ..., lexical: _Optional[_Union[Query, _Mapping]] = ..., filter: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., boost: _Optional[float] = ...) -> None: ...

class HybridSettings(_message.Message):
    __slots__ = ("alpha", "fields", "operator", "minimum_should_match", "k1", "b", "depth", "min_lexical", "min_similarity", "min_relevance", "exponent", "normalization", "method", "typos", "prefix", "rerank", "signals", "signal_weights", "constraints", "price_field", "negation", "partial_codes", "exact", "feedback", "static_encoder")
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_SHOULD_MATCH_FIELD_NUMBER: _ClassVar[int]
    K1_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    MIN_LEXICAL_FIELD_NUMBER: _ClassVar[int]
    MIN_SIMILARITY_FIELD_NUMBER: _ClassVar[int]
    MIN_RELEVANCE_FIELD_NUMBER: _ClassVar[int]
    EXPONENT_FIELD_NUMBER: _ClassVar[int]
    NORMALIZATION_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    TYPOS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    RERANK_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_FIELD_NUMBER: _ClassVar[int]
    NEGATION_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_CODES_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    STATIC_ENCODER_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    fields: _containers.RepeatedScalarFieldContainer[str]
    operator: Operator
    minimum_should_match: str
    k1: float
    b: float
    depth: int
    min_lexical: float
    min_similarity: float
    min_relevance: float
    exponent: float
    normalization: Normalization
    method: FusionMethod
    typos: bool
    prefix: bool
    rerank: Rerank
    signals: bool
    signal_weights: SignalWeights
    constraints: bool
    price_field: str
    negation: bool
    partial_codes: bool
    exact: bool
    feedback: float
    static_encoder: bool
    def __init__(self, alpha: _Optional[float] = ..., fields: _Optional[_Iterable[str]] = ..., operator: _Optional[_Union[Operator, str]] = ..., minimum_should_match: _Optional[str] = ..., k1: _Optional[float] = ..., b: _Optional[float] = ..., depth: _Optional[int] = ..., min_lexical: _Optional[float] = ..., min_similarity: _Optional[float] = ..., min_relevance: _Optional[float] = ..., exponent: _Optional[float] = ..., normalization: _Optional[_Union[Normalization, str]] = ..., method: _Optional[_Union[FusionMethod, str]] = ..., typos: _Optional[bool] = ..., prefix: _Optional[bool] = ..., rerank: _Optional[_Union[Rerank, _Mapping]] = ..., signals: _Optional[bool] = ..., signal_weights: _Optional[_Union[SignalWeights, _Mapping]] = ..., constraints: _Optional[bool] = ..., price_field: _Optional[str] = ..., negation: _Optional[bool] = ..., partial_codes: _Optional[bool] = ..., exact: _Optional[bool] = ..., feedback: _Optional[float] = ..., static_encoder: _Optional[bool] = ...) -> None: ...

class SignalWeights(_message.Message):
    __slots__ = ("trigrams", "typed_form", "word_order", "title_coverage", "exact_title", "exact_code", "accessory", "title_start")
    TRIGRAMS_FIELD_NUMBER: _ClassVar[int]
    TYPED_FORM_FIELD_NUMBER: _ClassVar[int]
    WORD_ORDER_FIELD_NUMBER: _ClassVar[int]
    TITLE_COVERAGE_FIELD_NUMBER: _ClassVar[int]
    EXACT_TITLE_FIELD_NUMBER: _ClassVar[int]
    EXACT_CODE_FIELD_NUMBER: _ClassVar[int]
    ACCESSORY_FIELD_NUMBER: _ClassVar[int]
    TITLE_START_FIELD_NUMBER: _ClassVar[int]
    trigrams: float
    typed_form: float
    word_order: float
    title_coverage: float
    exact_title: float
    exact_code: float
    accessory: float
    title_start: float
    def __init__(self, trigrams: _Optional[float] = ..., typed_form: _Optional[float] = ..., word_order: _Optional[float] = ..., title_coverage: _Optional[float] = ..., exact_title: _Optional[float] = ..., exact_code: _Optional[float] = ..., accessory: _Optional[float] = ..., title_start: _Optional[float] = ...) -> None: ...

class Rerank(_message.Message):
    __slots__ = ("model", "window")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    model: str
    window: int
    def __init__(self, model: _Optional[str] = ..., window: _Optional[int] = ...) -> None: ...

class MatchAll(_message.Message):
    __slots__ = ("boost",)
    BOOST_FIELD_NUMBER: _ClassVar[int]
    boost: float
    def __init__(self, boost: _Optional[float] = ...) -> None: ...

class MatchNone(_message.Message):
    __slots__ = ("boost",)
    BOOST_FIELD_NUMBER: _ClassVar[int]
    boost: float
    def __init__(self, boost: _Optional[float] = ...) -> None: ...

class Match(_message.Message):
    __slots__ = ("field", "query", "boost", "analyzer", "zero_terms_query", "operator", "minimum_should_match", "fuzziness", "prefix_length", "max_expansions", "fuzzy_transpositions", "lenient", "auto_generate_synonyms_phrase_query")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    ZERO_TERMS_QUERY_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_SHOULD_MATCH_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_EXPANSIONS_FIELD_NUMBER: _ClassVar[int]
    FUZZY_TRANSPOSITIONS_FIELD_NUMBER: _ClassVar[int]
    LENIENT_FIELD_NUMBER: _ClassVar[int]
    AUTO_GENERATE_SYNONYMS_PHRASE_QUERY_FIELD_NUMBER: _ClassVar[int]
    field: str
    query: str
    boost: float
    analyzer: str
    zero_terms_query: ZeroTermsQuery
    operator: Operator
    minimum_should_match: str
    fuzziness: str
    prefix_length: int
    max_expansions: int
    fuzzy_transpositions: bool
    lenient: bool
    auto_generate_synonyms_phrase_query: bool
    def __init__(self, field: _Optional[str] = ..., query: _Optional[str] = ..., boost: _Optional[float] = ..., analyzer: _Optional[str] = ..., zero_terms_query: _Optional[_Union[ZeroTermsQuery, str]] = ..., operator: _Optional[_Union[Operator, str]] = ..., minimum_should_match: _Optional[str] = ..., fuzziness: _Optional[str] = ..., prefix_length: _Optional[int] = ..., max_expansions: _Optional[int] = ..., fuzzy_transpositions: _Optional[bool] = ..., lenient: _Optional[bool] = ..., auto_generate_synonyms_phrase_query: _Optional[bool] = ...) -> None: ...

class MatchPhrase(_message.Message):
    __slots__ = ("field", "query", "boost", "analyzer", "zero_terms_query", "slop")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    ZERO_TERMS_QUERY_FIELD_NUMBER: _ClassVar[int]
    SLOP_FIELD_NUMBER: _ClassVar[int]
    field: str
    query: str
    boost: float
    analyzer: str
    zero_terms_query: ZeroTermsQuery
    slop: int
    def __init__(self, field: _Optional[str] = ..., query: _Optional[str] = ..., boost: _Optional[float] = ..., analyzer: _Optional[str] = ..., zero_terms_query: _Optional[_Union[ZeroTermsQuery, str]] = ..., slop: _Optional[int] = ...) -> None: ...

class MatchPhrasePrefix(_message.Message):
    __slots__ = ("field", "query", "boost", "analyzer", "zero_terms_query", "slop", "max_expansions")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    ZERO_TERMS_QUERY_FIELD_NUMBER: _ClassVar[int]
    SLOP_FIELD_NUMBER: _ClassVar[int]
    MAX_EXPANSIONS_FIELD_NUMBER: _ClassVar[int]
    field: str
    query: str
    boost: float
    analyzer: str
    zero_terms_query: ZeroTermsQuery
    slop: int
    max_expansions: int
    def __init__(self, field: _Optional[str] = ..., query: _Optional[str] = ..., boost: _Optional[float] = ..., analyzer: _Optional[str] = ..., zero_terms_query: _Optional[_Union[ZeroTermsQuery, str]] = ..., slop: _Optional[int] = ..., max_expansions: _Optional[int] = ...) -> None: ...

class MatchBoolPrefix(_message.Message):
    __slots__ = ("field", "query", "boost", "analyzer", "zero_terms_query", "operator", "minimum_should_match", "fuzziness", "prefix_length", "max_expansions", "fuzzy_transpositions", "lenient")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    ZERO_TERMS_QUERY_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_SHOULD_MATCH_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_EXPANSIONS_FIELD_NUMBER: _ClassVar[int]
    FUZZY_TRANSPOSITIONS_FIELD_NUMBER: _ClassVar[int]
    LENIENT_FIELD_NUMBER: _ClassVar[int]
    field: str
    query: str
    boost: float
    analyzer: str
    zero_terms_query: ZeroTermsQuery
    operator: Operator
    minimum_should_match: str
    fuzziness: str
    prefix_length: int
    max_expansions: int
    fuzzy_transpositions: bool
    lenient: bool
    def __init__(self, field: _Optional[str] = ..., query: _Optional[str] = ..., boost: _Optional[float] = ..., analyzer: _Optional[str] = ..., zero_terms_query: _Optional[_Union[ZeroTermsQuery, str]] = ..., operator: _Optional[_Union[Operator, str]] = ..., minimum_should_match: _Optional[str] = ..., fuzziness: _Optional[str] = ..., prefix_length: _Optional[int] = ..., max_expansions: _Optional[int] = ..., fuzzy_transpositions: _Optional[bool] = ..., lenient: _Optional[bool] = ...) -> None: ...

class MultiMatch(_message.Message):
    __slots__ = ("fields", "query", "boost", "analyzer", "zero_terms_query", "operator", "minimum_should_match", "fuzziness", "prefix_length", "max_expansions", "fuzzy_transpositions", "lenient", "slop", "type", "tie_breaker", "auto_generate_synonyms_phrase_query")
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    ZERO_TERMS_QUERY_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_SHOULD_MATCH_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_EXPANSIONS_FIELD_NUMBER: _ClassVar[int]
    FUZZY_TRANSPOSITIONS_FIELD_NUMBER: _ClassVar[int]
    LENIENT_FIELD_NUMBER: _ClassVar[int]
    SLOP_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TIE_BREAKER_FIELD_NUMBER: _ClassVar[int]
    AUTO_GENERATE_SYNONYMS_PHRASE_QUERY_FIELD_NUMBER: _ClassVar[int]
    fields: _containers.RepeatedScalarFieldContainer[str]
    query: str
    boost: float
    analyzer: str
    zero_terms_query: ZeroTermsQuery
    operator: Operator
    minimum_should_match: str
    fuzziness: str
    prefix_length: int
    max_expansions: int
    fuzzy_transpositions: bool
    lenient: bool
    slop: int
    type: MultiMatchType
    tie_breaker: float
    auto_generate_synonyms_phrase_query: bool
    def __init__(self, fields: _Optional[_Iterable[str]] = ..., query: _Optional[str] = ..., boost: _Optional[float] = ..., analyzer: _Optional[str] = ..., zero_terms_query: _Optional[_Union[ZeroTermsQuery, str]] = ..., operator: _Optional[_Union[Operator, str]] = ..., minimum_should_match: _Optional[str] = ..., fuzziness: _Optional[str] = ..., prefix_length: _Optional[int] = ..., max_expansions: _Optional[int] = ..., fuzzy_transpositions: _Optional[bool] = ..., lenient: _Optional[bool] = ..., slop: _Optional[int] = ..., type: _Optional[_Union[MultiMatchType, str]] = ..., tie_breaker: _Optional[float] = ..., auto_generate_synonyms_phrase_query: _Optional[bool] = ...) -> None: ...

class SimpleQueryString(_message.Message):
    __slots__ = ("query", "fields", "boost", "default_operator", "flags", "analyzer", "analyze_wildcard", "quote_field_suffix", "minimum_should_match", "lenient", "fuzzy_prefix_length", "fuzzy_max_expansions", "fuzzy_transpositions", "auto_generate_synonyms_phrase_query")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_OPERATOR_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    ANALYZE_WILDCARD_FIELD_NUMBER: _ClassVar[int]
    QUOTE_FIELD_SUFFIX_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_SHOULD_MATCH_FIELD_NUMBER: _ClassVar[int]
    LENIENT_FIELD_NUMBER: _ClassVar[int]
    FUZZY_PREFIX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    FUZZY_MAX_EXPANSIONS_FIELD_NUMBER: _ClassVar[int]
    FUZZY_TRANSPOSITIONS_FIELD_NUMBER: _ClassVar[int]
    AUTO_GENERATE_SYNONYMS_PHRASE_QUERY_FIELD_NUMBER: _ClassVar[int]
    query: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    boost: float
    default_operator: Operator
    flags: str
    analyzer: str
    analyze_wildcard: bool
    quote_field_suffix: str
    minimum_should_match: str
    lenient: bool
    fuzzy_prefix_length: int
    fuzzy_max_expansions: int
    fuzzy_transpositions: bool
    auto_generate_synonyms_phrase_query: bool
    def __init__(self, query: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ..., boost: _Optional[float] = ..., default_operator: _Optional[_Union[Operator, str]] = ..., flags: _Optional[str] = ..., analyzer: _Optional[str] = ..., analyze_wildcard: _Optional[bool] = ..., quote_field_suffix: _Optional[str] = ..., minimum_should_match: _Optional[str] = ..., lenient: _Optional[bool] = ..., fuzzy_prefix_length: _Optional[int] = ..., fuzzy_max_expansions: _Optional[int] = ..., fuzzy_transpositions: _Optional[bool] = ..., auto_generate_synonyms_phrase_query: _Optional[bool] = ...) -> None: ...

class Knn(_message.Message):
    __slots__ = ("field", "vector", "k", "num_candidates", "filter", "boost")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    NUM_CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    field: str
    vector: _containers.RepeatedScalarFieldContainer[float]
    k: int
    num_candidates: int
    filter: _containers.RepeatedCompositeFieldContainer[Query]
    boost: float
    def __init__(self, field: _Optional[str] = ..., vector: _Optional[_Iterable[float]] = ..., k: _Optional[int] = ..., num_candidates: _Optional[int] = ..., filter: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., boost: _Optional[float] = ...) -> None: ...

class MoreLikeThis(_message.Message):
    __slots__ = ("like_ids", "like_texts", "fields", "max_query_terms", "min_term_freq", "min_doc_freq", "minimum_should_match", "include", "boost")
    LIKE_IDS_FIELD_NUMBER: _ClassVar[int]
    LIKE_TEXTS_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    MAX_QUERY_TERMS_FIELD_NUMBER: _ClassVar[int]
    MIN_TERM_FREQ_FIELD_NUMBER: _ClassVar[int]
    MIN_DOC_FREQ_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_SHOULD_MATCH_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    like_ids: _containers.RepeatedScalarFieldContainer[str]
    like_texts: _containers.RepeatedScalarFieldContainer[str]
    fields: _containers.RepeatedScalarFieldContainer[str]
    max_query_terms: int
    min_term_freq: int
    min_doc_freq: int
    minimum_should_match: str
    include: bool
    boost: float
    def __init__(self, like_ids: _Optional[_Iterable[str]] = ..., like_texts: _Optional[_Iterable[str]] = ..., fields: _Optional[_Iterable[str]] = ..., max_query_terms: _Optional[int] = ..., min_term_freq: _Optional[int] = ..., min_doc_freq: _Optional[int] = ..., minimum_should_match: _Optional[str] = ..., include: _Optional[bool] = ..., boost: _Optional[float] = ...) -> None: ...

class Term(_message.Message):
    __slots__ = ("field", "value", "case_insensitive", "boost")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    CASE_INSENSITIVE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    field: str
    value: Value
    case_insensitive: bool
    boost: float
    def __init__(self, field: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ..., case_insensitive: _Optional[bool] = ..., boost: _Optional[float] = ...) -> None: ...

class Terms(_message.Message):
    __slots__ = ("field", "values", "boost")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    field: str
    values: _containers.RepeatedCompositeFieldContainer[Value]
    boost: float
    def __init__(self, field: _Optional[str] = ..., values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., boost: _Optional[float] = ...) -> None: ...

class Ids(_message.Message):
    __slots__ = ("values", "boost")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[str]
    boost: float
    def __init__(self, values: _Optional[_Iterable[str]] = ..., boost: _Optional[float] = ...) -> None: ...

class Range(_message.Message):
    __slots__ = ("field", "gt", "gte", "lt", "lte", "format", "time_zone", "boost")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    GT_FIELD_NUMBER: _ClassVar[int]
    GTE_FIELD_NUMBER: _ClassVar[int]
    LT_FIELD_NUMBER: _ClassVar[int]
    LTE_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    field: str
    gt: Value
    gte: Value
    lt: Value
    lte: Value
    format: str
    time_zone: str
    boost: float
    def __init__(self, field: _Optional[str] = ..., gt: _Optional[_Union[Value, _Mapping]] = ..., gte: _Optional[_Union[Value, _Mapping]] = ..., lt: _Optional[_Union[Value, _Mapping]] = ..., lte: _Optional[_Union[Value, _Mapping]] = ..., format: _Optional[str] = ..., time_zone: _Optional[str] = ..., boost: _Optional[float] = ...) -> None: ...

class Exists(_message.Message):
    __slots__ = ("field", "boost")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    field: str
    boost: float
    def __init__(self, field: _Optional[str] = ..., boost: _Optional[float] = ...) -> None: ...

class Prefix(_message.Message):
    __slots__ = ("field", "value", "case_insensitive", "boost")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    CASE_INSENSITIVE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    field: str
    value: str
    case_insensitive: bool
    boost: float
    def __init__(self, field: _Optional[str] = ..., value: _Optional[str] = ..., case_insensitive: _Optional[bool] = ..., boost: _Optional[float] = ...) -> None: ...

class Wildcard(_message.Message):
    __slots__ = ("field", "value", "case_insensitive", "boost")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    CASE_INSENSITIVE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    field: str
    value: str
    case_insensitive: bool
    boost: float
    def __init__(self, field: _Optional[str] = ..., value: _Optional[str] = ..., case_insensitive: _Optional[bool] = ..., boost: _Optional[float] = ...) -> None: ...

class GeoDistance(_message.Message):
    __slots__ = ("field", "origin", "distance", "boost")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    field: str
    origin: GeoPoint
    distance: str
    boost: float
    def __init__(self, field: _Optional[str] = ..., origin: _Optional[_Union[GeoPoint, _Mapping]] = ..., distance: _Optional[str] = ..., boost: _Optional[float] = ...) -> None: ...

class Bool(_message.Message):
    __slots__ = ("must", "should", "filter", "must_not", "minimum_should_match", "boost")
    MUST_FIELD_NUMBER: _ClassVar[int]
    SHOULD_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    MUST_NOT_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_SHOULD_MATCH_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    must: _containers.RepeatedCompositeFieldContainer[Query]
    should: _containers.RepeatedCompositeFieldContainer[Query]
    filter: _containers.RepeatedCompositeFieldContainer[Query]
    must_not: _containers.RepeatedCompositeFieldContainer[Query]
    minimum_should_match: str
    boost: float
    def __init__(self, must: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., should: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., filter: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., must_not: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., minimum_should_match: _Optional[str] = ..., boost: _Optional[float] = ...) -> None: ...

class DisMax(_message.Message):
    __slots__ = ("queries", "tie_breaker", "boost")
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    TIE_BREAKER_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    tie_breaker: float
    boost: float
    def __init__(self, queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., tie_breaker: _Optional[float] = ..., boost: _Optional[float] = ...) -> None: ...

class Boosting(_message.Message):
    __slots__ = ("positive", "negative", "negative_boost", "boost")
    POSITIVE_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_BOOST_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    positive: Query
    negative: Query
    negative_boost: float
    boost: float
    def __init__(self, positive: _Optional[_Union[Query, _Mapping]] = ..., negative: _Optional[_Union[Query, _Mapping]] = ..., negative_boost: _Optional[float] = ..., boost: _Optional[float] = ...) -> None: ...

class ConstantScore(_message.Message):
    __slots__ = ("filter", "boost")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    filter: Query
    boost: float
    def __init__(self, filter: _Optional[_Union[Query, _Mapping]] = ..., boost: _Optional[float] = ...) -> None: ...

class FunctionScore(_message.Message):
    __slots__ = ("query", "functions", "score_mode", "boost_mode", "max_boost", "min_score", "boost")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    SCORE_MODE_FIELD_NUMBER: _ClassVar[int]
    BOOST_MODE_FIELD_NUMBER: _ClassVar[int]
    MAX_BOOST_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    query: Query
    functions: _containers.RepeatedCompositeFieldContainer[Rule]
    score_mode: ScoreMode
    boost_mode: BoostMode
    max_boost: float
    min_score: float
    boost: float
    def __init__(self, query: _Optional[_Union[Query, _Mapping]] = ..., functions: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., score_mode: _Optional[_Union[ScoreMode, str]] = ..., boost_mode: _Optional[_Union[BoostMode, str]] = ..., max_boost: _Optional[float] = ..., min_score: _Optional[float] = ..., boost: _Optional[float] = ...) -> None: ...

class Rule(_message.Message):
    __slots__ = ("filter", "weight", "field_value_factor", "decay", "random_score", "script_score")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    FIELD_VALUE_FACTOR_FIELD_NUMBER: _ClassVar[int]
    DECAY_FIELD_NUMBER: _ClassVar[int]
    RANDOM_SCORE_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_SCORE_FIELD_NUMBER: _ClassVar[int]
    filter: Query
    weight: float
    field_value_factor: FieldValueFactor
    decay: Decay
    random_score: RandomScore
    script_score: Script
    def __init__(self, filter: _Optional[_Union[Query, _Mapping]] = ..., weight: _Optional[float] = ..., field_value_factor: _Optional[_Union[FieldValueFactor, _Mapping]] = ..., decay: _Optional[_Union[Decay, _Mapping]] = ..., random_score: _Optional[_Union[RandomScore, _Mapping]] = ..., script_score: _Optional[_Union[Script, _Mapping]] = ...) -> None: ...

class FieldValueFactor(_message.Message):
    __slots__ = ("field", "factor", "modifier", "missing")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    MODIFIER_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    field: str
    factor: float
    modifier: Modifier
    missing: float
    def __init__(self, field: _Optional[str] = ..., factor: _Optional[float] = ..., modifier: _Optional[_Union[Modifier, str]] = ..., missing: _Optional[float] = ...) -> None: ...

class Decay(_message.Message):
    __slots__ = ("curve", "field", "origin", "scale", "offset", "decay", "multi_value_mode", "missing")
    CURVE_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    DECAY_FIELD_NUMBER: _ClassVar[int]
    MULTI_VALUE_MODE_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    curve: Curve
    field: str
    origin: Value
    scale: Value
    offset: Value
    decay: float
    multi_value_mode: MultiValueMode
    missing: Value
    def __init__(self, curve: _Optional[_Union[Curve, str]] = ..., field: _Optional[str] = ..., origin: _Optional[_Union[Value, _Mapping]] = ..., scale: _Optional[_Union[Value, _Mapping]] = ..., offset: _Optional[_Union[Value, _Mapping]] = ..., decay: _Optional[float] = ..., multi_value_mode: _Optional[_Union[MultiValueMode, str]] = ..., missing: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...

class RandomScore(_message.Message):
    __slots__ = ("seed", "field")
    SEED_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    seed: str
    field: str
    def __init__(self, seed: _Optional[str] = ..., field: _Optional[str] = ...) -> None: ...

class Script(_message.Message):
    __slots__ = ("source", "params", "lang")
    class ParamsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    LANG_FIELD_NUMBER: _ClassVar[int]
    source: str
    params: _containers.MessageMap[str, Value]
    lang: ScriptLanguage
    def __init__(self, source: _Optional[str] = ..., params: _Optional[_Mapping[str, Value]] = ..., lang: _Optional[_Union[ScriptLanguage, str]] = ...) -> None: ...

class ScriptScore(_message.Message):
    __slots__ = ("query", "script", "min_score", "boost")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    query: Query
    script: Script
    min_score: float
    boost: float
    def __init__(self, query: _Optional[_Union[Query, _Mapping]] = ..., script: _Optional[_Union[Script, _Mapping]] = ..., min_score: _Optional[float] = ..., boost: _Optional[float] = ...) -> None: ...

class Nested(_message.Message):
    __slots__ = ("path", "query", "score_mode", "ignore_unmapped", "inner_hits", "boost")
    PATH_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    SCORE_MODE_FIELD_NUMBER: _ClassVar[int]
    IGNORE_UNMAPPED_FIELD_NUMBER: _ClassVar[int]
    INNER_HITS_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    path: str
    query: Query
    score_mode: NestedScoreMode
    ignore_unmapped: bool
    inner_hits: InnerHits
    boost: float
    def __init__(self, path: _Optional[str] = ..., query: _Optional[_Union[Query, _Mapping]] = ..., score_mode: _Optional[_Union[NestedScoreMode, str]] = ..., ignore_unmapped: _Optional[bool] = ..., inner_hits: _Optional[_Union[InnerHits, _Mapping]] = ..., boost: _Optional[float] = ...) -> None: ...

class InnerHits(_message.Message):
    __slots__ = ("name", "size", "sort", "track_scores", "source", "highlight", "explain", "fields", "docvalue_fields")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    TRACK_SCORES_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    HIGHLIGHT_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    DOCVALUE_FIELDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    size: int
    sort: _containers.RepeatedCompositeFieldContainer[Sort]
    track_scores: bool
    source: SourceFilter
    highlight: Highlight
    explain: bool
    fields: _containers.RepeatedCompositeFieldContainer[FieldRequest]
    docvalue_fields: _containers.RepeatedCompositeFieldContainer[FieldRequest]
    def __init__(self, name: _Optional[str] = ..., size: _Optional[int] = ..., sort: _Optional[_Iterable[_Union[Sort, _Mapping]]] = ..., track_scores: _Optional[bool] = ..., source: _Optional[_Union[SourceFilter, _Mapping]] = ..., highlight: _Optional[_Union[Highlight, _Mapping]] = ..., explain: _Optional[bool] = ..., fields: _Optional[_Iterable[_Union[FieldRequest, _Mapping]]] = ..., docvalue_fields: _Optional[_Iterable[_Union[FieldRequest, _Mapping]]] = ..., **kwargs) -> None: ...

class SearchRequest(_message.Message):
    __slots__ = ("index", "body_json", "typed_source", "json_facets", "packed", "request_id", "traceparent", "tracestate", "query", "size", "min_score", "post_filter", "sort", "search_after", "track_scores", "collapse", "facets", "highlight", "source", "ranking_profile", "search_type", "breakdown", "explain", "profile", "timeout", "allow_partial_search_results", "client_id", "log", "collapse_inner_hits", "fields", "docvalue_fields", "stored_fields", "suggest", "named_queries")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    BODY_JSON_FIELD_NUMBER: _ClassVar[int]
    TYPED_SOURCE_FIELD_NUMBER: _ClassVar[int]
    JSON_FACETS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    TRACESTATE_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    POST_FILTER_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    SEARCH_AFTER_FIELD_NUMBER: _ClassVar[int]
    TRACK_SCORES_FIELD_NUMBER: _ClassVar[int]
    COLLAPSE_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    HIGHLIGHT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    RANKING_PROFILE_FIELD_NUMBER: _ClassVar[int]
    SEARCH_TYPE_FIELD_NUMBER: _ClassVar[int]
    BREAKDOWN_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    ALLOW_PARTIAL_SEARCH_RESULTS_FIELD_NUMBER: _ClassVar[int]
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    COLLAPSE_INNER_HITS_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    DOCVALUE_FIELDS_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELDS_FIELD_NUMBER: _ClassVar[int]
    SUGGEST_FIELD_NUMBER: _ClassVar[int]
    NAMED_QUERIES_FIELD_NUMBER: _ClassVar[int]
    index: str
    body_json: str
    typed_source: bool
    json_facets: bool
    packed: bool
    request_id: str
    traceparent: str
    tracestate: str
    query: Query
    size: int
    min_score: float
    post_filter: Query
    sort: _containers.RepeatedCompositeFieldContainer[Sort]
    search_after: _containers.RepeatedCompositeFieldContainer[Value]
    track_scores: bool
    collapse: str
    facets: _containers.RepeatedCompositeFieldContainer[Facet]
    highlight: Highlight
    source: SourceFilter
    ranking_profile: str
    search_type: SearchType
    breakdown: bool
    explain: bool
    profile: bool
    timeout: str
    allow_partial_search_results: bool
    client_id: str
    log: bool
    collapse_inner_hits: _containers.RepeatedCompositeFieldContainer[InnerHits]
    fields: _containers.RepeatedCompositeFieldContainer[FieldRequest]
    docvalue_fields: _containers.RepeatedCompositeFieldContainer[FieldRequest]
    stored_fields: _containers.RepeatedScalarFieldContainer[str]
    suggest: _containers.RepeatedCompositeFieldContainer[Suggester]
    named_queries: _containers.RepeatedCompositeFieldContainer[NamedQuery]
    def __init__(self, index: _Optional[str] = ..., body_json: _Optional[str] = ..., typed_source: _Optional[bool] = ..., json_facets: _Optional[bool] = ..., packed: _Optional[bool] = ..., request_id: _Optional[str] = ..., traceparent: _Optional[str] = ..., tracestate: _Optional[str] = ..., query: _Optional[_Union[Query, _Mapping]] = ..., size: _Optional[int] = ..., min_score: _Optional[float] = ..., post_filter: _Optional[_Union[Query, _Mapping]] = ..., sort: _Optional[_Iterable[_Union[Sort, _Mapping]]] = ..., search_after: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., track_scores: _Optional[bool] = ..., collapse: _Optional[str] = ..., facets: _Optional[_Iterable[_Union[Facet, _Mapping]]] = ..., highlight: _Optional[_Union[Highlight, _Mapping]] = ..., source: _Optional[_Union[SourceFilter, _Mapping]] = ..., ranking_profile: _Optional[str] = ..., search_type: _Optional[_Union[SearchType, str]] = ..., breakdown: _Optional[bool] = ..., explain: _Optional[bool] = ..., profile: _Optional[bool] = ..., timeout: _Optional[str] = ..., allow_partial_search_results: _Optional[bool] = ..., client_id: _Optional[str] = ..., log: _Optional[bool] = ..., collapse_inner_hits: _Optional[_Iterable[_Union[InnerHits, _Mapping]]] = ..., fields: _Optional[_Iterable[_Union[FieldRequest, _Mapping]]] = ..., docvalue_fields: _Optional[_Iterable[_Union[FieldRequest, _Mapping]]] = ..., stored_fields: _Optional[_Iterable[str]] = ..., suggest: _Optional[_Iterable[_Union[Suggester, _Mapping]]] = ..., named_queries: _Optional[_Iterable[_Union[NamedQuery, _Mapping]]] = ..., **kwargs) -> None: ...

class NamedQuery(_message.Message):
    __slots__ = ("name", "query")
    NAME_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    name: str
    query: Query
    def __init__(self, name: _Optional[str] = ..., query: _Optional[_Union[Query, _Mapping]] = ...) -> None: ...

class FieldRequest(_message.Message):
    __slots__ = ("field", "format")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    field: str
    format: str
    def __init__(self, field: _Optional[str] = ..., format: _Optional[str] = ...) -> None: ...

class Suggester(_message.Message):
    __slots__ = ("term", "phrase", "completion")
    TERM_FIELD_NUMBER: _ClassVar[int]
    PHRASE_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_FIELD_NUMBER: _ClassVar[int]
    term: TermSuggester
    phrase: PhraseSuggester
    completion: CompletionSuggester
    def __init__(self, term: _Optional[_Union[TermSuggester, _Mapping]] = ..., phrase: _Optional[_Union[PhraseSuggester, _Mapping]] = ..., completion: _Optional[_Union[CompletionSuggester, _Mapping]] = ...) -> None: ...

class SpellingOptions(_message.Message):
    __slots__ = ("field", "size", "suggest_mode", "sort", "max_edits", "prefix_length", "min_word_length", "max_inspections", "min_doc_freq", "max_term_freq", "accuracy")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SUGGEST_MODE_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    MAX_EDITS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MIN_WORD_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_INSPECTIONS_FIELD_NUMBER: _ClassVar[int]
    MIN_DOC_FREQ_FIELD_NUMBER: _ClassVar[int]
    MAX_TERM_FREQ_FIELD_NUMBER: _ClassVar[int]
    ACCURACY_FIELD_NUMBER: _ClassVar[int]
    field: str
    size: int
    suggest_mode: SuggestMode
    sort: SuggestSort
    max_edits: int
    prefix_length: int
    min_word_length: int
    max_inspections: int
    min_doc_freq: float
    max_term_freq: float
    accuracy: float
    def __init__(self, field: _Optional[str] = ..., size: _Optional[int] = ..., suggest_mode: _Optional[_Union[SuggestMode, str]] = ..., sort: _Optional[_Union[SuggestSort, str]] = ..., max_edits: _Optional[int] = ..., prefix_length: _Optional[int] = ..., min_word_length: _Optional[int] = ..., max_inspections: _Optional[int] = ..., min_doc_freq: _Optional[float] = ..., max_term_freq: _Optional[float] = ..., accuracy: _Optional[float] = ...) -> None: ...

class TermSuggester(_message.Message):
    __slots__ = ("field", "size", "suggest_mode", "sort", "max_edits", "prefix_length", "min_word_length", "max_inspections", "min_doc_freq", "max_term_freq", "accuracy", "name", "text", "analyzer", "shard_size")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SUGGEST_MODE_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    MAX_EDITS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MIN_WORD_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_INSPECTIONS_FIELD_NUMBER: _ClassVar[int]
    MIN_DOC_FREQ_FIELD_NUMBER: _ClassVar[int]
    MAX_TERM_FREQ_FIELD_NUMBER: _ClassVar[int]
    ACCURACY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    SHARD_SIZE_FIELD_NUMBER: _ClassVar[int]
    field: str
    size: int
    suggest_mode: SuggestMode
    sort: SuggestSort
    max_edits: int
    prefix_length: int
    min_word_length: int
    max_inspections: int
    min_doc_freq: float
    max_term_freq: float
    accuracy: float
    name: str
    text: str
    analyzer: str
    shard_size: int
    def __init__(self, field: _Optional[str] = ..., size: _Optional[int] = ..., suggest_mode: _Optional[_Union[SuggestMode, str]] = ..., sort: _Optional[_Union[SuggestSort, str]] = ..., max_edits: _Optional[int] = ..., prefix_length: _Optional[int] = ..., min_word_length: _Optional[int] = ..., max_inspections: _Optional[int] = ..., min_doc_freq: _Optional[float] = ..., max_term_freq: _Optional[float] = ..., accuracy: _Optional[float] = ..., name: _Optional[str] = ..., text: _Optional[str] = ..., analyzer: _Optional[str] = ..., shard_size: _Optional[int] = ...) -> None: ...

class PhraseSuggester(_message.Message):
    __slots__ = ("name", "text", "field", "size", "analyzer", "shard_size", "gram_size", "real_word_error_likelihood", "confidence", "max_errors", "separator", "token_limit", "direct_generator", "smoothing", "pre_tag", "post_tag")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    SHARD_SIZE_FIELD_NUMBER: _ClassVar[int]
    GRAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    REAL_WORD_ERROR_LIKELIHOOD_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    MAX_ERRORS_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    TOKEN_LIMIT_FIELD_NUMBER: _ClassVar[int]
    DIRECT_GENERATOR_FIELD_NUMBER: _ClassVar[int]
    SMOOTHING_FIELD_NUMBER: _ClassVar[int]
    PRE_TAG_FIELD_NUMBER: _ClassVar[int]
    POST_TAG_FIELD_NUMBER: _ClassVar[int]
    name: str
    text: str
    field: str
    size: int
    analyzer: str
    shard_size: int
    gram_size: int
    real_word_error_likelihood: float
    confidence: float
    max_errors: float
    separator: str
    token_limit: int
    direct_generator: _containers.RepeatedCompositeFieldContainer[SpellingOptions]
    smoothing: Smoothing
    pre_tag: str
    post_tag: str
    def __init__(self, name: _Optional[str] = ..., text: _Optional[str] = ..., field: _Optional[str] = ..., size: _Optional[int] = ..., analyzer: _Optional[str] = ..., shard_size: _Optional[int] = ..., gram_size: _Optional[int] = ..., real_word_error_likelihood: _Optional[float] = ..., confidence: _Optional[float] = ..., max_errors: _Optional[float] = ..., separator: _Optional[str] = ..., token_limit: _Optional[int] = ..., direct_generator: _Optional[_Iterable[_Union[SpellingOptions, _Mapping]]] = ..., smoothing: _Optional[_Union[Smoothing, _Mapping]] = ..., pre_tag: _Optional[str] = ..., post_tag: _Optional[str] = ...) -> None: ...

class Smoothing(_message.Message):
    __slots__ = ("model", "discount", "alpha", "trigram_lambda", "bigram_lambda", "unigram_lambda")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DISCOUNT_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    TRIGRAM_LAMBDA_FIELD_NUMBER: _ClassVar[int]
    BIGRAM_LAMBDA_FIELD_NUMBER: _ClassVar[int]
    UNIGRAM_LAMBDA_FIELD_NUMBER: _ClassVar[int]
    model: SmoothingModel
    discount: float
    alpha: float
    trigram_lambda: float
    bigram_lambda: float
    unigram_lambda: float
    def __init__(self, model: _Optional[_Union[SmoothingModel, str]] = ..., discount: _Optional[float] = ..., alpha: _Optional[float] = ..., trigram_lambda: _Optional[float] = ..., bigram_lambda: _Optional[float] = ..., unigram_lambda: _Optional[float] = ...) -> None: ...

class CompletionSuggester(_message.Message):
    __slots__ = ("name", "text", "field", "size", "shard_size", "skip_duplicates", "fuzzy")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SHARD_SIZE_FIELD_NUMBER: _ClassVar[int]
    SKIP_DUPLICATES_FIELD_NUMBER: _ClassVar[int]
    FUZZY_FIELD_NUMBER: _ClassVar[int]
    name: str
    text: str
    field: str
    size: int
    shard_size: int
    skip_duplicates: bool
    fuzzy: FuzzyCompletion
    def __init__(self, name: _Optional[str] = ..., text: _Optional[str] = ..., field: _Optional[str] = ..., size: _Optional[int] = ..., shard_size: _Optional[int] = ..., skip_duplicates: _Optional[bool] = ..., fuzzy: _Optional[_Union[FuzzyCompletion, _Mapping]] = ...) -> None: ...

class FuzzyCompletion(_message.Message):
    __slots__ = ("fuzziness", "transpositions", "min_length", "prefix_length", "unicode_aware")
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    TRANSPOSITIONS_FIELD_NUMBER: _ClassVar[int]
    MIN_LENGTH_FIELD_NUMBER: _ClassVar[int]
    PREFIX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    UNICODE_AWARE_FIELD_NUMBER: _ClassVar[int]
    fuzziness: str
    transpositions: bool
    min_length: int
    prefix_length: int
    unicode_aware: bool
    def __init__(self, fuzziness: _Optional[str] = ..., transpositions: _Optional[bool] = ..., min_length: _Optional[int] = ..., prefix_length: _Optional[int] = ..., unicode_aware: _Optional[bool] = ...) -> None: ...

class SuggestEntries(_message.Message):
    __slots__ = ("entries",)
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[SuggestEntry]
    def __init__(self, entries: _Optional[_Iterable[_Union[SuggestEntry, _Mapping]]] = ...) -> None: ...

class SuggestEntry(_message.Message):
    __slots__ = ("text", "offset", "length", "options")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    text: str
    offset: int
    length: int
    options: _containers.RepeatedCompositeFieldContainer[SuggestOption]
    def __init__(self, text: _Optional[str] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., options: _Optional[_Iterable[_Union[SuggestOption, _Mapping]]] = ...) -> None: ...

class SuggestOption(_message.Message):
    __slots__ = ("text", "score", "freq", "highlighted", "hit")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    FREQ_FIELD_NUMBER: _ClassVar[int]
    HIGHLIGHTED_FIELD_NUMBER: _ClassVar[int]
    HIT_FIELD_NUMBER: _ClassVar[int]
    text: str
    score: float
    freq: int
    highlighted: str
    hit: Hit
    def __init__(self, text: _Optional[str] = ..., score: _Optional[float] = ..., freq: _Optional[int] = ..., highlighted: _Optional[str] = ..., hit: _Optional[_Union[Hit, _Mapping]] = ...) -> None: ...

class OpenScrollRequest(_message.Message):
    __slots__ = ("search", "keep_alive")
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    KEEP_ALIVE_FIELD_NUMBER: _ClassVar[int]
    search: SearchRequest
    keep_alive: str
    def __init__(self, search: _Optional[_Union[SearchRequest, _Mapping]] = ..., keep_alive: _Optional[str] = ...) -> None: ...

class ScrollRequest(_message.Message):
    __slots__ = ("scroll_id", "keep_alive", "typed_source", "packed")
    SCROLL_ID_FIELD_NUMBER: _ClassVar[int]
    KEEP_ALIVE_FIELD_NUMBER: _ClassVar[int]
    TYPED_SOURCE_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    scroll_id: str
    keep_alive: str
    typed_source: bool
    packed: bool
    def __init__(self, scroll_id: _Optional[str] = ..., keep_alive: _Optional[str] = ..., typed_source: _Optional[bool] = ..., packed: _Optional[bool] = ...) -> None: ...

class ClearScrollsRequest(_message.Message):
    __slots__ = ("scroll_ids",)
    SCROLL_IDS_FIELD_NUMBER: _ClassVar[int]
    scroll_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, scroll_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ClearAllScrollsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ClearScrollsResponse(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class Sort(_message.Message):
    __slots__ = ("field", "order", "mode", "missing", "unmapped_type", "origin", "unit", "nested")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    UNMAPPED_TYPE_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    NESTED_FIELD_NUMBER: _ClassVar[int]
    field: str
    order: Order
    mode: MultiValueMode
    missing: Value
    unmapped_type: str
    origin: GeoPoint
    unit: str
    nested: NestedSort
    def __init__(self, field: _Optional[str] = ..., order: _Optional[_Union[Order, str]] = ..., mode: _Optional[_Union[MultiValueMode, str]] = ..., missing: _Optional[_Union[Value, _Mapping]] = ..., unmapped_type: _Optional[str] = ..., origin: _Optional[_Union[GeoPoint, _Mapping]] = ..., unit: _Optional[str] = ..., nested: _Optional[_Union[NestedSort, _Mapping]] = ...) -> None: ...

class NestedSort(_message.Message):
    __slots__ = ("path", "filter", "nested")
    PATH_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    NESTED_FIELD_NUMBER: _ClassVar[int]
    path: str
    filter: Query
    nested: NestedSort
    def __init__(self, path: _Optional[str] = ..., filter: _Optional[_Union[Query, _Mapping]] = ..., nested: _Optional[_Union[NestedSort, _Mapping]] = ...) -> None: ...

class SourceFilter(_message.Message):
    __slots__ = ("enabled", "includes", "excludes")
    ENABLED_FIELD_NUMBER: _ClassVar[int]
    INCLUDES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDES_FIELD_NUMBER: _ClassVar[int]
    enabled: bool
    includes: _containers.RepeatedScalarFieldContainer[str]
    excludes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, enabled: _Optional[bool] = ..., includes: _Optional[_Iterable[str]] = ..., excludes: _Optional[_Iterable[str]] = ...) -> None: ...

class Highlight(_message.Message):
    __slots__ = ("fields", "pre_tag", "post_tag", "fragment_size", "number_of_fragments", "no_match_size", "require_field_match")
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    PRE_TAG_FIELD_NUMBER: _ClassVar[int]
    POST_TAG_FIELD_NUMBER: _ClassVar[int]
    FRAGMENT_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_OF_FRAGMENTS_FIELD_NUMBER: _ClassVar[int]
    NO_MATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_FIELD_MATCH_FIELD_NUMBER: _ClassVar[int]
    fields: _containers.RepeatedCompositeFieldContainer[HighlightField]
    pre_tag: str
    post_tag: str
    fragment_size: int
    number_of_fragments: int
    no_match_size: int
    require_field_match: bool
    def __init__(self, fields: _Optional[_Iterable[_Union[HighlightField, _Mapping]]] = ..., pre_tag: _Optional[str] = ..., post_tag: _Optional[str] = ..., fragment_size: _Optional[int] = ..., number_of_fragments: _Optional[int] = ..., no_match_size: _Optional[int] = ..., require_field_match: _Optional[bool] = ...) -> None: ...

class HighlightField(_message.Message):
    __slots__ = ("field", "fragment_size", "number_of_fragments", "no_match_size", "pre_tag", "post_tag")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    FRAGMENT_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_OF_FRAGMENTS_FIELD_NUMBER: _ClassVar[int]
    NO_MATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    PRE_TAG_FIELD_NUMBER: _ClassVar[int]
    POST_TAG_FIELD_NUMBER: _ClassVar[int]
    field: str
    fragment_size: int
    number_of_fragments: int
    no_match_size: int
    pre_tag: str
    post_tag: str
    def __init__(self, field: _Optional[str] = ..., fragment_size: _Optional[int] = ..., number_of_fragments: _Optional[int] = ..., no_match_size: _Optional[int] = ..., pre_tag: _Optional[str] = ..., post_tag: _Optional[str] = ...) -> None: ...

class Facet(_message.Message):
    __slots__ = ("terms", "range", "histogram", "stats", "filter", "extended_stats", "cardinality", "top_hits", "nested", "reverse_nested")
    TERMS_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    HISTOGRAM_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    EXTENDED_STATS_FIELD_NUMBER: _ClassVar[int]
    CARDINALITY_FIELD_NUMBER: _ClassVar[int]
    TOP_HITS_FIELD_NUMBER: _ClassVar[int]
    NESTED_FIELD_NUMBER: _ClassVar[int]
    REVERSE_NESTED_FIELD_NUMBER: _ClassVar[int]
    terms: TermsFacet
    range: RangeFacet
    histogram: HistogramFacet
    stats: StatsFacet
    filter: FilterFacet
    extended_stats: ExtendedStatsFacet
    cardinality: CardinalityFacet
    top_hits: TopHitsFacet
    nested: NestedFacet
    reverse_nested: ReverseNestedFacet
    def __init__(self, terms: _Optional[_Union[TermsFacet, _Mapping]] = ..., range: _Optional[_Union[RangeFacet, _Mapping]] = ..., histogram: _Optional[_Union[HistogramFacet, _Mapping]] = ..., stats: _Optional[_Union[StatsFacet, _Mapping]] = ..., filter: _Optional[_Union[FilterFacet, _Mapping]] = ..., extended_stats: _Optional[_Union[ExtendedStatsFacet, _Mapping]] = ..., cardinality: _Optional[_Union[CardinalityFacet, _Mapping]] = ..., top_hits: _Optional[_Union[TopHitsFacet, _Mapping]] = ..., nested: _Optional[_Union[NestedFacet, _Mapping]] = ..., reverse_nested: _Optional[_Union[ReverseNestedFacet, _Mapping]] = ...) -> None: ...

class TermsFacet(_message.Message):
    __slots__ = ("name", "facets", "field", "size", "min_doc_count", "order_by", "order", "missing", "include", "exclude")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MIN_DOC_COUNT_FIELD_NUMBER: _ClassVar[int]
    ORDER_BY_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    name: str
    facets: _containers.RepeatedCompositeFieldContainer[Facet]
    field: str
    size: int
    min_doc_count: int
    order_by: OrderBy
    order: Order
    missing: Value
    include: TermSelection
    exclude: TermSelection
    def __init__(self, name: _Optional[str] = ..., facets: _Optional[_Iterable[_Union[Facet, _Mapping]]] = ..., field: _Optional[str] = ..., size: _Optional[int] = ..., min_doc_count: _Optional[int] = ..., order_by: _Optional[_Union[OrderBy, str]] = ..., order: _Optional[_Union[Order, str]] = ..., missing: _Optional[_Union[Value, _Mapping]] = ..., include: _Optional[_Union[TermSelection, _Mapping]] = ..., exclude: _Optional[_Union[TermSelection, _Mapping]] = ...) -> None: ...

class TermSelection(_message.Message):
    __slots__ = ("pattern", "values")
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    pattern: str
    values: _containers.RepeatedCompositeFieldContainer[Value]
    def __init__(self, pattern: _Optional[str] = ..., values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ...) -> None: ...

class RangeFacet(_message.Message):
    __slots__ = ("name", "facets", "field", "ranges", "keyed")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    RANGES_FIELD_NUMBER: _ClassVar[int]
    KEYED_FIELD_NUMBER: _ClassVar[int]
    name: str
    facets: _containers.RepeatedCompositeFieldContainer[Facet]
    field: str
    ranges: _containers.RepeatedCompositeFieldContainer[Band]
    keyed: bool
    def __init__(self, name: _Optional[str] = ..., facets: _Optional[_Iterable[_Union[Facet, _Mapping]]] = ..., field: _Optional[str] = ..., ranges: _Optional[_Iterable[_Union[Band, _Mapping]]] = ..., keyed: _Optional[bool] = ...) -> None: ...

class Band(_message.Message):
    __slots__ = ("to", "key")
    FROM_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    to: Value
    key: str
    def __init__(self, to: _Optional[_Union[Value, _Mapping]] = ..., key: _Optional[str] = ..., **kwargs) -> None: ...

class HistogramFacet(_message.Message):
    __slots__ = ("name", "facets", "field", "interval", "offset", "min_doc_count", "missing")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    MIN_DOC_COUNT_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    name: str
    facets: _containers.RepeatedCompositeFieldContainer[Facet]
    field: str
    interval: float
    offset: float
    min_doc_count: int
    missing: Value
    def __init__(self, name: _Optional[str] = ..., facets: _Optional[_Iterable[_Union[Facet, _Mapping]]] = ..., field: _Optional[str] = ..., interval: _Optional[float] = ..., offset: _Optional[float] = ..., min_doc_count: _Optional[int] = ..., missing: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...

class StatsFacet(_message.Message):
    __slots__ = ("name", "field", "only", "missing")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    ONLY_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    name: str
    field: str
    only: Statistic
    missing: Value
    def __init__(self, name: _Optional[str] = ..., field: _Optional[str] = ..., only: _Optional[_Union[Statistic, str]] = ..., missing: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...

class FilterFacet(_message.Message):
    __slots__ = ("name", "facets", "filter")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    name: str
    facets: _containers.RepeatedCompositeFieldContainer[Facet]
    filter: Query
    def __init__(self, name: _Optional[str] = ..., facets: _Optional[_Iterable[_Union[Facet, _Mapping]]] = ..., filter: _Optional[_Union[Query, _Mapping]] = ...) -> None: ...

class ExtendedStatsFacet(_message.Message):
    __slots__ = ("name", "field", "sigma", "missing")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    SIGMA_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    name: str
    field: str
    sigma: float
    missing: Value
    def __init__(self, name: _Optional[str] = ..., field: _Optional[str] = ..., sigma: _Optional[float] = ..., missing: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...

class CardinalityFacet(_message.Message):
    __slots__ = ("name", "field", "missing")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    name: str
    field: str
    missing: Value
    def __init__(self, name: _Optional[str] = ..., field: _Optional[str] = ..., missing: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...

class TopHitsFacet(_message.Message):
    __slots__ = ("name", "hits")
    NAME_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    name: str
    hits: InnerHits
    def __init__(self, name: _Optional[str] = ..., hits: _Optional[_Union[InnerHits, _Mapping]] = ...) -> None: ...

class NestedFacet(_message.Message):
    __slots__ = ("name", "facets", "path")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    name: str
    facets: _containers.RepeatedCompositeFieldContainer[Facet]
    path: str
    def __init__(self, name: _Optional[str] = ..., facets: _Optional[_Iterable[_Union[Facet, _Mapping]]] = ..., path: _Optional[str] = ...) -> None: ...

class ReverseNestedFacet(_message.Message):
    __slots__ = ("name", "facets", "path")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    name: str
    facets: _containers.RepeatedCompositeFieldContainer[Facet]
    path: str
    def __init__(self, name: _Optional[str] = ..., facets: _Optional[_Iterable[_Union[Facet, _Mapping]]] = ..., path: _Optional[str] = ...) -> None: ...

class SearchResponse(_message.Message):
    __slots__ = ("total", "hits", "max_score", "took_ms", "facets", "aggregations_json", "corrected_text", "alpha", "profile", "shards", "missing_shards", "constraints", "query_id", "ranking_profile", "experiment", "packed", "suggest", "scroll_id")
    class FacetsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: FacetResult
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[FacetResult, _Mapping]] = ...) -> None: ...
    class ProfileEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class SuggestEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SuggestEntries
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SuggestEntries, _Mapping]] = ...) -> None: ...
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    MAX_SCORE_FIELD_NUMBER: _ClassVar[int]
    TOOK_MS_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    AGGREGATIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_TEXT_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    MISSING_SHARDS_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    QUERY_ID_FIELD_NUMBER: _ClassVar[int]
    RANKING_PROFILE_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    SUGGEST_FIELD_NUMBER: _ClassVar[int]
    SCROLL_ID_FIELD_NUMBER: _ClassVar[int]
    total: int
    hits: _containers.RepeatedCompositeFieldContainer[Hit]
    max_score: float
    took_ms: float
    facets: _containers.MessageMap[str, FacetResult]
    aggregations_json: str
    corrected_text: str
    alpha: float
    profile: _containers.ScalarMap[str, float]
    shards: int
    missing_shards: _containers.RepeatedScalarFieldContainer[int]
    constraints: _containers.RepeatedCompositeFieldContainer[Constraint]
    query_id: str
    ranking_profile: str
    experiment: str
    packed: bytes
    suggest: _containers.MessageMap[str, SuggestEntries]
    scroll_id: str
    def __init__(self, total: _Optional[int] = ..., hits: _Optional[_Iterable[_Union[Hit, _Mapping]]] = ..., max_score: _Optional[float] = ..., took_ms: _Optional[float] = ..., facets: _Optional[_Mapping[str, FacetResult]] = ..., aggregations_json: _Optional[str] = ..., corrected_text: _Optional[str] = ..., alpha: _Optional[float] = ..., profile: _Optional[_Mapping[str, float]] = ..., shards: _Optional[int] = ..., missing_shards: _Optional[_Iterable[int]] = ..., constraints: _Optional[_Iterable[_Union[Constraint, _Mapping]]] = ..., query_id: _Optional[str] = ..., ranking_profile: _Optional[str] = ..., experiment: _Optional[str] = ..., packed: _Optional[bytes] = ..., suggest: _Optional[_Mapping[str, SuggestEntries]] = ..., scroll_id: _Optional[str] = ...) -> None: ...

class Constraint(_message.Message):
    __slots__ = ("text", "field", "fallback_field", "gt", "gte", "lt", "lte")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_FIELD_FIELD_NUMBER: _ClassVar[int]
    GT_FIELD_NUMBER: _ClassVar[int]
    GTE_FIELD_NUMBER: _ClassVar[int]
    LT_FIELD_NUMBER: _ClassVar[int]
    LTE_FIELD_NUMBER: _ClassVar[int]
    text: str
    field: str
    fallback_field: str
    gt: float
    gte: float
    lt: float
    lte: float
    def __init__(self, text: _Optional[str] = ..., field: _Optional[str] = ..., fallback_field: _Optional[str] = ..., gt: _Optional[float] = ..., gte: _Optional[float] = ..., lt: _Optional[float] = ..., lte: _Optional[float] = ...) -> None: ...

class Hit(_message.Message):
    __slots__ = ("id", "score", "source_json", "source", "sort", "highlight", "collapse_key", "pinned", "breakdown", "explanation", "ranking_profile", "inner_hits", "nested", "fields", "matched_queries")
    class SourceEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    class HighlightEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Fragments
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Fragments, _Mapping]] = ...) -> None: ...
    class InnerHitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: HitList
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[HitList, _Mapping]] = ...) -> None: ...
    class FieldsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: ListValue
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[ListValue, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_JSON_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    HIGHLIGHT_FIELD_NUMBER: _ClassVar[int]
    COLLAPSE_KEY_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    BREAKDOWN_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    RANKING_PROFILE_FIELD_NUMBER: _ClassVar[int]
    INNER_HITS_FIELD_NUMBER: _ClassVar[int]
    NESTED_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    MATCHED_QUERIES_FIELD_NUMBER: _ClassVar[int]
    id: str
    score: float
    source_json: str
    source: _containers.MessageMap[str, Value]
    sort: _containers.RepeatedCompositeFieldContainer[Value]
    highlight: _containers.MessageMap[str, Fragments]
    collapse_key: Value
    pinned: bool
    breakdown: Breakdown
    explanation: Explanation
    ranking_profile: str
    inner_hits: _containers.MessageMap[str, HitList]
    nested: _containers.RepeatedCompositeFieldContainer[NestedPosition]
    fields: _containers.MessageMap[str, ListValue]
    matched_queries: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., score: _Optional[float] = ..., source_json: _Optional[str] = ..., source: _Optional[_Mapping[str, Value]] = ..., sort: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., highlight: _Optional[_Mapping[str, Fragments]] = ..., collapse_key: _Optional[_Union[Value, _Mapping]] = ..., pinned: _Optional[bool] = ..., breakdown: _Optional[_Union[Breakdown, _Mapping]] = ..., explanation: _Optional[_Union[Explanation, _Mapping]] = ..., ranking_profile: _Optional[str] = ..., inner_hits: _Optional[_Mapping[str, HitList]] = ..., nested: _Optional[_Iterable[_Union[NestedPosition, _Mapping]]] = ..., fields: _Optional[_Mapping[str, ListValue]] = ..., matched_queries: _Optional[_Iterable[str]] = ...) -> None: ...

class HitList(_message.Message):
    __slots__ = ("total", "hits", "max_score")
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    MAX_SCORE_FIELD_NUMBER: _ClassVar[int]
    total: int
    hits: _containers.RepeatedCompositeFieldContainer[Hit]
    max_score: float
    def __init__(self, total: _Optional[int] = ..., hits: _Optional[_Iterable[_Union[Hit, _Mapping]]] = ..., max_score: _Optional[float] = ...) -> None: ...

class NestedPosition(_message.Message):
    __slots__ = ("field", "offset")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    field: str
    offset: int
    def __init__(self, field: _Optional[str] = ..., offset: _Optional[int] = ...) -> None: ...

class Fragments(_message.Message):
    __slots__ = ("fragments",)
    FRAGMENTS_FIELD_NUMBER: _ClassVar[int]
    fragments: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, fragments: _Optional[_Iterable[str]] = ...) -> None: ...

class Breakdown(_message.Message):
    __slots__ = ("bm25", "cosine", "lexical", "dense", "fused")
    BM25_FIELD_NUMBER: _ClassVar[int]
    COSINE_FIELD_NUMBER: _ClassVar[int]
    LEXICAL_FIELD_NUMBER: _ClassVar[int]
    DENSE_FIELD_NUMBER: _ClassVar[int]
    FUSED_FIELD_NUMBER: _ClassVar[int]
    bm25: float
    cosine: float
    lexical: float
    dense: float
    fused: float
    def __init__(self, bm25: _Optional[float] = ..., cosine: _Optional[float] = ..., lexical: _Optional[float] = ..., dense: _Optional[float] = ..., fused: _Optional[float] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("value", "description", "operator", "details")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    value: float
    description: str
    operator: Derivation
    details: _containers.RepeatedCompositeFieldContainer[Explanation]
    def __init__(self, value: _Optional[float] = ..., description: _Optional[str] = ..., operator: _Optional[_Union[Derivation, str]] = ..., details: _Optional[_Iterable[_Union[Explanation, _Mapping]]] = ...) -> None: ...

class FacetResult(_message.Message):
    __slots__ = ("buckets", "sum_other_doc_count", "count", "min", "max", "avg", "sum", "value", "sum_of_squares", "variance", "variance_sampling", "std_deviation", "std_deviation_sampling", "upper_bound", "lower_bound", "top_hits")
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    SUM_OTHER_DOC_COUNT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    AVG_FIELD_NUMBER: _ClassVar[int]
    SUM_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    SUM_OF_SQUARES_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_SAMPLING_FIELD_NUMBER: _ClassVar[int]
    STD_DEVIATION_FIELD_NUMBER: _ClassVar[int]
    STD_DEVIATION_SAMPLING_FIELD_NUMBER: _ClassVar[int]
    UPPER_BOUND_FIELD_NUMBER: _ClassVar[int]
    LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    TOP_HITS_FIELD_NUMBER: _ClassVar[int]
    buckets: _containers.RepeatedCompositeFieldContainer[Bucket]
    sum_other_doc_count: int
    count: int
    min: float
    max: float
    avg: float
    sum: float
    value: float
    sum_of_squares: float
    variance: float
    variance_sampling: float
    std_deviation: float
    std_deviation_sampling: float
    upper_bound: float
    lower_bound: float
    top_hits: HitList
    def __init__(self, buckets: _Optional[_Iterable[_Union[Bucket, _Mapping]]] = ..., sum_other_doc_count: _Optional[int] = ..., count: _Optional[int] = ..., min: _Optional[float] = ..., max: _Optional[float] = ..., avg: _Optional[float] = ..., sum: _Optional[float] = ..., value: _Optional[float] = ..., sum_of_squares: _Optional[float] = ..., variance: _Optional[float] = ..., variance_sampling: _Optional[float] = ..., std_deviation: _Optional[float] = ..., std_deviation_sampling: _Optional[float] = ..., upper_bound: _Optional[float] = ..., lower_bound: _Optional[float] = ..., top_hits: _Optional[_Union[HitList, _Mapping]] = ...) -> None: ...

class Bucket(_message.Message):
    __slots__ = ("key", "key_as_string", "doc_count", "to", "facets")
    class FacetsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: FacetResult
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[FacetResult, _Mapping]] = ...) -> None: ...
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_AS_STRING_FIELD_NUMBER: _ClassVar[int]
    DOC_COUNT_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    key: Value
    key_as_string: str
    doc_count: int
    to: float
    facets: _containers.MessageMap[str, FacetResult]
    def __init__(self, key: _Optional[_Union[Value, _Mapping]] = ..., key_as_string: _Optional[str] = ..., doc_count: _Optional[int] = ..., to: _Optional[float] = ..., facets: _Optional[_Mapping[str, FacetResult]] = ..., **kwargs) -> None: ...

class BatchSearchRequest(_message.Message):
    __slots__ = ("index", "searches")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    index: str
    searches: _containers.RepeatedCompositeFieldContainer[SearchRequest]
    def __init__(self, index: _Optional[str] = ..., searches: _Optional[_Iterable[_Union[SearchRequest, _Mapping]]] = ...) -> None: ...

class BatchSearchResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[SearchResult]
    def __init__(self, results: _Optional[_Iterable[_Union[SearchResult, _Mapping]]] = ...) -> None: ...

class SearchResult(_message.Message):
    __slots__ = ("response", "error", "request_id", "traceparent")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    response: SearchResponse
    error: Error
    request_id: str
    traceparent: str
    def __init__(self, response: _Optional[_Union[SearchResponse, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ..., request_id: _Optional[str] = ..., traceparent: _Optional[str] = ...) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ("search", "id")
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    search: SearchRequest
    id: str
    def __init__(self, search: _Optional[_Union[SearchRequest, _Mapping]] = ..., id: _Optional[str] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("explanation",)
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    explanation: Explanation
    def __init__(self, explanation: _Optional[_Union[Explanation, _Mapping]] = ...) -> None: ...

class AnalyzeRequest(_message.Message):
    __slots__ = ("index", "text", "analyzer", "field", "normalizer", "char_filter_json", "tokenizer_json", "filter_json")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    NORMALIZER_FIELD_NUMBER: _ClassVar[int]
    CHAR_FILTER_JSON_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_JSON_FIELD_NUMBER: _ClassVar[int]
    FILTER_JSON_FIELD_NUMBER: _ClassVar[int]
    index: str
    text: str
    analyzer: str
    field: str
    normalizer: str
    char_filter_json: str
    tokenizer_json: str
    filter_json: str
    def __init__(self, index: _Optional[str] = ..., text: _Optional[str] = ..., analyzer: _Optional[str] = ..., field: _Optional[str] = ..., normalizer: _Optional[str] = ..., char_filter_json: _Optional[str] = ..., tokenizer_json: _Optional[str] = ..., filter_json: _Optional[str] = ...) -> None: ...

class AnalyzeResponse(_message.Message):
    __slots__ = ("tokens",)
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    tokens: _containers.RepeatedCompositeFieldContainer[AnalyzedToken]
    def __init__(self, tokens: _Optional[_Iterable[_Union[AnalyzedToken, _Mapping]]] = ...) -> None: ...

class AnalyzedToken(_message.Message):
    __slots__ = ("token", "position", "start_offset", "end_offset", "position_length")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    START_OFFSET_FIELD_NUMBER: _ClassVar[int]
    END_OFFSET_FIELD_NUMBER: _ClassVar[int]
    POSITION_LENGTH_FIELD_NUMBER: _ClassVar[int]
    token: str
    position: int
    start_offset: int
    end_offset: int
    position_length: int
    def __init__(self, token: _Optional[str] = ..., position: _Optional[int] = ..., start_offset: _Optional[int] = ..., end_offset: _Optional[int] = ..., position_length: _Optional[int] = ...) -> None: ...

class Document(_message.Message):
    __slots__ = ("id", "source", "source_json", "vector")
    class SourceEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_JSON_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    id: str
    source: _containers.MessageMap[str, Value]
    source_json: str
    vector: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, id: _Optional[str] = ..., source: _Optional[_Mapping[str, Value]] = ..., source_json: _Optional[str] = ..., vector: _Optional[_Iterable[float]] = ...) -> None: ...

class WriteRequest(_message.Message):
    __slots__ = ("index", "documents", "commit", "documents_json")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    index: str
    documents: _containers.RepeatedCompositeFieldContainer[Document]
    commit: bool
    documents_json: bytes
    def __init__(self, index: _Optional[str] = ..., documents: _Optional[_Iterable[_Union[Document, _Mapping]]] = ..., commit: _Optional[bool] = ..., documents_json: _Optional[bytes] = ...) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ("index", "ids", "commit")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    index: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    commit: bool
    def __init__(self, index: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ..., commit: _Optional[bool] = ...) -> None: ...

class DeleteByQueryRequest(_message.Message):
    __slots__ = ("search", "max_docs")
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    MAX_DOCS_FIELD_NUMBER: _ClassVar[int]
    search: SearchRequest
    max_docs: int
    def __init__(self, search: _Optional[_Union[SearchRequest, _Mapping]] = ..., max_docs: _Optional[int] = ...) -> None: ...

class DeleteByQueryResult(_message.Message):
    __slots__ = ("total", "deleted", "version_conflicts")
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    VERSION_CONFLICTS_FIELD_NUMBER: _ClassVar[int]
    total: int
    deleted: int
    version_conflicts: int
    def __init__(self, total: _Optional[int] = ..., deleted: _Optional[int] = ..., version_conflicts: _Optional[int] = ...) -> None: ...

class WriteResult(_message.Message):
    __slots__ = ("sequence", "created", "updated", "unchanged", "deleted", "embedded", "truncated")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    UPDATED_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    EMBEDDED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    created: int
    updated: int
    unchanged: int
    deleted: int
    embedded: int
    truncated: int
    def __init__(self, sequence: _Optional[int] = ..., created: _Optional[int] = ..., updated: _Optional[int] = ..., unchanged: _Optional[int] = ..., deleted: _Optional[int] = ..., embedded: _Optional[int] = ..., truncated: _Optional[int] = ...) -> None: ...

class BulkRequest(_message.Message):
    __slots__ = ("index", "operations")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    index: str
    operations: _containers.RepeatedCompositeFieldContainer[Operation]
    def __init__(self, index: _Optional[str] = ..., operations: _Optional[_Iterable[_Union[Operation, _Mapping]]] = ...) -> None: ...

class Operation(_message.Message):
    __slots__ = ("action", "id", "document")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    action: Action
    id: str
    document: Document
    def __init__(self, action: _Optional[_Union[Action, str]] = ..., id: _Optional[str] = ..., document: _Optional[_Union[Document, _Mapping]] = ...) -> None: ...

class BulkResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[ItemResult]
    def __init__(self, results: _Optional[_Iterable[_Union[ItemResult, _Mapping]]] = ...) -> None: ...

class ItemResult(_message.Message):
    __slots__ = ("id", "outcome", "error", "version")
    ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    id: str
    outcome: Outcome
    error: Error
    version: int
    def __init__(self, id: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., error: _Optional[_Union[Error, _Mapping]] = ..., version: _Optional[int] = ...) -> None: ...

class GetDocumentRequest(_message.Message):
    __slots__ = ("index", "id", "typed_source")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TYPED_SOURCE_FIELD_NUMBER: _ClassVar[int]
    index: str
    id: str
    typed_source: bool
    def __init__(self, index: _Optional[str] = ..., id: _Optional[str] = ..., typed_source: _Optional[bool] = ...) -> None: ...

class ListIdsRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class ListIdsResponse(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ExportRequest(_message.Message):
    __slots__ = ("index", "vectors", "typed_source", "unfiltered")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    TYPED_SOURCE_FIELD_NUMBER: _ClassVar[int]
    UNFILTERED_FIELD_NUMBER: _ClassVar[int]
    index: str
    vectors: bool
    typed_source: bool
    unfiltered: bool
    def __init__(self, index: _Optional[str] = ..., vectors: _Optional[bool] = ..., typed_source: _Optional[bool] = ..., unfiltered: _Optional[bool] = ...) -> None: ...

class ExportResponse(_message.Message):
    __slots__ = ("documents",)
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedCompositeFieldContainer[Document]
    def __init__(self, documents: _Optional[_Iterable[_Union[Document, _Mapping]]] = ...) -> None: ...

class RecordEventsRequest(_message.Message):
    __slots__ = ("index", "events", "events_json")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    index: str
    events: _containers.RepeatedCompositeFieldContainer[Event]
    events_json: str
    def __init__(self, index: _Optional[str] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., events_json: _Optional[str] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("action_name", "query_id", "event_attributes", "timestamp", "client_id", "session_id", "user_id", "application", "message_type", "message")
    ACTION_NAME_FIELD_NUMBER: _ClassVar[int]
    QUERY_ID_FIELD_NUMBER: _ClassVar[int]
    EVENT_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_TYPE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    action_name: str
    query_id: str
    event_attributes: EventAttributes
    timestamp: str
    client_id: str
    session_id: str
    user_id: str
    application: str
    message_type: str
    message: str
    def __init__(self, action_name: _Optional[str] = ..., query_id: _Optional[str] = ..., event_attributes: _Optional[_Union[EventAttributes, _Mapping]] = ..., timestamp: _Optional[str] = ..., client_id: _Optional[str] = ..., session_id: _Optional[str] = ..., user_id: _Optional[str] = ..., application: _Optional[str] = ..., message_type: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class EventAttributes(_message.Message):
    __slots__ = ("object", "position")
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    object: EventObject
    position: EventPosition
    def __init__(self, object: _Optional[_Union[EventObject, _Mapping]] = ..., position: _Optional[_Union[EventPosition, _Mapping]] = ...) -> None: ...

class EventObject(_message.Message):
    __slots__ = ("object_id",)
    OBJECT_ID_FIELD_NUMBER: _ClassVar[int]
    object_id: str
    def __init__(self, object_id: _Optional[str] = ...) -> None: ...

class EventPosition(_message.Message):
    __slots__ = ("ordinal",)
    ORDINAL_FIELD_NUMBER: _ClassVar[int]
    ordinal: int
    def __init__(self, ordinal: _Optional[int] = ...) -> None: ...

class RecordEventsResponse(_message.Message):
    __slots__ = ("recorded",)
    RECORDED_FIELD_NUMBER: _ClassVar[int]
    recorded: int
    def __init__(self, recorded: _Optional[int] = ...) -> None: ...

class ExportQueryLogRequest(_message.Message):
    __slots__ = ("index", "kind")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    index: str
    kind: LogRecordKind
    def __init__(self, index: _Optional[str] = ..., kind: _Optional[_Union[LogRecordKind, str]] = ...) -> None: ...

class ExportQueryLogResponse(_message.Message):
    __slots__ = ("records_json",)
    RECORDS_JSON_FIELD_NUMBER: _ClassVar[int]
    records_json: str
    def __init__(self, records_json: _Optional[str] = ...) -> None: ...

class ForgetClientRequest(_message.Message):
    __slots__ = ("index", "client_id")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    index: str
    client_id: str
    def __init__(self, index: _Optional[str] = ..., client_id: _Optional[str] = ...) -> None: ...

class ForgetResult(_message.Message):
    __slots__ = ("searches", "events")
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    searches: int
    events: int
    def __init__(self, searches: _Optional[int] = ..., events: _Optional[int] = ...) -> None: ...

class GetAnalyticsRequest(_message.Message):
    __slots__ = ("index", "days", "size")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    index: str
    days: float
    size: int
    def __init__(self, index: _Optional[str] = ..., days: _Optional[float] = ..., size: _Optional[int] = ...) -> None: ...

class Analytics(_message.Message):
    __slots__ = ("searches", "clients", "no_hit_searches", "clicked_searches", "cart_searches", "purchase_searches", "top_queries", "no_hit_queries", "no_click_queries", "positions")
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CLIENTS_FIELD_NUMBER: _ClassVar[int]
    NO_HIT_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CLICKED_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CART_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    PURCHASE_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    TOP_QUERIES_FIELD_NUMBER: _ClassVar[int]
    NO_HIT_QUERIES_FIELD_NUMBER: _ClassVar[int]
    NO_CLICK_QUERIES_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    searches: int
    clients: int
    no_hit_searches: int
    clicked_searches: int
    cart_searches: int
    purchase_searches: int
    top_queries: _containers.RepeatedCompositeFieldContainer[QueryStatistics]
    no_hit_queries: _containers.RepeatedCompositeFieldContainer[QueryStatistics]
    no_click_queries: _containers.RepeatedCompositeFieldContainer[QueryStatistics]
    positions: _containers.RepeatedCompositeFieldContainer[PositionStatistics]
    def __init__(self, searches: _Optional[int] = ..., clients: _Optional[int] = ..., no_hit_searches: _Optional[int] = ..., clicked_searches: _Optional[int] = ..., cart_searches: _Optional[int] = ..., purchase_searches: _Optional[int] = ..., top_queries: _Optional[_Iterable[_Union[QueryStatistics, _Mapping]]] = ..., no_hit_queries: _Optional[_Iterable[_Union[QueryStatistics, _Mapping]]] = ..., no_click_queries: _Optional[_Iterable[_Union[QueryStatistics, _Mapping]]] = ..., positions: _Optional[_Iterable[_Union[PositionStatistics, _Mapping]]] = ...) -> None: ...

class QueryStatistics(_message.Message):
    __slots__ = ("query", "searches", "clients", "no_hit_searches", "clicked_searches", "cart_searches", "purchase_searches")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CLIENTS_FIELD_NUMBER: _ClassVar[int]
    NO_HIT_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CLICKED_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CART_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    PURCHASE_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    query: str
    searches: int
    clients: int
    no_hit_searches: int
    clicked_searches: int
    cart_searches: int
    purchase_searches: int
    def __init__(self, query: _Optional[str] = ..., searches: _Optional[int] = ..., clients: _Optional[int] = ..., no_hit_searches: _Optional[int] = ..., clicked_searches: _Optional[int] = ..., cart_searches: _Optional[int] = ..., purchase_searches: _Optional[int] = ...) -> None: ...

class PositionStatistics(_message.Message):
    __slots__ = ("position", "impressions", "clicks", "click_rate")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    IMPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    CLICK_RATE_FIELD_NUMBER: _ClassVar[int]
    position: int
    impressions: int
    clicks: int
    click_rate: float
    def __init__(self, position: _Optional[int] = ..., impressions: _Optional[int] = ..., clicks: _Optional[int] = ..., click_rate: _Optional[float] = ...) -> None: ...

class SuggestQueriesRequest(_message.Message):
    __slots__ = ("index", "text", "size", "filter", "filter_json")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    FILTER_JSON_FIELD_NUMBER: _ClassVar[int]
    index: str
    text: str
    size: int
    filter: Query
    filter_json: str
    def __init__(self, index: _Optional[str] = ..., text: _Optional[str] = ..., size: _Optional[int] = ..., filter: _Optional[_Union[Query, _Mapping]] = ..., filter_json: _Optional[str] = ...) -> None: ...

class SuggestQueriesResponse(_message.Message):
    __slots__ = ("suggestions",)
    SUGGESTIONS_FIELD_NUMBER: _ClassVar[int]
    suggestions: _containers.RepeatedCompositeFieldContainer[QuerySuggestion]
    def __init__(self, suggestions: _Optional[_Iterable[_Union[QuerySuggestion, _Mapping]]] = ...) -> None: ...

class QuerySuggestion(_message.Message):
    __slots__ = ("text", "source", "total")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    text: str
    source: SuggestionSource
    total: int
    def __init__(self, text: _Optional[str] = ..., source: _Optional[_Union[SuggestionSource, str]] = ..., total: _Optional[int] = ...) -> None: ...

class StartExperimentRequest(_message.Message):
    __slots__ = ("index", "experiment", "profiles", "method", "action")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    PROFILES_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    index: str
    experiment: str
    profiles: _containers.RepeatedScalarFieldContainer[str]
    method: ExperimentMethod
    action: str
    def __init__(self, index: _Optional[str] = ..., experiment: _Optional[str] = ..., profiles: _Optional[_Iterable[str]] = ..., method: _Optional[_Union[ExperimentMethod, str]] = ..., action: _Optional[str] = ...) -> None: ...

class GetExperimentRequest(_message.Message):
    __slots__ = ("index", "experiment")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    index: str
    experiment: str
    def __init__(self, index: _Optional[str] = ..., experiment: _Optional[str] = ...) -> None: ...

class StopExperimentRequest(_message.Message):
    __slots__ = ("index", "experiment")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    index: str
    experiment: str
    def __init__(self, index: _Optional[str] = ..., experiment: _Optional[str] = ...) -> None: ...

class ListExperimentsRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class ListExperimentsResponse(_message.Message):
    __slots__ = ("experiments",)
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    experiments: _containers.RepeatedCompositeFieldContainer[ExperimentReport]
    def __init__(self, experiments: _Optional[_Iterable[_Union[ExperimentReport, _Mapping]]] = ...) -> None: ...

class ExperimentReport(_message.Message):
    __slots__ = ("name", "profiles", "method", "action", "started_at", "stopped_at", "winner", "searches", "clients", "difference", "low", "high", "results", "history")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROFILES_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    STOPPED_AT_FIELD_NUMBER: _ClassVar[int]
    WINNER_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CLIENTS_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    name: str
    profiles: _containers.RepeatedScalarFieldContainer[str]
    method: ExperimentMethod
    action: str
    started_at: str
    stopped_at: str
    winner: str
    searches: int
    clients: int
    difference: float
    low: float
    high: float
    results: _containers.RepeatedCompositeFieldContainer[ProfileResult]
    history: _containers.RepeatedCompositeFieldContainer[ExperimentPoint]
    def __init__(self, name: _Optional[str] = ..., profiles: _Optional[_Iterable[str]] = ..., method: _Optional[_Union[ExperimentMethod, str]] = ..., action: _Optional[str] = ..., started_at: _Optional[str] = ..., stopped_at: _Optional[str] = ..., winner: _Optional[str] = ..., searches: _Optional[int] = ..., clients: _Optional[int] = ..., difference: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., results: _Optional[_Iterable[_Union[ProfileResult, _Mapping]]] = ..., history: _Optional[_Iterable[_Union[ExperimentPoint, _Mapping]]] = ...) -> None: ...

class ProfileResult(_message.Message):
    __slots__ = ("profile", "searches", "clients", "score")
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CLIENTS_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    profile: str
    searches: int
    clients: int
    score: float
    def __init__(self, profile: _Optional[str] = ..., searches: _Optional[int] = ..., clients: _Optional[int] = ..., score: _Optional[float] = ...) -> None: ...

class ExperimentPoint(_message.Message):
    __slots__ = ("searches", "difference", "low", "high")
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    searches: int
    difference: float
    low: float
    high: float
    def __init__(self, searches: _Optional[int] = ..., difference: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class IndexDefinition(_message.Message):
    __slots__ = ("settings", "mappings", "embedding", "aliases")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    MAPPINGS_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    settings: IndexSettings
    mappings: Mappings
    embedding: Embedding
    aliases: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, settings: _Optional[_Union[IndexSettings, _Mapping]] = ..., mappings: _Optional[_Union[Mappings, _Mapping]] = ..., embedding: _Optional[_Union[Embedding, _Mapping]] = ..., aliases: _Optional[_Iterable[str]] = ...) -> None: ...

class IndexSettings(_message.Message):
    __slots__ = ("similarity", "number_of_shards", "number_of_replicas")
    class SimilarityEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Similarity
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Similarity, _Mapping]] = ...) -> None: ...
    SIMILARITY_FIELD_NUMBER: _ClassVar[int]
    NUMBER_OF_SHARDS_FIELD_NUMBER: _ClassVar[int]
    NUMBER_OF_REPLICAS_FIELD_NUMBER: _ClassVar[int]
    similarity: _containers.MessageMap[str, Similarity]
    number_of_shards: int
    number_of_replicas: int
    def __init__(self, similarity: _Optional[_Mapping[str, Similarity]] = ..., number_of_shards: _Optional[int] = ..., number_of_replicas: _Optional[int] = ...) -> None: ...

class Similarity(_message.Message):
    __slots__ = ("k1", "b")
    K1_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    k1: float
    b: float
    def __init__(self, k1: _Optional[float] = ..., b: _Optional[float] = ...) -> None: ...

class Mappings(_message.Message):
    __slots__ = ("properties", "dynamic", "date_detection")
    class PropertiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: FieldMapping
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[FieldMapping, _Mapping]] = ...) -> None: ...
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    DYNAMIC_FIELD_NUMBER: _ClassVar[int]
    DATE_DETECTION_FIELD_NUMBER: _ClassVar[int]
    properties: _containers.MessageMap[str, FieldMapping]
    dynamic: Dynamic
    date_detection: bool
    def __init__(self, properties: _Optional[_Mapping[str, FieldMapping]] = ..., dynamic: _Optional[_Union[Dynamic, str]] = ..., date_detection: _Optional[bool] = ...) -> None: ...

class FieldMapping(_message.Message):
    __slots__ = ("type", "analyzer", "search_analyzer", "similarity", "format", "ignore_above", "scaling_factor", "fields", "properties", "dynamic", "enabled", "include_in_parent", "include_in_root", "preserve_separators", "preserve_position_increments", "max_input_length", "dimension", "space_type")
    class FieldsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: FieldMapping
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[FieldMapping, _Mapping]] = ...) -> None: ...
    class PropertiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: FieldMapping
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[FieldMapping, _Mapping]] = ...) -> None: ...
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ANALYZER_FIELD_NUMBER: _ClassVar[int]
    SEARCH_ANALYZER_FIELD_NUMBER: _ClassVar[int]
    SIMILARITY_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    IGNORE_ABOVE_FIELD_NUMBER: _ClassVar[int]
    SCALING_FACTOR_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    DYNAMIC_FIELD_NUMBER: _ClassVar[int]
    ENABLED_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_IN_PARENT_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_IN_ROOT_FIELD_NUMBER: _ClassVar[int]
    PRESERVE_SEPARATORS_FIELD_NUMBER: _ClassVar[int]
    PRESERVE_POSITION_INCREMENTS_FIELD_NUMBER: _ClassVar[int]
    MAX_INPUT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    SPACE_TYPE_FIELD_NUMBER: _ClassVar[int]
    type: FieldType
    analyzer: str
    search_analyzer: str
    similarity: str
    format: str
    ignore_above: int
    scaling_factor: float
    fields: _containers.MessageMap[str, FieldMapping]
    properties: _containers.MessageMap[str, FieldMapping]
    dynamic: Dynamic
    enabled: bool
    include_in_parent: bool
    include_in_root: bool
    preserve_separators: bool
    preserve_position_increments: bool
    max_input_length: int
    dimension: int
    space_type: str
    def __init__(self, type: _Optional[_Union[FieldType, str]] = ..., analyzer: _Optional[str] = ..., search_analyzer: _Optional[str] = ..., similarity: _Optional[str] = ..., format: _Optional[str] = ..., ignore_above: _Optional[int] = ..., scaling_factor: _Optional[float] = ..., fields: _Optional[_Mapping[str, FieldMapping]] = ..., properties: _Optional[_Mapping[str, FieldMapping]] = ..., dynamic: _Optional[_Union[Dynamic, str]] = ..., enabled: _Optional[bool] = ..., include_in_parent: _Optional[bool] = ..., include_in_root: _Optional[bool] = ..., preserve_separators: _Optional[bool] = ..., preserve_position_increments: _Optional[bool] = ..., max_input_length: _Optional[int] = ..., dimension: _Optional[int] = ..., space_type: _Optional[str] = ...) -> None: ...

class Embedding(_message.Message):
    __slots__ = ("model", "fields", "dimensions", "disabled", "revision", "fingerprint", "similarity")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    SIMILARITY_FIELD_NUMBER: _ClassVar[int]
    model: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    dimensions: int
    disabled: bool
    revision: str
    fingerprint: str
    similarity: str
    def __init__(self, model: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ..., dimensions: _Optional[int] = ..., disabled: _Optional[bool] = ..., revision: _Optional[str] = ..., fingerprint: _Optional[str] = ..., similarity: _Optional[str] = ...) -> None: ...

class IndexInfo(_message.Message):
    __slots__ = ("name", "definition_json", "documents", "vectors", "segments", "sequence", "disk_bytes", "synonyms", "profiles_json", "default_profile", "field_types", "shards", "aliases")
    class FieldTypesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    DEFINITION_JSON_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    DISK_BYTES_FIELD_NUMBER: _ClassVar[int]
    SYNONYMS_FIELD_NUMBER: _ClassVar[int]
    PROFILES_JSON_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_PROFILE_FIELD_NUMBER: _ClassVar[int]
    FIELD_TYPES_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    name: str
    definition_json: str
    documents: int
    vectors: int
    segments: int
    sequence: int
    disk_bytes: int
    synonyms: str
    profiles_json: str
    default_profile: str
    field_types: _containers.ScalarMap[str, str]
    shards: _containers.RepeatedCompositeFieldContainer[ShardInfo]
    aliases: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., definition_json: _Optional[str] = ..., documents: _Optional[int] = ..., vectors: _Optional[int] = ..., segments: _Optional[int] = ..., sequence: _Optional[int] = ..., disk_bytes: _Optional[int] = ..., synonyms: _Optional[str] = ..., profiles_json: _Optional[str] = ..., default_profile: _Optional[str] = ..., field_types: _Optional[_Mapping[str, str]] = ..., shards: _Optional[_Iterable[_Union[ShardInfo, _Mapping]]] = ..., aliases: _Optional[_Iterable[str]] = ...) -> None: ...

class ShardInfo(_message.Message):
    __slots__ = ("documents", "nodes")
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    documents: int
    nodes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, documents: _Optional[int] = ..., nodes: _Optional[_Iterable[str]] = ...) -> None: ...

class CreateIndexRequest(_message.Message):
    __slots__ = ("index", "definition", "definition_json")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    DEFINITION_FIELD_NUMBER: _ClassVar[int]
    DEFINITION_JSON_FIELD_NUMBER: _ClassVar[int]
    index: str
    definition: IndexDefinition
    definition_json: str
    def __init__(self, index: _Optional[str] = ..., definition: _Optional[_Union[IndexDefinition, _Mapping]] = ..., definition_json: _Optional[str] = ...) -> None: ...

class DescribeIndexRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class ListIndexesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListIndexesResponse(_message.Message):
    __slots__ = ("indexes",)
    INDEXES_FIELD_NUMBER: _ClassVar[int]
    indexes: _containers.RepeatedCompositeFieldContainer[IndexInfo]
    def __init__(self, indexes: _Optional[_Iterable[_Union[IndexInfo, _Mapping]]] = ...) -> None: ...

class DropIndexRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class DropIndexResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class UpdateAliasesRequest(_message.Message):
    __slots__ = ("actions",)
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    actions: _containers.RepeatedCompositeFieldContainer[AliasAction]
    def __init__(self, actions: _Optional[_Iterable[_Union[AliasAction, _Mapping]]] = ...) -> None: ...

class AliasAction(_message.Message):
    __slots__ = ("type", "index", "alias", "must_exist")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    MUST_EXIST_FIELD_NUMBER: _ClassVar[int]
    type: AliasActionType
    index: str
    alias: str
    must_exist: bool
    def __init__(self, type: _Optional[_Union[AliasActionType, str]] = ..., index: _Optional[str] = ..., alias: _Optional[str] = ..., must_exist: _Optional[bool] = ...) -> None: ...

class UpdateAliasesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListAliasesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListAliasesResponse(_message.Message):
    __slots__ = ("aliases",)
    class AliasesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    aliases: _containers.ScalarMap[str, str]
    def __init__(self, aliases: _Optional[_Mapping[str, str]] = ...) -> None: ...

class PutMappingRequest(_message.Message):
    __slots__ = ("index", "mappings", "mappings_json")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    MAPPINGS_FIELD_NUMBER: _ClassVar[int]
    MAPPINGS_JSON_FIELD_NUMBER: _ClassVar[int]
    index: str
    mappings: Mappings
    mappings_json: str
    def __init__(self, index: _Optional[str] = ..., mappings: _Optional[_Union[Mappings, _Mapping]] = ..., mappings_json: _Optional[str] = ...) -> None: ...

class SetDefaultsRequest(_message.Message):
    __slots__ = ("index", "defaults", "defaults_json")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    DEFAULTS_FIELD_NUMBER: _ClassVar[int]
    DEFAULTS_JSON_FIELD_NUMBER: _ClassVar[int]
    index: str
    defaults: HybridSettings
    defaults_json: str
    def __init__(self, index: _Optional[str] = ..., defaults: _Optional[_Union[HybridSettings, _Mapping]] = ..., defaults_json: _Optional[str] = ...) -> None: ...

class SetSynonymsRequest(_message.Message):
    __slots__ = ("index", "rules")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    index: str
    rules: str
    def __init__(self, index: _Optional[str] = ..., rules: _Optional[str] = ...) -> None: ...

class SetSynonymsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RankingProfile(_message.Message):
    __slots__ = ("settings", "alpha_by_kind", "rules", "curations", "ranker", "query_adapter")
    class AlphaByKindEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    ALPHA_BY_KIND_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    CURATIONS_FIELD_NUMBER: _ClassVar[int]
    RANKER_FIELD_NUMBER: _ClassVar[int]
    QUERY_ADAPTER_FIELD_NUMBER: _ClassVar[int]
    settings: HybridSettings
    alpha_by_kind: _containers.ScalarMap[str, float]
    rules: FunctionScore
    curations: _containers.RepeatedCompositeFieldContainer[Curation]
    ranker: Ranker
    query_adapter: QueryAdapter
    def __init__(self, settings: _Optional[_Union[HybridSettings, _Mapping]] = ..., alpha_by_kind: _Optional[_Mapping[str, float]] = ..., rules: _Optional[_Union[FunctionScore, _Mapping]] = ..., curations: _Optional[_Iterable[_Union[Curation, _Mapping]]] = ..., ranker: _Optional[_Union[Ranker, _Mapping]] = ..., query_adapter: _Optional[_Union[QueryAdapter, _Mapping]] = ...) -> None: ...

class Ranker(_message.Message):
    __slots__ = ("features", "window", "depth", "split_features", "thresholds", "leaf_values", "fingerprint", "requires_dense")
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FEATURES_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    LEAF_VALUES_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    REQUIRES_DENSE_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedScalarFieldContainer[str]
    window: int
    depth: int
    split_features: bytes
    thresholds: bytes
    leaf_values: bytes
    fingerprint: str
    requires_dense: bool
    def __init__(self, features: _Optional[_Iterable[str]] = ..., window: _Optional[int] = ..., depth: _Optional[int] = ..., split_features: _Optional[bytes] = ..., thresholds: _Optional[bytes] = ..., leaf_values: _Optional[bytes] = ..., fingerprint: _Optional[str] = ..., requires_dense: _Optional[bool] = ...) -> None: ...

class QueryAdapter(_message.Message):
    __slots__ = ("dimensions", "rank", "down", "up", "fingerprint")
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    DOWN_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    dimensions: int
    rank: int
    down: bytes
    up: bytes
    fingerprint: str
    def __init__(self, dimensions: _Optional[int] = ..., rank: _Optional[int] = ..., down: _Optional[bytes] = ..., up: _Optional[bytes] = ..., fingerprint: _Optional[str] = ...) -> None: ...

class Curation(_message.Message):
    __slots__ = ("query", "pinned", "hidden", "category")
    class CategoryEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    QUERY_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    query: str
    pinned: _containers.RepeatedScalarFieldContainer[str]
    hidden: _containers.RepeatedScalarFieldContainer[str]
    category: _containers.ScalarMap[str, str]
    def __init__(self, query: _Optional[str] = ..., pinned: _Optional[_Iterable[str]] = ..., hidden: _Optional[_Iterable[str]] = ..., category: _Optional[_Mapping[str, str]] = ...) -> None: ...

class SaveProfileRequest(_message.Message):
    __slots__ = ("index", "name", "profile", "profile_json", "make_default")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    PROFILE_JSON_FIELD_NUMBER: _ClassVar[int]
    MAKE_DEFAULT_FIELD_NUMBER: _ClassVar[int]
    index: str
    name: str
    profile: RankingProfile
    profile_json: str
    make_default: bool
    def __init__(self, index: _Optional[str] = ..., name: _Optional[str] = ..., profile: _Optional[_Union[RankingProfile, _Mapping]] = ..., profile_json: _Optional[str] = ..., make_default: _Optional[bool] = ...) -> None: ...

class SaveProfileResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteProfileRequest(_message.Message):
    __slots__ = ("index", "name")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    index: str
    name: str
    def __init__(self, index: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class DeleteProfileResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReindexRequest(_message.Message):
    __slots__ = ("index", "definition", "definition_json")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    DEFINITION_FIELD_NUMBER: _ClassVar[int]
    DEFINITION_JSON_FIELD_NUMBER: _ClassVar[int]
    index: str
    definition: IndexDefinition
    definition_json: str
    def __init__(self, index: _Optional[str] = ..., definition: _Optional[_Union[IndexDefinition, _Mapping]] = ..., definition_json: _Optional[str] = ...) -> None: ...

class BackupRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class BackupResponse(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...

class RestoreRequest(_message.Message):
    __slots__ = ("index", "chunk", "commit")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    index: str
    chunk: bytes
    commit: bool
    def __init__(self, index: _Optional[str] = ..., chunk: _Optional[bytes] = ..., commit: _Optional[bool] = ...) -> None: ...

class CheckIndexRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class CheckReport(_message.Message):
    __slots__ = ("documents", "segments", "damaged")
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    documents: int
    segments: int
    damaged: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, documents: _Optional[int] = ..., segments: _Optional[int] = ..., damaged: _Optional[_Iterable[str]] = ...) -> None: ...

class JudgedQuery(_message.Message):
    __slots__ = ("text", "grades", "id", "label", "vector")
    class GradesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    TEXT_FIELD_NUMBER: _ClassVar[int]
    GRADES_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    text: str
    grades: _containers.ScalarMap[str, float]
    id: str
    label: str
    vector: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, text: _Optional[str] = ..., grades: _Optional[_Mapping[str, float]] = ..., id: _Optional[str] = ..., label: _Optional[str] = ..., vector: _Optional[_Iterable[float]] = ...) -> None: ...

class ClickedSearch(_message.Message):
    __slots__ = ("text", "hits", "clicked", "positions", "count")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    CLICKED_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    text: str
    hits: _containers.RepeatedScalarFieldContainer[str]
    clicked: _containers.RepeatedScalarFieldContainer[str]
    positions: _containers.RepeatedScalarFieldContainer[int]
    count: int
    def __init__(self, text: _Optional[str] = ..., hits: _Optional[_Iterable[str]] = ..., clicked: _Optional[_Iterable[str]] = ..., positions: _Optional[_Iterable[int]] = ..., count: _Optional[int] = ...) -> None: ...

class Clicks(_message.Message):
    __slots__ = ("query_log", "searches")
    QUERY_LOG_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    query_log: bool
    searches: _containers.RepeatedCompositeFieldContainer[ClickedSearch]
    def __init__(self, query_log: _Optional[bool] = ..., searches: _Optional[_Iterable[_Union[ClickedSearch, _Mapping]]] = ...) -> None: ...

class ClickSummary(_message.Message):
    __slots__ = ("searches", "clicks", "queries", "propensities", "continuation", "limitation")
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PROPENSITIES_FIELD_NUMBER: _ClassVar[int]
    CONTINUATION_FIELD_NUMBER: _ClassVar[int]
    LIMITATION_FIELD_NUMBER: _ClassVar[int]
    searches: int
    clicks: int
    queries: int
    propensities: _containers.RepeatedScalarFieldContainer[float]
    continuation: float
    limitation: str
    def __init__(self, searches: _Optional[int] = ..., clicks: _Optional[int] = ..., queries: _Optional[int] = ..., propensities: _Optional[_Iterable[float]] = ..., continuation: _Optional[float] = ..., limitation: _Optional[str] = ...) -> None: ...

class EvaluateRequest(_message.Message):
    __slots__ = ("index", "queries", "k", "settings", "rules", "rules_json", "ranking_profile", "hits", "clicks", "baseline")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    RULES_JSON_FIELD_NUMBER: _ClassVar[int]
    RANKING_PROFILE_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    index: str
    queries: _containers.RepeatedCompositeFieldContainer[JudgedQuery]
    k: int
    settings: HybridSettings
    rules: FunctionScore
    rules_json: str
    ranking_profile: str
    hits: int
    clicks: Clicks
    baseline: _containers.RepeatedCompositeFieldContainer[QueryEvaluation]
    def __init__(self, index: _Optional[str] = ..., queries: _Optional[_Iterable[_Union[JudgedQuery, _Mapping]]] = ..., k: _Optional[int] = ..., settings: _Optional[_Union[HybridSettings, _Mapping]] = ..., rules: _Optional[_Union[FunctionScore, _Mapping]] = ..., rules_json: _Optional[str] = ..., ranking_profile: _Optional[str] = ..., hits: _Optional[int] = ..., clicks: _Optional[_Union[Clicks, _Mapping]] = ..., baseline: _Optional[_Iterable[_Union[QueryEvaluation, _Mapping]]] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("queries", "metrics", "unknown_ids", "warnings", "per_query", "gain", "losses", "clicks")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_IDS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    PER_QUERY_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    queries: int
    metrics: _containers.ScalarMap[str, float]
    unknown_ids: _containers.RepeatedScalarFieldContainer[str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    per_query: _containers.RepeatedCompositeFieldContainer[QueryEvaluation]
    gain: Comparison
    losses: _containers.RepeatedCompositeFieldContainer[QueryChange]
    clicks: ClickSummary
    def __init__(self, queries: _Optional[int] = ..., metrics: _Optional[_Mapping[str, float]] = ..., unknown_ids: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ..., per_query: _Optional[_Iterable[_Union[QueryEvaluation, _Mapping]]] = ..., gain: _Optional[_Union[Comparison, _Mapping]] = ..., losses: _Optional[_Iterable[_Union[QueryChange, _Mapping]]] = ..., clicks: _Optional[_Union[ClickSummary, _Mapping]] = ...) -> None: ...

class QueryEvaluation(_message.Message):
    __slots__ = ("id", "text", "metrics", "ids", "scores")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    id: str
    text: str
    metrics: _containers.ScalarMap[str, float]
    ids: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, id: _Optional[str] = ..., text: _Optional[str] = ..., metrics: _Optional[_Mapping[str, float]] = ..., ids: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ...) -> None: ...

class TuneRequest(_message.Message):
    __slots__ = ("index", "queries", "k", "settings", "rules", "rules_json", "ranking_profile", "metric", "joint", "clicks")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    RULES_JSON_FIELD_NUMBER: _ClassVar[int]
    RANKING_PROFILE_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    JOINT_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    index: str
    queries: _containers.RepeatedCompositeFieldContainer[JudgedQuery]
    k: int
    settings: HybridSettings
    rules: FunctionScore
    rules_json: str
    ranking_profile: str
    metric: str
    joint: bool
    clicks: Clicks
    def __init__(self, index: _Optional[str] = ..., queries: _Optional[_Iterable[_Union[JudgedQuery, _Mapping]]] = ..., k: _Optional[int] = ..., settings: _Optional[_Union[HybridSettings, _Mapping]] = ..., rules: _Optional[_Union[FunctionScore, _Mapping]] = ..., rules_json: _Optional[str] = ..., ranking_profile: _Optional[str] = ..., metric: _Optional[str] = ..., joint: _Optional[bool] = ..., clicks: _Optional[_Union[Clicks, _Mapping]] = ...) -> None: ...

class Tuning(_message.Message):
    __slots__ = ("metric", "queries", "verdict", "gain", "changes", "profile_json", "normalization", "best_alpha", "plateau_low", "plateau_high", "curve", "curves", "baselines", "kinds", "labels", "kinds_gain", "labels_gain", "rules_effect", "wins", "losses", "warnings", "clicks", "tuned_curve", "tuned_plateau_low", "tuned_plateau_high")
    class BaselinesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    METRIC_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    PROFILE_JSON_FIELD_NUMBER: _ClassVar[int]
    NORMALIZATION_FIELD_NUMBER: _ClassVar[int]
    BEST_ALPHA_FIELD_NUMBER: _ClassVar[int]
    PLATEAU_LOW_FIELD_NUMBER: _ClassVar[int]
    PLATEAU_HIGH_FIELD_NUMBER: _ClassVar[int]
    CURVE_FIELD_NUMBER: _ClassVar[int]
    CURVES_FIELD_NUMBER: _ClassVar[int]
    BASELINES_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    KINDS_GAIN_FIELD_NUMBER: _ClassVar[int]
    LABELS_GAIN_FIELD_NUMBER: _ClassVar[int]
    RULES_EFFECT_FIELD_NUMBER: _ClassVar[int]
    WINS_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    TUNED_CURVE_FIELD_NUMBER: _ClassVar[int]
    TUNED_PLATEAU_LOW_FIELD_NUMBER: _ClassVar[int]
    TUNED_PLATEAU_HIGH_FIELD_NUMBER: _ClassVar[int]
    metric: str
    queries: int
    verdict: str
    gain: Comparison
    changes: _containers.RepeatedCompositeFieldContainer[SettingChange]
    profile_json: str
    normalization: str
    best_alpha: float
    plateau_low: float
    plateau_high: float
    curve: _containers.RepeatedCompositeFieldContainer[CurvePoint]
    curves: _containers.RepeatedCompositeFieldContainer[NormalizationCurve]
    baselines: _containers.ScalarMap[str, float]
    kinds: _containers.RepeatedCompositeFieldContainer[GroupAlpha]
    labels: _containers.RepeatedCompositeFieldContainer[GroupAlpha]
    kinds_gain: Comparison
    labels_gain: Comparison
    rules_effect: Comparison
    wins: _containers.RepeatedCompositeFieldContainer[QueryChange]
    losses: _containers.RepeatedCompositeFieldContainer[QueryChange]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    clicks: ClickSummary
    tuned_curve: _containers.RepeatedCompositeFieldContainer[CurvePoint]
    tuned_plateau_low: float
    tuned_plateau_high: float
    def __init__(self, metric: _Optional[str] = ..., queries: _Optional[int] = ..., verdict: _Optional[str] = ..., gain: _Optional[_Union[Comparison, _Mapping]] = ..., changes: _Optional[_Iterable[_Union[SettingChange, _Mapping]]] = ..., profile_json: _Optional[str] = ..., normalization: _Optional[str] = ..., best_alpha: _Optional[float] = ..., plateau_low: _Optional[float] = ..., plateau_high: _Optional[float] = ..., curve: _Optional[_Iterable[_Union[CurvePoint, _Mapping]]] = ..., curves: _Optional[_Iterable[_Union[NormalizationCurve, _Mapping]]] = ..., baselines: _Optional[_Mapping[str, float]] = ..., kinds: _Optional[_Iterable[_Union[GroupAlpha, _Mapping]]] = ..., labels: _Optional[_Iterable[_Union[GroupAlpha, _Mapping]]] = ..., kinds_gain: _Optional[_Union[Comparison, _Mapping]] = ..., labels_gain: _Optional[_Union[Comparison, _Mapping]] = ..., rules_effect: _Optional[_Union[Comparison, _Mapping]] = ..., wins: _Optional[_Iterable[_Union[QueryChange, _Mapping]]] = ..., losses: _Optional[_Iterable[_Union[QueryChange, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., clicks: _Optional[_Union[ClickSummary, _Mapping]] = ..., tuned_curve: _Optional[_Iterable[_Union[CurvePoint, _Mapping]]] = ..., tuned_plateau_low: _Optional[float] = ..., tuned_plateau_high: _Optional[float] = ...) -> None: ...

class TrainRequest(_message.Message):
    __slots__ = ("index", "queries", "k", "settings", "rules", "rules_json", "ranking_profile", "clicks")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    RULES_JSON_FIELD_NUMBER: _ClassVar[int]
    RANKING_PROFILE_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    index: str
    queries: _containers.RepeatedCompositeFieldContainer[JudgedQuery]
    k: int
    settings: HybridSettings
    rules: FunctionScore
    rules_json: str
    ranking_profile: str
    clicks: Clicks
    def __init__(self, index: _Optional[str] = ..., queries: _Optional[_Iterable[_Union[JudgedQuery, _Mapping]]] = ..., k: _Optional[int] = ..., settings: _Optional[_Union[HybridSettings, _Mapping]] = ..., rules: _Optional[_Union[FunctionScore, _Mapping]] = ..., rules_json: _Optional[str] = ..., ranking_profile: _Optional[str] = ..., clicks: _Optional[_Union[Clicks, _Mapping]] = ...) -> None: ...

class Training(_message.Message):
    __slots__ = ("metric", "queries", "groups", "verdict", "gain", "kept", "profile_json", "adapter_gain", "ranker_gain", "wins", "losses", "warnings", "importances", "clicks")
    class ImportancesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    METRIC_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    PROFILE_JSON_FIELD_NUMBER: _ClassVar[int]
    ADAPTER_GAIN_FIELD_NUMBER: _ClassVar[int]
    RANKER_GAIN_FIELD_NUMBER: _ClassVar[int]
    WINS_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCES_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    metric: str
    queries: int
    groups: int
    verdict: str
    gain: Comparison
    kept: _containers.RepeatedScalarFieldContainer[str]
    profile_json: str
    adapter_gain: Comparison
    ranker_gain: Comparison
    wins: _containers.RepeatedCompositeFieldContainer[QueryChange]
    losses: _containers.RepeatedCompositeFieldContainer[QueryChange]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    importances: _containers.ScalarMap[str, float]
    clicks: ClickSummary
    def __init__(self, metric: _Optional[str] = ..., queries: _Optional[int] = ..., groups: _Optional[int] = ..., verdict: _Optional[str] = ..., gain: _Optional[_Union[Comparison, _Mapping]] = ..., kept: _Optional[_Iterable[str]] = ..., profile_json: _Optional[str] = ..., adapter_gain: _Optional[_Union[Comparison, _Mapping]] = ..., ranker_gain: _Optional[_Union[Comparison, _Mapping]] = ..., wins: _Optional[_Iterable[_Union[QueryChange, _Mapping]]] = ..., losses: _Optional[_Iterable[_Union[QueryChange, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., importances: _Optional[_Mapping[str, float]] = ..., clicks: _Optional[_Union[ClickSummary, _Mapping]] = ...) -> None: ...

class CurvePoint(_message.Message):
    __slots__ = ("alpha", "value", "low", "high")
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    value: float
    low: float
    high: float
    def __init__(self, alpha: _Optional[float] = ..., value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class NormalizationCurve(_message.Message):
    __slots__ = ("normalization", "best_alpha", "best_value", "values")
    NORMALIZATION_FIELD_NUMBER: _ClassVar[int]
    BEST_ALPHA_FIELD_NUMBER: _ClassVar[int]
    BEST_VALUE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    normalization: str
    best_alpha: float
    best_value: float
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, normalization: _Optional[str] = ..., best_alpha: _Optional[float] = ..., best_value: _Optional[float] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ("before", "after", "difference", "low", "high", "queries", "outcome")
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    before: float
    after: float
    difference: float
    low: float
    high: float
    queries: int
    outcome: str
    def __init__(self, before: _Optional[float] = ..., after: _Optional[float] = ..., difference: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., queries: _Optional[int] = ..., outcome: _Optional[str] = ...) -> None: ...

class GroupAlpha(_message.Message):
    __slots__ = ("name", "queries", "best_alpha", "best_value", "shared_value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    BEST_ALPHA_FIELD_NUMBER: _ClassVar[int]
    BEST_VALUE_FIELD_NUMBER: _ClassVar[int]
    SHARED_VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    queries: int
    best_alpha: float
    best_value: float
    shared_value: float
    def __init__(self, name: _Optional[str] = ..., queries: _Optional[int] = ..., best_alpha: _Optional[float] = ..., best_value: _Optional[float] = ..., shared_value: _Optional[float] = ...) -> None: ...

class SettingChange(_message.Message):
    __slots__ = ("name", "before", "after")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    name: str
    before: str
    after: str
    def __init__(self, name: _Optional[str] = ..., before: _Optional[str] = ..., after: _Optional[str] = ...) -> None: ...

class QueryChange(_message.Message):
    __slots__ = ("id", "text", "before", "after")
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    id: str
    text: str
    before: float
    after: float
    def __init__(self, id: _Optional[str] = ..., text: _Optional[str] = ..., before: _Optional[float] = ..., after: _Optional[float] = ...) -> None: ...
