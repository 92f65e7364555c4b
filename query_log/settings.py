"""How long the query log keeps a search, and how large it may grow."""

from msgspec import Struct

from ..query import check_range

SECONDS_PER_DAY = 86_400
DEFAULT_RETENTION_DAYS = 90.0
DEFAULT_MAX_MEGABYTES = 1024.0


class QueryLogSettings(Struct, frozen=True, kw_only=True):
    """Both limits apply to each index. None disables a limit."""

    retention_days: float | None = DEFAULT_RETENTION_DAYS
    max_megabytes: float | None = DEFAULT_MAX_MEGABYTES

    def __post_init__(self) -> None:
        check_range("retention_days", self.retention_days, 1e-6)
        check_range("max_megabytes", self.max_megabytes, 0.1)
