"""The RPCs for the query log, analytics, online experiments and query suggestions."""

from collections.abc import Iterator

from google.protobuf.message import Message

from ...engine.engine import Engine
from ...proto import alphafuse_pb2 as pb
from ...query import Json, Node
from ...query.parsing import to_json
from .access import allow_read_key
from .messages import decode_message, encode_message
from .streams import batch_by_size
from .values import dump_json


class QueryLogServicer:
    _engine: Engine

    @allow_read_key
    def RecordEvents(self, message: pb.RecordEventsRequest) -> pb.RecordEventsResponse:
        events = decode_message(message).get("events", [])
        return pb.RecordEventsResponse(recorded=self._engine.record_events(message.index, events))

    def ExportQueryLog(self, message: pb.ExportQueryLogRequest) -> Iterator[pb.ExportQueryLogResponse]:
        records = self._engine.export_query_log(message.index, **_decode_options(message))
        for batch in batch_by_size(map(dump_json, records), len):
            yield pb.ExportQueryLogResponse(records_json=(b"[%b]" % b",".join(batch)).decode())

    def ForgetClient(self, message: pb.ForgetClientRequest) -> pb.ForgetResult:
        return encode_message(pb.ForgetResult, self._engine.forget_client(message.index, message.client_id))

    def GetAnalytics(self, message: pb.GetAnalyticsRequest) -> pb.Analytics:
        return encode_message(pb.Analytics, self._engine.get_analytics(message.index, **_decode_options(message)))

    @allow_read_key
    def SuggestQueries(self, message: pb.SuggestQueriesRequest) -> pb.SuggestQueriesResponse:
        options: Json = {"text": ""} | _decode_options(message)
        if isinstance(query := options.get("filter"), Node):
            options["filter"] = to_json(query)
        suggestions = self._engine.suggest_queries(message.index, **options)
        return encode_message(pb.SuggestQueriesResponse, {"suggestions": suggestions})

    def StartExperiment(self, message: pb.StartExperimentRequest) -> pb.ExperimentReport:
        options: Json = {"experiment": "", "profiles": []} | _decode_options(message)
        return encode_message(pb.ExperimentReport, self._engine.start_experiment(message.index, **options))

    def GetExperiment(self, message: pb.GetExperimentRequest) -> pb.ExperimentReport:
        return encode_message(pb.ExperimentReport, self._engine.get_experiment(message.index, message.experiment))

    def StopExperiment(self, message: pb.StopExperimentRequest) -> pb.ExperimentReport:
        return encode_message(pb.ExperimentReport, self._engine.stop_experiment(message.index, message.experiment))

    def ListExperiments(self, message: pb.ListExperimentsRequest) -> pb.ListExperimentsResponse:
        return encode_message(pb.ListExperimentsResponse, {"experiments": self._engine.list_experiments(message.index)})


def _decode_options(message: Message) -> Json:
    """Return the fields that are set, except `index`."""
    return {key: value for key, value in decode_message(message).items() if key != "index"}
