"""Compiles expressions to closures over a group of documents, and checks their static types on the way."""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, ClassVar

import numpy as np
from lark import Token

from ..common import format_suggestion
from .arithmetic import BINARY_OPERATORS, NUMERIC_RANKS, UNARY_OPERATORS, convert_value
from .containers import List, Map, estimate_item_bytes
from .doc_values import DOC
from .functions import BOXED_TYPES, CONSTANTS, FUNCTIONS, UNSUPPORTED_HINTS
from .groups import DocGroup, get_uniform_result
from .limits import MAX_LOOP_ITERATIONS, MAX_VARIABLES, EvaluationError
from .methods import METHOD_SIGNATURES, call_method, read_property, write_item
from .parser import Location, Node, make_script_error
from .typing_rules import (
    Expression,
    build_application,
    build_constant,
    build_conversion,
    get_default_value,
    infer_binary_type,
    infer_common_type,
    infer_result_type,
    resolve_declared_type,
    widen_operand,
)
from .values import Value, get_java_type, merge_pieces, replace_where

_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|[0-9]+)([lL]?)")
_KEYWORDS = {"true": np.True_, "false": np.False_, "null": None}
_GLOBALS = {
    "_score": Expression("double", lambda group: group.select_rows(group.batch.scores)),
    "params": Expression("Map", lambda group: group.batch.params),
    "doc": Expression("def", lambda _: DOC),
    "explanation": Expression("def", lambda _: None),
}
# The runtime types that `instanceof` accepts for each class name.
_CLASSES = {
    **{class_name: [primitive] for class_name, primitive in BOXED_TYPES.items()},
    **{class_name: ["List", "doc values"] for class_name in ("List", "Collection")},
    "Boolean": ["boolean"],
    "Number": list(NUMERIC_RANKS),
    "ArrayList": ["List"],
    "HashMap": ["Map"],
}


