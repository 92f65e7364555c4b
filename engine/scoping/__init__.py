"""The engine that serves a scoped API key."""
