"""Prometheus metrics. Each worker process sends the increments of its histograms to the writer, which exports them."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Gauge, Histogram, Metric, generate_latest
from prometheus_client.registry import Collector

from ...query import IndexInfo

_BUCKET_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

type SampleValues = dict[tuple[str, tuple[tuple[str, str], ...]], float]  # by sample name and labels


class Metrics(Collector):
    def __init__(self) -> None:
        self._histograms = calls, stages = (
            _create_histogram("request_seconds", "Time to answer a call", "protocol", "method", "status"),
            _create_histogram("search_stage_seconds", "Time in each stage of a search", "stage"),
        )
        # `labels` validates its arguments on every call, which costs about as much as `observe`.
        self._get_call_series, self._get_stage_series = cache(calls.labels), cache(stages.labels)
        self._lock = threading.Lock()
        self._worker_values = Counter()
        self._drained_values: SampleValues = {}

    def record_call(self, protocol: str, method: str, status: str, seconds: float) -> None:
        self._get_call_series(protocol, method, status).observe(seconds)

    def record_stages(self, milliseconds_by_stage: Mapping[str, float]) -> None:
        for stage, milliseconds in milliseconds_by_stage.items():
            self._get_stage_series(stage).observe(milliseconds / 1000)

    def drain_delta(self) -> SampleValues:
        """Return the increments since the previous call, for `merge_delta` in another process."""
        previous, self._drained_values = self._drained_values, self._read_values()
        return {key: value - previous.get(key, 0) for key, value in self._drained_values.items()}

    def merge_delta(self, delta: SampleValues) -> None:
        with self._lock:
            self._worker_values.update(delta)

    def collect(self) -> Iterator[Metric]:
        """Yield each histogram, summed over this process and the workers."""
        totals = Counter(self._read_values())
        with self._lock:
            totals.update(self._worker_values)
        for [family] in map(Histogram.describe, self._histograms):
            for (name, labels), value in totals.items():
                if name.startswith(family.name):
                    # The library writes the bound 1 as le="1.0", and queries match on le="1".
                    family.add_sample(name, {key: label.removesuffix(".0") for key, label in labels}, value)
            yield family

    def render_text(self, in_flight: Mapping[str, int], indexes: list[IndexInfo]) -> bytes:
        """Return the Prometheus text format, followed by the default process metrics."""
        return b"".join(map(generate_latest, (self, _build_gauges(in_flight, indexes), REGISTRY)))

    def _read_values(self) -> SampleValues:
        return {
            (sample.name, tuple(sample.labels.items())): sample.value
            for [family] in map(Histogram.collect, self._histograms)
            for sample in family.samples
            if not sample.name.endswith("_created")  # a timestamp, which cannot be summed
        }


def _build_gauges(in_flight: Mapping[str, int], indexes: list[IndexInfo]) -> Collector:
    registry = CollectorRegistry()
    _add_gauge(registry, "requests_in_flight", "Calls running or queued", "queue", in_flight)
    for statistic in ("documents", "vectors", "segments", "disk_bytes"):
        values = {index.name: getattr(index, statistic) for index in indexes}
        _add_gauge(registry, f"index_{statistic}", f"An index's {statistic.replace('_', ' ')}", "index", values)
    return registry


def _create_histogram(name: str, description: str, *label_names: str) -> Histogram:
    return Histogram(f"alphafuse_{name}", description, label_names, registry=None, buckets=_BUCKET_BOUNDS)


def _add_gauge(
    registry: CollectorRegistry, name: str, description: str, label_name: str, values: Mapping[str, int]
) -> None:
    gauge = Gauge(f"alphafuse_{name}", description, [label_name], registry=registry)
    for label, value in values.items():
        gauge.labels(label).set(value)
