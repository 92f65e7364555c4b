"""The methods of both clients for the query log, analytics, online experiments and query suggestions."""

from collections.abc import Iterable, Sequence
from typing import Any

from ...common import decode_json
from ...query import Json
from ...query.analytics import Analytics, ForgetResult, LogRecordKind, QuerySuggestion
from ...query.events import collect_events
from ...query.experiments import ExperimentMethod, ExperimentReport, parse_experiment
from ...query.parsing.values import parse_string
from .calls import RpcCall, build_call, make_list_decoder, remote, remote_iterator


class QueryLogClientApi:
    @remote
    def record_events(self, name: str, events: Iterable[Json]) -> RpcCall[int]:
        return build_call("RecordEvents", lambda reply: reply.recorded, index=name, events_json=collect_events(events))

    @remote_iterator
    def export_query_log(self, name: str, kind: LogRecordKind = "all") -> RpcCall[Iterable[Json]]:
        return build_call("ExportQueryLog", lambda reply: decode_json(reply.records_json), index=name, kind=kind)

    @remote
    def forget_client(self, name: str, client_id: str) -> RpcCall[ForgetResult]:
        return build_call("ForgetClient", index=name, client_id=parse_string(client_id))

    @remote
    def get_analytics(self, name: str, *, days: float | None = None, size: int = 20) -> RpcCall[Analytics]:
        return build_call("GetAnalytics", index=name, days=days, size=size)

    @remote
    def suggest_queries(
        self, name: str, text: str, *, size: int = 5, filter: Any = None
    ) -> RpcCall[list[QuerySuggestion]]:
        decode_reply = make_list_decoder("suggestions")
        return build_call("SuggestQueries", decode_reply, index=name, text=text, size=size, filter_json=filter)

    @remote
    def start_experiment(
        self,
        name: str,
        experiment: str,
        profiles: Sequence[str],
        *,
        method: ExperimentMethod = "interleave",
        action: str = "click",
    ) -> RpcCall[ExperimentReport]:
        parse_experiment(profiles, method, action, "")  # Protobuf would read a string as a list of its characters.
        options = {"profiles": profiles, "method": method, "action": action}
        return build_call("StartExperiment", index=name, experiment=experiment, **options)

    @remote
    def get_experiment(self, name: str, experiment: str) -> RpcCall[ExperimentReport]:
        return build_call("GetExperiment", index=name, experiment=experiment)

    @remote
    def stop_experiment(self, name: str, experiment: str) -> RpcCall[ExperimentReport]:
        return build_call("StopExperiment", index=name, experiment=experiment)

    @remote
    def list_experiments(self, name: str) -> RpcCall[list[ExperimentReport]]:
        return build_call("ListExperiments", make_list_decoder("experiments"), index=name)
