"""The rules editor: example rules, and the line and column of an error."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import orjson

from ...common import InvalidRequest, ScriptError
from ...index.schema import NUMBER_TYPES, Schema
from ...ingest import column_names
from ...painless import compile_script
from ...query import Json
from ...query.parsing import load_json

_BAD_JSON = re.compile(r"invalid JSON at line (\d+), column (\d+): (.*)")
_PATH = re.compile(r"\S+(?=: )")
_NAME = re.compile(r"(?<!did you mean )\[([^\[\]]+)\]")
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|(""".*?"""(?!")|"(?:[^"\\]|\\.)*+")', re.DOTALL)
_SOURCE_CHARACTER = re.compile(r"\\u....|\\?.", re.DOTALL)
_MAX_PATH_LENGTH = 200  # keeps memory linear under long keys and deep nesting


class _JsonString(NamedTuple):
    """A key or a value of the rules."""

    path: str
    value: str
    is_key: bool


def build_example_rules(schema: Schema) -> str:
    """Return `function_score` rules with bounded boosts on fields of `schema`."""
    fields = schema.fields.values()
    flags = [{"filter": {"term": {field.name: True}}, "weight": 0.2} for field in fields if field.type == "boolean"]
    counts = [
        {"field_value_factor": {"field": field.name, "modifier": "log1p", "missing": 0}, "weight": 0.05}
        for field in fields
        if field.type in NUMBER_TYPES and field.name in column_names.COUNT
    ]
    functions = ",\n    ".join(map(_format_inline_json, [{"weight": 1}, *flags[:1], *counts[:1]]))
    return f'{{\n  "score_mode": "sum",\n  "functions": [\n    {functions}\n  ]\n}}'


def _format_inline_json(function: Json) -> str:
    return " ".join(orjson.dumps(function, option=orjson.OPT_INDENT_2).decode().split())


def locate_error(text: str, error: InvalidRequest, run_search: Callable[[Any], object]) -> Json:
    """Return the message, with a 1-based line and column if they can be determined.

    `run_search` takes parsed rules, and raised `error` for those of `text`.
    """
    if bad_json := _BAD_JSON.match(str(error)):
        return {"message": bad_json[3], "line": int(bad_json[1]), "column": int(bad_json[2])}
    # The strings of the text and those of the parsed tree come in the same order.
    tokens = (token for token in _COMMENT_OR_STRING.finditer(text) if token[1])
    strings = dict(zip(_iterate_strings(load_json(text, relaxed=True)), tokens, strict=False))
    function_index = _find_failing_function(load_json(text, relaxed=True), str(error), run_search)
    if function_index is not None:
        strings = {string: token for string, token in strings.items() if f"functions[{function_index}]" in string.path}
    message = str(error)
    if not isinstance(error, ScriptError):
        offset = _find_name_offset(strings, message)
    elif (offset := _find_script_offset(strings, error)) is not None:
        message = error.args[0]  # without the position inside the script
    if offset is None and function_index is not None and strings:
        offset = next(iter(strings.values())).start()
    if offset is None:
        return {"message": message}
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return {"message": message, "line": line, "column": column}


def _find_failing_function(rules: Any, message: str, run_search: Callable[[Any], object]) -> int | None:
    """An error at run time names no function, so bisect for the shortest prefix of the list that reproduces it."""
    functions = rules
    for key in ("query", "function_score", "functions"):
        functions = functions.get(key, functions) if isinstance(functions, dict) else functions
    if not isinstance(functions, list):
        return None
    all_functions = list(functions)

    def reproduces_error(function_count: int) -> bool:
        functions[:] = all_functions[:function_count]
        try:
            run_search(rules)
        except InvalidRequest as error:
            return str(error) == message
        return False

    function_count = bisect_left(range(len(all_functions)), True, key=reproduces_error)
    return function_count - 1 if function_count else None


def _iterate_strings(tree: Any) -> Iterator[_JsonString]:
    pending: list[tuple[str, Any, bool]] = [("functions" if isinstance(tree, list) else "", tree, False)]
    while pending:
        path, node, is_key = pending.pop()
        path = path[-_MAX_PATH_LENGTH:]
        if isinstance(node, str):
            yield _JsonString(path, node, is_key)
        elif isinstance(node, list):
            pending += reversed([(f"{path}[{index}]", item, False) for index, item in enumerate(node)])
        elif isinstance(node, dict):
            for key, value in reversed(node.items()):
                child_path = f"{path}.{key}"
                pending += (child_path, value, False), (child_path, key, True)


def _find_name_offset(strings: dict[_JsonString, re.Match[str]], message: str) -> int | None:
    """Locate the last bracketed name of `message` within the path that it starts with, or else that path."""
    path = match[0] if (match := _PATH.match(message)) and match[0][0] != "[" else ""
    candidates = [string for string in strings if path in string.path]
    bracketed = _NAME.findall(message, len(path))[:8]
    matching = (string for name in reversed(bracketed) for string in candidates if string.value == name)
    error_string = next(matching, candidates[0] if path and candidates else None)
    return None if error_string is None else strings[error_string].start()


def _find_script_offset(strings: dict[_JsonString, re.Match[str]], error: ScriptError) -> int | None:
    scripts = [item for item in strings if not item.is_key and item.path.endswith((".script", ".script.source"))]
    script = (
        scripts[0] if len(scripts) == 1 else next((item for item in scripts if _has_compile_error(item.value)), None)
    )
    if script is None:
        return None
    token = strings[script]
    script_offset = sum(len(line) + 1 for line in script.value.split("\n")[: error.line - 1]) + error.column - 1
    if token[0].startswith('"""'):
        return token.start() + 3 + script_offset
    return (
        token.start() + 1 + sum(len(item[0]) for item in islice(_SOURCE_CHARACTER.finditer(token[0], 1), script_offset))
    )


def _has_compile_error(source: str) -> bool:
    try:
        compile_script(source)
    except ScriptError:
        return True
    return False
