"""API keys: an admin key may do anything, a read key may only read, and a scoped key only within its scope."""

import base64
import secrets
from hashlib import blake2b
from typing import Literal

from ...common import PermissionDenied, Unauthenticated
from ...query.key_scope import KeyScope
from .scoped_keys import SCOPED_METHODS
from .settings import ServerSettings

Access = Literal["read", "write"]


class ApiKeyAuthenticator:
    def __init__(self, settings: ServerSettings) -> None:
        self.is_required = bool(settings.keys)
        # CLI commands read this key from `server.json` in the data directory.
        self.owner_key = secrets.token_urlsafe(32)
        self._salt = secrets.token_bytes(32)
        grants: dict[str, Access | KeyScope] = dict.fromkeys(settings.read_keys, "read")
        grants |= dict.fromkeys((*settings.admin_keys, self.owner_key), "write")
        grants |= {key: entry.scope for entry in settings.scoped_keys for key in entry.keys}
        self._grants = {self._hash_key(key): grant for key, grant in grants.items()}

    def authorize_request(self, authorization: str | None, access: Access, method: str = "") -> KeyScope | None:
        """Return the key's scope, if it has one. Such a key is refused unless `method` is among `SCOPED_METHODS`.

        `authorization` is the header: "Bearer KEY", "ApiKey KEY", the bare key, or Basic with it as the password.
        """
        if not self.is_required:
            return None
        if not authorization:
            raise Unauthenticated("this server needs an API key: send the header [authorization: Bearer KEY]")
        grant = self._grants.get(self._hash_key(_parse_api_key(authorization)))
        if grant is None:
            raise Unauthenticated("the API key is not valid")
        if access == "write" and grant != "write":
            raise PermissionDenied("this API key is read-only, and the call needs an admin key")
        if not isinstance(grant, KeyScope):
            return None
        if method not in SCOPED_METHODS:
            raise PermissionDenied("this API key is scoped, and the call needs a read key or an admin key")
        return grant

    def _hash_key(self, key: str) -> bytes:
        # Comparing salted digests prevents timing attacks.
        return blake2b(key.encode(errors="replace"), key=self._salt).digest()


def _parse_api_key(authorization: str) -> str:
    scheme, _, credentials = authorization.strip().rpartition(" ")
    if scheme.lower() != "basic":
        return credentials
    try:
        return base64.b64decode(credentials).decode().partition(":")[2]
    except ValueError:
        return ""
