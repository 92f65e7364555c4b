"""Hybrid search: BM25 and FAISS, blended by alpha and ranked by business rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .common.errors import (
    AlphafuseError,
    AlreadyExists,
    Conflict,
    DeadlineExceeded,
    InvalidRequest,
    ModelError,
    NotFound,
    Overloaded,
    PermissionDenied,
    ScriptError,
    StorageError,
    Unauthenticated,
    Unavailable,
)
from .common.kernel_cache import configure_kernel_cache
from .query.response import Hit, IndexInfo, SearchResponse, WriteResult
from .query.writes import Operation

if TYPE_CHECKING:
    from .engine.engine import Engine
    from .engine.shards.routing import shard_of
    from .ingest import load_catalogue, read_catalogue
    from .service.admission.request_context import identify_requests
    from .service.client import AsyncClient, Client

__all__ = [
    "AlphafuseError",
    "AlreadyExists",
    "AsyncClient",
    "Client",
    "Conflict",
    "DeadlineExceeded",
    "Engine",
    "Hit",
    "IndexInfo",
    "InvalidRequest",
    "ModelError",
    "NotFound",
    "Operation",
    "Overloaded",
    "PermissionDenied",
    "ScriptError",
    "SearchResponse",
    "StorageError",
    "Unauthenticated",
    "Unavailable",
    "WriteResult",
    "identify_requests",
    "load_catalogue",
    "read_catalogue",
    "shard_of",
]

configure_kernel_cache()

# Imported on first use: a client needs no numba or FAISS, and an engine needs no gRPC.
_LAZY = {
    "AsyncClient": ".service.client",
    "Client": ".service.client",
    "Engine": ".engine.engine",
    "identify_requests": ".service.admission.request_context",
    "load_catalogue": ".ingest",
    "read_catalogue": ".ingest",
    "shard_of": ".engine.shards.routing",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
