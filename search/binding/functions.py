"""Binds the functions of function_score to their fields."""

import numpy as np
from xxhash import xxh3_64_intdigest

from ...common import InvalidRequest, format_suggestion
from ...common.dates import parse_duration, resolve_date
from ...common.geo import parse_distance, parse_point
from ...fusion.function_score.functions import (
    DecayFunction,
    FieldValueFactorFunction,
    RandomScoreFunction,
    ScoreFunction,
    ScriptScoreFunction,
)
from ...index.schema import NUMBER_TYPES, SPECIAL_TYPES, Field, to_number
from ...painless import compile_script
from ...query import Scalar, queries
from .context import BindContext
from .knn import bind_knn_script


def bind_function(
    context: BindContext, function: queries.FieldValueFactor | queries.Decay | queries.RandomScore | queries.Script
) -> ScoreFunction:
    match function:
        case queries.FieldValueFactor():
            return _bind_field_value_factor(context, function)
        case queries.Decay():
            return _bind_decay(context, function)
        case queries.RandomScore():
            return _bind_random_score(context, function)
        case queries.Script(lang="knn"):
            return bind_knn_script(context, function)
        case queries.Script():
            compile_script(function.source)  # report compile errors even if nothing matches
            return ScriptScoreFunction(function)


def _bind_field_value_factor(context: BindContext, function: queries.FieldValueFactor) -> ScoreFunction:
    name, schema = function.field, context.schema
    # As in Elasticsearch, `missing` allows an unmapped field, unless the name is likely a typo.
    if name in schema.fields or function.missing is None or (context.strict and format_suggestion(name, schema.fields)):
        field = schema.get_field(name, "[field_value_factor]")
        if field.type not in (*NUMBER_TYPES, "date", "boolean"):
            raise InvalidRequest(f"[field_value_factor] needs a numeric field, but [{name}] is {field.type}")
    with np.errstate(over="ignore"):
        return FieldValueFactorFunction(name, float(np.float32(function.factor)), function.modifier, function.missing)


def _bind_decay(context: BindContext, function: queries.Decay) -> ScoreFunction:
    parameter = f"[{function.curve}]"
    field = context.schema.get_field(function.field, parameter)
    try:
        if field.type not in (*NUMBER_TYPES, "date", "geo_point"):
            raise InvalidRequest(f"it is a {field.type} field, not a number, date or geo_point")
        if function.origin is None and field.type != "date":
            raise InvalidRequest("[origin] is required")
        origin = _parse_origin(context, field, "now" if function.origin is None else function.origin)
        missing = None if function.missing is None else _parse_origin(context, field, function.missing)
        scale, offset = (
            _parse_scale(field, function.scale),
            0.0 if function.offset is None else _parse_scale(field, function.offset),
        )
        if scale <= 0 or offset < 0:
            raise InvalidRequest("[scale] must be above 0, and [offset] at least 0")
    except InvalidRequest as error:
        raise InvalidRequest(f"{parameter} on [{field.name}]: {error}") from None
    mode = function.multi_value_mode
    return DecayFunction(function.curve, field.name, origin, scale, offset, function.decay, mode, missing)


def _parse_origin(context: BindContext, field: Field, value: Scalar | queries.Point) -> float | queries.Point:
    if field.type == "geo_point":
        return value if isinstance(value, tuple) else parse_point(value)
    if field.type == "date" and not isinstance(value, tuple):
        return float(resolve_date(value, context.now, formats=field.format))
    return float(to_number(value))


def _parse_scale(field: Field, value: Scalar) -> float:
    if field.type == "date":
        return float(parse_duration(str(value)))
    return parse_distance(value) if field.type == "geo_point" else float(to_number(value))


def _bind_random_score(context: BindContext, function: queries.RandomScore) -> ScoreFunction:
    if function.seed is None:
        return RandomScoreFunction(context.generate_seed(), None)
    seed = xxh3_64_intdigest(function.seed.encode())
    if function.field in (None, "_id", "_seq_no"):
        return RandomScoreFunction(seed, None)
    field = context.schema.get_field(function.field, "[random_score]")
    if field.type in ("text", "geo_point", *SPECIAL_TYPES):
        raise InvalidRequest(f"[random_score] cannot use the {field.type} field [{field.name}]")
    return RandomScoreFunction(seed, field.name)
