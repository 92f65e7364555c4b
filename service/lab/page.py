"""Serves the page's static files."""

from pathlib import Path

from starlette.responses import Response

from ...common import NotFound
from ..http.endpoint import Request

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# With no Trusted Types policy allowed, the browser itself refuses to turn any string into markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)


def get_static_file(request: Request) -> Response:
    name = request.path_parameters.get("name", "index.html")
    if (path := _FILES.get(name)) is None:
        raise NotFound(f"the lab page has no file [{name:.100}]")
    return Response(path.read_bytes(), 200, {"content-security-policy": _POLICY}, _MEDIA_TYPES[path.suffix])
