"""Token graphs: flattening one for the index, and finding its paths for a query."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ...common import InvalidRequest, limits
from .stream import StreamToken, Terms, TokenFilter, TokenStream

Path = list[StreamToken]


class FlattenGraphFilter(TokenFilter, frozen=True, tag="flatten_graph"):
    """Lays parallel paths over the same positions, as Lucene's filter does, gaps included."""

    def classify_terms(self, terms: Terms) -> Hashable:
        return ()

    def filter_stream(self, stream: TokenStream) -> None:
        # Lucene shortens a gap of several positions, and these may lie in several texts.
        stream.is_local &= not stream.trailing_gap and all(token[1] <= 1 for token in stream.tokens[:1])
        if len(stream.tokens) > 1 or (stream.tokens and stream.tokens[0][1::3] != (1, 1)):
            stream.tokens = _FlatGraph(stream.tokens).build_tokens()


class _FlatGraph:
    """Maps each node of the input to a position: the length of the longest path that reaches it."""

    def __init__(self, tokens: list[StreamToken]) -> None:
        self._positions, self._max_position = {0: 0}, 0  # the nodes of one position stay in the order of insertion
        self._tokens = defaultdict[int, list[StreamToken]](list)  # by first node
        self._start_offsets, self._end_offsets = {0: 0}, dict[int, int]()  # by position
        node = -1
        for token in tokens:
            _, increment, start, end, length, _ = token
            node += increment
            if node not in self._positions or (increment > 1 and self._ends_with_gap(node - increment, node)):
                self._assign_position_after_gap(node - increment, node)
            position = self._positions[node]
            self._start_offsets[position] = max(start, self._start_offsets.get(position, 0))
            self._tokens[node].append(token)
            if self._positions.get(node + length, -1) <= position:
                self._move_node(node + length, position + 1)
            last_position = self._positions[node + length]
            self._end_offsets[last_position] = min(end, self._end_offsets.get(last_position, end))

    def _get_nearest_target(self, node: int) -> int | None:
        return min([node + token[4] for token in self._tokens.get(node, ())], default=None)

    def _ends_with_gap(self, previous_node: int, node: int) -> bool:
        """Whether the longest path to `node` lost its last token, so that a shorter path set its position."""
        distance = self._positions[node] - self._positions.get(previous_node, -1)
        return distance <= 1 and self._get_nearest_target(previous_node) != node

    def _assign_position_after_gap(self, previous_node: int, node: int) -> None:
        old_position, target = self._positions.get(node), self._get_nearest_target(previous_node)
        if target is not None and target < node:
            position = self._positions[target] + 1
        else:
            position = self._max_position + (previous_node < 0)
        self._move_node(node, position)
        if old_position in self._end_offsets:
            self._end_offsets[position] = self._end_offsets[old_position]

    def _move_node(self, node: int, position: int) -> None:
        self._positions.pop(node, None)
        self._positions[node], self._max_position = position, max(position, self._max_position)

    def build_tokens(self) -> list[StreamToken]:
        """The tokens between two positions get the offsets of the narrowest one."""
        tokens, previous_position, start = [], -1, 0
        for node, position in sorted(self._positions.items(), key=lambda item: item[1]):
            for text, _, _, _, length, flags in self._tokens.get(node, ()):
                last_position, start = self._positions[node + length], max(start, self._start_offsets[position])
                end = max(start, self._end_offsets.get(last_position, 0))
                tokens.append((text, position - previous_position, start, end, max(last_position - position, 1), flags))
                previous_position = position
        return tokens


class GraphSection(NamedTuple):
    """The part of a graph between two nodes that all paths pass through."""

    paths: list[Path]  # their tokens have position length 1, and their own increments
    has_side_paths: bool  # if not, each path is a single token


def split_graph(tokens: list[StreamToken]) -> list[GraphSection]:
    """Split at the articulation points, as Lucene's `GraphTokenStreamFiniteStrings` does. Dead ends are dropped."""
    edges = _build_edges(tokens)
    sections, section_start, farthest_node, path_budget = [], 0, 0, limits.MAX_TERMS
    for node, next_node in zip(edges, [*edges, None][1:], strict=True):
        farthest_node = max(farthest_node, *(target for target, _ in edges[node]))
        if next_node is None or next_node == farthest_node:
            paths = []
            for path in _iter_paths(edges, section_start, farthest_node):
                if (path_budget := path_budget - len(path)) < 0:
                    raise InvalidRequest(f"the paths of the query text have more than {limits.MAX_TERMS:,} terms")
                paths.append(path)
            sections.append(GraphSection(paths, any(len(path) > 1 for path in paths)))
            section_start = farthest_node
    return sections


def group_by_position(tokens: list[StreamToken]) -> list[Path]:
    groups: list[Path] = []
    for token in tokens:
        if token[1] or not groups:
            groups.append([])
        groups[-1].append(token)
    return groups


def _build_edges(tokens: list[StreamToken]) -> dict[int, list[tuple[int, StreamToken]]]:
    """Return the (target, token) pairs of each node on a complete path, in order. A token spans the gap before it."""
    edges: dict[int, list[tuple[int, StreamToken]]] = {}
    node, reached, last_node = 0, {0}, 0
    for group in group_by_position(tokens):
        increment = max(group[0][1], 1)
        targets = [
            (node + length + increment - 1, (text, increment, start, end, 1, flags))
            for text, _, start, end, length, flags in group
        ]
        last_node = max(last_node, *(target for target, _ in targets))
        if node in reached:
            edges[node] = targets
            reached.update(target for target, _ in targets)
        node += increment
    for node in reversed(list(edges)):
        edges[node] = [edge for edge in edges[node] if edge[0] == last_node or edge[0] in edges]
        if not edges[node]:
            del edges[node]
    return edges if 0 in edges else {}


def _iter_paths(edges: dict[int, list[tuple[int, StreamToken]]], first_node: int, last_node: int) -> Iterator[Path]:
    stack: list[tuple[int, Path]] = [(first_node, [])]
    while stack:
        node, path = stack.pop()
        if node == last_node:
            yield path
        else:
            stack += [(target, [*path, token]) for target, token in reversed(edges[node])]
