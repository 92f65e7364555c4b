"""Shared by the gRPC and HTTP servers: settings, keys, queues, health, metrics and logs."""
