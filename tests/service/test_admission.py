import base64
import logging
import os
import threading
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from alphafuse.common import limits
from alphafuse.common.deadline import call_is_active
from alphafuse.common.errors import (
    AlphafuseError,
    DeadlineExceeded,
    InvalidRequest,
    NotFound,
    Overloaded,
    PermissionDenied,
    Unauthenticated,
)
from alphafuse.query.response import SearchResponse
from alphafuse.service.admission.controller import WRITE_THREADS, AdmissionController, get_status_label
from alphafuse.service.admission.metrics import Metrics
from alphafuse.service.admission.model_policy import ModelPolicy
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.server.lifecycle import ENDPOINTS, LAB_ENDPOINTS
from alphafuse.service.server.registry import RunningServer, find_server, register_server


def get_metric_samples(metrics):
    families = text_string_to_metric_families(metrics.render_text({}, []).decode())
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value for family in families for sample in family.samples
    }


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "shop.example", "localhost.example"])
def test_settings_reject_non_loopback_host_without_a_key(host):
    with pytest.raises(InvalidRequest, match="--allow-anonymous"):
        ServerSettings(host=host)
    assert ServerSettings(host=host, read_keys=("key",)).host == ServerSettings(host=host, allow_anonymous=True).host


@pytest.mark.parametrize("key", ["", "two words", "钥匙"])
def test_key_that_is_invalid_in_a_header_is_rejected(key):
    with pytest.raises(InvalidRequest, match="API key"):
        ServerSettings(admin_keys=(key,))


def test_docs_list_every_limit():
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text(encoding="utf-8")
    for name in filter(str.isupper, vars(limits)):
        value = getattr(limits, name)
        assert f" {value:,}" in manual or f" {value / 2**20:g} MiB" in manual, name


def test_keys_grant_their_access_level():
    keys = AdmissionController(ServerSettings(admin_keys=("admin",), read_keys=("reader",))).authenticator
    basic = "Basic " + base64.b64encode(b"anyone:admin").decode()
    for header in ("Bearer admin", "ApiKey admin", "admin", basic, f"Bearer {keys.owner_key}"):
        keys.authorize_request(header, "write")
    keys.authorize_request("Bearer reader", "read")
    with pytest.raises(PermissionDenied):
        keys.authorize_request("Bearer reader", "write")
    for header in (None, "", "Bearer ", "Bearer admi", "Bearer admin2", "Basic !", "Basic é", "Bearer \ud800"):
        with pytest.raises(Unauthenticated):
            keys.authorize_request(header, "read")


def test_full_write_queue_rejects_writes_and_admits_reads():
    admission = AdmissionController(ServerSettings(queue_length=2))
    writes = [admission.admit_call("grpc", "Upsert", "write", None) for _ in range(WRITE_THREADS + 2)]
    with pytest.raises(Overloaded, match="write queue"):
        admission.admit_call("grpc", "Upsert", "write", None)
    with admission.admit_call("grpc", "Search", "read", None):
        assert admission.count_in_flight() == {"read": 1, "write": WRITE_THREADS + 2}
    for call in writes:
        with call:
            pass
    assert admission.count_in_flight() == {"read": 0, "write": 0}
    assert get_metric_samples(admission.metrics)["alphafuse_request_seconds_count", "Overloaded", "Upsert", "grpc"] == 1


def test_queued_call_waits_for_a_free_thread():
    admission, order = AdmissionController(ServerSettings(threads=1)), []

    def make_second_call():
        with admission.admit_call("http", "search", "read", None):
            order.append("second")

    with admission.admit_call("http", "search", "read", None):
        waiting_thread = threading.Thread(target=make_second_call)
        waiting_thread.start()
        waiting_thread.join(0.05)
        order.append("first")
    waiting_thread.join()
    assert order == ["first", "second"]


def test_queued_call_is_dropped_when_caller_disconnects():
    admission = AdmissionController(ServerSettings(threads=1))
    token = call_is_active.set(lambda: False)
    with admission.admit_call("http", "search", "read", None):
        with pytest.raises(DeadlineExceeded), admission.admit_call("http", "search", "read", None):
            pass
        assert admission.count_in_flight()["read"] == 1
    call_is_active.reset(token)


