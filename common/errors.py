"""The public error classes. The servers map each class to a status code."""

from collections.abc import Iterable
from difflib import get_close_matches


class AlphafuseError(Exception):
    """The base class. Its message names the cause and is safe to show to the caller."""

    request_id: str | None = None  # set by the clients: the id of the failed request in the server's log


class InvalidRequest(AlphafuseError, ValueError):
    """A request, definition, document or file is malformed or exceeds a limit."""


class ScriptError(InvalidRequest):
    """A script failed to compile or run. `line` and `column` are 1-based."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message, line, column)
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return f"script error at line {self.line}, column {self.column}: {self.args[0]}"


class NotFound(AlphafuseError):
    """No index, document or ranking profile has that name."""


class AlreadyExists(AlphafuseError):
    """An index or document of that name exists."""


class Conflict(AlphafuseError):
    """The request is valid, but conflicts with the state of the index or its directory."""


class StorageError(AlphafuseError):
    """A disk write failed, or stored data is corrupt. No part of the request was applied."""


class ModelError(AlphafuseError):
    """A model could not be loaded or run."""


class Unauthenticated(AlphafuseError):
    """The API key is missing or wrong."""


class PermissionDenied(AlphafuseError):
    """The caller may not do this."""


class Overloaded(AlphafuseError):
    """The server's queue is full; try again later."""


class DeadlineExceeded(AlphafuseError):
    """The caller's deadline passed, or the call was cancelled."""


class Unavailable(AlphafuseError):
    """The server cannot be reached, or is shutting down."""


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """Return a "did you mean" suffix for an error message, or "" if none of `known_names` is similar."""
    names_by_casefold = {candidate.casefold(): candidate for candidate in known_names}
    close_matches = get_close_matches(name.casefold(), names_by_casefold, n=1, cutoff=0.7)
    return f"; did you mean [{names_by_casefold[close_matches[0]]}]?" if close_matches else ""
