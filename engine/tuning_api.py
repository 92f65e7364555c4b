"""The methods of `Engine` that evaluate, tune and train a ranking. None of them changes the index."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..query import Json
from ..query_log.records import LoggedSearch
from ..search.model_provider import ModelProvider
from ..search.shards import ShardExecutor
from ..tuning.clicks.searches import convert_logged_searches
from ..tuning.clicks.sources import ClickSource, is_query_log, load_clicked_searches
from ..tuning.results import Baseline, Evaluation, Judgments, Training, Tuning, parse_baseline, parse_judged_queries

if TYPE_CHECKING:
    from ..tuning.experiment import Experiment


class TuningApi(ABC):
    """`clicks` replaces the grades of `queries`: it is "log" for the index's query log, a path, or a list of searches.

    `settings` are keys of `hybrid`.
    """

    models: ModelProvider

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
    ) -> Evaluation:
        """Scores the top `k` of each judged query, and returns its first `hits`. `baseline` is an earlier result."""
        from ..tuning.evaluation import evaluate_queries

        previous = None if baseline is None else parse_baseline(baseline)
        inputs = name, queries, clicks, k, rules, ranking_profile, settings
        return self._run_experiment(lambda experiment: evaluate_queries(experiment, hits, previous), *inputs)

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
    ) -> Tuning:
        """Sweeps alpha; with `joint`, also fits boosts, k1, b and the exponent."""
        from ..tuning.tuner import Tuner

        inputs = name, queries, clicks, k, rules, ranking_profile, settings
        return self._run_experiment(lambda experiment: Tuner(experiment, metric, joint).run_tuning(), *inputs)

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
    ) -> Training:
        """Fits a query adapter and a ranker. The result's `profile` has those that win on held-out queries."""
        from ..tuning.training.trainer import Trainer

        inputs = name, queries, clicks, k, rules, ranking_profile, settings
        return self._run_experiment(lambda experiment: Trainer(experiment).run_training(), *inputs)

    def _run_experiment[T](
        self,
        run: Callable[[Experiment], T],
        name: str,
        queries: Judgments,
        clicks: ClickSource | None,
        k: int,
        rules: Any,
        ranking_profile: str | None,
        settings: Json,
    ) -> T:
        from ..tuning.clicks.judgments import ClickJudgments
        from ..tuning.experiment import Experiment, check_hit_count

        check_hit_count("k", k, 1)
        judgments = parse_judged_queries(queries)
        if is_query_log(clicks):
            judgments = ClickJudgments(convert_logged_searches(self.read_query_log(name)), judgments, k)
        elif clicks is not None:
            judgments = ClickJudgments(load_clicked_searches(clicks), judgments, k)
        arguments = self.models, judgments, k, rules, ranking_profile, settings
        return self.read_index(name, lambda shards: run(Experiment(shards, *arguments)))

    @abstractmethod
    def read_query_log(self, name: str) -> Iterator[LoggedSearch]: ...

    @abstractmethod
    def read_index[T](self, name: str, function: Callable[[ShardExecutor], T], *, partial: bool = False) -> T: ...