def test_calls_stages_and_slow_queries_are_recorded(caplog):
    admission = AdmissionController(ServerSettings(slow_query_ms=10))
    for took_ms in (1.0, 20.0):
        with admission.admit_call("grpc", "Search", "read", None) as call:
            call.record_search("shop", {"size": 3}, SearchResponse(0, [], took_ms=took_ms, profile={"dense": took_ms}))
    for error in (NotFound("no"), KeyError("bug")):
        with pytest.raises(type(error)), admission.admit_call("grpc", "Search", "read", None):
            raise error
    merged_metrics = Metrics()
    merged_metrics.merge_delta(admission.metrics.drain_delta())
    metric_values = get_metric_samples(merged_metrics)
    for status, count in {"OK": 2, "NotFound": 1, "InternalError": 1}.items():
        assert metric_values["alphafuse_request_seconds_count", *sorted([status, "Search", "grpc"])] == count
    assert metric_values["alphafuse_search_stage_seconds_bucket", "0.001", "dense"] == 1
    assert metric_values["alphafuse_search_stage_seconds_sum", "dense"] == pytest.approx(0.021)
    slow_record, error_record = (record for record in caplog.records if record.levelno >= logging.WARNING)
    assert (slow_record.message, slow_record.fields["stages"], slow_record.fields["request"]) == (
        "slow query",
        {"dense": 20},
        '{"size":3}',
    )
    assert error_record.exc_info[0] is KeyError


def test_worker_increments_are_added_once_to_the_writers_histograms():
    writer, worker = Metrics(), Metrics()
    writer.record_stages({"dense": 500})
    for milliseconds in (700, 5_000):
        worker.record_stages({"dense": milliseconds})
        writer.merge_delta(worker.drain_delta())
    writer.merge_delta(worker.drain_delta())
    samples = get_metric_samples(writer)
    bucket_counts = [samples["alphafuse_search_stage_seconds_bucket", bound, "dense"] for bound in ("0.5", "1", "10")]
    assert bucket_counts == [1, 2, 3]
    assert samples["alphafuse_search_stage_seconds_sum", "dense"] == pytest.approx(6.2)


def test_status_labels_keep_their_released_spelling():
    error_classes = [AlphafuseError]
    for error_class in error_classes:
        error_classes += error_class.__subclasses__()
    released_labels = {"DamagedFile", "Fault", "Frozen", "Refused", "TooMuchWork", "_Located", "InvalidRequest"}
    assert released_labels <= set(map(get_status_label, error_classes))


def test_http_method_labels_keep_their_released_spelling():
    released_labels = """
        about analyze bulk count create_document create_index delete_document delete_profile describe_index drop_index
        explain get_document get_mapping get_profile get_settings get_synonyms index_document lab_file lab_index
        lab_read_sheet lab_search lab_tune lab_write_sheet list_indexes list_profiles multi_get multi_search put_mapping
        put_settings refresh save_profile search set_defaults set_synonyms update_document
    """
    labels = {endpoint.metric_label for endpoint in ENDPOINTS + LAB_ENDPOINTS if endpoint.access != "open"}
    assert labels >= set(released_labels.split())


def test_model_must_be_on_the_hub_or_in_a_model_directory(tmp_path, monkeypatch):
    for directory in ("models/mine", "models-too/theirs", "private/model", "sentence-transformers/shadow"):
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "models/link").symlink_to(tmp_path / "private/model")
    monkeypatch.chdir(tmp_path)
    policy = ModelPolicy([tmp_path / "models"])
    for model in ("all-MiniLM-L6-v2", "intfloat/e5-small-v2", "models/mine", str(tmp_path / "models/mine")):
        policy(model)
    outside = ["private/model", "private", "shadow", "models/link", "models/../private/model", "models-too/theirs"]
    for model in (*outside, str(tmp_path / "private/model"), "..", ".", "~", "", "a/b/c", "a\0b", "/" + "x" * 5000):
        with pytest.raises(PermissionDenied, match="--model-folder"):
            policy(model)


def test_only_a_live_server_is_found_and_only_by_its_owner(tmp_path):
    server = RunningServer("127.0.0.1:1", "key", os.getpid())
    with register_server(tmp_path, server):
        [file] = tmp_path.iterdir()
        assert file.stat().st_mode & 0o777 == 0o600
        assert find_server(tmp_path) == server
        content = file.read_bytes()
    assert find_server(tmp_path) is None
    file.write_bytes(content)
    assert find_server(tmp_path) is None