class ExpressionCompiler:
    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self.functions = dict(FUNCTIONS)
        self.reads_score = False
        self._referenced: list[str] = []
        self._assigned: list[str] = []
        self.temporary_count = 0

    def compile_expression(self, node: Node, target: str | None = None, explicit: bool = False) -> Expression:
        """The result is converted to `target`, if given."""
        if node.data == "ternary":
            return self._compile_ternary(node, target, explicit)
        expression = self._RULES[node.data](self, node, *node.children)
        return expression if target is None else build_conversion(node, expression, target, explicit)

    def _compile_number(self, node: Node, text: Token, sign: int = 1) -> Expression:
        integer = _INTEGER.fullmatch(text)
        if integer is None:
            with np.errstate(over="ignore"):
                return build_constant(
                    (np.float32 if text[-1] in "fF" else np.float64)(sign * float(text.rstrip("fFdD")))
                )
        digits, scalar = integer[1], np.int64 if integer[2] else np.int32
        try:
            return build_constant(
                scalar(sign * int(digits, 16 if "x" in digits.lower() else 8 if digits[0] == "0" else 10))
            )
        except OverflowError, ValueError:
            hint = "a long" if integer[2] else "an int; end it with L for a long, or with .0 for a double"
            raise make_script_error(node, f"[{text[:40]}] is not {hint}") from None

    def _compile_string(self, node: Node, text: Token) -> Expression:
        return build_constant(re.sub(r"\\(.)", r"\1", text[1:-1]))

    def _compile_keyword(self, node: Node, word: Token) -> Expression:
        return build_constant(_KEYWORDS[word])

    def _compile_variable(self, node: Location, token: str) -> Expression:
        name = str(token)
        if name in self.variables:
            self._referenced.append(name)
            return Expression(self.variables[name], lambda group: group.variables[name])
        if name not in _GLOBALS:
            hint = format_suggestion(name, [*self.variables, *_GLOBALS]) or "; use doc['name'].value or params.name"
            raise make_script_error(node, f"unknown variable [{name}]{hint}")
        self.reads_score |= name == "_score"
        return _GLOBALS[name]

    def _compile_unary(self, node: Node, sign: Any, operand: Any) -> Expression:
        symbol = sign.children[0]
        if symbol == "-" and operand.data == "number":
            return self._compile_number(node, operand.children[0], -1)
        operation, value = UNARY_OPERATORS[symbol], self.compile_expression(operand)
        result = infer_result_type(node, operation, value.type)
        return build_application(
            node, "boolean" if symbol == "!" else result, lambda _, operand_value: operation(operand_value), value
        )

    def _compile_binary(self, node: Node, left: Node, symbol: Token, right: Node) -> Expression:
        return _build_binary_operation(symbol, symbol, self.compile_expression(left), self.compile_expression(right))

    def _compile_cast(self, node: Node, type_node: Node, operand: Node) -> Expression:
        return self.compile_expression(operand, parse_type_name(type_node), explicit=True)

    def _compile_instanceof(self, node: Node, operand: Node, _: Token, name: Token) -> Expression:
        matching_types = _CLASSES.get(name, [name])

        def is_instance(_: DocGroup, value: Value) -> Value:
            return np.bool_(value is not None if name in ("def", "Object") else get_java_type(value) in matching_types)

        return build_application(node, "boolean", is_instance, self.compile_expression(operand))

    def _compile_ternary(self, node: Any, target: str | None, explicit: bool) -> Expression:
        """As in Painless, `target` applies to both branches. Without it, they are promoted to a common type."""
        condition, checkpoint = self.compile_expression(node.children[0], "boolean"), self.get_usage_checkpoint()
        then = self.compile_expression(node.children[1], target, explicit)
        otherwise = self.compile_expression(node.children[2], target, explicit)
        common = target or infer_common_type(then.type, otherwise.type)
        return self._build_conditional(
            condition, build_conversion(node, then, common), build_conversion(node, otherwise, common), checkpoint
        )

    def _compile_logical(self, node: Node, left: Node, symbol: Token, right: Node) -> Expression:
        first, checkpoint = self.compile_expression(left, "boolean"), self.get_usage_checkpoint()
        second = self.compile_expression(right, "boolean")
        if symbol == "&&":
            return self._build_conditional(first, second, build_constant(np.False_), checkpoint)
        return self._build_conditional(first, build_constant(np.True_), second, checkpoint)

    def _compile_elvis(self, node: Node, left: Node, right: Node) -> Expression:
        return self._build_null_guard(
            node, self.compile_expression(left), lambda temporary: temporary, lambda: self.compile_expression(right)
        )

    def _build_null_guard(
        self,
        node: Node,
        value: Expression,
        if_not_null: Callable[[Expression], Expression],
        if_null: Callable[[], Expression],
    ) -> Expression:
        checkpoint = self.get_usage_checkpoint()
        store, temporary = self._create_temporary(node, value)
        is_null = build_application(node, "boolean", lambda _, operand: np.bool_(operand is None), store)
        otherwise = if_not_null(temporary)
        return self._build_conditional(is_null, build_conversion(node, if_null(), "def"), otherwise, checkpoint)

    def get_usage_checkpoint(self) -> tuple[int, int]:
        return len(self._referenced), len(self._assigned)

    def get_variables_since(self, checkpoint: tuple[int, int]) -> tuple[set[str], set[str]]:
        """Return the variables referenced since `checkpoint`, and those that were assigned."""
        return set(self._referenced[checkpoint[0] :]), set(self._assigned[checkpoint[1] :])

    def _build_conditional(
        self, condition: Expression, then: Expression, otherwise: Expression, checkpoint: tuple[int, int]
    ) -> Expression:
        """Each branch runs on its own documents, with only the variables referenced since `checkpoint`."""
        referenced, assigned = self.get_variables_since(checkpoint)

        def evaluate_conditional(group: DocGroup) -> Value:
            mask = condition.evaluate(group)
            uniform_result = get_uniform_result(mask)
            if uniform_result is not None:
                return (then if uniform_result else otherwise).evaluate(group)
            names = referenced & group.variables.keys()
            if not assigned and (then.literal is not None or otherwise.literal is not None):
                return _evaluate_with_literal_branch(group, names, mask, then, otherwise)
            positions = mask.nonzero()[0], (~mask).nonzero()[0]
            then_group, else_group = (group.create_subgroup(branch_positions, names) for branch_positions in positions)
            values = then.evaluate(then_group), otherwise.evaluate(else_group)
            for name in assigned:
                variables = then_group.variables[name], else_group.variables[name]
                group.variables[name] = merge_pieces(len(mask), list(zip(positions, variables, strict=True)))
            return merge_pieces(len(mask), list(zip(positions, values, strict=True)))

        return Expression(then.type, evaluate_conditional)

    def _create_temporary(self, location: Location, value: Expression) -> tuple[Expression, Expression]:
        """For a value that is used twice: return an expression that computes and stores it, and one that loads it."""
        self.temporary_count += 1
        if self.temporary_count > MAX_VARIABLES:
            raise make_script_error(location, "the statement is too long; split it up")
        name = f"temporary {self.temporary_count}"  # not a valid identifier, so it cannot collide with a variable
        self._referenced.append(name)
        return _build_store(name, value), Expression(value.type, lambda group: group.variables[name])

    def _compile_member(self, node: Node, receiver: Any, dot: Node, name: Token, arguments: Node | None) -> Expression:
        if receiver.data == "static" and receiver.children[0] == "ChronoUnit" and arguments:
            return self._compile_call(node, f"ChronoUnit.{receiver.children[1]}.{name}", arguments)
        if dot.children[0] == ".":
            return self._compile_access(name, arguments, self.compile_expression(receiver))
        return self._build_null_guard(
            node,
            self.compile_expression(receiver),
            partial(self._compile_access, name, arguments),
            lambda: build_constant(None),
        )

    def _compile_access(self, name: Token, arguments: Any, receiver: Expression) -> Expression:
        is_count = name in ("size", "length", "indexOf") and (arguments or receiver.type != "Map")
        result = "int" if is_count and receiver.type != "def" else "def"
        if arguments is None:
            return build_application(name, result, partial(read_property, str(name)), receiver)
        if (name, len(arguments.children)) not in METHOD_SIGNATURES:
            raise make_script_error(
                name, _format_unknown_call("method", name, len(arguments.children), METHOD_SIGNATURES)
            )
        return build_application(
            name, result, partial(call_method, str(name)), receiver, *map(self.compile_expression, arguments.children)
        )

    def _compile_index(self, node: Node, container: Node, key: Node) -> Expression:
        return _build_item_access(node, self.compile_expression(container), self.compile_expression(key))

    def _compile_call(self, node: Node, name: str, arguments: Any) -> Expression:
        function = self.functions.get((name, len(arguments.children)))
        if function is None:
            raise make_script_error(
                node, _format_unknown_call("function", name, len(arguments.children), self.functions)
            )
        operands = [
            self.compile_expression(*pair) for pair in zip(arguments.children, function.parameters, strict=True)
        ]
        return build_application(node, function.result, function.run, *operands)

    def _compile_static(self, node: Node, owner: Token, member: Token, arguments: Node | None) -> Expression:
        name = f"{owner}.{member}"
        if arguments:
            return self._compile_call(node, name, arguments)
        if name not in CONSTANTS:
            raise make_script_error(node, f"unknown constant [{name}]{format_suggestion(name, CONSTANTS)}")
        return build_constant(CONSTANTS[name])

    def _compile_new(self, node: Node, name: Token, arguments: Node) -> Expression:
        return self._compile_call(node, f"new {name}", arguments)

    def _compile_list(self, node: Node, *items: Node) -> Expression:
        return _build_container_literal(
            node, "List", List.from_values, [self.compile_expression(item, "def") for item in items]
        )

    def _compile_map(self, node: Node, *keys_and_values: Node) -> Expression:
        return _build_container_literal(
            node, "Map", Map.from_pairs, [self.compile_expression(item, "def") for item in keys_and_values]
        )

    def _compile_array(self, node: Node, name: Token, *items: Node) -> Expression:
        item_type = resolve_declared_type(name)
        return _build_container_literal(
            node,
            f"{item_type}[]",
            partial(List.from_values, item_type=item_type),
            [self.compile_expression(item, item_type) for item in items],
        )

    def _compile_sized_array(self, node: Node, name: Token, size: Node) -> Expression:
        item_type = resolve_declared_type(name)

        def build_array(group: DocGroup, count: Value) -> List:
            if count.ndim or not 0 <= count <= MAX_LOOP_ITERATIONS:
                raise EvaluationError(
                    f"an array's length must be the same for all documents, and from 0 to {MAX_LOOP_ITERATIONS:,}"
                )
            return List.from_values(group, *[get_default_value(item_type)] * int(count), item_type=item_type)

        return build_application(node, f"{item_type}[]", build_array, self.compile_expression(size, "int"))

    def _compile_assignment(self, node: Node, target: Node, operator: Any, source: Node) -> Expression:
        symbol = operator.children[0]
        current, write = self._compile_assignment_target(target)
        if symbol == "=":
            return write(self.compile_expression(source, current.type))
        return write(_build_compound_assignment(symbol, symbol[:-1], current, self.compile_expression(source)))

    def _compile_pre_increment(self, node: Node, step: Any, target: Node) -> Expression:
        current, write = self._compile_assignment_target(target)
        return write(_build_compound_assignment(node, step.children[0][0], current, build_constant(np.int32(1))))

    def _compile_post_increment(self, node: Node, target: Node, step: Any) -> Expression:
        current, write = self._compile_assignment_target(target)
        store, old_value = self._create_temporary(node, current)
        update = write(_build_compound_assignment(node, step.children[0][0], store, build_constant(np.int32(1))))
        return Expression(current.type, lambda group: (update.evaluate(group), old_value.evaluate(group))[1])

    def _compile_assignment_target(self, node: Any) -> tuple[Expression, Callable[[Expression], Expression]]:
        """Return an expression that reads the target, and a function that builds the write to it."""
        if node.data == "variable" and node.children[0] in self.variables:
            name = str(node.children[0])
            self._assigned.append(name)
            return self._compile_variable(node, name), partial(_build_store, name)
        if node.data == "index":
            key = self.compile_expression(node.children[1])
        elif node.data == "member" and node.children[3] is None:
            key = build_constant(str(node.children[2]))
        else:
            self.compile_expression(node)
            raise make_script_error(node, "only a declared variable or an item of a list or map can be assigned to")
        store_container, container = self._create_temporary(node, self.compile_expression(node.children[0]))
        store_key, key = self._create_temporary(node, key)
        current = _build_item_access(node, container, key)
        return current, lambda value: build_application(
            node, current.type, write_item, store_container, store_key, value
        )

    _RULES: ClassVar[dict[str, Callable[..., Expression]]] = {
        "number": _compile_number,
        "string": _compile_string,
        "constant": _compile_keyword,
        "variable": _compile_variable,
        "unary": _compile_unary,
        "binary": _compile_binary,
        "cast": _compile_cast,
        "instance_test": _compile_instanceof,
        "logical": _compile_logical,
        "elvis": _compile_elvis,
        "member": _compile_member,
        "index": _compile_index,
        "call": _compile_call,
        "static": _compile_static,
        "new": _compile_new,
        "list": _compile_list,
        "map": _compile_map,
        "array": _compile_array,
        "sized_array": _compile_sized_array,
        "assignment": _compile_assignment,
        "pre_step": _compile_pre_increment,
        "post_step": _compile_post_increment,
    }


