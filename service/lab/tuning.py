"""Tunes on the lab's grades or on the index's clicks, and adds what the page shows of the result."""

from typing import Literal

import msgspec
import orjson

from ...query import Json
from ...tuning.results import JudgedQuery
from ...tuning.summary import describe_findings
from ..http.endpoint import Request
from .controls import Controls, parse_body


class TuneBody(Controls, frozen=True, kw_only=True):
    queries: tuple[JudgedQuery, ...] = ()
    clicks: Literal["log"] | None = None
    joint: bool = False


def tune_from_controls(request: Request) -> Json:
    from ...tuning.report import render_html_report

    body = parse_body(request, TuneBody)
    if body.clicks:
        assert request.call is not None
        request.call.require_admin_key()  # The result lists what shoppers typed.
    result = request.engine.tune(
        request.index,
        body.queries,
        clicks=body.clicks,
        joint=body.joint,
        rules=body.parse_rules(),
        ranking_profile=body.profile,
        **body.get_settings(),
    )
    return msgspec.to_builtins(result) | {
        "profile": orjson.dumps(result.profile).decode(),  # JavaScript would turn a script's parameter 2.0 into 2
        "tuned_alpha": result.profile.get("hybrid", {}).get("alpha"),
        "findings": list(describe_findings(result)),
        "report": render_html_report(result, request.index),
    }
