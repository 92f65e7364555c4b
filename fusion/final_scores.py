"""Turns fused scores into final scores, for live searches and for tuning's sweep alike."""

from typing import NamedTuple

from ..index.columns import DocIds
from ..index.snapshot import Snapshot
from ..query import Explanation
from ..retrievers import Indices, Matches, Scores, round_scores_in_place
from .blending import explain_product
from .function_score.stages import ScoreStage, ScoreTransform, apply_stages


class ScorePipeline(NamedTuple):
    """Multiplies a fused score by `boost`, then applies `stages` in order."""

    boost: float
    stages: tuple[ScoreStage, ...]

    @property
    def is_monotonic(self) -> bool:
        """Whether it keeps every match, and a higher fused score never gives a document a lower final score."""
        return not any(stage.reads_score or stage.min_score is not None for stage in self.stages)

    def score_matches(self, snapshot: Snapshot, fused: Matches) -> Matches:
        """Score all of `fused` once, and drop the matches below a stage's `min_score`. The scores are not rounded."""
        return apply_stages(Matches(fused.docs, fused.scores * self.boost), self.stages, snapshot)

    def prepare_transform(self, snapshot: Snapshot, docs: DocIds) -> ScoreTransform:
        """For scoring `docs` repeatedly, by subset or with a row per alpha. Requires `is_monotonic`."""
        transforms = [stage.prepare_transform(snapshot, docs) for stage in self.stages]

        def compute_final_scores(fused_scores: Scores, indices: Indices) -> Scores:
            scores = fused_scores * self.boost
            for transform in transforms:
                scores = transform(scores, indices)
            round_scores_in_place(flat_scores := scores.ravel())
            return flat_scores.reshape(scores.shape)

        return compute_final_scores

    def explain(self, snapshot: Snapshot, doc: int, explanation: Explanation) -> Explanation:
        """`explanation` explains the fused score of `doc`."""
        if self.boost != 1:
            explanation = explain_product("boosted", Explanation(self.boost, "boost"), explanation)
        for stage in self.stages:
            explanation = stage.explain(snapshot, doc, explanation)
        return explanation
