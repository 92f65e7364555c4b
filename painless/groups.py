"""Groups of documents that are at the same point of a script. A branch splits a group, and its end joins the parts."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..common import InvalidRequest, ScriptError
from ..index.columns import Column, DocIds
from .limits import Budget, EvaluationError
from .parser import Location, make_script_error
from .values import Mixed, Positions, Value, concatenate_values, merge_pieces, replace_where, take_positions


class ScriptFields(Protocol):
    """All that a script can see of an index."""

    @property
    def field_types(self) -> Mapping[str, str]: ...

    def locate_values(self, name: str, docs: DocIds) -> tuple[Column, DocIds]: ...

    def get_id(self, doc: int) -> str: ...


@dataclass(eq=False, slots=True)
class ScriptBatch:
    fields: ScriptFields
    docs: DocIds
    scores: NDArray[np.float64] | None
    params: Value
    now: int
    budget: Budget
    rows: Positions  # all of them, in order
    opened_fields: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class DocGroup:
    """Never empty. `rows` are the indices of its documents in the batch, in any order."""

    batch: ScriptBatch
    rows: Positions
    variables: dict[str, Value]
    _docs: DocIds | None = None

    @property
    def docs(self) -> DocIds:
        docs = self._docs = self.select_rows(self.batch.docs) if self._docs is None else self._docs
        return docs

    def select_rows(self, array: Any) -> Any:
        """This group's entries, from an array with one for each row of the batch."""
        return array if self.rows is self.batch.rows else array.take(self.rows)

    def create_subgroup(self, positions: Positions, names: Iterable[str] = ()) -> DocGroup:
        """Return the documents at `positions`, with only the variables in `names`."""
        variables = {name: take_positions(self.variables[name], positions) for name in names}
        return DocGroup(self.batch, positions if self.rows is self.batch.rows else self.rows.take(positions), variables)

    def run_where(
        self, condition: Value, step: Callable[[DocGroup], object], read_names: Set[str], written_names: Set[str]
    ) -> None:
        """Run `step` where `condition` is true. The document order is preserved, so no join is needed."""
        if (uniform_result := get_uniform_result(condition)) is not None:
            if uniform_result:
                step(self)
            return
        positions = condition.nonzero()[0]
        subgroup = self.create_subgroup(positions, read_names)
        step(subgroup)
        for name in written_names:
            self.variables[name] = replace_where(self.variables[name], condition, positions, subgroup.variables[name])

    def split_by_condition(self, condition: Value, names: Iterable[str]) -> tuple[DocGroup | None, DocGroup | None]:
        """Return the subgroups where `condition` is true and false, with None for an empty one."""
        uniform_result = get_uniform_result(condition)
        if uniform_result is not None:
            return (self, None) if uniform_result else (None, self)
        return self.create_subgroup(condition.nonzero()[0], names), self.create_subgroup(
            (~condition).nonzero()[0], names
        )

    def find_positions(self, rows: Positions) -> Positions:
        """Return the positions of this group's documents in `rows`, which must include them all."""
        positions = np.empty(len(self.batch.docs), np.intp)
        positions[rows] = np.arange(len(rows))
        return positions.take(self.rows)

    def apply_function(self, location: Location, function: Callable[..., Value], *arguments: Value) -> Value:
        """Like `dispatch_by_type`, but reports errors at `location` in the script."""
        try:
            return self.dispatch_by_type(function, *arguments)
        except InvalidRequest as error:
            raise self.locate_error(location, error) from None

    def dispatch_by_type(self, function: Callable[..., Value], *arguments: Value) -> Value:
        """Calls `function(group, *arguments)`, once for each combination of types that mixed arguments have."""
        self.batch.budget.count_step()
        if Mixed not in map(type, arguments):
            return function(self, *arguments)
        mixed = next(argument for argument in arguments if isinstance(argument, Mixed))
        results = []
        for positions, piece in mixed.pieces:
            piece_arguments = [
                piece if argument is mixed else take_positions(argument, positions) for argument in arguments
            ]
            try:
                results.append(
                    (positions, self.create_subgroup(positions).dispatch_by_type(function, *piece_arguments))
                )
            except InvalidRequest as error:
                raise EvaluationError(str(error), positions[_get_error_position(error)]) from None
        return merge_pieces(len(self.rows), results)

    def locate_error(self, location: Location, error: InvalidRequest) -> ScriptError:
        if isinstance(error, ScriptError):
            return error
        doc = int(self.docs[_get_error_position(error)])
        return make_script_error(location, f"for document [{self.batch.fields.get_id(doc)}], {error}")


def _get_error_position(error: InvalidRequest) -> int:
    return error.position if isinstance(error, EvaluationError) else 0


def get_uniform_result(condition: Value) -> bool | None:
    """Return the value of `condition` if it is the same for all documents, or else None."""
    if not condition.ndim:
        return bool(condition)
    count = np.count_nonzero(condition)
    return None if 0 < count < len(condition) else bool(count)


def join_groups(candidates: Iterable[DocGroup | None], names: Iterable[str]) -> DocGroup | None:
    groups = [group for group in candidates if group]
    if len(groups) < 2:
        return groups[0] if groups else None
    batch, sizes = groups[0].batch, [len(group.rows) for group in groups]
    variables = {}
    for name in names:
        batch.budget.count_step()
        variables[name] = concatenate_values(sizes, [group.variables[name] for group in groups])
    return DocGroup(batch, np.concatenate([group.rows for group in groups]), variables)
