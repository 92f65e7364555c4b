"""The server process: start-up, shutdown and worker processes."""