def parse_type_name(node: Any) -> str:
    return resolve_declared_type("".join(node.children))


def _format_unknown_call(kind: str, name: str, argument_count: int, signatures: Collection[tuple[str, int]]) -> str:
    if counts := " or ".join(sorted(str(arity) for known_name, arity in signatures if known_name == name)):
        return f"[{name}] takes {counts} arguments, not {argument_count}"
    hint = UNSUPPORTED_HINTS.get(name) or format_suggestion(name, (known_name for known_name, _ in signatures))
    return f"unknown {kind} [{name}]{hint}"


def _evaluate_with_literal_branch(
    group: DocGroup, names: set[str], mask: Value, then: Expression, otherwise: Expression
) -> Value:
    """Fast path for guards, `&&` and `||`: one branch is a literal, so only the other needs a subgroup."""
    if otherwise.literal is None:
        mask, then, otherwise = ~mask, otherwise, then
    positions = mask.nonzero()[0]
    value = then.literal if then.literal is not None else then.evaluate(group.create_subgroup(positions, names))
    return replace_where(otherwise.literal, mask, positions, value)


def _build_store(name: str, value: Expression) -> Expression:
    def evaluate_store(group: DocGroup) -> Value:
        group.variables[name] = result = value.evaluate(group)
        return result

    return Expression(value.type, evaluate_store)


