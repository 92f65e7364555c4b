"""Readiness: which indexes cannot answer searches, and why. Probes read the last result, so they never block."""

import logging
import threading
import weakref
from time import monotonic

from ...common import AlphafuseError, InvalidRequest, NotFound
from ...engine.engine import Engine
from ...index.schema import Schema
from .controller import AdmissionController
from .logs import log_event

_CHECK_INTERVAL_SECONDS = 0.5
# A retry can query the model hub or read a whole store, so retries back off.
_MIN_RETRY_SECONDS, _MAX_RETRY_SECONDS = 1.0, 10.0


class _IndexProbe:
    """Checks one index. The test search is repeated only after a failure or a change of definition."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self._name = engine, name
        self._checked_state: object = None
        self._retry_time, self._retry_seconds = 0.0, _MIN_RETRY_SECONDS
        self._is_open = True
        self.failure: str | None = None

    def check_index(self) -> None:
        is_retry_due = self.failure is not None and monotonic() >= self._retry_time
        if not (self._is_open or is_retry_due):
            return
        try:
            self._is_open = False
            index = self._engine.get_index(self._name)
            definition = index.get_schema().definition
            self._is_open = True
            model_keys = ("embedding", "defaults", "profiles", "default_profile")
            state = weakref.ref(index), index.health, [definition.get(key) for key in model_keys]
            if state == self._checked_state and not is_retry_due:
                return
            self._checked_state = state
            if index.health == "red":
                self._record_failure("no copy of one of its shards can be reached")
                return
            index.warm_up(self._engine.models)
            self._load_default_reranker(index.get_schema())
        except Exception as error:
            # NotFound: dropped meanwhile. InvalidRequest: the test search does not apply to this schema.
            if not (isinstance(error, NotFound) or (self._is_open and isinstance(error, InvalidRequest))):
                is_expected = isinstance(error, AlphafuseError)
                self._record_failure(str(error) if is_expected else repr(error), None if is_expected else error)
                return
            self._is_open = True
        if self.failure is not None:
            log_event(logging.INFO, "index recovered", index=self._name)
        self.failure, self._retry_seconds = None, _MIN_RETRY_SECONDS

    def _load_default_reranker(self, schema: Schema) -> None:
        """The test search uses no ranking profile, and may have no hit to rerank."""
        profile = schema.profiles.get(schema.default_profile or "")
        rerank = (profile.settings.rerank if profile else None) or schema.defaults.rerank
        if rerank is not None and rerank.window:
            self._engine.models.get_reranker(rerank.model)

    def _record_failure(self, message: str, error: Exception | None = None) -> None:
        if message != self.failure:
            log_event(logging.ERROR, "index not ready", error, index=self._name, reason=message)
        self.failure, self._retry_time = message, monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, _MAX_RETRY_SECONDS)


class HealthMonitor:
    """Checks every index before the constructor returns, and then in a background thread until `stop`."""

    def __init__(self, engine: Engine, admission: AdmissionController) -> None:
        self._engine, self._admission = engine, admission
        self._probes: dict[str, _IndexProbe] = {}
        self._stopping = threading.Event()
        self._check_indexes()
        self._thread = threading.Thread(target=self._run_checks, name="health-monitor", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(_CHECK_INTERVAL_SECONDS)  # a model download must not delay the shutdown

    def _run_checks(self) -> None:
        while not self._stopping.wait(_CHECK_INTERVAL_SECONDS):
            self._check_indexes()

    def _check_indexes(self) -> None:
        try:
            names = self._engine.index_manager.get_known_names()
        except Exception as error:
            self._admission.index_failures = {"*": f"the indexes cannot be listed: {error}"}
            return
        self._probes = {name: self._probes.get(name) or _IndexProbe(self._engine, name) for name in names}
        for probe in self._probes.values():
            if self._stopping.is_set():
                return
            probe.check_index()
        self._admission.index_failures = {name: probe.failure for name, probe in self._probes.items() if probe.failure}
