"""Structured logs: one JSON object a line, on stderr."""

import json
import logging
from datetime import UTC, datetime

from .request_context import current_request

logger = logging.getLogger("alphafuse")


def log_event(level: int, event: str, error: BaseException | None = None, **fields: object) -> None:
    logger.log(level, event, exc_info=error, extra={"fields": fields})


def configure_json_logging(level: str) -> None:
    """Format the records of all loggers as JSON, and set the `alphafuse` logger to `level`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logger.setLevel(level.upper())


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if (request := current_request.get()) is not None:
            entry |= request.get_log_fields()
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)
