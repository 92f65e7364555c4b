"""An invented catalogue, and requests to try on it."""
