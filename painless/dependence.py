"""Static analysis of a script's dependence on `_score` and on the current time."""

from typing import Any

from .parser import Node


def may_read_clock(tree: Node) -> bool:
    return any(tree.scan_values(lambda token: token in ("System", "Date")))


def is_linear_in_score(tree: Node) -> bool:
    """Whether the script's only result is `_score` multiplied by an expression that does not read `_score`."""
    statements = [node for node in tree.children if node.data not in ("function", "empty")]
    if not statements or statements[-1].data not in ("return", "evaluation"):
        return False
    returns_early = any(any(statement.find_data("return")) for statement in statements[:-1])
    score_read_count = len(list(tree.scan_values(lambda token: token == "_score")))
    return not returns_early and score_read_count == 1 and _has_score_as_factor(statements[-1].children[0])


def _has_score_as_factor(node: Any) -> bool:
    if node.data == "binary" and node.children[1] == "*":
        return _has_score_as_factor(node.children[0]) or _has_score_as_factor(node.children[2])
    return node.data == "variable" and node.children[0] == "_score"
