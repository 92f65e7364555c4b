"""The RPCs that evaluate, tune and train a ranking."""

from ...common import InvalidRequest
from ...engine.engine import Engine
from ...proto import alphafuse_pb2 as pb
from ...query import Json, Node
from ...query.parsing import to_json
from ...tuning.clicks.searches import QUERY_LOG
from ..admission.controller import AdmittedCall
from .access import allow_read_key
from .messages import decode_message, encode_message


class TuningServicer:
    _engine: Engine
    _call: AdmittedCall

    @allow_read_key
    def Evaluate(self, message: pb.EvaluateRequest) -> pb.Evaluation:
        return encode_message(pb.Evaluation, self._engine.evaluate(message.index, **self._decode_experiment(message)))

    @allow_read_key
    def Tune(self, message: pb.TuneRequest) -> pb.Tuning:
        return encode_message(pb.Tuning, self._engine.tune(message.index, **self._decode_experiment(message)))

    @allow_read_key
    def Train(self, message: pb.TrainRequest) -> pb.Training:
        return encode_message(pb.Training, self._engine.train(message.index, **self._decode_experiment(message)))

    def _decode_experiment(self, message: pb.EvaluateRequest | pb.TuneRequest | pb.TrainRequest) -> Json:
        """Return the keyword arguments of the engine's method."""
        keys = {key: to_json(item) if isinstance(item, Node) else item for key, item in decode_message(message).items()}
        keys.pop("index", None)
        if message.clicks.query_log:
            self._call.require_admin_key()  # The result lists what shoppers typed.
            if message.clicks.searches:
                raise InvalidRequest("[clicks.query_log] and [clicks.searches] cannot be used together")
            keys["clicks"] = QUERY_LOG
        elif "clicks" in keys:
            keys["clicks"] = keys["clicks"].get("searches", [])
        return {**keys.pop("settings", {}), **keys}
