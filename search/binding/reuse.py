"""Reuses the bound form of the rules and filters that an application repeats in its requests."""

from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from ...query.node import SharedNodes
from .context import BindContext

_MAX_BINDINGS = 16  # of one list of nodes, for one schema


class _RequestStateError(Exception):
    """Binding needs more than the schema: the time, the index's statistics or a random seed."""


class _SchemaOnlyContext(BindContext):
    """Has no attribute that can differ between two requests for one schema."""

    def __init__(self, context: BindContext) -> None:  # pyright: ignore[reportMissingSuperCall]
        self.schema, self.strict, self.budget_usage = context.schema, context.strict, {}

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("__") else _RequestStateError(name)

    def generate_seed(self) -> NoReturn:
        raise _RequestStateError("seed")


def bind_with_reuse[T](context: BindContext, bind: Callable[..., T], nodes: tuple[Any, ...], *options: Hashable) -> T:
    """Return `bind(context, nodes, *options)`, and keep it with `nodes` if it depends only on the schema."""
    if not isinstance(nodes, SharedNodes):
        return bind(context, nodes, *options)
    bindings, key = nodes.bindings.setdefault(context.schema, {}), (bind, context.strict, *options)
    if (entry := bindings.get(key)) is None:
        if len(bindings) >= _MAX_BINDINGS:
            bindings.clear()
        schema_context = _SchemaOnlyContext(context)
        try:
            entry = bindings[key] = bind(schema_context, nodes, *options), schema_context.budget_usage
        except _RequestStateError:
            entry = bindings[key] = None, {}
    bound, budget_usage = entry
    for resource, (count, limit) in budget_usage.items():
        context.charge_budget(resource, count, limit)
    return bind(context, nodes, *options) if bound is None else bound
