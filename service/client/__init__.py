"""The gRPC clients. They have `Engine`'s methods, return its types and raise its errors."""

from .channels import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
