"""The models that searches use. Their libraries are imported only when one is needed."""

import os
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable
from weakref import WeakKeyDictionary

from ..common import check_deadline, pause_default_timeout
from ..common.execution_slot import release_execution_slot
from ..index.embedding_model import check_similarity, load_named_encoder, load_recorded_encoder
from ..index.schema import Embedding, Schema
from ..models.loading import expand_model_name
from ..query.queries import Rerank
from ..retrievers.noise import Probes
from .model_identity import verify_stored_vectors
from .shards import ShardExecutor

if TYPE_CHECKING:
    from ..models.encoder import Encoder
    from ..models.reranker import Reranker
    from ..models.static_encoder import StaticEncoder

_DEADLINE_POLL_SECONDS = 0.02

_pending_loads: dict[Hashable, Future[Any]] = {}
os.register_at_fork(after_in_child=_pending_loads.clear)  # their threads do not exist in the child


@runtime_checkable
class SearchModelPolicy(Protocol):
    """A server's policy. Without one, the caller owns the process, and a search may name any reranker."""

    def check_unconfigured_reranker(self, model: str) -> None: ...


class ModelProvider:
    """`policy` raises an error for a model that a request may not use."""

    def __init__(self, policy: Callable[[str], None]) -> None:
        self._policy = policy
        self._unrecorded_encoders: WeakKeyDictionary[Schema, Encoder] = WeakKeyDictionary()
        self._recorded_encoders: dict[Embedding, Encoder] = {}
        self._rerankers: dict[str, Reranker] = {}
        self._probes: WeakKeyDictionary[Encoder | StaticEncoder, Probes] = WeakKeyDictionary()
        self._static_encoders: WeakKeyDictionary[Encoder, StaticEncoder] = WeakKeyDictionary()

    def get_encoder(self, shards: ShardExecutor) -> Encoder:
        """The model that made the index's vectors, or ModelError. The policy was applied when the index got it."""
        embedding = shards.schema.embedding
        assert embedding is not None
        if embedding.fingerprint is None:
            return self._get_unrecorded_encoder(shards, embedding)
        if (encoder := self._recorded_encoders.get(embedding)) is None:
            encoder = self._recorded_encoders[embedding] = _load_in_background(load_recorded_encoder, embedding)
        return encoder

    def get_query_encoder(self, shards: ShardExecutor, *, is_static: bool) -> Encoder | StaticEncoder:
        encoder = self.get_encoder(shards)
        if is_static and encoder not in self._static_encoders:
            self._static_encoders[encoder] = _load_in_background(type(encoder).load_static_encoder, encoder)
        return self._static_encoders[encoder] if is_static else encoder

    def get_probes(self, shards: ShardExecutor, *, is_static: bool = False) -> Probes:
        """The vectors of the random strings that calibrate the relevance floor, from `get_query_encoder`."""
        encoder = self.get_query_encoder(shards, is_static=is_static)
        if (probes := self._probes.get(encoder)) is None:
            probes = self._probes[encoder] = Probes.from_encoder(encoder.encode_query)
        return probes

    def check_reranker(self, name: str, schema: Schema) -> None:
        """On a server, a search may use only a reranker that an admin has configured."""
        layers = (schema.defaults, *(profile.settings for profile in schema.profiles.values()))
        configured = (Rerank().model, *(layer.rerank.model for layer in layers if layer.rerank is not None))
        full_names = {expand_model_name("CrossEncoder", model) for model in configured}
        if expand_model_name("CrossEncoder", name) not in full_names and isinstance(self._policy, SearchModelPolicy):
            self._policy.check_unconfigured_reranker(name)

    def get_reranker(self, name: str) -> Reranker:
        from ..models.reranker import load_reranker

        self._policy(name)
        if name not in self._rerankers:
            self._rerankers[name] = _load_in_background(load_reranker, name)
        return self._rerankers[name]

    def _get_unrecorded_encoder(self, shards: ShardExecutor, embedding: Embedding) -> Encoder:
        """An index in storage format 1 has no fingerprint until a writing engine records one."""
        if shards.schema not in self._unrecorded_encoders:
            check_similarity(embedding, _load_in_background(load_named_encoder, embedding))
            with pause_default_timeout():
                self._unrecorded_encoders[shards.schema] = verify_stored_vectors(shards)
        return self._unrecorded_encoders[shards.schema]


def _load_in_background[Key: Hashable, Model](load: Callable[[Key], Model], key: Key) -> Model:
    """Callers share one load, which outlives their deadlines. They hold no execution slot while they wait."""
    created: Future[Model] = Future()

    def run_load() -> None:
        try:
            try:
                model = load(key)
            finally:
                del _pending_loads[load, key]
            created.set_result(model)
        except BaseException as error:
            created.set_exception(error)

    future = _pending_loads.setdefault((load, key), created)
    if future is created:
        threading.Thread(target=run_load, name="alphafuse-model-loader", daemon=True).start()
    with pause_default_timeout(), release_execution_slot():
        while not wait([future], _DEADLINE_POLL_SECONDS).done:
            check_deadline()
    return future.result()
