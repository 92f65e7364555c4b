"""Immutable segments and their files."""

from .array_file import CorruptSegmentError, verify_checksum
from .segment import Segment
from .segment_files import (
    SEGMENT_VERSION,
    get_segment_file_names,
    open_segment,
    write_segment,
)

__all__ = [
    "SEGMENT_VERSION",
    "CorruptSegmentError",
    "Segment",
    "get_segment_file_names",
    "open_segment",
    "verify_checksum",
    "write_segment",
]
