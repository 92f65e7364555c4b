"""gRPC: the server, and the message conversion that it shares with the clients.

To add an RPC, declare it in proto/alphafuse.proto, give `Servicer` a method of that name, and call it from `ClientApi`.
"""
