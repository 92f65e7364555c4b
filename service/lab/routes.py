"""The lab's routes."""

from functools import partial

from ...common import limits
from ..http.endpoint import Endpoint
from . import controls, grades, page, search, tuning

_create_upload_endpoint = partial(Endpoint, "POST", takes_body=True, max_body_bytes=limits.MAX_MESSAGE_BYTES)

LAB_ENDPOINTS = [
    # Not open, so that the browser prompts for the key when the page loads.
    Endpoint("GET", "/_lab", "read", page.get_static_file, label="lab_file"),
    Endpoint("GET", "/_lab/{name}", "open", page.get_static_file),
    Endpoint("GET", "/{index}/_lab", "read", search.describe_index, label="lab_index"),
    Endpoint("POST", "/{index}/_lab/search", "read", search.compare_rankings, takes_body=True, label="lab_search"),
    _create_upload_endpoint("/{index}/_lab/tune", "read", tuning.tune_from_controls, label="lab_tune"),
    _create_upload_endpoint("/{index}/_lab/sheet", "read", grades.import_grades, label="lab_read_sheet"),
    Endpoint("POST", "/_lab/arguments", "read", controls.convert_controls, takes_body=True, label="lab_arguments"),
    _create_upload_endpoint("/_lab/sheet", "read", grades.export_grades, label="lab_write_sheet"),
]
