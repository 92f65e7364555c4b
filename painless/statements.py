"""Compiles statements. Each takes a group of documents and returns those that reach the next statement."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from lark import Token

from .expressions import ExpressionCompiler, parse_type_name
from .functions import ScriptFunction
from .groups import DocGroup, join_groups
from .limits import MAX_PARAMETERS, MAX_VARIABLES, EvaluationError
from .methods import call_method
from .parser import Node, make_script_error
from .typing_rules import Expression, build_application, build_constant, build_conversion, get_default_value
from .values import Piece, Value, concatenate_pieces, get_java_type, merge_pieces, take_positions

_HAS_EFFECT = {"assignment", "pre_step", "post_step", "call", "member", "static", "new"}
_REORDERING = {"return", "jump", "while", "do_while", "for", "for_each"}


@dataclass(slots=True)
class ControlFlow:
    """The documents that have executed `return`, `break` or `continue`."""

    returns: list[Piece]
    breaks: list[DocGroup] = field(default_factory=list)
    continues: list[DocGroup] = field(default_factory=list)


Statement = Callable[[DocGroup, ControlFlow], DocGroup | None]


class Program:
    def __init__(self, tree: Any) -> None:
        self._compiler = ExpressionCompiler()
        self._variable_count = self._loop_depth = 0
        self._return_type = "double"
        statements = []
        for node in tree.children:
            if node.data == "function":
                self._define_function(*node.children)
            else:
                statements.append(node)
        self.run = self._compile_body("double", [], statements)
        self.reads_score = self._compiler.reads_score

    def _define_function(self, type_node: Node, name: Token, *rest: Any) -> None:
        """A function is known only after its own body, which rules out recursion."""
        parameters = [(parameter.children[1], parse_type_name(parameter.children[0])) for parameter in rest[:-1]]
        if len(parameters) > MAX_PARAMETERS:
            raise make_script_error(name, f"a function may have at most {MAX_PARAMETERS} parameters")
        run = self._compile_body(parse_type_name(type_node), parameters, rest[-1].children)
        types = tuple(java_type for _, java_type in parameters)
        self._compiler.functions[name, len(types)] = ScriptFunction(parse_type_name(type_node), types, run)

    def _compile_body(
        self, return_type: str, parameters: list[tuple[Token, str]], nodes: list[Node]
    ) -> Callable[..., Value]:
        self._return_type = return_type
        with self._enter_scope():
            names = [self._declare_variable(*parameter) for parameter in parameters]
            block = self._compile_block(nodes, is_last=True)

        def call_function(caller: DocGroup, *arguments: Value) -> Value:
            flow = ControlFlow([])
            remaining = block(DocGroup(caller.batch, caller.rows, dict(zip(names, arguments, strict=True))), flow)
            if remaining:
                flow.returns.append((remaining.rows, get_default_value(return_type)))
            if flow.returns[0][0] is caller.rows:
                return flow.returns[0][1]
            if caller.rows is caller.batch.rows:
                return merge_pieces(len(caller.rows), flow.returns)
            rows, value = concatenate_pieces(flow.returns)
            return take_positions(value, caller.find_positions(rows))

        return call_function

    @contextmanager
    def _enter_scope(self) -> Iterator[None]:
        outer = dict(self._compiler.variables)
        yield
        self._compiler.variables = outer

    def _declare_variable(self, name: Token | str, java_type: str) -> str:
        self._variable_count += 1
        if isinstance(name, Token):
            if name in self._compiler.variables or name == "_score":
                raise make_script_error(name, f"variable [{name}] is already defined")
            if self._variable_count > MAX_VARIABLES:
                raise make_script_error(name, f"a script may declare at most {MAX_VARIABLES} variables")
        self._compiler.variables[str(name)] = java_type
        return str(name)

    def _compile_statement(self, node: Node | None, is_last: bool = False) -> Statement:
        """The value of an expression that ends the script is its result, also at the end of a final `if`."""
        self._compiler.temporary_count = 0
        if node is None or node.data == "empty":
            return lambda group, _: group
        if is_last and node.data == "evaluation":
            return self._compile_return(node, *node.children)
        if node.data == "block":
            return self._compile_block(node.children, is_last)
        if node.data == "if" and not is_last and _preserves_order(node):
            return self._compile_ordered_if(*node.children)
        if node.data == "if":
            return self._compile_if_chain(is_last, *node.children)
        return self._RULES[node.data](self, node, *node.children)

    def _compile_scoped(self, node: Node | None, is_last: bool = False) -> Statement:
        with self._enter_scope():
            return self._compile_statement(node, is_last)

    def _compile_block(self, all_nodes: Sequence[Any], is_last: bool) -> Statement:
        nodes = [node for node in all_nodes if node.data != "empty"]
        with self._enter_scope():
            steps = [(node, self._compile_statement(node, is_last and node is nodes[-1])) for node in nodes]

        def run_block(group: DocGroup, flow: ControlFlow) -> DocGroup | None:
            for node, step in steps:
                try:
                    group.batch.budget.count_step()
                    remaining = step(group, flow)
                except EvaluationError as error:
                    raise group.locate_error(node, error) from None
                if remaining is None:
                    return None
                group = remaining
            return group

        return run_block

    def _compile_declaration(self, node: Node, type_node: Node, *declarators: Any) -> Statement:
        java_type, steps = parse_type_name(type_node), []
        for name, initial in (declarator.children for declarator in declarators):
            value = (
                self._compiler.compile_expression(initial, java_type)
                if initial
                else build_constant(get_default_value(java_type))
            )
            steps.append((self._declare_variable(name, java_type), value.evaluate))

        def run_declaration(group: DocGroup, _: ControlFlow) -> DocGroup:
            for name, evaluate in steps:
                group.variables[name] = evaluate(group)
            return group

        return run_declaration

    def _compile_expression_statement(self, node: Node, expression: Node) -> Statement:
        evaluate = self._compiler.compile_expression(expression).evaluate
        if expression.data not in _HAS_EFFECT:
            raise make_script_error(
                node, "the value of this expression is not used; is `return` or an assignment missing?"
            )

        def run_expression(group: DocGroup, _: ControlFlow) -> DocGroup:
            evaluate(group)
            return group

        return run_expression

    def _compile_return(self, node: Node, expression: Any) -> Statement:
        evaluate = self._compiler.compile_expression(expression, self._return_type).evaluate
        return lambda group, flow: flow.returns.append((group.rows, evaluate(group)))

    def _compile_jump(self, node: Node, keyword: Token) -> Statement:
        if not self._loop_depth:
            raise make_script_error(node, f"[{keyword}] is outside of any loop")
        if keyword == "break":
            return lambda group, flow: flow.breaks.append(group)
        return lambda group, flow: flow.continues.append(group)

    def _compile_if_chain(self, is_last: bool, *children: Any) -> Statement:
        """A whole chain of `else if`, so that its documents are joined once."""
        names, cases = list(self._compiler.variables), []
        while True:
            condition, then, otherwise = children
            cases.append(
                (self._compiler.compile_expression(condition, "boolean").evaluate, self._compile_scoped(then, is_last))
            )
            if otherwise is None or otherwise.data != "if":
                break
            children = otherwise.children
        else_branch = self._compile_scoped(otherwise, is_last)

        def run_if_chain(group: DocGroup, flow: ControlFlow) -> DocGroup | None:
            finished = []
            for evaluate_condition, branch in cases:
                matching, remaining = group.split_by_condition(evaluate_condition(group), names)
                finished.append(matching and branch(matching, flow))
                if remaining is None:
                    return join_groups(finished, names)
                group = remaining
            return join_groups([*finished, else_branch(group, flow)], names)

        return run_if_chain

    def _compile_ordered_if(self, condition: Node, then: Node, otherwise: Node | None) -> Statement:
        evaluate_condition = self._compiler.compile_expression(condition, "boolean").evaluate
        outer, branches = set(self._compiler.variables), []
        for node in (then, otherwise) if otherwise else (then,):
            checkpoint = self._compiler.get_usage_checkpoint()
            branch = self._compile_scoped(node)
            branches.append((branch, *(names & outer for names in self._compiler.get_variables_since(checkpoint))))

        def run_ordered_if(group: DocGroup, flow: ControlFlow) -> DocGroup:
            mask = evaluate_condition(group)
            for branch, read_names, written_names in branches:
                group.run_where(mask, lambda subgroup, branch=branch: branch(subgroup, flow), read_names, written_names)
                mask = ~mask
            return group

        return run_ordered_if

    def _compile_while(self, node: Node, condition: Node, body: Node) -> Statement:
        return self._compile_for(node, None, condition, None, body)

    def _compile_do_while(self, node: Node, body: Node, condition: Node) -> Statement:
        test = self._compiler.compile_expression(condition, "boolean")
        return self._compile_loop(
            node, list(self._compiler.variables), test, body, self._compile_statement(None), test_first=False
        )

    def _compile_for(
        self, node: Node, start: Node | None, condition: Node | None, step: Node | None, body: Node
    ) -> Statement:
        outer = list(self._compiler.variables)
        with self._enter_scope():
            initializer = self._compile_statement(start)
            test = self._compiler.compile_expression(condition, "boolean") if condition else build_constant(np.True_)
            loop = self._compile_loop(node, outer, test, body, self._compile_statement(step))
        return lambda group, flow: loop(initializer(group, flow) or group, flow)

    def _compile_for_each(self, node: Node, *children: Any) -> Statement:
        *type_nodes, name, source, body = children
        outer = list(self._compiler.variables)
        iterable = build_application(source, "def", _require_iterable, self._compiler.compile_expression(source))
        with self._enter_scope():
            items = self._declare_variable(f"items {self._variable_count}", "def")
            index = self._declare_variable(f"index {self._variable_count}", "int")
            item_type = parse_type_name(type_nodes[0]) if type_nodes else "def"
            cursor = (
                Expression("def", lambda group: group.variables[items]),
                Expression("int", lambda group: group.variables[index]),
            )
            # Painless narrows the items without a cast.
            item = build_conversion(
                source, build_application(source, "def", partial(call_method, "get"), *cursor), item_type, True
            )
            variable = self._declare_variable(name, item_type)

            def begin_iteration(group: DocGroup) -> None:
                group.variables[variable] = item.evaluate(group)
                group.variables[index] = group.variables[index] + 1

            has_more = build_application(
                source, "boolean", lambda group, container, position: position < container.get_size(group), *cursor
            )
            loop = self._compile_loop(
                node, outer, has_more, body, self._compile_statement(None), begin_iteration=begin_iteration
            )

        def run_for_each(group: DocGroup, flow: ControlFlow) -> DocGroup | None:
            group.variables |= {items: iterable.evaluate(group), index: np.int32(0), variable: None}
            return loop(group, flow)

        return run_for_each

    def _compile_loop(
        self,
        node: Node,
        outer: list[str],
        condition: Expression,
        body_node: Node,
        advance: Statement,
        *,
        test_first: bool = True,
        begin_iteration: Callable[[DocGroup], None] = lambda _: None,
    ) -> Statement:
        """`outer` names the variables that outlive the loop."""
        names = list(self._compiler.variables)
        self._loop_depth += 1
        body = self._compile_scoped(body_node)
        self._loop_depth -= 1

        def run_loop(start: DocGroup, outer_flow: ControlFlow) -> DocGroup | None:
            flow = ControlFlow(outer_flow.returns)
            group, must_test = start, test_first
            while group:
                if must_test:
                    group, finished = group.split_by_condition(condition.evaluate(group), names)
                    flow.breaks += [finished] if finished else []
                    if group is None:
                        break
                must_test = True
                group.apply_function(node, lambda active: active.batch.budget.count_iteration())
                begin_iteration(group)
                group = join_groups([body(group, flow), *flow.continues], names)
                flow.continues.clear()
                group = group and advance(group, flow)
            return join_groups(flow.breaks, outer)

        return run_loop

    _RULES: ClassVar[dict[str, Callable[..., Statement]]] = {
        "declaration": _compile_declaration,
        "evaluation": _compile_expression_statement,
        "return": _compile_return,
        "jump": _compile_jump,
        "while": _compile_while,
        "do_while": _compile_do_while,
        "for": _compile_for,
        "for_each": _compile_for_each,
    }


def _preserves_order(node: Any) -> bool:
    """Whether all documents leave the `if` statement together and in order. A chain of `else if` is joined once."""
    return not any(
        subtree.data in _REORDERING or (subtree.data == "if" and getattr(subtree.children[2], "data", None) == "if")
        for subtree in node.iter_subtrees()
    )


def _require_iterable(_: DocGroup, value: Value) -> Value:
    if get_java_type(value) not in ("List", "doc values"):
        hint = "; use keySet(), values() or entrySet()" if get_java_type(value) == "Map" else ""
        raise EvaluationError(f"cannot loop over [{get_java_type(value)}]{hint}")
    return value
