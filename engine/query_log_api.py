"""The methods of `Engine` for the query log, events, analytics, online experiments and query suggestions."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from ..common import AlphafuseError, AlreadyExists, InvalidRequest, NotFound, format_suggestion, limits
from ..index.schema import Schema
from ..query import Json, SearchResponse, check_count, check_range
from ..query.analytics import Analytics, ForgetResult, LogRecordKind, QuerySuggestion
from ..query.experiments import ExperimentMethod, ExperimentReport, OnlineExperiment, parse_experiment
from ..query.parsing import parse_filters
from ..query.parsing.values import parse_integer, parse_number, parse_string
from ..query.request import SearchRequest
from ..query_log import suggestions, ubi
from ..query_log.analytics import compute_analytics
from ..query_log.manager import QueryLogManager
from ..query_log.reader import LogReader
from ..query_log.records import LoggedSearch
from ..search.experiments import serve_search
from ..search.model_provider import ModelProvider
from ..search.shards import ShardExecutor
from .shards.index import Index


class QueryLogApi(ABC):
    """A log belongs to an index, so each method resolves an alias first, and only once."""

    query_logs: QueryLogManager
    models: ModelProvider

    def record_events(self, name: str, events: Iterable[Json]) -> int:
        """Store UBI events, all or none, and return their number. Through an alias, each joins its search's log."""
        index_name = self.get_index(name).name
        return self.query_logs.record_events(index_name, events, is_aliased=index_name != name)

    def read_query_log(self, name: str) -> Iterator[LoggedSearch]:
        """Yield every logged search, oldest first. Its `hits` have their absolute positions and their events.

        Raises Conflict if the index has no log. An engine can read an existing log without `query_log=True`.
        """
        with self._open_log(name) as reader:
            yield from reader.iterate_searches()

    def export_query_log(self, name: str, kind: LogRecordKind = "all") -> Iterator[Json]:
        """Yield UBI records, oldest first: each query, and then its events."""
        return ubi.format_records(self.read_query_log(name), kind)

    def forget_client(self, name: str, client_id: str) -> ForgetResult:
        """Delete the searches of `client_id` with their events, and any other events that name it."""
        return ForgetResult(*self.query_logs.forget_client(self.get_index(name).name, parse_string(client_id)))

    def get_analytics(self, name: str, *, days: float | None = None, size: int = 20) -> Analytics:
        """Summarize the last `days` of the log, or all of it. Each list of queries has up to `size`."""
        with self._open_log(name) as reader:
            return compute_analytics(reader, None if days is None else parse_number(days), parse_integer(size))

    def suggest_queries(self, name: str, text: str, *, size: int = 5, filter: Any = None) -> list[QuerySuggestion]:
        """Complete `text` to queries that have hits under `filter`: popular ones first, then phrases of titles."""
        size, text, filters = parse_integer(size), parse_string(text), parse_filters(filter)
        check_range("size", size, 0, limits.MAX_QUERY_SUGGESTIONS)
        check_count("characters in [text]", len(text), limits.MAX_PATTERN_CHARACTERS)
        name = self.get_index(name).name
        prefix = suggestions.normalize_prefix(text)
        popular_queries = self.query_logs.find_popular_queries(name, prefix, size + suggestions.EXTRA_CANDIDATES)
        return self.read_index(
            name,
            lambda shards: suggestions.select_suggestions(shards, self.models, prefix, popular_queries, filters, size),
        )

    def start_experiment(
        self,
        name: str,
        experiment: str,
        profiles: Sequence[str],
        *,
        method: ExperimentMethod = "interleave",
        action: str = "click",
    ) -> ExperimentReport:
        """Compare two ranking profiles on the hybrid searches that name none, by their events of type `action`."""
        self.query_logs.check_enabled()
        if not 0 < len(experiment := parse_string(experiment)) <= limits.MAX_NAME_CHARACTERS:
            raise InvalidRequest(f"[experiment] must be a name of 1 to {limits.MAX_NAME_CHARACTERS} characters")
        definition = parse_experiment(profiles, method, action, ubi.format_timestamp(time.time()))

        def add_experiment(schema: Schema) -> Schema:
            if experiment in schema.experiments:
                raise AlreadyExists(f"the experiment [{experiment}] already exists; choose another name")
            for profile in definition.profiles:
                if profile not in schema.profiles:
                    raise NotFound(f"no such ranking profile [{profile}]{format_suggestion(profile, schema.profiles)}")
            return _replace_experiment(schema, experiment, definition)

        self._update_schema(name, add_experiment)
        return _build_report(None, experiment, definition)

    def get_experiment(self, name: str, experiment: str) -> ExperimentReport:
        """The report may be read any number of times: that does not raise the chance of a false `winner`."""
        name = self.get_index(name).name
        definition = _find_experiment(self._get_schema(name), experiment)
        with self._open_existing_log(name) as reader:
            return _build_report(reader, experiment, definition)

    def list_experiments(self, name: str) -> list[ExperimentReport]:
        """In the order in which they were started."""
        name = self.get_index(name).name
        experiments = self._get_schema(name).experiments
        with self._open_existing_log(name) as reader:
            return [_build_report(reader, *entry) for entry in experiments.items()]

    def stop_experiment(self, name: str, experiment: str) -> ExperimentReport:
        """Return the final report, which is kept after its searches expire. The default profile does not change."""
        name, stopped_at = self.get_index(name).name, ubi.format_timestamp(time.time())

        def mark_stopped(schema: Schema) -> Schema:
            definition = _find_experiment(schema, experiment)
            if definition.stopped_at is not None:
                return schema
            return _replace_experiment(schema, experiment, replace(definition, stopped_at=stopped_at))

        self._update_schema(name, mark_stopped)
        report = self.get_experiment(name, experiment)
        if self.query_logs.has_log(name):
            self.query_logs.get_store(name).add_final_report(experiment, msgspec.json.encode(report))
        return report

    def _search_shards(self, shards: ShardExecutor, request: SearchRequest) -> SearchResponse:
        """Without a log, an experiment would change the ranking and learn nothing."""
        return serve_search(shards, request, self.models, runs_experiments=self.query_logs.is_enabled)

    def _log_search(self, name: str, index_name: str, request: SearchRequest, response: SearchResponse) -> None:
        """`name` is as requested, and `index_name` is the index that served the search, which may since be dropped."""
        if self.query_logs.is_enabled:
            with suppress(AlphafuseError):
                if self.get_index(name).name == index_name or self.get_index(index_name).name == index_name:
                    self.query_logs.record_search(index_name, request, response)

    def _open_log(self, name: str) -> AbstractContextManager[LogReader]:
        return self.query_logs.open_reader(self.get_index(name).name)

    def _open_existing_log(self, index_name: str) -> AbstractContextManager[LogReader | None]:
        return self.query_logs.open_reader(index_name) if self.query_logs.has_log(index_name) else nullcontext()

    @abstractmethod
    def get_index(self, name: str) -> Index: ...

    @abstractmethod
    def read_index[T](self, name: str, function: Callable[[ShardExecutor], T], *, partial: bool = False) -> T: ...

    @abstractmethod
    def _get_schema(self, name: str) -> Schema: ...

    @abstractmethod
    def _update_schema(self, name: str, transform: Callable[[Schema], Schema]) -> None: ...


def _find_experiment(schema: Schema, experiment: str) -> OnlineExperiment:
    if (experiment := parse_string(experiment)) not in schema.experiments:
        raise NotFound(f"no such experiment [{experiment}]{format_suggestion(experiment, schema.experiments)}")
    return schema.experiments[experiment]


def _replace_experiment(schema: Schema, name: str, experiment: OnlineExperiment) -> Schema:
    return schema.replace_keys(experiments=msgspec.to_builtins(schema.experiments | {name: experiment}))


def _build_report(reader: LogReader | None, name: str, experiment: OnlineExperiment) -> ExperimentReport:
    from ..query_log.experiment_reports import build_report  # SciPy is slow to import

    return build_report(reader, name, experiment)
