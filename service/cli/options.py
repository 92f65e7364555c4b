"""Shared command line options, and access to the data directory."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...common import InvalidRequest, NotFound

if TYPE_CHECKING:
    from ...engine.engine import Engine
    from ...query import Json
    from ..client import Client

DEFAULT_DATA_DIRECTORY = Path("alphafuse-data")

IndexNameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The index.")]
DataOption = Annotated[
    Path, typer.Option("--data", envvar="ALPHAFUSE_DATA", file_okay=False, metavar="DIR", help="The data directory.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]


def make_file_option(help: str, *flags: str) -> Any:
    return typer.Option(*flags, exists=True, dir_okay=False, metavar="FILE", help=help)


def make_file_argument(help: str) -> Any:
    return typer.Argument(exists=True, dir_okay=False, metavar="FILE", help=help)


def open_engine(
    data_directory: Path, *, writable: bool = False, create: bool = False, query_log: bool = False
) -> Engine | Client:
    """Return a client of the server that owns `data_directory`, or else an in-process engine."""
    from ..server.registry import find_server

    if server := find_server(data_directory):
        from ..client import Client

        return Client(server.address, api_key=server.key)
    if not create and not data_directory.is_dir():
        raise NotFound(
            f"there is no data directory [{data_directory}]; run `alphafuse index` first, or name another with --data"
        )
    from ...engine.engine import Engine
    from ...query_log.settings import QueryLogSettings

    # The server's limits are not known here, so none is applied.
    log_settings = query_log and QueryLogSettings(retention_days=None, max_megabytes=None)
    return Engine(data_directory, read_only=not (writable or create), query_log=log_settings)


def drop_none_values(**keys: Any) -> Json:
    return {key: value for key, value in keys.items() if value is not None}


def read_json(path: Path) -> Any:
    """Comments and scripts in triple quotes are allowed, as files are often pasted together from Kibana."""
    return parse_json(path.read_bytes(), str(path))


def read_object(path: Path) -> Json:
    if not isinstance(content := read_json(path), dict):
        raise InvalidRequest(f"{path}: expected a JSON object")
    return content


def parse_json(text: bytes | str, origin: str) -> Any:
    from ...query.parsing import load_json

    try:
        return load_json(text, relaxed=True)
    except InvalidRequest as error:
        raise InvalidRequest(f"{origin}: {error}") from None
