"""The page at /_lab, and the routes that only it uses."""
