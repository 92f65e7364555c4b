"""Summarizes the log: the top queries, those with no hits or no clicks, and the click rate by position."""

import time
from collections import Counter

from ..query import check_range
from ..query.analytics import Analytics, PositionStatistics, QueryStatistics
from .query_ids import get_lower_bound
from .reader import LogReader
from .records import CLICK_ACTIONS
from .settings import SECONDS_PER_DAY

_MAX_QUERIES = 10_000
_MAX_POSITION = 100
_HAS_EVENT = "EXISTS (SELECT 1 FROM events WHERE query_id = searches.query_id AND action_name {})"
_COUNTS = f"""
    count(*) AS search_count,
    count(DISTINCT client_id),
    count(*) FILTER (WHERE total = 0) AS no_hit_count,
    count(*) FILTER (WHERE {_HAS_EVENT.format(f"IN {CLICK_ACTIONS}")}) AS clicked_count,
    count(*) FILTER (WHERE {_HAS_EVENT.format("= 'add_to_cart'")}),
    count(*) FILTER (WHERE {_HAS_EVENT.format("= 'purchase'")})
"""
_SELECT_QUERIES = f"""
    WITH queries AS MATERIALIZED (
        SELECT normalized_text, {_COUNTS} FROM searches
        WHERE query_id >= :start AND normalized_text != '' AND NOT is_prefix GROUP BY normalized_text
    )
    SELECT 0, * FROM (SELECT * FROM queries ORDER BY search_count DESC, normalized_text LIMIT :size)
    UNION ALL
    SELECT 1, * FROM (SELECT * FROM queries WHERE no_hit_count ORDER BY no_hit_count DESC, normalized_text LIMIT :size)
    UNION ALL
    SELECT 2, * FROM (
        SELECT * FROM queries WHERE NOT clicked_count AND no_hit_count < search_count
        ORDER BY search_count DESC, normalized_text LIMIT :size
    )
"""
_SELECT_PAGES = f"""
    SELECT first_position, min(first_position + json_array_length(hit_ids), {_MAX_POSITION + 1}), count(*)
    FROM searches WHERE query_id >= :start AND first_position <= {_MAX_POSITION} GROUP BY 1, 2
"""
_SELECT_CLICKS = f"""
    SELECT first_position + hit.key, count(*)
    FROM (SELECT DISTINCT query_id, object_id FROM events WHERE query_id >= :start AND action_name IN {CLICK_ACTIONS})
    CROSS JOIN searches USING (query_id) CROSS JOIN json_each(hit_ids) AS hit
    WHERE hit.value = object_id GROUP BY 1
"""


def compute_analytics(reader: LogReader, days: float | None, size: int) -> Analytics:
    check_range("days", days)
    check_range("size", size, 0, _MAX_QUERIES)
    start = get_lower_bound(0 if days is None else time.time() - days * SECONDS_PER_DAY)
    [totals] = reader.iterate_rows(f"SELECT {_COUNTS} FROM searches WHERE query_id >= :start", start=start)
    query_lists: list[list[QueryStatistics]] = [[], [], []]
    for list_index, *row in reader.iterate_rows(_SELECT_QUERIES, start=start, size=size):
        query_lists[list_index].append(QueryStatistics(*row))
    return Analytics(*totals, *map(tuple, query_lists), positions=_count_positions(reader, start))


def _count_positions(reader: LogReader, start: str) -> tuple[PositionStatistics, ...]:
    impressions = Counter[int]()
    for first_position, end_position, page_count in reader.iterate_rows(_SELECT_PAGES, start=start):
        impressions.update(dict.fromkeys(range(first_position, end_position), page_count))
    clicks = Counter(dict(reader.iterate_rows(_SELECT_CLICKS, start=start)))
    return tuple(
        PositionStatistics(position, count, clicks[position], clicks[position] / count)
        for position, count in sorted(impressions.items())
    )