def _build_binary_operation(location: Location, symbol: str, left: Expression, right: Expression) -> Expression:
    operation, result = BINARY_OPERATORS[symbol], infer_binary_type(location, symbol, left.type, right.type)
    operands = widen_operand(right.type, left), widen_operand(left.type, right)
    return build_application(location, result, lambda _, first, second: operation(first, second), *operands)


def _build_compound_assignment(location: Location, symbol: str, current: Expression, operand: Expression) -> Expression:
    """`x += y` casts the sum back to the type that x has, even if x is a `def`."""
    operation = BINARY_OPERATORS[symbol]
    infer_binary_type(location, symbol, current.type, operand.type)

    def update_value(_: DocGroup, old_value: Value, operand_value: Value) -> Value:
        new_value = operation(old_value, operand_value)
        return new_value if old_value is None else convert_value(new_value, get_java_type(old_value), explicit=True)

    return build_application(location, current.type, update_value, current, widen_operand(current.type, operand))


def _build_item_access(location: Location, container: Expression, key: Expression) -> Expression:
    result = container.type.removesuffix("[]") if container.type.endswith("[]") else "def"
    return build_conversion(
        location, build_application(location, "def", partial(call_method, "get"), container, key), result
    )


def _build_container_literal(
    location: Location, result: str, build: Callable[..., Value], items: list[Expression]
) -> Expression:
    """Items may have mixed types, so unlike a function call, this is not dispatched by type."""

    def evaluate_container(group: DocGroup) -> Value:
        values = []
        for item in items:
            values.append(item.evaluate(group))
            group.batch.budget.charge_bytes(estimate_item_bytes(group, values[-1]))
        return group.apply_function(location, lambda group: build(group, *values))

    return Expression(result, evaluate_container)
