"""The Painless that scoring uses, run over whole columns.

A script is parsed (`parser`), then compiled to closures (`statements`, `expressions`) that work on `groups` of
documents. It can reach only the tables in `functions` and `methods`; its text is never run as Python.
"""

from collections.abc import Mapping
from functools import lru_cache
from time import time_ns
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import ScriptError, check_deadline
from ..index.columns import DocIds
from .containers import DivergenceError, from_json
from .dependence import is_linear_in_score, may_read_clock
from .groups import DocGroup, ScriptBatch, ScriptFields
from .limits import BATCH_SIZE, Budget, current_budget
from .parser import parse_script
from .statements import Program

__all__ = ["CompiledScript", "ScriptFields", "compile_script"]

_NESTING_ERROR_MESSAGE = "the script nests too deeply; split it up with variables"
# A compiled script takes several hundred times its source size, so few long ones are cached.
_LONG_SCRIPT_LENGTH = 2000
_ROWS = np.arange(BATCH_SIZE)


class CompiledScript:
    """Holds no state between runs, so threads may share it."""

    def __init__(self, source: str) -> None:
        try:
            tree = parse_script(source)
            self._program = Program(tree)
            is_linear, reads_clock = is_linear_in_score(tree), may_read_clock(tree)
        except RecursionError:
            raise ScriptError(_NESTING_ERROR_MESSAGE) from None
        self.reads_score = self._program.reads_score
        # Whether the result is a number that is fixed for each document, or `_score` times such a number.
        self.is_cacheable = not reads_clock and (is_linear or not self.reads_score)

    def evaluate_docs(
        self, fields: ScriptFields, docs: DocIds, params: Mapping[str, Any], scores: NDArray[np.float64] | None
    ) -> NDArray[np.float64]:
        """The script's result for each document. `scores` are their `_score`, needed only if `reads_score`."""
        results = np.empty(len(docs))
        param_values, now = from_json(params), time_ns() // 1_000_000
        for start in range(0, len(docs), BATCH_SIZE):
            check_deadline()
            batch_slice = slice(start, start + BATCH_SIZE)
            batch_scores = None if scores is None else np.asarray(scores[batch_slice], np.float64)
            rows = _ROWS[: len(docs) - start]
            self._run_batch(
                ScriptBatch(fields, docs[batch_slice], batch_scores, param_values, now, Budget(), rows),
                results[batch_slice],
            )
        return results

    def _run_batch(self, batch: ScriptBatch, results: NDArray[np.float64]) -> None:
        token = current_budget.set(batch.budget)
        pending = [batch.rows]
        try:
            with np.errstate(all="ignore"):
                while pending:
                    rows = pending.pop()
                    indices = slice(None) if rows is batch.rows else rows
                    try:
                        results[indices] = self._program.run(DocGroup(batch, rows, {}))
                    except DivergenceError as divergence:
                        # Scripts have no side effects, so both subsets can be restarted.
                        pending += [np.setdiff1d(rows, divergence.rows), divergence.rows]
        except RecursionError:
            raise ScriptError(_NESTING_ERROR_MESSAGE) from None
        finally:
            current_budget.reset(token)


_compile_short = lru_cache(maxsize=256)(CompiledScript)
_compile_long = lru_cache(maxsize=4)(CompiledScript)


def compile_script(source: str) -> CompiledScript:
    return (_compile_long if len(source) > _LONG_SCRIPT_LENGTH else _compile_short)(source)
