"""Routes that continue and clear scrolls. A search with the parameter `scroll` opens one."""

from starlette.responses import Response

from ...common import NotFound
from ...query import Json
from ...query.parsing.objects import make_list_parser
from ...query.parsing.values import parse_string
from .endpoint import Endpoint, Request, build_json_response, require_name
from .failures import build_error_body, build_error_response
from .search import TOTAL_PARAMETER, apply_total_format, format_search_response


def read_scroll_page(request: Request) -> Json | Response:
    values = request.parse_json(["scroll_id", "scroll"])
    values = {**request.parameters, **request.path_parameters, **values}
    scroll_id = require_name(values.get("scroll_id"), "scroll_id")
    keep_alive = require_name(values["scroll"], "scroll") if "scroll" in values else None
    try:
        scroll = request.engine.scrolls.get_scroll(scroll_id)
        page = request.engine.scroll(scroll_id, keep_alive=keep_alive)
    except NotFound as error:
        cause = {"type": "search_context_missing_exception", "reason": str(error)}
        return build_error_response(build_error_body(404, cause))
    return apply_total_format(request, format_search_response(scroll.index_name, scroll.request, page))


def clear_scrolls(request: Request) -> Response:
    scroll_ids = request.parse_json(["scroll_id"]).get("scroll_id")
    if scroll_ids is None:
        listed_ids = request.path_parameters.get("scroll_id", request.parameters.get("scroll_id"))
        scroll_ids = require_name(listed_ids, "scroll_id").split(",")
    scroll_ids = make_list_parser(parse_string)(scroll_ids)
    if scroll_ids == ("_all",):  # includes the scrolls of other clients
        request.admission.authenticator.authorize_request(request.authorization, "write")
        return build_json_response({"succeeded": True, "num_freed": request.engine.clear_all_scrolls()})
    count = request.engine.clear_scrolls(scroll_ids)
    return build_json_response({"succeeded": True, "num_freed": count}, 200 if count else 404)


SCROLL_ENDPOINTS = [
    endpoint
    for path in ("/_search/scroll", "/_search/scroll/{scroll_id}")
    for endpoint in (
        Endpoint("GET POST", path, "read", read_scroll_page, ["scroll", "scroll_id", TOTAL_PARAMETER], takes_body=True),
        Endpoint("DELETE", path, "read", clear_scrolls, ["scroll_id"], takes_body=True),
    )
]
