"""`alphafuse search`."""

from pathlib import Path
from typing import Annotated

import typer

from ...common import InvalidRequest
from ...query import Json, SearchResponse
from .options import (
    DEFAULT_DATA_DIRECTORY,
    DataOption,
    IndexNameArgument,
    JsonOption,
    drop_none_values,
    make_file_option,
    open_engine,
    parse_json,
    read_json,
    read_object,
)
from .terminal import print_json


def search_index(
    name: IndexNameArgument,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="The query text.")] = None,
    alpha: Annotated[float | None, typer.Option(help="From 0, lexical only, to 1, dense only.")] = None,
    rules: Annotated[Path | None, make_file_option("function_score rules to apply to the fused score.")] = None,
    filter: Annotated[str | None, typer.Option(metavar="JSON", help="A query that every hit must match.")] = None,
    body: Annotated[Path | None, make_file_option("A complete search body, instead of TEXT.")] = None,
    size: Annotated[int | None, typer.Option(help="The number of hits.  [default: 10]")] = None,
    ranking_profile: Annotated[str | None, typer.Option(help='A saved profile; "" for none.')] = None,
    client_id: Annotated[str | None, typer.Option(help="Who searched, for a server's query log.")] = None,
    show: Annotated[str, typer.Option(metavar="FIELDS", help="More columns, separated by commas.")] = "",
    explain: Annotated[bool, typer.Option("--explain", help="Print each score's explanation tree.")] = False,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Search an index, and show each hit's raw, normalized, fused and final scores."""
    from ...query.parsing import expand_short_form, parse_request

    filter_query = None if filter is None else parse_json(filter, "--filter")
    if body and (text, filter) != (None, None):
        raise InvalidRequest("--body holds the whole search, so it cannot be combined with TEXT or --filter")
    if text is not None:
        request = expand_short_form(
            text, **drop_none_values(alpha=alpha, filter=filter_query, rules=rules and read_json(rules))
        )
    elif (alpha, rules) != (None, None):
        raise InvalidRequest("--alpha and --rules need TEXT to search for")
    else:
        request = read_object(body) if body else {"query": {"bool": drop_none_values(filter=filter_query)}}
    request |= drop_none_values(size=size, ranking_profile=ranking_profile, explain=explain or None, breakdown=True)
    request |= drop_none_values(client_id=client_id)
    search_request = parse_request(request)
    with open_engine(data) as engine:
        response = engine.search(name, request)
    if as_json:
        print_json(convert_response_to_json(response, with_profile=search_request.profile))
    else:
        from .views import print_response

        print_response(response, [field.strip() for field in show.split(",") if field], search_request.from_ + 1)


def convert_response_to_json(response: SearchResponse, *, with_profile: bool = False) -> Json:
    """The Python API's names, with each source as an object."""
    from msgspec.structs import asdict

    hits = [asdict(hit) | {"source": hit.source} for hit in response.hits]
    for hit in hits:
        del hit["source_json"]
    return asdict(response) | {"hits": hits, "profile": response.profile if with_profile else {}}
