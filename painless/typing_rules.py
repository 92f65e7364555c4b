"""Expressions with their static types. `def` means that the type is known only once the script runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .arithmetic import BINARY_OPERATORS, COMPARISONS, NUMERIC_RANKS, convert_value, widen_to_double
from .containers import List, Map
from .groups import DocGroup
from .limits import EvaluationError
from .parser import Location, make_script_error
from .values import PRIMITIVES, Value, get_java_type

# Applying an operation to sample values gives its static type, or its error, by the runtime rules.
_SAMPLES: dict[str, Value] = {
    **{name: scalar(1) for name, scalar in PRIMITIVES.items()},
    "String": "",
    "null": None,
    "List": List([]),
    "Map": Map(List([]), List([])),
}


@dataclass(frozen=True, slots=True)
class Expression:
    type: str
    evaluate: Callable[[DocGroup], Value]
    # The value of a number or boolean literal, which is known at compile time.
    literal: Value = None


def build_constant(value: Value) -> Expression:
    return Expression(get_java_type(value), lambda _: value, value if isinstance(value, np.generic) else None)


def build_application(
    location: Location, result_type: str, function: Callable[..., Value], *operands: Expression
) -> Expression:
    """Build an expression that calls `function(group, *operand_values)`."""
    steps = [operand.evaluate for operand in operands]
    if len(steps) == 1:
        only = steps[0]
        return Expression(result_type, lambda group: group.apply_function(location, function, only(group)))
    if len(steps) == 2:
        first, second = steps
        return Expression(
            result_type, lambda group: group.apply_function(location, function, first(group), second(group))
        )
    return Expression(
        result_type, lambda group: group.apply_function(location, function, *[step(group) for step in steps])
    )


def build_conversion(location: Location, expression: Expression, target: str, explicit: bool = False) -> Expression:
    if target in (expression.type, "def"):
        return replace(expression, type=target)
    infer_result_type(location, lambda value: convert_value(value, target, explicit), expression.type)
    if expression.literal is not None and expression.type != "def":
        with np.errstate(all="ignore"):
            return build_constant(convert_value(expression.literal, target, explicit))
    return build_application(
        location, target, lambda _, value: convert_value(value, target, explicit), widen_operand(target, expression)
    )


def widen_operand(other_type: str, expression: Expression) -> Expression:
    """If `other_type` is double, widen a `def` operand to double, which avoids dispatching on its types."""
    if (other_type, expression.type) != ("double", "def"):
        return expression
    return Expression("def", lambda group: widen_to_double(expression.evaluate(group)))


def infer_result_type(location: Location, operation: Callable[..., Value], *types: str) -> str:
    if not all(name in _SAMPLES for name in types):
        return "def"
    try:
        return get_java_type(operation(*(_SAMPLES[name] for name in types)))
    except EvaluationError as error:
        raise make_script_error(location, str(error)) from None


def infer_binary_type(location: Location, symbol: str, left: str, right: str) -> str:
    if symbol == "+" and "String" in (left, right):
        return "String"
    result = infer_result_type(location, BINARY_OPERATORS[symbol], left, right)
    return "boolean" if symbol in COMPARISONS else result


def infer_common_type(left: str, right: str) -> str:
    """Return the type of a conditional whose branches have the types `left` and `right`."""
    if left in NUMERIC_RANKS and right in NUMERIC_RANKS:
        return max(left, right, key=NUMERIC_RANKS.__getitem__)
    return left if left == right else "def"


def resolve_declared_type(type_name: str) -> str:
    """Classes that have no static type check resolve to `def`."""
    name = {"ArrayList": "List", "HashMap": "Map"}.get(type_name, type_name)
    return name if name.removesuffix("[]") in _SAMPLES else "def"


def get_default_value(java_type: str) -> Value:
    return np.zeros((), PRIMITIVES[java_type])[()] if java_type in PRIMITIVES else None
