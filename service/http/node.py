"""Routes about the server itself."""

from importlib.metadata import version

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import Response

from ...common import InvalidRequest
from ...query import Json
from .endpoint import Request, build_json_response

_STATUSES = ("red", "yellow", "green")


def get_node_info(_request: Request) -> Json:
    return {
        "name": "alphafuse",
        "cluster_name": "alphafuse",
        "version": {"distribution": "alphafuse", "number": version("alphafuse")},
    }


def get_readiness(request: Request) -> Response:
    """Readiness: 503 while an index cannot answer searches."""
    report = _build_health_report(request)
    return build_json_response(report, 503 if report["status"] == "red" else 200)


def get_cluster_health(request: Request) -> Response:
    """As in Elasticsearch, red is a 200, and a status below `wait_for_status` is a 408."""
    report, required_status = _build_health_report(request), request.parameters.get("wait_for_status", "red")
    if required_status not in _STATUSES:
        raise InvalidRequest(f"[wait_for_status] must be green, yellow or red, not [{required_status:.100}]")
    report["timed_out"] = _STATUSES.index(report["status"]) < _STATUSES.index(required_status)
    return build_json_response(report, 408 if report["timed_out"] else 200)


def get_liveness(_request: Request) -> Json:
    return {"status": "green"}


def _build_health_report(request: Request) -> Json:
    index_manager, failures = request.engine.index_manager, request.admission.index_failures
    report = {
        "cluster_name": "alphafuse",
        "status": "red" if failures else index_manager.get_health(),
        "timed_out": False,
        "number_of_nodes": index_manager.get_node_count(),
    }
    # The route needs no key, but index names and error messages do.
    if failures and request.admission.may_read(request.authorization):
        report["failing_indexes"] = failures
    return report


def get_metrics(request: Request) -> Response:
    """Requires a key but bypasses the queue, so that metrics are available under overload."""
    admission = request.admission
    admission.authenticator.authorize_request(request.authorization, "read")
    text = admission.metrics.render_text(admission.count_in_flight(), request.engine.list_indexes())
    return Response(text, media_type=CONTENT_TYPE_LATEST)
