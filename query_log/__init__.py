"""The query log: searches and events, their export, analytics, experiment reports and query suggestions."""
