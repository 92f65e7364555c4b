"""The methods of both clients that evaluate, tune and train a ranking."""

from typing import Any

from ...query import Json
from ...query.parsing import parse_settings
from ...tuning.clicks.searches import merge_identical_searches
from ...tuning.clicks.sources import ClickSource, is_query_log, load_clicked_searches
from ...tuning.results import Baseline, Evaluation, Judgments, Training, Tuning, parse_baseline, parse_judged_queries
from .calls import RpcCall, build_call, remote


class TuningClientApi:
    """A path given as `clicks` is read in this process."""

    @remote
    def evaluate(
        self,
        name: str,
        queries: Judgments = (),
        *,
        clicks: ClickSource | None = None,
        baseline: Baseline | None = None,
        k: int = 10,
        hits: int = 0,
        rules: Any = None,
        ranking_profile: str | None = None,
        **settings: Any,
    ) -> RpcCall[Evaluation]:
        fields = _encode_experiment(queries, clicks, rules, ranking_profile, settings)
        previous = None if baseline is None else parse_baseline(baseline)
        return build_call("Evaluate", index=name, k=k, hits=hits, baseline=previous, **fields)

    @remote
    def tune(
        self,
        name: str,
        queries: Judgments = (),
        *,
        clicks: ClickSource | None = None,
        metric: str = "ndcg",
        k: int = 10,
        joint: bool = False,
        rules: Any = None,
        ranking_profile: str | None = None,
        **settings: Any,
    ) -> RpcCall[Tuning]:
        fields = _encode_experiment(queries, clicks, rules, ranking_profile, settings)
        return build_call("Tune", index=name, metric=metric, k=k, joint=joint, **fields)

    @remote
    def train(
        self,
        name: str,
        queries: Judgments = (),
        *,
        clicks: ClickSource | None = None,
        k: int = 10,
        rules: Any = None,
        ranking_profile: str | None = None,
        **settings: Any,
    ) -> RpcCall[Training]:
        fields = _encode_experiment(queries, clicks, rules, ranking_profile, settings)
        return build_call("Train", index=name, k=k, **fields)


def _encode_experiment(
    queries: Judgments, clicks: ClickSource | None, rules: Any, ranking_profile: str | None, settings: Json
) -> Json:
    return {
        "queries": parse_judged_queries(queries),
        "clicks": None if clicks is None else _encode_clicks(clicks),
        "rules_json": rules,
        "ranking_profile": ranking_profile,
        "settings": parse_settings(settings),
    }


def _encode_clicks(clicks: ClickSource) -> Json:
    if is_query_log(clicks):
        return {"query_log": True}
    return {"searches": merge_identical_searches(load_clicked_searches(clicks))}
