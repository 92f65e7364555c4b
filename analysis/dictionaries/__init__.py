"""Word lists and a character table. `make dictionaries` extracts them from the libraries that NOTICE.txt credits.

Those libraries take ten times the space, and an upgrade of one would change the tokens of existing indexes.
"""

import gzip
from importlib.resources import files


def read_dictionary(name: str) -> str:
    """The text has one entry on each line."""
    return gzip.decompress((files(__package__) / f"{name}.txt.gz").read_bytes()).decode()
