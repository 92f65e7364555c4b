"""Reads catalogue files and data frames into typed documents and an inferred index definition."""

from .catalogue import Catalogue, read_catalogue
from .loading import load_catalogue
from .sources import read_rows

__all__ = ["Catalogue", "load_catalogue", "read_catalogue", "read_rows"]
