"""The interfaces to the engine: gRPC, HTTP, the Python clients and the command line."""
