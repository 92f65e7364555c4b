"""Parses script source into a syntax tree."""

from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from ..common import ScriptError
from .limits import MAX_LENGTH, MAX_NESTING

Node = Tree
Location = Tree | Token

_HINTS = {
    "->": "lambdas are not supported; use a for loop",
    "::": "method references are not supported; use a for loop",
    "=~": "regular expressions are not supported; use contains, startsWith or endsWith",
}


def parse_script(source: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise ScriptError(f"the script has {len(source):,} characters, and the limit is {MAX_LENGTH:,}")
    if not source.strip():
        raise ScriptError("the script is empty")
    try:
        # The last statement needs no semicolon.
        tree = _load_parser().parse(source + "\n;")
    except UnexpectedInput as error:
        raise _make_syntax_error(source, error) from None
    level = [tree]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
        if not level:
            return tree
    raise make_script_error(
        level[0], f"the script nests more than {MAX_NESTING} levels deep; split it up with variables"
    )


def make_script_error(location: Location, message: str) -> ScriptError:
    if isinstance(location, Token):
        return ScriptError(message, location.line or 1, location.column or 1)
    return (
        ScriptError(message) if location.meta.empty else ScriptError(message, location.meta.line, location.meta.column)
    )


@cache
def _load_parser() -> Lark:
    return Lark.open(
        "grammar.lark",
        rel_to=__file__,
        parser="lalr",
        propagate_positions=True,
        lexer_callbacks={"COMMENT": _check_comment_closed},
    )


def _check_comment_closed(comment: Token) -> Token:
    if not comment.endswith("*/"):
        raise make_script_error(comment, "the comment is not closed")
    return comment


def _make_syntax_error(source: str, error: UnexpectedInput) -> ScriptError:
    start = error.pos_in_stream or 0
    if start >= len(source):
        lines = source.rstrip().split("\n")
        return ScriptError("the script ends too early", len(lines), len(lines[-1]) + 1)
    unexpected = error.token if isinstance(error, UnexpectedToken) else source[start]
    # The lexer may have consumed a prefix of an unsupported operator as a supported one.
    nearby = source[max(start - 3, 0) : start + 2]
    hint = next((f": {hint}" for text, hint in _HINTS.items() if text in nearby), "")
    if unexpected in ("'", '"'):
        hint = ": the string is not closed, or a backslash in it escapes something other than itself or the quote"
    return ScriptError(f"unexpected [{unexpected[:40]}]{hint}", error.line, error.column)
