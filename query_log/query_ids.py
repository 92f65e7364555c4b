"""Query ids: version 7 UUIDs, which sort by time, and whose last 32 bits are a checksum.

The checksum lets any process recognize an id whose search is still in another process's buffer.
"""

import re
import time
from random import SystemRandom
from zlib import crc32

_QUERY_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}")
_CHECKSUM_LENGTH = 8
_STEPS_PER_MILLISECOND = 4096


def create_process_tag() -> int:
    """Distinguishes the ids that two processes create at the same time."""
    return SystemRandom().getrandbits(28)


def create_query_id(checksum_seed: int, unique_bits: int) -> str:
    milliseconds, step = divmod(time.time_ns() * _STEPS_PER_MILLISECOND // 1_000_000, _STEPS_PER_MILLISECOND)
    digits = f"{milliseconds:012x}{step:03x}{unique_bits & 0xFFFFFFF:07x}"
    prefix = f"{digits[:8]}-{digits[8:12]}-7{digits[12:15]}-8{digits[15:18]}-{digits[18:]}"
    return f"{prefix}{crc32(prefix.encode(), checksum_seed):08x}"


def has_valid_checksum(query_id: str, checksum_seed: int) -> bool:
    prefix, checksum = query_id[:-_CHECKSUM_LENGTH], query_id[-_CHECKSUM_LENGTH:]
    return bool(_QUERY_ID.fullmatch(query_id)) and crc32(prefix.encode(), checksum_seed) == int(checksum, 16)


def get_timestamp(query_id: str) -> float:
    """Return the time of the search, in seconds since the epoch."""
    return int(query_id[:8] + query_id[9:13], 16) / 1000


def get_lower_bound(timestamp: float) -> str:
    """Return a string that sorts before every id from `timestamp` on, and after all earlier ones."""
    digits = f"{int(max(timestamp, 0) * 1000):012x}"
    return f"{digits[:8]}-{digits[8:]}"
