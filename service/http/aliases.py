"""Routes that read and change aliases."""

from starlette.responses import Response

from ...common import NotFound
from ...engine.aliases import matches_name_pattern
from ...query import Json
from .endpoint import ACKNOWLEDGED, Endpoint, Request, build_json_response
from .failures import build_error_body, build_error_response


def update_aliases(request: Request) -> Json | Response:
    return _apply_actions(request, request.parse_json(["actions"]).get("actions", []))


def put_alias(request: Request) -> Json | Response:
    names = {"index": request.index, "alias": request.path_parameters["name"]}
    return _apply_actions(request, [{"add": request.parse_json(["is_write_index"]) | names}])


def delete_alias(request: Request) -> Json | Response:
    names = {"index": request.index, "aliases": request.path_parameters["name"].split(",")}
    return _apply_actions(request, [{"remove": names}])


def get_aliases(request: Request) -> Response:
    """Without an alias name, indexes that have no alias are listed too."""
    engine, patterns = request.engine, _get_patterns(request)
    is_single_index = "index" in request.path_parameters
    index_names = [engine.get_index(request.index).name] if is_single_index else engine.index_manager.list_index_names()
    aliases = {alias: index for alias, index in _find_aliases(request).items() if index in index_names}
    reply: Json = {} if "name" in request.path_parameters else {name: {"aliases": {}} for name in index_names}
    for alias, index in aliases.items():
        reply.setdefault(index, {"aliases": {}})["aliases"][alias] = {}
    if missing := [name for name in patterns if "*" not in name and name != "_all" and name not in aliases]:
        return build_json_response({"error": f"alias [{','.join(missing)}] missing", "status": 404} | reply, 404)
    return build_json_response(reply)


def list_aliases(request: Request) -> Response:
    request.check_json_format()
    return build_json_response([{"alias": alias, "index": index} for alias, index in _find_aliases(request).items()])


def _get_patterns(request: Request) -> list[str]:
    return request.path_parameters.get("name", "*").split(",")


def _find_aliases(request: Request) -> dict[str, str]:
    patterns, aliases = _get_patterns(request), request.engine.list_aliases()
    return {alias: aliases[alias] for alias in aliases if any(matches_name_pattern(alias, name) for name in patterns)}


def _apply_actions(request: Request, actions: list[Json]) -> Json | Response:
    try:
        request.engine.update_aliases(actions)
    except NotFound as error:
        is_alias = str(error).startswith("aliases ")
        cause = {"type": f"{'aliases' if is_alias else 'index'}_not_found_exception", "reason": str(error)}
        return build_error_response(build_error_body(404, cause))
    return ACKNOWLEDGED


ALIAS_ENDPOINTS = [
    Endpoint("POST", "/_aliases", "write", update_aliases, takes_body=True),
    *(
        Endpoint("GET", path, "read", get_aliases)
        for path in ("/_aliases", "/_alias", "/_alias/{name}", "/{index}/_alias", "/{index}/_alias/{name}")
    ),
    *(
        Endpoint("GET", path, "read", list_aliases, ["format", "v"])
        for path in ("/_cat/aliases", "/_cat/aliases/{name}")
    ),
    *(
        endpoint
        for path in ("/{index}/_alias/{name}", "/{index}/_aliases/{name}")
        for endpoint in (
            Endpoint("PUT POST", path, "write", put_alias, takes_body=True),
            Endpoint("DELETE", path, "write", delete_alias),
        )
    ),
]
