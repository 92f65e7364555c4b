"""Lenient JSON parsing, and compact serialization."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from ...common import InvalidRequest, decode_exact_json, decode_json, encode_json

# An unclosed string or comment matches to the end of the text, which keeps the scan linear.
_STRING_OR_COMMENT = r'(?P<string>"(?:[^"\\]++|\\.?)*+"?)|(?P<comment>//[^\n]*+|/\*.*?\*/)|/\*.*+'
_STRICT = re.compile(_STRING_OR_COMMENT, re.DOTALL)
_RELAXED = re.compile(
    rf'(?P<request_line>\A\s*+(?:GET|POST)\ [^\n{{]*+)|"""(?P<verbatim>.*?)"""(?!")|""".*+|{_STRING_OR_COMMENT}',
    re.DOTALL,
)
_RAW_WHITESPACE = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t"})


def load_json(text: bytes | str, *, relaxed: bool = False, exact_numbers: bool = False) -> Any:
    """Comments are allowed. `relaxed` adds what is copied from Kibana: triple quotes, line breaks, the request line.

    With `exact_numbers`, floats keep their spelling, as those of a document must.
    """
    decode = decode_exact_json if exact_numbers else decode_json
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        return decode(text)  # Not strict JSON: retry after rewriting the extensions.
    stripped = b""
    try:
        decoded = text if isinstance(text, str) else text.decode("utf-8-sig")
        stripped = (
            _RELAXED.sub(_rewrite_relaxed_token, decoded) if relaxed else _STRICT.sub(_blank_comment, decoded)
        ).encode()
        return decode(stripped)
    except UnicodeError as error:
        raise InvalidRequest(f"invalid JSON: byte {getattr(error, 'start', 0)} is not UTF-8") from None
    except RecursionError:
        raise InvalidRequest("invalid JSON: it is nested too deeply") from None
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"invalid JSON: {error!s:.200}") from None
    except msgspec.DecodeError as error:
        raise InvalidRequest(_format_syntax_error(stripped, str(error))) from None


def _format_syntax_error(text: bytes, message: str) -> str:
    """msgspec reports a byte offset, or none at the end of the text; editors show lines and columns."""
    message, _, offset = message.removeprefix("JSON is malformed: ").partition(" (byte ")
    lines = text[: int(offset.rstrip(")")) if offset else None].decode(errors="ignore").split("\n")
    return f"invalid JSON at line {len(lines)}, column {len(lines[-1]) + 1}: {message}"


def dump_compact_json(value: Any) -> bytes:
    """For JSON that stays in memory: orjson's own result retains 4 KB however short it is. Raises TypeError."""
    return b"%b" % encode_json(value)


def _blank_comment(token: re.Match[str]) -> str:
    return _pad_replacement(token[0], "") if token.lastgroup in ("comment", "request_line") else token[0]


def _rewrite_relaxed_token(token: re.Match[str]) -> str:
    if token.lastgroup == "verbatim":
        return _pad_replacement(token[0], json.dumps(token["verbatim"], ensure_ascii=False))
    if token.lastgroup == "string":
        return _pad_replacement(token[0], token[0].translate(_RAW_WHITESPACE))
    return _blank_comment(token)


def _pad_replacement(original: str, replacement: str) -> str:
    """Pad `replacement` so that later errors keep the line and column of the original text."""
    *earlier_lines, last_line = original.split("\n")
    if earlier_lines:
        return replacement + "\n" * len(earlier_lines) + " " * len(last_line)
    return replacement.ljust(len(original))
