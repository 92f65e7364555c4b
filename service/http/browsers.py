"""Protection against cross-origin browser requests (CSRF) and DNS rebinding."""

import ipaddress
from collections.abc import Mapping

from ...common import PermissionDenied
from ..admission.settings import ServerSettings
from .failures import HttpStatusError

# No other page may frame a reply, load it as a resource, or have it MIME-sniffed as HTML.
SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def check_origin(headers: Mapping[str, str], method: str, settings: ServerSettings) -> None:
    host = headers.get("host", "").lower()
    if not settings.keys:
        _check_host(host, settings)
    origin = headers.get("origin")
    if origin is not None and origin.lower().partition("://")[2] != host:
        raise PermissionDenied(f"requests from the web origin [{origin}] are refused")
    # A top-level navigation is allowed, since the referring page cannot read the response.
    is_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link:
        raise PermissionDenied("requests from another web origin are refused")


def _check_host(host: str, settings: ServerSettings) -> None:
    """Prevents DNS rebinding: only IP addresses and allowed host names are accepted."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if name in ("", "localhost", settings.host.lower()) or name in map(str.lower, settings.allowed_hosts):
        return
    try:
        ipaddress.ip_address(name)
    except ValueError:
        raise PermissionDenied(
            f"a server without API keys does not answer to the name [{name}]; add it with --allowed-host"
        ) from None


def check_content_type(content_type: str) -> None:
    """Browsers send forms and plain text to any origin, but JSON only after a CORS preflight."""
    media_type = content_type.partition(";")[0].strip().lower()
    if not (media_type.startswith("application/") and media_type.endswith("json")):
        raise HttpStatusError(
            406, f"Content-Type [{content_type}] is not supported; send application/json or application/x-ndjson"
        )
