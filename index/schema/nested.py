"""The `nested` paths of a mapping. Each path is a scope with its own fields; the root scope has the path ""."""

from typing import NamedTuple


class NestedMapping(NamedTuple):
    parent_path: str  # the enclosing scope
    include_in_parent: bool
    include_in_root: bool


class NestedPaths(dict[str, NestedMapping]):
    def find_scope(self, name: str) -> str:
        """Return the innermost nested path that contains the field or object `name`, or "" for the root."""
        while (name := name.rpartition(".")[0]) and name not in self:
            pass
        return name

    def is_included(self, path: str, scope: str) -> bool:
        """Whether the fields of the scope `path` are also indexed in `scope`."""
        if path == scope or not path:
            return path == scope
        mapping = self[path]
        return (mapping.include_in_root and not scope) or (
            mapping.include_in_parent and self.is_included(mapping.parent_path, scope)
        )

    def list_levels(self, scope: str, path: str) -> list[str]:
        """Return the paths below `scope` down to `path`, outermost first; none if `path` is not inside `scope`."""
        levels = []
        while path != scope:
            if path not in self:
                return []
            levels.append(path)
            path = self[path].parent_path
        return levels[::-1]
